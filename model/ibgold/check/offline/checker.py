"""Checks whole captures: each packet by itself, and the conversation that they make."""

from collections.abc import Iterable
from itertools import chain, islice

from ibgold.check.checker import Checker
from ibgold.check.offline import cache, fast_path
from ibgold.check.offline.dispatch import CaptureDispatcher
from ibgold.check.offline.progress import Progress
from ibgold.check.packet.headers import Identity
from ibgold.check.record import Record
from ibgold.check.transport.connection import Connection
from ibgold.config.device import Device

FEW = 8


class CaptureChecker(Checker):
    """With a `device`, replies are compared with its golden ones.

    `scale` is the time_scale of management timers, in a capture from a simulation. Without `fast`,
    it uses neither the fast path nor a cache, and gives the same findings.
    """

    def __init__(
        self,
        identity: Identity | None = None,
        device: Device | None = None,
        scale: int | None = None,
        *,
        fast: bool = True,
    ) -> None:
        super().__init__(identity)
        self.progress = Progress()
        self.first: list[Record] = []  # a few, so that a short capture's report can name each
        self.connections: list[Connection] = []
        self.unlisted_connections = 0
        self._scale, self._fast = scale, fast
        self._compare: cache.Compare | None = None
        if device:
            from ibgold.check.offline.golden import Golden  # it loads the whole endpoint

            compare = Golden(device, self.identity).compare
            self._compare = cache.cached(compare) if fast else compare

    def follow(self, records: Iterable[Record]) -> None:
        """Check one capture. It has nothing to do with those before it."""
        rest = iter(records)
        for first in rest:
            if not first.number:
                self.feed(first)
                continue
            start = [first, *islice(rest, FEW)]
            self.first += [each for each in start if each.number][: FEW - len(self.first)]
            dispatcher = CaptureDispatcher(self, first, self._scale, self._compare, fast=self._fast)
            if self._fast:
                last = fast_path.follow(chain(start, rest), self, dispatcher)
            else:
                last = dispatcher.follow(chain(start, rest))
            dispatcher.finish(last)
            self.progress = max(self.progress, dispatcher.progress)
            transport = dispatcher.connections.transport
            self.connections += sorted(transport.connections, key=lambda it: it.record.number)
            self.unlisted_connections += transport.unlisted
