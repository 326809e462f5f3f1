#include "helper/process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/units.h"

#define FLAG_EXITING 0x4
#define FLAG_FORKED 0x40
#define ARGV_LIMIT 4096
#define PROC_FILE_LIMIT ((size_t)64 << 20)

/* Columns of /proc/PID/stat, counted from 1. */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_FOREGROUND = 8,
    STAT_FLAGS = 9,
    STAT_CHILDREN_USER = 16,
    STAT_CHILDREN_SYSTEM = 17,
    STAT_THREADS = 20,
    STAT_START = 22,
};

int process_check_proc(struct error *error)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) > 0 &&
        strcmp(self, number_text(getpid()).text) == 0)
        return 0;
    return error_set(error, ENOENT,
                     "/proc is missing or shows another PID namespace, so processes cannot be told "
                     "apart (mount -t proc proc /proc)");
}

/* The name may hold anything, brackets and newlines too, so it ends at the last bracket. */
static int parse_stat(pid_t pid, const char *text, struct process *process)
{
    const char *name = strchr(text, '(');
    const char *column = strrchr(text, ')');
    if (!name || !column || column[1] != ' ')
        return -ESRCH;
    *process = (struct process){.pid = pid};
    size_t length = (size_t)(column - ++name);
    memcpy(process->name, name, length < sizeof process->name ? length : sizeof process->name - 1);

    char state = column[2];
    unsigned long flags = 0;
    for (int number = STAT_STATE; number <= STAT_START; number++) {
        column = strchr(column + 1, ' ');
        if (!column)
            return -EIO;
        if (number == STAT_PARENT)
            process->parent = (pid_t)strtol(column, NULL, 10);
        else if (number == STAT_GROUP)
            process->group = (pid_t)strtol(column, NULL, 10);
        else if (number == STAT_FOREGROUND)
            process->foreground = (pid_t)strtol(column, NULL, 10);
        else if (number == STAT_FLAGS)
            flags = strtoul(column, NULL, 10);
        else if (number == STAT_CHILDREN_USER || number == STAT_CHILDREN_SYSTEM)
            process->children_ticks += strtoll(column, NULL, 10);
        else if (number == STAT_THREADS)
            process->threads = (int)strtol(column, NULL, 10);
    }
    process->start = strtoll(column, NULL, 10);
    process->exiting = flags & FLAG_EXITING;
    process->is_fork = flags & FLAG_FORKED;
    process->is_running = state == 'R' || state == 'D';
    process->alive = (state != 'Z' && state != 'X') || process->threads > 1;
    return 0;
}

int process_read(pid_t pid, struct process *process)
{
    char path[32];
    char text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    ssize_t length = file_peek(AT_FDCWD, path, text, sizeof text);
    if (length == -ENOENT) /* A /proc mounted with hidepid denies other users' processes. */
        return pid > 0 && kill(pid, 0) < 0 && errno == EPERM ? -EACCES : -ESRCH;
    return length < 0 ? (int)length : parse_stat(pid, text, process);
}

bool process_is_out_of_sight(int failure)
{
    return failure == -ESRCH || failure == -EACCES || failure == -EPERM;
}

int process_find(pid_t pid, int64_t start, struct process *process)
{
    struct process found = {0};
    int result = process_read(pid, &found);
    if (result == 0 && found.start != start)
        return -ESRCH;
    if (result == 0)
        *process = found;
    return result;
}

int64_t process_clock(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_BOOTTIME, &now);
    long rate = sysconf(_SC_CLK_TCK);
    return now.tv_sec * rate + now.tv_nsec / (1000000000 / rate);
}

int64_t process_start_of_child(pid_t pid, int64_t before)
{
    struct process process = {.start = before};
    int result = process_clock() == before ? 0 : process_read(pid, &process);
    return result < 0 ? result : process.start;
}

uint64_t process_serial(int pidfd)
{
    struct stat status;
    return fstat(pidfd, &status) == 0 ? status.st_ino : 0;
}

int process_watch(const struct process *process)
{
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
    if (pidfd < 0)
        return -errno;
    if (process->serial)
        return process_serial(pidfd) == process->serial ? fd_take(&pidfd) : -ESRCH;
    /* Checked after opening, so that the descriptor is known to mean the same process. */
    struct process now;
    int result = process_find(process->pid, process->start, &now);
    return result < 0 ? result : fd_take(&pidfd);
}

/* `pidfd` is what process_watch() gave. */
static int send_through(int pidfd, const struct process *process, int signal)
{
    if (pidfd == -ESRCH)
        return -ESRCH;
    if (pidfd >= 0 && syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0) == 0)
        return 0;
    if (process->serial)
        return pidfd < 0 ? pidfd : -errno;
    /* Without pidfds, the pid could be reused only between these two calls. */
    struct process now;
    int result = process_find(process->pid, process->start, &now);
    if (result == 0 && kill(process->pid, signal) < 0)
        return -errno;
    return result;
}

int process_signal(const struct process *process, int signal)
{
    AUTO_CLOSE int pidfd = process_watch(process);
    return send_through(pidfd, process, signal);
}

int process_signal_and_wake(const struct process *process, int signal)
{
    AUTO_CLOSE int pidfd = process_watch(process);
    int result = send_through(pidfd, process, signal);
    if (result == 0)
        send_through(pidfd, process, SIGCONT);
    return result;
}

static bool has_ended(const struct process *process)
{
    struct process now = {0};
    int result = process_find(process->pid, process->start, &now);
    return result == -ESRCH || (result == 0 && !now.alive);
}

