"""The rules of the link layer, its credits and the data that it carries."""

from ibgold.check.rule import Severity, rule

ACCEPTED = rule(
    "link.accepted",
    Severity.VIOLATION,
    meaning="The device acted on a packet that the link layer must drop.",
    consequence="Any cable damages a packet now and then, and the device would act on wrong data. "
    "It is a warning if the packet has right CRCs, since no real peer sends those.",
    cause="The receiver lacks that check, or its verdict comes after the packet has been passed "
    "on.",
    evidence="The definition of PortRcvErrors in Mellanox's documents, and an open FPGA core.",
)
MISADDRESSED = rule(
    "link.misaddressed",
    Severity.WARNING,
    meaning="The device acted on a packet for another LID, or on a VL that is not open.",
    consequence="A switch sends a port only its own packets, so this is rarely seen.",
    cause="Compare the DLID with the port's LID, ignoring the low LMC bits, and the VL with "
    "OperationalVLs.",
    evidence="One open FPGA core written from the specification.",
)
OVERSPENT = rule(
    "credit.overspent",
    Severity.VIOLATION,
    meaning="The device sent a packet that it had no credit for.",
    consequence="The buffer of a busy adapter or switch overflows, and it drops the packet.",
    cause="Count a block for each 64 bytes or part, compare modulo 4096, and take FCCL only from "
    "valid link packets.",
    evidence="Mellanox's OMNeT++ model, and a tutorial.",
)
CREDIT_COUNT = rule(
    "credit.count",
    Severity.WARNING,
    meaning="A link packet's Op, FCTBS or FCCL does not fit what has crossed the link.",
    consequence="The peer would grant too much or too little credit. It is a warning because the "
    "rule has one source.",
    cause="FCTBS counts the blocks sent, VCRC included. FCCL is at most 2048 ahead of the "
    "blocks received.",
    evidence="One source for the block count and the limit; the use of Op is from memory.",
)
STALLED = rule(
    "credit.stalled",
    Severity.VIOLATION,
    meaning="Traffic has stopped: credit is not given back, or not used.",
    consequence="Data stops on that VL, with any peer that fills its buffer.",
    cause="Return credit as buffers drain, and take the peer's FCTBS as the count of blocks "
    "received.",
    evidence="Mellanox's OMNeT++ model, and a tutorial.",
)
UPDATE = rule(
    "credit.update",
    Severity.VIOLATION,
    meaning="An operational VL had no link packet for 65,536 symbol times.",
    consequence="A switch's flow-control watchdog raises trap 131. In a capture, a gap of less "
    "than 784 us is a warning, as is one that may come from a filter.",
    cause="Send one for every VL on a timer, whether it is idle, stalled or behind data.",
    evidence="Two public sources; reports of flow-control watchdog traps.",
)
DATA = rule(
    "data.integrity",
    Severity.VIOLATION,
    meaning="A good packet was lost or changed between the cable and the user's port.",
    consequence="The data of any peer is lost or damaged.",
    cause="Look at the last beat's handling for that length, and at the buffer's wrap.",
    evidence="The packets that the bench sent.",
)
DATA_VL = rule(
    "data.vl",
    Severity.VIOLATION,
    meaning="A packet left on the wrong VL, or out of its turn.",
    consequence="With OpenSM's QoS on, traffic takes the credit and the bandwidth of another "
    "class.",
    cause="Take the VL from the SLtoVL table, serve the high table first, and skip entries of "
    "weight 0.",
    evidence="OpenSM's QoS documents.",
)
STREAM = rule(
    "stream.protocol",
    Severity.VIOLATION,
    meaning="An output holds X or Z, or breaks the rules of its stream.",
    consequence="The logic behind this stream gets undefined or repeated data.",
    cause="A register misses its reset, or the port map names the wrong signal or polarity.",
    evidence="The AXI4-Stream handshake, and your own ibgold.toml.",
)
SPARE_BYTES = rule(
    "frame.spare-bytes",
    Severity.WARNING,
    meaning="The last beat's spare bytes look like a second VCRC, and no signal tells whether "
    "they count.",
    consequence="If the next stage sends those bytes, every peer drops the packet.",
    cause="Map the stream's keep or count, or see that the next stage sends only 4 x PktLen + 2 "
    "bytes.",
    evidence="A real FPGA endpoint was never discovered because of a second VCRC.",
)
