// GUIDInfo, SLtoVLMappingTable and LedInfo: attributes that are only stored and read back.
`default_nettype none

module ib_small_tables #(
    parameter int GUID_CAP = 2
) (
    input wire clk,
    input wire rst,

    input wire [63:0] port_guid,

    input wire        write_guids,
    input wire        write_sl_to_vl,
    input wire        write_led,
    input wire [ 3:0] write_index,
    input wire [31:0] write_word,

    input  wire  [ 3:0] read_index,
    output logic [31:0] guids_word,
    output logic [31:0] sl_to_vl_word,
    output logic [31:0] led_word,

    output logic [511:0] guids,     // GUID 0 lowest
    output logic [ 63:0] sl_to_vl,  // SL0 highest
    output logic         led
);

  assign guids[63:0] = port_guid;

  genvar n;
  generate
    for (n = 2; n < 16; n = n + 1) begin : g_guid_word
      logic [31:0] word_q;

      always_ff @(posedge clk) begin
        if (write_guids && write_index == 4'(n)) word_q <= write_word;
        if (rst) word_q <= '0;
      end

      assign guids[32*(n^1)+:32] = n < 2 * GUID_CAP ? word_q : '0;
    end
  endgenerate

  always_ff @(posedge clk) begin
    if (write_sl_to_vl && write_index == 4'd0) sl_to_vl[63:32] <= write_word;
    if (write_sl_to_vl && write_index == 4'd1) sl_to_vl[31:0] <= write_word;
    if (write_led && write_index == 4'd0) led <= write_word[31];
    if (rst) {sl_to_vl, led} <= '0;

    guids_word    <= guids[{read_index ^ 4'd1, 5'd0}+:32];
    sl_to_vl_word <= read_index > 4'd1 ? '0 : read_index[0] ? sl_to_vl[31:0] : sl_to_vl[63:32];
    led_word      <= {led && read_index == 4'd0, 31'd0};
  end

endmodule

`default_nettype wire
