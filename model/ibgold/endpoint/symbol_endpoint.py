"""The golden endpoint with its physical layer."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from ibgold.config.device import Device
from ibgold.config.dut import TimeScale
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.endpoint import Endpoint
from ibgold.endpoint.link.counters import Counters
from ibgold.endpoint.phy import Phy
from ibgold.mad.attributes import PortInfo, PortState
from ibgold.wire.link_packet import LinkPacket
from ibgold.wire.receiver import Framed
from ibgold.wire.symbols import EBP, EGP, framed

_WIDTH_BITS = {1: 0b01, 4: 0b10}


class SymbolEndpoint(Endpoint):
    """An `Endpoint` just out of reset: Down, Polling, and with flow control.

    The cable's side is `transmit_symbols` and `receive_symbols`, and time moves by the first.
    """

    def __init__(
        self, device: Device = Device(), *, lanes: int = 4, time_scale: TimeScale = TimeScale()
    ) -> None:
        if lanes not in _WIDTH_BITS:
            raise ValueError(f"lanes must be 1 or 4, not {lanes}")
        # ActDefer needs no scale: recovery always succeeds or fails before its 10 ms are up.
        super().__init__(device, flow_control=True, time_scale=replace(time_scale, training=1))
        self._phy = Phy(lanes, self._next_frame, scale=time_scale.training)
        self._replies: deque[bytes] = deque()
        self._retrains = 0
        self.link_port.link.counters = Counters()  # here, training counts recoveries and downs
        supported = _WIDTH_BITS[1] | _WIDTH_BITS[lanes]
        self.link_port.configure(link_width_supported=supported, link_width_enabled=supported)
        self.set_link(False)

    @property
    def port_info(self) -> PortInfo:
        return super().port_info.replace(port_physical_state=self._phy.training.physical_state)

    def receive_symbols(self, lanes: Sequence[str]) -> None:
        """Take the next symbols of each lane."""
        packets = self._phy.receive(lanes)
        self._follow_phy()
        for packet in packets:
            self._take_frame(packet)

    def transmit_symbols(self, count: int) -> list[str]:
        """The next `count` symbols of each lane."""
        lanes = self._phy.transmit(count)
        self.advance(self._phy.now)
        self._follow_phy()
        return lanes

    def _take_frame(self, packet: Framed) -> None:
        if packet.end not in (EGP, EBP):
            self.link_port.counters.dropped(
                Drop.LENGTH if self.link_port.link.is_usable else Drop.LINK_DOWN
            )
            return
        data = LinkPacket(packet.data) if packet.link_packet else packet.data
        if reply := self.receive(data, bad=packet.end == EBP).reply:
            self._replies.append(reply)

    def _next_frame(self) -> str | None:
        if self._replies:
            return framed(self._replies.popleft())
        if (asked := self.link_port.link.asked_down) is not None:  # and the reply has left
            self.link_port.link.asked_down = None
            self._phy.training.command(asked or self.link_port.settings.link_down_default_state)
            return None
        packet = self.transmit()
        return framed(packet, link_packet=isinstance(packet, LinkPacket)) if packet else None

    def _follow_phy(self) -> None:
        phy, training, settings = self._phy, self._phy.training, self.link_port.settings
        if self._retrains != self.retrains:
            self._retrains = self.retrains
            training.retrain()
        training.widths = {n for n, bit in _WIDTH_BITS.items() if settings.link_width_enabled & bit}
        training.down_default = settings.link_down_default_state
        if settings.link_width_active != (active := _WIDTH_BITS[training.width]):
            self.link_port.settings = settings.replace(link_width_active=active)

        self.link_port.counters.add("symbol_errors", phy.symbol_errors)
        self.link_port.counters.add("link_error_recoveries", training.recoveries)
        self.link_port.counters.add("link_downed", training.failures)
        if training.failures:
            self.link_port.link.lose()
        phy.symbol_errors = training.recoveries = training.failures = 0
        self.set_link(training.is_up)
        if self.link_port.link.state == PortState.DOWN and not training.is_up:
            self._replies.clear()
