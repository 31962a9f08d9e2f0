"""Credit-based flow control: the counts of each data VL, their link packets and the watchdog."""

from dataclasses import dataclass

from ibgold.config.device import Device
from ibgold.endpoint.link.attributes import PortAttributes
from ibgold.mad.attributes import PortState
from ibgold.wire.link_packet import CREDIT_MODULUS, FlowControl, LinkPacket, Op
from ibgold.wire.symbols import SYMBOL_TIME

LONGEST_UPDATE_GAP = 65_536 * SYMBOL_TIME
UPDATE_PERIOD = LONGEST_UPDATE_GAP // 2
WATCHDOG_TIME = 400_000 * SYMBOL_TIME


@dataclass
class VlCredits:
    """One VL's counts, in blocks of 64 bytes."""

    free: int
    abr: int = 0  # received, as adjusted by the peer's FCTBS
    fctbs: int = 0  # sent
    limit: int = 0  # the peer's last FCCL
    received_at: int = 0  # the time of the peer's last link packet
    last_sent_fccl: int | None = None  # None makes a link packet due

    @property
    def fccl(self) -> int:
        return (self.abr + self.free) % CREDIT_MODULUS

    def may_send(self, blocks: int) -> bool:
        return (self.limit - self.fctbs - blocks) % CREDIT_MODULUS <= CREDIT_MODULUS // 2

    def spend(self, blocks: int) -> None:
        self.fctbs = (self.fctbs + blocks) % CREDIT_MODULUS


class Credits:
    """When it is not `enabled`, credit is unlimited and no link packet is sent or awaited."""

    def __init__(self, device: Device, port: PortAttributes, *, enabled: bool) -> None:
        self.enabled = enabled
        self.vls = [VlCredits(device.rx_blocks) for _ in range(device.data_vls)]
        self.retrains = 0
        self._port = port
        self._next_update = UPDATE_PERIOD
        self._watchdog_not_before = 0  # saves looking at the watchdog each time
        self._link_status: object = None

    @property
    def op(self) -> Op:
        return Op.NORMAL if self._port.link.state >= PortState.ARMED else Op.INIT

    @property
    def operational(self) -> list[VlCredits]:
        """The VLs that exchange link packets now."""
        running = self.enabled and self._port.link.is_usable
        return self.vls[: len(self._port.operational_vls)] if running else []

    @property
    def deadline(self) -> int | None:
        if not self.operational:
            return None
        if self._next_update < self._watchdog_not_before:
            return self._next_update
        return min(self._next_update, self._watchdog or self._next_update)

    def advance(self, now: int) -> None:
        if now >= self._next_update:
            self._next_update = now - now % UPDATE_PERIOD + UPDATE_PERIOD
            for credits in self.vls:
                credits.last_sent_fccl = None
        if now < self._watchdog_not_before or not (watchdog := self._watchdog):
            return
        self._watchdog_not_before = watchdog
        if now >= watchdog:
            self.retrains += 1
            for credits in self.vls:
                credits.received_at = now

    def follow_port(self, now: int) -> None:
        """Announce any change of state, so that a peer that is armed second need not wait."""
        link = self._port.link
        link_status = link.state, link.is_usable, link.active_enable, self._port.operational_vls
        if link_status != self._link_status:
            self._link_status = link_status
            for credits in self.vls:
                credits.last_sent_fccl, credits.received_at = None, now
                if self.op == Op.INIT:
                    credits.abr = credits.fctbs = credits.limit = 0

    def receive(self, update: FlowControl, now: int) -> None:
        if update.vl < len(self.vls) and self.op == Op.NORMAL:
            credits = self.vls[update.vl]
            # Taking the peer's count of what it sent returns the credit of any lost packet.
            credits.abr, credits.limit, credits.received_at = update.fctbs, update.fccl, now

    def update(self) -> LinkPacket | None:
        for vl, credits in enumerate(self.operational):
            if credits.last_sent_fccl != credits.fccl:
                credits.last_sent_fccl = credits.fccl
                return LinkPacket.build(op=self.op, vl=vl, fctbs=credits.fctbs, fccl=credits.fccl)
        return None

    @property
    def _watchdog(self) -> int | None:
        if self.op == Op.INIT or not (vls := self.operational):
            return None
        return min(credits.received_at for credits in vls) + WATCHDOG_TIME
