#include "supervisor/batch/spec.h"

#include <errno.h>
#include <string.h>

#include "helper/base/environment.h"
#include "helper/base/quote.h"
#include "helper/base/units.h"
#include "supervisor/batch/fill.h"
#include "supervisor/batch/filler.h"
#include "supervisor/options/lookup.h"
#include "supervisor/run/metering.h"
#include "supervisor/run/run.h"

/* Linux executes nothing with a longer argument. */
#define LONGEST_WORD 131071

#define LAST_TURN 2

struct kind {
    const char *key;
    enum command command;
};

static const struct kind plain = {"run", COMMAND_RUN};
static const struct kind kinds[] = {
    {"helper", COMMAND_HELPER},
    {"agentenv", COMMAND_AGENTENV},
    {"sandbox", COMMAND_SANDBOX},
    {"stack", COMMAND_STACK},
};

struct draft {
    struct spec *spec;
    const struct json *line; /* NULL for a line of text */
    const struct kind *kind;
    struct texts host;    /* the helper's words, the bundle and its task, the backend or the file */
    struct texts command; /* its words */
    struct filler filler;
};

void spec_free(struct spec *spec)
{
    options_free(&spec->options);
    free(spec->id);
    texts_free(&spec->params);
}

static uint64_t hash_of(const char *name, const struct texts *words)
{
    uint64_t hash = text_hash(TEXT_HASH_START, name);
    for (size_t i = 0; words && i < words->count; i++)
        hash = text_hash(hash, words->items[i]);
    return hash;
}

/* An option that a trial has, and a run has not. */
static bool is_for_trials(const char *name)
{
    return text_equal(name, "setup") || text_equal(name, "prepare");
}

static const struct option *find_option(const struct draft *draft, const char *name)
{
    return option_find(is_for_trials(name) ? COMMAND_BATCH : draft->kind->command, name);
}

bool spec_is_default(const char *name)
{
    return (is_for_trials(name) || option_find(COMMANDS_SUPERVISING, name)) &&
           !text_equal(name, "owner") && !text_equal(name, "quiet") &&
           !text_equal(name, "tmpdir") && !text_equal(name, "redact-file");
}

static bool is_off(const struct json *value)
{
    return json_is(value, JSON_NULL) || json_is(value, JSON_FALSE);
}

/* The line's own choice comes before the command line's. */
static int choose_kind(struct draft *draft, const struct batch_options *batch, struct error *error)
{
    const char *defaults[] = {batch->helper, batch->agentenv, batch->sandbox, batch->stack};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct json *value = json_get(draft->line, kinds[i].key);
        if (!value || is_off(value))
            continue;
        if (draft->kind != &plain)
            return error_set(error, EINVAL, "a trial cannot have both \"%s\" and \"%s\"",
                             draft->kind->key, kinds[i].key);
        draft->kind = &kinds[i];
        if (filler_add_json(&draft->filler, value, kinds[i].command == COMMAND_HELPER, &draft->host,
                            error) < 0)
            return -EINVAL;
    }
    for (size_t i = 0; i < COUNT_OF(kinds) && draft->kind == &plain; i++) {
        if (!defaults[i] || json_get(draft->line, kinds[i].key))
            continue;
        draft->kind = &kinds[i];
        if (filler_add_text(&draft->filler, defaults[i], kinds[i].command == COMMAND_HELPER,
                            &draft->host, error) < 0)
            return -EINVAL;
    }
    if (draft->kind->command == COMMAND_SANDBOX && draft->host.count > 1)
        return error_set(error, EINVAL, "\"sandbox\" must be the name of one backend");
    if (draft->kind->command == COMMAND_STACK && draft->host.count > 1)
        return error_set(error, EINVAL, "\"stack\" must be the path of one file");
    return 0;
}

