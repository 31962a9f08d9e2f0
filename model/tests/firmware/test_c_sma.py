"""The reference SMA in C: how it compiles, and that it agrees with the model.

The two were written apart, from the same facts. Here both get the same random traffic, and every
byte of each reply and trap is compared.
"""

import contextlib
import dataclasses
import random
import shutil
import subprocess
from collections import Counter

import pytest

from ibgold import (
    BTH,
    DETH,
    GRH,
    LRH,
    SMP,
    Device,
    DirectedSMP,
    Drop,
    Endpoint,
    Method,
    Packet,
    PortInfo,
    PortState,
)
from ibgold.config.file import load_config
from ibgold.dut.backends.firmware.build import build_firmware
from ibgold.dut.backends.firmware.process import FirmwareProcess
from ibgold.mad.attributes import ATTRIBUTES
from ibgold.pytest_plugin import needs
from support.specimens import ROOT

C_SMA = ROOT / "tb/examples/c_sma"
WARNINGS = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Wshadow", "-Werror"]
RISC_V = "riscv64-unknown-elf-"
US, MS, SECOND = 10**3, 10**6, 10**9
KEYS = [0, 1, 1 << 56, 0x1122334455667788]
# Each is a model, and the macros that make the same device of the C.
DEVICES = {
    "default": (Device(description="ibgold C SMA"), {}),
    "two_ports": (
        Device(
            description="x" * 64,
            num_ports=2,
            port_guid=0x11223344_FFFFFFFF,
            system_image_guid=5 << 40,
            device_id=0x1234,
            revision=0x89ABCDEF,
            partition_cap=40,
            guid_cap=9,
            data_vls=8,
            mtu=1024,
        ),
        {
            "SMA_DESCRIPTION": f'"{"x" * 64}"',
            "SMA_NUM_PORTS": 2,
            "SMA_PORT_GUID": 0x11223344_FFFFFFFF,
            "SMA_SYSTEM_IMAGE_GUID": 5 << 40,
            "SMA_DEVICE_ID": 0x1234,
            "SMA_REVISION": 0x89ABCDEF,
            "SMA_PARTITION_CAP": 40,
            "SMA_GUID_CAP": 9,
            "SMA_VL_CAP": 4,
            "SMA_MTU_CAP": 3,
        },
    ),
    "smallest": (
        Device(description="", partition_cap=1, guid_cap=1, data_vls=1, mtu=256),
        {
            "SMA_DESCRIPTION": '""',
            "SMA_PARTITION_CAP": 1,
            "SMA_GUID_CAP": 1,
            "SMA_VL_CAP": 1,
            "SMA_MTU_CAP": 1,
        },
    ),
}
# Two functions have no hook, so here they are reached through `violation`.
SHIM = """
#include "sma.h"
void violation(int port, int trap, const uint8_t *packet, size_t size)
{
    if (trap == 144)
        sma_set_capabilities(port, sma_get(packet, SMA_FIELD(0, 32)));
    else if (trap == 0)
        sma_data_arrived(port);
    else
        sma_violation(port, trap, packet, size);
}
"""


def macros(name):
    return [f"-D{macro}={value}" for macro, value in DEVICES[name][1].items()]


