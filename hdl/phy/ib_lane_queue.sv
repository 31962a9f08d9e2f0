// One lane's symbols, without its SKPs, waiting for the other lanes to catch up.
//
// Even and odd addresses are in two RAMs, so any two symbols in a row move in one clock.
`default_nettype none

module ib_lane_queue (
    input wire clk,
    input wire rst,

    input wire [17:0] symbols,

    output logic        com_is_fresh,  // one came in the last four clocks, which spans 6 symbols
    input  wire         rewind,        // read on from that COM
    output logic        has_two,
    input  wire         read,
    output logic [17:0] m_symbols      // two clocks later
);

  logic [17:0] symbols_q;
  logic [4:0] write_q, read_q, com_at_q;
  logic [3:0] com_age_q;
  logic [1:0] keep_q, com_q;

  logic [8:0] even[16], odd[16];
  logic [8:0] first, second, even_q, odd_q;
  logic [3:0] write_even, read_even;
  logic swapped_q;

  assign first = keep_q[0] ? symbols_q[8:0] : symbols_q[17:9];
  assign second = symbols_q[17:9];
  assign write_even = write_q[4:1] + 4'(write_q[0]);
  assign read_even = read_q[4:1] + 4'(read_q[0]);
  assign com_is_fresh = |com_age_q;
  assign has_two = write_q != read_q && write_q != read_q + 5'd1;

  // What is written but not kept lies past the end of the queue, and is written over.
  always_ff @(posedge clk) begin
    even[write_even]  <= write_q[0] ? second : first;
    odd[write_q[4:1]] <= write_q[0] ? first : second;
    {even_q, odd_q, swapped_q} <= {even[read_even], odd[read_q[4:1]], read_q[0]};
    m_symbols <= swapped_q ? {even_q, odd_q} : {odd_q, even_q};
  end

  always_ff @(posedge clk) begin
    symbols_q <= symbols;
    keep_q    <= {symbols[17:9] != ib_pkg::SKP, symbols[8:0] != ib_pkg::SKP};
    com_q     <= {symbols[17:9] == ib_pkg::COM, symbols[8:0] == ib_pkg::COM};
    com_age_q <= {com_age_q[2:0], |com_q};
    write_q   <= write_q + {3'd0, &keep_q, ^keep_q};
    if (|com_q) com_at_q <= write_q + 5'(com_q[1] && keep_q[0]);
    if (read) read_q <= read_q + 5'd2;
    if (rewind) read_q <= com_at_q;
    if (rst) {write_q, read_q, com_at_q, com_age_q} <= '0;
  end

endmodule

`default_nettype wire
