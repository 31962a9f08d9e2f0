"""The rules of RMPP transfers, and of the tables that the SA sends in them, as data."""

from ibgold.check.rule import Severity, rule

_ABORTS = "Linux aborts the transfer."

HEADER = rule(
    "rmpp.header",
    Severity.VIOLATION,
    meaning="An active RMPP header has a wrong version or type, or a status that its type forbids.",
    cause="RMPPVersion is 1. RMPPStatus is 0 in DATA and ACK, 1 in STOP and 118 to 127 in ABORT.",
    evidence=_ABORTS,
)
FLAGS = rule(
    "rmpp.flags",
    Severity.VIOLATION,
    meaning="First is not set on segment 1 alone, or Last on the last segment alone.",
    cause="Segments count from 1. The flags are the low three bits of byte 26 of the MAD: 4 is "
    "Last, 2 First and 1 Active.",
    evidence="Linux aborts for a wrong First, and ends the message where it finds Last.",
)
PAYLOAD_LENGTH = rule(
    "rmpp.payload-length",
    Severity.VIOLATION,
    meaning="The PayloadLength of the first or last segment does not fit the data.",
    cause="PayloadLength counts what follows the RMPP header: the data without its padding, and "
    "the class's header (20 bytes for the SA) once for each segment.",
    evidence="Linux's sender and receiver, and a real SA whose table of two records was read as "
    "three by an analyser and as one by its client.",
)
ACK = rule(
    "rmpp.ack",
    Severity.VIOLATION,
    meaning="An ACK names a segment beyond the last, or a window that ends before its segment.",
    cause="SegmentNumber is the last segment received in order, not the next one wanted. "
    "NewWindowLast is a segment number too, not a count.",
    evidence=_ABORTS,
)
WINDOW = rule(
    "rmpp.window",
    Severity.VIOLATION,
    meaning="A segment lies beyond the window, and the next ACK shows that it was not taken.",
    cause="The sender must stop at NewWindowLast until an ACK moves it.",
    evidence="Linux drops such a segment.",
)
EARLY_SEGMENT = rule(
    "rmpp.early-segment",
    Severity.WARNING,
    meaning="A segment comes before any ACK in the capture allows it.",
    cause="The window starts at 1, so the sender waits for an ACK after the first segment and at "
    "each NewWindowLast. Or the capture lacks an ACK.",
    evidence="Linux's sender waits, and its receiver drops a segment beyond the window.",
)
MISSING_SEGMENT = rule(
    "rmpp.missing-segment",
    Severity.WARNING,
    meaning="Later segments came, and this one never did.",
    cause="The sender skipped a number, or did not go back after a loss. Or the capture lacks it.",
    evidence="Linux delivers no message that has a gap.",
)
ENDED = rule(
    "rmpp.ended",
    Severity.NOTE,
    meaning="One end gave up a transfer, with a STOP or an ABORT.",
    cause="The status gives the reason. The capture shows no fault that explains it.",
    evidence="Linux's list of statuses.",
)
ATTRIBUTE_OFFSET = rule(
    "sa.attribute-offset",
    Severity.VIOLATION,
    meaning="AttributeOffset is not the distance between the records of a table.",
    cause="AttributeOffset counts units of 8 bytes, and each record is padded to a whole unit.",
    evidence="OpenSM's tables, and one answer of a real SA.",
)
