#include "supervisor/report/pooling.h"

#include "supervisor/report/command.h"
#include "supervisor/report/words.h"

#define LONGEST_COMMAND 400
#define NONE SIZE_MAX

struct pool {
    uint64_t repeats; /* a bit for each of the first 64 that it has */
    uint32_t latest;  /* in the first tally of an id and digest: the last that took a result */
    uint32_t source;  /* of its last result */
};

struct identity {
    const char *id; /* the report's copy */
    uint32_t id_number;
    const char *digest;
    const char *batch; /* the report's copy; NULL if it is not known */
    uint64_t repeat;   /* as a bit of `repeats`, or 0 */
    uint32_t source;
};

static const char *intern(struct names *names, const char *text)
{
    size_t number = names_number(names, text);
    return names->texts.items[number];
}

static struct identity identify(struct report *report, const struct json *result, bool is_retry)
{
    uint32_t source = (uint32_t)report->source_count - 1;
    const char *digest = json_text(json_get(result, "digest"));
    const char *batch = json_text(json_get(result, "batch"));
    size_t id = names_number(&report->ids, json_text(json_get(result, "id")));
    int64_t repeat = 0;
    json_integer(json_get(result, "repeat"), &repeat);
    batch = batch ? batch : report->sources[source].id;
    return (struct identity){
        .id = report->ids.texts.items[id],
        .id_number = (uint32_t)id,
        .digest = digest ? digest : "",
        .batch = batch ? intern(&report->words, batch) : NULL,
        .repeat = !is_retry && repeat >= 1 && repeat <= 64 ? (uint64_t)1 << (repeat - 1) : 0,
        .source = source,
    };
}

static uint64_t hash_of(const struct identity *identity, bool with_batch)
{
    uint64_t hash = text_hash(text_hash(TEXT_HASH_START, identity->id), identity->digest);
    return with_batch ? text_hash(hash, identity->batch) : hash;
}

static size_t look_up(const struct pooling *pooling, const struct identity *identity,
                      bool with_batch)
{
    struct hash_search search = {.hash = hash_of(identity, with_batch)};
    while (hash_index_next(with_batch ? &pooling->by_batch : &pooling->by_trial, &search)) {
        const struct tally *tally = &pooling->report->tallies[search.position];
        if (tally->id == identity->id && text_equal(tally->digest, identity->digest) &&
            (!with_batch || tally->batch == identity->batch))
            return search.position;
    }
    return NONE;
}

/* Where nothing names the batch, a result goes with the earlier ones of its own file, or of a file
 * that its own is a copy of. A repeat that comes twice shows that files were joined. */
static bool continues(const struct pooling *pooling, size_t number, const struct identity *identity)
{
    const struct report *report = pooling->report;
    const struct pool *pool = &pooling->pools[number];
    if ((report->tallies[number].batch && identity->batch) || (pool->repeats & identity->repeat))
        return false;
    return pool->source == identity->source || report->sources[identity->source].duplicates > 0;
}

static void describe(struct report *report, struct tally *tally, const struct json *result)
{
    const struct json *params = json_get(result, "params");
    AUTO_BUF command = {0};
    result_add_command(result, &command);
    tally->command = shortened(buf_text(&command), LONGEST_COMMAND);
    tally->command_hash = text_hash(TEXT_HASH_START, buf_text(&command));
    tally->is_named = result_is_named(result);
    if (json_first(params))
        tally->params = memory_new(params->length * sizeof *tally->params);
    for (const struct json *param = json_first(params); param; param = param->next)
        if (json_key(param) && param->text)
            tally->params[tally->param_count++] = (struct tally_param){
                intern(&report->param_names, param->key), intern(&report->words, param->text)};
}

