"""The sockets that libumad2sim connects to."""

import contextlib
import itertools
import os
import secrets
import selectors
import shutil
import socket
import struct
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from ibgold.fabric.adapter import Adapter
from ibgold.fabric.errors import log
from ibgold.fabric.port import HOST
from ibgold.fabric.protocol import Control, Kind, Message

CREDENTIALS = struct.Struct("=iII")  # pid, uid, gid

_WORD = struct.Struct("=I")
_VENDOR = struct.pack("=III4xQ", HOST.vendor_id, HOST.device_id, HOST.revision, 0)
_CLIENT_IDS = range(1, 1 << 16)  # they go in the top of a TID, where 0 is the adapter's own


@dataclass
class _Client:
    pid: int
    socket: socket.socket
    sysfs: Path | None  # which the library leaves behind when it is killed
    backlog: deque[bytes] = field(default_factory=deque)  # the kernel queues only a few


class Server:
    """Any local user can reach an abstract socket, so it heeds only our own user's datagrams."""

    def __init__(self, adapter: Adapter) -> None:
        self.name = f"ibgold-{secrets.token_hex(8)}"
        self.connections = 0
        self._adapter = adapter
        self._clients: dict[int, _Client] = {}
        self._ids = itertools.cycle(_CLIENT_IDS)
        self._selector = selectors.DefaultSelector()
        self._control = self._bind("ctl")
        self._selector.register(self._control, selectors.EVENT_READ)

    def poll(self, seconds: float) -> bool:
        """Pass on what waits in either direction, and say whether any client spoke."""
        self._deliver()
        ready = self._selector.select(seconds)
        for key, _ in ready:
            if key.data is None:
                self._serve_control()
            elif key.data in self._clients:
                self._serve_data(key.data)
        for number, client in list(self._clients.items()):
            if not os.path.exists(f"/proc/{client.pid}"):
                self._drop(number)
        return bool(ready)

    def close(self) -> None:
        for number in list(self._clients):
            self._drop(number)
        self._selector.close()
        self._control.close()

    def _address(self, suffix: str) -> str:
        return f"\0{self.name}:{suffix}\0"

    def _bind(self, suffix: str) -> socket.socket:
        bound = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        bound.setblocking(False)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        bound.bind(self._address(suffix))
        return bound

    def _receive(self, source: socket.socket) -> tuple[bytes, int, bytes | None] | None:
        """A datagram, its sender's pid and its sender's address."""
        try:
            data, extras, _, address = source.recvmsg(4096, socket.CMSG_SPACE(CREDENTIALS.size))
        except OSError:
            return None
        pid, uid, _ = CREDENTIALS.unpack(extras[0][2])
        if uid != os.getuid():
            log.error("ignored a datagram from user %d: the fabric is private", uid)
            return None
        return data, pid, address

    def _serve_control(self) -> None:
        if not (received := self._receive(self._control)):
            return
        data, pid, address = received
        try:
            request = Control.unpack(data)
            answer = Control(request.client, request.kind, self._answer(request, pid))
        except (ValueError, OSError) as error:
            log.error("refused a malformed control datagram from process %d: %s", pid, error)
            answer = Control(0, Kind.ERROR)
        if address:
            with contextlib.suppress(OSError):
                self._control.sendto(answer.pack(), address)

    def _answer(self, request: Control, pid: int) -> bytes:
        if request.kind == Kind.CONNECT:
            # With the node's name echoed, the library prints no warning.
            return _WORD.pack(self._connect(pid)) + request.data[_WORD.size :]
        if request.client not in self._clients:
            raise ValueError(f"there is no client {request.client}")
        port = self._adapter.port
        match request.kind:
            case Kind.DISCONNECT:
                self._adapter.forget(request.client)
            case Kind.SET_IS_SM:
                self._adapter.set_sm(request.client, any(request.data))
            case Kind.GET_VENDOR:
                return _VENDOR
            case Kind.GET_NODE_INFO:
                return port.node_info.pack()
            case Kind.GET_PORT_INFO:
                return port.port_info.pack()
            case Kind.GET_P_KEYS:
                return port.p_key_table.pack()
            case _:
                raise ValueError(f"its type, {request.kind}, is unknown")
        return request.data

    def _connect(self, pid: int) -> int:
        sysfs = Path(os.readlink(f"/proc/{pid}/cwd"), f"sys-{pid}")
        number = next(each for each in self._ids if each not in self._clients)
        data = self._bind(f"out{number}")
        try:
            data.connect(self._address(f"in{pid}"))
        except OSError:
            data.close()
            raise ValueError("it has no data socket") from None
        # A folder that is there before the library makes its own is the user's.
        self._clients[number] = _Client(pid, data, None if sysfs.exists() else sysfs)
        self._selector.register(data, selectors.EVENT_READ, number)
        self.connections += 1
        return number

    def _serve_data(self, number: int) -> None:
        if not (received := self._receive(self._clients[number].socket)):
            return
        data, pid, _ = received
        try:
            message = Message.unpack(data)
        except ValueError as error:
            log.error("ignored a malformed datagram from process %d: %s", pid, error)
        else:
            self._adapter.submit(number, message)

    def _deliver(self) -> None:
        while self._adapter.deliveries:
            number, message = self._adapter.deliveries.popleft()
            if client := self._clients.get(number):
                client.backlog.append(message.pack())
        for client in self._clients.values():
            with contextlib.suppress(OSError):  # its queue is full, or it is about to be dropped
                while client.backlog:
                    client.socket.send(client.backlog[0])
                    client.backlog.popleft()

    def _drop(self, number: int) -> None:
        client = self._clients.pop(number)
        self._adapter.forget(number)
        self._selector.unregister(client.socket)
        client.socket.close()
        if client.sysfs:
            shutil.rmtree(client.sysfs, ignore_errors=True)
