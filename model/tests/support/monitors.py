"""Shows packets to a watcher, as `ibgold check` does."""

from dataclasses import replace

from ibgold import Packet
from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import Record
from ibgold.check.rule import Rule


def watch(watcher, packets, *, step=None):
    """Each finding with its packet's number. With a `step`, packets are that many ns apart."""
    found = []
    for number, packet in enumerate(packets, start=1):
        record = Record(packet, number=number, time=step and number * step)
        found += watcher.see(record, Packet.of(packet))
    return [(record.number, finding) for record, finding in found + watcher.finish()]


def verdicts(watcher, packets, **options):
    """`ibgold check` must give the same, though it shows a watcher only what that needs."""
    packets = list(packets)
    found = [(number, finding.rule) for number, finding in watch(watcher, packets, **options)]
    step, checker = options.get("step"), CaptureChecker()
    checker.follow(Record(it, "", n, step and n * step) for n, it in enumerate(packets, start=1))
    families = {"RMPPMonitor": ("rmpp", "sa"), "EventMonitor": ("event",), "SRPMonitor": ("srp",)}
    own = families[type(watcher).__name__]
    assert [(at.number, it.rule) for at, it in checker.findings if it.rule.startswith(own)] == found
    return found


def ids_in(module, *families):
    ids = {each.id for each in vars(module).values() if isinstance(each, Rule)}
    return {each for each in ids if each.startswith(families or "")}


def cut_anywhere(records):
    """The violations in a capture, or in what is left of it without its first N packets."""
    found = []
    for start in range(len(records)):
        rest = [replace(each, number=n) for n, each in enumerate(records[start:], start=1)]
        (checker := CaptureChecker()).follow(rest)
        violations = [each for each in checker.findings if each[1].severity == "violation"]
        found += [(start, start + at.number, each.rule, each.message) for at, each in violations]
    return found
