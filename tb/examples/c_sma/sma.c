/* A subnet management agent for an InfiniBand channel adapter. sma.h says how to use it.
 *
 * Read it from the end: sma_handle() takes an SMP through its checks, and serve() chooses the
 * attribute. Each attribute is stored as it is sent, so a Get is little more than a copy.
 */
#include "sma.h"

/* A freestanding compiler need not have <string.h>. */
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int value, size_t size);
int memcmp(const void *a, const void *b, size_t size);

/* ---- The wire ---------------------------------------------------------------------------- */

enum smp_field {
    BASE_VERSION  = SMA_FIELD(0, 8),
    CLASS         = SMA_FIELD(8, 8),
    CLASS_VERSION = SMA_FIELD(16, 8),
    METHOD        = SMA_FIELD(24, 8),
    STATUS        = SMA_FIELD(32, 16),
    DIRECTION     = SMA_FIELD(32, 1), /* in a directed SMP, it takes the top bit of the status */
    HOP_POINTER   = SMA_FIELD(48, 8),
    HOP_COUNT     = SMA_FIELD(56, 8),
    ATTRIBUTE     = SMA_FIELD(128, 16),
    RESERVED      = SMA_FIELD(144, 16),
    MODIFIER      = SMA_FIELD(160, 32),
    DR_SLID       = SMA_FIELD(256, 16),
    DR_DLID       = SMA_FIELD(272, 16)
};
enum { TID_AT = 8, M_KEY_AT = 24, DATA_AT = 64, INITIAL_PATH_AT = 128, RETURN_PATH_AT = 192 };
enum { TID_SIZE = 8, KEY_SIZE = 8, GUID_SIZE = 8, DATA_SIZE = 64, PATH_SIZE = 64 };

enum smp_class { LID_ROUTED = 0x01, DIRECTED = 0x81 };
enum method {
    GET          = 0x01,
    SET          = 0x02,
    SEND         = 0x03,
    TRAP         = 0x05,
    REPORT       = 0x06,
    TRAP_REPRESS = 0x07,
    RESPONSE     = 0x80, /* a bit of each response's method */
    GET_RESP     = 0x81
};
enum status {
    OK            = 0x00,
    BAD_VERSION   = 0x04,
    BAD_METHOD    = 0x08,
    BAD_ATTRIBUTE = 0x0C, /* or this method does not go with it */
    BAD_VALUE     = 0x1C  /* in the modifier or the data */
};
enum attribute {
    NOTICE           = 0x02,
    NODE_DESCRIPTION = 0x10,
    NODE_INFO        = 0x11,
    GUID_INFO        = 0x14,
    PORT_INFO        = 0x15,
    P_KEY_TABLE      = 0x16,
    SL_TO_VL_TABLE   = 0x17,
    VL_ARBITRATION   = 0x18,
    LED_INFO         = 0x31
};

enum { CHANNEL_ADAPTER = 1, WIDTH_1X = 1, WIDTH_4X = 2, SPEED_SDR = 1 };

#define FIRST_MULTICAST_LID 0xC000u
#define PERMISSIVE_LID      0xFFFFu

#define CAN_TRAP                 (UINT32_C(1) << 3)
#define CAN_MAP_SL               (UINT32_C(1) << 6)
#define HAS_LED                  (UINT32_C(1) << 9)
#define HAS_SYSTEM_IMAGE_GUID    (UINT32_C(1) << 11)
#define CAN_TRAP_CAPABILITIES    (UINT32_C(1) << 22)
#define CAN_MUTE_MULTICAST_TRAPS (UINT32_C(1) << 29)
#define BOARD_CAPABILITIES       UINT32_C(0x00190000) /* bits 16, 19 and 20 */

uint32_t sma_get(const uint8_t *bytes, int field)
{
    unsigned first = (unsigned)field / 64, end = first + (unsigned)field % 64;
    uint32_t value = 0;

    for (unsigned bit = first; bit < end; bit++)
        value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
    return value;
}

static void put(uint8_t *bytes, int field, uint32_t value)
{
    unsigned first = (unsigned)field / 64, end = first + (unsigned)field % 64;

    for (unsigned bit = end; bit-- > first; value >>= 1) {
        unsigned mask = 0x80u >> bit % 8;
        bytes[bit / 8] = (uint8_t)(value & 1 ? bytes[bit / 8] | mask : bytes[bit / 8] & ~mask);
    }
}

