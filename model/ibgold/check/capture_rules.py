"""Notes on how a capture was read, and on what it says about its own packets."""

from ibgold.check.rule import Severity, rule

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
