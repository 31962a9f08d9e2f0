"""Golden vectors as JSON, as a C header and as a SystemVerilog package."""

import json
import re
from collections.abc import Callable, Sequence

from ibgold.golden.masks import Golden

VERSION = 1

_ABOUT = [
    "Requests and golden replies, made by ibgold. Play them in order to a port that has just been",
    "reset, and whose link is up. A reply of size 0 means that none may come.",
    "A 1 in a mask is a bit that the device may choose. The CRCs of a whole packet follow from",
    "such bits, so they are masked too, and must be checked by computing them.",
]

_C = """\
#ifndef {guard}
#define {guard}

#include <stddef.h>
#include <stdint.h>

#ifndef IBGOLD_VECTOR_DEFINED
#define IBGOLD_VECTOR_DEFINED
struct ibgold_vector {{
    const char *title;
    const uint8_t *request, *reply, *mask;
    size_t request_size, reply_size;
    int restarts_link; /* after its reply the port takes its link down, and it comes up again */
}};

/* The first byte of `reply` that is wrong, or -1 if none is. `size` is 0 for no reply. */
static inline long ibgold_first_wrong_byte(const struct ibgold_vector *vector,
                                           const uint8_t *reply, size_t size)
{{
    size_t at = 0;
    while (at < size && at < vector->reply_size &&
           ((reply[at] ^ vector->reply[at]) & ~vector->mask[at]) == 0)
        at++;
    return at == size && at == vector->reply_size ? -1 : (long)at;
}}
#endif

{arrays}

enum {{ {upper}_COUNT = {count} }};

static const struct ibgold_vector {name}[{upper}_COUNT] = {{
{rows}
}};

#endif
"""

_SYSTEM_VERILOG = """\
package {name};

  localparam int COUNT = {count};
  localparam int MAX_BYTES = {most};

  // The first byte on the wire is in the top bits, and zeros fill the rest.
  typedef logic [8*MAX_BYTES-1:0] bytes_t;

  function automatic logic [7:0] byte_of(bytes_t data, int at);
    return data[8*(MAX_BYTES-1-at)+:8];
  endfunction

{functions}
  // The first byte of `got` that is wrong for vector n, or -1 if none is. `size` is 0 for no reply.
  function automatic int first_wrong_byte(int n, bytes_t got, int size);
    bytes_t wrong;
    int first;
    wrong = (got ^ reply(n)) & ~mask(n);
    first = size == reply_size(n) ? -1 : size < reply_size(n) ? size : reply_size(n);
    for (int at = (first < 0 ? size : first) - 1; at >= 0; at--)
      if (byte_of(wrong, at) !== 8'h00) first = at;
    return first;
  endfunction

endpackage
"""


def write_json(vectors: Sequence[Golden], name: str = "") -> bytes:
    entries = [
        {
            "title": each.title,
            "request": each.request.hex(),
            "reply": each.reply.hex() or None,
            "mask": each.mask.hex() or None,
            "restarts_link": each.restarts_link,
        }
        for each in vectors
    ]
    return json.dumps({"version": VERSION, "vectors": entries}, indent=2).encode() + b"\n"


def write_c(vectors: Sequence[Golden], name: str) -> bytes:
    """`name` is that of the file, and becomes that of the array."""
    name, arrays, rows = _identifier(name), [], []
    for number, each in enumerate(vectors):
        pointers = []
        for part in ("request", "reply", "mask"):
            data = getattr(each, part)
            pointers.append(f"{name}_{part}_{number}" if data else "NULL")
            lines = (
                ", ".join(f"0x{it:02x}" for it in data[at : at + 16])
                for at in range(0, len(data), 16)
            )
            body = ",\n    ".join(lines)
            arrays += [f"static const uint8_t {pointers[-1]}[] = {{\n    {body}\n}};"] * bool(data)
        sizes = f"{len(each.request)}, {len(each.reply)}, {int(each.restarts_link)}"
        rows.append(f"    {{{_string(each.title)},\n     {', '.join(pointers)}, {sizes}}},")
    text = _C.format(
        guard=f"{name.upper()}_H",
        name=name,
        upper=name.upper(),
        count=len(vectors),
        arrays="\n".join(arrays),
        rows="\n".join(rows),
    )
    return ("/* " + "\n * ".join(_ABOUT) + " */\n" + text).encode()


def write_system_verilog(vectors: Sequence[Golden], name: str) -> bytes:
    """Each part is a function of the vector's number, since Icarus has no arrays of parameters."""
    most = max(len(data) for each in vectors for data in (each.request, each.reply))

    def literal(data: bytes) -> str:
        padded = data.ljust(most, b"\0")
        words = (padded[at : at + 32] for at in range(0, most, 32))
        joined = ",\n          ".join(f"{8 * len(it)}'h{it.hex('_', -4)}" for it in words)
        return f"{{\n          {joined}}}" if data else "'0"

    def function(kind: str, part: str, value: Callable[[Golden], object], default: str) -> str:
        cases = "".join(f"      {n}: return {value(each)};\n" for n, each in enumerate(vectors))
        return (
            f"  function automatic {kind} {part}(int n);\n    case (n)\n{cases}"
            f"      default: return {default};\n    endcase\n  endfunction\n\n"
        )

    functions = [
        function("string", "title", lambda it: _string(it.title), '""'),
        function("int", "request_size", lambda it: len(it.request), "0"),
        function("int", "reply_size", lambda it: len(it.reply), "0"),
        function("bit", "restarts_link", lambda it: int(it.restarts_link), "0"),
        function("bytes_t", "request", lambda it: literal(it.request), "'0"),
        function("bytes_t", "reply", lambda it: literal(it.reply), "'0"),
        function("bytes_t", "mask", lambda it: literal(it.mask), "'0"),
    ]
    package = _identifier(name).removesuffix("_pkg") + "_pkg"
    text = _SYSTEM_VERILOG.format(
        name=package, count=len(vectors), most=most, functions="".join(functions).rstrip() + "\n"
    )
    return ("".join(f"// {line}\n" for line in _ABOUT) + text).encode()


WRITERS: dict[str, Callable[[Sequence[Golden], str], bytes]] = {
    "json": write_json,
    "c": write_c,
    "sv": write_system_verilog,
}


def _identifier(name: str) -> str:
    """It has the word "vectors" in it, so that it is never a keyword."""
    name = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_").removesuffix("_pkg")
    name = name if "vectors" in name.lower() else f"{name}_vectors"
    return name if name[0].isalpha() else f"ibgold_{name.lstrip('_')}"


def _string(text: str) -> str:
    """For both languages. An octal escape cannot end the string, or start a macro or a trigraph."""
    plain = re.sub(rb"[^\w (),.:+=/-]", lambda it: b"\\%03o" % it[0][0], text.encode())
    return f'"{plain.decode()}"'
