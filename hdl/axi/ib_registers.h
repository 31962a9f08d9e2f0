/* The registers of ib_axi_endpoint. Do not edit: `make docs` writes this from hdl/axi/registers.toml.
 * Each is an offset in bytes. One of several words has its lowest word first. */
#ifndef IB_REGISTERS_H
#define IB_REGISTERS_H

/* As in IB_GET(IB_STATUS_PORT_STATE, word) and IB_PUT(IB_ADDRESS_LID, 2) */
#define IB_GET(field, word)  (((word) & (field)) >> field##_SHIFT)
#define IB_PUT(field, value) ((unsigned long)(value) << field##_SHIFT & (field))

/* 0x49424701: the letters IBG, and the version of this map. */
#define IB_ID 0x000u

/* The parameters. */
#define IB_BUILD 0x004u
#define IB_BUILD_HAS_MAILBOX 0x00000001ul
#define IB_BUILD_HAS_MAILBOX_SHIFT 0
#define IB_BUILD_VL_CAP 0x00000070ul
#define IB_BUILD_VL_CAP_SHIFT 4
#define IB_BUILD_MTU_CAP 0x00000700ul
#define IB_BUILD_MTU_CAP_SHIFT 8
#define IB_BUILD_WIDTHS 0x00003000ul
#define IB_BUILD_WIDTHS_SHIFT 12
#define IB_BUILD_PARTITION_CAP 0x00FF0000ul
#define IB_BUILD_PARTITION_CAP_SHIFT 16

/* The link is held in reset unless its identity is valid and it is not disabled. */
#define IB_CONTROL 0x008u
#define IB_CONTROL_IDENTITY_VALID 0x00000001ul
#define IB_CONTROL_IDENTITY_VALID_SHIFT 0
#define IB_CONTROL_LINK_DISABLE 0x00000002ul
#define IB_CONTROL_LINK_DISABLE_SHIFT 1

/* Bits 16, 19 and 20 go into CapabilityMask, as do those of the input `user_capabilities`. */
#define IB_CAPABILITIES 0x00Cu

/* The link, and the mailbox. */
#define IB_STATUS 0x010u
#define IB_STATUS_PORT_STATE 0x0000000Ful
#define IB_STATUS_PORT_STATE_SHIFT 0
#define IB_STATUS_PHYSICAL_STATE 0x000000F0ul
#define IB_STATUS_PHYSICAL_STATE_SHIFT 4
#define IB_STATUS_TRAINING_STATE 0x00000F00ul
#define IB_STATUS_TRAINING_STATE_SHIFT 8
#define IB_STATUS_LINK_4X 0x00001000ul
#define IB_STATUS_LINK_4X_SHIFT 12
#define IB_STATUS_ACTIVE_ENABLE 0x00002000ul
#define IB_STATUS_ACTIVE_ENABLE_SHIFT 13
#define IB_STATUS_IN_RESET 0x00004000ul
#define IB_STATUS_IN_RESET_SHIFT 14
#define IB_STATUS_SMP_WAITING 0x00010000ul
#define IB_STATUS_SMP_WAITING_SHIFT 16
#define IB_STATUS_REPLY_ROOM 0x00020000ul
#define IB_STATUS_REPLY_ROOM_SHIFT 17
#define IB_STATUS_VIOLATION_WAITING 0x00040000ul
#define IB_STATUS_VIOLATION_WAITING_SHIFT 18

/* What has happened since each bit was cleared. */
#define IB_EVENTS 0x014u
#define IB_EVENTS_STATE_CHANGED 0x00000001ul
#define IB_EVENTS_STATE_CHANGED_SHIFT 0
#define IB_EVENTS_LID_CHANGED 0x00000002ul
#define IB_EVENTS_LID_CHANGED_SHIFT 1
#define IB_EVENTS_LINK_STARTED 0x00000004ul
#define IB_EVENTS_LINK_STARTED_SHIFT 2
#define IB_EVENTS_DROPPED 0x00000008ul
#define IB_EVENTS_DROPPED_SHIFT 3
#define IB_EVENTS_MAILBOX_BUSY 0x00000010ul
#define IB_EVENTS_MAILBOX_BUSY_SHIFT 4

/* `irq` is high while a bit is set both here and in EVENTS. */
#define IB_INTERRUPT_ENABLE 0x018u

