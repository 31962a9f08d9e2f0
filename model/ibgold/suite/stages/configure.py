"""Stage `configure`: the other attributes, Set, LID routing, status codes and tables."""

import itertools
import random
from collections.abc import Iterator
from typing import Any

from ibgold.check.sma import rules
from ibgold.check.sma.attributes import READ_ONLY, writable
from ibgold.check.sma.reply import entries_in
from ibgold.dut.features import Feature
from ibgold.host.host import Host
from ibgold.host.sweep import BringUpError
from ibgold.mad.attributes import (
    SM_INFO,
    Attribute,
    Capability,
    GUIDInfo,
    LedInfo,
    NodeDescription,
    NodeInfo,
    PhysicalState,
    PKeyTable,
    PortInfo,
    SLtoVLMappingTable,
    VLArbitrationTable,
)
from ibgold.mad.datagram import Status
from ibgold.mad.requests import SM_LID, subn_get, subn_set
from ibgold.suite.context import LID, TestContext, is_ok
from ibgold.suite.options import Option
from ibgold.suite.patterns import complementary
from ibgold.suite.registry import test
from ibgold.wire.headers import UNICAST_LIDS


def valid_fields(t: TestContext) -> dict[str, Any]:
    """A value that every port must take, for each field but the keys."""
    port, rng = t.info, t.random
    lmc = rng.randrange(8) if t.has(Option.LMC) else 0
    values = {name: rng.getrandbits(PortInfo.FIELDS[name].width) for name in writable(port)} | {
        "lid": rng.randrange(1, 0xC000 >> 7) << 7 | rng.randrange(128) >> lmc << lmc,
        "lmc": lmc,
        "master_sm_lid": rng.randrange(1, 0xC000),
        "neighbor_mtu": rng.randint(1, max(port.mtu_cap, 1)),
        "operational_vls": rng.randint(0, port.vl_cap),
        "link_width_enabled": rng.choice([0, 255, port.link_width_active]),
        "link_speed_enabled": rng.choice([0, 15, port.link_speed_active]),
        "link_down_default_state": rng.choice([0, PhysicalState.POLLING]),
    }
    left_alone = ("m_key", *t.backend.fixed_fields)
    return {name: value for name, value in values.items() if not name.startswith(left_alone)}


def invalid_fields(port: PortInfo) -> Iterator[dict[str, int]]:
    yield from ({name: lid} for name in ("lid", "master_sm_lid") for lid in (0, 0xC000))
    yield from ({"neighbor_mtu": mtu} for mtu in (0, port.mtu_cap + 1))
    yield {"operational_vls": port.vl_cap + 1}
    yield {"link_width_enabled": 0x40}
    yield {"link_speed_enabled": 8}
    yield {"link_down_default_state": 3}
    yield {"port_physical_state": PhysicalState.LINK_UP}


def random_table(kind: type[Attribute], port: PortInfo, rng: random.Random) -> Attribute:
    vls = range(min(1 << max(port.operational_vls, 1) - 1, 15))
    if kind is SLtoVLMappingTable:
        return SLtoVLMappingTable(vls=tuple(rng.choices([*vls, 15], k=16)))
    if kind is VLArbitrationTable:
        entries = (rng.choice(vls) << 8 | rng.randrange(256) for _ in range(32))
        return VLArbitrationTable(entries=tuple(entries))
    return kind.unpack(rng.randbytes(kind.SIZE))


async def holds_each_block(t: TestContext, kind: type[Attribute], modifiers: list[int]) -> None:
    """Every block is written before any is read, which shows two that share their storage."""
    is_written = False
    for _ in range(4):
        await t.wait(t.random.randint(1, 4))  # so that the replies fall on other clocks
        for modifier in modifiers:
            table = random_table(kind, t.info, t.random)
            is_written |= is_ok(await t.send_request(subn_set(table, modifier)))
        for modifier in modifiers:
            await t.send_request(subn_get(kind, modifier))
    t.skip_unless(is_written, f"it refuses every Set({kind.TITLE})")


def blocks_of(t: TestContext, kind: type[Attribute]) -> list[int]:
    """Those that exist, and the first that does not."""
    held = itertools.takewhile(
        lambda block: entries_in(kind.ID, block, t.port_model), itertools.count()
    )
    return list(range(len(list(held)) + 1))


