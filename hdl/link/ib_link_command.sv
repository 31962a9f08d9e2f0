// Passes a Set(PortInfo) that takes the link down on to the physical layer, once its reply has left.
`default_nettype none

module ib_link_command (
    input wire clk,
    input wire rst,

    input wire       set,
    input wire [3:0] set_state,
    input wire [3:0] set_physical_state,
    input wire [1:0] down_default,

    input wire reply_push,
    input wire sending,     // a reply is queued, or any packet is on the cable's stream

    output logic [1:0] command  // a pulse: Sleep, Polling or Disabled
);

  logic [4:0] tx_idle_count_q;  // 16 clocks cover the stages between the queue and the lanes
  logic [1:0] wanted_q;
  logic built_q, names_state;

  assign names_state = set_state <= ib_pkg::PORT_DOWN && set_physical_state != '0
      && set_physical_state <= 4'(ib_pkg::PHY_DISABLED);

  always_ff @(posedge clk) begin
    tx_idle_count_q <= built_q && !sending && !tx_idle_count_q[4] ? tx_idle_count_q + 1'b1 : '0;
    command         <= tx_idle_count_q[4] ? wanted_q : '0;
    if (reply_push && wanted_q != '0) built_q <= 1'b1;
    if (tx_idle_count_q[4]) {wanted_q, built_q} <= '0;
    if (set && (names_state || set_state == ib_pkg::PORT_DOWN)) begin
      wanted_q <= names_state ? set_physical_state[1:0] : down_default;
      built_q  <= 1'b0;
    end
    if (rst) {wanted_q, built_q, tx_idle_count_q, command} <= '0;
  end

endmodule

`default_nettype wire
