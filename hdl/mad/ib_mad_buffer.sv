// A queue of whole MAD packets in RAM, written and read in any order within each.
//
// The two sides may differ in width, which is what lets an agent work on 32 bits at any DATA_W.
// An index counts beats of that side's own width, from the start of the LRH.
`default_nettype none

module ib_mad_buffer #(
    parameter int WR_W  = 64,
    parameter int RD_W  = 32,
    parameter int SLOTS = 4   // a power of two, at least 2
) (
    input wire clk,
    input wire rst,

    output logic            full,
    input  wire             wr_enable,
    input  wire  [     6:0] wr_index,
    input  wire  [WR_W-1:0] wr_data,
    input  wire             push,       // the slot being written is complete

    output logic            empty,
    input  wire             rd_enable,
    input  wire  [     6:0] rd_index,
    output logic [RD_W-1:0] rd_data,    // a clock later, and held until the next rd_enable
    input  wire             pop         // the slot being read is done with
);

  localparam int BANKS = (WR_W > RD_W ? WR_W : RD_W) / 32;
  localparam int ROW_W = 7 - $clog2(BANKS);
  localparam int SLOT_W = $clog2(SLOTS);
  // The narrow side of an uneven buffer takes turns between the banks.
  localparam int WR_TURNS = BANKS * 32 / WR_W;
  localparam int RD_TURNS = BANKS * 32 / RD_W;

  logic [SLOT_W-1:0] wr_slot_q, rd_slot_q;
  logic [SLOT_W:0] used_q;

  assign full  = used_q[SLOT_W];
  assign empty = used_q == '0;

  always_ff @(posedge clk) begin
    if (push) wr_slot_q <= wr_slot_q + 1'b1;
    if (pop) rd_slot_q <= rd_slot_q + 1'b1;
    if (push != pop) used_q <= push ? used_q + 1'b1 : used_q - 1'b1;
    if (rst) {wr_slot_q, rd_slot_q, used_q} <= '0;
  end

  logic [BANKS*32-1:0] row;
  logic                upper_q;

  genvar b;
  generate
    for (b = 0; b < BANKS; b = b + 1) begin : g_bank
      logic [31:0] ram[SLOTS << ROW_W];
      logic [31:0] word_q;

      always_ff @(posedge clk) begin
        if (wr_enable && (WR_TURNS == 1 || wr_index[0] == 1'(b))) begin
          ram[{wr_slot_q, wr_index[WR_TURNS-1+:ROW_W]}] <= wr_data[b*32%WR_W+:32];
        end
      end
      always_ff @(posedge clk) if (rd_enable) word_q <= ram[{rd_slot_q, rd_index[RD_TURNS-1+:ROW_W]}];

      assign row[b*32+:32] = word_q;
    end
  endgenerate

  always_ff @(posedge clk) if (rd_enable) upper_q <= RD_TURNS == 2 && rd_index[0];

  assign rd_data = upper_q ? row[BANKS*32-1-:RD_W] : row[RD_W-1:0];

  logic unused_index;
  assign unused_index = wr_index[6] ^ rd_index[6];

endmodule

`default_nettype wire
