"""Makes one request from the names of its fields, as a user types them."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from ibgold.config.device import Device
from ibgold.endpoint.endpoint import Endpoint
from ibgold.errors import InputError
from ibgold.mad.attributes import ATTRIBUTES, Attribute, PortInfo
from ibgold.mad.counters import PERF_ATTRIBUTES
from ibgold.mad.datagram import MAX_HOP_COUNT
from ibgold.mad.packet import Packet
from ibgold.mad.requests import SM_LID, perf_clear, perf_get, subn_get, subn_set
from ibgold.wire.headers import UNICAST_LIDS
from ibgold.wire.layout import Field, Layout, Octets, Table

T = TypeVar("T")
Place = tuple[type[Layout], str]

_LID = 2  # as the vectors and `ibgold fabric` give it
_SHORTHANDS = ("route", "to_lid")


def make_request(method: str, attribute: str, settings: Iterable[str], device: Device) -> Packet:
    """`settings` read FIELD=VALUE. Raises InputError."""
    kinds = {kind.TITLE: kind for kind in (*ATTRIBUTES.values(), *PERF_ATTRIBUTES.values())}
    kind, given = _look_up(attribute, kinds, "attribute"), {}
    for name, equals, value in (each.partition("=") for each in settings):
        if not (name and equals):
            raise InputError(f"a field is given as FIELD=VALUE, not {name!r}")
        given[next((it for it in _SHORTHANDS if _plain(it) == _plain(name)), name)] = value
    route, to_lid = given.pop("route", None), given.pop("to_lid", None)
    try:
        packet = _blank(method, kind, None if to_lid is None else _number(to_lid), device)
        if route is not None:
            packet = _with_route(packet, route)
        for name, value in given.items():
            layout, field = _find(name, packet)
            header = layout.unpack(packet, packet.offset_of(layout))
            packet = packet.edit(header.replace(**{field: _value(value, layout.FIELDS[field])}))
    except (ValueError, TypeError) as error:
        raise InputError(str(error)) from None
    return packet


def _blank(method: str, kind: type[Attribute], to_lid: int | None, device: Device) -> Packet:
    if kind in PERF_ATTRIBUTES.values():
        can_clear = "counter_select" in kind.FIELDS
        if method == "set" and not can_clear:
            raise InputError(f"{kind.TITLE} can only be read")
        make = perf_clear if method == "set" else perf_get
        return make(kind, to_lid=to_lid or _LID, port=device.local_port_num)
    if method == "get":
        return subn_get(kind, to_lid=to_lid)
    return subn_set(_valid_port_info(device) if kind is PortInfo else kind(), to_lid=to_lid)


def _valid_port_info(device: Device) -> PortInfo:
    """What a manager writes if it changes nothing, so that one field can be given alone."""
    port = Endpoint(device).port_info
    return port.replace(
        lid=port.lid if port.lid in UNICAST_LIDS else _LID,
        master_sm_lid=port.master_sm_lid if port.master_sm_lid in UNICAST_LIDS else SM_LID,
        port_state=0,
        port_physical_state=0,
    )


def _with_route(packet: Packet, route: str) -> Packet:
    ports = [_number(each) for each in route.split(",")]
    if not hasattr(packet.mad, "initial_path"):
        raise InputError("route is for a directed SMP, and this request goes by LID")
    if ports[0] or max(ports) > 255 or (hops := len(ports) - 1) > MAX_HOP_COUNT:
        raise InputError(
            f"route must be 0 and up to {MAX_HOP_COUNT} ports, as in 0,1, not {route!r}"
        )
    # Each switch on the way has added the port that the request came in by.
    back = bytes([0, *[1] * (hops - 1)])
    return packet.edit(
        hop_pointer=hops, hop_count=hops, initial_path=bytes(ports), return_path=back
    )


def _find(name: str, packet: Packet) -> Place:
    """A field has its name in Python and its label, each with or without its header's title."""
    places: dict[str, set[Place]] = {}
    for _, layout in packet.plan.lower:
        for key, field in layout.FIELDS.items():
            aliases = {key, field.label, *["modifier"] * (key == "attribute_modifier")}
            for alias in (*aliases, *(f"{layout.TITLE}.{it}" for it in aliases)):
                places.setdefault(alias, set()).add((layout, key))
    _look_up(name, places, f"field in this {packet}:")
    found = {place for alias, it in places.items() if _plain(alias) == _plain(name) for place in it}
    if len(found) > 1:
        choices = " or ".join(sorted(f"{layout.TITLE}.{key}" for layout, key in found))
        raise InputError(f"{name} is in two places; write {choices}")
    return found.pop()


def _look_up(name: str, known: Mapping[str, T], noun: str) -> T:
    by_plain = {_plain(each): each for each in sorted(known)}
    if _plain(name) not in by_plain:
        near = difflib.get_close_matches(_plain(name), by_plain, n=1)
        hint = f"; did you mean {by_plain[near[0]]}?" if near else ""
        choices = f"; there are {', '.join(known)}" if noun == "attribute" else ""
        raise InputError(f"there is no {noun} {name!r}{hint or choices}")
    return known[by_plain[_plain(name)]]


def _plain(name: str) -> str:
    return re.sub(r"[_ -]", "", name.lower())


def _value(text: str, field: Field) -> Any:
    if isinstance(field, Table):
        return tuple(map(_number, re.split(r"[,\s]+", text.strip())))
    if isinstance(field, Octets):
        if field.label.endswith("Path"):
            return bytes(map(_number, text.split(",")))
        if field.label == "NodeString":
            return text.encode()
        try:
            return bytes.fromhex(text.removeprefix("0x"))
        except ValueError:
            raise ValueError(f"{field.label} takes bytes in hex, not {text!r}") from None
    # A value may be given as `ibgold decode` shows it: Active, 4x, SDR or 2048 bytes.
    for code in range(1 << field.width if field.show and field.width <= 8 else 0):
        shown = re.search(r"\((.*)\)", field.text(code))
        if shown and _plain(text) in (_plain(shown[1]), _plain(shown[1].removesuffix(" bytes"))):
            return code
    return _number(text)


def _number(text: str) -> int:
    try:
        number = int(text, 10 if text.strip().isdecimal() else 0)
    except ValueError:
        number = -1
    if number < 0:
        raise ValueError(f"{text!r} is not a number such as 64 or 0x40")
    return number
