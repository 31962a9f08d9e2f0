"""Rules, findings and the diagnosis of known mistakes.

The subpackages import one way: packet, phy, link, sma, sa, transport and srp. Then come
connections.py, online.py and offline.
"""

# Importing a module of rules adds them to RULES, in this order.
# ruff: noqa: F401, I001
from ibgold.check.packet import rules as _packet
from ibgold.check.phy import rules as _phy
from ibgold.check.link import rules as _link
from ibgold.check.sma import rules as _sma
from ibgold.check.sa import rules as _sa
from ibgold.check.transport import rules as _transport
from ibgold.check.srp import rules as _srp
from ibgold.check import device_rules as _device
from ibgold.check.offline import rules as _offline
from ibgold.check import capture_rules as _capture
