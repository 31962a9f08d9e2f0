// Sends packets between their delimiters, ordered sets and idle data, on one lane or on four.
//
// It adds nothing to a packet but the delimiters. A packet that has started is always finished.
`default_nettype none

module ib_phy_tx #(
    parameter int LANES = 4
) (
    input wire clk,
    input wire rst,

    input  wire  is_4x,
    input  wire  send_nothing,
    input  wire  send_ts1,
    input  wire  send_ts2,
    output logic sent_ts2,      // a pulse as a set starts
    output logic sent_idle,
    input  wire  link_up,
    input  wire  flush,         // packets that cannot go are thrown away, and do not wait

    // LRH to VCRC, with no gap inside a packet
    input  wire  [63:0] s_tdata,
    input  wire  [ 7:0] s_tkeep,
    input  wire         s_tvalid,
    output logic        s_tready,
    input  wire         s_tlast,
    input  wire         s_link_packet,

    output logic [16*LANES-1:0] tx_data,
    output logic [ 2*LANES-1:0] tx_k,
    output logic [   LANES-1:0] tx_quiet
);

  localparam logic [31:0] SKIP_CLOCKS = 2240;  // 4480 symbol times

  // Stage 1 chooses what goes next, whenever the last choice has had its clocks.

  logic [71:0] word_q;  // a beat's symbols: one clock's at 4x, and four clocks' at 1x
  logic [8:0] ts_id_q;
  logic [7:0] carried_q;  // the start delimiter pushes each beat's last byte into the next word
  logic [2:0] left_q;
  logic skip_time, skip_due_q, free_q, mid_packet_q, mid_packet, flushing_q, takes;
  logic in_word_q, in_skip_q, in_ts_q, begins_q, half_word_q;

  ib_timer #(.CLOCKS(SKIP_CLOCKS)) u_skip (.clk, .run(!rst), .expired(skip_time));

  assign s_tready = flushing_q || (free_q && (mid_packet_q || (link_up && !skip_due_q)));
  assign takes = s_tvalid && s_tready && !flushing_q;
  assign mid_packet = s_tvalid && s_tready ? !s_tlast : mid_packet_q;
  assign sent_ts2 = in_ts_q && begins_q && ts_id_q == ib_pkg::TS2_ID;
  assign sent_idle = !(in_word_q || in_skip_q || in_ts_q);

  always_ff @(posedge clk) begin
    mid_packet_q <= mid_packet;
    if (!mid_packet) flushing_q <= flush && !link_up;

    begins_q <= free_q;
    left_q   <= left_q - 1'b1;
    free_q   <= left_q == 3'd1;
    if (free_q) begin
      {in_word_q, in_skip_q, in_ts_q} <= '0;
      if (takes) {in_word_q, left_q, free_q} <= {1'b1, 3'd3, is_4x};
      else if (skip_due_q) {in_skip_q, left_q, free_q, skip_due_q} <= {1'b1, 3'd1, 2'b00};
      else if (send_ts1 || send_ts2) {in_ts_q, left_q, free_q} <= {1'b1, 3'd7, 1'b0};
      else free_q <= 1'b1;

      ts_id_q     <= send_ts2 ? ib_pkg::TS2_ID : ib_pkg::TS1_ID;
      carried_q   <= s_tdata[63:56];
      half_word_q <= !s_tkeep[2];
      word_q[8:0] <= mid_packet_q ? {1'b0, carried_q} : s_link_packet ? ib_pkg::SLP : ib_pkg::SDP;
      for (int n = 1; n < 8; n++) word_q[9*n+:9] <= {1'b0, s_tdata[8*(n-1)+:8]};
      // A valid packet has 2 bytes in its last beat, or 6.
      if (!s_tkeep[2]) word_q[27+:9] <= ib_pkg::EGP;
      if (s_tlast) word_q[63+:9] <= ib_pkg::EGP;
    end
    if (skip_time) skip_due_q <= 1'b1;

    if (rst) begin
      {mid_packet_q, flushing_q, skip_due_q, in_word_q, in_skip_q, in_ts_q} <= '0;
      free_q <= 1'b1;
    end
  end

  // Stage 2 makes each lane's two symbols.

  logic [10:0] lfsr_q;  // x^11 + x^9 + 1, two steps a clock
  logic [17:0] idle, narrow;
  logic [1:0] pair;

  always_ff @(posedge clk) lfsr_q <= rst ? 11'd1 : {lfsr_q[8:0], lfsr_q[10:9] ^ lfsr_q[8:7]};

  assign idle = {1'b0, lfsr_q[7:0], 1'b0, lfsr_q[8:1]};
  assign pair = ~left_q[1:0];
  assign narrow = half_word_q && pair[1] ? idle : word_q[18*pair+:18];

  genvar g;
  generate
    for (g = 0; g < LANES; g = g + 1) begin : g_lane
      logic [17:0] symbols, column_pair;
      logic quiet;

      assign quiet = rst || send_nothing || (g > 0 && !is_4x);
      assign column_pair = {half_word_q ? idle[17:9] : word_q[36+9*g+:9], word_q[9*g+:9]};
      assign symbols = in_word_q ? (g > 0 || is_4x ? column_pair : narrow)
          : in_skip_q ? {ib_pkg::SKP, begins_q ? ib_pkg::COM : ib_pkg::SKP}
          : !in_ts_q ? idle
          : begins_q ? {1'b0, ib_pkg::lane_number(g), ib_pkg::COM} : {ts_id_q, ts_id_q};

      always_ff @(posedge clk) begin
        tx_data[16*g+:16] <= quiet ? '0 : {symbols[16:9], symbols[7:0]};
        tx_k[2*g+:2]      <= quiet ? '0 : {symbols[17], symbols[8]};
        tx_quiet[g]       <= quiet;
      end
    end
  endgenerate

  logic unused_keep;
  assign unused_keep = ^s_tkeep;

endmodule

`default_nettype wire
