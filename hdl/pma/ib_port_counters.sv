// The counters of PortCounters and PortCountersExtended, and each attribute's words.
`default_nettype none

module ib_port_counters (
    input wire clk,
    input wire rst,

    input wire [3:0] symbol_errors,
    input wire       link_recovered,
    input wire       link_downed,
    input wire       rcv_error,
    input wire       rcv_bad_end,
    input wire       vl15_dropped,
    input wire [1:0] xmit_discards,

    // One for each direction, transmit lowest
    input wire [ 1:0] packet,
    input wire [ 1:0] multicast,
    input wire [21:0] pkt_len,

    input wire [15:0] clear,           // by CounterSelect
    input wire [ 7:0] clear_extended,

    // Word 0 of either attribute is left to the caller.
    input  wire         extended,
    input  wire  [ 4:0] read_index,  // counts up by one each clock
    output logic [31:0] read_word    // two clocks later
);

  logic [15:0] zero_q, symbols, rcv_errors, rcv_remote, discards, dropped;
  logic [7:0] recoveries, downs;

  always_ff @(posedge clk) zero_q <= rst ? '1 : clear;

  ib_counter #(16, 4) u_symbols (.clk, .clear(zero_q[0]), .step(symbol_errors), .count(symbols));
  ib_counter #( 8) u_recoveries (.clk, .clear(zero_q[1]), .step(link_recovered), .count(recoveries));
  ib_counter #( 8) u_downs      (.clk, .clear(zero_q[2]), .step(link_downed), .count(downs));
  ib_counter #(16) u_rcv_errors (.clk, .clear(zero_q[3]), .step(rcv_error), .count(rcv_errors));
  ib_counter #(16) u_rcv_remote (.clk, .clear(zero_q[4]), .step(rcv_bad_end), .count(rcv_remote));
  ib_counter #(16, 2) u_discards (.clk, .clear(zero_q[6]), .step(xmit_discards), .count(discards));
  ib_counter #(16) u_dropped    (.clk, .clear(zero_q[11]), .step(vl15_dropped), .count(dropped));

  // Both halves of an extended counter are read on one clock, so no carry can fall between them.
  logic [63:0] count;
  logic [31:0] errors_q;
  logic show_high_q, show_low_q, is_traffic;

  assign is_traffic = extended ? read_index >= 5'd2 && read_index < 5'd18
                               : read_index >= 5'd6 && read_index < 5'd10;

  ib_traffic_counters u_traffic (
      .*, .clear({clear[15:12], clear_extended}), .read(!extended || !read_index[0]),
      .read_address(extended ? {1'b0, read_index[3:1] - 3'd1} : {2'b10, read_index[1:0] - 2'd2})
  );

  always_ff @(posedge clk) begin
    case (extended ? 5'd0 : read_index)
      5'd1:    errors_q <= {symbols, recoveries, downs};
      5'd2:    errors_q <= {rcv_errors, rcv_remote};
      5'd3:    errors_q <= {16'd0, discards};
      5'd5:    errors_q <= {16'd0, dropped};
      default: errors_q <= '0;
    endcase
    show_high_q <= is_traffic && extended && !read_index[0];
    show_low_q  <= is_traffic && (!extended || read_index[0]);
    read_word   <= errors_q | (show_high_q ? count[63:32] : '0) | (show_low_q ? count[31:0] : '0);
  end

  logic unused_selects;
  assign unused_selects = ^{zero_q[15:12], zero_q[10:7], zero_q[5]};

endmodule

`default_nettype wire
