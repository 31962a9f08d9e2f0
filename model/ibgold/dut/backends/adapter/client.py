"""Sends SMPs through an adapter, and records each in a pcap."""

import itertools
import time
from typing import TypeVar

from ibgold.capture.pcap.writer import PcapWriter
from ibgold.dut.backends.adapter.umad import UmadPort
from ibgold.mad.attributes import Attribute
from ibgold.mad.datagram import SMP, DirectedSMP, Method, Status
from ibgold.mad.requests import smp_packet
from ibgold.wire.headers import PERMISSIVE_LID

A = TypeVar("A", bound=Attribute)

Route = bytes  # as InitialPath: a 0, and then the port by which each node is left


def show_route(route: Route) -> str:
    return ",".join(map(str, route))


def directed(route: Route) -> DirectedSMP:
    """A Get as it is on the last cable of its route."""
    return DirectedSMP(hop_pointer=len(route) - 1, hop_count=len(route) - 1, initial_path=route)


class Client:
    """Directed SMPs come and go here with HopPointer as it is on the last cable of their route."""

    def __init__(self, port: UmadPort, seconds: float, pcap: PcapWriter) -> None:
        self._port, self._seconds, self._pcap = port, seconds, pcap
        self._tids = itertools.count(1)

    def exchange(self, request: SMP, dlid: int = PERMISSIVE_LID) -> SMP | None:
        # A late reply to one test must not pass for a reply to the next, which repeats its TIDs.
        sent = request.replace(tid=next(self._tids))
        self._record(sent, dlid, is_reply=False)
        if isinstance(sent, DirectedSMP):
            sent = sent.replace(hop_pointer=0, return_path=b"")
        if not (data := self._port.exchange(sent, dlid, self._seconds)):
            return None
        reply = type(request).unpack(data).replace(tid=sent.tid)
        if isinstance(reply, DirectedSMP):
            reply = reply.replace(hop_pointer=reply.hop_count)
        self._record(reply, dlid, is_reply=True)
        return reply.replace(tid=request.tid)

    def read(self, route: Route, attribute_id: int, modifier: int, m_key: int) -> SMP | None:
        get = directed(route).replace(attribute_id=attribute_id, attribute_modifier=modifier)
        return self.exchange(get.replace(m_key=m_key))

    def get(self, route: Route, kind: type[A], modifier: int = 0, *, m_key: int = 0) -> A | None:
        """None if no reply came, or a refusal."""
        reply = self.read(route, kind.ID, modifier, m_key)
        return kind.unpack(reply.data) if reply and reply.status == Status.OK else None

    def set(self, route: Route, attribute: Attribute, modifier: int = 0, *, m_key: int) -> bool:
        """Whether a reply came. Only a Get shows what the port has stored."""
        request = directed(route).replace(method=Method.SET, attribute_id=attribute.ID, m_key=m_key)
        return bool(
            self.exchange(request.replace(attribute_modifier=modifier, data=attribute.pack()))
        )

    def _record(self, smp: SMP, dlid: int, *, is_reply: bool) -> None:
        packet = smp_packet(smp, dlid=dlid, slid=dlid)
        self._pcap.write(packet, nanoseconds=time.time_ns(), from_device=is_reply)
