"""The rules that one packet can break."""

from ibgold.check.rule import Severity, rule

_CAPTURE = "43 packets captured from real hardware"

DOUBLE_VCRC = rule(
    "frame.double-vcrc",
    Severity.VIOLATION,
    meaning="A second VCRC follows the first.",
    consequence="Every adapter and switch drops the packet, so OpenSM never sees the node.",
    cause="Two stages each append a VCRC. Only the last one before the cable should.",
    evidence="A real FPGA endpoint was never discovered for this reason. In "
    f"{_CAPTURE}, the size is 4 x PktLen + 2.",
)
LENGTH = rule(
    "frame.length",
    Severity.VIOLATION,
    meaning="The packet is not 4 x PktLen + 2 bytes long, or PktLen is out of range. On "
    "RoCE, the IP length, the UDP length or GRH.PayLen does not end with the ICRC.",
    consequence="Every adapter and switch drops the packet, and counts it in PortRcvErrors. On "
    "RoCE, Linux cuts the frame at that length, and then finds a wrong ICRC.",
    cause="The packet was cut short or ran on: look at the last-beat and byte-enable logic.",
    evidence=f"{_CAPTURE}.",
)
ICRC = rule(
    "crc.icrc",
    Severity.VIOLATION,
    meaning="The ICRC is not the CRC-32 of the masked bytes from LRH through pad.",
    consequence="The destination drops the packet.",
    cause="No known mistake gives this value. A byte may change after the ICRC is computed, or "
    "the register may take a beat twice or miss its reset between packets.",
    evidence=f"{_CAPTURE}, a real FPGA's reply, and the specification's two examples.",
)
VCRC = rule(
    "crc.vcrc",
    Severity.VIOLATION,
    meaning="The VCRC is not the CRC-16 (0x100B) of the bytes from LRH through ICRC.",
    consequence="Every adapter and switch drops the packet, and counts it in PortRcvErrors.",
    cause="No known mistake gives this value. A field that the ICRC masks, such as VL, may change "
    "after the VCRC is computed, or the register may miss its reset between packets.",
    evidence=f"{_CAPTURE}, a real FPGA's reply, and the specification's two examples.",
)
CHECKSUM = rule(
    "roce.checksum",
    Severity.VIOLATION,
    meaning="The IP checksum of a RoCEv2 frame is wrong, or its UDP checksum is neither 0 nor "
    "right. In a capture it is a warning, since a stage behind the tap may still fill it in.",
    consequence="Linux drops the frame before Soft-RoCE sees it. A router does so too, if it is "
    "the IP checksum.",
    cause="The IP checksum covers the IP header as it is sent, so compute it after the length. "
    "The ICRC leaves it out, and so does not show this fault.",
    evidence="tshark and scapy compute the same. Linux's Soft-RoCE sends a UDP checksum of 0.",
)
LPCRC = rule(
    "crc.lpcrc",
    Severity.WARNING,
    meaning="A link packet's LPCRC is not the CRC-16 (0x100B) of its first four bytes.",
    consequence="The peer would drop the link packet and get no credit. It is a warning because "
    "no captured link packet confirms the LPCRC.",
    cause="No known mistake gives this value. The LPCRC is computed like the VCRC.",
    evidence="One example from the specification, recalled from memory. No captured link packet.",
)
LINK_HEADER = rule(
    "link.header",
    Severity.WARNING,
    meaning="A link packet's Op is not 0 or 1, or its VL is 15, which has no credits.",
    consequence="The peer would drop the link packet. It is a warning because the rule has one "
    "source.",
    cause="Op and VL are the top four bits of bytes 0 and 2, each ahead of a 12-bit count.",
    evidence="One open FPGA core written from the specification. No captured link packet.",
)
LINK_VERSION = rule(
    "lrh.version",
    Severity.VIOLATION,
    meaning="LVer is not 0.",
    consequence="Every adapter and switch drops the packet, and counts it in PortRcvErrors.",
    cause="VL is the top four bits of byte 0 and LVer the low four; they may be swapped.",
    evidence="The definition of PortRcvErrors in Mellanox's documents, and an open FPGA core.",
)
DLID = rule(
    "lrh.dlid",
    Severity.WARNING,
    meaning="No port accepts this DLID: 0, permissive on a data VL, or multicast on VL15.",
    consequence="The packet would reach nobody. It is a warning because the rule has one source.",
    cause="A reply goes to the request's SLID, which is 0xFFFF on a purely directed route.",
    evidence="One open FPGA core written from the specification.",
)
GRH_PAY_LEN = rule(
    "grh.pay-len",
    Severity.WARNING,
    meaning="GRH.PayLen is not the number of bytes after the GRH through the ICRC.",
    consequence="A router would need PayLen. Within one subnet, no peer is known to drop the "
    "packet.",
    cause="PayLen counts the BTH, the extended headers, the payload, the pad and the ICRC.",
    evidence="6 packets with a GRH, captured from real hardware.",
)
GRH_HEADER = rule(
    "grh.header",
    Severity.WARNING,
    meaning="GRH.IPVer is not 6, or GRH.NxtHdr is not 0x1B.",
    consequence="No peer is known to drop the packet.",
    cause="The field is left at its reset value, or LNH says 3 on a packet that has no GRH.",
    evidence="6 packets captured from real hardware. The specification's own CRC example has "
    "NxtHdr 0, which is why this is a warning.",
)
SMP_TRANSPORT = rule(
    "smp.transport",
    Severity.VIOLATION,
    meaning="An SMP is a UD Send Only of 256 bytes to QP0, on VL15 and with no GRH. Nothing else "
    "may use VL15 or QP0.",
    consequence="Linux drops the packet, so the request times out. An SMP with a GRH is a "
    "warning, since Linux's qib driver accepts it.",
    cause="An SMP packet starts F002 and has OpCode 0x64, DestQP 0 and PktLen 0x48.",
    evidence="Linux's MAD layer and its qib driver; 6 SMPs captured from real hardware.",
)
SMP_HEADER = rule(
    "smp.header",
    Severity.VIOLATION,
    meaning="A MAD on QP0 must have BaseVersion 1 and class 0x01 or 0x81.",
    consequence="Linux's MAD layer drops the packet, so the request times out.",
    cause="The MAD starts at byte 28, after the DETH; it may be shifted or byte-swapped.",
    evidence="Linux's MAD layer and its qib driver.",
)
SMP_PERMISSIVE_LID = rule(
    "smp.permissive-lid",
    Severity.VIOLATION,
    meaning="A LID-routed SMP has the permissive LID in its LRH.",
    consequence="Linux's qib driver drops the packet, and no switch can route a reply to it.",
    cause="The LRH of directed-route replies is reused. Swap the request's DLID and SLID instead.",
    evidence="Linux's qib driver.",
)
SMP_DIRECTION = rule(
    "smp.direction",
    Severity.VIOLATION,
    meaning="The D bit of a directed-route SMP must be 0 in a Get or Set, and 1 in a GetResp.",
    consequence="Linux and the switches route the SMP the wrong way, so the request times out.",
    cause="D is the top bit of the status word, so a good reply has 0x8000 there.",
    evidence="Linux routes by this bit and OpenSM logs ERR 3102; 6 SMPs from real hardware.",
)
SMP_HOP_POINTER = rule(
    "smp.hop-pointer",
    Severity.VIOLATION,
    meaning="No node accepts this HopPointer and HopCount from the cable.",
    consequence="Linux drops the packet, so the request times out.",
    cause="On the k-th link HopPointer is k. Software shows 0, as it is before the first hop. It "
    "stays 0 on the cable only if the route starts by LID, with a DrSLID.",
    evidence="Linux's directed-route checks; 6 SMPs captured from real hardware.",
)
SMP_RETURN_ROUTE = rule(
    "smp.return-route",
    Severity.WARNING,
    meaning="A directed-route reply has moved its HopPointer, or has no ReturnPath for its last "
    "hop. It may work on one cable and get lost behind a switch.",
    consequence="Linux accepts such a reply from the node on its own cable.",
    cause="Leave HopPointer as it arrived, and write the arrival port to ReturnPath[HopCount].",
    evidence="Linux's directed-route checks, a real FPGA's reply, and 3 from real hardware.",
)
SMP_NODE_INFO = rule(
    "smp.node-info",
    Severity.VIOLATION,
    meaning="NodeInfo holds a value that is reserved, or that contradicts another.",
    consequence="OpenSM rejects the node for a wrong NodeType, GUID or LocalPortNum. It checks no "
    "other value, so those are warnings.",
    cause="The field is left at its reset value, or the attribute does not start at MAD byte 64.",
    evidence="OpenSM 3.3.23: ERR 0D0A, 0D16 and 0D17, and a crash for LocalPortNum 0.",
)
SMP_PARTITION_CAP = rule(
    "smp.partition-cap",
    Severity.WARNING,
    meaning="NodeInfo.PartitionCap is 0.",
    consequence="OpenSM logs an error, and gives the port no P_Key.",
    cause="Every port has at least one P_Key entry.",
    evidence="OpenSM 3.3.23 logs ERR 0512 and carries on.",
)
SMP_IDENTITY = rule(
    "smp.identity",
    Severity.WARNING,
    meaning="A NodeInfo or NodeDescription reply differs from the [device] table given.",
    consequence="No peer minds. The node appears under another name or GUID than you meant.",
    cause="The RTL's constant differs from the file's, or the reply is from another node.",
    evidence="Your own ibgold.toml.",
)
SMP_REFUSED = rule(
    "smp.refused",
    Severity.NOTE,
    meaning="An SMA answered with a status other than success.",
    cause="Refusing is legal, but OpenSM needs NodeInfo, PortInfo and P_KeyTable to succeed.",
    evidence="Linux's qib driver, and OpenSM 3.3.23.",
)
SPEED_NEGOTIATION = rule(
    "smp.speed-negotiation",
    Severity.NOTE,
    meaning="A vendor's SDR-to-DDR speed negotiation: a Send of attribute 0x02C9.",
    cause="Harmless. Drop it without a reply, and answer the next Get.",
    evidence="Linux's qib driver sends the same SMP, and a Mellanox card sent it to a real FPGA.",
)
