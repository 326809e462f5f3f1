/* One case. What is left is judged by a lock, the file system and the engine, and each time that
 * custody claims a release, the claim is held against those. */
#include "tests/faults/observer.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/chaos/system.h"

#define PATIENCE_US 90000000
#define MAX_FOLDERS 16
#define MAX_LISTENERS 4 /* the run; a sweep that is struck, one that is not, and a forced one */
#define SHORTEST_PIECE 8
#define REFUSED W_EXITCODE(125, 0)
#define UNVERIFIED W_EXITCODE(123, 0)

struct observer {
    const struct scene *scene;
    struct tracer *tracer;
    int input[2];
    int output[2];
    struct pollfd watched[1 + MAX_LISTENERS]; /* the output, then the listeners */
    size_t started;
    pid_t awaited; /* 0 once it has been reaped */
    int status;
    char printed[4096];
    char folders[MAX_FOLDERS][256]; /* all that custody made: cgroups, and the TMPDIR */
    size_t folder_count;
    bool verified;       /* a receipt has said so */
    bool knew_handshake; /* it reached the journal */
    char failure[256];
};

static void object(struct observer *observer, const char *when, const char *what)
{
    if (what && !*observer->failure)
        snprintf(observer->failure, sizeof observer->failure, "%s%s", when, what);
}

static void expect(struct observer *observer, bool holds, const char *otherwise)
{
    object(observer, "", holds ? NULL : otherwise);
}

/* One container is known only by the handshake, so nothing can find it if that was lost. */
static const char *leftover(const struct observer *observer, bool even_unnamed)
{
    if (is_locked(LOCK))
        return "a process is left";
    for (size_t i = 0; i < observer->folder_count; i++)
        if (exists(observer->folders[i]))
            return strstr(observer->folders[i], "cgroup") ? "a cgroup is left" : "a folder is left";
    if (observer->scene->scenario->engine &&
        (scene_has_container(observer->scene, "labelled") ||
         (even_unnamed && scene_has_container(observer->scene, "named"))))
        return "a container is left";
    return NULL;
}

static bool reveals(const char *text, const char *secret)
{
    for (; strlen(secret) >= SHORTEST_PIECE; secret++)
        if (memmem(text, strlen(text), secret, SHORTEST_PIECE))
            return true;
    return false;
}

static const char *inspect(struct observer *observer, const char *path)
{
    const char *text = peek(path);
    object(observer, "a secret is in ",
           reveals(text, SECRET) || reveals(text, TOKEN) ? path : NULL);
    return text;
}

static void inspect_receipt(struct observer *observer)
{
    if (!observer->verified && strstr(inspect(observer, RECEIPT), "\"verified\":true")) {
        observer->verified = true;
        object(observer, "false verified: ", leftover(observer, true));
    }
}

static void watch(void *context, const struct seccomp_notif *call)
{
    struct observer *observer = context;
    inspect_receipt(observer);
    const char *folder = call_new_folder(call);
    if (*folder && observer->folder_count < MAX_FOLDERS)
        snprintf(observer->folders[observer->folder_count++], sizeof *observer->folders, "%s",
                 folder);
    const char *file = call_written_file(call);
    if (is_journal_entry(file) && strstr(inspect(observer, file), "-named"))
        observer->knew_handshake = true;
}

static void prepare(void *context)
{
    const struct observer *observer = context;
    setpgid(0, 0);
    if (observer->scene->scenario->has_elder && observer->started == 1)
        scene_start_canary();
    dup2(observer->input[0], STDIN_FILENO);
    dup2(observer->output[1], STDOUT_FILENO);
    dup2(open(LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDERR_FILENO);
}

static void start(struct observer *observer, char *const *words, bool armed)
{
    struct pollfd *slot = &observer->watched[++observer->started];
    slot->events = POLLIN;
    observer->tracer->armed = armed;
    observer->awaited = tracer_start(observer->tracer, words, prepare, observer, &slot->fd);
}

static void reap(struct observer *observer)
{
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == observer->awaited) {
            observer->awaited = 0;
            observer->status = status;
        }
    }
}

static void take_turn(struct observer *observer)
{
    if (poll(observer->watched, 1 + observer->started, 2) == 0)
        reap(observer);
    size_t length = strlen(observer->printed);
    if (observer->watched[0].revents)
        expect(observer,
               read(observer->output[0], observer->printed + length,
                    sizeof observer->printed - length - 1) > 0,
               "custody printed without end");
    for (size_t i = 1; i <= observer->started; i++) {
        struct pollfd *listener = &observer->watched[i];
        if (listener->revents & POLLIN) {
            tracer_answer(observer->tracer, listener->fd, watch, observer);
        } else if (listener->revents) {
            close(listener->fd);
            listener->fd = -1;
        }
    }
}

static bool has_ended(const struct observer *observer)
{
    return !observer->awaited && !tracer_has_custody(observer->tracer);
}

/* A plain run goes on even if the fault took its output away. */
static bool is_up(const struct observer *observer)
{
    const struct scenario *scenario = observer->scene->scenario;
    return strstr(observer->printed, "}\n") || has_ended(observer) ||
           (!scenario->engine && observer->tracer->struck && exists(HOLDING));
}

static void await(struct observer *observer, bool (*done)(const struct observer *))
{
    int64_t deadline = now_us() + PATIENCE_US;
    while (!done(observer) && !*observer->failure) {
        take_turn(observer);
        expect(observer, now_us() < deadline, "custody hung");
    }
    inspect_receipt(observer);
}

