/* custody stop, and custody forget: the commands that act on one run. */

#include <errno.h>
#include <string.h>

#include "helper/process/process.h"
#include "helper/stream/say.h"
#include "supervisor/cli/commands.h"
#include "supervisor/cli/entries.h"
#include "supervisor/run/keeper_socket.h"
#include "supervisor/run/lifecycle.h"
#include "teardown/journal/origin.h"
#include "teardown/release/inner.h"
#include "teardown/release/sweep.h"
#include "teardown/resource/masking.h"

#define LOOK_INTERVAL (10 * MILLISECOND)
#define SWEEP_TIMEOUT (60 * SECOND)

static bool open_named(const struct options *options, struct journal *journal)
{
    struct error error;
    AUTO_ENTRIES entries = {0};
    if (!entries_select(&entries, &options->arguments))
        return false;
    if (journal_open(journal, entries.directory, entries.runs.items[0], &error) == 0)
        return true;
    say(own_secrets(), "%s", error.text);
    return false;
}

/* If the keeper is dead, the front is releasing already. */
static int ask_to_stop(struct journal *journal, bool *asked, struct error *error)
{
    journal_read(journal);
    const struct record *record = journal_last(journal, "keeper");
    if (record && origin_of(journal_header(journal)) != ORIGIN_HERE)
        return error_set(error, EXDEV,
                         "run %s is on another host or in another PID namespace; stop it there",
                         journal->run);
    struct process keeper = {.pid = (pid_t)record_number(record, "keeper", 0),
                             .start = record_number(record, "keeper_start", -1)};
    *asked = keeper.pid > 0 && process_signal(&keeper, SIGNAL_STOP_RUN) == 0;
    return 0;
}

/* NULL if the release was verified. */
static const char *why_unverified(struct journal *journal)
{
    if (journal_is_alive(journal))
        return "its release is still going on";
    journal_read(journal);
    /* That the entry has gone shows nothing: anyone can delete a file. */
    if (record_number(journal_last(journal, "verified"), "verified", 0))
        return NULL;
    const char *reason = record_get(journal_last(journal, "reason"), "reason");
    return reason ? reason : "its custody was killed before the release";
}

/* NULL if it is gone; else the reason, to be freed. */
static char *remove_kept(const struct journal *journal)
{
    AUTO_BUF output = {0};
    AUTO_OUTCOME outcome = {0};
    struct error error = {.text = "a run is still setting it up"};
    struct sweep sweep = {.occasion = RELEASE_SWEEP,
                          .takes_kept = true,
                          .deadline = clock_after(SWEEP_TIMEOUT),
                          .output = &output};
    signal(SIGPIPE, SIG_IGN);
    enum sweep_result result =
        sweep_run(&sweep, journal->directory, journal->run, &outcome, &error);
    return text_copy(result == SWEEP_DONE || result == SWEEP_GONE ? outcome.reason : error.text);
}

int command_stop(const struct options *options)
{
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    if (!open_named(options, &journal))
        return EXIT_USAGE;
    struct error error;
    bool asked = false;
    usec_t deadline = clock_after(options->timeout);
    while (journal_is_alive(&journal) && clock_now() < deadline) {
        if (!asked && ask_to_stop(&journal, &asked, &error) < 0) {
            say(own_secrets(), "%s", error.text);
            return EXIT_USAGE;
        }
        clock_pause(LOOK_INTERVAL);
    }

    journal_read(&journal);
    bool is_kept = journal_last(&journal, "kept");
    AUTO_FREE char *reason = is_kept ? remove_kept(&journal) : text_copy(why_unverified(&journal));
    if (options->json) {
        AUTO_BUF json = {0};
        struct json_writer writer = {.out = &json};
        json_begin_object(&writer, NULL);
        json_put_text(&writer, "run", journal.run);
        json_put_bool(&writer, "verified", !reason);
        AUTO_FREE char *masked = masked_copy(own_secrets(), reason);
        json_put_text(&writer, "reason", masked);
        json_end_object(&writer);
        print_json(&json);
    }
    if (reason)
        say(own_secrets(), "the release of run %s is not verified: %s%s", journal.run, reason,
            journal_exists(&journal) && !is_kept ? " (custody sweep retries it)" : "");
    return reason ? EXIT_UNVERIFIED : EXIT_SUCCESS;
}

int command_forget(const struct options *options)
{
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    if (!open_named(options, &journal))
        return EXIT_USAGE;
    int result = journal_claim(&journal, clock_after(SWEEP_TIMEOUT));
    if (result == 0) {
        journal_read(&journal);
        inner_report_end(&journal, "it was forgotten before its release was verified");
        result = journal_delete(&journal);
    }
    if (result < 0 && result != -ENOENT) {
        say(own_secrets(), "cannot forget run %s: %s", journal.run,
            result == -EBUSY    ? "it is still running (custody stop ends it)"
            : result == -EAGAIN ? "a sweep is at work on it"
                                : strerror(-result));
        return EXIT_USAGE;
    }
    if (options->json)
        print_line("{\"run\":\"%s\",\"forgotten\":true}", journal.run);
    return EXIT_SUCCESS;
}
