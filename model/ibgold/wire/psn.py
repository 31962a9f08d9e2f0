"""Packet sequence numbers, which have 24 bits and wrap."""

from ibgold.wire.headers import PSN_MODULUS

MTUS = (256, 512, 1024, 2048, 4096)
PSN_MASK = PSN_MODULUS - 1
_HALF = PSN_MODULUS // 2


def unwrapped(psn: int, near: int) -> int:
    """The number nearest to `near` that has these low 24 bits. Such numbers compare plainly."""
    return near + (psn - near + _HALF & PSN_MASK) - _HALF


def packet_count(length: int, mtu: int) -> int:
    """The packets, and so the PSNs, that a message takes. One of no bytes takes one."""
    return -(-length // mtu) or 1
