// The endpoint for a real design: its identity is loaded at run time, a CPU can reach it, and the
// user's side has a clock of its own. This file only wires; docs/integration.md describes it.
//
//         clk                        |  user_clk
//   [ib_phy] <-> ib_port <-------> FIFOs <-------> s_axis_user, m_axis_user
//                   |                |
//             ib_management <-> ib_axi_bridge <--> s_axil
//                   +---------> ib_bus_sync <----> guid, and the settings as wires
`default_nettype none

module ib_axi_endpoint #(
    parameter int           LANES            = 0,     // 1 or 4 for a transceiver; 0 for packets
    parameter int           FIRMWARE_SMA     = 0,     // 1 puts a mailbox in the SMA's place
    parameter int           NUM_VLS          = 2,     // data VLs: 1, 2, 4 or 8
    parameter int           MTU              = 4096,  // 256, 512, 1024, 2048 or 4096
    parameter int           RX_BLOCKS        = 255,   // each VL's credits, in blocks of 64 bytes
    parameter int           PARTITION_CAP    = 8,     // 1 to 128
    parameter int           GUID_CAP         = 2,     // 1 to 8
    parameter logic [ 23:0] VENDOR_ID        = 24'h02_0000,
    parameter logic [ 15:0] DEVICE_ID        = 16'h0,
    parameter logic [ 31:0] REVISION         = 32'h0,
    parameter logic [511:0] DESCRIPTION      = "ibgold endpoint",
    parameter int           MANAGEMENT_SCALE = 1,     // for simulation: with a scale of N, these
    parameter int           TRAINING_SCALE   = 1      // timers run N times faster
) (
    input wire clk,  // the link's, at 125 MHz
    input wire rst,  // resets the link, and not the registers

    // With LANES = 0, the cable's packets, as on ib_endpoint
    input  wire         link_up,
    output logic        link_retrain,
    output logic        link_enable,  // keep the physical link down while this is low
    input  wire  [63:0] s_axis_rx_tdata,
    input  wire  [ 7:0] s_axis_rx_tkeep,
    input  wire         s_axis_rx_tvalid,
    input  wire         s_axis_rx_tlast,
    input  wire         s_axis_rx_link_packet,
    input  wire         s_axis_rx_bad,
    output logic [63:0] m_axis_tx_tdata,
    output logic [ 7:0] m_axis_tx_tkeep,
    output logic        m_axis_tx_tvalid,
    input  wire         m_axis_tx_tready,
    output logic        m_axis_tx_tlast,
    output logic        m_axis_tx_link_packet,

    // With LANES = 1 or 4, a transceiver's parallel port, as on ib_symbol_endpoint
    input  wire  [16*(LANES > 1 ? LANES : 1)-1:0] rx_data,
    input  wire  [ 2*(LANES > 1 ? LANES : 1)-1:0] rx_k,
    input  wire  [ 2*(LANES > 1 ? LANES : 1)-1:0] rx_error,
    input  wire  [   (LANES > 1 ? LANES : 1)-1:0] rx_quiet,
    output logic [16*(LANES > 1 ? LANES : 1)-1:0] tx_data,
    output logic [ 2*(LANES > 1 ? LANES : 1)-1:0] tx_k,
    output logic [   (LANES > 1 ? LANES : 1)-1:0] tx_quiet,

    // All the rest are on user_clk.
    input  wire  user_clk,
    input  wire  user_rst,     // resets everything
    output logic streams_rst,  // the link is in reset, and any packet under way is cut off

    // From and to the user's logic, LRH to pad
    input  wire  [63:0] s_axis_user_tdata,
    input  wire  [ 7:0] s_axis_user_tkeep,
    input  wire         s_axis_user_tvalid,
    output logic        s_axis_user_tready,
    input  wire         s_axis_user_tlast,
    output logic [63:0] m_axis_user_tdata,
    output logic [ 7:0] m_axis_user_tkeep,
    output logic        m_axis_user_tvalid,
    input  wire         m_axis_user_tready,
    output logic        m_axis_user_tlast,

    // The registers: see docs/registers.md.
    input  wire  [11:0] s_axil_awaddr,
    input  wire         s_axil_awvalid,
    output logic        s_axil_awready,
    input  wire  [31:0] s_axil_wdata,
    input  wire  [ 3:0] s_axil_wstrb,
    input  wire         s_axil_wvalid,
    output logic        s_axil_wready,
    output logic [ 1:0] s_axil_bresp,
    output logic        s_axil_bvalid,
    input  wire         s_axil_bready,
    input  wire  [11:0] s_axil_araddr,
    input  wire         s_axil_arvalid,
    output logic        s_axil_arready,
    output logic [31:0] s_axil_rdata,
    output logic [ 1:0] s_axil_rresp,
    output logic        s_axil_rvalid,
    input  wire         s_axil_rready,
    output logic        irq,

    // For logic with no CPU. Hold `guid` steady while it is valid.
    input  wire  [                63:0] guid,
    input  wire                         guid_valid,
    input  wire  [                31:0] user_capabilities,  // bits 16, 19 and 20 of CapabilityMask
    output logic [                 3:0] port_state,
    output logic [                15:0] lid,
    output logic [                 2:0] lmc,
    output logic [                15:0] master_sm_lid,
    output logic [                 3:0] master_sm_sl,
    output logic [                 4:0] subnet_timeout,
    output logic [                 2:0] neighbor_mtu,
    output logic [                 7:0] operational_vls,
    output logic [                63:0] gid_prefix,
    output logic [                63:0] sl_to_vl,
    output logic [16*PARTITION_CAP-1:0] p_keys,
    output logic                        led
);

  localparam int CLOCK_HZ = 125_000_000;

  generate
    if (LANES != 0 && LANES != 1 && LANES != 4) begin : g_lanes
      LANES_must_be_0_1_or_4 u_error ();
    end
    if (TRAINING_SCALE < 1 || TRAINING_SCALE > 10_000) begin : g_training
      TRAINING_SCALE_must_be_1_to_10000 u_error ();
    end
  endgenerate

  // Resets. The link's lasts longest, so that the FIFOs are ready when it starts.

  logic link_wanted, link_arst, link_rst, registers_rst;

  assign link_arst   = rst || user_rst || !link_wanted;
  assign link_enable = !link_rst;

  ib_reset_sync #(.STAGES(8)) u_link_reset (.clk, .arst(link_arst), .rst(link_rst));
  ib_reset_sync #(.STAGES(8)) u_registers_reset (.clk, .arst(user_rst), .rst(registers_rst));
  ib_reset_sync u_streams_reset (.clk(user_clk), .arst(link_arst), .rst(streams_rst));

  // The crossings. A name that starts with `link_` is the same signal on the link's clock.

  logic [16*PARTITION_CAP-1:0] link_p_keys;
  logic [63:0] out_data, in_data, link_guid, link_gid_prefix, link_sl_to_vl;
  logic [31:0] write_data, read_data, link_capabilities;
  logic [15:0] link_lid, link_master_sm_lid;
  logic [11:2] address;
  logic [7:0] out_keep, in_keep, link_operational_vls;
  logic [4:0] link_subnet_timeout;
  logic [3:0] link_port_state, link_master_sm_sl;
  logic [2:0] link_lmc, link_neighbor_mtu;
  logic out_valid, out_ready, out_last, in_valid, in_ready, in_last, link_guid_valid, link_led;
  logic request, write, whole_word, done, error, interrupt, irq_rst;

  ib_async_fifo #(.WIDTH(73)) u_from_user (
      .arst(link_arst),
      .s_clk(user_clk), .s_data({s_axis_user_tlast, s_axis_user_tkeep, s_axis_user_tdata}),
      .s_valid(s_axis_user_tvalid), .s_ready(s_axis_user_tready),
      .m_clk(clk), .m_data({out_last, out_keep, out_data}),
      .m_valid(out_valid), .m_ready(out_ready && !link_rst)
  );

  ib_async_fifo #(.WIDTH(73)) u_to_user (
      .arst(link_arst),
      .s_clk(clk), .s_data({in_last, in_keep, in_data}), .s_valid(in_valid), .s_ready(in_ready),
      .m_clk(user_clk), .m_data({m_axis_user_tlast, m_axis_user_tkeep, m_axis_user_tdata}),
      .m_valid(m_axis_user_tvalid), .m_ready(m_axis_user_tready)
  );

  ib_axi_bridge u_bridge (
      .user_clk, .user_rst, .s_axil_awaddr, .s_axil_awvalid, .s_axil_awready, .s_axil_wdata,
      .s_axil_wstrb, .s_axil_wvalid, .s_axil_wready, .s_axil_bresp, .s_axil_bvalid, .s_axil_bready,
      .s_axil_araddr, .s_axil_arvalid, .s_axil_arready, .s_axil_rdata, .s_axil_rresp,
      .s_axil_rvalid, .s_axil_rready, .clk, .request, .write, .whole_word, .address,
      .write_data, .done, .error, .read_data
  );

  ib_reset_sync u_irq_reset (.clk(user_clk), .arst(user_rst), .rst(irq_rst));
  ib_bit_sync u_irq (.clk(user_clk), .arst(irq_rst), .s_data(interrupt), .m_data(irq));

  ib_bus_sync #(.WIDTH(97)) u_inputs (
      .arst(user_rst), .s_clk(user_clk), .s_data({guid_valid, guid, user_capabilities}),
      .m_clk(clk), .m_data({link_guid_valid, link_guid, link_capabilities})
  );

  ib_bus_sync #(.WIDTH(188 + 16 * PARTITION_CAP)) u_settings (
      .arst(user_rst), .s_clk(clk), .m_clk(user_clk),
      .s_data({
        link_port_state, link_lid, link_lmc, link_master_sm_lid, link_master_sm_sl,
        link_subnet_timeout, link_neighbor_mtu, link_operational_vls, link_gid_prefix,
        link_sl_to_vl, link_p_keys, link_led
      }),
      .m_data({
        port_state, lid, lmc, master_sm_lid, master_sm_sl, subnet_timeout, neighbor_mtu,
        operational_vls, gid_prefix, sl_to_vl, p_keys, led
      })
  );

  // The physical layer

  logic [63:0] rx_tdata, tx_tdata;
  logic [7:0] rx_tkeep, tx_tkeep;
  logic [3:0] training_state, symbol_errors;
  logic [1:0] width_enabled, down_default, phy_command;
  logic rx_tvalid, rx_tlast, rx_link_packet, rx_bad, tx_tvalid, tx_tready, tx_tlast, tx_link_packet;
  logic phy_up, link_4x, phy_recovered, phy_failed, withhold_credit, unused;

  generate
    if (LANES == 0) begin : g_packets
      assign {rx_tdata, rx_tkeep, rx_tvalid} = {s_axis_rx_tdata, s_axis_rx_tkeep, s_axis_rx_tvalid};
      assign {rx_tlast, rx_link_packet, rx_bad} = {s_axis_rx_tlast, s_axis_rx_link_packet, s_axis_rx_bad};
      assign {m_axis_tx_tdata, m_axis_tx_tkeep, m_axis_tx_tvalid} = {tx_tdata, tx_tkeep, tx_tvalid};
      assign {m_axis_tx_tlast, m_axis_tx_link_packet} = {tx_tlast, tx_link_packet};
      assign {tx_tready, phy_up, link_4x} = {m_axis_tx_tready, link_up, 1'b1};

      assign {training_state, symbol_errors, phy_recovered, phy_failed, withhold_credit} = '0;
      assign {tx_data, tx_k, tx_quiet} = {18'd0, 1'b1};
      assign unused = ^{rx_data, rx_k, rx_error, rx_quiet, width_enabled, phy_command};
    end else begin : g_symbols
      ib_phy #(
          .LANES(LANES), .CREDITS(NUM_VLS * RX_BLOCKS), .CLOCK_HZ(CLOCK_HZ),
          .TRAINING_SCALE(TRAINING_SCALE)
      ) u_phy (
          .clk, .rst(link_rst), .rx_data, .rx_k, .rx_error, .rx_quiet, .tx_data, .tx_k, .tx_quiet,
          .m_axis_rx_tdata(rx_tdata), .m_axis_rx_tkeep(rx_tkeep), .m_axis_rx_tvalid(rx_tvalid),
          .m_axis_rx_tlast(rx_tlast), .m_axis_rx_link_packet(rx_link_packet),
          .m_axis_rx_bad(rx_bad), .withhold_credit, .s_axis_tx_tdata(tx_tdata),
          .s_axis_tx_tkeep(tx_tkeep), .s_axis_tx_tvalid(tx_tvalid), .s_axis_tx_tready(tx_tready),
          .s_axis_tx_tlast(tx_tlast), .s_axis_tx_link_packet(tx_link_packet),
          .flush(link_port_state == ib_pkg::PORT_DOWN), .width_enabled, .down_default,
          .command(phy_command), .retrain(link_retrain), .state(training_state), .is_4x(link_4x),
          .link_up(phy_up), .recovered(phy_recovered), .failed(phy_failed), .symbol_errors
      );

      assign {m_axis_tx_tdata, m_axis_tx_tkeep, m_axis_tx_tvalid} = '0;
      assign {m_axis_tx_tlast, m_axis_tx_link_packet} = '0;
      assign unused = ^{
        link_up, s_axis_rx_tdata, s_axis_rx_tkeep, s_axis_rx_tvalid, s_axis_rx_tlast,
        s_axis_rx_link_packet, s_axis_rx_bad, m_axis_tx_tready
      };
    end
  endgenerate

  // The port, and its management

  logic [159:0] key_details;
  logic [127:0] low_arbitration, high_arbitration;
  logic [31:0] request_data, reply_data, write_word, low_word, high_word;
  logic [7:0] vl_high_limit;
  logic [6:0] request_index, reply_index;
  logic [3:0] physical_state, set_state, set_physical_state, write_index, read_index;
  logic request_empty, request_pop, reply_full, replies_empty, reply_enable, reply_push;
  logic active_enable, set, set_refused, write_low, write_high, tick, bad_p_key, bad_q_key;
  logic sent, link_recovered, link_downed;
  logic stat_rx_smp, stat_rx_pma, stat_rx_data, stat_rx_link_packet, stat_drop_link_down,
      stat_drop_bad_end, stat_drop_vcrc, stat_drop_icrc, stat_drop_lpcrc, stat_drop_lver,
      stat_drop_op, stat_drop_length, stat_drop_dlid, stat_drop_vl, stat_drop_vl15_lnh,
      stat_drop_not_smp, stat_drop_route, stat_drop_method, stat_drop_raw, stat_drop_p_key,
      stat_drop_not_mad, stat_drop_q_key, stat_drop_vl15_full, stat_drop_pma_full,
      stat_drop_overrun, stat_refuse_length, stat_refuse_raw, stat_refuse_not_active,
      stat_refuse_vl, stat_refuse_mtu, stat_tx_flushed;

  // With a physical layer, ActDefer needs no scale: recovery succeeds or fails before its 10 ms are up.
  ib_port #(
      .LANES(LANES), .DATA_W(64), .NUM_VLS(NUM_VLS), .MTU(MTU), .RX_BLOCKS(RX_BLOCKS),
      .FLOW_CONTROL(1), .PARTITION_CAP(PARTITION_CAP), .GUID_CAP(GUID_CAP), .CLOCK_HZ(CLOCK_HZ),
      .MANAGEMENT_SCALE(MANAGEMENT_SCALE), .TRAINING_SCALE(LANES == 0 ? TRAINING_SCALE : 1)
  ) u_port (
      .clk, .rst(link_rst), .link_up(phy_up), .link_retrain, .phy_recovered, .phy_failed,
      .symbol_errors, .withhold_credit, .phy_command, .request_empty, .request_index, .request_data,
      .request_pop, .reply_full, .replies_empty, .reply_enable, .reply_index, .reply_data,
      .reply_push, .port_state(link_port_state), .physical_state, .active_enable, .set, .set_state,
      .set_physical_state, .set_refused, .lid(link_lid), .lmc(link_lmc),
      .neighbor_mtu(link_neighbor_mtu), .down_default, .operational_vls(link_operational_vls),
      .vl_high_limit, .sl_to_vl(link_sl_to_vl), .p_keys(link_p_keys), .write_low, .write_high,
      .write_index, .read_index, .write_word, .low_word, .high_word, .low_arbitration,
      .high_arbitration, .tick, .bad_p_key, .bad_q_key, .key_details, .sent, .link_recovered,
      .link_downed, .s_axis_rx_tdata(rx_tdata), .s_axis_user_tdata(out_data),
      .s_axis_rx_tkeep(rx_tkeep), .s_axis_user_tkeep(out_keep), .s_axis_rx_tvalid(rx_tvalid),
      .s_axis_rx_tlast(rx_tlast), .s_axis_rx_link_packet(rx_link_packet), .s_axis_rx_bad(rx_bad),
      .s_axis_user_tvalid(out_valid), .s_axis_user_tlast(out_last), .s_axis_user_tready(out_ready),
      .m_axis_tx_tdata(tx_tdata), .m_axis_user_tdata(in_data), .m_axis_tx_tkeep(tx_tkeep),
      .m_axis_user_tkeep(in_keep), .m_axis_tx_tvalid(tx_tvalid), .m_axis_tx_tlast(tx_tlast),
      .m_axis_tx_link_packet(tx_link_packet), .m_axis_user_tvalid(in_valid),
      .m_axis_user_tlast(in_last), .m_axis_tx_tready(tx_tready), .m_axis_user_tready(in_ready),
      .stat_rx_smp, .stat_rx_pma, .stat_rx_data, .stat_rx_link_packet, .stat_drop_link_down,
      .stat_drop_bad_end, .stat_drop_vcrc, .stat_drop_icrc, .stat_drop_lpcrc, .stat_drop_lver,
      .stat_drop_op, .stat_drop_length, .stat_drop_dlid, .stat_drop_vl, .stat_drop_vl15_lnh,
      .stat_drop_not_smp, .stat_drop_route, .stat_drop_method, .stat_drop_raw, .stat_drop_p_key,
      .stat_drop_not_mad, .stat_drop_q_key, .stat_drop_vl15_full, .stat_drop_pma_full,
      .stat_drop_overrun, .stat_refuse_length, .stat_refuse_raw, .stat_refuse_not_active,
      .stat_refuse_vl, .stat_refuse_mtu, .stat_tx_flushed
  );

  ib_management #(
      .LANES(LANES == 0 ? 4 : LANES), .FIRMWARE_SMA(FIRMWARE_SMA), .NUM_VLS(NUM_VLS), .MTU(MTU),
      .PARTITION_CAP(PARTITION_CAP), .GUID_CAP(GUID_CAP), .CLOCK_HZ(CLOCK_HZ),
      .MANAGEMENT_SCALE(MANAGEMENT_SCALE), .VENDOR_ID(VENDOR_ID), .DEVICE_ID(DEVICE_ID),
      .REVISION(REVISION), .DESCRIPTION(DESCRIPTION)
  ) u_management (
      .clk, .rst(link_rst), .registers_rst, .link_wanted, .interrupt, .request, .write, .whole_word,
      .address, .write_data, .done, .error, .read_data, .guid(link_guid),
      .guid_valid(link_guid_valid), .user_capabilities(link_capabilities),
      .gid_prefix(link_gid_prefix), .master_sm_lid(link_master_sm_lid),
      .subnet_timeout(link_subnet_timeout), .master_sm_sl(link_master_sm_sl), .led(link_led),
      .training_state, .link_4x, .width_enabled, .down_default, .request_empty, .reply_full,
      .replies_empty, .request_pop, .reply_enable, .reply_push, .request_index, .reply_index,
      .request_data, .low_word, .high_word, .reply_data, .write_word, .port_state(link_port_state),
      .physical_state, .active_enable, .set_refused, .tick, .bad_p_key, .bad_q_key, .set,
      .write_low, .write_high, .set_state, .set_physical_state, .write_index, .read_index,
      .lid(link_lid), .lmc(link_lmc), .neighbor_mtu(link_neighbor_mtu),
      .operational_vls(link_operational_vls), .vl_high_limit, .sl_to_vl(link_sl_to_vl),
      .p_keys(link_p_keys), .low_arbitration, .high_arbitration, .key_details, .sent,
      .link_recovered, .link_downed, .stat_rx_smp, .stat_rx_pma, .stat_rx_data,
      .stat_rx_link_packet, .stat_drop_link_down, .stat_drop_bad_end, .stat_drop_vcrc,
      .stat_drop_icrc, .stat_drop_lpcrc, .stat_drop_lver, .stat_drop_op, .stat_drop_length,
      .stat_drop_dlid, .stat_drop_vl, .stat_drop_vl15_lnh, .stat_drop_not_smp, .stat_drop_route,
      .stat_drop_method, .stat_drop_raw, .stat_drop_p_key, .stat_drop_not_mad, .stat_drop_q_key,
      .stat_drop_vl15_full, .stat_drop_pma_full, .stat_drop_overrun, .stat_refuse_length,
      .stat_refuse_raw, .stat_refuse_not_active, .stat_refuse_vl, .stat_refuse_mtu,
      .stat_tx_flushed
  );

endmodule

`default_nettype wire
