// The registers of ib_axi_endpoint. Do not edit: `make docs` writes this from hdl/axi/registers.toml.
//
// An access takes four clocks: one to decode, one to write or fetch, and two to gather the word.
`default_nettype none

module ib_registers #(
    parameter logic         FIRMWARE_SMA = 1'b0,
    parameter logic [ 23:0] VENDOR_ID    = '0,
    parameter logic [ 15:0] DEVICE_ID    = '0,
    parameter logic [ 31:0] REVISION     = '0,
    parameter logic [511:0] DESCRIPTION  = '0   // its first byte lowest
) (
    input wire clk,
    input wire rst,

    input  wire  has_mailbox,
    input  wire  [2:0] vl_cap,
    input  wire  [2:0] mtu_cap,
    input  wire  [1:0] widths,
    input  wire  [7:0] partition_cap,
    output logic identity_valid,
    output logic link_disable,
    output logic [31:0] capabilities,
    input  wire  [3:0] port_state,
    input  wire  [3:0] physical_state,
    input  wire  [3:0] training_state,
    input  wire  link_4x,
    input  wire  active_enable,
    input  wire  in_reset,
    input  wire  smp_waiting,
    input  wire  reply_room,
    input  wire  violation_waiting,
    input  wire  state_changed,
    input  wire  lid_changed,
    input  wire  link_started,
    input  wire  dropped,
    input  wire  mailbox_busy,
    output logic [4:0] events,
    output logic [4:0] interrupt_enable,
    output logic pop_request,
    output logic push_reply,
    output logic pop_violation,
    output logic write_mailbox,
    output logic [3:0] new_state,
    output logic [3:0] new_physical_state,
    output logic write_link_command,
    input  wire  [127:0] violation,
    output logic [63:0] cpu_node_guid,
    input  wire  [63:0] node_guid,
    output logic [63:0] cpu_port_guid,
    input  wire  [63:0] port_guid,
    output logic [63:0] system_image_guid,
    output logic [23:0] vendor_id,
    output logic [15:0] device_id,
    output logic [31:0] revision,
    output logic [511:0] description,
    output logic [15:0] cpu_lid,
    input  wire  [15:0] lid,
    output logic [2:0] cpu_lmc,
    input  wire  [2:0] lmc,
    output logic [15:0] cpu_master_sm_lid,
    input  wire  [15:0] master_sm_lid,
    output logic [3:0] cpu_master_sm_sl,
    input  wire  [3:0] master_sm_sl,
    output logic [4:0] cpu_subnet_timeout,
    input  wire  [4:0] subnet_timeout,
    output logic [7:0] cpu_operational_vls,
    input  wire  [7:0] operational_vls,
    output logic [7:0] cpu_vl_high_limit,
    input  wire  [7:0] vl_high_limit,
    output logic [2:0] cpu_neighbor_mtu,
    input  wire  [2:0] neighbor_mtu,
    output logic [1:0] cpu_width_enabled,
    input  wire  [1:0] width_enabled,
    output logic [1:0] cpu_down_default,
    input  wire  [1:0] down_default,
    output logic cpu_led,
    input  wire  led,
    input  wire  [15:0] lease_period,
    input  wire  [1:0] protect_bits,
    input  wire  [1:0] trap_suppression,
    input  wire  [7:0] error_thresholds,
    input  wire  [63:0] m_key,
    output logic [63:0] cpu_gid_prefix,
    input  wire  [63:0] gid_prefix,
    output logic [63:0] cpu_sl_to_vl,
    input  wire  [63:0] sl_to_vl,
    input  wire  [127:0] low_arbitration,
    output logic write_low_arbitration,
    input  wire  [127:0] high_arbitration,
    output logic write_high_arbitration,
    input  wire  [511:0] guids,
    output logic [2047:0] cpu_p_keys,
    input  wire  [2047:0] p_keys,
    input  wire  stat_tx_packets,
    input  wire  stat_rx_data,
    input  wire  stat_rx_smp,
    input  wire  stat_rx_pma,
    input  wire  stat_rx_link_packet,
    input  wire  stat_link_recovered,
    input  wire  stat_link_downed,
    input  wire  stat_drop_link_down,
    input  wire  stat_drop_bad_end,
    input  wire  stat_drop_vcrc,
    input  wire  stat_drop_icrc,
    input  wire  stat_drop_lpcrc,
    input  wire  stat_drop_lver,
    input  wire  stat_drop_op,
    input  wire  stat_drop_length,
    input  wire  stat_drop_dlid,
    input  wire  stat_drop_vl,
    input  wire  stat_drop_vl15_lnh,
    input  wire  stat_drop_not_smp,
    input  wire  stat_drop_route,
    input  wire  stat_drop_method,
    input  wire  stat_drop_raw,
    input  wire  stat_drop_p_key,
    input  wire  stat_drop_not_mad,
    input  wire  stat_drop_q_key,
    input  wire  stat_drop_vl15_full,
    input  wire  stat_drop_pma_full,
    input  wire  stat_drop_overrun,
    input  wire  stat_drop_m_key,
    input  wire  stat_refuse_length,
    input  wire  stat_refuse_raw,
    input  wire  stat_refuse_not_active,
    input  wire  stat_refuse_vl,
    input  wire  stat_refuse_mtu,
    input  wire  stat_tx_flushed,
    input  wire  [31:0] smp_request,
    output logic write_smp_reply,

    input  wire         request,
    input  wire         write,
    input  wire         whole_word,
    input  wire  [11:2] address,
    input  wire  [31:0] write_data,
    output logic        done,
    output logic        error,
    output logic [31:0] read_data
);

  logic [4:1] step_q;
  logic readable_q, writable_q, writing;

  assign done    = step_q[4];
  assign writing = step_q[1] && write && whole_word;

  // ID
  logic at_id_q;
  always_ff @(posedge clk) at_id_q <= address[11:2] == 10'h0;

  // BUILD
  logic at_build_q;
  always_ff @(posedge clk) at_build_q <= address[11:2] == 10'h1;

  // CONTROL
  logic at_control_q;
  always_ff @(posedge clk) at_control_q <= address[11:2] == 10'h2;
  always_ff @(posedge clk) begin
    if (writing && at_control_q) begin
      identity_valid <= write_data[0+:1];
      link_disable <= write_data[1+:1];
    end
    if (rst) identity_valid <= '0;
    if (rst) link_disable <= '0;
  end

  // CAPABILITIES
  logic at_capabilities_q;
  always_ff @(posedge clk) at_capabilities_q <= address[11:2] == 10'h3 && !FIRMWARE_SMA;
  always_ff @(posedge clk) begin
    if (writing && at_capabilities_q) begin
      capabilities <= write_data[0+:32];
    end
    if (rst) capabilities <= '0;
  end

  // STATUS
  logic at_status_q;
  always_ff @(posedge clk) at_status_q <= address[11:2] == 10'h4;

  // EVENTS
  logic at_events_q;
  always_ff @(posedge clk) at_events_q <= address[11:2] == 10'h5;
  always_ff @(posedge clk) begin
    events <= events & ~(writing && at_events_q ? write_data[4:0] : '0)
        | {mailbox_busy, dropped, link_started, lid_changed, state_changed};
    if (rst) events <= '0;
  end

  // INTERRUPT_ENABLE
  logic at_interrupt_enable_q;
  always_ff @(posedge clk) at_interrupt_enable_q <= address[11:2] == 10'h6;
  always_ff @(posedge clk) begin
    if (writing && at_interrupt_enable_q) begin
      interrupt_enable <= write_data[0+:5];
    end
    if (rst) interrupt_enable <= '0;
  end

  // MAILBOX
  logic at_mailbox_q;
  always_ff @(posedge clk) at_mailbox_q <= address[11:2] == 10'h8 && FIRMWARE_SMA;
  always_ff @(posedge clk) write_mailbox <= writing && at_mailbox_q && !rst;
  assign pop_request = write_data[0+:1];
  assign push_reply = write_data[1+:1];
  assign pop_violation = write_data[2+:1];

  // LINK_COMMAND
  logic at_link_command_q;
  always_ff @(posedge clk) at_link_command_q <= address[11:2] == 10'h9 && FIRMWARE_SMA;
  always_ff @(posedge clk) write_link_command <= writing && at_link_command_q && !rst;
  assign new_state = write_data[0+:4];
  assign new_physical_state = write_data[4+:4];

  // VIOLATION
  logic at_violation_q;
  always_ff @(posedge clk) at_violation_q <= address[11:4] == 8'h3 && FIRMWARE_SMA;

  // NODE_GUID
  logic at_node_guid_q;
  always_ff @(posedge clk) at_node_guid_q <= address[11:3] == 9'h8;
  always_ff @(posedge clk) begin
    if (writing && at_node_guid_q && !identity_valid) begin
      for (int n = 0; n < 2; n++) begin
        if (address[2:2] == 1'(n)) cpu_node_guid[32*n+:32] <= write_data;
      end
    end
    if (rst) cpu_node_guid <= '0;
  end

  // PORT_GUID
  logic at_port_guid_q;
  always_ff @(posedge clk) at_port_guid_q <= address[11:3] == 9'h9;
  always_ff @(posedge clk) begin
    if (writing && at_port_guid_q && !identity_valid) begin
      for (int n = 0; n < 2; n++) begin
        if (address[2:2] == 1'(n)) cpu_port_guid[32*n+:32] <= write_data;
      end
    end
    if (rst) cpu_port_guid <= '0;
  end

  // SYSTEM_IMAGE_GUID
  logic at_system_image_guid_q;
  always_ff @(posedge clk) at_system_image_guid_q <= address[11:3] == 9'hA && !FIRMWARE_SMA;
  always_ff @(posedge clk) begin
    if (writing && at_system_image_guid_q && !identity_valid) begin
      for (int n = 0; n < 2; n++) begin
        if (address[2:2] == 1'(n)) system_image_guid[32*n+:32] <= write_data;
      end
    end
    if (rst) system_image_guid <= '0;
  end

  // VENDOR_ID
  logic at_vendor_id_q;
  always_ff @(posedge clk) at_vendor_id_q <= address[11:2] == 10'h16 && !FIRMWARE_SMA;
  always_ff @(posedge clk) begin
    if (writing && at_vendor_id_q && !identity_valid) begin
      vendor_id <= write_data[0+:24];
    end
    if (rst) vendor_id <= VENDOR_ID;
  end

  // DEVICE_ID
  logic at_device_id_q;
  always_ff @(posedge clk) at_device_id_q <= address[11:2] == 10'h17 && !FIRMWARE_SMA;
  always_ff @(posedge clk) begin
    if (writing && at_device_id_q && !identity_valid) begin
      device_id <= write_data[0+:16];
    end
    if (rst) device_id <= DEVICE_ID;
  end

  // REVISION
  logic at_revision_q;
  always_ff @(posedge clk) at_revision_q <= address[11:2] == 10'h18 && !FIRMWARE_SMA;
  always_ff @(posedge clk) begin
    if (writing && at_revision_q && !identity_valid) begin
      revision <= write_data[0+:32];
    end
    if (rst) revision <= REVISION;
  end

  // DESCRIPTION
  logic at_description_q;
  always_ff @(posedge clk) at_description_q <= address[11:6] == 6'h2 && !FIRMWARE_SMA;
  always_ff @(posedge clk) begin
    if (writing && at_description_q && !identity_valid) begin
      for (int n = 0; n < 16; n++) begin
        if (address[5:2] == 4'(n)) description[32*n+:32] <= write_data;
      end
    end
    if (rst) description <= DESCRIPTION;
  end

  // ADDRESS
  logic at_address_q;
  always_ff @(posedge clk) at_address_q <= address[11:2] == 10'h40;
  always_ff @(posedge clk) begin
    if (writing && at_address_q && FIRMWARE_SMA) begin
      cpu_lid <= write_data[0+:16];
      cpu_lmc <= write_data[16+:3];
    end
    if (rst) cpu_lid <= '0;
    if (rst) cpu_lmc <= '0;
  end

  // MANAGER
  logic at_manager_q;
  always_ff @(posedge clk) at_manager_q <= address[11:2] == 10'h41;
  always_ff @(posedge clk) begin
    if (writing && at_manager_q && FIRMWARE_SMA) begin
      cpu_master_sm_lid <= write_data[0+:16];
      cpu_master_sm_sl <= write_data[16+:4];
      cpu_subnet_timeout <= write_data[24+:5];
    end
    if (rst) cpu_master_sm_lid <= '0;
    if (rst) cpu_master_sm_sl <= '0;
    if (rst) cpu_subnet_timeout <= '0;
  end

  // LINK
  logic at_link_q;
  always_ff @(posedge clk) at_link_q <= address[11:2] == 10'h42;
  always_ff @(posedge clk) begin
    if (writing && at_link_q && FIRMWARE_SMA) begin
      cpu_operational_vls <= write_data[0+:8];
      cpu_vl_high_limit <= write_data[8+:8];
      cpu_neighbor_mtu <= write_data[16+:3];
      cpu_width_enabled <= write_data[20+:2];
      cpu_down_default <= write_data[24+:2];
      cpu_led <= write_data[28+:1];
    end
    if (rst) cpu_operational_vls <= '0;
    if (rst) cpu_vl_high_limit <= '0;
    if (rst) cpu_neighbor_mtu <= '0;
    if (rst) cpu_width_enabled <= '0;
    if (rst) cpu_down_default <= '0;
    if (rst) cpu_led <= '0;
  end

  // PROTECTION
  logic at_protection_q;
  always_ff @(posedge clk) at_protection_q <= address[11:2] == 10'h43 && !FIRMWARE_SMA;

  // M_KEY
  logic at_m_key_q;
  always_ff @(posedge clk) at_m_key_q <= address[11:3] == 9'h22 && !FIRMWARE_SMA;

  // GID_PREFIX
  logic at_gid_prefix_q;
  always_ff @(posedge clk) at_gid_prefix_q <= address[11:3] == 9'h23;
  always_ff @(posedge clk) begin
    if (writing && at_gid_prefix_q && FIRMWARE_SMA) begin
      for (int n = 0; n < 2; n++) begin
        if (address[2:2] == 1'(n)) cpu_gid_prefix[32*n+:32] <= write_data;
      end
    end
    if (rst) cpu_gid_prefix <= '0;
  end

  // SL_TO_VL
  logic at_sl_to_vl_q;
  always_ff @(posedge clk) at_sl_to_vl_q <= address[11:3] == 9'h24;
  always_ff @(posedge clk) begin
    if (writing && at_sl_to_vl_q && FIRMWARE_SMA) begin
      for (int n = 0; n < 2; n++) begin
        if (address[2:2] == 1'(n)) cpu_sl_to_vl[32*n+:32] <= write_data;
      end
    end
    if (rst) cpu_sl_to_vl <= '0;
  end

  // LOW_ARBITRATION
  logic at_low_arbitration_q;
  always_ff @(posedge clk) at_low_arbitration_q <= address[11:4] == 8'h14;
  always_ff @(posedge clk) write_low_arbitration <= writing && at_low_arbitration_q && FIRMWARE_SMA && !rst;

  // HIGH_ARBITRATION
  logic at_high_arbitration_q;
  always_ff @(posedge clk) at_high_arbitration_q <= address[11:4] == 8'h15;
  always_ff @(posedge clk) write_high_arbitration <= writing && at_high_arbitration_q && FIRMWARE_SMA && !rst;

  // GUIDS
  logic at_guids_q;
  always_ff @(posedge clk) at_guids_q <= address[11:6] == 6'h6 && !FIRMWARE_SMA;

  // P_KEYS
  logic at_p_keys_q;
  always_ff @(posedge clk) at_p_keys_q <= address[11:8] == 4'h2;
  always_ff @(posedge clk) begin
    if (writing && at_p_keys_q && FIRMWARE_SMA) begin
      for (int n = 0; n < 64; n++) begin
        if (address[7:2] == 6'(n)) cpu_p_keys[32*n+:32] <= write_data;
      end
    end
    if (rst) cpu_p_keys <= '0;
  end

  // TX_PACKETS
  logic at_tx_packets_q;
  always_ff @(posedge clk) at_tx_packets_q <= address[11:2] == 10'hC0;
  logic [31:0] tx_packets;
  always_ff @(posedge clk) tx_packets <= rst ? '0 : tx_packets + 32'(stat_tx_packets);

  // RX_DATA
  logic at_rx_data_q;
  always_ff @(posedge clk) at_rx_data_q <= address[11:2] == 10'hC1;
  logic [31:0] rx_data;
  always_ff @(posedge clk) rx_data <= rst ? '0 : rx_data + 32'(stat_rx_data);

  // RX_SMP
  logic at_rx_smp_q;
  always_ff @(posedge clk) at_rx_smp_q <= address[11:2] == 10'hC2;
  logic [15:0] rx_smp;
  always_ff @(posedge clk) rx_smp <= rst ? '0 : rx_smp + 16'(stat_rx_smp);

  // RX_PMA
  logic at_rx_pma_q;
  always_ff @(posedge clk) at_rx_pma_q <= address[11:2] == 10'hC3;
  logic [15:0] rx_pma;
  always_ff @(posedge clk) rx_pma <= rst ? '0 : rx_pma + 16'(stat_rx_pma);

  // RX_LINK_PACKET
  logic at_rx_link_packet_q;
  always_ff @(posedge clk) at_rx_link_packet_q <= address[11:2] == 10'hC4;
  logic [15:0] rx_link_packet;
  always_ff @(posedge clk) rx_link_packet <= rst ? '0 : rx_link_packet + 16'(stat_rx_link_packet);

  // LINK_RECOVERED
  logic at_link_recovered_q;
  always_ff @(posedge clk) at_link_recovered_q <= address[11:2] == 10'hC5;
  logic [15:0] link_recovered;
  always_ff @(posedge clk) link_recovered <= rst ? '0 : link_recovered + 16'(stat_link_recovered);

  // LINK_DOWNED
  logic at_link_downed_q;
  always_ff @(posedge clk) at_link_downed_q <= address[11:2] == 10'hC6;
  logic [15:0] link_downed;
  always_ff @(posedge clk) link_downed <= rst ? '0 : link_downed + 16'(stat_link_downed);

  // DROP_LINK_DOWN
  logic at_drop_link_down_q;
  always_ff @(posedge clk) at_drop_link_down_q <= address[11:2] == 10'hC7;
  logic [15:0] drop_link_down;
  always_ff @(posedge clk) drop_link_down <= rst ? '0 : drop_link_down + 16'(stat_drop_link_down);

  // DROP_BAD_END
  logic at_drop_bad_end_q;
  always_ff @(posedge clk) at_drop_bad_end_q <= address[11:2] == 10'hC8;
  logic [15:0] drop_bad_end;
  always_ff @(posedge clk) drop_bad_end <= rst ? '0 : drop_bad_end + 16'(stat_drop_bad_end);

  // DROP_VCRC
  logic at_drop_vcrc_q;
  always_ff @(posedge clk) at_drop_vcrc_q <= address[11:2] == 10'hC9;
  logic [15:0] drop_vcrc;
  always_ff @(posedge clk) drop_vcrc <= rst ? '0 : drop_vcrc + 16'(stat_drop_vcrc);

  // DROP_ICRC
  logic at_drop_icrc_q;
  always_ff @(posedge clk) at_drop_icrc_q <= address[11:2] == 10'hCA;
  logic [15:0] drop_icrc;
  always_ff @(posedge clk) drop_icrc <= rst ? '0 : drop_icrc + 16'(stat_drop_icrc);

  // DROP_LPCRC
  logic at_drop_lpcrc_q;
  always_ff @(posedge clk) at_drop_lpcrc_q <= address[11:2] == 10'hCB;
  logic [15:0] drop_lpcrc;
  always_ff @(posedge clk) drop_lpcrc <= rst ? '0 : drop_lpcrc + 16'(stat_drop_lpcrc);

  // DROP_LVER
  logic at_drop_lver_q;
  always_ff @(posedge clk) at_drop_lver_q <= address[11:2] == 10'hCC;
  logic [15:0] drop_lver;
  always_ff @(posedge clk) drop_lver <= rst ? '0 : drop_lver + 16'(stat_drop_lver);

  // DROP_OP
  logic at_drop_op_q;
  always_ff @(posedge clk) at_drop_op_q <= address[11:2] == 10'hCD;
  logic [15:0] drop_op;
  always_ff @(posedge clk) drop_op <= rst ? '0 : drop_op + 16'(stat_drop_op);

  // DROP_LENGTH
  logic at_drop_length_q;
  always_ff @(posedge clk) at_drop_length_q <= address[11:2] == 10'hCE;
  logic [15:0] drop_length;
  always_ff @(posedge clk) drop_length <= rst ? '0 : drop_length + 16'(stat_drop_length);

  // DROP_DLID
  logic at_drop_dlid_q;
  always_ff @(posedge clk) at_drop_dlid_q <= address[11:2] == 10'hCF;
  logic [15:0] drop_dlid;
  always_ff @(posedge clk) drop_dlid <= rst ? '0 : drop_dlid + 16'(stat_drop_dlid);

  // DROP_VL
  logic at_drop_vl_q;
  always_ff @(posedge clk) at_drop_vl_q <= address[11:2] == 10'hD0;
  logic [15:0] drop_vl;
  always_ff @(posedge clk) drop_vl <= rst ? '0 : drop_vl + 16'(stat_drop_vl);

  // DROP_VL15_LNH
  logic at_drop_vl15_lnh_q;
  always_ff @(posedge clk) at_drop_vl15_lnh_q <= address[11:2] == 10'hD1;
  logic [15:0] drop_vl15_lnh;
  always_ff @(posedge clk) drop_vl15_lnh <= rst ? '0 : drop_vl15_lnh + 16'(stat_drop_vl15_lnh);

  // DROP_NOT_SMP
  logic at_drop_not_smp_q;
  always_ff @(posedge clk) at_drop_not_smp_q <= address[11:2] == 10'hD2;
  logic [15:0] drop_not_smp;
  always_ff @(posedge clk) drop_not_smp <= rst ? '0 : drop_not_smp + 16'(stat_drop_not_smp);

  // DROP_ROUTE
  logic at_drop_route_q;
  always_ff @(posedge clk) at_drop_route_q <= address[11:2] == 10'hD3;
  logic [15:0] drop_route;
  always_ff @(posedge clk) drop_route <= rst ? '0 : drop_route + 16'(stat_drop_route);

  // DROP_METHOD
  logic at_drop_method_q;
  always_ff @(posedge clk) at_drop_method_q <= address[11:2] == 10'hD4;
  logic [15:0] drop_method;
  always_ff @(posedge clk) drop_method <= rst ? '0 : drop_method + 16'(stat_drop_method);

  // DROP_RAW
  logic at_drop_raw_q;
  always_ff @(posedge clk) at_drop_raw_q <= address[11:2] == 10'hD5;
  logic [15:0] drop_raw;
  always_ff @(posedge clk) drop_raw <= rst ? '0 : drop_raw + 16'(stat_drop_raw);

  // DROP_P_KEY
  logic at_drop_p_key_q;
  always_ff @(posedge clk) at_drop_p_key_q <= address[11:2] == 10'hD6;
  logic [15:0] drop_p_key;
  always_ff @(posedge clk) drop_p_key <= rst ? '0 : drop_p_key + 16'(stat_drop_p_key);

  // DROP_NOT_MAD
  logic at_drop_not_mad_q;
  always_ff @(posedge clk) at_drop_not_mad_q <= address[11:2] == 10'hD7;
  logic [15:0] drop_not_mad;
  always_ff @(posedge clk) drop_not_mad <= rst ? '0 : drop_not_mad + 16'(stat_drop_not_mad);

  // DROP_Q_KEY
  logic at_drop_q_key_q;
  always_ff @(posedge clk) at_drop_q_key_q <= address[11:2] == 10'hD8;
  logic [15:0] drop_q_key;
  always_ff @(posedge clk) drop_q_key <= rst ? '0 : drop_q_key + 16'(stat_drop_q_key);

  // DROP_VL15_FULL
  logic at_drop_vl15_full_q;
  always_ff @(posedge clk) at_drop_vl15_full_q <= address[11:2] == 10'hD9;
  logic [15:0] drop_vl15_full;
  always_ff @(posedge clk) drop_vl15_full <= rst ? '0 : drop_vl15_full + 16'(stat_drop_vl15_full);

  // DROP_PMA_FULL
  logic at_drop_pma_full_q;
  always_ff @(posedge clk) at_drop_pma_full_q <= address[11:2] == 10'hDA;
  logic [15:0] drop_pma_full;
  always_ff @(posedge clk) drop_pma_full <= rst ? '0 : drop_pma_full + 16'(stat_drop_pma_full);

  // DROP_OVERRUN
  logic at_drop_overrun_q;
  always_ff @(posedge clk) at_drop_overrun_q <= address[11:2] == 10'hDB;
  logic [15:0] drop_overrun;
  always_ff @(posedge clk) drop_overrun <= rst ? '0 : drop_overrun + 16'(stat_drop_overrun);

  // DROP_M_KEY
  logic at_drop_m_key_q;
  always_ff @(posedge clk) at_drop_m_key_q <= address[11:2] == 10'hDC;
  logic [15:0] drop_m_key;
  always_ff @(posedge clk) drop_m_key <= rst ? '0 : drop_m_key + 16'(stat_drop_m_key);

  // REFUSE_LENGTH
  logic at_refuse_length_q;
  always_ff @(posedge clk) at_refuse_length_q <= address[11:2] == 10'hDD;
  logic [15:0] refuse_length;
  always_ff @(posedge clk) refuse_length <= rst ? '0 : refuse_length + 16'(stat_refuse_length);

  // REFUSE_RAW
  logic at_refuse_raw_q;
  always_ff @(posedge clk) at_refuse_raw_q <= address[11:2] == 10'hDE;
  logic [15:0] refuse_raw;
  always_ff @(posedge clk) refuse_raw <= rst ? '0 : refuse_raw + 16'(stat_refuse_raw);

  // REFUSE_NOT_ACTIVE
  logic at_refuse_not_active_q;
  always_ff @(posedge clk) at_refuse_not_active_q <= address[11:2] == 10'hDF;
  logic [15:0] refuse_not_active;
  always_ff @(posedge clk) refuse_not_active <= rst ? '0 : refuse_not_active + 16'(stat_refuse_not_active);

  // REFUSE_VL
  logic at_refuse_vl_q;
  always_ff @(posedge clk) at_refuse_vl_q <= address[11:2] == 10'hE0;
  logic [15:0] refuse_vl;
  always_ff @(posedge clk) refuse_vl <= rst ? '0 : refuse_vl + 16'(stat_refuse_vl);

  // REFUSE_MTU
  logic at_refuse_mtu_q;
  always_ff @(posedge clk) at_refuse_mtu_q <= address[11:2] == 10'hE1;
  logic [15:0] refuse_mtu;
  always_ff @(posedge clk) refuse_mtu <= rst ? '0 : refuse_mtu + 16'(stat_refuse_mtu);

  // TX_FLUSHED
  logic at_tx_flushed_q;
  always_ff @(posedge clk) at_tx_flushed_q <= address[11:2] == 10'hE2;
  logic [15:0] tx_flushed;
  always_ff @(posedge clk) tx_flushed <= rst ? '0 : tx_flushed + 16'(stat_tx_flushed);

  // SMP_REQUEST
  logic at_smp_request_q;
  always_ff @(posedge clk) at_smp_request_q <= address[11:9] == 3'h2 && address[8:2] < 7'd71 && FIRMWARE_SMA;

  // SMP_REPLY
  logic at_smp_reply_q;
  always_ff @(posedge clk) at_smp_reply_q <= address[11:9] == 3'h3 && address[8:2] < 7'd71 && FIRMWARE_SMA;
  always_ff @(posedge clk) write_smp_reply <= writing && at_smp_reply_q && !rst;

  logic [31:0] control_word_q;
  logic [31:0] mailbox_word_q;
  logic [31:0] identity_word_q;
  logic [31:0] settings_word_q;
  logic [31:0] tables_word_q;
  logic [31:0] counters0_word_q;
  logic [31:0] counters1_word_q;
  logic [31:0] counters2_word_q;

  always_ff @(posedge clk) begin
    step_q <= rst ? '0 : {step_q[3:1], request && step_q == '0};
    error  <= !(write ? writable_q && whole_word : readable_q);
    readable_q <= at_id_q
        || at_build_q
        || at_control_q
        || at_capabilities_q
        || at_status_q
        || at_events_q
        || at_interrupt_enable_q
        || at_violation_q
        || at_node_guid_q
        || at_port_guid_q
        || at_system_image_guid_q
        || at_vendor_id_q
        || at_device_id_q
        || at_revision_q
        || at_description_q
        || at_address_q
        || at_manager_q
        || at_link_q
        || at_protection_q
        || at_m_key_q
        || at_gid_prefix_q
        || at_sl_to_vl_q
        || at_low_arbitration_q
        || at_high_arbitration_q
        || at_guids_q
        || at_p_keys_q
        || at_tx_packets_q
        || at_rx_data_q
        || at_rx_smp_q
        || at_rx_pma_q
        || at_rx_link_packet_q
        || at_link_recovered_q
        || at_link_downed_q
        || at_drop_link_down_q
        || at_drop_bad_end_q
        || at_drop_vcrc_q
        || at_drop_icrc_q
        || at_drop_lpcrc_q
        || at_drop_lver_q
        || at_drop_op_q
        || at_drop_length_q
        || at_drop_dlid_q
        || at_drop_vl_q
        || at_drop_vl15_lnh_q
        || at_drop_not_smp_q
        || at_drop_route_q
        || at_drop_method_q
        || at_drop_raw_q
        || at_drop_p_key_q
        || at_drop_not_mad_q
        || at_drop_q_key_q
        || at_drop_vl15_full_q
        || at_drop_pma_full_q
        || at_drop_overrun_q
        || at_drop_m_key_q
        || at_refuse_length_q
        || at_refuse_raw_q
        || at_refuse_not_active_q
        || at_refuse_vl_q
        || at_refuse_mtu_q
        || at_tx_flushed_q
        || at_smp_request_q;
    writable_q <= at_control_q
        || at_capabilities_q
        || at_events_q
        || at_interrupt_enable_q
        || at_mailbox_q
        || at_link_command_q
        || at_node_guid_q && !identity_valid
        || at_port_guid_q && !identity_valid
        || at_system_image_guid_q && !identity_valid
        || at_vendor_id_q && !identity_valid
        || at_device_id_q && !identity_valid
        || at_revision_q && !identity_valid
        || at_description_q && !identity_valid
        || at_address_q && FIRMWARE_SMA
        || at_manager_q && FIRMWARE_SMA
        || at_link_q && FIRMWARE_SMA
        || at_gid_prefix_q && FIRMWARE_SMA
        || at_sl_to_vl_q && FIRMWARE_SMA
        || at_low_arbitration_q && FIRMWARE_SMA
        || at_high_arbitration_q && FIRMWARE_SMA
        || at_p_keys_q && FIRMWARE_SMA
        || at_smp_reply_q;
    control_word_q <= (at_id_q ? 32'h4942_4701 : '0)
        | (at_build_q ? 32'(has_mailbox)
            | 32'(vl_cap) << 4
            | 32'(mtu_cap) << 8
            | 32'(widths) << 12
            | 32'(partition_cap) << 16 : '0)
        | (at_control_q ? 32'(identity_valid)
            | 32'(link_disable) << 1 : '0)
        | (at_capabilities_q ? 32'(capabilities) : '0)
        | (at_status_q ? 32'(port_state)
            | 32'(physical_state) << 4
            | 32'(training_state) << 8
            | 32'(link_4x) << 12
            | 32'(active_enable) << 13
            | 32'(in_reset) << 14
            | 32'(smp_waiting) << 16
            | 32'(reply_room) << 17
            | 32'(violation_waiting) << 18 : '0)
        | (at_events_q ? 32'(events) : '0)
        | (at_interrupt_enable_q ? 32'(interrupt_enable) : '0);
    mailbox_word_q <= (at_violation_q ? violation[{address[3:2], 5'd0}+:32] : '0)
        | (at_smp_request_q ? 32'(smp_request) : '0);
    identity_word_q <= (at_node_guid_q ? node_guid[{address[2:2], 5'd0}+:32] : '0)
        | (at_port_guid_q ? port_guid[{address[2:2], 5'd0}+:32] : '0)
        | (at_system_image_guid_q ? system_image_guid[{address[2:2], 5'd0}+:32] : '0)
        | (at_vendor_id_q ? 32'(vendor_id) : '0)
        | (at_device_id_q ? 32'(device_id) : '0)
        | (at_revision_q ? 32'(revision) : '0)
        | (at_description_q ? description[{address[5:2], 5'd0}+:32] : '0);
    settings_word_q <= (at_address_q ? 32'(lid)
            | 32'(lmc) << 16 : '0)
        | (at_manager_q ? 32'(master_sm_lid)
            | 32'(master_sm_sl) << 16
            | 32'(subnet_timeout) << 24 : '0)
        | (at_link_q ? 32'(operational_vls)
            | 32'(vl_high_limit) << 8
            | 32'(neighbor_mtu) << 16
            | 32'(width_enabled) << 20
            | 32'(down_default) << 24
            | 32'(led) << 28 : '0)
        | (at_protection_q ? 32'(lease_period)
            | 32'(protect_bits) << 16
            | 32'(trap_suppression) << 20
            | 32'(error_thresholds) << 24 : '0)
        | (at_m_key_q ? m_key[{address[2:2], 5'd0}+:32] : '0)
        | (at_gid_prefix_q ? gid_prefix[{address[2:2], 5'd0}+:32] : '0)
        | (at_sl_to_vl_q ? sl_to_vl[{address[2:2], 5'd0}+:32] : '0);
    tables_word_q <= (at_low_arbitration_q ? low_arbitration[{address[3:2], 5'd0}+:32] : '0)
        | (at_high_arbitration_q ? high_arbitration[{address[3:2], 5'd0}+:32] : '0)
        | (at_guids_q ? guids[{address[5:2], 5'd0}+:32] : '0)
        | (at_p_keys_q ? p_keys[{address[7:2], 5'd0}+:32] : '0);
    counters0_word_q <= (at_tx_packets_q ? 32'(tx_packets) : '0)
        | (at_rx_data_q ? 32'(rx_data) : '0)
        | (at_rx_smp_q ? 32'(rx_smp) : '0)
        | (at_rx_pma_q ? 32'(rx_pma) : '0)
        | (at_rx_link_packet_q ? 32'(rx_link_packet) : '0)
        | (at_link_recovered_q ? 32'(link_recovered) : '0)
        | (at_link_downed_q ? 32'(link_downed) : '0)
        | (at_drop_link_down_q ? 32'(drop_link_down) : '0)
        | (at_drop_bad_end_q ? 32'(drop_bad_end) : '0)
        | (at_drop_vcrc_q ? 32'(drop_vcrc) : '0)
        | (at_drop_icrc_q ? 32'(drop_icrc) : '0)
        | (at_drop_lpcrc_q ? 32'(drop_lpcrc) : '0);
    counters1_word_q <= (at_drop_lver_q ? 32'(drop_lver) : '0)
        | (at_drop_op_q ? 32'(drop_op) : '0)
        | (at_drop_length_q ? 32'(drop_length) : '0)
        | (at_drop_dlid_q ? 32'(drop_dlid) : '0)
        | (at_drop_vl_q ? 32'(drop_vl) : '0)
        | (at_drop_vl15_lnh_q ? 32'(drop_vl15_lnh) : '0)
        | (at_drop_not_smp_q ? 32'(drop_not_smp) : '0)
        | (at_drop_route_q ? 32'(drop_route) : '0)
        | (at_drop_method_q ? 32'(drop_method) : '0)
        | (at_drop_raw_q ? 32'(drop_raw) : '0)
        | (at_drop_p_key_q ? 32'(drop_p_key) : '0)
        | (at_drop_not_mad_q ? 32'(drop_not_mad) : '0);
    counters2_word_q <= (at_drop_q_key_q ? 32'(drop_q_key) : '0)
        | (at_drop_vl15_full_q ? 32'(drop_vl15_full) : '0)
        | (at_drop_pma_full_q ? 32'(drop_pma_full) : '0)
        | (at_drop_overrun_q ? 32'(drop_overrun) : '0)
        | (at_drop_m_key_q ? 32'(drop_m_key) : '0)
        | (at_refuse_length_q ? 32'(refuse_length) : '0)
        | (at_refuse_raw_q ? 32'(refuse_raw) : '0)
        | (at_refuse_not_active_q ? 32'(refuse_not_active) : '0)
        | (at_refuse_vl_q ? 32'(refuse_vl) : '0)
        | (at_refuse_mtu_q ? 32'(refuse_mtu) : '0)
        | (at_tx_flushed_q ? 32'(tx_flushed) : '0);
    read_data <= control_word_q
        | mailbox_word_q
        | identity_word_q
        | settings_word_q
        | tables_word_q
        | counters0_word_q
        | counters1_word_q
        | counters2_word_q;
  end

endmodule

`default_nettype wire
