"""The rules that only a capture can break, and the notes on how it was read, as data."""

from ibgold.check.rule import Severity, rule

TID = rule(
    "smp.tid",
    Severity.WARNING,
    meaning="A request has no reply, and the reply that follows it has another TransactionID.",
    cause="The two may come from different exchanges. If not, the manager discards this reply: "
    "carry all 64 bits of the TransactionID back.",
    evidence="Linux's MAD layer matches a response to its request by TransactionID.",
)
RETRY = rule(
    "smp.retry",
    Severity.NOTE,
    meaning="A request was sent again with the same TransactionID.",
    cause="VL15 may drop a packet, so one retry is no fault. Many point to a receiver that is "
    "busy or too strict.",
    evidence="Linux's MAD layer resends with the same TransactionID, as OpenSM asks it to.",
)
RESTARTED = rule(
    "port.restarted",
    Severity.WARNING,
    meaning="The port fell back to Init or lost its LID, and no Set in the capture asked for it.",
    cause="The link dropped, or the device was reset. If neither was your doing, look at the "
    "flow-control watchdog and at errors on the lanes.",
    evidence="The port's own PortInfo replies.",
)
LIMITED_MULTICAST = rule(
    "pkey.limited-multicast",
    Severity.WARNING,
    meaning="A limited member of a partition multicasts, or a trap tells of such a multicast.",
    cause="Two limited members never match, so every other one drops the packet and sends trap "
    "257. That is legal, and floods the manager. Make the sender a full member, raise "
    "SubnetTimeout, or set MulticastPKeyTrapSuppressionEnabled.",
    evidence="A storm of trap 257 reported in 2008, and OpenSM's P_Key matching.",
)
GOLDEN = rule(
    "smp.golden",
    Severity.NOTE,
    meaning="With --device, a sound reply differs from the golden one in a field that is free.",
    cause="No peer that we know of minds. An exact comparison with golden vectors would.",
    evidence="The model's reply, which is a real FPGA's to the byte for Get(NodeInfo).",
)
BAD_END = rule(
    "link.bad-end",
    Severity.NOTE,
    meaning="The packet is marked as bad (EBP), so its receiver drops it.",
    cause="Its sender ran dry in mid-packet, or was passing on a packet that came in damaged.",
    evidence="The definition of PortRcvRemotePhysicalErrors in Mellanox's documents.",
)
ABRIDGED = rule(
    "capture.abridged",
    Severity.NOTE,
    meaning="The text leaves out the end of the packet, so it was filled with zeros.",
    cause="Paste every byte through the VCRC to have the length and the CRCs checked.",
    evidence="The words beside the packet.",
)
CUT_OFF = rule(
    "capture.cut-off",
    Severity.NOTE,
    meaning="The capture holds only a part of the packet, so it was not checked.",
    cause="The capture's window or snapshot length is too small, or the file was cut short.",
    evidence="The lengths in the record's header, or the edge of the window.",
)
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
    cause="A port sends TS1 until it hears its peer, then TS2, then idle data. The side that is "
    "further behind is not hearing the other.",
    evidence="The ordered sets in the capture.",
)
ON_PURPOSE = rule(
    "capture.on-purpose",
    Severity.NOTE,
    meaning="ibgold's own bench sent this faulty packet, to see what the device does with it.",
    cause="Only the device is on trial.",
    evidence="A mark that the bench leaves in its pcaps.",
)
