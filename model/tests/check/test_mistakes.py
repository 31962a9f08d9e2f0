"""Make each mistake that an engineer might, and see that the checker names it and nothing else."""

import pytest

from ibgold import NodeInfo, Severity, check_packet, subn_get
from ibgold.check.checker import Checker
from ibgold.check.record import Record
from ibgold.check.rule import RULES
from support.specimens import (
    FPGA_REPLY,
    GLOBAL_MASKS,
    LINK_PACKET,
    LOCAL_MASKS,
    data_body,
    flipped,
    masked,
    rules_of,
    sealed,
    shift_register,
    slow_icrc,
    slow_vcrc,
    with_vcrc,
)

PAD = 3  # behind the five bytes of data_body

# Each way to build the register wrongly, and the names that it should get.
REGISTER_MISTAKES = {
    "high byte first": ({"order": "big"}, ["bytes reversed"]),
    "input not reflected": ({"reflect_in": False}, ["bits reflected"]),
    "output not reflected": ({"reflect_out": False}, ["bits reflected"]),
    "textbook CRC": (
        {"reflect_in": False, "reflect_out": False, "order": "big"},
        ["bits reflected"],
    ),
    "no inversion": ({"invert": False}, ["not inverted"]),
    "zero seed": ({"seed": 0}, ["wrong seed"]),
    "two at once": ({"order": "big", "invert": False}, ["bytes reversed", "not inverted"]),
}


@pytest.fixture(params=[False, True], ids=["local", "with GRH"])
def grh(request):
    return request.param


@pytest.fixture
def body(grh):
    return data_body(grh=grh)


@pytest.fixture(params=REGISTER_MISTAKES.values(), ids=REGISTER_MISTAKES)
def mistake(request):
    return request.param


def verdict(packet):
    """The rule and the mistakes of a packet's only finding."""
    [finding] = check_packet(packet)
    assert finding.severity == Severity.VIOLATION
    return finding.rule, named(finding)


def named(finding):
    return [part.partition(":")[0] for part in finding.cause.split("; ")]


def test_the_packet_is_sound_before_any_mistake(body):
    assert check_packet(sealed(body)) == []


def test_a_mistake_in_the_icrc_register(body, mistake):
    switches, names = mistake
    assert verdict(sealed(body, **switches)) == ("crc.icrc", names)


def test_a_mistake_in_the_vcrc_register(body, mistake):
    switches, names = mistake
    assert verdict(with_vcrc(body + slow_icrc(body), **switches)) == ("crc.vcrc", names)


def test_the_same_mistake_in_both_registers_is_one_violation(body, mistake):
    switches, names = mistake
    packet = with_vcrc(body + slow_icrc(body, **switches), **switches)
    assert verdict(packet) == ("crc.icrc", names)
    assert check_packet(packet)[0].cause.endswith("The VCRC has the same mistake.")


def test_a_mistake_in_the_lpcrc_register(mistake):
    switches, names = mistake
    [finding] = Checker().feed(Record(with_vcrc(LINK_PACKET[:4], **switches), link_packet=True))
    assert (finding.rule, named(finding)) == ("crc.lpcrc", names)


def test_different_mistakes_in_the_two_registers_are_both_named(body):
    found = check_packet(with_vcrc(body + slow_icrc(body, invert=False), order="big"))
    assert [(each.rule, named(each)) for each in found] == [
        ("crc.icrc", ["not inverted"]),
        ("crc.vcrc", ["bytes reversed"]),
    ]


def icrc_of(body, icrc):
    return with_vcrc(body + icrc)


def vcrc_of(body, covered):
    return body + slow_icrc(body) + slow_vcrc(covered)


def zeros_for_masks(body):
    ones = masked(bytes(len(body)), GLOBAL_MASKS if body[1] & 1 else LOCAL_MASKS)
    cleared = bytes(byte & ~mask for byte, mask in zip(body, ones, strict=True))
    return icrc_of(body, shift_register(cleared, 32, 0x04C11DB7))


