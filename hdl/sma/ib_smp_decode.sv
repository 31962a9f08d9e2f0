// Works out a request's attribute and status from its header, in time for a Set's data.
`default_nettype none

module ib_smp_decode #(
    parameter int NUM_VLS = 2
) (
    input wire clk,
    input wire rst,

    input wire        parsing,
    input wire [ 6:0] index,
    input wire [31:0] word,

    input wire        version_known,
    input wire        is_get,
    input wire        is_set,
    input wire [15:0] attribute,
    input wire [31:0] modifier,
    input wire        block_exists,
    input wire        denied,
    input wire [31:0] trap_tid,

    output logic [7:0] method,
    output logic       is_repress,
    output logic       repress,     // a pulse: it is for the trap that is pending
    output logic [7:0] header_status,

    // One bit for each attribute, in the order of ib_pkg's IS_ constants
    output logic [ 8:0] served,
    output logic [ 8:0] write,
    output logic [ 3:0] write_index,
    output logic [31:0] write_word
);

  logic [8:0] asked_q, modifier_good_q;
  logic [1:0] our_tid_q;
  logic known_q, valid_q, notice_q, arbitration, in_data;

  assign arbitration = attribute == 16'h0018 && NUM_VLS > 1;
  assign in_data = index >= ib_pkg::AT_DATA && index < ib_pkg::AT_INITIAL_PATH;

  always_ff @(posedge clk) begin
    if (parsing && index == ib_pkg::AT_MAD) method <= word[7:0];
    if (parsing && index == ib_pkg::AT_TID) our_tid_q[1] <= word == '0;
    if (parsing && index == ib_pkg::AT_TID + 7'd1) our_tid_q[0] <= word == trap_tid;
    is_repress <= method == ib_pkg::TRAP_REPRESS;
    notice_q   <= attribute == ib_pkg::NOTICE;
    repress    <= parsing && index == ib_pkg::AT_DATA && is_repress && version_known && notice_q
        && &our_tid_q && !denied;

    asked_q[ib_pkg::IS_DESCRIPTION] <= attribute == 16'h0010 && is_get;
    asked_q[ib_pkg::IS_NODE_INFO]   <= attribute == 16'h0011 && is_get;
    asked_q[ib_pkg::IS_GUIDS]       <= attribute == 16'h0014;
    asked_q[ib_pkg::IS_PORT_INFO]   <= attribute == 16'h0015;
    asked_q[ib_pkg::IS_P_KEYS]      <= attribute == 16'h0016;
    asked_q[ib_pkg::IS_SL_TO_VL]    <= attribute == 16'h0017;
    asked_q[ib_pkg::IS_LOW_TABLE]   <= arbitration && !modifier[17];
    asked_q[ib_pkg::IS_HIGH_TABLE]  <= arbitration && modifier[17];
    asked_q[ib_pkg::IS_LED]         <= attribute == 16'h0031;

    modifier_good_q <= {9{modifier == '0}};
    // Bit 31 says that the SM knows extended speeds, and port 0 means the arrival port.
    modifier_good_q[ib_pkg::IS_PORT_INFO]  <= modifier[30:1] == '0;
    modifier_good_q[ib_pkg::IS_P_KEYS]     <= block_exists;
    modifier_good_q[ib_pkg::IS_SL_TO_VL]   <= 1'b1;
    modifier_good_q[ib_pkg::IS_LOW_TABLE]  <= modifier[31:16] == 16'd1;
    modifier_good_q[ib_pkg::IS_HIGH_TABLE] <= modifier[31:16] == 16'd3;

    {known_q, valid_q} <= {|asked_q, |(asked_q & modifier_good_q)};
    if (!version_known)          header_status <= ib_pkg::BAD_VERSION;
    else if (!is_get && !is_set) header_status <= ib_pkg::UNSUPPORTED_METHOD;
    else if (!known_q)           header_status <= ib_pkg::UNSUPPORTED_ATTRIBUTE;
    else if (!valid_q)           header_status <= ib_pkg::INVALID_FIELD;
    else                         header_status <= ib_pkg::STATUS_OK;
    served <= header_status == ib_pkg::STATUS_OK && !denied ? asked_q : '0;

    write_word  <= word;
    write_index <= 4'(index - ib_pkg::AT_DATA);
    write       <= parsing && in_data && is_set && !rst ? served : '0;
  end

endmodule

`default_nettype wire
