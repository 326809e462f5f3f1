/* Telling whether a process is alive, waiting with a deadline, and clearing up after a test. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/internal.h"
#include "tests/support/modes.h"

static long patience_ms = 30000;

void set_deadline(int seconds)
{
    patience_ms = seconds * 1000L;
}

long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

long deadline_from_now(void)
{
    return now_ms() + patience_ms;
}

bool keep_waiting(long deadline)
{
    poll(NULL, 0, 5);
    return now_ms() < deadline;
}

bool ends_by(int pidfd, long deadline)
{
    struct pollfd ended = {.fd = pidfd, .events = POLLIN};
    int ready;
    do {
        long left = deadline - now_ms();
        ready = poll(&ended, 1, left > 0 ? (int)left : 0);
    } while (ready < 0 && errno == EINTR);
    return ready > 0;
}

int open_pidfd(pid_t pid)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    cr_assert(pidfd >= 0, "cannot open process %d: %s", pid, strerror(errno));
    return pidfd;
}

/* 0 if there is no such process. */
static pid_t parent_of(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    char stat[512] = "";
    ssize_t length = read(fd, stat, sizeof stat - 1);
    close(fd);
    /* The name may hold anything, so the fields are counted from its last bracket. */
    const char *name_end = length > 0 ? strrchr(stat, ')') : NULL;
    return name_end ? (pid_t)strtol(name_end + strlen(") S "), NULL, 10) : 0;
}

static bool descends_from_test(pid_t pid)
{
    do
        pid = parent_of(pid);
    while (pid > 0 && pid != getpid());
    return pid > 0;
}

struct process process_open(pid_t pid)
{
    struct process process = {.pid = pid, .pidfd = open_pidfd(pid)};
    cr_assert(descends_from_test(pid), "this test did not start process %d", pid);
    cr_assert(process_is_alive(process), "process %d has already ended", pid);
    return process;
}

struct process process_parent(pid_t pid)
{
    return process_open(parent_of(pid));
}

bool process_is_alive(struct process process)
{
    return !ends_by(process.pidfd, 0);
}

void process_signal(struct process process, int signal)
{
    cr_assert(syscall(SYS_pidfd_send_signal, process.pidfd, signal, NULL, 0) == 0,
              "cannot signal process %d: %s", process.pid, strerror(errno));
}

void process_wait_dead(struct process process)
{
    cr_assert(ends_by(process.pidfd, deadline_from_now()), "process %d did not end", process.pid);
}

static bool mark_is_held(const char *mark)
{
    int fd = open(mark, O_RDONLY | O_CLOEXEC);
    cr_assert(fd >= 0, "mark %s never started", mark);
    bool held = flock(fd, LOCK_SH | LOCK_NB) < 0;
    close(fd);
    return held;
}

void assert_alive(const char *mark)
{
    cr_assert(mark_is_held(mark), "mark %s is dead", mark);
}

void assert_dead(const char *mark)
{
    cr_assert(!mark_is_held(mark), "mark %s is alive", mark);
}

pid_t wait_alive(const char *mark)
{
    long deadline = deadline_from_now();
    while (access(mark, F_OK) < 0 && keep_waiting(deadline)) {
    }
    assert_alive(mark);
    return (pid_t)strtol(read_file(mark), NULL, 10);
}

void wait_dead(const char *mark)
{
    long deadline = deadline_from_now();
    while (mark_is_held(mark) && keep_waiting(deadline)) {
    }
    assert_dead(mark);
}

const char *orphan_run(struct job *job, const char *mark)
{
    pid_t command = wait_alive(mark);
    /* The keeper can only write the command down after starting it. */
    wait_until("grep -rq '\"leader\":\"%d\"' \"$CUSTODY_STATE_DIR\"", command);
    kill_both(job);
    assert_alive(mark);
    return output("sed -zn 's/^CUSTODY_RUN=//p' /proc/%d/environ", command);
}

/* A child's pid cannot be reused until it is reaped here, so this never hits a stranger. */
static void kill_children(void)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && parent_of(pid) == getpid())
            kill(pid, SIGKILL);
    }
    closedir(proc);
}

void kill_descendants(void)
{
    long deadline = deadline_from_now();
    do {
        pid_t reaped;
        while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0) {
        }
        if (reaped < 0)
            return;
        kill_children();
    } while (keep_waiting(deadline));
}
