#include "supervisor/options/options.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "bridge/agentenv/profile.h"
#include "bridge/sandbox/docker/docker.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/units.h"
#include "helper/process/signals.h"

#define TAIL_LIMIT (4LL << 30)

bool options_have_handshake(const struct options *options)
{
    return (options->command & COMMANDS_WITH_HANDSHAKE) || options->hold;
}

bool options_apply_inside(const struct options *options)
{
    return (options->command & COMMANDS_IN_A_HOLD) ||
           (options->backend && !options->backend->is_local);
}

bool options_start_many_runs(const struct options *options)
{
    return options->command & (COMMAND_BATCH | COMMAND_SERVE);
}

bool options_use_docker(const struct options *options)
{
    return options->docker || options->selectors.names.count > 0 ||
           options->selectors.labels.count > 0;
}

void options_init(struct options *options, enum command command)
{
    *options = (struct options){
        .command = command,
        .file_mode = PRIVATE_FILE,
        .timeout = command == COMMAND_STOP ? 600 * SECOND : NEVER,
        .linger = 5 * SECOND,
        .stop_signal = SIGTERM,
        .tail = 16384,
        .cpu_time = NEVER,
        .cleanup_timeout = 30 * SECOND,
        /* There may be images to build or pull. */
        .handshake_timeout = (command == COMMAND_HELPER ? 60 : 30 * 60) * SECOND,
        .handshake_fd = STDOUT_FILENO,
        .batch = {.jobs = 1, .repeat = 1, .log_limit = 1 << 20, .artifact_limit = 100 << 20},
        .idle = NEVER,
        .exec_timeout = NEVER,
    };
    /* A helper gets longer than agentenv gives itself to tear down. */
    options->grace = options_have_handshake(options) ? 150 * SECOND : PLAIN_GRACE;
}

static void *slot_of(struct options *options, const struct option *option)
{
    return (char *)options + option->offset;
}

void options_free(struct options *options)
{
    texts_free(&options->arguments);
    texts_free(&options->secrets);
    texts_free(&options->param_values);
    texts_free(&options->backend_variables);
    texts_free(&options->rules.exempt_keys);
    texts_free(&options->given);
    texts_free(&options->batch.defaults);
    text_replace(&options->target, NULL);
    text_replace(&options->agent_python, NULL);
    for (const struct option *option = option_table; option->name; option++) {
        void *slot = slot_of(options, option);
        if (option->type == OPTION_TEXT || option->type == OPTION_MAYBE_TEXT) {
            text_replace(slot, NULL);
        } else if (option->type == OPTION_TEXTS) {
            texts_free(slot);
        } else if (option->type == OPTION_FDS || option->type == OPTION_EXIT_CODES ||
                   option->type == OPTION_SIGNALS) {
            numbers_free(slot);
        }
    }
}

