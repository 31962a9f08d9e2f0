// A testbench with no Python: plays the files of `ibgold vectors` and compares each reply.
// It skips the bits that masks.memh leaves to the device, and computes both CRCs itself.
//
//   ibgold vectors vectors
//   iverilog -g2012 -s vector_bench -o bench.vvp vector_bench.v YOUR_SOURCES
//   vvp bench.vvp +vectors=vectors [+count=N] [+replies=replies.hex]
//
// +count plays the first N vectors only. +replies saves what the device sent, for `ibgold check`.
// To test your own device, change the instance below, or pass -DDUT=NAME if its ports are these.
`timescale 1ns / 1ps

module vector_bench;

  parameter DATA_W = 64;
  parameter TIMEOUT = 400;  // clocks to wait for a reply, and to be sure of silence

  localparam KEEP_W = DATA_W / 8;
  localparam MAGIC = 32'h49424756, MASKS_MAGIC = 32'h4942474D;
  localparam FORMAT_VERSION = 1;
  localparam MAX_BYTES = 8192;

  reg clk = 0, rst = 1;
  reg [DATA_W-1:0] rx_data = 0;
  reg [KEEP_W-1:0] rx_keep = 0;
  reg rx_valid = 0, rx_last = 0;
  wire [DATA_W-1:0] tx_data;
  wire [KEEP_W-1:0] tx_keep;
  wire tx_valid, tx_last;

  always #4 clk = !clk;

  /* verilator lint_off PINMISSING */
`ifdef DUT
  `DUT #(.DATA_W(DATA_W)) dut (
`else
  // The vectors have no link packets and nothing for the user's logic.
  ib_endpoint #(.DATA_W(DATA_W), .FLOW_CONTROL(0)) dut (
      .s_axis_rx_link_packet(1'b0), .s_axis_rx_bad(1'b0),
      .s_axis_user_tvalid(1'b0), .m_axis_user_tready(1'b1), .user_capabilities(32'd0),
`endif
      .clk(clk), .rst(rst), .link_up(1'b1),
      .s_axis_rx_tdata(rx_data), .s_axis_rx_tkeep(rx_keep),
      .s_axis_rx_tvalid(rx_valid), .s_axis_rx_tlast(rx_last),
      .m_axis_tx_tdata(tx_data), .m_axis_tx_tkeep(tx_keep),
      .m_axis_tx_tvalid(tx_valid), .m_axis_tx_tready(1'b1), .m_axis_tx_tlast(tx_last)
  );
  /* verilator lint_on PINMISSING */

  // Each file: magic, version and count, then each packet's length in bytes and its words.
  reg [31:0] requests[0:16383], replies[0:16383], masks[0:16383];
  integer request_at = 3, reply_at = 3;

  function [7:0] byte_of(input [31:0] word, input integer index);
    byte_of = word[31-8*(index%4)-:8];
  endfunction

  task send_request;
    integer size, at, lane;
    reg [DATA_W-1:0] data;
    reg [KEEP_W-1:0] keep;
    begin
      size = requests[request_at];
      for (at = 0; at < size; at = at + KEEP_W) begin
        for (lane = 0; lane < KEEP_W; lane = lane + 1) begin
          keep[lane] = at + lane < size;
          data[8*lane+:8] = keep[lane] ? byte_of(requests[request_at+1+(at+lane)/4], at + lane) : 0;
        end
        @(negedge clk) {rx_data, rx_keep, rx_valid, rx_last} = {data, keep, 1'b1, at + KEEP_W >= size};
      end
      @(negedge clk) rx_valid = 0;
      request_at = request_at + 1 + (size + 3) / 4;
    end
  endtask

  // Every byte that the device sends lands here, whenever it comes.
  reg [7:0] got[0:MAX_BYTES-1];
  integer bytes_seen = 0, packets_seen = 0, bytes_checked = 0, packets_checked = 0, tx_lane;

  always @(posedge clk) begin
    if (!rst && tx_valid !== 1'b0) begin
      for (tx_lane = 0; tx_lane < KEEP_W; tx_lane = tx_lane + 1) begin
        if (tx_keep[tx_lane] !== 1'b0) begin
          got[bytes_seen%MAX_BYTES] = tx_data[8*tx_lane+:8];
          bytes_seen = bytes_seen + 1;
        end
      end
      if (tx_last) packets_seen = packets_seen + 1;
    end
  end

  function [7:0] got_byte(input integer at);
    got_byte = got[(bytes_checked+at)%MAX_BYTES];
  endfunction

  // Over the first `size` bytes of a reply with no GRH. The ICRC takes VL and byte 12 as ones.
  function [31:0] crc_of(input integer size, input is_icrc);
    integer at;
    begin
      crc_of = is_icrc ? 32'hFFFFFFFF : 32'hFFFF;
      for (at = 0; at < size; at = at + 1) begin
        crc_of[7:0] = crc_of[7:0] ^ (got_byte(at) | (!is_icrc ? 8'h00 : at == 0 ? 8'hF0 : at == 12 ? 8'hFF : 8'h00));
        repeat (8) crc_of = crc_of >> 1 ^ (!crc_of[0] ? 0 : is_icrc ? 32'hEDB88320 : 32'hD008);
      end
      crc_of = ~crc_of;
    end
  endfunction

  integer failures = 0, saved = 0;

  task check_reply(input integer number);
    integer size, got_size, at, waited, wrong_at;
    reg [7:0] free, wanted, expected;
    reg [47:0] trailer;  // the CRCs, with the first byte on the wire in the lowest bits
    begin
      size = replies[reply_at];
      for (waited = 0; waited < TIMEOUT && packets_seen == packets_checked; waited = waited + 1)
        @(negedge clk);
      got_size = bytes_seen - bytes_checked;
      trailer[31:0] = crc_of(size - 6, 1);
      trailer[47:32] = crc_of(size - 2, 0);
      wrong_at = -1;
      for (at = 0; at < got_size; at = at + 1) begin
        if (saved != 0) $fwrite(saved, "%h", got_byte(at));
        if (wrong_at < 0 && at < size) begin
          free = at < size - 6 ? byte_of(masks[reply_at+1+at/4], at) : 0;
          wanted = at < size - 6 ? byte_of(replies[reply_at+1+at/4], at) : trailer[8*(at-size+6)+:8];
          expected = wanted & ~free | got_byte(at) & free;
          if (^got_byte(at) === 1'bx || got_byte(at) !== expected) wrong_at = at;
        end
      end
      if (saved != 0 && got_size != 0) $fwrite(saved, "\n");

      if (wrong_at >= 0)
        $display("vector %0d: byte %0d is %h, expected %h%0s", number, wrong_at, got_byte(wrong_at),
                 expected, wrong_at >= size - 2 ? " (VCRC)" : wrong_at >= size - 6 ? " (ICRC)" : "");
      else if (got_size != size)
        $display("vector %0d: the reply is %0d bytes, expected %0d", number, got_size, size);
      else if (size != 0 && packets_seen == packets_checked)
        $display("vector %0d: the reply has no last beat", number);
      if (wrong_at >= 0 || got_size != size || (size != 0 && packets_seen == packets_checked))
        failures = failures + 1;

      bytes_checked = bytes_seen;
      packets_checked = packets_seen;
      reply_at = reply_at + 1 + (size + 3) / 4;
    end
  endtask

  reg [8*256-1:0] directory, path;
  integer count, number, file;

  initial begin
    if (!$value$plusargs("vectors=%s", directory)) directory = ".";
    $sformat(path, "%0s/requests.memh", directory);
    $readmemh(path, requests);
    $sformat(path, "%0s/replies.memh", directory);
    $readmemh(path, replies);
    $sformat(path, "%0s/masks.memh", directory);
    file = $fopen(path, "r");
    if (file != 0) begin
      $fclose(file);
      $readmemh(path, masks);
    end else begin  // then no bit is free
      for (number = 0; number < 16384; number = number + 1) masks[number] = 0;
      masks[0] = MASKS_MAGIC;
    end
    if (requests[0] !== MAGIC || replies[0] !== MAGIC || masks[0] !== MASKS_MAGIC)
      $fatal(1, "no vector files in %0s; make them with `ibgold vectors`", directory);
    if (requests[1] !== FORMAT_VERSION || replies[1] !== FORMAT_VERSION)
      $fatal(1, "this bench reads vector format %0d only", FORMAT_VERSION);
    if (!$value$plusargs("count=%d", count) || count > requests[2]) count = requests[2];
    if (count < 1) $fatal(1, "no vector to play");
    if ($value$plusargs("replies=%s", path)) saved = $fopen(path, "w");

    repeat (4) @(negedge clk);
    rst = 0;
    repeat (4) @(negedge clk);
    for (number = 1; number <= count; number = number + 1) begin
      if (^{requests[request_at], replies[reply_at]} === 1'bx)
        $fatal(1, "the vector files end before vector %0d", number);
      send_request;
      check_reply(number);
    end
    repeat (TIMEOUT) @(negedge clk);
    if (saved != 0) $fclose(saved);

    if (failures != 0) $fatal(1, "FAIL: %0d of %0d vectors", failures, count);
    if (bytes_seen != bytes_checked) $fatal(1, "FAIL: bytes followed the last reply");
    $display("PASS: %0d vectors", count);
    $finish;
  end

endmodule
