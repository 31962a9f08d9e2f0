// The bits of one beat that count as ones in the ICRC: those that a switch or router may rewrite.
`default_nettype none

module ib_icrc_mask #(
    parameter int DATA_W = 64
) (
    input wire clk,
    input wire rst,

    input  wire               step,  // a beat passes
    input  wire               last,
    input  wire  [       1:0] lnh,   // bits 9:8 of the beat; read on a packet's first beat only
    output logic [DATA_W-1:0] mask
);

  // The first 56 bytes of a packet, byte 0 lowest.
  localparam int SPAN_W = 56 * 8;
  localparam logic [SPAN_W-1:0] LOCAL_MASK =
      SPAN_W'(8'hF0)                    // LRH.VL
      | SPAN_W'(8'hFF) << 12 * 8;       // BTH byte 4
  localparam logic [SPAN_W-1:0] GLOBAL_MASK =
      SPAN_W'({64{1'b1}})               // the whole LRH
      | SPAN_W'(32'hFFFFFF0F) << 8 * 8  // GRH.TClass and GRH.FlowLabel
      | SPAN_W'(8'hFF) << 15 * 8        // GRH.HopLmt
      | SPAN_W'(8'hFF) << 52 * 8;       // BTH byte 4
  localparam int BEATS = SPAN_W / DATA_W;

  logic [BEATS-1:0] beat_q;  // one-hot, and zero past the span
  logic             has_grh, has_grh_q;

  assign has_grh = beat_q[0] ? lnh == ib_pkg::LNH_GLOBAL : has_grh_q;

  always_ff @(posedge clk) begin
    if (step) begin
      beat_q    <= last ? BEATS'(1) : beat_q << 1;
      has_grh_q <= has_grh;
    end
    if (rst) beat_q <= BEATS'(1);
  end

  function automatic [DATA_W-1:0] select(input [SPAN_W-1:0] span, input [BEATS-1:0] beat);
    integer i;
    begin
      select = '0;
      for (i = 0; i < BEATS; i = i + 1) if (beat[i]) select = select | span[i*DATA_W+:DATA_W];
    end
  endfunction

  assign mask = has_grh ? select(GLOBAL_MASK, beat_q) : select(LOCAL_MASK, beat_q);

endmodule

`default_nettype wire
