/* Writing and reading the journal's records of what a run owns in Docker. */
#pragma once

#include "bridge/docker/relay/label.h"
#include "bridge/docker/relay/relay.h"
#include "bridge/docker/volume_age.h"
#include "helper/base/texts.h"
#include "teardown/journal/journal.h"
#include "teardown/kinds/docker/selector.h"
#include "teardown/resource/kind.h"

#define DOCKER_KIND_NAME "docker"

/* The selector that stands for all that went through the run's relay. */
#define DOCKER_RELAYED_TEMPLATE RUN_LABEL "={run}"

/* The field in which each piece of the relay's news is written down. */
extern const char *const docker_news_fields[RELAY_NEWS_COUNT];

/* Start from {0}. */
struct docker_ledger {
    struct docker_endpoint endpoint;
    char *unusable;           /* why no request can ever be made to the endpoint; or NULL */
    bool absent;              /* its socket did not exist at the start */
    char *identity;           /* the engine's; NULL until it has answered */
    char *engine_fingerprint; /* see docker_ask_fingerprint(); or NULL */

    bool has_baseline;                 /* the engine told what it had before the command started */
    struct texts before[DOCKER_TYPES]; /* the ids of that, as far as a selector could match it */
    struct texts generations;          /* "GENERATION NAME" for each of those volumes */
    struct volume_start began;

    struct selector *selectors; /* their strings are borrowed */
    size_t selector_count;
    struct texts keeps; /* name=GLOB or label=KEY=VALUE */

    bool is_relayed;
    bool
        by_id; /* the relay reports each resource that it makes; in an old entry it only labelled */
    struct texts news[RELAY_NEWS_COUNT]; /* without the creates and builds that have settled */
};

#define AUTO_LEDGER __attribute__((cleanup(docker_ledger_free))) struct docker_ledger

void docker_ledger_free(struct docker_ledger *ledger);

/* Adds a selector. One that is filled in takes the place of its own unfilled template. */
void docker_ledger_add(struct docker_ledger *ledger, struct selector selector);

/* Writes all of it, with one sync at most. */
int docker_ledger_write(const struct docker_ledger *ledger, struct journal *journal,
                        enum durability durability, struct error *error);

/* Write what was learned later. */
int docker_ledger_write_selectors(const struct docker_ledger *ledger, struct journal *journal,
                                  struct error *error);
int docker_ledger_write_identity(const struct docker_ledger *ledger, struct journal *journal,
                                 struct error *error);

/* The holding must outlive the ledger. */
void docker_ledger_read(struct docker_ledger *ledger, const struct holding *holding);

/* The same from an entry that has been read, which must outlive the ledger. */
void docker_ledger_read_journal(struct docker_ledger *ledger, const struct journal *journal);
