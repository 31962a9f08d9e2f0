// A port with its SMA and a fixed identity, which ib_endpoint and ib_symbol_endpoint share.
// This file only wires.
`default_nettype none

module ib_core #(
    parameter int LANES = 0,  // of the physical layer; 0 for one that only says `link_up`
    parameter int DATA_W = 64, NUM_VLS = 2, MTU = 4096, RX_BLOCKS = 255, FLOW_CONTROL = 1,
    parameter int PARTITION_CAP = 8, GUID_CAP = 2,
    parameter int CLOCK_HZ = 125_000_000, MANAGEMENT_SCALE = 1, TRAINING_SCALE = 1,
    parameter logic [ 63:0] NODE_GUID = '0, PORT_GUID = '0, SYSTEM_IMAGE_GUID = '0,
    parameter logic [ 23:0] VENDOR_ID = '0,
    parameter logic [ 15:0] DEVICE_ID = '0,
    parameter logic [ 31:0] REVISION = '0,
    parameter logic [511:0] DESCRIPTION = '0
) (
    input wire clk,
    input wire rst,

    // To and from the physical layer
    input  wire        link_up,
    output logic       link_retrain,
    input  wire        phy_is_4x,
    input  wire        phy_recovered,
    input  wire        phy_failed,
    input  wire  [3:0] symbol_errors,
    input  wire        withhold_credit,
    output logic [1:0] width_enabled,
    output logic [1:0] down_default,
    output logic [1:0] phy_command,

    // The rest are as on ib_endpoint.
    input  wire  [  DATA_W-1:0] s_axis_rx_tdata, s_axis_user_tdata,
    input  wire  [DATA_W/8-1:0] s_axis_rx_tkeep, s_axis_user_tkeep,
    input  wire                 s_axis_rx_tvalid, s_axis_rx_tlast, s_axis_rx_link_packet, s_axis_rx_bad,
    input  wire                 s_axis_user_tvalid, s_axis_user_tlast,
    output logic                s_axis_user_tready,
    output logic [  DATA_W-1:0] m_axis_tx_tdata, m_axis_user_tdata,
    output logic [DATA_W/8-1:0] m_axis_tx_tkeep, m_axis_user_tkeep,
    output logic                m_axis_tx_tvalid, m_axis_tx_tlast, m_axis_tx_link_packet,
    output logic                m_axis_user_tvalid, m_axis_user_tlast,
    input  wire                 m_axis_tx_tready, m_axis_user_tready,

    input  wire  [31:0] user_capabilities,
    output logic [ 3:0] port_state,
    output logic [15:0] lid,
    output logic        led,

    output logic stat_rx_smp, stat_rx_pma, stat_rx_data, stat_rx_link_packet, stat_drop_link_down,
        stat_drop_bad_end, stat_drop_vcrc, stat_drop_icrc, stat_drop_lpcrc, stat_drop_lver,
        stat_drop_op, stat_drop_length, stat_drop_dlid, stat_drop_vl, stat_drop_vl15_lnh,
        stat_drop_not_smp, stat_drop_route, stat_drop_method, stat_drop_raw, stat_drop_p_key,
        stat_drop_not_mad, stat_drop_q_key, stat_drop_vl15_full, stat_drop_pma_full,
        stat_drop_overrun, stat_drop_m_key, stat_refuse_length, stat_refuse_raw,
        stat_refuse_not_active, stat_refuse_vl, stat_refuse_mtu, stat_tx_flushed
);

  localparam logic [511:0] TEXT = ib_pkg::first_byte_lowest(DESCRIPTION);

  logic [16*PARTITION_CAP-1:0] p_keys;
  logic [159:0] key_details;
  logic [63:0] sl_to_vl;
  logic [31:0] request_data, reply_data, write_word, low_word, high_word;
  logic [7:0] operational_vls, vl_high_limit;
  logic [6:0] request_index, reply_index;
  logic [3:0] physical_state, set_state, set_physical_state, write_index, read_index;
  logic [2:0] lmc, neighbor_mtu;
  logic request_empty, request_pop, reply_full, replies_empty, reply_enable, reply_push;
  logic set, set_refused, write_low, write_high, tick, bad_p_key, bad_q_key;

  // Only ib_axi_endpoint has a use for these.
  logic [511:0] unused_guids;
  logic [127:0] unused_low, unused_high;
  logic [63:0] unused_prefix, unused_m_key;
  logic [15:0] unused_lease, unused_sm_lid;
  logic [7:0] unused_thresholds;
  logic [4:0] unused_timeout;
  logic [3:0] unused_sm_sl;
  logic [1:0] unused_protect, unused_suppression;
  logic unused_enable, unused_sent, unused_recovered, unused_downed;

  ib_port #(
      .LANES(LANES), .DATA_W(DATA_W), .NUM_VLS(NUM_VLS), .MTU(MTU), .RX_BLOCKS(RX_BLOCKS),
      .FLOW_CONTROL(FLOW_CONTROL), .PARTITION_CAP(PARTITION_CAP), .GUID_CAP(GUID_CAP),
      .CLOCK_HZ(CLOCK_HZ), .MANAGEMENT_SCALE(MANAGEMENT_SCALE), .TRAINING_SCALE(TRAINING_SCALE)
  ) u_port (
      .clk, .rst, .link_up, .link_retrain, .phy_recovered, .phy_failed, .symbol_errors,
      .withhold_credit, .phy_command, .request_empty, .request_index, .request_data, .request_pop,
      .reply_full, .replies_empty, .reply_enable, .reply_index, .reply_data, .reply_push,
      .port_state, .physical_state, .active_enable(unused_enable), .set, .set_state,
      .set_physical_state, .set_refused, .lid, .lmc, .neighbor_mtu, .down_default, .operational_vls,
      .vl_high_limit, .sl_to_vl, .p_keys, .write_low, .write_high, .write_index, .read_index,
      .write_word, .low_word, .high_word, .low_arbitration(unused_low),
      .high_arbitration(unused_high), .tick, .bad_p_key, .bad_q_key, .key_details,
      .sent(unused_sent), .link_recovered(unused_recovered), .link_downed(unused_downed),
      .s_axis_rx_tdata, .s_axis_user_tdata, .s_axis_rx_tkeep, .s_axis_user_tkeep, .s_axis_rx_tvalid,
      .s_axis_rx_tlast, .s_axis_rx_link_packet, .s_axis_rx_bad, .s_axis_user_tvalid,
      .s_axis_user_tlast, .s_axis_user_tready, .m_axis_tx_tdata, .m_axis_user_tdata,
      .m_axis_tx_tkeep, .m_axis_user_tkeep, .m_axis_tx_tvalid, .m_axis_tx_tlast,
      .m_axis_tx_link_packet, .m_axis_user_tvalid, .m_axis_user_tlast, .m_axis_tx_tready,
      .m_axis_user_tready, .stat_rx_smp, .stat_rx_pma, .stat_rx_data, .stat_rx_link_packet,
      .stat_drop_link_down, .stat_drop_bad_end, .stat_drop_vcrc, .stat_drop_icrc, .stat_drop_lpcrc,
      .stat_drop_lver, .stat_drop_op, .stat_drop_length, .stat_drop_dlid, .stat_drop_vl,
      .stat_drop_vl15_lnh, .stat_drop_not_smp, .stat_drop_route, .stat_drop_method, .stat_drop_raw,
      .stat_drop_p_key, .stat_drop_not_mad, .stat_drop_q_key, .stat_drop_vl15_full,
      .stat_drop_pma_full, .stat_drop_overrun, .stat_refuse_length, .stat_refuse_raw,
      .stat_refuse_not_active, .stat_refuse_vl, .stat_refuse_mtu, .stat_tx_flushed
  );

  ib_sma #(
      .PARTITION_CAP(PARTITION_CAP), .GUID_CAP(GUID_CAP), .NUM_VLS(NUM_VLS), .MTU(MTU),
      .LANES(LANES == 0 ? 4 : LANES), .CLOCK_HZ(CLOCK_HZ), .MANAGEMENT_SCALE(MANAGEMENT_SCALE)
  ) u_sma (
      .clk, .rst, .tick, .node_guid(NODE_GUID), .port_guid(PORT_GUID),
      .system_image_guid(SYSTEM_IMAGE_GUID), .vendor_id(VENDOR_ID), .device_id(DEVICE_ID),
      .revision(REVISION), .description(TEXT), .request_empty, .request_index, .request_data,
      .request_pop, .reply_full, .replies_empty, .reply_enable, .reply_index, .reply_data,
      .reply_push, .port_state, .physical_state, .set, .set_state, .set_physical_state,
      .set_refused, .phy_is_4x, .width_enabled, .down_default, .write_low, .write_high,
      .write_index, .write_word, .read_index, .low_word, .high_word, .user_capabilities, .bad_p_key,
      .bad_q_key, .key_details, .bad_m_key(stat_drop_m_key), .lid, .lmc, .neighbor_mtu,
      .operational_vls, .vl_high_limit, .sl_to_vl, .p_keys, .guids(unused_guids),
      .gid_prefix(unused_prefix), .m_key(unused_m_key), .lease_period(unused_lease),
      .protect_bits(unused_protect), .master_sm_lid(unused_sm_lid), .master_sm_sl(unused_sm_sl),
      .subnet_timeout(unused_timeout), .trap_suppression(unused_suppression),
      .error_thresholds(unused_thresholds), .led
  );

endmodule

`default_nettype wire
