#include "supervisor/batch/leftovers.h"

#include <errno.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/stream/say.h"
#include "teardown/journal/journal.h"
#include "teardown/release/sweep.h"
#include "teardown/resource/summary.h"

/* 1 or 0; or a negative errno if the entry cannot say. */
static int is_of_batch(const char *state, const char *run, const char *batch, struct error *error)
{
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    int result = journal_open(&journal, state, run, error);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    journal_read(&journal);
    if (journal.damaged && !journal_header(&journal))
        return error_set(error, EIO, "its entry cannot be read (`custody forget %s` drops it)",
                         run);
    return text_equal(record_get(journal_header(&journal), "batch"), batch);
}

/* A run that was killed before its first line owns nothing, and does not say whose it was. */
static void drop_if_empty(const char *state, const char *run)
{
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    if (journal_open(&journal, state, run, NULL) == 0 && lseek(journal.fd, 0, SEEK_END) == 0 &&
        journal_claim(&journal, clock_now()) == 0 && lseek(journal.fd, 0, SEEK_END) == 0)
        journal_delete(&journal);
}

static bool sweep_one(const char *state, const char *run, struct secrets *secrets)
{
    AUTO_BUF output = {0};
    AUTO_BUF left = {0};
    AUTO_OUTCOME outcome = {0};
    struct error error = {"it is still being released"};
    struct sweep sweep = {.occasion = RELEASE_SWEEP,
                          .deadline = clock_after(RELEASE_TIMEOUT),
                          .secrets = secrets,
                          .output = &output};
    usec_t tell_at = clock_after(SECOND);
    enum sweep_result result;
    while ((result = sweep_run(&sweep, state, run, &outcome, &error)) == SWEEP_ALIVE &&
           clock_now() < sweep.deadline) {
        if (clock_now() >= tell_at) {
            say(NULL, "waiting for run %s to finish its release", run);
            tell_at = NEVER;
        }
        clock_pause(10 * MILLISECOND);
    }
    fd_write_all(STDERR_FILENO, output.data, output.length);
    if (result == SWEEP_GONE || (result == SWEEP_DONE && outcome.verified))
        return true;
    summary_of_leftovers(&outcome, &left);
    say(secrets, "the release of the batch's earlier run %s is not verified:%s%s", run,
        left.length ? "" : " ", left.length ? left.data : error.text);
    return false;
}

bool leftovers_sweep(const char *state, const char *batch, struct secrets *secrets)
{
    AUTO_TEXTS runs = {0};
    struct error error;
    bool is_clean = state_list(state, &runs, &error) == 0;
    if (!is_clean)
        say(secrets, "%s", error.text);
    for (size_t i = 0; i < runs.count; i++) {
        const char *run = runs.items[i];
        int is_ours = is_of_batch(state, run, batch, &error);
        if (is_ours < 0)
            say(secrets, "cannot tell whether run %s is the batch's: %s", run, error.text);
        else if (!is_ours)
            drop_if_empty(state, run);
        if (is_ours < 0 || (is_ours && !sweep_one(state, run, secrets)))
            is_clean = false;
    }
    return is_clean;
}
