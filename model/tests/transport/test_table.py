"""The [transport] table, and which tests it brings into a run."""

import pytest

PYTHON = '[python]\nfactory = "roce_device:make"\n'
DEVICE = """
from ibgold.rdma import RdmaHost

def make():
    host = RdmaHost("192.0.2.2")
    host.register(4096, address=0x1000, r_key=7)
    host.create_qp(qpn=0x42).connect("192.0.2.1", 0x11)
    return host
"""
ROCE = """[transport]
link = "rocev2"
qpn = 0x42
operations = ["write", "read"]
memory = { address = 0x1000, size = 4096, r_key = 7 }
"""


def test_on_roce_only_the_stage_transport_runs(ibgold, saved):
    saved(DEVICE, "roce_device.py")
    saved(PYTHON + ROCE, "ibgold.toml")
    run = ibgold("verify", "--json", "--strict")
    assert (run.status, {each["stage"] for each in run.json["tests"]}) == (0, {"transport"})
    assert "is on RoCEv2" in ibgold("verify", "--stage", "discover").err
    assert ibgold("check", "ibgold-results/packets.pcap").status == 0


def test_without_the_table_the_stage_is_no_part_of_a_run(ibgold, saved):
    saved(PYTHON, "ibgold.toml")
    assert "transport" not in ibgold("verify", "--list").out
    assert "needs a [transport] table" in ibgold("verify", "--stage", "transport").err


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("", "transport.qpn or service_id must be given"),
        ("qpn = 5\nservice_id = 5", "and not both"),
        ("qpn = 5", "memory is missing"),
        ("qpn = 1", "qpn must be from 2"),
        ("qpn = 5\npsn = 0x1000000", "psn must be from 0 to 0xffffff"),
        ("qpn = 5\nmtu = 1500", "transport.mtu should be 256"),
        ('qpn = 5\nip = "fe80::1"', "ip must be an IPv4 address"),
        ('qpn = 5\nmac = "0200"', "mac must be such as"),
        ("qpn = 5\nconnects = true", "connects needs a service_id"),
        ('qpn = 5\nlid = 2\nlink = "rocev2"', "lid is for InfiniBand"),
        ('qpn = 5\nset_up = ["0x12"]', "its entry 1"),
        ("qpn = 5\nmemory = { size = 0 }", "transport.memory.size must be"),
        ("qpn = 5\nmemory = {}\nhost_memory = { size = 0x7000000000 }", "at most 256 MiB"),
        ("qp = 5", "did you mean 'transport.qpn'"),
    ],
)
def test_a_wrong_table_is_refused_in_one_line(ibgold, saved, keys, words):
    saved(f"{PYTHON}[transport]\n{keys}\n", "ibgold.toml")
    run = ibgold("verify")
    assert (run.status, words in run.err, run.err.count("\n")) == (2, True, 1), run.err
