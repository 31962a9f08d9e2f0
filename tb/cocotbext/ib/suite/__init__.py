"""The conformance suite behind `ibgold verify`."""

from cocotbext.ib.suite import configure, discover, protect, sequences, traffic

__all__ = ["configure", "discover", "protect", "sequences", "traffic"]  # importing them fills TESTS
