"""Writes the C through which main.c calls the firmware's hooks.

Each call is compiled at the end of the source that defines the function. So the compiler checks
the arguments and converts the types, and the function may be static or have a C++ name.
"""

from collections.abc import Mapping
from itertools import chain, repeat

from ibgold.config.software import Firmware
from ibgold.dut.backends.firmware.functions import Function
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
_IN, _OUT, _PORT, _SIZE, _VALUE = (
    f"ibgold_{name}" for name in ("in", "out", "port", "size", "value")
)
_IN_PLACE = f"__builtin_memcpy({_OUT}, {_IN}, {_SIZE})"  # the reply replaces the request
_ARGUMENTS = {
    "reset": [],
    "handle": [_IN, _OUT],
    "tick": [_VALUE],
    "link": [_PORT, _VALUE],
    "arrival": [_PORT, _VALUE],
    "violation": [_PORT, _VALUE, _IN, _SIZE],
    "trap": [_PORT, _OUT],
}
_OTHER_HANDLES = {"pnp": [_IN, _SIZE, _OUT], "p": [_IN_PLACE]}  # by Function.shape
_PRELUDE = """
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#ifdef __cplusplus
/* These do for C++ what void * does for C. */
struct ibgold_pointer { void *to; template <class T> operator T *() { return (T *)to; } };
struct ibgold_reference { void *to; template <class T> operator T &() { return *(T *)to; } };
#else
#pragma GCC diagnostic error "-Wint-conversion"
#endif
"""


def out_size(table: Firmware) -> int:
    return MAD_SIZE if table.attach == "mad" else PACKET_BUFFER_SIZE


def in_size(table: Firmware, handle: Function | None) -> int:
    """The least size of `in`. Firmware that is not told a packet's size cannot keep within it."""
    return 1 if handle and handle.shape == "pnp" else out_size(table)


def calls(table: Firmware, defined: Mapping[str, Function], *, is_cpp: bool) -> str:
    """The text to follow a source, which defines the functions of these hooks."""
    text = _PRELUDE
    for hook, function in defined.items():
        arguments = _ARGUMENTS[hook]
        if hook == "handle":
            arguments = _OTHER_HANDLES.get(function.shape, arguments)
        if is_cpp:
            arguments = list(map(_for_cpp, arguments, chain(function.parameters, repeat(""))))
        text += _call(table, hook, arguments, 'extern "C" ' * is_cpp)
    return text


def other_calls(table: Firmware, hooks: list[str]) -> str:
    """A source for the hooks that are not named, or whose function may be in a library."""
    text = "#include <stddef.h>\n#include <stdint.h>\n"
    for hook in hooks:
        if name := getattr(table, hook):
            text += f'#line 1 "{PLACE}{hook}"\n{SIGNATURES[hook].format(name)};\n'
        text += _call(table, hook, _ARGUMENTS[hook])
    return text


def _for_cpp(argument: str, parameter: str) -> str:
    if argument not in (_IN, _OUT, _IN_PLACE):
        return argument
    return f"ibgold_{'reference' if '&' in parameter else 'pointer'}{{{argument}}}"


def _call(table: Firmware, hook: str, arguments: list[str], linkage: str = "") -> str:
    """A function that returns the size of what the hook wrote to `out`."""
    name = getattr(table, hook)
    call = f"{name}({', '.join(arguments)})"
    if name is None:
        body = "return 0;"
    elif hook not in ("handle", "trap"):
        body = f"{call}; return 0;"
    elif table.attach == "mad":
        body = f"return {call} ? {MAD_SIZE} : 0;"
    else:
        body = f"return {call};"
    head = (
        f"int ibgold_{hook}(int {_PORT}, __UINT64_TYPE__ {_VALUE}, void *{_IN}, "
        f"unsigned {_SIZE}, void *{_OUT})"
    )
    return f'#line 1 "{PLACE}{hook}"\n{linkage}{head}; {head} {{ {body} }}\n'
