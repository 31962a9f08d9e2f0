"""tshark reads the pcaps that ibgold writes, and finds the same value in each field."""

import ipaddress
import json
import subprocess

import pytest

from ibgold import (
    BTH,
    LRH,
    ClassPortInfo,
    GUIDInfo,
    KeyViolation,
    LedInfo,
    LinkPacket,
    LocalChange,
    MKeyViolation,
    NodeInfo,
    Notice,
    Packet,
    PortCounters,
    PortCountersExtended,
    PortInfo,
    SLtoVLMappingTable,
    check_packet,
    perf_get,
    read_packets,
    subn_get,
    subn_set,
)
from ibgold.mad.counters import PERF_ATTRIBUTES
from ibgold.mad.datagram import MadHeader
from ibgold.rmpp import segments
from ibgold.sa import Forwarder, InformInfo, NodeRecord, PathRecord, PortInfoRecord, table
from ibgold.wire.opcodes import OPCODE_NAMES
from support.manager import LOW, active_port, arbitration, sent
from support.specimens import FPGA_REPLY, written
from support.transfers import NODES, capture, carry, control, down, nodes, up

GET = subn_get(NodeInfo)


@pytest.fixture
def tshark_lists(tshark_path, saved):
    """Every value of some fields, for each packet of a pcap."""

    def run(content, *fields):
        options = [f"-e{field}" for field in fields]
        command = [tshark_path, "-n", "-r", saved(content, "ours.pcap"), "-Tjson", *options]
        frames = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        return [[frame["_source"]["layers"].get(field, []) for field in fields] for frame in frames]

    return run


@pytest.fixture
def tshark(tshark_lists):
    """The first value of some fields, for each packet of a pcap."""
    return lambda *arguments: [
        [next(iter(values), None) for values in row] for row in tshark_lists(*arguments)
    ]


def number(text):
    """tshark shows a field in hex, in decimal, as an IPv6 address or as bytes."""
    if ":" in text:
        return int(ipaddress.IPv6Address(text))
    return int(text, 16 if len(text) > 32 else 0)


def telling(field):
    """A value whose top and bottom bits are set, and whose bytes differ."""
    return int.from_bytes(bytes(range(0x81, 0x100, 4))) >> 256 - field.width | 1


def test_tshark_sees_the_time_the_direction_and_the_crcs(tshark):
    fields = "frame.time_relative", "erf.flags.cap", "infiniband.variant.crc", "_ws.malformed"
    assert tshark(written(GET, FPGA_REPLY, step=1_000_000_008), *fields) == [
        ["0.000000000", "0", f"0x{GET.vcrc.hex()}", None],
        ["1.000000008", "1", "0x0e50", None],
    ]


def test_tshark_agrees_on_link_packets(tshark):
    values = [(1, 0xABC, 5, 0xDEF), (0, 0x801, 14, 0x003), (0, 0, 0, 0)]
    packets = [LinkPacket.build(op=a, fctbs=b, vl=c, fccl=d) for a, b, c, d in values]
    names = [f"infiniband_link.{name}" for name in ("op", "fctbs", "vl", "fccl", "lpcrc")]
    rows = tshark(written(*packets), "_ws.malformed", *names)
    assert [(malformed, *map(number, rest)) for malformed, *rest in rows] == [
        (None, *fields, int.from_bytes(packet[4:]))
        for fields, packet in zip(values, packets, strict=True)
    ]


