"""Packets saved in each format that ibgold reads: by the real tool, where that installs."""

import base64
import gzip
import shutil
import subprocess
import tempfile
from pathlib import Path

from ibgold import LinkPacket
from ibgold.signals.symbols import SymbolPort
from ibgold.wire.symbols import EGP, PAD, SDP, SLP, TS, stripe, unstripe
from support.specimens import written


class MissingToolError(Exception):
    pass


def tool(command, content):
    """What `command` prints or writes to OUT, given `content` as IN."""
    words = command.split()
    if not shutil.which(words[0]):
        raise MissingToolError(words[0])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "IN").write_bytes(content.encode() if isinstance(content, str) else content)
        printed = subprocess.run(words, cwd=folder, capture_output=True, check=True).stdout
        return Path(folder, "OUT").read_bytes() if "OUT" in words else printed


def pcap(packets):
    return written(*packets, step=1000)


def by_editcap(options):
    return lambda packets: tool(f"editcap {options} IN OUT", pcap(packets))


def by_text2pcap(options):
    return lambda packets: tool(f"text2pcap {options} IN OUT", each("od -Ax -tx1 -v IN")(packets))


def bare_erf(packets):
    """editcap 4.0 cannot write it."""
    return b"".join(
        written(*[b""] * n, it, step=1000)[24 + 32 * n + 16 :] for n, it in enumerate(packets)
    )


def link_type_247(packets):
    """text2pcap 4.0 does not know it, so its number is put in afterwards."""
    content = by_text2pcap("-F pcap -l 147")(packets)
    return content[:20] + content[20:24].replace(b"\x93", b"\xf7") + content[24:]


def whole(command):
    return lambda packets: tool(command, b"".join(packets))


def each(command):
    return lambda packets: b"".join(tool(command, packet) for packet in packets)


def rows(packet, size):
    return [packet[at : at + size] for at in range(0, len(packet), size)]


def printed(row):
    return "".join(chr(byte) if 32 <= byte < 127 else "." for byte in row)


def for_each(write):
    return lambda packets: "".join(write(packet, n) for n, packet in enumerate(packets, start=1))


@for_each
def wireshark_dump(packet, _):
    lines = (
        f"{16 * n:04x}   {row.hex(' '):<50}{printed(row)}\n"
        for n, row in enumerate(rows(packet, 16))
    )
    return "".join(lines) + "\n"


@for_each
def c_array(packet, number):
    lines = (
        f"{''.join(f'0x{b:02x}, ' for b in row)}/* {printed(row).replace('*/', '*.')} */\n"
        for row in rows(packet, 8)
    )
    return f"static const unsigned char pkt{number}[{len(packet)}] = {{\n{''.join(lines)}}};\n\n"


@for_each
def c_string(packet, _):
    lines = ('"' + "".join(f"\\x{byte:02x}" for byte in row) + '"' for row in rows(packet, 16))
    return " \\\n".join(lines) + ";\n"


@for_each
def mail(packet, number):
    lines = "".join(f"> {row.hex(' ', -4).upper()}\r\n" for row in rows(packet, 16))
    return f"> Then, as packet {number}, we see this:\r\n>\r\n{lines}>\r\n"


def words(packet, size, order="big"):
    filled = packet + bytes(-len(packet) % size)
    return [int.from_bytes(word, order) for word in rows(filled, size)]


