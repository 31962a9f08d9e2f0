// FAULTY ON PURPOSE: the reference endpoint, behind a transmit stage that appends a VCRC too.
//
// This is how the mistake comes about. Each half is right on its own, and a probe between the two
// shows a perfect packet.
module double_vcrc_endpoint #(
    parameter int          DATA_W        = 64,
    parameter logic [63:0] NODE_GUID     = 64'h0200_0000_0000_0001,
    parameter logic [23:0] VENDOR_ID     = 24'h02_0000,
    parameter int          PARTITION_CAP = 8,
    parameter int          RECOMPUTE     = 1   // 0 repeats the first VCRC instead
) (
    input logic clk,
    input logic rst,
    input logic link_up,

    input logic [  DATA_W-1:0] s_axis_rx_tdata,
    input logic [DATA_W/8-1:0] s_axis_rx_tkeep,
    input logic                s_axis_rx_tvalid,
    input logic                s_axis_rx_tlast,

    output logic [  DATA_W-1:0] m_axis_tx_tdata,
    output logic [DATA_W/8-1:0] m_axis_tx_tkeep,
    output logic                m_axis_tx_tvalid,
    input  logic                m_axis_tx_tready,
    output logic                m_axis_tx_tlast
);

  localparam int KEEP_W = DATA_W / 8;
  localparam logic [15:0] VCRC_POLY = 16'hD008;

  logic [DATA_W-1:0] data;
  logic [KEEP_W-1:0] keep;

  /* verilator lint_off PINMISSING */
  ib_endpoint #(
      .DATA_W(DATA_W), .NODE_GUID(NODE_GUID), .VENDOR_ID(VENDOR_ID), .PARTITION_CAP(PARTITION_CAP),
      .FLOW_CONTROL(0)
  ) u_endpoint (
      .clk, .rst, .link_up,
      .s_axis_rx_tdata, .s_axis_rx_tkeep, .s_axis_rx_tvalid, .s_axis_rx_tlast,
      .s_axis_rx_link_packet(1'b0), .s_axis_rx_bad(1'b0),
      .s_axis_user_tvalid(1'b0), .m_axis_user_tready(1'b1), .user_capabilities(32'd0),
      .m_axis_tx_tdata(data), .m_axis_tx_tkeep(keep),
      .m_axis_tx_tvalid, .m_axis_tx_tready, .m_axis_tx_tlast
  );
  /* verilator lint_on PINMISSING */

  logic [15:0] state_q, state;
  int size;

  always @* begin
    state = state_q;
    size  = 0;
    for (int i = 0; i < KEEP_W; i++) begin
      if (keep[i]) begin
        state = state ^ {8'd0, data[8*i+:8]};
        repeat (8) state = state >> 1 ^ (state[0] ? VCRC_POLY : '0);
        size  = i + 1;
      end
    end
  end

  always_ff @(posedge clk) begin
    if (m_axis_tx_tvalid && m_axis_tx_tready) state_q <= m_axis_tx_tlast ? '1 : state;
    if (rst) state_q <= '1;
  end

  // A packet ends two bytes into a word, so the last beat always has room for two more.
  logic [15:0] second_vcrc;
  assign second_vcrc = RECOMPUTE != 0 ? ~state : 16'(data >> 8 * (size - 2));

  assign m_axis_tx_tdata = m_axis_tx_tlast ? data | DATA_W'(second_vcrc) << 8 * size : data;
  assign m_axis_tx_tkeep = m_axis_tx_tlast ? KEEP_W'({keep, 2'b11}) : keep;

endmodule
