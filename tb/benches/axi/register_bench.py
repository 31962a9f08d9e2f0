"""ib_axi_endpoint's registers and wires, through cocotbext-axi and the offsets in the C header."""

import itertools
import re

import cocotb
from cocotb.triggers import ClockCycles, gather
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from cocotbext.ib import LinkPartner
from ibgold import (
    BTH,
    LRH,
    GUIDInfo,
    LedInfo,
    NodeDescription,
    NodeInfo,
    Packet,
    PKeyTable,
    PortInfo,
    SLtoVLMappingTable,
    VLArbitrationTable,
    subn_get,
    subn_set,
)
from paths import ROOT

HEADER = (ROOT / "hdl/axi/ib_registers.h").read_text()
IB = {
    name: int(value, 0) for name, value in re.findall(r"#define IB_(\w+) ([\dxA-F]+)u?l?\n", HEADER)
}
GUID = 0x0102_0304_0506_0708
UNMAPPED = 0xFFC


class Cpu:
    def __init__(self, dut):
        self.axi = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.user_clk, dut.user_rst)
        self.clock = dut.user_clk

    async def read(self, name, field=None, words=None):
        answer = await self.axi.read(IB[name], 4 * (words or IB.get(f"{name}_WORDS", 1)))
        assert answer.resp == AxiResp.OKAY, name
        value = int.from_bytes(answer.data, "little")
        return (value & IB[f"{name}_{field}"]) >> IB[f"{name}_{field}_SHIFT"] if field else value

    async def write(self, name, value, wanted=AxiResp.OKAY):
        data = value.to_bytes(4 * IB.get(f"{name}_WORDS", 1), "little")
        assert (await self.axi.write(IB[name], data)).resp == wanted, name

    async def start(self):
        await self.write("NODE_GUID", GUID)
        await self.write("PORT_GUID", GUID + 1)
        await self.write("CONTROL", IB["CONTROL_IDENTITY_VALID"])
        await ClockCycles(self.clock, 40)


def data(p_key=0xFFFF):
    return Packet.build(LRH(dlid=2, slid=1), BTH(opcode=4, p_key=p_key, dest_qp=5), b"data")


@cocotb.test()
async def the_link_waits_for_its_identity_and_then_shows_it(dut):
    async with LinkPartner(dut) as link:
        cpu = Cpu(dut)
        assert (await cpu.read("ID"), await cpu.read("BUILD")) == (0x49424701, 0x0008_3520)
        assert await cpu.read("DESCRIPTION") == int.from_bytes(b"ibgold endpoint", "little")
        await link.wait(300)
        assert (await cpu.read("STATUS", "IN_RESET"), dut.link_enable.value) == (1, 0)
        assert (dut.streams_rst.value, dut.s_axis_user_tready.value) == (1, 0)

        more = {"system_image_guid": GUID + 2, "vendor_id": 0x313233, "device_id": 0x4142}
        more["revision"] = 0x51525354
        for name, value in more.items():
            await cpu.write(name.upper(), value)
        await cpu.write("DESCRIPTION", int.from_bytes(text := b"card 7 " * 9 + b"!", "little"))
        await cpu.write("CAPABILITIES", 1 << 16 | 1 << 1)
        await cpu.start()
        await cpu.write("NODE_GUID", 5, AxiResp.SLVERR)

        shown = (await link.request(subn_get(NodeInfo))).attribute(NodeInfo)
        assert shown == shown.replace(node_guid=GUID, port_guid=GUID + 1, **more)
        assert (await link.request(subn_get(NodeDescription))).smp.data == text
        mask = (await link.request(subn_get(PortInfo))).attribute(PortInfo).capability_mask
        assert (mask & (1 << 16 | 1 << 11 | 1 << 1), dut.link_enable.value) == (
            1 << 16 | 1 << 11,
            1,
        )


@cocotb.test()
async def what_the_manager_set_shows_in_the_registers_and_on_the_wires(dut):
    async with LinkPartner(dut) as link:
        await (cpu := Cpu(dut)).start()
        info = (await link.request(subn_get(PortInfo))).attribute(PortInfo)
        plain = {"lid": 0x1238, "lmc": 2, "master_sm_lid": 0x4321, "master_sm_sl": 9}
        plain |= {"subnet_timeout": 17, "neighbor_mtu": 3, "gid_prefix": 0xFEC0_1122_3344_5566}
        info = info.replace(port_state=0, port_physical_state=0, operational_vls=1, **plain)
        info = info.replace(vl_high_limit=77, link_width_enabled=1, link_down_default_state=1)
        info = info.replace(m_key_lease_period=600, m_key_protect_bits=1, overrun_errors=5)
        words = bytes(range(0x81, 0xC1))
        for attribute, modifier in (
            (PKeyTable.unpack(words), 0),
            (GUIDInfo.unpack(words), 0),
            (SLtoVLMappingTable.unpack(bytes.fromhex("0110100100010111").ljust(64, b"\0")), 0),
            (VLArbitrationTable.unpack(bytes([1, 7, 0, 9]).ljust(64, b"\0")), 1 << 16),
            (VLArbitrationTable.unpack(bytes([0, 3, 1, 4]).ljust(64, b"\0")), 3 << 16),
            (LedInfo(led_mask=1), 0),
            (info.replace(m_key=GUID), 0),
        ):
            await link.request(subn_set(attribute).edit(attribute_modifier=modifier))

        p_keys = sum(int.from_bytes(words[2 * n : 2 * n + 2]) << 16 * n for n in range(8))
        wanted = {
            "ADDRESS": 0x2_1238,
            "MANAGER": 0x1109_4321,
            "LINK": 0x1113_4D01,
            "PROTECTION": 0x0501_0258,
            "M_KEY": GUID,
            "GID_PREFIX": plain["gid_prefix"],
            "SL_TO_VL": 0x0110_1001_0001_0111,
            "LOW_ARBITRATION": 0x0009_0107,
            "HIGH_ARBITRATION": 0x0104_0003,
            "GUIDS": int.from_bytes(words[8:16]) << 64 | GUID + 1,
            "P_KEYS": p_keys,
        }
        assert {name: await cpu.read(name) for name in wanted} == wanted
        plain |= {"port_state": 2, "operational_vls": 1, "led": 1, "p_keys": p_keys}
        plain["sl_to_vl"] = wanted["SL_TO_VL"]
        assert {name: int(getattr(dut, name).value) for name in plain} == plain


