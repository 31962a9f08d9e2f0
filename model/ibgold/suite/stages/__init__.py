"""The tests. Within a stage, they run in the order of these imports."""

# ruff: noqa: F401, I001 - importing the modules fills TESTS
from ibgold.suite.registry import TESTS
from ibgold.suite.stages import discover, configure, link_state, protect, traps
from ibgold.suite.stages import traffic, arbitration, pma, train, lanes, sequences, transport

__all__ = ["TESTS"]
