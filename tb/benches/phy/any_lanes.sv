// The symbol-level reference behind a gearbox, to give the bench every shape of transceiver port.
// It is for simulation only. The 8b/10b tables come from files that the test writes.
`timescale 1ns / 1ps
module any_lanes #(
    parameter int LANES          = 1,
    parameter int SYMBOLS        = 2,  // on each lane, a clock
    parameter int BITS           = 8,  // 10 for raw codes
    parameter int MSB_FIRST      = 0,
    parameter int FIXED_DISPARITY = 0  // a fault: it is not carried from symbol to symbol in a packet
) (
    input  logic                          clk,
    input  logic                          rst,
    input  logic [BITS*LANES*SYMBOLS-1:0] rxdata,
    input  logic [     LANES*SYMBOLS-1:0] rxcharisk,
    output logic [BITS*LANES*SYMBOLS-1:0] txdata,
    output logic [     LANES*SYMBOLS-1:0] txcharisk
);

  localparam int PLACES = LANES * SYMBOLS;

  logic [10:0] encoded[1024];  // {disparity after, code}, by {disparity, K, byte}
  logic [9:0] decoded[1024];  // {error, K, byte}, by code
  initial if (BITS == 10) $readmemh("encoded.hex", encoded);
  initial if (BITS == 10) $readmemh("decoded.hex", decoded);

  // Each lane has a ring each way, and the two clocks go round it half a turn apart.
  logic [9:0] inward[16*LANES];
  logic [8:0] outward[16*LANES];
  logic [3:0] outer_at = 0, inner_at = 0;
  initial for (int n = 0; n < 16 * LANES; n++) {inward[n], outward[n]} = '0;

  logic [LANES-1:0] disparity = '0, in_packet = '0;
  logic [10:0] code;
  logic [8:0] symbol;
  logic [3:0] at;
  int place;

  always @(posedge clk) begin
    for (int n = 0; n < PLACES; n++) begin
      place = MSB_FIRST != 0 ? PLACES - 1 - n : n;
      at = outer_at + 4'(n % SYMBOLS);
      inward[16*(n/SYMBOLS)+32'(at)] = BITS == 10 ? decoded[10'(rxdata[BITS*place+:BITS])]
          : 10'({rxcharisk[place], rxdata[BITS*place+:BITS]});
      symbol = outward[16*(n/SYMBOLS)+32'(at)];
      code = encoded[{disparity[n/SYMBOLS], symbol}];
      if (symbol[8]) in_packet[n/SYMBOLS] = symbol == ib_pkg::SDP;
      disparity[n/SYMBOLS] = code[10] && !(FIXED_DISPARITY != 0 && in_packet[n/SYMBOLS]);
      txdata[BITS*place+:BITS] <= BITS == 10 ? BITS'(code) : BITS'(symbol);
      txcharisk[place] <= symbol[8];
    end
    outer_at <= outer_at + 4'(SYMBOLS);
  end

  logic inner_clk = 0;
  always #4 inner_clk = !inner_clk;

  logic [16*LANES-1:0] rx_data, tx_data;
  logic [2*LANES-1:0] rx_k, rx_error, tx_k;
  logic [3:0] other;

  always @(posedge inner_clk) begin
    for (int n = 0; n < 2 * LANES; n++) begin
      other = inner_at + 4'(8 + n % 2);
      {rx_error[n], rx_k[n], rx_data[8*n+:8]} <= inward[16*(n/2)+32'(other)];
      outward[16*(n/2)+32'(other)] = rst !== 1'b0 ? '0 : {tx_k[n], tx_data[8*n+:8]};
    end
    inner_at <= inner_at + 4'd2;
  end

  ib_symbol_endpoint #(.LANES(LANES), .TRAINING_SCALE(10_000)) u_endpoint (
      .clk(inner_clk), .rst, .rx_data, .rx_k, .rx_error, .rx_quiet('0), .tx_data, .tx_k,
      .s_axis_user_tvalid(1'b0), .m_axis_user_tready(1'b1), .user_capabilities(32'd0)
  );

endmodule
