#include "teardown/kinds/docker/top.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bridge/docker/objects.h"
#include "bridge/docker/relay/exec.h"
#include "helper/base/file.h"
#include "helper/base/quote.h"

/* In /proc/PID/stat, counting from the state. */
#define SESSION_FIELD 3
#define STACK_FIELD 25

enum column {
    PID,
    PARENT,
    SESSION,
    AGE,
    FLAGS,
    STATE,
    NAME,
    COLUMNS
};
#define PS_ARGUMENTS "-e -o pid,ppid,sess,etimes,f,stat,comm"
#define PS_FORKED 1

void top_free(struct top *top)
{
    free(top->rows);
    *top = (struct top){0};
}

const struct top_row *top_find(const struct top *top, pid_t pid)
{
    for (size_t i = 0; i < top->count; i++)
        if (top->rows[i].process.pid == pid)
            return &top->rows[i];
    return NULL;
}

static void add_row(struct top *top, const struct top_row *row)
{
    top->rows = memory_grow(top->rows, top->count, sizeof *row);
    top->rows[top->count++] = *row;
}

/* Podman's monitor has a cgroup that is named after the container too. */
static bool is_in_container(pid_t pid, const char *container)
{
    AUTO_FREE char *path = text_format("/proc/%d/cgroup", pid);
    AUTO_FREE char *monitor = text_format("conmon-%s", container);
    AUTO_BUF cgroups = {0};
    return file_read(AT_FDCWD, path, 1 << 16, &cgroups) == 0 &&
           strstr(buf_text(&cgroups), container) && !strstr(buf_text(&cgroups), monitor);
}

static void add_from_proc(struct top *top, const struct process *process)
{
    AUTO_FREE char *path = text_format("/proc/%d/stat", process->pid);
    AUTO_TEXTS fields = {0};
    char line[2048];
    if (file_peek(AT_FDCWD, path, line, sizeof line) > 0 && strrchr(line, ')'))
        texts_split(&fields, strrchr(line, ')') + 1, " ");
    if (fields.count > STACK_FIELD)
        add_row(top,
                &(struct top_row){.process = *process,
                                  .session = (pid_t)strtol(fields.items[SESSION_FIELD], NULL, 10),
                                  .stack = strtoull(fields.items[STACK_FIELD], NULL, 10)});
}

static int read_here(const char *container, struct top *top, struct error *error)
{
    AUTO_PROCESSES all = {0};
    int result = processes_scan(&all);
    if (result < 0)
        return error_set(error, -result, "cannot list the processes: %s", strerror(-result));
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].alive && is_in_container(all.items[i].pid, container))
            add_from_proc(top, &all.items[i]);
    return 0;
}

static bool add_from_ps(struct top *top, const struct json *line)
{
    const char *cells[COLUMNS];
    const struct json *cell = json_first(line);
    for (enum column column = 0; column < COLUMNS; column++, cell = cell->next) {
        cells[column] = json_text(cell);
        if (!cells[column])
            return false;
    }
    struct top_row row = {
        .process.pid = (pid_t)strtol(cells[PID], NULL, 10),
        .process.parent = (pid_t)strtol(cells[PARENT], NULL, 10),
        .process.start = process_clock() - strtoll(cells[AGE], NULL, 10) * sysconf(_SC_CLK_TCK),
        .process.is_fork = strtol(cells[FLAGS], NULL, 10) & PS_FORKED,
        .session = (pid_t)strtol(cells[SESSION], NULL, 10),
    };
    snprintf(row.process.name, sizeof row.process.name, "%s", cells[NAME]);
    if (cells[STATE][0] != 'Z' || strchr(cells[STATE], 'l'))
        add_row(top, &row);
    return true;
}

static int read_from_engine(struct docker_engine *engine, const char *container, struct top *top,
                            struct error *error)
{
    AUTO_CALLS calls = {0};
    struct buf path = {0};
    buf_add_text(&path, "/containers/");
    quote_url(&path, container);
    buf_add_text(&path, "/top?ps_args=");
    quote_url(&path, PS_ARGUMENTS);
    const struct docker_call *call = docker_calls_add(&calls, "GET", buf_take(&path));
    docker_perform(engine, &calls);
    for (const struct json *line = json_first(json_get(call->json, "Processes")); line;
         line = line->next)
        if (!add_from_ps(top, line))
            return docker_call_failed(engine, call, error);
    /* Podman lists the pids of the container's own namespace, which match nothing. */
    return top_find(top, top->init) ? 0 : docker_call_failed(engine, call, error);
}

int top_read(struct docker_engine *engine, const char *container, struct top *top,
             struct error *error)
{
    AUTO_CALLS calls = {0};
    const struct json *object = NULL;
    const struct docker_call *call = docker_ask_inspect(&calls, DOCKER_CONTAINER, container);
    docker_perform(engine, &calls);
    int result = docker_inspected(engine, call, DOCKER_CONTAINER, &object, error);
    int64_t init = 0;
    json_integer(json_get(json_get(object, "State"), "Pid"), &init);
    if (result < 0 || init <= 0 || init > INT32_MAX)
        return result;
    top->init = (pid_t)init;
    top->started = docker_parse_time(json_text(json_get(json_get(object, "State"), "StartedAt")));
    const char *mode = json_text(json_get(json_get(object, "HostConfig"), "PidMode"));
    top->shares_pids = mode && *mode && !text_equal(mode, "private");
    /* A /proc that hides other users' processes would show only some of the container's. */
    top->is_here = access("/proc/1/stat", R_OK) == 0 && docker_name_is_generated(container) &&
                   is_in_container(top->init, container);
    return top->is_here ? read_here(container, top, error)
                        : read_from_engine(engine, container, top, error);
}

int top_mark_execs(struct docker_engine *engine, const char *container, struct top *top,
                   struct error *error)
{
    AUTO_CALLS inspection = {0};
    AUTO_CALLS execs = {0};
    const struct json *object = NULL;
    const struct docker_call *call = docker_ask_inspect(&inspection, DOCKER_CONTAINER, container);
    docker_perform(engine, &inspection);
    int result = docker_inspected(engine, call, DOCKER_CONTAINER, &object, error);
    for (const struct json *id = json_first(json_get(object, "ExecIDs")); id; id = id->next)
        if (json_text(id))
            exec_ask(&execs, json_text(id));
    docker_perform(engine, &execs);
    for (size_t i = 0; i < execs.count; i++) {
        if (!json_is(json_get(execs.items[i]->json, "Running"), JSON_TRUE))
            continue;
        const struct top_row *row = top_find(top, (pid_t)exec_pid(engine, execs.items[i]));
        if (row)
            top->rows[row - top->rows].is_exec = true;
    }
    return result;
}
