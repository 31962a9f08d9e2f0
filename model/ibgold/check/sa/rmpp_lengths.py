"""Whether the lengths of a transfer agree, and if not, which of them is wrong.

A transfer tells its size twice, in the first segment and in the last. A table tells it a third
time, less exactly, since it holds whole records. The padding breaks a tie: it is usually zero.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ibgold.mad.datagram import Method, Status
from ibgold.mad.message import Message
from ibgold.mad.records import RECORDS, PortInfoRecord, stride_of
from ibgold.mad.rmpp import PAYLOAD_SIZE, Segmenting, declared_count


class WrongLength(NamedTuple):
    in_last: bool  # or else in the first segment
    expected: int | str
    reason: str = ""


class Lengths:
    """The arithmetic of the transfer that `mad` is a segment of."""

    def __init__(self, mad: bytes) -> None:
        message = Message(mad)
        header = message.header
        is_table = (header.method, header.status) == (Method.GET_TABLE_RESP, Status.OK)
        self._segmenting = Segmenting.of(mad)
        self._stride = message.stride if is_table else None
        self._kind = None if self._stride is None else RECORDS.get(header.attribute_id)

    def right_stride(self, first: int | None, last: int, count: int) -> int | None:
        """The stride that the lengths speak for, if they agree against AttributeOffset."""
        kind, size = self._kind, self._segmenting.size_by_last(last, count)
        if not kind or not size or self._stride is None or size % stride_of(kind):
            return None
        if first and first != self._segmenting.first_length(size, count):
            return None
        # PortInfo has grown over the years, so an older SA's record is shorter.
        is_too_short = self._stride < (64 if kind is PortInfoRecord else kind.SIZE)
        return stride_of(kind) if is_too_short or not self._is_whole(size) else None

    def judge(self, first: int | None, last: int, count: int, mad: bytes) -> Iterator[WrongLength]:
        """`mad` is the last segment, and `first` is None or 0 if the first says nothing."""
        segmenting = self._segmenting
        by_last = segmenting.size_by_last(last, count)
        by_first = segmenting.size_by_first(first, count) if first else None
        declared = [size for size in (by_last, by_first) if size is not None]
        if by_last is not None and self._is_whole(by_last) and (not first or by_first == by_last):
            return
        size = self._likeliest(declared, count, mad)
        if size is None:
            legal = f"from {segmenting.overhead} to {PAYLOAD_SIZE}"
            yield WrongLength(True, "that of whole records" if self._stride else legal)
            return
        reason = f"The data is {size} bytes"
        if self._stride:
            reason += f", in records of {self._stride}"
        if first and count > 1 and by_first != size:
            yield WrongLength(False, segmenting.first_length(size, count), reason + ".")
        if by_last != size:
            yield WrongLength(True, segmenting.last_length(size, count), reason + ".")

    def judge_first(self, first: int) -> Iterator[WrongLength]:
        """For a transfer whose last segment never came."""
        count = declared_count(first)
        size = self._segmenting.size_by_first(first, count)
        if self._stride and (size is None or not self._is_whole(size)):
            lengths = [self._segmenting.first_length(each, count) for each in self._tables(count)]
            yield WrongLength(False, " or ".join(map(str, lengths)) or "that of whole records")

    def _is_whole(self, size: int) -> bool:
        """The last record needs no padding behind it."""
        if not self._stride or size % self._stride == 0:
            return True
        return size % self._stride == self._kind.SIZE if self._kind else -size % self._stride < 8

    def _tables(self, count: int) -> range:
        """The sizes of the tables that take `count` segments."""
        if not self._stride:
            return range(0)
        stride, before = self._stride, (count - 1) * self._segmenting.room
        least = (before // stride + 1) * stride if before else 0
        return range(least, before + self._segmenting.room + 1, stride)

    def _likeliest(self, declared: list[int], count: int, mad: bytes) -> int | None:
        before = (count - 1) * self._segmenting.room
        used = before + len(mad[self._segmenting.data_at :].rstrip(b"\0"))
        whole, tables = [size for size in declared if self._is_whole(size)], self._tables(count)
        if holding_all := [size for size in whole or tables if size >= used]:
            return min(holding_all)
        # The padding is not zero, so it tells nothing. Most miscounts count too much.
        below = [size for size in tables if size <= min(declared, default=used)]
        return next(iter([*whole, *reversed(below), *tables]), None)
