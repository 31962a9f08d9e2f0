"""The rules of the CM's handshakes. Either end may refuse or give up, so none is a violation."""

from ibgold.check.rule import Severity, rule

REJECTED = rule(
    "cm.rejected",
    Severity.WARNING,
    meaning="A request for a connection or a service was rejected.",
    consequence="No connection is made. It is a warning because the refusal may have been meant.",
    cause="The reason names the field of the request, or the resource, that its receiver minded.",
    evidence="Linux's list of reasons, and a REJ from its CM.",
)
NO_REPLY = rule(
    "cm.no-reply",
    Severity.WARNING,
    meaning="A CM message was sent more than once, and the capture has no answer to it.",
    consequence="Its sender gives up, and no connection is made or taken down. It is a warning "
    "because the capture may lack the answer.",
    cause="The CM listens on QP1, with Q_Key 0x80010000. An answer must have the message's "
    "LocalCommID as its RemoteCommID. Or the capture holds only one direction.",
    evidence="Linux's CM finds a connection by that ID, and resends until it gets an answer.",
)
