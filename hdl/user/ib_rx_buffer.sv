// Holds each received packet until it has passed every check, then hands it to the user's logic.
//
// The VLs share one ring, since packets leave in the order they came. Credits keep each VL to its
// share. A packet's first block is written before anything is known of it, so one block is spare.
`default_nettype none

module ib_rx_buffer #(
    parameter int DATA_W    = 64,
    parameter int NUM_VLS   = 2,
    parameter int RX_BLOCKS = 255
) (
    input wire clk,
    input wire rst,

    // LRH to VCRC
    input  wire  [DATA_W-1:0] s_data,
    input  wire               s_valid,
    input  wire               s_last,
    input  wire  [       3:0] s_vl,
    input  wire  [      10:0] s_pkt_len,
    input  wire               s_accept,  // with s_last: the packet is for the user
    output logic              fits,      // with s_last

    input  wire  [12*NUM_VLS-1:0] free,
    output logic                  released,
    output logic [           2:0] released_vl,
    output logic [           7:0] released_blocks,

    // LRH to pad
    output logic [  DATA_W-1:0] m_tdata,
    output logic [DATA_W/8-1:0] m_tkeep,
    output logic                m_tvalid,
    input  wire                 m_tready,
    output logic                m_tlast
);

  localparam int KEEP_W = DATA_W / 8;
  localparam int ADDR_W = $clog2((NUM_VLS * RX_BLOCKS + 1) * 64 / KEEP_W);
  localparam logic [11:0] BEAT_WORDS = 12'(DATA_W / 32);

  // Writing. PktLen says where the pad ends, and the link has held the packet to that.

  logic [DATA_W+1:0] ram[1 << ADDR_W];
  logic [DATA_W+1:0] entry_q;
  logic [ADDR_W-1:0] write_at_q, entry_at_q, whole_q, read_at_q;
  logic [11:0] reach_q;  // the PktLen of a packet whose pad ends with this beat
  logic [11:0] free_q;
  logic has_credit_q, done_q, lost_q, entry_valid_q, wanted, allowed, final_beat;

  assign wanted = s_valid && !s_last && !done_q;
  assign allowed = has_credit_q || reach_q < 12'd16;
  assign final_beat = reach_q >= 12'd6 && reach_q >= {1'b0, s_pkt_len};
  assign fits = has_credit_q && !lost_q;

  always_ff @(posedge clk) begin
    free_q <= '0;
    for (int v = 0; v < NUM_VLS; v++) if (s_vl == 4'(v)) free_q <= free[12*v+:12];
    has_credit_q <= 12'(s_pkt_len[10:4]) < free_q;

    entry_valid_q <= wanted && allowed;
    entry_at_q    <= write_at_q;
    entry_q       <= {final_beat, final_beat && !s_pkt_len[0], s_data};

    if (wanted) begin
      reach_q <= reach_q + BEAT_WORDS;
      done_q  <= final_beat || !allowed;
      lost_q  <= !allowed;
      if (allowed) write_at_q <= write_at_q + 1'b1;
    end
    if (s_accept && fits) whole_q <= write_at_q;
    else if (s_last) write_at_q <= whole_q;

    if (rst || s_last) {reach_q, done_q, lost_q} <= {BEAT_WORDS + 1'b1, 2'b00};
    if (rst) {write_at_q, whole_q} <= '0;
  end

  always_ff @(posedge clk) if (entry_valid_q) ram[entry_at_q] <= entry_q;

  // Reading. A block RAM's output is slow, so no logic follows it in the same clock.

  logic [DATA_W+1:0] read1, read2;
  logic [2:1] read_valid;
  logic advance, m_half;

  always_ff @(posedge clk) if (advance) read1 <= ram[read_at_q];

  always_ff @(posedge clk) begin
    if (advance) begin
      read2      <= read1;
      read_valid <= {read_valid[1], read_at_q != whole_q};
      if (read_at_q != whole_q) read_at_q <= read_at_q + 1'b1;
    end
    if (rst) {read_valid, read_at_q} <= '0;
  end

  ib_skid_buffer #(.WIDTH(DATA_W + 2)) u_output (
      .clk, .rst,
      .s_data(read2), .s_valid(read_valid[2]), .s_ready(advance),
      .m_data({m_tlast, m_half, m_tdata}), .m_valid(m_tvalid), .m_ready(m_tready)
  );

  assign m_tkeep = m_half ? KEEP_W'(4'hF) : '1;

  // The credit goes back once the user has the last beat.

  logic [10:0] pkt_len;
  logic [4:0] head_beat;
  logic step;

  assign step = m_tvalid && m_tready;

  ib_field #(DATA_W,  1,  3) u_vl      (.clk, .valid(step), .head_beat, .data(m_tdata), .field(released_vl));
  ib_field #(DATA_W, 37, 11) u_pkt_len (.clk, .valid(step), .head_beat, .data(m_tdata), .field(pkt_len));

  always_ff @(posedge clk) begin
    if (step) head_beat <= m_tlast ? 5'd0 : head_beat == '0 ? 5'd1 : 5'd2;
    released        <= step && m_tlast;
    released_blocks <= ib_pkg::blocks(pkt_len);
    if (rst) {head_beat, released} <= '0;
  end

endmodule

`default_nettype wire
