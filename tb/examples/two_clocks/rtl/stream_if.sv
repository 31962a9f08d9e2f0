interface stream_if #(
    parameter int BYTES = 8
) (
    /* verilator lint_off UNUSEDSIGNAL */
    input logic clk
    /* verilator lint_on UNUSEDSIGNAL */
);

  logic [8*BYTES-1:0] dat;
  logic [BYTES-1:0] be;
  logic vld, rdy, eop, flow;

  modport source(input clk, rdy, output dat, be, vld, eop, flow);
  modport sink(input clk, dat, be, vld, eop, flow, output rdy);

endinterface
