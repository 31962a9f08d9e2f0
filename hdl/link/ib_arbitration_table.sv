// One VL arbitration table, and the weighted round robin over its eight entries.
//
// The choice is a function of `ready` and of what was taken before, three clocks later.
`default_nettype none

module ib_arbitration_table #(
    parameter int         NUM_VLS      = 2,
    parameter logic [7:0] RESET_WEIGHT = 8'd0   // of entry v, which starts as VL v
) (
    input wire clk,
    input wire rst,

    input  wire         write,
    input  wire  [ 3:0] write_index,
    input  wire  [31:0] write_word,
    input  wire  [ 3:0] read_index,
    output logic [31:0] read_word,  // a clock later

    output logic [127:0] entries,  // entry 0 lowest

    input  wire  [NUM_VLS-1:0] ready,
    output logic [NUM_VLS-1:0] choice,  // one-hot, or zero

    input wire       hold,   // freezes the choice
    input wire       taken,  // while it is held
    input wire [7:0] taken_blocks
);

  logic [15:0] ready_vls;
  logic [7:0] candidates_q, left_q, weight_q;
  logic [2:0] current_q, next, next_q, chosen_q;
  logic any_q, stays, stays_q;

  assign ready_vls = 16'(ready);

  genvar g;
  generate
    for (g = 0; g < 8; g = g + 1) begin : g_entry
      logic [11:0] entry_q;  // VL and weight

      always_ff @(posedge clk) begin
        if (write && write_index == 4'(g / 2)) entry_q <= write_word[16-g%2*16+:12];
        if (rst) entry_q <= g < NUM_VLS ? {4'(g), RESET_WEIGHT} : '0;
        candidates_q[g] <= ready_vls[entry_q[11:8]] && entry_q[7:0] != '0;
      end

      assign entries[16*g+:16] = {4'd0, entry_q};
    end
  endgenerate

  // An entry keeps its turn while it has weight left and a packet to send.
  assign stays = left_q != '0 && candidates_q[current_q];

  always @* begin
    next = '0;
    for (int n = 7; n >= 0; n--) if (candidates_q[n]) next = 3'(n);
    for (int n = 7; n > 0; n--) if (candidates_q[n] && 3'(n) > current_q) next = 3'(n);
  end

  logic [31:0] pair;
  logic [11:0] entry;
  logic [ 8:0] rest;

  assign pair  = entries[{read_index[1:0], 5'd0}+:32];
  assign entry = entries[{next_q, 4'd0}+:12];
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

    read_word <= read_index < 4'd4 ? {pair[15:0], pair[31:16]} : '0;
  end

  logic unused_reserved;
  assign unused_reserved = ^{write_word[31:28], write_word[15:12]};

endmodule

`default_nettype wire
