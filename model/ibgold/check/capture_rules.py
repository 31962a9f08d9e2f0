"""Notes on what a capture says about its own packets."""

from ibgold.check.rule import Severity, rule

BAD_END = rule(
    "link.bad-end",
    Severity.NOTE,
    meaning="The packet is marked as bad (EBP), so its receiver drops it.",
    cause="Its sender ran out of data in mid-packet, or passed on a packet that came in damaged.",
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
ON_PURPOSE = rule(
    "capture.on-purpose",
    Severity.NOTE,
    meaning="ibgold's own bench sent this faulty packet, to see what the device does with it.",
    cause="Only the device is judged, so this is no fault.",
    evidence="A mark that the bench leaves in its pcaps.",
)