# The faulty packet, made from its bytes LRH to pad; the rule; the name.
TRAILER_MISTAKES = [
    (lambda b: sealed(b) + sealed(b)[-2:], "frame.double-vcrc", "VCRC doubled"),
    (lambda b: with_vcrc(sealed(b)), "frame.double-vcrc", "VCRC doubled"),
    (lambda b: icrc_of(b, slow_icrc(b) * 2), "frame.length", "ICRC doubled"),
    (lambda b: sealed(b + slow_icrc(b)), "frame.length", "ICRC doubled"),
    (lambda b: sealed(b) + sealed(b)[-6:], "frame.length", "ICRC and VCRC doubled"),
    (lambda b: sealed(sealed(b)), "frame.length", "ICRC and VCRC doubled"),
    (lambda b: sealed(b)[:-2], "frame.length", "VCRC missing"),
    (lambda b: with_vcrc(b), "frame.length", "ICRC missing"),
    (lambda b: b + sealed(b)[-2:], "frame.length", "ICRC missing"),
    (lambda b: b, "frame.length", "ICRC and VCRC missing"),
    (lambda b: sealed(b) + bytes(6), "frame.length", "Bytes follow the end of the packet"),
    (lambda b: sealed(b) + b"\1\2", "frame.length", "Bytes follow the end of the packet"),
    (lambda b: sealed(b) + bytes(4), "frame.length", "Bytes follow the end of the packet"),
    (lambda b: sealed(b)[:-4], "frame.length", "The packet was cut short or ran on"),
    (lambda b: sealed(b[:-PAD]), "frame.length", "pad left out"),
    (lambda b: icrc_of(b, slow_icrc(b[:-PAD])), "crc.icrc", "pad left out"),
    (lambda b: sealed(b, seed=0xFFFF), "crc.icrc", "wrong seed"),
    (lambda b: icrc_of(b, bytes(4)), "crc.icrc", "never computed"),
    (zeros_for_masks, "crc.icrc", "wrong mask"),
    (lambda b: vcrc_of(b, b), "crc.vcrc", "VCRC does not cover the ICRC"),
    (lambda b: vcrc_of(b, b[:-PAD] + slow_icrc(b)), "crc.vcrc", "pad left out"),
    (lambda b: vcrc_of(b, masked(b) + slow_icrc(b)), "crc.vcrc", "masks applied"),
    (lambda b: with_vcrc(b + slow_icrc(b), poly=0x1021), "crc.vcrc", "wrong polynomial"),
    (lambda b: sealed(b)[:-2] + bytes(2), "crc.vcrc", "never computed"),
]


@pytest.mark.parametrize(("faulty", "rule", "name"), TRAILER_MISTAKES)
def test_a_mistake_in_the_trailer(body, faulty, rule, name):
    assert verdict(faulty(body)) == (rule, [name])


@pytest.mark.parametrize(
    ("error", "name"),
    [
        (+1, "PktLen counts the VCRC"),
        (-1, "PktLen omits the ICRC"),
        (-2, "PktLen omits the LRH"),
        (+7, "PktLen is wrong"),
    ],
)
def test_a_mistake_in_pkt_len(grh, error, name):
    assert verdict(sealed(data_body(grh=grh, pkt_len_error=error))) == ("frame.length", [name])


@pytest.mark.parametrize(
    ("masks", "field"),
    [(masks, field) for masks in (LOCAL_MASKS, GLOBAL_MASKS) for field in masks],
)
def test_the_mask_that_was_left_out_is_named(masks, field):
    others = {name: mask for name, mask in masks.items() if name != field}
    [finding] = check_packet(sealed(data_body(grh=masks is GLOBAL_MASKS), masks=others))
    assert finding.rule == "crc.icrc"
    assert finding.cause == f"mask left out: {field} must count as all ones."


def test_the_masks_of_the_other_kind_of_packet(grh, body):
    masks = LOCAL_MASKS if grh else LOCAL_MASKS | {"LRH": GLOBAL_MASKS["the whole LRH"]}
    assert verdict(sealed(body, masks=masks)) == ("crc.icrc", ["wrong mask"])


