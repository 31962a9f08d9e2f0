"""Seeded variants of the model, each changed in one way that may or may not stop OpenSM."""

import random

from ibgold import Method, NodeInfo, PortInfo
from support.suite import changed

ATTRIBUTES = "NodeInfo", "NodeDescription", "PortInfo", "P_KeyTable"
REQUESTS = [*(f"Get({name})" for name in ATTRIBUTES), "Set(PortInfo)", "Set(P_KeyTable)"]
HEADER_FIELDS = [
    *("sl", "dlid", "slid", "p_key", "dest_qp", "psn", "q_key", "src_qp", "base_version"),
    *("class_version", "direction", "hop_pointer", "hop_count", "tid", "attribute_modifier"),
    *("m_key", "dr_slid", "dr_dlid", "vl", "icrc", "vcrc"),
]


def variant(seed):
    """Its description, and its class."""
    rng = random.Random(seed)
    return rng.choices([_lost, _refused, _header, _fixed, _not_stored], [1, 1, 2, 5, 2])[0](rng)


def _lost(rng):
    name = rng.choice(REQUESTS)
    return f"no reply to {name}", changed(lambda packet: None if str(packet) == name else packet)


def _refused(rng):
    name, status = rng.choice(REQUESTS), rng.choice([0x0C, 0x1C])
    return f"status {status:#x} for {name}", changed(
        lambda packet: packet.edit(method=Method.GET) if str(packet) == name else packet,
        lambda reply, asked: reply.edit(status=status) if str(asked) == name else reply,
    )


def _header(rng):
    field, value = rng.choice(HEADER_FIELDS), rng.choice([0, 1, 1])
    value = value.to_bytes({"icrc": 4, "vcrc": 2}[field]) if field.endswith("crc") else value
    return f"{field} is {value} in every reply", changed(
        reply=lambda reply, asked: reply.edit(**{field: value})
    )


def _fixed(rng):
    kind = rng.choice([NodeInfo, PortInfo, PortInfo])
    field = rng.choice(list(kind.FIELDS))
    most = (1 << kind.FIELDS[field].width) - 1
    value = rng.choice([0, most, rng.randint(0, min(most, 5))])

    def fix(reply, asked):
        if str(reply) != f"GetResp({kind.TITLE})":
            return reply
        return reply.edit(reply.attribute(kind).replace(**{field: value}))

    return f"{kind.TITLE}.{field} is always {value:#x}", changed(reply=fix)


def _not_stored(rng):
    field = rng.choice(
        ["lid", "master_sm_lid", "gid_prefix", "subnet_timeout", "neighbor_mtu", "port_state"]
    )
    kept = {"lid": 9, "master_sm_lid": 9, "neighbor_mtu": 1}.get(field, 0)

    def forget(packet):
        return packet.edit(**{field: kept}) if str(packet) == "Set(PortInfo)" else packet

    return f"a Set always writes {kept} to {field}", changed(forget)