static bool is_turned_off(const struct draft *draft, const char *name)
{
    for (const struct json *member = json_first(draft->line); member; member = member->next) {
        AUTO_FREE char *key =
            is_off(member) ? option_name_of_key(member->key, member->key_length) : NULL;
        if (text_equal(key, name))
            return true;
    }
    return false;
}

static void note(struct spec *spec, const char *name, const char *value)
{
    /* Who may read a result does not make it another trial's. */
    if (!text_equal(name, "file-mode"))
        spec->options_hash += text_hash(hash_of(name, NULL), value);
}

/* --env can make something of a parameter's variable, as in OPT=-O{OPT}, but cannot hide it. */
static bool hides_param(const struct spec *spec, const char *setting)
{
    AUTO_FREE char *name = text_copy_bytes(setting, strcspn(setting, "="));
    return environment_get(&spec->params, name) && !fill_uses(setting, name);
}

/* Fills in the value, and applies it. `is_noted` says that the digest has it as it was written. */
static int apply_text(struct draft *draft, const struct option *option, const char *value,
                      bool is_noted, struct error *error)
{
    struct spec *spec = draft->spec;
    bool is_shell = text_equal(option->value, "SHELL") ||
                    (text_equal(option->name, "ready") && text_after(value, "cmd="));
    if (text_equal(option->name, "env") && hides_param(spec, value))
        return 0;
    if (text_after(option->name, "docker-") && hides_param(spec, "run") && fill_uses(value, "run"))
        return error_set(error, EINVAL,
                         "{run} in --%s is the run's id, so give the parameter another name",
                         option->name);
    AUTO_FREE char *filled = filler_copy(&draft->filler, value, is_shell, error);
    if (!filled)
        return -EINVAL;
    if (!is_noted || !text_equal(filled, value))
        note(spec, option->name, filled);
    return option_apply(&spec->options, option, filled, error);
}

static int apply_item(struct draft *draft, const struct option *option, const struct json *item,
                      struct error *error)
{
    if (option->value && json_text(item))
        return apply_text(draft, option, item->text, true, error);
    return option_apply_json(&draft->spec->options, option, item, error);
}

static int apply_defaults(struct draft *draft, const struct texts *defaults, struct error *error)
{
    for (size_t i = 0; i < defaults->count; i += 2) {
        const char *name = defaults->items[i];
        const struct option *option = find_option(draft, name);
        if (!option || !spec_is_default(name) || is_turned_off(draft, name))
            continue;
        if (apply_text(draft, option, defaults->items[i + 1], false, error) < 0)
            return -EINVAL;
    }
    return 0;
}

static int apply_variables(struct draft *draft, const struct option *option,
                           const struct json *variables, struct error *error)
{
    for (const struct json *item = json_first(variables); item; item = item->next) {
        const char *value = json_is(item, JSON_NUMBER) ? item->text : json_text(item);
        if (!value || !json_key(item) || strchr(item->key, '='))
            return error_set(error, EINVAL, "\"env\" must map names to strings or numbers");
        AUTO_FREE char *setting = text_format("%s=%s", item->key, value);
        if (apply_text(draft, option, setting, false, error) < 0)
            return -EINVAL;
    }
    return 0;
}

/* The key that other programs call by that name, or NULL. */
static const char *key_for_synonym(const char *name)
{
    static const char *const synonyms[][2] = {
        {"cmd", "command"},       {"argv", "command"},   {"args", "command"},
        {"run", "command"},       {"script", "command"}, {"name", "id"},
        {"parameters", "params"}, {"parms", "params"},   {"matrix", "params"},
        {"environment", "env"},
    };
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (text_equal(name, synonyms[i][0]))
            return synonyms[i][1];
    return NULL;
}

