/* An exec leads a session of its own, and what it starts stays in that session when its parent has
 * gone. One that leaves both its parent and its session cannot be told from someone else's. */
#include "teardown/kinds/docker/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/docker/objects.h"
#include "bridge/docker/relay/exec.h"
#include "helper/base/file.h"
#include "teardown/journal/origin.h"
#include "teardown/kinds/docker/top.h"

#define KIND "exec"
#define KILL_TIMEOUT (5 * SECOND)
#define PAUSE (20 * MILLISECOND)
#define MAX_READINGS 5

struct notes {
    struct exec_note *items;
    size_t count;
    struct exec_note now;
    /* Version 0.1.0 noted only an exec's id, so one that the engine forgot may be in any container.
     */
    bool has_stray;
    bool has_rebooted;
    long long run_began; /* on process_clock() */
    usec_t last_written; /* the entry, since 1970 */
};

/* One container, and which of its processes are the run's. */
struct host {
    const char *id;
    struct top top;
    const struct exec_note **owners;  /* for each row; NULL if it is not proved to be the run's */
    const struct exec_note *starting; /* an exec that has no process yet */
    long long since;                  /* no exec of the run's is older */
    bool lost_a_pid;
    bool
        asks_for_execs; /* having its parent outside does not show that a process is a known exec */
};

static void notes_free(struct notes *notes)
{
    free(notes->items);
}

static void host_free(struct host *host)
{
    top_free(&host->top);
    free(host->owners);
}

#define AUTO_NOTES __attribute__((cleanup(notes_free))) struct notes
#define AUTO_HOST __attribute__((cleanup(host_free))) struct host

static struct exec_note *find_note(const struct notes *notes, const char *id)
{
    for (size_t i = notes->count; i-- > 0;)
        if (text_equal(notes->items[i].id, id))
            return &notes->items[i];
    return NULL;
}

/* For an exec whose pid the relay did not live to learn. Its `after` stays 0 if the engine has
 * forgotten it. */
static int complete_note(struct docker_engine *engine, struct exec_note *note, struct error *error)
{
    AUTO_CALLS calls = {0};
    const struct docker_call *call = exec_ask(&calls, note->id);
    docker_perform(engine, &calls);
    const char *container = json_text(json_get(call->json, "ContainerID"));
    if (call->status == 404)
        return 0;
    if (call->status != 200 || !container)
        return docker_call_failed(engine, call, error);
    bool running = json_is(json_get(call->json, "Running"), JSON_TRUE);
    if (!*note->container) {
        exec_note_now(note);
        note->before = note->forks = 0;
        snprintf(note->container, sizeof note->container, "%s", container);
    }
    note->pid = exec_pid(engine, call);
    note->after = running ? process_clock() : note->before;
    if (note->pid == 0 && !running)
        note->pid = EXEC_WITHOUT_PID;
    return 0;
}

static void note_stray(const struct journal *journal, struct notes *notes)
{
    enum origin origin = origin_of(journal_header(journal));
    int64_t start = record_number(journal_last(journal, "keeper"), "keeper_start", 0);
    struct stat entry;
    notes->has_stray = true;
    notes->has_rebooted = origin == ORIGIN_REBOOTED;
    notes->run_began = origin == ORIGIN_HERE ? start : INT64_MIN;
    notes->last_written = fstat(journal->fd, &entry) == 0
                              ? entry.st_mtim.tv_sec * SECOND + entry.st_mtim.tv_nsec / 1000
                              : NEVER;
}

static int read_notes(struct docker_release *release, struct notes *notes, struct error *error)
{
    const struct texts *values = &release->ledger.news[RELAY_EXEC];
    for (size_t i = 0; i < values->count; i++) {
        struct exec_note note = {0};
        exec_note_read(&note, values->items[i]);
        struct exec_note *earlier = find_note(notes, note.id);
        if (earlier) {
            exec_note_read(earlier, values->items[i]);
            continue;
        }
        notes->items = memory_grow(notes->items, notes->count, sizeof note);
        notes->items[notes->count++] = note;
    }
    int result = 0;
    for (size_t i = 0; i < notes->count && result == 0; i++)
        if (notes->items[i].pid == 0)
            result = complete_note(&release->engine, &notes->items[i], error);
    for (size_t i = 0; i < notes->count && !notes->has_stray; i++)
        if (!*notes->items[i].container)
            note_stray(release->context->journal, notes);
    if (notes->count > 0)
        exec_note_now(&notes->now);
    return result;
}

/* Whether the pid that the exec had can since have gone to the leader of another session. */
static bool pids_may_have_wrapped(const struct exec_note *note, const struct exec_note *now)
{
    char limit[32];
    return note->forks == 0 || now->forks < note->forks ||
           file_peek(AT_FDCWD, "/proc/sys/kernel/pid_max", limit, sizeof limit) <= 0 ||
           now->forks - note->forks > strtoll(limit, NULL, 10) / 2;
}