static void put64(uint8_t *bytes, uint64_t value)
{
    put(bytes, SMA_FIELD(0, 32), (uint32_t)(value >> 32));
    put(bytes, SMA_FIELD(32, 32), (uint32_t)value);
}

/* ---- State ------------------------------------------------------------------------------- */

#define NEVER      UINT64_MAX
#define SECOND     UINT64_C(1000000000)
#define DEFER_TIME (SECOND / 100) /* an Active port outlasts a loss of the link this long */

struct port {
    struct sma_port set;
    bool link_is_up;
    bool is_disabled;
    bool waits_for_peer; /* the link layer would not go from Armed to Active yet */
    uint64_t defer_end;
    uint64_t lease_end;

    bool has_trap; /* `notice` is sent again and again, until it is repressed */
    bool capabilities_changed;
    uint8_t notice[DATA_SIZE];
    uint8_t trap_tid[TID_SIZE];
    uint32_t trap_count;
    uint64_t last_trap;
};

struct request {
    struct port *port; /* where it arrived */
    const uint8_t *smp;
    bool is_set;
    uint32_t modifier;
    const uint8_t *data;
    uint8_t *reply; /* the reply's data, which starts as zeros */
};

static struct port ports[SMA_NUM_PORTS];
static uint64_t own_node_guid;
static uint64_t now;
static int arrival_port;
static uint16_t arrival_slid;

static struct port *port_numbered(int number)
{
    return &ports[number - 1];
}

static uint32_t info(const struct port *port, int field)
{
    return sma_get(port->set.info, field);
}

static void set_info(struct port *port, int field, uint32_t value)
{
    put(port->set.info, field, value);
}

const struct sma_port *sma_port(int number)
{
    return &port_numbered(number)->set;
}

/* ---- The link ---------------------------------------------------------------------------- */

/* The port's LID and keys outlive the link. Its traps do not. */
static void restart_link(struct port *port)
{
    bool is_up = port->link_is_up && !port->is_disabled;

    set_info(port, SMA_PORT_STATE, is_up ? SMA_INIT : SMA_DOWN);
    set_info(port, SMA_PHYSICAL_STATE,
             is_up ? SMA_LINK_UP : port->is_disabled ? SMA_DISABLED : SMA_POLLING);
    port->defer_end = NEVER;
    port->has_trap = port->capabilities_changed = false;
}

void sma_link(int number, int up)
{
    struct port *port = port_numbered(number);

    if (port->link_is_up == (up != 0))
        return;
    port->link_is_up = up != 0;
    if (info(port, SMA_PORT_STATE) == SMA_ACTIVE) {
        set_info(port, SMA_PHYSICAL_STATE, up ? SMA_LINK_UP : SMA_RECOVERY);
        port->defer_end = up ? NEVER : now + DEFER_TIME;
    } else {
        restart_link(port);
    }
}

void sma_data_arrived(int number)
{
    struct port *port = port_numbered(number);

    if (info(port, SMA_PORT_STATE) == SMA_ARMED)
        set_info(port, SMA_PORT_STATE, SMA_ACTIVE);
}

void sma_follow_link(int number, const struct sma_link_state *link)
{
    struct port *port = port_numbered(number);

    set_info(port, SMA_PORT_STATE, link->port_state);
    set_info(port, SMA_PHYSICAL_STATE, link->physical_state);
    set_info(port, SMA_LINK_WIDTH_ACTIVE, link->width_active);
    port->link_is_up = link->physical_state == SMA_LINK_UP;
    port->waits_for_peer = !link->active_enable;
    if (link->port_state != SMA_ACTIVE)
        port->has_trap = port->capabilities_changed = false;
}

/* PortState and PortPhysicalState in a Set are commands, and 0 asks for no change. */
static bool command_link(struct port *port, const uint8_t *data)
{
    uint32_t state = sma_get(data, SMA_PORT_STATE), physical = sma_get(data, SMA_PHYSICAL_STATE);
    bool retrains = SMA_SLEEP <= physical && physical <= SMA_DISABLED && state <= SMA_DOWN;
    bool steps_up = state == info(port, SMA_PORT_STATE) + 1
        && (state == SMA_ARMED || (state == SMA_ACTIVE && !port->waits_for_peer));

    if (retrains || state == SMA_DOWN) {
        port->is_disabled = physical == SMA_DISABLED;
        port->set.link_restarts++;
        port->set.restart_state =
            (uint8_t)(retrains ? physical : info(port, SMA_LINK_DOWN_DEFAULT_STATE));
        restart_link(port); /* so the reply already shows Init, which saves OpenSM a sweep */
    } else if (steps_up) {
        set_info(port, SMA_PORT_STATE, state);
    }
    return (state <= SMA_DOWN || steps_up) && (physical == 0 || retrains);
}

