"""Random exchanges, good and faulty, written in the many ways that people and simulators do."""

import base64
import random
import textwrap
from itertools import zip_longest
from typing import NamedTuple

from ibgold import (
    GRH,
    Endpoint,
    LinkPacket,
    NodeDescription,
    NodeInfo,
    Packet,
    PortInfo,
    subn_get,
)
from ibgold.wire.crc import vcrc
from support.specimens import data_packet


def _flip(rng, packet, places):
    data = bytearray(packet)
    data[rng.choice(places)] ^= 1 << rng.randrange(8)
    return bytes(data)


def _with_vcrc(covered):
    return covered + vcrc(covered)


FAULTS = {
    "VCRC recomputed": lambda rng, it: _with_vcrc(it),
    "VCRC repeated": lambda rng, it: it + it[-2:],
    "VCRC missing": lambda rng, it: it[:-2],
    "ICRC missing": lambda rng, it: _with_vcrc(it[:-6]),
    "no CRCs": lambda rng, it: it[:-6],
    "trailer doubled": lambda rng, it: bytes(Packet.seal(it)),
    "wrong ICRC": lambda rng, it: _with_vcrc(_flip(rng, it[:-2], range(-4, 0))),
    "wrong VCRC": lambda rng, it: _flip(rng, it, range(-2, 0)),
    "CRCs of zeros": lambda rng, it: it[:-6] + bytes(6),
    "a bit flipped": lambda rng, it: _flip(rng, it, range(len(it))),
    "a bit of the LRH flipped": lambda rng, it: _flip(rng, it, range(8)),
    "wrong PktLen": lambda rng, it: bytes(Packet(it).edit(pkt_len=len(it) // 4 + 1)),
    "a word lost": lambda rng, it: it[:16] + it[20:],
}
PROSE = [
    "Hi all,",
    "the link stays in Init, and OpenSM 3.3.23 gives up after 4 tries.",
    "Node GUID: 0x0002c90300001234",
    "On 2013-04-12 17:06, Ada wrote:",
    "I added a bad face to port 1 at 2.5 Gb/s",
    "MAC 00:02:c9:12:34:56",
    "VCD info: dumpfile tb.vcd opened for output.",
    "tb.v:88: $finish called at 4120 (1ns)",
    "# Loading work.tb(fast)",
    "Any idea? Regards, Ed",
    "",
]
CHATTER = ["state=ARMED", "credits={}", "link is up", "fifo level {} of 64", "WARNING: {} stalls"]
PREFIXES = [
    "",
    "{t:20d} ",
    "{t} ",
    "{t}: ",
    "{t:08d} ",
    "{n:04x} ",
    "[{t}] ",
    "[{t} ns] ",
    "@{t}ns ",
    "# ",
    "# {t:10d} ",
    "# ** Info: (tb.sv:42) Time: {t} ps  ",
    "KERNEL: {t} ",
    "UVM_INFO mon.sv(42) @ {t}: uvm_test_top.env.mon [MON] ",
    "{t:9.2f}ns INFO     cocotb.tb.monitor   ",
    "tb.vhd:57:13:@{t}ns:(report note): ",
    "2026-01-02 17:06:{s:02d}.{t:06d} ",
    "beat {i}: ",
    "t={t} len={size} ",
    "{t},{n},",
]
LABELS = [("", ""), ("RX: ", "TX: "), ("rx ", "tx "), ("rx_data=", "tx_data="), ("-> ", "<- ")]
LABELS += [("request ", "reply "), ("data=", "data="), ("port 0 word ", "port 1 word ")]
SUFFIXES = ["", "", "", " last={last}", " {last}", " ok", " ({size} bytes)", " keep={keep:x}", ";"]
RADIXES = {
    "hex": bytes.hex,
    "HEX": lambda word: word.hex().upper(),
    "0x": lambda word: "0x" + word.hex(),
    "%0h": lambda word: f"{int.from_bytes(word):x}",
    "%#x": lambda word: hex(int.from_bytes(word)),
    "Verilog": lambda word: f"{8 * len(word)}'h{word.hex('_', -2)}",
    "VHDL": lambda word: f'x"{word.hex().upper()}"',
    "binary": lambda word: f"{int.from_bytes(word):0{8 * len(word)}b}",
    "decimal": lambda word: str(int.from_bytes(word)),
}


class Case(NamedTuple):
    text: str
    packets: list[bytes]
    fault: str | None
    layout: str


def case(seed):
    rng = random.Random(seed)
    packets, fault = _exchange(rng)
    layout = rng.choice([_words_log] * 4 + [_packets_log] * 2 + [_block, _listing, _mixed, _mixed])
    lines = [*_prose(rng), *layout(rng, packets), *_prose(rng)]
    quote, end = rng.choice(["", "", "", "> "]), rng.choice(["\n", "\n", "\r\n"])
    return Case("".join(quote + line + end for line in lines), packets, fault, layout.__name__[1:])


def _exchange(rng):
    packets, endpoint = [], Endpoint()
    for _ in range(rng.randint(1, 2)):
        if rng.random() < 0.6:
            kind = rng.choice([NodeInfo, PortInfo, NodeDescription])
            packets += [
                request := subn_get(kind, tid=rng.getrandbits(40)),
                endpoint.respond(request),
            ]
        else:
            for _ in range(2):
                size = rng.choice([0, 4, 17, 60, 200])
                payload = rng.choice([rng.randbytes(size), bytes(range(size)), bytes(size)])
                packets.append(data_packet(payload, grh=rng.choice([None, None, GRH()])))
    packets, fault = [bytes(each) for each in packets], rng.choice([*FAULTS, *[None] * len(FAULTS)])
    if fault:
        at = rng.randrange(len(packets))
        packets[at] = FAULTS[fault](rng, packets[at])
    if rng.random() < 0.15:
        update = LinkPacket.build(fctbs=rng.getrandbits(12), fccl=rng.getrandbits(12))
        packets.insert(rng.randrange(len(packets) + 1), bytes(update))
    return packets, fault


def _prose(rng):
    return rng.sample(PROSE, rng.choice([0, 0, 1, 3]))


def _chunks(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def _words(rng, radix, size):
    """Gives a function from a packet to its words. A short last word is filled up, or is not."""
    order, write = rng.choice([1, 1, -1]), RADIXES[radix]
    is_filled = radix in ("%0h", "%#x", "decimal") or rng.random() < 0.7
    filler = rng.choice([b"\0", b"\0", b"\x55"])
    return lambda packet: [
        write((word.ljust(size, filler) if is_filled else word)[::order])
        for word in _chunks(packet, size)
    ]


def _line_writer(rng):
    form = rng.choice(PREFIXES) + "{label}{data}" + rng.choice(SUFFIXES)
    time, count, step = rng.choice([0, 1000, 99_000]), 0, rng.choice([1, 4, 8, 10, 6400])

    def write(**values):
        nonlocal time, count
        time, count = time + step * rng.choice([1, 1, 1, 3]), count + 1
        return form.format(t=time, n=count, s=min(59, count // 8), **values)

    return write


def _words_log(rng, packets):
    """One word a line."""
    size, labels = rng.choice([1, 2, 4, 4, 8, 8, 16, 32, 64]), rng.choice(LABELS)
    words, write = _words(rng, rng.choice(list(RADIXES)), size), _line_writer(rng)
    beats = [
        [
            {"label": labels[n % 2], "data": word, "i": i, "size": len(packet)}
            | {"last": int(size * (i + 1) >= len(packet))}
            | {"keep": (1 << min(size, len(packet) - size * i)) - 1}
            for i, word in enumerate(words(packet))
        ]
        for n, packet in enumerate(packets)
    ]
    if labels[0] != labels[1] and rng.random() < 0.3:  # the two directions are busy at once
        sides = ([beat for each in beats[side::2] for beat in each] for side in (0, 1))
        beats = [[beat for pair in zip_longest(*sides) for beat in pair if beat]]
    lines, chatter = [], rng.choice([0, 0, 0.05])
    for beat in (beat for each in beats for beat in each):
        lines.append(write(**beat))
        if rng.random() < chatter:
            lines.append(rng.choice(CHATTER).format(rng.randint(1, 64)))
    return lines


def _as_one_line(rng):
    return rng.choice(
        [
            bytes.hex,
            bytes.hex,
            lambda it: it.hex(" "),
            lambda it: it.hex(" ", -4).upper(),
            lambda it: it.hex(":"),
            lambda it: "0x" + it.hex(),
            lambda it: it[::-1].hex(),
            lambda it: str(list(it)),
            lambda it: str([hex(byte) for byte in it]),
            lambda it: "'{" + ", ".join(f"'h{byte:x}" for byte in it) + "}",
            repr,
            lambda it: base64.b64encode(it).decode(),
            RADIXES["binary"],
        ]
    )


def _packets_log(rng, packets):
    """One packet a line."""
    write, labels, show = _line_writer(rng), rng.choice(LABELS), _as_one_line(rng)
    return [
        write(label=labels[n % 2], data=show(it), i=n, size=len(it), last=1, keep=3)
        for n, it in enumerate(packets)
    ]


def _block(rng, packets):
    """Rows of hex among prose, as in a mail; or lines that a mailer has wrapped."""
    if rng.random() < 0.25:
        width = rng.randint(60, 80)
        return [row for line in _packets_log(rng, packets) for row in textwrap.wrap(line, width)]
    group, width = rng.choice([(1, 6), (1, 16), (2, 16), (4, 12), (4, 16), (8, 32), (30, 30)])
    has_offsets, gap, lines = rng.random() < 0.3, rng.choice([[], [], [""]]), []
    for packet in packets:
        for number, row in enumerate(_chunks(packet, width)):
            label = " (LRH)" if not number and rng.random() < 0.2 else ""
            offset = f"{number * width:04x}: " if has_offsets else ""
            lines += [offset + row.hex(" ", -group) + label, *gap]
        lines += rng.choice([[], [""], ["", "and then this comes:", ""], _prose(rng)])
    return lines


def _listing(rng, packets):
    """An array in C, Python, JSON, Verilog or VHDL."""
    radix = rng.choice(["0x", "%#x", "Verilog", "VHDL", "decimal"])
    words, count = _words(rng, radix, rng.choice([1, 1, 2, 4])), rng.choice([1, 4, 8, 12])
    start, end = rng.choice([("uint8_t p[] = {", "};"), ("[", "]"), ("constant P : t := (", ");")])
    is_open, lines = rng.random() < 0.5, []
    for packet in packets:
        rows = ",\n".join("  " + ", ".join(row) for row in _chunks(words(packet), count))
        lines += (f"{start}\n{rows}\n{end}" if is_open else start + rows + end).splitlines()
    return lines


def _mixed(rng, packets):
    """Each packet in another form."""
    layouts = [_words_log, _packets_log, _packets_log, _block, _listing]
    return [line for it in packets for line in (*rng.choice(layouts)(rng, [it]), *_prose(rng))]