# For each attribute: tshark's name for it, the trap number that selects it, and the fields that
# tshark 4.0 lacks.
ATTRIBUTES = {
    NodeInfo: ("nodeinfo", None, ()),
    PortInfo: ("portinfo", None, ("Multicast", "CapabilityMask2", "LinkSpeedExt")),
    LedInfo: ("ledinfo", None, ()),
    Notice: ("notice", None, ()),
    LocalChange: ("trap", 144, ("ChangeFlags", "CapabilityMask2")),
    MKeyViolation: ("trap", 256, ()),
    KeyViolation: ("trap", 257, ()),
    ClassPortInfo: ("classportinfo", None, ("TrapHL",)),
    PortCounters: ("portcounters", None, ("CounterSelect2", "PortXmitWait")),
    PortCountersExtended: ("portcounters_ext", None, ()),
}
TSHARK_NAMES = {
    "portinfo.GIDPrefix": "guid",
    "notice.ProducerType": "producertypevendorid",
    "notice.TrapNumber": "trapnumberdeviceid",
    "trap.M_Key": "mkey",
    **{f"trap.{id}{n}": f"{id}addr{n}" for id in ("LID", "GID") for n in ("", 1, 2)},
    **{
        f"classportinfo.{use}{key}_Key": f"{use}{key}key"
        for use in ("Redirect", "Trap")
        for key in "PQ"
    },
}


@pytest.mark.parametrize("kind", ATTRIBUTES, ids=lambda kind: kind.__name__)
def test_tshark_agrees_on_every_field(tshark, kind):
    title, trap, lacking = ATTRIBUTES[kind]
    fields = {
        name: field
        for name, field in kind.FIELDS.items()
        if not field.label.startswith(lacking) and not (trap and name in Notice.FIELDS)
    }
    # A packet for each field, which alone is not zero: no swap or shift can go unseen.
    values = {name: telling(field) for name, field in fields.items()}
    blank = kind(trap_number=trap) if trap else kind.unpack(bytes(kind.SIZE))
    is_perf = kind in PERF_ATTRIBUTES.values()
    carrier = perf_get(kind, to_lid=2) if is_perf else subn_get(kind)
    attributes = [blank.replace(**{n: fields[n].from_bits(bits)}) for n, bits in values.items()]
    packets = [carrier.edit(method=0x81, data=each.pack()) for each in attributes]
    labels = [TSHARK_NAMES.get(f"{title}.{field.label}", field.label) for field in fields.values()]

    rows = tshark(written(*packets), *(f"infiniband.{title}.{it}".lower() for it in labels))
    seen = [
        {name: number(text) for name, text in zip(fields, row, strict=True) if number(text)}
        for row in rows
    ]
    assert seen == [{name: value} for name, value in values.items()]


def test_tshark_agrees_on_the_tables(tshark_lists):
    guids = [0x8192A3B4C5D6E700 + at for at in range(8)]
    vls, weights = [(5 * sl + 3) % 16 for sl in range(16)], [*range(0x81, 0xA1)]
    requests = [
        subn_set(GUIDInfo(guids=tuple(guids))),
        subn_set(SLtoVLMappingTable(vls=tuple(vls))),
        subn_set(arbitration(*zip(vls * 2, weights, strict=True)), LOW),
    ]
    expected = {
        "switchinfo.guid": guids,  # tshark files GUIDInfo's entries under this name
        "sltovlmappingtable.sltovlhighbits": vls[::2],
        "sltovlmappingtable.sltovllowbits": vls[1::2],
        "vlarbitrationtable.vl": vls * 2,
        "vlarbitrationtable.weight": weights,
    }
    rows = tshark_lists(written(*requests), *(f"infiniband.{name}" for name in expected))
    columns = zip(expected, zip(*rows, strict=True), strict=True)
    assert {name: [number(x) for row in each for x in row] for name, each in columns} == expected


def test_tshark_reads_the_cause_from_a_trap_that_the_model_sent(tshark):
    port = active_port(lid=0x12, master_sm_lid=0x34)
    port.receive(perf_get(PortCounters, to_lid=0x12, slid=0x56, sl=7, src_qp=0x89, q_key=0xABC))
    expected = {
        "lrh.dlid": 0x34,
        "mad.method": 5,
        "notice.trapnumberdeviceid": 258,
        "notice.issuerlid": 0x12,
        "trap.lidaddr1": 0x56,
        "trap.lidaddr2": 0x12,
        "trap.key": 0xABC,
        "trap.sl": 7,
        "trap.qp1": 0x89,
        "trap.qp2": 1,
    }
    [row] = tshark(written(*sent(port)), *(f"infiniband.{name}" for name in expected))
    assert dict(zip(expected, map(number, row), strict=True)) == expected


