"""Plays the suite's SMPs to a board. A board cannot be reset, so its settings are put back."""

import contextlib
import fcntl
import sys
from pathlib import Path

from ibgold.capture.pcap.writer import PcapWriter
from ibgold.check import device_rules
from ibgold.check.packet import rules as packet_rules
from ibgold.check.sma import rules as sma_rules
from ibgold.config.dut import TimeScale
from ibgold.config.file import Config
from ibgold.config.software import Adapter
from ibgold.dut.backend import Sent, ignore
from ibgold.dut.backends.adapter import guards
from ibgold.dut.backends.adapter.client import Client, directed, show_route
from ibgold.dut.backends.adapter.snapshot import Blocks, Snapshot, blocks_of
from ibgold.dut.backends.adapter.umad import UmadPort
from ibgold.dut.backends.signals import signals_deferred
from ibgold.dut.backends.virtual_time import SoftwareBackend
from ibgold.dut.errors import DeviceFault, Unsendable
from ibgold.dut.features import Feature
from ibgold.errors import InputError
from ibgold.mad.attributes import NodeInfo, PortInfo
from ibgold.mad.datagram import SMP, Method
from ibgold.mad.packet import Packet
from ibgold.mad.requests import smp_packet
from ibgold.report.results import NotChecked
from ibgold.signals.stream import Frame

_ROUTE_FIELDS = ("hop_pointer", "hop_count", "initial_path", "return_path")


