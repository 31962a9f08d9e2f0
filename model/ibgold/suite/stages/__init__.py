"""The tests, in one module for each stage, one for faults on lanes, and one for random ones."""

from ibgold.suite.stages import configure, discover, lanes, protect, sequences, traffic, train

# Importing them fills TESTS.
__all__ = ["configure", "discover", "lanes", "protect", "sequences", "traffic", "train"]
