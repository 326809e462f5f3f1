#include "bridge/sandbox/plugin/plugin.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bridge/sandbox/plugin/call.h"
#include "bridge/sandbox/plugin/find.h"
#include "bridge/sandbox/plugin/request.h"
#include "helper/mask/secrets.h"
#include "helper/process/signals.h"

#define QUESTION_TIMEOUT (60 * SECOND)
#define CREATE_TIMEOUT (1800 * SECOND)
#define CANCEL_TIMEOUT (20 * SECOND)
#define DESTROY_TIMEOUT (120 * SECOND)
#define RENEW_RETRY (2 * SECOND)
#define LONGEST_RENEWAL_SECONDS 86400

/* The plugin that was described last. A run has only one. */
static struct {
    struct sandbox_backend backend;
    struct plugin plugin;
    char *options;
} described;

static void note_plugin(struct sandbox *sandbox, const struct plugin *plugin)
{
    sandbox_set(sandbox, "program", plugin->program);
    sandbox_set(sandbox, "secrets", plugin->secrets);
    sandbox_set(sandbox, "mode", plugin->mode);
}

static void begin(struct call *call, const struct sandbox *sandbox, const char *operation)
{
    call_begin(call, sandbox, operation);
    json_put_text(&call->writer, "run", sandbox->run);
    request_put_sandbox(&call->writer, "sandbox", sandbox);
    if (sandbox->files)
        request_put_sandbox(&call->writer, "files", sandbox->files);
    if (sandbox->settings)
        request_put_settings(&call->writer, sandbox->settings);
}

/* The journal never masks a handle, which would be useless afterwards. So the plugin's credentials
 * must stay out of it; another secret can only be there by chance. */
static int take_handle(struct sandbox *sandbox, const struct call *call, const struct json *holder,
                       struct error *error)
{
    const struct json *handle = json_get(holder, "handle");
    AUTO_BUF text = {0};
    AUTO_BUF masked = {0};
    if (!handle)
        return 0;
    if (!json_is(handle, JSON_OBJECT))
        return call_reject(call, "a \"handle\" that is an object", error);
    json_put_value(&(struct json_writer){.out = &text}, NULL, handle);
    struct secrets *credentials = secrets_new();
    call_add_credentials(call, credentials);
    mask_secrets(credentials, text.data, text.length, &masked);
    secrets_free(credentials);
    if (!text_equal(text.data, masked.data))
        return call_reject(call, "a \"handle\" with no secret in it", error);
    sandbox_set(sandbox, "state", text.data);
    return 0;
}

static int prepare(struct sandbox *sandbox, struct error *error)
{
    AUTO_CALL call = {0};
    begin(&call, sandbox, "prepare");
    int result = call_make(&call, QUESTION_TIMEOUT, error);
    return result < 0 ? result : take_handle(sandbox, &call, call.reply, error);
}

/* The handle of a refusal counts too: it may name what was made before the failure. */
static int take_outcome(struct sandbox *sandbox, const struct call *call, int result,
                        struct error *error)
{
    if (result < 0 && result != -ECANCELED && !call->has_done_nothing)
        return result;
    struct error *first = result < 0 ? NULL : error;
    if (take_handle(sandbox, call, call->reply, first) < 0)
        return -EPROTO;
    if (text_equal(call->operation, "create") &&
        !json_is(json_get(call->reply, "settled"), JSON_FALSE))
        sandbox_set(sandbox, "creating", NULL);
    return sandbox->record(sandbox, first) < 0 ? -EIO : result;
}

int plugin_create(const struct plugin *plugin, struct sandbox *sandbox, struct error *error)
{
    bool is_new = sandbox->handle.count == 0;
    note_plugin(sandbox, plugin);
    if (is_new && plugin->prepares && prepare(sandbox, error) < 0) {
        texts_free(&sandbox->handle);
        return -EIO;
    }
    AUTO_CALL call = {0};
    begin(&call, sandbox, "create");
    sandbox_set(sandbox, "creating", "1");
    if (sandbox->record(sandbox, error) < 0)
        return -EIO;
    int result = take_outcome(sandbox, &call, call_make(&call, CREATE_TIMEOUT, error), error);
    const char *scratch = json_text(json_get(call.reply, "scratch"));
    sandbox->scratch = sandbox->state = text_copy(scratch ? scratch : "/tmp");
    return result;
}

/* A status would say that the command has ended, which nobody saw. */
static int share_fate(int signal)
{
    prctl(PR_SET_DUMPABLE, 0);
    signals_suffer(getpid(), signal);
    return 128 + signal;
}

