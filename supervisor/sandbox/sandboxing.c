#include "supervisor/sandbox/sandboxing.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/http/curl.h"
#include "helper/base/fd.h"
#include "helper/base/socket.h"
#include "supervisor/sandbox/copies.h"
#include "supervisor/sandbox/copy_client.h"
#include "supervisor/sandbox/driver.h"
#include "supervisor/sandbox/exec_client.h"
#include "supervisor/sandbox/settings.h"
#include "teardown/kinds/directory.h"

/* A shared sandbox outlasts the run, so the shell that starts it must not be below the front. */
static int sandboxing_look_ahead(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    if (!options->reuse || !options->backend->shares_here)
        return 0;
    if (options->containment == CONTAIN_PIDNS)
        return error_set(error, ENOTSUP, "the %s backend cannot --reuse under --contain pidns",
                         options->backend_name);
    return detached_shell_start(&sandboxing_of(run)->detached_shell, error);
}

/* The folder stays custody's, so that a --user can neither reach the socket nor replace it. */
static int make_work_folder(struct run *run, struct error *error)
{
    const struct privileges *privileges = &run->privileges;
    AUTO_FREE char *work = text_format("%s/" WORK_FOLDER, sandboxing_of(run)->folder);
    if (directory_make(work, error) < 0)
        return -1;
    if (privileges->changes_user && (lchown(work, privileges->user, privileges->group) < 0 ||
                                     chmod(sandboxing_of(run)->folder, 0711) < 0))
        return error_from_errno(error, "cannot give %s to the --user", work);
    return 0;
}

static int sandboxing_prepare(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    struct sandboxing *sandboxing = sandboxing_of(run);
    if (options->backend->speaks_http && libcurl_load(error) < 0)
        return -ELIBACC;
    if (!options->hold && !options->backend->uses_folder)
        return 0;
    sandboxing->folder = directory_path_for_sockets(run->journal.run, "sandbox");
    if (directory_create(&run->journal, sandboxing->folder, error) < 0 ||
        make_work_folder(run, error) < 0)
        return -1;
    if (!options->hold)
        return 0;
    AUTO_FREE char *path = text_format("%s/exec.sock", sandboxing->folder);
    AUTO_RECORD record = {0};
    record_add(&record, "exec_socket", path);
    if (options->exec_timeout != NEVER)
        record_add_number(&record, "exec_timeout", options->exec_timeout);
    sandboxing->socket = socket_listen(path, error);
    if (sandboxing->socket < 0)
        return sandboxing->socket;
    return journal_append(&run->journal, &record, JOURNAL_VOLATILE, error);
}

static void sandboxing_plan(struct run *run, struct spawn *spawn)
{
    const struct options *options = run->options;
    /* A hold's own stderr goes to the tail, where nobody would see a pull's progress. */
    if (options->backend && !options->quiet && !run->reporter->is_remote)
        sandboxing_of(run)->progress_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    spawn->directory = NULL;
    spawn->body = options->backend                 ? driver_main
                  : options->command == COMMAND_CP ? copy_client_main
                                                   : exec_client_main;
    spawn->body_context = run;
}

static void sandboxing_close_inherited(struct run *run)
{
    fd_close(&sandboxing_of(run)->progress_fd);
    fd_close(&sandboxing_of(run)->prepare_fd);
    if (run->options->backend)
        fd_close(&sandboxing_of(run)->socket);
}

static void take_failure(struct run *run)
{
    run->shared->start_failure = EXIT_USAGE;
    run->start_error = run->shared->driver.problem;
}

static enum event sandboxing_explain_exit(struct run *run)
{
    struct shared_state *shared = run->shared;
    if (shared->life.ending != ENDING_NONE)
        return EVENT_COUNT;
    if (shared->driver.failed) {
        take_failure(run);
        return EVENT_START_FAILED;
    }
    return shared->driver.went_idle ? EVENT_STOP : EVENT_COUNT;
}

static void sandboxing_finish(struct run *run, struct outcome *outcome)
{
    struct shared_state *shared = run->shared;
    if ((run->options->command & COMMANDS_IN_A_HOLD) && shared->command.pid > 0)
        exec_client_finish(run, outcome);
    /* A hold's --exec can hear of a loss, and exit, before the keeper does. */
    if (shared->life.ending == ENDING_EXIT && driver_has_lost_sandbox(&shared->driver)) {
        shared->life.ending = ENDING_SANDBOX_LOST;
        take_failure(run);
    }
    copies_conclude(run);
    /* The driver may have been killed while it was only tidying up. */
    if (shared->driver.finished && shared->command.exited && WIFSIGNALED(shared->command.status))
        shared->command.status = W_EXITCODE(shared->driver.status, 0);
}

static void *new_state(void)
{
    struct sandboxing *sandboxing = memory_new(sizeof *sandboxing);
    *sandboxing = (struct sandboxing){.socket = -1, .progress_fd = -1, .prepare_fd = -1};
    return sandboxing;
}

static void free_state(void *state)
{
    struct sandboxing *sandboxing = state;
    fd_close(&sandboxing->prepare_fd);
    free(sandboxing->folder);
    free(sandboxing);
}

static bool is_sandbox(const struct options *options)
{
    return options->command == COMMAND_SANDBOX;
}

static bool is_exec(const struct options *options)
{
    return options->command & COMMANDS_IN_A_HOLD;
}

const struct attachment sandbox_attachment = {
    .applies = is_sandbox,
    .holds_resources = true,
    .complete_options = sandbox_complete_options,
    .new_state = new_state,
    .free_state = free_state,
    .check = sandboxing_look_ahead,
    .prepare = sandboxing_prepare,
    .change_spawn = sandboxing_plan,
    .spawned = sandboxing_close_inherited,
    .explain_exit = sandboxing_explain_exit,
    .add_outcome = sandboxing_finish,
};

const struct attachment exec_attachment = {
    .applies = is_exec,
    .complete_options = sandbox_complete_options,
    .new_state = new_state,
    .free_state = free_state,
    .add_secrets = exec_client_connect,
    .prepare = exec_client_prepare,
    .change_spawn = sandboxing_plan,
    .spawned = sandboxing_close_inherited,
    .explain_exit = sandboxing_explain_exit,
    .add_outcome = sandboxing_finish,
};
