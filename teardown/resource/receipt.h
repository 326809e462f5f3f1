/* The receipt: the facts of a run, and the outcome of its release. See docs/receipt.md. */
#pragma once

#include "helper/base/clock.h"
#include "helper/base/json_writer.h"
#include "helper/mask/tail.h"
#include "teardown/journal/journal.h"
#include "teardown/resource/verdict.h"

#define RECEIPT_VERSION 1

struct figure {
    int64_t value;
    const char *method; /* NULL if it was not measured */
};

struct usage {
    struct figure wall; /* in microseconds */
    struct figure cpu;
    struct figure peak_memory;
    struct figure oom_kills;
};

/* How the run went. What is NULL was not there, or is not known. */
struct run_facts {
    const char *containment;
    const char *ended_by;
    const char *limit;
    const struct error *error; /* why custody could not do what was asked */
    const int *wait_status;
    const char *handshake; /* as JSON, masked */
    const struct tail *tail;
    const struct usage *usage;
};

/* Checks, before a run starts, that its receipt can be written, and removes an old one. */
int receipt_prepare(const char *path, struct error *error);

/* The masked command line as a JSON array, to be freed. */
char *receipt_argv(const struct texts *argv, struct secrets *secrets);

typedef void masker(struct secrets *, const char *, size_t, struct buf *);

/* Writes `text` through mask_secrets() or mask_message(); null for NULL. */
void receipt_put_masked(struct json_writer *writer, const char *key, const char *text, masker *mask,
                        struct secrets *secrets);

/* Write the keys that describe a tail, and a wait status. Either may be NULL. */
void receipt_put_tail(struct json_writer *writer, const struct tail *tail, struct secrets *secrets);
void receipt_put_exit(struct json_writer *writer, const int *status);

/* The facts as a JSON object, masked, to be freed. The journal can keep it for a later sweep. */
char *receipt_facts(const struct run_facts *facts, struct secrets *secrets);

/* Adds the whole receipt to `out`, as one line. `facts` is from receipt_facts(). */
void receipt_compose(const struct journal *journal, const char *facts,
                     const struct outcome *outcome, struct buf *out);
