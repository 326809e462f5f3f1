/* A batch's --out: its results, which are also its lock, and what says whose they are. */
#pragma once

#include "supervisor/batch/plan.h"
#include "supervisor/batch/unchecked.h"

#define BATCH_FILE "batch.json"
#define MACHINE_FILE "machine.json"
#define ATTEMPTS_FILE "attempts.jsonl"
#define RUNNING_FILE ".running"
#define DESCRIPTION_LIMIT ((size_t)1 << 20)

/* Start from {.results.fd = -1, .attempts.fd = -1}. */
struct folder {
    char *shown; /* the path as the user gave it */
    char *path;
    mode_t file_mode;
    char *id;
    char *earlier_state; /* the state folder of the batch that is being resumed; or NULL */
    char *killed_on;     /* its host, if it did not end in good order; or NULL */
    struct unchecked unchecked;
    struct results results;
    struct results attempts; /* those that were retried; opened when there is one */
};

/* Makes it or finds it, and locks it. One that has results is refused without --resume. */
int folder_open(struct folder *folder, const struct plan *plan, struct error *error);

/* Writes down the batch and the machine. Before that, the earlier batch's leftovers must be gone.
 */
int folder_describe(const struct folder *folder, const struct plan *plan, struct error *error);

/* Adds a line to the results; or, with `is_retried`, to the attempts that came before one. */
int folder_add(struct folder *folder, const struct buf *line, bool is_retried, struct error *error);

int folder_sync(struct folder *folder, struct error *error);

/* A file is there between these two, by which a resume knows that the batch was killed. */
int folder_mark_running(const struct folder *folder, struct error *error);
void folder_mark_ended(const struct folder *folder);

void folder_close(struct folder *folder);
