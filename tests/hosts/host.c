#include "tests/hosts/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>

enum {
    MAX_SCENARIOS = 64
};

static struct {
    const char *name;
    void (*run)(char **arguments);
} scenarios[MAX_SCENARIOS];
static int scenario_count;

/* A copy of stderr, which some scenarios close. */
static int complaints = STDERR_FILENO;

void offer(const char *name, void (*scenario)(char **arguments))
{
    CHECK(scenario_count < MAX_SCENARIOS);
    scenarios[scenario_count].name = name;
    scenarios[scenario_count++].run = scenario;
}

void fail(const char *file, int line, const char *what)
{
    dprintf(complaints, "%s:%d: failed: %s\n", file, line, what);
    _exit(1);
}

void check_has(const char *file, int line, const char *text, const char *part)
{
    if (!text || !strstr(text, part)) {
        dprintf(complaints, "this text lacks what follows: %s\n", text ? text : "NULL");
        fail(file, line, part);
    }
}

custody_run *start(custody_options *options, const char *const *argv)
{
    custody_run *run;
    if (custody_start(options, argv, &run) < 0)
        fail(__FILE__, __LINE__, custody_error(run));
    custody_options_free(options);
    return run;
}

custody_run *start_until(int stage, custody_options *options, const char *const *argv)
{
    custody_run *run = start(options, argv);
    if (custody_wait(run, stage, FOREVER) < 0)
        fail(__FILE__, __LINE__, custody_error(run));
    return run;
}

custody_run *hold_marks(void)
{
    custody_run *run = start_until(CUSTODY_HANDSHAKE, custody_options_new("helper"), MARKED_HELPER);
    CHECK(is_alive("a") && is_alive("daemon"));
    return run;
}

void finish(custody_run *run)
{
    if (custody_release(run, FOREVER) < 0)
        fail(__FILE__, __LINE__, custody_error(run));
    custody_run_free(run);
}

bool is_alive(const char *mark)
{
    int fd = open(mark, O_RDONLY | O_CLOEXEC);
    CHECK(fd >= 0);
    bool is_locked = flock(fd, LOCK_SH | LOCK_NB) < 0;
    close(fd);
    return is_locked;
}

bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

int count_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory);
    int count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

pid_t only_child(void)
{
    char *rest;
    long pid = strtol(read_all(open("/proc/thread-self/children", O_RDONLY)), &rest, 10);
    CHECK(pid > 0 && strcmp(rest, " ") == 0);
    return (pid_t)pid;
}

const char *read_all(int fd)
{
    static _Thread_local char text[1 << 18];
    CHECK(fd >= 0);
    size_t length = 0;
    for (ssize_t count; (count = read(fd, text + length, sizeof text - 1 - length)) != 0;) {
        CHECK(count > 0);
        length += (size_t)count;
    }
    text[length] = '\0';
    close(fd);
    return text;
}

int main(int argc, char **argv)
{
    complaints = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 30);
    for (int i = 0; argc > 1 && i < scenario_count; i++) {
        if (strcmp(scenarios[i].name, argv[1]) == 0) {
            int descriptors = count_descriptors();
            scenarios[i].run(argv + 2);
            CHECK(!has_children());
            CHECK(count_descriptors() == descriptors);
            return 0;
        }
    }
    fail(__FILE__, __LINE__, "there is no such scenario");
}