/* ---- Traps ------------------------------------------------------------------------------- */

enum notice_field {
    IS_GENERIC    = SMA_FIELD(0, 1),
    NOTICE_TYPE   = SMA_FIELD(1, 7),
    PRODUCER_TYPE = SMA_FIELD(8, 24),
    TRAP_NUMBER   = SMA_FIELD(32, 16),
    ISSUER_LID    = SMA_FIELD(48, 16),
    SUBJECT_LID   = SMA_FIELD(96, 16), /* the offender's, or in trap 144 our own */

    NEW_CAPABILITIES = SMA_FIELD(128, 32), /* trap 144 */

    DENIED_METHOD    = SMA_FIELD(128, 8), /* trap 256 */
    DENIED_ATTRIBUTE = SMA_FIELD(144, 16),
    DENIED_MODIFIER  = SMA_FIELD(160, 32),

    DROPPED_DLID    = SMA_FIELD(112, 16), /* traps 257 and 258 */
    DROPPED_KEY     = SMA_FIELD(128, 32),
    DROPPED_SL      = SMA_FIELD(160, 4),
    DROPPED_SRC_QP  = SMA_FIELD(168, 24),
    DROPPED_DEST_QP = SMA_FIELD(200, 24)
};
enum { DENIED_M_KEY_AT = 24 };
enum notice_type { SECURITY = 2, INFORMATION = 4 };

static bool may_trap(const struct port *port)
{
    return info(port, SMA_PORT_STATE) == SMA_ACTIVE && info(port, SMA_MASTER_SM_LID) != 0;
}

/* Begins a trap, whose details the caller adds to port->notice. Only one is pending at a time, so
 * that a flood of bad packets cannot become a flood of traps. */
static bool begin_trap(struct port *port, enum sma_trap_number trap, uint32_t offender_lid)
{
    if (port->has_trap || !may_trap(port))
        return false;
    port->has_trap = true;
    put64(port->trap_tid, ++port->trap_count);
    memset(port->notice, 0, DATA_SIZE);
    put(port->notice, IS_GENERIC, 1);
    put(port->notice, NOTICE_TYPE, trap == SMA_TRAP_CAPABILITIES ? INFORMATION : SECURITY);
    put(port->notice, PRODUCER_TYPE, CHANNEL_ADAPTER);
    put(port->notice, TRAP_NUMBER, trap);
    put(port->notice, SUBJECT_LID, offender_lid);
    return true;
}

static void repress_trap(struct port *port, const uint8_t *smp)
{
    if (sma_get(smp, ATTRIBUTE) == NOTICE && memcmp(smp + TID_AT, port->trap_tid, TID_SIZE) == 0)
        port->has_trap = false;
}

int sma_trap(int number, uint8_t *out)
{
    struct port *port = port_numbered(number);
    uint64_t gap = UINT64_C(4096) * (UINT32_C(1) << info(port, SMA_SUBNET_TIMEOUT));

    if (port->capabilities_changed && begin_trap(port, SMA_TRAP_CAPABILITIES, 0))
        port->capabilities_changed = false;
    if (!port->has_trap || !port->link_is_up)
        return 0;
    if (port->last_trap != NEVER && now - port->last_trap < gap)
        return 0;
    port->last_trap = now;

    /* These may have changed while the trap was pending. */
    put(port->notice, ISSUER_LID, info(port, SMA_LID));
    if (sma_get(port->notice, TRAP_NUMBER) == SMA_TRAP_CAPABILITIES) {
        put(port->notice, SUBJECT_LID, info(port, SMA_LID));
        put(port->notice, NEW_CAPABILITIES, info(port, SMA_CAPABILITY_MASK));
    }
    memset(out, 0, SMA_MAD_SIZE);
    put(out, BASE_VERSION, 1);
    put(out, CLASS, LID_ROUTED);
    put(out, CLASS_VERSION, 1);
    put(out, METHOD, TRAP);
    put(out, ATTRIBUTE, NOTICE);
    memcpy(out + TID_AT, port->trap_tid, TID_SIZE);
    memcpy(out + DATA_AT, port->notice, DATA_SIZE);
    return 1;
}

