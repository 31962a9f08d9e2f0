// Holds what the lanes bring faster than the link layer's stream can take it.
//
// On the stream each packet starts a new beat, so it can take a clock more than on the lanes, and
// never two. While the backlog grows the link layer offers no new credit, so the RAM needs a word
// for each credit that may be out already, and not for each byte.
`default_nettype none

module ib_rx_backlog #(
    parameter int CREDITS = 510
) (
    input wire clk,
    input wire rst,

    input  wire  [71:0] s_pieces,
    input  wire         s_valid,
    output logic        growing,  // withhold credit
    output logic        full,     // only a peer that has no credit gets it this far

    output logic [71:0] m_pieces,
    output logic        m_valid,
    input  wire         m_ready
);

  localparam int AT_W = $clog2(CREDITS + 128);

  logic [71:0] words[2**AT_W];
  logic [71:0] word_q;
  logic [AT_W-1:0] write_q, read_q, level_q;
  logic word_valid_q, word_ready, advance;

  assign advance = word_ready || !word_valid_q;

  always_ff @(posedge clk) begin
    if (s_valid) words[write_q] <= s_pieces;
    if (advance) word_q <= words[read_q];
  end

  always_ff @(posedge clk) begin
    if (s_valid) write_q <= write_q + 1'b1;
    if (advance) begin
      word_valid_q <= read_q != write_q;
      if (read_q != write_q) read_q <= read_q + 1'b1;
    end
    level_q <= write_q - read_q;
    growing <= level_q >= AT_W'(32);
    full    <= level_q >= AT_W'(2 ** AT_W - 16);
    if (rst) {write_q, read_q, level_q, word_valid_q} <= '0;
  end

  // A block RAM's output is slow, so no logic follows it in the same clock.
  ib_skid_buffer #(.WIDTH(72)) u_output (
      .clk, .rst, .s_data(word_q), .s_valid(word_valid_q), .s_ready(word_ready),
      .m_data(m_pieces), .m_valid, .m_ready
  );

endmodule

`default_nettype wire
