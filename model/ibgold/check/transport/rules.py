"""The rules of a connection's packets and of its handshake. Loss and recovery break none."""

from ibgold.check.rule import Severity, rule

_RXE = "Linux 6.1's Soft-RoCE, run against the golden host, and its source."

PSN = rule(
    "rc.psn",
    Severity.VIOLATION,
    meaning="One PSN stands for two different requests, or a response has a PSN that no request "
    "had. A gap that is never filled is a warning in a capture, which may lack those packets.",
    consequence="Linux takes the second request for a duplicate, acknowledges it and discards "
    "its data. After a gap it discards all that follows, and the connection stalls.",
    cause="Each request packet takes the next PSN, and 0xFFFFFF wraps to 0. A Read takes one PSN "
    "for each packet of its response. A packet that is sent again keeps its PSN and its bytes.",
    evidence=f"{_RXE} A real endpoint stalled because it gave a long Read too few PSNs.",
)
OPCODE_ORDER = rule(
    "rc.opcode-order",
    Severity.VIOLATION,
    meaning="The packets of a message are not First, any Middles and Last, or else Only. Or a "
    "response is of another kind than its request.",
    consequence="Linux answers with a NAK for an invalid request, or fails its own request, and "
    "the connection ends. On UC it drops the message in silence.",
    cause="Choose the OpCode from the packet's place in its message, and not from a state that "
    "is wrong after going back. Two messages of one QP cannot be interleaved.",
    evidence=_RXE,
)
LENGTH = rule(
    "rc.length",
    Severity.VIOLATION,
    meaning="A payload does not fit its OpCode, the path MTU, PadCnt or the message's DMALen.",
    consequence="Linux answers with a NAK for an invalid request, or fails its Read, and the "
    "connection ends. On UC it drops the message in silence.",
    cause="A First or a Middle carries exactly the path MTU, and a Last carries the rest. DMALen "
    "is that of the whole message, without the pad. Both ends must use the same MTU.",
    evidence=_RXE,
)
HEADER = rule(
    "rc.header",
    Severity.VIOLATION,
    meaning="The peer cannot take the packet: TVer is not 0, or an AETH has a reserved syndrome. "
    "In a bench, the address, DestQP or P_Key may also be unknown to the host.",
    consequence="Linux drops the packet in silence, or for a wrong syndrome fails the request.",
    cause="DestQP is the number of the peer's queue pair, and not the sender's own. An ACK has a "
    "syndrome from 0x00 to 0x1F, where 0x1F gives no credit count.",
    evidence=_RXE,
)
ATOMIC = rule(
    "rc.atomic",
    Severity.VIOLATION,
    meaning="An atomic's address is no multiple of 8, or one atomic got two different answers.",
    consequence="Linux refuses such an address, and the connection ends. It repeats an atomic "
    "whose answer was lost, so an atomic that is executed twice damages the value.",
    cause="Keep the result of each atomic. Answer a duplicate with that, and leave memory alone.",
    evidence=_RXE,
)
NAK = rule(
    "rc.nak",
    Severity.VIOLATION,
    meaning="The responder sent a NAK or an RNR NAK. It is a note if the connection recovers, and "
    "a warning if not. It is a violation only where the suite knows that the request was right, "
    "or where the suite's host had to refuse it.",
    consequence="After a sequence error or an RNR NAK, the requester goes back and tries again. "
    "Any other NAK ends the connection, and the work that was still queued is lost.",
    cause="A NAK has the PSN of the first packet that the responder did not take.",
    evidence=_RXE,
)
NO_ACK = rule(
    "rc.no-ack",
    Severity.VIOLATION,
    meaning="A request is sent again and again, and no answer reaches its requester. It is a "
    "violation after 8 tries, if the capture has packets from the responder too.",
    consequence="After at most 7 retries Linux gives up, with 'transport retry counter exceeded'.",
    cause="A responder drops a packet in silence if its ICRC, address, DestQP or P_Key is wrong, "
    "or if its queue pair is not ready to receive. The same holds for the ACK on its way back.",
    evidence=f"{_RXE} RetryCount has three bits.",
)
RETRY = rule(
    "rc.retry",
    Severity.VIOLATION,
    meaning="A requester does not send again what was lost, or it sends nothing at all. Sending "
    "late, too soon or after a fatal NAK is a warning.",
    consequence="Linux takes no packet after the lost one, so the data never arrives.",
    cause="Keep each packet until an ACK covers it. Go back to the PSN of a NAK, and to the "
    "oldest packet when the timer runs out. Take only an ACK that is for this QP, and whose PSN "
    "is among those in flight.",
    evidence=_RXE,
)
DATA = rule(
    "rc.data",
    Severity.VIOLATION,
    meaning="A responder's memory does not hold what the requests put there.",
    consequence="A program on the host reads wrong data, and gets no error.",
    cause="Each packet's payload goes behind that of the packet before it, without the pad. A "
    "duplicate Write, and a packet that is out of sequence, must not change memory.",
    evidence=_RXE,
)
ACCESS = rule(
    "rc.access",
    Severity.VIOLATION,
    meaning="A responder accepts a request with a wrong R_Key, or one that reaches outside its "
    "region. Refusing it without the right NAK is a warning.",
    consequence="The protection does not protect: a program with a stale key or a wrong address "
    "reads or damages other memory.",
    cause="Compare the R_Key, and both ends of the range from VA to VA + DMALen. Refuse with the "
    "syndrome 0x62.",
    evidence=_RXE,
)
REJECTED = rule(
    "cm.rejected",
    Severity.WARNING,
    meaning="A request for a connection or a service was rejected.",
    consequence="No connection is made. It is a warning because the refusal may have been meant.",
    cause="The reason names the field of the request, or the resource, that its receiver minded.",
    evidence="Linux's list of reasons, and a REJ from its CM.",
)
CM_NO_REPLY = rule(
    "cm.no-reply",
    Severity.WARNING,
    meaning="A CM message was sent more than once, and the capture has no answer to it.",
    consequence="Its sender gives up, and no connection is made or taken down. It is a warning "
    "because the capture may lack the answer.",
    cause="The CM listens on QP1, with Q_Key 0x80010000. An answer must have the message's "
    "LocalCommID as its RemoteCommID. Or the capture holds only one direction.",
    evidence="Linux's CM finds a connection by that ID, and resends until it gets an answer.",
)
MISMATCH = rule(
    "cm.mismatch",
    Severity.VIOLATION,
    meaning="A packet has another service or DestQP than its connection's handshake gave.",
    consequence="Linux drops the packet in silence, so the first request times out.",
    cause="DestQP is the LocalQPN in the peer's REQ or REP, and the OpCode must be of the "
    "TransportServiceType in the REQ.",
    evidence="Linux's CM and Soft-RoCE, run against the golden host.",
)
