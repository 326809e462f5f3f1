#include "bridge/sandbox/vercel/command.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "bridge/sandbox/shell.h"
#include "helper/base/json_writer.h"

#define LATE_START_TIMEOUT (5 * SECOND)

static char *describe(const struct texts *argv, const struct texts *environment, bool has_input)
{
    struct buf body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "command", argv->items[0]);
    json_begin_array(&writer, "args");
    for (size_t i = 1; i < argv->count; i++)
        json_put_text(&writer, NULL, argv->items[i]);
    json_end_array(&writer);
    json_begin_object(&writer, "env");
    for (size_t i = 0; i < environment->count; i++) {
        const char *setting = environment->items[i];
        AUTO_FREE char *name = text_copy_bytes(setting, strcspn(setting, "="));
        json_put_text(&writer, name, setting + strlen(name) + 1);
    }
    json_end_object(&writer);
    json_put_bool(&writer, "sudo", false);
    if (has_input)
        json_put_bool(&writer, "attachStdin", true);
    json_end_object(&writer);
    return buf_take(&body);
}

static int post(struct vercel *api, struct service_call *call, char **id, struct error *error)
{
    call->method = "POST";
    int result = vercel_ask_session(api, call, "/cmd", NULL, error);
    *id = text_copy(json_text(json_get(json_get(call->json, "command"), "id")));
    if (result < 0 || *id)
        return result;
    call->is_in_doubt = true;
    return service_nonsense(&api->service, call, "a command", error);
}

/* The id, to be freed, of the command that has the tag among its arguments; or NULL. */
static char *find_tagged(struct vercel *api, int64_t command_tag, bool only_running)
{
    AUTO_FREE char *word = text_format("%lld", (long long)command_tag);
    AUTO_SERVICE_CALL call = {.method = "GET", .timeout = LATE_START_TIMEOUT};
    vercel_ask_session(api, &call, "/cmd", NULL, &(struct error){0});
    for (const struct json *one = json_first(json_get(call.json, "commands")); one; one = one->next)
        for (const struct json *arg = json_first(json_get(one, "args")); arg; arg = arg->next)
            if (text_equal(json_text(arg), word) &&
                !(only_running && json_is(json_get(one, "exitCode"), JSON_NUMBER)))
                return text_copy(json_text(json_get(one, "id")));
    return NULL;
}

/* A start that is still on its way when the command is killed finds this file, and gives up. */
static char *tombstone_of(const struct sandbox *sandbox, int64_t command_tag)
{
    return sandbox->scratch
               ? text_format("%s/killed.%lld", sandbox->scratch, (long long)command_tag)
               : NULL;
}

int vercel_start_command(struct vercel *api, const struct sandbox_command *command, bool has_input,
                         char **id, struct error *error)
{
    int result = shell_check_text(command->environment, "Vercel", error);
    if (result < 0)
        return result;
    AUTO_TEXTS argv = {0};
    shell_wrap(command, &argv);
    shell_make_text(&argv);
    AUTO_FREE char *tombstone = tombstone_of(api->sandbox, command->command_tag);
    if (tombstone) {
        AUTO_FREE char *guard =
            text_format("ulimit -S -m %lld; [ ! -e %s ] || exit 137; exec \"$@\"",
                        (long long)command->command_tag, tombstone);
        shell_put_first(&argv, guard);
    }
    AUTO_FREE char *body = describe(&argv, command->environment, has_input);
    AUTO_SERVICE_CALL call = {.body = body, .is_unrepeatable = true};
    result = post(api, &call, id, error);
    if (result == 0 || !call.is_in_doubt)
        return result;
    usec_t deadline = clock_after(LATE_START_TIMEOUT);
    for (usec_t pause = 0; !*id && !(*id = find_tagged(api, command->command_tag, false));)
        if (service_pause(&api->service, &pause, SECOND, deadline) < 0)
            return error_set(error, EIO, "%s (the command may yet start, so it was not sent again)",
                             error->text);
    return 0;
}

int vercel_status_of(const struct service_call *call)
{
    int64_t code = 0;
    if (!json_integer(json_get(json_get(call->json, "command"), "exitCode"), &code))
        return -1;
    return code >= 0 && code <= 255 ? (int)code : code < -1 && code > -NSIG ? 128 - (int)code : 255;
}

int vercel_run_script(struct vercel *api, const char *script, bool is_repeatable,
                      struct error *error)
{
    AUTO_TEXTS argv = {0};
    shell_put_first(&argv, script);
    AUTO_FREE char *body = describe(&argv, &(struct texts){0}, false);
    AUTO_FREE char *id = NULL;
    AUTO_SERVICE_CALL start = {.body = body, .is_unrepeatable = !is_repeatable};
    int result = post(api, &start, &id, error);
    usec_t deadline = clock_after(SERVICE_TIMEOUT);
    for (usec_t pause = 0; result == 0;) {
        AUTO_SERVICE_CALL wait = {.method = "GET"};
        result = vercel_ask_session(api, &wait, "/cmd/%?wait=true", id, error);
        if (result == 0 && vercel_status_of(&wait) >= 0)
            return vercel_status_of(&wait);
        if (result == 0 && service_pause(&api->service, &pause, SECOND, deadline) < 0)
            return error_set(error, ETIMEDOUT, "a script in the sandbox has not ended");
    }
    return result;
}

static void use_kill_route(struct vercel *api, int64_t command_tag, int signal)
{
    AUTO_FREE char *id = find_tagged(api, command_tag, true);
    AUTO_FREE char *body = text_format("{\"signal\":%d}", signal & ~SANDBOX_PASSED);
    AUTO_SERVICE_CALL call = {.method = "POST", .body = body, .timeout = LATE_START_TIMEOUT};
    if (id)
        vercel_ask_session(api, &call, "/cmd/%/kill", id, &(struct error){0});
}

/* The kill route may reach only the first process. It comes second, since the script knows some
 * descendants only by their parents, and is left out where it would repeat a signal. */
enum sandbox_presence vercel_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                    struct error *error)
{
    AUTO_VERCEL api = {0};
    if (vercel_open(&api, sandbox, error) < 0)
        return SANDBOX_UNKNOWN;
    AUTO_FREE char *tombstone = signal == SIGKILL ? tombstone_of(sandbox, command_tag) : NULL;
    AUTO_FREE char *killer = shell_kill_script(command_tag, command_tag, signal);
    AUTO_FREE char *script =
        tombstone ? text_format("true >%s; %s", tombstone, killer) : text_copy(killer);
    int status = vercel_run_script(&api, script, signal == SIGKILL, error);
    if (signal == SIGKILL || status < 0 || status > 1)
        use_kill_route(&api, command_tag, signal);
    if (status > 0)
        error_set(error, EBUSY, "some of its processes are still running in the sandbox");
    return status == 0 ? SANDBOX_SAID_GONE : status == 1 ? SANDBOX_THERE : SANDBOX_UNKNOWN;
}
