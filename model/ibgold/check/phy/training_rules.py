"""The rules that only training against a device can break, as data."""

from ibgold.check.rule import Severity, rule

NO_LINK = rule(
    "phy.no-link",
    Severity.VIOLATION,
    meaning="Link training did not complete.",
    cause="The device must send TS1 until its receiver has trained, then TS2 until it has heard 8, "
    "then idle. If it is merely slow, time_scale.training is not the scale of its timers.",
    evidence="An open FPGA core and Linux's qib driver list the same states. What each sends, and "
    "the timers, are from the core alone.",
)
RETRAIN = rule(
    "phy.retrain",
    Severity.WARNING,
    meaning="The device retrains with no cause, or does not when it has one.",
    cause="A training set, a loss of signal or a burst of errors starts recovery. One error does "
    "not, nor does a skip set of 1 to 5 SKP.",
    evidence="An open FPGA core, for a loss of synchronisation. The rest is from memory.",
)
BAD_END = rule(
    "phy.bad-end",
    Severity.WARNING,
    meaning="The device ended a packet of its own in EBP, so the peer discards it.",
    cause="EGP is K29.7 (FD), and EBP is K30.7 (FE). Or the transmitter ran dry in mid-packet.",
    evidence="Two cores agree on the symbols.",
)
