// One VL arbitration table, and the weighted round robin over its eight entries.
//
// The choice is a function of `ready` and of what was taken before, three clocks later.
module ib_arbitration_table #(
    parameter int         NUM_VLS      = 2,
    parameter logic [7:0] RESET_WEIGHT = 8'd0   // of entry v, which starts as VL v
) (
    input logic clk,
    input logic rst,

    input  logic        write,
    input  logic [ 3:0] write_index,
    input  logic [31:0] write_word,
    input  logic [ 3:0] read_index,
    output logic [31:0] read_word,  // a clock later

    input  logic [NUM_VLS-1:0] ready,
    output logic [NUM_VLS-1:0] choice,  // one-hot, or zero

    input logic       hold,   // freezes the choice
    input logic       taken,  // while it is held
    input logic [7:0] taken_blocks
);

  logic [127:0] entries;
  logic [ 15:0] ready_vls;
  logic [7:0] candidates_q, left_q, weight_q;
  logic [2:0] current_q, next, next_q, chosen_q;
  logic any_q, stays, stays_q;

  assign ready_vls = 16'(ready);

  for (genvar n = 0; n < 8; n++) begin : g_entry
    logic [11:0] entry_q;  // VL and weight

    always_ff @(posedge clk) begin
      if (write && write_index == 4'(n / 2)) entry_q <= write_word[16-n%2*16+:12];
      if (rst) entry_q <= n < NUM_VLS ? {4'(n), RESET_WEIGHT} : '0;
      candidates_q[n] <= ready_vls[entry_q[11:8]] && entry_q[7:0] != '0;
    end

    assign entries[16*(n^1)+:16] = {4'd0, entry_q};
  end

  // An entry keeps its turn while it has weight left and a packet to send.
  assign stays = left_q != '0 && candidates_q[current_q];

  always @* begin
    next = '0;
    for (int n = 7; n >= 0; n--) if (candidates_q[n]) next = 3'(n);
    for (int n = 7; n > 0; n--) if (candidates_q[n] && 3'(n) > current_q) next = 3'(n);
  end

  logic [11:0] entry;
  logic [ 8:0] rest;

  assign entry = entries[{next_q ^ 3'd1, 4'd0}+:12];
  assign rest  = {1'b0, weight_q} - {1'b0, taken_blocks};

  always_ff @(posedge clk) begin
    {any_q, stays_q, next_q} <= {|candidates_q, stays, stays ? current_q : next};
    if (!hold) begin
      // A Set may have given the entry another VL since it was found ready.
      for (int v = 0; v < NUM_VLS; v++) choice[v] <= any_q && ready[v] && entry[11:8] == 4'(v);
      chosen_q <= next_q;
      weight_q <= stays_q ? left_q : entry[7:0];
    end
    if (taken) {current_q, left_q} <= {chosen_q, rest[8] ? 8'd0 : rest[7:0]};
    // A new table starts from its first entry.
    if (rst || write) {current_q, left_q} <= {3'd7, 8'd0};

    read_word <= read_index < 4'd4 ? entries[{read_index[1:0], 5'd0}+:32] : '0;
  end

  logic unused_reserved;
  assign unused_reserved = ^{write_word[31:28], write_word[15:12]};

endmodule
