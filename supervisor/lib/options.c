#include "supervisor/lib/options.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "helper/base/units.h"
#include "helper/base/utf8.h"

#define KEEP_FD "keep-fd"

const char *custody_version(void)
{
    return CUSTODY_VERSION;
}

custody_options *custody_options_new(const char *command)
{
    custody_options *options = memory_new(sizeof *options);
    if (!options || !(options->command = text_copy(command ? command : "run"))) {
        free(options);
        return NULL;
    }
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        options->sources[stream] = CUSTODY_NULL;
    return options;
}

void custody_options_free(custody_options *options)
{
    if (!options)
        return;
    for (size_t i = 0; i < options->setting_count; i++) {
        free(options->settings[i].name);
        free(options->settings[i].value);
    }
    free(options->settings);
    free(options->kept);
    free(options->command);
    free(options->program);
    free(options);
}

/* The value is left out of the message, since it may be a secret. */
static int refuse(custody_options *options, int code, const char *subject, const char *why)
{
    if (options->failure == 0)
        options->failure = error_set(&options->error, code, "cannot set %s: %s", subject, why);
    return -code;
}

static bool is_utf8(const char *text)
{
    return !text || utf8_is_valid(text, strlen(text));
}

static int add_setting(custody_options *options, const char *name, const char *value)
{
    const char *subject = name ? name : "a secret";
    if (!is_utf8(name) || !is_utf8(value))
        return refuse(options, EILSEQ, is_utf8(name) ? subject : "an option", "it is not UTF-8");

    struct setting *all = memory_grow(options->settings, options->setting_count, sizeof *all);
    if (all)
        options->settings = all;
    struct setting added = {text_copy(name), text_copy(value)};
    if (!all || (name && !added.name) || (value && !added.value)) {
        free(added.name);
        free(added.value);
        return refuse(options, ENOMEM, subject, "out of memory");
    }
    all[options->setting_count++] = added;
    return 0;
}

int custody_options_set(custody_options *options, const char *name, const char *value)
{
    if (!options)
        return -ENOMEM;
    if (!name)
        return refuse(options, EINVAL, "an option", "it has no name");
    if (strcmp(name, KEEP_FD) != 0)
        return add_setting(options, name, value);

    /* The server has only what is placed for it, so the name alone would pass nothing on. */
    int64_t fd;
    if (!value || !parse_number(value, 0, INT_MAX, &fd))
        return refuse(options, EINVAL, name, "it needs a descriptor's number");
    return custody_options_keep_fd(options, (int)fd, (int)fd);
}

int custody_options_add_secret(custody_options *options, const char *secret)
{
    if (!options)
        return -ENOMEM;
    /* Skipped as --redact-env skips a variable that is unset or empty. */
    return secret && *secret ? add_setting(options, NULL, secret) : 0;
}

int custody_options_set_stream(custody_options *options, int stream, int source)
{
    if (!options)
        return -ENOMEM;
    if (stream < 0 || stream >= STREAM_COUNT)
        return refuse(options, EINVAL, "a stream", "it must be 0, 1 or 2");
    if (source < CUSTODY_PIPE)
        return refuse(options, EINVAL, "a stream", "its source is no descriptor");
    options->sources[stream] = source;
    return 0;
}

int custody_options_keep_fd(custody_options *options, int fd, int number)
{
    if (!options)
        return -ENOMEM;
    if (fd < 0)
        return refuse(options, EBADF, KEEP_FD, "the descriptor is negative");
    if (number < STREAM_COUNT)
        return refuse(options, EINVAL, KEEP_FD, "0, 1 and 2 are set as streams");
    for (size_t i = 0; i < options->kept_count; i++)
        if (options->kept[i].number == number)
            return refuse(options, EINVAL, KEEP_FD, "two descriptors have the same number");

    struct placement *all = memory_grow(options->kept, options->kept_count, sizeof *all);
    if (!all)
        return refuse(options, ENOMEM, KEEP_FD, "out of memory");
    options->kept = all;
    all[options->kept_count++] = (struct placement){fd, number};

    char digits[16];
    snprintf(digits, sizeof digits, "%d", number);
    return add_setting(options, KEEP_FD, digits);
}

int custody_options_set_program(custody_options *options, const char *path)
{
    if (!options)
        return -ENOMEM;
    char *copy = text_copy(path);
    if (path && !copy)
        return refuse(options, ENOMEM, "the program", "out of memory");
    text_replace(&options->program, copy);
    return 0;
}
