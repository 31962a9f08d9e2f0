/* For simulation only: runs the firmware as a coroutine, which stops at each access to a register.
 * On a board, ib_read and ib_write are a load and a store, and `firmware` is your main loop. */
#define _XOPEN_SOURCE 600
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include "sma_driver.h"

static ucontext_t simulator, cpu;
static char stack[1 << 16];
static uint64_t now_ns;
static struct { int is_write; uint32_t offset, data; } bus;

static uint32_t access_register(int is_write, uint32_t offset, uint32_t data)
{
    bus.is_write = is_write;
    bus.offset = offset;
    bus.data = data;
    swapcontext(&cpu, &simulator);
    return bus.data;
}

uint32_t ib_read(uint32_t offset)
{
    return access_register(0, offset, 0);
}

void ib_write(uint32_t offset, uint32_t value)
{
    access_register(1, offset, value);
}

static void firmware(void)
{
    const uint64_t guid = 0x0200000000000017; /* a board would read it from its EEPROM */

    if (!sma_driver_start(guid, guid)) {
        fputs("Error: the parameters of ib_axi_endpoint are not the macros of sma.h\n", stderr);
        exit(1);
    }
    for (;;)
        sma_driver_poll(now_ns);
}

/* Runs the firmware on to its next access. `read_data` is the result of the one before. */
void cpu_run(int from_reset, long long time_ns, int read_data, int *is_write, int *offset, int *data)
{
    if (from_reset) {
        getcontext(&cpu);
        cpu.uc_stack.ss_sp = stack;
        cpu.uc_stack.ss_size = sizeof stack;
        makecontext(&cpu, firmware, 0);
    }
    now_ns = (uint64_t)time_ns;
    bus.data = (uint32_t)read_data;
    swapcontext(&simulator, &cpu);
    *is_write = bus.is_write;
    *offset = (int)bus.offset;
    *data = (int)bus.data;
}