def test_tshark_follows_the_exchange_that_vectors_writes(tshark, ibgold, tmp_path):
    ibgold("vectors", "out")
    path = tmp_path / "out" / "exchange.pcap"
    rows = tshark(path.read_bytes(), "infiniband.mad.transactionid", "infiniband.mad.method")
    for row, packet in zip(rows, read_packets(path), strict=True):
        if not check_packet(packet):
            assert [int(text, 16) for text in row] == [packet.mad.tid, packet.mad.method]


# tshark's name for each field that is not the field's label in lower case; None where it has none.
HEADER_NAMES = {
    "BTH.MigReq": "bth.m",
    "BTH.AckReq": "bth.a",
    "AtomicETH.VA": "reth.va",
    "AtomicETH.R_Key": "reth.r_key",
    "ImmDt": "immdt",
    "IETH.R_Key": "ieth",
    "ICRC": "invariant.crc",
    "VCRC": "variant.crc",
    "SMP.M_Key": "smplid.mkey",
    "SMP.Status": "smpdirected.smpstatus",
    "SA.SM_Key": "sa.smkey",
    "NodeRecord.LID": "sa.lid",
    "PortInfoRecord.EndportLID": "sa.endportlid",
    "PortInfoRecord.PortNum": "sa.portnum",
    "InformInfo.TrapNumber": "informinfo.trapnumberdeviceid",
    "InformInfo.ProducerType": "informinfo.producertypevendorid",
    "Notice.GID": "trap.gidaddr",
    **{
        f"SMP.{label}": f"smpdirected.{label.lower()}"
        for label in ("HopPointer", "HopCount", "DrSLID", "DrDLID", "InitialPath", "ReturnPath")
    },
    **{
        f"{title}.{field.label}": f"mad.{field.label.lower()}"
        for title in ("SMP", "MAD")
        for field in MadHeader.FIELDS.values()
        if (title, field.label) != ("SMP", "Status")
    },
    "Notice.ProducerType": "notice.producertypevendorid",
    "Notice.TrapNumber": "notice.trapnumberdeviceid",
    **dict.fromkeys(("BTH.FECN", "BTH.BECN", "PathRecord.ServiceID", "PathRecord.QoSClass")),
    **dict.fromkeys(("PortInfoRecord.Options", "Notice.IssuerGID")),
    **dict.fromkeys(("Payload", "Pad", "Data", "SMP.Data", "MAD.Data")),
}
OF_THE_CM = {"REQ", "REP", "RTU", "Primary path"}  # test_tshark_on_connections.py has these
# tshark keeps the D bit in Status, and cuts RMPP's byte of time and flags 4:4 instead of 5:3.
SLIPS = {"SMP.D", "RMPP.RRespTime", "RMPP.Last", "RMPP.First", "RMPP.Active"}


def header_values(packet, layers):
    """Our value of each field of the packet, or of these layers, under tshark's name for it."""
    ours = {
        placed.label: placed.field.to_bits(placed.field.read(packet))
        for placed in packet.dissect()
        if placed.name != "reserved" and (not layers or placed.layer in layers)
        if placed.layer not in OF_THE_CM
    }
    if "SMP.D" in ours:
        ours["SMP.Status"] |= ours["SMP.D"] << 15
    if "RMPP.Active" in ours:
        flags = ours["RMPP.Last"] << 2 | ours["RMPP.First"] << 1 | ours["RMPP.Active"]
        byte = ours["RMPP.RRespTime"] << 3 | flags
        ours["rmpp.rresptime"], ours["rmpp.rmppflags"] = divmod(byte, 16)
        if ours["RMPP.RMPPType"] not in (1, 2):
            del ours["RMPP.SegmentNumber"]
    names = {label: HEADER_NAMES.get(label, label.lower()) for label in ours.keys() - SLIPS}
    return {name: ours[label] for label, name in names.items() if name}


