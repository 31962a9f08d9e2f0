"""The back end for [firmware]: C that is compiled for the host, and runs in its own process."""

from pathlib import Path

from ibgold.check import device_rules
from ibgold.config.dut import TimeScale
from ibgold.config.file import Config
from ibgold.config.software import Firmware
from ibgold.dut.backends.firmware.build import build_firmware, is_sanitized
from ibgold.dut.backends.firmware.process import FirmwareProcess
from ibgold.dut.backends.virtual_time import SoftwareBackend
from ibgold.dut.features import Feature
from ibgold.dut.link_hardware import LinkHardware
from ibgold.mad.attributes import PhysicalState, takes_link_down
from ibgold.mad.datagram import Status
from ibgold.mad.packet import Packet
from ibgold.mad.requests import port_info_set
from ibgold.report.results import NotChecked
from ibgold.signals.stream import Frame
from ibgold.wire.data_packet import stated_size
from ibgold.wire.headers import LRH

_TICK = 1_000_000  # ns between calls of `tick`, while no packet comes
_NO_DATA_PATH = (
    Feature.LINK_PACKETS,
    Feature.TX_READY,
    Feature.USER_IN,
    Feature.USER_OUT,
    Feature.USER_READY,
)


class FirmwareBackend(SoftwareBackend):
    """Each reset starts a new process, so the firmware's static data starts afresh."""

    def __init__(self, config: Config, table: Firmware, directory: Path) -> None:
        super().__init__(table.attach, TimeScale())
        self.name = ", ".join(source.name for source in config.sources()[:3])
        self._table, self._log = table, directory / "firmware.log"
        self._program = build_firmware(config, directory / "build")
        self._log.write_bytes(b"")
        self._process: FirmwareProcess | None = None

        lacks = dict.fromkeys(_NO_DATA_PATH, "firmware has no data path")
        ends = Feature.PACKET_END, Feature.EXACT_LENGTH, Feature.BAD_END
        lacks |= dict.fromkeys(ends, "handle is not told where or how a packet ends")
        lacks[Feature.ACT_DEFER] = "the link hardware hides a brief retrain from firmware"
        hooks = {Feature.TIMERS: "tick", Feature.TRAPS: "trap", Feature.LINK_UP: "link"}
        if table.attach == "mad":
            del self.lacks[Feature.KEY_VIOLATIONS]
            hooks[Feature.KEY_VIOLATIONS] = "violation"
        for feature, hook in hooks.items():
            if not getattr(table, hook):
                lacks[feature] = f"[firmware] names no {hook} function"
        self.lacks = lacks | self.lacks

    @property
    def not_checked(self) -> list[NotChecked]:
        if is_sanitized(self._program):
            return super().not_checked
        reason = "memory errors and undefined behaviour, since the compiler has no sanitizers"
        return [*super().not_checked, NotChecked([device_rules.SANITIZER.id], reason)]

    def _stop(self) -> None:
        if self._process:
            self._process.close()
            self._process = None

    @property
    def _firmware(self) -> FirmwareProcess:
        assert self._process
        return self._process

    def _power_up(self) -> None:
        self._process = FirmwareProcess(self._program, self._log)
        self._hardware = LinkHardware(self._table.port)
        self._uptime, self._may_trap, self._is_up = 0, False, True
        self._firmware.reset()
        self._firmware.tick(0)
        self._firmware.link(self._table.port, True)

    def _take(self, frame: Frame) -> None:
        packet = Packet.of(frame.data)
        # `handle` gets no size, so it can only trust PktLen.
        if frame.link_packet or frame.bad or not self._is_up or stated_size(packet) != len(packet):
            return
        self._firmware.tick(self._now - self._reset_at)
        self._may_trap = True
        if inner := self.attachment.inward(frame):
            self._firmware.arrival(self._table.port, LRH.unpack(packet).slid)
            if reply := self._firmware.handle(inner.data):
                self._emit(reply)
                self._follow(packet, Packet.of(self.attachment.outward(Frame(reply)).data))
        elif trap := self._hardware.violation(packet):
            self._firmware.violation(self._table.port, trap, packet)

    def _follow(self, request: Packet, reply: Packet) -> None:
        """Do what the link hardware does after the firmware has replied."""
        self._hardware.observe(reply)
        wanted, smp = port_info_set(request), reply.smp
        if not (wanted and takes_link_down(wanted) and smp and smp.status == Status.OK):
            return
        if smp.attribute_modifier & 0xFF in (0, self._table.port):
            self._set_link(False)
            if wanted.port_physical_state != PhysicalState.DISABLED:
                self._set_link(True)

    def _poll(self) -> None:
        if self._may_trap and self._is_up and self.sink.idle:
            self._may_trap = False
            if trap := self._firmware.trap(self._table.port):
                self._emit(trap)

    def _advance(self, uptime: int) -> None:
        if uptime // _TICK > self._uptime // _TICK and self.has(Feature.TIMERS):
            self._firmware.tick(uptime)
            self._may_trap = True
        self._uptime = uptime

    def _deadline(self) -> int | None:
        return (self._uptime // _TICK + 1) * _TICK if self.has(Feature.TIMERS) else None

    def _set_link(self, up: bool) -> None:
        def tell() -> None:
            if up != self._is_up:
                self._is_up = up
                self._firmware.link(self._table.port, up)

        self._call(tell)
