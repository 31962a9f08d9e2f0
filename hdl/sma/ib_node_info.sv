// NodeInfo and NodeDescription, which are constants.
module ib_node_info #(
    parameter logic [ 63:0] NODE_GUID         = '0,
    parameter logic [ 63:0] PORT_GUID         = '0,
    parameter logic [ 63:0] SYSTEM_IMAGE_GUID = '0,
    parameter logic [ 23:0] VENDOR_ID         = '0,
    parameter logic [ 15:0] DEVICE_ID         = '0,
    parameter logic [ 31:0] REVISION          = '0,
    parameter int           PARTITION_CAP     = 1,
    parameter logic [511:0] DESCRIPTION       = '0
) (
    input logic clk,

    input  logic [ 3:0] read_index,
    output logic [31:0] node_info_word,
    output logic [31:0] description_word
);

  localparam logic [511:0] NODE_INFO = {
    8'd1,  // BaseVersion
    8'd1,  // ClassVersion
    8'd1,  // NodeType: channel adapter
    8'd1,  // NumPorts
    SYSTEM_IMAGE_GUID,
    NODE_GUID,
    PORT_GUID,
    16'(PARTITION_CAP),
    DEVICE_ID,
    REVISION,
    ib_pkg::PORT_NUMBER,
    VENDOR_ID,
    192'd0
  };

  // A string literal fills a vector from the right, and NodeDescription starts at the left.
  function automatic [511:0] left_aligned(input [511:0] text);
    integer i;
    begin
      left_aligned = text;
      for (i = 0; i < 64; i = i + 1) if (left_aligned[511:504] == 8'd0) left_aligned = left_aligned << 8;
    end
  endfunction

  localparam logic [511:0] NODE_DESCRIPTION = left_aligned(DESCRIPTION);

  always_ff @(posedge clk) begin
    node_info_word   <= NODE_INFO[{~read_index, 5'd0}+:32];
    description_word <= NODE_DESCRIPTION[{~read_index, 5'd0}+:32];
  end

endmodule
