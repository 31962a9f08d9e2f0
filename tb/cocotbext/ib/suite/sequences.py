"""A constrained-random sequence for each stage.

Each step draws from a generator of its own, so any subset of a sequence can be played again.
"""

from collections.abc import Awaitable, Callable

from cocotbext.ib.suite import cargo, faults
from cocotbext.ib.suite.configure import invalid_fields, random_table, valid_fields
from cocotbext.ib.suite.discover import GET
from cocotbext.ib.suite.protect import QUERY
from cocotbext.ib.suite.trial import TestContext, test
from ibgold.mad.attributes import ATTRIBUTES, NodeInfo, PKeyTable, PortInfo, VLArbitrationTable
from ibgold.mad.requests import subn_get, subn_set
from ibgold.wire.headers import GRH

LENGTH = 40


async def play(t: TestContext, name: str, step: Callable[[TestContext], Awaitable[None]]) -> None:
    """Plays `t.steps`, and leaves in it those that were begun."""
    wanted, t.steps = t.steps or list(range(LENGTH)), []
    for number in wanted:
        t.steps.append(number)
        t.random.seed(f"{t.seed} {name} {number}")
        await step(t)


def hinder(t: TestContext) -> None:
    for stream in (*t.pins.sources, *t.pins.sinks):
        stream.hinder(t.random.choice([0, 0, 0.1, 0.4]))


async def _discover_step(t: TestContext) -> None:
    chance = t.random
    hinder(t)
    fields = faults.route(chance.choice([1, 1, 2, chance.randint(1, 63)]), chance)
    get = t.stamped(GET, tid=chance.getrandbits(64), p_key=chance.getrandbits(16), **fields)
    if chance.random() < 0.4:
        await t.ask(get, tid=chance.getrandbits(64))
        return
    spoilers = [*faults.BAD_MAD, *faults.NO_REQUEST[:2], *faults.BAD_ROUTE[3:]]
    if t.ports.attach == "link":
        spoilers += [*faults.BAD_LENGTH, *faults.NOT_SMP, *faults.BAD_VERSION]
        spoilers += [
            faults.flipped(chance.randrange(len(get)), new_vcrc=new) for new in (False, True) * 3
        ]
    await t.drops(chance.choice(spoilers)(get))


async def _configure_step(t: TestContext) -> None:
    chance, port = t.random, t.info
    kind, action = chance.choice(list(ATTRIBUTES.values())), chance.random()
    modifier = chance.choice([1, 3]) << 16 if kind is VLArbitrationTable else 0
    if action < 0.3:
        await t.offer(subn_get(kind, modifier, to_lid=chance.choice([None, port.lid or None])))
    elif action < 0.5 and kind is not PortInfo:
        await t.offer(subn_set(random_table(kind, port, chance), modifier))
    elif action < 0.7:
        # The MTU and the VLs change only with the link taken down, so they are left alone.
        fields = valid_fields(port, chance)
        await t.set_port(**fields | {"neighbor_mtu": port.neighbor_mtu, "operational_vls": 0})
    elif action < 0.8:
        before = t.wanted()
        await t.try_port(**chance.choice(list(invalid_fields(port))))
        await t.set(before)
    else:
        await t.try_port(port_state=chance.choice([2, 3, 4, min(port.port_state + 1, 4)]))


async def _protect_step(t: TestContext) -> None:
    chance, action = t.random, t.random.random()
    key = t.info.m_key ^ chance.choice([0, 1 << chance.randrange(64)])
    if action < 0.2:
        new_key = chance.choice([0, chance.getrandbits(64), chance.getrandbits(64)])
        await t.set_port(m_key=new_key, m_key_protect_bits=chance.randrange(4))
    elif action < 0.45:
        await t.offer(subn_get(chance.choice([NodeInfo, PortInfo, PKeyTable])), m_key=key)
    elif action < 0.6:
        await t.offer(subn_set(t.wanted(gid_prefix=chance.getrandbits(64))), m_key=key)
    elif action < 0.7:
        await t.set_p_keys(*chance.sample([0x8001, 0x0002, 0x7FFF, 0x8003, 0], 3))
    elif t.ports.attach != "mad":
        await t.offer(QUERY, p_key=chance.choice([0, 0x8000]) | chance.choice([1, 2, 3, 0x7FFF]))
    await t.get(PortInfo)


async def _traffic_step(t: TestContext) -> None:
    chance = t.random
    hinder(t)

    def shape() -> tuple[int, GRH | None]:
        return chance.randint(0, chance.choice([40, 256])), chance.choice([None, None, GRH()])

    count = chance.randint(1, 4)
    ins = [cargo.inbound(t, *shape(), sl=chance.randrange(16)) for _ in range(count)]
    outs = [cargo.outbound(t, *shape(), sl=chance.randrange(16)) for _ in range(count)]
    await cargo.carry(t, ins, outs if "user_in" in t.ports.streams() else [])


@test("discover")
async def random_discovery(t: TestContext) -> None:
    await play(t, "discover", _discover_step)


@test("configure")
async def random_configuration(t: TestContext) -> None:
    await t.learn()
    await play(t, "configure", _configure_step)


@test("protect")
async def random_keys(t: TestContext) -> None:
    await t.activate()
    await play(t, "protect", _protect_step)


@test("traffic")
async def random_traffic(t: TestContext) -> None:
    await cargo.activate(t)
    await play(t, "traffic", _traffic_step)
