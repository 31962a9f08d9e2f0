"""Two endpoints on a 4x SDR cable, where a byte takes 1 ns. The cable keeps its own tally."""

from collections import Counter, deque

from ibgold import LinkPacket, Method, PortInfo, PortState, SLtoVLMappingTable, subn_get, subn_set

DELIMITERS = 2
PATIENCE = 1_000_000  # ns


def unharmed(packet):
    return packet, False


class End:
    """An endpoint, and the half of the cable that leaves it."""

    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.smps = deque()  # they go ahead of all else
        self.packet = None  # on the line until `free_at`
        self.own = False  # the packet is the endpoint's, not the manager's
        self.free_at = 0
        self.tally = Counter()  # by the names of the port's counters


class Cable:
    """`damage` gives what arrives in a packet's place, or None, and whether it ends in EBP.

    `watch` is told of each packet as it arrives: its sender's side, the packet as it was sent,
    whether it is unharmed, and the far port's Drop.
    """

    def __init__(self, *endpoints):
        self.ends = [End(endpoint) for endpoint in endpoints]
        self.now = 0
        self.damage = unharmed
        self.watch = lambda side, packet, whole, drop: None
        self._reply = None

    def step(self, until):
        """Fill each idle line, and go on to the next arrival or deadline, but not past `until`."""
        for end in self.ends:
            if end.packet is None:
                end.packet, end.own = (
                    end.smps.popleft() if end.smps else (end.endpoint.transmit(), True)
                )
                end.free_at = self.now + len(end.packet or b"") + DELIMITERS
            event = end.endpoint.deadline if end.packet is None else end.free_at
            if event is not None and event < until:
                until = event
        self.now = until
        for end in self.ends:
            end.endpoint.advance(until)
        for side, end in enumerate(self.ends):
            if end.packet is not None and end.free_at == until:
                self._arrive(side, end, self.ends[1 - side])

    def run(self, duration):
        until = self.now + duration
        while self.now < until:
            self.step(until)

    def ask(self, side, request):
        """Put an SMP on the line to `side`, as a manager at the other end, and await the reply."""
        self.ends[1 - side].smps.append((request, False))
        self._reply, until = None, self.now + PATIENCE
        while self._reply is None:
            assert self.now < until, f"no reply to {request}"
            self.step(until)
        assert self._reply.smp.status == 0
        return self._reply

    def bring_up(self, *tables, **settings):
        """Take both ports to Active, with LIDs 1 and 2 and SL n on VL n.

        Each of `tables` is an attribute and its modifier.
        """
        for side in (0, 1):
            for table in [(SLtoVLMappingTable(vls=tuple(range(16))), 0), *tables]:
                self.ask(side, subn_set(*table))
        for state in (PortState.ARMED, PortState.ACTIVE):
            for side in (0, 1):
                port = self.ask(side, subn_get(PortInfo)).attribute(PortInfo)
                fields = {"lid": side + 1, "master_sm_lid": 1, "port_physical_state": 0} | settings
                self.ask(side, subn_set(port.replace(port_state=state, **fields)))

    def _arrive(self, side, near, far):
        packet, near.packet = near.packet, None
        is_link_packet = isinstance(packet, LinkPacket)
        if near.own and not is_link_packet:
            _count(near.tally, "xmit", packet)
            if packet[0] >> 4 == 15 and packet.smp.method == Method.GET_RESP:
                self._reply = packet
                return
        data, bad = self.damage(packet)
        whole, drop = data is packet and not bad, None
        if data is not None:
            # A copy, so that the far end knows nothing but the bytes.
            copy = LinkPacket(data) if is_link_packet else bytes(data)
            outcome = far.endpoint.receive(copy, bad=bad)
            drop = outcome.drop
            if outcome.reply:
                far.smps.append((outcome.reply, True))
            if not whole:
                far.tally["rcv_remote_physical_errors" if bad else "rcv_errors"] += 1
            elif not is_link_packet:
                _count(far.tally, "rcv", packet)
        self.watch(side, packet, whole, drop)


def _count(tally, direction, packet):
    cast = "multicast" if b"\xc0\x00" <= packet[2:4] < b"\xff\xff" else "unicast"
    tally[f"{direction}_data"] += len(packet) // 4
    tally[f"{direction}_pkts"] += 1
    tally[f"{cast}_{direction}_pkts"] += 1
