/* faults BIN JOBS STRIDE [PATTERN]: counts the calls of each scenario, then plays every STRIDEth
 * case whose name matches PATTERN, JOBS at a time. BIN holds the programs that faults.mk lists. */
#include <err.h>
#include <fnmatch.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/chaos/system.h"
#include "tests/faults/observer.h"

#define MAX_JOBS 32
#define MAX_CASES 50000
/* The real engine takes seconds for a case, so it gets one in so many. */
#define REAL_STRIDE 101

/* Shared with the jobs. */
struct board {
    struct census census[2]; /* of the real program, and of the one whose allocations can fail */
    struct injection cases[MAX_CASES];
    size_t count;
    atomic_size_t next;
    atomic_long tally[RESULT_COUNT];
};

struct campaign {
    char *base;
    struct site sites[MAX_JOBS];
    long jobs;
    long stride;
    const char *pattern;
    const struct scenario *scenario;
    struct board *board;
};

/* Shared with the jobs, which then finish their cases, so that no cgroup or container is left. */
static atomic_bool *interrupted;

static void interrupt(int signal)
{
    (void)signal;
    *interrupted = true;
}

static void *share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(2, "mmap");
    return memory;
}

static bool is_allocation(const struct injection *injection)
{
    return calls[injection->call].number == SYS_allocation;
}

static const char *name_of(const struct scenario *scenario, const struct injection *injection)
{
    static char name[128];
    snprintf(name, sizeof name, "%s/%zu/%s/%s/%u", scenario->name, injection->process,
             calls[injection->call].name, fault_kinds[injection->fault].name, injection->nth);
    return name;
}

static _Noreturn void work(const struct campaign *campaign, const struct site *site)
{
    struct board *board = campaign->board;
    setsid();
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || mount("proc", "/proc", "proc", 0, NULL) < 0)
        err(2, "cannot mount /proc");
    for (size_t i = 0; !*interrupted && (i = board->next++) < board->count;) {
        const struct injection *injection = &board->cases[i];
        bool is_frail = is_allocation(injection);
        struct tracer tracer = {.injection = *injection,
                                .census = injection->nth ? NULL : &board->census[is_frail]};
        char program[PATH_MAX];
        snprintf(program, sizeof program, "%s/bin/custody%s", campaign->base,
                 is_frail ? "-frail" : "");
        board->tally[observe_case(&(struct scene){campaign->scenario, site}, program, &tracer,
                                  name_of(campaign->scenario, injection))]++;
    }
    _exit(0);
}

/* Each job is the first process of a PID namespace. So a stray signal reaches only its canary,
 * and a sweep that reads /proc makes the same calls on any machine. */
static void play_board(const struct campaign *campaign)
{
    pid_t jobs[MAX_JOBS];
    campaign->board->next = 0;
    for (long i = 0; i < campaign->jobs; i++) {
        jobs[i] = (pid_t)syscall(SYS_clone, CLONE_NEWPID | CLONE_NEWNS | SIGCHLD, 0, 0, 0, 0);
        if (jobs[i] == 0)
            work(campaign, &campaign->sites[i]);
    }
    for (long i = 0; i < campaign->jobs; i++) {
        int status = 0;
        if (jobs[i] < 0 || waitpid(jobs[i], &status, 0) < 0 || status != 0)
            campaign->board->tally[RESULT_FAILED]++;
    }
}

static void list_cases(const struct campaign *campaign)
{
    struct board *board = campaign->board;
    long stride = campaign->stride * (campaign->scenario->engine == REAL_ENGINE ? REAL_STRIDE : 1);
    long matched = 0;
    board->count = 0;
    for (size_t sort = 0; sort < MAX_PROCESSES * call_count * FAULT_COUNT; sort++) {
        struct injection next = {sort / FAULT_COUNT / call_count, sort / FAULT_COUNT % call_count,
                                 (enum fault)(sort % FAULT_COUNT), 1};
        const struct census *census = &board->census[is_allocation(&next)];
        for (; next.nth <= census->counts[next.process][next.call][next.fault]; next.nth++) {
            if (fnmatch(campaign->pattern, name_of(campaign->scenario, &next), 0) != 0 ||
                ++matched % stride != (stride > 1))
                continue;
            if (board->count == MAX_CASES)
                errx(2, "there are more than %d cases", MAX_CASES);
            board->cases[board->count++] = next;
        }
    }
}

