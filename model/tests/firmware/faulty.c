/* The first byte of a request chooses a fault. The tests find each line by its comment. */
#include <assert.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint8_t seen[32], table[4];
static const uint8_t *kept;

__attribute__((constructor)) static void early(void) { puts("before main"); }

static int deep(int n) { return deep(n + 1) + 1; } /* recursion */

static void spin(void)
{
    for (volatile int ready = 0; !ready;) {} /* loop */
}

void init(void) { seen[0]++; }
void on_link(int port, int up) { seen[1] = port, seen[2] = up; }
void arrival(int port, uint16_t slid) { seen[3] = port, seen[4] = slid >> 8; }

void tick(uint64_t now)
{
    seen[5] = now >> 40;
    seen[6]++;
    assert(now != 13); /* tick */
}

void violation(int port, int trap, const uint8_t *packet, size_t size)
{
    seen[7] = port, seen[8] = trap - 256, seen[9] = packet[size - 1];
}

int trap(int port, uint8_t *out) { return out[0] = port - 1; }

int handle(const uint8_t *in, uint8_t *out)
{
    uint8_t local[4] = {0}, *pointer = local;

    switch (in[0]) {
    case 0: return 0;
    case 1: memcpy(out, seen, sizeof seen); break;
    case 2: printf("hello"); fputs(" world\n", stderr); out[0] = getchar() == EOF; break;
    case 3: out[0] = (in[1] << 24) < 0; kept = in; break;
    case 10: out[256] = 0; break; /* out */
    case 11: memcpy(out, in + 1, 256); break; /* in */
    case 12: out[0] = table[in[1]]; break; /* index */
    case 13: out[0] = pointer[in[1]]; break; /* local */
    case 14: out[0] = 1 << (in[1] + 28); break; /* shift */
    case 15: out[0] = *(const uint32_t *)(in + 1); break; /* alignment */
    case 16: out[0] = kept[0]; break; /* kept */
    case 17: *(volatile uint32_t *)0x40001000 = 1; break; /* register */
    case 18: assert(in[1] == 0); break; /* assert */
    case 19: return deep(0);
    case 20: exit(3); /* exit */
    case 21: spin(); break; /* spin */
    case 22: sleep(100); break; /* sleep */
    case 23: signal(SIGALRM, SIG_IGN); sleep(100); break;
    case 24: _Exit(3);
    case 25: *(volatile uint32_t *)0xF0001000 = 1; break; /* high register */
    }
    return 1;
}

void only_on_the_board(void);
int main(void) { only_on_the_board(); }
