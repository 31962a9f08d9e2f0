"""Devices for the stage `transport` that are made of the golden host, and can be made wrong."""

import tempfile
from pathlib import Path

from ibgold import Device, Endpoint, Packet, PortState
from ibgold.config.dut import Dut
from ibgold.config.file import Config
from ibgold.config.transport import Memory, Transport
from ibgold.dut.backends.python import PythonBackend
from ibgold.rdma import RdmaHost
from ibgold.suite.context import LID
from ibgold.suite.plan import Job, plan
from ibgold.suite.software import verify_backend

MEMORY = Memory(address=0x1_0000_0040, size=2048, r_key=0xBEEF)
HOST_MEMORY = Memory(address=0x2000, size=2048, r_key=0x77)
STATIC = {"qpn": 0x42, "psn": 0xFFFFFC, "host_psn": 0xFFFFFD}


def table(**keys):
    every = {"operations": ("send", "write", "read", "atomic"), "memory": MEMORY, "reads": 2}
    every |= {"host_memory": HOST_MEMORY, "messages": 8, "mtu": 256, "ack_timeout_us": 20}
    return Transport(**every | ({} if "service_id" in keys else STATIC) | keys)


def adapter(stated, change=None):
    """The host that `stated` describes. `change` may put a fault into its queue pair."""
    peer = stated.host_ip if stated.is_roce else 1
    address = stated.ip if stated.is_roce else stated.lid or LID
    host = RdmaHost(address, ethernet=stated.link == "rocev2")
    host.register(MEMORY.size, address=MEMORY.address, r_key=MEMORY.r_key)
    timeout = round(1000 * stated.ack_timeout_us)
    qp = host.create_qp(stated.service, qpn=stated.qpn, mtu=stated.mtu, timeout=timeout, window=6)
    if stated.qpn:
        qp.connect(peer, stated.host_qpn, send_psn=stated.psn, receive_psn=stated.host_psn)
    elif stated.connects:
        host.connect(qp, peer, stated.service_id)
    else:
        host.listen(qp, stated.service_id)
    for number in range(stated.messages * stated.is_requester):
        data = bytes([number]) * (number * 201 % 900)
        if number % 3 == 1:
            qp.send(data)
        elif number % 3 == 2 and stated.service == "RC":
            qp.read(len(data), HOST_MEMORY.address, HOST_MEMORY.r_key)
        else:
            qp.write(data, HOST_MEMORY.address, HOST_MEMORY.r_key)
    if change:
        change(qp)
    return host


class WithSma(Endpoint):
    """The model's endpoint, with a golden host as its user's logic."""

    def __init__(self, host):
        super().__init__(flow_control=True)
        self.host = host

    @property
    def deadline(self):
        return min(filter(None, (super().deadline, self.host.deadline)), default=None)

    def advance(self, now):
        super().advance(now)
        self.host.advance(now)

    def transmit(self):
        for body in iter(self.link_port.deliver, None):
            self.host.receive(Packet.seal(body))
        is_free = not any(self.link_port.sender.queues)
        is_active = self.port_info.port_state == PortState.ACTIVE
        if is_free and is_active and (packet := self.host.transmit()):
            self.send(packet[:-6])
        return super().transmit()

    def deliver(self):
        return None


def run_stage(stated, change=None, *names, seed=0, out=None):
    def factory():
        host = adapter(stated, change)
        return host if stated.is_roce or stated.lid else WithSma(host)

    config = Config(Path("ibgold.toml"), Device(), {}, Dut(), transport=stated)
    tests = plan([] if names else ["transport"], names, range(seed, seed + 1), has_transport=True)
    with tempfile.TemporaryDirectory() as folder:
        backend = PythonBackend(factory, "the device", Device())
        return verify_backend(backend, config, Job(tests), Path(out or folder))