bool process_wait(const struct process *process, usec_t deadline)
{
    AUTO_CLOSE int pidfd = process_watch(process);
    if (pidfd >= 0)
        fd_wait(pidfd, POLLIN, deadline);
    while (!has_ended(process)) {
        if (clock_now() >= deadline)
            return false;
        clock_pause(5 * MILLISECOND);
    }
    return true;
}

struct task_files {
    int tasks;
    const char *name;
    bool first_only;
    struct buf text;
};

static void read_task_file(int task, void *context)
{
    struct task_files *files = context;
    char path[48];
    snprintf(path, sizeof path, "%d/%s", task, files->name);
    if (!files->first_only || files->text.length == 0)
        file_read(files->tasks, path, PROC_FILE_LIMIT, &files->text);
}

/* Reads the file of that name from each of the process's threads. */
static int read_task_files(const struct process *process, struct task_files *files)
{
    char path[64];
    if (process->threads <= 1) {
        snprintf(path, sizeof path, "/proc/%d/task/%d/%s", process->pid, process->pid, files->name);
        return file_read(AT_FDCWD, path, PROC_FILE_LIMIT, &files->text);
    }
    snprintf(path, sizeof path, "/proc/%d/task", process->pid);
    AUTO_CLOSE int tasks = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    files->tasks = tasks;
    return tasks < 0 ? -errno : fd_each_number(tasks, read_task_file, files);
}

void process_read_setting(const struct process *process, const char *prefix, struct texts *values)
{
    struct task_files files = {.name = "environ", .first_only = true};
    read_task_files(process, &files);
    for (size_t at = 0; at < files.text.length; at += strlen(files.text.data + at) + 1) {
        const char *value = text_after(files.text.data + at, prefix);
        if (value)
            texts_add(values, value);
    }
    buf_free(&files.text);
}

void process_read_argv(pid_t pid, struct texts *argv)
{
    char path[32];
    char words[ARGV_LIMIT + 1];
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    ssize_t length = file_peek(AT_FDCWD, path, words, sizeof words);
    /* The word that the limit cuts is dropped, since it could be part of a secret. */
    if (length == ARGV_LIMIT)
        while (length > 0 && words[length - 1])
            length--;
    /* A program that rewrites its title pads it with NULs. */
    while (length > 0 && !words[length - 1])
        length--;
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(words + at) + 1)
        texts_add(argv, words + at);
}

/* It has 60 random bits, and is below any hard limit that tree_choose_tag() gives. */
uint64_t process_tag_of_run(const char *run)
{
    return text_hash(TEXT_HASH_START, run) >> 4 | 1;
}

void process_take_tag(uint64_t tag)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_LOCKS, &limit) == 0)
        setrlimit(RLIMIT_LOCKS, &(struct rlimit){tag, limit.rlim_max});
}

/* prlimit() would be refused for another user's process, whereas anyone may read this file. */
int process_read_lock_limit(pid_t pid, struct rlimit *limit)
{
    static const char name[] = "Max file locks";
    char path[32];
    char limits[2048];
    snprintf(path, sizeof path, "/proc/%d/limits", pid);
    ssize_t length = file_peek(AT_FDCWD, path, limits, sizeof limits);
    const char *row = strstr(limits, name);
    if (!row)
        return length < 0 ? (int)length : -EIO;
    const char *soft = row + strlen(name);
    soft += strspn(soft, " ");
    *limit =
        (struct rlimit){strtoull(soft, NULL, 10), strtoull(soft + strcspn(soft, " "), NULL, 10)};
    return 0;
}

uint64_t process_read_tag(pid_t pid)
{
    struct rlimit limit = {0};
    process_read_lock_limit(pid, &limit);
    return limit.rlim_cur;
}

void process_name_as_custody(void)
{
    prctl(PR_SET_NAME, "custody");
}

int process_each_child(const struct process *parent, void (*visit)(int pid, void *context),
                       void *context)
{
    struct task_files files = {.name = "children"};
    int result = read_task_files(parent, &files);
    char *end = NULL;
    for (const char *at = buf_text(&files.text);; at = end) {
        long pid = strtol(at, &end, 10);
        if (pid <= 0)
            break;
        visit((int)pid, context);
    }
    buf_free(&files.text);
    return result;
}

void processes_free(struct processes *processes)
{
    free(processes->items);
    hash_index_free(&processes->index);
    *processes = (struct processes){0};
}

static uint64_t hash_of(pid_t pid)
{
    return (uint64_t)pid * 0x9E3779B97F4A7C15U;
}

void processes_add(struct processes *processes, const struct process *process)
{
    if (!processes_contain(processes, process->pid))
        hash_index_add(&processes->index, hash_of(process->pid), processes->count);
    processes->items = memory_grow(processes->items, processes->count, sizeof *process);
    processes->items[processes->count++] = *process;
}

const struct process *processes_find(const struct processes *processes, pid_t pid)
{
    for (struct hash_search search = {.hash = hash_of(pid)};
         hash_index_next(&processes->index, &search);)
        if (processes->items[search.position].pid == pid)
            return &processes->items[search.position];
    return NULL;
}

bool processes_contain(const struct processes *processes, pid_t pid)
{
    return processes_find(processes, pid) != NULL;
}

struct gathering {
    struct processes *processes;
    int failure;
};

static void gather(int pid, void *context)
{
    struct gathering *gathering = context;
    struct process process = {0};
    int result = process_read(pid, &process);
    if (result == 0)
        processes_add(gathering->processes, &process);
    else if (!process_is_out_of_sight(result))
        gathering->failure = result;
}

int processes_scan(struct processes *processes)
{
    AUTO_CLOSE int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct gathering gathering = {.processes = processes};
    int result = proc < 0 ? -errno : fd_each_number(proc, gather, &gathering);
    return result < 0 ? result : gathering.failure;
}
