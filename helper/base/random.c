#include "helper/base/random.h"

#include <stdint.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <unistd.h>

#include "helper/base/buf.h"
#include "helper/base/clock.h"

/* For where a filter refuses getrandom(): unique, though not secret. */
static void improvise(unsigned char *noise, size_t size)
{
    static uint64_t calls;
    const unsigned char *seed = (const unsigned char *)getauxval(AT_RANDOM); // NOLINT(*-int-to-ptr)
    uint64_t state = (uint64_t)clock_now() << 22 ^ (uint64_t)getpid() ^ ++calls << 56;
    for (size_t i = 0; i < 16 + size; i++) {
        state = (state ^ state >> 29 ^ seed[i % 16]) * 0xBF58476D1CE4E5B9U;
        noise[i % size] = (unsigned char)(state >> 56);
    }
}

char *random_hex(size_t bytes)
{
    unsigned char noise[32];
    if (getrandom(noise, sizeof noise, 0) != sizeof noise)
        improvise(noise, sizeof noise);
    struct buf digits = {0};
    for (size_t i = 0; i < bytes && i < sizeof noise; i++)
        buf_format(&digits, "%02x", noise[i]);
    return buf_take(&digits);
}

char *random_token(void)
{
    AUTO_FREE char *digits = random_hex((RANDOM_TOKEN_BYTES - 1) / 2);
    return text_format("\036%s", digits);
}
