"""What a signal does, as far as its name and its width tell."""

import re
from collections.abc import Callable, Mapping
from difflib import SequenceMatcher

from ibgold.signals.stream import FLAGS, SIZE_ROLES

# The words that give away each role. A name is cut into words at underscores and capitals.
_WORDS = {
    "link_packet": "link flow fc slp",
    "bad": "bad ebp err error abort",
    "valid": "valid tvalid vld dv val en ena wr stb strobe",
    "ready": "ready tready rdy ack",
    "first": "first sof sop start",
    "last": "last tlast eof eop end",
    "keep": "keep tkeep be strb tstrb",
    "empty": "empty mty",
    "count": "count cnt bytes size len",
    "data": "data tdata dat d din dout word byte",
}
_ROLES = {role: set(each.split()) for role, each in _WORDS.items()}
# A transceiver's names run words together, as in rxcharisk, so these are searched for instead.
_SYMBOL_ROLES = {
    "k": r"charisk|datak|isk|kchar|ctrl(detect|enable)|(^|_)(rx|tx)?k(in|out)?(_|$)",
    "error": r"notintable|err",
    "quiet": r"quiet|(elec|e)_?idle|(^|_)los(_|$)",
}
_NEEDED = ("valid", "last", "k")  # for these, a name that only shares a word will do
_K_WORDS = {"k", "charisk", "datak", "isk", "kchar", "ctrldetect", "ctrlenable"}
_DECORATION = {"i", "o", "axis", "axi", "st", "packet", "pkt"}
_CABLE_WORDS = {"rx", "tx", "phy", "ib", "cable"}
USER_WORDS = {"user", "app", "usr"}
ORDER = ("data", "k", "valid", "ready", "first", "last", *SIZE_ROLES, "link_packet", "bad")

Group = dict[str, str]  # the names of one stream's signals, by role


def words(name: str) -> list[str]:
    """In lower case. "rxdata" is two, as `RxData` is."""
    found = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]
    return [part for word in found for part in re.split(r"(?<=^[rt]x)(?=.)", word)]


def is_of_symbols(name: str, role: str) -> bool:
    return bool(re.search(_SYMBOL_ROLES[role], "_".join(words(name))))


def _role_of(name: str, width: int | None) -> str | None:
    if is_of_symbols(name, "k"):
        return "k"
    named = set(words(name))
    role = next((role for role, hints in _ROLES.items() if hints & named), None)
    if width is None:
        return role
    fits = width == 1 if role in FLAGS else role != "data" or width % 8 == 0
    return role if fits else None


def groups(
    widths: Mapping[str, int | None], may_be: Callable[[str, str], bool] = lambda name, role: True
) -> list[Group]:
    """The signals around each data bus, the likeliest cable first. `may_be` takes name and role."""
    by_role: dict[str, list[str]] = {}
    for name, width in widths.items():
        if (role := _role_of(name, width)) and may_be(name, role):
            by_role.setdefault(role, []).append(name)

    def rank(group: Group) -> tuple[bool, bool, bool]:
        named = set(words(group["data"]))
        is_whole = "k" in group or group.keys() >= {"valid", "last"}
        return not is_whole, bool(named & USER_WORDS), not named & _CABLE_WORDS

    return sorted((_around(bus, by_role) for bus in by_role.get("data", [])[:64]), key=rank)


def _around(bus: str, by_role: dict[str, list[str]]) -> Group:
    def stem(name: str, role: str) -> set[str]:
        return set(words(name)) - _ROLES.get(role, _K_WORDS) - _ROLES["data"] - _DECORATION

    group, own = {"data": bus}, stem(bus, "data")
    for role in ORDER[1:]:
        names = [each for each in by_role.get(role, []) if stem(each, role) == own]
        if role in _NEEDED and not names:
            names = [each for each in by_role.get(role, []) if stem(each, role) & own]
        if names and not (role in SIZE_ROLES and group.keys() & SIZE_ROLES):
            names = [each for each in names if "tkeep" in words(each)] or names  # before tstrb
            group[role] = max(names, key=lambda name: SequenceMatcher(None, name, bus).ratio())
    return {"data": bus, "k": group["k"]} if "k" in group else group
