// The port state machine: Down, Init, Armed, Active.
module ib_link_state (
    input logic clk,
    input logic rst,

    input logic link_up,        // the physical link
    input logic data_received,  // a good packet on a data VL

    // From Set(PortInfo). Zero in either field means no change.
    input  logic       set,
    input  logic [3:0] set_state,
    input  logic [3:0] set_physical_state,
    output logic       set_refused,  // a clock after set: one of the two was not allowed

    output logic [3:0] port_state,
    output logic [3:0] physical_state
);

  localparam logic [3:0] SLEEP = 4'd1;
  localparam logic [3:0] POLLING = 4'd2;
  localparam logic [3:0] DISABLED = 4'd3;
  localparam logic [3:0] LINK_UP = 4'd5;

  logic may_go_down, steps_up, retrains, disabled_q;

  assign may_go_down = set_state <= ib_pkg::PORT_DOWN;
  assign retrains = may_go_down && set_physical_state >= SLEEP && set_physical_state <= DISABLED;
  assign steps_up = (set_state == ib_pkg::PORT_ARMED && port_state == ib_pkg::PORT_INIT)
      || (set_state == ib_pkg::PORT_ACTIVE && port_state == ib_pkg::PORT_ARMED);

  always_ff @(posedge clk) begin
    set_refused <= set && !((may_go_down || steps_up) && (retrains || set_physical_state == '0));
    if (set && retrains && set_physical_state == DISABLED) disabled_q <= 1'b1;

    if (rst || !link_up || disabled_q) begin
      port_state <= ib_pkg::PORT_DOWN;
    end else if (port_state == ib_pkg::PORT_DOWN) begin
      port_state <= ib_pkg::PORT_INIT;
    end else if (set && (retrains || set_state == ib_pkg::PORT_DOWN)) begin
      // With no training to wait for, the port is back before the reply is built. That matters:
      // OpenSM never arms a port that it saw Down.
      port_state <= ib_pkg::PORT_INIT;
    end else if (set && steps_up) begin
      port_state <= set_state;
    end else if (data_received && port_state == ib_pkg::PORT_ARMED) begin
      port_state <= ib_pkg::PORT_ACTIVE;
    end

    if (rst) disabled_q <= 1'b0;
  end

  assign physical_state = disabled_q ? DISABLED : port_state == ib_pkg::PORT_DOWN ? POLLING : LINK_UP;

endmodule