void sma_set_capabilities(int number, uint32_t mask)
{
    struct port *port = port_numbered(number);
    uint32_t before = info(port, SMA_CAPABILITY_MASK);
    uint32_t after = (before & ~BOARD_CAPABILITIES) | (mask & BOARD_CAPABILITIES);

    set_info(port, SMA_CAPABILITY_MASK, after);
    if (after != before && may_trap(port))
        port->capabilities_changed = true;
}

/* ---- Keys -------------------------------------------------------------------------------- */

enum packet_field {
    LRH_SL      = SMA_FIELD(8, 4),
    LRH_LNH     = SMA_FIELD(14, 2),
    LRH_DLID    = SMA_FIELD(16, 16),
    LRH_SLID    = SMA_FIELD(48, 16),
    BTH_OPCODE  = SMA_FIELD(0, 8),
    BTH_P_KEY   = SMA_FIELD(16, 16),
    BTH_DEST_QP = SMA_FIELD(40, 24),
    DETH_Q_KEY  = SMA_FIELD(0, 32),
    DETH_SRC_QP = SMA_FIELD(40, 24)
};
enum { LRH_SIZE = 8, GRH_SIZE = 40, BTH_SIZE = 12, DETH_SIZE = 8 };
enum { LNH_GLOBAL = 3, UD_SEND = 0x64, UD_SEND_IMMEDIATE = 0x65 };

static void count_violations(struct port *port, int counter, uint16_t count)
{
    uint32_t sum = info(port, counter) + count;

    set_info(port, counter, sum < 0xFFFF ? sum : 0xFFFF);
}

static bool has_m_key(const struct port *port, const uint8_t *smp)
{
    static const uint8_t no_key[KEY_SIZE];

    return memcmp(port->set.info, no_key, KEY_SIZE) == 0
        || memcmp(port->set.info, smp + M_KEY_AT, KEY_SIZE) == 0;
}

/* A violation starts the lease. If the manager that has the key then stays silent until the lease
 * ends, the protection is lifted, so that a new manager can read the key and take over. */
static bool passes_m_key_check(struct port *port, const uint8_t *smp)
{
    uint32_t lease_seconds = info(port, SMA_M_KEY_LEASE_PERIOD);

    if (has_m_key(port, smp)) {
        port->lease_end = NEVER;
        return true;
    }
    if (sma_get(smp, METHOD) == GET && info(port, SMA_M_KEY_PROTECT_BITS) < 2)
        return true;

    count_violations(port, SMA_M_KEY_VIOLATIONS, 1);
    if (port->lease_end == NEVER && lease_seconds != 0)
        port->lease_end = now + lease_seconds * SECOND;
    if (begin_trap(port, SMA_TRAP_M_KEY, arrival_slid)) {
        put(port->notice, DENIED_METHOD, sma_get(smp, METHOD));
        put(port->notice, DENIED_ATTRIBUTE, sma_get(smp, ATTRIBUTE));
        put(port->notice, DENIED_MODIFIER, sma_get(smp, MODIFIER));
        memcpy(port->notice + DENIED_M_KEY_AT, smp + M_KEY_AT, KEY_SIZE);
    }
    return false;
}

void sma_count_violations(int number, int trap, uint16_t count)
{
    int counter = trap == SMA_TRAP_P_KEY ? SMA_P_KEY_VIOLATIONS : SMA_Q_KEY_VIOLATIONS;

    count_violations(port_numbered(number), counter, count);
}

void sma_report_violation(int number, int trap, const struct sma_dropped *dropped)
{
    struct port *port = port_numbered(number);
    bool is_p_key = trap == SMA_TRAP_P_KEY;

    /* Two limited members of a partition never match, so each multicast would raise a trap. */
    if (is_p_key && dropped->dlid >= FIRST_MULTICAST_LID && info(port, SMA_MULTICAST_TRAPS_OFF))
        return;
    if (begin_trap(port, is_p_key ? SMA_TRAP_P_KEY : SMA_TRAP_Q_KEY, dropped->slid)) {
        put(port->notice, DROPPED_DLID, dropped->dlid);
        put(port->notice, DROPPED_KEY, dropped->key);
        put(port->notice, DROPPED_SL, dropped->sl);
        put(port->notice, DROPPED_SRC_QP, dropped->src_qp);
        put(port->notice, DROPPED_DEST_QP, dropped->dest_qp);
    }
}

