// Chooses the data VL that goes next, from the high- and low-priority tables.
`default_nettype none

module ib_arbiter #(
    parameter int NUM_VLS = 2
) (
    input wire clk,
    input wire rst,

    // VLArbitrationTable
    input  wire         write_low,
    input  wire         write_high,
    input  wire  [ 3:0] write_index,
    input  wire  [31:0] write_word,
    input  wire  [ 3:0] read_index,
    output logic [31:0] low_word,
    output logic [31:0] high_word,
    input  wire  [ 7:0] vl_high_limit,

    output logic [127:0] low_arbitration,
    output logic [127:0] high_arbitration,

    input  wire  [NUM_VLS-1:0] ready,   // has a packet, and the credit for it
    output logic [NUM_VLS-1:0] choice,  // one-hot, or zero; three clocks behind `ready`

    input wire       take,          // `choice` is taken now,
    input wire [7:0] taken_blocks   // and this, a clock later, is its size
);

  logic [NUM_VLS-1:0] low_choice, high_choice;
  logic [14:0] high_blocks_q;  // sent since the last low-priority packet; stops past any limit
  logic is_high, is_high_q, taken_q, high_may_go_q;

  ib_arbitration_table #(.NUM_VLS(NUM_VLS), .RESET_WEIGHT(8'd1)) u_low (
      .clk, .rst, .write(write_low), .write_index, .write_word, .read_index, .read_word(low_word),
      .entries(low_arbitration), .ready, .choice(low_choice), .hold(take),
      .taken(taken_q && !is_high_q), .taken_blocks
  );
  ib_arbitration_table #(.NUM_VLS(NUM_VLS), .RESET_WEIGHT(8'd0)) u_high (
      .clk, .rst, .write(write_high), .write_index, .write_word, .read_index, .read_word(high_word),
      .entries(high_arbitration), .ready, .choice(high_choice), .hold(take),
      .taken(taken_q && is_high_q), .taken_blocks
  );

  assign is_high = |high_choice && (high_may_go_q || low_choice == '0);
  // With one VL there is nothing to choose, and the SMA does not offer the tables.
  assign choice = NUM_VLS == 1 ? ready : is_high ? high_choice : low_choice;

  always_ff @(posedge clk) begin
    {taken_q, is_high_q} <= {take, is_high};
    if (taken_q && is_high_q && !high_blocks_q[14]) high_blocks_q <= high_blocks_q + 15'(taken_blocks);
    if (rst || (taken_q && !is_high_q)) high_blocks_q <= '0;
    // The limit is in units of 4096 bytes: 0 lets one packet go, and 255 any number.
    high_may_go_q <= &vl_high_limit || high_blocks_q <= {1'b0, vl_high_limit, 6'd0};
  end

endmodule

`default_nettype wire
