// A port without its SMA: the link layer, the queues and the PMA. This file only wires.
//
//                                       +-> ib_rx_buffer -> m_axis_user
//   s_axis_rx -> ib_link_rx -> ib_qp_rx +-> (the SMA) ------------------------------+
//                                       +-> ib_pma -+                               |
//                                      s_axis_user -+-> ib_tx_check -> ib_tx_buffer +
//                                                                                   |
//   m_axis_tx <- ib_framer <- ib_scheduler <- (ib_flow_control, ib_arbiter) <-------+
`default_nettype none

module ib_port #(
    parameter int LANES = 0,  // of the physical layer; 0 for one that only says `link_up`
    parameter int DATA_W = 64, NUM_VLS = 2, MTU = 4096, RX_BLOCKS = 255, FLOW_CONTROL = 1,
    parameter int PARTITION_CAP = 8, GUID_CAP = 2,
    parameter int CLOCK_HZ = 125_000_000, MANAGEMENT_SCALE = 1, TRAINING_SCALE = 1
) (
    input wire clk,
    input wire rst,

    // To and from the physical layer
    input  wire        link_up,
    output logic       link_retrain,
    input  wire        phy_recovered,
    input  wire        phy_failed,
    input  wire  [3:0] symbol_errors,
    input  wire        withhold_credit,
    output logic [1:0] phy_command,

    // To and from the SMA: its queues of requests and of replies,
    output logic        request_empty,
    input  wire  [ 6:0] request_index,
    output logic [31:0] request_data,
    input  wire         request_pop,
    output logic        reply_full,
    output logic        replies_empty,
    input  wire         reply_enable,
    input  wire  [ 6:0] reply_index,
    input  wire  [31:0] reply_data,
    input  wire         reply_push,

    // the link's state,
    output logic [3:0] port_state, physical_state,
    output logic       active_enable,
    input  wire        set,
    input  wire  [3:0] set_state, set_physical_state,
    output logic       set_refused,

    // the settings that the link obeys,
    input  wire  [                15:0] lid,
    input  wire  [                 2:0] lmc, neighbor_mtu,
    input  wire  [                 1:0] down_default,
    input  wire  [                 7:0] operational_vls, vl_high_limit,
    input  wire  [                63:0] sl_to_vl,
    input  wire  [16*PARTITION_CAP-1:0] p_keys,

    // the arbitration tables,
    input  wire          write_low, write_high,
    input  wire  [  3:0] write_index, read_index,
    input  wire  [ 31:0] write_word,
    output logic [ 31:0] low_word, high_word,
    output logic [127:0] low_arbitration, high_arbitration,

    // and events.
    output logic         tick, bad_p_key, bad_q_key,
    output logic [159:0] key_details,
    output logic         sent, link_recovered, link_downed,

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

    output logic stat_rx_smp, stat_rx_pma, stat_rx_data, stat_rx_link_packet, stat_drop_link_down,
        stat_drop_bad_end, stat_drop_vcrc, stat_drop_icrc, stat_drop_lpcrc, stat_drop_lver,
        stat_drop_op, stat_drop_length, stat_drop_dlid, stat_drop_vl, stat_drop_vl15_lnh,
        stat_drop_not_smp, stat_drop_route, stat_drop_method, stat_drop_raw, stat_drop_p_key,
        stat_drop_not_mad, stat_drop_q_key, stat_drop_vl15_full, stat_drop_pma_full,
        stat_drop_overrun, stat_refuse_length, stat_refuse_raw,
        stat_refuse_not_active, stat_refuse_vl, stat_refuse_mtu, stat_tx_flushed
);

  ib_check_parameters #(
      .DATA_W(DATA_W), .NUM_VLS(NUM_VLS), .MTU(MTU), .RX_BLOCKS(RX_BLOCKS),
      .PARTITION_CAP(PARTITION_CAP), .GUID_CAP(GUID_CAP), .CLOCK_HZ(CLOCK_HZ),
      .MANAGEMENT_SCALE(MANAGEMENT_SCALE), .TRAINING_SCALE(TRAINING_SCALE)
  ) u_check_parameters ();

  // The link's state

  logic [4:0] link_verdict, rx_verdict;
  logic link_usable, active, rx_op_init, rx_op_normal, recovered, downed;

  assign {link_recovered, link_downed} = LANES == 0 ? {recovered, downed} : {phy_recovered, phy_failed};

  // 4.096 us is the unit of SubnetTimeout, and 1024 symbol times.
  ib_timer #(.CLOCKS(ib_pkg::clocks(CLOCK_HZ, 4096, 1000))) u_tick (.clk, .run(!rst), .expired(tick));

  ib_link_state #(
      .FLOW_CONTROL(FLOW_CONTROL != 0), .DEFER_CLOCKS(ib_pkg::clocks(CLOCK_HZ, 10_000, TRAINING_SCALE))
  ) u_link_state (
      .clk, .rst, .link_up, .recovery_failed(phy_failed),
      .data_received(link_verdict == ib_pkg::RX_DATA), .rx_op_init, .rx_op_normal, .set, .set_state,
      .set_physical_state, .set_refused, .port_state, .physical_state, .link_usable, .active,
      .active_enable, .recovered, .downed
  );

  // Receive

  logic [DATA_W-1:0] link_data, rx_data;
  logic [31:0] rx_first_word;
  logic [15:0] rx_dlid;
  logic [10:0] rx_pkt_len;
  logic [3:0] rx_vl;
  logic [12*NUM_VLS-1:0] free;
  logic [7:0] released_blocks;
  logic [2:0] released_vl;
  logic link_valid, link_last, rx_valid, rx_last, rx_passed, released, rcv_error;
  logic for_user, smp_fits, pma_fits, data_fits;

  assign for_user  = rx_verdict == ib_pkg::RX_DATA;
  assign bad_p_key = rx_verdict == ib_pkg::DROP_P_KEY;
  assign bad_q_key = rx_verdict == ib_pkg::DROP_Q_KEY;

  ib_link_rx #(.DATA_W(DATA_W), .MTU(MTU)) u_link_rx (
      .clk, .rst, .s_tdata(s_axis_rx_tdata), .s_tkeep(s_axis_rx_tkeep), .s_tvalid(s_axis_rx_tvalid),
      .s_tlast(s_axis_rx_tlast), .s_link_packet(s_axis_rx_link_packet), .s_bad(s_axis_rx_bad),
      .link_usable, .port_state, .operational_vls, .lid, .lmc, .m_data(link_data),
      .m_valid(link_valid), .m_last(link_last), .m_verdict(link_verdict)
  );

  ib_qp_rx #(.DATA_W(DATA_W), .PARTITION_CAP(PARTITION_CAP)) u_qp_rx (
      .clk, .rst, .data(link_data), .valid(link_valid), .last(link_last), .verdict(link_verdict),
      .p_keys, .m_data(rx_data), .m_valid(rx_valid), .m_last(rx_last), .m_verdict(rx_verdict),
      .m_passed(rx_passed), .m_violation(key_details), .m_vl(rx_vl), .m_dlid(rx_dlid),
      .m_pkt_len(rx_pkt_len), .m_first_word(rx_first_word)
  );

  ib_rx_buffer #(.DATA_W(DATA_W), .NUM_VLS(NUM_VLS), .RX_BLOCKS(RX_BLOCKS)) u_rx_buffer (
      .clk, .rst, .s_data(rx_data), .s_valid(rx_valid), .s_last(rx_last), .s_vl(rx_vl),
      .s_pkt_len(rx_pkt_len), .s_accept(for_user), .fits(data_fits), .free, .released, .released_vl,
      .released_blocks, .m_tdata(m_axis_user_tdata), .m_tkeep(m_axis_user_tkeep),
      .m_tvalid(m_axis_user_tvalid), .m_tready(m_axis_user_tready), .m_tlast(m_axis_user_tlast)
  );

  ib_rx_status u_rx_status (
      .clk, .rst, .verdict(rx_verdict), .smp_fits, .pma_fits, .data_fits, .rcv_error, .stat_rx_smp,
      .stat_rx_pma, .stat_rx_data, .stat_rx_link_packet, .stat_drop_link_down, .stat_drop_bad_end,
      .stat_drop_vcrc, .stat_drop_icrc, .stat_drop_lpcrc, .stat_drop_lver, .stat_drop_op,
      .stat_drop_length, .stat_drop_dlid, .stat_drop_vl, .stat_drop_vl15_lnh, .stat_drop_not_smp,
      .stat_drop_route, .stat_drop_method, .stat_drop_raw, .stat_drop_p_key, .stat_drop_not_mad,
      .stat_drop_q_key, .stat_drop_vl15_full, .stat_drop_pma_full, .stat_drop_overrun
  );

  // Subnet management

  logic [DATA_W-1:0] smp_data;
  logic [6:0] smp_index;
  logic smp_pop, advance;

  // OpenSM keeps up to four SMPs on the wire.
  ib_mad_queue #(.DATA_W(DATA_W), .SLOTS(4)) u_smp_requests (
      .clk, .rst,
      .s_data(rx_data), .s_valid(rx_valid), .s_last(rx_last),
      .s_accept(rx_verdict == ib_pkg::RX_SMP), .fits(smp_fits),
      .empty(request_empty), .index(request_index), .data(request_data), .pop(request_pop)
  );

  ib_mad_buffer #(.WR_W(32), .RD_W(DATA_W), .SLOTS(2)) u_smp_replies (
      .clk, .rst,
      .full(reply_full), .wr_enable(reply_enable), .wr_index(reply_index), .wr_data(reply_data),
      .push(reply_push),
      .empty(replies_empty), .rd_enable(advance), .rd_index(smp_index), .rd_data(smp_data), .pop(smp_pop)
  );

  ib_link_command u_link_command (
      .clk, .rst, .set, .set_state, .set_physical_state, .down_default, .reply_push,
      .sending(!replies_empty || m_axis_tx_tvalid), .command(phy_command)
  );

  // Performance management

  logic [DATA_W-1:0] pma_tdata;
  logic [DATA_W/8-1:0] pma_tkeep;
  logic [31:0] query_data, counters_word;
  logic [15:0] clear;
  logic [10:0] sent_pkt_len;
  logic [7:0] clear_extended;
  logic [6:0] query_index;
  logic [4:0] counter_index;
  logic query_empty, query_pop, pma_tvalid, pma_tready, pma_tlast, extended;
  logic sent_multicast, refused;

  ib_mad_queue #(.DATA_W(DATA_W), .SLOTS(4)) u_pma_requests (
      .clk, .rst,
      .s_data(rx_data), .s_valid(rx_valid), .s_last(rx_last),
      .s_accept(rx_verdict == ib_pkg::RX_PMA), .fits(pma_fits),
      .empty(query_empty), .index(query_index), .data(query_data), .pop(query_pop)
  );

  ib_pma #(.DATA_W(DATA_W), .PARTITION_CAP(PARTITION_CAP)) u_pma (
      .clk, .rst, .p_keys, .request_empty(query_empty), .request_index(query_index),
      .request_data(query_data), .request_pop(query_pop), .clear, .clear_extended, .extended,
      .read_index(counter_index), .counters_word, .m_tdata(pma_tdata), .m_tkeep(pma_tkeep),
      .m_tvalid(pma_tvalid), .m_tready(pma_tready), .m_tlast(pma_tlast)
  );

  ib_port_counters u_counters (
      .clk, .rst, .symbol_errors, .link_recovered, .link_downed, .rcv_error,
      .rcv_bad_end(stat_drop_bad_end), .vl15_dropped(stat_drop_vl15_full),
      .xmit_discards({refused && stat_tx_flushed, refused != stat_tx_flushed}),
      .packet({rx_passed, sent}), .multicast({ib_pkg::is_multicast(rx_dlid), sent_multicast}),
      .pkt_len({rx_pkt_len, sent_pkt_len}), .clear, .clear_extended, .extended,
      .read_index(counter_index), .read_word(counters_word)
  );

  // Transmit

  logic [DATA_W-1:0] checked_data, vl_data, body_data;
  logic [DATA_W/8-1:0] body_keep;
  logic [12*NUM_VLS-1:0] heads;
  logic [NUM_VLS-1:0] head_valid, ready, choice, taken, reading;
  logic [31:0] update_word;
  logic [11:0] checked_head;
  logic [2:0] checked_vl;
  logic checked_advance, checked_write, checked_last, checked_good, take, update_due, update_taken;
  logic body_valid, body_ready, body_last, body_link_packet;

  ib_tx_check #(.DATA_W(DATA_W), .MTU(MTU)) u_tx_check (
      .clk, .rst, .user_tdata(s_axis_user_tdata), .user_tkeep(s_axis_user_tkeep),
      .user_tvalid(s_axis_user_tvalid), .user_tready(s_axis_user_tready),
      .user_tlast(s_axis_user_tlast), .pma_tdata, .pma_tkeep, .pma_tvalid, .pma_tready, .pma_tlast,
      .active, .operational_vls, .sl_to_vl, .neighbor_mtu, .advance(checked_advance),
      .m_data(checked_data), .m_vl(checked_vl), .m_write(checked_write), .m_last(checked_last),
      .m_good(checked_good), .m_head(checked_head), .refused, .stat_refuse_length, .stat_refuse_raw,
      .stat_refuse_not_active, .stat_refuse_vl, .stat_refuse_mtu
  );

  ib_tx_buffer #(.DATA_W(DATA_W), .NUM_VLS(NUM_VLS), .MTU(MTU)) u_tx_buffer (
      .clk, .rst, .s_advance(checked_advance), .s_data(checked_data), .s_vl(checked_vl),
      .s_write(checked_write), .s_last(checked_last), .s_good(checked_good), .s_head(checked_head),
      .active, .flushed(stat_tx_flushed), .head_valid, .heads, .taken, .reading, .advance,
      .read_data(vl_data)
  );

  ib_flow_control #(
      .FLOW_CONTROL(FLOW_CONTROL != 0), .NUM_VLS(NUM_VLS), .RX_BLOCKS(RX_BLOCKS)
  ) u_flow_control (
      .clk, .rst, .tick, .port_state, .link_usable, .active_enable,
      .operational(operational_vls[NUM_VLS-1:0]), .withhold_credit, .rx_vl, .rx_pkt_len,
      .rx_first_word, .rx_link_packet(rx_verdict == ib_pkg::RX_LINK_PACKET),
      .rx_arrived(rx_passed && (data_fits || !for_user)), .rx_stored(for_user && data_fits),
      .released, .released_vl, .released_blocks, .free, .head_valid, .heads, .spend(taken), .ready,
      .update_due, .update_word, .update_taken, .rx_op_init, .rx_op_normal, .retrain(link_retrain)
  );

  ib_arbiter #(.NUM_VLS(NUM_VLS)) u_arbiter (
      .clk, .rst, .write_low, .write_high, .write_index, .write_word, .read_index, .low_word,
      .high_word, .vl_high_limit, .low_arbitration, .high_arbitration, .ready, .choice, .take,
      .taken_blocks(ib_pkg::blocks(sent_pkt_len))
  );

  ib_scheduler #(.DATA_W(DATA_W), .NUM_VLS(NUM_VLS)) u_scheduler (
      .clk, .rst, .deferred(active && !link_usable), .active, .advance, .smp_empty(replies_empty),
      .smp_index, .smp_data, .smp_pop, .update_due, .update_taken, .update_word, .choice, .heads,
      .take, .taken, .reading, .vl_data, .sent, .sent_multicast, .sent_pkt_len, .m_tdata(body_data),
      .m_tkeep(body_keep), .m_tvalid(body_valid), .m_tready(body_ready), .m_tlast(body_last),
      .m_link_packet(body_link_packet)
  );

  ib_framer #(.DATA_W(DATA_W)) u_framer (
      .clk, .rst,
      .s_tdata(body_data), .s_tkeep(body_keep), .s_tvalid(body_valid), .s_tready(body_ready),
      .s_tlast(body_last), .s_link_packet(body_link_packet),
      .m_tdata(m_axis_tx_tdata), .m_tkeep(m_axis_tx_tkeep), .m_tvalid(m_axis_tx_tvalid),
      .m_tready(m_axis_tx_tready), .m_tlast(m_axis_tx_tlast), .m_link_packet(m_axis_tx_link_packet)
  );

endmodule

`default_nettype wire
