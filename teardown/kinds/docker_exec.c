#include "teardown/kinds/docker_exec.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/base/quote.h"
#include "helper/descent.h"

#define KIND "exec"
#define PATIENCE (5 * SECOND)
#define PAUSE (20 * MILLISECOND)

struct exec {
    const char *container; /* NULL if it is not running */
    const char *program;
    int64_t pid; /* on the engine's host; 0 while it is starting */
};

static struct docker_call *ask(struct docker_calls *calls, const char *id)
{
    struct buf path = {0};
    buf_add_text(&path, "/exec/");
    quote_url(&path, id);
    buf_add_text(&path, "/json");
    return docker_calls_add(calls, "GET", buf_take(&path));
}

static int read_answer(const struct docker_engine *engine, const struct docker_call *call,
                       struct exec *exec, struct error *error)
{
    const struct json *running = json_get(call->json, "Running");
    *exec = (struct exec){0};
    if (call->status == 404 || (call->status == 200 && json_is(running, JSON_FALSE)))
        return 0;
    exec->container = json_text(json_get(call->json, "ContainerID"));
    exec->program = json_text(json_get(json_get(call->json, "ProcessConfig"), "entrypoint"));
    json_integer(json_get(call->json, "Pid"), &exec->pid);
    if (call->status != 200 || !exec->container || !*exec->container)
        return docker_call_failed(engine, call, error);
    return 0;
}

static void add_running(const char *id, const struct exec *exec, struct things *found)
{
    struct thing *thing = things_add(found, THING_REMAINING, KIND, id, exec->program);
    thing->detail = text_format("it still runs in the container %.12s, which is not the run's, as "
                                "process %lld of the engine's host; kill it there",
                                exec->container, (long long)exec->pid);
    if (exec->pid > 1)
        thing->remedy =
            text_format("%skill -KILL %lld", geteuid() == 0 ? "" : "sudo ", (long long)exec->pid);
}

/* The pid means something here only if the process that has it is in that very container. */
static bool find_here(const struct exec *exec, struct process *process)
{
    AUTO_FREE char *path = text_format("/proc/%lld/cgroup", (long long)exec->pid);
    AUTO_BUF cgroups = {0};
    return exec->pid > 1 && exec->pid <= INT32_MAX && docker_name_is_generated(exec->container) &&
           process_read((pid_t)exec->pid, process) == 0 &&
           file_read(AT_FDCWD, path, 1 << 16, &cgroups) == 0 &&
           strstr(buf_text(&cgroups), exec->container);
}

int docker_exec_survey(struct docker_release *release, struct things *found, struct error *error)
{
    const struct texts *ids = &release->ledger.news[RELAY_EXEC];
    AUTO_CALLS calls = {0};
    for (size_t i = 0; i < ids->count; i++)
        ask(&calls, ids->items[i]);
    docker_perform(&release->engine, &calls);
    for (size_t i = 0; i < ids->count; i++) {
        struct exec exec;
        struct process process;
        int result = read_answer(&release->engine, calls.items[i], &exec, error);
        if (result < 0)
            return result;
        const struct thing *host = things_find(found, "container", exec.container);
        if (!exec.container || (host && host->state == THING_REMAINING) ||
            things_find(found, KIND, ids->items[i]))
            continue;
        add_running(ids->items[i], &exec, found);
        /* A kill that is typed on the wrong host would hit a stranger. */
        if (!find_here(&exec, &process))
            text_replace(&found->items[found->count - 1]->remedy, NULL);
    }
    return 0;
}

/* Returns whether it is worth looking again. */
static bool kill_once(struct docker_release *release, const char *id, bool killed_before)
{
    AUTO_CALLS calls = {0};
    AUTO_PROCESSES doomed = {0};
    struct exec exec;
    struct process process;
    const struct docker_call *call = ask(&calls, id);
    docker_perform(&release->engine, &calls);
    if (read_answer(&release->engine, call, &exec, NULL) < 0 || !exec.container)
        return false;
    if (!find_here(&exec, &process))
        return exec.pid == 0 || killed_before;
    processes_add(&doomed, &process);
    descent_add(&doomed, NULL);
    bool reached = true;
    for (size_t i = 0; i < doomed.count; i++)
        reached = reached && process_signal(&doomed.items[i], SIGKILL) != -EPERM;
    return reached;
}

void docker_exec_end(struct docker_release *release, struct thing *const *things, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        usec_t deadline = clock_after(PATIENCE);
        docker_allow(&release->engine, PATIENCE);
        for (bool again = false; text_equal(things[i]->kind, KIND) && clock_now() < deadline &&
                                 kill_once(release, things[i]->id, again);
             again = true)
            clock_pause(PAUSE);
    }
}
