"""The headers of a data packet, in the order they are sent."""

from enum import IntEnum

from ibgold.wire.layout import Layout, named, uint
from ibgold.wire.opcodes import OPCODE_NAMES

MANAGEMENT_VL = 15
UNICAST_LIDS = range(0x0001, 0xC000)
MULTICAST_LIDS = range(0xC000, 0xFFFF)
PERMISSIVE_LID = 0xFFFF
DEFAULT_P_KEY = 0xFFFF
PSN_MODULUS = 1 << 24

UD_SEND_ONLY = 0x64
IP_VERSION = 6
NEXT_HEADER_IBA = 0x1B


class LNH(IntEnum):
    """Link Next Header: what follows the LRH."""

    RAW = 0
    RAW_IPV6 = 1
    LOCAL = 2
    GLOBAL = 3


_LNH_NAMES = {0: "raw", 1: "raw IPv6", 2: "BTH follows", 3: "GRH follows"}
show_lid = named({PERMISSIVE_LID: "permissive"}, "0x{:04X}")


def port_lids(base_lid: int, lmc: int) -> range:
    """The LIDs to which a port with this LID and LMC answers. LID 0 is never one of them."""
    first = base_lid >> lmc << lmc
    return range(max(first, 1), first + (1 << lmc)) if base_lid else range(0)


def show_gid(gid: int) -> str:
    return gid.to_bytes(16).hex(":", 2)


class LRH(Layout, size=8):
    """Local Route Header. PktLen counts 4-byte words from here through the ICRC."""

    vl: int = uint("VL", 0, 4)
    lver: int = uint("LVer", 4, 4)
    sl: int = uint("SL", 8, 4)
    lnh: int = uint("LNH", 14, 2, named(_LNH_NAMES), default=LNH.LOCAL)
    dlid: int = uint("DLID", 16, 16, show_lid)
    pkt_len: int = uint("PktLen", 37, 11, lambda words: f"0x{words:02X} ({words} words)")
    slid: int = uint("SLID", 48, 16, show_lid)


class GRH(Layout, size=40):
    """Global Route Header. PayLen counts the bytes after it through the ICRC."""

    ip_ver: int = uint("IPVer", 0, 4, default=IP_VERSION)
    tclass: int = uint("TClass", 4, 8)
    flow_label: int = uint("FlowLabel", 12, 20)
    pay_len: int = uint("PayLen", 32, 16, str)
    nxt_hdr: int = uint("NxtHdr", 48, 8, "0x{:02X}".format, default=NEXT_HEADER_IBA)
    hop_lmt: int = uint("HopLmt", 56, 8)
    sgid: int = uint("SGID", 64, 128, show_gid)
    dgid: int = uint("DGID", 192, 128, show_gid)


class BTH(Layout, size=12):
    """Base Transport Header."""

    opcode: int = uint("OpCode", 0, 8, named(OPCODE_NAMES, "0x{:02X}"), default=UD_SEND_ONLY)
    se: int = uint("SE", 8, 1)
    mig_req: int = uint("MigReq", 9, 1)
    pad_cnt: int = uint("PadCnt", 10, 2)
    tver: int = uint("TVer", 12, 4)
    p_key: int = uint("P_Key", 16, 16, default=DEFAULT_P_KEY)
    fecn: int = uint("FECN", 32, 1)
    becn: int = uint("BECN", 33, 1)
    dest_qp: int = uint("DestQP", 40, 24)
    ack_req: int = uint("AckReq", 64, 1)
    psn: int = uint("PSN", 72, 24)


class DETH(Layout, size=8):
    """Datagram Extended Transport Header, which follows the BTH of a UD packet."""

    q_key: int = uint("Q_Key", 0, 32)
    src_qp: int = uint("SrcQP", 40, 24)
