// Puts symbols back in the order of the packet, eight to a word, the first lowest.
//
// A packet with its delimiters is a whole number of quads: four symbols, one column at 4x. At 1x
// it may start anywhere, so a symbol or three of the idle before it are dropped to make it start
// a quad. What follows is then the same at either width.
`default_nettype none

module ib_unstripe #(
    parameter int LANES = 4
) (
    input wire clk,
    input wire rst,

    input wire                is_4x,
    input wire [18*LANES-1:0] symbols,
    input wire                valid,

    output logic [71:0] m_word,
    output logic        m_valid
);

  logic [71:0] columns;

  genvar g;
  generate
    for (g = 0; g < 4; g = g + 1) begin : g_lane
      assign columns[9*g+:9]    = symbols[18*(g%LANES)+:9];
      assign columns[36+9*g+:9] = symbols[18*(g%LANES)+9+:9];
    end
  endgenerate

  logic [17:0] older_q, pair_q;
  logic [1:0] older_starts_q, slot_q, slot;
  logic odd_q, odd, pair_starts_q, pair_valid_q;

  assign odd = older_starts_q[1] || (odd_q && !older_starts_q[0]);
  assign slot = {slot_q[1], slot_q[0] && !pair_starts_q};

  always_ff @(posedge clk) begin
    if (valid) begin
      older_q        <= symbols[17:0];
      older_starts_q <= {ib_pkg::is_start(symbols[17:9]), ib_pkg::is_start(symbols[8:0])};
      odd_q          <= odd;
    end
    pair_q <= odd ? {symbols[8:0], older_q[17:9]} : older_q;
    {pair_starts_q, pair_valid_q} <= {|older_starts_q, valid};
    if (pair_valid_q) slot_q <= slot + 1'b1;

    for (int n = 0; n < 4; n++) begin
      if (is_4x) m_word[18*n+:18] <= columns[18*n+:18];
      else if (slot == 2'(n)) m_word[18*n+:18] <= pair_q;
    end
    m_valid <= is_4x ? valid : pair_valid_q && &slot;
    if (rst) {older_q, older_starts_q, odd_q, slot_q, pair_valid_q, m_valid} <= '0;
  end

endmodule

`default_nettype wire