void sma_violation(int number, int trap, const uint8_t *packet, size_t size)
{
    /* A copy, so that a header which is absent or cut short reads as zeros. */
    uint8_t lrh[LRH_SIZE + GRH_SIZE + BTH_SIZE + DETH_SIZE] = {0};
    memcpy(lrh, packet, size < sizeof lrh ? size : sizeof lrh);

    uint8_t *bth = lrh + LRH_SIZE + (sma_get(lrh, LRH_LNH) == LNH_GLOBAL ? GRH_SIZE : 0);
    uint8_t *deth = bth + BTH_SIZE;
    uint32_t opcode = sma_get(bth, BTH_OPCODE);

    if (opcode != UD_SEND && opcode != UD_SEND_IMMEDIATE)
        memset(deth, 0, DETH_SIZE);
    struct sma_dropped dropped = {
        .slid = (uint16_t)sma_get(lrh, LRH_SLID),
        .dlid = (uint16_t)sma_get(lrh, LRH_DLID),
        .key = trap == SMA_TRAP_P_KEY ? sma_get(bth, BTH_P_KEY) : sma_get(deth, DETH_Q_KEY),
        .src_qp = sma_get(deth, DETH_SRC_QP),
        .dest_qp = sma_get(bth, BTH_DEST_QP),
        .sl = (uint8_t)sma_get(lrh, LRH_SL),
    };
    sma_data_arrived(number);
    sma_count_violations(number, trap, 1);
    sma_report_violation(number, trap, &dropped);
}

/* ---- Attributes -------------------------------------------------------------------------- */

static enum status node_description(const struct request *request)
{
    static const char text[DATA_SIZE] = SMA_DESCRIPTION;

    if (request->is_set)
        return BAD_ATTRIBUTE;
    if (request->modifier != 0)
        return BAD_VALUE;
    memcpy(request->reply, text, DATA_SIZE);
    return OK;
}

static enum status node_info(const struct request *request)
{
    uint8_t *reply = request->reply;

    if (request->is_set)
        return BAD_ATTRIBUTE;
    if (request->modifier != 0)
        return BAD_VALUE;
    put(reply, SMA_FIELD(0, 8), 1); /* BaseVersion */
    put(reply, SMA_FIELD(8, 8), 1); /* ClassVersion */
    put(reply, SMA_FIELD(16, 8), CHANNEL_ADAPTER);
    put(reply, SMA_FIELD(24, 8), SMA_NUM_PORTS);
    put64(reply + 4, SMA_SYSTEM_IMAGE_GUID);
    put64(reply + 12, own_node_guid);
    memcpy(reply + 20, request->port->set.guids, GUID_SIZE);
    put(reply, SMA_FIELD(224, 16), SMA_PARTITION_CAP);
    put(reply, SMA_FIELD(240, 16), SMA_DEVICE_ID);
    put(reply, SMA_FIELD(256, 32), SMA_REVISION);
    put(reply, SMA_FIELD(288, 8), (uint32_t)arrival_port);
    put(reply, SMA_FIELD(296, 24), SMA_VENDOR_ID);
    return OK;
}

/* How a Set treats a field of PortInfo. */
enum rule {
    STORE,        /* a value from 0 to `most` is stored */
    STORE_NOT_0,  /* so is one from 1 to `most`, but 0 is an error */
    STORE_OR_NOP, /* so is one from 1 to `most`, and 0 changes nothing */
    ENABLE,       /* some of the bits of `most`; 0 changes nothing, and all ones enables them all */
    CLEAR         /* 0 clears the counter, and other values change nothing */
};

/* A Set ignores each field that is not here, but for the keys and the states. */
static const struct writable {
    uint16_t field, rule, most;
} writable[] = {
    {SMA_LID,                     STORE_NOT_0,  FIRST_MULTICAST_LID - 1},
    {SMA_MASTER_SM_LID,           STORE_NOT_0,  FIRST_MULTICAST_LID - 1},
    {SMA_M_KEY_LEASE_PERIOD,      STORE,        0xFFFF},
    {SMA_LINK_WIDTH_ENABLED,      ENABLE,       SMA_WIDTHS},
    {SMA_LINK_DOWN_DEFAULT_STATE, STORE_OR_NOP, SMA_POLLING},
    {SMA_M_KEY_PROTECT_BITS,      STORE,        3},
    {SMA_LMC,                     STORE,        7},
    {SMA_LINK_SPEED_ENABLED,      ENABLE,       SPEED_SDR},
    {SMA_NEIGHBOR_MTU,            STORE_NOT_0,  SMA_MTU_CAP},
    {SMA_MASTER_SM_SL,            STORE,        15},
    {SMA_VL_HIGH_LIMIT,           STORE,        255},
    {SMA_OPERATIONAL_VLS,         STORE_OR_NOP, SMA_VL_CAP},
    {SMA_M_KEY_VIOLATIONS,        CLEAR,        0},
    {SMA_P_KEY_VIOLATIONS,        CLEAR,        0},
    {SMA_Q_KEY_VIOLATIONS,        CLEAR,        0},
    {SMA_MULTICAST_TRAPS_OFF,     STORE,        3},
    {SMA_SUBNET_TIMEOUT,          STORE,        31},
    {SMA_LOCAL_PHY_ERRORS,        STORE,        15},
    {SMA_OVERRUN_ERRORS,          STORE,        15},
};

