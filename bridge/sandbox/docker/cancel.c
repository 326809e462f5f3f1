#include "bridge/sandbox/docker/cancel.h"

#include <errno.h>
#include <signal.h>

#include "bridge/sandbox/docker/exec.h"
#include "bridge/sandbox/docker/recipe.h"
#include "bridge/sandbox/docker/remains.h"
#include "bridge/sandbox/shell.h"

/* A runtime that fails to start a script reports statuses of its own, 1 among them. */
#define NONE_LEFT 100
#define SOME_LEFT 101

/* A runtime needs several threads inside to start one process. */
#define ROOM 64
#define ATTEMPTS 3

#define STOP_TIMEOUT (5 * SECOND)
#define STOP_INTERVAL (100 * MILLISECOND)

struct cancel {
    struct docker_client client;
    struct sandbox *sandbox;
    const struct json *container;
    const char *id;
    char *script;
};

static bool has_run(int status)
{
    return status == NONE_LEFT || status == SOME_LEFT;
}

static void set_pids_limit(struct cancel *cancel, int64_t limit)
{
    bool is_podman = cancel->client.engine.is_podman;
    AUTO_FREE char *body = text_format(
        is_podman ? "{\"pids\":{\"limit\":%lld}}" : "{\"PidsLimit\":%lld}", (long long)limit);
    docker_client_call(
        &cancel->client, "POST",
        text_format("%s/containers/%s/update", is_podman ? "/libpod" : "", cancel->id), body);
}

/* In a shared PID namespace, the first process would reach those of strangers. */
static void signal_first_process(struct cancel *cancel, const char *signal)
{
    const char *mode = json_text(json_get(json_get(cancel->container, "HostConfig"), "PidMode"));
    if (text_equal(mode, "") || text_equal(mode, "private"))
        docker_client_call(&cancel->client, "POST",
                           text_format("/containers/%s/kill?signal=%s", cancel->id, signal), NULL);
}

/* At its limit a container has no room for the script. Room is made for a moment, with all else
 * stopped, or a fork loop would take it. */
static int run_script(struct cancel *cancel, const char *user, struct error *error)
{
    int status = exec_script(&cancel->client, cancel->sandbox, user, cancel->script, error);
    int64_t limit = 0;
    json_integer(json_get(json_get(cancel->container, "HostConfig"), "PidsLimit"), &limit);
    if (has_run(status) || limit <= 0 || limit > INT32_MAX ||
        docker_stalled(&cancel->client.engine))
        return status;
    for (int64_t attempt = 1; attempt <= ATTEMPTS && !has_run(status); attempt++) {
        signal_first_process(cancel, SIGNAL_FREEZE);
        set_pids_limit(cancel, limit + attempt * ROOM);
        status = exec_script(&cancel->client, cancel->sandbox, user, cancel->script, error);
    }
    set_pids_limit(cancel, limit);
    signal_first_process(cancel, SIGNAL_THAW);
    return status;
}

/* Without CAP_KILL even root cannot signal a process that became another user. */
static int run_as_each_user(struct cancel *cancel, struct error *error)
{
    const struct docker_call *call = docker_client_call(
        &cancel->client, "GET",
        text_format("/containers/%s/top?ps_args=%s", cancel->id,
                    cancel->client.engine.is_podman ? "user,pid" : "-o%20uid,pid"),
        NULL);
    AUTO_TEXTS users = {0};
    int status = SOME_LEFT;
    const struct json *row = json_first(json_get(call->json, "Processes"));
    for (; row && status != NONE_LEFT; row = row->next) {
        const char *user = json_text(json_first(row));
        if (!user || texts_contain(&users, user))
            continue;
        texts_add(&users, user);
        status = run_script(cancel, user, error);
    }
    return status == NONE_LEFT ? status : SOME_LEFT;
}

static bool mentions(const struct json *list, const char *word)
{
    for (const struct json *item = json_first(list); item; item = item->next)
        if (text_equal(json_text(item), word))
            return true;
    return false;
}

