// Each word of a GetResp or a Trap. Reserved bits go out as zeros, whatever came in.
`default_nettype none

module ib_smp_build (
    input wire clk,
    input wire rst,

    input  wire         parsing,
    input  wire         notifying,
    input  wire  [ 6:0] index,
    input  wire  [ 6:0] next_index,
    input  wire  [31:0] word,        // the request's, in the same place
    output logic [31:0] reply_word,
    input  wire         reply_push,

    input wire [15:0] dlid,  // the request's
    input wire [15:0] slid,
    input wire [ 7:0] status,
    input wire [31:0] data_word,

    input wire [15:0] lid,
    input wire [15:0] master_sm_lid,
    input wire [ 3:0] master_sm_sl,
    input wire [31:0] trap_tid
);

  logic [23:0] psn_q;
  logic [6:0] return_word_q;
  logic [1:0] return_byte_q;
  logic directed_q, last_hop_q;

  always_ff @(posedge clk) begin
    if (parsing && index == ib_pkg::AT_MAD) directed_q <= word[23];
    if (parsing && index == ib_pkg::AT_STATUS) begin
      // ReturnPath[HopCount] takes the arrival port, if the directed route ended here.
      last_hop_q    <= word[15:8] == word[7:0] && word[7:0] != '0;
      return_word_q <= ib_pkg::AT_RETURN_PATH + 7'(word[5:2]);
      return_byte_q <= word[1:0];
    end
    if (reply_push && !notifying) psn_q <= psn_q + 1'b1;
    if (rst) psn_q <= '0;
  end

  // A word is the OR of a header field, some of the request's bytes, and the attribute. What the
  // next word needs of each is worked out a clock ahead.
  logic [31:0] field_q, echoed;
  logic [3:0] echo_q;
  logic in_data_q;

  always_ff @(posedge clk) begin
    {field_q, echo_q} <= '0;
    in_data_q <= next_index >= ib_pkg::AT_DATA && next_index < ib_pkg::AT_INITIAL_PATH;

    case (next_index)
      ib_pkg::AT_LRH: field_q <= notifying
          ? {ib_pkg::MANAGEMENT_VL, 4'd0, master_sm_sl, 2'd0, ib_pkg::LNH_LOCAL, master_sm_lid}
          : {ib_pkg::MANAGEMENT_VL, 10'd0, ib_pkg::LNH_LOCAL, slid};
      ib_pkg::AT_LRH + 7'd1: field_q <= {5'd0, ib_pkg::MAD_PKT_LEN, notifying ? lid : dlid};
      ib_pkg::AT_BTH: field_q <= {ib_pkg::UD_SEND_ONLY, 8'd0, 16'hFFFF};
      default: ;
    endcase

    if (notifying) begin
      case (next_index)
        ib_pkg::AT_MAD: field_q <= {8'd1, ib_pkg::CLASS_LID_ROUTED, 8'd1, ib_pkg::TRAP};
        ib_pkg::AT_TID + 7'd1: field_q <= trap_tid;
        ib_pkg::AT_ATTRIBUTE: field_q <= {ib_pkg::NOTICE, 16'd0};
        default: ;
      endcase
    end else begin
      case (next_index)
        ib_pkg::AT_BTH + 7'd2: field_q <= {8'd0, psn_q};
        ib_pkg::AT_MAD: {field_q, echo_q} <= {24'd0, ib_pkg::GET_RESP, 4'b1110};
        ib_pkg::AT_STATUS: {field_q, echo_q} <= {directed_q, 7'd0, status, 18'd0, {2{directed_q}}};
        ib_pkg::AT_ATTRIBUTE: echo_q <= 4'b1100;
        ib_pkg::AT_DR_LIDS: echo_q <= {4{directed_q}};
        ib_pkg::AT_TID, ib_pkg::AT_TID + 7'd1, ib_pkg::AT_MODIFIER: echo_q <= '1;
        ib_pkg::AT_M_KEY, ib_pkg::AT_M_KEY + 7'd1: echo_q <= '1;
        default: ;
      endcase
      if (directed_q && next_index >= ib_pkg::AT_INITIAL_PATH) echo_q <= '1;
      for (int b = 0; b < 4; b++) begin
        if (directed_q && last_hop_q && next_index == return_word_q && return_byte_q == 2'(3 - b)) begin
          {field_q[8*b+:8], echo_q[b]} <= {ib_pkg::PORT_NUMBER, 1'b0};
        end
      end
    end
  end

  genvar g;
  generate
    for (g = 0; g < 4; g = g + 1) begin : g_byte
      assign echoed[8*g+:8] = echo_q[g] ? word[8*g+:8] : '0;
    end
  endgenerate

  assign reply_word = field_q | echoed | (in_data_q ? data_word : '0);

endmodule

`default_nettype wire
