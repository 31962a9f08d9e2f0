// The physical layer, between a transceiver's parallel port and the link layer. This file only wires.
//
//   rx -+-> ib_deskew -> ib_unstripe -> ib_deframer -> ib_rx_backlog -> ib_repack -> m_axis_rx
//       +-> ib_ts_detect, ib_lane_errors -> ib_training
//   tx <------------------------------------ ib_phy_tx <----------------------------- s_axis_tx
`default_nettype none

module ib_phy #(
    parameter int LANES          = 4,    // 1 or 4
    parameter int CREDITS        = 510,  // all that the link layer can offer at once
    parameter int CLOCK_HZ       = 125_000_000,
    parameter int TRAINING_SCALE = 1
) (
    input wire clk,
    input wire rst,

    input  wire  [16*LANES-1:0] rx_data,
    input  wire  [ 2*LANES-1:0] rx_k,
    input  wire  [ 2*LANES-1:0] rx_error,
    input  wire  [   LANES-1:0] rx_quiet,
    output logic [16*LANES-1:0] tx_data,
    output logic [ 2*LANES-1:0] tx_k,
    output logic [   LANES-1:0] tx_quiet,

    output logic [63:0] m_axis_rx_tdata,
    output logic [ 7:0] m_axis_rx_tkeep,
    output logic        m_axis_rx_tvalid,
    output logic        m_axis_rx_tlast,
    output logic        m_axis_rx_link_packet,
    output logic        m_axis_rx_bad,
    output logic        withhold_credit,

    input  wire  [63:0] s_axis_tx_tdata,
    input  wire  [ 7:0] s_axis_tx_tkeep,
    input  wire         s_axis_tx_tvalid,
    output logic        s_axis_tx_tready,
    input  wire         s_axis_tx_tlast,
    input  wire         s_axis_tx_link_packet,
    input  wire         flush,

    input  wire  [1:0] width_enabled,
    input  wire  [1:0] down_default,
    input  wire  [1:0] command,
    input  wire        retrain,
    output logic [3:0] state,
    output logic       is_4x,
    output logic       link_up,
    output logic       recovered,
    output logic       failed,
    output logic [3:0] symbol_errors
);

  logic [18*LANES-1:0] symbols, deskewed;
  logic [2*LANES-1:0] errors;
  logic [LANES-1:0] ts1, ts2, idle, trained;

  genvar n;
  generate
    for (n = 0; n < 2 * LANES; n = n + 1) begin : g_symbol
      assign errors[n] = rx_error[n] || rx_quiet[n/2];
      always_ff @(posedge clk) symbols[9*n+:9] <= errors[n] ? ib_pkg::NO_SYMBOL : {rx_k[n], rx_data[8*n+:8]};
    end
  endgenerate

  generate
    for (n = 0; n < LANES; n = n + 1) begin : g_lane
      ib_ts_detect #(.LANE(n)) u_detect (
          .clk, .rst, .symbols(symbols[18*n+:18]),
          .ts1(ts1[n]), .ts2(ts2[n]), .trained(trained[n]), .idle(idle[n])
      );
    end
  endgenerate

  logic aligned, realign, burst, listening, send_nothing, send_ts1, send_ts2, sent_ts2, sent_idle;

  ib_lane_errors #(.LANES(LANES)) u_errors (
      .clk, .link_up, .is_4x, .errors, .count(symbol_errors), .burst
  );

  ib_training #(.LANES(LANES), .CLOCK_HZ(CLOCK_HZ), .TRAINING_SCALE(TRAINING_SCALE)) u_training (
      .clk, .rst, .width_enabled, .down_default, .command, .retrain, .ts1(ts1[0]), .ts2(ts2[0]),
      .idle(idle[0]), .trained, .aligned, .burst, .send_nothing, .send_ts1, .send_ts2, .sent_ts2,
      .sent_idle, .state, .is_4x, .realign, .listening, .link_up, .recovered, .failed
  );

  logic [71:0] word, found, pieces;
  logic deskewed_valid, word_valid, found_valid, pieces_valid, pieces_ready, full, open_q;

  always_ff @(posedge clk) open_q <= listening && aligned && !full && !rst;

  ib_deskew #(.LANES(LANES)) u_deskew (
      .clk, .rst, .is_4x, .realign, .symbols, .aligned, .m_symbols(deskewed),
      .m_valid(deskewed_valid)
  );

  ib_unstripe #(.LANES(LANES)) u_unstripe (
      .clk, .rst, .is_4x, .symbols(deskewed), .valid(deskewed_valid), .m_word(word),
      .m_valid(word_valid)
  );

  ib_deframer u_deframer (
      .clk, .rst, .listening(open_q), .word, .valid(word_valid), .m_pieces(found),
      .m_valid(found_valid)
  );

  ib_rx_backlog #(.CREDITS(CREDITS)) u_backlog (
      .clk, .rst, .s_pieces(found), .s_valid(found_valid), .growing(withhold_credit), .full,
      .m_pieces(pieces), .m_valid(pieces_valid), .m_ready(pieces_ready)
  );

  ib_repack u_repack (
      .clk, .rst, .s_pieces(pieces), .s_valid(pieces_valid), .s_ready(pieces_ready),
      .m_tdata(m_axis_rx_tdata), .m_tkeep(m_axis_rx_tkeep), .m_tvalid(m_axis_rx_tvalid),
      .m_tlast(m_axis_rx_tlast), .m_link_packet(m_axis_rx_link_packet), .m_bad(m_axis_rx_bad)
  );

  ib_phy_tx #(.LANES(LANES)) u_tx (
      .clk, .rst, .is_4x, .send_nothing, .send_ts1, .send_ts2, .sent_ts2, .sent_idle, .link_up,
      .flush, .s_tdata(s_axis_tx_tdata), .s_tkeep(s_axis_tx_tkeep), .s_tvalid(s_axis_tx_tvalid),
      .s_tready(s_axis_tx_tready), .s_tlast(s_axis_tx_tlast), .s_link_packet(s_axis_tx_link_packet),
      .tx_data, .tx_k, .tx_quiet
  );

  logic unused_other_lanes;
  assign unused_other_lanes = ^{ts1, ts2, idle};

endmodule

`default_nettype wire
