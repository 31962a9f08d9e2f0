// The Subnet Management Agent: its attributes, its keys and its traps. This file mostly wires.
module ib_sma #(
    parameter logic [ 63:0] NODE_GUID         = '0,
    parameter logic [ 63:0] PORT_GUID         = '0,
    parameter logic [ 63:0] SYSTEM_IMAGE_GUID = '0,
    parameter logic [ 23:0] VENDOR_ID         = '0,
    parameter logic [ 15:0] DEVICE_ID         = '0,
    parameter logic [ 31:0] REVISION          = '0,
    parameter logic [511:0] DESCRIPTION       = '0,
    parameter int           PARTITION_CAP     = 8,
    parameter int           GUID_CAP          = 2,
    parameter int           NUM_VLS           = 2,
    parameter int           MTU               = 4096,
    parameter int           LANES             = 4,
    parameter int           CLOCK_HZ          = 125_000_000,
    parameter int           MANAGEMENT_SCALE  = 1
) (
    input logic clk,
    input logic rst,
    input logic tick,

    input  logic        request_empty,
    output logic [ 6:0] request_index,
    input  logic [31:0] request_data,
    output logic        request_pop,

    input  logic        reply_full,
    input  logic        replies_empty,
    output logic        reply_enable,
    output logic [ 6:0] reply_index,
    output logic [31:0] reply_data,
    output logic        reply_push,

    // To and from ib_link_state
    input  logic [3:0] port_state,
    input  logic [3:0] physical_state,
    output logic       set,
    output logic [3:0] set_state,
    output logic [3:0] set_physical_state,
    input  logic       set_refused,

    // To and from the physical layer
    input  logic       phy_is_4x,
    output logic [1:0] width_enabled,
    output logic [1:0] down_default,

    // To and from ib_arbiter, which holds its own tables
    output logic        write_low,
    output logic        write_high,
    output logic [ 3:0] write_index,
    output logic [31:0] write_word,
    output logic [ 3:0] read_index,
    input  logic [31:0] low_word,
    input  logic [31:0] high_word,

    input  logic [ 31:0] user_capabilities,
    input  logic         bad_p_key,
    input  logic         bad_q_key,
    input  logic [159:0] key_details,
    output logic         bad_m_key,

    output logic [                15:0] lid,
    output logic [                 2:0] lmc,
    output logic [                 2:0] neighbor_mtu,
    output logic [                 7:0] operational_vls,
    output logic [                 7:0] vl_high_limit,
    output logic [                63:0] sl_to_vl,
    output logic [16*PARTITION_CAP-1:0] p_keys,
    output logic                        led
);

  // Traps, SL mapping, LedInfo, trap 144, multicast P_Key trap suppression, SystemImageGUID
  localparam logic [31:0] OWN_CAPABILITIES = 32'd1 << 3 | 32'd1 << 6 | 32'd1 << 9 | 32'd1 << 22
      | 32'd1 << 29 | (SYSTEM_IMAGE_GUID != '0 ? 32'd1 << 11 : 32'd0);
  // The agents that the user's logic may add on QP1: CM, device management, vendor classes
  localparam logic [31:0] USER_CAPABILITIES = 32'd1 << 16 | 32'd1 << 19 | 32'd1 << 20;

  // Requests

  logic [63:0] m_key, offered;
  logic [31:0] word, reply_word, modifier, trap_tid, data_word_q, capability_mask;
  logic [15:0] dlid, slid, attribute, lease_period, master_sm_lid;
  logic [8:0] served, write;
  logic [7:0] method, header_status, status_q;
  logic [6:0] index, next_index;
  logic [4:0] subnet_timeout;
  logic [3:0] master_sm_sl;
  logic [1:0] protect_bits, trap_suppression;
  logic idle, parsing, notifying, version_known, is_get, is_set, is_repress, repress, trap_due;
  logic denied, hide_m_key, lease_expired, block_exists, refused;

  ib_mad_sequencer u_sequencer (
      .*,
      .discard(port_state == ib_pkg::PORT_DOWN), .no_reply(denied || is_repress), .notify(trap_due)
  );
  ib_mad_header u_header (.*);
  ib_smp_decode #(.NUM_VLS(NUM_VLS)) u_decode (.*);
  ib_smp_build u_build (.*, .status(status_q), .data_word(data_word_q));

  ib_m_key #(.SECOND_CLOCKS(ib_pkg::clocks(CLOCK_HZ, 1_000_000, MANAGEMENT_SCALE))) u_m_key (
      .*, .reads(version_known && is_get), .writes(version_known && (is_set || is_repress)),
      .violation(bad_m_key)
  );

  // Attributes

  logic [31:0] node_info_word, description_word, port_info_word, p_keys_word;
  logic [31:0] guids_word, sl_to_vl_word, led_word, notice_word;
  logic [8:0] shown_q;

  assign {write_low, write_high} = {write[ib_pkg::IS_LOW_TABLE], write[ib_pkg::IS_HIGH_TABLE]};

  ib_node_info #(
      .NODE_GUID(NODE_GUID), .PORT_GUID(PORT_GUID), .SYSTEM_IMAGE_GUID(SYSTEM_IMAGE_GUID),
      .VENDOR_ID(VENDOR_ID), .DEVICE_ID(DEVICE_ID), .REVISION(REVISION),
      .PARTITION_CAP(PARTITION_CAP), .DESCRIPTION(DESCRIPTION)
  ) u_node_info (.*);

  ib_port_info #(.NUM_VLS(NUM_VLS), .MTU(MTU), .GUID_CAP(GUID_CAP), .LANES(LANES)) u_port_info (
      .*, .new_request(idle), .write(write[ib_pkg::IS_PORT_INFO]), .read_word(port_info_word),
      .violation({bad_m_key, bad_p_key, bad_q_key})
  );

  ib_p_key_table #(.PARTITION_CAP(PARTITION_CAP)) u_p_key_table (
      .*, .block(modifier[15:0]), .write(write[ib_pkg::IS_P_KEYS]), .read_word(p_keys_word)
  );

  ib_small_tables #(.PORT_GUID(PORT_GUID), .GUID_CAP(GUID_CAP)) u_small_tables (
      .*, .write_guids(write[ib_pkg::IS_GUIDS]), .write_sl_to_vl(write[ib_pkg::IS_SL_TO_VL]),
      .write_led(write[ib_pkg::IS_LED])
  );

  // Reading takes three clocks, so it runs one word ahead of the request.
  always_ff @(posedge clk) begin
    capability_mask <= OWN_CAPABILITIES | (user_capabilities & USER_CAPABILITIES);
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
  logic p_key_trap_q, q_key_trap_q;

  always_ff @(posedge clk) begin
    key_details_q <= key_details;
    p_key_trap_q <= bad_p_key && !(trap_suppression != '0 && ib_pkg::is_multicast(key_details[143:128]));
    q_key_trap_q <= bad_q_key;
  end

  ib_traps #(.MANAGEMENT_SCALE(MANAGEMENT_SCALE)) u_traps (
      .*, .active(port_state == ib_pkg::PORT_ACTIVE),
      .m_key_details({slid, 16'd0, method, 8'd0, attribute, modifier, offered}),
      .bad_p_key(p_key_trap_q), .bad_q_key(q_key_trap_q), .key_details(key_details_q),
      .due(trap_due), .building(notifying && !idle), .tid(trap_tid), .read_word(notice_word)
  );

  logic unused_writes;
  assign unused_writes = write[ib_pkg::IS_DESCRIPTION] ^ write[ib_pkg::IS_NODE_INFO];

endmodule
