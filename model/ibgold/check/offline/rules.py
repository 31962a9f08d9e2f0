"""The rules that only a capture can break."""

from ibgold.check.rule import Severity, rule

TID = rule(
    "smp.tid",
    Severity.WARNING,
    meaning="A request has no reply, and the reply that follows it has another TransactionID.",
    consequence="Linux would discard the reply. It is a warning because the capture may pair two "
    "exchanges wrongly.",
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
    consequence="Traffic stops until the manager's next sweep. It is a warning because the "
    "restart may have been meant.",
    cause="The link dropped, or the device was reset. If neither was your doing, look at the "
    "flow-control watchdog and at errors on the lanes.",
    evidence="The port's own PortInfo replies.",
)
LIMITED_MULTICAST = rule(
    "pkey.limited-multicast",
    Severity.WARNING,
    meaning="A limited member of a partition multicasts, or a trap reports such a multicast.",
    consequence="The manager gets a trap from every other limited member, for each such packet.",
    cause="Two limited members never match, so every other one drops the packet and sends trap "
    "257. That is legal, and floods the manager. Make the sender a full member, raise "
    "SubnetTimeout, or set MulticastPKeyTrapSuppressionEnabled.",
    evidence="A storm of trap 257 reported in 2008, and OpenSM's P_Key matching.",
)
GOLDEN = rule(
    "smp.golden",
    Severity.NOTE,
    meaning="With --device, a valid reply differs from the golden one in a field that may have "
    "any value.",
    cause="No peer that we know of minds. An exact comparison with golden vectors would.",
    evidence="The model's reply, which is a real FPGA's to the byte for Get(NodeInfo).",
)
