// The link layer's receive checks. Takes a beat on every clock, with no gap between packets.
//
// Packets pass through unchanged, and a verdict comes with the last beat.
//
//   stage 1  counts beats and picks out the LRH
//   stage 2  masks the data for each CRC; judges size and address
//   stage 3  CRC registers
//   stage 4  CRC verdicts
//   stage 5  the output, with the first check that failed
`default_nettype none

module ib_link_rx #(
    parameter int DATA_W = 64,
    parameter int MTU    = 4096
) (
    input wire clk,
    input wire rst,

    // From the cable, LRH to VCRC
    input wire [  DATA_W-1:0] s_tdata,
    input wire [DATA_W/8-1:0] s_tkeep,
    input wire                s_tvalid,
    input wire                s_tlast,
    input wire                s_link_packet,  // these two are read with the last beat
    input wire                s_bad,

    input wire        link_usable,  // the port is neither Down nor in ActDefer
    input wire [ 3:0] port_state,
    input wire [ 7:0] operational_vls,  // a bit for each
    input wire [15:0] lid,
    input wire [ 2:0] lmc,

    output logic [DATA_W-1:0] m_data,
    output logic              m_valid,
    output logic              m_last,
    output logic [       4:0] m_verdict
);

  localparam int KEEP_W = DATA_W / 8;
  localparam logic [10:0] MAX_PKT_LEN = 11'((MTU + 124) / 4);

  logic [DATA_W-1:0] data1, data2, data3, data4;
  logic [4:1] valid, last, link_packet, bad;

  always_ff @(posedge clk) begin
    {data1, data2, data3, data4, m_data} <= {s_tdata, data1, data2, data3, data4};
    {m_valid, valid} <= rst ? '0 : {valid, s_tvalid};
    {m_last, last}   <= rst ? '0 : {last, s_tvalid && s_tlast};
    link_packet      <= {link_packet[3:1], s_link_packet};
    bad              <= {bad[3:1], s_bad};
  end

  // Stage 1. A valid packet ends two bytes into a word, so its last beat has 2 bytes or 6.

  logic [11:0] beat1;  // stops at 2048, past any PktLen
  logic [ 4:0] head_beat1;
  logic odd1, bad_keep1;

  always_ff @(posedge clk) begin
    odd1      <= DATA_W == 64 && s_tkeep == KEEP_W'(6'h3F);
    bad_keep1 <= s_tkeep != KEEP_W'(2'h3) && !(DATA_W == 64 && s_tkeep == KEEP_W'(6'h3F));
    if (valid[1] && !beat1[11]) beat1 <= beat1 + 1'b1;
    if (valid[1] && !(&head_beat1)) head_beat1 <= head_beat1 + 1'b1;
    if (rst || last[1]) {beat1, head_beat1} <= '0;
  end

  logic [3:0] vl, lver;
  logic [1:0] lnh;
  logic [15:0] dlid;
  logic [10:0] pkt_len;

  `define IB_LRH_PORTS .clk, .valid(valid[1]), .head_beat(head_beat1), .data(data1)
  ib_field #(DATA_W,  0,  4) u_vl      (`IB_LRH_PORTS, .field(vl));
  ib_field #(DATA_W,  4,  4) u_lver    (`IB_LRH_PORTS, .field(lver));
  ib_field #(DATA_W, 14,  2) u_lnh     (`IB_LRH_PORTS, .field(lnh));
  ib_field #(DATA_W, 16, 16) u_dlid    (`IB_LRH_PORTS, .field(dlid));
  ib_field #(DATA_W, 37, 11) u_pkt_len (`IB_LRH_PORTS, .field(pkt_len));
  `undef IB_LRH_PORTS

  // Stage 2. In the last beat, the VCRC keeps its own two bytes and the ICRC only whole words.

  logic [DATA_W-1:0] mask1, for_vcrc2, for_icrc2, vcrc_bits1, icrc_bits1;
  logic [12:0] words2;  // whole 32-bit words in the packet
  logic odd2, bad_keep2, our_lid2;

  ib_icrc_mask #(.DATA_W(DATA_W)) u_mask (
      .clk, .rst, .step(valid[1]), .last(last[1]), .lnh(data1[9:8]), .mask(mask1)
  );

  assign vcrc_bits1 = !last[1] ? '1 : odd1 ? DATA_W'({48{1'b1}}) : DATA_W'({16{1'b1}});
  assign icrc_bits1 = !last[1] ? '1 : odd1 ? DATA_W'({32{1'b1}}) : '0;

  always_ff @(posedge clk) begin
    for_vcrc2 <= data1 & vcrc_bits1;
    for_icrc2 <= (data1 | mask1) & icrc_bits1;
    words2    <= DATA_W == 64 ? {beat1, odd1} : {1'b0, beat1};
    odd2      <= odd1;
    bad_keep2 <= bad_keep1;
    our_lid2  <= ((dlid ^ lid) & (16'hFFFF << lmc)) == '0 && lid != '0 && dlid != '0;
  end

  // Stages 3 and 4. The LRH fields are still this packet's while its last beat is in stage 2.
  // A link packet has Op where an LRH has VL, and its VL at the top of the DLID.

  typedef struct packed {
    logic bad_size;  // a size that no packet can have, which leaves no place for the CRCs
    logic has_icrc;
    logic lver;
    logic length;
    logic dlid;
    logic vl;
    logic vl15_lnh;
    logic management;
    logic link_bad_size;
    logic link_op;
    logic link_vl;
  } checks_t;

  checks_t checks3, checks4;
  logic [15:0] operational;
  logic management, multicast, too_short;

  assign operational = {8'd0, operational_vls};
  assign management = vl == ib_pkg::MANAGEMENT_VL;
  assign multicast = ib_pkg::is_multicast(dlid);
  assign too_short = words2 < 13'd5
      || (lnh == ib_pkg::LNH_LOCAL && words2 < 13'd6)
      || (lnh == ib_pkg::LNH_GLOBAL && words2 < 13'd16);

  always_ff @(posedge clk) begin
    checks3.bad_size   <= bad_keep2 || too_short;
    checks3.has_icrc   <= lnh[1];
    checks3.lver       <= lver != '0;
    checks3.length     <= words2 != 13'(pkt_len) || pkt_len > MAX_PKT_LEN;
    checks3.dlid       <= !(our_lid2 || multicast || (management && dlid == ib_pkg::PERMISSIVE_LID));
    checks3.vl         <= management ? multicast : !operational[vl] || port_state < ib_pkg::PORT_ARMED;
    checks3.vl15_lnh   <= management && lnh != ib_pkg::LNH_LOCAL;
    checks3.management <= management;

    checks3.link_bad_size <= bad_keep2 || words2 != 13'd1;
    checks3.link_op       <= vl > 4'd1;
    checks3.link_vl       <= port_state == ib_pkg::PORT_ACTIVE ? !operational[dlid[15:12]]
                                                                : dlid[15:12] == ib_pkg::MANAGEMENT_VL;
    checks4 <= checks3;
  end

  logic vcrc_good4, icrc_good4;

  ib_crc_check #(.DATA_W(DATA_W), .CRC_W(16), .POLY(ib_pkg::VCRC_POLY), .TAIL_W(16)) u_vcrc (
      .clk, .rst, .valid(valid[2]), .last(last[2]), .odd(odd2), .data(for_vcrc2), .good(vcrc_good4)
  );
  ib_crc_check #(.DATA_W(DATA_W), .CRC_W(32), .POLY(ib_pkg::ICRC_POLY), .TAIL_W(0)) u_icrc (
      .clk, .rst, .valid(valid[2]), .last(last[2]), .odd(odd2), .data(for_icrc2), .good(icrc_good4)
  );

  // Stage 5.

  always_ff @(posedge clk) begin
    if (!last[4] || rst)                      m_verdict    <= ib_pkg::NO_VERDICT;
    else if (!link_usable)                       m_verdict <= ib_pkg::DROP_LINK_DOWN;
    else if (bad[4])                          m_verdict    <= ib_pkg::DROP_BAD_END;
    else if (link_packet[4]) begin
      if (checks4.link_bad_size)             m_verdict  <= ib_pkg::DROP_LENGTH;
      else if (!vcrc_good4)                   m_verdict <= ib_pkg::DROP_LPCRC;
      else if (checks4.link_op)               m_verdict <= ib_pkg::DROP_OP;
      else if (checks4.link_vl)               m_verdict <= ib_pkg::DROP_VL;
      else                                    m_verdict <= ib_pkg::RX_LINK_PACKET;
    end
    else if (checks4.bad_size)               m_verdict  <= ib_pkg::DROP_LENGTH;
    else if (!vcrc_good4)                     m_verdict <= ib_pkg::DROP_VCRC;
    else if (checks4.has_icrc && !icrc_good4) m_verdict <= ib_pkg::DROP_ICRC;
    else if (checks4.lver)                    m_verdict <= ib_pkg::DROP_LVER;
    else if (checks4.length)                  m_verdict <= ib_pkg::DROP_LENGTH;
    else if (checks4.dlid)                    m_verdict <= ib_pkg::DROP_DLID;
    else if (checks4.vl)                      m_verdict <= ib_pkg::DROP_VL;
    else if (checks4.vl15_lnh)                m_verdict <= ib_pkg::DROP_VL15_LNH;
    else if (checks4.management)              m_verdict <= ib_pkg::RX_SMP;
    else                                      m_verdict <= ib_pkg::RX_DATA;
  end

endmodule

`default_nettype wire
