// An agent's requests. Every passing packet is written, and kept only if it proves to be one.
`default_nettype none

module ib_mad_queue #(
    parameter int DATA_W = 64,
    parameter int SLOTS  = 4
) (
    input wire clk,
    input wire rst,

    input  wire  [DATA_W-1:0] s_data,
    input  wire               s_valid,
    input  wire               s_last,
    input  wire               s_accept,  // with s_last
    output logic              fits,      // with s_last: a slot was free when the packet began

    output logic        empty,
    input  wire  [ 6:0] index,
    output logic [31:0] data,   // a clock later
    input  wire         pop
);

  logic [6:0] beat_q;  // may wrap, but only in a packet too long to be kept
  logic full, first_q;

  always_ff @(posedge clk) begin
    if (s_valid) {beat_q, first_q} <= {beat_q + 1'b1, 1'b0};
    if (first_q) fits <= !full;
    if (rst || s_last) {beat_q, first_q} <= {7'd0, 1'b1};
  end

  ib_mad_buffer #(.WR_W(DATA_W), .RD_W(32), .SLOTS(SLOTS)) u_buffer (
      .clk, .rst,
      .full, .wr_enable(s_valid && (first_q ? !full : fits)), .wr_index(beat_q), .wr_data(s_data),
      .push(s_accept && fits),
      .empty, .rd_enable(1'b1), .rd_index(index), .rd_data(data), .pop
  );

endmodule

`default_nettype wire
