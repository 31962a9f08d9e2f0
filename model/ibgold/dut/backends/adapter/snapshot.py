"""A port's settings from before a test, and the file that keeps them until they are back."""

import json
import os
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Self

from ibgold.check.sma.port_info import writable
from ibgold.dut.backends.adapter.client import Client, Route
from ibgold.errors import InputError
from ibgold.mad.attributes import (
    ATTRIBUTES,
    Attribute,
    GUIDInfo,
    LedInfo,
    NodeInfo,
    PKeyTable,
    PortInfo,
    SLtoVLMappingTable,
    VLArbitrationTable,
    entries_of,
)
from ibgold.mad.requests import SM_LID
from ibgold.wire.headers import UNICAST_LIDS

Blocks = dict[type[Attribute], list[int]]  # the modifiers of each table

_VERSION = 1
_SPARE_LIDS = {"lid": 2, "master_sm_lid": SM_LID}


def blocks_of(node: NodeInfo, port: PortInfo) -> Blocks:
    """Every block of every table that the port may have."""

    def held(kind: type[Attribute]) -> list[int]:
        return [*takewhile(lambda block: entries_of(kind.ID, block, node, port), count())]

    arbitration = (it for it in range(1, 5) if entries_of(VLArbitrationTable.ID, it, node, port))
    return {
        PKeyTable: held(PKeyTable),
        GUIDInfo: held(GUIDInfo),
        SLtoVLMappingTable: [0],
        VLArbitrationTable: [block << 16 | node.local_port_num for block in arbitration],
        LedInfo: [0],
    }


@dataclass
class Snapshot:
    """`m_keys` has each key that a Set may have given the port since."""

    port_guid: int
    port: PortInfo
    tables: list[tuple[Attribute, int]]  # each block with its modifier
    m_keys: list[int] = field(default_factory=list)

    @classmethod
    def take(
        cls, client: Client, route: Route, node: NodeInfo, port: PortInfo, blocks: Blocks
    ) -> Self:
        """A table that cannot be read whole is left out."""
        tables: list[tuple[Attribute, int]] = []
        for kind, modifiers in blocks.items():
            read = [(client.get(route, kind, each, m_key=port.m_key), each) for each in modifiers]
            if all(block for block, _ in read):
                tables += [(block, modifier) for block, modifier in read if block]
        return cls(node.port_guid, port, tables)

    @property
    def attribute_ids(self) -> set[int]:
        return {PortInfo.ID, *(block.ID for block, _ in self.tables)}

    def save(self, path: Path) -> None:
        """It is on the disk before this returns. Only its owner may read it, for the M_Key."""
        document = {
            "version": _VERSION,
            "port_guid": f"{self.port_guid:#018x}",
            "port_info": self.port.pack().hex(),
            "tables": [[block.ID, modifier, block.pack().hex()] for block, modifier in self.tables],
            "m_keys": [f"{each:#018x}" for each in self.m_keys],
        }
        try:
            (draft := path.with_suffix(".new")).unlink(missing_ok=True)
            with open(draft, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                print(json.dumps(document, indent=2), file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}, so no more Sets were sent") from None

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            document = json.loads(path.read_bytes())
            if document["version"] != _VERSION:
                raise ValueError("it is from a newer ibgold")
            return cls(
                int(document["port_guid"], 16),
                PortInfo.unpack(bytes.fromhex(document["port_info"])),
                [
                    (ATTRIBUTES[kind].unpack(bytes.fromhex(data)), int(modifier))
                    for kind, modifier, data in document["tables"]
                ],
                [int(each, 16) for each in document["m_keys"]],
            )
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{path}: the saved settings cannot be read: {error}") from None

    def restore(self, client: Client, route: Route) -> list[str]:
        """Write back what differs, and give the names of what still differs afterwards."""
        keys = dict.fromkeys([*reversed(self.m_keys), self.port.m_key])
        for wanted in self._port_sets():
            for m_key in keys:
                # With a wrong key, a Get shows the right one, or 0, or gets no reply.
                if (shown := client.get(route, PortInfo, m_key=m_key)) and (
                    self._settings(shown) == self._settings(self.port)
                    or client.set(route, wanted, m_key=shown.m_key or m_key)
                ):
                    break
            keys = {self.port.m_key: None} | keys
        m_key = self.port.m_key
        if not (shown := client.get(route, PortInfo, m_key=m_key)):
            return ["PortInfo, which gets no reply"]
        now = self._settings(shown)
        left = [
            PortInfo.FIELDS[name].label
            for name, value in self._settings(self.port).items()
            if now[name] != value and self._can_be_set(name, value)
        ]
        for block, modifier in self.tables:
            if client.get(route, type(block), modifier, m_key=m_key) != block:
                client.set(route, block, modifier, m_key=m_key)
                if client.get(route, type(block), modifier, m_key=m_key) != block:
                    left.append(block.TITLE)
        return list(dict.fromkeys(left))

    def _port_sets(self) -> list[PortInfo]:
        """A port may refuse a whole Set for its LID 0, so a valid one comes first."""
        exact = self.port.replace(port_state=0, port_physical_state=0, client_reregister=0)
        spare = _SPARE_LIDS | {"neighbor_mtu": 1}
        valid = {n: v for n, v in spare.items() if not self._can_be_set(n, getattr(exact, n))}
        return [exact.replace(**valid), exact] if valid else [exact]

    def _settings(self, port: PortInfo) -> dict[str, int]:
        names = [*writable(self.port), "local_phy_errors", "overrun_errors", "m_key_violations"]
        return {name: getattr(port, name) for name in names}

    @staticmethod
    def _can_be_set(name: str, value: int) -> bool:
        if name in _SPARE_LIDS:
            return value in UNICAST_LIDS
        return {"neighbor_mtu": value != 0, "m_key_violations": False}.get(name, True)
