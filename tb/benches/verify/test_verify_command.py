"""`ibgold init` and `ibgold verify`, as a user meets them."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cocotbext.ib.sim.simulators import why_unusable
from ibgold import NodeInfo, read_packets
from ibgold.config.file import load_config
from ibgold.signals.stream import signals_of
from paths import FPGA_CASE, REFERENCE, ROOT, TINY_VERILOG, TINY_VHDL, needs, report
from support.pages import walk_through

FIRST = "--test=get_node_info"


@pytest.fixture
def tiny(ibgold):
    """Copies the Verilog example here, with each given text replaced in whichever file has it."""

    def copy(*edits):
        texts = {path.name: path.read_text() for path in TINY_VERILOG.glob("*.*")}
        texts["ibgold.toml"] = texts["ibgold.toml"].replace("[dut]", "[dut]\ntimeout = 1000")
        for old, _ in edits:
            assert any(old in text for text in texts.values()), old
        for name, text in texts.items():
            for old, new in edits:
                text = text.replace(old, new)
            Path(name).write_text(text)

    return copy


def test_the_walk_through_does_what_it_says(ibgold, tmp_path):
    assert walk_through("walk-through.md", tmp_path / "my design") == 4


def test_the_examples_bench_needs_only_public_names_and_finds_a_second_vcrc(ibgold):
    assert ibgold("example", "tiny_verilog", ".")[0] == 0
    assert (
        Path("bench.py").read_text().partition('"""\n\n')[2] in (ROOT / "docs/bench.md").read_text()
    )
    assert subprocess.run([sys.executable, "bench.py"]).returncode == 0
    Path("tiny_hca.v").write_text(Path("tiny_hca.v").read_text().replace("D = 144", "D = 145"))
    ran = subprocess.run([sys.executable, "bench.py"], capture_output=True, text=True)
    assert (ran.returncode, "frame.double-vcrc" in ran.stderr) == (1, True)


def test_the_vhdl_example_passes_discover(ibgold):
    needs(why_unusable("ghdl"))
    assert ibgold("init", TINY_VHDL / "tiny_endpoint.vhd", "--top", "tiny_endpoint")[0] == 0
    assert load_config(Path("ibgold.toml")).dut.tx == load_config(TINY_VHDL / "ibgold.toml").dut.tx
    status, text = ibgold("verify", "--stage", "discover", "-P", "VENDOR_ID=0x123456")
    assert (status, "21 passed" in text) == (0, True), text
    assert read_packets("ibgold-results/packets.pcap")[1][129:132].hex() == "123456"


def test_init_finds_all_four_streams_of_the_reference(ibgold):
    reference = load_config(REFERENCE)
    assert ibgold("init", *reference.sources(), "--top", "ib_endpoint")[0] == 0
    drafted = load_config(Path("ibgold.toml")).dut
    ports = re.findall(r"\w+", Path("ibgold.toml").read_text())
    assert (drafted.clock, drafted.reset, drafted.link_up) == (
        reference.dut.clock,
        reference.dut.reset,
        "link_up",
    )
    for key, stream in reference.dut.streams().items():
        assert signals_of(drafted.streams()[key], ports) == signals_of(stream, ports)


def test_init_marks_what_it_cannot_guess_and_overwrites_nothing(ibgold):
    Path("odd.v").write_text("module odd (input a, input [`W-1:0] b, output c); endmodule")
    assert "TODO" in ibgold("init", "odd.v", "--top", "odd", "-D", "W=8")[1]
    assert load_config(Path("ibgold.toml")).dut.defines == {"W": "8"}
    assert ibgold("init", "odd.v", "--top", "odd", "-DW=8") == (
        2,
        "ibgold: ibgold.toml exists; pass --force to replace it\n",
    )
    assert (
        "no module 'even'; those they have: odd"
        in ibgold("init", "odd.v", "--top", "even", "-DW=8")[1]
    )


