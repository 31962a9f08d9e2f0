// Sorts the packets that the link accepted: to the SMA, to the PMA, to the user, or to be dropped.
//
// The verdict is reached as the packet passes, so what must be dropped never takes a slot: a
// burst of speed-negotiation SMPs cannot crowd out the Get behind it. The stream is two clocks late.
`default_nettype none

module ib_qp_rx #(
    parameter int DATA_W        = 64,
    parameter int PARTITION_CAP = 8
) (
    input wire clk,
    input wire rst,

    // From ib_link_rx
    input wire [DATA_W-1:0] data,
    input wire              valid,
    input wire              last,
    input wire [       4:0] verdict,

    input wire [16*PARTITION_CAP-1:0] p_keys,

    output logic [DATA_W-1:0] m_data,
    output logic              m_valid,
    output logic              m_last,
    output logic [       4:0] m_verdict,
    output logic              m_passed,     // with m_last: a data packet passed the link's checks
    output logic [     159:0] m_violation,  // with a key's verdict: bytes 12 to 31 of its Notice

    // Each from the beat that carries it to the last
    output logic [ 3:0] m_vl,
    output logic [15:0] m_dlid,
    output logic [10:0] m_pkt_len,
    output logic [31:0] m_first_word  // all of a link packet but its CRC
);

  localparam int BTH = 8 * 8;
  localparam int DETH = 20 * 8;
  localparam int MAD = 28 * 8;
  localparam logic [4:0] LRH_BEATS = 5'(64 / DATA_W);
  localparam logic [4:0] GRH_BEATS = 5'(320 / DATA_W);

  // A GRH is a whole number of beats, so the count just waits for it to pass. It stops at 31.
  logic [4:0] head_beat, grh_beat_q;
  logic [31:0] first_word;
  logic [3:0] vl, sl;
  logic [1:0] lnh;
  logic has_grh, in_grh;

  assign has_grh = lnh == ib_pkg::LNH_GLOBAL;
  assign in_grh = head_beat == LRH_BEATS && has_grh && grh_beat_q != GRH_BEATS;

  always_ff @(posedge clk) begin
    if (valid && in_grh) grh_beat_q <= grh_beat_q + 1'b1;
    if (valid && !in_grh && !(&head_beat)) head_beat <= head_beat + 1'b1;
    if (rst || last) {head_beat, grh_beat_q} <= '0;
  end

  logic [31:0] q_key;
  logic [23:0] dest_qp, src_qp;
  logic [15:0] dlid, slid, p_key, dr_dlid;
  logic [10:0] pkt_len;
  logic [7:0] opcode, base_version, mgmt_class, method, hop_pointer, hop_count;
  logic [1:0] pad_cnt;
  logic returning;

  ib_field #(DATA_W,          0, 32) u_first_word   (.*, .field(first_word));
  ib_field #(DATA_W,         37, 11) u_pkt_len      (.*, .field(pkt_len));
  ib_field #(DATA_W,         48, 16) u_slid         (.*, .field(slid));
  ib_field #(DATA_W,  BTH +   0,  8) u_opcode       (.*, .field(opcode));
  ib_field #(DATA_W,  BTH +  10,  2) u_pad_cnt      (.*, .field(pad_cnt));
  ib_field #(DATA_W,  BTH +  16, 16) u_p_key        (.*, .field(p_key));
  ib_field #(DATA_W,  BTH +  40, 24) u_dest_qp      (.*, .field(dest_qp));
  ib_field #(DATA_W, DETH +   0, 32) u_q_key        (.*, .field(q_key));
  ib_field #(DATA_W, DETH +  40, 24) u_src_qp       (.*, .field(src_qp));
  ib_field #(DATA_W,  MAD +   0,  8) u_base_version (.*, .field(base_version));
  ib_field #(DATA_W,  MAD +   8,  8) u_mgmt_class   (.*, .field(mgmt_class));
  ib_field #(DATA_W,  MAD +  24,  8) u_method       (.*, .field(method));
  ib_field #(DATA_W,  MAD +  32,  1) u_returning    (.*, .field(returning));
  ib_field #(DATA_W,  MAD +  48,  8) u_hop_pointer  (.*, .field(hop_pointer));
  ib_field #(DATA_W,  MAD +  56,  8) u_hop_count    (.*, .field(hop_count));
  ib_field #(DATA_W,  MAD + 272, 16) u_dr_dlid      (.*, .field(dr_dlid));

  assign {vl, sl, lnh, dlid} = {first_word[31:28], first_word[23:20], first_word[17:0]};

  logic p_key_matches, unused_full_member;

  ib_p_key_match #(.PARTITION_CAP(PARTITION_CAP)) u_match (
      .clk, .p_keys, .p_key, .found(p_key_matches), .full_member(unused_full_member)
  );

  // The link has matched the size to PktLen, so in a MAD these settle long before the last beat.
  // In any other packet, only those of the LRH and BTH are looked at.
  logic is_mad_q, has_deth_q, qp0_q, qp1_q, q_key_good_q, is_smp_q, for_pma_q, ends_here_q, heeded_q;
  logic directed, lid_routed, asks;

  assign directed = mgmt_class == ib_pkg::CLASS_DIRECTED_ROUTE;
  assign lid_routed = mgmt_class == ib_pkg::CLASS_LID_ROUTED
      && dlid != ib_pkg::PERMISSIVE_LID && slid != ib_pkg::PERMISSIVE_LID;
  assign asks = !method[7] && method != ib_pkg::SEND && method != ib_pkg::TRAP
      && method != ib_pkg::REPORT;

  always_ff @(posedge clk) begin
    is_mad_q <= opcode == ib_pkg::UD_SEND_ONLY && pad_cnt == '0
        && pkt_len == (has_grh ? ib_pkg::MAD_PKT_LEN + 11'd10 : ib_pkg::MAD_PKT_LEN);
    has_deth_q <= opcode[7:5] == ib_pkg::UD_SEND_ONLY[7:5] && pkt_len >= (has_grh ? 11'd18 : 11'd8);
    qp0_q <= dest_qp == 24'd0;
    qp1_q <= dest_qp == 24'd1;
    q_key_good_q <= q_key == ib_pkg::GSI_Q_KEY;
    is_smp_q <= base_version == 8'd1 && (directed || lid_routed);
    for_pma_q <= base_version == 8'd1 && mgmt_class == ib_pkg::CLASS_PERFORMANCE && asks
        && method != ib_pkg::TRAP_REPRESS && !has_grh && !ib_pkg::is_multicast(dlid);
    // One past HopCount means that the last part of the route went by LID.
    ends_here_q <= !directed || (!returning && hop_count < 8'd64
        && (hop_pointer == hop_count ? dr_dlid == ib_pkg::PERMISSIVE_LID
                                     : hop_pointer == hop_count + 1'b1));
    heeded_q <= asks;
  end

  // A clock after the last beat, every field is still this packet's.
  logic [DATA_W-1:0] data_q;
  logic [4:0] verdict_q;
  logic valid_q, last_q, smp_q, for_qp_q;

  always_ff @(posedge clk) begin
    {data_q, valid_q, last_q, verdict_q} <= {data, valid, last, verdict};
    {smp_q, for_qp_q} <= {verdict == ib_pkg::RX_SMP, verdict == ib_pkg::RX_DATA};
    {m_data, m_valid, m_last, m_verdict} <= {data_q, valid_q, last_q, verdict_q};
    m_passed <= smp_q || for_qp_q;
    {m_vl, m_dlid, m_pkt_len, m_first_word} <= {vl, dlid, pkt_len, first_word};
    m_violation <= {
      slid, dlid, p_key_matches ? q_key : {16'd0, p_key},
      sl, 4'd0, has_deth_q ? src_qp : 24'd0, 8'd0, dest_qp, 32'd0
    };

    if (smp_q) begin
      if (!is_mad_q || !qp0_q || !is_smp_q) m_verdict <= ib_pkg::DROP_NOT_SMP;
      else if (!ends_here_q)                m_verdict <= ib_pkg::DROP_ROUTE;
      else if (!heeded_q)                   m_verdict <= ib_pkg::DROP_METHOD;
    end else if (for_qp_q) begin
      if (!lnh[1])                          m_verdict <= ib_pkg::DROP_RAW;
      else if (qp0_q)                       m_verdict <= ib_pkg::DROP_NOT_SMP;
      else if (!p_key_matches)              m_verdict <= ib_pkg::DROP_P_KEY;
      else if (qp1_q && !is_mad_q)          m_verdict <= ib_pkg::DROP_NOT_MAD;
      else if (qp1_q && !q_key_good_q)      m_verdict <= ib_pkg::DROP_Q_KEY;
      else if (qp1_q && for_pma_q)          m_verdict <= ib_pkg::RX_PMA;
    end

    if (rst) {valid_q, last_q, verdict_q, smp_q, for_qp_q, m_valid, m_last, m_verdict, m_passed} <= '0;
  end

endmodule

`default_nettype wire