@test("configure", Feature.RESET)
async def port_starts_in_init(t: TestContext) -> None:
    await t.learn()
    await t.get(PortInfo, t.node.local_port_num)
    # Only the cabled port is tested, but a manager can read the others through it.
    if others := [n for n in range(1, t.node.num_ports + 1) if n != t.port_number][:4]:
        for number in others:
            await t.get(PortInfo, number)
        await t.get(PortInfo)


@test("configure", Feature.RESET)
async def opensm_brings_the_port_to_active(t: TestContext) -> None:
    try:
        await t.bring_up(Host(lid=LID))
    except BringUpError as error:
        t.stop(rules.PORT_STATE, f"Bring-up stopped: {error}.")
    if (await t.get(PortInfo)).capability_mask & Capability.IS_SM:
        await t.send_request(subn_get(NodeInfo), attribute_id=SM_INFO)


@test("configure", Feature.RESET)
async def identity_outlives_sets_and_a_reset(t: TestContext) -> None:
    for _ in range(2):
        for kind in (NodeInfo, NodeDescription):
            await t.get(kind)
            await t.send_request(subn_set(kind.unpack(b"\x33" * kind.SIZE)))
            await t.get(kind)
        await t.begin()


@test("configure")
async def port_info_reads_back(t: TestContext) -> None:
    await t.learn()
    for _ in range(6):
        await t.set_port(**valid_fields(t))
        await t.get(PortInfo)


@test("configure")
async def error_thresholds_read_back(t: TestContext) -> None:
    await t.learn()
    for fields in complementary(t.random, local_phy_errors=4, overrun_errors=4):
        await t.set_port(**fields)
        reply = await t.request_ok(subn_get(PortInfo))
        harmless = "OpenSM writes this field, and works without it."
        for name, value in fields.items():
            t.expect_field(reply, PortInfo, name, [value], rules.READ_BACK, only_warn=harmless)


@test("configure")
async def read_only_fields_are_ignored(t: TestContext) -> None:
    port = await t.learn()
    names = (*READ_ONLY, "capability_mask")
    await t.set_port(**{n: getattr(port, n) ^ (1 << PortInfo.FIELDS[n].width) - 1 for n in names})
    await t.get(PortInfo)


@test("configure")
async def a_bad_field_is_refused(t: TestContext) -> None:
    await t.learn()
    await t.set_port()
    for bad in (
        it for it in invalid_fields(t.info) if it.keys().isdisjoint(t.backend.fixed_fields)
    ):
        before = t.port_info_with()
        reply = await t.send_request(
            subn_set(t.port_info_with(gid_prefix=t.random.getrandbits(64), **bad))
        )
        if reply and reply.smp and is_ok(reply):
            [(name, value)] = bad.items()
            more = f"The Set had {PortInfo.FIELDS[name].label} {PortInfo.FIELDS[name].text(value)}."
            t.expect_field(
                reply, type(reply.smp), "status", [Status.INVALID_FIELD], rules.LENIENT, more
            )
        await t.shake_hands(await t.port_is_back())
        await t.set(before)


@test("configure")
async def smps_arrive_by_lid(t: TestContext) -> None:
    await t.learn()
    await t.set_port()
    await t.request_ok(subn_get(PortInfo, to_lid=LID), slid=0x1234)
    await t.request_ok(subn_set(t.port_info_with(gid_prefix=7), to_lid=LID))
    # A route that starts as a directed one, and whose last part goes by LID.
    await t.request_ok(subn_get(NodeInfo), hop_pointer=2, dr_dlid=LID, dlid=LID, slid=SM_LID)


@test("configure", Feature.LRH)
async def only_the_ports_own_lids_are_heard(t: TestContext) -> None:
    await t.learn()
    for lmc in (0, 3):
        if lmc:
            t.needs(Option.LMC)
        await t.set_port(lmc=lmc)
        for dlid in (LID, LID + (1 << lmc) - 1):
            await t.request_ok(subn_get(NodeInfo, to_lid=dlid))
        others = LID - 1, LID + (1 << lmc), LID | 0x4000, 0xC000, 0xFFFF
        await t.drops(*(t.with_tid_and_key(subn_get(NodeInfo, to_lid=dlid)) for dlid in others))


