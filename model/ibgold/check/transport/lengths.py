"""The size of a packet, against its OpCode, the path MTU and the length of its message."""

from ibgold.check.finding import Finding, finding
from ibgold.check.transport import rules
from ibgold.check.transport.flow import Flow, Transfer
from ibgold.check.transport.packet import ConnectedPacket
from ibgold.wire.opcodes import WITH_PAYLOAD, Operation
from ibgold.wire.psn import MTUS, packet_count

_ANY_MTU = "256, 512, 1024, 2048 or 4096"


def check_size(packet: ConnectedPacket, flow: Flow) -> Finding | None:
    """All that needs no other packet of its message."""
    _, operation, is_first, is_last, headers, _ = packet.meaning
    size, most = packet.size, flow.mtu or MTUS[-1]
    if size < 0:
        lacking = " and ".join(headers) if packet.end < packet.payload_at else "pad"
        message = f"This {packet} is {-size} bytes too short for its {lacking}."
        return finding(rules.LENGTH, message, at=packet.at)
    if operation not in WITH_PAYLOAD:
        has_surplus = packet.end > packet.payload_at
        return packet.about_size(rules.LENGTH, 0, "it has headers only") if has_surplus else None
    if not is_last and (size != flow.mtu if flow.mtu else size not in MTUS):
        reason = "each packet before the last is as long as the MTU" + _source(flow)
        return packet.about_size(rules.LENGTH, flow.mtu or _ANY_MTU, reason)
    if size > most:
        return packet.about_size(rules.LENGTH, f"at most {most}", "that is the MTU" + _source(flow))
    if not (size or is_first):
        return packet.about_size(rules.LENGTH, "1 or more", "the packet before it was the last")
    if operation is Operation.WRITE and is_first:
        length = packet.reth[2]
        if is_last and size != length:
            return packet.about_size(rules.LENGTH, length, "that is its DMALen" + _pad(packet))
        if not is_last and size >= length:
            message = f"This {packet} carries {size} bytes, and its DMALen is only {length}."
            cause = "DMALen is that of the whole message. A message of one packet is a Write Only."
            return finding(rules.LENGTH, message, at=packet.at, cause=cause)
    return None


def check_position(
    packet: ConnectedPacket, psn: int, transfer: Transfer, flow: Flow
) -> Finding | None:
    """A packet of a Write or of a Read's response, whose PSN says where in the message it lies."""
    index, mtu = psn - transfer.psn, flow.largest_payload
    count, size = packet_count(transfer.length, mtu), min(mtu, transfer.length - index * mtu)
    is_last = index == count - 1
    if packet.size == size and packet.meaning.is_last == is_last:
        return None
    kind = transfer.packet.meaning.operation.value
    told = f"the {kind} in {transfer.packet.where} has DMALen {transfer.length}"
    told += f", and this is its packet {index + 1} of {count}" * (count > 1)
    if packet.size != size:
        return packet.about_size(rules.LENGTH, size, told + _pad(packet, size))
    if is_last:
        message = f"This {packet} should end its message: {told}."
        return packet.about_bth(rules.OPCODE_ORDER, "opcode", message, "Last" if index else "Only")
    message = f"This {packet} ends its message too soon: {told}."
    return packet.about_bth(rules.LENGTH, "opcode", message, "Middle" if index else "First")


def _source(flow: Flow) -> str:
    return f", which {flow.mtu_source} gives" if flow.mtu_source else ""


def _pad(packet: ConnectedPacket, right: int | None = None) -> str:
    """Where the words are as many as they should be, it is PadCnt that is wrong."""
    right = packet.reth[2] if right is None else right
    is_pad = packet.end - packet.payload_at == right + -right % 4
    return f". PadCnt is {packet.flags >> 4 & 3}, and should be {-right % 4}" * is_pad