static bool write_field(struct port *port, const struct writable *entry, uint32_t value)
{
    uint32_t all_ones = (UINT32_C(1) << entry->field % 64) - 1;

    if (entry->rule == CLEAR && value != 0)
        return true;
    if (value == 0 && entry->rule != STORE && entry->rule != CLEAR)
        return entry->rule != STORE_NOT_0;
    if (entry->rule == ENABLE && value == all_ones)
        value = entry->most;
    if (entry->rule == ENABLE ? (value & ~(uint32_t)entry->most) != 0 : value > entry->most)
        return false;
    set_info(port, entry->field, value);
    return true;
}

/* A bad field keeps its old value, and does not stop the good ones from being stored. */
static bool set_port_info(struct port *port, const uint8_t *data)
{
    bool is_valid = true;

    memcpy(port->set.info, data, 2 * KEY_SIZE); /* M_Key and GIDPrefix */
    for (size_t i = 0; i < sizeof writable / sizeof *writable; i++)
        is_valid &= write_field(port, &writable[i], sma_get(data, writable[i].field));
    return command_link(port, data) && is_valid;
}

/* The port that the modifier of PortInfo names, or NULL. */
static struct port *named_port(const struct request *request)
{
    uint32_t number = request->modifier & 0x7FFFFFFF; /* OpenSM may set the top bit */

    if (number > SMA_NUM_PORTS)
        return NULL;
    return number == 0 ? request->port : port_numbered((int)number);
}

static enum status port_info(const struct request *request)
{
    struct port *port = named_port(request);

    if (!port)
        return BAD_VALUE;
    /* Another port may be on another subnet, so a Set of it is answered as a Get. */
    bool is_set = request->is_set && port == request->port;
    bool is_valid = !is_set || set_port_info(port, request->data);

    memcpy(request->reply, port->set.info, DATA_SIZE);
    put(request->reply, SMA_LOCAL_PORT_NUM, (uint32_t)arrival_port);
    if (is_set)
        put(request->reply, SMA_CLIENT_REREGISTER, sma_get(request->data, SMA_CLIENT_REREGISTER));
    else if (info(port, SMA_M_KEY_PROTECT_BITS) != 0 && !has_m_key(port, request->smp))
        memset(request->reply, 0, KEY_SIZE);
    return is_valid ? OK : BAD_VALUE;
}

/* Serves one 64-byte block of a table. A Set leaves the table's first `read_only` bytes alone. */
static enum status table_block(const struct request *request, uint8_t *table, size_t size,
                               uint32_t block, size_t read_only)
{
    if (block > (size - 1) / DATA_SIZE)
        return BAD_VALUE;
    for (size_t i = 0, at = block * DATA_SIZE; i < DATA_SIZE && at < size; i++, at++) {
        if (request->is_set && at >= read_only)
            table[at] = request->data[i];
        request->reply[i] = table[at];
    }
    return OK;
}

static enum status vl_arbitration(const struct request *request)
{
    enum { LOW_BLOCK = 1, HIGH_BLOCK = 3, SIZE = 2 * SMA_ARBITRATION_CAP };
    struct sma_port *set = &request->port->set;
    uint32_t block = request->modifier >> 16;
    uint8_t *table = block == LOW_BLOCK ? set->low_arbitration : set->high_arbitration;

    if (SMA_VL_CAP == 1)
        return BAD_ATTRIBUTE;
    if (block != LOW_BLOCK && block != HIGH_BLOCK)
        return BAD_VALUE;
    for (size_t i = 0; request->is_set && i < SIZE; i += 2) {
        table[i] = request->data[i] & 0x0F;  /* the VL, below four reserved bits */
        table[i + 1] = request->data[i + 1]; /* its weight */
    }
    memcpy(request->reply, table, SIZE);
    return OK;
}

