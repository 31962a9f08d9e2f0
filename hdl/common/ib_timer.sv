// Pulses once every CLOCKS clocks while `run` is high, and starts afresh when it is not.
`default_nettype none

module ib_timer #(
    parameter logic [31:0] CLOCKS = 512
) (
    input  wire  clk,
    input  wire  run,
    output logic expired
);

  localparam int WIDTH = $clog2(CLOCKS) + 1;

  // Counts down past zero, so that the top bit is the pulse and nothing is compared.
  logic [WIDTH-1:0] left_q;

  always_ff @(posedge clk) begin
    left_q <= run && !left_q[WIDTH-1] ? left_q - 1'b1 : WIDTH'(CLOCKS - 32'd2);
  end

  assign expired = run && left_q[WIDTH-1];

endmodule

`default_nettype wire
