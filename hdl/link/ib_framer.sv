// The one owner of the trailer: takes LRH to pad, and sends LRH to VCRC. Of a link packet it
// takes the one word, and adds the LPCRC.
//
// Nothing before this module appends a CRC, and nothing after it may. It adds no idle clock,
// inside a packet or between two.
`default_nettype none

module ib_framer #(
    parameter int DATA_W = 64
) (
    input wire clk,
    input wire rst,

    input  wire  [  DATA_W-1:0] s_tdata,
    input  wire  [DATA_W/8-1:0] s_tkeep,   // whole 32-bit words
    input  wire                 s_tvalid,
    output logic                s_tready,
    input  wire                 s_tlast,
    input  wire                 s_link_packet,

    output logic [  DATA_W-1:0] m_tdata,
    output logic [DATA_W/8-1:0] m_tkeep,
    output logic                m_tvalid,
    input  wire                 m_tready,
    output logic                m_tlast,
    output logic                m_link_packet
);

  localparam int KEEP_W = DATA_W / 8;

  logic [DATA_W-1:0] mask, body_data, body_masked, icrc_data, vcrc_data;
  logic [KEEP_W-1:0] body_keep, icrc_keep, vcrc_keep;
  logic body_valid, body_ready, body_last, body_link;
  logic icrc_valid, icrc_ready, icrc_last, icrc_link;
  logic vcrc_valid, vcrc_ready, vcrc_last, vcrc_link;

  ib_icrc_mask #(.DATA_W(DATA_W)) u_mask (
      .clk, .rst, .step(s_tvalid && s_tready), .last(s_tlast), .lnh(s_tdata[9:8]), .mask
  );

  assign s_tready = body_ready || !body_valid;

  always_ff @(posedge clk) begin
    if (s_tready) begin
      {body_data, body_keep, body_valid, body_last} <= {s_tdata, s_tkeep, s_tvalid, s_tlast};
      body_masked <= s_tdata | mask;
      body_link   <= s_link_packet;
    end
    if (rst) body_valid <= 1'b0;
  end

  ib_crc_append #(.DATA_W(DATA_W), .CRC_W(32), .POLY(ib_pkg::ICRC_POLY)) u_icrc (
      .clk, .rst,
      .s_tdata(body_data), .s_covered(body_masked), .s_tkeep(body_keep),
      .s_tvalid(body_valid), .s_tready(body_ready), .s_tlast(body_last), .s_link_packet(body_link),
      .m_tdata(icrc_data), .m_tkeep(icrc_keep),
      .m_tvalid(icrc_valid), .m_tready(icrc_ready), .m_tlast(icrc_last), .m_link_packet(icrc_link)
  );

  ib_crc_append #(
      .DATA_W(DATA_W), .CRC_W(16), .POLY(ib_pkg::VCRC_POLY), .LINK_PACKETS(1'b1)
  ) u_vcrc (
      .clk, .rst,
      .s_tdata(icrc_data), .s_covered(icrc_data), .s_tkeep(icrc_keep),
      .s_tvalid(icrc_valid), .s_tready(icrc_ready), .s_tlast(icrc_last), .s_link_packet(icrc_link),
      .m_tdata(vcrc_data), .m_tkeep(vcrc_keep),
      .m_tvalid(vcrc_valid), .m_tready(vcrc_ready), .m_tlast(vcrc_last), .m_link_packet(vcrc_link)
  );

  ib_skid_buffer #(.WIDTH(DATA_W + KEEP_W + 2)) u_output (
      .clk, .rst,
      .s_data({vcrc_link, vcrc_last, vcrc_keep, vcrc_data}),
      .s_valid(vcrc_valid), .s_ready(vcrc_ready),
      .m_data({m_link_packet, m_tlast, m_tkeep, m_tdata}),
      .m_valid(m_tvalid), .m_ready(m_tready)
  );

endmodule

`default_nettype wire
