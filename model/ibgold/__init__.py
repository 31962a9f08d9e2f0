"""The golden model of an InfiniBand endpoint.

The names below are the public interface; the modules behind them may change.

>>> request = subn_get(NodeInfo)
>>> reply = Endpoint().respond(request)
>>> check_packet(reply.edit(pkt_len=0x49))[0].rule
'frame.length'
"""

from ibgold.capture.files import read_packets
from ibgold.check.checker import check_packet
from ibgold.check.finding import Finding
from ibgold.check.rules import Severity
from ibgold.config.device import Device
from ibgold.config.file import load_device
from ibgold.endpoint.drops import Drop, Dropped
from ibgold.endpoint.endpoint import Endpoint, Outcome
from ibgold.errors import InputError
from ibgold.host.host import Host
from ibgold.host.sweep import BringUpError
from ibgold.mad.attributes import (
    NodeDescription,
    NodeInfo,
    PhysicalState,
    PKeyTable,
    PortInfo,
    PortState,
)
from ibgold.mad.datagram import SMP, DirectedSMP, Method, Status
from ibgold.mad.packet import Packet
from ibgold.mad.requests import subn_get, subn_set
from ibgold.wire.crc import icrc, lpcrc, vcrc
from ibgold.wire.headers import BTH, DETH, GRH, LRH

__version__ = "0.1.0"

__all__ = [
    "BTH",
    "DETH",
    "GRH",
    "LRH",
    "SMP",
    "BringUpError",
    "Device",
    "DirectedSMP",
    "Drop",
    "Dropped",
    "Endpoint",
    "Finding",
    "Host",
    "InputError",
    "Method",
    "NodeDescription",
    "NodeInfo",
    "Outcome",
    "PKeyTable",
    "Packet",
    "PhysicalState",
    "PortInfo",
    "PortState",
    "Severity",
    "Status",
    "check_packet",
    "icrc",
    "load_device",
    "lpcrc",
    "read_packets",
    "subn_get",
    "subn_set",
    "vcrc",
]
