// A pipeline stage with every output registered, ready included, and no loss of throughput.
`default_nettype none

module ib_skid_buffer #(
    parameter int WIDTH = 8
) (
    input wire clk,
    input wire rst,

    input  wire  [WIDTH-1:0] s_data,
    input  wire              s_valid,
    output logic             s_ready,

    output logic [WIDTH-1:0] m_data,
    output logic             m_valid,
    input  wire              m_ready
);

  // Holds the beat that was already on its way when m_ready fell. Full while s_ready is low.
  logic [WIDTH-1:0] spare_q;

  always_ff @(posedge clk) begin
    if (s_ready) spare_q <= s_data;
    if (m_ready || !m_valid) begin
      m_data  <= s_ready ? s_data : spare_q;
      m_valid <= s_valid || !s_ready;
      s_ready <= 1'b1;
    end else if (s_valid) begin
      s_ready <= 1'b0;
    end
    if (rst) {m_valid, s_ready} <= 2'b01;
  end

endmodule

`default_nettype wire
