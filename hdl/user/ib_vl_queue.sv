// One VL's ring in the transmit RAM, and the lengths of the whole packets that it holds.
`default_nettype none

module ib_vl_queue #(
    parameter int DATA_W = 64,
    parameter int ADDR_W = 10
) (
    input wire clk,
    input wire rst,

    output logic              room,  // for one more beat and packet; it lags, and allows for that
    output logic [ADDR_W-1:0] write_at,
    input  wire               write,
    input  wire               commit,   // the packet that ends here is kept,
    input  wire               abandon,  // or forgotten
    input  wire  [      11:0] new_head,

    output logic              head_valid,
    output logic [      11:0] head,   // multicast, and PktLen
    input  wire               pop,    // it is being read,
    input  wire               skip,   // or thrown away
    output logic [ADDR_W-1:0] read_at,
    input  wire               read
);

  logic [11:0] heads[16];
  logic [3:0] in_q, out_q, waiting;
  logic [ADDR_W-1:0] start_q, used, next_write, head_beats_less_one;

  assign used = write_at - read_at;
  assign waiting = in_q - out_q;
  assign next_write = write_at + 1'b1;
  assign head_beats_less_one = ADDR_W'((head[10:0] - 11'd2) / 11'(DATA_W / 32));

  always_ff @(posedge clk) begin
    room <= !(&(used | ADDR_W'(3))) && waiting < 4'd13;

    if (abandon) write_at <= start_q;
    else if (write) write_at <= next_write;
    if (commit) begin
      heads[in_q] <= new_head;
      in_q        <= in_q + 1'b1;
      start_q     <= next_write;
    end

    if (pop || skip) begin
      head_valid <= 1'b0;
    end else if (!head_valid && in_q != out_q) begin
      head       <= heads[out_q];
      head_valid <= 1'b1;
      out_q      <= out_q + 1'b1;
    end
    if (read || skip) read_at <= read_at + (skip ? head_beats_less_one : '0) + 1'b1;

    if (rst) {write_at, start_q, read_at, in_q, out_q, head_valid, head} <= '0;
  end

endmodule

`default_nettype wire
