"""The list of tests, and what each declares that it needs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ibgold.dut.features import Feature
from ibgold.suite.context import Need, TestContext

Body = Callable[[TestContext], Awaitable[None]]

STAGES = ("train", "discover", "configure", "protect", "traffic", "transport")


@dataclass(frozen=True)
class Test:
    name: str
    stage: str
    body: Body
    needs: tuple[Need, ...] = ()  # the first that is missing gives the reason for not running it
    is_for_a_board: bool = False  # other devices get the same from tests that need more

    @property
    def is_random(self) -> bool:
        return self.name.startswith("random_")

    @property
    def only_for(self) -> str:
        """The kind of back end that it is for. Runs on other kinds do not list it."""
        kinds = {
            "transport": self.stage == "transport",
            "lanes": Feature.LANES in self.needs,
            "software": Feature.VIRTUAL_TIME in self.needs,
            "board": self.is_for_a_board,
        }
        return next((kind for kind, is_so in kinds.items() if is_so), "any")


TESTS: dict[str, Test] = {}


def test(stage: str, *needs: Need, is_for_a_board: bool = False) -> Callable[[Body], Body]:  # noqa: PT028
    def register(body: Body) -> Body:
        TESTS[body.__name__] = Test(body.__name__, stage, body, needs, is_for_a_board)
        return body

    return register
