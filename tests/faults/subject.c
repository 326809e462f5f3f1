/* subject exit|hold|boxes WORD: the command under test. It leaves a daemon and litter in its
 * TMPDIR, and prints the secret. `hold` then gives a handshake and waits for its stdin to end;
 * `boxes` first makes two containers. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/faults/scene.h"

#define LIFETIME_SECONDS 300

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        errx(2, "%s is not set", name);
    return value;
}

static void leave_daemon(void)
{
    pid_t child = fork();
    if (child == 0) {
        if (setsid() > 0 && fork() == 0) {
            for (int fd = 0; fd <= STDERR_FILENO; fd++)
                close(fd);
            sleep(LIFETIME_SECONDS);
        }
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void make_container(const char *role, const char *value)
{
    char name[128];
    char label[128];
    char path[PATH_MAX];
    snprintf(name, sizeof name, "%s-%s", setting("BOX"), role);
    snprintf(label, sizeof label, "custody.faults=%s", value);
    if (getenv("FAKE_CONTAINERS")) {
        snprintf(path, sizeof path, "%s/%s", setting("FAKE_CONTAINERS"), name);
        if (dprintf(creat("draft", 0600), "%s\n", label) < 0 || rename("draft", path) < 0)
            err(2, "%s", path);
    } else if (fork() == 0) {
        dup2(creat("id", 0600), STDOUT_FILENO);
        execlp("docker", "docker", "run", "--detach", "--network=none", "--name", name, "--label",
               label, IMAGE, (char *)NULL);
        err(2, "docker");
    }
    wait(NULL);
}

/* A container that the engine is still creating cannot be seen, so TERM waits for that. */
static void make_containers(void)
{
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    make_container("labelled", setting("CUSTODY_RUN"));
    make_container("named", "named");
    sigprocmask(SIG_UNBLOCK, &term, NULL);
}

int main(int argc, char **argv)
{
    char litter[PATH_MAX];
    snprintf(litter, sizeof litter, "%s/litter", setting("TMPDIR"));
    if (argc != 3 || flock(creat(LOCK, 0600), LOCK_EX) < 0 || rename("litter", litter) < 0)
        err(2, "cannot begin");
    leave_daemon();
    dprintf(STDERR_FILENO, "it is " SECRET "\n");
    if (strcmp(argv[1], "exit") == 0) {
        dprintf(STDOUT_FILENO, "and " SECRET);
        return COMMAND_STATUS;
    }
    if (strcmp(argv[1], "boxes") == 0)
        make_containers();
    close(creat(HOLDING, 0600));
    dprintf(STDOUT_FILENO, "{\"box\": \"%s-named\", \"token\": \"" TOKEN "\"}\n", setting("BOX"));
    return getchar() != EOF;
}
