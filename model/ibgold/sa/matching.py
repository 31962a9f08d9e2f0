"""Which traps a subscription asks for, and who may receive them."""

from collections.abc import Sequence

from ibgold.endpoint.keys import p_key_matches
from ibgold.mad.notice import Notice, Trap
from ibgold.mad.records import ANY_LID, ANY_PRODUCER, ANY_TRAP, ANY_TYPE, GIDNotice, InformInfo


def lids_of(info: InformInfo) -> range:
    """The issuers that a subscription without a GID names. A range with no end is of one LID."""
    if info.lid_range_begin == ANY_LID:
        return range(ANY_LID + 1)
    return range(info.lid_range_begin, (info.lid_range_end or info.lid_range_begin) + 1)


def asks_for_kind(info: InformInfo, notice: Notice) -> bool:
    return (
        bool(info.is_generic) == bool(notice.is_generic)
        and info.type in (ANY_TYPE, notice.type)
        and info.trap_number in (ANY_TRAP, notice.trap_number)
        and info.producer_type in (ANY_PRODUCER, notice.producer_type)
    )


def asks_for(info: InformInfo, notice: Notice, issuer_gid: int | None) -> bool:
    is_issuer = info.gid == issuer_gid if info.gid else notice.issuer_lid in lids_of(info)
    return is_issuer and asks_for_kind(info, notice)


def subject_of(notice: Notice, traps: Sequence[Trap]) -> int | None:
    """The GID that the notice tells of, if it is one of these traps from the subnet manager."""
    if notice.is_generic and notice.trap_number in traps:
        return GIDNotice.unpack(notice.pack()).gid
    return None


def share_a_partition(p_keys: Sequence[int], others: Sequence[int]) -> bool:
    return any(p_key_matches(p_key, others) for p_key in p_keys)


def essence(info: InformInfo) -> InformInfo:
    """What is left to compare, when a request to unsubscribe looks for its subscription."""
    lids = {"lid_range_begin": 0, "lid_range_end": 0} if info.gid else {}
    return info.replace(subscribe=1, qpn=0, resp_time_value=0, **lids)
