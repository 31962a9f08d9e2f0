// Credit-based flow control for every data VL. Per-VL signals are flattened, VL0 lowest.
module ib_flow_control #(
    parameter logic FLOW_CONTROL = 1'b1,  // 0: no link packets, and no need of credit
    parameter int   NUM_VLS      = 2,
    parameter int   RX_BLOCKS    = 255
) (
    input logic clk,
    input logic rst,
    input logic tick,

    input logic [        3:0] port_state,
    input logic               link_usable,
    input logic               active_enable,
    input logic [NUM_VLS-1:0] operational,
    input logic               withhold_credit,

    // With a received packet's last beat
    input logic [63:0] rx_lrh,  // or a link packet, in the top half
    input logic        rx_link_packet,
    input logic        rx_arrived,
    input logic        rx_stored,

    input  logic                  released,
    input  logic [           2:0] released_vl,
    input  logic [           7:0] released_blocks,
    output logic [12*NUM_VLS-1:0] free,

    input  logic [   NUM_VLS-1:0] head_valid,
    input  logic [12*NUM_VLS-1:0] heads,
    input  logic [   NUM_VLS-1:0] spend,
    output logic [   NUM_VLS-1:0] ready,

    output logic        update_due,
    output logic [31:0] update_word,   // a clock later, the link packet that `update_taken` took
    input  logic        update_taken,

    output logic rx_op_init,
    output logic rx_op_normal,
    output logic retrain
);

  logic [12*NUM_VLS-1:0] fctbs, fccl;
  logic [NUM_VLS-1:0] rx_update, fccl_changed, due, sent;
  logic counting, watchdog_trips;

  assign counting = port_state >= ib_pkg::PORT_ARMED;

  for (genvar v = 0; v < NUM_VLS; v++) begin : g_vl
    assign rx_update[v] = rx_link_packet && rx_lrh[47:44] == 4'(v);

    ib_rx_credits #(.RX_BLOCKS(RX_BLOCKS)) u_rx (
        .clk, .rst, .counting, .withhold(withhold_credit),
        .arrived(rx_arrived && rx_lrh[63:60] == 4'(v)),
        .stored(rx_stored && rx_lrh[63:60] == 4'(v)),
        .arrived_blocks(ib_pkg::blocks(rx_lrh[26:16])),
        .released(released && released_vl == 3'(v)), .released_blocks,
        .rx_update(rx_update[v]), .rx_fctbs(rx_lrh[59:48]),
        .free(free[12*v+:12]), .fccl(fccl[12*v+:12]), .fccl_changed(fccl_changed[v])
    );

    ib_tx_credits #(.FLOW_CONTROL(FLOW_CONTROL)) u_tx (
        .clk, .counting, .rx_update(rx_update[v]), .rx_fccl(rx_lrh[43:32]),
        .head_valid(head_valid[v]), .head_blocks(ib_pkg::blocks(heads[12*v+:11])),
        .spend(spend[v]), .ready(ready[v]), .fctbs(fctbs[12*v+:12])
    );
  end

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
    rx_op_init   <= rx_link_packet && rx_lrh[60];
    rx_op_normal <= rx_link_packet && !rx_lrh[60];
  end

  logic unused_bits;
  assign unused_bits = ^{rx_lrh[31:27], rx_lrh[15:0], heads};

endmodule
