#include "bridge/sandbox/runner/ending.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/process/descendants.h"

#define SEARCH_TIMEOUT (3 * SECOND)

/* The number after `label` in one of a process's files, or -1. */
static int64_t read_number(pid_t pid, const char *name, const char *label)
{
    char text[4096];
    AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);
    const char *line =
        file_peek(AT_FDCWD, path, text, sizeof text) > 0 ? strstr(text, label) : NULL;
    return line ? strtoll(line + strlen(label), NULL, 10) : -1;
}

static bool is_out_of_reach(pid_t pid)
{
    return kill(pid, 0) < 0 && errno == EPERM;
}

/* Root that may change user can signal anybody's process in that user's name. */
static void signal_as_owner(const struct process *process, int signal)
{
    int64_t owner = geteuid() == 0 ? read_number(process->pid, "status", "\nUid:") : -1;
    if (owner < 0 || seteuid((uid_t)owner) < 0)
        return;
    process_signal_and_wake(process, signal);
    if (seteuid(0) < 0)
        _exit(EXIT_FAILURE);
}

void ending_signal_one(pid_t pid, int signal)
{
    struct process process;
    if (kill(pid, signal) < 0 && errno == EPERM && process_read(pid, &process) == 0)
        signal_as_owner(&process, signal);
}

void ending_signal_all(pid_t leader, int signal)
{
    struct tree tree = {.leader = leader};
    AUTO_PROCESSES all = {0};
    AUTO_PROCESSES others = {0};
    tree_list(&tree, &all);
    for (size_t i = 0; i < all.count; i++)
        if (is_out_of_reach(all.items[i].pid))
            processes_add(&others, &all.items[i]);
    if (signal == SIGKILL)
        tree_kill(&tree);
    else
        tree_signal(&tree, signal);
    tree_free(&tree);
    for (size_t i = 0; i < others.count; i++)
        signal_as_owner(&others.items[i], signal);
}

void ending_take_tag(int64_t command_tag)
{
    struct rlimit limit;
    if (command_tag == 0 || getrlimit(RLIMIT_RSS, &limit) < 0)
        return;
    limit.rlim_cur = (rlim_t)command_tag * 1024;
    setrlimit(RLIMIT_RSS, &limit);
}

static int list_tagged(int64_t command_tag, struct processes *tagged)
{
    AUTO_PROCESSES all = {0};
    int result = processes_scan(&all);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].alive &&
            read_number(all.items[i].pid, "limits", "\nMax resident set") == command_tag * 1024)
            processes_add(tagged, &all.items[i]);
    descendants_add(tagged, NULL);
    return result;
}

bool ending_kill_tagged(int64_t command_tag)
{
    for (usec_t deadline = clock_after(SEARCH_TIMEOUT); command_tag && clock_now() < deadline;) {
        AUTO_PROCESSES tagged = {0};
        if (list_tagged(command_tag, &tagged) == 0 && tagged.count == 0)
            return true;
        for (size_t i = 0; i < tagged.count; i++)
            if (process_signal(&tagged.items[i], SIGKILL) == -EPERM)
                signal_as_owner(&tagged.items[i], SIGKILL);
        clock_pause(TREE_KILL_INTERVAL);
    }
    return false;
}
