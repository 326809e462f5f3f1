/* What a resumed batch went on without being able to check. It is `unchecked` in batch.json. */
#pragma once

#include "helper/base/json_writer.h"

/* Start from {0}. The two lists are of one length. */
struct unchecked {
    struct texts hosts;
    struct texts runs; /* "" where the host's journal could not be seen */
};

void unchecked_add(struct unchecked *unchecked, const char *host, const char *run);

/* Takes from an earlier batch.json what no sweep on this host can find again. */
void unchecked_recall(struct unchecked *unchecked, const struct json *batch);

void unchecked_put(struct json_writer *writer, const struct unchecked *unchecked);
void unchecked_free(struct unchecked *unchecked);
