#include "supervisor/run/conclude.h"

#include <errno.h>
#include <sys/wait.h>

#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "supervisor/attach/docker.h"
#include "supervisor/protocol/events.h"
#include "supervisor/run/jobs.h"
#include "supervisor/run/metering.h"
#include "supervisor/run/stopping.h"
#include "supervisor/run/streams.h"
#include "supervisor/sandbox/sandboxing.h"
#include "teardown/kinds/cleanup_environment.h"
#include "teardown/kinds/processes/processes.h"
#include "teardown/release/release.h"
#include "teardown/resource/receipt.h"
#include "teardown/resource/summary.h"

static bool exited_clean(const struct run *run)
{
    const struct child *helper = &run->progress->command;
    return options_have_handshake(run->options) && !run->options->hold && helper->exited &&
           WIFEXITED(helper->status) &&
           numbers_contain(&run->options->clean_exits, WEXITSTATUS(helper->status));
}

/* "exited with status 3", to be freed. */
static char *describe_exit(const struct child *child)
{
    if (!child->exited)
        return text_copy("did not end");
    if (WIFSIGNALED(child->status))
        return text_format("was killed by %s", signal_name(WTERMSIG(child->status)).text);
    return text_format("exited with status %d", WEXITSTATUS(child->status));
}

static void explain_silence(struct run *run)
{
    const struct progress *progress = run->progress;
    AUTO_FREE char *end = describe_exit(&progress->command);
    if (progress->life.ending == ENDING_START_FAILED)
        handshake_fail(&run->handshake, HANDSHAKE_NONE, "the helper could not be started");
    else if (progress->life.ending == ENDING_HANDSHAKE)
        handshake_fail(&run->handshake, HANDSHAKE_NONE,
                       "its output ended before any handshake, and it %s", end);
    else
        handshake_fail(&run->handshake, HANDSHAKE_NONE,
                       "the start was cancelled (%s) before any handshake",
                       ending_name(progress->life.ending));
}

static const char *limit_met(const struct progress *progress)
{
    if (progress->life.ending == ENDING_LIMIT)
        return resource_names[progress->limit].key;
    return progress->driver.ran_out_of_memory ? resource_names[RESOURCE_MEMORY].key : NULL;
}

static char *tell_story(const struct run *run, const struct usage *usage)
{
    const struct progress *progress = run->progress;
    AUTO_BUF handshake = {0};
    if (progress->life.has_handshake)
        handshake_describe(&run->handshake, &(struct json_writer){.out = &handshake}, NULL);
    struct story story = {
        .containment = progress->containment ? containment_names[progress->containment] : NULL,
        .ended_by = ending_name(progress->life.ending),
        .limit = limit_met(progress),
        .wait_status = progress->command.exited ? &progress->command.status : NULL,
        .handshake = handshake.data,
        .tail = run->tail,
        .usage = usage,
    };
    return receipt_story(&story, run->secrets);
}

/* What the tree had to signal counts as removed only once it is seen to be gone. */
static void add_ended_processes(const struct run *run, struct outcome *outcome)
{
    const struct tree *tree = &run->tree;
    bool all_gone = tree->ended.count == 0 || tree_is_empty(tree);
    for (size_t i = 0; i < tree->ended.count; i++) {
        const struct process *process = &tree->ended.items[i];
        if (process->pid != run->progress->guest.pid && (all_gone || process_wait(process, 0)))
            processes_add_thing(&outcome->things, THING_REMOVED, process, &tree->evidence[i]);
    }
    outcome->unlisted_processes = tree->ended_count - tree->ended.count;
}

static void report_helper(struct run *run, bool verified)
{
    const struct progress *progress = run->progress;
    const struct handshake_state *state = &progress->handshake;
    AUTO_FREE char *end = describe_exit(&progress->command);
    if (state->status == HANDSHAKE_OK && !progress->life.came_up)
        streams_say(run, "the helper did not come up: its handshake came after the run had ended");
    else if (!progress->life.came_up)
        streams_say(run, "the helper did not come up (%s): %s",
                    handshake_status_name(state->status), state->problem.text);
    else if (progress->life.left_early)
        streams_say(run, "the helper %s before it was asked to stop", end);
    else if (verified)
        return;

    AUTO_BUF tail = {0};
    tail_render(run->tail, run->secrets, &tail);
    if (tail.length > 0)
        streams_say(run, "the end of the helper's stderr:");
    streams_show(run, &tail);
}

static void report(struct run *run, const struct outcome *outcome, const struct buf *steps_output)
{
    const struct progress *progress = run->progress;
    if (progress->start_failure)
        streams_say(run, "%s", run->start_error.text);
    else if (progress->life.has_handshake)
        report_helper(run, outcome->verified);
    if (progress->life.ending == ENDING_LIMIT && !run->options->quiet)
        streams_say(run, "the run met its --%s limit", resource_names[progress->limit].option);
    if (progress->life.ending == ENDING_TIMEOUT && !run->options->quiet)
        streams_say(run, "the run timed out after %gs", (double)run->timeout / SECOND);
    if (progress->cut_off.text[0])
        streams_say(run,
                    "ended %s while it was still working through the command's output, so "
                    "output may be lost (wait for it in the command, or give it a longer --linger)",
                    progress->cut_off.text);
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

char *conclude_run(struct run *run, struct outcome *outcome)
{
    struct progress *progress = run->progress;
    struct usage usage = metering_usage(run);
    meter_close(&run->meter);
    run->cpu_look_at = NEVER;
    jobs_return_terminal(run);
    fd_close(&run->helper_input);
    streams_finish(run);
    if (progress->life.has_handshake)
        explain_silence(run);
    if (run->took_over && progress->command.pid == 0) {
        progress->start_failure = EXIT_USAGE;
        error_set(&run->start_error, ECHILD, "the keeper died before the command was started");
    }

    relaying_finish(run);

    AUTO_BUF steps_output = {0};
    struct release_context context = {
        .journal = &run->journal,
        .run = run->journal.run,
        .occasion = RELEASE_LIVE,
        .never_started = progress->command.pid == 0,
        .exited_clean = exited_clean(run),
        .nothing_came_up = exited_clean(run) && progress->handshake.status == HANDSHAKE_ERROR,
        .tree = &run->tree,
        .secrets = run->secrets,
        .output = &steps_output,
    };
    sandboxing_finish(run, outcome);
    add_ended_processes(run, outcome);
    if (run->took_over)
        cleanup_environment_remember(&run->options->settings);
    release_holdings(&context, outcome);

    struct error error;
    bool needs_story = run->options->receipt || run_is_served(run) || !outcome->verified;
    char *story = needs_story ? tell_story(run, &usage) : NULL;
    bool written = release_conclude(&context, story, outcome, &error) == 0;
    struct result result = {
        .start_failure = progress->start_failure,
        .command = status_of(run, &progress->command),
        .guest = status_of(run, &progress->guest),
        .verified = outcome->verified && written,
        .leak_is_failure = run->options->fail_on_leak && outcome_leaks(outcome, NULL) > 0,
        .cut_off = progress->cut_off.text[0] != '\0',
    };
    progress->exit_status = lifecycle_exit_status(&progress->life, &result);
    progress->concluded = true;
    journal_unlock(&run->journal);

    report(run, outcome, &steps_output);
    if (!written)
        streams_say(run, "%s", error.text);
    return story;
}
