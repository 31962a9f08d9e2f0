// Recognises TS1, TS2 and idle data on one lane. A set may start in either half of a clock.
`default_nettype none

module ib_ts_detect #(
    parameter int LANE = 0
) (
    input wire clk,
    input wire rst,

    input wire [17:0] symbols,  // the earlier one lowest

    output logic ts1,  // a pulse for each valid set
    output logic ts2,
    output logic trained,  // the last eight sets were valid
    output logic idle      // the last eight symbols were idle data
);

  localparam logic [8:0] NUMBER = {1'b0, ib_pkg::lane_number(LANE)};
  // A valid set ends every 8 clocks, or 12 across a skip set.
  localparam logic [3:0] LONGEST_GAP = 4'd13;

  // A flag for each of the last four symbols, the oldest lowest.
  logic [3:0] com_q, number_q, id1_q, id2_q;
  logic [3:0] idle_q;
  logic data_q;

  always_ff @(posedge clk) begin
    com_q    <= {symbols[17:9] == ib_pkg::COM, symbols[8:0] == ib_pkg::COM, com_q[3:2]};
    number_q <= {symbols[17:9] == NUMBER, symbols[8:0] == NUMBER, number_q[3:2]};
    id1_q    <= {symbols[17:9] == ib_pkg::TS1_ID, symbols[8:0] == ib_pkg::TS1_ID, id1_q[3:2]};
    id2_q    <= {symbols[17:9] == ib_pkg::TS2_ID, symbols[8:0] == ib_pkg::TS2_ID, id2_q[3:2]};
    data_q   <= !symbols[17] && !symbols[8];
    idle_q   <= {idle_q[2:0], data_q && !(&id1_q[3:2]) && !(&id2_q[3:2])};
  end

  assign idle = &idle_q;

  logic [3:0] run_q, gap_q;
  logic [2:0] pairs_q;  // of the set's body, still to come
  logic odd_q, may_be_1_q, may_be_2_q, starts_even, starts_odd, is_1, is_2;

  assign starts_even = com_q[0] && number_q[1];
  assign starts_odd = com_q[1] && number_q[2];
  assign is_1 = may_be_1_q && (odd_q ? &id1_q[2:1] : &id1_q[1:0]);
  assign is_2 = may_be_2_q && (odd_q ? &id2_q[2:1] : &id2_q[1:0]);
  assign trained = run_q[3];

  always_ff @(posedge clk) begin
    {may_be_1_q, may_be_2_q} <= {is_1, is_2};
    if (pairs_q != '0) pairs_q <= pairs_q - 1'b1;
    if (starts_even || starts_odd) {pairs_q, odd_q, may_be_1_q, may_be_2_q} <= {3'd7, starts_odd, 2'b11};
    ts1 <= pairs_q == 3'd1 && is_1;
    ts2 <= pairs_q == 3'd1 && is_2;

    gap_q <= ts1 || ts2 ? '0 : gap_q + 1'b1;
    if ((ts1 || ts2) && !trained) run_q <= run_q + 1'b1;
    if (gap_q == LONGEST_GAP) run_q <= '0;
    if (rst) {pairs_q, run_q, gap_q} <= '0;
  end

  logic unused_flag;
  assign unused_flag = number_q[0];

endmodule

`default_nettype wire
