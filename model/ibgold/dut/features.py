"""What a test may need of a back end."""

from enum import Enum, auto

from ibgold.config.dut import Attach


class Feature(Enum):
    RESET = auto()  # the bench can reset it, so it starts each test in Init
    LRH = auto()  # the device sees whole packets, data included, and not only the MADs of SMPs
    CRCS = auto()  # it sees the CRCs, so the link layer's checks are its own
    PACKET_END = auto()  # it is told where a packet ends, whatever PktLen says
    EXACT_LENGTH = auto()  # it is told so to the byte
    BAD_END = auto()  # it is told that a packet ended in EBP
    LINK_PACKETS = auto()
    PINS = auto()  # packets cross in beats, so there can be a gap or a reset inside one
    LANES = auto()  # packets cross as symbols
    TX_READY = auto()  # the bench can hold back what the device sends
    USER_IN = auto()
    USER_OUT = auto()
    USER_READY = auto()
    LINK_UP = auto()  # it is told when the physical link goes down and comes up
    ACT_DEFER = auto()  # it is told of a brief retrain too
    KEY_VIOLATIONS = auto()  # it learns of a packet with a bad P_Key or Q_Key
    TRAPS = auto()  # it can send a packet that nothing asked for
    TIMERS = auto()  # its timers follow the bench's time
    VIRTUAL_TIME = auto()  # time costs nothing while no packet crosses, and a reply takes none


Lacks = dict[Feature, str]  # each feature that is missing, and why, in the user's terms


def lacks_of_attachment(attach: Attach) -> Lacks:
    """What a device cannot have, because the bench stands in for the layers below it."""
    lacks: Lacks = {}
    if attach != "link":
        checks = Feature.CRCS, Feature.PACKET_END, Feature.EXACT_LENGTH, Feature.BAD_END
        lacks |= dict.fromkeys(checks, f"attached as {attach!r}, the device is above that check")
    if attach == "mad":
        lacks[Feature.LRH] = lacks[Feature.KEY_VIOLATIONS] = "a bare SMA sees no LRH and no data"
    return lacks
