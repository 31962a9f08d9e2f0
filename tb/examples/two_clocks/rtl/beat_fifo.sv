// Carries beats from one clock to another. A beat that finds it full is lost, since a cable
// cannot wait. The reader never stalls.
module beat_fifo
  import hca_pkg::*;
#(
    parameter int ADDR_W = 4
) (
    input logic  wr_clk,
    input logic  wr_rst_n,
    input beat_t wr,

    input  logic  rd_clk,
    input  logic  rd_rst_n,
    output beat_t rd
);

  typedef logic [ADDR_W:0] count_t;

  function automatic count_t gray(count_t count);
    return count ^ count >> 1;
  endfunction

  beat_t beats[2**ADDR_W];
  count_t written, written_gray, written_meta, written_seen;
  count_t read, read_gray, read_meta, read_seen;

  wire is_full = (written_gray ^ read_seen) == count_t'(3 << ADDR_W - 1);
  wire is_empty = read_gray == written_seen;

  always_ff @(posedge wr_clk) begin
    if (wr.vld && !is_full) begin
      beats[written[ADDR_W-1:0]] <= wr;
      written <= written + 1'b1;
      written_gray <= gray(written + 1'b1);
    end
    {read_seen, read_meta} <= {read_meta, read_gray};
    if (!wr_rst_n) {written, written_gray, read_seen, read_meta} <= '0;
  end

  always_ff @(posedge rd_clk) begin
    rd <= is_empty ? '0 : beats[read[ADDR_W-1:0]];
    if (!is_empty) begin
      read <= read + 1'b1;
      read_gray <= gray(read + 1'b1);
    end
    {written_seen, written_meta} <= {written_meta, written_gray};
    if (!rd_rst_n) {read, read_gray, written_seen, written_meta, rd.vld} <= '0;
  end

endmodule
