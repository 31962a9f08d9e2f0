// A behavioural SMA that can take any shape of port, for testing the bench itself.
module any_width #(
    parameter LANES       = 4,
    parameter MSB_FIRST   = 0,
    parameter ATTACH      = 0,  // 0 link, 1 body, 2 mad
    parameter SECOND_VCRC = 0
) (
    input clk, rst,

    input [8*LANES-1:0] rx_data,
    input [  LANES-1:0] rx_keep,   // the three ways to give a last beat's size; tie the others to 0
    input [        4:0] rx_count,
    input [        3:0] rx_empty,
    input rx_valid, rx_last,

    output reg [8*LANES-1:0] tx_data,
    output reg [  LANES-1:0] tx_keep,
    output reg [        4:0] tx_count,
    output reg [        3:0] tx_empty,
    output reg tx_valid, tx_first, tx_last,
    input tx_ready
);

  localparam FIRST = ATTACH == 2 ? 28 : 0;
  localparam END = ATTACH == 0 ? 290 : 284;
  localparam [319:0] NODE_INFO = {32'h01010101, 64'd0, 64'd5, 64'd5, 16'd1, 48'd0, 32'h01020000};

  reg [7:0] got[0:1023], p[0:303];
  reg [31:0] crc;
  reg is_good;
  integer size, sent = 0, total = 0, bytes, n;

  function integer lane(input integer index);
    lane = MSB_FIRST ? LANES - 1 - index : index;
  endfunction

  task run_crc(input integer length, input is_icrc, input of_reply);
    integer at;
    begin
      crc = is_icrc ? 32'hFFFFFFFF : 32'hFFFF;
      for (at = 0; at < length; at = at + 1) begin
        crc[7:0] = crc[7:0] ^ ((of_reply ? p[at] : got[at]) | (!is_icrc ? 0 : at == 0 ? 8'hF0 : at == 12 ? 8'hFF : 0));
        repeat (8) crc = crc >> 1 ^ (!crc[0] ? 0 : is_icrc ? 32'hEDB88320 : 32'hD008);
      end
    end
  endtask

  task answer;
    begin
      // With no size given, a packet is taken to end anywhere in its last beat.
      is_good = rx_keep || rx_count || rx_empty ? size == END : size >= END && size < END + LANES;
      is_good &= {got[28], got[29], got[31], got[32][7], got[62], got[63]} == {24'h018101, 17'h0FFFF};
      is_good &= got[34] == got[35] && got[35] < 64;
      if (ATTACH < 2) is_good &= {got[0], got[1][1:0], got[4][2:0], got[5], got[8], got[13], got[14], got[15]}
          == {8'hF0, 2'd2, 11'h48, 32'h64000000};
      if (ATTACH == 0) begin
        run_crc(288, 1, 0);
        is_good &= crc == 32'hDEBB20E3;
        run_crc(290, 0, 0);
        is_good &= crc == 32'h556F;
      end
      if (is_good && sent >= total) begin
        for (n = 0; n < 304; n = n + 1) p[n] = n < 284 ? got[n] : 0;
        for (n = 0; n < 64; n = n + 1) p[92+n] = n < 40 ? NODE_INFO[8*(39-n)+:8] : 0;
        {p[31], p[32]} = 16'h8180;
        if (p[35]) p[220+p[35]] = 1;
        run_crc(284, 1, 1);
        {p[287], p[286], p[285], p[284]} = ~crc;
        for (n = 288; n < 290 + 2 * SECOND_VCRC; n = n + 2) begin
          run_crc(n, 0, 1);
          {p[n+1], p[n]} = ~crc[15:0];
        end
        sent  = FIRST;
        total = END + 2 * SECOND_VCRC;
      end
    end
  endtask

  always @(posedge clk) begin
    if (!tx_valid || tx_ready) begin
      bytes = total - sent < LANES ? total - sent : LANES;
      {tx_valid, tx_first, tx_last} <= {bytes > 0, sent == FIRST, sent + bytes == total};
      {tx_count, tx_empty} <= {5'(bytes), 4'(LANES - bytes)};
      if (bytes > 0) for (n = 0; n < LANES; n = n + 1) begin
        tx_keep[lane(n)] <= n < bytes;
        tx_data[8*lane(n)+:8] <= n < bytes ? p[sent+n] : 8'hxx;
      end
      sent = sent + bytes;
    end
    if (rx_valid) begin
      bytes = !rx_last ? LANES : rx_keep ? $countones(rx_keep) : rx_count ? rx_count : LANES - rx_empty;
      for (n = 0; n < bytes; n = n + 1) got[(size+n)%1024] = rx_data[8*lane(n)+:8];
      size = size + bytes;
      if (rx_last) answer;
    end
    if (rst || (rx_valid && rx_last)) size = FIRST;
    if (rst) begin
      {sent, total} = 0;
      tx_valid <= 0;
    end
  end

endmodule
