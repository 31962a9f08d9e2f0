"""A mask frees what devices may choose, and nothing else."""

import random

import pytest

from ibgold import Device, Endpoint, NodeInfo, Packet, PortInfo, subn_get
from ibgold.check.online import OnlineChecker
from ibgold.check.record import Record
from ibgold.config.device import READ_ONLY_FIELDS, RESET_FIELDS
from ibgold.golden.masks import with_masks
from ibgold.host.vectors import vectors
from ibgold.wire.data_packet import TRAILER_SIZE
from support.profiles import PROFILES
from support.specimens import FPGA_MATCHING_GET_MAIL, FPGA_REPLY, FPGA_TOML


def wrong_fields(golden, reply):
    if not (golden.reply and reply):
        return [] if bool(golden.reply) == bool(reply) else ["reply"]
    bits = zip(golden.reply, reply, golden.mask, strict=True)
    chosen = bytes(wanted & ~free | got & free for wanted, got, free in bits)
    return [each.field for each in Packet(chosen).diff(reply)]


def golden_for(**stated):
    return with_masks(vectors(Device(**stated)), stated)


def test_the_real_fpgas_reply_fits_whatever_its_psn_and_identity(ibgold, saved):
    request = saved(FPGA_MATCHING_GET_MAIL)
    for options in ([], ["--device", saved(FPGA_TOML, "ibgold.toml")]):
        [vector] = ibgold("respond", request, "--format=json", *options).json["vectors"]
        reply, mask = (int(vector[key], 16) for key in ("reply", "mask"))
        assert reply ^ int.from_bytes(FPGA_REPLY)
        assert (reply ^ int.from_bytes(FPGA_REPLY)) & ~mask == 0
    other = FPGA_REPLY.edit(node_guid=7)
    assert (reply ^ int.from_bytes(other)) & ~mask


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        ("connectx", {"data_vls": 4, "partition_cap": 128, "capability_mask": 0x2651_E848}),
        ("qib", {"data_vls": 1, "capability_mask": 0x0660_0868}),
        ("shows-down", {}),
        ("reply-from-own-lid", {}),
        ("lid-starts-permissive", {}),
        ("cable-in-port-2", {"num_ports": 2, "local_port_num": 2}),
    ],
)
def test_devices_that_choose_otherwise_fit(name, stated):
    device = PROFILES[name](flow_control=False)
    for golden in golden_for(**stated):
        reply = device.receive(golden.request).reply
        device.advance(device.node.now + 1_000_000)
        reply = reply or device.transmit()
        if golden.restarts_link and not reply:
            continue  # the qib driver loses this reply, which no mask can say
        assert wrong_fields(golden, reply) == [], golden.title


def findings_for(played, stated):
    checker, found = OnlineChecker(stated, flow_control=False), []
    for number, (request, reply) in enumerate(played):
        checker.to_device(Record(request, number=number))
        found += checker.from_device(Record(reply, number=number)) if reply else []
    return {each.rule for each in found if each.severity != "note"}


def test_verify_accepts_any_value_in_the_free_bits_of_a_fully_stated_device():
    port = Endpoint().port_info
    stated = {name: getattr(port, name) for name in READ_ONLY_FIELDS | RESET_FIELDS}
    stated = vars(Device(port_guid=Device.node_guid, **stated))
    rng, played = random.Random(0), []
    for each in golden_for(**stated):
        # Some values of a free state are still wrong, so the state is left as it is.
        states = {"port_state": 2, "port_physical_state": 5} if each.restarts_link else {}
        changed = bytes(
            a ^ rng.getrandbits(8) & m for a, m in zip(each.reply, each.mask, strict=True)
        )
        reply = changed and Packet.seal(changed[:-TRAILER_SIZE]).edit(**states)
        played.append((each.request, reply))
    assert findings_for(played, stated) == set()


def test_what_a_set_wrote_and_what_the_file_states_are_not_free():
    golden = [each for each in golden_for(resp_time_value=8) if "PortInfo" in each.title]
    first, last = golden[0], next(each for each in golden if "by LID" in each.title)
    changes = {"lid": 9, "resp_time_value": 9, "capability_mask": 9, "port_state": 3, "tid": 9}
    for vector, fixed in ((first, 3), (last, 4)):
        wrong = wrong_fields(vector, Packet(vector.reply).edit(**changes))
        assert (len(wrong), "PortInfo.CapabilityMask" in wrong) == (fixed, False), wrong


def test_each_key_of_the_device_reaches_its_field():
    for name, width in (READ_ONLY_FIELDS | RESET_FIELDS).items():
        assert PortInfo.FIELDS[name].width == width
        reply = Endpoint(Device(**{name: 1})).respond(subn_get(PortInfo))
        assert getattr(reply.attribute(PortInfo), name) == 1
    left = PortInfo.FIELDS.keys() - vars(Device()).keys()
    assert left == {
        *("m_key", "m_key_protect_bits", "port_state", "port_physical_state", "client_reregister"),
        *("m_key_violations", "p_key_violations", "q_key_violations", "mtu_cap", "vl_cap"),
    }
    assert NodeInfo.FIELDS.keys() <= vars(Device()).keys()
