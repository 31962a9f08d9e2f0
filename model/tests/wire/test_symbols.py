"""The 8b/10b code against another implementation, and how a port's signals carry symbols."""

import itertools
import random

import pytest
from encdec8b10b import EncDec8B10B

from ibgold import InputError
from ibgold.config.dut import Stream
from ibgold.signals.symbols import SymbolPort
from ibgold.wire import symbols
from ibgold.wire.code_8b10b import CONTROL_SYMBOLS, Decoder, Encoder
from ibgold.wire.symbols import BAD, COM, QUIET, SDP, SKP

EVERY_SYMBOL = "".join(map(chr, range(256))) + CONTROL_SYMBOLS


def theirs(symbol, disparity):
    after, code = EncDec8B10B.enc_8b10b(ord(symbol) & 0xFF, int(disparity > 0), ord(symbol) >> 8)
    return code, +1 if after else -1


@pytest.mark.parametrize("disparity", [-1, +1])
def test_every_symbol_is_coded_as_encdec8b10b_codes_it(disparity):
    assert len(EVERY_SYMBOL) == 256 + 12
    for symbol in EVERY_SYMBOL:
        encoder = Encoder(disparity)
        assert (*encoder.encode(symbol), encoder.disparity) == theirs(symbol, disparity)


@pytest.mark.parametrize("disparity", [-1, +1])
def test_of_all_1024_codes_only_those_of_encdec8b10b_decode(disparity):
    valid = {theirs(symbol, disparity)[0]: symbol for symbol in EVERY_SYMBOL}
    for code in range(1, 0x3FF):
        decoder = Decoder(disparity)
        assert decoder.decode([code]) == valid.get(code, BAD)
        assert decoder.disparity == (theirs(valid[code], disparity)[1] if code in valid else None)


@pytest.mark.parametrize(
    ("name", "abcdeifghj"),
    {
        "COM": "0011111010",
        "SDP": "1101101000",
        "SLP": "0011110101",
        "EGP": "1011101000",
        "EBP": "0111101000",
        "PAD": "1110101000",
        "SKP": "0011110100",
    }.items(),
)
def test_the_control_symbols_are_those_that_two_other_cores_use(name, abcdeifghj):
    assert Encoder().encode(getattr(symbols, name)) == [int(abcdeifghj[::-1], 2)]


def test_a_decoder_finds_the_disparity_wherever_it_begins():
    sent = "".join(random.Random(0).choices(EVERY_SYMBOL, k=200))
    codes = Encoder().encode(sent)
    assert all(Decoder().decode(codes[at:]) == sent[at:] for at in range(len(sent)))


def test_idle_data_has_the_period_of_an_11_bit_lfsr():
    idle = symbols.idle_data()
    assert len({(2 * idle)[at : at + 4] for at in range(len(idle))}) == 2047


def port_of(lanes=1, count=2, *, coded=False, quiet=0, **keys):
    names = {"codes": "c"} if coded else {"data": "d", "k": "k", "error": "e"}
    stream = Stream(lanes=lanes, quiet="q" if quiet else None, **names, **keys)
    places = lanes * count
    widths = {"data": 8 * places, "codes": 10 * places, "k": places, "error": places}
    return SymbolPort.of(stream, widths | {"quiet": quiet})


@pytest.mark.parametrize(
    ("keys", "lanes"),
    [
        ({}, [SDP + "b", "cd", "ef", "gh"]),
        ({"first_byte": "msb"}, ["hg", "fe", "dc", "b" + SDP]),
        ({"first_byte": "msb", "first_lane": "lsb"}, ["b" + SDP, "dc", "fe", "hg"]),
        ({"first_lane": "msb"}, ["gh", "ef", "cd", SDP + "b"]),
    ],
)
def test_each_lane_has_a_slice_of_the_bus(keys, lanes):
    assert port_of(4, **keys).split(int.from_bytes(b"\xfbbcdefgh", "little"), 1) == lanes


def test_bit_a_of_a_raw_code_is_where_the_first_byte_is():
    assert port_of(1, 1, coded=True).split(codes=0b0101111100) == [COM]
    assert port_of(1, 1, coded=True, first_byte="msb").split(codes=0b0011111010) == [COM]


@pytest.mark.parametrize(
    ("lanes", "count", "coded", "first_byte"),
    list(itertools.product((1, 4), (1, 2, 4), (False, True), ("lsb", "msb"))),
)
def test_split_undoes_join(lanes, count, coded, first_byte):
    port = port_of(lanes, count, coded=coded, quiet=lanes, first_byte=first_byte)
    rng = random.Random(1)
    for _ in range(20):
        sent = ["".join(rng.choices(["a", "\xbc", COM, SKP, BAD], k=count))] * (lanes - 1)
        sent.append(rng.choice([QUIET, "z"]) * count)
        assert port.split(**port.join(sent)) == sent


@pytest.mark.parametrize(
    ("stream", "widths", "words"),
    [
        (Stream(data="d", k="k"), {"data": 64, "k": 8}, "lanes = 1 must be 8 or 16 or 32"),
        (Stream(data="d", k="k"), {"data": 16, "k": 1}, "k is 1 bits wide"),
        (Stream(k="k"), {"k": 1}, "data is missing"),
        (Stream(codes="c", k="k"), {}, "codes stands in place of"),
        (Stream(data="d", k="k", last="l"), {}, "last is for a port that carries packets"),
    ],
)
def test_a_map_that_cannot_be_is_refused(stream, widths, words):
    with pytest.raises(InputError, match=words):
        SymbolPort.of(stream, widths)
