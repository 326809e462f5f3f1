/* Where a run took place, which decides what its pids and paths still mean. */
#pragma once

#include "helper/base/error.h"
#include "teardown/journal/record.h"

enum origin {
    ORIGIN_HERE,
    ORIGIN_REBOOTED, /* this host, in an earlier boot */
    ORIGIN_OTHER_NAMESPACE,
    ORIGIN_OTHER_HOST, /* or it cannot be told */
};

/* Adds this host, boot and PID namespace to a journal header. */
int origin_record(struct record *header, struct error *error);

enum origin origin_of(const struct record *header);
