/* Joins the SMA in C to the registers of ib_axi_endpoint. sma_driver.h says how to use it. */
#include "sma_driver.h"

#include "ib_registers.h"
#include "sma.h"

enum { PORT = 1, MAP_VERSION = 0x49424701 };
enum { LRH_WORDS = 2, HEADER_WORDS = 7, MAD_WORDS = SMA_MAD_SIZE / 4 };
enum { METHOD_AT = 3, SET = 0x02, GID_PREFIX_AT = 8 };

enum lrh_field { DLID = SMA_FIELD(16, 16), SLID = SMA_FIELD(48, 16) };
enum violation_field {
    DROPPED_SLID    = SMA_FIELD(0, 16),
    DROPPED_DLID    = SMA_FIELD(16, 16),
    DROPPED_KEY     = SMA_FIELD(32, 32),
    DROPPED_SL      = SMA_FIELD(64, 4),
    DROPPED_SRC_QP  = SMA_FIELD(72, 24),
    IS_Q_KEY        = SMA_FIELD(103, 1),
    DROPPED_DEST_QP = SMA_FIELD(104, 24)
};

static uint16_t p_key_drops, q_key_drops; /* as the hardware's counters last showed them */

static uint32_t info(int field)
{
    return sma_get(sma_port(PORT)->info, field);
}

/* ---- Registers of several words ---------------------------------------------------------- */

static uint64_t read64(uint32_t offset)
{
    return ib_read(offset) | (uint64_t)ib_read(offset + 4) << 32;
}

static void write64(uint32_t offset, uint64_t value)
{
    ib_write(offset, (uint32_t)value);
    ib_write(offset + 4, (uint32_t)(value >> 32));
}

static uint64_t get64(const uint8_t *bytes)
{
    return (uint64_t)sma_get(bytes, SMA_FIELD(0, 32)) << 32 | sma_get(bytes, SMA_FIELD(32, 32));
}

static void read_bytes(uint32_t offset, uint8_t *bytes, unsigned words)
{
    for (; words--; offset += 4) {
        uint32_t word = ib_read(offset);

        for (unsigned shift = 0; shift < 32; shift += 8)
            *bytes++ = (uint8_t)(word >> shift);
    }
}

static void write_bytes(uint32_t offset, const uint8_t *bytes, unsigned words)
{
    for (; words--; offset += 4) {
        uint32_t word = 0;

        for (unsigned shift = 0; shift < 32; shift += 8)
            word |= (uint32_t)*bytes++ << shift;
        ib_write(offset, word);
    }
}

/* A table of 16-bit entries, which the SMA keeps as they are on the wire. */
static void write_table(uint32_t offset, const uint8_t *table, unsigned entries)
{
    for (unsigned n = 0; n < entries; n += 2) {
        uint32_t second = n + 1 < entries ? sma_get(table + 2 * n, SMA_FIELD(16, 16)) : 0;

        ib_write(offset + 2 * n, second << 16 | sma_get(table + 2 * n, SMA_FIELD(0, 16)));
    }
}

/* ---- From the SMA to the link ------------------------------------------------------------ */