int plugin_exec(struct sandbox *sandbox, const struct sandbox_command *command, struct error *error)
{
    AUTO_CALL call = {0};
    begin(&call, sandbox, "exec");
    request_put_command(&call.writer, command);
    int result = call_make_attached(&call, error);
    int64_t status = 0;
    if (result != 0)
        return result < 0 ? result : share_fate(result);
    if (!json_integer(json_get(call.reply, "status"), &status) || status < 0 || status > 255)
        return call_reject(&call, "a \"status\" from 0 to 255", error);
    return (int)status;
}

static enum sandbox_presence ask_presence(struct call *call, usec_t timeout, struct error *why)
{
    static const char *const states[] = {[SANDBOX_GONE] = "gone",
                                         [SANDBOX_SAID_GONE] = "claimed_gone",
                                         [SANDBOX_THERE] = "present",
                                         [SANDBOX_UNKNOWN] = "unknown"};
    if (call_make(call, timeout, why) < 0)
        return SANDBOX_UNKNOWN;
    AUTO_FREE char *detail = call_words(call, "detail");
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        if (text_equal(json_text(json_get(call->reply, "state")), states[i])) {
            error_set(why, 0, "the %s plugin says: %s", call->sandbox->backend_name,
                      detail ? detail : states[i]);
            return (enum sandbox_presence)i;
        }
    }
    call_reject(call, "a \"state\" of gone, claimed_gone, present or unknown", why);
    return SANDBOX_UNKNOWN;
}

/* An entry with no program is that of a built-in backend of some other version. */
static bool has_program(const struct sandbox *sandbox, struct error *why)
{
    const char *program = sandbox_get(sandbox, "program");
    if (!program)
        error_set(why, ENOENT, "this version of custody does not have that backend");
    return program;
}

enum sandbox_presence plugin_cancel(struct sandbox *sandbox, int64_t command_tag, int signal,
                                    struct error *error)
{
    AUTO_CALL call = {0};
    begin(&call, sandbox, "cancel");
    request_put_cancel(&call.writer, command_tag, signal);
    return has_program(sandbox, error) ? ask_presence(&call, CANCEL_TIMEOUT, error)
                                       : SANDBOX_UNKNOWN;
}

enum sandbox_presence plugin_look(struct sandbox *sandbox, struct error *why)
{
    AUTO_CALL call = {0};
    begin(&call, sandbox, "look");
    enum sandbox_presence presence =
        has_program(sandbox, why) ? ask_presence(&call, QUESTION_TIMEOUT, why) : SANDBOX_UNKNOWN;
    if (!sandbox_get(sandbox, "creating") || presence == SANDBOX_UNKNOWN)
        return presence;
    if (presence == SANDBOX_THERE) {
        sandbox_set(sandbox, "creating", NULL);
        sandbox->record(sandbox, NULL);
    } else if (!json_is(json_get(call.reply, "settled"), JSON_TRUE)) {
        error_set(why, EINPROGRESS,
                  "the %s plugin does not find it, but never finished creating it, so it may yet "
                  "appear (if it cannot: custody forget %s)",
                  sandbox->backend_name, text_after(sandbox->name, "custody-"));
        return SANDBOX_UNKNOWN;
    }
    return presence;
}

int plugin_destroy(struct sandbox *sandbox, struct error *error)
{
    /* Once it is destroyed, nothing could show that the create had taken effect. */
    if (sandbox_get(sandbox, "creating"))
        plugin_look(sandbox, error);
    if (!has_program(sandbox, error))
        return -ENOENT;
    AUTO_CALL call = {0};
    begin(&call, sandbox, "destroy");
    int result = call_make(&call, DESTROY_TIMEOUT, error);
    return json_get(call.reply, "handle") ? take_outcome(sandbox, &call, result, error) : result;
}

static usec_t renew(struct sandbox *sandbox)
{
    AUTO_CALL call = {0};
    struct error ignored;
    int64_t seconds = 0;
    begin(&call, sandbox, "renew");
    if (call_make(&call, QUESTION_TIMEOUT, &ignored) < 0)
        return RENEW_RETRY;
    if (!json_get(call.reply, "again"))
        return NEVER;
    if (!json_integer(json_get(call.reply, "again"), &seconds) || seconds < 0)
        return RENEW_RETRY;
    return (seconds < LONGEST_RENEWAL_SECONDS ? seconds : LONGEST_RENEWAL_SECONDS) * SECOND;
}

/* A call that is about no one sandbox. */
static void begin_general(struct call *call, const struct plugin *plugin, struct sandbox *probe,
                          const char *operation)
{
    probe->progress_fd = probe->interrupt = -1;
    note_plugin(probe, plugin);
    call_begin(call, probe, operation);
    if (probe->settings)
        request_put_settings(&call->writer, probe->settings);
}

