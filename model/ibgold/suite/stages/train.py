"""Stage `train`: training and recovery, on a transceiver-side port. It needs no reply."""

from ibgold.check.phy import rules as phy_rules
from ibgold.check.phy import training_rules as rules
from ibgold.check.phy.monitor import LONGEST_SKIP_GAP
from ibgold.dut.features import Feature
from ibgold.dut.lanes import Lanes
from ibgold.endpoint.training import scaled
from ibgold.mad.attributes import PhysicalState
from ibgold.suite.context import TestContext
from ibgold.suite.registry import test
from ibgold.wire.symbols import BAD, SYMBOL_TIME

_A_WHILE = 4000  # ns: long enough for a retrain to show


def trains(t: TestContext) -> Lanes:
    t.skip_unless(not t.config.dut.link_starts_up, "[dut] says that the link starts up")
    return t.lanes


def sees_errors(t: TestContext) -> None:
    rx = t.lanes.rx
    t.skip_unless(rx.is_coded or "error" in rx.names, "rx has no `error` signal")


async def stays_up(t: TestContext, despite: str, nanoseconds: int = _A_WHILE) -> None:
    falls = t.lanes.falls
    fell = await t.within(nanoseconds, lambda: t.lanes.falls > falls)
    t.expect_of_link(not fell, rules.RETRAIN, f"The link fell {despite}.")
    await t.trained()


async def retrains(t: TestContext, cause: str) -> None:
    falls = t.lanes.falls
    fell = await t.within(_A_WHILE, lambda: t.lanes.falls > falls)
    t.expect_of_link(fell, rules.RETRAIN, f"The device did not start recovery after {cause}.")
    await t.trained()
    has_failed = t.cable.phy.training.failures
    t.expect_of_link(not has_failed, rules.RETRAIN, f"Recovery timed out after {cause}.")


async def outlast_recovery(t: TestContext) -> None:
    """Wait for as long as the three states of recovery, and ActDefer, may take."""
    await t.within(6 * scaled(2, t.backend.time_scale.training))


@test("train", Feature.LANES)
async def the_link_trains_at_full_width(t: TestContext) -> None:
    lanes = trains(t)
    width = t.cable.phy.training.width
    t.expect_of_link(width == lanes.rx.lanes, phy_rules.LANES, f"The link came up at {width}x.")
    await stays_up(t, "with nothing but idle on it")


@test("train", Feature.LANES)
async def skip_sets_come_in_time(t: TestContext) -> None:
    await stays_up(t, "with nothing but idle on it", SYMBOL_TIME * LONGEST_SKIP_GAP + _A_WHILE)


@test("train", Feature.LANES)
async def a_training_set_may_start_at_any_symbol(t: TestContext) -> None:
    rx = trains(t).rx
    for delay in range(rx.symbols):
        t.cable.retrain()
        t.cable.set_skew([delay] * rx.lanes)
        await t.trained()
        await stays_up(t, f"with its symbols {delay} later in each clock", _A_WHILE // 4)


@test("train", Feature.LANES)
async def each_lane_may_be_first_or_last(t: TestContext) -> None:
    lanes, skew = trains(t), t.config.dut.lane_skew
    t.skip_unless(lanes.rx.lanes > 1 and skew, "it has one lane, or lane_skew is 0")
    for lane in range(lanes.rx.lanes):
        for ours, others in ((0, skew), (skew, 0)):
            t.cable.retrain()
            t.cable.set_skew([ours if n == lane else others for n in range(lanes.rx.lanes)])
            await t.trained()
            await stays_up(t, f"with lane {lane} at a skew of {ours - others}", _A_WHILE // 4)


@test("train", Feature.LANES)
async def skip_sets_may_have_any_length(t: TestContext) -> None:
    trains(t)
    t.cable.vary_skip_sets(100)
    await stays_up(t, "among skip sets of 1 to 5 SKP")
    t.cable.retrain()
    await t.trained()


@test("train", Feature.LANES)
async def the_device_polls_again_for_a_peer_that_fell_asleep(t: TestContext) -> None:
    lanes = trains(t)
    await t.begin(train=False)
    await t.within(1000)  # it has received TS1 by now, so it must first time out of Config
    t.cable.phy.training.command(PhysicalState.SLEEP)
    lanes.expects_link = False
    await t.within(scaled(400, t.backend.time_scale.training))
    lanes.expects_link = True
    await t.trained()


@test("train", Feature.LANES)
async def a_1x_peer_gets_a_1x_link(t: TestContext) -> None:
    lanes = trains(t)
    t.skip_unless(lanes.rx.lanes > 1, "it has one lane")
    await t.begin(train=False)
    t.cable.phy.training.widths = {1}
    t.cable.phy.training.command(PhysicalState.POLLING)
    lanes.expects_link = False  # we have no source which says that every port must do this
    is_up = await t.within(lanes.patience, lambda: lanes.is_up)
    t.expect_of_link(
        is_up, phy_rules.LANES, "The device does not train with a peer that has one lane."
    )
    if not is_up:
        await t.begin()  # so that the test ends with a link


@test("train", Feature.LANES)
async def the_device_follows_a_retrain(t: TestContext) -> None:
    training = trains(t).cable.phy.training
    for _ in range(2):
        training.retrain()
        await t.trained()
        message = "The link fell to Polling, as the device did not answer TS1 in time."
        t.expect_of_link(not training.failures, rules.RETRAIN, message)


@test("train", Feature.LANES)
async def one_error_is_borne(t: TestContext) -> None:
    lanes = trains(t)
    sees_errors(t)
    for lane in range(lanes.rx.lanes):
        t.cable.send_symbols(("\0" * lane + BAD).ljust(lanes.rx.lanes, "\0"))
        await stays_up(t, f"after one coding error on lane {lane}", _A_WHILE // 4)


@test("train", Feature.LANES)
async def a_burst_of_errors_starts_recovery(t: TestContext) -> None:
    lanes = trains(t)
    sees_errors(t)
    t.cable.inject_errors(40, [lanes.rx.lanes - 1])
    await retrains(t, "40 coding errors in a row")


@test("train", Feature.LANES)
async def the_link_comes_back_after_a_loss_of_signal(t: TestContext) -> None:
    lanes = trains(t)
    t.skip_unless(
        lanes.rx.names.keys() & {"quiet", "error", "codes"}, "rx cannot show a loss of signal"
    )
    t.cable.is_cut = True
    await outlast_recovery(t)
    t.expect_of_link(not lanes.is_up, rules.RETRAIN, "The device keeps its link up with no signal.")
    t.cable.is_cut = False
    await t.trained()
