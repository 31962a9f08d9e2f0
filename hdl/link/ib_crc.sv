// One step of a reflected CRC over DATA_W bits, as a matrix derived from the polynomial.
//
// Each output is one XOR tree, so the depth grows with the logarithm of the width. A loop over
// the bits computes the same and is about three times slower, in an FPGA and in Icarus.
`default_nettype none

module ib_crc #(
    parameter int          CRC_W  = 32,
    parameter logic [31:0] POLY   = ib_pkg::ICRC_POLY,
    parameter int          DATA_W = 64   // at least CRC_W
) (
    input  wire  [ CRC_W-1:0] state,
    input  wire  [DATA_W-1:0] data,   // bit 0 is first on the wire
    output logic [ CRC_W-1:0] next
);

  // The input bits that feed one output bit. A lone 1 in the last input bit leaves POLY in the
  // register, and each earlier place leaves that shifted once more.
  function automatic [DATA_W-1:0] taps(input [4:0] output_bit);
    integer i;
    logic [31:0] response;
    begin
      response = POLY;
      for (i = DATA_W - 1; i >= 0; i = i - 1) begin
        taps[i]  = response[output_bit];
        response = (response >> 1) ^ (response[0] ? POLY : 32'd0);
      end
    end
  endfunction

  // The register's bits meet the first CRC_W data bits one for one.
  logic [DATA_W-1:0] mixed;
  assign mixed = data ^ DATA_W'(state);

  genvar b;
  generate
    for (b = 0; b < CRC_W; b = b + 1) begin : g_bit
      localparam logic [DATA_W-1:0] TAPS = taps(5'(b));
      logic parity;
      always @* parity = ^(mixed & TAPS);
      assign next[b] = parity;
    end
  endgenerate

endmodule

`default_nettype wire