@pytest.fixture
def agreed(tshark):
    """Assert that tshark has our value for each field, and say which fields those were."""

    def run(packets, *layers, content=None):
        ours = [header_values(packet, layers) for packet in packets]
        names = sorted(set().union(*ours))
        rows = tshark(content or written(*packets), *(f"infiniband.{name}" for name in names))
        for values, row in zip(ours, rows, strict=True):
            shown = {name: text for name, text in zip(names, row, strict=True) if name in values}
            assert {
                name: text and (int(text, 16) if name in ("immdt", "ieth") else number(text))
                for name, text in shown.items()
            } == values
        return set(names)

    return run


def test_tshark_agrees_on_every_header_of_the_hardware_capture(agreed, captured, capture_file):
    names = agreed(captured, content=capture_file.read_bytes())
    assert {name.partition(".")[0] for name in names} == {
        *("lrh", "grh", "bth", "deth", "aeth", "invariant", "variant"),
        *("mad", "smplid", "smpdirected", "rmpp", "sa", "pathrecord"),
    }


def test_tshark_agrees_on_each_opcode_and_its_extended_headers(agreed, tshark):
    def with_opcode(opcode):
        has_payload = any(word in OPCODE_NAMES[opcode] for word in ("Send", "Write", "Response"))
        blank = Packet.build(LRH(dlid=2), BTH(opcode=opcode, dest_qp=5), bytes(64 * has_payload))
        return Packet.seal(blank[:20] + bytes(range(0x81, 0x81 + len(blank) - 26)))

    packets = [with_opcode(opcode) for opcode in OPCODE_NAMES]
    assert len(packets) == 23 + 12 + 2
    names = agreed(packets)
    assert names > {"reth.va", "aeth.msn", "atomiceth.cmpdt", "atomicacketh.origremdt", "ieth"}
    for packet, [line] in zip(packets, tshark(written(*packets), "_ws.col.Info"), strict=True):
        ours = OPCODE_NAMES[packet.bth.opcode].replace(" with", "")
        assert line.partition("QP=")[0].replace(" with", "").strip().lower() == ours.lower()


def test_tshark_agrees_on_rmpp_and_sa_headers(agreed):
    packets = [it for size in (0, 2, 9) for it in capture(carry(nodes(size), seed=0, window=2)[2])]
    packets += [up(control(3, 1)), up(control(4, 126), sm_key=0x8182, component_mask=0x8384)]
    names = agreed(packets, "MAD", "RMPP", "SA")
    assert names > {"rmpp.payloadlength", "rmpp.newwindowlast", "sa.attributeoffset"}


@pytest.mark.parametrize("kind", [NodeRecord, PortInfoRecord, PathRecord, InformInfo])
def test_tshark_agrees_on_each_field_of_a_record(agreed, kind):
    blank = kind.unpack(bytes(kind.SIZE))
    own = {name: it for name, it in kind.FIELDS.items() if isinstance(getattr(blank, name), int)}
    records = [blank.replace(**{name: telling(field)}) for name, field in own.items()]
    assert agreed([down(*segments(table(kind, [it]))) for it in records], kind.TITLE)


def test_tshark_finds_the_attribute_inside_a_record(tshark):
    node = NodeRecord(
        node_info=FPGA_REPLY.attribute(NodeInfo), node_description=NODES[7].node_description
    )
    port = PortInfoRecord(port_info=PortInfo(lid=0x1234, capability_mask=0x89ABCDEF))
    packets = [down(*segments(table(type(it), [it]))) for it in (node, port)]
    fields = "nodeinfo.vendorid", "nodedescription.nodestring", "portinfo.capabilitymask"
    assert tshark(written(*packets), *(f"infiniband.{name}" for name in fields)) == [
        ["0x555545", "node 7", None],
        [None, None, "0x89abcdef"],
    ]


def test_tshark_agrees_on_a_report(agreed):
    forwarder = Forwarder(gid=0xFE80 << 112 | 1)
    forwarder.subscribe(1, InformInfo())
    assert "trap.gidaddr" in agreed(forwarder.set_port(0xFE80 << 112 | 0x8182, 2))
