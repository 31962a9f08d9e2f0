// Credits are never overspent.
//
// This module is bound into ib_port, so the wiring under proof is the real one. credits.sby
// turns the modules around the sending side into black boxes, whose outputs are free: the packets
// queued, the link packets received, the arbitration tables, every Set, and the back-pressure.
module f_credits #(
    parameter int DATA_W  = 64,
    parameter int NUM_VLS = 2
) (
    input logic clk,
    input logic rst,

    input logic [3:0] port_state,

    // A link packet from the peer
    input logic        rx_update,
    input logic [ 3:0] rx_update_vl,
    input logic [11:0] rx_fccl,

    // The scheduler's reads of the transmit buffer
    input logic [NUM_VLS-1:0] reading,
    input logic               advance,
    input logic               last_beat,
    input logic [       10:0] words_left,  // starts as PktLen
    input logic [NUM_VLS-1:0] head_valid,

    // For the induction
    input logic [12*NUM_VLS-1:0] heads,
    input logic [12*NUM_VLS-1:0] fctbs,
    input logic [   NUM_VLS-1:0] ready,
    input logic [           7:0] settling,
    input logic                  reads_data,
    input logic                  reads_other
);

  localparam int BEAT_WORDS = DATA_W / 32;
  localparam int SHORTEST = 6;  // LRH, BTH and ICRC

  // The blocks of a packet, from its LRH through its VCRC.
  function automatic logic [11:0] blocks(logic [10:0] pkt_len);
    blocks = 12'((4 * pkt_len + 2 + 63) / 64);
  endfunction

  logic [11:0] words_read;
  logic [10:0] pkt_len;
  logic started = 1'b0;
  logic was_reading, was_active, starts;

  assign starts = reading != '0 && !was_reading;

  always_ff @(posedge clk) begin
    {started, was_reading, was_active} <= {1'b1, reading != '0, port_state == 4};
    if (starts) pkt_len <= words_left;
    if (reading == '0) words_read <= '0;
    else if (advance) words_read <= words_read + 12'(BEAT_WORDS);
  end

  // The first clock is a reset. But the counts wrap thousands of clocks after it, so the task that
  // covers a wrap starts from an idle Active port that has sent 4090 blocks and has no credit left.
`ifdef NEAR_WRAP
  localparam logic NEAR_WRAP = 1'b1;
`else
  localparam logic NEAR_WRAP = 1'b0;
`endif

  always_comb if (!started) begin
    assume (rst == !NEAR_WRAP);
    if (NEAR_WRAP) begin
      assume (port_state == 4 && &settling && !reads_data);
      assume ({head_valid, ready, reading, ib_port.taken} == '0);
    end
  end

  logic [10:0] length;  // of the packet being read
  assign length = starts ? words_left : pkt_len;

  always_comb if (started) begin
    // One VL is read at a time.
    one_vl: assert ($onehot0(reading));
    // A packet starts only in Active.
    if (starts) only_active: assert (was_active);
    // The beats read are those of the PktLen that was paid for: all of its words but the ICRC.
    if (reading != '0 && length >= SHORTEST) begin
      paid_length: assert (last_beat == (words_read + BEAT_WORDS >= length - 1));
      // For the induction: the scheduler counts down as the ghost counts up.
      same_words: assert (words_left + words_read == 32'(length) && words_left >= 2);
    end
    // For the induction: while a VL is read, nothing else is.
    reads_alone: assert (reads_data == (reading != '0) && !(reads_data && reads_other));
    // For the induction: a packet's first beat has none before it.
    if (starts) none_read: assert (words_read == '0);
  end

  for (genvar v = 0; v < NUM_VLS; v++) begin : g_vl
    // The ghost: since the port was armed, the blocks sent and the peer's last FCCL, modulo 4096
    logic [11:0] sent, fccl, credit, offered, limit;
    logic takes_update, spends;

    assign takes_update = rx_update && rx_update_vl == v && port_state >= 3;
    assign spends = starts && reading[v];
    assign limit = ib_port.u_flow_control.g_vl[v].u_tx.limit_q;
    assign credit = fccl - sent;
    assign offered = rx_fccl - sent;

    always_ff @(posedge clk) begin
      if (takes_update) fccl <= rx_fccl;
      if (spends) sent <= sent + blocks(words_left);
      if (port_state < 3) {sent, fccl} <= '0;
    end

    always_comb if (!started && NEAR_WRAP) begin
      assume ({sent, fccl, limit, fctbs[12*v+:12]} == {4{12'd4090}});
    end

    // The peer never takes credit back, and its FCCL is within 2048 of the blocks sent.
    always_comb if (started && takes_update) assume (offered >= credit && offered <= 2048);

    always_comb if (started) begin
      // A packet starts only with the credit for all of its blocks.
      if (spends) has_credit: assert (blocks(words_left) <= credit);
      // A packet starts only from a queue that holds one.
      if (spends) has_packet: assert (head_valid[v]);
      if (port_state >= 3) begin
        // The FCTBS that the port reports is the count of the blocks that it sent.
        true_fctbs: assert (fctbs[12*v+:12] == sent);
        // The blocks sent never pass the FCCL.
        never_overspent: assert (credit <= 2048);
        // For the induction: the RTL's copy of the FCCL is the ghost's.
        same_fccl: assert (limit == fccl);
      end
      // For the induction: once the last packet has shown its effect, `ready` tells the truth.
      if (port_state == 4 && !settling[5] && ready[v]) begin
        truly_ready: assert (head_valid[v] && blocks(heads[12*v+:11]) <= credit);
      end
    end

    logic [3:0] starved_for;  // clocks in Active with a packet that is one block short

    always_ff @(posedge clk) begin
      if (port_state != 4 || !head_valid[v] || blocks(heads[12*v+:11]) != credit + 1) starved_for <= '0;
      else if (!(&starved_for)) starved_for <= starved_for + 1'b1;
    end

    if (v == NUM_VLS - 1 && !NEAR_WRAP) always_comb if (started) begin
      // A packet takes the last of the credit.
      last_credit: cover (spends && blocks(words_left) == credit && credit > 1);
      // A packet goes on the most credit that a peer may give.
      most_credit: cover (spends && credit == 2048);
      // A second packet goes, after one of a single block.
      second_packet: cover (spends && sent == 1);
      // A packet waits for one more block, while another VL sends.
      overtaken: cover (starved_for > 8 && starts && !reading[v]);
    end

    if (v == NUM_VLS - 1 && NEAR_WRAP) always_comb if (started) begin
      // A packet takes the count of blocks past 4095, and the last of the credit with it.
      wraps: cover (spends && fccl < sent && fccl > 1 && blocks(words_left) == credit);
    end
  end

endmodule

bind ib_port f_credits #(.DATA_W(DATA_W), .NUM_VLS(NUM_VLS)) f (
    .clk, .rst, .port_state, .reading, .advance, .head_valid, .heads, .ready,
    .rx_update(rx_verdict == ib_pkg::RX_LINK_PACKET), .rx_update_vl(rx_first_word[15:12]),
    .rx_fccl(rx_first_word[11:0]),
    .last_beat(u_scheduler.last[0]), .words_left(u_scheduler.words_q),
    .fctbs(u_flow_control.fctbs), .settling(u_scheduler.settling_q),
    .reads_data(u_scheduler.data[0]), .reads_other(u_scheduler.smp[0] || u_scheduler.update[0])
);
