// A Set with a wrong M_Key changes no configuration.
//
// The proof is of something stronger: configuration changes only once the data of a Set with the
// right key has been read, and before that request is popped. The ghost is the request at the head
// of the queue. Its method and key are chosen freely before the SMA reads them, and every other
// word may change on every clock.
module f_m_key #(
    parameter int NUM_VLS          = 2,
    parameter int PARTITION_CAP    = 8,
    parameter int GUID_CAP         = 2,
    parameter int MANAGEMENT_SCALE = 1,
    parameter int COVERS           = 0,
    parameter int KEYED            = 0   // the covers start from a port that has a key
) (
    input logic         clk,
    input logic         rst,
    input logic         tick,
    input logic         reply_full,
    input logic         replies_empty,
    input logic [  3:0] port_state,
    input logic [  3:0] physical_state,
    input logic         phy_is_4x,
    input logic         set_refused,
    input logic [ 31:0] low_word,
    input logic [ 31:0] high_word,
    input logic [ 31:0] user_capabilities,
    input logic         bad_p_key,
    input logic         bad_q_key,
    input logic [159:0] key_details,

    // The next request
    input logic        arrives,
    input logic [ 7:0] any_method,
    input logic [63:0] any_key,
    input logic [31:0] any_word
);

  logic [16*PARTITION_CAP-1:0] p_keys;
  logic [63:0] sl_to_vl;
  logic [31:0] request_data, reply_data, write_word;
  logic [15:0] lid;
  logic [7:0] operational_vls, vl_high_limit;
  logic [6:0] request_index, reply_index;
  logic [3:0] set_state, set_physical_state, write_index, read_index;
  logic [2:0] lmc, neighbor_mtu;
  logic [1:0] width_enabled, down_default;
  logic request_empty, request_pop, reply_enable, reply_push;
  logic set, write_low, write_high, bad_m_key, led;

  ib_sma #(
      .NUM_VLS(NUM_VLS), .PARTITION_CAP(PARTITION_CAP), .GUID_CAP(GUID_CAP),
      .MANAGEMENT_SCALE(MANAGEMENT_SCALE)
  ) dut (
      .*, .node_guid(64'd1), .port_guid(64'd1), .system_image_guid(64'd0), .vendor_id(24'd0),
      .device_id(16'd0), .revision(32'd0), .description(512'd0),
      .guids(), .gid_prefix(), .m_key(), .lease_period(), .protect_bits(), .master_sm_lid(),
      .master_sm_sl(), .subnet_timeout(), .trap_suppression(), .error_thresholds()
  );

  // The queue. A MAD starts at word 7, after the LRH, BTH and DETH. Its method is byte 3, its M_Key
  // bytes 24 to 31, and an SMP's data starts at byte 64.

  localparam int METHOD_WORD = 7, KEY_WORD = 7 + 24 / 4, DATA_WORD = 7 + 64 / 4;

  logic [63:0] key, port_key;  // the request's, and the port's when the request came to the head
  logic [31:0] word;
  logic [7:0] method;
  logic data_read, is_set, wrong_key, allowed;

  always_comb begin
    case (request_index)
      METHOD_WORD:  word = {any_word[31:8], method};
      KEY_WORD:     word = key[63:32];
      KEY_WORD + 1: word = key[31:0];
      default:      word = any_word;
    endcase
    if (request_empty) word = any_word;
  end

  always_ff @(posedge clk) begin
    request_data <= {word[7:0], word[15:8], word[23:16], word[31:24]};
    if (request_index == DATA_WORD) data_read <= 1'b1;
    if (request_empty || request_pop) begin
      {request_empty, method, key} <= {!arrives, any_method, any_key};
      {port_key, data_read} <= {dut.m_key, 1'b0};
    end
    if (rst) request_empty <= 1'b1;
  end

  assign is_set = !request_empty && method == 8'h02;
  assign wrong_key = port_key != '0 && key != port_key;
  assign allowed = is_set && !wrong_key && data_read;

  // The configuration that the SMA holds

  typedef struct packed {
    logic [63:0] m_key, gid_prefix, sl_to_vl;
    logic [15:0] lid, master_sm_lid, lease_period;
    logic [7:0] vl_high_limit, width_enabled, error_thresholds;
    logic [4:0] subnet_timeout;
    logic [3:0] master_sm_sl, down_default;
    logic [2:0] lmc, neighbor_mtu, vls_code;
    logic [1:0] trap_suppression;
    logic led;
    logic [16*PARTITION_CAP-1:0] p_keys;
    logic [511:0] guids;
  } settings_t;

  settings_t settings, old_settings;

  assign settings = '{
      m_key: dut.m_key,
      gid_prefix: dut.u_port_info.gid_prefix,
      sl_to_vl: sl_to_vl,
      lid: lid,
      master_sm_lid: dut.master_sm_lid,
      lease_period: dut.lease_period,
      vl_high_limit: vl_high_limit,
      width_enabled: dut.u_port_info.width_enabled_q,
      error_thresholds: dut.u_port_info.error_thresholds,
      subnet_timeout: dut.subnet_timeout,
      master_sm_sl: dut.master_sm_sl,
      down_default: dut.u_port_info.down_default_q,
      lmc: lmc,
      neighbor_mtu: neighbor_mtu,
      vls_code: dut.u_port_info.vls_code_q,
      trap_suppression: dut.trap_suppression,
      led: led,
      p_keys: p_keys,
      guids: dut.u_small_tables.guids
  };

  logic [1:0] old_protect_bits;
  logic started = 1'b0;
  logic was_reset, was_allowed, lease_ended;

  always_ff @(posedge clk) begin
    {started, was_reset, was_allowed} <= {1'b1, rst, allowed};
    {old_settings, old_protect_bits, lease_ended} <= {settings, dut.protect_bits, dut.lease_expired};
  end

  // The first clock is a reset, but for the covers at the end of this file.
  always_comb if (!started) assume (rst == !KEYED);

  always_comb if (started) begin
    // The SMA pops no request that is not there, which the ghost of the queue relies on.
    if (request_pop) pops_a_request: assert (!request_empty);

    if (!allowed) begin
      // Without the right key, neither arbitration table is written.
      tables_kept: assert (!write_low && !write_high);
      // Without the right key, the link state machine sees no Set.
      state_kept: assert (!set);
    end

    if (!was_allowed && !was_reset) begin
      // Without the right key, PortInfo, the P_Keys, the GUIDs, the SL map and the LED stay as they are.
      settings_kept: assert (settings == old_settings);
      // Without the right key, ProtectBits stay too, but for going to 0 when the lease expires.
      protection_kept: assert (dut.protect_bits == (lease_ended ? '0 : old_protect_bits));
      // Without the right key, no count of violations is cleared.
      counts_kept: assert (dut.u_port_info.clear_q == '0);
    end
  end

  // For the induction. These bridge the first pass over a request, which is longer than its depth.

  // ib_mad_sequencer's codes: read_slang cannot reach an enum's members by a hierarchical name.
  localparam logic [2:0] PARSE = 1, BUILD = 2, DRAIN = 3;

  logic parses, replies;

  assign parses = 3'(dut.u_sequencer.state_q) == PARSE;
  assign replies = 3'(dut.u_sequencer.state_q) inside {BUILD, DRAIN};

  always_comb if (started) begin
    // The SMA works on a request only while there is one.
    if (parses || (replies && !dut.notifying)) has_request: assert (!request_empty);
    if (parses) begin
      // The first pass is never for a trap, and ends with the data.
      in_bounds: assert (!dut.notifying && request_index < DATA_WORD + 16);
      // No reply is still on its way out.
      none_built: assert (!dut.u_sequencer.building1 && !dut.u_sequencer.building2 && !reply_push);
      // Past the start of the data, the ghost knows that it has been read.
      if (request_index > DATA_WORD) data_seen: assert (data_read);
      // Up to there, the port's key is the one that the request found.
      if (request_index <= DATA_WORD) key_stays: assert (dut.m_key == port_key);
      // Once the method has passed, the SMA has it.
      if (request_index > METHOD_WORD + 2) begin
        method_seen: assert (dut.method == method && dut.is_set == is_set);
      end
      // Once the key has been judged, a Set of a known version is denied just when its key is wrong.
      if (request_index > KEY_WORD + 6 && is_set && dut.version_known) begin
        judged: assert (dut.denied == wrong_key);
      end
    end else if (!request_empty && (dut.idle || dut.notifying)) begin
      // A request that waits its turn sees no change of key.
      key_waits: assert (dut.m_key == port_key);
    end
  end

  // To get z3 through a request, the covers fix the timing: Sets come back to back to a port in
  // Init, and nothing stalls.
  always_comb if (COVERS) begin
    assume (arrives && any_method == 8'h02 && !reply_full && port_state == 2 && !(started && rst));
  end

  if (!KEYED) begin : g_from_reset
    always_comb if (started && !was_reset) begin
      // A Set gives the port a key.
      key_set: cover (dut.m_key != old_settings.m_key);
    end
  end else begin : g_keyed
    // That Set ends over 110 clocks from reset, and z3 takes minutes to go further. So these start
    // where it leaves the SMA: idle, with a key, and with nothing under way.
    always_comb if (!started) begin
      assume (dut.idle && request_empty && dut.m_key != '0);
      assume ({dut.u_sequencer.parsing1, dut.parsing, dut.write, set, dut.u_port_info.clear_q} == '0);
      assume ({dut.u_sequencer.building1, dut.u_sequencer.building2, reply_push} == '0);
      assume ({dut.u_m_key.judge_q, bad_m_key, dut.u_m_key.leased_q, dut.lease_expired} == '0);
      assume ({dut.u_traps.pending_q, dut.trap_due} == '0);
    end

    always_comb if (started) begin
      // A Set that is valid but for its key is read to the end of its data, and popped.
      refused: cover (is_set && wrong_key && data_read && request_pop && dut.header_status == '0);
      // A Set with the right key changes something.
      accepted: cover (settings != old_settings);
      // Such a Set writes an arbitration table.
      table_written: cover (write_high);
      // Such a Set reaches the link state machine.
      state_set: cover (set);
      // The lease expires, and takes the protection with it.
      lease_expires: cover (lease_ended && old_protect_bits != '0);
    end
  end

endmodule
