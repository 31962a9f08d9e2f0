/* A subnet management agent (SMA) for an InfiniBand channel adapter.
 *
 * It is freestanding C99. It needs no heap, and of the C library only memcpy, memset and memcmp.
 * It works on bytes, so the CPU's byte order and alignment do not matter. It touches no hardware:
 * the link layer checks each packet, and the board's main loop joins the two.
 *
 *     sma_init();
 *     for (;;) {
 *         sma_tick(nanoseconds());
 *         sma_link(1, link_is_up());
 *         if (receive_smp(request, &slid)) {
 *             sma_arrival(1, slid);
 *             if (sma_handle(request, reply))
 *                 send_smp(reply, slid);
 *         }
 *         if (sma_trap(1, trap))
 *             send_smp(trap, sma_get(sma_port(1)->info, SMA_MASTER_SM_LID));
 *         write_link_registers(sma_port(1));
 *     }
 *
 * Ports count from 1. No function may interrupt another.
 */
#ifndef SMA_H
#define SMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Who this node is. These GUIDs are locally administered; a product needs its own. */
#ifndef SMA_NODE_GUID
#define SMA_NODE_GUID 0x0200000000000001
#endif
#ifndef SMA_PORT_GUID /* that of port 1; port 2 has the next one */
#define SMA_PORT_GUID SMA_NODE_GUID
#endif
#ifndef SMA_SYSTEM_IMAGE_GUID /* 0 means none */
#define SMA_SYSTEM_IMAGE_GUID 0
#endif
#ifndef SMA_VENDOR_ID
#define SMA_VENDOR_ID 0x020000
#endif
#ifndef SMA_DEVICE_ID
#define SMA_DEVICE_ID 0
#endif
#ifndef SMA_REVISION
#define SMA_REVISION 0
#endif
#ifndef SMA_DESCRIPTION /* at most 64 bytes of UTF-8 */
#define SMA_DESCRIPTION "ibgold C SMA"
#endif

/* What its link layer can do. */
#ifndef SMA_NUM_PORTS
#define SMA_NUM_PORTS 1
#endif
#ifndef SMA_PARTITION_CAP /* P_Keys for each port */
#define SMA_PARTITION_CAP 8
#endif
#ifndef SMA_GUID_CAP /* GUIDs for each port */
#define SMA_GUID_CAP 2
#endif
#ifndef SMA_VL_CAP /* 1 to 4 mean 1, 2, 4 and 8 data VLs */
#define SMA_VL_CAP 2
#endif
#ifndef SMA_MTU_CAP /* 1 to 5 mean 256, 512, 1024, 2048 and 4096 bytes */
#define SMA_MTU_CAP 5
#endif
#ifndef SMA_WIDTHS /* LinkWidthSupported: 1 means 1x, and 3 means 1x or 4x */
#define SMA_WIDTHS 3
#endif

enum { SMA_MAD_SIZE = 256, SMA_ARBITRATION_CAP = 8 };
enum sma_port_state { SMA_DOWN = 1, SMA_INIT, SMA_ARMED, SMA_ACTIVE };
enum sma_physical_state { SMA_SLEEP = 1, SMA_POLLING, SMA_DISABLED, SMA_LINK_UP = 5, SMA_RECOVERY };
enum sma_trap_number {
    SMA_TRAP_CAPABILITIES = 144,
    SMA_TRAP_M_KEY = 256,
    SMA_TRAP_P_KEY = 257,
    SMA_TRAP_Q_KEY = 258
};

/* A field of up to 32 bits, placed as in the specification's tables: offset 0 is the top bit of
 * the first byte. */
#define SMA_FIELD(offset, width) (64 * (offset) + (width))

