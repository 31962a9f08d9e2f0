"""ibgold.toml."""

import pytest

from ibgold import Device, InputError, load_device
from ibgold.config.dut import Clock, Reset, Stream, TimeScale
from ibgold.config.file import load_config
from support.specimens import FPGA_TOML, ROOT

GUID = 0x0002C90300001234
DUT = """\
[dut]
top = "my_endpoint"
sources = ["pkg.v", "rtl/*.v", "rtl/a.v"]
parameters = { NUM_VLS = 1, MODE = "fast" }
clock = { signal = "CLK", mhz = 156.25 }
reset = { signal = "RST_N", active = "low" }
tie = { LinkUp_i = 1 }

[dut.rx]
data = "RxD_i"
first_byte = "msb"

[dut.tx]
prefix = "m_axis_"
"""


@pytest.fixture
def load(saved):
    return lambda content: load_config(saved(content, "ibgold.toml"))


def test_only_the_keys_that_a_file_gives_count_as_stated(load):
    config = load('[device]\nrevision = 0\nnode_guid = "0x12"')
    assert config.device == Device(node_guid=0x12)
    assert config.stated == {"revision": 0, "node_guid": 0x12}


def test_the_defaults_are_those_of_the_reference_rtl():
    device = load_device(ROOT / "hdl" / "ibgold.toml")
    assert device == Device(port_guid=Device().node_guid)


def test_the_dut_table_is_read(load):
    dut = load(DUT).dut
    assert (dut.top, dut.tie) == ("my_endpoint", {"LinkUp_i": 1})
    assert dut.parameters == {"NUM_VLS": 1, "MODE": "fast"}
    assert dut.clock == Clock(signal="CLK", mhz=156.25)
    assert dut.reset == Reset(signal="RST_N", active="low")
    assert (dut.rx, dut.tx) == (Stream(data="RxD_i", first_byte="msb"), Stream(prefix="m_axis_"))


def test_the_users_port_and_the_time_scales_are_read(load):
    dut = load(
        "[dut]\nuser_in = { prefix = 's_' }\nuser_out = { data = 'q' }\n"
        "time_scale = { management = 1000, training = 10 }"
    ).dut
    assert (dut.user_in, dut.user_out) == (Stream(prefix="s_"), Stream(data="q"))
    assert dut.time_scale == TimeScale(management=1000, training=10)


