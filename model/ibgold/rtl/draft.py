"""Drafts an ibgold.toml from the names and widths of a top's ports."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence

from ibgold.config.dut import Clock
from ibgold.rtl.guess import Guess
from ibgold.rtl.top import Top
from ibgold.signals.guess import ORDER, words
from ibgold.signals.stream import REQUIRED

# The shortest timer of training is 2 ms. At this scale it still lasts for 125 clocks or more.
TRAINING_SCALE = 1000
# For each kind of timer: the name of a parameter that scales it, and a scale that suits the suite.
_SCALES = {
    "management": (r"(management|mgmt).*(scale|speedup)", 5000),
    "training": (r"train.*(scale|speedup)", TRAINING_SCALE),
}


def draft(
    top: Top,
    sources: Sequence[str],
    includes: Sequence[str],
    defines: Mapping[str, str],
    parameters: Mapping[str, object],
    ignored: Sequence[str] = (),
) -> str:
    """`ignored` are the options in the file lists that ibgold does not pass on."""
    guess = Guess(top)
    scaling, scales = _time_scales(top, parameters, guess.has_symbols)
    lines = [
        "# Drafted by `ibgold init`. Check each line marked as a guess, and fill in each TODO.",
        "",
        "[device]  # what is left out is learnt from the device",
        "# node_guid = 0x0002C90300001234",
        "",
        "[dut]",
        f"top = {_value(top.name)}",
        f"sources = {_value(sources)}",
    ]
    if ignored:
        lines.append("# These options of the file list are not used. Add any that you need:")
        lines.append(
            f"# build_args = {json.dumps([it for each in ignored for it in each.split()])}"
        )
    for key, value in (("includes", includes), ("defines", defines)):
        lines += [f"{key} = {_value(value)}"] if value else []
    if scaling or parameters:
        lines.append(
            f"parameters = {_value({**scaling, **parameters})}{'  # guess' * bool(scaling)}"
        )
    lines += _clocks_and_resets(guess)
    if guess.link_up:
        lines.append(_line("link_up", guess.link_up))
    if scales:
        lines.append(_line("time_scale", scales))
    if guess.has_symbols and "training" not in scales:
        lines += [
            "# Training takes 100 ms. Say how many times faster the RTL runs its timers here,",
            "# or that it does not train, with link_starts_up = true.",
            f"# time_scale = {_value(scales | {'training': TRAINING_SCALE})}  # TODO",
        ]
    if guess.ties:
        lines += ["", "[dut.tie]  # the other inputs, held constant"]
        lines += [_line(_key(name), value) for name, value in guess.ties.items()]
    for key in guess.streams:
        lines += ["", f"[dut.{key}]", *_stream(guess, key)]
    return "\n".join([*lines, ""])


def _time_scales(
    top: Top, given: Mapping[str, object], has_symbols: bool
) -> tuple[dict[str, object], dict[str, object]]:
    """The parameters to set, and the `time_scale` that goes with them."""
    parameters, scales = dict[str, object](), dict[str, object]()
    for kind, (pattern, usual) in _SCALES.items():
        for name in [it for it in top.parameters if re.search(pattern, it, re.IGNORECASE)][:1]:
            if isinstance(given.get(name), int):
                scales[kind] = given[name]
            elif (default := top.parameters[name] or 1) > 1:
                scales[kind] = int(default)
            elif has_symbols or kind == "management":
                scales[kind] = parameters[name] = usual
    return parameters, scales


def _clocks_and_resets(guess: Guess) -> Iterator[str]:
    yield _line("clock", guess.clock and _clock(guess.clock), _clock(Clock(signal="")))
    if guess.other_clocks:
        yield _line("other_clocks", [_clock(each) for each in guess.other_clocks])
    resets = [{"signal": each.signal, "active": each.active} for each in guess.resets]
    yield _line(
        "reset", resets[0] if len(resets) == 1 else resets or None, {"signal": "", "active": "high"}
    )


def _stream(guess: Guess, key: str) -> Iterator[str]:
    group = guess.streams[key]
    if clock := guess.stream_clocks.get(key):
        yield _line("clock", _clock(clock))
    if group.keys() & {"k", "codes"}:
        yield _line("lanes", guess.lanes)
        yield from (_line(role, name) for role, name in (group | {"first_byte": "lsb"}).items())
        return
    yield from (_line(role, group.get(role)) for role in ORDER if role in (*group, *REQUIRED))
    yield _line("first_byte", "lsb" if "tdata" in words(group.get("data", "")) else "msb")


def _clock(clock: Clock) -> dict[str, object]:
    also = {"also": clock.also} if clock.also else {}
    return {
        "signal": clock.signal,
        "mhz": int(clock.mhz) if clock.mhz % 1 == 0 else clock.mhz,
        **also,
    }


def _line(key: str, value: object, blank: object = "") -> str:
    if value is None:
        return f"# {key} = {_value(blank)}  # TODO"
    return f"{key} = {_value(value)}  # guess"


def _key(name: str) -> str:
    return name if re.fullmatch(r"\w+", name, re.ASCII) else _value(name)


def _value(value: object) -> str:
    """In TOML."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_key(k)} = {_value(v)}' for k, v in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False)
