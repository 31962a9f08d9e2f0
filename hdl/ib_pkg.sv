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

  localparam logic [7:0] CLASS_LID_ROUTED = 8'h01;
  localparam logic [7:0] CLASS_DIRECTED_ROUTE = 8'h81;

  // An SMP is 71 words from LRH to the end of its MAD; PktLen adds the ICRC.
  localparam int SMP_WORDS = 71;
  localparam logic [10:0] SMP_PKT_LEN = 11'd72;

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

endpackage
