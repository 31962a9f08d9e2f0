// The Performance Management Agent: answers on QP1, with packets that go out like the user's.
`default_nettype none

module ib_pma #(
    parameter int DATA_W        = 64,
    parameter int PARTITION_CAP = 8
) (
    input wire clk,
    input wire rst,

    input wire [16*PARTITION_CAP-1:0] p_keys,

    input  wire         request_empty,
    output logic [ 6:0] request_index,
    input  wire  [31:0] request_data,
    output logic        request_pop,

    // To and from ib_port_counters
    output logic [15:0] clear,
    output logic [ 7:0] clear_extended,
    output logic        extended,
    output logic [ 4:0] read_index,
    input  wire  [31:0] counters_word,

    output logic [  DATA_W-1:0] m_tdata,
    output logic [DATA_W/8-1:0] m_tkeep,
    output logic                m_tvalid,
    input  wire                 m_tready,
    output logic                m_tlast
);

  localparam logic [15:0] CLASS_PORT_INFO = 16'h0001;
  localparam logic [15:0] PORT_COUNTERS = 16'h0012;
  localparam logic [15:0] PORT_COUNTERS_EXTENDED = 16'h001D;
  localparam logic [15:0] CAPABILITY_MASK = 16'h0200;  // the extended counters, all eight

  logic [31:0] word, reply_word, reply_data, modifier;
  logic [15:0] dlid, slid, attribute;
  logic [6:0] index, next_index, reply_index;
  logic parsing, version_known, is_get, is_set, reply_full, reply_enable, reply_push;
  logic unused_idle, unused_notifying, unused_found;

  ib_mad_sequencer u_sequencer (
      .*, .discard(1'b0), .no_reply(1'b0), .notify(1'b0),
      .idle(unused_idle), .notifying(unused_notifying)
  );
  ib_mad_header u_header (.*);

  // First pass

  logic [23:0] src_qp_q, psn_q;
  logic [15:0] p_key_q, select_q;
  logic [7:0] status_q;
  logic [3:0] sl_q;
  logic class_info_q, counters_q, modifier_zero_q, our_port_q, served_q, clears_q;
  logic full_member;

  ib_p_key_match #(.PARTITION_CAP(PARTITION_CAP)) u_match (
      .clk, .p_keys, .p_key(p_key_q), .found(unused_found), .full_member
  );

  always_ff @(posedge clk) begin
    if (parsing) begin
      case (index)
        ib_pkg::AT_LRH:         sl_q <= word[23:20];
        ib_pkg::AT_BTH:         p_key_q <= word[15:0];
        ib_pkg::AT_DETH + 7'd1: src_qp_q <= word[23:0];
        ib_pkg::AT_DATA:        {our_port_q, select_q} <= {word[23:16] == ib_pkg::PORT_NUMBER, word[15:0]};
        default: ;
      endcase
    end
    class_info_q    <= attribute == CLASS_PORT_INFO && is_get;
    counters_q      <= attribute == PORT_COUNTERS;
    extended        <= attribute == PORT_COUNTERS_EXTENDED;
    modifier_zero_q <= modifier == '0;

    if (!version_known)                                     status_q <= ib_pkg::BAD_VERSION;
    else if (!is_get && !is_set)                            status_q <= ib_pkg::UNSUPPORTED_METHOD;
    else if (!class_info_q && !counters_q && !extended)     status_q <= ib_pkg::UNSUPPORTED_ATTRIBUTE;
    else if (!modifier_zero_q || !(class_info_q || our_port_q)) status_q <= ib_pkg::INVALID_FIELD;
    else                                                    status_q <= ib_pkg::STATUS_OK;
    served_q <= status_q == ib_pkg::STATUS_OK;
    clears_q <= parsing && index == ib_pkg::AT_DATA + 7'd4 && served_q && is_set && !rst;

    if (reply_push) psn_q <= psn_q + 1'b1;
    if (rst) psn_q <= '0;
  end

  assign clear = clears_q && counters_q ? select_q : '0;
  assign clear_extended = clears_q && extended ? select_q[7:0] : '0;

  // Second pass. A word is the OR of a field, some of the request's bytes, and a counter.

  logic [31:0] field_q, echoed;
  logic [3:0] echo_q;
  logic show_counters_q;

  always_ff @(posedge clk) begin
    read_index      <= 5'(request_index - ib_pkg::AT_DATA + 7'd1);
    show_counters_q <= served_q && !class_info_q
        && next_index >= ib_pkg::AT_DATA && next_index < ib_pkg::AT_DATA + 7'd18;

    {field_q, echo_q} <= '0;
    case (next_index)
      ib_pkg::AT_LRH:         field_q <= {8'd0, sl_q, 2'd0, ib_pkg::LNH_LOCAL, slid};
      ib_pkg::AT_LRH + 7'd1:  field_q <= {5'd0, ib_pkg::MAD_PKT_LEN, dlid};
      ib_pkg::AT_BTH:         field_q <= {ib_pkg::UD_SEND_ONLY, 8'd0, full_member, p_key_q[14:0]};
      ib_pkg::AT_BTH + 7'd1:  field_q <= {8'd0, src_qp_q};
      ib_pkg::AT_BTH + 7'd2:  field_q <= {8'd0, psn_q};
      ib_pkg::AT_DETH:        field_q <= ib_pkg::GSI_Q_KEY;
      ib_pkg::AT_DETH + 7'd1: field_q <= 32'd1;
      ib_pkg::AT_MAD:         {field_q, echo_q} <= {24'd0, ib_pkg::GET_RESP, 4'b1110};
      ib_pkg::AT_STATUS:      field_q <= {8'd0, status_q, 16'd0};
      ib_pkg::AT_ATTRIBUTE:   echo_q <= 4'b1100;
      ib_pkg::AT_TID, ib_pkg::AT_TID + 7'd1, ib_pkg::AT_MODIFIER: echo_q <= '1;
      ib_pkg::AT_DATA: begin
        if (served_q && class_info_q) field_q <= {8'd1, 8'd1, CAPABILITY_MASK};
        else if (served_q) echo_q <= 4'b0111;  // PortSelect and CounterSelect
      end
      ib_pkg::AT_DATA + 7'd1: if (served_q && class_info_q) field_q <= 32'(ib_pkg::RESP_TIME_VALUE);
      default: ;
    endcase
  end

  genvar b;
  generate
    for (b = 0; b < 4; b = b + 1) begin : g_byte
      assign echoed[8*b+:8] = echo_q[b] ? word[8*b+:8] : '0;
    end
  endgenerate

  assign reply_word = field_q | echoed | (show_counters_q ? counters_word : '0);

  // Sending

  logic [DATA_W-1:0] rd_data;
  logic [6:0] rd_index;
  logic empty, rd_enable, pop;

  ib_mad_buffer #(.WR_W(32), .RD_W(DATA_W), .SLOTS(2)) u_replies (
      .*, .full(reply_full), .wr_enable(reply_enable), .wr_index(reply_index), .wr_data(reply_data),
      .push(reply_push)
  );
  ib_mad_tx #(.DATA_W(DATA_W)) u_tx (.*);

endmodule

`default_nettype wire
