// Carries AXI4-Lite accesses to the link's clock and back, one at a time.
`default_nettype none

module ib_axi_bridge (
    input wire user_clk,
    input wire user_rst,

    input  wire  [11:0] s_axil_awaddr,
    input  wire         s_axil_awvalid,
    output logic        s_axil_awready,
    input  wire  [31:0] s_axil_wdata,
    input  wire  [ 3:0] s_axil_wstrb,
    input  wire         s_axil_wvalid,
    output logic        s_axil_wready,
    output logic [ 1:0] s_axil_bresp,
    output logic        s_axil_bvalid,
    input  wire         s_axil_bready,
    input  wire  [11:0] s_axil_araddr,
    input  wire         s_axil_arvalid,
    output logic        s_axil_arready,
    output logic [31:0] s_axil_rdata,
    output logic [ 1:0] s_axil_rresp,
    output logic        s_axil_rvalid,
    input  wire         s_axil_rready,

    // A request stands still until it is done.
    input  wire         clk,
    output logic        request,
    output logic        write,
    output logic        whole_word,
    output logic [11:2] address,
    output logic [31:0] write_data,
    input  wire         done,
    input  wire         error,
    input  wire  [31:0] read_data
);

  localparam logic [1:0] OKAY = 2'b00, SLVERR = 2'b10;

  logic [11:2] asked_address;
  logic rst, has_room, busy_q, writing_q, may_write, answered, failed, answer_taken, unused_room;

  ib_reset_sync u_reset (.clk(user_clk), .arst(user_rst), .rst);

  // Reads and writes take turns, if both are waiting.
  assign may_write = s_axil_awvalid && s_axil_wvalid && !(s_axil_arvalid && writing_q);
  assign answer_taken = writing_q ? s_axil_bready : s_axil_rready;

  always_ff @(posedge user_clk) begin
    {s_axil_awready, s_axil_arready} <= '0;
    if (!busy_q && has_room && (may_write || s_axil_arvalid)) begin
      {s_axil_awready, s_axil_arready} <= {may_write, !may_write};
      {busy_q, writing_q} <= {1'b1, may_write};
    end
    if (answered && answer_taken) busy_q <= 1'b0;
    if (rst) {busy_q, writing_q, s_axil_awready, s_axil_arready} <= '0;
  end

  assign s_axil_wready = s_axil_awready;
  assign asked_address = writing_q ? s_axil_awaddr[11:2] : s_axil_araddr[11:2];

  ib_async_fifo #(.WIDTH(44), .ADDR_W(2)) u_requests (
      .arst(user_rst), .s_clk(user_clk),
      .s_data({writing_q, writing_q ? {&s_axil_wstrb, s_axil_wdata} : 33'd0, asked_address}),
      .s_valid(s_axil_awready || s_axil_arready), .s_ready(has_room),
      .m_clk(clk), .m_data({write, whole_word, write_data, address}), .m_valid(request), .m_ready(done)
  );

  ib_async_fifo #(.WIDTH(33), .ADDR_W(2)) u_answers (
      .arst(user_rst), .s_clk(clk), .s_data({error, read_data}), .s_valid(done), .s_ready(unused_room),
      .m_clk(user_clk), .m_data({failed, s_axil_rdata}), .m_valid(answered), .m_ready(answer_taken)
  );

  assign {s_axil_bvalid, s_axil_rvalid} = {answered && writing_q, answered && !writing_q};
  assign {s_axil_bresp, s_axil_rresp} = {2{failed ? SLVERR : OKAY}};

  logic unused_bytes;
  assign unused_bytes = ^{s_axil_awaddr[1:0], s_axil_araddr[1:0]};

endmodule

`default_nettype wire
