/* The findings of `custody doctor`. */
#pragma once

#include "helper/base/json_writer.h"
#include "supervisor/options/options.h"

enum check_status {
    CHECK_OK,
    CHECK_ABSENT,  /* something optional that this machine does not have */
    CHECK_PROBLEM, /* something that needs doing */
};

/* Findings are printed as they come, or gathered as JSON. Start from {0}. */
struct checks {
    struct json_writer *writer; /* NULL for text */
    bool has_problem;
};

/* `remedy` may be NULL. */
void checks_add(struct checks *checks, const char *name, enum check_status status,
                const char *remedy, const char *format, ...) PRINTF_LIKE(5, 6);

/* Tries each way of holding processes for real. */
void check_containment(struct checks *checks);

/* The runner, and what agentenv has left that no live run owns. */
void check_agentenv(struct checks *checks, const struct options *options);
