// Each packet gets exactly one trailer, whatever its length and under any back-pressure.
//
// The ghost is a queue of the 16-bit units that the framer must still send. A beat going in adds its
// own units and, if it is a packet's last, three more for the two CRCs, or one for an LPCRC. Each
// beat coming out must be the front of the queue. Nothing counts a packet's length, so none is too
// long. Of each unit's data the ghost keeps one bit, which the solver chooses.
module f_framer #(
    parameter int DATA_W = 64
) (
    input logic                clk,
    input logic                rst,
    input logic [  DATA_W-1:0] s_tdata,
    input logic [DATA_W/8-1:0] s_tkeep,
    input logic                s_tvalid,
    input logic                s_tlast,
    input logic                s_link_packet,
    input logic                m_tready,
    input logic [         3:0] any_bit
);

  localparam int KEEP_W = DATA_W / 8;
  localparam int BEAT_UNITS = DATA_W / 16;
  localparam int DEPTH = 5 * BEAT_UNITS + 7;  // five registers, and the CRCs that three of them lack

  logic [DATA_W-1:0] m_tdata;
  logic [KEEP_W-1:0] m_tkeep;
  logic s_tready, m_tvalid, m_tlast, m_link_packet;

  ib_framer #(.DATA_W(DATA_W)) dut (.*);

  // A bit for each unit, the oldest lowest, and zero past the end
  typedef struct packed {
    logic [DEPTH-1:0] present, last, link, value;
  } units_t;

  logic [3:0] watched;  // the bit of each unit

  // A beat's units, and if it is a last beat `trailer` more.
  function automatic units_t units(logic valid, logic [DATA_W-1:0] data, logic [KEEP_W-1:0] keep,
                                   logic last, logic link, int trailer);
    units = '0;
    for (int n = 0; n < BEAT_UNITS; n++) begin
      units.present[n] = keep[2*n];
      units.value[n]   = keep[2*n] && 1'(data[16*n+:16] >> watched);
    end
    for (int n = 0; n < 3; n++) if (last && n < trailer) units.present = units.present << 1 | 1;
    if (last) units.last = units.present & ~(units.present >> 1);
    if (link) units.link = units.present;
    if (!valid) units = '0;
  endfunction

  // `back` behind `front`, which has at most `most` units.
  function automatic units_t joined(units_t front, units_t back, int most);
    joined = back;
    for (int n = 1; n <= most; n++) begin
      if (front.present[n-1]) begin
        joined = {back.present << n, back.last << n, back.link << n, back.value << n};
      end
    end
    joined |= front;
  endfunction

  // Whether `seen` is the same as `expected` in the units of `span`, the values of the CRCs apart.
  function automatic logic same(units_t seen, units_t expected, logic [DEPTH-1:0] span);
    logic [DEPTH-1:0] data_ends, crcs;
    data_ends = expected.last & ~expected.link;
    crcs = expected.last | data_ends >> 1 | data_ends >> 2;
    same = ((seen ^ expected) & {span, span, span, span & ~crcs}) == '0;
  endfunction

  // Whether a beat is full, or ends a packet with whole words. A link packet is one word.
  function automatic logic whole_words(logic [KEEP_W-1:0] keep, logic last, logic link);
    whole_words = (last && keep == 'hF) || (!link && &keep);
  endfunction

  // Whether a beat is full, or ends a packet two bytes into a word.
  function automatic logic framed(logic [KEEP_W-1:0] keep, logic last);
    framed = last ? 8'(keep) inside {8'h03, 8'h3F} : &keep;
  endfunction

  units_t expected, entering, leaving, staying;
  logic [DATA_W+KEEP_W+1:0] offered;
  logic [2:0] idle_for;
  logic started = 1'b0;
  logic was_stalled;

  assign entering = units(
      s_tvalid && s_tready, s_tdata, s_tkeep, s_tlast, s_link_packet, s_link_packet ? 1 : 3
  );
  assign leaving = units(m_tvalid, m_tdata, m_tkeep, m_tlast, m_link_packet, 0);

  always_comb begin
    staying = expected;
    for (int n = 1; n <= BEAT_UNITS; n++) begin
      if (m_tready && leaving.present[n-1]) begin
        staying = {expected.present >> n, expected.last >> n, expected.link >> n, expected.value >> n};
      end
    end
  end

  always_ff @(posedge clk) begin
    started     <= 1'b1;
    expected    <= joined(staying, entering, DEPTH);
    idle_for    <= expected.present[0] && !m_tvalid ? idle_for + 1'b1 : '0;
    was_stalled <= m_tvalid && !m_tready;
    offered     <= {m_link_packet, m_tlast, m_tkeep, m_tdata};
    if (rst) {expected, idle_for, was_stalled} <= '0;
    if (rst) watched <= any_bit;
  end

  always_comb begin
    // The first clock is a reset.
    if (!started) assume (rst);
    // Packets come in whole words, and a link packet as one word.
    if (s_tvalid) assume (whole_words(s_tkeep, s_tlast, s_link_packet));
  end

  always_comb if (started) begin
    // What goes out is what is expected: each packet's own bytes in order, one trailer, and its end.
    one_trailer: assert (same(leaving, expected, leaving.present));
    // Only a last beat is short, and its bytes are the lowest.
    if (m_tvalid) no_holes: assert (framed(m_tkeep, m_tlast));
    // Whatever is expected is on offer within three clocks.
    nothing_kept: assert (idle_for <= 3);
    // A framer that holds nothing takes a beat.
    if (!expected.present[0]) takes_more: assert (s_tready);
    // A beat on offer stays as it is until it is taken.
    if (was_stalled) holds: assert (m_tvalid && offered == {m_link_packet, m_tlast, m_tkeep, m_tdata});
  end

  // For the induction

  units_t in_spare, in_vcrc, in_icrc, in_body, held;
  logic [DATA_W-1:0] spare_data;
  logic [KEEP_W-1:0] spare_keep;
  logic spare_last, spare_link;

  assign {spare_link, spare_last, spare_keep, spare_data} = dut.u_output.spare_q;
  assign in_spare = units(!dut.vcrc_ready, spare_data, spare_keep, spare_last, spare_link, 0);
  assign in_vcrc = units(dut.vcrc_valid, dut.vcrc_data, dut.vcrc_keep,
                         dut.vcrc_last || dut.u_vcrc.crc_due_q, dut.vcrc_link,
                         dut.u_vcrc.crc_due_q ? 1 : 0);
  assign in_icrc = units(dut.icrc_valid, dut.icrc_data, dut.icrc_keep,
                         dut.icrc_last || dut.u_icrc.crc_due_q, dut.icrc_link,
                         dut.u_icrc.crc_due_q ? 3 : 1);
  assign in_body = units(dut.body_valid, dut.body_data, dut.body_keep,
                         dut.body_last, dut.body_link, dut.body_link ? 1 : 3);

  always_comb begin
    held = joined(in_icrc, in_body, BEAT_UNITS + 3);
    held = joined(in_vcrc, held, BEAT_UNITS + 1);
    held = joined(in_spare, held, BEAT_UNITS);
    held = joined(leaving, held, BEAT_UNITS);
  end

  always_comb if (started) begin
    // The five registers hold exactly what is expected.
    all_held: assert (same(held, expected, '1));
    // The first holds a beat such as came in.
    if (dut.body_valid) body_legal: assert (whole_words(dut.body_keep, dut.body_last, dut.body_link));
    // The ICRC's stage does one thing at a time, and leaves link packets bare.
    if (dut.icrc_valid) begin
      icrc_legal: assert (dut.u_icrc.bare_q == dut.icrc_link && $onehot0(
          {dut.u_icrc.shares_q, dut.u_icrc.crc_due_q, dut.u_icrc.alone_q, dut.u_icrc.bare_q}));
    end
    // The VCRC's does one thing at a time, and leaves nothing bare.
    vcrc_legal: assert (!dut.vcrc_valid || (!dut.u_vcrc.bare_q && $onehot0(
        {dut.u_vcrc.shares_q, dut.u_vcrc.crc_due_q, dut.u_vcrc.alone_q})));
    // At 32 bits a CRC never shares a beat.
    if (DATA_W == 32) none_shared: assert (!dut.u_icrc.shares_q && !dut.u_vcrc.shares_q);
    // While nothing is on offer, the oldest beat moves a stage every clock.
    moves_on: assert (idle_for == 0 || m_tvalid || (idle_for == 1 && dut.icrc_valid)
        || (idle_for <= 2 && dut.vcrc_valid));
    // An empty stage has no CRC due.
    no_crc_due: assert ((dut.icrc_valid || !dut.u_icrc.crc_due_q)
        && (dut.vcrc_valid || !dut.u_vcrc.crc_due_q));
    // The spare register holds a finished beat, and only behind another.
    if (!dut.vcrc_ready) spare_legal: assert (m_tvalid && framed(spare_keep, spare_last));
  end

  logic ends;
  logic [7:0] bytes_out;  // of this packet, with the beat on offer
  logic [7:0] bytes_before;
  logic [1:0] packets_out;

  assign ends = m_tvalid && m_tready && m_tlast;
  assign bytes_out = bytes_before + 8'($countones(m_tkeep));

  always_ff @(posedge clk) begin
    if (m_tvalid && m_tready) bytes_before <= m_tlast ? '0 : bytes_out;
    if (ends) packets_out <= packets_out + 1'b1;
    if (rst) {bytes_before, packets_out} <= '0;
  end

  always_comb if (started) begin
    // A link packet comes out as six bytes.
    link_packet: cover (ends && m_link_packet && bytes_out == 6);
    // A packet of five words comes out as 26 bytes.
    five_words: cover (ends && !m_link_packet && bytes_out == 26);
    // One of six words comes out as 30.
    six_words: cover (ends && !m_link_packet && bytes_out == 30);
    // A third packet ends, after a stall.
    third_packet: cover (ends && packets_out == 2 && was_stalled);
    // Back-pressure fills every register, while a CRC waits for a beat of its own.
    full: cover (!s_tready && !dut.vcrc_ready && dut.icrc_valid && dut.u_vcrc.crc_due_q);
  end

endmodule
