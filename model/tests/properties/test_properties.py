"""What must hold for any bytes and any text. The examples are the same on every run."""

import contextlib
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ibgold import (
    GRH,
    BringUpError,
    Device,
    Drop,
    Endpoint,
    Host,
    InputError,
    LinkPacket,
    Packet,
    PKeyTable,
    PortCounters,
    PortState,
    Severity,
    TimeScale,
    check_packet,
    perf_clear,
    subn_set,
)
from ibgold.check.offline.checker import CaptureChecker
from ibgold.check.record import Record
from ibgold.config.file import load_config
from ibgold.report.capture import verdict
from ibgold.report.documents import decode_document
from ibgold.report.fields import Decoded, field_table
from support.fuzz import READERS, samples_for, survives
from support.manager import HIGH, KEY, MS, arbitration, body, port_in, sent
from support.specimens import (
    DATA,
    EXAMPLES,
    FPGA_GET_MAIL,
    FPGA_REPLY_MAIL,
    ROOT,
    data_packet,
    rules_of,
    with_vcrc,
)

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)

EXCHANGE = Host().bring_up(Endpoint())
GOOD = [*EXCHANGE, data_packet(b"x"), data_packet(grh=GRH()), EXAMPLES["spec_local"]]
SHORT_RUNS = st.binary(max_size=8)
FRAME_DROPS = {Drop.VCRC, Drop.ICRC, Drop.LVER, Drop.LENGTH}


@st.composite
def spliced(draw, originals, patches=SHORT_RUNS):
    """An original with a few short runs replaced, and perhaps cut short."""
    data = draw(st.sampled_from(originals))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(patches) + data[at + draw(st.integers(0, 8)) :]
    return data[: draw(st.none() | st.integers(0, len(data)))]


@st.composite
def edited(draw, originals=GOOD):
    """Good CRCs over a few wrong fields, which gets past the link to the rules behind it."""
    packet = Packet(draw(st.sampled_from(originals)))
    places = [each for each in packet.dissect() if each.name not in ("icrc", "vcrc")]
    data = bytearray(packet[:-6])
    for placed in draw(st.lists(st.sampled_from(places), min_size=1, max_size=3)):
        bits = draw(st.integers(0, (1 << placed.field.width) - 1))
        placed.field.write(data, placed.field.from_bits(bits))
    return Packet.seal(data)


any_packet = pytest.mark.parametrize(
    "packets",
    [st.binary(max_size=80), spliced([*GOOD, bytes(32)]), edited()],
    ids=["noise", "damaged", "edited"],
)


@any_packet
@seeded
@given(st.data())
def test_any_bytes_are_checked_decoded_and_reported(packets, data):
    packet = data.draw(packets)
    checker, record = CaptureChecker({"revision": 0, "description": ""}), Record(packet)
    checker.follow([record])
    assert verdict(checker).plain.startswith("PASS" if checker.passed() else "FAIL")
    assert f"{len(packet)} byte" in field_table(record).plain
    [decoded] = json.loads(json.dumps(decode_document(checker, [Decoded(record)])))["decoded"]
    assert bytes.fromhex(decoded["bytes"]) == packet
    assert sum(placed.field.width for placed in Packet(packet).dissect()) == 8 * len(packet)
    assert bool(Packet(packet).diff(GOOD[0])) == (packet != GOOD[0])


@any_packet
@seeded
@given(st.data())
def test_the_endpoint_and_the_checker_agree_on_any_bytes(packets, data):
    packet = data.draw(packets)
    outcome = Endpoint().receive(packet)
    broken = [each.rule for each in check_packet(packet) if each.severity == Severity.VIOLATION]
    bad_frame = any(rule.startswith(("frame.", "crc.", "lrh.version")) for rule in broken)
    assert bad_frame == (outcome.drop in FRAME_DROPS)
    if outcome.reply:
        assert broken == []
        assert Severity.VIOLATION not in {each.severity for each in check_packet(outcome.reply)}


