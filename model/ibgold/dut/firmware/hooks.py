"""Writes the C through which main.c calls the firmware's hooks.

Each call is compiled at the end of the source that defines the function. So the compiler checks
the arguments and converts the types, and the function may be static or have a C++ name.
"""

from collections.abc import Mapping

from ibgold.config.software import Firmware
from ibgold.dut.firmware.functions import Function
from ibgold.mad.datagram import MAD_SIZE

PACKET_BUFFER_SIZE = 8192  # more than PktLen can state
PLACE = "ibgold-hook-"  # followed by the hook, it is the file name in the compiler's messages
SIGNATURES = {
    "reset": "void {}(void)",
    "handle": "int {}(const uint8_t *in, uint8_t *out)",
    "tick": "void {}(uint64_t now_ns)",
    "link": "void {}(int port, int up)",
    "arrival": "void {}(int port, uint16_t slid)",
    "violation": "void {}(int port, int trap, const uint8_t *packet, size_t size)",
    "trap": "int {}(int port, uint8_t *out)",
}
_IN, _OUT = "IBGOLD_POINTER(ibgold_in)", "IBGOLD_POINTER(ibgold_out)"
_ARGUMENTS = {
    "reset": "",
    "handle": f"{_IN}, {_OUT}",
    "tick": "ibgold_value",
    "link": "ibgold_port, ibgold_value",
    "arrival": "ibgold_port, ibgold_value",
    "violation": f"ibgold_port, ibgold_value, {_IN}, ibgold_size",
    "trap": f"ibgold_port, {_OUT}",
}
# The other forms of `handle`, by Function.shape. With one pointer, the reply replaces the request.
_HANDLE_ARGUMENTS = {
    "pnp": f"{_IN}, ibgold_size, {_OUT}",
    "p": "IBGOLD_POINTER(__builtin_memcpy(ibgold_out, ibgold_in, ibgold_size))",
}
_PRELUDE = """
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-macros"
#ifdef __cplusplus
struct ibgold_pointer { void *to; template <class T> operator T *() { return static_cast<T *>(to); } };
#define IBGOLD_POINTER(to) ibgold_pointer{to}
#define IBGOLD_EXTERN extern "C"
#else
#pragma GCC diagnostic error "-Wint-conversion"
#define IBGOLD_POINTER(to) to
#define IBGOLD_EXTERN extern
#endif
"""  # noqa: E501


def out_size(table: Firmware) -> int:
    return MAD_SIZE if table.attach == "mad" else PACKET_BUFFER_SIZE


def in_size(table: Firmware, handle: Function | None) -> int:
    """The least size of `in`. Firmware that is not told a packet's size cannot keep within it."""
    return 1 if handle and handle.shape == "pnp" else out_size(table)


def calls(table: Firmware, defined: Mapping[str, Function]) -> str:
    """The text to follow a source, which defines the functions of these hooks."""
    return _PRELUDE + "".join(_call(table, hook, each.shape) for hook, each in defined.items())


def other_calls(table: Firmware, hooks: list[str]) -> str:
    """A source for the hooks that are not named, or whose function may be in a library."""
    text = "#include <stddef.h>\n#include <stdint.h>\n" + _PRELUDE
    for hook in hooks:
        if name := getattr(table, hook):
            text += f'#line 1 "{PLACE}{hook}"\n{SIGNATURES[hook].format(name)};\n'
        text += _call(table, hook, "")
    return text


def _call(table: Firmware, hook: str, shape: str) -> str:
    """A function that returns the size of what the hook wrote to `out`."""
    arguments = _ARGUMENTS[hook]
    if hook == "handle":
        arguments = _HANDLE_ARGUMENTS.get(shape, arguments)
    name = getattr(table, hook)
    if name is None:
        body = "return 0;"
    elif hook not in ("handle", "trap"):
        body = f"{name}({arguments}); return 0;"
    elif table.attach == "mad":
        body = f"return {name}({arguments}) ? {MAD_SIZE} : 0;"
    else:
        body = f"return 0 + {name}({arguments});"
    head = (
        f"int ibgold_{hook}(int ibgold_port, __UINT64_TYPE__ ibgold_value, void *ibgold_in, "
        "unsigned ibgold_size, void *ibgold_out)"
    )
    return f'#line 1 "{PLACE}{hook}"\nIBGOLD_EXTERN {head}; {head} {{ {body} }}\n'
