"""The rules for the replies and traps of the SMA and the PMA."""

from ibgold.check.rule import Severity, rule

NO_REPLY = rule(
    "smp.no-reply",
    Severity.VIOLATION,
    meaning="A valid request got no reply.",
    consequence="OpenSM tries four times, and then leaves the node out of the fabric. It is a "
    "warning if no real peer sends the request: one with reserved bits set, TransactionID 0 or "
    "HopCount 0, or for an attribute that the port need not have. A Set that takes the link down "
    "needs no reply.",
    cause="The receiver drops requests with a value that the message names, or it is stuck after "
    "the packet before this one.",
    evidence="OpenSM 3.3.23 gives up on a node after four tries.",
)
UNASKED = rule(
    "smp.unasked",
    Severity.WARNING,
    meaning="The device sent a packet that nothing asked for.",
    consequence="Linux discards the packet, and nothing fails.",
    cause="A reply is sent twice, or a buffer is sent after reset.",
    evidence="Linux's MAD layer discards a response that matches no request.",
)
ECHO = rule(
    "smp.echo",
    Severity.VIOLATION,
    meaning="A reply does not carry a field back as its request had it, or goes to the wrong "
    "place.",
    consequence="Linux or a switch discards the reply, or OpenSM files it under the wrong node. "
    "It is a warning for the reply's SLID, and if no real peer sends the request.",
    cause="Build the reply from the request: swap the LIDs, and change only the method, the "
    "status, the D bit, the data and ReturnPath[HopCount].",
    evidence="6 SMPs captured from real hardware; OpenSM matches on TID, attribute and modifier.",
)
ANSWERED = rule(
    "smp.answered",
    Severity.WARNING,
    meaning="The device answered a packet that is no request for it.",
    consequence="The manager discards the reply. iPXE answers responses and misrouted SMPs, and "
    "works.",
    cause="The receiver does not check the field that the message names.",
    evidence="Linux's MAD layer and its directed-route checks.",
)
STATUS = rule(
    "smp.status",
    Severity.VIOLATION,
    meaning="A reply refuses what must be served, or claims success for what cannot be.",
    consequence="OpenSM logs ERR 3111 for a refusal, and does not finish the port. Success for a "
    "request that must be refused is a warning: OpenSM sends none, and iPXE accepts them.",
    cause="The attribute, method or modifier is decoded from too few bits, or a valid value is "
    "taken for a bad one.",
    evidence="Linux's qib driver, iPXE, and OpenSM 3.3.23.",
)
LENIENT = rule(
    "smp.lenient",
    Severity.WARNING,
    meaning="The device accepts, or does not answer, what Linux's SMA refuses with a status.",
    consequence="A tool that sends such a request waits for its timeout, or is not told of its "
    "mistake.",
    cause="Refuse a bad version with 0x04, method with 0x08, attribute with 0x0C, and field or "
    "modifier with 0x1C.",
    evidence="Linux's qib driver. iPXE and the ibsim simulator are more lenient.",
)
READ_BACK = rule(
    "smp.read-back",
    Severity.VIOLATION,
    meaning="An attribute does not read back as it was last set.",
    consequence="OpenSM works from the reply to its Set. With a wrong LID, prefix, number of VLs "
    "or table, the port's traffic fails; with a wrong M_Key, OpenSM is locked out. It is a "
    "warning for a field that iPXE does not store either, and for a change that the port's own "
    "host may have made.",
    cause="The field is not stored, is written by the wrong Set, or the reply is built before "
    "the Set takes effect.",
    evidence="Linux's qib driver, iPXE, and OpenSM 3.3.23.",
)
CHANGED = rule(
    "smp.changed",
    Severity.VIOLATION,
    meaning="A read-only value has changed.",
    consequence="OpenSM takes the node for a new one, or the port for another. It is a warning "
    "for what a Linux host can change, for a value that a Set wrote, and for an adapter's "
    "PortInfo.LocalPortNum of 0. CapabilityMask may change at any time.",
    cause="A Set overwrites it, or it is taken from the request or from the port's state.",
    evidence="Linux's qib driver; OpenSM knows a node by its GUIDs, and a port by LocalPortNum.",
)
LATE = rule(
    "smp.late",
    Severity.VIOLATION,
    meaning="A reply came later than OpenSM waits, or than RespTimeValue promises.",
    consequence="After 800 ms OpenSM gives up on the node. A shorter delay is a warning: OpenSM "
    "ignores RespTimeValue, and Linux's qib driver does not keep its own.",
    cause="SMPs wait behind data: give VL15 its own path and the first turn.",
    evidence="OpenSM 3.3.23 tries four times, for 200 ms each. Reports of nodes dropped for a "
    "slow SMA.",
)
PORT_STATE = rule(
    "port.state",
    Severity.VIOLATION,
    meaning="PortState is not what the requests so far allow.",
    consequence="A manager skips the steps that it believes are done, or never activates the "
    "port. It is a warning after a Set that was not valid, and for a change that the port's own "
    "host may have made.",
    cause="The port starts in Init, and goes to Armed and Active one Set at a time. A Set's "
    "reply shows the new state.",
    evidence="Linux's qib driver and ibsim; reports of ports that an SM never activated.",
)
CAPABILITY = rule(
    "port.capability",
    Severity.VIOLATION,
    meaning="The device refuses an attribute that its PortInfo or ClassPortInfo advertises.",
    consequence="OpenSM logs ERR 3111 at each sweep, and cannot set up QoS or find the other "
    "manager; or perfquery fails. It is a warning for LedInfo, and for the arbitration tables of "
    "a port with one VL, which OpenSM never asks for.",
    cause="Clear the bit in CapabilityMask or the capacity in PortInfo, or serve the attribute.",
    evidence="OpenSM 3.3.23, and reports of ERR 3111 on real fabrics.",
)
PORT_INFO = rule(
    "port.info",
    Severity.VIOLATION,
    meaning="PortInfo holds a value that is reserved, or that contradicts another.",
    consequence="OpenSM derives the link's rate, MTU and VLs from these fields, and refuses a "
    "multicast group to a port that seems too slow or too small. A port that is Active with no "
    "LID gets no packets. The other values are warnings.",
    cause="The field is left at its reset value, or lies at the wrong bits.",
    evidence="OpenSM 3.3.23: how it works out a link's MTU, VLs and rate, and checks a join.",
)
CLASH = rule(
    "smp.guid-clash",
    Severity.VIOLATION,
    meaning="Two ports or nodes have the same GUID, or a node's identity depends on the port.",
    consequence="OpenSM reports a duplicate GUID, and leaves one of the two out. Another "
    "difference between the ports of a node is a warning.",
    cause="The GUID is a constant of the design, or a value of the port stands in for one of the "
    "node.",
    evidence="OpenSM 3.3.23: ERR 0D01 and 0D15. A report of a driver that took the node's "
    "identity from a port.",
)
M_KEY = rule(
    "mkey.enforcement",
    Severity.VIOLATION,
    meaning="The device served a request whose M_Key is wrong, or showed it the key.",
    consequence="With an M_Key set in OpenSM, any host with smpquery or ibportstate can still "
    "read the key or change the port.",
    cause="A Set needs the key at every level, and a Get from level 2. At level 1 a Get without "
    "it reads M_Key 0.",
    evidence="Linux's qib driver, and Shanley's book.",
)
LEASE = rule(
    "mkey.lease",
    Severity.WARNING,
    meaning="M_KeyProtectBits does not follow the lease.",
    consequence="A manager that has lost the key waits for longer, or the key can be read sooner. "
    "OpenSM's default has no key.",
    cause="A violation starts the lease, only the right key stops it, and its end clears the "
    "bits. Check time_scale too.",
    evidence="Linux's qib driver, which once had this fault.",
)
P_KEY = rule(
    "pkey.enforcement",
    Severity.VIOLATION,
    meaning="The device acted on a packet whose P_Key matches none of its own.",
    consequence="With partitions set in OpenSM, a host outside them can still reach the port.",
    cause="The low 15 bits must be equal and not 0, and one of the two a full member.",
    evidence="Linux's qib driver, and OpenSM.",
)
Q_KEY = rule(
    "qkey.enforcement",
    Severity.VIOLATION,
    meaning="The device acted on a MAD for QP1 whose Q_Key is wrong.",
    consequence="Any user of a UD queue pair can send MADs to the port. Only privileged software "
    "may use QP1's Q_Key.",
    cause="QP1 takes only Q_Key 0x80010000.",
    evidence="Linux's qib driver.",
)
TRAP_MISSING = rule(
    "trap.missing",
    Severity.WARNING,
    meaning="A key violation raised no trap, though CapabilityMask claims traps.",
    consequence="OpenSM's log lacks the violation, and nothing fails. Linux's qib driver, too, "
    "raises no trap for a bad P_Key on QP1.",
    cause="Send trap 256 or 257 to MasterSMLID while Active, or clear the capability.",
    evidence="Linux's qib driver raises trap 256, and trap 257 for the QPs above 1.",
)
TRAP_FIELDS = rule(
    "trap.fields",
    Severity.VIOLATION,
    meaning="A trap is misaddressed, or its Notice reports something that did not happen.",
    consequence="OpenSM does not get the trap, or blames the wrong port.",
    cause="The details start at byte 12 of the Notice, and are those of the offending packet.",
    evidence="Linux's qib driver, and OpenSM's layouts.",
)
TRAP_RATE = rule(
    "trap.rate",
    Severity.WARNING,
    meaning="Two traps are closer together than SubnetTimeout allows.",
    consequence="Many such ports could flood the manager. OpenSM stops logging a trap that "
    "repeats, and goes on. In a capture, trap 144 is exempt, since a standby manager sends its "
    "own.",
    cause="Keep them 4.096 us x 2^SubnetTimeout apart. Check time_scale too.",
    evidence="Linux's qib driver; a storm of trap 257 reported in 2008.",
)
TRAP_REPRESS = rule(
    "trap.repress",
    Severity.WARNING,
    meaning="A trap was sent again after its TrapRepress.",
    consequence="OpenSM logs the trap again, and represses it again.",
    cause="Match the TrapRepress by its TID, and forget the trap.",
    evidence="Linux's qib driver sends each trap once.",
)
TRAP_SUPPRESSION = rule(
    "trap.suppression",
    Severity.WARNING,
    meaning="A multicast's bad P_Key raised a trap, though such traps are suppressed.",
    consequence="OpenSM never turns the suppression on.",
    cause="Test MulticastPKeyTrapSuppressionEnabled before raising trap 257.",
    evidence="OpenSM's header names the field; what exactly it silences was not found.",
)
COUNTER = rule(
    "counter.value",
    Severity.WARNING,
    meaning="A counter does not match what happened.",
    consequence="perfquery or smpquery shows a wrong number, and no traffic is affected. Linux's "
    "qib driver, too, does not count a bad P_Key on QP1.",
    cause="The event feeds no counter or the wrong one, or a Set does not clear it.",
    evidence="Linux's qib driver, and Mellanox's descriptions of the counters.",
)