@pytest.mark.parametrize("name", DEVICES)
def test_it_compiles_without_a_warning(name, tmp_path):
    command = ["cc", *WARNINGS, *macros(name), "-O2", "-c", C_SMA / "sma.c"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name", ["default", "two_ports"])
def test_it_fits_a_small_risc_v_core_and_needs_three_library_functions(name, tmp_path):
    needs(None if shutil.which(f"{RISC_V}gcc") else f"{RISC_V}gcc is not installed")

    def run(tool, *arguments):
        return subprocess.check_output([RISC_V + tool, *arguments], cwd=tmp_path, text=True)

    target = ["-march=rv32imc", "-mabi=ilp32", "-Os", "-ffreestanding"]
    run("gcc", *target, *WARNINGS, *macros(name), "-c", C_SMA / "sma.c")
    code_and_constants = int(run("size", "sma.o").splitlines()[1].split()[0])
    assert code_and_constants <= 6000
    assert run("nm", "-uj", "sma.o").split() == ["memcmp", "memcpy", "memset"]


class Pair:
    """The model and the C from power-up on, with a manager that is right most of the time."""

    def __init__(self, device, firmware, seed, seen):
        self.firmware, self.random, self.seen = firmware, random.Random(seed), seen
        self.now, self.history = 0, [f"seed {seed}"]
        self.ports = {1: Endpoint(device)}
        self.ports |= {n: self.ports[1].connect(n) for n in range(2, device.num_ports + 1)}
        self.tids = {}  # of each port's last trap: the model's, and the C's
        firmware.reset()
        for number in self.ports:
            firmware.link(number, True)

    def step(self):
        number = self.random.choice(list(self.ports))
        actions = {
            self.set_port_info: 30,
            self.other_request: 30,
            self.repress: 6,
            self.data_packet: 8,
            self.wait: 14,
            self.pull_cable: 1,
            self.claim_agents: 1,
        }
        self.random.choices(list(actions), list(actions.values()))[0](number)
        for each in self.ports:
            self.compare_traps(each)

    def usually(self, value, *others, odds=0.95):
        return value if self.random.random() < odds else self.random.choice(others)

    def bits(self, width):
        return self.random.choice([self.random.getrandbits(width), self.random.randrange(4)]) % (
            1 << width
        )

    def set_port_info(self, number):
        info, choose = self.ports[number].port_info, self.random.choice
        lids = (0, 0xBFFF, 0xC000, 0xFFFF, self.bits(16))
        step = info.port_state + 1 if info.port_state < PortState.ACTIVE else 0
        wanted = info.replace(
            lid=self.usually(info.lid or 0x20, *lids),
            master_sm_lid=self.usually(1, *lids),
            m_key=self.usually(info.m_key, *KEYS, odds=0.8),
            m_key_protect_bits=self.usually(info.m_key_protect_bits, 0, 1, 2, 3, odds=0.7),
            m_key_lease_period=choose([0, 1, 1, 2, 0xFFFF]),
            subnet_timeout=self.usually(choose([0, 8, 12]), 18, 31),
            port_state=self.usually(step, *range(6), 15, odds=0.88),
            port_physical_state=self.usually(0, 1, 2, 2, 4, 5, 15, self.usually(2, 3, odds=0.7)),
        )
        for name in self.random.sample(sorted(PortInfo.FIELDS), choose([0, 1, 3])):
            wanted = wanted.replace(**{name: self.bits(PortInfo.FIELDS[name].width)})
        data = self.usually(wanted.pack(), self.random.randbytes(64), odds=0.99)
        modifier = self.usually(0, 1, 2, 3, 1 << 31, 1 << 31 | 2, 0x101, odds=0.85)
        self.request(number, Method.SET, PortInfo.ID, modifier, data)

    def other_request(self, number):
        choose = self.random.choice
        method = self.usually(choose([1, 1, 2]), *range(9), 0x12, 0x81, 0x86, self.bits(8))
        attribute = self.usually(choose([*ATTRIBUTES, PortInfo.ID]), 2, 0x20, self.bits(16))
        if attribute == PortInfo.ID and method == Method.SET:
            method = Method.GET
        modifier = self.usually(0, 1, 2, 1 << 16, 2 << 16, 3 << 16, self.bits(32), odds=0.5)
        self.request(number, method, attribute, modifier, self.random.randbytes(64))

    def repress(self, number):
        tids = self.usually(self.tids.get(number), None, odds=0.8)
        attribute = self.usually(2, PortInfo.ID)
        self.request(number, Method.TRAP_REPRESS, attribute, 0, bytes(64), tids)

    def request(self, number, method, attribute, modifier, data, tids=None):
        model, rng = self.ports[number], self.random
        info = model.port_info
        tids = tids or [rng.getrandbits(64)] * 2
        # Each field that is not named below is random, and so are the reserved bytes.
        kind = rng.choice([SMP, DirectedSMP]) if info.lid else DirectedSMP
        smp = kind.unpack(noise := rng.randbytes(256)).replace(
            base_version=self.usually(1, 0, 2, odds=0.99),
            mgmt_class=self.usually(kind().mgmt_class, 0, 4, 0x82, odds=0.99),
            class_version=self.usually(1, 0, 2, odds=0.98),
            method=method,
            attribute_id=attribute,
            attribute_modifier=modifier,
            m_key=self.usually(info.m_key, *KEYS, odds=0.75),
            data=data,
        )
        dlid, slid = info.lid, rng.randrange(1, 0xC000)
        if kind is DirectedSMP:
            hops = self.usually(rng.randrange(1, 4), 0, 62, 63, 64, 255)
            smp = smp.replace(
                direction=self.usually(0, 1, odds=0.99),
                hop_count=hops,
                hop_pointer=self.usually(hops, 0, 1, hops + 1, hops + 1, hops + 2) % 256,
                dr_dlid=self.usually(0xFFFF, 0, info.lid),
            )
            dlid, slid = self.usually((0xFFFF, 0xFFFF), (dlid, slid))
        for_model, for_c = (
            mad[:18] + noise[18:20] + mad[20:36] + noise[36:64] + mad[64:]
            for mad in (smp.replace(tid=tid).pack() for tid in tids)
        )
        packet = Packet.build(LRH(vl=15, dlid=dlid, slid=slid), BTH(), for_model)
        outcome = model.receive(packet)
        if outcome.drop in (Drop.LINK_DOWN, Drop.DLID):
            return  # the link layer's work, which is not the firmware's
        self.history.append(f"port {number}: {packet}, {outcome.drop}")
        self.firmware.arrival(number, slid)
        self.compare(outcome.reply, self.firmware.handle(for_c))

        self.seen["requests"] += 1
        if reply := outcome.reply:
            self.seen[f"status {reply.smp.status:#x}"] += 1
            self.seen[f"state {model.port_info.port_state}"] += 1
            if reply.smp.status == 0:
                self.seen[f"{Method(method).name} {ATTRIBUTES[attribute].__name__}"] += 1
        else:
            self.seen[outcome.drop.name if outcome.drop else "repress"] += 1

    def data_packet(self, number):
        model, rng = self.ports[number], self.random
        lid = model.port_info.lid
        lrh = LRH(sl=self.bits(4), dlid=self.usually(lid, 0xC001, odds=0.6), slid=self.bits(16))
        opcode, qp = rng.choice([(0x64, 1), (0x64, 1), (0x64, 9), (0x65, 0xFFFFFF), (0x04, 7)])
        bth = BTH(opcode=opcode, dest_qp=qp, p_key=rng.choice([0xFFFF, self.bits(16)]))
        deth = DETH(q_key=self.bits(32), src_qp=self.bits(24)) if opcode != 0x04 else None
        payload = rng.randbytes(256 if qp == 1 else rng.choice([0, 16]))
        packet = Packet.build(lrh, bth, payload, deth=deth, grh=rng.choice([None, GRH()]))
        traps = {Drop.P_KEY: 257, Drop.Q_KEY: 258, None: 0}
        if (trap := traps.get(model.receive(packet).drop)) is not None:
            self.history.append(f"port {number}: violation {trap}, {packet}")
            self.firmware.violation(number, trap, packet)

    def wait(self, number):
        """Often until a timer of the model runs out, or until 1 ns before that."""
        model = self.ports[number]
        steps = [US, MS, 10 * MS, SECOND // 3, SECOND]
        if model.deadline is not None:
            steps += [model.deadline - self.now, max(model.deadline - self.now - 1, 0)] * 2
        self.now += self.random.choice(steps)
        before = model.port_info.m_key_protect_bits
        model.advance(self.now)
        self.firmware.tick(self.now)
        self.history.append(f"time {self.now}")
        self.seen["lease ran out"] += model.port_info.m_key_protect_bits != before

    def pull_cable(self, number):
        for up in (False, True):
            self.history.append(f"port {number}: link up is {up}")
            self.ports[number].set_link(up)
            self.firmware.link(number, up)
            for _ in range(self.random.randrange(3)):
                self.wait(number)
                for each in self.ports:
                    self.compare_traps(each)
                    self.request(each, Method.GET, PortInfo.ID, number, bytes(64))

    def claim_agents(self, number):
        mask = self.random.getrandbits(32) & 0x190000
        self.history.append(f"port {number}: capabilities {mask:#x}")
        self.ports[number].set_capabilities(mask)
        self.firmware.violation(number, 144, mask.to_bytes(4))

    def compare_traps(self, number):
        """Each chooses its own TIDs, but the two must agree on whether a trap is a new one."""
        trap, from_c = self.ports[number].transmit(), self.firmware.trap(number)
        if trap and from_c:
            tids, last = (trap.smp.tid, SMP.unpack(from_c).tid), self.tids.get(number, (0, 0))
            assert (tids[0] == last[0]) == (tids[1] == last[1]), self.story()
            self.tids[number] = tids
            self.history.append(f"port {number} sends {trap}")
            self.seen["resent" if tids == last else f"trap {int.from_bytes(from_c[68:70])}"] += 1
            from_c = from_c[:8] + trap.payload[8:16] + from_c[16:]
        self.compare(trap, from_c)

    def compare(self, packet, from_c):
        expected = packet and packet.payload
        if from_c != expected:
            pairs = enumerate(zip(expected or b"", from_c or b"", strict=False))
            bytes_ = [f"byte {at}: model {a:02X}, C {b:02X}" for at, (a, b) in pairs if a != b]
            summary = bytes_[:8] or f"only the {'model' if expected else 'C'} sends"
            pytest.fail(f"{summary}\n{self.story()}")

    def story(self):
        return "\n".join([self.history[0], *self.history[1:][-8:]])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Compares the two on so many requests, and counts what happened."""
    folder = tmp_path_factory.mktemp("c_sma")
    (folder / "shim.c").write_text(SHIM)

    def run(name, requests):
        device, defines = DEVICES[name]
        config = load_config(C_SMA / "ibgold.toml")
        table = dataclasses.replace(
            config.software,
            sources=("sma.c", str(folder / "shim.c")),
            includes=(".",),
            defines=defines,
            violation="violation",
        )
        program = build_firmware(dataclasses.replace(config, software=table), folder)
        seen = Counter()
        while seen["requests"] < requests:
            seen["power-ups"] += 1
            with contextlib.closing(FirmwareProcess(program, folder / "log")) as firmware:
                pair = Pair(device, firmware, f"{name} {seen['power-ups']}", seen)
                for _ in range(400):
                    pair.step()
        assert (folder / "log").read_text() == ""
        return seen

    return run


@pytest.mark.parametrize(
    ("name", "requests"),
    [
        ("default", 2000),
        ("two_ports", 2000),
        pytest.param("default", 100_000, marks=pytest.mark.long),
        pytest.param("two_ports", 40_000, marks=pytest.mark.long),
        pytest.param("smallest", 10_000, marks=pytest.mark.long),
    ],
)
def test_it_agrees_with_the_model(run, name, requests):
    seen = run(name, requests)
    served = {kind.__name__ for kind in ATTRIBUTES.values()}
    served -= {"VLArbitrationTable"} if name == "smallest" else set()
    wanted = {
        *(f"GET {each}" for each in served),
        *(f"SET {each}" for each in served - {"NodeInfo", "NodeDescription"}),
        *(f"status {status:#x}" for status in (0, 0x04, 0x08, 0x0C, 0x1C)),
        *(f"state {state}" for state in (1, 2, 3, 4)),
        *(f"trap {number}" for number in (144, 256, 257, 258)),
        *("resent", "repress", "lease ran out", "M_KEY", "ROUTE", "METHOD", "NOT_SMP"),
    }
    assert wanted - set(+seen) == set()