const struct option *option_find(enum command command, const char *name)
{
    for (const struct option *option = option_table; option->name; option++)
        if ((option->commands & command) && strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

bool option_needs_value(const struct option *option)
{
    return option->type != OPTION_FLAG && option->type != OPTION_MAYBE_TEXT;
}

void numbers_add(struct numbers *numbers, int number)
{
    numbers->items = memory_grow(numbers->items, numbers->count, sizeof number);
    numbers->items[numbers->count++] = number;
}

void numbers_free(struct numbers *numbers)
{
    free(numbers->items);
    *numbers = (struct numbers){0};
}

bool numbers_contain(const struct numbers *numbers, int number)
{
    for (size_t i = 0; i < numbers->count; i++)
        if (numbers->items[i] == number)
            return true;
    return false;
}

static bool add_numbers(struct numbers *numbers, const char *list, int most)
{
    AUTO_TEXTS items = {0};
    texts_split(&items, list, ", ");
    for (size_t i = 0; i < items.count; i++) {
        int64_t number = 0;
        if (!parse_number(items.items[i], 0, most, &number))
            return false;
        numbers_add(numbers, (int)number);
    }
    return items.count > 0;
}

static bool add_signal(struct numbers *signals, const char *name)
{
    int signal = 0;
    if (signal_parse(name, &signal))
        numbers_add(signals, signal);
    return signal != 0;
}

/* The owner must keep its access, or neither a sweep nor --resume could use the file. */
static bool parse_file_mode(const char *text, mode_t *mode)
{
    unsigned long bits = text[strspn(text, "01234567")] ? 0 : strtoul(text, NULL, 8);
    if ((bits & ~066UL) != PRIVATE_FILE)
        return false;
    *mode = (mode_t)bits;
    return true;
}

static bool choose(const struct option *option, const char *value, int *choice, struct buf *wanted)
{
    buf_add_text(wanted, "one of");
    for (int i = 0; option->choices[i]; i++) {
        if (strcmp(option->choices[i], value) == 0) {
            *choice = i;
            return true;
        }
        buf_format(wanted, "%s %s", i ? "," : "", option->choices[i]);
    }
    return false;
}

/* Returns whether the value fits, and otherwise says what is `wanted`. */
static bool store(const struct option *option, const char *value, void *slot, struct buf *wanted)
{
    int64_t number = 0;
    switch (option->type) {
    case OPTION_FLAG:
        *(bool *)slot = true;
        return true;
    case OPTION_TEXT:
    case OPTION_MAYBE_TEXT:
        text_replace(slot, text_copy(value));
        return true;
    case OPTION_TEXTS:
        texts_add(slot, value);
        return true;
    case OPTION_DURATION:
    case OPTION_DEADLINE:
        buf_add_text(wanted, "a duration such as 200ms, 1.5s, 2m, 1h or 1d");
        if (!parse_duration(value, &number))
            return false;
        *(usec_t *)slot = number == 0 && option->type == OPTION_DEADLINE ? NEVER : number;
        return true;
    case OPTION_COUNT:
        buf_add_text(wanted, "a whole number from 1 up");
        return parse_number(value, 1, INT_MAX, slot);
    case OPTION_NUMBER:
        buf_add_text(wanted, "a whole number from 0 up");
        return parse_number(value, 0, INT_MAX, slot);
    case OPTION_SIZE:
        buf_add_text(wanted, "a size such as 4096, 64K, 512M or 2G");
        return parse_size(value, slot);
    case OPTION_FILE_MODE:
        buf_add_text(wanted, "an octal mode from 600 to 666 with no execute bit, such as 644");
        return parse_file_mode(value, slot);
    case OPTION_CHOICE:
        return choose(option, value, slot, wanted);
    case OPTION_FD:
        buf_add_text(wanted, "a descriptor number");
        if (!parse_number(value, 0, INT_MAX - 1, &number))
            return false;
        *(int *)slot = (int)number;
        return true;
    case OPTION_FDS:
        buf_add_text(wanted, "a descriptor number");
        return add_numbers(slot, value, INT_MAX);
    case OPTION_EXIT_CODES:
        buf_add_text(wanted, "exit codes from 0 to 255, such as 0,2");
        return add_numbers(slot, value, 255);
    case OPTION_SIGNAL:
        buf_add_text(wanted, "a signal such as INT or QUIT");
        return signal_parse(value, slot);
    case OPTION_SIGNALS:
        buf_add_text(wanted, "a signal such as HUP");
        return add_signal(slot, value);
    }
    return false;
}

/* A batch's default may have a {NAME} in it, and is then checked for each trial. */
static bool is_checked_later(const struct options *options, const struct option *option,
                             const char *value)
{
    return options->command == COMMAND_BATCH && (option->commands & COMMANDS_SUPERVISING) &&
           option->type != OPTION_FILE_MODE && strchr(value, '{');
}

int option_apply(struct options *options, const struct option *option, const char *value,
                 struct error *error)
{
    AUTO_BUF wanted = {0};
    if (option_needs_value(option) && !*value)
        return error_set(error, EINVAL, "--%s is empty; it needs %s", option->name, option->value);
    if (!store(option, value, slot_of(options, option), &wanted) &&
        !is_checked_later(options, option, value))
        return error_set(error, EINVAL, "--%s needs %s, not '%s'", option->name, wanted.data,
                         value);
    if (!texts_contain(&options->given, option->name))
        texts_add(&options->given, option->name);
    if (options->command == COMMAND_BATCH) {
        texts_add(&options->batch.defaults, option->name);
        texts_add(&options->batch.defaults, value);
    }
    return 0;
}

static int apply_value(struct options *options, const struct option *option,
                       const struct json *value, struct error *error)
{
    const char *text = json_is(value, JSON_NUMBER) ? value->text : json_text(value);
    if (json_is(value, JSON_NULL) || json_is(value, JSON_FALSE))
        return 0;
    if (json_is(value, JSON_TRUE) && !option_needs_value(option))
        return option_apply(options, option, "", error);
    if (!option->value)
        return error_set(error, EINVAL, "--%s takes no value; give true or false", option->name);
    if (!text)
        return error_set(error, EINVAL, "--%s needs %s, as a string without NUL or a number",
                         option->name, option->value);
    return option_apply(options, option, text, error);
}

int option_apply_json(struct options *options, const struct option *option,
                      const struct json *value, struct error *error)
{
    if (!json_is(value, JSON_ARRAY))
        return apply_value(options, option, value, error);
    for (const struct json *one = json_first(value); one; one = one->next)
        if (apply_value(options, option, one, error) < 0)
            return -EINVAL;
    return 0;
}

static void apply_profile(struct options *options)
{
    bool is_agentenv = options->profile == PROFILE_AGENTENV;
    if (options->clean_exits.count == 0)
        add_numbers(&options->clean_exits, is_agentenv ? AGENTENV_CLEAN_EXITS : "0", 255);
    if (is_agentenv) {
        /* Our own helper can also hold bare sandboxes, which have no URL. */
        if (options->command != COMMAND_AGENTENV)
            options->rules.check = agentenv_check_handshake;
        texts_add(&options->selectors.names, AGENTENV_CONTAINER_NAME);
        texts_add(&options->selectors.labels, AGENTENV_LABEL);
    }
}

static int check_descriptors(const struct options *options, struct error *error)
{
    int handshake_fd = options->handshake_fd;
    if (handshake_fd == STDIN_FILENO || handshake_fd == STDERR_FILENO ||
        (handshake_fd != STDOUT_FILENO && handshake_fd >= sysconf(_SC_OPEN_MAX) - 8))
        return error_set(error, EINVAL, "--handshake-fd needs 1, or a small number from 3 up");
    for (size_t i = 0; i < options->kept_fds.count; i++) {
        int fd = options->kept_fds.items[i];
        if (!fd_is_inherited(fd))
            return error_set(error, EBADF, "--keep-fd %d: that descriptor is not open", fd);
        if (options_have_handshake(options) && (fd <= STDERR_FILENO || fd == handshake_fd))
            return error_set(error, EINVAL, "--keep-fd %d: custody gives a helper that one", fd);
    }
    return 0;
}

static int check_variables(const struct options *options, struct error *error)
{
    for (size_t i = 0; i < options->settings.count; i++)
        if (options->settings.items[i][0] == '=')
            return error_set(error, EINVAL, "--env needs a name before the '='");
    for (size_t i = 0; i < options->redact_variables.count; i++)
        if (strchr(options->redact_variables.items[i], '='))
            return error_set(error, EINVAL, "--redact-env needs a variable's name, not its value");
    return 0;
}

static int check_stopping(const struct options *options, struct error *error)
{
    if (options->kept_processes.count > 0 && options->containment == CONTAIN_PIDNS)
        return error_set(error, EINVAL,
                         "--keep-process cannot work with --contain pidns, where every process "
                         "ends with the namespace");
    for (size_t i = 0; i < options->passed_signals.count; i++) {
        int signal = options->passed_signals.items[i];
        if (!signals_can_be_passed(signal))
            return error_set(error, EINVAL, "--pass-signal %s: custody cannot pass that one on",
                             signal_name(signal).text);
    }
    return 0;
}

/* A variable that chooses the engine and that --env changes; or NULL. The relay overrides them. */
static const char *other_engine(const struct options *options)
{
    static const char *const names[] = {"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"};
    for (size_t i = 0; i < COUNT_OF(names) && !options->docker; i++) {
        const char *own = getenv(names[i]);
        const char *value = environment_get(&options->settings, names[i]);
        if (value && !text_equal(value, own ? own : "") && !options_apply_inside(options))
            return names[i];
        /* It takes precedence over the others. */
        if (i == 0 && own && *own && (value || !options->clear_environment))
            break;
    }
    return NULL;
}

static int check_docker(const struct options *options, struct error *error)
{
    if (options->docker_keeps.count > 0 && !options_use_docker(options))
        return error_set(error, EINVAL, "--docker-keep needs --docker or a selector");
    if (options->docker && environment_get(&options->settings, "DOCKER_HOST"))
        return error_set(error, EINVAL,
                         "--env DOCKER_HOST would go round --docker (set it for custody itself)");
    const char *variable = options_use_docker(options) ? other_engine(options) : NULL;
    if (variable)
        return error_set(error, EINVAL,
                         "--env %s could lead the command to an engine that custody does not "
                         "check (set it for custody itself)",
                         variable);
    if (docker_keeps_check(&options->docker_keeps, error) < 0)
        return -EINVAL;
    return docker_selectors_check(&options->selectors, options_have_handshake(options), error);
}

int options_complete(struct options *options, struct error *error)
{
    if (options->arguments.count == 0)
        return error_set(error, EINVAL, "there is no command to run (give it after --)");
    if (options->tail > TAIL_LIMIT)
        return error_set(error, EINVAL, "--tail can be at most 4G");
    apply_profile(options);
    for (size_t i = 0; i < options->unredacted.count; i++)
        texts_add(&options->rules.exempt_keys, options->unredacted.items[i]);
    if (check_descriptors(options, error) < 0 || check_variables(options, error) < 0 ||
        check_stopping(options, error) < 0)
        return -EINVAL;
    return check_docker(options, error);
}
