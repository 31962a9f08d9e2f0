"""The model, `verify` and `check` follow the PortInfo that [device] states."""

import pytest

from ibgold import Device, Endpoint, LedInfo, PortInfo, VLArbitrationTable, subn_get, subn_set

MODEL = '[python]\nfactory = "ibgold:Endpoint"\n[device]\n'
OTHER = """
capability_mask = 0x48
resp_time_value = 18
link_width_supported = 2
link_speed_supported = 3
neighbor_mtu = 256
operational_vls = 1
lid = 0xFFFF
gid_prefix = "fe80:0000:0000:0001"
vl_arbitration_low_cap = 40
guid_cap = 0
"""


def test_a_port_enables_what_it_supports_and_serves_only_what_it_claims():
    endpoint = Endpoint(Device(link_speed_supported=7, link_width_supported=1, capability_mask=0))
    port = endpoint.port_info
    assert (port.link_speed_enabled, port.link_speed_active, port.link_width_active) == (7, 4, 1)
    assert endpoint.respond(subn_get(LedInfo)).smp.status == 0x0C


def test_a_long_arbitration_table_has_a_second_block():
    endpoint, table = (
        Endpoint(Device(vl_arbitration_low_cap=34)),
        VLArbitrationTable(entries=(1, 2, 3)),
    )
    assert endpoint.respond(subn_set(table, 2 << 16)).attribute(VLArbitrationTable).entries[:3] == (
        1,
        2,
        0,
    )
    assert endpoint.respond(subn_get(VLArbitrationTable, 4 << 16)).smp.status == 0x1C


def test_a_model_with_other_values_passes_the_suite(ibgold, saved):
    run = ibgold("verify", saved(MODEL + OTHER, "ibgold.toml"), "--strict")
    assert run.status == 0, run.out + run.err


@pytest.mark.parametrize(
    ("key", "label"), [("resp_time_value", "RespTimeValue"), ("neighbor_mtu", "NeighborMTU")]
)
def test_verify_holds_a_device_to_them(ibgold, saved, key, label):
    saved("import ibgold\nmake = lambda: ibgold.Endpoint()", f"plain_{key}.py")
    text = f'[python]\nfactory = "plain_{key}:make"\n[device]\n{key} = 3'
    run = ibgold(
        "verify", saved(text, "ibgold.toml"), "--test=port_starts_in_init", "--json", "--strict"
    )
    [found] = run.json["findings"]
    assert (run.status, found["rule"], label in found["message"]) == (1, "smp.identity", True)


@pytest.mark.parametrize(("key", "status"), [("resp_time_value", 1), ("neighbor_mtu", 0)])
def test_a_capture_is_held_only_to_the_read_only_ones(ibgold, saved, key, status):
    exchange = f"{(get := subn_get(PortInfo)).hex()}\n{Endpoint().respond(get).hex()}"
    device = saved(f"[device]\n{key} = 3", "ibgold.toml")
    assert ibgold("check", saved(exchange), "--device", device, "--strict").status == status


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("resp_time_value = 32", "resp_time_value must be from 0 to 0x1f"),
        ("operational_vls = 4", "with 2 data_vls it must be from 1 to 2"),
        ("mtu_cap = 4", "write MTUCap as mtu, in bytes"),
        ("local_port_num = 2", "local_port_num must be from 1 to num_ports"),
    ],
)
def test_a_value_that_cannot_be_is_one_line(ibgold, saved, line, message):
    run = ibgold("vectors", "out", "--device", saved(f"[device]\n{line}", "ibgold.toml"))
    assert (run.status, message in run.err) == (2, True), run.err
