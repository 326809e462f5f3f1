/* Running shell lines, to their end or in the background. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/internal.h"

enum {
    MAX_BACKGROUND_JOBS = 256,
    LAST_CHANCE_MS = 3000,
    SPAWN_FAILED = 99,
    /* A worker holds a few dozen descriptors, and a test adds two for each job. */
    DESCRIPTOR_BOUND = 1024,
};

static struct job *background[MAX_BACKGROUND_JOBS];
static size_t background_count;
static bool dropping_root;

void shell_drop_root(bool drop)
{
    dropping_root = drop;
}

static void reset_signals(void)
{
    /* The C library refuses to touch its own two signals, which make leaves ignored. */
    static const unsigned long default_action[8];
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, NSIG / 8);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void become_shell(const char *line, const int streams[3])
{
    setsid();
    reset_signals();
    for (int fd = 0; fd < 3; fd++)
        dup2(streams[fd], fd);
    for (int fd = 3; fd < DESCRIPTOR_BOUND; fd++)
        close(fd);
    if (dropping_root && (setgroups(0, NULL) || setgid(ORDINARY_ID) || setuid(ORDINARY_ID)))
        _exit(SPAWN_FAILED);
    execl("/bin/bash", "bash", "--norc", "-o", "pipefail", "-c", line, (char *)NULL);
    _exit(SPAWN_FAILED);
}

static int open_capture(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    cr_assert(fd >= 0, "cannot create %s: %s", path, strerror(errno));
    return fd;
}

/* `make check` is for a machine that has only the build's packages, and jq is not one of them. */
static void need_jq_for(const char *line)
{
    static bool looked;
    if (looked || !strstr(line, "jq "))
        return;
    looked = true;
    require("jq --version", "needs jq");
}

/* Takes over `input`. */
static struct job *spawn(const char *line, int input)
{
    static unsigned serial;
    need_jq_for(line);
    struct job *job = scratch_new(sizeof *job);
    job->line = line;
    job->input = -1;
    job->out_path = private_path(text("%u.out", ++serial));
    job->err_path = private_path(text("%u.err", serial));

    int streams[3] = {input, open_capture(job->out_path), open_capture(job->err_path)};
    job->pid = fork();
    if (job->pid == 0)
        become_shell(line, streams);
    cr_assert(job->pid > 0, "cannot fork: %s", strerror(errno));
    for (int i = 0; i < 3; i++)
        close(streams[i]);
    job->pidfd = open_pidfd(job->pid);
    return job;
}

static const char *transcript(const struct job *job)
{
    return text("$ %s\n--- stdout\n%s\n--- stderr\n%s", excerpt(job->line),
                excerpt(read_file(job->out_path)), excerpt(read_file(job->err_path)));
}

static struct job *spawn_without_input(const char *line)
{
    return spawn(line, open("/dev/null", O_RDONLY | O_CLOEXEC));
}

struct job *start(const char *format, ...)
{
    FORMATTED(line, format);
    int ends[2];
    cr_assert(background_count < MAX_BACKGROUND_JOBS && pipe2(ends, O_CLOEXEC) == 0);
    struct job *job = spawn(line, ends[0]);
    job->input = ends[1];
    background[background_count++] = job;
    return job;
}

void job_write(struct job *job, const char *input)
{
    size_t length = strlen(input);
    cr_assert(write(job->input, input, length) == (ssize_t)length, "cannot write to\n%s",
              transcript(job));
}

void job_close_input(struct job *job)
{
    if (job->input >= 0)
        close(job->input);
    job->input = -1;
}

bool job_is_running(const struct job *job)
{
    return job->pidfd >= 0 && !ends_by(job->pidfd, 0);
}

void job_signal(struct job *job, int signal)
{
    cr_assert(job_is_running(job), "ended before signal %d:\n%s", signal, transcript(job));
    kill(job->pid, signal);
}

const char *job_first_line(struct job *job)
{
    long deadline = deadline_from_now();
    for (;;) {
        bool running = job_is_running(job);
        const char *out = read_file(job->out_path);
        const char *end = strchr(out, '\n');
        if (end)
            return text("%.*s", (int)(end - out), out);
        cr_assert(running && keep_waiting(deadline), "no line came from\n%s", transcript(job));
    }
}

struct outcome job_wait(struct job *job)
{
    cr_assert(ends_by(job->pidfd, deadline_from_now()), "did not end:\n%s", transcript(job));
    int status = 0;
    cr_assert(waitpid(job->pid, &status, 0) == job->pid);
    close(job->pidfd);
    job->pidfd = -1;
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return (struct outcome){
        .line = job->line,
        .status = signal ? 128 + signal : WEXITSTATUS(status),
        .signal = signal,
        .out = read_file(job->out_path),
        .err = read_file(job->err_path),
    };
}

struct outcome job_exits(struct job *job, int status)
{
    struct outcome outcome = job_wait(job);
    cr_assert(outcome.status == status, "exit status %d, not %d:\n%s", outcome.status, status,
              transcript(job));
    return outcome;
}

struct outcome sh(const char *format, ...)
{
    FORMATTED(line, format);
    return job_wait(spawn_without_input(line));
}

struct outcome exits(int status, const char *format, ...)
{
    FORMATTED(line, format);
    return job_exits(spawn_without_input(line), status);
}

struct outcome ok(const char *format, ...)
{
    FORMATTED(line, format);
    return exits(0, "%s", line);
}

struct outcome ok_as_root(const char *format, ...)
{
    FORMATTED(line, format);
    if (geteuid() != 0)
        skip("needs root");
    bool was_dropping = dropping_root;
    dropping_root = false;
    struct job *job = spawn_without_input(line);
    dropping_root = was_dropping;
    return job_exits(job, 0);
}

const char *output(const char *format, ...)
{
    FORMATTED(line, format);
    const char *out = ok("%s", line).out;
    size_t length = strlen(out);
    while (length > 0 && out[length - 1] == '\n')
        length--;
    return text("%.*s", (int)length, out);
}

void wait_until(const char *format, ...)
{
    FORMATTED(line, format);
    long deadline = deadline_from_now();
    for (;;) {
        struct job *job = spawn_without_input(line);
        if (job_wait(job).status == 0)
            return;
        cr_assert(keep_waiting(deadline), "never came true:\n%s", transcript(job));
    }
}

void shell_end_jobs(void)
{
    for (size_t i = 0; i < background_count; i++) {
        job_close_input(background[i]);
        if (job_is_running(background[i]))
            kill(background[i]->pid, SIGTERM);
    }
    long deadline = now_ms() + LAST_CHANCE_MS;
    for (; background_count > 0; background_count--) {
        const struct job *job = background[background_count - 1];
        if (job->pidfd >= 0)
            ends_by(job->pidfd, deadline);
    }
}
