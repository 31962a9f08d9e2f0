// Constants and functions that the endpoint's modules share. Compile this file first.
package ib_pkg;

  // The CRC polynomials, reflected, since each byte enters least significant bit first.
  localparam logic [31:0] ICRC_POLY = 32'hEDB88320;  // 0x04C11DB7
  localparam logic [31:0] VCRC_POLY = 32'h0000D008;  // 0x100B

  localparam logic [1:0] LNH_LOCAL = 2'd2;
  localparam logic [1:0] LNH_GLOBAL = 2'd3;
  localparam logic [3:0] MANAGEMENT_VL = 4'd15;
  localparam logic [15:0] PERMISSIVE_LID = 16'hFFFF;
  localparam logic [7:0] UD_SEND_ONLY = 8'h64;

  localparam logic [3:0] PORT_DOWN = 4'd1;
  localparam logic [3:0] PORT_INIT = 4'd2;
  localparam logic [3:0] PORT_ARMED = 4'd3;
  localparam logic [3:0] PORT_ACTIVE = 4'd4;
  localparam logic [7:0] PORT_NUMBER = 8'd1;

  /* verilator lint_off UNUSEDPARAM */  // by ib_endpoint, which has no physical layer

  // The values of PortPhysicalState that may be set
  localparam logic [1:0] PHY_SLEEP = 2'd1;
  localparam logic [1:0] PHY_POLLING = 2'd2;
  localparam logic [1:0] PHY_DISABLED = 2'd3;

  // A symbol is its K flag and its byte.
  localparam logic [8:0] COM = 9'h1BC;  // K28.5
  localparam logic [8:0] SDP = 9'h1FB;  // K27.7
  localparam logic [8:0] SLP = 9'h15C;  // K28.2
  localparam logic [8:0] EGP = 9'h1FD;  // K29.7
  localparam logic [8:0] EBP = 9'h1FE;  // K30.7
  localparam logic [8:0] SKP = 9'h11C;  // K28.0
  localparam logic [8:0] TS1_ID = 9'h04A;  // D10.2
  localparam logic [8:0] TS2_ID = 9'h045;  // D5.2
  localparam logic [8:0] NO_SYMBOL = 9'h1FF;  // stands for a coding error, as there is no K31.7

  // How a packet ended on the lanes
  localparam logic [1:0] END_DATA = 2'd0;
  localparam logic [1:0] END_LINK = 2'd1;
  localparam logic [1:0] END_BAD = 2'd2;  // in EBP
  localparam logic [1:0] END_CORRUPT = 2'd3;  // by a coding error or a stray control symbol

  /* verilator lint_on UNUSEDPARAM */

  localparam logic [7:0] CLASS_LID_ROUTED = 8'h01;
  localparam logic [7:0] CLASS_DIRECTED_ROUTE = 8'h81;
  localparam logic [7:0] CLASS_PERFORMANCE = 8'h04;
  localparam logic [31:0] GSI_Q_KEY = 32'h8001_0000;
  localparam logic [4:0] RESP_TIME_VALUE = 5'd8;  // about 1 ms

  localparam logic [7:0] GET = 8'h01;
  localparam logic [7:0] SET = 8'h02;
  localparam logic [7:0] SEND = 8'h03;
  localparam logic [7:0] TRAP = 8'h05;
  localparam logic [7:0] REPORT = 8'h06;
  localparam logic [7:0] TRAP_REPRESS = 8'h07;
  localparam logic [7:0] GET_RESP = 8'h81;

  localparam logic [7:0] STATUS_OK = 8'h00;
  localparam logic [7:0] BAD_VERSION = 8'h04;
  localparam logic [7:0] UNSUPPORTED_METHOD = 8'h08;
  localparam logic [7:0] UNSUPPORTED_ATTRIBUTE = 8'h0C;
  localparam logic [7:0] INVALID_FIELD = 8'h1C;

  // A MAD packet is 71 words from LRH to the end of its MAD; PktLen adds the ICRC.
  localparam int MAD_WORDS = 71;
  localparam logic [10:0] MAD_PKT_LEN = 11'd72;

  // Where its parts start, in words.
  localparam logic [6:0] AT_LRH = 7'd0;
  localparam logic [6:0] AT_BTH = 7'd2;
  localparam logic [6:0] AT_DETH = 7'd5;
  localparam logic [6:0] AT_MAD = 7'd7;
  localparam logic [6:0] AT_STATUS = 7'd8;
  localparam logic [6:0] AT_TID = 7'd9;
  localparam logic [6:0] AT_ATTRIBUTE = 7'd11;
  localparam logic [6:0] AT_MODIFIER = 7'd12;
  localparam logic [6:0] AT_M_KEY = 7'd13;
  localparam logic [6:0] AT_DR_LIDS = 7'd15;
  localparam logic [6:0] AT_DATA = 7'd23;
  localparam logic [6:0] AT_INITIAL_PATH = 7'd39;
  localparam logic [6:0] AT_RETURN_PATH = 7'd55;

  // The attributes that the SMA serves, as bits of a one-hot vector.
  localparam int IS_DESCRIPTION = 0;
  localparam int IS_NODE_INFO = 1;
  localparam int IS_GUIDS = 2;
  localparam int IS_PORT_INFO = 3;
  localparam int IS_P_KEYS = 4;
  localparam int IS_SL_TO_VL = 5;
  localparam int IS_LOW_TABLE = 6;
  localparam int IS_HIGH_TABLE = 7;
  localparam int IS_LED = 8;
  localparam logic [15:0] NOTICE = 16'h0002;

  // The verdict that travels with a received packet's last beat. Each stage may refine it.
  localparam logic [4:0] NO_VERDICT = 5'd0;
  localparam logic [4:0] RX_SMP = 5'd1;
  localparam logic [4:0] RX_DATA = 5'd2;
  localparam logic [4:0] RX_PMA = 5'd3;
  localparam logic [4:0] RX_LINK_PACKET = 5'd4;
  localparam logic [4:0] DROP_LINK_DOWN = 5'd5;
  localparam logic [4:0] DROP_BAD_END = 5'd6;
  localparam logic [4:0] DROP_DLID = 5'd7;
  localparam logic [4:0] DROP_VCRC = 5'd8;  // 8 to 15 count in PortRcvErrors
  localparam logic [4:0] DROP_ICRC = 5'd9;
  localparam logic [4:0] DROP_LPCRC = 5'd10;
  localparam logic [4:0] DROP_LVER = 5'd11;
  localparam logic [4:0] DROP_OP = 5'd12;
  localparam logic [4:0] DROP_LENGTH = 5'd13;
  localparam logic [4:0] DROP_VL = 5'd14;
  localparam logic [4:0] DROP_VL15_LNH = 5'd15;
  localparam logic [4:0] DROP_NOT_SMP = 5'd16;
  localparam logic [4:0] DROP_ROUTE = 5'd17;
  localparam logic [4:0] DROP_METHOD = 5'd18;
  localparam logic [4:0] DROP_RAW = 5'd19;
  localparam logic [4:0] DROP_P_KEY = 5'd20;
  localparam logic [4:0] DROP_NOT_MAD = 5'd21;
  localparam logic [4:0] DROP_Q_KEY = 5'd22;

  function automatic is_multicast(input [15:0] address);
    is_multicast = &address[15:14] && !(&address);
  endfunction

  function automatic is_start(input [8:0] symbol);
    is_start = symbol == SDP || symbol == SLP;
  endfunction

  // What lanes 0 to 3 call themselves in a training set: 0, 1, 2 and 4.
  function automatic [7:0] lane_number(input integer lane);
    lane_number = (8'd1 << lane) >> 1;
  endfunction

  // The 64-byte blocks of credit that a packet takes. Its VCRC always starts another word.
  function automatic [7:0] blocks(input [10:0] pkt_len);
    blocks = 8'(pkt_len >> 4) + 8'd1;
  endfunction

  // The whole clocks in `microseconds`, rounded up, for a timer that runs `scale` times faster.
  function automatic [31:0] clocks(input [31:0] hz, input [31:0] microseconds, input [31:0] scale);
    logic [63:0] divisor;
    begin
      divisor = 64'd1_000_000 * {32'd0, scale};
      clocks  = 32'(({32'd0, hz} * {32'd0, microseconds} + divisor - 64'd1) / divisor);
    end
  endfunction

  // A CRC register after `count` more zero bits.
  function automatic [31:0] crc_shift(input [31:0] state, input [31:0] poly, input integer count);
    integer i;
    begin
      crc_shift = state;
      for (i = 0; i < count; i = i + 1) crc_shift = (crc_shift >> 1) ^ (crc_shift[0] ? poly : 32'd0);
    end
  endfunction

  // Between a stream's byte order (first byte lowest) and the specification's (first byte highest).
  function automatic [31:0] swap_bytes(input [31:0] word);
    swap_bytes = {word[7:0], word[15:8], word[23:16], word[31:24]};
  endfunction

  // A string literal ends in the lowest byte of its vector. This puts its first byte there.
  function automatic [511:0] first_byte_lowest(input [511:0] text);
    integer i;
    logic [511:0] rest;
    begin
      first_byte_lowest = '0;
      rest = text;
      for (i = 0; i < 64; i = i + 1) begin
        if (rest != '0) first_byte_lowest = {first_byte_lowest[503:0], rest[7:0]};
        rest = rest >> 8;
      end
    end
  endfunction

endpackage