/* Write 1 to a bit. */
#define IB_MAILBOX 0x020u
#define IB_MAILBOX_POP_REQUEST 0x00000001ul
#define IB_MAILBOX_POP_REQUEST_SHIFT 0
#define IB_MAILBOX_PUSH_REPLY 0x00000002ul
#define IB_MAILBOX_PUSH_REPLY_SHIFT 1
#define IB_MAILBOX_POP_VIOLATION 0x00000004ul
#define IB_MAILBOX_POP_VIOLATION_SHIFT 2

/* As in a Set(PortInfo). The physical link goes down once the next reply has left. */
#define IB_LINK_COMMAND 0x024u
#define IB_LINK_COMMAND_NEW_STATE 0x0000000Ful
#define IB_LINK_COMMAND_NEW_STATE_SHIFT 0
#define IB_LINK_COMMAND_NEW_PHYSICAL_STATE 0x000000F0ul
#define IB_LINK_COMMAND_NEW_PHYSICAL_STATE_SHIFT 4

/* The first packet with a bad key: bytes 12 to 27 of its Notice, and in bit 0 of byte 24, 1 for a Q_Key. */
#define IB_VIOLATION 0x030u
#define IB_VIOLATION_WORDS 4u

/* While the input `guid_valid` is high, it reads as the input `guid`. */
#define IB_NODE_GUID 0x040u
#define IB_NODE_GUID_WORDS 2u

/* The same. */
#define IB_PORT_GUID 0x048u
#define IB_PORT_GUID_WORDS 2u

/* 0 means none. */
#define IB_SYSTEM_IMAGE_GUID 0x050u
#define IB_SYSTEM_IMAGE_GUID_WORDS 2u

/* It starts as the parameter, as do the next three. */
#define IB_VENDOR_ID 0x058u

/* As in NodeInfo. */
#define IB_DEVICE_ID 0x05Cu

/* As in NodeInfo. */
#define IB_REVISION 0x060u

/* NodeDescription, in UTF-8, filled up with zeros. */
#define IB_DESCRIPTION 0x080u
#define IB_DESCRIPTION_WORDS 16u

/* The port's own. */
#define IB_ADDRESS 0x100u
#define IB_ADDRESS_LID 0x0000FFFFul
#define IB_ADDRESS_LID_SHIFT 0
#define IB_ADDRESS_LMC 0x00070000ul
#define IB_ADDRESS_LMC_SHIFT 16

/* Where traps and queries go. */
#define IB_MANAGER 0x104u
#define IB_MANAGER_MASTER_SM_LID 0x0000FFFFul
#define IB_MANAGER_MASTER_SM_LID_SHIFT 0
#define IB_MANAGER_MASTER_SM_SL 0x000F0000ul
#define IB_MANAGER_MASTER_SM_SL_SHIFT 16
#define IB_MANAGER_SUBNET_TIMEOUT 0x1F000000ul
#define IB_MANAGER_SUBNET_TIMEOUT_SHIFT 24

/* What the link may carry. */
#define IB_LINK 0x108u
#define IB_LINK_OPERATIONAL_VLS 0x000000FFul
#define IB_LINK_OPERATIONAL_VLS_SHIFT 0
#define IB_LINK_VL_HIGH_LIMIT 0x0000FF00ul
#define IB_LINK_VL_HIGH_LIMIT_SHIFT 8
#define IB_LINK_NEIGHBOR_MTU 0x00070000ul
#define IB_LINK_NEIGHBOR_MTU_SHIFT 16
#define IB_LINK_WIDTH_ENABLED 0x00300000ul
#define IB_LINK_WIDTH_ENABLED_SHIFT 20
#define IB_LINK_DOWN_DEFAULT 0x03000000ul
#define IB_LINK_DOWN_DEFAULT_SHIFT 24
#define IB_LINK_LED 0x10000000ul
#define IB_LINK_LED_SHIFT 28

/* The rest of PortInfo. */
#define IB_PROTECTION 0x10Cu
#define IB_PROTECTION_LEASE_PERIOD 0x0000FFFFul
#define IB_PROTECTION_LEASE_PERIOD_SHIFT 0
#define IB_PROTECTION_PROTECT_BITS 0x00030000ul
#define IB_PROTECTION_PROTECT_BITS_SHIFT 16
#define IB_PROTECTION_TRAP_SUPPRESSION 0x00300000ul
#define IB_PROTECTION_TRAP_SUPPRESSION_SHIFT 20
#define IB_PROTECTION_ERROR_THRESHOLDS 0xFF000000ul
#define IB_PROTECTION_ERROR_THRESHOLDS_SHIFT 24

/* Keep it from programs that you do not trust. */
#define IB_M_KEY 0x110u
#define IB_M_KEY_WORDS 2u

