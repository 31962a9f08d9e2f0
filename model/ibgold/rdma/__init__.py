"""The golden host: queue pairs, memory regions and the CM, on InfiniBand or on RoCEv2."""

from ibgold.mad.cm import ip_service_id
from ibgold.rdma.faults import Faults
from ibgold.rdma.host import RdmaHost
from ibgold.rdma.memory import MemoryRegion
from ibgold.rdma.queue_pair import QueuePair
from ibgold.rdma.work import QPState, Received, WorkRequest, WorkStatus

__all__ = [
    "Faults",
    "MemoryRegion",
    "QPState",
    "QueuePair",
    "RdmaHost",
    "Received",
    "WorkRequest",
    "WorkStatus",
    "ip_service_id",
]
