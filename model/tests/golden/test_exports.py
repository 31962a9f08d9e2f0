"""`ibgold request`, and the golden vectors as JSON and as a C header."""

import shutil
import subprocess
from pathlib import Path

import pytest

from ibgold import NodeInfo, Packet, PKeyTable, PortCounters, PortInfo, perf_get, subn_get, subn_set
from ibgold.golden.masks import Golden
from ibgold.golden.writers import write_c
from ibgold.pytest_plugin import needs


def compile_and_run(*sources, compiler="cc"):
    needs(None if shutil.which(compiler) else f"there is no {compiler}")
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-I.", "-otest_vectors"]
    subprocess.run([compiler, *flags, *sources], check=True)
    return subprocess.run(["./test_vectors"], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("words", "packet"),
    [
        ("get NodeInfo tid=7", subn_get(NodeInfo, tid=7)),
        ("GET node_info TransactionID=0x7", subn_get(NodeInfo, tid=7)),
        ("get PortInfo modifier=1 M_Key=5 to_lid=9", subn_get(PortInfo, 1, to_lid=9, m_key=5)),
        ("set P_KeyTable p_keys=0xffff,0x8001", subn_set(PKeyTable(p_keys=(0xFFFF, 0x8001)))),
        ("get PortCounters", perf_get(PortCounters, to_lid=2)),
        (
            "get NodeInfo route=0,1,7",
            subn_get(
                NodeInfo, hop_count=2, hop_pointer=2, initial_path=b"\0\1\7", return_path=b"\0\1"
            ),
        ),
    ],
)
def test_a_request_is_made_from_names(ibgold, words, packet):
    assert ibgold("request", *words.split()).out == packet.hex() + "\n"


def test_a_set_of_port_info_needs_only_the_fields_that_change(ibgold):
    words = "set PortInfo LID=0x48 PortState=Armed neighbor_mtu=1024 PortInfo.m_key=3"
    reply = Packet.fromhex(ibgold("respond", "-", stdin=ibgold("request", *words.split()).out).out)
    port = reply.attribute(PortInfo)
    assert (reply.smp.status, port.lid, port.port_state, port.neighbor_mtu, port.m_key) == (
        0,
        0x48,
        3,
        3,
        3,
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("get NodeInf", "did you mean NodeInfo?"),
        ("get NodeInfo tdi=1", "did you mean tid?"),
        ("get NodeInfo tid", "FIELD=VALUE"),
        ("get NodeInfo tid=seven", "'seven' is not a number"),
        ("get NodeInfo hop_count=256", "HopCount is 8 bits wide"),
        ("set PortInfo m_key=1", "write PortInfo.m_key or SMP.m_key"),
        ("get NodeInfo route=1,2", "route must be 0 and up to 63 ports"),
        ("get NodeInfo route=0,1 to_lid=2", "this request goes by LID"),
        ("set ClassPortInfo", "can only be read"),
    ],
)
def test_a_mistake_in_a_request_is_one_line(ibgold, words, message):
    run = ibgold("request", *words.split())
    assert (run.status, message in run.err, run.out) == (2, True, ""), run.err


def test_bare_mads_leave_out_what_the_link_layer_drops(ibgold):
    assert ibgold("vectors", "out", "--format=json", "--format=memh", "--mad").status == 0
    text = Path("out/vectors.json").read_text()
    assert ("speed negotiation" in text, "goes further" in text) == (True, True)
    assert not any(each in text for each in ("VCRC", "another LID", "PortCounters"))
    assert "holds the masks" in ibgold("check", "out/masks.memh").err
    assert ibgold("check", "out/replies.memh").status == 0
    get = subn_get(NodeInfo)
    assert len(bytes.fromhex(ibgold("respond", "-", "--mad", stdin=get.hex()).out)) == 256


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (None, "PASS: 0 of"),
        ("put(reply, DIRECTION, 1);", "Get(NodeInfo): byte 4 is 00, and should be 80"),
        ("{SMA_SUBNET_TIMEOUT,", "Set(PortInfo): byte 115 is 00, and should be 12"),
    ],
)
def test_the_c_unit_test_passes_the_reference_sma_and_fails_a_faulty_copy(ibgold, fault, words):
    assert ibgold("example", "c_sma", ".").status == 0
    assert ibgold("vectors", ".", "--format=c", "--mad", "--device=ibgold.toml").status == 0
    lines = Path("sma.c").read_text().splitlines()
    Path("sma.c").write_text("\n".join(it for it in lines if not (fault and fault in it)) + "\n")
    ran = compile_and_run("-std=c99", "test/test_vectors.c", "sma.c")
    assert (ran.returncode, words in ran.stdout) == (bool(fault), True), ran.stdout


@pytest.mark.parametrize("compiler", ["cc", "c++"])
def test_any_title_and_any_name_stay_text_in_a_header(ibgold, compiler):
    title = 'a"b\\ */ ??/\n`c \xe9'
    Path("a.h").write_bytes(write_c([Golden(title, b"1", b"", b"", False)], "9 int*/"))
    assert ibgold("respond", "-", "-o", "static.h", stdin=subn_get(NodeInfo).hex()).status == 0
    Path("main.c").write_text(
        '#include <stdio.h>\n#include "a.h"\n#include "static.h"\n'
        "int main(void) {\n"
        "  return puts(ibgold_9_int_vectors[0].title) < 0 || !static_vectors[0].mask;\n}\n"
    )
    ran = compile_and_run("main.c", compiler=compiler)
    assert (ran.returncode, ran.stdout) == (0, title + "\n")
