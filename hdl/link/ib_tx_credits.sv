// The sending half of one VL's flow control: whether the packet at the head of its queue may go.
`default_nettype none

module ib_tx_credits #(
    parameter logic FLOW_CONTROL = 1'b1
) (
    input wire clk,

    input wire counting,  // Armed or Active; while it is low, all credit is forgotten

    input wire        rx_update,
    input wire [11:0] rx_fccl,

    input  wire        head_valid,  // low for at least a clock between two packets
    input  wire  [7:0] head_blocks,
    output logic       ready,       // three clocks behind the rest
    input  wire        spend,

    output logic [11:0] fctbs
);

  logic [11:0] limit_q, after_q, spare;
  logic [1:0] waited_q;
  logic enough_q;

  assign spare = limit_q - after_q;

  always_ff @(posedge clk) begin
    if (rx_update) limit_q <= rx_fccl;
    if (spend) fctbs <= after_q;
    after_q  <= fctbs + 12'(head_blocks);
    enough_q <= !spare[11] || spare[10:0] == '0;  // at most 2048, modulo 4096
    waited_q <= head_valid ? {waited_q[0], 1'b1} : '0;
    ready    <= head_valid && waited_q[1] && (enough_q || !FLOW_CONTROL);
    if (!counting) {limit_q, fctbs, waited_q, ready} <= '0;
  end

endmodule

`default_nettype wire
