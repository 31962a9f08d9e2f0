// Appends one CRC to each packet of whole 32-bit words. Only ib_framer uses it.
//
// The CRC shares the last beat where that has room, and takes a beat of its own where not.
`default_nettype none

module ib_crc_append #(
    parameter int          DATA_W       = 64,
    parameter int          CRC_W        = 32,
    parameter logic [31:0] POLY         = ib_pkg::ICRC_POLY,
    parameter logic        LINK_PACKETS = 1'b0   // whether they get this CRC too
) (
    input wire clk,
    input wire rst,

    input  wire  [  DATA_W-1:0] s_tdata,
    input  wire  [  DATA_W-1:0] s_covered,  // s_tdata, as the CRC should see it
    input  wire  [DATA_W/8-1:0] s_tkeep,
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
  localparam logic [3:0] CRC_KEEP = 4'((1 << CRC_W / 8) - 1);

  logic [CRC_W-1:0] state_q, after_beat, after_word, crc_q;
  logic [DATA_W-1:0] data_q;
  logic half, skip;
  logic shares_q;   // the beat on the output ends in the CRC
  logic crc_due_q;  // the beat on the output is the packet's last, and has no room
  logic alone_q;    // the beat on the output is the CRC
  logic bare_q;     // the beat on the output is a link packet's one word, and gets no CRC here

  assign half = DATA_W == 64 && s_tlast && !s_tkeep[KEEP_W-1];
  assign skip = !LINK_PACKETS && s_link_packet;

  ib_crc #(.CRC_W(CRC_W), .POLY(POLY), .DATA_W(DATA_W)) u_beat (
      .state(state_q), .data(s_covered), .next(after_beat)
  );
  generate
    if (DATA_W == 64) begin : g_half
      ib_crc #(.CRC_W(CRC_W), .POLY(POLY), .DATA_W(32)) u_word (
          .state(state_q), .data(s_covered[31:0]), .next(after_word)
      );
    end else begin : g_whole
      assign after_word = after_beat;
    end
  endgenerate

  assign s_tready = !crc_due_q && (m_tready || !m_tvalid);

  always_ff @(posedge clk) begin
    if (s_tready) begin
      data_q    <= s_tdata;
      crc_q     <= ~(half ? after_word : after_beat);
      m_tvalid  <= s_tvalid;
      shares_q  <= s_tvalid && half && !skip;
      crc_due_q <= s_tvalid && s_tlast && !half && !skip;
      alone_q   <= 1'b0;
      bare_q    <= skip;
      m_link_packet <= s_link_packet;
      if (s_tvalid) state_q <= s_tlast ? '1 : after_beat;
    end else if (m_tready) begin
      crc_due_q <= 1'b0;
      alone_q   <= 1'b1;
    end
    if (rst) begin
      state_q <= '1;
      {m_tvalid, shares_q, crc_due_q, alone_q} <= '0;
    end
  end

  assign m_tlast = shares_q || alone_q || bare_q;
  assign m_tdata = alone_q ? DATA_W'(crc_q) : shares_q ? DATA_W'({crc_q, data_q[31:0]}) : data_q;
  assign m_tkeep = alone_q ? KEEP_W'(CRC_KEEP)
      : shares_q ? KEEP_W'({CRC_KEEP, 4'hF})
      : bare_q ? KEEP_W'(4'hF) : '1;

  logic unused_keep;
  assign unused_keep = ^s_tkeep;

endmodule

`default_nettype wire
