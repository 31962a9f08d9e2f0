// The Subnet Management Agent: turns each queued request into its GetResp, a word a clock.
//
// It reads a request twice. The first pass takes the header and hands a Set's data to its
// attribute. The second writes the reply, whose status and data therefore show the Set's effect.
module ib_sma (
    input logic clk,
    input logic rst,

    input logic port_down,  // requests still queued are then discarded

    input  logic        request_empty,
    output logic [ 6:0] request_index,
    input  logic [31:0] request_data,
    output logic        request_pop,

    input  logic        reply_full,
    output logic        reply_enable,
    output logic [ 6:0] reply_index,
    output logic [31:0] reply_data,
    output logic        reply_push,

    // To the attributes. Words have their first byte highest.
    output logic [ 3:0] read_index,   // the *_word inputs follow a clock later
    output logic [ 3:0] write_index,
    output logic [31:0] write_word,
    output logic [15:0] block,
    output logic        new_request,
    output logic        write_port_info,
    output logic        write_p_keys,
    input  logic [31:0] node_info_word,
    input  logic [31:0] description_word,
    input  logic [31:0] port_info_word,
    input  logic [31:0] p_keys_word,
    input  logic        port_info_refused,
    input  logic        block_exists
);

  // Words of the packet.
  localparam logic [6:0] LRH = 7'd0;
  localparam logic [6:0] BTH = 7'd2;
  localparam logic [6:0] MAD = 7'd7;
  localparam logic [6:0] STATUS = MAD + 7'd1;
  localparam logic [6:0] TID = MAD + 7'd2;
  localparam logic [6:0] ATTRIBUTE = MAD + 7'd4;
  localparam logic [6:0] MODIFIER = MAD + 7'd5;
  localparam logic [6:0] M_KEY = MAD + 7'd6;
  localparam logic [6:0] DR_LIDS = MAD + 7'd8;
  localparam logic [6:0] DATA = MAD + 7'd16;
  localparam logic [6:0] INITIAL_PATH = MAD + 7'd32;
  localparam logic [6:0] RETURN_PATH = MAD + 7'd48;
  localparam logic [6:0] LAST = 7'(ib_pkg::SMP_WORDS - 1);

  localparam logic [7:0] GET = 8'h01;
  localparam logic [7:0] SET = 8'h02;
  localparam logic [7:0] GET_RESP = 8'h81;

  localparam logic [15:0] NODE_DESCRIPTION = 16'h0010;
  localparam logic [15:0] NODE_INFO = 16'h0011;
  localparam logic [15:0] PORT_INFO = 16'h0015;
  localparam logic [15:0] P_KEY_TABLE = 16'h0016;

  localparam logic [7:0] OK = 8'h00;
  localparam logic [7:0] BAD_VERSION = 8'h04;
  localparam logic [7:0] UNSUPPORTED_METHOD = 8'h08;
  localparam logic [7:0] UNSUPPORTED_ATTRIBUTE = 8'h0C;
  localparam logic [7:0] INVALID_FIELD = 8'h1C;

  // The passes. Stage 0 addresses the buffer, stage 1 is its output, stage 2 has the word.

  typedef enum logic [2:0] {
    IDLE,
    PARSE,
    BUILD,
    DRAIN,
    DISCARD
  } state_e;

  state_e state_q;
  logic [6:0] index1, index2;
  logic [31:0] word;
  logic parse1, parse2, build1, build2, in_data2;

  assign new_request = state_q == IDLE;
  assign request_pop = reply_push || state_q == DISCARD;

  always_ff @(posedge clk) begin
    request_index <= request_index + 1'b1;
    case (state_q)
      IDLE: begin
        request_index <= '0;
        if (!request_empty && port_down) state_q <= DISCARD;
        else if (!request_empty && !reply_full) state_q <= PARSE;
      end
      PARSE: begin
        if (request_index == INITIAL_PATH - 1'b1) begin
          request_index <= '0;
          state_q       <= BUILD;
        end
      end
      BUILD:   if (request_index == LAST) state_q <= DRAIN;
      DRAIN:   if (reply_push) state_q <= IDLE;
      default: state_q <= IDLE;
    endcase

    {index1, parse1, build1} <= {request_index, state_q == PARSE, state_q == BUILD};
    {index2, parse2, build2} <= {index1, parse1, build1};
    in_data2 <= index1 >= DATA && index1 < INITIAL_PATH;
    word <= ib_pkg::swap_bytes(request_data);

    if (rst) begin
      state_q <= IDLE;
      {parse1, parse2, build1, build2} <= '0;
    end
  end

  // First pass: the header.

  logic [15:0] dlid_q, slid_q;
  logic [6:0] return_word_q;
  logic [1:0] return_byte_q;
  logic directed_q, version_known_q, get_q, set_q, last_hop_q;
  logic description_q, node_info_q, port_info_q, p_keys_q, modifier_zero_q, our_port_q;

  always_ff @(posedge clk) begin
    if (parse2) begin
      case (index2)
        LRH: dlid_q <= word[15:0];
        LRH + 7'd1: slid_q <= word[15:0];
        MAD: begin
          directed_q      <= word[23:16] == ib_pkg::CLASS_DIRECTED_ROUTE;
          version_known_q <= word[15:8] == 8'd1;
          get_q           <= word[7:0] == GET;
          set_q           <= word[7:0] == SET;
        end
        STATUS: begin
          // ReturnPath[HopCount] takes the arrival port, if the directed route ended here.
          last_hop_q    <= word[15:8] == word[7:0] && word[7:0] != '0;
          return_word_q <= RETURN_PATH + 7'(word[5:2]);
          return_byte_q <= word[1:0];
        end
        ATTRIBUTE: begin
          description_q <= word[31:16] == NODE_DESCRIPTION;
          node_info_q   <= word[31:16] == NODE_INFO;
          port_info_q   <= word[31:16] == PORT_INFO;
          p_keys_q      <= word[31:16] == P_KEY_TABLE;
        end
        MODIFIER: begin
          modifier_zero_q <= word == '0;
          // Bit 31 says that the SM knows extended speeds, and port 0 means the arrival port.
          our_port_q      <= word[30:0] <= 31'(ib_pkg::PORT_NUMBER);
          block           <= word[15:0];
        end
        default: ;
      endcase
    end
  end

  // The header's verdict, which has ten clocks to settle before the data.

  logic [7:0] header_status_q, status_q;
  logic read_only, served_q;

  assign read_only = description_q || node_info_q;

  always_ff @(posedge clk) begin
    if (!version_known_q)                 header_status_q <= BAD_VERSION;
    else if (!get_q && !set_q)            header_status_q <= UNSUPPORTED_METHOD;
    else if (read_only && get_q)          header_status_q <= modifier_zero_q ? OK : INVALID_FIELD;
    else if (port_info_q)                 header_status_q <= our_port_q ? OK : INVALID_FIELD;
    else if (p_keys_q)                    header_status_q <= block_exists ? OK : INVALID_FIELD;
    else                                  header_status_q <= UNSUPPORTED_ATTRIBUTE;
    served_q <= header_status_q == OK;
    status_q <= port_info_refused ? INVALID_FIELD : header_status_q;

    write_word      <= word;
    write_index     <= 4'(index2 - DATA);
    write_port_info <= parse2 && in_data2 && served_q && set_q && port_info_q && !rst;
    write_p_keys    <= parse2 && in_data2 && served_q && set_q && p_keys_q && !rst;
    read_index      <= 4'(request_index - DATA);
  end

  // Second pass: the reply. Reserved bits go out as zeros, whatever came in.

  logic [31:0] attribute_word, path_word, reply_word;
  logic [23:0] psn_q;

  assign attribute_word = !served_q ? '0
      : node_info_q ? node_info_word
      : description_q ? description_word
      : port_info_q ? port_info_word
      : p_keys_word;

  for (genvar b = 0; b < 4; b++) begin : g_path
    assign path_word[31-8*b-:8] = last_hop_q && index2 == return_word_q && return_byte_q == 2'(b)
        ? ib_pkg::PORT_NUMBER : word[31-8*b-:8];
  end

  always @* begin
    case (index2)
      LRH:        reply_word = {ib_pkg::MANAGEMENT_VL, 10'd0, ib_pkg::LNH_LOCAL, slid_q};
      LRH + 7'd1: reply_word = {5'd0, ib_pkg::SMP_PKT_LEN, dlid_q};
      BTH:        reply_word = {ib_pkg::UD_SEND_ONLY, 8'd0, 16'hFFFF};
      BTH + 7'd2: reply_word = {8'd0, psn_q};
      MAD:        reply_word = {word[31:8], GET_RESP};
      STATUS:     reply_word = {directed_q, 7'd0, status_q, directed_q ? word[15:0] : 16'd0};
      ATTRIBUTE:  reply_word = {word[31:16], 16'd0};
      DR_LIDS:    reply_word = directed_q ? word : '0;
      TID, TID + 7'd1, MODIFIER, M_KEY, M_KEY + 7'd1: reply_word = word;
      default: begin
        if (in_data2) reply_word = attribute_word;
        else reply_word = directed_q && index2 >= INITIAL_PATH ? path_word : '0;
      end
    endcase
  end

  always_ff @(posedge clk) begin
    reply_data   <= ib_pkg::swap_bytes(reply_word);
    reply_index  <= index2;
    reply_enable <= build2;
    reply_push   <= build2 && index2 == LAST;
    if (reply_push) psn_q <= psn_q + 1'b1;
    if (rst) {reply_enable, reply_push, psn_q} <= '0;
  end

endmodule
