// When each VL is due a link packet, and the watchdog on those from the peer.
`default_nettype none

module ib_link_updates #(
    parameter int NUM_VLS = 2
) (
    input wire clk,
    input wire rst,
    input wire tick,  // every 4.096 us, which is 1024 symbol times

    input wire [        3:0] port_state,
    input wire               link_usable,
    input wire               active_enable,
    input wire [NUM_VLS-1:0] operational,

    input  wire  [NUM_VLS-1:0] fccl_changed,
    input  wire  [NUM_VLS-1:0] sent,
    output logic [NUM_VLS-1:0] due,

    input  wire  [NUM_VLS-1:0] rx_update,
    output logic               retrain
);

  // A whole window with no link packet trips the watchdog: after 199,680 to 399,360 symbol times.
  localparam logic [7:0] WINDOW_TICKS = 8'd195;

  logic [4:0] period_q;  // 32 ticks: half the longest gap allowed
  logic [5:0] pace_q;    // send FCCL changes at most once in 64 clocks, to leave bandwidth for data
  logic [7:0] window_q;
  logic [NUM_VLS+5:0] link_status, link_status_q;
  logic [NUM_VLS-1:0] fccl_pending_q, rx_update_q;
  logic update_all_q, watching, window_ends;

  // A change of active_enable is announced too, so that a peer that is armed second need not wait.
  assign link_status = {port_state, link_usable, active_enable, operational};
  assign watching = link_usable && port_state >= ib_pkg::PORT_ARMED;
  assign window_ends = tick && window_q == WINDOW_TICKS - 1'b1;

  always_ff @(posedge clk) begin
    if (tick) period_q <= period_q + 1'b1;
    pace_q        <= pace_q + 1'b1;
    link_status_q <= link_status;
    update_all_q  <= link_status != link_status_q || (tick && &period_q);

    fccl_pending_q <= fccl_changed | (fccl_pending_q & ~sent);
    due <= operational
        & ({NUM_VLS{update_all_q}} | (~sent & (&pace_q ? due | fccl_pending_q : due)));

    if (tick) window_q <= window_q + 1'b1;
    rx_update_q <= rx_update_q | rx_update;
    retrain <= window_ends && link_status == link_status_q
        && |(operational & ~(rx_update_q | rx_update));
    if (window_ends || !watching || link_status != link_status_q) {window_q, rx_update_q} <= '0;

    if (!link_usable) {fccl_pending_q, due} <= '0;
    if (rst) {period_q, pace_q, link_status_q, retrain} <= '0;
  end

endmodule

`default_nettype wire
