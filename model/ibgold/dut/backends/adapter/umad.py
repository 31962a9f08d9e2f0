"""A port of a Linux adapter, through libibumad."""

import ctypes
import os
import time
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from ibgold.errors import InputError
from ibgold.mad.datagram import MAD_SIZE, SMP, SMP_CLASS_VERSION, MadHeader, MgmtClass

_LIBRARY = "libibumad.so.3"
_TID_BITS = 0xFFFF_FFFF  # the kernel puts its own number in the other 32
_PROTOTYPES = {
    "umad_open_port": [c_char_p, c_int],
    "umad_close_port": [c_int],
    "umad_register": [c_int, c_int, c_int, ctypes.c_uint8, c_void_p],
    "umad_set_addr": [c_void_p, c_int, c_int, c_int, c_int],
    "umad_send": [c_int, c_int, c_void_p, c_int, c_int, c_int],
    "umad_recv": [c_int, c_void_p, ctypes.POINTER(c_int), c_int],
    "umad_status": [c_void_p],
}


class UmadPort:
    """One SMP is on its way at a time. Raises InputError."""

    def __init__(self, name: str, port: int) -> None:
        try:
            self._library = library = ctypes.CDLL(_LIBRARY)
        except OSError:
            raise InputError(
                f"[adapter] needs Linux and {_LIBRARY}: sudo apt install libibumad3"
            ) from None
        for function, arguments in _PROTOTYPES.items():
            getattr(library, function).argtypes = arguments
        library.umad_size.restype = c_size_t
        library.umad_init()
        self._where = f"port {port} of {name}"
        self._handle = library.umad_open_port(name.encode(), port)
        self._check(self._handle, "open", "; `ibstat` lists the ports, and most need root")
        self._agents = {
            kind: library.umad_register(self._handle, kind, SMP_CLASS_VERSION, 0, None)
            for kind in (MgmtClass.SUBN_DIRECTED_ROUTE.value, MgmtClass.SUBN_LID_ROUTED.value)
        }
        self._check(min(self._agents.values()), "send SMPs from")
        self._header_size = library.umad_size()  # known only once a port is open

    def close(self) -> None:
        self._library.umad_close_port(self._handle)

    def exchange(self, request: SMP, dlid: int, seconds: float) -> bytes | None:
        """The reply, or None. It is never sent twice, since a port counts each wrong M_Key."""
        library, deadline = self._library, time.monotonic() + seconds
        buffer = ctypes.create_string_buffer(bytes(self._header_size) + request.pack())
        library.umad_set_addr(buffer, dlid, 0, 0, 0)
        agent, timeout = self._agents[request.mgmt_class], max(round(1000 * seconds), 1)
        self._check(library.umad_send(self._handle, agent, buffer, MAD_SIZE, timeout, 0), "use")
        while (left := deadline - time.monotonic()) > 0:
            buffer = ctypes.create_string_buffer(self._header_size + MAD_SIZE)
            size = c_int(MAD_SIZE)
            if library.umad_recv(self._handle, buffer, size, max(round(1000 * left), 1)) < 0:
                continue  # the time is up, or a signal came
            mad = buffer.raw[self._header_size :]
            if (MadHeader.unpack(mad).tid ^ request.tid) & _TID_BITS == 0:
                # When the kernel gives up, it hands the request back with a status.
                return None if library.umad_status(buffer) else mad
        return None

    def _check(self, result: int, verb: str, advice: str = "") -> None:
        if result < 0:
            raise InputError(f"cannot {verb} {self._where}: {os.strerror(-result)}{advice}")
