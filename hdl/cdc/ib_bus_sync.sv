// Copies a value into another clock, whole, again and again. A value that is short-lived may be missed.
//
// The sender holds a sample still, and toggles a request. It takes the next sample when the
// toggle has come back, which takes about three clocks of each side.
`default_nettype none

module ib_bus_sync #(
    parameter int WIDTH = 8
) (
    input wire arst,  // m_data is then zero

    input wire             s_clk,
    input wire [WIDTH-1:0] s_data,

    input  wire              m_clk,
    output logic [WIDTH-1:0] m_data
);

  logic [WIDTH-1:0] sample_q, crossing_q;
  logic s_rst, m_rst, request_q, answer_q, request, answer;

  ib_reset_sync u_s_reset (.clk(s_clk), .arst, .rst(s_rst));
  ib_reset_sync u_m_reset (.clk(m_clk), .arst, .rst(m_rst));
  ib_bit_sync u_request (.clk(m_clk), .arst(m_rst), .s_data(request_q), .m_data(request));
  ib_bit_sync u_answer (.clk(s_clk), .arst(s_rst), .s_data(answer_q), .m_data(answer));

  always_ff @(posedge s_clk) if (request_q == answer) sample_q <= s_data;

  always_ff @(posedge s_clk or posedge s_rst) begin
    if (s_rst) request_q <= 1'b0;
    else request_q <= !answer;
  end

  always_ff @(posedge m_clk or posedge m_rst) begin
    if (m_rst) {answer_q, crossing_q} <= '0;
    else if (request != answer_q) {answer_q, crossing_q} <= {request, sample_q};
  end

  assign m_data = crossing_q;

endmodule

`default_nettype wire