@test("configure")
async def every_bit_of_the_lid_counts(t: TestContext) -> None:
    await t.learn()
    for bit in range(16):
        lid = 1 << bit
        await t.set_port(lid=lid, master_sm_lid=lid)
        await t.request_ok(subn_get(NodeInfo, to_lid=lid), slid=t.random.choice(UNICAST_LIDS))
        if t.has(Feature.LRH):
            other = lid | 1 << (bit + 5) % 16
            t.send(t.with_tid_and_key(subn_get(NodeInfo, to_lid=other)))


@test("configure")
async def what_is_not_served_is_refused(t: TestContext) -> None:
    await t.learn()
    await t.set_port()  # a device that refuses every Set would show nothing below
    ports = t.node.num_ports
    for attribute_id in (0x0012, 0x00FF, *(NodeInfo.ID | 1 << bit for bit in range(6, 15)), 0x8015):
        if not await t.send_request(subn_get(NodeInfo), attribute_id=attribute_id):
            break  # one finding is enough for a device that ignores unknown attributes
    for fields in ({"class_version": 2}, {"method": 0x10}, {"method": 0x41}):
        await t.send_request(subn_get(NodeInfo), **fields)
    for modifier in (ports + 1, 0x101):
        await t.send_request(subn_get(PortInfo, modifier))
        await t.send_request(subn_set(t.port_info_with(gid_prefix=9), modifier))
    await t.send_request(subn_get(PortInfo, t.random.getrandbits(31) | 1 << 8))
    await t.get(PortInfo)


@test("configure", is_for_a_board=True)
async def every_attribute_can_be_read_twice(t: TestContext) -> None:
    port = await t.learn()
    tables: dict[type[Attribute], list[int]] = {
        NodeDescription: [0],
        PortInfo: [0, t.port_number],
        PKeyTable: blocks_of(t, PKeyTable)[:-1],
        GUIDInfo: blocks_of(t, GUIDInfo)[:-1],
        SLtoVLMappingTable: [0] * t.has(Option.SL_MAPPING),
        VLArbitrationTable: [n << 16 | t.port_number for n in (1, 3) if port.vl_cap > 1],
        LedInfo: [0] * t.has(Option.LED_INFO),
    }
    for kind, modifiers in [*tables.items()] * 2:
        for modifier in modifiers:
            await t.send_request(subn_get(kind, modifier))


@test("configure", is_for_a_board=True)
async def a_get_of_what_is_not_there_is_refused(t: TestContext) -> None:
    await t.learn()
    for attribute_id in (0x0012, 0x00FF):
        if not await t.send_request(subn_get(NodeInfo), attribute_id=attribute_id):
            break
    await t.send_request(subn_get(PortInfo, t.node.num_ports + 1))
    await t.send_request(subn_get(PKeyTable, blocks_of(t, PKeyTable)[-1]))
    await t.get(PortInfo)


@test("configure", Option.PARTITIONS)
async def p_key_table_reads_back(t: TestContext) -> None:
    await t.learn()
    await holds_each_block(t, PKeyTable, blocks_of(t, PKeyTable))


@test("configure", Option.GUID_INFO)
async def guid_info_reads_back(t: TestContext) -> None:
    await t.learn()
    await t.get(GUIDInfo)
    await holds_each_block(t, GUIDInfo, blocks_of(t, GUIDInfo))


@test("configure", Option.SL_MAPPING)
async def sl_to_vl_table_reads_back(t: TestContext) -> None:
    await t.learn()
    await holds_each_block(t, SLtoVLMappingTable, [0])


@test("configure", Option.ARBITRATION)
async def arbitration_tables_read_back(t: TestContext) -> None:
    await t.learn()
    modifiers = [block << 16 | t.port_number for block in range(1, 5)]
    await holds_each_block(t, VLArbitrationTable, modifiers)


@test("configure", Option.LED_INFO)
async def led_info_reads_back(t: TestContext) -> None:
    await t.learn()
    for lit in (1, 0):
        await t.set(LedInfo(led_mask=lit))
        await t.get(LedInfo)
