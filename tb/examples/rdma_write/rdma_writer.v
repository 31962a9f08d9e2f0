// Streams 32-bit samples into a ring in a host's memory, by RC RDMA Write.
//
// Each packet stays in a buffer until an ACK covers it. After a NAK or a timeout, the writer goes
// back to the oldest packet and sends all from there again. Its streams carry LRH to pad, with the
// first byte in bits 7:0, as the user's port of ib_endpoint does at 32 bits.
`default_nettype none

module rdma_writer #(
    parameter MTU         = 1024,    // bytes; the host's queue pair must have the same
    parameter PER_MESSAGE = 4,       // packets in each Write: a power of two
    parameter WINDOW      = 8,       // packets in the buffer: a power of two, and no fewer
    parameter RING        = 262144,  // bytes: a power of two, and at least one message
    parameter TIMEOUT     = 4096,    // clocks to wait for an ACK
    parameter RETRIES     = 7
) (
    input wire clk,
    input wire rst,  // also starts a new connection

    // The connection. Hold these steady, and raise `start` when the host's queue pair is ready.
    input wire        start,
    input wire [15:0] own_lid,
    input wire [23:0] own_qpn,
    input wire [15:0] host_lid,
    input wire [23:0] host_qpn,
    input wire [23:0] first_psn,
    input wire [63:0] ring_address,
    input wire [31:0] r_key,

    input  wire [31:0] sample,
    input  wire        sample_valid,
    output wire        sample_ready,

    output reg  [31:0] tx_tdata,
    output reg         tx_tvalid,
    input  wire        tx_tready,
    output reg         tx_tlast,

    input wire [31:0] rx_tdata,
    input wire        rx_tvalid,
    input wire        rx_tlast,

    output reg [23:0] acknowledged,  // packets, so far
    output reg        failed         // the host has refused a Write, or it never answers
);

  localparam WORDS = MTU / 4;
  localparam WORD_W = $clog2(WORDS);
  localparam SLOT_W = $clog2(WINDOW);
  localparam [7:0] WRITE_FIRST = 8'h06, WRITE_MIDDLE = 8'h07, WRITE_LAST = 8'h08;
  localparam [7:0] WRITE_ONLY = 8'h0A, ACKNOWLEDGE = 8'h11, NAK_SEQUENCE = 8'h60;
  localparam [31:0] DMA_LEN = PER_MESSAGE * MTU;

  // A header's fields are big-endian, and the streams have the first byte lowest.
  function automatic [31:0] swapped(input [31:0] word);
    swapped = {word[7:0], word[15:8], word[23:16], word[31:24]};
  endfunction

  // These count packets. Packet n has the PSN first_psn + n, so they wrap as a PSN does.
  reg [23:0] filled;   // the first that is not yet whole in the buffer
  reg [23:0] next;     // the one that is being sent, or will be
  reg [23:0] highest;  // the first that has never been sent
  reg [23:0] oldest;   // follows `acknowledged` between packets, so no slot is filled while it is read

  // ---- Samples go into the buffer.

  reg [31:0] buffer[0:WINDOW*WORDS-1];
  reg [WORD_W-1:0] fill_word;
  wire [23:0] in_buffer = filled - oldest;

  assign sample_ready = in_buffer < WINDOW;

  always @(posedge clk) begin
    if (sample_valid && sample_ready) buffer[{filled[SLOT_W-1:0], fill_word}] <= sample;
  end

  always @(posedge clk) begin
    if (sample_valid && sample_ready) {filled, fill_word} <= {filled, fill_word} + 1'b1;
    if (rst) {filled, fill_word} <= 0;
  end

  // ---- Responses: two words of LRH, three of BTH, and the AETH.

  wire [31:0] rx_word = swapped(rx_tdata);
  reg  [ 2:0] rx_index;
  reg         is_ours;
  reg  [23:0] rx_psn;
  reg  [ 7:0] syndrome;
  reg         has_response;

  always @(posedge clk) begin
    has_response <= 1'b0;
    if (rx_tvalid) begin
      rx_index <= rx_tlast ? 3'd0 : rx_index + {2'd0, rx_index != 3'd7};
      case (rx_index)
        3'd0: is_ours <= rx_word[17:16] == 2'd2;  // it has no GRH
        3'd1: is_ours <= is_ours && rx_word[15:0] == host_lid;
        3'd2: is_ours <= is_ours && rx_word[31:24] == ACKNOWLEDGE;
        3'd3: is_ours <= is_ours && rx_word[23:0] == own_qpn;
        3'd4: rx_psn <= rx_word[23:0];
        3'd5: {has_response, syndrome} <= {is_ours, rx_word[31:24]};
        default: ;
      endcase
    end
    if (rst) {rx_index, has_response} <= 0;
  end

  // A response counts only if its PSN is in flight. Any other is a late duplicate.
  wire [23:0] in_flight = highest - acknowledged;
  wire [23:0] distance = rx_psn - first_psn - acknowledged;
  wire        counts = has_response && distance < in_flight;
  wire        is_ack = syndrome[6:5] == 2'b00;

  reg  [$clog2(TIMEOUT+1)-1:0] timer;
  reg  [                  3:0] retries;  // since the last progress
  reg                          must_go_back;
  reg                          is_sending;
  wire                         has_expired = timer == TIMEOUT;

  always @(posedge clk) begin
    timer <= in_flight == 0 || is_sending && next == acknowledged ? 0 : timer + 1'b1;
    if (!is_sending) must_go_back <= 1'b0;
    if (counts) begin
      // An ACK covers its own PSN. A NAK covers those before it.
      acknowledged <= acknowledged + distance + {23'd0, is_ack};
      timer <= 0;
      if (is_ack || distance != 0) retries <= 0;
      if (syndrome == NAK_SEQUENCE) must_go_back <= 1'b1;
      else if (!is_ack) failed <= 1'b1;
    end else if (has_expired) begin
      {timer, must_go_back} <= 1;
      retries <= retries + 1'b1;
      if (retries == RETRIES) failed <= 1'b1;
    end
    if (rst) {acknowledged, timer, retries, must_go_back, failed} <= 0;
  end

  // ---- Requests. All of a header follows from the packet's number, so going back needs no state.

  wire is_first = next % PER_MESSAGE == 0;
  wire is_last = next % PER_MESSAGE == PER_MESSAGE - 1;
  wire [7:0] opcode = is_first ? (is_last ? WRITE_ONLY : WRITE_FIRST) : is_last ? WRITE_LAST : WRITE_MIDDLE;
  wire [23:0] psn = first_psn + next;
  wire [63:0] address = ring_address + {40'd0, next} * MTU % RING;
  wire [10:0] header_words = is_first ? 11'd9 : 11'd5;
  wire [10:0] pkt_len = header_words + WORDS[10:0] + 11'd1;  // with the ICRC
  // The last packet that is ready asks for an ACK too, in case no more samples come.
  reg ack_req;
  reg [10:0] tx_index;
  reg [31:0] header, payload;

  always @* begin
    case (tx_index)
      11'd0:   header = {16'h0002, host_lid};
      11'd1:   header = {5'd0, pkt_len, own_lid};
      11'd2:   header = {opcode, 8'h00, 16'hFFFF};
      11'd3:   header = {8'd0, host_qpn};
      11'd4:   header = {ack_req, 7'd0, psn};
      11'd5:   header = address[63:32];
      11'd6:   header = address[31:0];
      11'd7:   header = r_key;
      default: header = DMA_LEN;
    endcase
  end

  wire steps = is_sending && (!tx_tvalid || tx_tready);
  wire ends = tx_index == header_words + WORDS[10:0] - 11'd1;
  wire [WORD_W-1:0] read_word = tx_index[WORD_W-1:0] - header_words[WORD_W-1:0] + 1'b1;
  wire [23:0] behind = acknowledged - next;  // an ACK may overtake a packet that is sent again

  always @(posedge clk) begin
    if (steps) payload <= buffer[{next[SLOT_W-1:0], read_word}];
  end

  always @(posedge clk) begin
    if (tx_tready) tx_tvalid <= 1'b0;
    if (steps) begin
      tx_tdata <= tx_index < header_words ? swapped(header) : payload;
      {tx_tvalid, tx_tlast} <= {1'b1, ends};
      tx_index <= ends ? 11'd0 : tx_index + 1'b1;
      if (ends) begin
        is_sending <= 1'b0;
        next <= next + 1'b1;
        if (next == highest) highest <= highest + 1'b1;
      end
    end else if (!is_sending) begin
      oldest <= acknowledged;
      if (must_go_back || behind != 0 && behind <= WINDOW) next <= acknowledged;
      else is_sending <= start && !failed && next != filled;
      ack_req <= is_last || next + 1'b1 == filled;
    end
    if (rst) {next, highest, oldest, tx_index, is_sending, tx_tvalid} <= 0;
  end

endmodule

`default_nettype wire