static enum status led_info(const struct request *request)
{
    enum { LED_MASK = SMA_FIELD(0, 1) };

    if (request->modifier != 0)
        return BAD_VALUE;
    if (request->is_set)
        request->port->set.led = sma_get(request->data, LED_MASK);
    put(request->reply, LED_MASK, request->port->set.led);
    return OK;
}

/* The reply to a Set shows the attribute as it now stands, which may not be what was asked. */
static enum status serve(const struct request *request, uint32_t attribute)
{
    struct sma_port *set = &request->port->set;

    switch (attribute) {
    case NODE_DESCRIPTION:
        return node_description(request);
    case NODE_INFO:
        return node_info(request);
    case PORT_INFO:
        return port_info(request);
    case GUID_INFO:
        return table_block(request, set->guids, sizeof set->guids, request->modifier, GUID_SIZE);
    case P_KEY_TABLE: /* the top half of its modifier is for switches */
        return table_block(request, set->p_keys, sizeof set->p_keys, request->modifier & 0xFFFF, 0);
    case SL_TO_VL_TABLE: /* all of its modifier is for switches */
        return table_block(request, set->sl_to_vl, sizeof set->sl_to_vl, 0, 0);
    case VL_ARBITRATION:
        return vl_arbitration(request);
    case LED_INFO:
        return led_info(request);
    default:
        return BAD_ATTRIBUTE;
    }
}

/* ---- SMPs -------------------------------------------------------------------------------- */

/* A channel adapter forwards nothing, so a directed SMP must be on its way out and at its end. */
static bool route_ends_here(const uint8_t *smp)
{
    uint32_t pointer = sma_get(smp, HOP_POINTER), count = sma_get(smp, HOP_COUNT);

    if (sma_get(smp, DIRECTION) != 0 || count >= PATH_SIZE)
        return false;
    if (pointer == count)
        return sma_get(smp, DR_DLID) == PERMISSIVE_LID;
    return pointer == count + 1; /* the last part of the route went by LID */
}

static bool is_request_for_us(const uint8_t *smp)
{
    uint32_t smp_class = sma_get(smp, CLASS), method = sma_get(smp, METHOD);

    if (sma_get(smp, BASE_VERSION) != 1)
        return false;
    if (method & RESPONSE || method == SEND || method == TRAP || method == REPORT)
        return false;
    return smp_class == LID_ROUTED || (smp_class == DIRECTED && route_ends_here(smp));
}

/* A request for another port's PortInfo needs the M_Key of both ports, and each checks it. */
static bool is_authorised(const struct request *request)
{
    struct port *other = sma_get(request->smp, ATTRIBUTE) == PORT_INFO ? named_port(request) : NULL;
    bool passes = passes_m_key_check(request->port, request->smp);

    if (other && other != request->port)
        passes &= passes_m_key_check(other, request->smp);
    return passes;
}

/* The reply keeps the request's TID, attribute, modifier and route, and its reserved bytes are 0.
 * HopPointer does not change, since on a cable it is the same in both directions. */
static void write_reply_header(uint8_t *reply, const uint8_t *smp, enum status status)
{
    uint32_t hops = sma_get(smp, HOP_COUNT);

    memcpy(reply, smp, M_KEY_AT + KEY_SIZE);
    put(reply, METHOD, GET_RESP);
    put(reply, STATUS, status);
    put(reply, RESERVED, 0);
    if (sma_get(smp, CLASS) != DIRECTED)
        return;
    put(reply, DIRECTION, 1);
    put(reply, DR_SLID, sma_get(smp, DR_SLID));
    put(reply, DR_DLID, sma_get(smp, DR_DLID));
    memcpy(reply + INITIAL_PATH_AT, smp + INITIAL_PATH_AT, 2 * PATH_SIZE);
    if (hops != 0 && sma_get(smp, HOP_POINTER) == hops)
        reply[RETURN_PATH_AT + hops] = (uint8_t)arrival_port;
}

void sma_arrival(int number, uint16_t slid)
{
    arrival_port = number;
    arrival_slid = slid;
}

