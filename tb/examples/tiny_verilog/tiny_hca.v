// The least that a subnet manager can discover: it answers a directed-route Get(NodeInfo).
//
// 16 bits wide, first byte in the top half, one packet at a time. It shares nothing with hdl/.
module tiny_hca #(
    parameter [63:0] GUID = 64'h0200_0000_0000_0016
) (
    input CLK,
    input RST_N,

    input [15:0] RxD_i,
    input        RxVld_i,
    input        RxSof_i,
    input        RxEof_i,

    output reg [15:0] TxD_o,
    output reg        TxVld_o,
    output reg        TxEof_o
);

  // Places in an SMP packet, in 16-bit words.
  localparam MAD = 14, DATA = 46, RETURN_PATH = 110, ICRC = 142, VCRC = 144;
  localparam LAST_WORD = 144;

  localparam [319:0] NODE_INFO = {32'h01010101, 64'd0, GUID, GUID, 16'd1, 16'd0, 32'd0, 32'h01020000};

  // Both CRCs take the first byte first, and each byte from its lowest bit.
  function [31:0] crc_step(input [31:0] crc, input [31:0] polynomial, input [15:0] word);
    integer n;
    begin
      crc_step = crc ^ {16'd0, word[7:0], word[15:8]};
      for (n = 0; n < 16; n = n + 1) crc_step = (crc_step >> 1) ^ (crc_step[0] ? polynomial : 32'd0);
    end
  endfunction

  // One pair of registers serves both directions, since the two never overlap.
  reg [31:0] icrc, vcrc;
  reg [15:0] request[0:255];
  reg [ 7:0] at;
  reg receiving, judging, sending;

  task take(input [7:0] place, input [15:0] word);
    begin
      // The VL and the BTH's fifth byte count as ones in the ICRC.
      if (place < (sending ? ICRC : VCRC))
        icrc <= crc_step(place == 0 ? 32'hFFFFFFFF : icrc, 32'hEDB88320,
                         word | (place == 0 ? 16'hF000 : place == 6 ? 16'hFF00 : 16'h0000));
      if (place < VCRC || !sending) vcrc <= crc_step(place == 0 ? 32'hFFFF : vcrc, 32'hD008, word);
    end
  endtask

  wire [15:0] lrh = request[0], length = request[2], bth = request[4], qp_high = request[6];
  wire [15:0] hops = request[MAD+3], method = request[MAD+1], status = request[MAD+2];
  wire [ 7:0] hop_count = hops[7:0];

  // A register that has taken its own CRC is left with a constant.
  wire is_sound = at == VCRC + 1 && length[10:0] == 11'h48 && icrc == 32'hDEBB20E3 && vcrc == 32'h556F;
  wire is_smp = lrh[15:8] == 8'hF0 && lrh[1:0] == 2'd2 && request[1] == 16'hFFFF && bth[15:8] == 8'h64
      && bth[5:4] == 0 && qp_high[7:0] == 0 && request[7] == 0 && request[MAD] == 16'h0181;
  wire ends_here = !status[15] && hops[15:8] == hop_count && hop_count < 64 && request[MAD+17] == 16'hFFFF;
  wire is_request = method[7:0] == 8'h01 || method[7:0] == 8'h02;
  wire is_served = method == 16'h0101 && request[MAD+8] == 16'h0011;

  wire [15:0] echoed = request[at];
  reg  [15:0] reply;

  always @* begin
    reply = echoed;
    if (at == 0) reply = 16'hF002;
    else if (at == 1) reply = request[3];
    else if (at == 2) reply = 16'h0048;
    else if (at == 3 || at == 5) reply = 16'hFFFF;
    else if (at == 4) reply = 16'h6400;
    else if (at < MAD) reply = 16'h0000;
    else if (at == MAD + 1) reply = {echoed[15:8], 8'h81};
    else if (at == MAD + 2) reply = is_served ? 16'h8000 : 16'h800C;
    else if (at >= DATA && at < DATA + 32)
      reply = is_served && at < DATA + 20 ? NODE_INFO[16*(DATA+19-at)+:16] : 16'h0000;
    else if (hop_count != 0 && at == RETURN_PATH + hop_count / 2)
      reply = hop_count[0] ? {echoed[15:8], 8'd1} : {8'd1, echoed[7:0]};
    else if (at == ICRC) reply = ~{icrc[7:0], icrc[15:8]};
    else if (at == ICRC + 1) reply = ~{icrc[23:16], icrc[31:24]};
    else if (at >= VCRC) reply = ~{vcrc[7:0], vcrc[15:8]};
  end

  wire [7:0] place = RxSof_i ? 8'd0 : at;

  always @(posedge CLK) begin
    {TxD_o, TxVld_o, TxEof_o} <= {reply, sending, sending && at == LAST_WORD};
    judging <= 0;
    if (!RST_N) begin
      {receiving, sending, TxVld_o} <= 0;
    end else if (sending) begin
      take(at, reply);
      at <= at + 1;
      sending <= at != LAST_WORD;
    end else if (judging && is_sound && is_smp && ends_here && is_request) begin
      {at, sending} <= {8'd0, 1'b1};
    end else if (RxVld_i && (RxSof_i || receiving)) begin
      take(place, RxD_i);
      request[place] <= RxD_i;
      at <= place + (place != 255);
      {receiving, judging} <= {!RxEof_i, RxEof_i};
    end
  end

endmodule
