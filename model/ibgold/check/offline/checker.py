"""Checks whole captures: every rule for every packet, at the speed that a long file needs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice

from ibgold.check.checker import Checker
from ibgold.check.offline.cache import KEPT, Progress
from ibgold.check.offline.dispatch import CaptureDispatcher, Compare
from ibgold.check.offline.fast_path import GLOBAL_HEAD, LOCAL_HEAD, VCRC_RESIDUE, Flow, sound_update
from ibgold.check.offline.transitions import CACHED
from ibgold.check.packet.headers import Identity
from ibgold.check.record import Form, Record
from ibgold.config.device import Device
from ibgold.wire.crc import VCRC_SIZE, crc16, crc32

FEW = 8
_FLOWS = 16_384
_CLOCK_JITTER = 1_000_000  # ns; a longer step back in time is the joint between two captures


class CaptureChecker(Checker):
    """With a `device`, replies are compared with its golden ones.

    `scale` is the time_scale of management timers, in a capture from a simulation.
    """

    def __init__(
        self,
        identity: Identity | None = None,
        device: Device | None = None,
        scale: int | None = None,
    ) -> None:
        super().__init__(identity)
        self.progress = Progress()
        self.first: list[Record] = []  # a few, so that a short capture's report can name each
        self._scale = scale
        self._compare: Compare | None = None
        if device:
            from ibgold.check.offline.golden import Golden  # it loads the whole endpoint

            self._compare = lru_cache(CACHED)(Golden(device, self.identity).compare)

    def follow(self, records: Iterable[Record]) -> None:
        """One capture. It has nothing to do with those before it."""
        rest = iter(records)
        for first in rest:
            if first.number:
                start = [first, *islice(rest, FEW)]
                self.first += [each for each in start if each.number][: FEW - len(self.first)]
                follower = CaptureDispatcher(self, first, self._scale, self._compare)
                follower.finish(self._follow(chain(start, rest), follower))
                self.progress = max(self.progress, follower.progress)
            else:
                self.feed(first)

    def _follow(self, records: Iterator[Record], follower: CaptureDispatcher) -> Record:
        """Gives the last record, with the last time. The loop is hot, so names are local."""
        flow_of, gist_of, see_mad = lru_cache(_FLOWS)(Flow), follower.gist, follower.mad
        port_at, senders, upper = follower.ports.by_lid.get, follower.link.senders, follower.upper
        packet, (head, middle, tail), now, screened = Form.PACKET, KEPT, 0, 0
        for record in records:
            data, time = record.data, record.time or now
            if record.after_gap or (time < now and now - time > _CLOCK_JITTER):
                follower.gap()
            now = time
            if (
                record.remarks
                or record.cut_off
                or record.bad
                or record.is_inexact
                or record.abridged_at
                or record.tap.form is not packet
            ):
                pass
            elif record.link_packet:
                if update := sound_update(data):
                    screened += 1
                    follower.update(record, update)
                    continue
            elif len(data) > LOCAL_HEAD and crc16(data, 0) == VCRC_RESIDUE:
                flow = flow_of(data[: GLOBAL_HEAD if data[1] & 1 else LOCAL_HEAD])
                if len(data) != flow.size or crc32(data[:-VCRC_SIZE], 0) != flow.residue:
                    pass
                elif flow.is_data:
                    screened += 1
                    port = port_at(flow.dlid)
                    if senders or flow.is_multicast or (port and port.state is not flow.settled):
                        follower.flow(record, flow)
                    if data[flow.payload_at] in upper.payloads or upper.opcodes:
                        upper.screen(record, flow.bth_at)
                    continue
                elif (gist := gist_of(data[head] + data[middle] + data[tail])).is_plain:
                    screened += 1
                    see_mad(record, gist)
                    continue
            self.feed(record)
            follower.see(record)
        self.packets += screened
        return record if record.time or not now else replace(record, time=now)
