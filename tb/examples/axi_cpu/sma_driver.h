/* Runs the SMA in C on the mailbox of an ib_axi_endpoint that has FIRMWARE_SMA = 1.
 *
 *     if (!sma_driver_start(node_guid, port_guid))
 *         halt();
 *     for (;;)
 *         sma_driver_poll(nanoseconds());
 *
 * To sleep between calls, enable all the events but DROPPED as interrupts, and wake once a
 * millisecond as well. The rest of the identity comes from the macros in sma.h.
 */
#ifndef SMA_DRIVER_H
#define SMA_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The board supplies these two. Each is one access of 32 bits, at an offset from ib_registers.h. */
uint32_t ib_read(uint32_t offset);
void ib_write(uint32_t offset, uint32_t value);

/* Restarts the link with this identity. Returns false, and leaves the link down, if the hardware
 * has no mailbox, or if its parameters are not those that sma.h was compiled with. */
bool sma_driver_start(uint64_t node_guid, uint64_t port_guid);

/* Serves at most one SMP, or sends one trap. A manager expects its reply within a millisecond. */
void sma_driver_poll(uint64_t now_ns);

#ifdef __cplusplus
}
#endif

#endif
