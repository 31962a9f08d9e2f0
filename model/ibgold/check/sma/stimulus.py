"""Words for what was special about a request, and whether a real peer ever sends its like."""

from collections.abc import Iterator

from ibgold.endpoint.drops import Drop
from ibgold.mad.datagram import BASE_VERSION, MAD_SIZE, DirectedSMP, Method
from ibgold.mad.packet import SMI_QP, Packet
from ibgold.wire.crc import VCRC_SIZE
from ibgold.wire.data_packet import TRAILER_SIZE, stated_size
from ibgold.wire.headers import DEFAULT_P_KEY, MANAGEMENT_VL, PERMISSIVE_LID, UD_SEND_ONLY
from ibgold.wire.layout import Layout

NEVER_SENT = "No real peer sends such a request."


def fault_in(request: Packet, drop: Drop | None) -> str:
    """What made the request one to drop, as the end of "the request had ..."."""
    lrh, bth, smp = request.lrh, request.bth, request.smp
    match drop:
        case Drop.BAD_END:
            return "a bad end (EBP)"
        case Drop.VCRC | Drop.ICRC:
            return f"a wrong {drop.name}"
        case Drop.LENGTH:
            stated = f", and a PktLen that means {stated_size(request)}" if lrh else ""
            return f"{len(request)} bytes{stated}"
        case Drop.LVER:
            return _show(lrh, "lver")
        case Drop.DLID:
            return f"{_show(lrh, 'dlid', 'vl')}, which is no address of this port"
        case Drop.VL if request.vl == MANAGEMENT_VL:
            return f"the multicast {_show(lrh, 'dlid')} on VL15"
        case Drop.VL:
            return f"{_show(lrh, 'vl')}, which was not open for data"
        case Drop.VL15_LNH:
            return f"{_show(lrh, 'lnh')} on VL15"
        case Drop.NOT_SMP:
            return _why_no_smp(request)
        case Drop.ROUTE if isinstance(smp, DirectedSMP):
            if smp.direction:
                return _show(smp, "direction")
            more = ["dr_dlid"] if smp.dr_dlid != PERMISSIVE_LID else []
            return _show(smp, "hop_pointer", "hop_count", *more)
        case Drop.M_KEY:
            return f"the wrong {_show(smp, 'm_key')}"
        case Drop.P_KEY:
            return f"{_show(bth, 'p_key')}, which matches none in the table"
        case Drop.Q_KEY:
            return f"the wrong {_show(request.deth, 'q_key')}"
    return _show(request.mad, "method")


def is_harmless(request: Packet, drop: Drop | None) -> bool:
    """Whether the request is intact, so that only a faulty sender could have made it."""
    if drop in (Drop.LVER, Drop.VL):
        return True
    is_whole = drop == Drop.LENGTH and len(request) % 4 == VCRC_SIZE and bool(request.bth)
    return is_whole and Packet.seal(request[:-TRAILER_SIZE]) == request


def oddities(request: Packet) -> list[str]:
    """What the request has that no real peer sends."""
    found = [f"reserved bits set in its {title}" for title in _with_reserved_bits(request)]
    bth, mad = request.bth, request.mad
    if bth and request.smp:
        found += [_show(bth, name) for name in ("fecn", "becn") if getattr(bth, name)]
    if mad and not mad.tid:
        found.append("TransactionID 0")
    if isinstance(mad, DirectedSMP):
        is_all_directed = mad.dr_slid == mad.dr_dlid == PERMISSIVE_LID
        if mad.hop_pointer > mad.hop_count or (is_all_directed and not mad.hop_count):
            found.append(_show(mad, "hop_pointer", "hop_count"))
    return found


def features(request: Packet) -> list[str]:
    """How a valid request differs from the first one that a manager sends on its own cable."""
    lrh, bth, deth, mad, smp = request.lrh, request.bth, request.deth, request.mad, request.smp
    if not (lrh and bth and deth and mad):
        return []
    plain: list[tuple[Layout, str, int]] = [
        (lrh, "dlid", PERMISSIVE_LID),
        (lrh, "sl", 0),
        (bth, "p_key", DEFAULT_P_KEY),
        (mad, "attribute_modifier", 0),
    ]
    plain += [(deth, "q_key", 0), (smp, "m_key", 0)] if smp else [(lrh, "vl", 0)]
    if isinstance(mad, DirectedSMP):
        plain += [(mad, "hop_count", 1), (mad, "dr_slid", PERMISSIVE_LID)]
    found = [_show(header, name) for header, name, value in plain if getattr(header, name) != value]
    if smp and smp.method == Method.GET and any(smp.data):
        found.append("data that is not zero")
    return found


def sentence(parts: list[str]) -> str:
    """It starts with a space, or is empty."""
    return f" The request had {_listed(parts)}." if parts else ""


def _why_no_smp(request: Packet) -> str:
    lrh, bth, mad = request.lrh, request.bth, request.mad
    if request.vl != MANAGEMENT_VL:
        return f"DestQP 0 on {_show(lrh, 'vl')}"
    if not bth:
        return "no BTH"
    if bth.opcode != UD_SEND_ONLY:
        return _show(bth, "opcode")
    if bth.dest_qp != SMI_QP:
        return f"{_show(bth, 'dest_qp')} on VL15"
    if not mad:
        return f"a payload of {len(request.payload)} bytes, and not {MAD_SIZE}"
    if mad.base_version != BASE_VERSION:
        return _show(mad, "base_version")
    if not request.smp:
        return _show(mad, "mgmt_class")
    return f"{_show(lrh, 'dlid', 'slid')}, though it was routed by LID"


def _with_reserved_bits(request: Packet) -> Iterator[str]:
    for header in (request.lrh, request.bth, request.deth):
        if header:
            at, size = request.offset_of(type(header)), header.SIZE
            used = sum((1 << f.width) - 1 << 8 * size - f.end for f in header.FIELDS.values())
            if int.from_bytes(request[at : at + size]) & ~used:
                yield header.TITLE


def _show(header: Layout | None, *names: str) -> str:
    if not header:
        return "a header that is cut short"
    fields = [(header.FIELDS[name], getattr(header, name)) for name in names]
    return _listed([f"{field.label} {field.text(value)}" for field, value in fields])


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
