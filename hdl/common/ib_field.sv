// Picks one header field out of a passing packet, and holds it until the next packet's.
//
// OFFSET and WIDTH are in bits, as in the specification's tables: offset 0 is the top bit of the
// LRH's first byte. No field crosses a 32-bit boundary.
`default_nettype none

module ib_field #(
    parameter int DATA_W = 64,
    parameter int OFFSET = 0,
    parameter int WIDTH  = 8
) (
    input wire clk,

    input wire              valid,
    input wire [       4:0] head_beat,  // the beat's number, stopping at 31
    input wire [DATA_W-1:0] data,

    output logic [WIDTH-1:0] field
);

  logic [31:0] word;
  assign word = ib_pkg::swap_bytes(data[OFFSET%DATA_W/32*32+:32]);

  always_ff @(posedge clk) begin
    if (valid && head_beat == 5'(OFFSET / DATA_W)) field <= word[31-OFFSET%32-:WIDTH];
  end

  logic unused_bits;
  assign unused_bits = ^{data, word};

endmodule

`default_nettype wire
