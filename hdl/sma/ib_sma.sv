// The Subnet Management Agent: its attributes, its keys and its traps. This file mostly wires.
`default_nettype none

module ib_sma #(
    parameter int PARTITION_CAP    = 8,
    parameter int GUID_CAP         = 2,
    parameter int NUM_VLS          = 2,
    parameter int MTU              = 4096,
    parameter int LANES            = 4,
    parameter int CLOCK_HZ         = 125_000_000,
    parameter int MANAGEMENT_SCALE = 1
) (
    input wire clk,
    input wire rst,
    input wire tick,

    // These must not change while the link is up.
    input wire [ 63:0] node_guid,
    input wire [ 63:0] port_guid,
    input wire [ 63:0] system_image_guid,
    input wire [ 23:0] vendor_id,
    input wire [ 15:0] device_id,
    input wire [ 31:0] revision,
    input wire [511:0] description,  // its first byte lowest

    input  wire         request_empty,
    output logic [ 6:0] request_index,
    input  wire  [31:0] request_data,
    output logic        request_pop,

    input  wire         reply_full,
    input  wire         replies_empty,
    output logic        reply_enable,
    output logic [ 6:0] reply_index,
    output logic [31:0] reply_data,
    output logic        reply_push,

    // To and from ib_link_state
    input  wire  [3:0] port_state,
    input  wire  [3:0] physical_state,
    output logic       set,
    output logic [3:0] set_state,
    output logic [3:0] set_physical_state,
    input  wire        set_refused,

    // To and from the physical layer
    input  wire        phy_is_4x,
    output logic [1:0] width_enabled,
    output logic [1:0] down_default,

    // To and from ib_arbiter, which holds its own tables
    output logic        write_low,
    output logic        write_high,
    output logic [ 3:0] write_index,
    output logic [31:0] write_word,
    output logic [ 3:0] read_index,
    input  wire  [31:0] low_word,
    input  wire  [31:0] high_word,

    input  wire  [ 31:0] user_capabilities,
    input  wire          bad_p_key,
    input  wire          bad_q_key,
    input  wire  [159:0] key_details,
    output logic         bad_m_key,

    // What the link obeys,
    output logic [                15:0] lid,
    output logic [                 2:0] lmc,
    output logic [                 2:0] neighbor_mtu,
    output logic [                 7:0] operational_vls,
    output logic [                 7:0] vl_high_limit,
    output logic [                63:0] sl_to_vl,
    output logic [16*PARTITION_CAP-1:0] p_keys,

    // and the rest of what the subnet manager has set
    output logic [511:0] guids,
    output logic [ 63:0] gid_prefix,
    output logic [ 63:0] m_key,
    output logic [ 15:0] lease_period,
    output logic [  1:0] protect_bits,
    output logic [ 15:0] master_sm_lid,
    output logic [  3:0] master_sm_sl,
    output logic [  4:0] subnet_timeout,
    output logic [  1:0] trap_suppression,
    output logic [  7:0] error_thresholds,
    output logic         led
);

  // Traps, SL mapping, LedInfo, trap 144, multicast P_Key trap suppression
  localparam logic [31:0] OWN_CAPABILITIES = 32'd1 << 3 | 32'd1 << 6 | 32'd1 << 9 | 32'd1 << 22
      | 32'd1 << 29;
  localparam logic [31:0] HAS_SYSTEM_IMAGE_GUID = 32'd1 << 11;
  // The agents that the user's logic may add on QP1: CM, device management, vendor classes
  localparam logic [31:0] USER_CAPABILITIES = 32'd1 << 16 | 32'd1 << 19 | 32'd1 << 20;

  // Requests

  logic [63:0] offered;
  logic [31:0] word, reply_word, modifier, trap_tid, data_word_q, capability_mask;
  logic [15:0] dlid, slid, attribute;
  logic [8:0] served, write;
  logic [7:0] method, header_status, status_q;
  logic [6:0] index, next_index;
  logic idle, parsing, notifying, version_known, is_get, is_set, is_repress, repress, trap_due;
  logic denied, hide_m_key, lease_expired, block_exists, refused;

  ib_mad_sequencer u_sequencer (
      .clk, .rst, .discard(port_state == ib_pkg::PORT_DOWN), .no_reply(denied || is_repress),
      .notify(trap_due), .request_empty, .request_index, .request_data, .request_pop, .idle,
      .parsing, .notifying, .index, .next_index, .word, .reply_word, .reply_full, .reply_enable,
      .reply_index, .reply_data, .reply_push
  );
  ib_mad_header u_header (
      .clk, .parsing, .index, .word, .dlid, .slid, .version_known, .is_get, .is_set, .attribute,
      .modifier
  );
  ib_smp_decode #(.NUM_VLS(NUM_VLS)) u_decode (
      .clk, .rst, .parsing, .index, .word, .version_known, .is_get, .is_set, .attribute, .modifier,
      .block_exists, .denied, .trap_tid, .method, .is_repress, .repress, .header_status, .served,
      .write, .write_index, .write_word
  );
  ib_smp_build u_build (
      .clk, .rst, .parsing, .notifying, .index, .next_index, .word, .reply_word, .reply_push, .dlid,
      .slid, .status(status_q), .data_word(data_word_q), .lid, .master_sm_lid, .master_sm_sl,
      .trap_tid
  );

  ib_m_key #(.SECOND_CLOCKS(ib_pkg::clocks(CLOCK_HZ, 1_000_000, MANAGEMENT_SCALE))) u_m_key (
      .clk, .rst, .parsing, .index, .word, .reads(version_known && is_get),
      .writes(version_known && (is_set || is_repress)), .m_key, .protect_bits, .lease_period,
      .offered, .denied, .hide_m_key, .violation(bad_m_key), .lease_expired
  );

  // Attributes

  logic [31:0] node_info_word, description_word, port_info_word, p_keys_word;
  logic [31:0] guids_word, sl_to_vl_word, led_word, notice_word;
  logic [8:0] shown_q;

  assign {write_low, write_high} = {write[ib_pkg::IS_LOW_TABLE], write[ib_pkg::IS_HIGH_TABLE]};

  ib_node_info #(.PARTITION_CAP(PARTITION_CAP)) u_node_info (
      .clk, .node_guid, .port_guid, .system_image_guid, .vendor_id, .device_id, .revision,
      .description, .read_index, .node_info_word, .description_word
  );

  ib_port_info #(.NUM_VLS(NUM_VLS), .MTU(MTU), .GUID_CAP(GUID_CAP), .LANES(LANES)) u_port_info (
      .clk, .rst, .new_request(idle), .write(write[ib_pkg::IS_PORT_INFO]), .write_index,
      .write_word, .refused, .read_index, .read_word(port_info_word), .set, .set_state,
      .set_physical_state, .set_refused, .port_state, .physical_state, .phy_is_4x, .width_enabled,
      .down_default, .capability_mask, .hide_m_key, .lease_expired,
      .violation({bad_m_key, bad_p_key, bad_q_key}), .m_key, .lease_period, .protect_bits,
      .gid_prefix, .lid, .lmc, .master_sm_lid, .master_sm_sl, .subnet_timeout, .trap_suppression,
      .neighbor_mtu, .operational_vls, .vl_high_limit, .error_thresholds
  );

  ib_p_key_table #(.PARTITION_CAP(PARTITION_CAP)) u_p_key_table (
      .clk, .rst, .block(modifier[15:0]), .block_exists, .write(write[ib_pkg::IS_P_KEYS]),
      .write_index, .write_word, .read_index, .read_word(p_keys_word), .p_keys
  );

  ib_small_tables #(.GUID_CAP(GUID_CAP)) u_small_tables (
      .clk, .rst, .port_guid, .write_guids(write[ib_pkg::IS_GUIDS]),
      .write_sl_to_vl(write[ib_pkg::IS_SL_TO_VL]), .write_led(write[ib_pkg::IS_LED]), .write_index,
      .write_word, .read_index, .guids_word, .sl_to_vl_word, .led_word, .guids, .sl_to_vl, .led
  );

  // Reading takes three clocks, so it runs one word ahead of the request.
  always_ff @(posedge clk) begin
    capability_mask <= OWN_CAPABILITIES | (user_capabilities & USER_CAPABILITIES)
        | (system_image_guid != '0 ? HAS_SYSTEM_IMAGE_GUID : '0);
    status_q        <= refused ? ib_pkg::INVALID_FIELD : header_status;
    read_index      <= 4'(request_index - ib_pkg::AT_DATA + 7'd1);
    shown_q         <= notifying ? '0 : served;
    data_word_q     <= (notifying ? notice_word : '0)
        | (shown_q[ib_pkg::IS_DESCRIPTION] ? description_word : '0)
        | (shown_q[ib_pkg::IS_NODE_INFO]   ? node_info_word   : '0)
        | (shown_q[ib_pkg::IS_GUIDS]       ? guids_word       : '0)
        | (shown_q[ib_pkg::IS_PORT_INFO]   ? port_info_word   : '0)
        | (shown_q[ib_pkg::IS_P_KEYS]      ? p_keys_word      : '0)
        | (shown_q[ib_pkg::IS_SL_TO_VL]    ? sl_to_vl_word    : '0)
        | (shown_q[ib_pkg::IS_LOW_TABLE]   ? low_word         : '0)
        | (shown_q[ib_pkg::IS_HIGH_TABLE]  ? high_word        : '0)
        | (shown_q[ib_pkg::IS_LED]         ? led_word         : '0);
  end

  // Traps

  logic [159:0] key_details_q;
  logic [15:0] dropped_dlid;
  logic p_key_trap_q, q_key_trap_q;

  assign dropped_dlid = key_details[143:128];

  always_ff @(posedge clk) begin
    key_details_q <= key_details;
    p_key_trap_q <= bad_p_key && !(trap_suppression != '0 && ib_pkg::is_multicast(dropped_dlid));
    q_key_trap_q <= bad_q_key;
  end

  ib_traps #(.MANAGEMENT_SCALE(MANAGEMENT_SCALE)) u_traps (
      .clk, .rst, .tick, .active(port_state == ib_pkg::PORT_ACTIVE), .lid, .master_sm_lid,
      .subnet_timeout, .capability_mask, .bad_m_key,
      .m_key_details({slid, 16'd0, method, 8'd0, attribute, modifier, offered}),
      .bad_p_key(p_key_trap_q), .bad_q_key(q_key_trap_q), .key_details(key_details_q),
      .due(trap_due), .building(notifying && !idle), .replies_empty, .tid(trap_tid), .repress,
      .read_index, .read_word(notice_word)
  );

  logic unused_writes;
  assign unused_writes = write[ib_pkg::IS_DESCRIPTION] ^ write[ib_pkg::IS_NODE_INFO];

endmodule

`default_nettype wire
