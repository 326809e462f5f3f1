/* chaos BIN ROUNDS JOBS [SEED]: plays ROUNDS rounds, JOBS at a time, with the seeds from SEED on.
 * BIN holds custody and the fixtures. */
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/chaos/round.h"
#include "tests/chaos/stage.h"
#include "tests/chaos/system.h"

#define MAX_FAILURES 10
#define TRY_PIDNS "unshare --pid --fork --mount-proc true 2>/dev/null"

static const char *find_cgroup(void)
{
    static char path[PATH_MAX];
    const char *mount = exists("/sys/fs/cgroup/unified") ? "/unified" : "";
    const char *own = strstr(peek("/proc/self/cgroup"), "0::/");
    if (!own)
        return NULL;
    own += strlen("0::");
    snprintf(path, sizeof path, "/sys/fs/cgroup%s%.*s", mount, (int)strcspn(own, "\n"), own);
    return shell("test -w '%s' -a -w '%s/cgroup.procs'", path, path) == 0 ? path : NULL;
}

static struct means find_means(void)
{
    struct means means = {.cgroup = find_cgroup()};
    bool is_root = geteuid() == 0;
    means.user_pidns =
        shell("%s unshare --map-root-user " TRY_PIDNS,
              is_root ? "setpriv --reuid 65534 --regid 65534 --clear-groups" : "") == 0;
    means.pidns = is_root ? shell(TRY_PIDNS) == 0 : means.user_pidns;
    means.containers = shell("docker image inspect " IMAGE " >/dev/null 2>&1") == 0;
    if (!means.cgroup)
        warnx("no round has a cgroup: none can be made here");
    if (!means.pidns || !means.user_pidns)
        warnx("no round%s has a PID namespace: none can be made", means.pidns ? " as a user" : "");
    if (!means.containers)
        warnx("no round has a container: that needs an engine, and the image that make test makes");
    return means;
}

/* A copy, which an ordinary user can read and a rebuild cannot change. */
static void install_programs(const char *source, char *folder)
{
    char *path = NULL;
    if (!mkdtemp(folder) || shell("cp '%s'/* %s && chmod -R a+rX %s", source, folder, folder) ||
        asprintf(&path, "%s:%s", folder, getenv("PATH")) < 0)
        errx(2, "cannot copy the programs from %s", source);
    setenv("PATH", path, 1);
    free(path);
}

static void collect(long *tally)
{
    int status = 0;
    wait(&status);
    int result = WIFEXITED(status) ? WEXITSTATUS(status) : ROUND_FAILED;
    tally[result >= ROUND_BEFORE_ESCAPE && result < ROUND_RESULT_END ? result : ROUND_FAILED]++;
}

int main(int argc, char **argv)
{
    long rounds = argc > 3 ? strtol(argv[2], NULL, 10) : 0;
    long jobs = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    if (rounds < 1 || jobs < 1)
        errx(2, "usage: chaos BIN ROUNDS JOBS [SEED]");
    uint64_t first = argc > 4 ? strtoull(argv[4], NULL, 10) : (uint64_t)time(NULL) * 1000;
    char programs[] = "/tmp/custody-chaos.XXXXXX";
    install_programs(argv[1], programs);
    unsetenv("CUSTODY_RUN");
    struct means means = find_means();

    long tally[ROUND_RESULT_END] = {0};
    long played = 0;
    long containers = 0;
    int64_t began = now_us();
    for (long running = 0;; running--) {
        for (; running < jobs && played < rounds && tally[ROUND_FAILED] < MAX_FAILURES; running++) {
            struct plan plan = plan_draw(first + (uint64_t)played++, &means);
            containers += plan.container;
            pid_t round = fork();
            if (round == 0)
                _exit(round_play(&plan, &means));
            if (round < 0)
                err(2, "fork");
        }
        if (running == 0)
            break;
        collect(tally);
    }
    shell("rm -rf %s", programs);

    printf("%ld rounds from seed %" PRIu64 " in %.0f s, %ld with a container: %ld failed\n"
           "  %ld ended before the escape began, %ld after, and %ld were rightly unverified\n",
           played, first, (double)(now_us() - began) / 1e6, containers, tally[ROUND_FAILED],
           tally[ROUND_BEFORE_ESCAPE], tally[ROUND_AFTER_ESCAPE], tally[ROUND_UNVERIFIED]);
    if (tally[ROUND_FAILED])
        puts("Replay one with: make chaos ROUNDS=1 SEED=its-seed");
    return tally[ROUND_FAILED] > 0;
}
