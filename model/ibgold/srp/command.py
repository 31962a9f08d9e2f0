"""An SRP_CMD, taken apart as far as its bytes go."""

from typing import NamedTuple

from ibgold.srp.layouts import (
    CDB,
    CDB6,
    CDB_FORMS,
    IU_NAMES,
    OPERATION_NAMES,
    SRP_CMD,
    BlockCDB,
    CommandHeader,
    Descriptor,
    Format,
    InformationUnit,
    OtherCDB,
    Total,
)
from ibgold.wire.dissect import Placed, tile
from ibgold.wire.layers import Layer, place_layers
from ibgold.wire.lazy import lazy

FIXED_SIZE = CommandHeader.SIZE + CDB.SIZE
INDIRECT_SIZE = Descriptor.SIZE + Total.SIZE  # before the list
DATA_OUT, DATA_IN = "data-out", "data-in"


class Region(NamedTuple):
    """A descriptor at its place in the command."""

    name: str
    at: int
    descriptor: Descriptor
    is_written: bool  # by the target, which otherwise reads it

    @property
    def addresses(self) -> range:
        return range(self.descriptor.address, self.descriptor.address + self.descriptor.length)


class Buffer(NamedTuple):
    """Where the data of one direction lies. What a short command lacks is None, or left out."""

    direction: str  # "data-out", which the target reads, or "data-in"
    format: int
    at: int  # its description's first byte in the command
    end: int
    table: Descriptor | None = None  # where the initiator keeps an indirect buffer's whole list
    total: int | None = None  # in bytes
    descriptors: tuple[Descriptor, ...] = ()
    listed: int = 0  # how many descriptors of an indirect buffer the command claims to hold

    @property
    def is_all_listed(self) -> bool:
        """Whether the command shows every descriptor, so that the target need fetch none."""
        if self.format != Format.INDIRECT:
            return self.total is not None
        return bool(self.table and self.table.length == Descriptor.SIZE * len(self.descriptors))

    @property
    def regions(self) -> list[Region]:
        """The table, if there is one, and then each descriptor."""
        side, at, regions = self.direction, self.at, []
        if self.table:
            regions.append(Region(f"{side} indirect table", at, self.table, is_written=False))
            at += INDIRECT_SIZE
        for number, descriptor in enumerate(self.descriptors, start=1):
            regions.append(Region(f"{side} descriptor {number}", at, descriptor, side == DATA_IN))
            at += Descriptor.SIZE
        return regions

    def _layers(self) -> list[Layer]:
        layers = [Layer(it.at, it.descriptor, it.name.capitalize()) for it in self.regions]
        if self.total is not None and self.format != Format.DIRECT:
            at = self.at + (Descriptor.SIZE if self.table else 0)
            layers.append(Layer(at, Total(total_length=self.total), self.direction.capitalize()))
        return layers


