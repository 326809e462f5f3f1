/* What a run owns in Docker: containers, networks and volumes, named by selectors. */
#pragma once

#include "helper/base/json.h"
#include "helper/base/texts.h"
#include "teardown/journal/journal.h"
#include "teardown/resource/kind.h"

extern const struct resource_kind docker_kind;

/* Templates, in which {run} and {KEY} of the handshake are filled in. */
struct docker_selectors {
    struct texts names;  /* exact container names */
    struct texts labels; /* KEY=VALUE */
};

/* Refuses a selector that is empty or malformed, or needs a handshake where there is none. The
 * message names --docker-name or --docker-label. */
int docker_selectors_check(const struct docker_selectors *selectors, bool has_handshake,
                           struct error *error);

/* Refuses a --docker-keep that is neither name=GLOB nor label=KEY=VALUE. */
int docker_keeps_check(const struct texts *keeps, struct error *error);

/* Before the command starts: records the engine, the selectors, and what they could already
 * match. An engine that does not answer is recorded as such; only the journal can make it fail. */
int docker_selectors_record(const struct docker_selectors *selectors, bool is_relayed,
                            const struct texts *keeps, struct journal *journal,
                            struct error *error);

/* Records the selectors that the handshake fills in. Safe to repeat. Makes no request. */
int docker_selectors_fill(const struct docker_selectors *selectors, const struct json *handshake,
                          struct journal *journal, struct error *error);

/* For the relay, before it serves anyone: sees to it that the engine and the label are on the disk.
 */
struct docker_ledger;
int docker_meet_engine(struct docker_ledger *ledger, struct journal *journal, struct error *error);
