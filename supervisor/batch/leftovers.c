#include "supervisor/batch/leftovers.h"

#include <errno.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/stream/say.h"
#include "supervisor/batch/machine.h"
#include "teardown/journal/journal.h"
#include "teardown/journal/origin.h"
#include "teardown/release/recovery.h"

struct search {
    const char *state;
    const char *batch;
    struct secrets *secrets;
    struct unchecked *unchecked; /* NULL if it has been said already */
};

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

/* Whether the run was where no sweep from here can look, or in a job that Slurm has since ended. */
static bool is_left_behind(const struct record *header)
{
    enum origin origin = origin_of(header);
    return origin == ORIGIN_OTHER_HOST ||
           (origin == ORIGIN_OTHER_NAMESPACE && getenv("KUBERNETES_SERVICE_HOST")) ||
           !text_equal(record_get(header, "slurm_job"), machine_slurm_job());
}

/* Nothing may be known to remain. On this host a scheduler ends processes, and nothing else. */
static bool has_only_doubts(const struct recovery *recovery, bool is_other_host)
{
    for (size_t i = 0; i < recovery->outcome.resources.count; i++) {
        const struct resource *resource = recovery->outcome.resources.items[i];
        bool is_unseen_process = text_equal(resource->kind, "process") && !resource->id;
        if (resource_is_left(resource) &&
            (resource->state != RESOURCE_UNKNOWN || !(is_other_host || is_unseen_process)))
            return false;
    }
    return true;
}

/* Returns whether the batch goes on although the run is not verified. Its entry stays. */
static bool pass_over(const struct search *search, const char *run, const struct recovery *recovery)
{
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    if (recovery->result != SWEEP_DONE || journal_open(&journal, search->state, run, NULL) < 0)
        return false;
    journal_read(&journal);
    const struct record *header = journal_header(&journal);
    const char *host = record_get(header, "host");
    if (!host || record_get(header, "require_proof") || !is_left_behind(header) ||
        !has_only_doubts(recovery, origin_of(header) == ORIGIN_OTHER_HOST))
        return false;
    if (search->unchecked) {
        say(search->secrets,
            "going on, but the release of the batch's earlier run %s on %s is not verified:%s", run,
            host, buf_text(&recovery->leftovers));
        unchecked_add(search->unchecked, host, run);
    }
    return true;
}

static bool sweep_one(const struct search *search, const char *run)
{
    AUTO_RECOVERY recovery = {0};
    struct sweep sweep = {.occasion = RELEASE_SWEEP,
                          .deadline = clock_after(RELEASE_TIMEOUT),
                          .secrets = search->secrets};
    recovery_run(&recovery, &sweep, search->state, run, clock_after(SECOND));
    if (recovery.result == SWEEP_ALIVE) {
        say(NULL, "waiting for run %s to finish its release", run);
        recovery_run(&recovery, &sweep, search->state, run, sweep.deadline);
    }
    fd_write_all(STDERR_FILENO, recovery.messages.data, recovery.messages.length);
    if (recovery.result == SWEEP_GONE ||
        (recovery.result == SWEEP_DONE && recovery.outcome.verified) ||
        pass_over(search, run, &recovery))
        return true;
    const struct buf *left = &recovery.leftovers;
    const char *why =
        recovery.result == SWEEP_FAILED ? recovery.error.text : "it is still being released";
    say(search->secrets, "the release of the batch's earlier run %s is not verified:%s%s", run,
        left->length ? "" : " ", left->length ? left->data : why);
    return false;
}

static bool sweep_all(struct search *search)
{
    AUTO_TEXTS runs = {0};
    struct error error;
    bool is_clean = state_list(search->state, &runs, &error) == 0;
    if (!is_clean)
        say(search->secrets, "%s", error.text);
    for (size_t i = 0; i < runs.count; i++) {
        const char *run = runs.items[i];
        int is_ours = is_of_batch(search->state, run, search->batch, &error);
        if (is_ours < 0)
            say(search->secrets, "cannot tell whether run %s is the batch's: %s", run, error.text);
        else if (!is_ours)
            drop_if_empty(search->state, run);
        if (is_ours < 0 || (is_ours && !sweep_one(search, run)))
            is_clean = false;
    }
    return is_clean;
}

bool leftovers_sweep(const char *state, const char *batch, struct secrets *secrets)
{
    return sweep_all(&(struct search){.state = state, .batch = batch, .secrets = secrets});
}

bool leftovers_resume(struct folder *folder, struct secrets *secrets)
{
    struct search search = {folder->earlier_state, folder->id, secrets,
                            .unchecked = &folder->unchecked};
    bool may_go_on = sweep_all(&search);
    const char *host = folder->killed_on;
    if (host && !text_equal(host, machine_host()) &&
        !texts_contain(&folder->unchecked.hosts, host)) {
        say(secrets,
            "the batch was killed on %s, and the journal here has none of its runs there (if %s "
            "has a journal of its own, run `custody sweep` there)",
            host, host);
        unchecked_add(&folder->unchecked, host, NULL);
    }
    return may_go_on;
}
