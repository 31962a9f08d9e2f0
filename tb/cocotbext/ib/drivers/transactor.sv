// The HDL half of the bench's streams. Python wakes once for each chunk of a packet, and an SMP
// is one chunk. transactor.py is the other half, and gives meaning to `size`.

module ibgold_source #(
    parameter LANES  = 8,
    parameter BEATS  = 40,
    parameter SIZE_W = 8
) (
    input clk,
    input resetting,
    output reg [7:0] chunks = 0,  // done so far

    output reg [8*LANES-1:0] data = 0,
    output reg [ SIZE_W-1:0] size = 0,
    output reg               valid = 0,
    input                    ready,
    output reg               first = 0,
    output reg               last = 0,
    output reg               link_packet = 0,
    output reg               bad = 0
);

  // Two chunks, so that one is refilled while the other goes out. From the top down: the beats,
  // the size of a full beat and of the last, and then the 32 bits of `header`.
  localparam DATA_AT = 32 + 2 * SIZE_W;
  reg [DATA_AT+8*LANES*BEATS-1:0] chunk0 /*verilator public_flat_rw*/ = 0;
  reg [DATA_AT+8*LANES*BEATS-1:0] chunk1 /*verilator public_flat_rw*/ = 0;
  reg [8:0] probability /*verilator public_flat_rw*/ = 0;  // of a pause, in 256
  reg [63:0] seed /*verilator public_flat_rw*/ = 0;  // any change loads prng from the low half

  reg [7:0] number = 0;
  reg [15:0] beat = 0;
  reg [63:0] last_seed = 0;
  reg [31:0] prng = 1;
  reg ends_chunk = 0, is_final;
  reg [DATA_AT-1:0] header;  // loaded, bad, link packet, last, first, number (8), beats (16)

  always @(posedge clk) begin
    if (seed != last_seed) {last_seed, prng} = {seed, seed[31:0]};
    else if (probability != 0) prng = prng * 32'd1664525 + 32'd1013904223;
    if (!valid || ready === 1'b1) begin
      if (valid && ends_chunk) chunks <= chunks + 1;
      header   = number[0] ? chunk1[DATA_AT-1:0] : chunk0[DATA_AT-1:0];
      is_final = beat + 16'd1 == header[15:0];
      valid <= 0;
      if (header[28] && header[23:16] == number && {1'b0, prng[31:24]} >= probability) begin
        data <= number[0] ? chunk1[DATA_AT+8*LANES*beat+:8*LANES] : chunk0[DATA_AT+8*LANES*beat+:8*LANES];
        size <= is_final && header[25] ? header[32+:SIZE_W] : header[32+SIZE_W+:SIZE_W];
        {valid, first, link_packet} <= {1'b1, header[24] && beat == 0, header[26]};
        {ends_chunk, last, bad} <= is_final ? {1'b1, header[25], header[27]} : 3'b000;
        beat <= is_final ? 16'd0 : beat + 16'd1;
        if (is_final) number <= number + 1;
      end
    end
    if (resetting) {valid, chunks, number, beat} <= 0;
  end

endmodule

module ibgold_sink #(
    parameter LANES     = 8,
    parameter BEATS     = 40,
    parameter SIZE_W    = 8,
    parameter HAS_KEEP  = 1,
    parameter HAS_FIRST = 0,
    parameter HAS_READY = 1
) (
    input clk,
    input resetting,
    output reg [7:0] chunks = 0,  // done so far

    input      [8*LANES-1:0] data,
    input      [ SIZE_W-1:0] size,
    input                    valid,
    output reg               ready = 1,
    input                    first,
    input                    last,
    input                    link_packet,
    input                    bad
);

  // A chunk ends when it is full, and at any beat that is not a plain one in mid-packet. From the
  // top down: the beats, that beat's size and four flags, two faults, and the number of beats.
  reg [SIZE_W+22+8*LANES*BEATS-1:0] chunk /*verilator public_flat_rw*/ = 0;
  reg [8:0] probability /*verilator public_flat_rw*/ = 0;  // of a stall, in 256
  reg [63:0] seed /*verilator public_flat_rw*/ = 0;  // any change loads prng from the low half
  reg mid_packet /*verilator public_flat_rw*/ = 0;

  reg [8*LANES*BEATS-1:0] gathered = 0;
  reg [8*LANES+SIZE_W+1:0] waiting_beat = 0;
  reg [15:0] beats = 0;
  reg [63:0] last_seed = 0;
  reg [31:0] prng = 2;
  reg waiting = 0, unstable, misplaced;

  always @(posedge clk) begin
    if (seed != last_seed) {last_seed, prng} = {seed, seed[31:0]};
    else if (probability != 0) prng = prng * 32'd1664525 + 32'd1013904223;
    ready <= !HAS_READY || {1'b0, prng[31:24]} >= probability;
    if (resetting) begin
      {beats, waiting, mid_packet} <= 0;
    end else if (valid !== 1'b0 || waiting) begin
      unstable  = waiting && {valid, last, size, data} !== waiting_beat;
      misplaced = HAS_FIRST && ready && valid === 1'b1 && first !== !mid_packet;
      {waiting, waiting_beat} <= {!ready && !unstable, valid, last, size, data};
      if (ready || unstable) begin
        gathered[8*LANES*beats+:8*LANES] = data;
        beats      <= beats + 16'd1;
        mid_packet <= last !== 1'b1;
        if ({valid, last, unstable, misplaced} !== 4'b1000 || beats == BEATS - 1
            || (HAS_KEEP && (&size) !== 1'b1)) begin
          // Only Python reads it. With `<=`, Verilator would copy all of it twice on every clock.
          chunk = {gathered, size, valid, last, link_packet, bad, unstable, misplaced, beats + 16'd1};
          chunks <= chunks + 1;  // after the chunk, which Python reads as this changes
          beats <= 0;
        end
      end
    end
  end

endmodule

// The two directions of a transceiver-side port. A chunk is CLOCKS words of PLACES cells, and a cell
// is a raw code, or {no signal, error, K, byte}. Python swaps chunks between two clocks.
module ibgold_lane_source #(
    parameter PLACES  = 8,
    parameter CLOCKS  = 32,
    parameter BITS    = 8,  // 10 for raw codes
    parameter QUIET_W = 4
) (
    input clk,
    input resetting,
    output reg [7:0] chunks = 0,  // done so far

    output reg [BITS*PLACES-1:0] data = 0,
    output reg [     PLACES-1:0] k = 0,
    output reg [     PLACES-1:0] error = {PLACES{1'b1}},
    output reg [    QUIET_W-1:0] quiet = {QUIET_W{1'b1}}
);

  localparam [15:0] SILENCE = BITS == 8 ? 16'h400 : 16'h0;

  reg [16*PLACES*CLOCKS-1:0] chunk /*verilator public_flat_rw*/ = 0;

  reg [16*PLACES-1:0] cells;
  reg [BITS*PLACES-1:0] next_data;
  reg [PLACES-1:0] next_k, next_error;
  reg [QUIET_W-1:0] next_quiet;
  reg is_first = 1;  // Python has made no chunk since the reset
  integer at = 0, n;

  always @(posedge clk) begin
    cells = is_first || resetting ? {PLACES{SILENCE}} : chunk[16*PLACES*at+:16*PLACES];
    next_quiet = {QUIET_W{1'b1}};
    for (n = 0; n < PLACES; n = n + 1) begin
      next_data[BITS*n+:BITS] = cells[16*n+:BITS];
      {next_error[n], next_k[n]} = {|cells[16*n+9+:2], cells[16*n+8]};
      if (cells[16*n+:16] != SILENCE) next_quiet[n*QUIET_W/PLACES] = 0;
    end
    {data, k, error, quiet} <= {next_data, next_k, next_error, next_quiet};

    at <= at + 1;
    if (at == CLOCKS - 1) {at, is_first, chunks} <= {32'd0, 1'b0, chunks + 8'd1};
    if (resetting) {at, is_first, chunks} <= {32'd0, 1'b1, 8'd0};
  end

endmodule

module ibgold_lane_sink #(
    parameter PLACES  = 8,
    parameter CLOCKS  = 32,
    parameter BITS    = 8,
    parameter QUIET_W = 4
) (
    input clk,
    input resetting,
    output reg [7:0] chunks = 0,  // done so far

    input [BITS*PLACES-1:0] data,
    input [     PLACES-1:0] k,
    input [     PLACES-1:0] error,
    input [    QUIET_W-1:0] quiet
);

  localparam [15:0] SILENCE = BITS == 8 ? 16'h400 : 16'h0;

  reg [16*PLACES*CLOCKS-1:0] chunk /*verilator public_flat_rw*/ = 0;

  reg [16*PLACES-1:0] cells;
  integer at = 0, n;

  always @(posedge clk) begin
    for (n = 0; n < PLACES; n = n + 1)
      cells[16*n+:16] = quiet[n*QUIET_W/PLACES] ? SILENCE
          : error[n] ? 16'h200 : 16'({k[n], data[BITS*n+:BITS]});
    chunk[16*PLACES*at+:16*PLACES] = cells;

    at <= at + 1;
    if (at == CLOCKS - 1) {at, chunks} <= {32'd0, chunks + 8'd1};
    if (resetting) {at, chunks} <= 0;
  end

endmodule