static void write_settings(void)
{
    const struct sma_port *port = sma_port(PORT);
    uint32_t vls = UINT32_C(1) << (info(SMA_OPERATIONAL_VLS) - 1);

    ib_write(IB_ADDRESS,
             IB_PUT(IB_ADDRESS_LID, info(SMA_LID)) | IB_PUT(IB_ADDRESS_LMC, info(SMA_LMC)));
    ib_write(IB_MANAGER, IB_PUT(IB_MANAGER_MASTER_SM_LID, info(SMA_MASTER_SM_LID))
                             | IB_PUT(IB_MANAGER_MASTER_SM_SL, info(SMA_MASTER_SM_SL))
                             | IB_PUT(IB_MANAGER_SUBNET_TIMEOUT, info(SMA_SUBNET_TIMEOUT)));
    ib_write(IB_LINK, IB_PUT(IB_LINK_OPERATIONAL_VLS, (1u << vls) - 1)
                          | IB_PUT(IB_LINK_VL_HIGH_LIMIT, info(SMA_VL_HIGH_LIMIT))
                          | IB_PUT(IB_LINK_NEIGHBOR_MTU, info(SMA_NEIGHBOR_MTU))
                          | IB_PUT(IB_LINK_WIDTH_ENABLED, info(SMA_LINK_WIDTH_ENABLED))
                          | IB_PUT(IB_LINK_DOWN_DEFAULT, info(SMA_LINK_DOWN_DEFAULT_STATE))
                          | IB_PUT(IB_LINK_LED, port->led));
    write64(IB_GID_PREFIX, get64(port->info + GID_PREFIX_AT));
    write64(IB_SL_TO_VL, get64(port->sl_to_vl));
    write_table(IB_P_KEYS, port->p_keys, SMA_PARTITION_CAP);
    write_table(IB_LOW_ARBITRATION, port->low_arbitration, SMA_ARBITRATION_CAP);
    write_table(IB_HIGH_ARBITRATION, port->high_arbitration, SMA_ARBITRATION_CAP);
}

static void write_smp(const uint8_t *mad, uint32_t dlid, uint32_t slid, uint32_t sl)
{
    const uint8_t headers[4 * HEADER_WORDS] = {
        0xF0, (uint8_t)(sl << 4 | 2), (uint8_t)(dlid >> 8), (uint8_t)dlid, /* VL15, and no GRH */
        0x00, HEADER_WORDS + MAD_WORDS + 1, (uint8_t)(slid >> 8), (uint8_t)slid,
        0x64, 0x00, 0xFF, 0xFF /* UD Send Only; the queue pairs, the PSN and the Q_Key are 0 */
    };

    write_bytes(IB_SMP_REPLY, headers, HEADER_WORDS);
    write_bytes(IB_SMP_REPLY + sizeof headers, mad, MAD_WORDS);
}

static void command_link(uint32_t state, uint32_t physical_state)
{
    ib_write(IB_LINK_COMMAND, IB_PUT(IB_LINK_COMMAND_NEW_STATE, state)
                                  | IB_PUT(IB_LINK_COMMAND_NEW_PHYSICAL_STATE, physical_state));
}

/* ---- From the link to the SMA ------------------------------------------------------------ */

static void follow_link(uint32_t status)
{
    struct sma_link_state link = {
        .port_state = (uint8_t)IB_GET(IB_STATUS_PORT_STATE, status),
        .physical_state = (uint8_t)IB_GET(IB_STATUS_PHYSICAL_STATE, status),
        .width_active = status & IB_STATUS_LINK_4X ? 2 : 1,
        .active_enable = status & IB_STATUS_ACTIVE_ENABLE,
    };

    sma_follow_link(PORT, &link);
}

static uint16_t newly_counted(uint32_t offset, uint16_t *last)
{
    uint16_t before = *last;

    *last = (uint16_t)ib_read(offset);
    return (uint16_t)(*last - before);
}

static void take_violation(void)
{
    uint8_t details[4 * IB_VIOLATION_WORDS];

    read_bytes(IB_VIOLATION, details, IB_VIOLATION_WORDS);
    struct sma_dropped dropped = {
        .slid = (uint16_t)sma_get(details, DROPPED_SLID),
        .dlid = (uint16_t)sma_get(details, DROPPED_DLID),
        .key = sma_get(details, DROPPED_KEY),
        .src_qp = sma_get(details, DROPPED_SRC_QP),
        .dest_qp = sma_get(details, DROPPED_DEST_QP),
        .sl = (uint8_t)sma_get(details, DROPPED_SL),
    };
    sma_report_violation(PORT, sma_get(details, IS_Q_KEY) ? SMA_TRAP_Q_KEY : SMA_TRAP_P_KEY, &dropped);

    /* In this order, a packet that the counters do not show yet is sure to wait in the mailbox. */
    ib_write(IB_MAILBOX, IB_MAILBOX_POP_VIOLATION);
    sma_count_violations(PORT, SMA_TRAP_P_KEY, newly_counted(IB_DROP_P_KEY, &p_key_drops));
    sma_count_violations(PORT, SMA_TRAP_Q_KEY, newly_counted(IB_DROP_Q_KEY, &q_key_drops));
}

