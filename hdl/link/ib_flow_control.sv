// Credit-based flow control for every data VL. Per-VL signals are flattened, VL0 lowest.
`default_nettype none

module ib_flow_control #(
    parameter logic FLOW_CONTROL = 1'b1,  // 0: no link packets, and no need of credit
    parameter int   NUM_VLS      = 2,
    parameter int   RX_BLOCKS    = 255
) (
    input wire clk,
    input wire rst,
    input wire tick,

    input wire [        3:0] port_state,
    input wire               link_usable,
    input wire               active_enable,
    input wire [NUM_VLS-1:0] operational,
    input wire               withhold_credit,

    // With a received packet's last beat
    input wire [ 3:0] rx_vl,
    input wire [10:0] rx_pkt_len,
    input wire [31:0] rx_first_word,
    input wire        rx_link_packet,
    input wire        rx_arrived,
    input wire        rx_stored,

    input  wire                   released,
    input  wire  [           2:0] released_vl,
    input  wire  [           7:0] released_blocks,
    output logic [12*NUM_VLS-1:0] free,

    input  wire  [   NUM_VLS-1:0] head_valid,
    input  wire  [12*NUM_VLS-1:0] heads,
    input  wire  [   NUM_VLS-1:0] spend,
    output logic [   NUM_VLS-1:0] ready,

    output logic        update_due,
    output logic [31:0] update_word,   // a clock later, the link packet that `update_taken` took
    input  wire         update_taken,

    output logic rx_op_init,
    output logic rx_op_normal,
    output logic retrain
);

  logic [12*NUM_VLS-1:0] fctbs, fccl;
  logic [NUM_VLS-1:0] rx_update, fccl_changed, due, sent;
  logic counting, watchdog_trips;

  logic [11:0] rx_fctbs, rx_fccl;
  logic [3:0] rx_op, rx_update_vl;

  assign {rx_op, rx_fctbs, rx_update_vl, rx_fccl} = rx_first_word;
  assign counting = port_state >= ib_pkg::PORT_ARMED;

  genvar g;
  generate
    for (g = 0; g < NUM_VLS; g = g + 1) begin : g_vl
      assign rx_update[g] = rx_link_packet && rx_update_vl == 4'(g);

      ib_rx_credits #(.RX_BLOCKS(RX_BLOCKS)) u_rx (
          .clk, .rst, .counting, .withhold(withhold_credit),
          .arrived(rx_arrived && rx_vl == 4'(g)),
          .stored(rx_stored && rx_vl == 4'(g)),
          .arrived_blocks(ib_pkg::blocks(rx_pkt_len)),
          .released(released && released_vl == 3'(g)), .released_blocks,
          .rx_update(rx_update[g]), .rx_fctbs,
          .free(free[12*g+:12]), .fccl(fccl[12*g+:12]), .fccl_changed(fccl_changed[g])
      );

      ib_tx_credits #(.FLOW_CONTROL(FLOW_CONTROL)) u_tx (
          .clk, .counting, .rx_update(rx_update[g]), .rx_fccl,
          .head_valid(head_valid[g]), .head_blocks(ib_pkg::blocks(heads[12*g+:11])),
          .spend(spend[g]), .ready(ready[g]), .fctbs(fctbs[12*g+:12])
      );
    end
  endgenerate

  ib_link_updates #(.NUM_VLS(NUM_VLS)) u_updates (.*, .retrain(watchdog_trips));

  assign retrain = FLOW_CONTROL && watchdog_trips;

  logic [NUM_VLS-1:0] lowest_due;
  logic [27:0] counts;
  logic [1:0] counted_q;

  // The counts take two clocks to follow a restart, and Op 1 must never carry the old ones.
  assign update_due = FLOW_CONTROL && |due && counting == counted_q[1];
  assign lowest_due = due & ~(due - 1'b1);
  assign sent = update_taken ? lowest_due : '0;

  always @* begin
    counts = '0;
    for (int v = 0; v < NUM_VLS; v++) begin
      if (lowest_due[v]) counts = counts | {fctbs[12*v+:12], 4'(v), fccl[12*v+:12]};
    end
  end

  always_ff @(posedge clk) begin
    counted_q <= {counted_q[0], counting};
    if (update_taken) update_word <= {3'd0, !counting, counts};
    rx_op_init   <= rx_link_packet && rx_op[0];
    rx_op_normal <= rx_link_packet && !rx_op[0];
  end

  logic unused_bits;
  assign unused_bits = ^{rx_op[3:1], heads};

endmodule

`default_nettype wire
