// Looks for a P_Key in the whole table at once. The answers come two clocks later.
`default_nettype none

module ib_p_key_match #(
    parameter int PARTITION_CAP = 8
) (
    input wire clk,

    input wire [16*PARTITION_CAP-1:0] p_keys,
    input wire [                15:0] p_key,

    output logic found,       // the same partition, and one of the two is a full member
    output logic full_member  // this port is one, of that partition
);

  logic [PARTITION_CAP-1:0] same_q, full;
  logic valid_q, sender_full_q;

  genvar n;
  generate
    for (n = 0; n < PARTITION_CAP; n = n + 1) begin : g_entry
      assign full[n] = p_keys[16*n+15];
      always_ff @(posedge clk) same_q[n] <= p_keys[16*n+:15] == p_key[14:0];
    end
  endgenerate

  always_ff @(posedge clk) begin
    {sender_full_q, valid_q} <= {p_key[15], p_key[14:0] != '0};
    found       <= valid_q && |(sender_full_q ? same_q : same_q & full);
    full_member <= |(same_q & full);
  end

endmodule

`default_nettype wire