static void serve_request(void)
{
    uint8_t lrh[4 * LRH_WORDS], request[SMA_MAD_SIZE], reply[SMA_MAD_SIZE];
    uint32_t state = info(SMA_PORT_STATE), restarts = sma_port(PORT)->link_restarts;

    read_bytes(IB_SMP_REQUEST, lrh, LRH_WORDS);
    read_bytes(IB_SMP_REQUEST + 4 * HEADER_WORDS, request, MAD_WORDS);
    ib_write(IB_MAILBOX, IB_MAILBOX_POP_REQUEST);
    sma_arrival(PORT, (uint16_t)sma_get(lrh, SLID));
    if (state == SMA_DOWN || !sma_handle(request, reply))
        return;

    /* The link obeys a Set before its reply leaves, since the manager acts on that at once. */
    write_smp(reply, sma_get(lrh, SLID), sma_get(lrh, DLID), 0);
    if (request[METHOD_AT] == SET)
        write_settings();
    if (sma_port(PORT)->link_restarts != restarts)
        command_link(SMA_DOWN, sma_port(PORT)->restart_state);
    else if (info(SMA_PORT_STATE) != state)
        command_link(info(SMA_PORT_STATE), 0);
    ib_write(IB_MAILBOX, IB_MAILBOX_PUSH_REPLY);
}

/* ---- The driver -------------------------------------------------------------------------- */

static void restart_sma(void)
{
    sma_init();
    sma_set_guids(read64(IB_NODE_GUID), read64(IB_PORT_GUID));
    newly_counted(IB_DROP_P_KEY, &p_key_drops);
    newly_counted(IB_DROP_Q_KEY, &q_key_drops);
    write_settings();
}

bool sma_driver_start(uint64_t node_guid, uint64_t port_guid)
{
    uint32_t wanted = IB_BUILD_HAS_MAILBOX | IB_PUT(IB_BUILD_VL_CAP, SMA_VL_CAP)
        | IB_PUT(IB_BUILD_MTU_CAP, SMA_MTU_CAP) | IB_PUT(IB_BUILD_WIDTHS, SMA_WIDTHS)
        | IB_PUT(IB_BUILD_PARTITION_CAP, SMA_PARTITION_CAP);

    if (ib_read(IB_ID) != MAP_VERSION)
        return false;
    ib_write(IB_CONTROL, IB_CONTROL_LINK_DISABLE);
    if (ib_read(IB_BUILD) != wanted)
        return false;
    write64(IB_NODE_GUID, node_guid);
    write64(IB_PORT_GUID, port_guid);
    ib_write(IB_CONTROL, IB_CONTROL_IDENTITY_VALID);
    return true;
}

void sma_driver_poll(uint64_t now_ns)
{
    uint32_t events = ib_read(IB_EVENTS) & ~IB_EVENTS_DROPPED, status;
    uint8_t trap[SMA_MAD_SIZE];

    if (events)
        ib_write(IB_EVENTS, events);
    if (events & IB_EVENTS_LINK_STARTED)
        restart_sma();
    status = ib_read(IB_STATUS);
    if (status & IB_STATUS_IN_RESET)
        return;

    sma_tick(now_ns);
    follow_link(status);
    if (status & IB_STATUS_VIOLATION_WAITING)
        take_violation();
    if (!(status & IB_STATUS_REPLY_ROOM))
        return;
    if (status & IB_STATUS_SMP_WAITING) {
        serve_request();
    } else if (sma_trap(PORT, trap)) {
        write_smp(trap, info(SMA_MASTER_SM_LID), info(SMA_LID), info(SMA_MASTER_SM_SL));
        ib_write(IB_MAILBOX, IB_MAILBOX_PUSH_REPLY);
    }
}
