// The fields that every agent needs, taken in the first pass over a request.
`default_nettype none

module ib_mad_header (
    input wire clk,

    input wire        parsing,
    input wire [ 6:0] index,
    input wire [31:0] word,

    output logic [15:0] dlid,
    output logic [15:0] slid,
    output logic        version_known,
    output logic        is_get,
    output logic        is_set,
    output logic [15:0] attribute,
    output logic [31:0] modifier
);

  always_ff @(posedge clk) begin
    if (parsing) begin
      case (index)
        ib_pkg::AT_LRH:        dlid <= word[15:0];
        ib_pkg::AT_LRH + 7'd1: slid <= word[15:0];
        ib_pkg::AT_MAD: begin
          version_known <= word[15:8] == 8'd1;
          is_get        <= word[7:0] == ib_pkg::GET;
          is_set        <= word[7:0] == ib_pkg::SET;
        end
        ib_pkg::AT_ATTRIBUTE:  attribute <= word[31:16];
        ib_pkg::AT_MODIFIER:   modifier <= word;
        default: ;
      endcase
    end
  end

endmodule

`default_nettype wire
