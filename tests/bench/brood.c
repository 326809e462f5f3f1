/* brood COUNT together|apart: starts that many sleeping children, in its own process group or each
 * in a session of its own. Prints a line when all are there, and exits when its input ends. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_CHILDREN = 10000,
    LIFETIME_SECONDS = 120,
};

static void await_end(int fd)
{
    char byte;
    while (read(fd, &byte, 1) > 0)
        continue;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_CHILDREN)
        errx(2, "usage: brood COUNT together|apart");
    int settled[2];
    if (pipe(settled) < 0)
        err(2, "pipe");
    alarm(LIFETIME_SECONDS);
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (child < 0)
            err(2, "fork");
        if (child > 0)
            continue;
        if (strcmp(argv[2], "apart") == 0)
            setsid();
        close(settled[1]);
        sleep(LIFETIME_SECONDS);
        _exit(0);
    }
    close(settled[1]);
    await_end(settled[0]);
    if (write(STDOUT_FILENO, "\n", 1) < 0)
        err(2, "write");
    await_end(STDIN_FILENO);
    return 0;
}
