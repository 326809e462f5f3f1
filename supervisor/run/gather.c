#include "supervisor/run/gather.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/mask/names.h"
#include "helper/mask/words.h"
#include "supervisor/run/secret_file.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define WILDCARDS "*?["

static int add_secret(struct run *run, const char *bytes, size_t length, struct error *error)
{
    int result = secrets_add(run->secrets, bytes, length, error);
    if (result == 0 && length > 0)
        texts_adopt(&run->secret_values, text_copy_bytes(bytes, length));
    return result;
}

static bool is_name_or_glob(const char *word)
{
    bool is_bracketed = false;
    for (const char *at = word; *at; at++) {
        is_bracketed = *at == '[' || (is_bracketed && *at != ']');
        if (!strchr(CAPITALS SMALL_LETTERS DIGITS "_]" WILDCARDS, *at) &&
            !(is_bracketed && strchr("!^-", *at)))
            return false;
    }
    return *word && !strchr(DIGITS, *word);
}

/* A secret that was given in place of a name may be a valid name, but is seldom spelled as one. */
static bool is_safe_to_show(const char *word)
{
    return !value_looks_random(word) && (!strpbrk(word, SMALL_LETTERS) ||
                                         (!strpbrk(word, CAPITALS DIGITS) && strchr(word, '_')));
}

static int report_unmatched(const char *word, const struct texts *environment,
                            struct texts *warnings, struct error *error)
{
    bool is_value = false;
    for (size_t i = 0; i < environment->count && !is_safe_to_show(word); i++) {
        const char *equals = strchr(environment->items[i], '=');
        is_value = is_value || (equals && text_equal(equals + 1, word));
    }
    if (is_value || !is_name_or_glob(word))
        return error_set(error, EINVAL,
                         "--redact-env needs one variable's name or a glob, not a value or a list");
    if (!is_safe_to_show(word))
        texts_add(warnings, "--redact-env names a variable that is not set (the name is not shown, "
                            "since it may be a value)");
    else
        texts_adopt(warnings, text_format("--redact-env %s: no such variable is set", word));
    return 0;
}

static int add_variables(struct run *run, const char *word, struct texts *warnings,
                         struct error *error)
{
    AUTO_TEXTS environment = {0};
    environment_inherit(&environment);
    for (size_t i = 0; i < run->options->settings.count; i++)
        texts_add(&environment, run->options->settings.items[i]);
    bool is_glob = strpbrk(word, WILDCARDS) != NULL;
    bool has_matched = false;
    for (size_t i = 0; i < environment.count; i++) {
        const char *setting = environment.items[i];
        const char *value = strchr(setting, '=');
        AUTO_FREE char *name = text_copy_bytes(setting, strcspn(setting, "="));
        if (!value++ || fnmatch(word, name, FNM_NOESCAPE) != 0)
            continue;
        has_matched = true;
        if (is_glob && name_matches(name, &run->options->unredacted))
            continue;
        struct error why = {.text = "it is empty"};
        if (*value && add_secret(run, value, strlen(value), &why) == 0)
            guess_from_value(&run->guessed_values, value);
        else if (*value && !is_glob)
            return error_set(error, EINVAL, "--redact-env %s: %s", name, why.text);
        else
            texts_adopt(warnings, text_format("--redact-env %s: %s", name, why.text));
    }
    return has_matched ? 0 : report_unmatched(word, &environment, warnings, error);
}

static int add_file(struct run *run, const char *path, struct texts *warnings, struct error *error)
{
    AUTO_BUF text = {0};
    if (secret_file_read(path, &text, error) < 0)
        return -EINVAL;
    if (add_secret(run, buf_text(&text), text.length, error) < 0)
        return error_set(error, EINVAL, "--redact-file %s: %s", path, error->text);
    AUTO_TEXTS parts = {0};
    size_t short_line = secret_file_split(&text, &run->options->unredacted, &parts);
    for (size_t i = 0; i < parts.count; i++)
        if (!text_equal(parts.items[i], text.data))
            add_secret(run, parts.items[i], strlen(parts.items[i]), NULL);
    if (text.length == 0)
        texts_adopt(warnings, text_format("--redact-file %s: it is empty", path));
    if (short_line)
        texts_adopt(warnings,
                    text_format("--redact-file %s: line %zu is too short to mask by itself", path,
                                short_line));
    return 0;
}