static int refuse_key(const struct draft *draft, const char *key, const char *name,
                      struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (option_find(kinds[i].command, name) && option_find(COMMAND_BATCH, name))
            return error_set(error, EINVAL, "the key \"%s\" is only for a trial with \"%s\"", key,
                             kinds[i].key);
    if (option_find(COMMAND_BATCH, name))
        return error_set(error, EINVAL, "unknown key \"%s\" (give --%s for the whole batch)", key,
                         name);
    const char *nearest = key_for_synonym(name);
    if (!nearest)
        nearest = parse_nearest_option(draft->kind->command, name, "command");
    if (!nearest)
        nearest = parse_nearest_word(name, (const char *[]){"params", "setup", "prepare", NULL});
    if (nearest && !text_equal(nearest, name))
        return error_set(error, EINVAL, "unknown key \"%s\" (did you mean \"%s\"?)", key, nearest);
    return error_set(error, EINVAL, "unknown key \"%s\" (see custody batch --help)", key);
}

static int apply_member(struct draft *draft, const struct json *member, struct error *error)
{
    struct spec *spec = draft->spec;
    AUTO_FREE char *name = option_name_of_key(member->key, member->key_length);
    bool is_read = text_equal(name, "id") || text_equal(name, "command") || params_is_key(name);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        is_read = is_read || text_equal(name, kinds[i].key);
    if (is_read)
        return 0;
    const struct option *option = find_option(draft, name);
    if (!option || !(option_find(COMMAND_BATCH, name) || text_equal(name, "receipt")))
        return refuse_key(draft, member->key, name, error);
    if (text_equal(name, "env") && json_is(member, JSON_OBJECT))
        return apply_variables(draft, option, member, error);
    AUTO_BUF value = {0};
    json_put_value(&(struct json_writer){.out = &value}, NULL, member);
    note(spec, name, value.data);
    if (!json_is(member, JSON_ARRAY))
        return apply_item(draft, option, member, error);
    for (const struct json *item = json_first(member); item; item = item->next)
        if (apply_item(draft, option, item, error) < 0)
            return -EINVAL;
    return 0;
}

static void place_command(struct draft *draft)
{
    struct options *options = &draft->spec->options;
    options->arguments = draft->host;
    draft->host = (struct texts){0};
    AUTO_BUF script = {0};
    for (size_t i = 0; i < draft->command.count; i++) {
        if (options->command & COMMANDS_WITH_HANDSHAKE) {
            buf_add_text(&script, i ? " " : "exec ");
            quote_shell(&script, draft->command.items[i]);
        } else {
            texts_add(&options->arguments, draft->command.items[i]);
        }
    }
    bool is_script = !json_is(json_get(draft->line, "command"), JSON_ARRAY);
    if (script.length > 0)
        options->exec =
            text_copy(is_script ? draft->command.items[draft->command.count - 1] : script.data);
}

static int read_command(struct draft *draft, const char *script, struct error *error)
{
    const struct json *command = json_get(draft->line, "command");
    if (!script && !command)
        return error_set(error, EINVAL, "it has no \"command\"");
    if ((script ? filler_add_text(&draft->filler, script, true, &draft->command, error)
                : filler_add_json(&draft->filler, command, true, &draft->command, error)) < 0)
        return -EINVAL;
    for (size_t i = 0; i < draft->command.count; i++)
        if (strlen(draft->command.items[i]) > LONGEST_WORD)
            return error_set(error, E2BIG,
                             "a command, or one word of it, can have at most %d bytes",
                             LONGEST_WORD);
    return 0;
}

/* The parameters that the id does not use follow it, as in gzip[level=3,file=a]. */
static int read_id(struct draft *draft, uint32_t number, struct error *error)
{
    struct spec *spec = draft->spec;
    const struct json *value = json_get(draft->line, "id");
    const char *id = json_is(value, JSON_NUMBER) ? value->text : json_text(value);
    if (value && (!id || !*id || strlen(id) > SPEC_MAX_ID))
        return error_set(error, EINVAL, "\"id\" must be a string of 1 to %d bytes, or a number",
                         SPEC_MAX_ID);
    AUTO_BUF whole = {0};
    if (fill_text(&spec->params, id ? id : number_text(number).text, &whole, error) < 0)
        return -EINVAL;
    size_t unused = 0;
    for (size_t i = 0; i < spec->params.count; i++)
        if (!id || !fill_uses(id, spec->params.items[i]))
            buf_format(&whole, "%c%s", unused++ ? ',' : '[', spec->params.items[i]);
    buf_add_text(&whole, unused ? "]" : "");
    if (whole.length == 0 || whole.length > SPEC_MAX_ID)
        return error_set(error, EINVAL, "with its parameters, a trial's id must have 1 to %d bytes",
                         SPEC_MAX_ID);
    spec->id = buf_take(&whole);
    spec->is_named = id != NULL;
    spec->id_hash = hash_of(spec->id, NULL);
    return 0;
}

