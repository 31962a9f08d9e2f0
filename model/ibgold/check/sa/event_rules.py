"""The rules of event forwarding, as data.

None is a violation, since no capture shows all that a manager knows.
"""

from ibgold.check.rule import Severity, rule

PARTITION = rule(
    "event.partition",
    Severity.WARNING,
    meaning="A Report goes to a subscriber that shares no partition with the trap's source.",
    cause="The source of traps 64 and 65 is the port in the details, not the manager. Two limited "
    "members do not share a partition. Or a P_Key table changed where the capture did not see it.",
    evidence="OpenSM, and a report of a real manager's fault.",
)
ENDED = rule(
    "event.ended",
    Severity.WARNING,
    meaning="A Report goes out for a subscription that has ended.",
    cause="A subscription ends for good once its source shares no partition with the subscriber, "
    "unless LIDRangeBegin is 0xFFFF. Or the port has another, from before the capture.",
    evidence="OpenSM, and a real manager that kept such subscriptions.",
)
MISSING_REPORT = rule(
    "event.missing-report",
    Severity.WARNING,
    meaning="A subscriber that shares a partition with a trap's source is not told of the trap.",
    cause="The manager may have dropped the port, and its P_Keys with it, before it forwarded "
    "trap 65. Or the capture lacks the Report.",
    evidence="OpenSM, and a real manager that told nobody when a port went down.",
)
UNASKED = rule(
    "event.unasked",
    Severity.NOTE,
    meaning="A Report matches none of the subscriptions that the capture shows for its port.",
    cause="The port subscribed before the capture began, or the manager matches wrongly.",
    evidence="OpenSM's matching.",
)
