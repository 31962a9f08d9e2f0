/* A unit test with no Python: plays the header of `ibgold vectors` to the SMA.
 *
 *     ibgold vectors . --format c --mad --device ibgold.toml
 *     cc -I. -o test_vectors test/test_vectors.c sma.c && ./test_vectors
 */
#include <stdio.h>

#include "ibgold_vectors.h"
#include "sma.h"

int main(void)
{
    int failures = 0;

    sma_init();
    sma_link(1, 1);
    for (int n = 0; n < IBGOLD_VECTORS_COUNT; n++) {
        const struct ibgold_vector *vector = &ibgold_vectors[n];
        uint8_t reply[SMA_MAD_SIZE];
        size_t size = sma_handle(vector->request, reply) ? sizeof reply : 0;
        long at = ibgold_first_wrong_byte(vector, reply, size);

        if (size != vector->reply_size)
            printf("%s: %s\n", vector->title, size ? "it must not be answered" : "no reply came");
        else if (at >= 0)
            printf("%s: byte %ld is %02x, and should be %02x\n", vector->title, at, reply[at],
                   vector->reply[at]);
        failures += at >= 0;
        if (vector->restarts_link) {
            sma_link(1, 0);
            sma_link(1, 1);
        }
    }
    printf("%s: %d of %d vectors failed\n", failures ? "FAIL" : "PASS", failures,
           IBGOLD_VECTORS_COUNT);
    return failures != 0;
}
