/* vectors WAY...: checks that this processor is offered just those ways to squeeze, beside the
 * portable one, and that on random texts each gives what that one does. It stands alone, since it
 * is also built for another processor. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "helper/mask/strip_newlines.h"

#define ROUNDS 5000
#define MOST_CELLS 12

struct result {
    char text[(MOST_CELLS + 2) * CELL_BYTES];
    uint32_t ends[MOST_CELLS];
    uint64_t leads[MOST_CELLS];
};

static size_t below(size_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(state >> 33) % limit;
}

/* From hardly any special bytes to nothing else. */
static void fill(char *bytes, size_t length)
{
    size_t rarity = (size_t)1 << below(8);
    size_t kinds = 1 + below(4);
    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)(below(rarity) ? below(256) : (size_t) "\n\r\\%"[below(kinds)]);
}

static struct result strip_newlines(const struct strip_newlines_way *way, const char *bytes,
                                    size_t cells)
{
    struct result result = {0};
    way->strip_newlines(bytes, cells, &(struct squeezed){result.text, result.ends, result.leads});
    size_t length = result.ends[cells - 1];
    memset(result.text + length, 0, sizeof result.text - length);
    return result;
}

static bool agrees(const struct strip_newlines_way *way, const struct strip_newlines_way *portable)
{
    for (int round = 0; round < ROUNDS; round++) {
        char bytes[(MOST_CELLS + 2) * CELL_BYTES];
        fill(bytes, sizeof bytes);
        const char *start = bytes + below(CELL_BYTES);
        size_t cells = 1 + below(MOST_CELLS);
        struct result got = strip_newlines(way, start, cells);
        struct result expected = strip_newlines(portable, start, cells);
        if (memcmp(&got, &expected, sizeof got) != 0) {
            printf("%s differs from the portable code in round %d\n", way->name, round);
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    const struct strip_newlines_way *ways = strip_newlines_ways();
    for (int i = 0; i < argc; i++) {
        const char *name = i + 1 < argc ? argv[i + 1] : "portable";
        if (!ways[i].name || strcmp(ways[i].name, name) != 0) {
            printf("%s is not offered\n", name);
            return EXIT_FAILURE;
        }
    }
    for (int i = 0; i + 1 < argc; i++)
        if (!agrees(&ways[i], &ways[argc - 1]))
            return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