@pytest.mark.parametrize(
    "keys",
    [
        {"guid_cap": 1, "data_vls": 1, "mtu": 256, "rx_blocks": 6},
        {"guid_cap": 255, "data_vls": 8, "mtu": 4096, "rx_blocks": 2048},
    ],
    ids=["least", "most"],
)
def test_capacities_are_read_up_to_their_limits(load, keys):
    config = load("[device]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items()))
    assert (config.device, config.stated) == (Device(**keys), keys)


def test_sources_are_found_beside_the_file_in_order_and_once_each(load, saved, tmp_path):
    (tmp_path / "rtl").mkdir()
    b, a = saved("", "rtl/b.v"), saved("", "rtl/a.v")
    with pytest.raises(InputError, match=r"no file matches 'pkg\.v'"):
        load(DUT).sources()
    package = saved("", "pkg.v")
    assert load(DUT).sources() == [package, a, b]


@pytest.mark.parametrize(
    ("key", "spelling", "value"),
    [
        ("node_guid", "0xFFFF_FFFF_FFFF_FFFF", (1 << 64) - 1),
        ("node_guid", '"0x0002c90300001234"', GUID),
        ("node_guid", '"0002:c903:0000:1234"', GUID),
        ("node_guid", '"00-02-C9-03-00-00-12-34"', GUID),
        ("node_guid", '" 0002c90300001234 "', GUID),
        ("system_image_guid", '"0"', 0),
        ("vendor_id", '"0x0002c9"', 0x2C9),
        ("partition_cap", '"16"', 16),
        ("description", '"0x10"', "0x10"),
    ],
)
def test_values_may_be_spelled_as_the_tools_print_them(load, key, spelling, value):
    assert load(f"[device]\n{key} = {spelling}").stated == {key: value}


TEXT = FPGA_TOML.replace("my", "Büro")
SAVED_AS = {
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR": TEXT.replace("\n", "\r").encode(),
    "UTF-8 with a BOM": TEXT.encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_how_the_file_was_saved_makes_no_difference(load, content):
    assert load(content) == load(TEXT)


REFUSED = [
    ("[device]\nnode_giud = 1", "unknown key 'device.node_giud'; did you mean 'device.node_guid'?"),
    ("[device]\nNodeGUID = 1", "did you mean 'device.node_guid'?"),
    ("[Device]", "did you mean 'device'?"),
    ("node_guid = 1", "it belongs under [device]"),
    ("[dut.rx]\nvaild = 'v'", "did you mean 'dut.rx.valid'?"),
    ("[dut.clock]\nq = 1", "the keys here are signal, mhz"),
    ("device = 3", "device should be a table, not 3"),
    ("[device]\nnode_guid = 0", "device.node_guid must be from 1 to"),
    ("[device]\nnode_guid = '1234'", "'1234' is not a GUID such as"),
    ("[device]\nvendor_id = 0x1000000", "device.vendor_id must be from 0 to 0xffffff"),
    ("[device]\nrevision = -1", "device.revision must be from 0"),
    ("[device]\nrevision = true", "device.revision should be a valid integer, not true"),
    ("[device]\nrevision = 'A1'", "device.revision: 'A1' is not a number"),
    (f"[device]\ndescription = '{'ü' * 33}'", "takes 66 bytes as UTF-8; 64 fit"),
    ("[device]\nguid_cap = 256", "device.guid_cap must be from 0 to 0xff, not 0x100"),
    ("[device]\ndata_vls = 15", "device.data_vls must be one of 1, 2, 4, 8, not 15"),
    ("[device]\ndata_vls = true", "device.data_vls should be a valid integer"),
    ("[device]\nmtu = 5", "device.mtu must be one of 256, 512, 1024, 2048, 4096, not 5"),
    ("[device]\nrx_blocks = 65", "device.rx_blocks must be from 66, which the longest packet"),
    ("[device]\nmtu = 256\nrx_blocks = 5", "device.rx_blocks must be from 6,"),
    ("[device]\nrx_blocks = 2049", "to 2048, not 2049"),
    ("[device]\ntime_scale = 2", "it belongs under [dut]"),
    ("[dut]\ntime_scale = 1000", "dut.time_scale should be a table, not 1000"),
    ("[dut.time_scale]\nmanagement = 0", "dut.time_scale.management must be 1 or more, not 0"),
    ("[dut.time_scale]\ntraining = 0.5", "dut.time_scale.training should be a valid integer"),
    ("[dut.time_scale]\ncredits = 2", "the keys here are management, training"),
    ("[dut.user_in]\nprefx = 's_'", "did you mean 'dut.user_in.prefix'?"),
    ("[dut]\nsources = 'a.v'", "dut.sources should be a valid array"),
    ("[dut.reset]\nactive = 'lo'", "dut.reset.active should be 'high' or 'low'"),
    ("[dut.clock]\nmhz = 0", "dut.clock.mhz must be a number above 0"),
    ("[dut.clock]\nmhz = inf", "dut.clock.mhz must be a number above 0"),
    ("[dut.tie]\nup = 'yes'", "dut.tie.up should be a valid integer"),
    ("[dut.parameters]\nFAST = true", "dut.parameters.FAST should be"),
    ("[device]\nrevision =\xa01", r"(at line 2, column 11): 'revision =\xa01'"),
    ("[device]\ndescription = \u201chi\u201d", r"\u201chi\u201d"),
    ("[device", "not valid TOML"),
    (TEXT.encode("cp1252"), "line 9 is not UTF-8"),
    ("a = " + "[" * 5000, "nested too deeply"),
    ("#" * (1 << 20) + "\n", "larger than the limit of 1 MiB"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_bad_file_gives_status_2_and_one_line_that_names_the_cause(ibgold, saved, content, cause):
    saved(content, "ibgold.toml")
    run = ibgold("respond", "-", "--device", "ibgold.toml")
    [line] = run.err.splitlines()
    assert (run.status, run.out) == (2, "")
    assert line.startswith("ibgold: ibgold.toml: ")
    assert cause in line
