/* What is particular to a run that is a trial of a batch: its logs, and its report. */
#pragma once

#include "helper/base/json_writer.h"
#include "helper/stream/log.h"
#include "supervisor/batch/collect.h"
#include "teardown/journal/state.h"
#include "teardown/resource/verdict.h"

struct options;
struct spec;
struct channel;

/* In memory that the slot's two processes share. */
struct trial_sign {
    char run[RUN_ID_LENGTH + 1]; /* of the trial under way; empty once it is reported */
};

struct trial {
    const char *batch;  /* its id, by which a resume finds the run in the journal */
    const char *folder; /* of the results */
    const struct spec *spec;
    const char *digest;
    int64_t log_limit;
    bool is_warmup;
    bool is_alone; /* its keeper has no front, and goes on to the slot's next trial */
    struct trial_sign *sign;
    /* Set by trial_run(). */
    struct log logs[2];    /* stdout and stderr */
    struct tail *tails[2]; /* the same; a stderr that is in the receipt has none here */
    struct collection collection;
    bool slot_goes_on;
};

#define LOGS_FOLDER "logs"

/* Runs the trial, with its output in the logs, and reports on the channel how it went. Returns
 * whether this process may run another. Unless `is_alone`, the process ends with the run. */
bool trial_run(struct trial *trial, const struct options *options, const struct channel *channel);

/* Begins a report. The rest of its keys go to the writer, and trial_end_report() sends it. */
struct json_writer *trial_begin_report(struct channel *channel, const struct buf *receipt);
void trial_end_report(struct channel *channel, struct trial_sign *sign, bool slot_goes_on);
