#include "supervisor/batch/pending.h"

#include <signal.h>

#include "supervisor/batch/machine.h"

#define FAILURE_DELAY SECOND
#define PASS_DELAY (250 * MILLISECOND)
#define MOST_BYTES ((size_t)16 << 20)

static bool is_signalled(const struct json *report)
{
    int64_t status = 0;
    json_integer(json_get(report, "status"), &status);
    return status == 128 + SIGTERM || status == 128 + SIGKILL || status == 128 + SIGINT ||
           status == 128 + SIGHUP;
}

/* Slurm can signal a trial's children first, and a script whose child died may exit with anything,
 * even 0. A pass waits less, since each one that is dropped is work done twice. */
static usec_t due_of(const struct json *report)
{
    enum result_outcome outcome = line_outcome(report);
    if (outcome == OUTCOME_FAILED && (is_signalled(report) || machine_slurm_job()))
        return clock_after(FAILURE_DELAY);
    return outcome == OUTCOME_PASSED && machine_slurm_job() ? clock_after(PASS_DELAY) : 0;
}

void pending_add(struct pending *pending, const struct finished *finished, struct json *report)
{
    struct pending_result *result = memory_new(sizeof *result);
    *result = (struct pending_result){NULL, due_of(report), *finished, report, *finished->order};
    result->finished.order = &result->order;
    *(pending->first ? &pending->last->next : &pending->first) = result;
    pending->last = result;
    pending->bytes += report->end;
}

usec_t pending_due(const struct pending *pending)
{
    return pending->first ? pending->first->due : NEVER;
}

bool pending_is_full(const struct pending *pending)
{
    return pending->bytes > MOST_BYTES;
}

void pending_drop_first(struct pending *pending)
{
    struct pending_result *result = pending->first;
    pending->first = result->next;
    pending->bytes -= result->report->end;
    json_free(result->report);
    free(result);
}
