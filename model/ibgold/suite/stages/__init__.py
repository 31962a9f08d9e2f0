"""The tests, in one module for each stage, one for faults on lanes, and one for random ones."""

from ibgold.suite.registry import TESTS
from ibgold.suite.stages import configure, discover, lanes, protect, sequences, traffic, train

# Importing the modules fills TESTS.
__all__ = ["TESTS", "configure", "discover", "lanes", "protect", "sequences", "traffic", "train"]