def by_icarus(body, result):
    if not shutil.which("iverilog"):
        raise MissingToolError("iverilog")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tb.v").write_text(f"`timescale 1ns/1ps\nmodule tb;\n{body}\nendmodule\n")
        for command in ("iverilog -g2012 tb.v", f"vvp a.out {'-fst' * result.endswith('fst')}"):
            subprocess.run(command.split(), cwd=folder, capture_output=True, check=True)
        return Path(folder, result).read_bytes()


def writememh(size, order):
    def write(packets):
        values = [word for packet in packets for word in words(packet, size, order)]
        stores = "".join(f"m[{at}] = {8 * size}'h{value:x};\n" for at, value in enumerate(values))
        memory = f"reg [{8 * size - 1}:0] m [0:{len(values) + 20}];"
        return by_icarus(f'{memory}\ninitial begin {stores} $writememh("m.hex", m); end', "m.hex")

    return write


def clocks(packets, lanes=4, order="little", idle=3):
    """The value of each signal of two AXI4-Streams, clock by clock. The two take turns."""
    quiet = {f"{side}_t{role}": 0 for side in ("rx", "tx") for role in widths(lanes)}
    found = [quiet] * idle
    for number, packet in enumerate(packets):
        side, beats = ("rx", "tx")[number % 2], rows(packet, lanes)
        for count, beat in enumerate(beats, start=1):
            keep = (1 << len(beat)) - 1 << (lanes - len(beat)) * (order == "big")
            data = int.from_bytes(beat.ljust(lanes, b"\xee"), order)
            values = {
                "data": data,
                "keep": keep,
                "valid": 1,
                "ready": 1,
                "last": count == len(beats),
            }
            now = quiet | {f"{side}_t{role}": int(value) for role, value in values.items()}
            found += [now | {f"{side}_tready": 0}] * (count % 7 == 3) + [now]
        found += [quiet] * idle
    return found


def widths(lanes=4):
    return {"data": 8 * lanes, "keep": lanes, "valid": 1, "ready": 1, "last": 1}


def bits_of(samples, lanes=4):
    return {name: widths(lanes)[name[4:]] for name in samples[0]}


def ila(samples, bits, radix="HEX", window=1 << 30):
    """As Vivado exports it. With no `radix`, as its legacy option does."""
    titles = [f"top/u0/{name}" + f"[{n - 1}:0]" * (n > 1) for name, n in bits.items()]
    lines = [",".join(["Sample in Buffer,Sample in Window,TRIGGER", *titles])]
    if radix:
        lines.append(",".join(["Radix - UNSIGNED,UNSIGNED,UNSIGNED", *[radix] * len(bits)]))

    def cell(value, width):
        signed = value - (value >> width - 1 << width)
        return {
            "BINARY": f"{value:0{width}b}",
            "OCTAL": f"{value:o}",
            "UNSIGNED": value,
            "SIGNED": signed,
        }.get(radix, f"{value:x}")

    for at, sample in enumerate(samples):
        cells = [cell(sample[name], width) for name, width in bits.items()]
        lines.append(",".join(map(str, [at, at % window, int(at % window == 0), *cells])))
    return "\n".join([*lines, ""])


def signaltap(samples, bits, *, groups=True):
    def single(name):
        return [f"top|{name}[{n}]" for n in reversed(range(bits[name]))]

    def cells(name, value):
        return [f"{value:0{-(-bits[name] // 4)}X}"] * groups + list(f"{value:0{bits[name]}b}")

    buses = {name: f"top|{name}[{width - 1}..0]" for name, width in bits.items()}
    lines = ["Groups:", *(f"{buses[n]} =, {', '.join(single(n))},  hex" for n in bits if groups)]
    titles = [title for name in bits for title in [buses[name]] * groups + single(name)]
    lines += ["", "Data:", ", ".join(["time unit: s", *titles, ""]), "0, " + "X, " * len(titles)]
    for at, sample in enumerate(samples, start=1):
        lines.append(", ".join([str(at), *(c for n in bits for c in cells(n, sample[n])), ""]))
    return "\r\n".join([*lines, ""])


def waves(samples, bits, result="w.vcd"):
    """Each value changes at the very time of the clock's edge, as a register's does."""
    registers = "".join(f"reg [{width - 1}:0] {name};\n" for name, width in bits.items())
    steps = "".join(
        "@(posedge clk) "
        + "".join(f"{name} <= {bits[name]}'h{sample[name]:x}; " for name in bits)
        + "\n"
        for sample in samples
    )
    start = f'$dumpfile("{result}"); $dumpvars;'
    clock = "reg clk = 0; always #4 clk = !clk;"
    return by_icarus(f"{clock}\n{registers}initial begin {start}\n{steps}#20 $finish; end", result)


def signals(write, lanes=4, order="little", **options):
    def save(packets):
        samples = clocks(packets, lanes, order)
        return write(samples, bits_of(samples, lanes), **options)

    return save


def one_a_line(write):
    return lambda packets: "".join(f"{write(bytes(packet))}\n" for packet in packets)


FORMATS = {
    "pcap": pcap,
    "pcap, gzipped": lambda packets: gzip.compress(pcap(packets)),
    "pcapng": by_editcap("-F pcapng"),
    "pcapng, gzipped": lambda packets: tool("gzip -c IN", by_editcap("-F pcapng")(packets)),
    "ERF": bare_erf,
    "pcap of link type 247": link_type_247,
    "pcap of link type 147": by_text2pcap("-F pcap -l 147"),
    "pcapng of link type 147": by_text2pcap("-F pcapng -l 147"),
    "raw": b"".join,
    "raw, in little-endian words": lambda packets: b"".join(
        w[::-1] for w in rows(b"".join(packets), 4)
    ),
    "xxd": whole("xxd IN"),
    "xxd of each": each("xxd IN"),
    "xxd -a": whole("xxd -a IN"),
    "xxd -e": whole("xxd -e IN"),
    "xxd -e of each": each("xxd -e IN"),
    "xxd -g1 -u": whole("xxd -g1 -u -c 8 IN"),
    "xxd -i": each("xxd -i IN"),
    "xxd -p": whole("xxd -p IN"),
    "xxd -p, on one line": lambda packets: b"".join(packets).hex(),
    "xxd -p of each": each("xxd -p IN"),
    "hexdump": whole("hexdump IN"),
    "hexdump -x": whole("hexdump -x IN"),
    "hexdump -C": whole("hexdump -C IN"),
    "hexdump -C of each": each("hexdump -C IN"),
    "od": whole("od IN"),
    "od -b": whole("od -b IN"),
    "od -x": each("od -x IN"),
    "od -tx1z": whole("od -Ax -tx1z IN"),
    "od -tx4, decimal offsets": each("od -Ad -tx4 IN"),
    "od -tx8": whole("od -tx8 IN"),
    "od, no offsets": whole("od -An -v -tx1 IN"),
    "od -tx4, no offsets": lambda packets: b"and\n".join(
        tool("od -An -v -tx4 IN", it) for it in packets
    ),
    "tshark -x": lambda packets: tool("tshark -x -r IN", pcap(packets)),
    "tshark -V -x": lambda packets: tool("tshark -P -V -x -r IN", pcap(packets)),
    "Wireshark's dump": wireshark_dump,
    "hex stream": one_a_line(bytes.hex),
    "C array": c_array,
    "C array of words": one_a_line(
        lambda p: "uint32_t p[] = {" + ", ".join(map(hex, words(p, 4))) + "};"
    ),
    "C string": c_string,
    "Go literal": one_a_line(lambda packet: "[]byte{" + ", ".join(map(hex, packet)) + "}"),
    "Python's bytes": one_a_line(
        lambda packet: (
            f"b'\\x{packet[0]:02x}"
            + "".join(repr(bytes([b]))[2:-1].replace("'", "\\'") for b in packet[1:])
            + "'"
        )
    ),
    "Base64": one_a_line(lambda packet: base64.b64encode(packet).decode()),
    "base64, wrapped": whole("base64 IN"),
    "mail": mail,
    "mail, in little-endian words": lambda packets: mail(
        [b"".join(w[::-1] for w in rows(p, 4)) for p in packets]
    ),
    "$writememh, 8 bits": writememh(1, "big"),
    "$writememh, 16 bits": writememh(2, "big"),
    "$writememh, 32 bits": writememh(4, "big"),
    "$writememh, 64 bits, little-endian": writememh(8, "little"),
    "ILA": signals(ila),
    "ILA, legacy, 64 bits, big-endian": signals(ila, 8, "big", radix=None),
    **{
        f"ILA, {radix}": signals(ila, radix=radix)
        for radix in ("BINARY", "OCTAL", "UNSIGNED", "SIGNED")
    },
    "SignalTap": signals(signaltap),
    "SignalTap, bits only": signals(signaltap, 2, groups=False),
    "VCD": signals(waves),
    "FST": signals(waves, 8, result="w.fst"),
    "VCD, gzipped": lambda packets: gzip.compress(signals(waves, 1)(packets)),
}
SIGNAL_FORMATS = [name for name in FORMATS if name.startswith(("ILA", "SignalTap", "VCD", "FST"))]
AXI_MAP = '[dut.rx]\nprefix = "rx_"\n[dut.tx]\nprefix = "tx_"\n'
UPDATE = LinkPacket.build(fctbs=0x10D, fccl=0x21B)


def symbol_clocks(packets, lanes=1, *, training=20):
    """A transceiver's port with two symbols a lane: training sets, then packets between idles."""
    sets = [TS.TS1] * training + [TS.TS2] * training
    stream = "".join(unstripe([each.on_lane(n) for n in range(lanes)]) for each in sets)
    for packet in packets:
        start = SLP if isinstance(packet, LinkPacket) else SDP
        stream += "\x35" * 8 * lanes + start + packet.decode("latin-1") + EGP
        stream += PAD * (-len(stream) % lanes)
    stream += "\x35" * (8 * lanes + -len(stream) % (2 * lanes))
    port = SymbolPort({"data": "tx_data", "k": "tx_k"}, lanes, 2)
    values = (port.join(stripe(cells, lanes)) for cells in rows(stream, 2 * lanes))
    return [{f"tx_{role}": value for role, value in each.items()} for each in values]


def ila_of_symbols(packets, lanes=1, training=2):
    samples = symbol_clocks(packets, lanes, training=training)
    return ila(samples, {"tx_data": 16 * lanes, "tx_k": 2 * lanes})
