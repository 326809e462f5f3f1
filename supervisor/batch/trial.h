/* What is particular to a run that is a trial of a batch: its logs, and its report. */
#pragma once

#include "helper/base/json_writer.h"
#include "teardown/journal/state.h"
#include "teardown/resource/verdict.h"

struct run;
struct channel;

/* In memory that the slot's two processes share. */
struct trial_sign {
    char run[RUN_ID_LENGTH + 1]; /* of the trial under way; empty once it is reported */
};

struct trial {
    const char *batch;  /* its id, by which a resume finds the run in the journal */
    const char *folder; /* of the results */
    const char *id;
    const char *digest;
    int64_t log_limit;
    bool is_alone; /* its keeper has no front, and goes on to the slot's next trial */
    struct trial_sign *sign;
};

#define LOGS_FOLDER "logs"

/* Sends the streams of the command, or of a helper's --exec command, to the logs. */
int trial_open_logs(struct run *run, bool for_exec, struct error *error);

/* Tells the batch how the trial went. `facts` is from receipt_facts(). */
void trial_report(struct run *run, const char *facts, const struct outcome *outcome);

/* Begins such a report. The rest of its keys go to the writer, and trial_end_report() sends it. */
struct json_writer *trial_begin_report(struct channel *channel, const struct buf *receipt);
void trial_end_report(struct channel *channel, struct trial_sign *sign, bool slot_goes_on);
