"""Stands in for the layers below a device attached above its CRC stage, or as a bare SMA."""

import dataclasses

from ibgold.endpoint.link.checks import check_frame
from ibgold.mad.datagram import MAD_SIZE, MadHeader, Method
from ibgold.mad.notice import Notice
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID
from ibgold.signals.stream import Frame
from ibgold.wire.crc import VCRC_SIZE, lpcrc
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import BTH, LRH, MANAGEMENT_VL, PERMISSIVE_LID
from ibgold.wire.link_packet import LinkPacket

_MOST_REMEMBERED = 64


class Attachment:
    """`level` is the `attach` key of ibgold.toml."""

    def __init__(self, level: str) -> None:
        self._level = level
        self._askers: dict[int, LRH] = {}  # by TID

    def inward(self, frame: Frame) -> Frame | None:
        """What the device gets of a packet; None if the layers below would drop it."""
        if self._level == "link":
            return frame
        if frame.link_packet:
            return Frame(LinkPacket(frame.data[:-VCRC_SIZE]), bad=frame.bad)
        packet = Packet(frame.data)
        if frame.bad or check_frame(packet):
            return None
        if self._level == "body":
            return Frame(packet[:-TRAILER_SIZE])
        if not (packet.lrh and packet.mad and packet.lrh.vl == MANAGEMENT_VL):
            return None
        if len(self._askers) >= _MOST_REMEMBERED:
            del self._askers[next(iter(self._askers))]
        self._askers[packet.mad.tid] = packet.lrh
        return Frame(packet.payload)

    def outward(self, frame: Frame) -> Frame:
        if self._level == "link":
            return frame
        data = frame.data
        if frame.link_packet:
            covered = data[: LinkPacket.SIZE - VCRC_SIZE]
            return dataclasses.replace(frame, data=LinkPacket(covered + lpcrc(covered)), spare=b"")
        packet = Packet.seal(data) if self._level == "body" else self._wrapped(data)
        return dataclasses.replace(frame, data=packet, spare=b"")

    def _wrapped(self, mad: bytes) -> Packet:
        header = MadHeader.unpack(mad.ljust(MAD_SIZE))
        dlid = slid = PERMISSIVE_LID
        if header.method == Method.TRAP:
            dlid, slid = SM_LID, Notice.unpack(mad.ljust(MAD_SIZE)[64:]).issuer_lid
        elif asker := self._askers.get(header.tid):
            dlid, slid = asker.slid, asker.dlid
        return Packet.build(LRH(vl=MANAGEMENT_VL, dlid=dlid, slid=slid), BTH(), mad)
