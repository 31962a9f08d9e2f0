// Pairs pieces into the beats of the link layer's stream, where each packet starts a new beat.
`default_nettype none

module ib_repack (
    input wire clk,
    input wire rst,

    input  wire  [71:0] s_pieces,  // as from ib_deframer
    input  wire         s_valid,
    output logic        s_ready,

    output logic [63:0] m_tdata,
    output logic [ 7:0] m_tkeep,
    output logic        m_tvalid,
    output logic        m_tlast,
    output logic        m_link_packet,
    output logic        m_bad
);

  typedef struct packed {
    logic valid;
    logic last;
    logic [1:0] ending;
    logic [31:0] bytes;
  } piece_t;

  piece_t early, late, held_q, low, high;
  logic [1:0] ending;
  logic flushes, last;

  assign {late, early} = s_pieces;
  assign {high, low} = held_q.valid ? {early, held_q} : {late, early};
  assign ending = low.last ? low.ending : high.ending;
  assign last = low.last || high.last;

  // A last piece that is held goes out alone, and a packet hard on its heels waits a clock.
  assign flushes = held_q.valid && held_q.last;
  assign s_ready = !(flushes && early.valid);

  always_ff @(posedge clk) begin
    m_tdata       <= {high.bytes, low.bytes};
    m_tvalid      <= flushes || (s_valid && low.valid);
    m_tlast       <= last;
    m_link_packet <= ending == ib_pkg::END_LINK;
    m_bad         <= ending == ib_pkg::END_BAD;
    // No valid packet fills its last beat, so the link layer counts a corrupted one as malformed.
    m_tkeep <= !last || ending == ib_pkg::END_CORRUPT ? 8'hFF : low.last ? 8'h03 : 8'h3F;

    if (s_valid && s_ready) begin
      held_q       <= late;
      held_q.valid <= late.valid && (held_q.valid || !early.valid || early.last);
    end else if (flushes) begin
      held_q.valid <= 1'b0;
    end
    if (rst) {held_q.valid, m_tvalid} <= '0;
  end

  logic unused_valid;
  assign unused_valid = high.valid;

endmodule

`default_nettype wire
