// ibgold's reference endpoint: a one-port channel adapter, from the cable's packets to the SMA.
// This file only wires; docs/rtl.md describes the ports and parameters.
//
//   s_axis_rx -> ib_link_rx -> ib_smp_rx -> requests -> ib_sma -> replies -> ib_smp_tx
//                                                         |                      |
//                               ib_link_state <----- attributes   m_axis_tx <- ib_framer
module ib_endpoint #(
    parameter int           DATA_W            = 64,  // 32 or 64
    parameter logic [ 63:0] NODE_GUID         = 64'h0200_0000_0000_0001,
    parameter logic [ 63:0] PORT_GUID         = NODE_GUID,
    parameter logic [ 63:0] SYSTEM_IMAGE_GUID = 64'h0,
    parameter logic [ 23:0] VENDOR_ID         = 24'h02_0000,
    parameter logic [ 15:0] DEVICE_ID         = 16'h0,
    parameter logic [ 31:0] REVISION          = 32'h0,
    parameter int           PARTITION_CAP     = 8,   // 1 to 128
    parameter logic [511:0] DESCRIPTION       = "ibgold endpoint"
) (
    input logic clk,
    input logic rst,     // synchronous
    input logic link_up,

    // From the cable, LRH to VCRC. The cable cannot wait, so there is no tready.
    input logic [  DATA_W-1:0] s_axis_rx_tdata,
    input logic [DATA_W/8-1:0] s_axis_rx_tkeep,
    input logic                s_axis_rx_tvalid,
    input logic                s_axis_rx_tlast,

    // To the cable, LRH to VCRC. Append nothing to these packets.
    output logic [  DATA_W-1:0] m_axis_tx_tdata,
    output logic [DATA_W/8-1:0] m_axis_tx_tkeep,
    output logic                m_axis_tx_tvalid,
    input  logic                m_axis_tx_tready,
    output logic                m_axis_tx_tlast,

    output logic [ 3:0] port_state,
    output logic [15:0] lid,

    // Each packet received gives exactly one of these pulses.
    output logic stat_rx_smp,
    output logic stat_rx_data,
    output logic stat_drop_link_down,
    output logic stat_drop_vcrc,
    output logic stat_drop_icrc,
    output logic stat_drop_lver,
    output logic stat_drop_length,
    output logic stat_drop_dlid,
    output logic stat_drop_vl,
    output logic stat_drop_vl15_lnh,
    output logic stat_drop_not_smp,
    output logic stat_drop_route,
    output logic stat_drop_method,
    output logic stat_drop_vl15_full
);

  // Icarus 11 has no $error at elaboration, so a module that does not exist carries the message.
  if (DATA_W != 32 && DATA_W != 64) begin : g_bad_width
    DATA_W_must_be_32_or_64 u_error ();
  end
  if (PARTITION_CAP < 1 || PARTITION_CAP > 128) begin : g_bad_cap
    PARTITION_CAP_must_be_1_to_128 u_error ();
  end

  localparam logic [31:0] CAPABILITY_MASK = SYSTEM_IMAGE_GUID != '0 ? 32'd1 << 11 : 32'd0;

  // Receive

  logic [DATA_W-1:0] rx_data, queue_data;
  logic [6:0] queue_index;
  logic [2:0] lmc;
  logic rx_valid, rx_last, rx_smp, queue_full, queue_enable;

  ib_link_rx #(.DATA_W(DATA_W)) u_link_rx (
      .*,
      .s_tdata(s_axis_rx_tdata), .s_tkeep(s_axis_rx_tkeep),
      .s_tvalid(s_axis_rx_tvalid), .s_tlast(s_axis_rx_tlast),
      .m_data(rx_data), .m_valid(rx_valid), .m_last(rx_last), .m_smp(rx_smp)
  );

  ib_smp_rx #(.DATA_W(DATA_W)) u_smp_rx (
      .*,
      .data(rx_data), .valid(rx_valid), .last(rx_last), .smp(rx_smp),
      .full(queue_full), .wr_enable(queue_enable), .wr_index(queue_index), .wr_data(queue_data),
      .push(stat_rx_smp)
  );

  // Subnet management

  logic [31:0] request_data, reply_data, write_word;
  logic [31:0] node_info_word, description_word, port_info_word, p_keys_word;
  logic [15:0] block;
  logic [6:0] request_index, reply_index;
  logic [3:0] read_index, write_index, set_state, set_physical_state, physical_state;
  logic request_empty, request_pop, reply_full, reply_enable, reply_push;
  logic new_request, write_port_info, write_p_keys, port_info_refused, block_exists;
  logic set, set_refused;

  // OpenSM keeps up to four SMPs on the wire.
  ib_smp_buffer #(.WR_W(DATA_W), .RD_W(32), .SLOTS(4)) u_requests (
      .clk, .rst,
      .full(queue_full), .wr_enable(queue_enable), .wr_index(queue_index), .wr_data(queue_data),
      .push(stat_rx_smp),
      .empty(request_empty), .rd_enable(1'b1), .rd_index(request_index), .rd_data(request_data),
      .pop(request_pop)
  );

  ib_sma u_sma (.*, .port_down(port_state == ib_pkg::PORT_DOWN));

  ib_node_info #(
      .NODE_GUID(NODE_GUID), .PORT_GUID(PORT_GUID), .SYSTEM_IMAGE_GUID(SYSTEM_IMAGE_GUID),
      .VENDOR_ID(VENDOR_ID), .DEVICE_ID(DEVICE_ID), .REVISION(REVISION),
      .PARTITION_CAP(PARTITION_CAP), .DESCRIPTION(DESCRIPTION)
  ) u_node_info (.*);

  ib_port_info #(.CAPABILITY_MASK(CAPABILITY_MASK)) u_port_info (
      .*, .write(write_port_info), .refused(port_info_refused), .read_word(port_info_word)
  );

  ib_p_key_table #(.PARTITION_CAP(PARTITION_CAP)) u_p_key_table (
      .*, .write(write_p_keys), .read_word(p_keys_word)
  );

  ib_link_state u_link_state (.*, .data_received(stat_rx_data));

  // Transmit

  logic [DATA_W-1:0] send_data, body_data;
  logic [DATA_W/8-1:0] body_keep;
  logic [6:0] send_index;
  logic send_empty, send_enable, send_pop, body_valid, body_ready, body_last;

  ib_smp_buffer #(.WR_W(32), .RD_W(DATA_W), .SLOTS(2)) u_replies (
      .clk, .rst,
      .full(reply_full), .wr_enable(reply_enable), .wr_index(reply_index), .wr_data(reply_data),
      .push(reply_push),
      .empty(send_empty), .rd_enable(send_enable), .rd_index(send_index), .rd_data(send_data),
      .pop(send_pop)
  );

  ib_smp_tx #(.DATA_W(DATA_W)) u_smp_tx (
      .clk, .rst,
      .empty(send_empty), .rd_enable(send_enable), .rd_index(send_index), .rd_data(send_data),
      .pop(send_pop),
      .m_tdata(body_data), .m_tkeep(body_keep),
      .m_tvalid(body_valid), .m_tready(body_ready), .m_tlast(body_last)
  );

  ib_framer #(.DATA_W(DATA_W)) u_framer (
      .clk, .rst,
      .s_tdata(body_data), .s_tkeep(body_keep),
      .s_tvalid(body_valid), .s_tready(body_ready), .s_tlast(body_last),
      .m_tdata(m_axis_tx_tdata), .m_tkeep(m_axis_tx_tkeep),
      .m_tvalid(m_axis_tx_tvalid), .m_tready(m_axis_tx_tready), .m_tlast(m_axis_tx_tlast)
  );

endmodule
