#include "tests/chaos/stage.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/chaos/system.h"

#define DESCRIPTOR_BOUND 64

static void must(bool succeeded, const char *what)
{
    if (!succeeded)
        err(2, "%s", what);
}

static pid_t must_fork(void)
{
    pid_t child = fork();
    must(child >= 0, "fork");
    return child;
}

/* A canary answers one byte and exits. One that was signalled cannot. */
static void start_canary(int line)
{
    if (must_fork() > 0)
        return;
    setsid();
    dup2(line, STDIN_FILENO);
    for (int fd = STDOUT_FILENO; fd < DESCRIPTOR_BOUND; fd++)
        close(fd);
    char byte = 0;
    _exit(write(0, &byte, 1) != 1 || read(0, &byte, 1) != 1 || write(0, &byte, 1) != 1);
}

static void await_canary(int line)
{
    char byte = 0;
    must(read(line, &byte, 1) == 1, "a canary did not start");
}

static void take_role(const struct stage *stage)
{
    int log = open(LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    must(dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0, LOG);
    if (stage->plan->as_user)
        become_ordinary_user();
}

static void enter_cgroup(const struct stage *stage)
{
    int cgroup = open(stage->cgroup, O_PATH | O_CLOEXEC);
    int members = openat(cgroup, "cgroup.procs", O_WRONLY | O_CLOEXEC);
    must(write(members, "0", 1) == 1, stage->cgroup);
    if (stage->plan->as_user)
        must(fchown(members, ORDINARY_ID, ORDINARY_ID) == 0 &&
                 chown(stage->cgroup, ORDINARY_ID, ORDINARY_ID) == 0,
             "cannot delegate the cgroup");
}

static _Noreturn void become_custody(const struct stage *stage, char *const *words)
{
    execvp(words[stage->plan->old_kernel ? 0 : 2], words + (stage->plan->old_kernel ? 0 : 2));
    err(2, "cannot run custody");
}

#define ON_OLD_KERNEL "refuse", "clone3,pidfd_open,pidfd_send_signal,close_range"

/* Its child has most of its work still to do when the command exits. */
#define FINISHING                                                                                  \
    "mkfifo pipe; mark " LOCK                                                                      \
    " sh -c 'sort -r | gzip | gzip -d | grep -c . | grep -qx 20000 && : >" FINISHED                \
    "' <pipe & exec >pipe; seq 20000; exec cat"

static _Noreturn void become_front(const struct stage *stage)
{
    const struct plan *plan = stage->plan;
    char docker[256] = "";
    char script[512];
    if (plan->container)
        snprintf(docker, sizeof docker,
                 "docker run -d --network none --name %s -l custody.chaos=$CUSTODY_RUN " IMAGE
                 " && : >" CONTAINER_UP ";",
                 stage->container);
    if (plan->escape)
        snprintf(script, sizeof script, "%s mark " LOCK " escape %s & exec cat", docker,
                 plan->escape);
    else
        snprintf(script, sizeof script, "%s " FINISHING, docker);
    /* Some escapes spin, and would be waited for until the bound. */
    char *linger = plan->escape ? "--linger=5ms" : "--linger=30s";
    become_custody(stage,
                   (char *[]){ON_OLD_KERNEL, "custody", "run", "--receipt", RECEIPT, "--grace",
                              "20ms", linger, "--contain", (char *)mode_names[plan->mode],
                              plan->container ? "--docker-label=custody.chaos={run}" : "--quiet",
                              "--", "sh", "-c", script, NULL});
}

static void start_front(struct stage *stage, int elder_line)
{
    int input[2];
    int executing[2];
    must(pipe2(input, O_CLOEXEC) == 0 && pipe2(executing, O_CLOEXEC) == 0, "pipe");
    stage->front = must_fork();
    if (stage->front == 0) {
        setsid();
        if (*stage->cgroup)
            enter_cgroup(stage);
        take_role(stage);
        if (elder_line >= 0) {
            start_canary(elder_line);
            await_canary(stage->canaries[1]);
        }
        dup2(input[0], STDIN_FILENO);
        become_front(stage);
    }
    stage->input = input[1];
    close(input[0]);
    close(executing[1]);
    char byte = 0;
    must(read(executing[0], &byte, 1) == 0, "read");
    close(executing[0]);
}

static int open_line(int *ours)
{
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "socketpair");
    *ours = ends[0];
    return ends[1];
}

void stage_open(struct stage *stage, const struct plan *plan, const struct means *means)
{
    *stage = (struct stage){plan, "/tmp/custody-chaos.XXXXXX", .canaries = {-1, -1}};
    must(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && prctl(PR_SET_TIMERSLACK, 1) == 0, "prctl");
    must(mkdtemp(stage->folder) && chdir(stage->folder) == 0, stage->folder);
    if (plan->as_user)
        must(chown(".", ORDINARY_ID, ORDINARY_ID) == 0, stage->folder);
    char state[64];
    snprintf(state, sizeof state, "%s/state", stage->folder);
    setenv("CUSTODY_STATE_DIR", state, 1);
    const char *name = strrchr(stage->folder, '/') + 1;
    snprintf(stage->container, sizeof stage->container, "%s", name);
    if (plan->mode == MODE_CGROUP) {
        snprintf(stage->cgroup, sizeof stage->cgroup, "%s/%s", means->cgroup, name);
        must(mkdir(stage->cgroup, 0755) == 0, stage->cgroup);
    }

    int line = open_line(&stage->canaries[0]);
    start_canary(line);
    close(line);
    await_canary(stage->canaries[0]);
    line = plan->elder ? open_line(&stage->canaries[1]) : -1;
    start_front(stage, line);
    if (line >= 0)
        close(line);
}

pid_t stage_start_sweep(const struct stage *stage)
{
    pid_t sweep = must_fork();
    if (sweep == 0) {
        take_role(stage);
        become_custody(stage, (char *[]){ON_OLD_KERNEL, "custody", "sweep", NULL});
    }
    return sweep;
}

bool stage_dismiss_canaries(struct stage *stage)
{
    bool alive = true;
    for (size_t i = 0; i < 2 && stage->canaries[i] >= 0; i++) {
        char byte = 0;
        alive &= send(stage->canaries[i], &byte, 1, MSG_NOSIGNAL) == 1 &&
                 read(stage->canaries[i], &byte, 1) == 1;
    }
    return alive;
}

void stage_close(struct stage *stage)
{
    kill_descendants();
    if (stage->plan->container)
        shell("docker rm -f %s >/dev/null 2>&1", stage->container);
    if (*stage->cgroup && rmdir(stage->cgroup) < 0)
        shell("find '%s' -depth -type d -delete", stage->cgroup);
    shell("exec rm -rf %s", stage->folder);
}
