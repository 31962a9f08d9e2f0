// Lines the lanes up on a COM that they all carry, and takes out every SKP.
//
// Lanes may be 6 symbols apart. Each transceiver may do its own clock correction, since a lane's
// SKPs are dropped before it is compared with the others.
`default_nettype none

module ib_deskew #(
    parameter int LANES = 4
) (
    input wire clk,
    input wire rst,

    input wire                is_4x,  // all lanes are in use, and not lane 0 alone
    input wire                realign,
    input wire [18*LANES-1:0] symbols,

    output logic                aligned,  // falls when a COM comes on some lanes only
    output logic [18*LANES-1:0] m_symbols,
    output logic                m_valid
);

  logic [LANES-1:0] spare, com_is_fresh, has_two, early_com_q, late_com_q;
  logic found, read, read_q, checks_q;

  assign spare = is_4x ? '0 : ~LANES'(1);
  assign found = !aligned && &(com_is_fresh | spare);
  assign read = &(has_two | spare);

  genvar g;
  generate
    for (g = 0; g < LANES; g = g + 1) begin : g_lane
      ib_lane_queue u_queue (
          .clk, .rst, .symbols(symbols[18*g+:18]), .com_is_fresh(com_is_fresh[g]), .rewind(!aligned),
          .has_two(has_two[g]), .read, .m_symbols(m_symbols[18*g+:18])
      );
    end
  endgenerate

  logic out_of_step;
  assign out_of_step = |early_com_q != &early_com_q || |late_com_q != &late_com_q;

  always_ff @(posedge clk) begin
    for (int n = 0; n < LANES; n++) begin
      early_com_q[n] <= m_symbols[18*n+:9] == ib_pkg::COM;
      late_com_q[n]  <= m_symbols[18*n+9+:9] == ib_pkg::COM;
    end
    {checks_q, m_valid, read_q} <= aligned ? {m_valid && is_4x, read_q, read} : '0;
    if (checks_q && out_of_step) aligned <= 1'b0;
    if (found) aligned <= 1'b1;
    if (rst || realign) aligned <= 1'b0;
  end

endmodule

`default_nettype wire
