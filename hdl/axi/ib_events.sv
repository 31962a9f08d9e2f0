// Sees the changes that a CPU may want an interrupt for.
`default_nettype none

module ib_events (
    input wire clk,
    input wire in_reset,

    input wire [ 3:0] port_state,
    input wire [15:0] lid,
    input wire [15:0] master_sm_lid,
    input wire [27:0] drops,  // a pulse for each reason

    output logic state_changed,
    output logic lid_changed,
    output logic link_started,
    output logic dropped,

    input  wire  [4:0] events,
    input  wire  [4:0] interrupt_enable,
    output logic       interrupt
);

  logic [31:0] lids_q;
  logic [3:0] port_state_q;
  logic in_reset_q;

  always_ff @(posedge clk) begin
    {in_reset_q, port_state_q, lids_q} <= {in_reset, port_state, lid, master_sm_lid};
    state_changed <= port_state != port_state_q;
    lid_changed   <= {lid, master_sm_lid} != lids_q;
    link_started  <= in_reset_q && !in_reset;
    dropped       <= |drops;
    interrupt     <= |(events & interrupt_enable);
  end

endmodule

`default_nettype wire
