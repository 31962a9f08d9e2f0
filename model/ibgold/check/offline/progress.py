"""How far the bring-up in a capture got."""

from enum import IntEnum
from typing import NamedTuple

from ibgold.check.sma.port_info import PORT_NUMBER_BITS
from ibgold.mad.attributes import NodeInfo, PortInfo, PortState
from ibgold.mad.datagram import SMP, Method
from ibgold.wire.headers import UNICAST_LIDS


class Stage(IntEnum):
    NONE = 0
    ASKED = 1
    DISCOVERED = 2
    READ = 3
    ADDRESSED = 4
    ARMED = 5
    ACTIVE = 6


class Progress(NamedTuple):
    is_adjacent: bool = False  # the port on this cable matters more than those beyond it
    stage: Stage = Stage.NONE
    lid: int = 0


_LID, _LOCAL_PORT_NUM, _STATE = (
    PortInfo.FIELDS[it] for it in ("lid", "local_port_num", "port_state")
)
_STAGES: dict[int, Stage] = {PortState.ARMED: Stage.ARMED, PortState.ACTIVE: Stage.ACTIVE}


def furthest(smp: SMP | None, is_adjacent: bool) -> Progress:
    """The most that an SMP with these headers can show. For PortInfo, its data decides."""
    if smp and smp.attribute_id == NodeInfo.ID and smp.method == Method.GET:
        return Progress(is_adjacent, Stage.ASKED)
    if smp and smp.method == Method.GET_RESP and not smp.status:
        if smp.attribute_id == NodeInfo.ID:
            return Progress(is_adjacent, Stage.DISCOVERED)
        if smp.attribute_id == PortInfo.ID:
            return Progress(is_adjacent, Stage.ACTIVE, UNICAST_LIDS.stop)
    return Progress()


def shown_by(port_info: bytes, modifier: int, is_adjacent: bool) -> Progress:
    """It reads only three fields, since every PortInfo of a capture comes here."""
    lid = lid if (lid := _LID.read(port_info)) in UNICAST_LIDS else 0
    if (number := modifier & PORT_NUMBER_BITS) and number != _LOCAL_PORT_NUM.read(port_info):
        return Progress(is_adjacent, Stage.DISCOVERED)  # it is another port of the node
    stage = _STAGES.get(_STATE.read(port_info)) or (Stage.ADDRESSED if lid else Stage.READ)
    return Progress(is_adjacent, stage, lid)
