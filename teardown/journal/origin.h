/* Where a run took place, which decides what its pids and paths still mean. */
#pragma once

#include "helper/base/error.h"
#include "teardown/journal/record.h"

enum place {
    PLACE_HERE,
    PLACE_REBOOTED, /* this host, in an earlier boot */
    PLACE_OTHER_NAMESPACE,
    PLACE_OTHER_HOST, /* or it cannot be told */
};

/* Adds this host, boot and PID namespace to a journal header. */
int place_record(struct record *header, struct error *error);

enum place place_of(const struct record *header);
