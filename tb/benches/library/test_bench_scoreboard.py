import pytest

from cocotbext.ib import ExactScoreboard, Mismatch
from ibgold import Device, Endpoint, NodeInfo, subn_get

GET = subn_get(NodeInfo)


def after(*requests):
    scoreboard = ExactScoreboard()
    for request in requests:
        scoreboard.to_device(request)
    return scoreboard


def test_the_golden_reply_is_accepted_once():
    scoreboard, reply = after(GET), Endpoint().respond(GET)
    scoreboard.from_device(reply)
    scoreboard.check_drained()
    with pytest.raises(Mismatch, match="never sent: it has nothing to send"):
        scoreboard.from_device(reply)


def test_a_wrong_reply_is_shown_field_by_field():
    with pytest.raises(Mismatch) as raised:
        after(GET).from_device(Endpoint(Device(device_id=7, revision=1)).respond(GET))
    assert str(raised.value).splitlines() == [
        "packet 2 differs from the golden GetResp(NodeInfo):",
        "  NodeInfo.DeviceID (byte 123): expected 0x0000, got 0x0007",
        "  NodeInfo.Revision (byte 127): expected 0x00000000, got 0x00000001",
    ]


def test_a_known_mistake_is_named_before_the_diff():
    reply = Endpoint().respond(GET)
    with pytest.raises(
        Mismatch, match=r"(?s)^violation crc\.icrc.*bytes reversed.*ICRC \(byte 284"
    ):
        after(GET).from_device(reply.edit(icrc=reply.icrc[::-1]))


def test_a_reply_to_a_bad_request_says_why_the_model_dropped_it():
    with pytest.raises(Mismatch, match="LVer is not 0"):
        after(GET.edit(lver=1)).from_device(Endpoint().respond(GET))


def test_replies_still_owed_fail_unless_a_reset_forgives_them():
    scoreboard = after(GET, GET)
    with pytest.raises(Mismatch, match=r"never sent GetResp\(NodeInfo\), nor 1 more"):
        scoreboard.check_drained()
    scoreboard.reset()
    scoreboard.check_drained()