int sma_handle(const uint8_t *in, uint8_t *out)
{
    uint32_t method = sma_get(in, METHOD);
    struct request request = {
        .port = port_numbered(arrival_port),
        .smp = in,
        .is_set = method == SET,
        .modifier = sma_get(in, MODIFIER),
        .data = in + DATA_AT,
        .reply = out + DATA_AT,
    };
    enum status status = OK;

    if (!is_request_for_us(in))
        return 0;
    memset(out, 0, SMA_MAD_SIZE);
    if (sma_get(in, CLASS_VERSION) != 1)
        status = BAD_VERSION;
    else if (method != GET && method != SET && method != TRAP_REPRESS)
        status = BAD_METHOD;
    else if (!is_authorised(&request))
        return 0;
    else if (method == TRAP_REPRESS)
        repress_trap(request.port, in);
    else
        status = serve(&request, sma_get(in, ATTRIBUTE));

    write_reply_header(out, in, status);
    return method != TRAP_REPRESS;
}

/* ---- Time and power-up ------------------------------------------------------------------- */

void sma_tick(uint64_t now_ns)
{
    now = now_ns;
    for (struct port *port = ports; port < ports + SMA_NUM_PORTS; port++) {
        if (now >= port->defer_end)
            restart_link(port);
        if (now >= port->lease_end) {
            port->lease_end = NEVER;
            set_info(port, SMA_M_KEY_PROTECT_BITS, 0);
        }
    }
}

/* The fields of PortInfo that are not 0 at power-up. */
static const struct initial {
    uint16_t field;
    uint32_t value;
} initial[] = {
    {SMA_FIELD(64, 16),           0xFE80}, /* GIDPrefix is the link-local one */
    {SMA_CAPABILITY_MASK,         CAN_TRAP | CAN_MAP_SL | HAS_LED | CAN_TRAP_CAPABILITIES
                                      | CAN_MUTE_MULTICAST_TRAPS
                                      | (SMA_SYSTEM_IMAGE_GUID != 0 ? HAS_SYSTEM_IMAGE_GUID : 0)},
    {SMA_LINK_WIDTH_ENABLED,      SMA_WIDTHS},
    {SMA_LINK_WIDTH_SUPPORTED,    SMA_WIDTHS},
    {SMA_LINK_WIDTH_ACTIVE,       SMA_WIDTHS & WIDTH_4X ? WIDTH_4X : WIDTH_1X},
    {SMA_LINK_SPEED_SUPPORTED,    SPEED_SDR},
    {SMA_LINK_SPEED_ACTIVE,       SPEED_SDR},
    {SMA_LINK_SPEED_ENABLED,      SPEED_SDR},
    {SMA_PORT_STATE,              SMA_DOWN},
    {SMA_PHYSICAL_STATE,          SMA_POLLING},
    {SMA_LINK_DOWN_DEFAULT_STATE, SMA_POLLING},
    {SMA_NEIGHBOR_MTU,            SMA_MTU_CAP},
    {SMA_MTU_CAPABILITY,          SMA_MTU_CAP},
    {SMA_VL_CAPABILITY,           SMA_VL_CAP},
    {SMA_OPERATIONAL_VLS,         SMA_VL_CAP},
    {SMA_VL_ARBITRATION_HIGH_CAP, SMA_VL_CAP > 1 ? SMA_ARBITRATION_CAP : 0},
    {SMA_VL_ARBITRATION_LOW_CAP,  SMA_VL_CAP > 1 ? SMA_ARBITRATION_CAP : 0},
    {SMA_GUID_CAPABILITY,         SMA_GUID_CAP},
    {SMA_RESP_TIME_VALUE,         8}, /* we answer within 4.096 us x 2^8, about 1 ms */
};

void sma_set_guids(uint64_t node_guid, uint64_t port_guid)
{
    own_node_guid = node_guid;
    for (unsigned index = 0; index < SMA_NUM_PORTS; index++)
        put64(ports[index].set.guids, port_guid + index);
}

void sma_init(void)
{
    memset(ports, 0, sizeof ports);
    sma_set_guids(SMA_NODE_GUID, SMA_PORT_GUID);
    now = 0;
    sma_arrival(1, PERMISSIVE_LID);
    for (unsigned index = 0; index < SMA_NUM_PORTS; index++) {
        struct port *port = &ports[index];

        port->defer_end = port->lease_end = port->last_trap = NEVER;
        for (size_t i = 0; i < sizeof initial / sizeof *initial; i++)
            set_info(port, initial[i].field, initial[i].value);
        put(port->set.p_keys, SMA_FIELD(0, 16), 0xFFFF); /* the default partition, in full */
        for (uint8_t vl = 0; vl < 1 << (SMA_VL_CAP - 1); vl++) {
            port->set.low_arbitration[2 * vl] = port->set.high_arbitration[2 * vl] = vl;
            port->set.low_arbitration[2 * vl + 1] = 1; /* the VLs share the link equally */
        }
    }
}