/* Returns how many cases failed. */
static long play_scenario(const struct campaign *campaign)
{
    struct board *board = campaign->board;
    int64_t began = now_us();
    memset(board, 0, sizeof *board);
    board->cases[board->count++].call = call_index(SYS_allocation);
    board->cases[board->count++].call = call_index(SYS_read);
    play_board(campaign);
    if (board->tally[RESULT_FAILED])
        return board->tally[RESULT_FAILED];
    board->tally[RESULT_NOT_REACHED] = 0;
    list_cases(campaign);
    play_board(campaign);
    const atomic_long *tally = board->tally;
    if (board->next < board->count)
        board->count = board->next;
    printf("%-16s %6zu %8ld %9ld %6ld %10ld %7ld %8.0f\n", campaign->scenario->name, board->count,
           tally[RESULT_NEVER_STARTED], tally[RESULT_RELEASED], tally[RESULT_SWEPT],
           tally[RESULT_NOT_REACHED], tally[RESULT_FAILED], (double)(now_us() - began) / 1e6);
    return tally[RESULT_FAILED];
}

static void open_site(struct site *site, const char *base, long job)
{
    snprintf(site->folder, sizeof site->folder, "%s/case-%ld", base, job);
    snprintf(site->engine, sizeof site->engine, "%s/engine-%ld", base, job);
    snprintf(site->box, sizeof site->box, "%s-%ld", strrchr(base, '/') + 1, job);
    int ready[2];
    if (pipe(ready) < 0)
        err(2, "pipe");
    if (fork() == 0) {
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ready[1], STDOUT_FILENO);
        execlp("fake-engine", "fake-engine", site->engine, (char *)NULL);
        err(2, "fake-engine");
    }
    close(ready[1]);
    for (char byte = 0; byte != '\n';)
        if (read(ready[0], &byte, 1) != 1)
            errx(2, "the fake engine did not start");
    close(ready[0]);
}

/* All is kept in a private file system in memory, where a sync costs nothing. */
static void open_base(struct campaign *campaign, const char *programs)
{
    char *path = NULL;
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        err(2, "these tests need root, for namespaces and cgroups");
    if (!mkdtemp(campaign->base) || mount("faults", campaign->base, "tmpfs", 0, NULL) < 0 ||
        shell("cp -RL '%s' %s/bin", programs, campaign->base) != 0 ||
        asprintf(&path, "%s/bin:%s", campaign->base, getenv("PATH")) < 0)
        err(2, "%s", campaign->base);
    setenv("PATH", path, 1);
    free(path);
    unsetenv("CUSTODY_RUN");
    for (long i = 0; i < campaign->jobs; i++)
        open_site(&campaign->sites[i], campaign->base, i);
}

static bool is_wanted(const struct campaign *campaign)
{
    char first[64];
    snprintf(first, sizeof first, "%.*s", (int)strcspn(campaign->pattern, "/"), campaign->pattern);
    return fnmatch(first, campaign->scenario->name, 0) == 0;
}

int main(int argc, char **argv)
{
    char base[] = "/tmp/custody-faults.XXXXXX";
    struct campaign campaign = {.base = base};
    campaign.jobs = argc > 3 ? strtol(argv[2], NULL, 10) : 0;
    campaign.stride = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    if (campaign.jobs < 1 || campaign.jobs > MAX_JOBS || campaign.stride < 1)
        errx(2, "usage: faults BIN JOBS STRIDE [PATTERN]");
    campaign.board = share(sizeof *campaign.board);
    interrupted = share(sizeof *interrupted);
    open_base(&campaign, argv[1]);
    campaign.pattern = argc > 4 ? argv[4] : "*";

    signal(SIGINT, interrupt);
    signal(SIGTERM, interrupt);
    setlinebuf(stdout);
    puts("scenario          cases  unbegun  released  swept  unreached  failed  seconds");
    long failed = 0;
    size_t played = 0;
    for (size_t i = 0; i < scenario_count && !*interrupted; i++) {
        campaign.scenario = &scenarios[i];
        if (is_wanted(&campaign)) {
            failed += play_scenario(&campaign);
            played += campaign.board->count;
        }
    }
    kill_descendants();
    umount2(campaign.base, MNT_DETACH);
    rmdir(campaign.base);
    if (*interrupted)
        errx(2, "interrupted");
    if (played == 0)
        errx(2, "no case matches %s", campaign.pattern);
    if (failed)
        puts("Replay one with: make faults CASES=its-name");
    return failed > 0;
}
