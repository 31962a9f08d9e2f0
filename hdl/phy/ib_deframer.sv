// Finds the packets among the symbols, and takes off their delimiters.
//
// Each quad gives one piece: its last three bytes and the first of the next quad. So a packet's
// first piece starts with its LRH, and its last holds the VCRC alone. Every packet that starts
// gets a last piece, whatever happens on the lanes.
//
//   a piece:  valid, last, ending (2 bits, read with last), 4 bytes
`default_nettype none

module ib_deframer (
    input wire clk,
    input wire rst,

    input wire        listening,  // while low, nothing starts and what has started is corrupted
    input wire [71:0] word,
    input wire        valid,

    output logic [71:0] m_pieces,  // the earlier one lowest
    output logic        m_valid    // one of the two is
);

  // Stage 1 looks at each quad alone. Stage 2 waits there for the word behind it.

  logic [63:0] bytes1;
  logic [63:8] bytes2;
  logic [1:0] starts1, link1, stops1, good1, bad1;
  logic [1:0] starts2, link2, stops2, good2, bad2;
  logic valid1;

  genvar q;
  generate
    for (q = 0; q < 2; q = q + 1) begin : g_quad
      logic [8:0] head, tail;
      logic starts, clean;

      assign {head, tail} = {word[36*q+:9], word[36*q+27+:9]};
      assign starts = ib_pkg::is_start(head) && listening;
      assign clean = (starts || !head[8]) && !word[36*q+17] && !word[36*q+26] && listening;

      always_ff @(posedge clk) begin
        for (int n = 4 * q; n < 4 * q + 4; n++) bytes1[8*n+:8] <= word[9*n+:8];
        starts1[q] <= starts;
        link1[q]   <= head == ib_pkg::SLP;
        stops1[q]  <= !clean || tail[8];
        good1[q]   <= clean && tail == ib_pkg::EGP;
        bad1[q]    <= clean && tail == ib_pkg::EBP;
      end
    end
  endgenerate

  logic [1:0] inside_packet, last, link;
  logic open_q, link_q;

  assign inside_packet[0] = starts2[0] || open_q;
  assign inside_packet[1] = starts2[1] || ((starts2[0] || open_q) && !stops2[0]);
  assign last = stops2 | {starts1[0], starts2[1]};
  assign link[0] = starts2[0] ? link2[0] : link_q;
  assign link[1] = starts2[1] ? link2[1] : starts2[0] ? link2[0] : link_q;

  function automatic [1:0] ending(input good, input bad, input is_link);
    ending = bad ? ib_pkg::END_BAD : !good ? ib_pkg::END_CORRUPT
        : is_link ? ib_pkg::END_LINK : ib_pkg::END_DATA;
  endfunction

  always_ff @(posedge clk) begin
    valid1 <= valid || !listening;
    if (valid1) begin
      {bytes2, starts2, link2, stops2, good2, bad2} <= {bytes1[63:8], starts1, link1, stops1, good1, bad1};
      open_q <= inside_packet[1] && !stops2[1];
      link_q <= link[1];
    end
    m_pieces <= {
      inside_packet[1], last[1], ending(good2[1], bad2[1], link[1]), bytes1[7:0], bytes2[63:40],
      inside_packet[0], last[0], ending(good2[0], bad2[0], link[0]), bytes2[39:8]
    };
    m_valid <= valid1 && |inside_packet;
    if (rst) {valid1, starts2, open_q, link_q, m_valid} <= '0;
  end

endmodule

`default_nettype wire
