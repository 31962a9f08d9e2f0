"""Questions to a device that are not tests, so nothing in its answers becomes a finding.

An optional feature counts as absent only if the device does well all that leads up
to it, and then shows no trace of it. In any doubt its tests run, and they name what is wrong.
"""

import contextlib
from collections.abc import AsyncIterator

from ibgold.dut.errors import Unsendable
from ibgold.dut.features import Feature
from ibgold.host.host import Host
from ibgold.host.sweep import BringUpError
from ibgold.mad.attributes import Capability, NodeInfo, PKeyTable, PortInfo, VLArbitrationTable
from ibgold.mad.counters import ClassPortInfo, PortCounters
from ibgold.mad.requests import perf_get, subn_get, subn_set
from ibgold.report.results import BringUp
from ibgold.suite.context import KEY, LID, TestContext, is_ok
from ibgold.suite.options import Option

_CLAIMS = {
    Option.TRAPS: Capability.TRAP,
    Option.TRAP_SUPPRESSION: Capability.MULTICAST_P_KEY_TRAP_SUPPRESSION,
    Option.SL_MAPPING: Capability.SL_MAPPING,
    Option.LED_INFO: Capability.LED_INFO,
}
_P_KEY = 0x8421


async def survey(t: TestContext) -> None:
    """Fills `t.absent`. Any failure just ends the survey."""
    with t.unjudged(), contextlib.suppress(AssertionError, Unsendable):
        await t.begin()
        async for option in _absent(t):
            t.absent.add(option)


async def ever_answers(t: TestContext) -> bool:
    """The first test of a run may have asked nothing but an unusual request."""
    if not t.has_answered and t.name != "get_node_info":
        with t.unjudged(), contextlib.suppress(AssertionError, Unsendable):
            await t.begin()
            await t.get(NodeInfo)
    return t.has_answered


async def try_bring_up(t: TestContext) -> BringUp:
    """Do what OpenSM does, and overlook all that OpenSM overlooks."""
    with t.unjudged():
        try:
            await t.begin()
            await t.bring_up(Host(lid=LID))
        except (BringUpError, AssertionError) as error:
            return BringUp(False, str(error).partition("\n")[0].rstrip("."))
    return BringUp(True)


async def _absent(t: TestContext) -> AsyncIterator[Option]:
    node, port = await t.get(NodeInfo), await t.get(PortInfo)
    for option, capability in _CLAIMS.items():
        if not port.capability_mask & capability:
            yield option
    if not port.guid_cap:
        yield Option.GUID_INFO
    if not await _has_arbitration(t, port):
        yield Option.ARBITRATION

    await t.set_port(lid=LID)
    if (await t.get(PortInfo)).lid != LID:
        return
    await t.send_request(subn_set(t.port_info_with(lmc=3)))
    if not (await t.get(PortInfo)).lmc:
        yield Option.LMC
    before = await t.get(PKeyTable)
    p_keys = (_P_KEY, 0xFFFF)[: node.partition_cap]
    await t.send_request(subn_set(PKeyTable(p_keys=p_keys)))
    if await t.get(PKeyTable) == before and 0xFFFF in before.p_keys:
        yield Option.PARTITIONS

    if t.has(Feature.LRH):
        await t.activate()
        t.expect_pma()
        if not any([await _serves(t, kind) for kind in (ClassPortInfo, PortCounters)]):
            yield Option.PMA

    await t.send_request(subn_set(t.port_info_with(m_key=KEY)))
    shown = (await t.request_ok(subn_get(PortInfo), m_key=KEY)).attribute(PortInfo)
    if not shown.m_key and await t.send_request(subn_set(t.port_info_with()), m_key=KEY + 1):
        yield Option.M_KEY


async def _has_arbitration(t: TestContext, port: PortInfo) -> bool:
    if not (port.vl_arbitration_low_cap or port.vl_arbitration_high_cap):
        return False
    # OpenSM does not ask a port with one VL for the table, and Linux's qib driver refuses it then.
    modifier = VLArbitrationTable.LOW | t.port_number
    return port.vl_cap > 1 or is_ok(await t.send_request(subn_get(VLArbitrationTable, modifier)))


async def _serves(t: TestContext, kind: type[ClassPortInfo | PortCounters]) -> bool:
    reply = await t.send_request(perf_get(kind, to_lid=LID, port=t.port_number))
    return is_ok(reply)
