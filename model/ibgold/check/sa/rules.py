"""The rules of RMPP transfers, of the SA's queries and tables, and of event forwarding."""

from ibgold.check.rule import Severity, rule

HEADER = rule(
    "rmpp.header",
    Severity.VIOLATION,
    meaning="An active RMPP header has a wrong version or type, or a status that its type forbids.",
    consequence="Linux aborts the transfer, so the query fails.",
    cause="RMPPVersion is 1. RMPPStatus is 0 in DATA and ACK, 1 in STOP and 118 to 127 in ABORT.",
    evidence="Linux's RMPP receiver.",
)
FLAGS = rule(
    "rmpp.flags",
    Severity.VIOLATION,
    meaning="First is not set on segment 1 alone, or Last on the last segment alone.",
    consequence="Linux aborts the transfer, cuts the table short, or waits for an end that never "
    "comes.",
    cause="Segments count from 1. The flags are the low three bits of byte 26 of the MAD: 4 is "
    "Last, 2 First and 1 Active.",
    evidence="Linux aborts for a wrong First, and ends the message where it finds Last.",
)
PAYLOAD_LENGTH = rule(
    "rmpp.payload-length",
    Severity.VIOLATION,
    meaning="The PayloadLength of the first or last segment does not fit the data.",
    consequence="Linux sizes a table by the last segment's PayloadLength, so saquery shows too "
    "many or too few records. It ignores the first segment's, which other stacks use.",
    cause="PayloadLength counts what follows the RMPP header: the data without its padding, and "
    "the class's header (20 bytes for the SA) once for each segment.",
    evidence="Linux's sender, and a real SA whose table of two records was read as three by an "
    "analyser and as one by its client.",
)
ACK = rule(
    "rmpp.ack",
    Severity.VIOLATION,
    meaning="An ACK names a segment beyond the last, or a window that ends before its segment.",
    consequence="Linux aborts the transfer, so the query fails.",
    cause="SegmentNumber is the last segment received in order, not the next one wanted. "
    "NewWindowLast is a segment number too, not a count.",
    evidence="Linux's RMPP sender.",
)
WINDOW = rule(
    "rmpp.window",
    Severity.VIOLATION,
    meaning="A segment lies beyond the window, and the next ACK shows that it was not taken.",
    consequence="Linux drops the segment, and the transfer stalls until it is sent again.",
    cause="The sender must stop at NewWindowLast until an ACK moves it.",
    evidence="Linux's RMPP receiver.",
)
EARLY_SEGMENT = rule(
    "rmpp.early-segment",
    Severity.WARNING,
    meaning="A segment comes before any ACK in the capture allows it.",
    consequence="Linux would drop the segment. It is a warning because the capture may lack an "
    "ACK.",
    cause="The window starts at 1, so the sender waits for an ACK after the first segment and at "
    "each NewWindowLast. Or the capture lacks an ACK.",
    evidence="Linux's sender waits, and its receiver drops a segment beyond the window.",
)
MISSING_SEGMENT = rule(
    "rmpp.missing-segment",
    Severity.WARNING,
    meaning="Later segments came, and this one never did.",
    consequence="The query would time out. It is a warning because the capture may lack the "
    "segment.",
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
    consequence="saquery reads every record after the first from the wrong place.",
    cause="AttributeOffset counts units of 8 bytes, and each record is padded to a whole unit.",
    evidence="OpenSM's tables, and one answer of a real SA.",
)
REFUSED = rule(
    "sa.refused",
    Severity.NOTE,
    meaning="The SA answered a request with a status other than 0.",
    cause="The manager's log says what it minded in the request.",
    evidence="A refused join, as OpenSM logs it.",
)
NO_REPLY = rule(
    "sa.no-reply",
    Severity.WARNING,
    meaning="A request to the SA was sent more than once, and the capture has no reply to it.",
    consequence="Its sender gets no path and joins no group. It is a warning because the capture "
    "may lack the reply.",
    cause="The SA listens at MasterSMLID on QP1, with Q_Key 0x80010000, in the default partition. "
    "Or the capture holds only one direction.",
    evidence="Linux's MAD layer resends with the same TransactionID until it gets a reply.",
)

# No rule of events is a violation, since no capture shows all that a manager knows.
PARTITION = rule(
    "event.partition",
    Severity.WARNING,
    meaning="A Report goes to a subscriber that shares no partition with the trap's source.",
    consequence="The subscriber learns of a port that it must not know of.",
    cause="The source of traps 64 and 65 is the port in the details, not the manager. Two limited "
    "members do not share a partition. Or a P_Key table changed where the capture did not see it.",
    evidence="OpenSM, and a report of a real manager's fault.",
)
SUBSCRIPTION_ENDED = rule(
    "event.ended",
    Severity.WARNING,
    meaning="A Report goes out for a subscription that has ended.",
    consequence="The port gets Reports that it no longer expects.",
    cause="A subscription ends for good once its source shares no partition with the subscriber, "
    "unless LIDRangeBegin is 0xFFFF. Or the port has another, from before the capture.",
    evidence="OpenSM, and a real manager that kept such subscriptions.",
)
MISSING_REPORT = rule(
    "event.missing-report",
    Severity.WARNING,
    meaning="A subscriber that shares a partition with a trap's source is not told of the trap.",
    consequence="The subscriber goes on using a port that has gone.",
    cause="The manager may have dropped the port, and its P_Keys with it, before it forwarded "
    "trap 65. Or the capture lacks the Report.",
    evidence="OpenSM, and a real manager that told nobody when a port went down.",
)
UNASKED_REPORT = rule(
    "event.unasked",
    Severity.NOTE,
    meaning="A Report matches none of the subscriptions that the capture shows for its port.",
    cause="The port subscribed before the capture began, or the manager matches wrongly.",
    evidence="OpenSM's matching.",
)
