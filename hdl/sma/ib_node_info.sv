// NodeInfo and NodeDescription, which no request can change.
`default_nettype none

module ib_node_info #(
    parameter int PARTITION_CAP = 1
) (
    input wire clk,

    input wire [ 63:0] node_guid,
    input wire [ 63:0] port_guid,
    input wire [ 63:0] system_image_guid,
    input wire [ 23:0] vendor_id,
    input wire [ 15:0] device_id,
    input wire [ 31:0] revision,
    input wire [511:0] description,  // its first byte lowest

    input  wire  [ 3:0] read_index,
    output logic [31:0] node_info_word,
    output logic [31:0] description_word
);

  logic [511:0] node_info;

  assign node_info = {
    8'd1,  // BaseVersion
    8'd1,  // ClassVersion
    8'd1,  // NodeType: channel adapter
    8'd1,  // NumPorts
    system_image_guid,
    node_guid,
    port_guid,
    16'(PARTITION_CAP),
    device_id,
    revision,
    ib_pkg::PORT_NUMBER,
    vendor_id,
    192'd0
  };

  always_ff @(posedge clk) begin
    node_info_word   <= node_info[{~read_index, 5'd0}+:32];
    description_word <= ib_pkg::swap_bytes(description[{read_index, 5'd0}+:32]);
  end

endmodule

`default_nettype wire
