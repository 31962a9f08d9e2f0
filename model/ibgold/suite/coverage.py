"""Functional coverage: the situations that a device was seen in, gathered from the cable."""

from collections import Counter

from ibgold.check.sma.expectation import Expectation
from ibgold.check.sma.port_model import PortModel
from ibgold.mad.attributes import PortInfo, PortState
from ibgold.mad.datagram import DirectedSMP, Method
from ibgold.mad.notice import Notice
from ibgold.mad.packet import Packet
from ibgold.signals.stream import Frame
from ibgold.wire import roce
from ibgold.wire.headers import MANAGEMENT_VL
from ibgold.wire.link_packet import CREDIT_MODULUS, LinkPacket, blocks
from ibgold.wire.opcodes import MEANINGS, RESPONSES, WITH_PAYLOAD, Operation
from ibgold.wire.transport import is_ack, is_rnr

_SETTABLE = (
    "PortInfo",
    "P_KeyTable",
    "GUIDInfo",
    "SLtoVLMappingTable",
    "VLArbitrationTable",
    "LedInfo",
)
_SHAPES = [f"{words} words, {grh}" for words in ("even", "odd") for grh in ("GRH", "no GRH")]
_DATA = [*_SHAPES, "padded", "VL0", "another VL", "credits wrapped"]
_PARTS = {
    (True, False): "First",
    (False, False): "Middle",
    (False, True): "Last",
    (True, True): "Only",
}
_STATES = ("Init", "Armed", "Active")
BINS = {
    "dropped": [
        *("bad_end", "vcrc", "icrc", "lver", "length", "dlid", "vl", "vl15_lnh"),
        *("not_smp", "route", "method", "m_key", "p_key", "q_key"),
    ],
    "route": ["0 hops", "1 hop", "2 to 62 hops", "63 hops", "ends by LID", "by LID"],
    "request": [
        *(f"Get({name})" for name in ("NodeInfo", "NodeDescription", *_SETTABLE)),
        *(f"Set({name})" for name in _SETTABLE),
        "TrapRepress(Notice)",
        *(
            f"Perf Get({name})"
            for name in ("ClassPortInfo", "PortCounters", "PortCountersExtended")
        ),
        *(f"Perf Set({name})" for name in ("PortCounters", "PortCountersExtended")),
    ],
    "status": ["0x0000", "0x0004", "0x0008", "0x000C", "0x001C"],
    "state asked for": [f"{now} to {new}" for now in _STATES for new in ("Down", *_STATES)],
    "M_Key": [
        f"{method} at level {level}, {key} key"
        for level in range(4)
        for method in ("Get", "Set")
        for key in ("right", "wrong")
    ],
    "trap": ["256", "257"],
    "data in": _DATA,
    "data out": _DATA,
}
_REQUESTS = [
    *(
        f"{kind} {part}"
        for kind in ("Send", "Write")
        for part in ("First", "Middle", "Last", "Only")
    ),
    *("Read", "Compare Swap", "Fetch Add", "padded", "PSN wrapped"),
]
_RESPONSES = [
    *(f"Read Response {part}" for part in ("First", "Middle", "Last", "Only")),
    *("Atomic Acknowledge", "ACK", "RNR NAK", "NAK 0x60", "NAK 0x61", "NAK 0x62"),
]
# Those of the stage `transport`, which only its runs list.
TRANSPORT_BINS = {
    "requests in": _REQUESTS,
    "responses out": _RESPONSES,
    "requests out": _REQUESTS,
    "responses in": _RESPONSES,
}


class Coverage:
    def __init__(self) -> None:
        self.hits: Counter[str] = Counter()  # by "group/bin"
        self._blocks: Counter[tuple[str, int]] = Counter()
        self._psns: dict[str, int] = {}  # the last of each group

    def restart(self) -> None:
        self._blocks.clear()
        self._psns.clear()

    def to_device(self, frame: Frame, expectation: Expectation, model: PortModel) -> None:
        if frame.link_packet:
            return
        packet = frame.data if isinstance(frame.data, Packet) else Packet(frame.data)
        smp = packet.smp
        if expectation.drop:
            self._hit("dropped", expectation.drop.name.lower())
        if (
            smp
            and (key := model.value_if_known("m_key"))
            and smp.method in (Method.GET, Method.SET)
        ):
            method, is_right = Method(smp.method).name.title(), smp.m_key == key
            level = model.value_if_known("m_key_protect_bits")
            self._hit("M_Key", f"{method} at level {level}, {'right' if is_right else 'wrong'} key")
        if expectation.drop:
            return
        if packet.mad:
            self._hit("request", str(packet))
        if not smp:
            self._data("data in", packet)
            return
        self._hit("route", _route(smp) if isinstance(smp, DirectedSMP) else "by LID")
        if (smp.method, smp.attribute_id) == (Method.SET, PortInfo.ID):
            states = model.value_if_known("port_state"), packet.attribute(PortInfo).port_state
            if all(state and state <= PortState.ACTIVE for state in states):
                self._hit(
                    "state asked for",
                    " to ".join(PortState(each or 0).name.title() for each in states),
                )

    def from_device(self, frame: Frame) -> None:
        if not isinstance(packet := frame.data, Packet):
            return
        if not (smp := packet.smp):
            self._data("data out", packet)
        elif smp.method == Method.TRAP:
            self._hit("trap", str(packet.attribute(Notice).trap_number))
        else:
            self._hit("status", f"0x{smp.status:04X}")

    def transport(self, data: bytes, *, from_device: bool) -> None:
        packet = Packet.of(roce.as_native(data) or data)
        bth = None if isinstance(data, LinkPacket) else packet.bth
        if not (bth and (meaning := MEANINGS.get(bth.opcode))) or meaning.service == "UD":
            return
        operation = meaning.operation
        name, part = operation.value, _PARTS[meaning.is_first, meaning.is_last]
        if operation in WITH_PAYLOAD:
            name += f" {part}"
        elif operation is Operation.ACKNOWLEDGE and (aeth := packet.aeth):
            name = "RNR NAK" if is_rnr(aeth.syndrome) else f"NAK 0x{aeth.syndrome:02X}"
            name = "ACK" if is_ack(aeth.syndrome) else name
        kind = "responses" if operation in RESPONSES else "requests"
        group = f"{kind} {'out' if from_device else 'in'}"
        before, self._psns[group] = self._psns.get(group, 0), bth.psn
        names = [
            name,
            *["padded"] * bool(bth.pad_cnt),
            *["PSN wrapped"] * (before - bth.psn > 1 << 23),
        ]
        self.hits.update(f"{group}/{each}" for each in names if each in TRANSPORT_BINS[group])

    def _data(self, group: str, packet: Packet) -> None:
        if packet.lrh and packet.bth and (vl := packet.lrh.vl) != MANAGEMENT_VL:
            self._hit(group, _SHAPES[packet.lrh.pkt_len % 2 * 2 + (not packet.grh)])
            self._hit(group, "another VL" if vl else "VL0")
            if packet.bth.pad_cnt:
                self._hit(group, "padded")
            self._blocks[group, vl] += blocks(len(packet))
            if self._blocks[group, vl] > CREDIT_MODULUS:
                self._hit(group, "credits wrapped")

    def _hit(self, group: str, name: str) -> None:
        if name in BINS[group]:
            self.hits[f"{group}/{name}"] += 1


def _route(smp: DirectedSMP) -> str:
    if smp.hop_pointer > smp.hop_count:
        return "ends by LID"
    return {0: "0 hops", 1: "1 hop", 63: "63 hops"}.get(smp.hop_count, "2 to 62 hops")
