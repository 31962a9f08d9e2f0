// Turns each received packet's verdict into exactly one pulse, and says which counter it feeds.
`default_nettype none

module ib_rx_status (
    input wire clk,
    input wire rst,

    input wire [4:0] verdict,
    input wire       smp_fits,
    input wire       pma_fits,
    input wire       data_fits,

    output logic rcv_error,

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
    output logic stat_drop_overrun
);

  logic [31:0] pulse_q;
  logic smp_fits_q, pma_fits_q, data_fits_q;

  always_ff @(posedge clk) begin
    pulse_q <= rst ? '0 : 32'd1 << verdict;
    {smp_fits_q, pma_fits_q, data_fits_q} <= {smp_fits, pma_fits, data_fits};
  end

  assign rcv_error = |pulse_q[ib_pkg::DROP_VL15_LNH:ib_pkg::DROP_VCRC] || stat_drop_overrun;

  assign stat_rx_smp         = pulse_q[ib_pkg::RX_SMP] && smp_fits_q;
  assign stat_drop_vl15_full = pulse_q[ib_pkg::RX_SMP] && !smp_fits_q;
  assign stat_rx_pma         = pulse_q[ib_pkg::RX_PMA] && pma_fits_q;
  assign stat_drop_pma_full  = pulse_q[ib_pkg::RX_PMA] && !pma_fits_q;
  assign stat_rx_data        = pulse_q[ib_pkg::RX_DATA] && data_fits_q;
  assign stat_drop_overrun   = pulse_q[ib_pkg::RX_DATA] && !data_fits_q;
  assign stat_rx_link_packet = pulse_q[ib_pkg::RX_LINK_PACKET];
  assign stat_drop_link_down = pulse_q[ib_pkg::DROP_LINK_DOWN];
  assign stat_drop_bad_end   = pulse_q[ib_pkg::DROP_BAD_END];
  assign stat_drop_vcrc      = pulse_q[ib_pkg::DROP_VCRC];
  assign stat_drop_icrc      = pulse_q[ib_pkg::DROP_ICRC];
  assign stat_drop_lpcrc     = pulse_q[ib_pkg::DROP_LPCRC];
  assign stat_drop_lver      = pulse_q[ib_pkg::DROP_LVER];
  assign stat_drop_op        = pulse_q[ib_pkg::DROP_OP];
  assign stat_drop_length    = pulse_q[ib_pkg::DROP_LENGTH];
  assign stat_drop_dlid      = pulse_q[ib_pkg::DROP_DLID];
  assign stat_drop_vl        = pulse_q[ib_pkg::DROP_VL];
  assign stat_drop_vl15_lnh  = pulse_q[ib_pkg::DROP_VL15_LNH];
  assign stat_drop_not_smp   = pulse_q[ib_pkg::DROP_NOT_SMP];
  assign stat_drop_route     = pulse_q[ib_pkg::DROP_ROUTE];
  assign stat_drop_method    = pulse_q[ib_pkg::DROP_METHOD];
  assign stat_drop_raw       = pulse_q[ib_pkg::DROP_RAW];
  assign stat_drop_p_key     = pulse_q[ib_pkg::DROP_P_KEY];
  assign stat_drop_not_mad   = pulse_q[ib_pkg::DROP_NOT_MAD];
  assign stat_drop_q_key     = pulse_q[ib_pkg::DROP_Q_KEY];

  logic unused_codes;
  assign unused_codes = ^{pulse_q[31:23], pulse_q[ib_pkg::NO_VERDICT]};

endmodule

`default_nettype wire