static void claim_session(struct host *host, const struct exec_note *note,
                          const struct exec_note *now)
{
    const struct top *top = &host->top;
    long long latest = note->after + (top->is_here ? 1 : 2) * sysconf(_SC_CLK_TCK);
    bool has_members = false, is_proved = false;
    for (size_t i = 0; i < top->count; i++) {
        const struct process *process = &top->rows[i].process;
        if (process->pid != note->pid && top->rows[i].session != note->pid)
            continue;
        if (process->start < note->before || process->pid == top->init ||
            (process->pid == note->pid && process->start > latest))
            return;
        has_members = true;
        is_proved = is_proved || process->start <= latest;
    }
    /* On another machine nothing is killed, so less will do. */
    if (!has_members || (!is_proved && top->is_here && pids_may_have_wrapped(note, now)))
        return;
    for (size_t i = 0; i < top->count; i++)
        if (top->rows[i].process.pid == note->pid || top->rows[i].session == note->pid)
            host->owners[i] = note;
}

static const struct exec_note *owner_of(const struct host *host, pid_t pid)
{
    const struct top_row *row = top_find(&host->top, pid);
    return row ? host->owners[row - host->top.rows] : NULL;
}

static void claim_descendants(struct host *host)
{
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < host->top.count; i++) {
            const struct top_row *row = &host->top.rows[i];
            if (host->owners[i])
                continue;
            const struct exec_note *owner = owner_of(host, row->process.parent);
            host->owners[i] = owner ? owner : owner_of(host, row->session);
            grew = grew || host->owners[i];
        }
    }
}

static bool may_hold_stray(const struct notes *notes, const struct top *top)
{
    return notes->has_stray &&
           !(top->is_here && (notes->has_rebooted || top->started > notes->last_written));
}

static int read_host(struct docker_engine *engine, const struct notes *notes, struct host *host,
                     struct error *error)
{
    int result = top_read(engine, host->id, &host->top, error);
    if (result < 0 || host->top.count == 0)
        return result;
    host->owners = memory_new(host->top.count * sizeof(struct exec_note *));
    host->since = may_hold_stray(notes, &host->top) ? notes->run_began : INT64_MAX;
    host->asks_for_execs = host->top.shares_pids || may_hold_stray(notes, &host->top);
    for (size_t i = 0; i < notes->count; i++) {
        const struct exec_note *note = &notes->items[i];
        bool is_this_boot = text_equal(note->boot, notes->now.boot);
        if (!text_equal(note->container, host->id) || (!is_this_boot && host->top.is_here))
            continue;
        long long before = is_this_boot ? note->before : INT64_MIN;
        host->since = before < host->since ? before : host->since;
        if (!is_this_boot || (note->pid == 0 && note->after == 0))
            host->lost_a_pid = true;
        else if (note->pid == 0)
            host->starting = note;
        else if (note->pid > 0)
            claim_session(host, note, &notes->now);
    }
    claim_descendants(host);
    return host->asks_for_execs ? top_mark_execs(engine, host->id, &host->top, error) : 0;
}

/* A server such as PostgreSQL gives each of its workers a session. */
static bool is_fork_of(const struct top_row *row, const struct top_row *parent)
{
    if (row->stack && parent->stack)
        return row->stack == parent->stack;
    return row->process.is_fork && row->session == row->process.pid &&
           text_equal(row->process.name, parent->process.name);
}

/* Whether it is an orphan that one of the run's execs may have left. */
static bool is_in_doubt(const struct host *host, const struct top_row *row)
{
    const struct top *top = &host->top;
    const struct top_row *init = top_find(top, top->init);
    const struct top_row *parent = top_find(top, row->process.parent);
    const struct top_row *leader = top_find(top, row->session);
    if (!init || row->process.start < host->since || row->session == init->session ||
        (parent && (parent != init || top->shares_pids)) || is_fork_of(row, init))
        return false;
    for (size_t i = 0; i < top->count; i++)
        if (top->rows[i].session == row->session && top->rows[i].process.start < host->since)
            return false;
    bool is_of_running_exec =
        leader && (host->asks_for_execs ? leader->is_exec : !top_find(top, leader->process.parent));
    return host->lost_a_pid || !is_of_running_exec;
}

static bool has_doubt(const struct host *host)
{
    for (size_t i = 0; i < host->top.count; i++)
        if (!host->owners[i] && is_in_doubt(host, &host->top.rows[i]))
            return true;
    return false;
}

/* A kill that is typed on the wrong host would hit an unrelated process. */
static char *kill_command(const struct host *host, const char *pids)
{
    if (!host->top.is_here)
        return NULL;
    return text_format("%skill -KILL%s", geteuid() == 0 ? "" : "sudo ", pids);
}

