// The link training state machine.
//
//   Polling.Active <-> Polling.Quiet     Sleeping.Delay -> Sleeping.Quiet
//        +------------------+---- TS1 -------------------------+
//   Config.Debounce -> Config.RcvrCfg -> Config.WaitRmt -> Config.Idle -> LinkUp
//            LinkUp -> Recovery.Retrain -> Recovery.WaitRmt -> Recovery.Idle -> LinkUp
`default_nettype none

module ib_training #(
    parameter int LANES          = 4,
    parameter int CLOCK_HZ       = 125_000_000,
    parameter int TRAINING_SCALE = 1
) (
    input wire clk,
    input wire rst,

    // From management and the link layer
    input wire [1:0] width_enabled,  // 4x, 1x
    input wire [1:0] down_default,   // Sleep or Polling
    input wire [1:0] command,        // a pulse: Sleep, Polling or Disabled
    input wire       retrain,

    // From the receiver. The first three are lane 0's.
    input wire             ts1,
    input wire             ts2,
    input wire             idle,
    input wire [LANES-1:0] trained,
    input wire             aligned,
    input wire             burst,

    // To and from the transmitter
    output logic send_nothing,
    output logic send_ts1,
    output logic send_ts2,
    input  wire  sent_ts2,
    input  wire  sent_idle,

    output logic [3:0] state,
    output logic       is_4x,
    output logic       realign,
    output logic       listening,  // the peer may be up already
    output logic       link_up,
    output logic       recovered,  // a pulse for LinkErrorRecovery
    output logic       failed      // a pulse for LinkDowned
);

  // The codes are those of QLogic's adapters, which Linux's qib driver lists.
  localparam logic [3:0] DISABLED = 4'h0;
  localparam logic [3:0] LINK_UP = 4'h1;
  localparam logic [3:0] POLLING_ACTIVE = 4'h2;
  localparam logic [3:0] POLLING_QUIET = 4'h3;
  localparam logic [3:0] SLEEPING_DELAY = 4'h4;
  localparam logic [3:0] SLEEPING_QUIET = 4'h5;
  localparam logic [3:0] CONFIG_DEBOUNCE = 4'h8;
  localparam logic [3:0] CONFIG_RCVR_CFG = 4'h9;
  localparam logic [3:0] CONFIG_WAIT_RMT = 4'hA;
  localparam logic [3:0] CONFIG_IDLE = 4'hB;
  localparam logic [3:0] RECOVERY_RETRAIN = 4'hC;
  localparam logic [3:0] RECOVERY_WAIT_RMT = 4'hE;
  localparam logic [3:0] RECOVERY_IDLE = 4'hF;

  // No scale speeds up the symbols, so the shortest timer must still leave room for a handshake.
  localparam int SHORT_SCALE = TRAINING_SCALE < 250 ? TRAINING_SCALE : 250;
  localparam logic [31:0] MS_2 = ib_pkg::clocks(CLOCK_HZ, 2_000, SHORT_SCALE);
  localparam logic [31:0] MS_100 = ib_pkg::clocks(CLOCK_HZ, 100_000, TRAINING_SCALE);
  localparam logic [31:0] MS_150 = ib_pkg::clocks(CLOCK_HZ, 150_000, TRAINING_SCALE);
  localparam logic [31:0] MS_400 = ib_pkg::clocks(CLOCK_HZ, 400_000, TRAINING_SCALE);
  localparam int TIMER_W = $clog2(MS_400) + 1;

  logic [TIMER_W-1:0] left_q;  // counts down past zero
  logic [4:0] rx_sets_q;  // training sets, in this state
  logic [4:0] sent_q;  // since the first sign that the peer is in this state too
  logic [3:0] next, before_q, down;
  logic entered, waiting, idling, peer_here_q, timeout_q, done_q, trained_q, start_recovery_q;

  assign entered = state != before_q;
  assign waiting = state == CONFIG_WAIT_RMT || state == RECOVERY_WAIT_RMT;
  assign idling = state == CONFIG_IDLE || state == RECOVERY_IDLE;
  assign down = down_default == ib_pkg::PHY_SLEEP ? SLEEPING_DELAY : POLLING_ACTIVE;

  always @* begin
    next = state;
    case (state)
      POLLING_ACTIVE:    if (ts1) next = CONFIG_DEBOUNCE; else if (timeout_q) next = POLLING_QUIET;
      POLLING_QUIET:     if (ts1) next = CONFIG_DEBOUNCE; else if (timeout_q) next = POLLING_ACTIVE;
      SLEEPING_DELAY:    if (timeout_q) next = SLEEPING_QUIET;
      SLEEPING_QUIET:    if (ts1) next = CONFIG_DEBOUNCE;
      CONFIG_DEBOUNCE:   if (timeout_q) next = CONFIG_RCVR_CFG;
      CONFIG_RCVR_CFG:   if (trained_q) next = CONFIG_WAIT_RMT; else if (timeout_q) next = down;
      CONFIG_WAIT_RMT:   if (done_q) next = CONFIG_IDLE; else if (timeout_q) next = CONFIG_RCVR_CFG;
      CONFIG_IDLE:       if (done_q) next = LINK_UP; else if (timeout_q || ts1) next = CONFIG_RCVR_CFG;
      LINK_UP:           if (start_recovery_q) next = RECOVERY_RETRAIN;
      RECOVERY_RETRAIN:  if (trained_q) next = RECOVERY_WAIT_RMT; else if (timeout_q) next = down;
      RECOVERY_WAIT_RMT: if (done_q) next = RECOVERY_IDLE; else if (timeout_q) next = down;
      RECOVERY_IDLE:     if (done_q) next = LINK_UP; else if (timeout_q) next = down;
      default:           next = DISABLED;
    endcase
  end

  // A state lasts two clocks at least: the first clears what the one before it counted.
  always_ff @(posedge clk) begin
    before_q <= state;
    if (!entered) state <= next;
    case (command)
      ib_pkg::PHY_SLEEP:    state <= SLEEPING_DELAY;
      ib_pkg::PHY_POLLING:  state <= POLLING_ACTIVE;
      ib_pkg::PHY_DISABLED: state <= DISABLED;
      default:              ;
    endcase

    left_q           <= left_q - 1'b1;
    timeout_q        <= left_q[TIMER_W-1];
    trained_q        <= aligned && (is_4x ? &trained : trained[0]);
    start_recovery_q <= ts1 || ts2 || burst || !aligned || retrain;

    // TS2 counts only while every lane in use is trained: a peer that has fallen back to 1x sends
    // it on lane 0 alone, and this end must time out and fall back too.
    if ((waiting ? ts2 && trained_q : ts1 || ts2) && !rx_sets_q[4]) rx_sets_q <= rx_sets_q + 1'b1;
    if (waiting ? ts2 : idle) peer_here_q <= 1'b1;
    if (peer_here_q && (waiting ? sent_ts2 : sent_idle) && !sent_q[4]) sent_q <= sent_q + 1'b1;
    done_q <= sent_q[4] && (idling || rx_sets_q >= 5'd8);

    // Lane 0 has had twice the sets that it takes to train, and some other lane has not trained.
    if (state == CONFIG_RCVR_CFG && rx_sets_q[4] && !entered && !trained_q
        && width_enabled[0]) is_4x <= 1'b0;
    if (state < CONFIG_DEBOUNCE && state != LINK_UP) is_4x <= LANES > 1 && width_enabled[1];

    if (entered) begin
      {rx_sets_q, sent_q, peer_here_q, timeout_q, done_q} <= '0;
      case (state)
        POLLING_QUIET, CONFIG_DEBOUNCE: left_q <= TIMER_W'(MS_100);
        CONFIG_RCVR_CFG:                left_q <= TIMER_W'(MS_150);
        SLEEPING_DELAY:                 left_q <= TIMER_W'(MS_400);
        default:                        left_q <= TIMER_W'(MS_2);
      endcase
    end

    send_nothing <= state < CONFIG_DEBOUNCE && state != LINK_UP && state != POLLING_ACTIVE;
    send_ts1     <= !(waiting || idling || state == LINK_UP);
    send_ts2     <= waiting;
    realign      <= state == CONFIG_DEBOUNCE;
    listening    <= idling || state == LINK_UP;
    link_up      <= state == LINK_UP;
    recovered    <= before_q == RECOVERY_IDLE && state == LINK_UP;
    failed       <= before_q >= RECOVERY_RETRAIN && state < RECOVERY_RETRAIN && state != LINK_UP;

    if (rst) begin
      {before_q, state} <= {DISABLED, POLLING_ACTIVE};
      {send_nothing, is_4x} <= {1'b1, LANES > 1};
      {listening, link_up, recovered, failed} <= '0;
    end
  end

endmodule

`default_nettype wire
