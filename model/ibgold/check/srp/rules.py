"""The rules of an SRP command, and of the RDMA that serves it."""

from ibgold.check.rule import Severity, rule

_LINUX = "Linux's SRP initiator and target."

FORMAT = rule(
    "srp.format",
    Severity.VIOLATION,
    meaning="The type of an SRP message, or the format of a command's buffer, is not defined.",
    consequence="Linux's target does not carry out the command.",
    cause="Byte 0 is 2 in a command. Byte 5 has the data-out format in its top four bits and the "
    "data-in format in the rest: 0 none, 1 direct, 2 indirect, and for data-out, 3 immediate.",
    evidence=_LINUX,
)
LENGTH = rule(
    "srp.length",
    Severity.VIOLATION,
    meaning="An SRP_CMD ends before its descriptors do.",
    consequence="Linux's target takes descriptors from beyond the end of the command.",
    cause="A command is 48 bytes, then any additional CDB, then 16 bytes for a direct buffer or "
    "20 and 16 for each listed descriptor for an indirect one.",
    evidence=_LINUX,
)
TABLE_LENGTH = rule(
    "srp.table-length",
    Severity.VIOLATION,
    meaning="An indirect table's length is not that of whole descriptors, or of as many as listed.",
    consequence="Linux's target uses the wrong number of descriptors, or rejects the command.",
    cause="The table's length counts bytes, 16 for each descriptor.",
    evidence="Linux's target divides it by 16 to find how many descriptors to use.",
)
TOTAL_LENGTH = rule(
    "srp.total-length",
    Severity.VIOLATION,
    meaning="An indirect buffer's TotalLength is not the sum of its descriptors' lengths.",
    consequence="Linux's target moves another amount of data than the command asks for.",
    cause="TotalLength counts the data, not the table.",
    evidence="Linux's target sizes the command by the one and its RDMA by the other.",
)
DIRECTION = rule(
    "srp.direction",
    Severity.VIOLATION,
    meaning="A WRITE has no data-out buffer, or a READ no data-in buffer.",
    consequence="Linux's target takes the direction from the buffer, so the command fails.",
    cause="The halves of byte 5 may be swapped: data-out is the top one.",
    evidence=_LINUX,
)
TRANSFER_LENGTH = rule(
    "srp.transfer-length",
    Severity.WARNING,
    meaning="The buffer of a READ or WRITE does not hold its blocks at any usual block size.",
    consequence="The command would fail. It is a warning because the disk's block size is not "
    "known.",
    cause="The CDB counts blocks and a descriptor counts bytes; both are big-endian.",
    evidence="The usual block sizes, from memory. The command does not say which the disk has.",
)
SUSPICIOUS_ADDRESS = rule(
    "srp.suspicious-address",
    Severity.WARNING,
    meaning="A descriptor's address looks like no address of memory.",
    consequence="The target's RDMA would fail. It is a warning because any address can be "
    "registered.",
    cause="The descriptor may have been filled from the wrong place or in the wrong byte order. "
    "Only the range that was registered for its handle can prove it wrong.",
    evidence="A real command whose address the target could not read.",
)
RDMA_RANGE = rule(
    "srp.rdma-range",
    Severity.WARNING,
    meaning="A target's RDMA leaves the descriptor that it uses, or goes the wrong way.",
    consequence="The initiator's adapter would refuse the RDMA. It is a warning because the "
    "capture may lack a command.",
    cause="The target reads data-out and writes data-in, with the handle as R_Key and within the "
    "descriptor. Or this RDMA serves a command that the capture lacks.",
    evidence="Linux's target.",
)
ACCESS_ERROR = rule(
    "srp.access-error",
    Severity.WARNING,
    meaning="An initiator's adapter refused an RDMA that one of its own descriptors asked for.",
    consequence="The connection ends. It is a warning because the capture does not show which "
    "side is wrong.",
    cause="The address or length lies outside what was registered for the handle, or the "
    "registration has ended.",
    evidence="A real command whose address the target could not read; the NAK's code from tshark.",
)
USE = rule(
    "srp.use",
    Severity.NOTE,
    meaning="An RDMA uses a suspicious descriptor, or has a command's handle and another address.",
    cause="Many commands may share one handle, and the capture may lack some of them.",
    evidence="Linux's initiator can use one handle for all of its memory.",
)
NOT_A_COMMAND = rule(
    "srp.not-a-command",
    Severity.NOTE,
    meaning="A payload is an SRP message of another type than SRP_CMD, so it was not checked.",
    cause="Only commands are checked.",
    evidence="Linux's list of types.",
)
