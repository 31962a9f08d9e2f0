// Holds checked packets, a queue for each VL, until there is credit and their turn comes.
`default_nettype none

module ib_tx_buffer #(
    parameter int DATA_W  = 64,
    parameter int NUM_VLS = 2,
    parameter int MTU     = 4096
) (
    input wire clk,
    input wire rst,

    // From ib_tx_check
    output logic              s_advance,
    input  wire  [DATA_W-1:0] s_data,
    input  wire  [       2:0] s_vl,
    input  wire               s_write,
    input  wire               s_last,
    input  wire               s_good,
    input  wire  [      11:0] s_head,

    input  wire  active,   // in any other state the queues are emptied,
    output logic flushed,  // with a pulse for each packet

    // To ib_scheduler
    output logic [   NUM_VLS-1:0] head_valid,
    output logic [12*NUM_VLS-1:0] heads,
    input  wire  [   NUM_VLS-1:0] taken,
    input  wire  [   NUM_VLS-1:0] reading,
    input  wire                   advance,
    output logic [    DATA_W-1:0] read_data  // two steps after `reading`
);

  localparam int ADDR_W = $clog2(2 * MTU / (DATA_W / 8));
  localparam int RAM_W = ADDR_W + $clog2(NUM_VLS);

  logic [NUM_VLS*ADDR_W-1:0] write_at, read_at;
  logic [NUM_VLS-1:0] selected, room, flushable, skip_q;
  logic [RAM_W-1:0] write_address, read_address, write_address_q, read_address_q;

  genvar g;
  generate
    for (g = 0; g < NUM_VLS; g = g + 1) begin : g_vl
      logic ends;

      assign selected[g] = s_vl == 3'(g);
      assign ends = s_advance && selected[g] && s_last;

      ib_vl_queue #(.DATA_W(DATA_W), .ADDR_W(ADDR_W)) u_queue (
          .clk, .rst,
          .room(room[g]), .write_at(write_at[ADDR_W*g+:ADDR_W]),
          .write(s_advance && selected[g] && s_write),
          .commit(ends && s_good), .abandon(ends && !s_good), .new_head(s_head),
          .head_valid(head_valid[g]), .head(heads[12*g+:12]), .pop(taken[g]), .skip(skip_q[g]),
          .read_at(read_at[ADDR_W*g+:ADDR_W]), .read(advance && reading[g])
      );
    end
  endgenerate

  always @* begin
    {write_address, read_address} = '0;
    for (int v = 0; v < NUM_VLS; v++) begin
      if (selected[v]) write_address = RAM_W'({3'(v), write_at[ADDR_W*v+:ADDR_W]});
      if (reading[v]) read_address = read_address | RAM_W'({3'(v), read_at[ADDR_W*v+:ADDR_W]});
    end
  end

  logic [DATA_W-1:0] ram[1 << RAM_W];
  logic [DATA_W-1:0] write_data_q;
  logic write_q;

  assign flushable = active || flushed || reading != '0 ? '0 : head_valid;
  assign flushed = |skip_q;

  always_ff @(posedge clk) begin
    // The stall is a clock late, so one beat slips into a queue that has no room.
    s_advance <= !(|(selected & ~room));
    skip_q    <= rst ? '0 : flushable & ~(flushable - 1'b1);

    {write_q, write_address_q, write_data_q} <= {s_advance && s_write, write_address, s_data};
    if (advance) read_address_q <= read_address;
  end

  always_ff @(posedge clk) if (write_q) ram[write_address_q] <= write_data_q;
  always_ff @(posedge clk) if (advance) read_data <= ram[read_address_q];

endmodule

`default_nettype wire
