"""Packets whose bytes owe nothing to ibgold, and the tools to make more.

The CRCs here are shift registers, stepped a bit at a time. They share no code with the model,
and each has a switch for every way to get it wrong.
"""

import io
import json
from pathlib import Path

from ibgold import BTH, DETH, LRH, Packet, check_packet
from ibgold.capture.pcap.pcap import PcapWriter

ROOT = Path(__file__).parents[3]
DATA = Path(__file__).parents[1] / "data"

EXAMPLES = {
    name: bytes.fromhex(digits)
    for name, digits in json.loads((DATA / "crc-examples.json").read_text()).items()
}
EXAMPLES_OF_ROCE = {
    name: bytes.fromhex(digits)
    for name, digits in json.loads((DATA / "roce-examples.json").read_text()).items()
}
LINK_PACKET = EXAMPLES["link_packet_recalled"]
FPGA_REPLY = Packet(EXAMPLES["fpga_case_getresp"])
FPGA_GET_MAIL = (DATA / "fpga-get-nodeinfo.txt").read_text()
FPGA_REPLY_MAIL = (DATA / "fpga-getresp.txt").read_text()
FPGA_STRANGE_MAIL = (DATA / "fpga-strange.txt").read_text()
# The request and the reply that were posted come from different runs.
FPGA_MATCHING_GET_MAIL = FPGA_GET_MAIL.replace("0000407C", "0002DCD4")
# A congestion notification from a ConnectX-4 Lx, with the ICRC that the card gave it.
ROCE_CNP = EXAMPLES_OF_ROCE["connectx4_cnp"]
FPGA_TOML = """\
[device]
node_guid = 0x55554598AF458723
port_guid = 0x55554598AF458723
system_image_guid = 0
vendor_id = 0x555545
device_id = 0
revision = 0
partition_cap = 1
description = "my endpoint"
"""

# For each field that the ICRC masks, the bits of each byte that count as ones.
LOCAL_MASKS = {"LRH.VL": {0: 0xF0}, "BTH byte 4": {12: 0xFF}}
GLOBAL_MASKS = {
    "the whole LRH": dict.fromkeys(range(8), 0xFF),
    "GRH.TClass": {8: 0x0F, 9: 0xF0},
    "GRH.FlowLabel": {9: 0x0F, 10: 0xFF, 11: 0xFF},
    "GRH.HopLmt": {15: 0xFF},
    "BTH byte 4": {52: 0xFF},
}


def shift_register(
    data, width, poly, *, seed=-1, reflect_in=True, reflect_out=True, invert=True, order="little"
):
    ones = (1 << width) - 1
    register = seed & ones
    for byte in data:
        for position in range(8) if reflect_in else reversed(range(8)):
            feedback = (register >> width - 1 ^ byte >> position) & 1
            register = register << 1 & ones ^ poly * feedback
    if reflect_out:
        register = int(f"{register:0{width}b}"[::-1], 2)
    return (register ^ ones * invert).to_bytes(width // 8, order)


def slow_vcrc(covered, *, poly=0x100B, **switches):
    return shift_register(covered, 16, poly, **switches)


def slow_icrc(body, *, masks=None, **switches):
    return shift_register(masked(body, masks), 32, 0x04C11DB7, **switches)


def masks_for(body):
    return GLOBAL_MASKS if body[1] & 3 == 3 else LOCAL_MASKS


def masked(body, masks=None):
    data = bytearray(body)
    for mask in (masks_for(body) if masks is None else masks).values():
        for at, bits in mask.items():
            data[at] |= bits
    return bytes(data)


def with_vcrc(covered, **switches):
    return covered + slow_vcrc(covered, **switches)


def sealed(body, **icrc_switches):
    return with_vcrc(body + slow_icrc(body, **icrc_switches))


def data_body(*, grh, payload=b"hello", pkt_len_error=0):
    """An RC Send from LRH to pad. No masked field is all ones, so each mask counts."""
    pad = -len(payload) % 4
    rest = bytes.fromhex(f"04{pad << 4:02x}ffff 00000123 00000456") + payload + bytes(pad)
    if grh:
        gids = bytes.fromhex("fe80" + "11" * 14 + "fe80" + "22" * 14)
        rest = bytes.fromhex(f"65a12345 {len(rest) + 4:04x}1b40") + gids + rest
    pkt_len = (8 + len(rest) + 4) // 4 + pkt_len_error
    return bytes.fromhex(f"203{3 if grh else 2}0002 {pkt_len:04x}0001") + rest


def data_packet(payload=b"data", *, grh=None, **fields):
    """An RC Send on VL0 from LID 1 to LID 2."""
    packet = Packet.build(LRH(dlid=2, slid=1), BTH(opcode=0x04, dest_qp=5), payload, grh=grh)
    return packet.edit(**fields)


def recorded(name):
    """A tool's requests as they reach the cable, from LID 1 to LID 2 or over their first hop."""
    packets = []
    for line in (DATA / f"{name}.txt").read_text().splitlines():
        mad = bytes.fromhex(line.split()[0])
        packet = Packet.build(LRH(vl=15, dlid=2, slid=1), BTH(), mad)
        if mad[1] == 0x81:
            packet = packet.edit(dlid=0xFFFF, slid=0xFFFF, hop_pointer=1)
        elif mad[1] != 0x01:
            packet = packet.edit(DETH(q_key=0x8001_0000, src_qp=1), vl=0, dest_qp=1)
        packets.append(packet)
    return packets


def written(*packets, step=0):
    """A pcap, in which the host and the device take turns."""
    writer = PcapWriter(file := io.BytesIO())
    for number, packet in enumerate(packets):
        writer.write(packet, nanoseconds=number * step, from_device=number % 2 == 1)
    return file.getvalue()


def flipped(packet, at):
    data = bytearray(packet)
    data[at] ^= 0x10
    return bytes(data)


def rules_of(packet):
    return [finding.rule for finding in check_packet(packet)]
