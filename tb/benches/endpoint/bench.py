"""The link partner, with checks on the ports that only the reference endpoint has."""

import random

import cocotb

from cocotbext.ib import LinkPartner, PacketMonitor
from ibgold import (
    BTH,
    LRH,
    Drop,
    LinkPacket,
    Packet,
    PortCounters,
    PortCountersExtended,
    Refusal,
    SLtoVLMappingTable,
    perf_get,
    subn_get,
    subn_set,
)
from ibgold.config.file import load_config
from ibgold.endpoint.pma import pma_request
from paths import REFERENCE

HOST_LID, LID = 1, 2
ACCEPTED = ["rx_smp", "rx_pma", "rx_data", "rx_link_packet"]
DROPPED = [f"drop_{drop.name.lower()}" for drop in Drop if drop != Drop.M_KEY]
REFUSED = [f"refuse_{refusal.name.lower()}" for refusal in Refusal]


def figure(text):
    """Log a result for long_runs.py to print."""
    cocotb.log.info("FIGURE %s", text)


def now_and_then(probability, longest=8):
    """True in bursts, for a source's pauses or a sink's stalls."""
    while True:
        yield from [True] * random.randint(1, longest) if random.random() < probability else [False]


def data(size=5, grh=None, **fields):
    """An RC Send from the host to the endpoint."""
    bth, payload = BTH(opcode=4, dest_qp=7), random.randbytes(size)
    return Packet.build(LRH(dlid=LID, slid=HOST_LID), bth, payload, grh=grh).edit(**fields)


def outbound(size=5, grh=None, **fields):
    """The same from the user's logic to the host, LRH to pad."""
    return data(size, grh, **{"dlid": HOST_LID, "slid": LID} | fields)[:-6]


def pulse_for(packet, outcome):
    if outcome.drop not in (None, Drop.M_KEY):
        return f"drop_{outcome.drop.name.lower()}"
    if isinstance(packet, LinkPacket):
        return "rx_link_packet"
    if packet[0] >> 4 == 15:
        return "rx_smp"
    return "rx_pma" if pma_request(Packet(packet)) else "rx_data"


class Bench(LinkPartner):
    """Each packet must give the pulse that the model predicts, and no other."""

    def __init__(self, dut):
        super().__init__(dut, exact=True, timeout=6000)
        self.dut = dut
        self._pulses, self._refusals, self._m_key_drops = [], [], []
        self.retrains, self.flushes, self.last_update = [], [], {}
        self.sink.add_callback(self._note_update)
        for names, seen in [
            (ACCEPTED + DROPPED, self._pulses),
            (REFUSED, self._refusals),
            (["drop_m_key"], self._m_key_drops),
            (["tx_flushed"], self.flushes),
        ]:
            for name in names:
                cocotb.start_soon(self._watch(getattr(dut, f"stat_{name}"), name, seen))
        cocotb.start_soon(self._watch(dut.link_retrain, "retrain", self.retrains))

    @property
    def model(self):
        return self.scoreboard.model

    async def __aexit__(self, kind, error, trace):
        await super().__aexit__(kind, error, trace)
        if error is None:
            await self.compare()
            assert bool(self.retrains) <= bool(self.model.retrains)

    async def reset(self, clocks=4):
        await super().reset(clocks)
        for seen in (self._pulses, self._refusals, self._m_key_drops):
            seen.clear()

    async def compare(self, *, settle=True):
        """Check the pulses since the last call, and return those that were not for credit."""
        if settle:
            await self.settle()
        # A reply that the PMA builds and the port refuses gives nothing else to wait for.
        await self.until(lambda: len(self._refusals) >= len(self.model.refusals))
        paused, self.port_paused = self.port_paused, True
        await self.until(lambda: self.source.idle)
        await self.wait(16)
        self.port_paused = paused
        self._send_next()
        outcomes, refusals = self.scoreboard.outcomes, self.model.refusals
        assert self._pulses == [pulse_for(*each) for each in outcomes]
        assert self._refusals == [f"refuse_{each.name.lower()}" for each in refusals]
        assert len(self._m_key_drops) == sum(each.drop == Drop.M_KEY for _, each in outcomes)
        port = self.model.port_info
        assert (self.dut.port_state.value, self.dut.lid.value) == (port.port_state, port.lid)
        pulses = [each for each in self._pulses + self._refusals if each != "rx_link_packet"]
        for seen in (outcomes, refusals, self._pulses, self._refusals, self._m_key_drops):
            seen.clear()
        return pulses

    async def set_link(self, up):
        self.port_paused = True
        await self.until(lambda: self.source.idle and self.sink.idle)
        await self.wait(16)
        self.dut.link_up.value = up
        self.model.set_link(up)
        await self.wait(4)
        self.port_paused = False

    async def get(self, attribute, modifier=0):
        request = subn_get(attribute, modifier, m_key=self.model.port_info.m_key)
        return (await self.request(request)).attribute(attribute)

    async def set(self, attribute, modifier=0):
        return await self.request(subn_set(attribute, modifier, m_key=self.model.port_info.m_key))

    async def set_port(self, **fields):
        port = self.model.port_info.replace(port_state=0, port_physical_state=0)
        return await self.set(port.replace(lid=LID, master_sm_lid=HOST_LID).replace(**fields))

    async def activate(self, **fields):
        """Go Active in the fewest steps, with every VL in use and the SLs dealt out among them."""
        await self.set(SLtoVLMappingTable(vls=[sl % self.device.data_vls for sl in range(16)]))
        await self.set_port(port_state=3, **fields)
        await self.set_port(port_state=4)
        await self.compare()
        assert self.dut.port_state.value == 4

    async def counters(self):
        """The scoreboard holds both attributes to the model's."""
        await self.request(perf_get(PortCountersExtended, to_lid=LID))
        return (await self.request(perf_get(PortCounters, to_lid=LID))).attribute(PortCounters)

    def watch_cable_in(self, callback):
        PacketMonitor(self.dut, load_config(REFERENCE).dut.rx, self.clock, callback, self.in_reset)

    async def time_reply(self, request):
        """Nanoseconds from the request's last beat to the reply's."""
        times = []
        self.watch_cable_in(lambda frame: frame.link_packet or times.append(frame.time))
        self.sink.add_callback(lambda frame: frame.link_packet or times.append(frame.time))
        await self.request(request)
        return times[1] - times[0]

    def _note_update(self, frame):
        if frame.link_packet:
            self.last_update[frame.data.fields.vl] = frame.data.fields

    async def _watch(self, signal, name, seen):
        while True:
            await self.clock.rising_edge
            if self.in_reset():
                continue
            if signal.value:  # raises for an X
                seen.append(name)
            else:
                await signal.value_change
