"""The extended transport headers. No MAD has one, so they load when a packet first does."""

from ibgold.wire.layout import Layout, uint

# The syndromes of an AETH. An RNR NAK has its timer in the low five bits.
ACK = 0x1F  # with no credit count
RNR_NAK = 0x20
NAK_SEQUENCE_ERROR = 0x60
NAK_INVALID_REQUEST = 0x61
NAK_REMOTE_ACCESS_ERROR = 0x62
NAK_REMOTE_OPERATIONAL_ERROR = 0x63
ATOMIC_SIZE = 8

_NAKS = {
    0: "PSN sequence error",
    1: "invalid request",
    2: "remote access error",
    3: "remote operational error",
    4: "invalid RD request",
}


def _steps(code: int) -> int:
    """The credit and RNR codes both count 1, 2, 3, 4, 6, 8, 12, 16 and so on."""
    return code if code < 2 else (2 + code % 2) << code // 2 - 1


def is_ack(syndrome: int) -> bool:
    return not syndrome & 0x60


def is_rnr(syndrome: int) -> bool:
    return syndrome & 0x60 == RNR_NAK


def rnr_wait(syndrome: int) -> int:
    """How long an RNR NAK asks the requester to wait, in ns."""
    return 10_000 * _steps(syndrome & 0x1F or 32)


def _show_syndrome(syndrome: int) -> str:
    code = syndrome & 0x1F
    meanings = (
        "ACK, no credit count" if code == 0x1F else f"ACK, credit count {_steps(code)}",
        f"RNR NAK, wait {rnr_wait(syndrome) / 1e6:g} ms",
        "reserved",
        f"NAK, {_NAKS.get(code, 'reserved code')}",
    )
    return f"0x{syndrome:02X} ({meanings[syndrome >> 5 & 3]})"


class RETH(Layout, size=16):
    """RDMA Extended Transport Header. DMALen covers the whole message."""

    va: int = uint("VA", 0, 64)
    r_key: int = uint("R_Key", 64, 32)
    dma_len: int = uint("DMALen", 96, 32)


class AETH(Layout, size=4):
    """ACK Extended Transport Header."""

    syndrome: int = uint("Syndrome", 0, 8, _show_syndrome)
    msn: int = uint("MSN", 8, 24)

    @property
    def is_nak(self) -> bool:
        """An RNR NAK is one too."""
        return bool(self.syndrome & 0x20)


class AtomicETH(Layout, size=28):
    """The request of a Compare Swap or Fetch Add. SwapDt is also the value to add."""

    va: int = uint("VA", 0, 64)
    r_key: int = uint("R_Key", 64, 32)
    swap_dt: int = uint("SwapDt", 96, 64)
    cmp_dt: int = uint("CmpDt", 160, 64)


class AtomicAckETH(Layout, size=8):
    orig_rem_dt: int = uint("OrigRemDt", 0, 64)


class ImmDt(Layout, size=4):
    imm_dt: int = uint("ImmDt", 0, 32)


class IETH(Layout, size=4):
    """Invalidate Extended Transport Header."""

    r_key: int = uint("R_Key", 0, 32)


BY_TITLE: dict[str, type[Layout]] = {
    kind.TITLE: kind for kind in (RETH, AETH, AtomicETH, AtomicAckETH, ImmDt, IETH)
}
