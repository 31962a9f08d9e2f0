// The link layer in Verilog and the SMA in C. The firmware is compiled for this machine, and each of
// its accesses to a register is a transfer on AXI4-Lite. It runs in Verilator, through DPI.
module cpu_endpoint #(
    parameter int MANAGEMENT_SCALE = 1  // the firmware's time runs this many times faster
) (
    input logic clk, rst, user_clk, user_rst, link_up,

    input  logic [63:0] s_axis_rx_tdata, s_axis_user_tdata,
    input  logic [ 7:0] s_axis_rx_tkeep, s_axis_user_tkeep,
    input  logic        s_axis_rx_tvalid, s_axis_rx_tlast, s_axis_rx_link_packet, s_axis_rx_bad,
    input  logic        s_axis_user_tvalid, s_axis_user_tlast,
    output logic        s_axis_user_tready,
    output logic [63:0] m_axis_tx_tdata, m_axis_user_tdata,
    output logic [ 7:0] m_axis_tx_tkeep, m_axis_user_tkeep,
    output logic        m_axis_tx_tvalid, m_axis_tx_tlast, m_axis_tx_link_packet,
    output logic        m_axis_user_tvalid, m_axis_user_tlast,
    input  logic        m_axis_tx_tready, m_axis_user_tready
);

  import "DPI-C" function void cpu_run(
      input int from_reset, input longint time_ns, input int read_data,
      output int is_write, output int offset, output int data
  );

  logic [31:0] wdata, rdata;
  logic [11:0] address;
  logic [1:0] bresp, rresp;
  logic awvalid, awready, arvalid, arready, bvalid, rvalid, starting_q;
  longint now_ns;

  initial now_ns = 0;
  always @(posedge clk) now_ns <= now_ns + 8 * MANAGEMENT_SCALE;

  always @(posedge user_clk or posedge user_rst) begin : b_cpu
    int is_write, offset, data;

    if (user_rst) begin
      {starting_q, awvalid, arvalid} <= 3'b100;
    end else if (starting_q || bvalid || rvalid) begin
      if (bvalid ? bresp != '0 : rvalid && rresp != '0) $error("SLVERR at offset 0x%h", address);
      cpu_run(int'(starting_q), now_ns, rdata, is_write, offset, data);
      {starting_q, awvalid, arvalid} <= {1'b0, is_write != 0, is_write == 0};
      if (offset >= 1 << 12) $error("offset 0x%0h is outside the registers", offset);
      {address, wdata} <= {12'(offset), data};
    end else if (awready || arready) begin
      {awvalid, arvalid} <= '0;
    end
  end

  /* verilator lint_off PINCONNECTEMPTY */
  ib_axi_endpoint #(.FIRMWARE_SMA(1)) u_endpoint (
      .*,
      .s_axil_awaddr(address), .s_axil_awvalid(awvalid), .s_axil_awready(awready),
      .s_axil_wdata(wdata), .s_axil_wstrb(4'hF), .s_axil_wvalid(awvalid), .s_axil_wready(),
      .s_axil_bresp(bresp), .s_axil_bvalid(bvalid), .s_axil_bready(1'b1),
      .s_axil_araddr(address), .s_axil_arvalid(arvalid), .s_axil_arready(arready),
      .s_axil_rdata(rdata), .s_axil_rresp(rresp), .s_axil_rvalid(rvalid), .s_axil_rready(1'b1),
      .guid(64'd0), .guid_valid(1'b0), .user_capabilities(32'd0),
      .rx_data(16'd0), .rx_k(2'd0), .rx_error(2'd0), .rx_quiet(1'b1),
      .tx_data(), .tx_k(), .tx_quiet(), .link_retrain(), .link_enable(), .streams_rst(), .irq(),
      .port_state(), .lid(), .lmc(), .master_sm_lid(), .master_sm_sl(), .subnet_timeout(),
      .neighbor_mtu(), .operational_vls(), .gid_prefix(), .sl_to_vl(), .p_keys(), .led()
  );
  /* verilator lint_on PINCONNECTEMPTY */

endmodule
