// Counts coding errors, and says when they come too thick to bear: four in 16 symbol times.
module ib_lane_errors #(
    parameter int LANES = 4
) (
    input logic clk,

    input logic               link_up,
    input logic               is_4x,
    input logic [2*LANES-1:0] errors,

    output logic [3:0] count,  // of this clock's, for SymbolErrorCounter
    output logic       burst
);

  logic [2*LANES-1:0] errors_q;
  logic [3:0] sum, total_q;
  logic [2:0] window_q;

  always @* begin
    sum = '0;
    for (int n = 0; n < 2 * LANES; n++) sum = sum + 4'(errors_q[n]);
  end

  // The window opens at an error, and is 8 clocks long.
  always_ff @(posedge clk) begin
    errors_q <= is_4x ? errors : errors & (2 * LANES)'(2'b11);
    count    <= sum;
    window_q <= total_q == '0 ? 3'd0 : window_q + 1'b1;
    total_q  <= (&window_q ? 4'd0 : total_q) + count;
    if (!link_up) {errors_q, count, total_q} <= '0;
  end

  assign burst = |total_q[3:2];

endmodule
