`define HCA_NODE_GUID 64'h0200_0000_0000_0002
`define HCA_NAME "two clocks"
