// The counters of PortCounters and PortCountersExtended, and each attribute's words.
module ib_port_counters (
    input logic clk,
    input logic rst,

    input logic       link_recovered,
    input logic       link_downed,
    input logic       rcv_error,
    input logic       rcv_bad_end,
    input logic       vl15_dropped,
    input logic [1:0] xmit_discards,

    // One for each direction, transmit lowest
    input logic [ 1:0] packet,
    input logic [ 1:0] multicast,
    input logic [21:0] pkt_len,

    input logic [15:0] clear,           // by CounterSelect
    input logic [ 7:0] clear_extended,

    input  logic [ 4:0] read_index,     // counts up by one each clock
    output logic [31:0] counters_word,  // a clock later. Word 0 is left to the caller.
    output logic [31:0] extended_word   // two clocks later
);

  logic [15:0] zero_q, rcv_errors, rcv_remote, discards, dropped;
  logic [7:0] zero_extended_q, recoveries, downs;

  always_ff @(posedge clk) {zero_q, zero_extended_q} <= rst ? '1 : {clear, clear_extended};

  ib_counter #( 8) u_recoveries (.clk, .clear(zero_q[1]), .step(link_recovered), .count(recoveries));
  ib_counter #( 8) u_downs      (.clk, .clear(zero_q[2]), .step(link_downed), .count(downs));
  ib_counter #(16) u_rcv_errors (.clk, .clear(zero_q[3]), .step(rcv_error), .count(rcv_errors));
  ib_counter #(16) u_rcv_remote (.clk, .clear(zero_q[4]), .step(rcv_bad_end), .count(rcv_remote));
  ib_counter #(16, 2) u_discards (.clk, .clear(zero_q[6]), .step(xmit_discards), .count(discards));
  ib_counter #(16) u_dropped    (.clk, .clear(zero_q[11]), .step(vl15_dropped), .count(dropped));

  // Data, packets, unicast and multicast, each for both directions, as CounterSelect orders them.
  logic [4*32-1:0] narrow;
  logic [8*64-1:0] wide;

  for (genvar d = 0; d < 2; d++) begin : g_direction
    logic [10:0] words;

    assign words = packet[d] ? pkt_len[11*d+:11] : '0;

    ib_counter #(32, 11) u_data (.clk, .clear(zero_q[12+d]), .step(words), .count(narrow[32*d+:32]));
    ib_counter #(32) u_packets (
        .clk, .clear(zero_q[14+d]), .step(packet[d]), .count(narrow[32*(2+d)+:32])
    );
    ib_counter #(64, 11) u_wide_data (
        .clk, .clear(zero_extended_q[d]), .step(words), .count(wide[64*d+:64])
    );
    ib_counter #(64) u_wide_packets (
        .clk, .clear(zero_extended_q[2+d]), .step(packet[d]), .count(wide[64*(2+d)+:64])
    );
    ib_counter #(64) u_unicast (
        .clk, .clear(zero_extended_q[4+d]), .step(packet[d] && !multicast[d]),
        .count(wide[64*(4+d)+:64])
    );
    ib_counter #(64) u_multicast (
        .clk, .clear(zero_extended_q[6+d]), .step(packet[d] && multicast[d]),
        .count(wide[64*(6+d)+:64])
    );
  end

  // Both halves of a wide counter are taken on one clock, so that a carry cannot fall between.
  logic [63:0] wide_q;
  logic [2:0] which_q;
  logic low_q, in_range_q;

  always_ff @(posedge clk) begin
    case (read_index)
      5'd1:    counters_word <= {16'd0, recoveries, downs};
      5'd2:    counters_word <= {rcv_errors, rcv_remote};
      5'd3:    counters_word <= {16'd0, discards};
      5'd5:    counters_word <= {16'd0, dropped};
      5'd6:    counters_word <= narrow[0+:32];
      5'd7:    counters_word <= narrow[32+:32];
      5'd8:    counters_word <= narrow[64+:32];
      5'd9:    counters_word <= narrow[96+:32];
      default: counters_word <= '0;
    endcase

    which_q <= read_index[3:1];
    if (!read_index[0]) wide_q <= wide[{which_q, 6'd0}+:64];
    {low_q, in_range_q} <= {read_index[0], read_index >= 5'd2 && read_index < 5'd18};
    extended_word <= !in_range_q ? '0 : low_q ? wide_q[31:0] : wide_q[63:32];
  end

  logic unused_selects;
  assign unused_selects = ^{zero_q[10:7], zero_q[5], zero_q[0]};

endmodule
