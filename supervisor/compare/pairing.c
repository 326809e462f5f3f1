#include "supervisor/compare/pairing.h"

#include <inttypes.h>

#include "supervisor/report/words.h"

#define NONE UINT32_MAX
#define SEVERAL (UINT32_MAX - 1)

/* A key is to be freed. NULL leaves the trial to a later rule. */
typedef char *key_maker(const struct tally *tally);

static char *id_and_digest(const struct tally *tally)
{
    return text_format("%s %s", tally->digest, tally->id);
}

/* The id of an unnamed trial is its position, which changes when a line is added above it. */
static char *unnamed_command(const struct tally *tally)
{
    if (tally->is_named || !*tally->command)
        return NULL;
    AUTO_FREE char *params = tally_params(tally);
    return text_format("%" PRIx64 " %s", tally->command_hash, params);
}

static char *id_alone(const struct tally *tally)
{
    return text_copy(tally->id);
}

/* The one tally on each side that has a key; or NONE, or SEVERAL. */
struct holders {
    uint32_t of[SIDE_COUNT];
};

/* Pairs the tallies that have no partner yet, and are alone on their side in having their key. */
static void pair_by(key_maker *make_key, const struct report *reports, uint32_t *const *partners)
{
    AUTO_NAMES keys = {0};
    size_t most = reports[SIDE_OLD].tally_count;
    AUTO_FREE struct holders *holders = memory_new((most + 1) * sizeof *holders);
    for (size_t i = 0; i < most; i++)
        holders[i] = (struct holders){{NONE, NONE}};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        for (uint32_t i = 0; i < reports[side].tally_count; i++) {
            if (partners[side][i] != NONE)
                continue;
            AUTO_FREE char *key = make_key(&reports[side].tallies[i]);
            size_t number = key && side == SIDE_OLD ? names_number(&keys, key) : 0;
            if (key && (side == SIDE_OLD || names_find(&keys, key, &number)))
                holders[number].of[side] = holders[number].of[side] == NONE ? i : SEVERAL;
        }
    }
    for (size_t i = 0; i < keys.texts.count; i++) {
        uint32_t old = holders[i].of[SIDE_OLD];
        uint32_t new = holders[i].of[SIDE_NEW];
        if (old < SEVERAL && new < SEVERAL) {
            partners[SIDE_OLD][old] = new;
            partners[SIDE_NEW][new] = old;
        }
    }
}

static size_t count_ambiguous(const struct report *old, const struct report *new,
                              const uint32_t *new_partners)
{
    AUTO_FREE bool *has_variants = memory_new(old->ids.texts.count + 1);
    for (size_t i = 0; i < old->tally_count; i++)
        has_variants[old->tallies[i].id_number] = old->tallies[i].variant > 0;
    size_t count = 0;
    for (size_t i = 0, id = 0; i < new->tally_count; i++)
        count += new_partners[i] == NONE && names_find(&old->ids, new->tallies[i].id, &id) &&
                 (has_variants[id] || new->tallies[i].variant > 0);
    return count;
}

static uint32_t *no_partners(const struct report *report)
{
    uint32_t *partners = memory_new((report->tally_count + 1) * sizeof *partners);
    for (size_t i = 0; i < report->tally_count; i++)
        partners[i] = NONE;
    return partners;
}

void comparison_pair(struct comparison *comparison)
{
    static key_maker *const rules[] = {id_and_digest, unnamed_command, id_alone};
    const struct report *old = &comparison->reports[SIDE_OLD];
    const struct report *new = &comparison->reports[SIDE_NEW];
    AUTO_FREE uint32_t *old_partners = no_partners(old);
    AUTO_FREE uint32_t *new_partners = no_partners(new);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        pair_by(rules[i], comparison->reports, (uint32_t *[]){old_partners, new_partners});
    comparison->ambiguous = count_ambiguous(old, new, new_partners);

    struct pair *pairs = memory_new((old->tally_count + new->tally_count + 1) * sizeof *pairs);
    size_t count = 0;
    for (; count < new->tally_count; count++) {
        uint32_t partner = new_partners[count];
        pairs[count].tallies[SIDE_OLD] = partner == NONE ? NULL : &old->tallies[partner];
        pairs[count].tallies[SIDE_NEW] = &new->tallies[count];
        comparison->matched += partner != NONE;
    }
    for (size_t i = 0; i < old->tally_count; i++)
        if (old_partners[i] == NONE)
            pairs[count++].tallies[SIDE_OLD] = &old->tallies[i];
    comparison->pairs = pairs;
    comparison->pair_count = count;
}
