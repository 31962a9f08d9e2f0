"""The rules for the replies and traps of the SMA and the PMA."""

from ibgold.check.rule import Severity, rule

NO_REPLY = rule(
    "smp.no-reply",
    Severity.VIOLATION,
    meaning="A sound request got no reply.",
    cause="A receive check is too strict, or the device is stuck after the packet before this one.",
    evidence="OpenSM 3.3.23 gives up on a node after four tries.",
)
UNASKED = rule(
    "smp.unasked",
    Severity.VIOLATION,
    meaning="The device sent a packet that nothing asked for.",
    cause="A reply is sent twice, or a buffer is sent after reset.",
    evidence="Linux's MAD layer discards a response that matches no request.",
)
ECHO = rule(
    "smp.echo",
    Severity.VIOLATION,
    meaning="A reply does not carry a field back as its request had it, or goes to the wrong "
    "place.",
    cause="Build the reply from the request: swap the LIDs, and change only the method, the "
    "status, the D bit, the data and ReturnPath[HopCount].",
    evidence="6 SMPs captured from real hardware; OpenSM matches on TID, attribute and modifier.",
)
ANSWERED = rule(
    "smp.answered",
    Severity.VIOLATION,
    meaning="The device answered a packet that is no request for it.",
    cause="Check the OpCode, DestQP, BaseVersion, class, route and method before answering.",
    evidence="Linux's MAD layer and its directed-route checks.",
)
STATUS = rule(
    "smp.status",
    Severity.VIOLATION,
    meaning="A reply refuses what must be served, or claims success for what cannot be.",
    cause="The attribute, method or modifier is decoded from too few bits, or a valid value is "
    "taken for a bad one.",
    evidence="Linux's qib driver, and OpenSM 3.3.23.",
)
LENIENT = rule(
    "smp.lenient",
    Severity.WARNING,
    meaning="The device takes, or ignores in silence, what Linux's SMA refuses with a status.",
    cause="Refuse a bad version with 0x04, method with 0x08, attribute with 0x0C, and field or "
    "modifier with 0x1C.",
    evidence="Linux's qib driver. The ibsim simulator is more lenient.",
)
READ_BACK = rule(
    "smp.read-back",
    Severity.VIOLATION,
    meaning="An attribute does not read back as it was last set.",
    cause="The field is not stored, is written by the wrong Set, or the reply is built before "
    "the Set takes effect.",
    evidence="Linux's qib driver; OpenSM works from the reply to its Set.",
)
CHANGED = rule(
    "smp.changed",
    Severity.VIOLATION,
    meaning="A read-only value has changed.",
    cause="A Set overwrites it, or it is taken from the request.",
    evidence="Linux's qib driver; OpenSM reports a duplicate port.",
)
LATE = rule(
    "smp.late",
    Severity.VIOLATION,
    meaning="A reply came later than RespTimeValue promises.",
    cause="SMPs wait behind data: give VL15 its own path and the first turn.",
    evidence="Reports of nodes dropped by the SM for a slow SMA.",
)
PORT_STATE = rule(
    "port.state",
    Severity.VIOLATION,
    meaning="PortState is not what the requests so far allow.",
    cause="The port starts in Init, and goes to Armed and Active one Set at a time. A Set's "
    "reply shows the new state.",
    evidence="Linux's qib driver and ibsim; reports of ports that an SM never activated.",
)
CAPABILITY = rule(
    "port.capability",
    Severity.VIOLATION,
    meaning="The device refuses an attribute that its PortInfo advertises.",
    cause="Clear the bit in CapabilityMask or the capacity in PortInfo, or serve the attribute.",
    evidence="OpenSM logs ERR 3111 for it.",
)
M_KEY = rule(
    "mkey.enforcement",
    Severity.VIOLATION,
    meaning="The device served a request whose M_Key is wrong, or showed it the key.",
    cause="A Set needs the key at every level, and a Get from level 2. At level 1 a Get without "
    "it reads M_Key 0.",
    evidence="Linux's qib driver, and Shanley's book.",
)
LEASE = rule(
    "mkey.lease",
    Severity.VIOLATION,
    meaning="M_KeyProtectBits does not follow the lease.",
    cause="A violation starts the lease, only the right key stops it, and its end clears the "
    "bits. Check time_scale too.",
    evidence="Linux's qib driver, which once had this fault.",
)
P_KEY = rule(
    "pkey.enforcement",
    Severity.VIOLATION,
    meaning="The device acted on a packet whose P_Key matches none of its own.",
    cause="The low 15 bits must be equal and not 0, and one of the two a full member.",
    evidence="Linux's qib driver, and OpenSM.",
)
Q_KEY = rule(
    "qkey.enforcement",
    Severity.VIOLATION,
    meaning="The device acted on a MAD for QP1 whose Q_Key is wrong.",
    cause="QP1 takes only Q_Key 0x80010000.",
    evidence="Linux's qib driver.",
)
TRAP_MISSING = rule(
    "trap.missing",
    Severity.VIOLATION,
    meaning="A key violation raised no trap, though CapabilityMask claims traps.",
    cause="Send trap 256 or 257 to MasterSMLID while Active, or clear the capability.",
    evidence="Linux's qib and hfi1 drivers.",
)
TRAP_FIELDS = rule(
    "trap.fields",
    Severity.VIOLATION,
    meaning="A trap is misaddressed, or its Notice tells of something that did not happen.",
    cause="The details start at byte 12 of the Notice, and are those of the offending packet.",
    evidence="Linux's qib driver, and OpenSM's layouts.",
)
TRAP_RATE = rule(
    "trap.rate",
    Severity.VIOLATION,
    meaning="Two traps are closer together than SubnetTimeout allows.",
    cause="Keep them 4.096 us x 2^SubnetTimeout apart. Check time_scale too.",
    evidence="Linux's qib and hfi1 drivers; a storm of trap 257 reported in 2008.",
)
TRAP_REPRESS = rule(
    "trap.repress",
    Severity.VIOLATION,
    meaning="A trap was sent again after its TrapRepress.",
    cause="Match the TrapRepress by its TID, and forget the trap.",
    evidence="Linux's hfi1 driver.",
)
TRAP_SUPPRESSION = rule(
    "trap.suppression",
    Severity.WARNING,
    meaning="A multicast's bad P_Key raised a trap, though such traps are suppressed.",
    cause="Test MulticastPKeyTrapSuppressionEnabled before raising trap 257.",
    evidence="OpenSM's header names the field; what exactly it silences was not found.",
)
COUNTER = rule(
    "counter.value",
    Severity.VIOLATION,
    meaning="A counter does not match what happened.",
    cause="The event feeds no counter or the wrong one, or a Set does not clear it.",
    evidence="Linux's qib driver, and Mellanox's descriptions of the counters.",
)
