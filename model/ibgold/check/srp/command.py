"""The rules that one SRP_CMD can break."""

from collections.abc import Iterator

from ibgold.check.finding import Finding, finding
from ibgold.check.rule import Rule
from ibgold.check.srp import rules
from ibgold.srp.command import DATA_IN, DATA_OUT, Buffer, Command
from ibgold.srp.layouts import (
    IU_NAMES,
    OPERATION_NAMES,
    READS,
    SRP_CMD,
    WRITES,
    CommandHeader,
    Descriptor,
    Format,
    InformationUnit,
    Total,
)
from ibgold.wire.layout import Layout

# Powers of two, and those with protection information or a vendor's bytes behind each block.
_BLOCK_SIZES = {*(512 << shift for shift in range(8)), 520, 524, 528, 4104, 4112, 4160, 4192, 4224}
_ADDRESSES = 1 << 64


def check_command(payload: bytes, *, is_whole: bool = True) -> list[Finding]:
    """Every finding for a bare payload. Any bytes will do, and offsets count from the first.

    A command that is not whole goes on in later packets, so it cannot be too short.
    """
    command = Command(payload)
    if command and command[0] != SRP_CMD:
        if command[0] in IU_NAMES:
            return [finding(rules.NOT_A_COMMAND, f"This is an {command}.", size=1)]
        return [_wrong(rules.FORMAT, command, InformationUnit, 0, "iu_type", SRP_CMD)]
    # Behind a broken structure, the fields are not where they seem to be.
    if fault := next(_check_structure(command, is_whole), None):
        return [fault]
    return [*_check_transfer_length(command), *_check_addresses(command)]


def doubts(descriptor: Descriptor) -> list[str]:
    """Why an address looks like none, if it does."""
    address = descriptor.address
    if not descriptor.length:
        return []
    if address + descriptor.length > _ADDRESSES:
        return ["the buffer runs past the end of the address space"]
    is_canonical = address >> 56 in (0, 0xFF)
    # Some machines select a DMA window or a kernel region by the top five bits.
    is_in_window = address % (1 << 59) < 1 << 52
    if is_canonical or is_in_window:
        return []
    return ["it is not a canonical address of 48 or 57 bits", *["it is odd"] * (address & 1)]


def _check_structure(command: Command, is_whole: bool) -> Iterator[Finding]:
    if header := command.header:
        if header.data_out_format > Format.IMMEDIATE:
            yield _wrong(rules.FORMAT, command, CommandHeader, 0, "data_out_format", "from 0 to 3")
        if header.data_in_format > Format.INDIRECT:
            yield _wrong(rules.FORMAT, command, CommandHeader, 0, "data_in_format", "from 0 to 2")
    yield from _check_direction(command)
    if is_whole and len(command) < (size := command.size):
        message = f"The command is {len(command)} bytes long, and needs {size}."
        expected, actual = f"{size} bytes", f"{len(command)} bytes"
        yield finding(rules.LENGTH, message, at=len(command), expected=expected, actual=actual)
    for buffer in command.buffers:
        yield from _check_table(command, buffer)


def _direction_of(command: Command) -> str | None:
    code = command.cdb.operation_code if command.cdb else None
    return DATA_OUT if code in WRITES else DATA_IN if code in READS else None


def _check_direction(command: Command) -> Iterator[Finding]:
    direction = _direction_of(command)
    if not command.cdb or not direction or not command.blocks:
        return
    if all(buffer.direction != direction for buffer in command.buffers):
        name = "data_out_format" if direction == DATA_OUT else "data_in_format"
        expected = f"that of a buffer in a {OPERATION_NAMES[command.cdb.operation_code]}"
        yield _wrong(rules.DIRECTION, command, CommandHeader, 0, name, expected)


def _check_table(command: Command, buffer: Buffer) -> Iterator[Finding]:
    table, total, size = buffer.table, buffer.total, Descriptor.SIZE
    if not table or total is None:
        return
    listed, title = size * buffer.listed, buffer.direction.capitalize()
    held = sum(descriptor.length for descriptor in buffer.descriptors)
    if table.length % size or table.length < listed:
        expected = listed if held == total else f"a multiple of {size}, from {listed} up"
        title += " indirect table"
        yield _wrong(rules.TABLE_LENGTH, command, Descriptor, buffer.at, "length", expected, title)
    elif held > total or (held < total and buffer.is_all_listed):
        expected = held if buffer.is_all_listed else f"at least 0x{held:X}"
        at = buffer.at + size
        yield _wrong(rules.TOTAL_LENGTH, command, Total, at, "total_length", expected, title)


def _check_transfer_length(command: Command) -> Iterator[Finding]:
    blocks, cdb = command.blocks, command.cdb
    for buffer in command.buffers:
        if not cdb or not blocks or buffer.total is None:
            return
        is_usual = buffer.total % blocks == 0 and buffer.total // blocks in _BLOCK_SIZES
        if buffer.direction == _direction_of(command) and not is_usual:
            span, actual = cdb.FIELDS["transfer_length"].span, f"0x{buffer.total:X} bytes"
            yield finding(
                rules.TRANSFER_LENGTH,
                f"The CDB asks for 0x{blocks:X} blocks, and the buffer has {actual}.",
                at=CommandHeader.SIZE + span.start,
                size=span.stop - span.start,
                expected=f"0x{512 * blocks:X} bytes, for blocks of 512",
                actual=actual,
            )


def _check_addresses(command: Command) -> Iterator[Finding]:
    """One finding tells of them all, since one mistake usually corrupts a whole list."""
    suspects = [
        (region, reasons)
        for buffer in command.buffers
        for region in buffer.regions
        if (reasons := doubts(region.descriptor))
    ]
    if suspects:
        (region, reasons), more = suspects[0], len(suspects) - 1
        address = f"0x{region.descriptor.address:016X}"
        message = f"The {region.name} has the address {address}: {', and '.join(reasons)}."
        if more:
            message += f" {more} more of the command's addresses are as doubtful."
        yield finding(rules.SUSPICIOUS_ADDRESS, message, at=region.at, size=8, actual=address)


def _wrong(
    rule: Rule,
    command: Command,
    layout: type[Layout],
    at: int,
    name: str,
    expected: int | str,
    title: str = "",
) -> Finding:
    field = layout.FIELDS[name]
    actual, span = field.text(field.read(command[at:])), field.span
    right = expected if isinstance(expected, str) else field.text(expected)
    message = f"{title or layout.TITLE}.{field.label} is {actual}, and should be {right}."
    at, size = at + span.start, span.stop - span.start
    return finding(rule, message, at=at, size=size, expected=right, actual=actual)
