"""Whether a reply carries back what its request had, and goes to the right place."""

from operator import attrgetter

from ibgold.check.finding import Finding, downgrade_to_warning
from ibgold.check.packet.headers import wrong_field
from ibgold.check.sma import rules, stimulus
from ibgold.check.sma.port_model import PortModel
from ibgold.endpoint.keys import FULL_MEMBER
from ibgold.mad.datagram import MAD_SIZE, DirectedSMP, MadHeader, Method
from ibgold.mad.packet import GSI_Q_KEY, Packet
from ibgold.mad.requests import port_info_set
from ibgold.wire.data_packet import TRAILER_SIZE
from ibgold.wire.headers import BTH, DETH, LRH, PERMISSIVE_LID, port_lids
from ibgold.wire.layout import Layout

# Where each path starts, counted from the end of its packet, which may have a GRH.
_PATH_AT = {
    name: DirectedSMP.FIELDS[name].span.start - MAD_SIZE - TRAILER_SIZE
    for name in ("initial_path", "return_path")
}
_INITIAL_PATH, _RETURN_PATH = _PATH_AT.values()
_PATH_SIZE = _RETURN_PATH - _INITIAL_PATH
_ECHOED = ("mgmt_class", "attribute_id", "attribute_modifier")
_DIRECTED_ECHO = attrgetter(*_ECHOED, "hop_count", "hop_pointer", "dr_slid", "dr_dlid")
_DLID, _SLID, _GET_RESP = LRH.FIELDS["dlid"].span, LRH.FIELDS["slid"].span, Method.GET_RESP.value


def subject(mad: MadHeader) -> tuple[int, int, int]:
    """What a MAD is about."""
    return mad.mgmt_class, mad.attribute_id, mad.attribute_modifier


def check_echo(request: Packet, reply: Packet, model: PortModel) -> list[Finding]:
    asked, got = request.mad, reply.mad
    if not (asked and got):
        return []
    found = (
        []
        if _is_plain_echo(asked, got, request, reply)
        else check_echoed_headers(request, reply, model)
    )
    if asked.tid != got.tid:
        found.insert(0, wrong_field(rules.ECHO, reply, type(got), "tid", asked.tid))
    if isinstance(asked, DirectedSMP) and isinstance(got, DirectedSMP):
        found += check_paths(asked.hop_pointer, asked.hop_count, request, reply, model)
    return with_stimulus(found, request)


def _is_plain_echo(asked: MadHeader, got: MadHeader, request: bytes, reply: bytes) -> bool:
    """A quick way to pass the usual reply to a directed SMP."""
    return (
        isinstance(asked, DirectedSMP)
        and isinstance(got, DirectedSMP)
        and got.method == _GET_RESP
        and _DIRECTED_ECHO(got) == _DIRECTED_ECHO(asked)
        and reply[_DLID] == request[_SLID]
    )


def with_stimulus(found: list[Finding], request: bytes) -> list[Finding]:
    """Downgrade the findings to warnings, if no real peer sends such a request."""
    if found and (odd := stimulus.oddities(Packet.of(request))):
        reason = stimulus.NEVER_SENT + stimulus.sentence(odd)
        return [downgrade_to_warning(each, reason) for each in found]
    return found


def check_echoed_headers(request: Packet, reply: Packet, model: PortModel | None) -> list[Finding]:
    """All but the TID and the paths. What passes with no `model` passes with any."""
    asked, got, lrh, back = request.mad, reply.mad, request.lrh, reply.lrh
    if not (asked and got and lrh and back and request.bth and request.deth):
        return []
    found = []

    def expect(header: Layout | None, layout: type[Layout], name: str, value: int) -> None:
        if getattr(header, name) != value:
            found.append(wrong_field(rules.ECHO, reply, layout, name, value))

    kind = type(got)
    expect(got, kind, "method", Method.GET_RESP)
    for name in _ECHOED:
        expect(got, kind, name, getattr(asked, name))
    if isinstance(asked, DirectedSMP) and isinstance(got, DirectedSMP):
        for name in ("hop_count", "dr_slid", "dr_dlid"):
            expect(got, kind, name, getattr(asked, name))
        # Software sees the pointer one step back, and smp.return-route warns of that.
        if asked.hop_count > 1 or got.hop_pointer > asked.hop_pointer:
            expect(got, kind, "hop_pointer", asked.hop_pointer)
        # Linux's qib driver puts its own LID in a directed request, and needs no reply to it.
        if not back.dlid == asked.dr_slid == PERMISSIVE_LID:
            expect(back, LRH, "dlid", lrh.slid)
        return found
    expect(back, LRH, "dlid", lrh.slid)
    if back.slid != lrh.dlid and not (model and _is_own_lid(back.slid, request, model)):
        wrong = wrong_field(rules.ECHO, reply, LRH, "slid", lrh.dlid)
        found.append(downgrade_to_warning(wrong, "Linux accepts a reply from any LID."))
    if not request.smp and reply.bth:
        expect(reply.bth, BTH, "dest_qp", request.deth.src_qp)
        expect(reply.deth, DETH, "q_key", GSI_Q_KEY)
        # A limited member drops a reply from another limited member.
        membership = (reply.bth.p_key | ~request.bth.p_key) & FULL_MEMBER
        expect(reply.bth, BTH, "p_key", membership | request.bth.p_key & ~FULL_MEMBER)
    return found


def check_paths(
    pointer: int, hops: int, request: bytes, reply: bytes, model: PortModel
) -> list[Finding]:
    """The paths of two directed SMPs. `pointer` and `hops` are those of the request."""
    if not 0 < hops < _PATH_SIZE:
        return []
    if pointer == hops == 1 and request[_INITIAL_PATH + 1] == reply[_INITIAL_PATH + 1]:
        node = model.node  # one hop is the usual case, and needs no slices
        if not node or reply[_RETURN_PATH + 1] == node.local_port_num:
            return []
    found = []
    start, stop = _INITIAL_PATH + 1, _INITIAL_PATH + 1 + hops
    if request[start:stop] != reply[start:stop]:
        found.append(_wrong_path(reply, "initial_path", request[start:stop]))
    # The nodes from HopPointer on add their own ports to ReturnPath.
    start, stop = _RETURN_PATH + 1, _RETURN_PATH + min(pointer or 1, hops + 1)
    wanted, got = request[start:stop], reply[start:stop]
    if pointer == hops and model.node and reply[stop] not in (0, model.node.local_port_num):
        wanted += bytes([model.node.local_port_num])
    if wanted != got:
        found.append(_wrong_path(reply, "return_path", wanted))
    return found


def _wrong_path(reply: bytes, name: str, ports: bytes) -> Finding:
    sent = reply[_PATH_AT[name] :][:_PATH_SIZE]
    right = sent[:1] + ports + sent[1 + len(ports) :]
    return wrong_field(rules.ECHO, reply, DirectedSMP, name, right)


def _is_own_lid(slid: int, request: Packet, model: PortModel) -> bool:
    """A reply may come from any LID of the port, or from the one that a Set has just given it."""
    wanted = port_info_set(request)
    if wanted and slid in port_lids(wanted.lid, wanted.lmc):
        return True
    return slid in port_lids(LRH.unpack(request).dlid, model.value_if_known("lmc") or 0)
