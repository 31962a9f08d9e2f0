package hca_pkg;

  // One clock of a stream. The first byte on the wire is in the top bits.
  typedef struct packed {
    logic [63:0] dat;
    logic [7:0]  be;
    logic        vld;
    logic        eop;
    logic        flow;  // it is a link packet
    logic        err;   // it ended in EBP
  } beat_t;

  typedef struct packed {
    logic link_up;
    logic signal_lost;
  } phy_status_t;

  typedef struct packed {
    logic [15:0] lid;
    logic [3:0]  state;
  } port_status_t;

endpackage
