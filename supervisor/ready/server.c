#include "supervisor/ready/server.h"

#include <string.h>

#include "helper/process/activity.h"
#include "supervisor/ready/container_ports.h"
#include "supervisor/ready/log.h"
#include "supervisor/ready/port.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/stopping.h"

#define CONTAINER_INTERVAL (500 * MILLISECOND)
#define MOST_LISTS 3

/* Counted in CPU time, so that a busy machine gives the same answer as an idle one. */
#define FORK_CPU_TIME (100 * MILLISECOND)

static bool works_for_custody(const struct run *run, const struct ready_server *server,
                              const struct process *process)
{
    for (size_t i = 0; i < server->count; i++)
        if (process->group == server->checks[i].group)
            return true;
    return process->group == run->shared->exec_command.pid;
}

static void list_candidates(const struct run *run, const struct ready_server *server,
                            struct processes *candidates)
{
    AUTO_PROCESSES all = {0};
    AUTO_PROCESSES others = {0};
    tree_list(&run->tree, &all);
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        bool is_other =
            works_for_custody(run, server, process) || processes_contain(&others, process->parent);
        processes_add(is_other ? &others : candidates, process);
    }
}

/* The process or its furthest ancestor in the list, in which parents come first; or NULL. */
static const struct process *root_of(const struct processes *all, pid_t pid)
{
    const struct process *root = processes_find(all, pid);
    const struct process *parent = NULL;
    while (root && (parent = processes_find(all, root->parent)) && parent < root)
        root = parent;
    return root;
}

static const struct process *oldest_root(const struct processes *all)
{
    const struct process *oldest = NULL;
    for (size_t i = 0; i < all->count; i++)
        if (!oldest || all->items[i].start < oldest->start)
            oldest = &all->items[i];
    return oldest ? root_of(all, oldest->pid) : NULL;
}

struct ready_check *ready_server_witness(struct ready_server *server)
{
    for (size_t i = 0; i < server->count; i++)
        if (server->checks[i].has_passed && server->checks[i].pid > 0)
            return &server->checks[i];
    return server->found.pid > 0 ? &server->found : NULL;
}

/* The process that a check saw, or else the one that has its socket now. */
static const struct process *root_of_server(const struct processes *all, struct ready_check *check)
{
    if (!processes_contain(all, check->pid))
        ready_find_listener_again(check);
    return root_of(all, check->pid);
}

pid_t ready_server_identify(struct run *run, struct ready_server *server)
{
    const struct child *command = &run->shared->command;
    struct ready_check *witness = ready_server_witness(server);
    if (!witness)
        return child_is_running(command) ? command->pid : 0;
    if (server->has_daemonised) {
        AUTO_PROCESSES all = {0};
        list_candidates(run, server, &all);
        const struct process *root = root_of_server(&all, witness);
        if (root && root->pid != command->pid)
            launch_adopt(run, root);
    }
    return witness->pid;
}

bool ready_server_may_yet_fork(const struct run *run, struct ready_server *server, pid_t pid)
{
    struct process process;
    if (pid != run->shared->command.pid || process_read(pid, &process) < 0 ||
        (!process.is_running && process.alive))
        return false;
    usec_t used = activity_cpu_time(&process);
    if (!server->forks_by_cpu_time)
        server->forks_by_cpu_time = used + FORK_CPU_TIME;
    return used < server->forks_by_cpu_time;
}

void ready_server_note_command(const struct run *run, struct ready_server *server)
{
    static const char *const shells[] = {"sh", "dash", "bash", "ash", "zsh"};
    struct process command;
    if (process_read(run->shared->command.pid, &command) < 0)
        return;
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        server->is_shell = server->is_shell || text_equal(command.name, shells[i]);
}

/* A wrapper has died of the stop signal, without passing it on. */
static const struct process *next_to_stop(struct ready_server *server, const struct processes *all)
{
    struct ready_check *witness = ready_server_witness(server);
    if (!witness)
        return server->is_shell ? oldest_root(all) : NULL;
    const struct process *root = root_of_server(all, witness);
    for (size_t i = 0; i < server->count && !root; i++)
        root = root_of(all, server->checks[i].pid);
    return root;
}

static const struct process *next_to_hold(const struct run *run, struct ready_server *server,
                                          const struct processes *all)
{
    struct ready_check *witness = run->shared->life.came_up ? ready_server_witness(server) : NULL;
    return witness ? root_of_server(all, witness) : oldest_root(all);
}

static bool has_placeholder(const struct texts *selectors)
{
    for (size_t i = 0; i < selectors->count; i++)
        if (strchr(selectors->items[i], '{'))
            return true;
    return false;
}

/* A selector that waits for the handshake matches nothing yet. */
static bool has_left_no_container(const struct run *run)
{
    return !run->shared->life.came_up && !has_placeholder(&run->options->selectors.names) &&
           !has_placeholder(&run->options->selectors.labels) &&
           container_ports_saw_none(run, run->shared->command.ended);
}

/* A command whose output is searched stays with its container, unlike `docker run -d`. */
static bool may_be_in_container(const struct run *run, struct ready_server *server)
{
    const struct options *options = run->options;
    if (ready_server_witness(server) ||
        !(options->docker || options->selectors.names.count || options->selectors.labels.count))
        return false;
    for (size_t i = 0; i < server->count; i++) {
        struct ready_check *check = &server->checks[i];
        if (check->kind == &ready_log_kind || (check->port && !ready_find_listener_again(check)))
            return false;
    }
    return !has_left_no_container(run);
}

/* A list can miss a process that is being handed to a new parent, as a daemon is. */
static bool adopt_next(struct run *run, struct ready_server *server, bool is_stopping)
{
    for (int i = 0; i < MOST_LISTS && !tree_is_empty(&run->tree); i++) {
        AUTO_PROCESSES all = {0};
        list_candidates(run, server, &all);
        const struct process *next =
            is_stopping ? next_to_stop(server, &all) : next_to_hold(run, server, &all);
        if (next) {
            launch_adopt(run, next);
            server->has_daemonised = true;
            server->is_shell = false;
            return true;
        }
    }
    return false;
}

bool ready_server_follow(struct run *run, struct ready_server *server)
{
    struct shared_state *shared = run->shared;
    bool is_stopping = shared->life.phase == PHASE_TERM_HELPER;
    bool was_in_container = server->look_at != 0;
    server->look_at = 0;
    if (shared->life.phase > PHASE_TERM_HELPER || (!is_stopping && shared->command.status != 0))
        return false;
    if (!was_in_container && adopt_next(run, server, is_stopping)) {
        if (is_stopping)
            stopping_signal_helper(run);
        return true;
    }
    if (!is_stopping && may_be_in_container(run, server))
        server->look_at = clock_after(CONTAINER_INTERVAL);
    else if (!is_stopping && was_in_container && shared->life.came_up)
        shared->command.is_grandchild = true;
    return server->look_at != 0;
}

usec_t ready_server_next_look(const struct run *run, const struct ready_server *server)
{
    if (!server->look_at)
        return NEVER;
    return run->shared->life.phase >= PHASE_TERM_HELPER ? 0 : server->look_at;
}
