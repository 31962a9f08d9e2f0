// Takes packets from the user's logic and the PMA, gives each its VL, and judges it.
//
// The verdict comes with the last beat. Every stage stands still while `advance` is low.
`default_nettype none

module ib_tx_check #(
    parameter int DATA_W = 64,
    parameter int MTU    = 4096
) (
    input wire clk,
    input wire rst,

    // LRH to pad
    input  wire  [  DATA_W-1:0] user_tdata,
    input  wire  [DATA_W/8-1:0] user_tkeep,
    input  wire                 user_tvalid,
    output logic                user_tready,
    input  wire                 user_tlast,

    input  wire  [  DATA_W-1:0] pma_tdata,
    input  wire  [DATA_W/8-1:0] pma_tkeep,
    input  wire                 pma_tvalid,
    output logic                pma_tready,
    input  wire                 pma_tlast,

    input wire        active,
    input wire [ 7:0] operational_vls,
    input wire [63:0] sl_to_vl,      // SL0 highest
    input wire [ 2:0] neighbor_mtu,

    input  wire               advance,
    output logic [DATA_W-1:0] m_data,
    output logic [       2:0] m_vl,
    output logic              m_write,
    output logic              m_last,
    output logic              m_good,  // with m_last
    output logic [      11:0] m_head,  // with m_last: multicast, and PktLen

    output logic refused,  // for any of these reasons
    output logic stat_refuse_length,
    output logic stat_refuse_raw,
    output logic stat_refuse_not_active,
    output logic stat_refuse_vl,
    output logic stat_refuse_mtu
);

  localparam int KEEP_W = DATA_W / 8;
  localparam logic [11:0] MAX_PKT_LEN = 12'((MTU + 124) / 4);

  // Stage 0 chooses the source, between packets only.

  logic [DATA_W-1:0] data0, data1;
  logic [KEEP_W-1:0] keep0;
  logic [2:0] valid, last;
  logic from_pma_q, user_inside, user_inside_q;

  assign user_tready = advance && !from_pma_q;
  assign pma_tready = advance && from_pma_q;
  assign user_inside = user_tvalid && user_tready ? !user_tlast : user_inside_q;

  always_ff @(posedge clk) begin
    user_inside_q <= user_inside;
    from_pma_q    <= from_pma_q ? !(pma_tvalid && pma_tready && pma_tlast) : pma_tvalid && !user_inside;
    if (advance) begin
      {data0, keep0} <= from_pma_q ? {pma_tdata, pma_tkeep} : {user_tdata, user_tkeep};
      valid <= {valid[1:0], from_pma_q ? pma_tvalid : user_tvalid};
      last  <= {last[1:0], from_pma_q ? pma_tvalid && pma_tlast : user_tvalid && user_tlast};
    end
    if (rst) {user_inside_q, from_pma_q, valid, last} <= '0;
  end

  // Stage 1 picks out the LRH and counts words.

  logic [15:0] dlid;
  logic [11:0] words1;  // so far, and one more for the ICRC; stops past any PktLen
  logic [10:0] pkt_len;
  logic [4:0] head_beat;
  logic [3:0] vl1;
  logic [1:0] lnh;
  logic step, first0, first1, half0, bad_keep1;

  assign step = advance && valid[0];
  assign first0 = head_beat == '0;
  assign half0 = DATA_W == 64 && last[0] && keep0 == KEEP_W'(4'hF);

  ib_field #(DATA_W, 14,  2) u_lnh     (.clk, .valid(step), .head_beat, .data(data0), .field(lnh));
  ib_field #(DATA_W, 16, 16) u_dlid    (.clk, .valid(step), .head_beat, .data(data0), .field(dlid));
  ib_field #(DATA_W, 37, 11) u_pkt_len (.clk, .valid(step), .head_beat, .data(data0), .field(pkt_len));

  always_ff @(posedge clk) begin
    if (step) begin
      head_beat <= last[0] ? 5'd0 : first0 ? 5'd1 : 5'd2;
      {data1, first1} <= {data0, first0};
      if (first0) vl1 <= sl_to_vl[{~data0[15:12], 2'd0}+:4];
      if (first0 || !words1[11]) begin
        words1 <= (first0 ? 12'd1 : words1) + (half0 ? 12'd1 : 12'(DATA_W / 32));
      end
      bad_keep1 <= (bad_keep1 && !first0) || !(&keep0 || half0);
    end
    if (rst) head_beat <= '0;
  end

  // Stage 2 makes each check. What is too long for the buffer, or has no VL, is not written.

  logic [15:0] operational;
  logic bad_length2, raw2, no_vl2, over_mtu2, writes2, ends;

  assign operational = {8'd0, operational_vls};

  always_ff @(posedge clk) begin
    if (advance && valid[1]) begin
      m_data <= {data1[DATA_W-1:8], first1 ? vl1 : data1[7:4], data1[3:0]};
      m_vl   <= vl1[2:0];
      m_head <= {ib_pkg::is_multicast(dlid), pkt_len};
      if (first1) no_vl2 <= !operational[vl1];
      writes2 <= words1 <= MAX_PKT_LEN;
      bad_length2 <= bad_keep1 || words1 != {1'b0, pkt_len}
          || words1 < (lnh == ib_pkg::LNH_GLOBAL ? 12'd16 : 12'd6);
      raw2 <= !lnh[1];
      over_mtu2 <= words1 > (12'd32 << neighbor_mtu | 12'd31);
    end
    if (rst) m_vl <= '0;
  end

  assign m_write = valid[2] && writes2 && !no_vl2;
  assign m_last = last[2];
  assign m_good = !bad_length2 && !raw2 && active && !no_vl2 && !over_mtu2;
  assign ends = advance && last[2] && !rst;

  always_ff @(posedge clk) begin
    {stat_refuse_length, stat_refuse_raw, stat_refuse_not_active} <= '0;
    {stat_refuse_vl, stat_refuse_mtu} <= '0;
    refused <= ends && !m_good;
    if (ends) begin
      if (bad_length2)    stat_refuse_length     <= 1'b1;
      else if (raw2)      stat_refuse_raw        <= 1'b1;
      else if (!active)   stat_refuse_not_active <= 1'b1;
      else if (no_vl2)    stat_refuse_vl         <= 1'b1;
      else if (over_mtu2) stat_refuse_mtu        <= 1'b1;
    end
  end

endmodule

`default_nettype wire
