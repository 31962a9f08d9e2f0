"""How a valid reply differs from the one that the model would have sent."""

from collections.abc import Iterator

from ibgold.check.finding import Finding, finding
from ibgold.check.offline import rules as offline_rules
from ibgold.check.packet import rules
from ibgold.check.packet.headers import Identity, wrong_field
from ibgold.check.sma.stated import check_stated_port_info
from ibgold.config.device import Device
from ibgold.endpoint.endpoint import Endpoint
from ibgold.endpoint.smi import turn_around
from ibgold.mad.attributes import ATTRIBUTES, PortInfo
from ibgold.mad.datagram import Status
from ibgold.mad.packet import Packet
from ibgold.mad.requests import smp_packet
from ibgold.wire.headers import LRH

_CAPACITIES = {"mtu": "mtu_cap", "data_vls": "vl_cap", "guid_cap": "guid_cap"}


class Golden:
    """The values in an attribute are the device's to choose, unless [device] states them."""

    def __init__(self, device: Device, stated: Identity) -> None:
        port, self._stated = Endpoint(device).port_info, stated
        names = [name for key, name in _CAPACITIES.items() if key in stated]
        self._capacities = {name: getattr(port, name) for name in names}

    def compare(self, request: bytes, reply: bytes) -> tuple[Finding, ...]:
        """Each runs from LRH to pad, and has zeros for its PSN and TransactionID."""
        return tuple(self._differences(Packet.seal(request), Packet.seal(reply)))

    def _differences(self, request: Packet, reply: Packet) -> Iterator[Finding]:
        if not ((asked := request.smp) and (got := reply.smp)):
            return
        kind, data = ATTRIBUTES.get(got.attribute_id), got.data
        if kind and got.status == Status.OK:
            shown = reply.attribute(kind)
            data = shown.pack()
            if kind is PortInfo:
                yield from check_stated_port_info(reply, self._stated, after_reset=False)
                for name, value in self._capacities.items():
                    if getattr(shown, name) != value:
                        yield wrong_field(rules.SMP_IDENTITY, reply, PortInfo, name, value)
        lrh = LRH.unpack(request)
        golden = smp_packet(turn_around(asked, got.status, data), dlid=lrh.slid, slid=lrh.dlid)
        for name, at, expected, actual in golden.diff(reply):
            message = f"{name} is {actual}, and {expected} in the golden reply."
            yield finding(
                offline_rules.GOLDEN, message, at=at, size=1, expected=expected, actual=actual
            )
