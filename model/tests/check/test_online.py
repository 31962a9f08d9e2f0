"""The rules of an exchange: the model never trips them, and a tampered reply trips its own."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ibgold import (
    Endpoint,
    Host,
    LedInfo,
    NodeDescription,
    NodeInfo,
    PKeyTable,
    PortCounters,
    PortInfo,
    VLArbitrationTable,
    perf_get,
    subn_get,
    subn_set,
)
from ibgold.check.online import OnlineChecker
from ibgold.check.record import Record

GET = subn_get(NodeInfo)


class Watched:
    """A model endpoint, Active with LID 2, with the checker on its cable."""

    def __init__(self):
        self.endpoint, self.conversation = Endpoint(), OnlineChecker({}, flow_control=False)
        host = Host()
        while host.request:
            assert self.play(host.request) == []
            host.receive(self.reply)

    def play(self, request, tamper=lambda reply: reply):
        """The rules that this request and its reply break."""
        self.conversation.to_device(Record(request))
        self.reply = tamper(self.endpoint.receive(request).reply)
        found = self.conversation.from_device(Record(self.reply)) if self.reply else []
        found += [each for _, each in self.conversation.give_up()]
        return [each.rule for each in found if each.severity != "note"]

    def set_port(self, **fields):
        port = self.endpoint.port_info
        return subn_set(
            port.replace(port_state=0, port_physical_state=0).replace(**fields), m_key=port.m_key
        )


def edited(**fields):
    return lambda reply: reply.edit(**fields)


def answered(_):
    return Endpoint().respond(GET)


@pytest.mark.parametrize(
    ("rule", "asked", "tamper"),
    [
        ("smp.no-reply", GET, lambda reply: None),
        ("smp.echo", GET, edited(tid=9)),
        ("smp.echo", subn_get(PKeyTable), edited(attribute_modifier=1)),
        ("smp.echo", subn_get(NodeInfo, to_lid=2), edited(dlid=7)),
        ("smp.echo", perf_get(PortCounters, to_lid=2), edited(q_key=0)),
        ("smp.answered", GET.edit(hop_count=2), answered),
        ("smp.answered", GET.edit(base_version=2), lambda _: answered(_).edit(base_version=2)),
        ("link.accepted", GET + GET.vcrc, answered),
        ("link.misaddressed", GET.edit(dlid=9), answered),
        ("smp.status", GET, edited(status=0x0C)),
        ("smp.status", GET.edit(attribute_id=0xFF), edited(status=0)),
        ("smp.lenient", GET.edit(attribute_id=0xFF), lambda reply: None),
        ("smp.lenient", GET.edit(class_version=2), edited(status=0x08)),
        ("smp.changed", GET, edited(node_guid=5)),
        ("smp.changed", subn_get(PortInfo), edited(mtu_cap=1)),
        ("smp.read-back", subn_get(PortInfo), edited(lid=3)),
        ("smp.read-back", subn_set(PKeyTable(p_keys=(1, 2))), edited(p_keys=(2, 1))),
        ("port.state", subn_get(PortInfo), edited(port_state=2)),
        ("port.capability", subn_get(LedInfo), edited(status=0x0C)),
        ("counter.value", subn_get(PortInfo), edited(m_key_violations=1)),
        ("pkey.enforcement", perf_get(PortCounters, to_lid=2, p_key=1), answered),
        ("qkey.enforcement", perf_get(PortCounters, to_lid=2, q_key=1), answered),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_tampered_reply_trips_its_rule_and_the_true_one_does_not(rule, asked, tamper):
    assert Watched().play(asked) == []
    assert Watched().play(asked, tamper) == [rule]


def test_a_request_behind_an_unanswered_one_may_be_dropped():
    conversation = OnlineChecker({}, flow_control=False)
    for tid in (1, 2):
        conversation.to_device(Record(GET.edit(tid=tid)))
    assert conversation.from_device(Record(Endpoint().respond(GET.edit(tid=1)))) == []
    assert conversation.give_up() == []


FIELD = st.sampled_from(sorted(PortInfo.FIELDS.keys() - {"port_physical_state"}))
KINDS = st.sampled_from(
    [NodeInfo, NodeDescription, PortInfo, PKeyTable, VLArbitrationTable, LedInfo]
)
STEP = st.one_of(
    st.dictionaries(FIELD, st.sampled_from([0, 1, 2, 3, 4, 8, -1]), max_size=3),
    st.tuples(
        KINDS,
        st.sampled_from([0, 1, 2, 1 << 16, 3 << 16]),
        st.none() | st.binary(min_size=64, max_size=64),
        st.booleans(),
    ),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(STEP, max_size=12))
def test_the_model_raises_no_false_alarm(steps):
    watched = Watched()
    for step in steps:
        if isinstance(step, dict):
            request = watched.set_port(
                **{n: v % (1 << PortInfo.FIELDS[n].width) for n, v in step.items()}
            )
        else:
            kind, modifier, data, has_key = step
            request = (
                subn_set(kind.unpack(data), modifier)
                if data and kind is not PortInfo
                else subn_get(kind, modifier)
            )
            request = request.edit(m_key=watched.endpoint.port_info.m_key * has_key)
        assert watched.play(request) == []
