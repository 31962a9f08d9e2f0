"""A constrained-random sequence for each stage.

Each step draws from a generator of its own, so any subset of a sequence can be played again.
"""

from collections.abc import Awaitable, Callable

from ibgold.dut.features import Feature
from ibgold.mad.attributes import (
    ATTRIBUTES,
    GUIDInfo,
    LedInfo,
    NodeInfo,
    PKeyTable,
    PortInfo,
    SLtoVLMappingTable,
    VLArbitrationTable,
)
from ibgold.mad.requests import subn_get, subn_set
from ibgold.suite import corrupt, data_path
from ibgold.suite.context import TestContext
from ibgold.suite.options import Option
from ibgold.suite.registry import test
from ibgold.suite.stages.configure import invalid_fields, random_table, valid_fields
from ibgold.suite.stages.discover import GET
from ibgold.suite.stages.protect import query
from ibgold.wire.headers import GRH, UNICAST_LIDS

LENGTH = 40
_OPTIONAL = {
    PKeyTable: Option.PARTITIONS,
    VLArbitrationTable: Option.ARBITRATION,
    SLtoVLMappingTable: Option.SL_MAPPING,
    GUIDInfo: Option.GUID_INFO,
    LedInfo: Option.LED_INFO,
}


async def play(t: TestContext, name: str, step: Callable[[TestContext], Awaitable[None]]) -> None:
    """Plays `t.steps`, and leaves in it those that were begun."""
    wanted, t.steps = t.steps or list(range(LENGTH)), []
    for number in wanted:
        t.steps.append(number)
        t.random.seed(f"{t.seed} {name} {number}")
        t.seed_streams(number)
        await step(t)


def throttle(t: TestContext) -> None:
    for stream in (*t.backend.sources, *t.backend.sinks):
        stream.throttle(t.random.choice([0, 0, 0.1, 0.4]))


async def _discover_step(t: TestContext) -> None:
    rng = t.random
    throttle(t)
    fields = corrupt.route(rng.choice([1, 1, 2, rng.randint(1, 63)]), rng)
    get = t.with_tid_and_key(GET, tid=rng.getrandbits(64), p_key=rng.getrandbits(16), **fields)
    if rng.random() < 0.4:
        await t.request_ok(get, tid=rng.getrandbits(64))
        return
    corruptions = [*corrupt.BAD_MAD, *corrupt.NO_REQUEST[:2], *corrupt.BAD_ROUTE[3:]]
    if t.has(Feature.CRCS):
        corruptions += corrupt.BAD_LENGTH if t.has(Feature.PACKET_END) else []
        corruptions += [*corrupt.NOT_SMP, *corrupt.BAD_VERSION]
        corruptions += [
            corrupt.flipped(rng.randrange(len(get)), new_vcrc=new) for new in (False, True) * 3
        ]
    await t.drops(rng.choice(corruptions)(get))


async def _configure_step(t: TestContext) -> None:
    rng, port = t.random, t.info
    kind, action = rng.choice(list(ATTRIBUTES.values())), rng.random()
    modifier = rng.choice([1, 3]) << 16 if kind is VLArbitrationTable else 0
    if kind in _OPTIONAL and not t.has(_OPTIONAL[kind]):
        kind, modifier = NodeInfo, 0
    if action < 0.3:
        lid = port.lid if port.lid in UNICAST_LIDS else None
        await t.send_request(subn_get(kind, modifier, to_lid=rng.choice([None, lid])))
    elif action < 0.5 and kind is not PortInfo:
        await t.send_request(subn_set(random_table(kind, port, rng), modifier))
    elif action < 0.7:
        # The MTU and the VLs change only with the link taken down, so they are left alone.
        fields = valid_fields(t)
        await t.set_port(**fields | {"neighbor_mtu": port.neighbor_mtu, "operational_vls": 0})
    elif action < 0.8:
        before = t.port_info_with()
        await t.try_port(**rng.choice(list(invalid_fields(port))))
        await t.set(before)
    else:
        await t.try_port(port_state=rng.choice([2, 3, 4, min(port.port_state + 1, 4)]))


async def _protect_step(t: TestContext) -> None:
    rng, action = t.random, t.random.random()
    key = t.info.m_key ^ rng.choice([0, 1 << rng.randrange(64)])
    if action < 0.2:
        new_key = rng.choice([0, rng.getrandbits(64), rng.getrandbits(64)])
        await t.set_port(m_key=new_key, m_key_protect_bits=rng.randrange(4))
    elif action < 0.45:
        await t.send_request(subn_get(rng.choice([NodeInfo, PortInfo, PKeyTable])), m_key=key)
    elif action < 0.6:
        await t.send_request(subn_set(t.port_info_with(gid_prefix=rng.getrandbits(64))), m_key=key)
    elif action < 0.7:
        await t.set_p_keys(*rng.sample([0x8001, 0x0002, 0x7FFF, 0x8003, 0], 3))
    elif t.has(Feature.KEY_VIOLATIONS) and t.has(Option.PMA):
        await t.send_request(
            query(t), p_key=rng.choice([0, 0x8000]) | rng.choice([1, 2, 3, 0x7FFF])
        )
    await t.get(PortInfo)


async def _traffic_step(t: TestContext) -> None:
    rng = t.random
    throttle(t)

    def shape() -> tuple[int, GRH | None]:
        return rng.randint(0, rng.choice([40, 256])), rng.choice([None, None, GRH()])

    count = rng.randint(1, 4)
    ins = [data_path.inbound(t, *shape(), sl=rng.randrange(16)) for _ in range(count)]
    outs = [data_path.outbound(t, *shape(), sl=rng.randrange(16)) for _ in range(count)]

    async def ask_the_agents() -> None:
        requests = [GET, query(t)] if t.has(Option.PMA) else [GET]
        for _ in range(rng.randrange(4)):
            await t.wait(rng.randint(1, 40))
            t.send(t.with_tid_and_key(rng.choice(requests), tid=rng.getrandbits(64)))

    outs = outs if t.has(Feature.USER_IN) else []
    await data_path.transfer_and_compare(t, ins, outs, meanwhile=ask_the_agents)


@test("discover")
async def random_discovery(t: TestContext) -> None:
    await play(t, "discover", _discover_step)


@test("configure")
async def random_configuration(t: TestContext) -> None:
    await t.learn()
    await play(t, "configure", _configure_step)


@test("protect", Option.M_KEY)
async def random_keys(t: TestContext) -> None:
    await t.activate()
    await play(t, "protect", _protect_step)


@test("traffic", Feature.LRH)
async def random_traffic(t: TestContext) -> None:
    await data_path.activate(t)
    if t.has(Option.PMA):
        t.expect_pma()
    await play(t, "traffic", _traffic_step)
