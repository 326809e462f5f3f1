#include "supervisor/run/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "supervisor/run/contain.h"
#include "supervisor/run/streams.h"
#include "teardown/kinds/processes/processes.h"

int launch_give_to_user(const struct run *run, const char *path, struct error *error)
{
    const struct privileges *privileges = &run->privileges;
    if (privileges->changes_user && lchown(path, privileges->user, privileges->group) < 0)
        return error_from_errno(error, "cannot give %s to the --user", path);
    return 0;
}

static int record_holdings(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    int result = tree_become_subreaper(error);
    run->shared->is_tagged = tree_take_tag(run->tree_tag);
    if (result == 0 && !options_apply_inside(options))
        result = processes_record_choices(&run->journal, options->stop_signal,
                                          &options->kept_processes, error);
    return result < 0 ? result : attachments_prepare(run, error);
}

bool launch_prepare(struct run *run)
{
    if (!run->shared->start_failure && record_holdings(run, &run->start_error) < 0)
        run->shared->start_failure = EXIT_USAGE;
    return run->shared->start_failure == 0;
}

void launch_build_environment(const struct run *run, struct texts *environment)
{
    const struct options *options = run->options;
    if (!options->clear_environment)
        environment_inherit(environment);
    if (!options->clear_environment && run->privileges.changes_user) {
        environment_set(environment, "HOME", run->privileges.home ? run->privileges.home : "/");
        environment_set(environment, "USER", run->privileges.name);
        environment_set(environment, "LOGNAME", run->privileges.name);
    }
    attachments_add_defaults(run, environment);
    for (size_t i = 0; i < options->settings.count && !options_apply_inside(options); i++)
        environment_apply(environment, options->settings.items[i]);
    attachments_add_environment(run, environment);
    environment_set(environment, "CUSTODY_RUN", run->journal.run);
    /* It identifies the process that LISTEN_PID names, and readers do without it. */
    environment_set(environment, "LISTEN_PIDFDID", NULL);
}

/* A command that stands where it would have stood without custody. */
static void make_transparent(struct run *run, struct spawn *spawn, enum stream out, enum stream err)
{
    struct terminal *terminal = &run->shared->terminal;
    spawn->keep_ignored = true;
    spawn_place(spawn, run->pumps[run->merges_streams ? err : out].command_end, STDOUT_FILENO);
    spawn_place(spawn, run->pumps[err].command_end, STDERR_FILENO);
    /* A command that a driver runs elsewhere is in another session, and reads the user's terminal
     * directly. Under --tty the driver uses the terminal as a command would. */
    bool is_direct = !spawn->body || run->options->tty || !options_apply_inside(run->options);
    if (is_direct && pty_take_control(&run->pty, terminal) &&
        terminal_is_at(STDIN_FILENO, terminal))
        spawn_place(spawn, run->pty.command_end, STDIN_FILENO);
    if (run->job_is_alone && terminal_prepare_loan(terminal))
        spawn->terminal = terminal_of_commands(terminal);
}

/* Returns the helper's end of its stdin. Only the keeper holds ours, so its death closes it. */
static int make_helper(struct run *run, struct spawn *spawn)
{
    const struct options *options = run->options;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(&run->start_error, "cannot make a pipe");
    run->helper_input = ends[1];
    spawn->kept_only = true;
    spawn->kept = options->kept_fds.items;
    spawn->kept_count = options->kept_fds.count;
    spawn_place(spawn, ends[0], STDIN_FILENO);
    spawn_place(spawn, run->pumps[STREAM_OUT].command_end, STDOUT_FILENO);
    spawn_place(spawn, run->pumps[STREAM_ERR].command_end, STDERR_FILENO);
    spawn_place(spawn, run->pumps[STREAM_HANDSHAKE].command_end, options->handshake_fd);
    return ends[0];
}

static struct spawn plan(const struct run *run, char *const *argv, const struct texts *environment)
{
    return (struct spawn){.argv = argv,
                          .environment = environment,
                          .directory = run->options->backend ? NULL : run->options->directory,
                          .terminal = -1,
                          .cgroup = -1};
}

static int exit_status_of(enum spawn_result result)
{
    return result == SPAWN_STARTED          ? 0
           : result == SPAWN_NOT_FOUND      ? EXIT_NOT_FOUND
           : result == SPAWN_NOT_EXECUTABLE ? EXIT_NOT_EXECUTABLE
                                            : EXIT_USAGE;
}

bool launch_command(struct run *run)
{
    struct shared_state *shared = run->shared;
    AUTO_TEXTS environment = {0};
    launch_build_environment(run, &environment);
    const struct texts *preset = &run->preset_command;
    char *const *argv = preset->count > 0 ? preset->items : run->options->arguments.items;
    struct spawn spawn = plan(run, argv, &environment);
    spawn.stands_in_for = run->front;
    attachments_change_spawn(run, &spawn);
    AUTO_CLOSE int input = -1;
    if (shared->life.has_handshake)
        input = make_helper(run, &spawn);
    else
        make_transparent(run, &spawn, STREAM_OUT, STREAM_ERR);

    shared->start_failure =
        shared->life.has_handshake && input < 0
            ? EXIT_USAGE
            : exit_status_of(contain_start(run, &spawn, &shared->command, &run->start_error));
    for (size_t i = 0; i < STREAM_COUNT; i++)
        fd_close(&run->pumps[i].command_end);
    attachments_spawned(run);
    if (!shared->life.has_exec)
        streams_close_inherited(run, false);
    if (shared->start_failure == 0 && run->reporter->started)
        run->reporter->started(run);
    return shared->start_failure == 0;
}

void launch_adopt(struct run *run, const struct process *process)
{
    struct child *command = &run->shared->command;
    *command = (struct child){.pid = process->pid,
                              .holder = command->holder,
                              .start = process->start,
                              .input = command->input,
                              .is_grandchild = process->parent != getpid()};
    fd_close(&run->grandchild);
    if (command->is_grandchild) {
        run->grandchild = process_watch(process);
        /* It may have gone before it could be watched. */
        kill(getpid(), SIGCHLD);
    }
    processes_record(&run->journal, ROLE_LEADER, process->pid, process->start, NULL);
    contain_describe_tree(run);
}

bool launch_exec(struct run *run)
{
    struct child *exec_command = &run->shared->exec_command;
    AUTO_TEXTS environment = {0};
    launch_build_environment(run, &environment);
    handshake_export(&run->handshake, &environment);
    char *argv[] = {"/bin/sh", "-c", "--", run->options->exec, NULL};
    struct spawn spawn = plan(run, argv, &environment);

    struct error error;
    enum spawn_result result = SPAWN_SETUP_FAILED;
    if (streams_open_exec(run, &error) == 0) {
        make_transparent(run, &spawn, STREAM_EXEC_OUT, STREAM_EXEC_ERR);
        result = contain_start(run, &spawn, exec_command, &error);
    }
    streams_close_inherited(run, false);
    if (result != SPAWN_STARTED) {
        streams_say(run, "--exec: %s", error.text);
        exec_command->exited = true;
        exec_command->status = W_EXITCODE(exit_status_of(result), 0);
    }
    return result == SPAWN_STARTED;
}
