// When each VL is due a link packet, and the watchdog on those from the peer.
module ib_link_updates #(
    parameter int NUM_VLS = 2
) (
    input logic clk,
    input logic rst,
    input logic tick,  // every 4.096 us, which is 1024 symbol times

    input logic [        3:0] port_state,
    input logic               carrying,
    input logic               active_enable,
    input logic [NUM_VLS-1:0] operational,

    input  logic [NUM_VLS-1:0] fccl_changed,
    input  logic [NUM_VLS-1:0] sent,
    output logic [NUM_VLS-1:0] due,

    input  logic [NUM_VLS-1:0] heard,
    output logic               retrain
);

  // A whole window of silence trips the watchdog, so after 199,680 to 399,360 symbol times.
  localparam logic [7:0] WINDOW_TICKS = 8'd195;

  logic [4:0] period_q;  // 32 ticks: half the longest gap allowed
  logic [5:0] pace_q;    // news waits for every 64th clock, or it could crowd out the data
  logic [7:0] window_q;
  logic [NUM_VLS+5:0] situation, situation_q;
  logic [NUM_VLS-1:0] news_q, heard_q;
  logic everything_q, watching, window_ends;

  // With active_enable among these, a peer that was armed second hears from us at once.
  assign situation = {port_state, carrying, active_enable, operational};
  assign watching = carrying && port_state >= ib_pkg::PORT_ARMED;
  assign window_ends = tick && window_q == WINDOW_TICKS - 1'b1;

  always_ff @(posedge clk) begin
    if (tick) period_q <= period_q + 1'b1;
    pace_q       <= pace_q + 1'b1;
    situation_q  <= situation;
    everything_q <= situation != situation_q || (tick && &period_q);

    news_q <= fccl_changed | (news_q & ~sent);
    due    <= operational & ({NUM_VLS{everything_q}} | (~sent & (&pace_q ? due | news_q : due)));

    if (tick) window_q <= window_q + 1'b1;
    heard_q <= heard_q | heard;
    retrain <= window_ends && situation == situation_q && |(operational & ~(heard_q | heard));
    if (window_ends || !watching || situation != situation_q) {window_q, heard_q} <= '0;

    if (!carrying) {news_q, due} <= '0;
    if (rst) {period_q, pace_q, situation_q, retrain} <= '0;
  end

endmodule