/* A backend has several ways to log in, so it is no mistake that some are not set. */
static void add_backend_variables(struct run *run)
{
    const struct options *options = run->options;
    for (size_t i = 0; i < options->backend_variables.count; i++) {
        const char *name = options->backend_variables.items[i];
        const char *values[] = {getenv(name), environment_get(&options->settings, name)};
        for (size_t k = 0; k < COUNT_OF(values); k++)
            if (values[k])
                add_secret(run, values[k], strlen(values[k]), NULL);
    }
}

/* Values that come from the caller or from an attachment. */
static int add_given(struct run *run, const struct texts *values, struct error *error)
{
    for (size_t i = 0; i < values->count; i++)
        if (add_secret(run, values->items[i], strlen(values->items[i]), error) < 0)
            return error_set(error, EINVAL, "secret %zu: %s", i + 1, error->text);
    return 0;
}

static void on_secret_word(void *context, const char *name, const char *value)
{
    struct run *run = context;
    if (!name || !name_matches(name + strspn(name, "-"), &run->options->unredacted))
        guess_from_value(&run->guessed_values, value);
}

static void guess_from_word(struct run *run, char *word)
{
    if (word)
        words_find_secrets(&(struct texts){(char *[]){word, NULL}, 1}, on_secret_word, run);
}

static void guess(struct run *run)
{
    const struct options *options = run->options;
    guess_from_settings(&run->guessed_values, environ, &options->unredacted);
    guess_from_settings(&run->guessed_values, options->settings.items, &options->unredacted);
    words_find_secrets(&options->arguments, on_secret_word, run);
    words_find_secrets(&options->cleanups, on_secret_word, run);
    guess_from_word(run, options->exec);
    guess_from_word(run, options->batch.setup);
    guess_from_word(run, options->batch.prepare);
    /* A value may be a part of a command line, as in `prog $flags`. */
    for (size_t i = 0; i < options->param_values.count; i++)
        guess_from_word(run, options->param_values.items[i]);
}

static int add_named(struct run *run, struct texts *warnings, struct error *error)
{
    const struct options *options = run->options;
    int result = 0;
    for (size_t i = 0; i < options->redact_variables.count && result == 0; i++)
        result = add_variables(run, options->redact_variables.items[i], warnings, error);
    for (size_t i = 0; i < options->redact_files.count && result == 0; i++)
        result = add_file(run, options->redact_files.items[i], warnings, error);
    add_backend_variables(run);
    if (result < 0 || add_given(run, &options->secrets, error) < 0)
        return -EINVAL;
    AUTO_TEXTS held = {0};
    result = attachments_add_secrets(run, &held, error);
    return result < 0 ? result : add_given(run, &held, error);
}

int gather_secrets(struct run *run, struct texts *warnings, struct error *error)
{
    const struct options *options = run->options;
    guess(run);
    int result = add_named(run, warnings, error);
    secrets_add_guesses(run->secrets, &run->guessed_values);
    if (options->redact_auto || options->redact_variables.count > 0 ||
        options->redact_files.count > 0 || run->secret_values.count > 0)
        run->masks_streams = true;
    /* Its stdout is a file's bytes. */
    if (options->command == COMMAND_CP)
        run->masks_streams = false;
    return result;
}

void gather_secrets_at_hand(const struct options *options, struct secrets *secrets)
{
    struct run run = {.options = options, .secrets = secrets};
    AUTO_TEXTS warnings = {0};
    struct error ignored;
    struct stat status;
    guess(&run);
    for (size_t i = 0; i < options->redact_variables.count; i++)
        add_variables(&run, options->redact_variables.items[i], &warnings, &ignored);
    for (size_t i = 0; i < options->redact_files.count; i++)
        if (stat(options->redact_files.items[i], &status) == 0 && S_ISREG(status.st_mode))
            add_file(&run, options->redact_files.items[i], &warnings, &ignored);
    secrets_add_guesses(secrets, &run.guessed_values);
    texts_free(&run.secret_values);
    texts_free(&run.guessed_values);
}