/* With a GUID below it, it makes a GID. */
#define IB_GID_PREFIX 0x118u
#define IB_GID_PREFIX_WORDS 2u

/* Four bits for each SL. SL 0 is highest, as on the wire. */
#define IB_SL_TO_VL 0x120u
#define IB_SL_TO_VL_WORDS 2u

/* Eight entries of 16 bits, each with a VL in bits 11:8 and a weight in bits 7:0. */
#define IB_LOW_ARBITRATION 0x140u
#define IB_LOW_ARBITRATION_WORDS 4u

/* The same. */
#define IB_HIGH_ARBITRATION 0x150u
#define IB_HIGH_ARBITRATION_WORDS 4u

/* GUIDInfo: 64 bits for each entry. */
#define IB_GUIDS 0x180u
#define IB_GUIDS_WORDS 16u

/* 16 bits for each entry. Those past the table's end read as 0. */
#define IB_P_KEYS 0x200u
#define IB_P_KEYS_WORDS 64u

/* Packets sent, but for link packets. */
#define IB_TX_PACKETS 0x300u

/* Packets for the user. */
#define IB_RX_DATA 0x304u

/* Packets for the SMA. */
#define IB_RX_SMP 0x308u

/* Packets for the PMA. */
#define IB_RX_PMA 0x30Cu

/* Link packets received. */
#define IB_RX_LINK_PACKET 0x310u

/* Times that the link recovered from an error. */
#define IB_LINK_RECOVERED 0x314u

/* Times that the link was lost. */
#define IB_LINK_DOWNED 0x318u

/* The port was Down. */
#define IB_DROP_LINK_DOWN 0x31Cu

/* The packet ended in EBP. */
#define IB_DROP_BAD_END 0x320u

/* A wrong VCRC. */
#define IB_DROP_VCRC 0x324u

/* A wrong ICRC. */
#define IB_DROP_ICRC 0x328u

/* A wrong LPCRC. */
#define IB_DROP_LPCRC 0x32Cu

/* LVer was not 0. */
#define IB_DROP_LVER 0x330u

/* A link packet had an unknown Op. */
#define IB_DROP_OP 0x334u

/* The size was impossible, or not what PktLen says. */
#define IB_DROP_LENGTH 0x338u

/* The DLID was not this port's. */
#define IB_DROP_DLID 0x33Cu

/* The VL was not operational. */
#define IB_DROP_VL 0x340u

/* A packet on VL15 had a GRH, or was raw. */
#define IB_DROP_VL15_LNH 0x344u

/* A packet on VL15, or for QP 0, was no SMP. */
#define IB_DROP_NOT_SMP 0x348u

/* A directed route did not end here. */
#define IB_DROP_ROUTE 0x34Cu

/* An SMP was no request. */
#define IB_DROP_METHOD 0x350u

/* A raw packet. */
#define IB_DROP_RAW 0x354u

/* A P_Key that the table does not match. */
#define IB_DROP_P_KEY 0x358u

/* A packet for QP 1 was no MAD. */
#define IB_DROP_NOT_MAD 0x35Cu

/* A wrong Q_Key for QP 1. */
#define IB_DROP_Q_KEY 0x360u

/* The SMA's queue was full. */
#define IB_DROP_VL15_FULL 0x364u

/* The PMA's queue was full. */
#define IB_DROP_PMA_FULL 0x368u

/* The peer sent without credit. */
#define IB_DROP_OVERRUN 0x36Cu

/* A wrong M_Key. It stays 0 with FIRMWARE_SMA. */
#define IB_DROP_M_KEY 0x370u

/* A packet of yours was not as long as its PktLen says. */
#define IB_REFUSE_LENGTH 0x374u

/* A packet of yours was raw. */
#define IB_REFUSE_RAW 0x378u

/* You sent a packet before the port was Active. */
#define IB_REFUSE_NOT_ACTIVE 0x37Cu

/* The SL of your packet maps to no operational VL. */
#define IB_REFUSE_VL 0x380u

/* A packet of yours was longer than the MTU. */
#define IB_REFUSE_MTU 0x384u

/* A packet of yours was waiting when the port left Active. */
#define IB_TX_FLUSHED 0x388u

/* The oldest of up to four requests, from its LRH to the end of its MAD. */
#define IB_SMP_REQUEST 0x400u
#define IB_SMP_REQUEST_WORDS 71u

/* A reply or a trap, in the same form. The link adds the CRCs. */
#define IB_SMP_REPLY 0x600u
#define IB_SMP_REPLY_WORDS 71u

#endif
