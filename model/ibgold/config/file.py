"""Reading ibgold.toml."""

import dataclasses
import difflib
import glob
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from ibgold.config.device import Device
from ibgold.config.dut import Dut
from ibgold.config.software import Adapter, Firmware, Program, Python, Software
from ibgold.config.transport import Transport
from ibgold.errors import InputError
from ibgold.text import read_text

MAX_SIZE = 1 << 20
_BACK_ENDS = ("dut", "firmware", "python", "program", "adapter")
_SAID_ANOTHER_WAY = {
    "device.mtu_cap": "write MTUCap as mtu, in bytes",
    "device.vl_cap": "write VLCap as data_vls, the number of VLs",
}
_MOST_LISTED = 20
_WRONG_SHAPE = ("dataclass_type", "tuple_type")
_UNION_MEMBER = re.compile(r"int|Reset|tuple\[.*")
_GUID = re.compile(r"(?:0x)?([0-9a-f]{1,16})", re.IGNORECASE)


@dataclass(frozen=True)
class _Tables:
    device: Device = Device()
    dut: Dut = dataclasses.field(default_factory=Dut)
    firmware: Firmware | None = None
    python: Python | None = None
    program: Program | None = None
    adapter: Adapter | None = None
    transport: Transport | None = None
    waivers: dict[str, str] = dataclasses.field(default_factory=dict)


@dataclass(frozen=True)
class Config:
    path: Path
    device: Device
    stated: dict[str, int | str]  # the keys of [device] that the file gives
    dut: Dut
    keys: frozenset[str] = frozenset()  # all that it gives, as in "dut.tx.first_byte"
    software: Software | None = None  # the table that stands in place of [dut]
    waivers: dict[str, str] = dataclasses.field(default_factory=dict)  # rule or test, and reason
    transport: Transport | None = None

    @property
    def is_roce(self) -> bool:
        return bool(self.transport and self.transport.is_roce)

    @property
    def saved_settings(self) -> Path:
        """For [adapter]: a file that exists only while the board is not as it was found."""
        return self.path.with_name(f"ibgold-saved-{self.device.node_guid:016x}.json")

    def sources(self) -> list[Path]:
        """The files that [dut] or [firmware] names, in its order and once each."""
        found: dict[Path, None] = {}
        name, table = "dut", self.dut.sources
        if isinstance(self.software, Firmware):
            name, table = "firmware", self.software.sources
        for pattern in table:
            matches = sorted(glob.glob(pattern, root_dir=self.path.parent, recursive=True))
            if not matches:
                raise InputError(f"{self.path}: {name}.sources: no file matches {pattern!r}")
            found |= dict.fromkeys((self.path.parent / match).resolve() for match in matches)
        return list(found)


def load_device(path: str | os.PathLike[str]) -> Device:
    """The [device] table of an ibgold.toml. Raises InputError."""
    return load_config(Path(path)).device


def load_config(path: Path) -> Config:
    try:
        with path.open("rb") as file:
            raw = _parse(read_text(file, MAX_SIZE, errors="strict"))
        _reject_unknown_keys(raw, _Tables, "")
        _reject_two_back_ends(raw)
        _parse_numbers(raw, "device", lambda key: key != "description")
        _parse_numbers(raw, "adapter", lambda key: key == "m_key")
        _parse_waivers(raw)
        for key in ("tie", "parameters"):
            _join_dotted_keys(raw.get("dut"), key)
        tables = _validate(raw)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise InputError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: values are nested too deeply") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    stated = {key: getattr(tables.device, key) for key in raw.get("device", {})}
    software = tables.firmware or tables.python or tables.program or tables.adapter
    if tables.adapter and "node_guid" not in stated:
        raise InputError(f"{path}: [adapter] needs device.node_guid, to tell the board from others")
    keys = frozenset(_given(raw))
    config = Config(
        path, tables.device, stated, tables.dut, keys, software, tables.waivers, tables.transport
    )
    _check_transport(config)
    return config


def _check_transport(config: Config) -> None:
    attach = (config.software or config.dut).attach
    if config.transport and attach == "mad":
        raise InputError(f'{config.path}: [transport] needs data packets, and attach is "mad"')
    if config.is_roce and (attach != "link" or config.dut.has_symbols or config.dut.rx.link_packet):
        raise InputError(
            f"{config.path}: on RoCEv2, rx and tx carry whole frames with their ICRC, so they "
            "can have no attach, symbols or link_packet"
        )


def _reject_two_back_ends(raw: dict[str, Any]) -> None:
    given = [f"[{name}]" for name in _BACK_ENDS if name in raw]
    if len(given) > 1:
        raise ValueError(f"it has {' and '.join(given)}, but one file describes one device")


