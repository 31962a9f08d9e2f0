// Each word that goes in comes out once, unchanged and in order.
//
// The two clocks and the reset are free inputs, so the proof covers every ratio and phase, a clock
// that stops, and a reset at any moment. The ghost follows one word, which the solver chooses.
module f_async_fifo #(
    parameter int ADDR_W = 4,
    parameter int WIDTH  = 2
) (
    input logic arst,

    input logic             s_clk,
    input logic [WIDTH-1:0] s_data,
    input logic             s_valid,
    input logic             follow,   // the word that is written now

    input logic m_clk,
    input logic m_ready
);

  localparam int DEPTH = 1 << ADDR_W;
  typedef logic [ADDR_W:0] count_t;

  logic [WIDTH-1:0] m_data;
  logic s_ready, m_valid;

  ib_async_fifo #(.WIDTH(WIDTH), .ADDR_W(ADDR_W)) dut (.*);

  // Each side's ghost sees only that side's ports.
  logic [WIDTH-1:0] word;
  count_t pushed, popped, place;
  logic was_reset = 1'b0;
  logic chosen, delivered, in_flight, is_first;

  assign in_flight = chosen && !delivered;
  assign is_first = in_flight && place == popped;

  always_ff @(posedge s_clk or posedge arst) begin
    if (arst) begin
      {was_reset, chosen, pushed} <= {2'b10, count_t'(0)};
    end else if (s_valid && s_ready) begin
      pushed <= pushed + 1'b1;
      if (follow && !chosen) chosen <= 1'b1;
    end
  end
  always_ff @(posedge s_clk) if (!chosen) {place, word} <= {pushed, s_data};

  always_ff @(posedge m_clk or posedge arst) begin
    if (arst) begin
      {delivered, popped} <= '0;
    end else if (m_valid && m_ready) begin
      popped <= popped + 1'b1;
      if (is_first) delivered <= 1'b1;
    end
  end

  function automatic count_t binary(count_t code);
    for (int n = 0; n <= ADDR_W; n++) binary[n] = ^(code >> n);
  endfunction

  // The pointers, in the order in which they follow each other round the ring
  count_t held, reads_seen, reads_sampled, reads, writes_seen, writes_sampled, writes, word_at;

  assign held           = pushed - popped;
  assign reads_seen     = binary(dut.reads_seen);
  assign reads_sampled  = binary(dut.u_reads.crossing_q) - reads_seen;
  assign reads          = dut.reads_q - reads_seen;
  assign writes_seen    = binary(dut.writes_seen) - reads_seen;
  assign writes_sampled = binary(dut.u_writes.crossing_q) - reads_seen;
  assign writes         = dut.writes_q - reads_seen;
  assign word_at        = place - popped;

  always_comb begin
    assume (was_reset || arst);

    if (was_reset) begin
      // It never holds more than it has room for, nor offers a word that it was not given.
      no_overflow: assert (held <= DEPTH + 1);
      no_underflow: assert (!m_valid || held != 0);
      // The word comes out in its turn, as it went in.
      intact: assert (!(is_first && m_valid) || m_data == word);
      // What crosses is the Gray code of a count that steps by one, so one bit changes at a time.
      gray_writes: assert (binary(dut.writes_gray_q) == pushed);
      gray_reads: assert (binary(dut.reads_gray_q) == count_t'(popped + m_valid));
      // When the pointers have crossed, it takes a word if it has room, and fetches one if it has any.
      takes: assert (s_ready || !dut.running_q || reads != 0 || held >= DEPTH);
      gives: assert (m_valid || dut.read || writes_seen != writes || held == 0);

      // For the induction
      counts: assert (dut.writes_q == pushed && dut.reads_q == count_t'(popped + m_valid));
      in_order: assert (reads_sampled <= reads && reads <= writes_seen
          && writes_seen <= writes_sampled && writes_sampled <= writes && writes <= DEPTH);
      inside_it: assert (!in_flight || word_at < held);
      stored: assert (!in_flight || (is_first && m_valid) || dut.ram[place[ADDR_W-1:0]] == word);
      in_turn: assert (chosen || !delivered);
      s_starts: assert (dut.u_s_reset.releasing_q != 2'b01 && (!dut.s_rst || pushed == 0));
      m_starts: assert (dut.u_m_reset.releasing_q != 2'b01 && (!dut.m_rst || popped == 0));

      // It fills up, and a word that was followed from a later lap comes out.
      full: cover (held == DEPTH + 1);
      second_lap: cover (delivered && place >= DEPTH);
    end
  end

endmodule