/* The fields of PortInfo. Its first 16 bytes are M_Key and GIDPrefix. */
enum sma_port_info {
    SMA_LID                     = SMA_FIELD(128, 16),
    SMA_MASTER_SM_LID           = SMA_FIELD(144, 16),
    SMA_CAPABILITY_MASK         = SMA_FIELD(160, 32),
    SMA_M_KEY_LEASE_PERIOD      = SMA_FIELD(208, 16),
    SMA_LOCAL_PORT_NUM          = SMA_FIELD(224, 8),
    SMA_LINK_WIDTH_ENABLED      = SMA_FIELD(232, 8),
    SMA_LINK_WIDTH_SUPPORTED    = SMA_FIELD(240, 8),
    SMA_LINK_WIDTH_ACTIVE       = SMA_FIELD(248, 8),
    SMA_LINK_SPEED_SUPPORTED    = SMA_FIELD(256, 4),
    SMA_PORT_STATE              = SMA_FIELD(260, 4),
    SMA_PHYSICAL_STATE          = SMA_FIELD(264, 4),
    SMA_LINK_DOWN_DEFAULT_STATE = SMA_FIELD(268, 4),
    SMA_M_KEY_PROTECT_BITS      = SMA_FIELD(272, 2),
    SMA_LMC                     = SMA_FIELD(277, 3),
    SMA_LINK_SPEED_ACTIVE       = SMA_FIELD(280, 4),
    SMA_LINK_SPEED_ENABLED      = SMA_FIELD(284, 4),
    SMA_NEIGHBOR_MTU            = SMA_FIELD(288, 4),
    SMA_MASTER_SM_SL            = SMA_FIELD(292, 4),
    SMA_VL_CAPABILITY           = SMA_FIELD(296, 4),
    SMA_VL_HIGH_LIMIT           = SMA_FIELD(304, 8),
    SMA_VL_ARBITRATION_HIGH_CAP = SMA_FIELD(312, 8),
    SMA_VL_ARBITRATION_LOW_CAP  = SMA_FIELD(320, 8),
    SMA_MTU_CAPABILITY          = SMA_FIELD(332, 4),
    SMA_OPERATIONAL_VLS         = SMA_FIELD(344, 4),
    SMA_M_KEY_VIOLATIONS        = SMA_FIELD(352, 16),
    SMA_P_KEY_VIOLATIONS        = SMA_FIELD(368, 16),
    SMA_Q_KEY_VIOLATIONS        = SMA_FIELD(384, 16),
    SMA_GUID_CAPABILITY         = SMA_FIELD(400, 8),
    SMA_CLIENT_REREGISTER       = SMA_FIELD(408, 1),
    SMA_MULTICAST_TRAPS_OFF     = SMA_FIELD(409, 2), /* MulticastPKeyTrapSuppressionEnabled */
    SMA_SUBNET_TIMEOUT          = SMA_FIELD(411, 5),
    SMA_RESP_TIME_VALUE         = SMA_FIELD(419, 5),
    SMA_LOCAL_PHY_ERRORS        = SMA_FIELD(424, 4),
    SMA_OVERRUN_ERRORS          = SMA_FIELD(428, 4)
};

/* What the subnet manager has set, for the link layer to obey. Each array is as on the wire. */
struct sma_port {
    uint8_t info[64]; /* PortInfo; read its fields with sma_get() */
    uint8_t p_keys[2 * SMA_PARTITION_CAP];
    uint8_t guids[8 * SMA_GUID_CAP];
    uint8_t sl_to_vl[8];
    uint8_t low_arbitration[2 * SMA_ARBITRATION_CAP];
    uint8_t high_arbitration[2 * SMA_ARBITRATION_CAP];
    bool led;
    uint8_t link_restarts; /* when this changes, send the reply and then take the link down */
    uint8_t restart_state; /* the PortPhysicalState into which it then goes */
};

/* The state of a link layer that has a state machine of its own. */
struct sma_link_state {
    uint8_t port_state, physical_state, width_active;
    bool active_enable; /* the port is Armed, and its peer is ready for data */
};

/* What a trap tells of a packet with a bad P_Key or Q_Key. */
struct sma_dropped {
    uint16_t slid, dlid;
    uint32_t key, src_qp, dest_qp;
    uint8_t sl;
};

/* Call this once, before all else. Each link starts down. */
void sma_init(void);

/* Replaces the GUIDs of the macros above, for a board that has its own. Call it after sma_init. */
void sma_set_guids(uint64_t node_guid, uint64_t port_guid);

/* Gives the time since power-up. Once a millisecond is often enough. */
void sma_tick(uint64_t now_ns);

/* Says whether the physical link is up. */
void sma_link(int number, int up);

/* Says that a packet came on a data VL. The peer is then Active, and an Armed port follows. */
void sma_data_arrived(int number);

/* For a link layer that keeps the port's state itself, in place of those two. */
void sma_follow_link(int number, const struct sma_link_state *link);

/* Says at which port the next SMP arrived, and from which LID. */
void sma_arrival(int number, uint16_t slid);

/* Serves the SMP in `in`. Returns 1 if `out` holds a reply. The buffers must not overlap. */
int sma_handle(const uint8_t *in, uint8_t *out);

/* Reports a packet, from its LRH on, that the link layer dropped for its P_Key or Q_Key. */
void sma_violation(int number, int trap, const uint8_t *packet, size_t size);

/* The same for a link layer that counts such packets, and keeps the details of the first. */
void sma_count_violations(int number, int trap, uint16_t count);
void sma_report_violation(int number, int trap, const struct sma_dropped *dropped);

/* Returns 1 if `out` holds a trap, which goes to the port's MasterSMLID on its MasterSMSL. */
int sma_trap(int number, uint8_t *out);

/* Claims the board's own agents in CapabilityMask: bit 16 is communication management, bit 19
 * device management, and bit 20 a vendor's class. */
void sma_set_capabilities(int number, uint32_t mask);

const struct sma_port *sma_port(int number);
uint32_t sma_get(const uint8_t *bytes, int field);

#ifdef __cplusplus
}
#endif

#endif
