// Checks the CRC that ends a packet, without needing to find it.
//
// A register that has also taken a good CRC holds a constant. The caller zeroes the rest of the
// last beat, which turns that into another constant, so one full-width matrix serves any ending.
`default_nettype none

module ib_crc_check #(
    parameter int          DATA_W = 64,
    parameter int          CRC_W  = 32,
    parameter logic [31:0] POLY   = ib_pkg::ICRC_POLY,
    parameter int          TAIL_W = 0    // bits of the last beat that count, beyond whole words
) (
    input wire clk,
    input wire rst,

    input wire              valid,
    input wire              last,
    input wire              odd,    // the last beat starts with one whole 32-bit word
    input wire [DATA_W-1:0] data,

    output logic good  // two clocks after the last beat
);

  localparam logic [31:0] SEED = 32'({CRC_W{1'b1}});
  localparam logic [31:0] EVEN_RESIDUE = ib_pkg::crc_shift(SEED, POLY, CRC_W + DATA_W - TAIL_W);
  localparam logic [31:0] ODD_RESIDUE = ib_pkg::crc_shift(SEED, POLY, CRC_W + DATA_W - TAIL_W - 32);

  logic [CRC_W-1:0] state_q, next, residue_q;
  logic             odd_q;

  ib_crc #(.CRC_W(CRC_W), .POLY(POLY), .DATA_W(DATA_W)) u_crc (.state(state_q), .data, .next);

  always_ff @(posedge clk) begin
    if (valid) state_q <= last ? '1 : next;
    if (rst) state_q <= '1;
    residue_q <= next;
    odd_q     <= odd;
    good      <= 32'(residue_q) == (odd_q ? ODD_RESIDUE : EVEN_RESIDUE);
  end

endmodule

`default_nettype wire
