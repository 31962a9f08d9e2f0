// any_width behind ports that hold several signals each: a struct, an array and a plain vector.
package packed_ports_pkg;
  typedef enum logic {IDLE, BEAT} valid_t;
  typedef struct packed {
    valid_t          valid;
    logic [3:0][7:0] data;
    logic [3:0]      keep;
    logic            last;
  } beat_t;
endpackage

module packed_ports (
    input  logic                    [ 2:0] control,  // ready, reset and a spare bit
    input  logic                           clk,
    input  packed_ports_pkg::beat_t        rx,
    output logic                    [39:2] tx        // valid, last, keep and data
);

  any_width u_core (
      .clk(clk), .rst(control[1]),
      .rx_data(rx.data), .rx_keep(rx.keep), .rx_count(5'd0), .rx_empty(4'd0),
      .rx_valid(rx.valid), .rx_last(rx.last),
      .tx_data(tx[33:2]), .tx_keep(tx[37:34]), .tx_last(tx[38]), .tx_valid(tx[39]),
      .tx_ready(control[2])
  );

endmodule