/* What names a secret or holds one is read first, so that a fault in the rest can be masked. */
static int turn_of(const struct json *member)
{
    return text_after(member->key, "redact") ? 0 : text_equal(member->key, "env") ? 1 : LAST_TURN;
}

/* Only their names are among the options, so that the check of one trial's can stand for many. */
static void add_params(struct spec *spec)
{
    for (size_t i = 0; i < spec->params.count; i++) {
        const char *setting = spec->params.items[i];
        AUTO_FREE char *name = text_copy_bytes(setting, strcspn(setting, "="));
        note(spec, "param", name);
        spec->hash += text_hash(TEXT_HASH_START, setting);
        texts_add(&spec->options.settings, setting);
        texts_add(&spec->options.param_values, strchr(setting, '=') + 1);
    }
}

static int read_trial(struct draft *draft, const struct options *batch, const char *script,
                      struct error *error)
{
    struct spec *spec = draft->spec;
    if (choose_kind(draft, &batch->batch, error) < 0)
        return -EINVAL;
    options_init(&spec->options, draft->kind->command);
    spec->options_hash = hash_of(draft->kind->key, &draft->host);
    add_params(spec);
    if (apply_defaults(draft, &batch->batch.defaults, error) < 0)
        return -EINVAL;
    for (int turn = 0; turn <= LAST_TURN; turn++)
        for (const struct json *member = json_first(draft->line); member; member = member->next)
            if (turn_of(member) == turn && apply_member(draft, member, error) < 0)
                return -EINVAL;
    if (read_command(draft, script, error) < 0)
        return -EINVAL;
    spec->hash += spec->options_hash + hash_of("command", &draft->command);
    place_command(draft);
    return 0;
}

int spec_make(struct spec *spec, const struct options *batch, const struct template *template,
              const struct entry *entry, struct error *error)
{
    struct draft draft = {spec, template->object, .kind = &plain, .filler.values = &spec->params};
    params_choose(&template->params, entry->combination, &spec->params);
    int result = read_id(&draft, entry->number, error);
    if (result == 0)
        result = read_trial(&draft, batch, template->script, error);
    texts_free(&draft.host);
    texts_free(&draft.command);
    return result;
}

int spec_read(struct spec *spec, const struct options *batch, const struct input *input,
              const struct entry *entry, struct error *error)
{
    AUTO_TEMPLATE template = {0};
    int result = input_template(input, entry, &template, error);
    return result < 0 ? result : spec_make(spec, batch, &template, entry, error);
}

int spec_complete(struct spec *spec, size_t slot, uint32_t repeat, struct error *error)
{
    struct options *options = &spec->options;
    texts_adopt(&options->settings, text_format("CUSTODY_TRIAL=%s", spec->id));
    texts_adopt(&options->settings, text_format("CUSTODY_SLOT=%zu", slot));
    texts_adopt(&options->settings, text_format("CUSTODY_REPEAT=%u", repeat));
    texts_remove(&options->given, "tmpdir");
    options->tmpdir = true;
    /* The result has the leaks. */
    options->quiet = true;
    if (run_complete_options(options, error) < 0)
        return -EINVAL;
    /* The file is checked while the batch is still one process, which is when room can be made. */
    metering_make_room(options);
    return 0;
}
