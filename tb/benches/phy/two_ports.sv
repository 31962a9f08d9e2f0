// Two symbol-level endpoints on one cable, with no model and no cocotb. It prints PASS or stops.
//
// Each round resets them at different times, with a new skew on each lane each way, and then has
// one of them recover from a burst of errors.
`timescale 1ns / 1ps
module two_ports #(
    parameter int LANES_A = 4,
    parameter int LANES_B = 4,
    parameter int BROKEN  = 0,  // a lane, not lane 0, that is inverted on its way to port A alone
    parameter int SCALE   = 10_000,
    parameter int ROUNDS  = 3
);

  localparam int MOST_SKEW = 6;
  localparam int DEBOUNCE_CLOCKS = 12_500_000 / SCALE;
  localparam logic [3:0] PORT_INIT = 4'd2;

  logic clk = 0;
  always #4 clk = !clk;

  logic [1:0] rst = '1, corrupted = '0, up, wide, in_init, received, dropped;
  logic [23:0] skews = '0;  // three bits for each lane into each port
  logic [79:0] sent[2];  // a symbol is {no signal, K, byte}

  // Near enough for a training set: COM survives, and D10.2 becomes D21.5.
  function automatic [9:0] inverted(input [9:0] symbol);
    inverted = symbol[8] ? symbol : symbol ^ 10'hFF;
  endfunction

  for (genvar side = 0; side < 2; side++) begin : g_side
    localparam int LANES = side == 0 ? LANES_A : LANES_B;
    logic [16*LANES-1:0] rx_data, tx_data;
    logic [2*LANES-1:0] rx_k, tx_k, rx_error;
    logic [LANES-1:0] rx_quiet, tx_quiet;
    logic [6:0] drops;
    logic [3:0] port_state;

    for (genvar n = 0; n < 4; n++) begin : g_lane
      if (n < LANES) begin : g_wired
        logic [10*(MOST_SKEW+2)-1:0] cable_q = {(MOST_SKEW + 2) {10'h200}};  // the oldest lowest
        logic [19:0] late, pair;

        assign sent[side][20*n+:20] = {
          tx_quiet[n], tx_k[2*n+1], tx_data[16*n+8+:8], tx_quiet[n], tx_k[2*n], tx_data[16*n+:8]
        };
        always @(posedge clk) cable_q <= {sent[1-side][20*n+:20], cable_q[10*(MOST_SKEW+2)-1:20]};
        assign late = cable_q[10*(MOST_SKEW-32'(skews[12*side+3*n+:3]))+:20];
        assign pair = side == 0 && n == BROKEN && n > 0 ? {inverted(late[19:10]), inverted(late[9:0])} : late;
        assign {rx_k[2*n+1], rx_data[16*n+8+:8], rx_k[2*n], rx_data[16*n+:8]} = {pair[18:10], pair[8:0]};
        assign rx_error[2*n+:2] = {pair[19], pair[9]} | {2{corrupted[side]}};
        assign rx_quiet[n] = pair[19] && pair[9];
      end else begin : g_open
        assign sent[side][20*n+:20] = {2{10'h200}};
      end
    end

    ib_symbol_endpoint #(.LANES(LANES), .TRAINING_SCALE(SCALE)) u_port (
        .clk, .rst(rst[side]), .rx_data, .rx_k, .rx_error, .rx_quiet, .tx_data, .tx_k, .tx_quiet,
        .link_up(up[side]), .link_4x(wide[side]), .port_state, .stat_rx_link_packet(received[side]),
        .stat_drop_bad_end(drops[0]), .stat_drop_vcrc(drops[1]), .stat_drop_icrc(drops[2]),
        .stat_drop_lpcrc(drops[3]), .stat_drop_op(drops[4]), .stat_drop_length(drops[5]), .stat_drop_vl(drops[6]),
        .s_axis_user_tvalid(1'b0), .m_axis_user_tready(1'b1), .user_capabilities(32'd0)
    );

    assign {in_init[side], dropped[side]} = {port_state == PORT_INIT, |drops};
  end

  // Both must be up within `clocks`, and stay up until each has had a valid link packet.
  task automatic expect_link(input int clocks, output int taken);
    logic [1:0] has_received;
    has_received = '0;
    for (taken = 0; up !== 2'b11; taken++) begin
      if (taken == clocks) $fatal(1, "no link after %0d clocks, with skews %o", clocks, skews);
      @(negedge clk) has_received |= received;
    end
    for (int n = 0; n < 200 || has_received !== 2'b11; n++) begin
      if (n == 32_768) $fatal(1, "no link packet came, with skews %o", skews);
      if (up !== 2'b11 || dropped !== '0) $fatal(1, "the link is not clean, with skews %o", skews);
      @(negedge clk) has_received |= received;
    end
    if (wide !== {2{LANES_A == 4 && LANES_B == 4 && BROKEN == 0}}) $fatal(1, "link_4x is %b", wide);
    if (in_init !== 2'b11) $fatal(1, "a port is not in Init");
  endtask

  int seed = 1, training, recovery;

  function automatic int below(input int limit);
    seed  = seed * 1664525 + 1013904223;
    below = (seed >> 12 & 32'hFFFF) % limit;
  endfunction

  initial begin
    for (int round = 0; round < ROUNDS; round++) begin
      rst = '1;
      for (int n = 0; n < 8; n++) skews[3*n+:3] = 3'(below(MOST_SKEW + 1));
      for (int side = 0; side < 2; side++) begin  // one lane is first, and another as late as may be
        skews[12*side+3*((round+side)%4)+:3] = 3'(MOST_SKEW);
        skews[12*side+3*((round+side+1+below(3))%4)+:3] = '0;
      end
      repeat (16) @(negedge clk);
      rst[round%2] = 0;
      repeat (below(round < 2 ? 300 : 3000)) @(negedge clk);
      rst = '0;
      expect_link(DEBOUNCE_CLOCKS + 4000, training);
      if (training < DEBOUNCE_CLOCKS) $fatal(1, "up after %0d clocks, before Config.Debounce is over", training);

      corrupted[round%2] = 1;
      repeat (4 + below(40)) @(negedge clk);
      corrupted = '0;
      repeat (60) @(negedge clk);
      if (up !== 2'b00) $fatal(1, "a burst of errors did not start recovery at both ends");
      expect_link(600, recovery);
    end
    $display("PASS: %0d rounds; the last trained in %0d clocks, and recovered in %0d", ROUNDS, training, recovery + 60);
    $finish;
  end

endmodule
