// Checks each request's M_Key, and times the lease.
`default_nettype none

module ib_m_key #(
    parameter logic [31:0] SECOND_CLOCKS = 125_000_000
) (
    input wire clk,
    input wire rst,

    // The first pass over a request
    input wire        parsing,
    input wire [ 6:0] index,
    input wire [31:0] word,
    input wire        reads,   // a Get
    input wire        writes,  // a Set or a TrapRepress

    input wire [63:0] m_key,
    input wire [ 1:0] protect_bits,
    input wire [15:0] lease_period,

    // Settled well before the request's data, and held until the next request's
    output logic [63:0] offered,
    output logic        denied,
    output logic        hide_m_key,

    output logic violation,
    output logic lease_expired
);

  logic [15:0] seconds_q;
  logic [1:0] same_q, unset_q;
  logic right_q, judge_q, accepted_q, leased_q, second;

  always_ff @(posedge clk) begin
    if (parsing && index == ib_pkg::AT_M_KEY) offered[63:32] <= word;
    if (parsing && index == ib_pkg::AT_M_KEY + 7'd1) offered[31:0] <= word;
    same_q  <= {offered[63:32] == m_key[63:32], offered[31:0] == m_key[31:0]};
    unset_q <= {m_key[63:32] == '0, m_key[31:0] == '0};
    right_q <= &same_q || &unset_q;
    judge_q <= parsing && index == ib_pkg::AT_M_KEY + 7'd3;

    {violation, accepted_q} <= '0;
    if (judge_q) begin
      denied     <= !right_q && (writes || (reads && protect_bits[1]));
      violation  <= !right_q && (writes || (reads && protect_bits[1]));
      hide_m_key <= !right_q && protect_bits != '0;
      accepted_q <= right_q && (reads || writes);
    end
    if (rst) {judge_q, violation} <= '0;
  end

  // Only the right key stops the lease, and a further violation does not start it again.
  ib_timer #(.CLOCKS(SECOND_CLOCKS)) u_second (.clk, .run(leased_q), .expired(second));

  always_ff @(posedge clk) begin
    lease_expired <= second && seconds_q == 16'd1;
    if (!leased_q) seconds_q <= lease_period;
    else if (second) seconds_q <= seconds_q - 1'b1;
    if (violation && lease_period != '0) leased_q <= 1'b1;
    if (rst || accepted_q || lease_expired) {leased_q, lease_expired} <= '0;
  end

endmodule

`default_nettype wire