class AdapterBackend(SoftwareBackend):
    """Raises InputError if a guard refuses. `directory` gets adapter.pcap, which has every MAD."""

    longest_lease = guards.LONGEST_LEASE
    fixed_fields = guards.LINK_FIELDS

    def __init__(
        self, config: Config, table: Adapter, directory: Path, *, allow_sets: bool = False
    ) -> None:
        super().__init__("mad", TimeScale())
        self._table, self._route, self._node_guid = table, table.path, config.device.node_guid
        self.name, self.host = f"the board at route {show_route(self._route)}", table.name
        reason = "an adapter carries only SMPs to the board, and hides the link from them"
        self.lacks = dict.fromkeys({*Feature} - {Feature.VIRTUAL_TIME}, reason)
        self.lacks[Feature.RESET] = "a board cannot be reset through its cable"
        self.lacks[Feature.TIMERS] = "a board keeps its own time"
        self.lacks[Feature.TRAPS] = "traps go to a subnet manager, and not to this program"
        self._file = config.saved_settings
        self._snapshot: Snapshot | None = None
        self._blocks: Blocks | None = None
        self._no_sets = "" if allow_sets else "it sends Sets, which need --allow-sets"
        self._shows_port = True
        with contextlib.ExitStack() as self._cleanup:
            self._lock(config.path)
            port = self._cleanup.enter_context(contextlib.closing(UmadPort(table.name, table.port)))
            pcap = self._cleanup.enter_context((directory / "adapter.pcap").open("wb"))
            self._client = Client(port, table.reply_seconds, PcapWriter(pcap))
            earlier = Snapshot.load(self._file) if self._file.exists() else None
            if not self._identify(earlier):
                raise InputError(guards.why_silent(self._client, self._route, table.m_key))
            if earlier:
                self._finish_earlier_run(earlier)
            self._read_port()
            if allow_sets and self.port_at_start:
                self._check_fabric(self.port_at_start)
            self._cleanup = self._cleanup.pop_all()

    @property
    def not_checked(self) -> list[NotChecked]:
        hidden = packet_rules.ICRC, packet_rules.VCRC, packet_rules.LENGTH, packet_rules.DOUBLE_VCRC
        gaps = [
            (
                [*hidden, packet_rules.SMP_TRANSPORT],
                "the CRCs and the LRH, which the adapter hides",
            ),
            ([sma_rules.LATE], "the time that a reply takes, since the kernel adds its own"),
            ([sma_rules.PORT_STATE], "changes of the link's state, width, speed and VLs"),
        ]
        return [NotChecked([each.id for each in rules], reason) for rules, reason in gaps]

    def send(self, frame: Frame, sent: Sent = ignore, *, symbols: str = "") -> None:
        """Raises Unsendable for all that is not safe."""
        smp = guards.plain_request(Packet.of(frame.data))
        if smp.method == Method.SET and self._is_alive:
            self._admit(smp)
        super().send(Frame(smp_packet(smp.replace(**self._route_fields))), sent)

    def close(self) -> None:
        with self._cleanup:
            self._stop()

    def _stop(self) -> None:
        if snapshot := self._snapshot:
            with signals_deferred():
                self._snapshot = None
                if problem := self._restore(snapshot):
                    self._no_sets = "an earlier test left a setting that could not be put back"
                    print(f"ibgold: {problem}", file=sys.stderr)

    def _power_up(self) -> None:
        if not self._identify():
            message = (
                f"The node at route {show_route(self._route)} no longer answers Get(NodeInfo)."
            )
            raise DeviceFault(device_rules.HANG, message)
        self._read_port()

    def _take(self, frame: Frame) -> None:
        request = Packet.of(frame.data).smp
        if request and self.attachment.inward(frame) and (reply := self._client.exchange(request)):
            self._emit(reply.pack())

    def _poll(self) -> None:
        """Only replies come."""

    def _set_link(self, up: bool) -> None:
        raise ValueError(self.lacks[Feature.LINK_UP])

    def _lock(self, path: Path) -> None:
        """A second run would take this one's changes for the port's settings."""
        try:
            fcntl.flock(self._cleanup.enter_context(path.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is using the board of {path}") from None

    def _identify(self, changed: Snapshot | None = None) -> bool:
        """A port that has `changed` may be silent to all but the M_Key that a test gave it."""
        m_keys = dict.fromkeys([*reversed(changed.m_keys if changed else []), self._table.m_key])
        replies = (guards.identify(self._client, self._route, self._node_guid, it) for it in m_keys)
        reply = next(filter(None, replies), None)
        if reply:
            self._node = NodeInfo.unpack(reply.data)
            # The switches fill in ReturnPath before a request reaches the board.
            arriving = directed(self._route).replace(
                return_path=reply.return_path[: reply.hop_count]
            )
            self._route_fields = {name: getattr(arriving, name) for name in _ROUTE_FIELDS}
        return bool(reply)

    def _read_port(self) -> None:
        """A board that has no PortInfo yet is asked only once, since each try takes long."""
        if self._shows_port:
            found = self._client.get(self._route, PortInfo, m_key=self._table.m_key)
            self._shows_port, self.port_at_start = bool(found or self.port_at_start), found

    def _check_fabric(self, port: PortInfo) -> None:
        guards.refuse_other_manager(self._client, self._route, self._table.m_key)
        guards.refuse_unknown_key(port, self._table.m_key)

    def _admit(self, smp: SMP) -> None:
        if self._no_sets:
            raise Unsendable(self._no_sets)
        if not (found := self.port_at_start):
            raise Unsendable("the port does not show its PortInfo, so no Set could be undone")
        is_port_info, wanted = smp.attribute_id == PortInfo.ID, PortInfo.unpack(smp.data)
        if is_port_info:
            guards.check_port_info(wanted, found, may_keep_lid=self._table.may_keep_lid)
        snapshot = self._snapshot or self._take_snapshot(found)
        guards.check_set(smp, snapshot.attribute_ids, self._node.local_port_num)
        is_new_key = is_port_info and wanted.m_key not in snapshot.m_keys[-1:]
        if is_new_key:
            snapshot.m_keys.append(wanted.m_key)
        if is_new_key or not self._snapshot:
            with signals_deferred():
                snapshot.save(self._file)
                self._snapshot = snapshot

    def _take_snapshot(self, port: PortInfo) -> Snapshot:
        self._check_fabric(port)
        blocks = blocks_of(self._node, port) if self._blocks is None else self._blocks
        snapshot = Snapshot.take(self._client, self._route, self._node, port, blocks)
        self._blocks = {
            kind: it for kind, it in blocks.items() if kind.ID in snapshot.attribute_ids
        }
        return snapshot

    def _restore(self, snapshot: Snapshot) -> str:
        """Gives what went wrong, if anything did."""
        kept = f"; the old values are in {self._file}"
        try:
            if not self._identify(snapshot):  # the cable may have moved
                return f"the board does not answer, so its settings were not put back{kept}"
            if left := snapshot.restore(self._client, self._route):
                return f"the port did not take back its {', '.join(left)}{kept}"
        except InputError as error:
            return f"{error}{kept}"
        self._file.unlink()
        return ""

    def _finish_earlier_run(self, snapshot: Snapshot) -> None:
        advice = f"{self._file} holds settings that an earlier run did not put back"
        if self._no_sets or snapshot.port_guid != self._node.port_guid:
            raise InputError(
                f"{advice}; run on that port with --allow-sets, or reset the board and delete it"
            )
        guards.refuse_other_manager(self._client, self._route, self._table.m_key)
        with signals_deferred():
            if problem := self._restore(snapshot):
                raise InputError(f"{problem}; reset the board, and delete that file")
        print(f"ibgold: {advice}; they are back now", file=sys.stderr)
