"""The list of tests, and what each declares that it needs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ibgold.dut.features import Feature
from ibgold.suite.context import Need, TestContext

Body = Callable[[TestContext], Awaitable[None]]

STAGES = ("train", "discover", "configure", "protect", "traffic")


@dataclass(frozen=True)
class Test:
    name: str
    stage: str
    body: Body
    needs: tuple[Need, ...] = ()  # the first that is missing gives the reason for not running it

    @property
    def is_random(self) -> bool:
        return self.name.startswith("random_")

    @property
    def only_for(self) -> Feature | None:
        """The kind of back end that it is for. Runs on other kinds do not list it."""
        return next((it for it in (Feature.LANES, Feature.VIRTUAL_TIME) if it in self.needs), None)


TESTS: dict[str, Test] = {}


def test(stage: str, *needs: Need) -> Callable[[Body], Body]:
    def register(body: Body) -> Body:
        TESTS[body.__name__] = Test(body.__name__, stage, body, needs)
        return body

    return register
