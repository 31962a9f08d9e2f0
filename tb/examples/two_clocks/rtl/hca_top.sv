// The reference endpoint behind ports in a house style. Packets arrive on the clock that the
// transceiver recovers from the cable, and all else runs on a system clock, which must be faster.
`include "hca_config.svh"

module hca_top
  import hca_pkg::*;
#(
    parameter int SYS_CLK_HZ       = 156_250_000,
    parameter int MANAGEMENT_SCALE = 1
) (
    input logic sys_clk,
    input logic sys_rst_n,

    input logic        rx_clk,
    input logic        rx_rst_n,
    input beat_t       rx,
    input phy_status_t phy,

    stream_if.source tx,

    output port_status_t status
);

  beat_t beat;

  beat_fifo u_fifo (
      .wr_clk(rx_clk), .wr_rst_n(rx_rst_n), .wr(rx),
      .rd_clk(sys_clk), .rd_rst_n(sys_rst_n), .rd(beat)
  );

  logic [1:0] link_up;

  always_ff @(posedge sys_clk) link_up <= {link_up[0], phy.link_up && !phy.signal_lost};

  // The core has the first byte in the lowest bits.
  logic [63:0] rx_data, tx_data;
  logic [7:0] rx_keep, tx_keep;

  assign rx_data = {<<8{beat.dat}};
  assign rx_keep = {<<{beat.be}};
  assign tx.dat  = {<<8{tx_data}};
  assign tx.be   = {<<{tx_keep}};

  /* verilator lint_off PINMISSING */
  ib_endpoint #(
      .NODE_GUID(`HCA_NODE_GUID), .DESCRIPTION(`HCA_NAME),
      .CLOCK_HZ(SYS_CLK_HZ), .MANAGEMENT_SCALE(MANAGEMENT_SCALE)
  ) u_core (
      .clk(sys_clk), .rst(!sys_rst_n), .link_up(link_up[1]),
      .s_axis_rx_tdata(rx_data), .s_axis_rx_tkeep(rx_keep),
      .s_axis_rx_tvalid(beat.vld), .s_axis_rx_tlast(beat.eop),
      .s_axis_rx_link_packet(beat.flow), .s_axis_rx_bad(beat.err),
      .m_axis_tx_tdata(tx_data), .m_axis_tx_tkeep(tx_keep),
      .m_axis_tx_tvalid(tx.vld), .m_axis_tx_tready(tx.rdy), .m_axis_tx_tlast(tx.eop),
      .m_axis_tx_link_packet(tx.flow),
      .s_axis_user_tdata('0), .s_axis_user_tkeep('0), .s_axis_user_tvalid(1'b0),
      .s_axis_user_tlast(1'b0), .m_axis_user_tready(1'b1), .user_capabilities('0),
      .port_state(status.state), .lid(status.lid)
  );
  /* verilator lint_on PINMISSING */

endmodule
