// Streams each finished reply out of its buffer, LRH to the end of the MAD, with no gap inside.
`default_nettype none

module ib_mad_tx #(
    parameter int DATA_W = 64
) (
    input wire clk,
    input wire rst,

    // From the reply buffer
    input  wire               empty,
    output logic              rd_enable,
    output logic [       6:0] rd_index,
    input  wire  [DATA_W-1:0] rd_data,
    output logic              pop,

    output logic [  DATA_W-1:0] m_tdata,
    output logic [DATA_W/8-1:0] m_tkeep,
    output logic                m_tvalid,
    input  wire                 m_tready,
    output logic                m_tlast
);

  localparam int KEEP_W = DATA_W / 8;
  localparam logic [6:0] LAST_BEAT = 7'((ib_pkg::MAD_WORDS - 1) / (DATA_W / 32));

  logic read_valid_q, read_last_q, read_ready, ends;

  assign ends = rd_index == LAST_BEAT;
  assign rd_enable = read_ready || !read_valid_q;
  assign pop = rd_enable && ends;

  always_ff @(posedge clk) begin
    if (rd_enable) begin
      read_valid_q <= !empty;
      read_last_q  <= ends;
      if (!empty) rd_index <= ends ? '0 : rd_index + 1'b1;
    end
    if (rst) {read_valid_q, rd_index} <= '0;
  end

  // A block RAM's output is slow, so no logic follows it in the same clock.
  ib_skid_buffer #(.WIDTH(DATA_W + 1)) u_output (
      .clk, .rst,
      .s_data({read_last_q, rd_data}), .s_valid(read_valid_q), .s_ready(read_ready),
      .m_data({m_tlast, m_tdata}), .m_valid(m_tvalid), .m_ready(m_tready)
  );

  // The number of words is odd, so the last beat has one.
  assign m_tkeep = m_tlast ? KEEP_W'(4'hF) : '1;

endmodule

`default_nettype wire
