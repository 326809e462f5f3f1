#include "supervisor/serve/request.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "helper/base/environment.h"
#include "helper/mask/names.h"
#include "supervisor/options/lookup.h"
#include "teardown/resource/masking.h"

#define LONGEST_ID 128

static const char *const stream_names[] = {"stdin", "stdout", "stderr"};

/* In the order of the enum, each with the keys that it may have. */
static const struct {
    const char *name;
    const char *keys;
} ops[] = {
    {"start", "op id command argv options secrets stdin stdout stderr"},
    {"retry", "op id run force"},
    {"release", "op id"},
    {"cancel", "op id"},
    {"signal", "op id signal"},
    {"tail", "op id"},
};

void request_free(struct request *request)
{
    options_free(&request->options);
    json_free(request->document);
}

static int check_keys(const struct request *request, struct error *error)
{
    AUTO_TEXTS keys = {0};
    texts_split(&keys, ops[request->op].keys, " ");
    for (const struct json *item = json_first(request->document); item; item = item->next)
        if (!json_key(item) || !texts_contain(&keys, item->key))
            return error_set(error, EINVAL, "%s has no key '%s' (it has: %s)",
                             ops[request->op].name, item->key, ops[request->op].keys);
    return 0;
}

int request_parse(struct request *request, const char *line, size_t length, struct error *error)
{
    if (json_parse(line, length, &request->document, error) < 0)
        return error_set(error, EINVAL, "the line is not JSON: %s", error->text);
    const char *id = json_text(json_get(request->document, "id"));
    if (!id || !*id || strlen(id) > LONGEST_ID)
        return error_set(error, EINVAL,
                         "a request is an object whose id is a string of 1 to %d bytes",
                         LONGEST_ID);
    request->id = id;

    const char *op = json_text(json_get(request->document, "op"));
    size_t index = 0;
    while (index < COUNT_OF(ops) && !text_equal(ops[index].name, op))
        index++;
    if (index == COUNT_OF(ops))
        return error_set(error, EINVAL, "op must be start, release, cancel, signal, tail or retry");
    request->op = (enum request_op)index;

    int64_t signal = 0;
    if (request->op == OP_SIGNAL &&
        (!json_integer(json_get(request->document, "signal"), &signal) || signal < 1 ||
         signal > SIGRTMAX))
        return error_set(error, EINVAL, "signal must be a number from 1 to %d", SIGRTMAX);
    request->signal = (int)signal;
    return request->op <= OP_RETRY ? 0 : check_keys(request, error);
}

/* A member that is not null, or NULL. */
static const struct json *given(const struct request *request, const char *key)
{
    const struct json *value = json_get(request->document, key);
    return json_is(value, JSON_NULL) ? NULL : value;
}

static int read_texts(const struct request *request, const char *key, struct texts *texts,
                      struct error *error)
{
    const struct json *array = given(request, key);
    bool fits = !array || json_is(array, JSON_ARRAY);
    for (const struct json *item = json_first(array); item && fits; item = item->next) {
        fits = json_text(item) != NULL;
        texts_add(texts, fits ? item->text : "");
    }
    return fits ? 0 : error_set(error, EINVAL, "%s must be an array of strings without NUL", key);
}

static int read_options(struct request *request, const struct command_entry *entry,
                        struct error *error)
{
    const struct json *all = given(request, "options");
    if (all && !json_is(all, JSON_OBJECT))
        return error_set(error, EINVAL, "options must be an object");
    for (const struct json *item = json_first(all); item; item = item->next) {
        if (!json_key(item))
            return error_set(error, EINVAL, "an option's name cannot hold a NUL");
        AUTO_FREE char *written = text_format("--%s", item->key);
        const struct option *option = parse_option_name(entry, written, error);
        if (!option || option_apply_json(&request->options, option, item, error) < 0)
            return -EINVAL;
    }
    return 0;
}

static int read_streams(struct request *request, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(stream_names); i++) {
        const struct json *value = given(request, stream_names[i]);
        int64_t fd = -1;
        if (value && !json_text(value) && (!json_integer(value, &fd) || fd < 2 || fd > INT_MAX))
            return error_set(error, EINVAL, "%s must be null, a path, or a descriptor from 2 up",
                             stream_names[i]);
        request->streams[i] = (struct request_stream){(int)fd, json_text(value)};
    }
    return 0;
}

static int read_start(struct request *request, struct error *error)
{
    const struct json *command = given(request, "command");
    if (command && !json_text(command))
        return error_set(error, EINVAL, "command must be a string such as run or helper");
    const struct command_entry *entry = parse_command(command ? command->text : "run", error);
    if (!entry)
        return -EINVAL;
    if (!(entry->command & COMMANDS_SUPERVISING))
        return error_set(error, EINVAL, "'%s' is no command that starts a run", entry->name);
    struct options *options = &request->options;
    options_init(options, entry->command);
    if (read_texts(request, "argv", &options->arguments, error) < 0 ||
        read_texts(request, "secrets", &options->secrets, error) < 0 ||
        read_options(request, entry, error) < 0)
        return -EINVAL;
    return read_streams(request, error);
}

int request_read_details(struct request *request, struct error *error)
{
    if (check_keys(request, error) < 0)
        return -EINVAL;
    if (request->op == OP_START)
        return read_start(request, error);
    const struct json *force = given(request, "force");
    request->run = json_text(given(request, "run"));
    request->force = json_is(force, JSON_TRUE);
    if (!run_id_is_valid(request->run) || (force && !request->force && !json_is(force, JSON_FALSE)))
        return error_set(error, EINVAL, "retry needs a whole run id, and force as true or false");
    return 0;
}

void request_mask(const struct request *request, const char *text, struct buf *out)
{
    const struct options *options = &request->options;
    struct secrets *secrets = secrets_new();
    for (size_t i = 0; i < options->secrets.count; i++)
        secrets_add(secrets, options->secrets.items[i], strlen(options->secrets.items[i]), NULL);
    for (size_t i = 0; i < options->redact_variables.count; i++) {
        const char *value = environment_get(&options->settings, options->redact_variables.items[i]);
        if (value)
            secrets_add(secrets, value, strlen(value), NULL);
        secrets_add_variable(secrets, options->redact_variables.items[i]);
    }
    secrets_guess_from_environment(secrets, &options->settings, &options->unredacted);
    AUTO_FREE char *masked = masked_copy(secrets, text);
    mask_secrets(own_secrets(), masked, strlen(masked), out);
    secrets_free(secrets);
}
