#include "bridge/sandbox/docker/exec.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "bridge/sandbox/docker/recipe.h"
#include "bridge/sandbox/docker/streams.h"
#include "bridge/sandbox/scripts/scripts.h"
#include "bridge/sandbox/shell.h"
#include "helper/base/fd.h"
#include "helper/base/json_writer.h"
#include "helper/base/random.h"

#define STILL_RUNNING 256
#define CONTAINER_ENDED "the sandbox's container ended while the command ran"

/* Docker drops what it could not deliver within two seconds of a command's end. So while the reader
 * is slow, the end is looked for often, to take in the rest at once. */
#define STALLED_INTERVAL (250 * MILLISECOND)
#define IDLE_INTERVAL (10 * SECOND)

/* An engine closes the streams itself, a little after the command, whoever else holds them. */
#define CLOSING_TIMEOUT (10 * SECOND)
#define UNREAD_TIMEOUT (2 * SECOND)

struct exec {
    const struct texts *argv;
    const struct texts *environment; /* NULL for a script, which also gets no stdin */
    const char *user;
    const char *directory;
};

/* Returns the path of the new exec, to be freed; or NULL. */
static char *prepare(struct docker_client *client, const struct sandbox *sandbox,
                     const struct exec *exec, struct error *error)
{
    AUTO_BUF body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_texts(&writer, "Cmd", exec->argv);
    json_put_texts(&writer, "Env", exec->environment);
    json_put_text(&writer, "User", exec->user ? exec->user : "");
    json_put_text(&writer, "WorkingDir", exec->directory);
    json_put_bool(&writer, "AttachStdin", exec->environment);
    json_put_bool(&writer, "AttachStdout", true);
    json_put_bool(&writer, "AttachStderr", true);
    json_end_object(&writer);
    const struct docker_call *call = docker_client_call(
        client, "POST", text_format("/containers/%s/exec", sandbox_get(sandbox, "id")), body.data);
    const char *id = json_text(json_get(call->json, "Id"));
    if (call->status == 201 && id && docker_name_is_possible(id))
        return text_format("/exec/%s", id);
    docker_call_failed(&client->engine, call, error);
    return NULL;
}

char *exec_prepare_inside(struct docker_client *client, const struct sandbox *sandbox,
                          const char *user, struct error *error)
{
    AUTO_TEXTS argv = {0};
    texts_split(&argv, PROGRAM " inside", " ");
    return prepare(client, sandbox, &(struct exec){&argv, &(struct texts){0}, user, "/"}, error);
}

/* Its status, or STILL_RUNNING. */
static int ask_status(struct docker_client *client, const char *path, struct error *error)
{
    const struct docker_call *call =
        docker_client_call(client, "GET", text_format("%s/json", path), NULL);
    int64_t status = STILL_RUNNING;
    if (call->status == 404)
        return error_set(error, ENOENT, CONTAINER_ENDED);
    if (call->status != 200)
        return docker_call_failed(&client->engine, call, error);
    if (json_is(json_get(call->json, "Running"), JSON_TRUE))
        return STILL_RUNNING;
    if (!json_integer(json_get(call->json, "ExitCode"), &status))
        return error_set(error, EAGAIN, "Docker did not start the command");
    return (int)(status & 255);
}

int exec_await(struct docker_client *client, const char *path, struct error *error)
{
    for (usec_t deadline = clock_after(CLOSING_TIMEOUT); clock_now() < deadline;) {
        int status = ask_status(client, path, error);
        if (status != STILL_RUNNING)
            return status;
        clock_pause(10 * MILLISECOND);
    }
    return error_set(error, ETIMEDOUT, "a process of custody's in the sandbox did not end");
}

int exec_script(struct docker_client *client, const struct sandbox *sandbox, const char *user,
                const char *script, struct error *error)
{
    AUTO_TEXTS argv = {0};
    texts_split(&argv, "/bin/sh -c", " ");
    texts_add(&argv, script);
    AUTO_FREE char *path = prepare(client, sandbox, &(struct exec){&argv, NULL, user, "/"}, error);
    if (!path ||
        docker_client_check(
            client,
            docker_client_call(client, "POST", text_format("%s/start", path), EXEC_START_BODY),
            error))
        return -EIO;
    return exec_await(client, path, error);
}

/* The engine keeps the command's own pipe open, so the command is told as a pipe would tell it. */
static void tell_of_closed_reader(struct sandbox *sandbox, int64_t command_tag, usec_t *kill_at)
{
    struct error ignored;
    if (*kill_at == NEVER) {
        sandbox->backend->cancel(sandbox, command_tag, SIGPIPE, &ignored);
        *kill_at = clock_after(UNREAD_TIMEOUT);
    } else if (clock_now() >= *kill_at) {
        sandbox->backend->cancel(sandbox, command_tag, SIGKILL, &ignored);
    }
}

static int attend(struct sandbox *sandbox, struct docker_client *client, const char *path,
                  int64_t command_tag, struct streams *streams, struct error *error)
{
    usec_t kill_at = NEVER;
    usec_t pause = MILLISECOND;
    int status = STILL_RUNNING;
    while (status == STILL_RUNNING) {
        if (streams->has_ended)
            pause = usec_min(2 * pause, STALLED_INTERVAL);
        streams_carry(streams, streams->has_ended ? pause : IDLE_INTERVAL, STALLED_INTERVAL);
        docker_calls_free(&client->calls);
        status = ask_status(client, path, error);
        /* While the connection stands, so does the command, however busy the engine is. */
        if (status < 0 && status != -ENOENT && !streams->has_ended)
            status = STILL_RUNNING;
        if (status == STILL_RUNNING && streams->was_refused)
            tell_of_closed_reader(sandbox, command_tag, &kill_at);
        streams->was_refused = false;
    }
    streams_drain(streams, CLOSING_TIMEOUT);
    return sandbox_status(status, streams->has_lost);
}

static bool has_input(void)
{
    struct stat status;
    if (fstat(STDIN_FILENO, &status) == 0 && S_ISCHR(status.st_mode))
        return status.st_rdev != makedev(1, 3); /* /dev/null */
    return fd_wait(STDIN_FILENO, POLLIN, 0) != POLLHUP;
}

int exec_command(struct sandbox *sandbox, const struct sandbox_command *command,
                 struct error *error)
{
    if (shell_check_text(command->environment, "Docker", error) < 0)
        return -EILSEQ;
    AUTO_TEXTS argv = {0};
    shell_wrap(command, &argv);
    AUTO_FREE char *token = sandbox_get(sandbox, "podman") && has_input() ? random_token() : NULL;
    if (token) {
        AUTO_FREE char *script = text_format("token=%s; %s", token, podman_drain_script);
        shell_put_first(&argv, script);
    }
    shell_make_text(&argv);

    AUTO_DOCKER_CLIENT client = {0};
    docker_client_resume(&client, sandbox);
    AUTO_DOCKER_PLAN plan = {0};
    docker_plan_recall(sandbox, &plan);
    struct exec exec = {&argv, command->environment, sandbox_get(sandbox, "user"), plan.directory};
    AUTO_FREE char *path = prepare(&client, sandbox, &exec, error);
    if (!path)
        return -EIO;
    AUTO_FREE char *start = text_format("%s/start", path);
    AUTO_RAW raw = {.fd = -1};
    if (docker_client_post(&client, start, LINK_UPGRADE, EXEC_START_BODY, &raw, error) < 0)
        return -EIO;
    struct streams streams = {.raw = &raw, .token = token};
    return attend(sandbox, &client, path, command->command_tag, &streams, error);
}
