"""[python], as a user writes it."""

import itertools

import pytest

BARE_SMA = """
from ibgold import BTH, LRH, Endpoint, Packet

def new():
    endpoint = Endpoint()
    print("reset")

    def handle(mad):
        reply = endpoint.receive(Packet.build(LRH(vl=15, dlid=0xFFFF), BTH(), mad)).reply
        return reply and bytearray(reply.payload)

    return handle
"""
_modules = itertools.count()


@pytest.fixture
def device(saved):
    def save(source, more=""):
        saved(source, f"{(name := f'device_{next(_modules)}')}.py")
        saved(f'[python]\nfactory = "{name}:new"\n{more}', "ibgold.toml")

    return save


def test_a_function_on_mads_is_a_bare_sma_and_what_it_prints_stays_out_of_the_json(ibgold, device):
    device(BARE_SMA, 'attach = "mad"')
    run = ibgold(
        "verify", "--stage", "discover", "--test", "the_right_key_stops_the_lease", "--json"
    )
    results = {it["name"]: (it["result"], it["reason"]) for it in run.json["tests"]}
    assert (run.status, results["a_response_is_dropped"][0]) == (0, "pass")
    assert "advance method" in results["the_right_key_stops_the_lease"][1]
    assert "reset" in run.err


def test_the_wrong_attach_is_hinted_at(ibgold, device):
    device(BARE_SMA)
    run = ibgold("verify")
    assert run.status == 1
    assert 'With attach = "link"' in run.out
    assert "OpenSM would not bring this port up" in run.out


@pytest.mark.parametrize(
    ("statement", "words"),
    [("1 // 0", "ZeroDivisionError"), ("raise SystemExit(3)", "SystemExit"), ("return 7", "int")],
)
def test_an_exception_is_a_finding_with_its_line_and_the_run_goes_on(
    ibgold, device, statement, words
):
    line = f"        if mad[7] == 17:\n            {statement}\n        reply ="
    device(BARE_SMA.replace("        reply =", line), 'attach = "mad"')
    tests = "--test", "reply_follows_the_route", "--test", "reply_has_the_whole_tid"
    report = ibgold("verify", *tests, "--json").json
    assert [it["result"] for it in report["tests"]] == ["fail", "pass"]
    [found] = report["findings"]
    assert (found["rule"], words in found["message"]) == ("device.crash", True)
    assert "HopCount 17" in found["message"]
    assert (".py:10" in found["message"]) == (words != "int")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("", "has no attribute 'new'"),
        ("def new(:", "SyntaxError"),
        ("import no_such_module", "No module named 'no_such_module'"),
        ("new = 3", "cannot be called"),
        ("def new(): pass", "gave a NoneType"),
        ("def new(port): pass", "missing 1 required positional argument"),
    ],
)
def test_a_factory_that_cannot_work_is_one_line(ibgold, device, source, words):
    device(source)
    run = ibgold("verify")
    assert (run.status, run.err.count("\n"), words in run.err) == (2, 1, True)


def test_the_device_table_reaches_a_factory_that_takes_it(ibgold, saved):
    saved('[device]\nnode_guid = 0x1234\n[python]\nfactory = "ibgold:Endpoint"', "ibgold.toml")
    assert ibgold("verify", "--test", "get_node_info").status == 0


@pytest.mark.usefixtures("ib_fabric")
def test_opensm_brings_up_a_bare_sma(ibgold, device):
    device(BARE_SMA, 'attach = "mad"')
    run = ibgold("fabric", "ibgold.toml", "--", "true")
    assert (run.status, "the port is Active" in run.err) == (0, True)
