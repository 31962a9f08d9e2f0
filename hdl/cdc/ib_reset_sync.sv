// A reset that rises at once, even with no clock, and falls STAGES clocks after its input.
`default_nettype none

module ib_reset_sync #(
    parameter int STAGES = 2
) (
    input  wire  clk,
    input  wire  arst,
    output logic rst
);

  /* verilator lint_off SYNCASYNCNET */  // it is shifted on a clock, and is a reset: that is its job
  (* ASYNC_REG = "TRUE" *) logic [STAGES-1:0] releasing_q;
  /* verilator lint_on SYNCASYNCNET */

  always_ff @(posedge clk or posedge arst) begin
    if (arst) releasing_q <= '1;
    else releasing_q <= releasing_q << 1;
  end

  assign rst = releasing_q[STAGES-1];

endmodule

`default_nettype wire