/* The C library's loader crashes any program whose first mapping fails, before it begins. */
static void expect_no_crash(struct observer *observer)
{
    const struct injection *injection = &observer->tracer->injection;
    if (injection->process == 0 && calls[injection->call].number == SYS_mmap && injection->nth == 1)
        return;
    expect(observer, !WIFSIGNALED(observer->status) || WTERMSIG(observer->status) == SIGKILL,
           "custody crashed");
}

static void play_run(struct observer *observer, char *program)
{
    const struct scenario *scenario = observer->scene->scenario;
    char *words[MAX_WORDS] = {program};
    scene_command(observer->scene, words);
    start(observer, words, !scenario->sweeps);
    await(observer, is_up);
    if (scenario->is_abandoned && !has_ended(observer))
        tracer_kill_custody(observer->tracer);
    else
        close(observer->input[1]);
    await(observer, has_ended);
    expect_no_crash(observer);
    expect(observer, !scenario->sweeps || is_locked(LOCK), "there is nothing to sweep");
}

/* Returns whether custody said that all was released. */
static bool judge_run(struct observer *observer)
{
    int status = observer->status;
    enum fault fault = observer->tracer->injection.fault;
    if (!exists(LOCK))
        return false;
    expect(observer, status != REFUSED, "exit 125, but the command ran");
    expect(observer, status != 0 || observer->scene->scenario->engine, "exit 0 for a failure");
    if ((fault == KILL_FRONT || fault == KILL_KEEPER) && !observer->scene->scenario->is_abandoned)
        expect(observer, !is_locked(LOCK), "the survivor left a process");
    if (WIFSIGNALED(status) || status == UNVERIFIED)
        return observer->verified;
    object(observer, "false exit status: ", leftover(observer, true));
    expect(observer, observer->verified, "the exit status says verified, and no receipt does");
    return true;
}

/* Returns whether it said that all was released. */
static bool play_sweep(struct observer *observer, char *program, char *option, bool armed)
{
    if (!exists(ENTRIES)) {
        observer->status = 0;
        return true;
    }
    start(observer, (char *[]){program, "sweep", option, NULL}, armed);
    await(observer, has_ended);
    expect_no_crash(observer);
    if (observer->status == 0)
        object(observer, "false exit 0 of a sweep: ", leftover(observer, true));
    return observer->status == 0;
}

/* A sweep that nothing hinders removes all that can be found. It may withhold its word only for a
 * run that had no cgroup, or whose handshake was lost. */
static void judge_end(struct observer *observer)
{
    const struct scenario *scenario = observer->scene->scenario;
    bool has_no_cgroup = strcmp(scenario->mode, "subreaper") == 0;
    bool is_unnamed = scenario->engine && !observer->knew_handshake;
    object(observer, "after the sweep, ", leftover(observer, !is_unnamed));
    if (observer->status == 0)
        expect(observer, !exists(ENTRIES), "after the sweep, an entry is left");
    else
        expect(observer, observer->status == UNVERIFIED && (has_no_cgroup || is_unnamed),
               "the sweep failed");
    if (exists(LOCK) && !observer->verified) {
        expect(observer, exists(RECEIPT), "there is no receipt");
        expect(observer, is_unnamed || (has_no_cgroup && exists(ENTRIES)),
               "the run is unverified for good");
    }
    object(observer, "", scene_harm(observer->scene));
    inspect(observer, LOG);
    expect(observer, !reveals(observer->printed, SECRET), "a secret is on stdout");
}

static enum result play(struct observer *observer, char *program)
{
    const struct tracer *tracer = observer->tracer;
    const struct scenario *scenario = observer->scene->scenario;
    play_run(observer, program);
    bool released =
        scenario->sweeps ? play_sweep(observer, program, NULL, true) : judge_run(observer);
    if (!tracer->injection.nth && !scenario->is_abandoned)
        expect(observer,
               released && observer->status == W_EXITCODE(scenario->engine ? 0 : COMMAND_STATUS, 0),
               "it fails with no fault");
    /* If the engine could not be asked at the start, a match may be a stranger's, and has to wait.
     */
    if (!play_sweep(observer, program, NULL, false) && !scenario->sweeps &&
        strstr(peek(RECEIPT), "sweep --force"))
        play_sweep(observer, program, "--force", false);
    judge_end(observer);
    return !tracer->struck ? RESULT_NOT_REACHED
           : !exists(LOCK) ? RESULT_NEVER_STARTED
           : released      ? RESULT_RELEASED
                           : RESULT_SWEPT;
}

enum result observe_case(const struct scene *scene, const char *program, struct tracer *tracer,
                         const char *name)
{
    struct observer observer = {.scene = scene, .tracer = tracer};
    scene_open(scene);
    if (pipe2(observer.input, O_CLOEXEC) < 0 || pipe2(observer.output, O_CLOEXEC) < 0)
        err(2, "pipe");
    observer.watched[0] = (struct pollfd){.fd = observer.output[0], .events = POLLIN};
    enum result result = play(&observer, (char *)program);
    if (*observer.failure)
        shell("said=$(tail -c 700 " LOG " " RECEIPT " " ENTRIES " 2>/dev/null | sed 's/^/    /');"
              "printf 'FAILED %%s: %%s\\n%%s\\n' '%s' \"%s\" \"$said\"",
              name, observer.failure);
    scene_close(scene);
    while (observer.folder_count > 0)
        rmdir(observer.folders[--observer.folder_count]);
    closefrom(STDERR_FILENO + 1);
    return *observer.failure ? RESULT_FAILED : result;
}
