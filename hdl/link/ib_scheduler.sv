// Decides what goes on the cable next, and reads it out: SMPs, then link packets, then data.
//
// A packet starts only when the whole of it is in a buffer, so it leaves with no gap. Deciding
// takes one clock. The stages behind stand still together whenever the framer is not ready.
//
//   stage 0  counts beats        stage 2  the RAMs' outputs
//   stage 1  their addresses     stage 3  those, in flip-flops
`default_nettype none

module ib_scheduler #(
    parameter int DATA_W  = 64,
    parameter int NUM_VLS = 2
) (
    input wire clk,
    input wire rst,

    input  wire  deferred,  // ActDefer: start nothing
    input  wire  active,
    output logic advance,   // the buffers' read enable

    input  wire               smp_empty,
    output logic [       6:0] smp_index,
    input  wire  [DATA_W-1:0] smp_data,
    output logic              smp_pop,

    input  wire         update_due,
    output logic        update_taken,
    input  wire  [31:0] update_word,

    input  wire  [   NUM_VLS-1:0] choice,
    input  wire  [12*NUM_VLS-1:0] heads,    // each queue's first packet: multicast, and PktLen
    output logic                  take,
    output logic [   NUM_VLS-1:0] taken,    // a clock later
    output logic [   NUM_VLS-1:0] reading,  // stage 0
    input  wire  [    DATA_W-1:0] vl_data,  // stage 2

    // For the counters, with `taken` or for an SMP
    output logic        sent,
    output logic        sent_multicast,
    output logic [10:0] sent_pkt_len,

    output logic [  DATA_W-1:0] m_tdata,
    output logic [DATA_W/8-1:0] m_tkeep,
    output logic                m_tvalid,
    input  wire                 m_tready,
    output logic                m_tlast,
    output logic                m_link_packet
);

  localparam int KEEP_W = DATA_W / 8;
  localparam logic [10:0] BEAT_WORDS = 11'(DATA_W / 32);
  // What it takes for a packet just sent to show in the queue, the credits and the arbiter.
  localparam int SETTLING_CLOCKS = 8;

  logic [SETTLING_CLOCKS-1:0] settling_q;
  logic [11:0] head;
  logic [10:0] words_q;  // still to read, and one more for the ICRC
  logic [3:0] smp, data, update, last;  // by stage
  logic [3:1] half;
  logic free, take_smp;

  always @* begin
    head = '0;
    for (int v = 0; v < NUM_VLS; v++) if (choice[v]) head = head | heads[12*v+:12];
  end

  // The SMP's buffer is popped in stage 1, so `smp_empty` is a clock late for the next decision.
  assign free = advance && !deferred && !(smp[0] || smp[1] || data[0] || update[0]);
  assign take_smp = free && !smp_empty;
  assign update_taken = free && smp_empty && update_due;
  assign take = free && smp_empty && !update_due && active && |choice && !settling_q[0];
  assign smp_pop = advance && smp[1] && last[1];

  logic [DATA_W-1:0] smp_data3, vl_data3, beat3;
  logic [31:0] update1, update2, update3;

  always_ff @(posedge clk) begin
    settling_q <= take || !active ? '1 : settling_q >> 1;
    taken      <= take ? choice : '0;
    sent       <= take || take_smp;
    {sent_multicast, sent_pkt_len} <= smp_empty ? head : {1'b0, ib_pkg::MAD_PKT_LEN};

    if (advance) begin
      if (smp[0] || data[0] || update[0]) begin
        words_q   <= words_q - BEAT_WORDS;
        last[0] <= words_q <= 2 * BEAT_WORDS + 11'd1;
        if (last[0]) {smp[0], data[0], update[0], reading} <= '0;
      end else begin
        words_q   <= smp_empty ? head[10:0] : ib_pkg::MAD_PKT_LEN;
        last[0] <= update_taken;
        reading   <= take ? choice : '0;
        {smp[0], data[0], update[0]} <= {take_smp, take, update_taken};
      end
      smp_index <= smp[1] ? smp_index + 1'b1 : '0;

      {smp[3:1], data[3:1], update[3:1]} <= {smp[2:0], data[2:0], update[2:0]};
      last[3:1] <= last[2:0];
      half      <= {half[2:1], !words_q[0] || update[0]};
      {update1, update2, update3} <= {ib_pkg::swap_bytes(update_word), update1, update2};
      {smp_data3, vl_data3} <= {smp_data, vl_data};
    end
    if (rst) {smp, data, update, reading, taken, sent} <= '0;
  end

  logic m_half;

  always @* begin
    beat3 = smp[3] ? smp_data3 : vl_data3;
    if (update[3]) beat3[31:0] = update3;
  end

  ib_skid_buffer #(.WIDTH(DATA_W + 3)) u_output (
      .clk, .rst,
      .s_data({update[3], last[3], last[3] && half[3], beat3}),
      .s_valid(smp[3] || data[3] || update[3]), .s_ready(advance),
      .m_data({m_link_packet, m_tlast, m_half, m_tdata}), .m_valid(m_tvalid), .m_ready(m_tready)
  );

  assign m_tkeep = m_half ? KEEP_W'(4'hF) : '1;

endmodule

`default_nettype wire
