"""Whether a device spends only the credit that it has, and counts what it spends."""

from collections import Counter
from collections.abc import Iterator

from ibgold.check.finding import Finding, finding
from ibgold.check.link import rules
from ibgold.endpoint.link.credits import VlCredits
from ibgold.wire.crc import VCRC_SIZE
from ibgold.wire.headers import MANAGEMENT_VL
from ibgold.wire.link_packet import CREDIT_MODULUS, FlowControl, Op, blocks


class CreditMonitor:
    def __init__(self) -> None:
        self.peer_armed = False  # the device has been sent Op 0
        self.says_init = False  # its own last link packet had Op 1
        self._vls = [VlCredits(free=0) for _ in range(MANAGEMENT_VL + 1)]
        self._last_size: Counter[int] = Counter()

    def granted(self, update: FlowControl) -> None:
        self._vls[update.vl].limit = update.fccl
        self.peer_armed = update.op == Op.NORMAL

    def restart(self) -> None:
        for credits in self._vls:
            credits.fctbs = 0

    def join(self, update: FlowControl) -> None:
        """Take the sender's word for what it sent before the capture began."""
        self._vls[update.vl].fctbs = update.fctbs

    def is_blocked(self, vl: int) -> bool:
        """Whether there is no credit for another packet like the last."""
        return not self._vls[vl].may_send(self._last_size[vl] or 1)

    def check_data(self, vl: int, size: int) -> Iterator[Finding]:
        credits = self._vls[vl]
        # Only one source says that the VCRC counts, so overspending by that is left to a warning.
        if not credits.may_send(blocks(size - VCRC_SIZE)):
            left = (credits.limit - credits.fctbs) % CREDIT_MODULUS
            message = f"This packet takes {blocks(size)} blocks, and VL{vl} had credit for {left}."
            yield finding(
                rules.OVERSPENT, message, expected=f"at most {left}", actual=str(blocks(size))
            )
        credits.spend(blocks(size))
        self._last_size[vl] = blocks(size)

    def check_update(self, update: FlowControl, *, is_active: bool) -> Iterator[Finding]:
        credits, self.says_init = self._vls[update.vl], update.op == Op.INIT
        lag = (credits.fctbs - update.fctbs) % CREDIT_MODULUS
        # Around a change of state, a link packet may tell of either side of it.
        if is_active and update.op == Op.NORMAL:
            if lag not in (0, self._last_size[update.vl]):
                sent = f"{credits.fctbs} blocks were sent"
                message = f"FCTBS of VL{update.vl} is {update.fctbs}, and {sent}."
                yield finding(
                    rules.CREDIT_COUNT,
                    message,
                    size=2,
                    expected=str(credits.fctbs),
                    actual=str(update.fctbs),
                )
                credits.fctbs = update.fctbs
        elif update.op == Op.INIT:
            credits.fctbs = update.fctbs
