"""Reads from the firmware's log why it stopped, and at which line."""

import os
import re
import signal
from collections.abc import Collection

from ibgold.check import device_rules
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
_SIGNALS = {
    "SEGV": "it used a bad address",
    "BUS": "it used a bad address",
    "FPE": "it divided by zero",
    "ILL": "it ran an illegal instruction",
    "TRAP": "it ran a breakpoint instruction",
    "ABRT": "it called abort()",
    "stack-overflow": "its stack overflowed",
}


def diagnose(
    log: str, status: int, called: str, files: Collection[str], cpu_seconds: float
) -> DeviceFault:
    """`log` is the end of the log, and `called` names the hooks that were in progress."""
    report = next(reversed(list(_REPORT.finditer(log))), None)
    details = log[report.end() :] if report else ""
    where = _place(details, files) or f"in {called}"
    if "\nibgold: out of CPU time\n" in log:
        text = f"the firmware was still running after {cpu_seconds:g} s of CPU time, {where}"
        return DeviceFault(device_rules.HANG, text)
    if "\nibgold: out of real time\n" in log:
        return blocked(where)
    if report and report["undefined"]:
        text = f"undefined behaviour {where}: {_without_addresses(report['undefined'])}"
        return DeviceFault(device_rules.SANITIZER, text)

    kind = report["address"].split()[0] if report else _signal_name(status)
    if report and kind not in _SIGNALS:
        text = f"bad memory access {where}: {_access(report['address'], details)}"
        return DeviceFault(device_rules.SANITIZER, text)
    if not kind:
        return DeviceFault(device_rules.CRASH, f"the firmware exited with status {status} {where}")
    reason = _SIGNALS.get(kind, f"it got signal {kind}")
    if kind == "ABRT" and (failed := re.findall(r"Assertion (?:failed: )?(.*)", log)):
        reason = f"assertion {failed[-1].rstrip('.')}"
    elif kind == "ABRT" and (thrown := re.findall(r"after throwing an instance of (.*)", log)):
        reason = f"nothing caught the exception {thrown[-1]}"
    elif kind == "SEGV" and report and (at := re.search(r"address 0x(\w+)", report["address"])):
        address = int(at[1], 16)
        reason = f"it used the address {address:#x}"
        reason += ", which may be a register of the board" * (0x1000 <= address < 1 << 32)
    return DeviceFault(device_rules.CRASH, f"the firmware crashed {where}: {reason}")


def blocked(where: str) -> DeviceFault:
    text = f"the firmware is waiting for something that does not come, {where}"
    return DeviceFault(device_rules.HANG, text)


def _signal_name(status: int) -> str:
    names = {-each.value: each.name.removeprefix("SIG") for each in signal.Signals}
    return names.get(status, str(-status)) if status < 0 else ""


def _place(report: str, files: Collection[str]) -> str:
    """The innermost line of the user's code in the report's first stack, and its caller."""
    places: list[str] = []
    for index, (number, function, file, line) in enumerate(_FRAME.findall(report)):
        if int(number) < index:
            break  # the next stack says where the memory was allocated
        if os.path.realpath(file) in files:
            places.append(f"{function.partition('(')[0]}() at {os.path.relpath(file)}:{line}")
    return "in " + ", called from ".join(list(dict.fromkeys(places))[:2]) if places else ""


def _access(summary: str, details: str) -> str:
    """As in "heap-buffer-overflow, a write of size 1, 0 bytes after a 256-byte buffer"."""
    parts = [re.split(r" on |:", summary)[0]]
    if access := re.search(r"^(READ|WRITE) of size (\d+)", details, re.MULTILINE):
        parts.append(f"a {access[1].lower()} of size {access[2]}")
    if near := re.search(
        r"is located (\d+) bytes (.+?) (?:(\d+)-byte region|global variable ('.*?'))", details
    ):
        side = {"to the right of": "after", "to the left of": "before"}.get(near[2], near[2])
        parts.append(f"{near[1]} bytes {side} {near[4] or f'a {near[3]}-byte buffer'}")
    elif local := re.search(r"('\w+').* <== Memory access at offset \d+ (.*) this var", details):
        parts.append(f"which {local[2]} {local[1]}")
    return ", ".join(parts)


def _without_addresses(text: str) -> str:
    """Addresses differ from run to run, and one fault must always give the same message."""
    return re.sub(r" 0x[0-9a-f]{6,}", "", text)