static size_t add_tally(struct pooling *pooling, const struct identity *identity,
                        const struct json *result)
{
    struct report *report = pooling->report;
    const char *file = report->sources[identity->source].file;
    size_t number = report->tally_count++;
    int64_t position = 0;
    json_integer(json_get(result, "position"), &position);
    pooling->pools = memory_grow(pooling->pools, number, sizeof *pooling->pools);
    pooling->pools[number] = (struct pool){0};
    report->tallies = memory_grow(report->tallies, number, sizeof *report->tallies);
    struct tally *tally = &report->tallies[number];
    *tally = (struct tally){
        .id = identity->id,
        .id_number = identity->id_number,
        .digest = text_copy(identity->digest),
        .source = identity->source,
        .variant = (uint32_t)number, /* until number_variants() */
        .order =
            (uint64_t)names_number(&pooling->files, file ? file : "") << 32 | (uint32_t)position,
    };
    describe(report, tally, result);
    return number;
}

struct tally *pooling_find(struct pooling *pooling, const struct json *result, bool is_retry)
{
    struct report *report = pooling->report;
    size_t known_ids = report->ids.texts.count;
    struct identity identity = identify(report, result, is_retry);
    size_t first = look_up(pooling, &identity, false);
    size_t number = NONE;
    if (first != NONE && identity.batch)
        number = report->tallies[first].batch == identity.batch ? first
                                                                : look_up(pooling, &identity, true);
    if (number == NONE && first != NONE &&
        continues(pooling, pooling->pools[first].latest, &identity))
        number = pooling->pools[first].latest;
    if (number == NONE)
        number = add_tally(pooling, &identity, result);
    if (first == NONE) {
        first = number;
        hash_index_add(&pooling->by_trial, hash_of(&identity, false), number);
    }
    if (identity.id_number == known_ids) {
        pooling->first_of_id = memory_grow(pooling->first_of_id, known_ids, sizeof(uint32_t));
        pooling->first_of_id[known_ids] = (uint32_t)number;
    }

    struct tally *tally = &report->tallies[number];
    if (identity.batch && !tally->batch && number != first)
        hash_index_add(&pooling->by_batch, hash_of(&identity, true), number);
    tally->batch = tally->batch ? tally->batch : identity.batch;
    tally->is_rerun = number != first;
    tally->order = report->tallies[pooling->first_of_id[identity.id_number]].order;
    pooling->pools[first].latest = (uint32_t)number;
    pooling->pools[number].repeats |= identity.repeat;
    pooling->pools[number].source = identity.source;
    return tally;
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left;
    const struct tally *b = right;
    if (a->order != b->order)
        return a->order < b->order ? -1 : 1;
    if (a->id_number != b->id_number)
        return a->id_number < b->id_number ? -1 : 1;
    return (a->variant > b->variant) - (a->variant < b->variant);
}

/* For the tallies of one id. */
static void number_variants(const struct report *report, struct tally *tallies, size_t count)
{
    bool has_rerun = false;
    bool shares_source = false;
    for (size_t i = 1; i < count; i++) {
        has_rerun |= tallies[i].is_rerun;
        shares_source |= tallies[i].source == tallies[i - 1].source;
    }
    for (size_t i = 0; i < count; i++) {
        tallies[i].variant = count > 1 ? (uint32_t)i + 1 : 0;
        if (has_rerun && !shares_source)
            tallies[i].origin = report->sources[tallies[i].source].path;
    }
}

void pooling_finish(struct pooling *pooling)
{
    struct tally *tallies = pooling->report->tallies;
    size_t count = pooling->report->tally_count;
    free(pooling->pools);
    free(pooling->first_of_id);
    hash_index_free(&pooling->by_trial);
    hash_index_free(&pooling->by_batch);
    names_free(&pooling->files);
    if (count > 0)
        qsort(tallies, count, sizeof *tallies, compare_tallies);
    for (size_t first = 0, end = 1; end <= count; end++) {
        if (end == count || tallies[end].id != tallies[first].id) {
            number_variants(pooling->report, &tallies[first], end - first);
            first = end;
        }
    }
}
