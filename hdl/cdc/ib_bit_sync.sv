// Brings bits into another clock. They must come from flip-flops, and each may arrive by itself.
//
// The timing constraints find each register that samples another clock by its name, crossing_q.
`default_nettype none

module ib_bit_sync #(
    parameter int WIDTH = 1
) (
    input  wire              clk,
    input  wire              arst,
    input  wire  [WIDTH-1:0] s_data,
    output logic [WIDTH-1:0] m_data
);

  (* ASYNC_REG = "TRUE" *) logic [WIDTH-1:0] crossing_q, settled_q;

  always_ff @(posedge clk or posedge arst) begin
    if (arst) {settled_q, crossing_q} <= '0;
    else {settled_q, crossing_q} <= {crossing_q, s_data};
  end

  assign m_data = settled_q;

endmodule

`default_nettype wire