def _given(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        yield prefix + key
        for inner in _tables_in(value):
            yield from _given(inner, f"{prefix}{key}.")


def _tables_in(value: object) -> list[dict[str, Any]]:
    """A key may hold one table, or a list of them."""
    return [it for it in (value if isinstance(value, list) else [value]) if isinstance(it, dict)]


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Escaped, the line gives away a no-break space or a curly quote.
        place = re.search(r"at line (\d+), column \d+\)$", str(error))
        line = ": " + ascii(text.split("\n")[int(place[1]) - 1][:60]) if place else ""
        raise ValueError(f"not valid TOML: {error}{line}") from None


def _table_of(annotation: object) -> type | None:
    """The dataclass that a key holds, if it holds a table."""
    kinds = (annotation, *get_args(annotation))
    return next((k for k in kinds if isinstance(k, type) and dataclasses.is_dataclass(k)), None)


def _keys(schema: type, prefix: str) -> list[str]:
    """The dotted name of every key at or below a table, nearest first."""
    fields = dataclasses.fields(schema)
    keys = [prefix + field.name for field in fields]
    for field in fields:
        if table := _table_of(field.type):
            keys += _keys(table, f"{prefix}{field.name}.")
    return keys


def _reject_unknown_keys(raw: dict[str, Any], schema: type, prefix: str) -> None:
    fields = {field.name: field.type for field in dataclasses.fields(schema)}
    for key, value in raw.items():
        if key not in fields:
            raise ValueError(f"unknown key {prefix + key!r}; {_suggest(key, list(fields), prefix)}")
        if table := _table_of(fields[key]):
            for inner in _tables_in(value):
                _reject_unknown_keys(inner, table, f"{prefix}{key}.")


def _suggest(key: str, siblings: list[str], prefix: str) -> str:
    if advice := _SAID_ANOTHER_WAY.get(prefix + key):
        return advice
    own_table = prefix.partition(".")[0]
    for elsewhere in _keys(_Tables, ""):
        table, _, name = elsewhere.rpartition(".")
        # A file has one back end, so the keys of the others are no help.
        is_rival = own_table in _BACK_ENDS and table.partition(".")[0] in {*_BACK_ENDS} - {
            own_table
        }
        if name == key and not is_rival:
            return f"it belongs under [{table}]" if table else f"write it as [{key}]"
    if near := difflib.get_close_matches(key.lower(), siblings, n=1):
        return f"did you mean {prefix + near[0]!r}?"
    more = ", and more" if siblings[_MOST_LISTED:] else ""
    return f"the keys here are {', '.join(siblings[:_MOST_LISTED])}{more}"


def _parse_numbers(raw: dict[str, Any], name: str, is_number: Callable[[str], bool]) -> None:
    """Numbers may be quoted: GUIDs as the tools print them, the rest as TOML spells them."""
    if not isinstance(table := raw.get(name), dict):
        return
    for key, value in table.items():
        if not is_number(key) or not isinstance(value, str):
            continue
        if key.endswith(("_guid", "gid_prefix")) and value != "0":
            digits = _GUID.fullmatch(re.sub(r"[:_\s-]", "", value))
            # Without 0x, only the full 16 digits show that a string is hexadecimal.
            if not digits or (len(digits[1]) < 16 and digits[0] == digits[1]):
                raise ValueError(
                    f"{name}.{key}: {value!r} is not a GUID such as "
                    "'0x0002c90300001234' or '0002:c903:0000:1234'"
                )
            table[key] = int(digits[1], 16)
        else:
            try:
                table[key] = int(value, 0)
            except ValueError:
                raise ValueError(f"{name}.{key}: {value!r} is not a number") from None


def _join_dotted_keys(parent: object, key: str) -> dict[str, Any]:
    """TOML reads a name with a dot and no quotes as a table and a key. This joins them again."""

    def joined(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in table.items():
            if value and isinstance(value, dict):
                yield from joined(value, f"{prefix}{name}.")
            else:
                yield prefix + name, value

    if not (isinstance(parent, dict) and isinstance(parent.get(key), dict)):
        return {}
    parent[key] = table = dict(joined(parent[key], ""))
    return table


def _parse_waivers(raw: dict[str, Any]) -> None:
    for name, reason in _join_dotted_keys(raw, "waivers").items():
        if not (isinstance(reason, str) and reason.strip()):
            raise ValueError(f"the waiver of {name!r} needs a reason, as a string")


def _validate(raw: dict[str, Any]) -> _Tables:
    from pydantic import TypeAdapter, ValidationError  # slow to import, and often not needed

    try:
        # As JSON, strict mode takes tables for dataclasses yet refuses `true` for a number.
        return TypeAdapter(_Tables).validate_json(json.dumps(raw, default=str), strict=True)
    except ValidationError as error:
        # pydantic tries each member of a union, and adds it to the place.
        errors = error.errors()
        first = next((it for it in errors if it["type"] not in _WRONG_SHAPE), errors[0])
        where = ".".join(str(it) for it in first["loc"] if not _UNION_MEMBER.fullmatch(str(it)))
        if first["type"] == "value_error":
            raise ValueError(f"{where}.{first['ctx']['error']}") from None
        wanted = first["msg"].replace("Input should", "should").replace("an object", "a table")
        raise ValueError(f"{where} {wanted}, not {json.dumps(first['input'])[:60]}") from None