@pytest.mark.parametrize(
    ("edits", "arguments", "message"),
    [
        (
            [('"RxVld_i"', '"RxValid_i"')],
            [],
            "dut.rx: there is no port 'RxValid_i'; did you mean RxVld_i",
        ),
        ([('"TxD_o"', '"RxD_i"')], [], "RxD_i must be an output of tiny_hca"),
        ([('"RxEof_i"', '"RxD_i"')], [], "RxD_i is 16 bits wide, and as last must be 1"),
        ([('last = "TxEof_o"', "")], [], "dut.tx: last is missing"),
        (
            [("wire is_request", "wire wire is_request")],
            [],
            r"does not build: .*tiny_hca.v:\d+: syntax error",
        ),
        (
            [("endmodule", "initial #900 $finish;\nendmodule")],
            [FIRST],
            "the simulation ended in get_node_info",
        ),
        ([("endmodule", "initial #900 $stop;\nendmodule")], [FIRST], "the simulation ended"),
        (
            [("// The least", "\ufeff// The least")],
            [],
            "save tiny_hca.v without its byte-order mark",
        ),
        ([(" = 64'h0200_0000_0000_0016", "")], [], "a parameter of tiny_hca has no default"),
        ([], ["--replay=ibgold.toml"], "no packet found"),
        ([], ["-PGUIDS=1"], "there is no parameter 'GUIDS'; did you mean GUID"),
        ([], ["-PGUID"], "-P takes NAME=VALUE"),
        ([], ["--stage=discovery"], "there is no stage 'discovery'; try discover"),
        ([], ["--shard=3/2"], "--shard takes I/N"),
        ([], ["--sim=nosuch"], "nosuch"),
        ([], ["--out=."], "ibgold did not make it"),
        ([], ["--test=bad_end_is_dropped"], "no test could run"),
    ],
)
def test_a_mistake_in_the_set_up_is_one_line(ibgold, tiny, edits, arguments, message):
    tiny(*edits)
    status, text = ibgold("verify", *arguments)
    assert status == 2
    assert re.match(f"ibgold: .*{message}", text.splitlines()[-1])


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (('"low"', '"high"'), 'It answers with active = "low" in dut.reset.'),
        (
            ('"msb"', '"lsb"'),
            'It answers with first_byte = "msb" in dut.rx and first_byte = "msb" in dut.tx.',
        ),
        (('first = "RxSof_i"', ""), "do not help. These inputs are held at 0: RxSof_i."),
        (("{reply, sending,", "{at == 9 ? 16'hz : reply, sending,"), "TxD_o is ZZZZZZZZZZZZZZZZ"),
        (("sending && at == LAST_WORD}", "1'b0}"), "A packet began, and TxEof_o never came"),
        (("if (!RST_N)", "if (!RST_N || $time < woke + 4000)"), "settle = 1000 in dut.reset"),
    ],
    ids=["reset", "byte order", "undriven", "Z", "no end", "slow to wake"],
)
def test_a_device_that_never_answers_is_diagnosed(ibgold, tiny, edit, words):
    tiny(
        edit,
        (
            "  reg receiving,",
            "  time woke = 0;\n  always @(posedge RST_N) woke = $time;\n  reg receiving,",
        ),
    )
    status, text = ibgold("verify", FIRST, "--test=qp0_checks_no_key")
    assert (status, words in " ".join(text.split())) == (1, True), text


def test_a_random_failure_is_shrunk_and_its_command_replays_it(ibgold, tiny):
    tiny(("hop_count < 64", "hop_count < 8"))
    assert ibgold("verify", "--test=random_discovery", "--seeds=4", "-x")[0] == 1
    (failure,) = [each for each in report()["tests"] if each["result"] == "fail"]
    assert re.search(r"--steps \d+ ", failure["replay"])
    assert ibgold(*shlex.split(failure["replay"])[1:])[0] == 1
    assert [each["rule"] for each in report()["findings"]] == ["smp.no-reply"]
    assert report()["findings"][0]["packet"] <= 4  # the later packets look for the hint
    assert "HopCount 7" in report()["tests"][0]["hint"]
    assert Path("ibgold-results/job-1/waves.fst").stat().st_size


def test_shards_and_jobs_cover_each_test_once_and_share_one_pcap(ibgold, tiny):
    tiny(("lrh[15:8] == 8'hF0", "lrh[15:12] == 4'hF"))
    names = ["get_node_info", "qp0_checks_no_key", "bad_link_version_is_dropped"]
    seen = []
    for shard in ("2/2", "1/2"):
        ibgold("verify", *(f"--test={name}" for name in names), "--shard", shard, "--jobs", 2)
        seen += [each["name"] for each in report()["tests"]]
    assert sorted(seen) == sorted(names)
    finding, second = report()["findings"]
    packets = read_packets(finding["file"])
    assert len(packets) == report()["packets"]
    assert packets[finding["packet"] - 2].lrh.lver == 1
    assert packets[second["packet"] - 2].lrh.lver == 8


def test_replay_plays_a_captures_requests(ibgold, tiny):
    tiny()
    assert ibgold("verify", "--replay", FPGA_CASE.with_name("requests.hex"))[0] == 0
    played = [str(each) for each in read_packets("ibgold-results/packets.pcap")]
    assert played == ["Send(0x02C9)", "Get(NodeInfo)", "GetResp(NodeInfo)"]


def test_a_users_text_stays_text_in_the_reports(ibgold, tiny):
    name = "<script>&x"
    tiny(
        ("module tiny_hca", f"module \\{name} "),
        ('"tiny_hca"', f'"{name}"'),
        ("LAST_WORD = 144", "LAST_WORD = 145"),
    )
    assert ibgold("verify", FIRST)[0] == 1
    page = Path("ibgold-results/report.html").read_text()
    assert ("<script" in page, "&lt;script&gt;&amp;x" in page, page.count("<mark>")) == (
        False,
        True,
        2,
    )
    suite = ElementTree.parse("ibgold-results/junit.xml").find("testsuite")
    assert (suite.get("name"), suite.find("*/failure").get("type")) == (name, "frame.double-vcrc")