def test_an_smp_cannot_show_a_missing_vl_mask():
    assert sealed(FPGA_REPLY[:-6], masks={"BTH byte 4": LOCAL_MASKS["BTH byte 4"]}) == FPGA_REPLY


@pytest.mark.parametrize("size", [1, 2, 3])
def test_pad_of_any_size_left_out_of_the_icrc(grh, size):
    body = data_body(grh=grh, payload=b"abc"[:size])
    assert check_packet(sealed(body)) == []
    assert verdict(icrc_of(body, slow_icrc(body[: size - 4]))) == ("crc.icrc", ["pad left out"])


@pytest.mark.parametrize(
    ("sent", "name"), [("0DF892FE", "bytes reversed"), ("016D07F2", "not inverted")]
)
def test_a_wrong_icrc_is_shown_beside_the_one_that_the_fpga_sent(sent, name):
    [finding] = check_packet(icrc_of(FPGA_REPLY[:-6], bytes.fromhex(sent)))
    assert (finding.offset, finding.expected, finding.actual) == (284, "FE92F80D", sent)
    assert named(finding) == [name]


@pytest.mark.parametrize(
    ("qp", "size", "name"),
    [
        (0, 284, "ICRC missing"),
        (1, 284, "ICRC missing"),
        (2, 284, "never computed"),
        (1, 280, "never computed"),
    ],
)
def test_only_a_mad_shows_that_the_icrc_is_missing_when_pkt_len_agrees(qp, size, name):
    body = subn_get(NodeInfo, to_lid=2, vl=0, dest_qp=qp, pkt_len=size // 4)[:size]
    assert verdict(with_vcrc(body)) == ("crc.icrc", [name])


def test_a_random_icrc_under_a_good_vcrc_is_not_explained(body):
    [finding] = check_packet(icrc_of(body, b"junk"))
    assert (finding.rule, finding.cause) == ("crc.icrc", RULES["crc.icrc"].cause)


def test_three_mistakes_are_not_read_into_sixteen_bits(body):
    [finding] = check_packet(with_vcrc(body + slow_icrc(body), order="big", invert=False, seed=0))
    assert (finding.rule, finding.cause) == ("crc.vcrc", RULES["crc.vcrc"].cause)


def test_a_faulty_vcrc_stage_used_twice_is_still_seen_as_doubled(body):
    once = with_vcrc(body + slow_icrc(body), order="big")
    assert rules_of(with_vcrc(once, order="big")) == ["frame.double-vcrc", "crc.vcrc"]


def test_a_pkt_len_that_counts_a_doubled_icrc_is_no_second_fault(grh):
    body = data_body(grh=grh, pkt_len_error=1)
    assert verdict(icrc_of(body, slow_icrc(body) * 2)) == ("frame.length", ["ICRC doubled"])


def test_a_word_lost_ahead_of_the_vcrc_stage_is_placed_there(body):
    [finding] = check_packet(with_vcrc(body[:-8] + slow_icrc(body)))
    assert (finding.rule, finding.cause[:17]) == ("frame.length", "The VCRC is right")


def test_a_bit_error_anywhere_is_one_violation_and_no_mistake_is_invented(body):
    packet = sealed(body)
    for at in range(len(packet)):
        [finding] = check_packet(flipped(packet, at))
        assert finding.severity == Severity.VIOLATION
        assert not finding.cause[0].islower(), f"byte {at}: {finding.cause}"


def test_a_second_vcrc_does_not_hide_a_fault_in_the_headers():
    packet = FPGA_REPLY.edit(direction=0)
    assert rules_of(with_vcrc(packet)) == ["frame.double-vcrc", "smp.direction"]


@pytest.mark.parametrize("size", [8, 10, 12, 16, 290])
def test_an_idle_bus_taken_for_a_packet_is_one_length_violation(size):
    assert rules_of(bytes(size)) == ["frame.length"]
