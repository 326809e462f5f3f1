#include "supervisor/run/conclude.h"

#include <errno.h>
#include <sys/wait.h>

#include "bridge/sandbox/runner/runner.h"
#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "supervisor/run/helper_output.h"
#include "supervisor/run/jobs.h"
#include "supervisor/run/metering.h"
#include "supervisor/run/stopping.h"
#include "supervisor/run/streams.h"
#include "teardown/kinds/cleanup_environment.h"
#include "teardown/kinds/processes/processes.h"
#include "teardown/release/release.h"
#include "teardown/resource/receipt.h"
#include "teardown/resource/summary.h"

static bool has_status(const struct child *child)
{
    return child->exited && !child->is_grandchild;
}

static bool exited_clean(const struct run *run)
{
    const struct child *helper = &run->shared->command;
    /* An ordinary server promises nothing by its status. */
    if (attachments_give_handshake(run) && !texts_contain(&run->options->given, "clean-exit"))
        return false;
    return options_have_handshake(run->options) && !run->options->hold && has_status(helper) &&
           WIFEXITED(helper->status) &&
           numbers_contain(&run->options->clean_exits, WEXITSTATUS(helper->status));
}

/* "exited with status 3", to be freed. */
static char *describe_exit(const struct child *child)
{
    if (!child->exited)
        return text_copy("did not end");
    if (!has_status(child))
        return text_copy("ended");
    if (WIFSIGNALED(child->status))
        return text_format("was killed by %s", signal_name(WTERMSIG(child->status)).text);
    return text_format("exited with status %d", WEXITSTATUS(child->status));
}

void conclude_report_early_exit(struct run *run)
{
    AUTO_FREE char *end = describe_exit(&run->shared->command);
    streams_say(run, "the helper %s before it was asked to stop", end);
}

static void explain_silence(struct run *run)
{
    const struct shared_state *shared = run->shared;
    AUTO_FREE char *end = describe_exit(&shared->command);
    AUTO_BUF missing = {0};
    attachments_describe_wait(run, &missing);
    if (shared->life.ending == ENDING_START_FAILED)
        handshake_fail(&run->handshake, HANDSHAKE_NONE, "the helper could not be started");
    else if (shared->life.ending == ENDING_HANDSHAKE && missing.length > 0)
        handshake_fail(&run->handshake, HANDSHAKE_NONE, "it %s before it was ready: %s", end,
                       missing.data);
    else if (missing.length > 0)
        handshake_fail(&run->handshake, HANDSHAKE_NONE,
                       "the start was cancelled (%s) before it was ready: %s",
                       ending_name(shared->life.ending), missing.data);
    else if (shared->life.ending == ENDING_HANDSHAKE)
        handshake_fail(&run->handshake, HANDSHAKE_NONE,
                       "its output ended before any handshake, and it %s", end);
    else
        handshake_fail(&run->handshake, HANDSHAKE_NONE,
                       "the start was cancelled (%s) before any handshake",
                       ending_name(shared->life.ending));
}

static const char *limit_met(const struct shared_state *shared)
{
    if (shared->life.ending == ENDING_LIMIT)
        return limit_names[shared->limit].key;
    return shared->driver.ran_out_of_memory ? limit_names[LIMIT_MEMORY].key : NULL;
}

static char *describe_run(const struct run *run, const struct usage *usage)
{
    const struct shared_state *shared = run->shared;
    AUTO_BUF handshake = {0};
    if (shared->life.has_handshake)
        handshake_describe(&run->handshake, &(struct json_writer){.out = &handshake}, NULL);
    struct run_facts facts = {
        .containment = shared->containment ? containment_names[shared->containment] : NULL,
        .ended_by = ending_name(shared->life.ending),
        .limit = limit_met(shared),
        .error = shared->start_failure && run->start_error.code ? &run->start_error : NULL,
        .wait_status = has_status(&shared->command) ? &shared->command.status : NULL,
        .handshake = handshake.data,
        .tail = run->tail,
        .usage = usage,
    };
    return receipt_facts(&facts, run->secrets);
}

/* A runner stays for as long as a daemon holds its command's output. */
static bool is_leftover(const struct run *run, const struct process *process)
{
    return process->pid != run->shared->exec_command.pid &&
           !(run->options->backend && process->is_fork && text_equal(process->name, RUNNER_NAME));
}

/* What the tree had to signal counts as removed only once it is seen to be gone. */
static void add_ended_processes(const struct run *run, struct outcome *outcome)
{
    const struct tree *tree = &run->tree;
    bool all_gone = tree->ended.count == 0 || tree_is_empty(tree);
    for (size_t i = 0; i < tree->ended.count; i++) {
        const struct process *process = &tree->ended.items[i];
        if (is_leftover(run, process) && (all_gone || process_wait(process, 0)))
            processes_add_resource(&outcome->resources, RESOURCE_REMOVED, process,
                                   &tree->evidence[i]);
    }
    outcome->unlisted_processes = tree->ended_count - tree->ended.count;
}

