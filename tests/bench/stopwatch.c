/* stopwatch ROUNDS COMMAND... [, COMMAND...]...
 *
 * Times each command from spawn to reap, and prints a line of nanoseconds a round, one column a
 * command. They take turns, so that a drift in the machine's speed reaches them all alike.
 * NAME=VALUE words before a command are its whole environment. */
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_COMMANDS = 16,
    MAX_VARIABLES = 256
};

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long time_once(char **command)
{
    char *variables[MAX_VARIABLES + 1];
    int count = 0;
    for (; command[1] && command[0][0] != '/' && strchr(command[0], '='); command++) {
        if (count == MAX_VARIABLES)
            errx(2, "too many variables");
        variables[count++] = command[0];
    }
    variables[count] = NULL;

    long long began = now();
    pid_t pid;
    errno = posix_spawn(&pid, command[0], NULL, NULL, command, count ? variables : environ);
    if (errno)
        err(1, "%s", command[0]);
    int status;
    if (waitpid(pid, &status, 0) < 0 || status != 0)
        errx(1, "%s failed", command[0]);
    return now() - began;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: stopwatch ROUNDS COMMAND... [, COMMAND...]...");
    char **commands[MAX_COMMANDS] = {argv + 2};
    int count = 1;
    for (int i = 3; i < argc - 1; i++) {
        if (strcmp(argv[i], ",") != 0)
            continue;
        if (count == MAX_COMMANDS)
            errx(2, "too many commands");
        argv[i] = NULL;
        commands[count++] = argv + i + 1;
    }

    long rounds = strtol(argv[1], NULL, 10);
    for (long round = 0; round < rounds; round++) {
        /* The order is shuffled, since a command pays for work that the one before it deferred. */
        long long took[MAX_COMMANDS] = {0};
        for (int left = count; left > 0;) {
            long which = lrand48() % count;
            if (took[which] == 0) {
                took[which] = time_once(commands[which]);
                left--;
            }
        }
        for (int i = 0; i < count; i++)
            printf("%lld%c", took[i], i == count - 1 ? '\n' : ' ');
    }
    return 0;
}