static void report_exec(const struct host *host, size_t first, struct resources *found)
{
    const struct exec_note *note = host->owners[first];
    AUTO_BUF pids = {0};
    for (size_t i = first; i < host->top.count; i++)
        if (host->owners[i] == note)
            buf_format(&pids, " %d", host->top.rows[i].process.pid);
    struct resource *resource = resources_add(found, RESOURCE_REMAINING, KIND, note->id,
                                              host->top.rows[first].process.name);
    resource->detail =
        text_format("it still runs in the container %.12s, which is not the run's, as "
                    "process%s of the engine's host; kill it there",
                    host->id, buf_text(&pids));
    resource->remedy = kill_command(host, buf_text(&pids));
}

static void report_doubt(const struct docker_release *release, const struct host *host,
                         const struct process *process, struct resources *found)
{
    AUTO_FREE char *id = text_format("%.12s/%d", host->id, process->pid);
    AUTO_FREE char *forget = release_command(release->context, "forget");
    resources_add(found, RESOURCE_UNKNOWN, KIND, id, process->name)->detail = text_format(
        "process %d of the engine's host appeared in the container %.12s and may stem from the "
        "run's `docker "
        "exec`, but nothing shows who started it; kill it if it is the run's, or else `%s`",
        process->pid, host->id, forget);
}

static void report_host(const struct docker_release *release, const struct host *host,
                        struct resources *found)
{
    for (size_t i = 0; i < host->top.count; i++) {
        if (host->owners[i] && !resources_find(found, KIND, host->owners[i]->id))
            report_exec(host, i, found);
        else if (!host->owners[i] && is_in_doubt(host, &host->top.rows[i]))
            report_doubt(release, host, &host->top.rows[i].process, found);
    }
    if (host->starting)
        resources_add(found, RESOURCE_REMAINING, KIND, host->starting->id, NULL)->detail =
            text_format("the engine is still starting it in the container %.12s", host->id);
}

static int survey_host(struct docker_release *release, const struct notes *notes, const char *id,
                       struct resources *found, struct error *error)
{
    for (int reading = 1;; reading++, clock_pause(PAUSE)) {
        AUTO_HOST host = {.id = id};
        int result = read_host(&release->engine, notes, &host, error);
        if (result < 0)
            return result;
        /* The engine does not name someone else's exec that is just starting or ending. */
        if (reading == MAX_READINGS || !host.asks_for_execs || !has_doubt(&host)) {
            report_host(release, &host, found);
            return 0;
        }
    }
}

static int add_all_containers(struct docker_engine *engine, struct texts *ids, struct error *error)
{
    AUTO_CALLS calls = {0};
    const struct json *object = NULL;
    const struct docker_call *call = docker_ask_list(&calls, DOCKER_CONTAINER, NULL, NULL);
    docker_perform(engine, &calls);
    int result = docker_listed(engine, call, DOCKER_CONTAINER, &object, error);
    for (; object; object = object->next)
        texts_add(ids, docker_object_id(DOCKER_CONTAINER, object));
    return result;
}

int docker_exec_survey(struct docker_release *release, struct resources *found, struct error *error)
{
    AUTO_NOTES notes = {0};
    AUTO_TEXTS hosts = {0};
    int result = read_notes(release, &notes, error);
    if (result == 0 && notes.has_stray)
        result = add_all_containers(&release->engine, &hosts, error);
    for (size_t i = 0; i < notes.count; i++)
        if (*notes.items[i].container && !texts_contain(&hosts, notes.items[i].container))
            texts_add(&hosts, notes.items[i].container);
    for (size_t i = 0; i < hosts.count && result == 0; i++) {
        const struct resource *container = resources_find(found, "container", hosts.items[i]);
        if (!container || container->state != RESOURCE_REMAINING)
            result = survey_host(release, &notes, hosts.items[i], found, error);
    }
    return result;
}

/* Returns whether it is worth looking again. */
static bool kill_once(struct docker_release *release, const char *id)
{
    AUTO_NOTES notes = {0};
    const struct exec_note *note =
        read_notes(release, &notes, NULL) == 0 ? find_note(&notes, id) : NULL;
    AUTO_HOST host = {.id = note ? note->container : NULL};
    if (!note || read_host(&release->engine, &notes, &host, NULL) < 0 || !host.top.is_here)
        return false;
    bool again = host.starting;
    for (size_t i = 0; i < host.top.count; i++)
        if (host.owners[i] && process_signal(&host.top.rows[i].process, SIGKILL) != -EPERM)
            again = true;
    return again;
}

void docker_exec_end(struct docker_release *release, struct resource *const *resources,
                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        usec_t deadline = clock_after(KILL_TIMEOUT);
        docker_allow(&release->engine, KILL_TIMEOUT);
        while (text_equal(resources[i]->kind, KIND) && clock_now() < deadline &&
               kill_once(release, resources[i]->id))
            clock_pause(PAUSE);
    }
}
