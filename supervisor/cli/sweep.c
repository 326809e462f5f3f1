/* custody sweep */

#include <signal.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/process.h"
#include "helper/stream/say.h"
#include "supervisor/cli/commands.h"
#include "supervisor/cli/entries.h"
#include "supervisor/run/lifecycle.h"
#include "teardown/release/sweep.h"
#include "teardown/resource/masking.h"
#include "teardown/resource/summary.h"

#define OTHER_SWEEP_TIMEOUT (120 * SECOND)

struct sweeper {
    const struct options *options;
    const char *directory;
    struct json_writer receipts;
    struct texts busy;
    bool failed;
};

static void report(const struct options *options, const char *run, const struct outcome *outcome)
{
    AUTO_BUF leaks = {0};
    AUTO_BUF leftovers = {0};
    summary_of_leaks(outcome, &leaks);
    summary_of_first_leaks(outcome, own_secrets(), &leaks);
    summary_of_leftovers(outcome, &leftovers);
    AUTO_FREE char *removed = masked_copy(own_secrets(), buf_text(&leaks));
    AUTO_FREE char *left = masked_copy(own_secrets(), buf_text(&leftovers));
    if (options->dry_run && !options->json)
        print_line("%s: %s%s", run, outcome->verified ? "nothing is left" : "still has", left);
    if (options->dry_run)
        return;
    if (!options->json && !options->quiet && (outcome->verified || leaks.length))
        print_line("%s: %s%s%s", run, outcome->verified ? "verified" : "not verified",
                   leaks.length ? "; removed " : "", removed);
    if (!outcome->verified)
        say(own_secrets(), "the release of run %s is not verified:%s", run, buf_text(&leftovers));
}

static enum sweep_result sweep_one(struct sweeper *sweeper, const char *run, usec_t deadline)
{
    const struct options *options = sweeper->options;
    AUTO_BUF output = {0};
    AUTO_BUF receipt = {0};
    AUTO_OUTCOME outcome = {0};
    struct error error;
    struct sweep sweep = {
        .occasion = RELEASE_SWEEP,
        .force = options->force,
        .dry_run = options->dry_run,
        .deadline = deadline,
        .output = &output,
        .receipt = options->json ? &receipt : NULL,
    };
    enum sweep_result result = sweep_run(&sweep, sweeper->directory, run, &outcome, &error);
    fd_write_all(STDERR_FILENO, output.data, output.length);
    if (receipt.length > 0) {
        buf_resize(&receipt, receipt.length - 1);
        json_put_raw(&sweeper->receipts, NULL, receipt.data);
    }
    if (result == SWEEP_DONE)
        report(options, run, &outcome);
    else if (result == SWEEP_FAILED)
        say(own_secrets(), "run %s: %s", run, error.text);
    else if (result == SWEEP_ALIVE && options->arguments.count > 0)
        say(own_secrets(), "run %s is running or kept, and was left alone (custody stop ends it)",
            run);
    if (result == SWEEP_FAILED || (result == SWEEP_DONE && !outcome.verified))
        sweeper->failed = true;
    return result;
}

int command_sweep(const struct options *options)
{
    struct error error;
    /* A reader that goes away must not end the sweep. */
    signal(SIGPIPE, SIG_IGN);
    if (options->remote)
        return sweep_remote(options);
    if (options->sandbox.context || options->sandbox.namespace) {
        say(NULL, "--context and --namespace need --remote: the journal knows where its pods are");
        return EXIT_USAGE;
    }
    AUTO_ENTRIES entries = {0};
    if (!entries_select(&entries, &options->arguments))
        return EXIT_USAGE;
    if (process_check_proc(&error) < 0) {
        say(own_secrets(), "%s", error.text);
        return EXIT_USAGE;
    }

    AUTO_BUF json = {0};
    struct sweeper sweeper = {options, entries.directory, .receipts = {.out = &json}};
    json_begin_array(&sweeper.receipts, NULL);
    /* Entries that other sweeps have are put off, so that several sweeps share the work. */
    for (size_t i = 0; i < entries.runs.count; i++)
        if (sweep_one(&sweeper, entries.runs.items[i], 0) == SWEEP_BUSY)
            texts_add(&sweeper.busy, entries.runs.items[i]);
    usec_t deadline = clock_after(OTHER_SWEEP_TIMEOUT);
    for (size_t i = 0; i < sweeper.busy.count; i++) {
        if (sweep_one(&sweeper, sweeper.busy.items[i], deadline) == SWEEP_BUSY) {
            say(own_secrets(), "another sweep is still at work on run %s", sweeper.busy.items[i]);
            sweeper.failed = true;
        }
    }
    texts_free(&sweeper.busy);
    json_end_array(&sweeper.receipts);
    if (options->json)
        print_json(&json);
    return sweeper.failed ? EXIT_UNVERIFIED : EXIT_SUCCESS;
}