def test_includes_and_defines_reach_the_simulator_from_a_folder_with_a_space(
    ibgold, tiny, simulator, monkeypatch
):
    Path("a b/inc").mkdir(parents=True)
    monkeypatch.chdir("a b")
    Path("inc/guid.vh").write_text("`define GUID (`BASE + 1)\n")
    settings = '[device]\nnode_guid = 42\n[dut]\nincludes = ["inc"]\ndefines = { BASE = 41 }'
    tiny(
        ("[dut]", settings),
        ("module ", '`include "guid.vh"\nmodule '),
        ("64'h0200_0000_0000_0016", "`GUID"),
    )
    status, text = ibgold("verify", FIRST, "--strict", "--sim", simulator)
    assert status == 0, text


def test_a_combinational_loop_is_stopped(ibgold, tiny, monkeypatch):
    monkeypatch.setattr("cocotbext.ib.verify.jobs.STALL_SECONDS", 2)
    tiny(("endmodule", "reg z = 0;\nalways @(z or RxVld_i) if (RxVld_i) z <= ~z;\nendmodule"))
    status, text = ibgold("verify", FIRST)
    assert (status, "as in a combinational loop" in text) == (2, True)


def test_files_beside_the_source_are_found_and_the_rtls_errors_are_shown(ibgold, tiny):
    Path("rom.hex").write_text("6400")
    Path("rom.vh").write_text(
        'reg [15:0] rom[0:0];\ninitial $readmemh("rom.hex", rom);\n'
        'initial #50 $error("overflow");\n'
    )
    tiny(
        ("  reg receiving,", '`include "rom.vh"\n  reg receiving,'),
        ("reply = 16'h6400", "reply = rom[0]"),
    )
    status, text = ibgold("verify", FIRST, "-PGUID=64'h99")
    assert (status, report()["messages"][0].endswith("overflow")) == (0, True), text
    assert read_packets("ibgold-results/packets.pcap")[1].attribute(NodeInfo).node_guid == 0x99
    assert ibgold("verify", FIRST, "--strict")[0] == 1


def test_a_run_keeps_its_findings_if_it_stops_and_spares_the_users_files(ibgold, tiny):
    tiny(("LAST_WORD = 144", "LAST_WORD = 145"), ("endmodule", "initial #9000 $finish;\nendmodule"))
    assert ibgold("verify", "--stage=discover")[0] == 1
    assert report()["findings"][0]["rule"] == "frame.double-vcrc"
    assert "the simulation ended" in report()["tests"][-1]["reason"]
    Path("ibgold-results/job-1-good").mkdir()
    assert ibgold("verify", "--replay=ibgold-results/packets.pcap")[0] == 2
    ibgold("verify", FIRST)
    assert Path("ibgold-results/job-1-good").exists()


def test_vhdl_names_match_in_any_case_and_inputs_keep_their_defaults(ibgold):
    needs(why_unusable("ghdl"))
    source = (TINY_VHDL / "tiny_endpoint.vhd").read_text()
    for old, new in (
        (
            "aclk, aresetn : in std_logic;",
            "ACLK, ARESETN : in std_logic; ce : in std_logic := '1';",
        ),
        ("if rising_edge(aclk)", "if rising_edge(aclk) and ce = '1'"),
        ("end entity;", "  attribute keep : string;\nend entity;"),
    ):
        source = source.replace(old, new)
    Path("tiny_endpoint.vhd").write_text(source)
    shutil.copy(TINY_VHDL / "ibgold.toml", ".")
    status, text = ibgold("verify", FIRST, "-Pvendor_id=7", "--waves")
    assert (status, "not checked" in text) == (0, False), text
    assert Path("ibgold-results/job-1/waves.ghw").stat().st_size


def test_verilator_leaves_its_waves_with_the_results(ibgold, tiny):
    needs(why_unusable("verilator"))
    tiny()
    assert ibgold("verify", FIRST, "--sim=verilator", "--waves")[0] == 0
    assert [str(each) for each in Path().rglob("*.vcd")] == ["ibgold-results/job-1/waves.vcd"]


@pytest.mark.parametrize("name", ["double_vcrc", "last_stage"])
def test_the_command_that_a_faulty_example_prints_shows_its_fault(ibgold, name):
    _, *arguments = ibgold("example", name, ".")[1].splitlines()[-1].split()
    assert ibgold(*arguments)[0] == 1
    assert [each["rule"] for each in report()["findings"]] == ["frame.double-vcrc"]
