// Only legal port-state changes occur, each with its cause. Every input is free.
module f_link_state #(
    parameter logic        FLOW_CONTROL = 1'b1,
    parameter logic [31:0] DEFER_CLOCKS = 1_250_000
) (
    input logic       clk,
    input logic       rst,
    input logic       link_up,
    input logic       recovery_failed,
    input logic       data_received,
    input logic       rx_op_init,
    input logic       rx_op_normal,
    input logic       set,
    input logic [3:0] set_state,
    input logic [3:0] set_physical_state
);

  logic [3:0] port_state, physical_state;
  logic set_refused, link_usable, active, active_enable, recovered, downed;

  ib_link_state #(.FLOW_CONTROL(FLOW_CONTROL), .DEFER_CLOCKS(DEFER_CLOCKS)) dut (.*);

  // The state, as the ports show it. The first four are PortState's own codes.
  localparam logic [3:0] DOWN = 1, INIT = 2, ARMED = 3, ACTIVE = 4, ACT_DEFER = 5;

  logic [3:0] now, was;
  assign now = port_state == ACTIVE && !link_usable ? ACT_DEFER : port_state;

  // What may cause a change, as it stood a clock ago
  struct packed {
    logic link_up, data, set_armed, set_active, restart, peer_ready, disabled, timed_out;
  } cause;

  logic [31:0] deferred_for;
  logic started = 1'b0;
  logic was_reset, sets_physical, peer_was_ready, peer_ready, disabled, undisturbed;

  // Sleep, Polling and Disabled may be set, and only with a PortState of 0 or Down.
  assign sets_physical = set && set_state inside {0, DOWN} && set_physical_state inside {1, 2, 3};
  assign peer_ready = peer_was_ready || !FLOW_CONTROL;
  assign undisturbed = cause.link_up && !cause.restart && !cause.disabled;

  always_ff @(posedge clk) begin
    {started, was_reset, was} <= {1'b1, rst, now};
    deferred_for <= now == ACT_DEFER && !rst ? deferred_for + 1 : 0;
    disabled     <= !rst && (disabled || (sets_physical && set_physical_state == 3));

    if (rst || now != ARMED) peer_was_ready <= 1'b0;
    else if (rx_op_normal || rx_op_init) peer_was_ready <= rx_op_normal;

    cause <= '{
        link_up: link_up,
        data: data_received,
        set_armed: set && set_state == ARMED,
        set_active: set && set_state == ACTIVE,
        restart: (set && set_state == DOWN) || sets_physical
            || (FLOW_CONTROL && rx_op_init && now inside {ACTIVE, ACT_DEFER}),
        peer_ready: peer_ready,
        disabled: disabled,
        timed_out: deferred_for == DEFER_CLOCKS - 1 || recovery_failed
    };
  end

  // The first clock is a reset.
  always_comb if (!started) assume (rst);

  always_comb if (started) begin
    // There are five states.
    five_states: assert (port_state inside {[DOWN:ACTIVE]});
    // Reset leads to Down.
    if (was_reset) reset_is_down: assert (now == DOWN);
    // Packets cross in Init, Armed and Active only.
    carries: assert (link_usable == now inside {INIT, ARMED, ACTIVE});
    // `active` means Active or ActDefer.
    shows_active: assert (active == now inside {ACTIVE, ACT_DEFER});
    // ActiveEnable means Armed, with Op 0 as the last link packet received in that state.
    shows_enable: assert (active_enable == (now == ARMED && peer_ready));
    // ActDefer lasts no longer than its timeout.
    if (now == ACT_DEFER) defer_ends: assert (deferred_for < DEFER_CLOCKS);
  end

  always_comb if (started && !was_reset) begin
    if (now != was) begin
      case (now)
        // Down comes of being disabled, of losing the link before Active, or of giving up on it.
        DOWN: to_down: assert (cause.disabled
            || (!cause.link_up && (was inside {INIT, ARMED} || cause.timed_out)));
        // Init comes from Down when the link is up, and from any other state by a restart.
        INIT: to_init: assert (was == DOWN ? cause.link_up : cause.restart);
        // Armed comes only from Init, by a Set.
        ARMED: to_armed: assert (was == INIT && cause.link_up && cause.set_armed);
        // Active comes from Armed with ActiveEnable, by a Set or by data, or back from ActDefer.
        ACTIVE: to_active: assert (cause.link_up && (was == ACT_DEFER
            || (was == ARMED && cause.peer_ready && (cause.set_active || cause.data))));
        // ActDefer comes only from Active, on losing the link.
        default: to_defer: assert (was == ACTIVE && !cause.link_up);
      endcase
    end

    // A disabled port is Down a clock later, and stays so until reset.
    if (cause.disabled) stays_down: assert (now == DOWN && physical_state == 3);
    // A restart never leaves the port above Init.
    if (cause.restart) restarts: assert (now inside {DOWN, INIT});
    // Without the link, a port that was not Active is Down, and one that was does not stay so.
    if (!cause.link_up) needs_link: assert (was < ACTIVE ? now == DOWN : now != ACTIVE);

    if (undisturbed) begin
      // With the link up, Down gives way to Init.
      if (was == DOWN) must_init: assert (now == INIT);
      // Set(Armed) in Init takes effect.
      if (was == INIT && cause.set_armed) must_arm: assert (now == ARMED);
      // With ActiveEnable, so does Set(Active) or data.
      if (was == ARMED && cause.peer_ready && (cause.set_active || cause.data))
        must_activate: assert (now == ACTIVE);
      // ActDefer ends when the link is back.
      if (was == ACT_DEFER) must_recover: assert (now == ACTIVE);
    end
  end

  // For the induction
  always_comb if (started) begin
    // The RTL's flag is the ghost's.
    same_disabled: assert (dut.disabled_q == disabled);
    // Its timer counts down as the ghost counts up.
    if (now == ACT_DEFER)
      same_time: assert (32'($signed(dut.u_defer.left_q)) == DEFER_CLOCKS - 2 - deferred_for);
  end

  always_comb if (started && !was_reset) begin
    // The link comes up.
    down_init: cover (was == DOWN && now == INIT);
    // The link is lost in Init.
    init_down: cover (was == INIT && now == DOWN && !cause.disabled);
    // The port is armed.
    init_armed: cover (was == INIT && now == ARMED);
    // The link is lost in Armed.
    armed_down: cover (was == ARMED && now == DOWN);
    // An Armed port restarts.
    armed_init: cover (was == ARMED && now == INIT);
    // Set(Active) has no effect.
    armed_waits: cover (was == ARMED && now == ARMED && cause.set_active);
    // A Set activates the port.
    active_by_set: cover (was == ARMED && now == ACTIVE && !cause.data);
    // Data activates the port.
    active_by_data: cover (was == ARMED && now == ACTIVE && !cause.set_active);
    // An Active port restarts.
    active_init: cover (was == ACTIVE && now == INIT);
    // The link is lost in Active.
    active_defer: cover (was == ACTIVE && now == ACT_DEFER);
    // The link comes back in time.
    defer_active: cover (was == ACT_DEFER && now == ACTIVE);
    // ActDefer times out.
    defer_down: cover (was == ACT_DEFER && now == DOWN && cause.timed_out);
    // A disabled port is Down with the link up.
    held_down: cover (was == DOWN && cause.disabled && cause.link_up);
  end

endmodule
