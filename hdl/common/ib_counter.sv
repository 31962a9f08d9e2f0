// A counter that stops at all ones. It shows a step two clocks later.
`default_nettype none

module ib_counter #(
    parameter int WIDTH  = 16,
    parameter int STEP_W = 1
) (
    input wire clk,

    input  wire               clear,
    input  wire  [STEP_W-1:0] step,
    output logic [ WIDTH-1:0] count
);

  // The sum runs on, and a flag remembers that it wrapped, which keeps the carry chain bare.
  logic [WIDTH-1:0] sum_q;
  logic [STEP_W-1:0] step_q;
  logic carry_q, wrapped_q;

  always_ff @(posedge clk) begin
    step_q           <= step;
    {carry_q, sum_q} <= {1'b0, sum_q} + (WIDTH + 1)'(step_q);
    wrapped_q        <= wrapped_q || carry_q;
    if (clear) {step_q, carry_q, sum_q, wrapped_q} <= '0;
  end

  assign count = carry_q || wrapped_q ? '1 : sum_q;

endmodule

`default_nettype wire
