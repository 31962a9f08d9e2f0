"""The checker's quick paths and caches change no finding."""

import io
import random
from dataclasses import replace

import pytest

from ibgold import (
    GRH,
    Device,
    GUIDInfo,
    LedInfo,
    LinkPacket,
    NodeDescription,
    NodeInfo,
    Packet,
    PKeyTable,
    PortCounters,
    PortInfo,
    subn_get,
    subn_set,
)
from ibgold.capture.pcap.pcap import read_pcap
from ibgold.capture.pcap.writer import PcapWriter
from ibgold.check.offline.checker import CaptureChecker
from ibgold.mad.requests import perf_get
from support.lab import Lab
from support.specimens import data_packet

GETS = [subn_get(kind) for kind in (NodeInfo, NodeDescription, PKeyTable, GUIDInfo, LedInfo)]
GETS += [subn_get(PortInfo), subn_get(PortInfo, to_lid=2)] * 3 + [perf_get(PortCounters, to_lid=2)]


def capture(seed):
    """Mostly the same requests again and again. Some packets are damaged, changed or lost."""
    rng, lab = random.Random(seed), Lab()
    steps = [
        *[lambda: lab.ask(rng.choice(GETS))] * 12,
        lambda: lab.ask(subn_set(LedInfo(led_mask=rng.getrandbits(1)))),
        lambda: lab.set_port(
            **rng.choice([{"subnet_timeout": 9}, {"port_state": 1}, {"m_key": 7}])
        ),
        lambda: lab.send(data_packet(rng.randbytes(9), grh=rng.choice([None, GRH()]))),
        lambda: lab.send(LinkPacket.build(fccl=rng.randrange(9)), rng.getrandbits(1)),
    ]
    for _ in range(80):
        rng.choice(steps)()
    records = []
    for record in lab.records:
        data, fate = bytearray(record.data), rng.random()
        if fate < 0.1:
            data[rng.randrange(min(len(data), 160))] ^= 1 << rng.randrange(8)
        if fate < 0.08 and not record.link_packet:
            data = Packet.seal(bytes(data[:-6]))
        if fate < 0.98:
            records.append(replace(record, data=bytes(data)))
    return records


def verdict(records, **options):
    (checker := CaptureChecker(**options)).follow(records)
    findings = [(record.number, each) for record, each in checker.findings]
    return checker.packets, checker.progress, checker.reasons, findings


@pytest.mark.parametrize("seed", range(60))
def test_the_findings_are_the_same_without_them(seed, monkeypatch):
    records, device = capture(seed), Device() if seed % 2 else None
    quick = verdict(records, device=device)
    monkeypatch.setattr("ibgold.check.offline.transitions._shows_nothing_new", lambda *_: False)
    assert quick == verdict(records, device=device, fast=False)
    assert quick[-1]


@pytest.mark.parametrize("buffer_size", [100, 1000, 1 << 16])
def test_a_pcap_gives_the_same_records_from_its_buffer(buffer_size):
    rng, writer = random.Random(0), PcapWriter(file := io.BytesIO())
    for record in capture(0) * 3:
        writer.add(replace(record, bad=rng.random() < 0.01, after_gap=rng.random() < 0.01))
    content = file.getvalue()[:-5]
    buffered = io.BufferedReader(io.BytesIO(content), buffer_size)
    assert list(read_pcap(buffered, "f")) == list(read_pcap(io.BytesIO(content), "f"))
