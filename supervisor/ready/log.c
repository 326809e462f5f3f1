#include "supervisor/ready/log.h"

#include <errno.h>
#include <regex.h>
#include <string.h>

struct log_search {
    regex_t pattern;
    size_t lines;
};

static int compile(regex_t *pattern, const char *value, struct error *error)
{
    int failure = regcomp(pattern, value, REG_EXTENDED | REG_NOSUB);
    if (!failure)
        return 0;
    char why[128];
    regerror(failure, pattern, why, sizeof why);
    return error_set(error, EINVAL,
                     "--ready 'log=%s': %s (write a regular expression as for grep -E)", value,
                     why);
}

/* A {NAME} that is yet to be filled in would be taken for a bad count. */
static int validate(const char *value, struct error *error)
{
    regex_t pattern;
    if (strchr(value, '{'))
        return 0;
    int result = compile(&pattern, value, error);
    if (result == 0)
        regfree(&pattern);
    return result;
}

static int open_search(struct ready_check *check, struct error *error)
{
    struct log_search *search = memory_new(sizeof *search);
    if (compile(&search->pattern, check->value, error) < 0) {
        free(search);
        return -EINVAL;
    }
    check->state = search;
    error_set(&check->seen, ENOMSG, "it has printed no whole line");
    return 0;
}

void ready_log_hear(struct ready_check *check, const char *line, size_t length)
{
    struct log_search *search = check->state;
    AUTO_FREE char *text = text_copy_bytes(line, length);
    search->lines++;
    check->has_passed = check->has_passed || regexec(&search->pattern, text, 0, NULL, 0) == 0;
}

static void stop_search(struct ready_check *check)
{
    const struct log_search *search = check->state;
    if (search->lines > 0)
        error_set(&check->seen, ENOMSG, "no line matches, of the %zu that it has printed",
                  search->lines);
}

static void close_search(struct ready_check *check)
{
    struct log_search *search = check->state;
    if (search)
        regfree(&search->pattern);
    free(search);
}

const struct ready_kind ready_log_kind = {
    .name = "log",
    .value_name = "REGEX",
    .validate = validate,
    .open = open_search,
    .stop = stop_search,
    .close = close_search,
};
