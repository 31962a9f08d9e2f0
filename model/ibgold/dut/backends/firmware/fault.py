"""Reads from the firmware's log why it stopped, and at which line."""

import os
import re
import signal
from collections.abc import Collection

from ibgold.check.device_rules import CRASH, HANG, SANITIZER
from ibgold.check.rule import Rule
from ibgold.dut.errors import DeviceFault

_COMMON = "allow_addr2line=1:color=never:stack_trace_format='    #%n %f at %s:%l'"
SANITIZER_OPTIONS = {
    # Firmware never frees what it allocates at start-up, so leaks are not reported.
    "ASAN_OPTIONS": f"{_COMMON}:detect_leaks=0:handle_abort=1:handle_sigill=1:handle_sigtrap=1"
    ":detect_stack_use_after_return=1:quarantine_size_mb=4:print_legend=0"
    ":verify_asan_link_order=0:detect_odr_violation=0",
    "UBSAN_OPTIONS": f"{_COMMON}:print_stacktrace=1",
}
_REPORT = re.compile(r"ERROR: AddressSanitizer: (?P<address>.*)|: runtime error: (?P<undefined>.*)")
_FRAME = re.compile(r"^ +#(\d+) (.+?) at (.+):(\d+)$", re.MULTILINE)
_MOST_FRAMES = 4
_SIGNALS = {
    "SEGV": "used a bad address",
    "BUS": "used a bad address",
    "FPE": "divided by zero",
    "ILL": "ran an illegal instruction",
    "TRAP": "ran a breakpoint instruction",
    "ABRT": "called abort()",
    "stack-overflow": "overflowed its stack",
}
_BLOCKED = "is waiting for something that does not come"


def diagnose(
    log: str, status: int, called: str, files: Collection[str], cpu_seconds: float
) -> DeviceFault:
    """`log` is the end of the log, and `called` names the hooks that were in progress."""
    report = next(reversed(list(_REPORT.finditer(log))), None)
    details = log[report.end() :] if report else ""
    where = _stack(details, files) or called
    for mark, rule, deed in (  # main.c writes these marks before it aborts
        ("out of CPU time", HANG, f"was still running after {cpu_seconds:g} s of CPU time"),
        ("out of real time", HANG, _BLOCKED),
        ("exit", CRASH, "called exit()"),
    ):
        if f"\nibgold: {mark}\n" in log:
            return _fault(rule, deed, where)
    if not report:
        return _fault(CRASH, _ending(status, log), where)
    if report["undefined"]:
        # Addresses differ from run to run, and one fault must always give the same message.
        cause = re.sub(r" 0x[0-9a-f]{6,}", "", report["undefined"])
        return _fault(SANITIZER, f"has undefined behaviour ({cause})", where)
    if (kind := report["address"].split()[0]) in _SIGNALS:
        return _fault(CRASH, _crash(kind, log), where)
    return _fault(SANITIZER, _bad_access(report["address"], details), where)


def blocked(called: str) -> DeviceFault:
    return _fault(HANG, _BLOCKED, called)


def _fault(rule: Rule, deed: str, where: str) -> DeviceFault:
    return DeviceFault(rule, f"The firmware {deed}, in {where}.")


def _stack(report: str, files: Collection[str]) -> str:
    """The innermost lines of the user's code in the report's first stack."""
    places: dict[str, None] = {}
    for index, (number, function, file, line) in enumerate(_FRAME.findall(report)):
        if int(number) < index:
            break  # the next stack says where the memory was allocated
        if os.path.realpath(file) in files:
            places[f"{function.partition('(')[0]}() at {os.path.relpath(file)}:{line}"] = None
    return ", from ".join(list(places)[:_MOST_FRAMES])


def _ending(status: int, log: str) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {-each.value: each.name.removeprefix("SIG") for each in signal.Signals}
    return _crash(names.get(status, str(-status)), log)


def _crash(kind: str, log: str) -> str:
    if kind == "ABRT" and (failed := re.findall(r"Assertion (?:`(.*)' failed|failed: (.*))", log)):
        return f"failed the assertion `{''.join(failed[-1])}`"
    if kind == "ABRT" and (thrown := re.findall(r"after throwing an instance of (.*)", log)):
        return f"did not catch the exception {thrown[-1]}"
    # The address is not shown, since from 2 GiB on the sanitizer reports another in its place.
    at = re.search(r"SEGV on unknown address 0x(\w+)", log)
    if at and 0x1000 <= int(at[1], 16) < 1 << 32:
        return "used an address that the host does not have, perhaps a register of the board"
    return _SIGNALS.get(kind, f"got signal {kind}")


def _bad_access(summary: str, details: str) -> str:
    """As in "wrote 1 byte and went past the end of a 256-byte buffer"."""
    kind = re.split(r" on |:| \(", summary)[0]
    if not (access := re.search(r"^(READ|WRITE) of size (\d+)", details, re.MULTILINE)):
        return f"misused memory ({kind})"
    verb = "read" if access[1] == "READ" else "wrote"
    deed = f"{verb} {access[2]} byte{'s' * (access[2] != '1')}"
    if "use-after" in kind:
        return f"{deed} through a pointer that is no longer valid"
    if near := re.search(
        r"is located \d+ bytes (.+?) (?:(\d+)-byte region|global variable ('.*?'))", details
    ):
        side, name = near[1], near[3] or f"a {near[2]}-byte buffer"
    elif near := re.search(r"('\w+').* <== Memory access at offset \d+ (.*) this var", details):
        side, name = near[2], near[1]
    else:
        return f"{deed} outside any variable ({kind})"
    is_before = re.search(r"left|before|underflows", side)
    return f"{deed} {'before the start' if is_before else 'and went past the end'} of {name}"
