// The P_Key table, two entries to a word and 32 to a block. Entries past the end read as zero.
`default_nettype none

module ib_p_key_table #(
    parameter int PARTITION_CAP = 8
) (
    input wire clk,
    input wire rst,

    input  wire  [15:0] block,
    output logic        block_exists,  // a clock later

    input wire        write,
    input wire [ 3:0] write_index,
    input wire [31:0] write_word,

    input  wire  [ 3:0] read_index,
    output logic [31:0] read_word,

    output logic [16*PARTITION_CAP-1:0] p_keys
);

  localparam int BLOCKS = (PARTITION_CAP + 31) / 32;
  localparam int BLOCK_W = BLOCKS > 1 ? $clog2(BLOCKS) : 1;
  localparam int WORDS = (PARTITION_CAP + 1) / 2;

  logic [WORDS*32-1:0] words;
  logic [BLOCK_W+3:0] write_at, read_at;

  assign write_at = {block[BLOCK_W-1:0], write_index};
  assign read_at  = {block[BLOCK_W-1:0], read_index};

  genvar n;
  generate
    for (n = 0; n < 2 * WORDS; n = n + 1) begin : g_entry
      localparam int LSB = n % 2 == 0 ? 16 : 0;
      logic [15:0] p_key_q;

      always_ff @(posedge clk) begin
        if (write && 32'(write_at) == n / 2) p_key_q <= write_word[LSB+:16];
        if (rst) p_key_q <= n == 0 ? 16'hFFFF : 16'h0000;
      end

      assign words[n/2*32+LSB+:16] = n < PARTITION_CAP ? p_key_q : '0;
      if (n < PARTITION_CAP) begin : g_held
        assign p_keys[16*n+:16] = p_key_q;
      end
    end
  endgenerate

  always_ff @(posedge clk) begin
    block_exists <= 32'(block) < BLOCKS;
    read_word    <= 32'(read_at) < WORDS ? words[32*read_at+:32] : '0;
  end

endmodule

`default_nettype wire
