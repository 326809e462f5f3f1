#include "helper/mask/sketch.h"

#include "helper/mask/prefilter.h"
#include "helper/mask/spellings.h"
#include "helper/mask/windows.h"

static uint32_t hash_of(uint32_t gram)
{
    return gram * 0x9E3779B1u >> (32 - SKETCH_BITS);
}

static void add_spelling(void *context, enum form form, const char *bytes, size_t length)
{
    struct sketch *sketch = context;
    (void)form;
    uint32_t gram = 0;
    size_t taken = 0;
    for (size_t i = 0; i < length; i++) {
        if (is_line_end(bytes[i]))
            continue;
        gram = gram << 8 | (uint8_t)bytes[i];
        if (++taken >= GRAM_BYTES)
            sketch->grams[hash_of(gram) / 8] |= (uint8_t)(1 << hash_of(gram) % 8);
    }
    if (taken + sketch->missing < WINDOW_BYTES)
        sketch->missing = WINDOW_BYTES - taken;
}

void sketch_add(struct sketch *sketch, const char *secret, size_t length)
{
    spellings_list(secret, length, true, &(struct spelling_sink){add_spelling, NULL, sketch});
}

bool sketch_may_match(const struct sketch *sketch, const char *bytes, size_t length)
{
    uint32_t gram = 0;
    size_t run = 0;
    for (size_t i = 0; i < length; i++) {
        if (is_escape_lead(bytes[i]))
            return true;
        if (is_line_end(bytes[i]))
            continue;
        gram = gram << 8 | (uint8_t)bytes[i];
        run = sketch->grams[hash_of(gram) / 8] >> hash_of(gram) % 8 & 1 ? run + 1 : 0;
        if (run + GRAM_BYTES - 1 + sketch->missing >= WINDOW_BYTES)
            return true;
    }
    return false;
}
