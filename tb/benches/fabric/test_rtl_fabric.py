"""Real OpenSM and the diagnostic tools, against the model and against hdl/ on each simulator.

What is expected comes from the configuration, and what is seen from the tools' own output.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cocotbext.ib import RtlFabric, simulate
from cocotbext.ib.sim.simulators import why_unusable
from ibgold import BTH, LRH, KeyViolation, Method, Packet, PortInfo, PortState, read_packets
from ibgold.capture.files import read_capture
from ibgold.check.offline.checker import CaptureChecker
from ibgold.fabric import Fabric, FabricError, OpenSM, tools
from paths import BENCHES, FAULTY, REFERENCE, ROOT, TINY_VERILOG, needs
from support.board import passes_and_is_left_as_it_was
from variants import write_variant

BUILDS = ROOT / "build/sim/fabric"
PORT_GUID = 0x7112131415161718
DEVICE = {
    "node_guid": 0x0102030405060708,
    "port_guid": PORT_GUID,
    "system_image_guid": 0x2122232425262728,
    "vendor_id": 0x313233,
    "device_id": 0x4142,
    "revision": 0x51525354,
    "description": "under test",
    "partition_cap": 8,
    "guid_cap": 2,
    "data_vls": 4,
    "mtu": 2048,
}
M_KEY = 0x1122334455667788


@contextlib.contextmanager
def starter(target, folder):
    """Gives a function that brings up DEVICE, and checks afterwards that it broke no rule."""
    needs(tools.why_unusable() or (target != "model" and why_unusable(target)))
    device = write_variant(folder, management=10000, **DEVICE)
    files = {"config": folder / "opensm.conf", "partitions": folder / "partitions.conf"}

    def start(*options, config="", partitions="Default=0x7fff : ALL=full ;\n"):
        files["config"].write_text(config)
        files["partitions"].write_text(partitions)
        sm, pcap = OpenSM(options=options, **files), folder / f"run-{len(started)}.pcap"
        if target == "model":
            fabric = Fabric(device, sm=sm, pcap=pcap)
        else:
            fabric = RtlFabric(device, simulator=target, build_dir=BUILDS, sm=sm, pcap=pcap)
        started.append(stack.enter_context(fabric))
        assert "SUBNET UP" in fabric.sm_log
        assert "ERR" not in fabric.sm_log
        return fabric

    started = []
    with contextlib.ExitStack() as stack:
        yield start
    assert [fabric.findings for fabric in started] == [[]]
    records = list(read_capture(str(folder / "run-0.pcap")))
    for first in range(len(records)):  # a capture may start anywhere
        (checker := CaptureChecker()).follow(records[first:])
        assert checker.passed(), (first, checker.findings)


@pytest.fixture
def icarus():
    needs(tools.why_unusable() or why_unusable("icarus"))


def output(fabric, tool, *arguments):
    done = fabric.run(tool, *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def fields(fabric, *command):
    return dict(re.findall(r"^(\w[\w ]*):\.*(.*)$", output(fabric, *command), re.MULTILINE))


def shows(printed, **expected):
    assert {name: printed.get(name) for name in expected} == expected


def port_info(fabric, *options):
    return fields(fabric, "smpquery", *options, "portinfo", fabric.lid, 1)


def hexes(text):
    return [int(each, 16) for each in re.findall(r"0x([0-9a-fA-F]+)", text)]


def plain_with_every_tool(start):
    fabric = start()
    check_identity(fabric)
    check_topology(fabric)
    check_counters(fabric)
    check_trap(fabric)
    check_port_state(fabric)


def check_identity(fabric):
    node = fields(fabric, "smpquery", "nodeinfo", fabric.lid)
    assert node == {
        "BaseVers": "1",
        "ClassVers": "1",
        "NodeType": "Channel Adapter",
        "NumPorts": "1",
        "SystemGuid": "0x2122232425262728",
        "Guid": "0x0102030405060708",
        "PortGuid": "0x7112131415161718",
        "PartCap": "8",
        "DevId": "0x4142",
        "Revision": "0x51525354",
        "LocalPort": "1",
        "VendorId": "0x313233",
    }
    assert fields(fabric, "smpquery", "-D", "nodeinfo", "0,1") == node
    shows(fields(fabric, "smpquery", "nodedesc", 2), **{"Node Description": "under test"})
    shows(
        port_info(fabric),
        Lid="2",
        SMLid="1",
        LMC="0",
        GidPrefix="0xfe80000000000000",
        LocalPort="1",
        LinkState="Active",
        PhysLinkState="LinkUp",
        LinkWidthActive="4X",
        LinkSpeedActive="2.5 Gbps",
        MtuCap="2048",
        NeighborMTU="2048",
        VLCap="VL0-3",
        OperVLs="VL0-3",
        GuidCap="2",
        SubnetTimeout="18",
    )
    assert hexes(output(fabric, "smpquery", "pkeys", 2)) == [0xFFFF] + [0] * 7
    assert hexes(output(fabric, "smpquery", "guidinfo", 2)) == [PORT_GUID, 0]


def check_topology(fabric):
    found = " ".join(output(fabric, "ibnetdiscover").split())
    assert (
        "vendid=0x313233 devid=0x4142 sysimgguid=0x2122232425262728 caguid=0x102030405060708 "
        'Ca 1 "H-0102030405060708" # "under test" [1](7112131415161718) '
    ) in found
    assert '# lid 2 lmc 0 "ibgold host" lid 1 4xSDR' in found
    links = " ".join(output(fabric, "iblinkinfo").split())
    assert (
        "CA: under test: 0x7112131415161718 2 1[ ] ==( 4X 2.5 Gbps Active/ LinkUp)==> "
        '1 1[ ] "ibgold host"'
    ) in links


def check_counters(fabric):
    output(fabric, "perfquery", "-x", "-R", 2, 1)
    output(fabric, "perfquery", "-R", 2, 1)
    good = Packet.build(LRH(dlid=2, slid=1), BTH(dest_qp=5), bytes(100))  # 33 words, with the ICRC
    damaged = good.edit(icrc=bytes(4)), good.edit(vcrc=bytes(2)), good + good.vcrc
    before = len(fabric.packets)
    fabric.send(good, good, *damaged)
    plain = fields(fabric, "perfquery", 2, 1)
    # The reply to the Set that cleared them counts; the reply that carries them does not.
    exchanges = (len(fabric.packets) - before - 5) // 2
    shows(
        plain,
        PortRcvErrors="3",
        PortRcvPkts=str(2 + exchanges),
        PortRcvData=str(2 * 33 + 72 * exchanges),
        PortXmitPkts=str(exchanges),
        PortXmitData=str(72 * exchanges),
        PortXmitDiscards="0",
        LinkDownedCounter="0",
    )
    extended = fields(fabric, "perfquery", "-x", 2, 1)
    exchanges = 3 * exchanges  # the other reset's, the plain query's and its own
    shows(
        extended,
        PortRcvPkts=str(2 + exchanges),
        PortUnicastRcvPkts=str(2 + exchanges),
        PortRcvData=str(2 * 33 + 72 * exchanges),
        PortXmitPkts=str(exchanges),
        PortMulticastRcvPkts="0",
    )
    output(fabric, "perfquery", "-R", 2, 1)
    shows(fields(fabric, "perfquery", 2, 1), PortRcvErrors="0")


def check_trap(fabric):
    def sent(method):
        return [each for each in fabric.packets if each.smp and each.smp.method == method]

    fabric.send(Packet.build(LRH(dlid=2, slid=1), BTH(p_key=0x8123, dest_qp=5)))
    assert fabric.until(lambda: sent(Method.TRAP_REPRESS) and "Bad P_Key" in fabric.sm_log)
    assert re.search(r"num:257 \(Bad P_Key\).* from LID:2\b", fabric.sm_log)
    assert re.search(r"Bad P_Key:0x0*8123 on SL:0 from LID1:1 .* to LID2:2 QP2:0x5", fabric.sm_log)
    trap, repress = sent(Method.TRAP)[0], sent(Method.TRAP_REPRESS)[0]
    assert trap.attribute(KeyViolation).key == 0x8123
    assert (repress.smp.tid, repress.lrh.dlid) == (trap.smp.tid, 2)
    shows(port_info(fabric), PkeyViolations="1")


def check_port_state(fabric):
    shows(fields(fabric, "ibportstate", 2, 1, "query"), LinkState="Active", Lid="2")
    output(fabric, "ibportstate", 2, 1, "width", 2)
    shows(port_info(fabric), LinkWidthEnabled="4X")
    before = len(fabric.packets)
    output(fabric, "ibportstate", "-D", "0,1", 1, "down")
    assert fabric.until(lambda: fabric.port_info.port_state == PortState.ACTIVE)
    replies = [each for each in fabric.packets[before:] if str(each) == "GetResp(PortInfo)"]
    assert PortState.INIT in {each.attribute(PortInfo).port_state for each in replies}
    shows(port_info(fabric), LinkState="Active", Lid="2")


def m_key_at_level_2(start):
    fabric = start(config=f"m_key {M_KEY:#x}\nm_key_protection_level 2\nm_key_lease_period 60\n")
    assert fabric.run("smpquery", "nodeinfo", 2).returncode != 0
    assert fabric.until(lambda: "num:256 (Bad M_Key)" in fabric.sm_log)
    shows(
        port_info(fabric, "-y", M_KEY, "-K"),
        LinkState="Active",
        Mkey=f"{M_KEY:#x}",
        ProtectBits="2",
        MkeyLeasePeriod="60",
        MkeyViolations="3",  # libibmad tries three times
    )


def limited_partitions(start):
    fabric = start(
        partitions="Default=0x7fff : ALL=limited, SELF=full ;\n"
        f"blue=0x0010 : {PORT_GUID:#x}=limited, SELF=full ;\n"
        f"red=0x0020 : {PORT_GUID:#x}=full ;\n"
    )
    assert hexes(output(fabric, "smpquery", "pkeys", 2)) == [0x7FFF, 0x0010, 0x8020] + [0] * 5
    shows(fields(fabric, "perfquery", 2, 1), PortRcvErrors="0")
    shows(port_info(fabric), LinkState="Active", PkeyViolations="0")


def qos_with_fewer_vls(start):
    fabric = start(
        "-Q",
        config="max_op_vls 2\nqos_max_vls 2\nqos_high_limit 6\n"
        "qos_vlarb_high 0:4,1:8\nqos_vlarb_low 1:16,0:32,1:64\n"
        "qos_sl2vl 1,0,1,1,0,0,1,0,0,1,0,0,1,1,0,15\n",
    )
    sets = [each.attribute(PortInfo) for each in fabric.packets if str(each) == "Set(PortInfo)"]
    assert sets[0].port_state == PortState.DOWN  # to change OperationalVLs
    shows(port_info(fabric), LinkState="Active", OperVLs="VL0-1", VLHighLimit="6")
    vls = output(fabric, "smpquery", "sl2vl", 2).splitlines()[-1].split("|")[1:-1]
    assert [int(vl) for vl in vls] == [1, 0, 1, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 1, 0, 15]
    rows = re.findall(r"^(?:VL|WEIGHT) *:(.*)", output(fabric, "smpquery", "vlarb", 2), re.M)
    assert [hexes(row)[:4] for row in rows] == [
        [1, 0, 1, 0],
        [16, 32, 64, 0],
        [0, 1, 0, 0],
        [4, 8, 0, 0],
    ]
    output(fabric, "perfquery", 2, 1)
    assert fabric.packets[-1].lrh.vl == 1


def lmc_2(start):
    fabric = start("-l", "2")
    shows(port_info(fabric), LinkState="Active", Lid="8", SMLid="4", LMC="2")
    shows(fields(fabric, "smpquery", "nodeinfo", 11), PortGuid=f"{PORT_GUID:#x}")
    assert fabric.packets[-1].lrh.slid == 11


SCENARIOS = plain_with_every_tool, m_key_at_level_2, limited_partitions, qos_with_fewer_vls, lmc_2


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("target", ["model", "icarus"])
def test_opensm(target, scenario, tmp_path):
    with starter(target, tmp_path) as start:
        scenario(start)


def test_opensm_on_verilator(tmp_path):
    """In one test, so that one build serves them all."""
    for scenario in SCENARIOS:
        with starter("verilator", tmp_path) as start:
            scenario(start)


def test_from_a_cocotb_test_with_no_link_packets(icarus, tmp_path, build_dir, monkeypatch):
    config, bench = tmp_path / "ibgold.toml", BENCHES / "fabric/fabric_partner_bench.py"
    config.write_text(
        f'[dut]\ntop = "ib_endpoint"\nsources = ["{ROOT}/hdl/ib_pkg.sv", "{ROOT}/hdl/**/ib_*.sv"]\n'
        "parameters = { FLOW_CONTROL = 0, DATA_W = 32 }\n"
        'rx = { prefix = "s_axis_rx_" }\ntx = { prefix = "m_axis_tx_" }\n'
        "[dut.tie]\nlink_up = 1\ns_axis_rx_link_packet = 0\ns_axis_rx_bad = 0\n"
        "s_axis_user_tvalid = 0\nm_axis_user_tready = 1\nuser_capabilities = 0\n"
    )
    monkeypatch.setenv("COCOTB_REWRITE_ASSERTION_FILES", bench.name)  # all files take seconds
    assert simulate(config, [bench], build_dir=build_dir).passed


def test_the_fpga_case(icarus, tmp_path):
    command = [sys.executable, "-m", "ibgold", "fabric", FAULTY, "--sim", "icarus"]
    command += ["--pcap", "case.pcap", "--sm-log", "sm.log", "--", "touch", "ran"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    for words in (
        "never discovered",
        "NodeInfo) went out 4 times",
        "ERR 5411",
        "frame.double-vcrc",
    ):
        assert words in done.stderr
    packets = read_packets(tmp_path / "case.pcap")
    assert [str(each) for each in packets] == ["Get(NodeInfo)", "GetResp(NodeInfo)"] * 4
    assert "SUBNET UP" in (tmp_path / "sm.log").read_text()  # which is why that is not enough
    assert not (tmp_path / "ran").exists()


def simulators():
    """The process ids of those that this test started."""
    family = [os.getpid()]
    for pid in family:
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            family += children.read_text().split()
    return [each for each in family if Path(f"/proc/{each}/comm").read_text() == "vvp\n"]


def test_a_killed_simulator_is_an_error(icarus, ib_fabric, tmp_path):
    fabric = ib_fabric(REFERENCE, simulator="icarus", build_dir=tmp_path, sm=None)
    [pid] = simulators()
    os.kill(int(pid), signal.SIGKILL)
    with pytest.raises(FabricError, match=r"the simulator stopped: it was killed.*run\.log"):
        fabric.run("sleep", 100)


def test_rtl_that_does_not_build_is_an_error(icarus, ib_fabric, tmp_path):
    (tmp_path / "broken.v").write_text("module broken(;")
    (tmp_path / "ibgold.toml").write_text('[dut]\ntop = "broken"\nsources = ["broken.v"]\n')
    with pytest.raises(FabricError, match=r"broken does not build: .*syntax error"):
        ib_fabric(tmp_path / "ibgold.toml", simulator="icarus", build_dir=tmp_path)


@pytest.mark.parametrize(
    "loop",
    ["initial forever z = !z;", "always @(z or RST_N) if (RST_N) z <= !z;"],
    ids=["at time 0", "after the reset"],
)
def test_rtl_that_hangs_is_an_error(icarus, ib_fabric, tmp_path, monkeypatch, loop):
    monkeypatch.setattr("cocotbext.ib.fabric.rtl._STALL_SECONDS", 2)
    source = shutil.copytree(TINY_VERILOG, tmp_path / "rtl") / "tiny_hca.v"
    source.write_text(source.read_text().replace("endmodule", f"reg z = 0;\n{loop}\nendmodule"))
    with pytest.raises(FabricError, match="no progress in 2 seconds"):
        ib_fabric(source.with_name("ibgold.toml"), simulator="icarus", build_dir=tmp_path)
    assert simulators() == []


def test_the_rtl_passes_through_an_adapter_and_is_left_as_it_was(tmp_path, monkeypatch):
    needs(tools.why_unusable() or why_unusable("verilator"))
    monkeypatch.chdir(tmp_path)
    with RtlFabric(REFERENCE, simulator="verilator", build_dir=BUILDS, sm=None) as fabric:
        passes_and_is_left_as_it_was(fabric, tmp_path)
