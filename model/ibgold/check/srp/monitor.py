"""Follows the SRP commands of a capture, and ties each RDMA to the descriptor that it uses."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import NamedTuple

from ibgold.check.finding import Finding, finding
from ibgold.check.record import Found, Record
from ibgold.check.rule import Rule, Severity
from ibgold.check.srp import rules
from ibgold.check.srp.command import check_command, doubts
from ibgold.mad.packet import Packet
from ibgold.srp.command import Command, Region
from ibgold.srp.layouts import SRP_CMD, SRP_RSP, InformationUnit
from ibgold.wire.headers import BTH, LRH
from ibgold.wire.opcodes import RC_RDMA_READ_REQUEST, RC_SEND_FIRST, RC_SEND_ONLY, UC_OPCODES
from ibgold.wire.transport import AETH, NAK_REMOTE_ACCESS_ERROR, RETH

MOST_COMMANDS = 512  # that wait for their response
MOST_CONNECTIONS = 1024
MOST_REQUESTS = 1024  # RDMA requests, of which a NAK may yet tell


@dataclass(eq=False)
class _Open:
    """A command that has had no response."""

    number: int
    regions: dict[int, list[Region]]  # by handle
    own_handles: set[int]  # those that were registered for this command alone
    is_all_listed: bool
    is_blamed: bool = False


class _Use(NamedTuple):
    command: _Open
    region: Region

    def __str__(self) -> str:
        return f"the {self.region.name} of the SRP_CMD in packet {self.command.number}"


class SRPMonitor:
    """No header says that a connection carries SRP, so a payload must look like a command first."""

    def __init__(self) -> None:
        self.tie = ""
        """For the packet last seen, if it is an RDMA request: the descriptor that it uses."""
        # A connection is the initiator's LID, the target's, and the target's QP.
        self._connections: OrderedDict[tuple[int, int, int], None] = OrderedDict()
        self._commands: OrderedDict[tuple[int, int, int, int], _Open] = OrderedDict()  # and a tag
        self._requests: OrderedDict[tuple[int, int, int], _Use] = OrderedDict()  # LIDs and a PSN
        self._has_told_of_stray = False

    @property
    def is_waiting(self) -> bool:
        """Whether any command lacks its response."""
        return bool(self._commands)

    def see(self, record: Record, packet: Packet) -> list[Found]:
        lrh, bth, self.tie = packet.lrh, packet.bth, ""
        if not lrh or not bth or bth.opcode >= UC_OPCODES.start:
            return []
        found: list[Finding] = []
        if reth := packet.reth:
            found = self._rdma(packet, lrh, bth, reth)
        elif aeth := packet.aeth:
            found = self._acknowledge(packet, lrh, bth, aeth)
        elif bth.opcode in (RC_SEND_FIRST, RC_SEND_ONLY):
            payload = packet.payload
            if payload[:1] == bytes([SRP_CMD]) and payload[2:5] == bytes(3):
                found = self._command(record, packet, lrh, bth)
            elif len(payload) >= InformationUnit.SIZE and payload[0] == SRP_RSP:
                self._response(lrh, InformationUnit.unpack(payload).tag)
        for table, most in (
            (self._connections, MOST_CONNECTIONS),
            (self._commands, MOST_COMMANDS),
            (self._requests, MOST_REQUESTS),
        ):
            if len(table) > most:
                table.popitem(last=False)
        return [(record, each) for each in found]

    def finish(self) -> list[Found]:
        """Nothing waits for the end: a command may still be running when a capture stops."""
        return []

    def _command(self, record: Record, packet: Packet, lrh: LRH, bth: BTH) -> list[Finding]:
        command, connection = Command(packet.payload), (lrh.slid, lrh.dlid, bth.dest_qp)
        found = check_command(command, is_whole=bth.opcode == RC_SEND_ONLY)
        is_valid = all(each.severity != Severity.VIOLATION for each in found)
        # Other data may have a header's shape by chance, so the CDB or the size must agree too.
        fits = command.blocks or (is_valid and len(command) == command.size)
        is_plain = packet.srp and command.buffers and fits
        if is_plain and is_valid:
            self._connections[connection] = None
        if not is_plain and connection not in self._connections:
            return []
        if command.header:
            key = (*connection, command.header.tag)
            self._commands.pop(key, None)
            if is_valid:
                self._commands[key] = _opened(record.number, command)
        at = packet.offset_of(BTH) + BTH.SIZE
        return [replace(each, offset=at + each.offset) for each in found]

    def _response(self, lrh: LRH, tag: int) -> None:
        # The response goes to another QP than the command did, and nothing here pairs the two.
        for key in self._commands:
            if (key[0], key[1], key[3]) == (lrh.dlid, lrh.slid, tag):
                del self._commands[key]
                return

    def _rdma(self, packet: Packet, lrh: LRH, bth: BTH, reth: RETH) -> list[Finding]:
        uses = [
            _Use(command, region)
            for (initiator, target, _, _), command in self._commands.items()
            if reth.r_key in command.regions and (initiator, target) == (lrh.dlid, lrh.slid)
            for region in command.regions[reth.r_key]
        ]
        if not uses or not reth.dma_len:
            return []  # an RDMA of no bytes uses no memory, and a target probes with one
        is_read = bth.opcode == RC_RDMA_READ_REQUEST
        what = f"This RDMA {'Read' if is_read else 'Write'} of 0x{reth.dma_len:X} bytes"

        def tell(rule: Rule, use: _Use, message: str) -> list[Finding]:
            if use.command.is_blamed:
                return []
            use.command.is_blamed = rule.severity != Severity.NOTE
            at = packet.offset_of(RETH)
            return [finding(rule, f"{what} {message}.", at=at, size=RETH.SIZE)]

        holding = [use for use in uses if reth.va in use.region.addresses]
        suited = [use for use in holding if is_read != use.region.is_written]
        within = [use for use in suited if _reach(use) >= reth.va + reth.dma_len]
        if not holding:
            use = next((use for use in uses if reth.r_key in use.command.own_handles), uses[0])
            if not all(each.command.is_all_listed for each in uses):
                return []
            message = f"has the handle of {use}, and lies outside {_extent(use)}"
            if reth.r_key in use.command.own_handles:
                return tell(rules.RDMA_RANGE, use, message)
            has_told, self._has_told_of_stray = self._has_told_of_stray, True
            return [] if has_told else tell(rules.USE, use, message)
        use = (within or suited or holding)[0]
        self.tie, self._requests[lrh.dlid, lrh.slid, bth.psn] = f"uses {use}", use
        if not suited:
            return tell(rules.RDMA_RANGE, use, f"goes the wrong way for {use}")
        if not within and use.command.is_all_listed:
            return tell(rules.RDMA_RANGE, use, f"runs past {use}, which is {_extent(use)}")
        descriptor = use.region.descriptor
        if reth.va == descriptor.address and doubts(descriptor):
            return tell(rules.USE, use, f"uses the suspicious address in {use}")
        return []

    def _acknowledge(self, packet: Packet, lrh: LRH, bth: BTH, aeth: AETH) -> list[Finding]:
        use = self._requests.get((lrh.slid, lrh.dlid, bth.psn))
        if aeth.syndrome != NAK_REMOTE_ACCESS_ERROR or not use or use.command.is_blamed:
            return []
        use.command.is_blamed = True
        message = f"This NAK refuses the RDMA for {use}, which is {_extent(use)}."
        return [finding(rules.ACCESS_ERROR, message, at=packet.offset_of(AETH), size=1)]


def _opened(number: int, command: Command) -> _Open:
    opened = _Open(number, {}, set(), all(buffer.is_all_listed for buffer in command.buffers))
    for buffer in command.buffers:
        for region in buffer.regions:
            opened.regions.setdefault(region.descriptor.handle, []).append(region)
        # An initiator that has one handle for all its memory puts its tables under that one.
        if buffer.table:
            handles = {descriptor.handle for descriptor in buffer.descriptors}
            opened.own_handles |= handles - {buffer.table.handle}
    return opened


def _reach(use: _Use) -> int:
    """Where the descriptor ends, with any that follow on from it: a target may join them."""
    end, first = use.region.addresses.stop, use.region
    for region in use.command.regions[first.descriptor.handle]:
        if region.addresses.start == end and region.is_written == first.is_written:
            end = region.addresses.stop
    return end


def _extent(use: _Use) -> str:
    descriptor = use.region.descriptor
    return f"0x{descriptor.length:X} bytes at 0x{descriptor.address:016X}"
