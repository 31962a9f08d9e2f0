"""Packets on a stream of beats: a cocotb-bus driver and monitor."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cocotb
from cocotb.simtime import get_sim_time
from cocotb_bus.drivers import BusDriver
from cocotb_bus.monitors import BusMonitor

from ibgold.config.dut import Stream
from ibgold.errors import InputError
from ibgold.mad.packet import Packet
from ibgold.wire.link_packet import LinkPacket

_AXI_ROLES = ("data", "keep", "valid", "ready", "last")
_REQUIRED_ROLES = ("data", "keep", "valid", "last")
_SIDEBAND_ROLES = ("link_packet", "bad")


class StreamError(AssertionError):
    """The device broke the rules of the stream itself, whatever its packets hold."""


@dataclass(frozen=True)
class Frame:
    """One packet as it crossed a stream. `time` is that of its last beat, in nanoseconds."""

    data: bytes  # a LinkPacket, if the stream marks it as one
    time: int = 0
    bad: bool = False  # it ended in EBP

    @property
    def link_packet(self) -> bool:
        return isinstance(self.data, LinkPacket)


def _signals(dut: Any, stream: Stream | str) -> dict[str, str]:
    """The name of each signal by its role. A string is an AXI4-Stream prefix."""
    if isinstance(stream, str):
        stream = Stream(prefix=stream)
    if stream.first or stream.count or stream.k or stream.first_byte != "lsb":
        raise InputError("the bench drives only streams with last and keep, first byte lowest")
    names = {}
    if stream.prefix is not None:
        names = {role: f"{stream.prefix}t{role}" for role in _AXI_ROLES}
        if not hasattr(dut, names["ready"]):
            del names["ready"]
    names |= {
        role: name for role in _AXI_ROLES + _SIDEBAND_ROLES if (name := getattr(stream, role))
    }
    for role in (*_REQUIRED_ROLES, *names):
        if role not in names:
            raise InputError(f"the stream names no {role} signal, and has no prefix")
        if not hasattr(dut, names[role]):
            raise InputError(f"{dut._name} has no signal {names[role]}")
    return names


def now() -> int:
    """The simulated time, in nanoseconds."""
    return round(get_sim_time("ns"))


class PacketSource(BusDriver):
    """Sends packets back to back, and idles for a clock whenever `pauses` yields true.

    The lanes past a packet's end carry 0x55, which a device must ignore.
    """

    _thread: cocotb.task.Task[None]

    def __init__(self, dut: Any, stream: Stream | str, clock: Any) -> None:
        self._signals = _signals(dut, stream)
        super().__init__(dut, None, clock, case_insensitive=False)
        self.pauses: Iterator[bool] = itertools.repeat(False)
        self.data_beats = 0  # sent so far, not counting link packets
        self._lanes = len(self.bus.keep)
        self._sending = False
        for role in self._signals.keys() - {"ready"}:
            getattr(self.bus, role).value = 0

    @property
    def idle(self) -> bool:
        return not (self._sending or self._sendQ)

    def put(self, frame: Frame | bytes, sent: Callable[[Frame], None] | None = None) -> None:
        """Queue a packet. `sent` is called as its last beat is taken."""
        frame = frame if isinstance(frame, Frame) else Frame(frame)
        if not frame.data:
            raise ValueError("a stream cannot carry a packet of no bytes")
        for role in _SIDEBAND_ROLES:
            if getattr(frame, role) and role not in self._signals:
                raise ValueError(f"this stream has no {role} signal")
        self.append(frame, sent=sent)

    def abort(self) -> None:
        """Stop at once, even in mid-packet, and forget the queue."""
        self._thread.cancel()
        self.clear()
        self._sending, self.bus.valid.value = False, 0
        self._thread = cocotb.start_soon(self._send_thread())

    async def _driver_send(
        self, frame: Frame, sync: bool = True, sent: Callable[[Frame], None] | None = None
    ) -> None:
        bus, lanes, edge = self.bus, self._lanes, self.clock.rising_edge
        ready, link_packet = getattr(bus, "ready", None), frame.link_packet
        self._sending = True
        if sync:
            await edge
        if "link_packet" in self._signals:
            bus.link_packet.value = link_packet
        for at in range(0, len(frame.data), lanes):
            while next(self.pauses):
                bus.valid.value = 0
                await edge
            beat, last = frame.data[at : at + lanes], at + lanes >= len(frame.data)
            bus.data.value = int.from_bytes(beat.ljust(lanes, b"\x55"), "little")
            bus.valid.value = 1
            if at == 0 or last:
                bus.keep.value, bus.last.value = (1 << len(beat)) - 1, last
                if "bad" in self._signals:
                    bus.bad.value = frame.bad and last
            await edge
            while ready is not None and not ready.value:
                await edge
            self.data_beats += not link_packet
        bus.valid.value = 0
        self._sending = False
        if sent:
            sent(Frame(frame.data, now(), frame.bad))


class PacketMonitor(BusMonitor):
    """Gathers beats into a `Frame` for `callback`, and drives nothing.

    It raises StreamError for an X or Z that matters, a hole in keep, a beat that changes while it
    waits for ready, and a packet with no end. A packet cut by `in_reset` is forgotten.
    """

    MAX_SIZE = 16384

    def __init__(
        self,
        dut: Any,
        stream: Stream | str,
        clock: Any,
        callback: Callable[[Frame], None],
        in_reset: Callable[[], bool] = lambda: False,
    ) -> None:
        self._signals = _signals(dut, stream)
        self._in_reset = in_reset
        self._gathered = bytearray()
        super().__init__(dut, None, clock, callback=callback, case_insensitive=False)

    @property
    def idle(self) -> bool:
        return not self._gathered

    async def _monitor_recv(self) -> None:
        edge, waiting = self.clock.rising_edge, None
        while True:
            await edge
            if self._in_reset():
                self._gathered.clear()
                waiting = None
                continue
            beat = self._beat() if self._read("valid") else None
            if waiting and beat != waiting:
                raise self._error("valid", "fell, or its beat changed, before ready took it")
            waiting = beat if "ready" in self._signals and not self._read("ready") else None
            if beat and not waiting:
                self._take(*beat)
            elif not beat and self.idle:
                await self.bus.valid.value_change  # spares Python the idle clocks

    def _beat(self) -> tuple[bytes, bool]:
        keep, last = self._read("keep"), bool(self._read("last"))
        size = keep.bit_length()
        if keep & keep + 1 or not (size == len(self.bus.keep) or (last and size)):
            raise self._error("keep", f"is {keep:#b}: only a last beat may end early, with no hole")
        return self._read("data", 8 * size).to_bytes(size, "little"), last

    def _take(self, data: bytes, last: bool) -> None:
        self._gathered += data
        if last:
            link_packet, bad = (
                role in self._signals and self._read(role) for role in _SIDEBAND_ROLES
            )
            frame = Frame((LinkPacket if link_packet else Packet)(self._gathered), now(), bool(bad))
            self._gathered.clear()
            self._recv(frame)
        elif len(self._gathered) > self.MAX_SIZE:
            raise self._error("last", f"has not come in {self.MAX_SIZE} bytes")

    def _read(self, role: str, low_bits: int = 0) -> int:
        bits = str(getattr(self.bus, role).value)[-low_bits:]
        try:
            return int(bits, 2)
        except ValueError:
            raise self._error(role, f"is {bits}") from None

    def _error(self, role: str, problem: str) -> StreamError:
        return StreamError(f"at {now()} ns, {self._signals[role]} {problem}")


class PacketSink(PacketMonitor):
    """A monitor that also drives ready, where the stream has one."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._stalling: cocotb.task.Task[None] | None = None
        if "ready" in self._signals:
            self.bus.ready.value = 1

    def stall(self, stalls: Iterable[bool]) -> None:
        """Hold ready low on each clock for which `stalls` yields true."""

        async def drive() -> None:
            for stalled in stalls:
                self.bus.ready.value = not stalled
                await self.clock.rising_edge
            self.bus.ready.value = 1

        if "ready" not in self._signals:
            raise ValueError("this stream has no ready signal")
        self.release()
        self._stalling = cocotb.start_soon(drive())

    def release(self) -> None:
        if self._stalling:
            self._stalling.cancel()
            self._stalling, self.bus.ready.value = None, 1
