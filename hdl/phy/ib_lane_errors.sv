// Counts coding errors, and flags a burst: four in 16 symbol times.
//
// Errors that arrive on several lanes in the same symbol time count as one.
`default_nettype none

module ib_lane_errors #(
    parameter int LANES = 4
) (
    input wire clk,

    input wire               link_up,
    input wire               is_4x,
    input wire [2*LANES-1:0] errors,  // two for each lane, the earlier one lowest

    output logic [3:0] count,  // of this clock's, for SymbolErrorCounter
    output logic       burst
);

  logic [2*LANES-1:0] errors_q;
  logic [1:0] any_lane;  // in each of this clock's two symbol times
  logic [3:0] total_q;
  logic [2:0] window_q;

  always @* begin
    any_lane = '0;
    for (int n = 0; n < 2 * LANES; n++) any_lane[n%2] = any_lane[n%2] | errors_q[n];
  end

  // The window opens at an error, and is 8 clocks long.
  always_ff @(posedge clk) begin
    errors_q <= is_4x ? errors : errors & (2 * LANES)'(2'b11);
    count    <= 4'(any_lane[0]) + 4'(any_lane[1]);
    window_q <= total_q == '0 ? 3'd0 : window_q + 1'b1;
    total_q  <= (&window_q ? 4'd0 : total_q) + count;
    if (!link_up) {errors_q, count, total_q} <= '0;
  end

  assign burst = |total_q[3:2];

endmodule

`default_nettype wire
