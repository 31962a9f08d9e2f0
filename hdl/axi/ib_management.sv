// The registers, with the SMA or its mailbox behind them. It is all on the link's clock.
`default_nettype none

module ib_management #(
    parameter int LANES = 4, FIRMWARE_SMA = 0, NUM_VLS = 2, MTU = 4096, PARTITION_CAP = 8, GUID_CAP = 2,
    parameter int CLOCK_HZ = 125_000_000, MANAGEMENT_SCALE = 1,
    parameter logic [ 23:0] VENDOR_ID = '0,
    parameter logic [ 15:0] DEVICE_ID = '0,
    parameter logic [ 31:0] REVISION = '0,
    parameter logic [511:0] DESCRIPTION = '0
) (
    input  wire  clk,
    input  wire  rst,            // of the link
    input  wire  registers_rst,
    output logic link_wanted,
    output logic interrupt,

    // From ib_axi_bridge
    input  wire         request, write, whole_word,
    input  wire  [11:2] address,
    input  wire  [31:0] write_data,
    output logic        done, error,
    output logic [31:0] read_data,

    // To and from the user's logic
    input  wire  [63:0] guid,
    input  wire         guid_valid,
    input  wire  [31:0] user_capabilities,
    output logic [63:0] gid_prefix,
    output logic [15:0] master_sm_lid,
    output logic [ 4:0] subnet_timeout,
    output logic [ 3:0] master_sm_sl,
    output logic        led,

    // To and from the physical layer
    input  wire  [3:0] training_state,
    input  wire        link_4x,
    output logic [1:0] width_enabled, down_default,

    // The rest are as on ib_port.
    input  wire                         request_empty, reply_full, replies_empty,
    output logic                        request_pop, reply_enable, reply_push,
    output logic [                 6:0] request_index, reply_index,
    input  wire  [                31:0] request_data, low_word, high_word,
    output logic [                31:0] reply_data, write_word,
    input  wire  [                 3:0] port_state, physical_state,
    input  wire                         active_enable, set_refused, tick, bad_p_key, bad_q_key,
    output logic                        set, write_low, write_high,
    output logic [                 3:0] set_state, set_physical_state, write_index, read_index,
    output logic [                15:0] lid,
    output logic [                 2:0] lmc, neighbor_mtu,
    output logic [                 7:0] operational_vls, vl_high_limit,
    output logic [                63:0] sl_to_vl,
    output logic [16*PARTITION_CAP-1:0] p_keys,
    input  wire  [               127:0] low_arbitration, high_arbitration,
    input  wire  [               159:0] key_details,
    input  wire                         sent, link_recovered, link_downed,
    input  wire  stat_rx_smp, stat_rx_pma, stat_rx_data, stat_rx_link_packet, stat_drop_link_down,
        stat_drop_bad_end, stat_drop_vcrc, stat_drop_icrc, stat_drop_lpcrc, stat_drop_lver,
        stat_drop_op, stat_drop_length, stat_drop_dlid, stat_drop_vl, stat_drop_vl15_lnh,
        stat_drop_not_smp, stat_drop_route, stat_drop_method, stat_drop_raw, stat_drop_p_key,
        stat_drop_not_mad, stat_drop_q_key, stat_drop_vl15_full, stat_drop_pma_full,
        stat_drop_overrun, stat_refuse_length, stat_refuse_raw, stat_refuse_not_active,
        stat_refuse_vl, stat_refuse_mtu, stat_tx_flushed
);

  localparam logic [511:0] TEXT = ib_pkg::first_byte_lowest(DESCRIPTION);
  localparam logic [7:0] ALL_VLS = 8'((1 << NUM_VLS) - 1);

  // The identity

  logic [511:0] description;
  logic [63:0] node_guid, port_guid, system_image_guid, cpu_node_guid, cpu_port_guid;
  logic [31:0] revision, capabilities;
  logic [23:0] vendor_id;
  logic [15:0] device_id;
  logic identity_valid, link_disable;

  assign {node_guid, port_guid} = guid_valid ? {2{guid}} : {cpu_node_guid, cpu_port_guid};

  // This ends a reset on both clocks, so it must come straight from a flip-flop.
  always_ff @(posedge clk) begin
    link_wanted <= (identity_valid || guid_valid) && !link_disable && !registers_rst;
  end

  // The SMA

  logic [2047:0] cpu_p_keys;
  logic [511:0] guids;
  logic [127:0] violation;
  logic [63:0] m_key, cpu_gid_prefix, cpu_sl_to_vl;
  logic [31:0] smp_request;
  logic [15:0] lease_period, cpu_lid, cpu_master_sm_lid;
  logic [7:0] error_thresholds, cpu_operational_vls, cpu_vl_high_limit;
  logic [4:0] cpu_subnet_timeout;
  logic [3:0] new_state, new_physical_state, cpu_master_sm_sl;
  logic [2:0] cpu_lmc, cpu_neighbor_mtu;
  logic [1:0] protect_bits, trap_suppression, cpu_width_enabled, cpu_down_default;
  logic smp_waiting, reply_room, violation_waiting, stat_drop_m_key, cpu_led;
  logic write_mailbox, pop_request, push_reply, pop_violation, write_link_command, write_smp_reply;
  logic write_low_arbitration, write_high_arbitration, unused;

  generate
    if (FIRMWARE_SMA != 0) begin : g_firmware
      ib_mailbox u_mailbox (
          .clk, .rst, .index(address[8:2]), .write_data, .smp_request, .violation, .smp_waiting,
          .reply_room, .violation_waiting, .write_mailbox, .pop_request, .push_reply,
          .pop_violation, .write_smp_reply, .write_low_arbitration, .write_high_arbitration,
          .write_link_command, .new_state, .new_physical_state, .request_empty, .request_index,
          .request_data, .request_pop, .reply_full, .reply_enable, .reply_index, .reply_data,
          .reply_push, .set, .set_state, .set_physical_state, .write_low, .write_high, .write_index,
          .write_word, .bad_p_key, .bad_q_key, .key_details
      );

      assign {lid, lmc, gid_prefix, led} = {cpu_lid, cpu_lmc, cpu_gid_prefix, cpu_led};
      assign {master_sm_lid, master_sm_sl} = {cpu_master_sm_lid, cpu_master_sm_sl};
      assign {subnet_timeout, neighbor_mtu} = {cpu_subnet_timeout, cpu_neighbor_mtu};
      assign {operational_vls, vl_high_limit} = {cpu_operational_vls & ALL_VLS, cpu_vl_high_limit};
      assign {width_enabled, down_default} = {cpu_width_enabled, cpu_down_default};
      assign {sl_to_vl, p_keys} = {cpu_sl_to_vl, cpu_p_keys[16*PARTITION_CAP-1:0]};

      assign {guids, m_key, lease_period, protect_bits, trap_suppression, error_thresholds} = '0;
      assign {read_index, stat_drop_m_key} = '0;
      assign unused = ^{
        cpu_p_keys, system_image_guid, vendor_id, device_id, revision, description, capabilities,
        user_capabilities, replies_empty, low_word, high_word, set_refused, tick
      };
    end else begin : g_rtl
      ib_sma #(
          .PARTITION_CAP(PARTITION_CAP), .GUID_CAP(GUID_CAP), .NUM_VLS(NUM_VLS), .MTU(MTU),
          .LANES(LANES), .CLOCK_HZ(CLOCK_HZ), .MANAGEMENT_SCALE(MANAGEMENT_SCALE)
      ) u_sma (
          .clk, .rst, .tick, .node_guid, .port_guid, .system_image_guid, .vendor_id, .device_id,
          .revision, .description, .request_empty, .request_index, .request_data, .request_pop,
          .reply_full, .replies_empty, .reply_enable, .reply_index, .reply_data, .reply_push,
          .port_state, .physical_state, .set, .set_state, .set_physical_state, .set_refused,
          .phy_is_4x(link_4x), .width_enabled, .down_default, .write_low, .write_high, .write_index,
          .write_word, .read_index, .low_word, .high_word,
          .user_capabilities(user_capabilities | capabilities), .bad_p_key, .bad_q_key,
          .key_details, .bad_m_key(stat_drop_m_key), .lid, .lmc, .neighbor_mtu, .operational_vls,
          .vl_high_limit, .sl_to_vl, .p_keys, .guids, .gid_prefix, .m_key, .lease_period,
          .protect_bits, .master_sm_lid, .master_sm_sl, .subnet_timeout, .trap_suppression,
          .error_thresholds, .led
      );

      assign {smp_request, violation, smp_waiting, reply_room, violation_waiting} = '0;
      assign unused = ^{
        cpu_lid, cpu_lmc, cpu_gid_prefix, cpu_led, cpu_master_sm_lid, cpu_master_sm_sl,
        cpu_subnet_timeout, cpu_neighbor_mtu, cpu_operational_vls & ALL_VLS, cpu_vl_high_limit,
        cpu_width_enabled, cpu_down_default, cpu_sl_to_vl, cpu_p_keys, new_state,
        new_physical_state, write_mailbox, pop_request, push_reply, pop_violation,
        write_link_command, write_smp_reply, write_low_arbitration, write_high_arbitration
      };
    end
  endgenerate

  // The registers

  logic [27:0] drops;
  logic [4:0] events, interrupt_enable;
  logic state_changed, lid_changed, link_started, dropped;

  assign drops = {
    stat_drop_link_down, stat_drop_bad_end, stat_drop_vcrc, stat_drop_icrc, stat_drop_lpcrc,
    stat_drop_lver, stat_drop_op, stat_drop_length, stat_drop_dlid, stat_drop_vl,
    stat_drop_vl15_lnh, stat_drop_not_smp, stat_drop_route, stat_drop_method, stat_drop_raw,
    stat_drop_p_key, stat_drop_not_mad, stat_drop_q_key, stat_drop_vl15_full, stat_drop_pma_full,
    stat_drop_overrun, stat_drop_m_key, stat_refuse_length, stat_refuse_raw, stat_refuse_not_active,
    stat_refuse_vl, stat_refuse_mtu, stat_tx_flushed
  };

  ib_events u_events (
      .clk, .in_reset(rst), .port_state, .lid, .master_sm_lid, .drops, .state_changed, .lid_changed,
      .link_started, .dropped, .events, .interrupt_enable, .interrupt
  );

  ib_registers #(
      .FIRMWARE_SMA(FIRMWARE_SMA != 0), .VENDOR_ID(VENDOR_ID), .DEVICE_ID(DEVICE_ID),
      .REVISION(REVISION), .DESCRIPTION(TEXT)
  ) u_registers (
      .clk, .rst(registers_rst), .has_mailbox(FIRMWARE_SMA != 0), .vl_cap(3'($clog2(NUM_VLS) + 1)),
      .mtu_cap(3'($clog2(MTU) - 7)), .widths({LANES == 4, 1'b1}), .partition_cap(8'(PARTITION_CAP)),
      .identity_valid, .link_disable, .capabilities, .port_state, .physical_state, .training_state,
      .link_4x, .active_enable, .in_reset(rst), .smp_waiting, .reply_room, .violation_waiting,
      .state_changed, .lid_changed, .link_started, .dropped,
      .mailbox_busy(smp_waiting || violation_waiting), .events, .interrupt_enable, .pop_request,
      .push_reply, .pop_violation, .write_mailbox, .new_state, .new_physical_state,
      .write_link_command, .violation, .cpu_node_guid, .node_guid, .cpu_port_guid, .port_guid,
      .system_image_guid, .vendor_id, .device_id, .revision, .description, .cpu_lid, .lid, .cpu_lmc,
      .lmc, .cpu_master_sm_lid, .master_sm_lid, .cpu_master_sm_sl, .master_sm_sl,
      .cpu_subnet_timeout, .subnet_timeout, .cpu_operational_vls, .operational_vls,
      .cpu_vl_high_limit, .vl_high_limit, .cpu_neighbor_mtu, .neighbor_mtu, .cpu_width_enabled,
      .width_enabled, .cpu_down_default, .down_default, .cpu_led, .led, .lease_period,
      .protect_bits, .trap_suppression, .error_thresholds, .m_key, .cpu_gid_prefix, .gid_prefix,
      .cpu_sl_to_vl, .sl_to_vl, .low_arbitration, .write_low_arbitration, .high_arbitration,
      .write_high_arbitration, .guids, .cpu_p_keys, .p_keys(2048'(p_keys)), .stat_tx_packets(sent),
      .stat_rx_data, .stat_rx_smp, .stat_rx_pma, .stat_rx_link_packet,
      .stat_link_recovered(link_recovered), .stat_link_downed(link_downed), .stat_drop_link_down,
      .stat_drop_bad_end, .stat_drop_vcrc, .stat_drop_icrc, .stat_drop_lpcrc, .stat_drop_lver,
      .stat_drop_op, .stat_drop_length, .stat_drop_dlid, .stat_drop_vl, .stat_drop_vl15_lnh,
      .stat_drop_not_smp, .stat_drop_route, .stat_drop_method, .stat_drop_raw, .stat_drop_p_key,
      .stat_drop_not_mad, .stat_drop_q_key, .stat_drop_vl15_full, .stat_drop_pma_full,
      .stat_drop_overrun, .stat_drop_m_key, .stat_refuse_length, .stat_refuse_raw,
      .stat_refuse_not_active, .stat_refuse_vl, .stat_refuse_mtu, .stat_tx_flushed, .smp_request,
      .write_smp_reply, .request, .write, .whole_word, .address, .write_data, .done, .error,
      .read_data
  );

endmodule

`default_nettype wire
