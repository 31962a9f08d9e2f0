// A queue between two clocks, with Gray-coded pointers. It holds 2**ADDR_W + 1 words.
//
// One reset empties both sides at once, so neither can see the other's pointer jump. Each side
// starts again by its own clock.
`default_nettype none

module ib_async_fifo #(
    parameter int WIDTH  = 8,
    parameter int ADDR_W = 4   // at least 2. With 4, a word passes on each clock of the slower side
) (
    input wire arst,

    input  wire              s_clk,
    input  wire  [WIDTH-1:0] s_data,
    input  wire              s_valid,
    output logic             s_ready,

    input  wire              m_clk,
    output logic [WIDTH-1:0] m_data,
    output logic             m_valid,
    input  wire              m_ready
);

  // Two Gray codes that are one lap apart differ in their top two bits.
  localparam logic [ADDR_W:0] ONE_LAP = {2'b11, {(ADDR_W - 1) {1'b0}}};

  function automatic [ADDR_W:0] gray(input [ADDR_W:0] count);
    gray = count ^ (count >> 1);
  endfunction

  (* ram_style = "distributed" *) logic [WIDTH-1:0] ram[1 << ADDR_W];
  logic [WIDTH-1:0] crossing_q;
  logic [ADDR_W:0] writes_q, writes_gray_q, writes_seen, reads_q, reads_gray_q, reads_seen;
  logic s_rst, m_rst, running_q, write, read;

  ib_reset_sync u_s_reset (.clk(s_clk), .arst, .rst(s_rst));
  ib_reset_sync u_m_reset (.clk(m_clk), .arst, .rst(m_rst));

  ib_bit_sync #(.WIDTH(ADDR_W + 1)) u_writes (
      .clk(m_clk), .arst(m_rst), .s_data(writes_gray_q), .m_data(writes_seen)
  );
  ib_bit_sync #(.WIDTH(ADDR_W + 1)) u_reads (
      .clk(s_clk), .arst(s_rst), .s_data(reads_gray_q), .m_data(reads_seen)
  );

  assign s_ready = running_q && writes_gray_q != (reads_seen ^ ONE_LAP);
  assign write   = s_valid && s_ready;

  always_ff @(posedge s_clk) if (write) ram[writes_q[ADDR_W-1:0]] <= s_data;

  always_ff @(posedge s_clk or posedge s_rst) begin
    if (s_rst) begin
      {running_q, writes_q, writes_gray_q} <= '0;
    end else begin
      running_q <= 1'b1;
      if (write) {writes_q, writes_gray_q} <= {writes_q + 1'b1, gray(writes_q + 1'b1)};
    end
  end

  assign read   = reads_gray_q != writes_seen && (m_ready || !m_valid);
  assign m_data = crossing_q;

  always_ff @(posedge m_clk) if (read) crossing_q <= ram[reads_q[ADDR_W-1:0]];

  always_ff @(posedge m_clk or posedge m_rst) begin
    if (m_rst) begin
      {m_valid, reads_q, reads_gray_q} <= '0;
    end else begin
      m_valid <= read || (m_valid && !m_ready);
      if (read) {reads_q, reads_gray_q} <= {reads_q + 1'b1, gray(reads_q + 1'b1)};
    end
  end

endmodule

`default_nettype wire
