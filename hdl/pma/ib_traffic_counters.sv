// The twelve wide counters of packets and data, in a small RAM with one adder between them.
//
// Each kind of event gathers in a few flip-flops. A scan visits every counter once in 16 clocks
// and adds what has gathered, so a count or a clear takes up to 21 clocks to show.
//
//   address 0 to 7    PortCountersExtended, 64 bits: data, packets, unicast and multicast,
//                     each for transmit and then receive
//   address 8 to 11   PortCounters, 32 bits: the first four of those again
`default_nettype none

module ib_traffic_counters (
    input wire clk,
    input wire rst,

    // One for each direction, transmit lowest
    input wire [ 1:0] packet,
    input wire [ 1:0] multicast,
    input wire [21:0] pkt_len,

    input wire [11:0] clear,  // by address

    input  wire         read,
    input  wire  [ 3:0] read_address,
    output logic [63:0] count          // a clock later
);

  logic [3:0] scan_q;  // the kind of event, and then whether the counter is the narrow one
  logic [8*11-1:0] gathered;

  genvar g;
  generate
    for (g = 0; g < 8; g = g + 1) begin : g_event
      localparam int DIRECTION = g % 2;
      // In 16 clocks: the longest packet and a few short ones, or at most six packets.
      localparam int WIDTH = g < 2 ? 11 : 3;

      logic [WIDTH-1:0] step_q, gathered_q;
      logic counts;

      assign counts = packet[DIRECTION] && (g < 4 || multicast[DIRECTION] == (g >= 6));

      always_ff @(posedge clk) begin
        step_q     <= !counts ? '0 : g < 2 ? pkt_len[11*DIRECTION+:WIDTH] : WIDTH'(1);
        gathered_q <= scan_q == 4'(2 * g) ? step_q : gathered_q + step_q;
        if (rst) {step_q, gathered_q} <= '0;
      end

      assign gathered[11*g+:11] = 11'(gathered_q);
    end
  endgenerate

  // Stage 0 addresses the RAM, stage 1 has the operands, stage 2 the sum, and stage 3 writes it.
  logic [63:0] ram[16];
  logic [64:0] sum2;
  logic [63:0] before1, after3;
  logic [15:0] to_clear_q;
  logic [10:0] amount1;
  logic [3:0] address0, address1, address2, address3;

  assign address0 = {scan_q[0], scan_q[3:1]};

  always_ff @(posedge clk) begin
    scan_q <= scan_q + 1'b1;
    {address1, address2, address3} <= {address0, address1, address2};

    before1 <= to_clear_q[address0] ? '0 : ram[address0];
    for (int n = 0; n < 8; n++) if (scan_q == 4'(2 * n)) amount1 <= gathered[11*n+:11];
    sum2   <= {1'b0, before1} + 65'(amount1);
    after3 <= sum2[64] || (address2[3] && sum2[32]) ? '1 : sum2[63:0];

    to_clear_q <= to_clear_q & ~(16'd1 << address0) | {4'hF, clear};
    if (rst) {scan_q, to_clear_q} <= {4'd0, 16'hFFFF};
  end

  always_ff @(posedge clk) ram[address3] <= after3;
  always_ff @(posedge clk) if (read) count <= ram[read_address];

endmodule

`default_nettype wire
