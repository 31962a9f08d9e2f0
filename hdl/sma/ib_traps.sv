// Holds one trap, and offers it again until it is repressed, as often as SubnetTimeout allows.
//
// Key violations that come meanwhile are only counted. A change of capabilities waits its turn.
`default_nettype none

module ib_traps #(
    parameter int MANAGEMENT_SCALE = 1
) (
    input wire clk,
    input wire rst,
    input wire tick,

    input wire        active,
    input wire [15:0] lid,
    input wire [15:0] master_sm_lid,
    input wire [ 4:0] subnet_timeout,
    input wire [31:0] capability_mask,

    // Each with bytes 12 to 31 of its Notice
    input wire         bad_m_key,
    input wire [159:0] m_key_details,
    input wire         bad_p_key,
    input wire         bad_q_key,
    input wire [159:0] key_details,

    output logic        due,
    input  wire         building,
    input  wire         replies_empty,
    output logic [31:0] tid,
    input  wire         repress,

    input  wire  [ 3:0] read_index,
    output logic [31:0] read_word
);

  localparam logic [1:0] LOCAL_CHANGE = 2'd3;  // trap 144; 0 to 2 are 256 to 258

  logic [159:0] details_q;
  logic [31:0] mask_before_q;
  logic [15:0] serial_q;
  logic [1:0] kind_q;
  logic enabled, pending_q, changed_q, local_change;

  assign tid = {16'd1, serial_q};
  assign local_change = kind_q == LOCAL_CHANGE;

  always_ff @(posedge clk) begin
    mask_before_q <= capability_mask;
    if (!pending_q && !building) begin
      details_q <= bad_m_key ? m_key_details : key_details;
      kind_q    <= bad_m_key ? 2'd0 : bad_p_key ? 2'd1 : bad_q_key ? 2'd2 : LOCAL_CHANGE;
      if (enabled && (bad_m_key || bad_p_key || bad_q_key || changed_q)) begin
        pending_q <= 1'b1;
        serial_q  <= serial_q + 1'b1;
        if (!(bad_m_key || bad_p_key || bad_q_key)) changed_q <= 1'b0;
      end
    end
    if (capability_mask != mask_before_q) changed_q <= 1'b1;
    if (repress && pending_q) pending_q <= 1'b0;
    if (rst || !enabled) {pending_q, changed_q} <= '0;
    if (rst) serial_q <= '0;
  end

  logic has_manager_q;

  always_ff @(posedge clk) has_manager_q <= master_sm_lid != '0;
  assign enabled = active && has_manager_q;

  // The gap is counted from when the trap has left its buffer, however long it had to wait there.
  // The first two ticks are not counted: one is partial, and one covers the way to the cable.
  logic [31:0] elapsed_q;  // in units of 4.096 us; stops at 2**31
  logic [31:0] enough_q;   // the bits that mean 2**SubnetTimeout or more
  logic [ 1:0] skipped_q;
  logic leaving_q, rested_q;

  always_ff @(posedge clk) begin
    leaving_q <= building || (leaving_q && !replies_empty);
    enough_q  <= 32'hFFFF_FFFF << subnet_timeout;
    if (tick) skipped_q <= {skipped_q[0], 1'b1};
    if (tick && skipped_q[1] && !elapsed_q[31]) elapsed_q <= elapsed_q + 32'(MANAGEMENT_SCALE);
    rested_q <= |(elapsed_q & enough_q);
    due      <= pending_q && rested_q && !repress;
    if (leaving_q) {elapsed_q, skipped_q, rested_q, due} <= '0;
    if (rst) {elapsed_q, skipped_q, leaving_q, due} <= {1'b1, 35'd0};
  end

  always_ff @(posedge clk) begin
    case (read_index)
      // Generic, of type info or security, from a channel adapter
      4'd0: read_word <= {1'b1, local_change ? 7'd4 : 7'd2, 24'd1};
      4'd1: read_word <= {local_change ? 16'd144 : {14'd64, kind_q}, lid};
      4'd3: read_word <= local_change ? {lid, 16'd0} : details_q[159:128];
      4'd4: read_word <= local_change ? capability_mask : details_q[127:96];
      4'd5: read_word <= local_change ? '0 : details_q[95:64];
      4'd6: read_word <= local_change ? '0 : details_q[63:32];
      4'd7: read_word <= local_change ? '0 : details_q[31:0];
      default: read_word <= '0;
    endcase
  end

endmodule

`default_nettype wire
