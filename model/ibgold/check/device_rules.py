"""The rules for a run as a whole, and for a device that is firmware or other software."""

from ibgold.check.rule import Severity, rule

CRASH = rule(
    "device.crash",
    Severity.VIOLATION,
    meaning="The device's code crashed, raised an exception, or exited.",
    consequence="The SMA stops, and OpenSM drops the node.",
    cause="Look at the line that the finding names, with the request that it shows.",
    evidence="An SMA that has stopped answers nothing, and OpenSM 3.3.23 gives up on a node "
    "after four tries.",
)
SANITIZER = rule(
    "device.sanitizer",
    Severity.VIOLATION,
    meaning="A sanitizer found a bad memory access, or undefined behaviour, in the firmware.",
    consequence="On the board, the request can change the SMA's state or stop it.",
    cause="A field of the request may be used as an index, a size or a shift without a check.",
    evidence="The C standard gives such code no meaning. On a soft CPU with no memory "
    "protection, it overwrites other state or traps.",
)
HANG = rule(
    "device.hang",
    Severity.VIOLATION,
    meaning="A call into the device's code did not return.",
    consequence="The SMA stops, and OpenSM drops the node.",
    cause="A loop may depend on a field of the request, or wait for a hardware register that "
    "does not exist on the host.",
    evidence="An SMA that has stopped answers nothing, and OpenSM 3.3.23 gives up on a node "
    "after four tries.",
)
FEATURE_ABSENT = rule(
    "feature.absent",
    Severity.WARNING,
    meaning="An optional feature is absent as a whole, so its other tests were not run.",
    consequence="The port works on a fabric that does not use the feature.",
    cause="Add the feature if your fabric uses it. The message says what is lost without it.",
    evidence="iPXE's SMA has no PMA, M_Key, LMC or traps, and OpenSM 3.3.23 activates it.",
)
BENCH_ERROR = rule(
    "bench.error",
    Severity.VIOLATION,
    meaning="A test of the suite raised an exception, so it judged nothing.",
    consequence="The run cannot pass, since a part of it was not judged.",
    cause="The fault is in ibgold or in the set-up, and may not be in the device. Check "
    "ibgold.toml and the parameters against the message.",
    evidence="The exception's own message.",
)
