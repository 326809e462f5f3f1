#include "tests/chaos/system.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void sleep_until(int64_t moment_us)
{
    struct timespec moment = {moment_us / 1000000, moment_us % 1000000 * 1000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &moment, NULL);
}

const char *peek(const char *path)
{
    static char text[1 << 16];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    text[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        close(fd);
    return text;
}

bool exists(const char *pattern)
{
    glob_t found = {0};
    bool any = glob(pattern, 0, NULL, &found) == 0;
    globfree(&found);
    return any;
}

bool is_locked(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool locked = flock(fd, LOCK_SH | LOCK_NB) < 0;
    close(fd);
    return locked;
}

int shell(const char *format, ...)
{
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/sh", "sh", "-c", line, (char *)NULL);
        _exit(127);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)
               ? WEXITSTATUS(status)
               : -1;
}

void become_ordinary_user(void)
{
    if (setgroups(0, NULL) < 0 || setgid(ORDINARY_ID) < 0 || setuid(ORDINARY_ID) < 0)
        err(2, "cannot become an ordinary user");
}

size_t children_of(pid_t parent, pid_t *children, size_t capacity)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent, parent);
    size_t count = 0;
    char *end = NULL;
    /* A number with no space after it was cut short. */
    for (const char *at = peek(path); count < capacity; at = end) {
        children[count] = (pid_t)strtol(at, &end, 10);
        if (children[count] <= 0 || *end != ' ')
            break;
        count++;
    }
    return count;
}

void kill_descendants(void)
{
    for (int64_t deadline = now_us() + 30000000; now_us() < deadline; usleep(100)) {
        pid_t children[1024];
        for (size_t i = children_of(getpid(), children, 1024); i > 0; i--)
            kill(children[i - 1], SIGKILL);
        pid_t reaped = 1;
        while (reaped > 0)
            reaped = waitpid(-1, NULL, WNOHANG);
        if (reaped < 0)
            return;
    }
}
