"""The SMPs that OpenSM dumps in its log, with `-D 0x20` or more."""

import re
from collections.abc import Iterator

from ibgold.capture import rules
from ibgold.capture.raw.bare_mad import SMP_DATA_SIZE, mad_record
from ibgold.capture.rules import remark
from ibgold.capture.text.hex_lines import TAKEN
from ibgold.check.finding import finding
from ibgold.check.record import Record
from ibgold.mad.datagram import SMP, DirectedSMP, MgmtClass

_START = re.compile(r"SMP dump:\s*$")
_ENTRY = re.compile(r"\w{3} +\d+ [\d:]{8} \d{6} \[\w+\] 0x")  # its numbers are no packets
_FIELD = re.compile(r"([A-Za-z_ ]{1,20})\.{2,}(0x[0-9a-fA-F]{1,16}|\d{1,20})\b", re.IGNORECASE)
_PATH = re.compile(r"(initial|return) path:\s+(\d{1,3}(?:,\d{1,3}){0,63})\b", re.IGNORECASE)
_DATA = re.compile(r"(?:[0-9a-f]{2}\s*){16}", re.IGNORECASE)
_OTHER = re.compile(r"\s*|reserved:.*|mad is lid routed\s*", re.IGNORECASE)
_NAMES = {
    "base_ver": "base_version",
    "class_ver": "class_version",
    "d bit": "direction",
    "hop_ptr": "hop_pointer",
    "trans_id": "tid",
    "attr_id": "attribute_id",
    "attr_mod": "attribute_modifier",
}


def take_smp_dumps(lines: list[str], file: str) -> Iterator[Record]:
    """Raises ValueError."""
    for start in [index for index, line in enumerate(lines) if _START.search(line[-40:])]:
        fields: dict[str, int | bytes] = {}
        data, end = b"", start + 1
        while end < len(lines) and len(data) < SMP_DATA_SIZE:
            if field := _FIELD.match(line := lines[end]):
                name, value = field[1].lower(), field[2].lower()
                fields[_NAMES.get(name, name)] = int(value, 16 if "x" in value else 10)
            elif path := _PATH.match(line):
                hops = [int(hop) % 256 for hop in path[2].split(",")]
                fields[f"{path[1].lower()}_path"] = bytes(hops)
            elif _DATA.fullmatch(line):
                data += bytes.fromhex("".join(line.split()))
            elif not _OTHER.fullmatch(line):
                break
            end += 1
        if start and end >= len(lines) - 1 and len(data) < SMP_DATA_SIZE:
            end, note = len(lines), "The log ends inside this SMP dump."
            record = remark(file, finding(rules.TRUNCATED, note))
        else:
            record = mad_record(_pack(fields, data, start + 1), file)
        record.line, lines[start:end] = start + 1, [TAKEN] * (end - start)
        yield record
    lines[:] = [TAKEN if _ENTRY.match(line) else line for line in lines]


def _pack(fields: dict[str, int | bytes], data: bytes, line: int) -> bytes:
    missing = {"mgmt_class", "method", "tid", "attribute_id"} - fields.keys()
    if missing or len(data) < SMP_DATA_SIZE:
        what = min(missing, default="its four rows of data")
        raise ValueError(f"line {line}: this SMP dump ends before {what}; paste all of it")
    kind = DirectedSMP if fields["mgmt_class"] == MgmtClass.SUBN_DIRECTED_ROUTE else SMP
    known = {name: value for name, value in fields.items() if name in kind.FIELDS}
    try:
        return kind().replace(**known | {"data": data}).pack()
    except (ValueError, TypeError) as error:
        raise ValueError(f"line {line}: in this SMP dump, {error}") from None
