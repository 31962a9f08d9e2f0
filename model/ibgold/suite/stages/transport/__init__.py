"""The stage `transport`: a device's queue pair against the golden host."""

# ruff: noqa: F401, I001 - importing the modules fills TESTS
from ibgold.suite.stages.transport import handshake, responder, requester
