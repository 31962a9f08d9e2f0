"""The readers' own rules: how a file was read, and what a subnet manager's log reports."""

from ibgold.check.finding import Finding, finding
from ibgold.check.record import Record
from ibgold.check.rule import Severity, rule

TRUNCATED = rule(
    "capture.truncated",
    Severity.NOTE,
    meaning="The file ends in the middle of a record. What came before was checked.",
    cause="It was copied while it was being written, or its writer was killed.",
    evidence="The lengths in the record's header.",
)
BYTE_ORDER = rule(
    "capture.byte-order",
    Severity.NOTE,
    meaning="The packets make sense only with the bytes of each word in the other order.",
    cause="Harmless, if the tool or the bus puts the first byte there. If the words were meant "
    "as they stand, the design swaps its byte lanes.",
    evidence="A CRC-32 does not match by chance.",
)
BARE_MAD = rule(
    "capture.bare-mad",
    Severity.NOTE,
    meaning="The file has MADs as software sees them, so the packets around them were made up.",
    cause="Only a capture of the cable shows the LRH, the length and the CRCs.",
    evidence="Dumps by OpenSM 3.3.23 and infiniband-diags 44, and Linux's directed-route code.",
)
GUESSED_MAP = rule(
    "capture.map",
    Severity.NOTE,
    meaning="The signals' roles were guessed from their names, or a part of the map went unused.",
    cause="If a guess is wrong, correct those lines, save them to a file and pass it as --map.",
    evidence="The names, and that the signals then hold a packet.",
)
TRAINING = rule(
    "capture.training",
    Severity.NOTE,
    meaning="How far link training got, in one direction of a transceiver-side port.",
    cause="A port sends TS1 until it receives its peer's, then TS2, then idle data. The side that "
    "is further behind does not receive the other.",
    evidence="The ordered sets in the capture.",
)
OTHER_TRAFFIC = rule(
    "capture.other-traffic",
    Severity.NOTE,
    meaning="Some frames are neither InfiniBand nor RoCE, and were skipped.",
    cause="ARP and TCP are usual beside RoCE. If a frame was meant as RoCEv2, it must be UDP to "
    "port 4791, in an IP packet that is no fragment.",
    evidence="The frames' EtherType, protocol and port.",
)
SKIPPED = rule(
    "capture.skipped",
    Severity.NOTE,
    meaning="Some numbers in the text are in no packet, and could not hold one.",
    cause="They may be GUIDs, addresses or idle words. If they belong to a packet, put them on "
    "its lines, in the same form as its other bytes.",
    evidence="They are too few for a packet, or they repeat one value.",
)
UNREAD = rule(
    "capture.unread",
    Severity.WARNING,
    meaning="Some text could hold a packet, and was not read. The run cannot pass: its status is "
    "2, or 1 if another packet has a violation.",
    cause="Correct or delete those lines, or say where the bytes are with --pattern.",
    evidence="No reading of the text gives a right CRC, a PktLen that fits, or explicit bounds.",
)
LOG_TIMEOUT = rule(
    "log.timeout",
    Severity.VIOLATION,
    meaning="OpenSM's log says that a request got no reply, after all its retries.",
    cause="The port dropped the request, or its reply was dropped on the way back. Look at the "
    "reply's length, CRCs, TransactionID and HopPointer, and at the M_Key. The node may also "
    "have been switched off.",
    evidence="OpenSM logs ERR 3113, and ERR 5409 to 5411, when it gives a request up.",
)
LOG_REFUSED = rule(
    "log.refused",
    Severity.VIOLATION,
    meaning="OpenSM's log says that a node answered an SMP with an error status. It is a warning "
    "if the node only lacks an optional attribute.",
    cause="The node does not support the attribute, or it rejects the modifier or a field. "
    "Compare the request with the capabilities that the node reports.",
    evidence="OpenSM logs ERR 3111 for such a reply, and does not use its data.",
)
LOG_SA_REFUSED = rule(
    "log.sa-refused",
    Severity.WARNING,
    meaning="OpenSM's log shows that its SA refused a request.",
    cause="Look at the request's ComponentMask and fields. The ERR line before the reply, if "
    "there is one, names the field.",
    evidence="The status in OpenSM's dump of the reply. Healthy fabrics have some refusals too.",
)
LOG_ERROR = rule(
    "log.error",
    Severity.WARNING,
    meaning="OpenSM's log has an error that ibgold does not interpret.",
    cause="Search OpenSM's source for the number of the error.",
    evidence="The ERR line itself.",
)


def remark(file: str, *found: Finding, line: int | None = None) -> Record:
    """A record that holds no packet, only findings of the reader."""
    return Record(b"", file, 0, line=line, remarks=found)


def other_traffic(file: str, count: int) -> Record:
    message = f"Frames that are neither InfiniBand nor RoCE were skipped, {count} in all."
    return remark(file, finding(OTHER_TRAFFIC, message))
