#include "supervisor/batch/leftovers.h"

#include <errno.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/stream/say.h"
#include "teardown/journal/journal.h"
#include "teardown/release/recovery.h"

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
    AUTO_RECOVERY recovery = {0};
    struct sweep sweep = {
        .occasion = RELEASE_SWEEP, .deadline = clock_after(RELEASE_TIMEOUT), .secrets = secrets};
    recovery_run(&recovery, &sweep, state, run, clock_after(SECOND));
    if (recovery.result == SWEEP_ALIVE) {
        say(NULL, "waiting for run %s to finish its release", run);
        recovery_run(&recovery, &sweep, state, run, sweep.deadline);
    }
    fd_write_all(STDERR_FILENO, recovery.messages.data, recovery.messages.length);
    if (recovery.result == SWEEP_GONE || (recovery.result == SWEEP_DONE && recovery.verified))
        return true;
    const struct buf *left = &recovery.leftovers;
    const char *why =
        recovery.result == SWEEP_FAILED ? recovery.error.text : "it is still being released";
    say(secrets, "the release of the batch's earlier run %s is not verified:%s%s", run,
        left->length ? "" : " ", left->length ? left->data : why);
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
