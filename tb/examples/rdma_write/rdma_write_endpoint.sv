// The reference endpoint with rdma_writer on its user's port. A counter stands in for an ADC.
// The connection is fixed here; a real design gets these values from the host's program.
module rdma_write_endpoint #(
    parameter logic [23:0] QPN          = 24'h42,
    parameter logic [15:0] HOST_LID     = 16'd1,
    parameter logic [23:0] HOST_QPN     = 24'h11,
    parameter logic [23:0] FIRST_PSN    = 24'hFF_FFFA,  // so that a short run sees the wrap
    parameter logic [63:0] RING_ADDRESS = 64'h7F00_1000_0000,
    parameter logic [31:0] R_KEY        = 32'h1234,
    parameter int          SAMPLES      = 65536
) (
    input logic clk,
    input logic rst,
    input logic link_up,
    input logic start,

    input logic [31:0] s_axis_rx_tdata,
    input logic [ 3:0] s_axis_rx_tkeep,
    input logic        s_axis_rx_tvalid,
    input logic        s_axis_rx_tlast,
    input logic        s_axis_rx_link_packet,
    input logic        s_axis_rx_bad,

    output logic [31:0] m_axis_tx_tdata,
    output logic [ 3:0] m_axis_tx_tkeep,
    output logic        m_axis_tx_tvalid,
    input  logic        m_axis_tx_tready,
    output logic        m_axis_tx_tlast,
    output logic        m_axis_tx_link_packet,

    output logic [23:0] acknowledged,
    output logic        failed
);

  localparam logic [3:0] ACTIVE = 4'd4;

  logic [31:0] tx_tdata, rx_tdata, sample;
  logic tx_tvalid, tx_tready, tx_tlast, rx_tvalid, rx_tlast, sample_ready;
  logic [ 3:0] port_state;
  logic [15:0] lid;
  wire         sample_valid = sample != SAMPLES;

  always_ff @(posedge clk) begin
    if (sample_valid && sample_ready) sample <= sample + 1'b1;
    if (rst) sample <= '0;
  end

  rdma_writer u_writer (
      .clk, .rst, .start(start && port_state == ACTIVE),
      .own_lid(lid), .own_qpn(QPN), .host_lid(HOST_LID), .host_qpn(HOST_QPN),
      .first_psn(FIRST_PSN), .ring_address(RING_ADDRESS), .r_key(R_KEY),
      .sample, .sample_valid, .sample_ready,
      .tx_tdata, .tx_tvalid, .tx_tready, .tx_tlast, .rx_tdata, .rx_tvalid, .rx_tlast,
      .acknowledged, .failed
  );

  /* verilator lint_off PINMISSING */
  ib_endpoint #(
      .DATA_W(32), .NUM_VLS(1), .MTU(1024)
  ) u_endpoint (
      .clk, .rst, .link_up, .user_capabilities(32'd0), .port_state, .lid,
      .s_axis_rx_tdata, .s_axis_rx_tkeep, .s_axis_rx_tvalid, .s_axis_rx_tlast,
      .s_axis_rx_link_packet, .s_axis_rx_bad,
      .m_axis_tx_tdata, .m_axis_tx_tkeep, .m_axis_tx_tvalid, .m_axis_tx_tready, .m_axis_tx_tlast,
      .m_axis_tx_link_packet,
      .s_axis_user_tdata(tx_tdata), .s_axis_user_tkeep(4'hF), .s_axis_user_tvalid(tx_tvalid),
      .s_axis_user_tready(tx_tready), .s_axis_user_tlast(tx_tlast),
      .m_axis_user_tdata(rx_tdata), .m_axis_user_tvalid(rx_tvalid), .m_axis_user_tready(1'b1),
      .m_axis_user_tlast(rx_tlast)
  );
  /* verilator lint_on PINMISSING */

endmodule
