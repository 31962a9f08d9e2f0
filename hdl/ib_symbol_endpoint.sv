// The reference endpoint with its physical layer: from a transceiver's symbols to the user's port.
// This file only wires; docs/transceiver.md describes the ports and parameters.
`default_nettype none

module ib_symbol_endpoint #(
    parameter int           LANES             = 4,     // 1 or 4; a 4x port also trains at 1x
    parameter int           NUM_VLS           = 2,     // data VLs: 1, 2, 4 or 8
    parameter int           MTU               = 4096,  // 256, 512, 1024, 2048 or 4096
    parameter int           RX_BLOCKS         = 255,   // each VL's credits, in blocks of 64 bytes
    parameter logic [ 63:0] NODE_GUID         = 64'h0200_0000_0000_0001,
    parameter logic [ 63:0] PORT_GUID         = NODE_GUID,
    parameter logic [ 63:0] SYSTEM_IMAGE_GUID = 64'h0,
    parameter logic [ 23:0] VENDOR_ID         = 24'h02_0000,
    parameter logic [ 15:0] DEVICE_ID         = 16'h0,
    parameter logic [ 31:0] REVISION          = 32'h0,
    parameter int           PARTITION_CAP     = 8,     // 1 to 128
    parameter int           GUID_CAP          = 2,     // 1 to 8
    parameter logic [511:0] DESCRIPTION       = "ibgold endpoint",
    parameter int           MANAGEMENT_SCALE  = 1,     // for simulation: with a scale of N, these
    parameter int           TRAINING_SCALE    = 1      // timers run N times faster
) (
    input wire clk,  // 125 MHz: two symbols a lane
    input wire rst,  // synchronous

    // The transceiver's parallel port. Lane 0 is lowest, and so is each lane's earlier symbol.
    input  wire  [16*LANES-1:0] rx_data,
    input  wire  [ 2*LANES-1:0] rx_k,
    input  wire  [ 2*LANES-1:0] rx_error,  // not in the table, or of the wrong disparity
    input  wire  [   LANES-1:0] rx_quiet,  // no signal, or no lock
    output logic [16*LANES-1:0] tx_data,
    output logic [ 2*LANES-1:0] tx_k,
    output logic [   LANES-1:0] tx_quiet,  // electrical idle

    output logic [3:0] training_state,  // see ib_training
    output logic       link_up,
    output logic       link_4x,

    // From the user's logic, LRH to pad: no CRCs.
    input  wire  [63:0] s_axis_user_tdata,
    input  wire  [ 7:0] s_axis_user_tkeep,
    input  wire         s_axis_user_tvalid,
    output logic        s_axis_user_tready,
    input  wire         s_axis_user_tlast,

    // To the user's logic, LRH to pad: only packets that passed every check.
    output logic [63:0] m_axis_user_tdata,
    output logic [ 7:0] m_axis_user_tkeep,
    output logic        m_axis_user_tvalid,
    input  wire         m_axis_user_tready,
    output logic        m_axis_user_tlast,

    input  wire  [31:0] user_capabilities,  // bits 16, 19 and 20 of CapabilityMask
    output logic [ 3:0] port_state,
    output logic [15:0] lid,
    output logic        led,

    // As on ib_endpoint: a pulse for each packet received, and for each of the user's not sent
    output logic stat_rx_smp, stat_rx_pma, stat_rx_data, stat_rx_link_packet, stat_drop_link_down,
        stat_drop_bad_end, stat_drop_vcrc, stat_drop_icrc, stat_drop_lpcrc, stat_drop_lver,
        stat_drop_op, stat_drop_length, stat_drop_dlid, stat_drop_vl, stat_drop_vl15_lnh,
        stat_drop_not_smp, stat_drop_route, stat_drop_method, stat_drop_raw, stat_drop_p_key,
        stat_drop_not_mad, stat_drop_q_key, stat_drop_vl15_full, stat_drop_pma_full,
        stat_drop_overrun, stat_drop_m_key, stat_refuse_length, stat_refuse_raw,
        stat_refuse_not_active, stat_refuse_vl, stat_refuse_mtu, stat_tx_flushed
);

  localparam int CLOCK_HZ = 125_000_000;

  generate
    if (LANES != 1 && LANES != 4) begin : g_lanes
      LANES_must_be_1_or_4 u_error ();
    end
    if (TRAINING_SCALE < 1 || TRAINING_SCALE > 10_000) begin : g_training
      TRAINING_SCALE_must_be_1_to_10000 u_error ();
    end
  endgenerate

  logic [63:0] rx_tdata, tx_tdata;
  logic [7:0] rx_tkeep, tx_tkeep;
  logic [3:0] symbol_errors;
  logic [1:0] width_enabled, down_default, command;
  logic rx_tvalid, rx_tlast, rx_link_packet, rx_bad, tx_tvalid, tx_tready, tx_tlast, tx_link_packet;
  logic withhold_credit, retrain, recovered, failed;

  ib_phy #(
      .LANES(LANES), .CREDITS(NUM_VLS * RX_BLOCKS), .CLOCK_HZ(CLOCK_HZ), .TRAINING_SCALE(TRAINING_SCALE)
  ) u_phy (
      .*, .state(training_state), .is_4x(link_4x), .flush(port_state == ib_pkg::PORT_DOWN),
      .m_axis_rx_tdata(rx_tdata), .m_axis_rx_tkeep(rx_tkeep), .m_axis_rx_tvalid(rx_tvalid),
      .m_axis_rx_tlast(rx_tlast), .m_axis_rx_link_packet(rx_link_packet), .m_axis_rx_bad(rx_bad),
      .s_axis_tx_tdata(tx_tdata), .s_axis_tx_tkeep(tx_tkeep), .s_axis_tx_tvalid(tx_tvalid),
      .s_axis_tx_tready(tx_tready), .s_axis_tx_tlast(tx_tlast), .s_axis_tx_link_packet(tx_link_packet)
  );

  // ActDefer needs no scale here: recovery always succeeds or fails before its 10 ms are up.
  ib_core #(
      .LANES(LANES), .DATA_W(64),
      .NUM_VLS(NUM_VLS), .MTU(MTU), .RX_BLOCKS(RX_BLOCKS), .FLOW_CONTROL(1),
      .NODE_GUID(NODE_GUID), .PORT_GUID(PORT_GUID), .SYSTEM_IMAGE_GUID(SYSTEM_IMAGE_GUID),
      .VENDOR_ID(VENDOR_ID), .DEVICE_ID(DEVICE_ID), .REVISION(REVISION), .DESCRIPTION(DESCRIPTION),
      .PARTITION_CAP(PARTITION_CAP), .GUID_CAP(GUID_CAP), .CLOCK_HZ(CLOCK_HZ),
      .MANAGEMENT_SCALE(MANAGEMENT_SCALE), .TRAINING_SCALE(1)
  ) u_core (
      .*, .link_retrain(retrain), .phy_command(command),
      .phy_is_4x(link_4x), .phy_recovered(recovered), .phy_failed(failed),
      .s_axis_rx_tdata(rx_tdata), .s_axis_rx_tkeep(rx_tkeep), .s_axis_rx_tvalid(rx_tvalid),
      .s_axis_rx_tlast(rx_tlast), .s_axis_rx_link_packet(rx_link_packet), .s_axis_rx_bad(rx_bad),
      .m_axis_tx_tdata(tx_tdata), .m_axis_tx_tkeep(tx_tkeep), .m_axis_tx_tvalid(tx_tvalid),
      .m_axis_tx_tready(tx_tready), .m_axis_tx_tlast(tx_tlast), .m_axis_tx_link_packet(tx_link_packet)
  );

endmodule

`default_nettype wire
