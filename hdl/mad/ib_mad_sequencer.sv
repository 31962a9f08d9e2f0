// Walks an agent through each queued request, a word a clock.
//
// It reads a request twice. The first pass takes the header and hands a Set's data to its
// attribute. The second writes the reply, whose status and data therefore show the Set's effect.
// Stage 0 addresses the queue, stage 1 is its output, and stage 2 has the word.
`default_nettype none

module ib_mad_sequencer (
    input wire clk,
    input wire rst,

    input wire discard,   // requests are thrown away unread
    input wire no_reply,  // by the end of the first pass: this one gets no reply
    input wire notify,    // make a second pass with no request, for a trap

    input  wire         request_empty,
    output logic [ 6:0] request_index,  // stage 0
    input  wire  [31:0] request_data,
    output logic        request_pop,

    // Stage 2. Words have their first byte highest.
    output logic        idle,
    output logic        parsing,
    output logic        notifying,
    output logic [ 6:0] index,
    output logic [ 6:0] next_index,
    output logic [31:0] word,
    input  wire  [31:0] reply_word,

    input  wire         reply_full,
    output logic        reply_enable,
    output logic [ 6:0] reply_index,
    output logic [31:0] reply_data,
    output logic        reply_push
);

  localparam logic [6:0] LAST = 7'(ib_pkg::MAD_WORDS - 1);

  typedef enum logic [2:0] {
    IDLE,
    PARSE,
    BUILD,
    DRAIN,
    DISCARD
  } state_e;

  state_e state_q;
  logic parsing1, building1, building2;

  assign idle = state_q == IDLE;
  assign request_pop = (reply_push && !notifying) || state_q == DISCARD;

  always_ff @(posedge clk) begin
    request_index <= request_index + 1'b1;
    case (state_q)
      IDLE: begin
        request_index <= '0;
        notifying     <= notify;
        if (notify) begin
          if (!reply_full) state_q <= BUILD;
        end else if (!request_empty) begin
          if (discard) state_q <= DISCARD;
          else if (!reply_full) state_q <= PARSE;
        end
      end
      PARSE: begin
        if (request_index == ib_pkg::AT_INITIAL_PATH - 1'b1) begin
          request_index <= '0;
          if (no_reply) state_q <= DISCARD;
          else state_q <= BUILD;
        end
      end
      BUILD:   if (request_index == LAST) state_q <= DRAIN;
      DRAIN:   if (reply_push) state_q <= IDLE;
      default: state_q <= IDLE;
    endcase

    {next_index, parsing1, building1} <= {request_index, state_q == PARSE, state_q == BUILD};
    {index, parsing, building2} <= {next_index, parsing1, building1};
    word <= ib_pkg::swap_bytes(request_data);

    {reply_index, reply_data} <= {index, ib_pkg::swap_bytes(reply_word)};
    {reply_enable, reply_push} <= {building2, building2 && index == LAST};

    if (rst) begin
      state_q <= IDLE;
      {parsing1, parsing, building1, building2, reply_enable, reply_push, notifying} <= '0;
    end
  end

endmodule

`default_nettype wire
