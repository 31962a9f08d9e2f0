// The link state machine: Down, Init, Armed, Active and ActDefer.
`default_nettype none

module ib_link_state #(
    parameter logic        FLOW_CONTROL = 1'b1,
    parameter logic [31:0] DEFER_CLOCKS = 1_250_000
) (
    input wire clk,
    input wire rst,

    input wire link_up,          // the physical link
    input wire recovery_failed,  // a pulse: it will not be back soon
    input wire data_received,    // a packet on a data VL passed the link's checks
    input wire rx_op_init,       // a link packet with Op 1: the peer is in Init
    input wire rx_op_normal,     // one with Op 0: the peer is Armed or Active

    // From Set(PortInfo). Zero in either field means no change.
    input  wire        set,
    input  wire  [3:0] set_state,
    input  wire  [3:0] set_physical_state,
    output logic       set_refused,  // a clock after set: one of the two was not allowed

    output logic [3:0] port_state,     // ActDefer reads as Active
    output logic [3:0] physical_state,
    output logic       link_usable,    // packets may cross: neither Down nor ActDefer
    output logic       active,         // or in ActDefer
    output logic       active_enable,  // Armed, and the peer is ready for data too
    output logic       recovered,      // a pulse for LinkErrorRecovery
    output logic       downed          // a pulse for LinkDowned
);

  localparam logic [3:0] SLEEP = 4'd1;
  localparam logic [3:0] POLLING = 4'd2;
  localparam logic [3:0] DISABLED = 4'd3;
  localparam logic [3:0] LINK_UP = 4'd5;
  localparam logic [3:0] ERROR_RECOVERY = 4'd6;

  logic down, armed, deferred_q, disabled_q, peer_ready_q, gave_up;
  logic may_go_down, steps_up, retrains, restarts, lost;

  assign down = port_state == ib_pkg::PORT_DOWN;
  assign armed = port_state == ib_pkg::PORT_ARMED;
  assign active = port_state == ib_pkg::PORT_ACTIVE;
  assign link_usable = !down && !deferred_q;
  assign active_enable = armed && (peer_ready_q || !FLOW_CONTROL);

  assign may_go_down = set_state <= ib_pkg::PORT_DOWN;
  assign retrains = may_go_down && set_physical_state >= SLEEP && set_physical_state <= DISABLED;
  assign steps_up = (set_state == ib_pkg::PORT_ARMED && port_state == ib_pkg::PORT_INIT)
      || (set_state == ib_pkg::PORT_ACTIVE && active_enable);
  assign restarts = (set && (retrains || set_state == ib_pkg::PORT_DOWN))
      || (FLOW_CONTROL && rx_op_init && active);
  assign lost = !link_up && (!active || gave_up || recovery_failed);

  ib_timer #(.CLOCKS(DEFER_CLOCKS)) u_defer (.clk, .run(deferred_q), .expired(gave_up));

  always_ff @(posedge clk) begin
    set_refused <= set && !((may_go_down || steps_up) && (retrains || set_physical_state == '0));
    if (set && retrains && set_physical_state == DISABLED) disabled_q <= 1'b1;
    peer_ready_q <= armed && (rx_op_normal || (peer_ready_q && !rx_op_init));
    deferred_q   <= active && !link_up && !lost && !restarts && !disabled_q;
    recovered    <= deferred_q && link_up;
    downed       <= lost && !down;

    if (lost || disabled_q) begin
      port_state <= ib_pkg::PORT_DOWN;
    end else if (down || restarts) begin
      // The reply to a Set shows Init, and any training comes after it. That matters: OpenSM
      // never arms a port that it saw Down.
      port_state <= ib_pkg::PORT_INIT;
    end else if (set && steps_up) begin
      port_state <= set_state;
    end else if (data_received && active_enable) begin
      port_state <= ib_pkg::PORT_ACTIVE;
    end

    if (rst) begin
      port_state <= ib_pkg::PORT_DOWN;
      {disabled_q, deferred_q, peer_ready_q, recovered, downed} <= '0;
    end
  end

  assign physical_state = disabled_q ? DISABLED : down ? POLLING : deferred_q ? ERROR_RECOVERY : LINK_UP;

endmodule

`default_nettype wire