static int ask(struct call *call, const struct plugin *plugin, struct sandbox *probe,
               const char *operation, struct error *error)
{
    begin_general(call, plugin, probe, operation);
    int result = call_make(call, QUESTION_TIMEOUT, error);
    texts_free(&probe->handle);
    return result;
}

int plugin_check(const struct plugin *plugin, struct sandbox *probe, struct buf *found,
                 struct error *error)
{
    AUTO_CALL call = {0};
    int result = ask(&call, plugin, probe, "check", error);
    if (result == 0) {
        AUTO_FREE char *detail = call_words(&call, "detail");
        buf_format(found, "%s: %s", plugin->program, detail ? detail : "ready");
    }
    return result;
}

static void take_found(struct call *call, const struct json *found)
{
    const struct sandbox *probe = call->sandbox;
    struct sandbox *sandbox =
        sandboxes_add(call->context, probe, json_text(json_get(found, "name")),
                      sandbox_role_named(json_text(json_get(found, "role"))));
    if (!sandbox)
        return;
    for (size_t i = 0; i < probe->handle.count; i++)
        texts_add(&sandbox->handle, probe->handle.items[i]);
    if (take_handle(sandbox, call, found, NULL) < 0)
        error_set(&call->fault, EPROTO, "a \"handle\" is not an object, or has a secret in it");
    else
        sandbox_set(sandbox, "id", json_text(json_get(json_get(found, "handle"), "id")));
}

int plugin_enumerate(const struct plugin *plugin, struct sandbox *probe, struct sandboxes *found,
                     struct error *error)
{
    AUTO_CALL call = {0};
    begin_general(&call, plugin, probe, "list");
    call.take_found = take_found;
    call.context = found;
    return call_make(&call, QUESTION_TIMEOUT, error);
}

static int create(struct sandbox *sandbox, struct error *error)
{
    return plugin_create(&described.plugin, sandbox, error);
}

static int list(struct sandbox *probe, struct sandboxes *found, struct error *error)
{
    return plugin_enumerate(&described.plugin, probe, found, error);
}

/* The items of an array that are among the `allowed` words, or any if that is NULL. */
static char *join(const struct json *array, const char *allowed)
{
    AUTO_TEXTS words = {0};
    struct buf joined = {0};
    texts_split(&words, allowed ? allowed : "", " ");
    buf_add_text(&joined, "");
    for (const struct json *item = json_first(array); item; item = item->next)
        if (json_text(item) && (!allowed || texts_contain(&words, item->text)))
            buf_format(&joined, "%s%s", joined.length ? " " : "", item->text);
    return buf_take(&joined);
}

static bool lists(const struct call *call, const char *key, const char *word)
{
    AUTO_FREE char *found = join(json_get(call->reply, key), word);
    return *found;
}

static const struct sandbox_backend *describe(struct sandbox *probe, struct error *error)
{
    const char *name = probe->backend_name;
    AUTO_CALL call = {0};
    text_replace(&described.plugin.program, plugin_locate(name));
    text_replace(&described.plugin.secrets, NULL);
    if (!described.plugin.program) {
        error_set(error, ENOENT, "there is no " PLUGIN_PREFIX "%s on PATH", name);
        return NULL;
    }
    if (ask(&call, &described.plugin, probe, "describe", error) < 0)
        return NULL;
    bool cancels = lists(&call, "operations", "cancel");
    if (lists(&call, "options", "reuse") && !cancels) {
        call_reject(&call, "the \"cancel\" operation, which \"reuse\" needs", error);
        return NULL;
    }
    text_replace(&described.options, join(json_get(call.reply, "options"), PLUGIN_OPTIONS));
    text_replace(&described.plugin.secrets, join(json_get(call.reply, "secrets"), NULL));
    described.plugin.prepares = lists(&call, "operations", "prepare");
    described.backend = plugin_backend;
    described.backend.options = described.options;
    described.backend.secret_variables = described.plugin.secrets;
    described.backend.create = create;
    described.backend.cancel = cancels ? plugin_cancel : NULL;
    described.backend.renew = lists(&call, "operations", "renew") ? renew : NULL;
    described.backend.list = lists(&call, "operations", "list") ? list : NULL;
    return &described.backend;
}

static int check(const char *name, const struct sandbox_settings *settings, struct buf *found,
                 struct error *error)
{
    struct sandbox probe = {.backend_name = name};
    if (!describe(&probe, error))
        return -EIO;
    probe.settings = settings;
    return plugin_check(&described.plugin, &probe, found, error);
}

const struct sandbox_backend plugin_backend = {
    .options = "",
    .shares_tmp = true,
    .describe = describe,
    .check = check,
    .exec = plugin_exec,
    .cancel = plugin_cancel,
    .destroy = plugin_destroy,
    .look = plugin_look,
};