class Command(bytes):
    """Any bytes, with views of them as an SRP_CMD. A view that is absent or incomplete is None."""

    @lazy
    def header(self) -> CommandHeader | None:
        is_whole = len(self) >= CommandHeader.SIZE and self[0] == SRP_CMD
        return CommandHeader.unpack(self) if is_whole else None

    @lazy
    def cdb(self) -> CDB | None:
        if not self.header or len(self) < FIXED_SIZE:
            return None
        data = self[CommandHeader.SIZE : FIXED_SIZE]
        return CDB_FORMS.get(data[0], OtherCDB).unpack(data)

    @property
    def blocks(self) -> int | None:
        """How many a READ or WRITE asks for."""
        cdb = self.cdb
        if isinstance(cdb, CDB6):
            return cdb.transfer_length or 256
        return cdb.transfer_length if isinstance(cdb, BlockCDB) else None

    @lazy
    def buffers(self) -> tuple[Buffer, ...]:
        """Data-out and then data-in, where the command has them."""
        header, buffers = self.header, []
        if not header:
            return ()
        at = self._cdb_end
        for direction, form, count in (
            (DATA_OUT, header.data_out_format, header.data_out_count),
            (DATA_IN, header.data_in_format, header.data_in_count),
        ):
            if form > Format.IMMEDIATE:
                break  # its size is unknown, and so is the place of the next
            if form != Format.NONE:
                buffers.append(self._buffer(direction, form, count, at))
                at = buffers[-1].end
        return tuple(buffers)

    @property
    def size(self) -> int:
        """The fewest bytes that hold all that the command announces."""
        ends = [buffer.end for buffer in self.buffers]
        immediate = sum(it.total or 0 for it in self.buffers if it.format == Format.IMMEDIATE)
        return max(ends, default=self._cdb_end) + immediate

    def dissect(self) -> list[Placed]:
        """Every bit, field by field."""
        return tile(place_layers(self._layers(), len(self)), len(self))

    def __str__(self) -> str:
        if not self:
            return "empty payload"
        cdb, name = self.cdb, IU_NAMES.get(self[0], f"SRP type 0x{self[0]:02X}")
        if not cdb:
            return name
        code = cdb.operation_code
        words = [f"{name} {OPERATION_NAMES.get(code, f'operation 0x{code:02X}')}"]
        if isinstance(cdb, BlockCDB):
            words[0] += f" of 0x{self.blocks:X} blocks at LBA 0x{cdb.lba:X}"
        for buffer in self.buffers:
            total = "" if buffer.total is None else f" of 0x{buffer.total:X} bytes"
            words.append(f"{Format(buffer.format).name.lower()} {buffer.direction}{total}")
        return ", ".join(words)

    def __repr__(self) -> str:
        return f"<Command {self}>"

    @property
    def _cdb_end(self) -> int:
        return FIXED_SIZE + (4 * self.header.additional_cdb_length if self.header else 0)

    def _layers(self) -> list[Layer]:
        if not self.header:
            is_whole = len(self) >= InformationUnit.SIZE
            return [Layer(0, InformationUnit.unpack(self))] if is_whole else []
        layers = [Layer(0, self.header)]
        if self.cdb:
            layers.append(Layer(CommandHeader.SIZE, self.cdb))
        return layers + [layer for buffer in self.buffers for layer in buffer._layers()]

    def _buffer(self, direction: str, form: int, count: int, at: int) -> Buffer:
        if form == Format.IMMEDIATE:
            return Buffer(direction, form, at, at + Total.SIZE, total=self._total(at))
        one = self._descriptors(at, 1)
        if form == Format.DIRECT:
            total = one[0].length if one else None
            return Buffer(direction, form, at, at + Descriptor.SIZE, None, total, one)
        end = at + INDIRECT_SIZE + count * Descriptor.SIZE
        total, listed = (
            self._total(at + Descriptor.SIZE),
            self._descriptors(at + INDIRECT_SIZE, count),
        )
        return Buffer(direction, form, at, end, one[0] if one else None, total, listed, count)

    def _total(self, at: int) -> int | None:
        data = self[at : at + Total.SIZE]
        return Total.unpack(data).total_length if len(data) == Total.SIZE else None

    def _descriptors(self, at: int, count: int) -> tuple[Descriptor, ...]:
        size = Descriptor.SIZE
        starts = range(at, len(self) - size + 1, size)[:count]
        return tuple(Descriptor.unpack(self[start : start + size]) for start in starts)


def recognise(payload: bytes) -> Command | None:
    """The payload as a command, if it has the shape of one. No header says that it is SRP."""
    command = Command(payload)
    header = command.header
    if not header or not command.cdb or not payload.startswith(header.pack()):
        return None  # reserved bits are set
    if header.data_out_format > Format.IMMEDIATE or header.data_in_format > Format.INDIRECT:
        return None
    # Many a message is a small number and then zeros.
    return command if command.buffers or len(payload) == command._cdb_end else None
