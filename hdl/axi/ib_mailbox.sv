// Stands in for the SMA, and lets a CPU do its work: SMPs, the link's state, and violations of keys.
`default_nettype none

module ib_mailbox (
    input wire clk,
    input wire rst,

    // To and from ib_registers
    input  wire  [  6:0] index,
    input  wire  [ 31:0] write_data,
    output logic [ 31:0] smp_request,  // two clocks after its index
    output logic [127:0] violation,
    output logic         smp_waiting, reply_room, violation_waiting,
    input  wire          write_mailbox, pop_request, push_reply, pop_violation,
    input  wire          write_smp_reply, write_low_arbitration, write_high_arbitration,
    input  wire          write_link_command,
    input  wire  [  3:0] new_state, new_physical_state,

    // To and from ib_port
    input  wire          request_empty,
    output logic [  6:0] request_index,
    input  wire  [ 31:0] request_data,
    output logic         request_pop,
    input  wire          reply_full,
    output logic         reply_enable,
    output logic [  6:0] reply_index,
    output logic [ 31:0] reply_data,
    output logic         reply_push,
    output logic         set,
    output logic [  3:0] set_state, set_physical_state,
    output logic         write_low, write_high,
    output logic [  3:0] write_index,
    output logic [ 31:0] write_word,
    input  wire          bad_p_key, bad_q_key,
    input  wire  [159:0] key_details
);

  assign {smp_waiting, reply_room} = {!request_empty, !reply_full};
  assign request_index = index;

  // A mistake in the firmware must not corrupt the queues, so each command needs its condition.
  always_ff @(posedge clk) begin
    smp_request  <= smp_waiting ? request_data : '0;
    request_pop  <= write_mailbox && pop_request && smp_waiting;
    reply_push   <= write_mailbox && push_reply && reply_room;
    reply_enable <= write_smp_reply && reply_room;
    {reply_index, reply_data} <= {index, write_data};
    {set, set_state, set_physical_state} <= {write_link_command, new_state, new_physical_state};

    // On the wire, the first of two entries is the higher.
    {write_low, write_high} <= {write_low_arbitration, write_high_arbitration};
    {write_index, write_word} <= {2'd0, index[1:0], write_data[15:0], write_data[31:16]};
  end

  // The counters count every violation. Only the first waits here, for its trap.
  logic [127:0] details_q;

  always_ff @(posedge clk) begin
    if (!violation_waiting) details_q <= key_details[159:32] | 128'(bad_q_key) << 24;
    if (write_mailbox && pop_violation) violation_waiting <= 1'b0;
    if (!violation_waiting && (bad_p_key || bad_q_key)) violation_waiting <= 1'b1;
    if (rst) violation_waiting <= 1'b0;
  end

  genvar n;
  generate
    for (n = 0; n < 16; n = n + 1) begin : g_byte
      assign violation[8*n+:8] = violation_waiting ? details_q[127-8*n-:8] : '0;
    end
  endgenerate

  logic unused_zeros;
  assign unused_zeros = ^key_details[31:0];

endmodule

`default_nettype wire
