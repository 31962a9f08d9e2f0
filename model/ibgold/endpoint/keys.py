"""The M_Key with its lease, and the rule by which P_Keys match."""

from collections.abc import Sequence

from ibgold.endpoint.link.attributes import PortAttributes
from ibgold.mad.datagram import SMP, Method

FULL_MEMBER = 0x8000
_SECOND = 1_000_000_000  # ns
_WRITES = (Method.SET, Method.TRAP_REPRESS)


def p_key_matches(p_key: int, table: Sequence[int]) -> bool:
    """The partitions must be the same and not 0, and one of the two a full member."""
    if not p_key & ~FULL_MEMBER:
        return False
    return p_key | FULL_MEMBER in table or (p_key >= FULL_MEMBER and p_key ^ FULL_MEMBER in table)


class MKey:
    def __init__(self, port: PortAttributes, scale: int) -> None:
        self.lease_ends: int | None = None
        self._port, self._scale = port, scale

    def advance(self, now: int) -> None:
        if self.lease_ends is not None and now >= self.lease_ends:
            self._port.settings = self._port.settings.replace(m_key_protect_bits=0)
            self.lease_ends = None

    def admits(self, smp: SMP, now: int) -> bool:
        """Only the right key stops the lease, and a further violation does not start it again."""
        port = self._port.settings
        if smp.method != Method.GET and smp.method not in _WRITES:
            return True
        if self._is_right(smp):
            self.lease_ends = None
            return True
        if smp.method == Method.GET and port.m_key_protect_bits < 2:
            return True
        if self.lease_ends is None and port.m_key_lease_period:
            self.lease_ends = now + port.m_key_lease_period * _SECOND // self._scale
        return False

    def hides_from(self, smp: SMP) -> bool:
        return self._port.settings.m_key_protect_bits > 0 and not self._is_right(smp)

    def _is_right(self, smp: SMP) -> bool:
        return self._port.settings.m_key in (0, smp.m_key)
