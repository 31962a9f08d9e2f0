// Two instances of one ib_axi_endpoint, which hear the same requests. Only their inputs differ.
module two_cards (
    input  logic        clk, rst,
    input  logic [63:0] rx_tdata, guid0, guid1,
    input  logic [ 7:0] rx_tkeep,
    input  logic        rx_tvalid, rx_tlast,
    output logic [63:0] tx0_tdata, tx1_tdata,
    output logic [ 7:0] tx0_tkeep, tx1_tkeep,
    output logic        tx0_tvalid, tx1_tvalid, tx0_tlast, tx1_tlast
);

`define CARD(name, own_guid, data, keep, valid, last) \
  ib_axi_endpoint name ( \
      .clk, .rst, .user_clk(clk), .user_rst(rst), .link_up(1'b1), .guid(own_guid), .guid_valid(1'b1), \
      .s_axis_rx_tdata(rx_tdata), .s_axis_rx_tkeep(rx_tkeep), .s_axis_rx_tvalid(rx_tvalid), \
      .s_axis_rx_tlast(rx_tlast), .s_axis_rx_link_packet(1'b0), .s_axis_rx_bad(1'b0), \
      .m_axis_tx_tdata(data), .m_axis_tx_tkeep(keep), .m_axis_tx_tvalid(valid), \
      .m_axis_tx_tlast(last), .m_axis_tx_tready(1'b1), .s_axis_user_tvalid(1'b0), \
      .m_axis_user_tready(1'b1), .s_axil_awvalid(1'b0), .s_axil_wvalid(1'b0), \
      .s_axil_arvalid(1'b0), .user_capabilities(32'd0) \
  );

  `CARD(u_card0, guid0, tx0_tdata, tx0_tkeep, tx0_tvalid, tx0_tlast)
  `CARD(u_card1, guid1, tx1_tdata, tx1_tkeep, tx1_tvalid, tx1_tlast)

endmodule
