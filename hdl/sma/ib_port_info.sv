// PortInfo of an SDR port.
//
// A Set applies each valid field as its word passes. A bad field is left as it was and raises
// `refused`; read-only fields are ignored.
`default_nettype none

module ib_port_info #(
    parameter int NUM_VLS  = 2,
    parameter int MTU      = 4096,
    parameter int GUID_CAP = 2,
    parameter int LANES    = 4
) (
    input wire clk,
    input wire rst,

    input  wire         new_request,
    input  wire         write,
    input  wire  [ 3:0] write_index,
    input  wire  [31:0] write_word,
    output logic        refused,      // until new_request

    input  wire  [ 3:0] read_index,
    output logic [31:0] read_word,

    // To and from ib_link_state
    output logic       set,
    output logic [3:0] set_state,
    output logic [3:0] set_physical_state,
    input  wire        set_refused,
    input  wire  [3:0] port_state,
    input  wire  [3:0] physical_state,

    // To and from the physical layer
    input  wire        phy_is_4x,
    output logic [1:0] width_enabled,
    output logic [1:0] down_default,

    input wire [31:0] capability_mask,
    input wire        hide_m_key,
    input wire        lease_expired,
    input wire [ 2:0] violation,  // M_Key, P_Key, Q_Key

    output logic [63:0] m_key,
    output logic [15:0] lease_period,
    output logic [ 1:0] protect_bits,
    output logic [63:0] gid_prefix,
    output logic [15:0] lid,
    output logic [ 2:0] lmc,
    output logic [15:0] master_sm_lid,
    output logic [ 3:0] master_sm_sl,
    output logic [ 4:0] subnet_timeout,
    output logic [ 1:0] trap_suppression,
    output logic [ 2:0] neighbor_mtu,
    output logic [ 7:0] operational_vls,  // a bit for each
    output logic [ 7:0] vl_high_limit,
    output logic [ 7:0] error_thresholds
);

  localparam logic [7:0] WIDTH_SUPPORTED = LANES == 4 ? 8'b11 : 8'b01;  // 4x, 1x
  localparam logic [3:0] SDR = 4'd1;
  localparam logic [3:0] MTU_CAP = 4'($clog2(MTU) - 7);
  localparam logic [3:0] VL_CAP = 4'($clog2(NUM_VLS) + 1);
  localparam logic [7:0] ARBITRATION_CAP = NUM_VLS > 1 ? 8'd8 : 8'd0;
  localparam logic [3:0] POLLING = 4'd2;

  logic [7:0] width_enabled_q;
  logic [3:0] down_default_q;
  logic [2:0] vls_code_q;
  logic reregister_q;  // an event: shown in the reply to its own Set only

  assign {width_enabled, down_default} = {width_enabled_q[1:0], down_default_q[1:0]};

  function automatic is_unicast(input [15:0] address);
    is_unicast = address != '0 && address[15:14] != 2'b11;
  endfunction

  always_ff @(posedge clk) begin
    set <= write && write_index == 4'd8 && !rst;
    {set_state, set_physical_state} <= write_word[27:20];
    if (set_refused) refused <= 1'b1;
    if (lease_expired) protect_bits <= '0;
    for (int v = 0; v < 8; v++) operational_vls[v] <= v < NUM_VLS && vls_code_q > 3'($clog2(v + 1));

    if (write) begin
      case (write_index)
        4'd0: m_key[63:32] <= write_word;
        4'd1: m_key[31:0] <= write_word;
        4'd2: gid_prefix[63:32] <= write_word;
        4'd3: gid_prefix[31:0] <= write_word;
        4'd4: begin
          if (is_unicast(write_word[31:16])) lid <= write_word[31:16];
          else refused <= 1'b1;
          if (is_unicast(write_word[15:0])) master_sm_lid <= write_word[15:0];
          else refused <= 1'b1;
        end
        4'd6: lease_period <= write_word[15:0];
        4'd7: begin
          // LinkWidthEnabled: 0 is no change, and 255 is all that are supported.
          if (write_word[23:16] == 8'hFF) width_enabled_q <= WIDTH_SUPPORTED;
          else if ((write_word[23:16] & ~WIDTH_SUPPORTED) != '0) refused <= 1'b1;
          else if (write_word[23:16] != '0) width_enabled_q <= write_word[23:16] & WIDTH_SUPPORTED;
        end
        4'd8: begin
          if (write_word[19:16] > POLLING) refused <= 1'b1;
          else if (write_word[19:16] != '0) down_default_q <= write_word[19:16];
          protect_bits <= write_word[15:14];
          lmc <= write_word[10:8];
          // LinkSpeedEnabled: no change (0), SDR and all supported (15) all come to SDR.
          if (write_word[3:0] > SDR && write_word[3:0] != 4'hF) refused <= 1'b1;
        end
        4'd9: begin
          if (write_word[31:28] == '0 || write_word[31:28] > MTU_CAP) refused <= 1'b1;
          else neighbor_mtu <= write_word[30:28];
          master_sm_sl  <= write_word[27:24];
          vl_high_limit <= write_word[15:8];
        end
        4'd10: begin
          if (write_word[7:4] > VL_CAP) refused <= 1'b1;
          else if (write_word[7:4] != '0) vls_code_q <= write_word[6:4];
        end
        4'd12: {reregister_q, trap_suppression, subnet_timeout} <= write_word[7:0];
        4'd13: error_thresholds <= write_word[23:16];
        default: ;
      endcase
    end

    if (new_request) {refused, reregister_q} <= '0;

    if (rst) begin
      {m_key, lid, master_sm_lid, lease_period, protect_bits, lmc} <= '0;
      {master_sm_sl, vl_high_limit, trap_suppression, subnet_timeout} <= '0;
      error_thresholds <= '0;
      gid_prefix       <= {16'hFE80, 48'd0};
      width_enabled_q  <= WIDTH_SUPPORTED;
      down_default_q   <= POLLING;
      neighbor_mtu     <= MTU_CAP[2:0];
      vls_code_q       <= VL_CAP[2:0];
    end
  end

  // Writing zero clears a count of violations, and any other value is ignored.
  logic [15:0] m_key_violations, p_key_violations, q_key_violations;
  logic [2:0] clear_q;

  always_ff @(posedge clk) begin
    clear_q[2] <= rst || (write && write_index == 4'd11 && write_word[31:16] == '0);
    clear_q[1] <= rst || (write && write_index == 4'd11 && write_word[15:0] == '0);
    clear_q[0] <= rst || (write && write_index == 4'd12 && write_word[31:16] == '0);
  end

  ib_counter #(16) u_m_key (.clk, .clear(clear_q[2]), .step(violation[2]), .count(m_key_violations));
  ib_counter #(16) u_p_key (.clk, .clear(clear_q[1]), .step(violation[1]), .count(p_key_violations));
  ib_counter #(16) u_q_key (.clk, .clear(clear_q[0]), .step(violation[0]), .count(q_key_violations));

  always_ff @(posedge clk) begin
    case (read_index)
      4'd0: read_word <= hide_m_key ? '0 : m_key[63:32];
      4'd1: read_word <= hide_m_key ? '0 : m_key[31:0];
      4'd2: read_word <= gid_prefix[63:32];
      4'd3: read_word <= gid_prefix[31:0];
      4'd4: read_word <= {lid, master_sm_lid};
      4'd5: read_word <= capability_mask;
      4'd6: read_word <= {16'd0, lease_period};
      4'd7: read_word <= {ib_pkg::PORT_NUMBER, width_enabled_q, WIDTH_SUPPORTED,
                          6'd0, phy_is_4x, !phy_is_4x};
      4'd8: read_word <= {SDR, port_state, physical_state, down_default_q,
                          protect_bits, 3'd0, lmc, SDR, SDR};
      4'd9: read_word <= {1'b0, neighbor_mtu, master_sm_sl, VL_CAP, 4'd0,
                          vl_high_limit, ARBITRATION_CAP};
      4'd10: read_word <= {ARBITRATION_CAP, 4'd0, MTU_CAP, 9'd0, vls_code_q, 4'd0};
      4'd11: read_word <= {m_key_violations, p_key_violations};
      4'd12: read_word <= {q_key_violations, 8'(GUID_CAP),
                           reregister_q, trap_suppression, subnet_timeout};
      4'd13: read_word <= {3'd0, ib_pkg::RESP_TIME_VALUE, error_thresholds, 16'd0};
      default: read_word <= '0;
    endcase
  end

endmodule

`default_nettype wire