@seeded
@given(st.data(), st.integers(0, len(EXCHANGE) // 2 - 1))
def test_any_reply_moves_the_host_on_or_ends_in_a_bring_up_error(data, step):
    host = Host()
    for reply in EXCHANGE[1 : 2 * step : 2]:
        host.receive(reply)
    asked = host.request
    with contextlib.suppress(BringUpError):
        host.receive(data.draw(edited([EXCHANGE[2 * step + 1]])))
    assert host.request in (asked, None) or host.request.smp.tid == asked.smp.tid + 1


SETTINGS = {"m_key": KEY, "m_key_lease_period": 1}
_PORT = port_in(PortState.ACTIVE, settings=SETTINGS).port_info.replace(port_physical_state=0)
_SETS = [
    *(subn_set(_PORT.replace(port_state=state), m_key=KEY) for state in PortState),
    subn_set(_PORT.replace(port_state=0, operational_vls=1), m_key=KEY),
    subn_set(arbitration((1, 3), (9, 1)), HIGH, m_key=KEY),
    subn_set(PKeyTable(p_keys=(0x8001,)), m_key=KEY),
]
_ARRIVING = [*_SETS, *GOOD[-3:], GOOD[-5], perf_clear(PortCounters, to_lid=2)]
_BODIES = [body(), body(300, sl=1), data_packet(grh=GRH())[:-6]]
_COUNTS = st.integers(0, 4095)
_LINK_PACKETS = st.builds(
    LinkPacket.build,
    op=st.sampled_from([0, 0, 0, 1, 2]),
    vl=st.sampled_from([0, 0, 1, 1, 2, 15]),
    fctbs=_COUNTS,
    fccl=_COUNTS,
)
CALLS = {
    "receive": st.one_of(
        st.sampled_from(_ARRIVING),
        edited(_ARRIVING),
        spliced(_ARRIVING),
        _LINK_PACKETS,
        SHORT_RUNS.map(LinkPacket),
    ),
    "send": st.sampled_from(_BODIES) | spliced(_BODIES),
    "set_link": st.booleans(),
    "set_capabilities": st.integers(0, 0xFFFF_FFFF),
    "wait": st.integers(0, 20 * MS),
    "wait_for_deadline": st.none(),
    "deliver": st.none(),
}
any_call = st.sampled_from([*CALLS, "receive", "receive", "send"]).flatmap(
    lambda name: st.tuples(st.just(name), CALLS[name], st.booleans())
)


@pytest.mark.parametrize("state", [PortState.INIT, PortState.ACTIVE], ids=["Init", "Active"])
@settings(seeded, max_examples=75)
@given(st.lists(any_call, min_size=10, max_size=30))
def test_no_sequence_of_calls_breaks_an_endpoint_with_flow_control(state, calls):
    options = {"flow_control": True, "time_scale": TimeScale(management=1000)}
    port, now = port_in(state, Device(rx_blocks=66), settings=SETTINGS, **options), 0
    for name, argument, then_transmit in calls:
        if name == "wait":
            port.advance(now := now + argument)
        elif name == "wait_for_deadline":
            port.advance(now := now if port.deadline is None else port.deadline)
        elif name == "deliver":
            taken = port.deliver()
            assert taken is None or "frame.length" not in rules_of(Packet.seal(taken))
        else:
            getattr(port, name)(argument)
        if then_transmit:
            for packet in sent(port):
                assert not [rule for rule in rules_of(packet) if rule.startswith(("frame", "crc"))]
            assert port.deadline is None or port.deadline > now


WORDS = ["\n", "\n\n", " ", "...", "(", ":", "#", "//", "0x", "f0", "00", "rest 0", "0000: ", '"']
TOML_WORDS = ["[", "]", "{", "=", ".", "-", "true", "1e999", "nan", "1979-05-27", "[1]", "'", "\n"]
TEXTS = [FPGA_GET_MAIL + FPGA_REPLY_MAIL, (DATA / "format-1.memh").read_text()]


def typed(words):
    return (st.sampled_from(words) | st.text(max_size=4)).map(str.encode)


def of_one_packet(checker):
    return [
        each for _, each in checker.findings if not each.rule.startswith(("trap.", "pkey.", "rc."))
    ]


def resealed(packet):
    return bytes(Packet.seal(packet[:-6]))


def succeeds_or_is_refused_in_one_line(action):
    try:
        return action()
    except InputError as error:
        return len(str(error).splitlines()) == 1


@pytest.mark.parametrize(
    "files",
    [
        st.binary(),
        st.lists(typed(WORDS), max_size=40).map(b"".join),
        spliced([text.encode() for text in TEXTS], typed(WORDS)),
    ],
    ids=["noise", "words", "damaged mail"],
)
@seeded
@given(st.data())
def test_any_file_is_read_and_checked_or_refused_in_one_line(tmp_path, files, data):
    assert survives(data.draw(files), tmp_path)


@pytest.mark.parametrize("reader", READERS)
def test_a_damaged_file_of_each_kind_is_read_or_refused_in_one_line(tmp_path, with_tools, reader):
    @settings(seeded, max_examples=15 if reader == "waves" else 60)
    @given(spliced(with_tools(samples_for, reader), SHORT_RUNS | typed(WORDS)))
    def holds(content):
        assert survives(content, tmp_path)

    holds()


@pytest.mark.parametrize(
    "packets", [spliced(GOOD), spliced(GOOD).map(resealed)], ids=["damaged", "resealed"]
)
@settings(seeded, max_examples=400)
@given(st.data())
def test_the_fast_path_passes_nothing_that_the_checker_faults(packets, data):
    packet, checker = data.draw(packets), CaptureChecker()
    checker.follow([Record(packet)])
    assert of_one_packet(checker) == check_packet(packet)


def test_the_fast_path_agrees_with_the_checker_on_every_bit_of_the_headers():
    for packet in (*EXCHANGE[:2], data_packet(), data_packet(grh=GRH())):
        for bit in range(8 * min(60, len(packet) - 6)):
            flipped = (int.from_bytes(packet) ^ 1 << 8 * len(packet) - 1 - bit).to_bytes(
                len(packet)
            )
            for corrupted in (resealed(flipped), with_vcrc(flipped[:-2])):
                (checker := CaptureChecker()).follow([Record(corrupted)])
                assert of_one_packet(checker) == check_packet(corrupted)


@seeded
@given(spliced([(ROOT / "hdl" / "ibgold.toml").read_bytes()], typed(TOML_WORDS)))
def test_any_toml_gives_a_working_endpoint_or_is_refused_in_one_line(saved, content):
    path = saved(content, "ibgold.toml")
    assert succeeds_or_is_refused_in_one_line(
        lambda: Endpoint(load_config(path).device).respond(GOOD[0])
    )
