// any_width behind AXI4-Stream interfaces, on a clock that this module divides and puts out.
interface axis_if #(parameter int BYTES = 4);
  logic [8*BYTES-1:0] tdata;
  logic [BYTES-1:0] tstrb, tkeep;
  logic tvalid, tlast, tready;

  modport source(output tdata, tstrb, tkeep, tvalid, tlast, input tready);
  modport monitor(input tdata, tstrb, tkeep, tvalid, tlast);
endinterface

module interface_ports (
    input  logic    clk,
    input  logic    rst,
    output logic    tx_clk_out = 0,
    axis_if.monitor rx[2],
    axis_if.source  tx
);

  always_ff @(posedge clk) tx_clk_out <= !tx_clk_out;

  any_width #(.LANES(tx.BYTES)) u_core (
      .clk(tx_clk_out), .rst(rst),
      .rx_data(rx[0].tdata), .rx_keep(rx[0].tkeep), .rx_count(5'd0), .rx_empty(4'd0),
      .rx_valid(rx[0].tvalid), .rx_last(rx[0].tlast),
      .tx_data(tx.tdata), .tx_keep(tx.tkeep), .tx_valid(tx.tvalid), .tx_last(tx.tlast),
      .tx_ready(tx.tready)
  );

endmodule
