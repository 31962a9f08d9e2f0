"""`ibgold decode` and tshark read the same in the CM's messages, on InfiniBand and on RoCEv2."""

import random
import re
import subprocess
from xml.etree import ElementTree

from ibgold.mad import cm
from ibgold.mad.datagram import MAD, Method, MgmtClass
from ibgold.mad.records import MCMemberRecord, PathRecord
from ibgold.mad.requests import mad_packet
from ibgold.wire.transport import AETH
from support.specimens import ROOT, written

RXE = ROOT / "model/tests/data/rxe"
PREFIXES = tuple(
    f"infiniband.{each}" for each in ("cm.", "mcmemberrecord.", "bth.", "deth.", "reth.", "aeth.")
)
# Parts of our fields; private data, which tshark cuts short; and a path's flow label and
# rate, which tshark 4.0 reads from the wrong bits.
LEFT_OUT = re.compile(r"reserved|serviceid\.|syndrome\.|ip_cm$|private|_flowlabel|_pktrate")


def their_fields(tshark_path, path):
    """For each packet, the value in hex of each field that tshark knows."""
    pdml = subprocess.run(
        [tshark_path, "-n", "-r", path, "-Tpdml"], capture_output=True, check=True
    )
    for packet in ElementTree.fromstring(pdml.stdout).iter("packet"):
        fields = ((each.get("name"), each.get("value")) for each in packet.iter("field"))
        yield {k: v for k, v in fields if v and k.startswith(PREFIXES) and not LEFT_OUT.search(k)}


def compare(ibgold, tshark_path, path):
    """Each value of tshark's must be that of one of our fields, in the same order."""
    decoded, names = ibgold("decode", path, "--json").json["decoded"], set()
    frames = filter(None, their_fields(tshark_path, path))  # not ARP, and the like
    for ours, theirs in zip(decoded, frames, strict=True):
        values = iter(
            [int(each["value"], 16) for each in ours["fields"] if "reserved" not in each["name"]]
        )
        for name, value in theirs.items():
            if int(value, 16):  # a path of zeros is shown as one field
                mapped = 0xFFFF << 32 if name.endswith("gid_ipv4") else 0
                assert mapped | int(value, 16) in values, (ours["packet"], name, value)
                names.add(name)
    return names


def test_on_real_hardware(ibgold, tshark_path, capture_file):
    assert {"infiniband.cm.req.serviceid", "infiniband.cm.rep.localqpn"} < compare(
        ibgold, tshark_path, capture_file
    )


def test_the_rate_in_a_real_req_is_that_of_the_path_record_before_it(captured):
    path = cm.CMPath.unpack(captured[33].attribute(cm.REQ).primary_path)
    assert path.packet_rate == captured[32].attribute(PathRecord).rate == 3


def test_on_linuxs_roce(ibgold, tshark_path):
    names = set().union(*(compare(ibgold, tshark_path, each) for each in RXE.glob("*.pcap")))
    wanted = "cm.rej.reason cm.req.ip_cm.sip4 cm.req.remoteqpneecn reth.r_key aeth.msn deth.q_key"
    assert {f"infiniband.{each}" for each in wanted.split()} < names


def test_on_random_values_in_every_field(ibgold, tshark_path, saved):
    rng, packets = random.Random(0), []
    for kind in (cm.REQ, cm.REP, cm.RTU, cm.REJ, cm.DREQ, cm.DREP, MCMemberRecord) * 8:
        header = MAD(mgmt_class=MgmtClass.COM_MGT, method=Method.SEND, attribute_id=kind.ID)
        data = rng.randbytes(kind.SIZE)
        if kind is MCMemberRecord:
            header, data = (
                header.replace(mgmt_class=MgmtClass.SUBN_ADM, method=Method.SET),
                bytes(32) + data,
            )
        packets.append(mad_packet(header.replace(data=data).pack(), dlid=1, slid=2))
    assert len(compare(ibgold, tshark_path, saved(written(*packets), "random.pcap"))) >= 90


def test_on_each_rnr_timer(tshark_path):
    listing = subprocess.run([tshark_path, "-G", "values"], capture_output=True, text=True).stdout
    rows = [line.split("\t") for line in listing.splitlines() if "aeth.syndrome.timer" in line]
    theirs = {int(code): float(text.split()[0]) for _, _, code, text in rows}
    show = AETH.FIELDS["syndrome"].text
    assert theirs == {code: float(show(0x20 | code).split()[-2]) for code in range(32)}
