"""The rules for the symbols and the training of a transceiver-side port."""

from ibgold.check.rule import Severity, rule

_CORE = "One open FPGA core written from the specification"
_DROPPED = "An open FPGA core and Mellanox's definition of PortRcvErrors both drop such a packet."

CODING = rule(
    "phy.coding",
    Severity.VIOLATION,
    meaning="A packet holds a code that is not in the 8b/10b table, or has the wrong disparity.",
    consequence="The receiver drops the packet, and retrains the link if errors are many.",
    cause="From a device: the disparity is not carried from each symbol of a lane to the next. "
    "From a cable: signal integrity, or the receiver's clock.",
    evidence=f"{_DROPPED} The table agrees with an independent implementation.",
)
DELIMITER = rule(
    "phy.delimiter",
    Severity.VIOLATION,
    meaning="A packet lacks its start or its end delimiter, or has a control symbol inside.",
    consequence="The receiver drops the packet.",
    cause="A packet is SDP or SLP, its bytes, then EGP or EBP, with the K flag on those two "
    "symbols alone. A skip set must wait for its end.",
    evidence=f"{_DROPPED} Two cores agree on the symbols.",
)
SYMBOL = rule(
    "phy.symbol",
    Severity.WARNING,
    meaning="Between packets there is a coding error, or a control symbol that has no place there.",
    consequence="No packet is lost, unless the errors are frequent enough to retrain the link.",
    cause="Idle is data symbols, with the K flag low. A peer counts these in SymbolErrorCounter, "
    "and retrains if they are many.",
    evidence="Mellanox's definition of SymbolErrorCounter.",
)
TRAINING_SET = rule(
    "phy.training-set",
    Severity.WARNING,
    meaning="A training set is not COM, the lane's number, and 14 of D10.2 (TS1) or D5.2 (TS2).",
    consequence="The peer would not train. It is a warning because the rule has one source.",
    cause="A set is 16 symbols, with the K flag on its COM alone. Lanes 0 to 3 are numbered "
    "00, 01, 02 and 04.",
    evidence=f"{_CORE}.",
)
SEQUENCE = rule(
    "phy.sequence",
    Severity.WARNING,
    meaning="Packets follow TS1 with fewer than 8 TS2 between.",
    consequence="The peer would miss the first packets. It is a warning because the rule has one "
    "source.",
    cause="The peer leaves training only after 8 TS2. Send 16 more after the first of its own.",
    evidence=f"{_CORE} waits for 8. The 16 are from memory.",
)
LANES = rule(
    "phy.lanes",
    Severity.WARNING,
    meaning="The lanes of a 4x link are out of step, one is dead, or a packet does not start on "
    "lane 0.",
    consequence="The peer would fall back to 1x, or misread packets. It is a warning because the "
    "rule is partly from memory.",
    cause="Ordered sets go on all lanes at once, at most 6 symbols apart. A packet's symbols go to "
    "lanes 0, 1, 2, 3 in turn.",
    evidence=f"{_CORE}, for the order. The rest is from memory.",
)
SKIP = rule(
    "phy.skip",
    Severity.WARNING,
    meaning="Skip sets are too rare, or one has not 1 to 5 SKP.",
    consequence="A peer with another clock would lose symbols. It is a warning because no real "
    "link was measured.",
    cause="Send COM and 3 SKP on all lanes every 4352 to 4608 symbol times, between packets. "
    "Without them the peer's elastic buffer overflows, which no simulation with one clock shows.",
    evidence="A protocol tester's manual, for the interval. That 1 to 5 SKP may arrive is "
    "inferred from a textbook.",
)
SKEW_ASSUMED = rule(
    "phy.skew-assumed",
    Severity.NOTE,
    meaning="Nothing in the capture shows the skew between its lanes, so none was assumed.",
    cause="If its packets look scrambled, capture a skip set or some idle too.",
    evidence="The capture has no skip set, no idle data alike on all lanes, and no valid packet.",
)
NO_LINK = rule(
    "phy.no-link",
    Severity.VIOLATION,
    meaning="Link training did not complete.",
    consequence="The port of any peer stays Down.",
    cause="The device must send TS1 until its receiver has trained, then TS2 until it has "
    "received 8, then idle. If it is only slow, time_scale.training is not the scale of its "
    "timers.",
    evidence="An open FPGA core and Linux's qib driver list the same states. What each sends, and "
    "the timers, are from the core alone.",
)
RETRAIN = rule(
    "phy.retrain",
    Severity.WARNING,
    meaning="The device retrains with no cause, or does not when it has one.",
    consequence="Packets are lost during a needless retrain. It is a warning because the rule is "
    "partly from memory.",
    cause="A training set, a loss of signal or a burst of errors starts recovery. One error does "
    "not, nor does a skip set of 1 to 5 SKP.",
    evidence="An open FPGA core, for a loss of synchronisation. The rest is from memory.",
)
BAD_END = rule(
    "phy.bad-end",
    Severity.WARNING,
    meaning="The device ended a packet of its own in EBP, so the peer discards it.",
    consequence="The packet is lost. A sender may do this on purpose, so it is a warning.",
    cause="EGP is K29.7 (FD), and EBP is K30.7 (FE). Or the transmitter ran out of data in "
    "mid-packet.",
    evidence="Two cores agree on the symbols.",
)
