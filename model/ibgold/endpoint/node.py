"""A channel adapter: its identity, its ports, and the agents behind QP0 and QP1."""

from ibgold.config.device import Device
from ibgold.config.dut import TimeScale
from ibgold.endpoint.drops import Drop
from ibgold.endpoint.keys import MKey, p_key_matches
from ibgold.endpoint.link.port import LinkPort, Result
from ibgold.endpoint.pma import Pma, pma_request
from ibgold.endpoint.sma import Sma
from ibgold.endpoint.smi import check_smp, turn_around
from ibgold.endpoint.traps import Traps
from ibgold.mad.datagram import SMP, SMP_CLASS_VERSION, Method
from ibgold.mad.packet import GSI_Q_KEY, GSI_QP, SMI_QP, Packet
from ibgold.mad.requests import smp_packet
from ibgold.wire.headers import LRH, MANAGEMENT_VL, PSN_MODULUS


class Node:
    """`ports`, `m_keys` and `traps` are by port number. Every port starts in Init."""

    def __init__(
        self, device: Device, *, psn: int, flow_control: bool, time_scale: TimeScale
    ) -> None:
        if not 0 <= psn < PSN_MODULUS:
            raise ValueError(f"a PSN is 24 bits wide and cannot be {psn:#x}")
        self.ports = {
            number: LinkPort(device, number, flow_control=flow_control, scale=time_scale.training)
            for number in range(1, device.num_ports + 1)
        }
        self.m_keys = {n: MKey(port, time_scale.management) for n, port in self.ports.items()}
        self.traps = {n: Traps(port, time_scale.management) for n, port in self.ports.items()}
        for number, port in self.ports.items():
            port.on_state = self.traps[number].follow_port
        self.sma, self.pma = Sma(device, self.ports, self.m_keys), Pma()
        self.now = 0
        self.agents_full = False  # the model's agents answer at once, but a device's have queues
        self._psns = dict.fromkeys(self.ports, psn)  # each port has a QP0 of its own

    def port(self, number: int) -> LinkPort:
        if number not in self.ports:
            raise ValueError(f"there is no port {number}: num_ports is {len(self.ports)}")
        return self.ports[number]

    def advance(self, now: int) -> None:
        if now < self.now:
            raise ValueError(f"time cannot go back from {self.now} ns to {now}")
        self.now = now
        for number, port in self.ports.items():
            self.m_keys[number].advance(now)
            port.advance(now)

    def dispatch(self, port: LinkPort, packet: Packet) -> Result:
        """Give a packet that `port` has accepted to an agent, or to the user's logic."""
        lrh = packet.lrh
        assert lrh
        take = self._take_smp if lrh.vl == MANAGEMENT_VL else self._take_data
        return take(port, packet, lrh)

    def _take_smp(self, port: LinkPort, packet: Packet, lrh: LRH) -> Result:
        if (drop := check_smp(packet)) or not (smp := packet.smp):
            return drop
        if self.agents_full:
            return Drop.VL15_FULL
        is_understood = smp.class_version == SMP_CLASS_VERSION
        if is_understood and not self._admits(port, smp, lrh.slid):
            return Drop.M_KEY
        if smp.method == Method.TRAP_REPRESS:
            if is_understood:
                self.traps[port.number].repress(smp)
            return None
        status, attribute = self.sma.serve(port, smp)
        reply = turn_around(smp, status, attribute.pack() if attribute else b"", port.number)
        psn = self._psns[port.number]
        self._psns[port.number] = (psn + 1) % PSN_MODULUS
        return smp_packet(reply, dlid=lrh.slid, slid=lrh.dlid, psn=psn)

    def _admits(self, port: LinkPort, smp: SMP, slid: int) -> bool:
        """A request for another port's PortInfo must pass the M_Key of both ports."""
        is_admitted = True
        for number in {port.number, (self.sma.named_port(port, smp) or port).number}:
            if not self.m_keys[number].admits(smp, self.now):
                self.traps[number].bad_m_key(smp, slid)
                is_admitted = False
        return is_admitted

    def _take_data(self, port: LinkPort, packet: Packet, lrh: LRH) -> Result:
        if not (bth := packet.bth):
            return Drop.RAW
        if bth.dest_qp == SMI_QP:
            return Drop.NOT_SMP
        if not p_key_matches(bth.p_key, port.p_keys):
            self.traps[port.number].bad_p_key(packet, lrh, bth)
            return Drop.P_KEY
        if bth.dest_qp == GSI_QP:
            if not (packet.mad and (deth := packet.deth)):
                return Drop.NOT_MAD
            if deth.q_key != GSI_Q_KEY:
                self.traps[port.number].bad_q_key(packet, lrh, bth, deth.q_key)
                return Drop.Q_KEY
            if request := pma_request(packet):
                if self.agents_full:
                    return Drop.PMA_FULL
                return self.pma.reply_to(port, request, lrh, bth, deth)
        return port.keep_for_user(packet)
