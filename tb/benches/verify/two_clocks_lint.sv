// A top that has an interface port cannot be linted, so this is the example's top for that.
module two_clocks_lint
  import hca_pkg::*;
(
    input  logic                sys_clk, sys_rst_n, rx_clk, rx_rst_n, ready,
    input  beat_t               rx,
    input  phy_status_t         phy,
    output port_status_t        status,
    output logic         [74:0] sent
);

  stream_if tx (.clk(sys_clk));
  hca_top u_top (.*);

  assign tx.rdy = ready;
  assign sent   = {tx.dat, tx.be, tx.vld, tx.eop, tx.flow};

endmodule
