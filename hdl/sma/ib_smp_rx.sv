// Decides which VL15 packets are requests for this SMA, and queues those.
//
// The verdict is reached as the packet passes, so what must be dropped never takes a slot: a
// burst of speed-negotiation SMPs cannot crowd out the Get behind it.
module ib_smp_rx #(
    parameter int DATA_W = 64
) (
    input logic clk,
    input logic rst,

    // From ib_link_rx
    input logic [DATA_W-1:0] data,
    input logic              valid,
    input logic              last,
    input logic              smp,

    // To the request buffer
    input  logic              full,
    output logic              wr_enable,
    output logic [       6:0] wr_index,
    output logic [DATA_W-1:0] wr_data,
    output logic              push,

    output logic stat_drop_not_smp,
    output logic stat_drop_route,
    output logic stat_drop_method,
    output logic stat_drop_vl15_full
);

  localparam int BTH = 8 * 8;
  localparam int MAD = 28 * 8;

  localparam logic [7:0] SEND = 8'h03;
  localparam logic [7:0] TRAP = 8'h05;
  localparam logic [7:0] REPORT = 8'h06;
  localparam logic [7:0] TRAP_REPRESS = 8'h07;

  logic [6:0] beat_q;     // may wrap, but only in a packet too long to be pushed
  logic [4:0] head_beat;  // stops at 31

  always_ff @(posedge clk) begin
    if (valid) beat_q <= beat_q + 1'b1;
    if (valid && !(&head_beat)) head_beat <= head_beat + 1'b1;
    if (rst || last) {beat_q, head_beat} <= '0;
  end

  logic [23:0] dest_qp;
  logic [15:0] dlid, slid, dr_dlid;
  logic [10:0] pkt_len;
  logic [7:0] opcode, base_version, mgmt_class, method, hop_pointer, hop_count;
  logic [1:0] pad_cnt;
  logic returning;

  ib_field #(DATA_W,        16, 16) u_dlid         (.*, .field(dlid));
  ib_field #(DATA_W,        37, 11) u_pkt_len      (.*, .field(pkt_len));
  ib_field #(DATA_W,        48, 16) u_slid         (.*, .field(slid));
  ib_field #(DATA_W, BTH +   0,  8) u_opcode       (.*, .field(opcode));
  ib_field #(DATA_W, BTH +  10,  2) u_pad_cnt      (.*, .field(pad_cnt));
  ib_field #(DATA_W, BTH +  40, 24) u_dest_qp      (.*, .field(dest_qp));
  ib_field #(DATA_W, MAD +   0,  8) u_base_version (.*, .field(base_version));
  ib_field #(DATA_W, MAD +   8,  8) u_mgmt_class   (.*, .field(mgmt_class));
  ib_field #(DATA_W, MAD +  24,  8) u_method       (.*, .field(method));
  ib_field #(DATA_W, MAD +  32,  1) u_returning    (.*, .field(returning));
  ib_field #(DATA_W, MAD +  48,  8) u_hop_pointer  (.*, .field(hop_pointer));
  ib_field #(DATA_W, MAD +  56,  8) u_hop_count    (.*, .field(hop_count));
  ib_field #(DATA_W, MAD + 272, 16) u_dr_dlid      (.*, .field(dr_dlid));

  // The link has matched the size to PktLen, so with the right PktLen these settle long before
  // the last beat. With a wrong one, only right_size_q is looked at.
  logic right_size_q, well_formed_q, ends_here_q, answerable_q;
  logic directed, lid_routed;

  assign directed = mgmt_class == ib_pkg::CLASS_DIRECTED_ROUTE;
  assign lid_routed = mgmt_class == ib_pkg::CLASS_LID_ROUTED
      && dlid != ib_pkg::PERMISSIVE_LID && slid != ib_pkg::PERMISSIVE_LID;

  always_ff @(posedge clk) begin
    right_size_q <= pkt_len == ib_pkg::SMP_PKT_LEN;
    well_formed_q <= opcode == ib_pkg::UD_SEND_ONLY && pad_cnt == '0 && dest_qp == '0
        && base_version == 8'd1 && (directed || lid_routed);
    // One past HopCount means that the last part of the route went by LID.
    ends_here_q <= !directed || (!returning && hop_count < 8'd64
        && (hop_pointer == hop_count ? dr_dlid == ib_pkg::PERMISSIVE_LID
                                     : hop_pointer == hop_count + 1'b1));
    answerable_q <= !method[7] && method != SEND && method != TRAP && method != REPORT
        && method != TRAP_REPRESS;
  end

  // The write port runs a clock behind, so that push comes with the last beat and `full` is up
  // to date for the next packet's first.
  logic valid_q, first_q, request_q, had_room_q, has_room;

  assign has_room = first_q ? !full : had_room_q;
  assign wr_enable = valid_q && has_room;
  assign push = request_q && had_room_q;
  assign stat_drop_vl15_full = request_q && !had_room_q;

  always_ff @(posedge clk) begin
    {wr_data, wr_index, valid_q} <= {data, beat_q, valid};
    first_q    <= head_beat == '0;
    had_room_q <= has_room;

    {stat_drop_not_smp, stat_drop_route, stat_drop_method, request_q} <= '0;
    if (smp && !rst) begin
      if (!right_size_q || !well_formed_q) stat_drop_not_smp <= 1'b1;
      else if (!ends_here_q)               stat_drop_route   <= 1'b1;
      else if (!answerable_q)              stat_drop_method  <= 1'b1;
      else                                 request_q         <= 1'b1;
    end
  end

endmodule
