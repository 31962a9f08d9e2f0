"""Runs the suite on a Python device, and makes devices that are wrong in one way."""

import tempfile
from pathlib import Path

from ibgold import Device, Endpoint, Packet
from ibgold.config.dut import Dut
from ibgold.config.file import Config
from ibgold.dut.backends.python import PythonBackend
from ibgold.suite.plan import Job, plan
from ibgold.suite.software import verify_backend


def run_suite(factory, *names, stages=(), device=Device(), attach="link", seed=0, **job):
    config = Config(Path("ibgold.toml"), device, {}, Dut())
    tests = plan(stages, names, range(seed, seed + 1), is_software=True)
    backend = PythonBackend(factory, "the device", device, attach=attach)
    with tempfile.TemporaryDirectory() as out:
        return verify_backend(backend, config, Job(tests, **job), Path(out))


def names(verdict, outcome):
    return {result.name for result in verdict.having(outcome)}


def findings(verdict):
    """One for each cause, the gravest first."""
    return [located.finding for located, _ in verdict.causes()]


def changed(request=lambda packet: packet, reply=lambda packet, asked: packet):
    """The model, with each request and reply passed through a function. None loses the packet."""

    class Changed(Endpoint):
        def dispatch(self, packet):
            given = request(packet)
            result = super().dispatch(given) if given else None
            return reply(result, packet) if isinstance(result, Packet) else result

    return Changed


def on(name, **fields):
    """A function for `changed` that edits the packets with this name, such as "Set(PortInfo)"."""
    return lambda packet, *_: packet.edit(**fields) if str(packet) == name else packet