@cocotb.test()
async def a_change_of_state_interrupts_and_a_drop_is_counted_by_its_reason(dut):
    async with LinkPartner(dut) as link:
        await (cpu := Cpu(dut)).start()
        assert await cpu.read("EVENTS", "LINK_STARTED") == 1
        await cpu.write("EVENTS", 0x1F)
        await cpu.write("INTERRUPT_ENABLE", IB["EVENTS_STATE_CHANGED"])
        assert (await cpu.read("EVENTS"), dut.irq.value) == (0, 0)
        await link.bring_up()
        assert (await cpu.read("STATUS", "PORT_STATE"), dut.irq.value) == (4, 1)
        await cpu.write("EVENTS", IB["EVENTS_STATE_CHANGED"])
        assert (dut.irq.value, await cpu.read("EVENTS")) == (0, IB["EVENTS_LID_CHANGED"])

        good = data()
        link.send(*[good[:-1] + bytes([good[-1] ^ 1])] * 3)
        await link.settle()
        link.send_with_credit(good[:-6], good[:-6])
        link.send_from_user(good[:-10])
        await link.drain()
        await link.wait(100)
        wanted = {"DROP_VCRC": 3, "DROP_ICRC": 0, "RX_DATA": 2, "REFUSE_LENGTH": 1}
        assert {name: await cpu.read(name) for name in wanted} == wanted
        assert await cpu.read("RX_SMP") == await cpu.read("TX_PACKETS") > 0
        assert (await cpu.read("EVENTS", "DROPPED"), dut.irq.value) == (1, 0)


@cocotb.test()
async def the_registers_outlive_a_reset_of_the_link(dut):
    async with LinkPartner(dut) as link:
        await (cpu := Cpu(dut)).start()
    for name in "rst", "LINK_DISABLE":
        await cpu.write("EVENTS", 0x1F)
        if name == "rst":
            dut.rst.value = 1
        else:
            await cpu.write("CONTROL", IB["CONTROL_IDENTITY_VALID"] | IB["CONTROL_LINK_DISABLE"])
        assert (await cpu.read("STATUS", "PORT_STATE"), dut.streams_rst.value) == (1, 1)
        assert (await cpu.read("NODE_GUID"), dut.link_enable.value) == (GUID, 0)
        dut.rst.value = 0
        await cpu.write("CONTROL", IB["CONTROL_IDENTITY_VALID"])
        await link.wait(20)
        assert (await cpu.read("STATUS", "PORT_STATE"), dut.streams_rst.value) == (2, 0)
        assert await cpu.read("EVENTS", "LINK_STARTED") == 1


@cocotb.test()
async def a_wrong_access_gives_slverr_and_changes_nothing(dut):
    async with LinkPartner(dut):
        cpu = Cpu(dut)
        for name in "ID", "STATUS", "ADDRESS", "RX_DATA", "MAILBOX", "LOW_ARBITRATION":
            await cpu.write(name, 1, AxiResp.SLVERR)
        for offset in UNMAPPED, IB["SMP_REQUEST"], IB["VIOLATION"]:
            assert (await cpu.axi.read(offset, 4)).resp == AxiResp.SLVERR
        assert (await cpu.axi.write(IB["CONTROL"], b"\1")).resp == AxiResp.SLVERR
        assert (await cpu.read("CONTROL"), await cpu.read("ADDRESS")) == (0, 0)


@cocotb.test()
async def reads_and_writes_at_once_with_stalls_on_every_channel(dut):
    async with LinkPartner(dut):
        cpu = Cpu(dut)
        reads, writes = cpu.axi.read_if, cpu.axi.write_if
        channels = reads.ar_channel, reads.r_channel
        channels += writes.aw_channel, writes.w_channel, writes.b_channel
        for stalls, channel in zip((2, 23, 5, 11, 29), channels, strict=True):
            channel.set_pause_generator(itertools.cycle([1] * stalls + [0]))
        text = int.from_bytes(bytes(range(64)))
        _, *ids = await gather(cpu.write("DESCRIPTION", text), *(cpu.read("ID") for _ in range(16)))
        assert (ids, await cpu.read("DESCRIPTION")) == ([0x49424701] * 16, text)
