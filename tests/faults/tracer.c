#include "tests/faults/tracer.h"

#include <err.h>
#include <fnmatch.h>
#include <linux/filter.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/chaos/system.h"

#define LISTENER 3
/* Since Linux 6.6, a caller and its tracer can hand the processor straight to each other. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, __u64)
#define WAKE_AT_ONCE 1UL

static void install_filter(void)
{
    struct sock_filter steps[MAX_CALLS + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    for (size_t i = 0; i < call_count; i++)
        steps[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number,
                                                    call_count - i, 0);
    steps[call_count + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    steps[call_count + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    struct sock_fprog filter = {call_count + 3, steps};
    close(LISTENER);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter) !=
        LISTENER)
        err(2, "seccomp");
}

pid_t tracer_start(struct tracer *tracer, char *const *words, void (*prepare)(void *context),
                   void *context, int *listener)
{
    memset(tracer->processes, 0, sizeof tracer->processes);
    memset(tracer->just_wrote, 0, sizeof tracer->just_wrote);
    pid_t child = fork();
    if (child == 0) {
        prepare(context);
        install_filter();
        /* Sending the descriptor would be a call that waits for it, so the parent takes it. */
        raise(SIGSTOP);
        execv(words[0], words);
        _exit(2);
    }
    if (child < 0 || waitpid(child, NULL, WUNTRACED) != child)
        err(2, "fork");
    int pidfd = (int)syscall(SYS_pidfd_open, child, 0);
    *listener = (int)syscall(SYS_pidfd_getfd, pidfd, LISTENER, 0);
    if (*listener < 0)
        err(2, "cannot take the seccomp listener");
    close(pidfd);
    ioctl(*listener, SET_LISTENER_FLAGS, WAKE_AT_ONCE);
    kill(child, SIGCONT);
    return child;
}

static bool is_custody(pid_t pid)
{
    const char *name = pid > 0 ? strrchr(link_of((unsigned)pid, "exe"), '/') : NULL;
    return name && strstr(name, "custody");
}

bool is_journal_entry(const char *path)
{
    return fnmatch("*/state/*.run", path, 0) == 0;
}

/* One that is exiting loses its program first, and the journal's lock later. */
static bool is_exiting(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return !*link_of((unsigned)pid, "exe") && *peek(path) && !strstr(peek(path), ") Z ");
}

bool tracer_has_custody(const struct tracer *tracer)
{
    bool any = false;
    for (size_t i = 0; i < MAX_PROCESSES && tracer->processes[i]; i++)
        any = any || is_custody(tracer->processes[i]) || is_exiting(tracer->processes[i]);
    return any;
}

void tracer_kill_custody(const struct tracer *tracer)
{
    for (size_t i = 0; i < MAX_PROCESSES; i++)
        if (is_custody(tracer->processes[i]))
            kill(tracer->processes[i], SIGKILL);
}

static size_t number_of(struct tracer *tracer, pid_t pid)
{
    for (size_t i = 0; i < MAX_PROCESSES; i++) {
        if (!tracer->processes[i])
            tracer->processes[i] = pid;
        if (tracer->processes[i] == pid)
            return i;
    }
    errx(2, "custody has more than %d processes", MAX_PROCESSES);
}

static unsigned possible_faults(struct tracer *tracer, size_t process,
                                const struct seccomp_notif *call)
{
    bool writes = is_journal_entry(call_written_file(call));
    unsigned kills = tracer->processes[1] ? KILLS : BIT(KILL_ALL);
    unsigned faults = call_faults(call) | (writes || tracer->just_wrote[process] ? kills : 0);
    tracer->just_wrote[process] = writes;
    return faults;
}

static bool is_due(struct tracer *tracer, size_t process, const struct seccomp_notif *call)
{
    const struct injection *injection = &tracer->injection;
    size_t index = call_index(call->data.nr);
    unsigned faults = possible_faults(tracer, process, call);
    for (int fault = 0; fault < FAULT_COUNT && tracer->census; fault++)
        tracer->census->counts[process][index][fault] += (faults >> fault) & 1;
    if (!(faults & BIT(injection->fault)))
        return false;
    if (tracer->struck)
        return BIT(injection->fault) & LASTING;
    tracer->struck = process == injection->process && index == injection->call &&
                     ++tracer->seen == injection->nth;
    return tracer->struck;
}

/* Returns whether the caller is among the killed. */
static bool kill_victims(const struct tracer *tracer, pid_t caller)
{
    if (tracer->injection.fault == KILL_ALL) {
        tracer_kill_custody(tracer);
        return true;
    }
    pid_t victim = tracer->processes[tracer->injection.fault == KILL_KEEPER];
    if (is_custody(victim))
        kill(victim, SIGKILL);
    return victim == caller;
}

void tracer_answer(struct tracer *tracer, int listener,
                   void (*watch)(void *context, const struct seccomp_notif *call), void *context)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    struct seccomp_notif_resp answer = {.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    pid_t caller = (pid_t)call.pid;
    if (is_custody(caller)) {
        size_t process = number_of(tracer, caller);
        watch(context, &call);
        bool due = tracer->armed && is_due(tracer, process, &call);
        int error = fault_kinds[tracer->injection.fault].error;
        if (due && error)
            answer = (struct seccomp_notif_resp){.id = call.id, .error = -error};
        else if (due && kill_victims(tracer, caller))
            return;
    }
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
