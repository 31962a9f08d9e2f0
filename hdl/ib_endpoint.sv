// ibgold's reference endpoint: a one-port channel adapter, from the cable's packets to the user's.
// docs/rtl.md describes the ports and parameters. ib_symbol_endpoint adds a physical layer.
`default_nettype none

module ib_endpoint #(
    parameter int           DATA_W            = 64,    // 32 or 64
    parameter int           NUM_VLS           = 2,     // data VLs: 1, 2, 4 or 8
    parameter int           MTU               = 4096,  // 256, 512, 1024, 2048 or 4096
    parameter int           RX_BLOCKS         = 255,   // each VL's credits, in blocks of 64 bytes
    parameter int           FLOW_CONTROL      = 1,     // 0 for a bench with no link packets
    parameter logic [ 63:0] NODE_GUID         = 64'h0200_0000_0000_0001,
    parameter logic [ 63:0] PORT_GUID         = NODE_GUID,
    parameter logic [ 63:0] SYSTEM_IMAGE_GUID = 64'h0,
    parameter logic [ 23:0] VENDOR_ID         = 24'h02_0000,
    parameter logic [ 15:0] DEVICE_ID         = 16'h0,
    parameter logic [ 31:0] REVISION          = 32'h0,
    parameter int           PARTITION_CAP     = 8,     // 1 to 128
    parameter int           GUID_CAP          = 2,     // 1 to 8
    parameter logic [511:0] DESCRIPTION       = "ibgold endpoint",
    parameter int           CLOCK_HZ          = 125_000_000,
    parameter int           MANAGEMENT_SCALE  = 1,     // for simulation: with a scale of N, these
    parameter int           TRAINING_SCALE    = 1      // timers run N times faster
) (
    input wire clk,
    input wire rst,  // synchronous

    input  wire  link_up,
    output logic link_retrain,  // a pulse: the flow-control watchdog has expired

    // From the cable, LRH to VCRC. The cable cannot wait, so there is no tready.
    input wire [  DATA_W-1:0] s_axis_rx_tdata,
    input wire [DATA_W/8-1:0] s_axis_rx_tkeep,
    input wire                s_axis_rx_tvalid,
    input wire                s_axis_rx_tlast,
    input wire                s_axis_rx_link_packet,
    input wire                s_axis_rx_bad,

    // To the cable, LRH to VCRC. Append nothing to these packets.
    output logic [  DATA_W-1:0] m_axis_tx_tdata,
    output logic [DATA_W/8-1:0] m_axis_tx_tkeep,
    output logic                m_axis_tx_tvalid,
    input  wire                 m_axis_tx_tready,
    output logic                m_axis_tx_tlast,
    output logic                m_axis_tx_link_packet,

    // From the user's logic, LRH to pad: no CRCs.
    input  wire  [  DATA_W-1:0] s_axis_user_tdata,
    input  wire  [DATA_W/8-1:0] s_axis_user_tkeep,
    input  wire                 s_axis_user_tvalid,
    output logic                s_axis_user_tready,
    input  wire                 s_axis_user_tlast,

    // To the user's logic, LRH to pad: only packets that passed every check.
    output logic [  DATA_W-1:0] m_axis_user_tdata,
    output logic [DATA_W/8-1:0] m_axis_user_tkeep,
    output logic                m_axis_user_tvalid,
    input  wire                 m_axis_user_tready,
    output logic                m_axis_user_tlast,

    input  wire  [31:0] user_capabilities,  // bits 16, 19 and 20 of CapabilityMask
    output logic [ 3:0] port_state,
    output logic [15:0] lid,
    output logic        led,

    // Each packet received gives exactly one of these pulses,
    output logic stat_rx_smp,
    output logic stat_rx_pma,
    output logic stat_rx_data,
    output logic stat_rx_link_packet,
    output logic stat_drop_link_down,
    output logic stat_drop_bad_end,
    output logic stat_drop_vcrc,
    output logic stat_drop_icrc,
    output logic stat_drop_lpcrc,
    output logic stat_drop_lver,
    output logic stat_drop_op,
    output logic stat_drop_length,
    output logic stat_drop_dlid,
    output logic stat_drop_vl,
    output logic stat_drop_vl15_lnh,
    output logic stat_drop_not_smp,
    output logic stat_drop_route,
    output logic stat_drop_method,
    output logic stat_drop_raw,
    output logic stat_drop_p_key,
    output logic stat_drop_not_mad,
    output logic stat_drop_q_key,
    output logic stat_drop_vl15_full,
    output logic stat_drop_pma_full,
    output logic stat_drop_overrun,
    // and an SMP may give this one later.
    output logic stat_drop_m_key,

    // Each packet from the user's logic that is not sent gives one of these.
    output logic stat_refuse_length,
    output logic stat_refuse_raw,
    output logic stat_refuse_not_active,
    output logic stat_refuse_vl,
    output logic stat_refuse_mtu,
    output logic stat_tx_flushed
);

  logic [1:0] unused_width_enabled, unused_down_default, unused_command;

  ib_core #(
      .LANES(0), .DATA_W(DATA_W),
      .NUM_VLS(NUM_VLS), .MTU(MTU), .RX_BLOCKS(RX_BLOCKS), .FLOW_CONTROL(FLOW_CONTROL),
      .NODE_GUID(NODE_GUID), .PORT_GUID(PORT_GUID), .SYSTEM_IMAGE_GUID(SYSTEM_IMAGE_GUID),
      .VENDOR_ID(VENDOR_ID), .DEVICE_ID(DEVICE_ID), .REVISION(REVISION), .DESCRIPTION(DESCRIPTION),
      .PARTITION_CAP(PARTITION_CAP), .GUID_CAP(GUID_CAP), .CLOCK_HZ(CLOCK_HZ),
      .MANAGEMENT_SCALE(MANAGEMENT_SCALE), .TRAINING_SCALE(TRAINING_SCALE)
  ) u_core (
      .*, .phy_is_4x(1'b1), .phy_recovered(1'b0), .phy_failed(1'b0), .symbol_errors(4'd0),
      .withhold_credit(1'b0), .width_enabled(unused_width_enabled),
      .down_default(unused_down_default), .phy_command(unused_command)
  );

endmodule

`default_nettype wire
