// The receiving half of one VL's flow control: what the peer may send.
`default_nettype none

module ib_rx_credits #(
    parameter int RX_BLOCKS = 255
) (
    input wire clk,
    input wire rst,

    input wire counting,  // Armed or Active
    input wire withhold,  // offer nothing new for now

    input wire        arrived,  // a packet used its credit,
    input wire        stored,   // and holds that much of the buffer until it is released
    input wire [ 7:0] arrived_blocks,
    input wire        released,
    input wire [ 7:0] released_blocks,
    input wire        rx_update,  // a link packet, whose FCTBS returns the credit of any lost packet
    input wire [11:0] rx_fctbs,

    output logic [11:0] free,
    output logic [11:0] fccl,
    output logic        fccl_changed
);

  localparam int FREE_W = RX_BLOCKS < 256 ? 8 : $clog2(RX_BLOCKS + 1);

  logic [FREE_W-1:0] free_q, gained_q, lost_q;
  logic [11:0] abr_q, step_q, fccl_before_q;
  logic rx_update_q;

  assign free = 12'(free_q);

  // ABR and the free blocks move on the same clock, so their sum never promises too much.
  always_ff @(posedge clk) begin
    gained_q    <= released ? FREE_W'(released_blocks) : '0;
    lost_q      <= stored ? FREE_W'(arrived_blocks) : '0;
    step_q      <= rx_update ? rx_fctbs : arrived ? 12'(arrived_blocks) : '0;
    rx_update_q <= rx_update;

    free_q <= free_q + gained_q - lost_q;
    abr_q  <= !counting ? '0 : rx_update_q ? step_q : abr_q + step_q;

    if (!(withhold && counting)) fccl <= abr_q + free;
    fccl_before_q <= fccl;
    fccl_changed  <= fccl != fccl_before_q;

    if (rst) begin
      free_q <= FREE_W'(RX_BLOCKS);
      {gained_q, lost_q, abr_q} <= '0;
    end
  end

endmodule

`default_nettype wire
