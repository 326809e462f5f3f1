#include "tests/unit/property.h"

#include <string.h>

static unsigned long long seed;
static uint64_t state;

void property_check(unsigned rounds, void (*property)(void))
{
    const char *chosen = getenv("CUSTODY_TEST_SEED");
    for (unsigned round = 1; round <= (chosen ? 1 : rounds); round++) {
        seed = chosen ? strtoull(chosen, NULL, 10) : round;
        state = seed * UINT64_C(0x9E3779B97F4A7C15);
        property();
    }
}

unsigned long long property_seed(void)
{
    return seed;
}

/* Not rand(), so that a seed means the same under every C library. */
size_t random_below(size_t bound)
{
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(state >> 33) % bound;
}

void random_text(struct buf *out, const char *alphabet, size_t count)
{
    size_t choices = strlen(alphabet);
    for (size_t i = 0; i < count; i++)
        buf_add_byte(out, alphabet[random_below(choices)]);
}

void random_split(const struct buf *text,
                  void (*feed)(void *context, const char *bytes, size_t length), void *context)
{
    size_t largest = (size_t)1 << random_below(8);
    for (size_t at = 0, size; at < text->length; at += size) {
        size = 1 + random_below(largest);
        size = size < text->length - at ? size : text->length - at;
        /* In memory of its own, so that ASan sees a read beside it. */
        AUTO_FREE char *piece = memory_resize(NULL, size, 1);
        feed(context, memcpy(piece, text->data + at, size), size);
    }
}

bool same_bytes(const struct buf *a, const struct buf *b)
{
    return a->length == b->length && memcmp(buf_text(a), buf_text(b), a->length) == 0;
}