/* One that was interrupted has not. */
static bool exec_has_failed(const struct shared_state *shared)
{
    if (shared->life.ending == ENDING_TIMEOUT)
        return shared->life.has_exec;
    return shared->life.ending == ENDING_EXIT && shared->exec_command.status != 0;
}

static void report_helper(struct run *run, bool verified)
{
    const struct shared_state *shared = run->shared;
    const struct handshake_state *state = &shared->handshake;
    if (state->status == HANDSHAKE_OK && !shared->life.came_up)
        streams_say(run, "the helper did not come up: its handshake came after the run had ended");
    else if (!shared->life.came_up)
        streams_say(run, "the helper did not come up (%s): %s",
                    handshake_status_name(state->status), state->problem.text);

    if (shared->driver.has_shown_output)
        return;
    if (!shared->life.came_up || shared->life.left_early || !verified)
        helper_output_show(run, false);
    else if (exec_has_failed(shared) && !run->options->quiet)
        helper_output_show(run, true);
}

static void report(struct run *run, const struct outcome *outcome, const struct buf *steps_output)
{
    const struct shared_state *shared = run->shared;
    if (shared->start_failure)
        streams_say(run, "%s", run->start_error.text);
    else if (shared->life.has_handshake)
        report_helper(run, outcome->verified);
    if (shared->life.ending == ENDING_LIMIT && !run->options->quiet)
        streams_say(run, "the run met its --%s limit", limit_names[shared->limit].option);
    if (shared->life.ending == ENDING_TIMEOUT && !run->options->quiet)
        streams_say(run, "the run timed out after %gs", (double)run->timeout / SECOND);
    if (shared->cut_off.text[0])
        streams_say(run,
                    "ended %s while it was still working through the command's output, so "
                    "output may be lost (wait for it in the command, or give it a longer --linger)",
                    shared->cut_off.text);
    streams_show(run, steps_output);

    AUTO_BUF leaks = {0};
    AUTO_BUF names = {0};
    AUTO_BUF leftovers = {0};
    summary_of_leaks(outcome, &leaks);
    summary_of_leftovers(outcome, &leftovers);
    summary_of_first_leaks(outcome, run->secrets, &names);
    if (leaks.length > 0 && !run->options->quiet)
        streams_say(run, "removed %s that the run left behind%s", leaks.data, buf_text(&names));
    if (!outcome->verified)
        streams_say(run, "the release of run %s is not verified:%s", run->journal.run,
                    buf_text(&leftovers));
}

static int status_of(const struct run *run, const struct child *child)
{
    return child->exited ? shell_status(child->status) : 128 + stopping_signal(run);
}

static void collect(void *context)
{
    struct run *run = context;
    if (run->reporter->collect)
        run->reporter->collect(run);
}

char *conclude_run(struct run *run, struct outcome *outcome)
{
    struct shared_state *shared = run->shared;
    struct usage usage = metering_usage(run);
    meter_close(&run->meter);
    run->cpu_look_at = NEVER;
    jobs_return_terminal(run);
    fd_close(&run->helper_input);
    fd_close(&run->grandchild);
    streams_finish(run);
    if (shared->life.has_handshake)
        explain_silence(run);
    if (run->took_over && shared->command.pid == 0) {
        shared->start_failure = EXIT_USAGE;
        error_set(&run->start_error, ECHILD, "the keeper died before the command was started");
    }

    attachments_finish(run);

    AUTO_BUF steps_output = {0};
    struct release_context context = {
        .journal = &run->journal,
        .run = run->journal.run,
        .occasion = RELEASE_LIVE,
        .never_started = shared->command.pid == 0,
        .exited_clean = exited_clean(run),
        .nothing_came_up = exited_clean(run) && shared->handshake.status == HANDSHAKE_ERROR,
        .tree = &run->tree,
        .namespaces = run->namespaces,
        .secrets = run->secrets,
        .output = &steps_output,
        .before_directories = collect,
        .caller = run,
    };
    attachments_add_outcome(run, outcome);
    metering_add_usage_inside(run, &usage);
    add_ended_processes(run, outcome);
    if (run->took_over)
        cleanup_environment_remember(&run->options->settings);
    release_holdings(&context, outcome);
    context.namespaces = NULL;
    private_close(&run->namespaces);

    struct error error;
    bool needs_facts = run->options->receipt || run->reporter->is_remote || !outcome->verified;
    char *facts = needs_facts ? describe_run(run, &usage) : NULL;
    bool written = release_conclude(&context, facts, outcome, &error) == 0;
    struct result result = {
        .start_failure = shared->start_failure,
        .command = status_of(run, &shared->command),
        .exec_command = status_of(run, &shared->exec_command),
        .verified = outcome->verified && written,
        .leak_is_failure = shared->driver.has_leaked ||
                           (run->options->fail_on_leak && outcome_leaks(outcome, NULL) > 0),
        .cut_off = shared->cut_off.text[0] != '\0',
    };
    shared->exit_status = lifecycle_exit_status(&shared->life, &result);
    shared->concluded = true;
    journal_unlock(&run->journal);

    streams_drain_log(run);
    report(run, outcome, &steps_output);
    if (!written)
        streams_say(run, "%s", error.text);
    return facts;
}