/* The engine goes on starting a command whose client has gone, perhaps until after the script. */
static bool is_under_way(struct cancel *cancel, int64_t command_tag)
{
    AUTO_FREE char *word = text_format("%lld", (long long)command_tag);
    AUTO_CALLS calls = {0};
    const struct json *id = json_first(json_get(cancel->container, "ExecIDs"));
    for (; id; id = id->next)
        if (json_text(id) && docker_name_is_possible(json_text(id)))
            docker_calls_add(&calls, "GET", text_format("/exec/%s/json", json_text(id)));
    docker_perform(&cancel->client.engine, &calls);
    for (size_t i = 0; i < calls.count; i++) {
        const struct json *exec = calls.items[i]->json;
        if (json_is(json_get(exec, "Running"), JSON_TRUE) &&
            mentions(json_get(json_get(exec, "ProcessConfig"), "arguments"), word))
            return true;
    }
    return false;
}

static int signal_tagged(struct cancel *cancel, int64_t command_tag, int signal,
                         struct error *error)
{
    const char *user = sandbox_get(cancel->sandbox, "user");
    int status = run_script(cancel, user, error);
    if (signal != SIGKILL)
        return status;
    for (int i = 0; i < ATTEMPTS && status == NONE_LEFT && is_under_way(cancel, command_tag); i++)
        status = run_script(cancel, user, error);
    return status == SOME_LEFT ? run_as_each_user(cancel, error) : status;
}

static bool has_stopped(const struct json *container)
{
    return !container || json_is(json_get(json_get(container, "State"), "Running"), JSON_FALSE);
}

/* A container that is dying refuses an exec for a while before the engine calls it stopped. */
static bool stops_soon(struct cancel *cancel)
{
    struct error ignored;
    for (usec_t deadline = clock_after(STOP_TIMEOUT); clock_now() < deadline;) {
        if (remains_find(&cancel->client, cancel->sandbox, &cancel->container, &ignored) < 0)
            return false;
        if (has_stopped(cancel->container))
            return true;
        clock_pause(STOP_INTERVAL);
    }
    return false;
}

static enum sandbox_presence carry_out(struct cancel *cancel, int64_t command_tag, int signal,
                                       struct error *error)
{
    if (docker_client_open(&cancel->client, cancel->sandbox, error) < 0 ||
        remains_find(&cancel->client, cancel->sandbox, &cancel->container, error) < 0)
        return SANDBOX_UNKNOWN;
    if (has_stopped(cancel->container))
        return SANDBOX_GONE;
    /* custody inside ends its unfinished commands when its stream ends, and then exits with 0. */
    const char *inside = sandbox_get(cancel->sandbox, "inside_exec");
    bool inside_has_left = inside && exec_await(&cancel->client, inside, error) == 0;
    int status = signal_tagged(cancel, command_tag, signal, error);
    if (status == NONE_LEFT || (inside_has_left && !has_run(status)))
        return SANDBOX_SAID_GONE;
    if (signal == SIGKILL && !has_run(status) && stops_soon(cancel))
        return SANDBOX_GONE;
    if (status == SOME_LEFT)
        error_set(error, EBUSY, "some of its processes are still in the container");
    else if (status >= 0)
        error_set(error, EIO, "cannot run a shell in the container (status %d)", status);
    return status == SOME_LEFT ? SANDBOX_THERE : SANDBOX_UNKNOWN;
}

enum sandbox_presence cancel_command(struct sandbox *sandbox, int64_t command_tag, int signal,
                                     struct error *error)
{
    AUTO_FREE char *inner = shell_kill_script(command_tag, command_tag, signal);
    AUTO_FREE char *script = text_format("trap 'exit $((%d + $?))' EXIT; %s", NONE_LEFT, inner);
    struct cancel cancel = {.sandbox = sandbox, .id = sandbox_get(sandbox, "id"), .script = script};
    enum sandbox_presence presence =
        cancel.id ? carry_out(&cancel, command_tag, signal, error) : SANDBOX_GONE;
    docker_client_close(&cancel.client);
    return presence;
}
