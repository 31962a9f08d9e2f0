"""Subnet administration (SA): its records, its MADs, and the forwarding of events."""

from ibgold.mad.records import GIDNotice, InformInfo, NodeRecord, PathRecord, PortInfoRecord
from ibgold.mad.requests import mad_packet
from ibgold.sa.forwarder import Forwarder, Subscription
from ibgold.sa.mads import get_path, get_table, set_inform_info, table

__all__ = [
    "Forwarder",
    "GIDNotice",
    "InformInfo",
    "NodeRecord",
    "PathRecord",
    "PortInfoRecord",
    "Subscription",
    "get_path",
    "get_table",
    "mad_packet",
    "set_inform_info",
    "table",
]
