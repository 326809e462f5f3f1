#include "supervisor/options/lookup.h"

#include <errno.h>
#include <string.h>

#define LONGEST_WORD 40

struct nearest {
    const char *word;
    const char *best;
    size_t distance;
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Edits between two short words, a swap of neighbours counting as one. */
static size_t distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST_WORD);
    size_t columns = strnlen(b, LONGEST_WORD);
    size_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0)
                best = least(least(edits[i - 1][j], edits[i][j - 1]) + 1,
                             edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = least(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[rows][columns];
}

static void consider(struct nearest *nearest, const char *candidate)
{
    size_t edits = distance(nearest->word, candidate);
    if (*nearest->word && text_after(candidate, nearest->word))
        edits = least(edits, 1);
    if (edits <= strlen(candidate) / 2 && (!nearest->best || edits < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = edits;
    }
}

const struct command_entry *parse_command(const char *name, struct error *error)
{
    struct nearest nearest = {.word = name};
    for (const struct command_entry *entry = command_table; entry->name; entry++)
        if (strcmp(entry->name, name) == 0)
            return entry;
    for (const struct command_entry *entry = command_table; entry->name; entry++)
        consider(&nearest, entry->name);
    if (nearest.best)
        error_set(error, EINVAL, "unknown command '%s' (did you mean '%s'?)", name, nearest.best);
    else
        error_set(error, EINVAL, "unknown command '%s' (see custody --help)", name);
    return NULL;
}

const char *parse_nearest_option(enum command command, const char *name, const char *another)
{
    struct nearest nearest = {.word = name};
    if (another)
        consider(&nearest, another);
    for (const struct option *option = option_table; option->name; option++)
        if (option->commands & command)
            consider(&nearest, option->name);
    return nearest.best;
}

const char *parse_nearest_word(const char *word, const char *const *words)
{
    struct nearest nearest = {.word = word};
    for (; *words; words++)
        consider(&nearest, *words);
    return nearest.best;
}

char *option_name_of_key(const char *key, size_t length)
{
    char *name = text_copy_bytes(key, length);
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(name[i] == '_' ? '-' : name[i] ? name[i] : '?');
    return name;
}

static int refuse_unknown(const struct command_entry *entry, const char *written,
                          struct error *error)
{
    const char *name = written + strspn(written, "-");
    for (const struct command_entry *other = command_table; other->name; other++)
        if (!option_find(entry->command, name) && option_find(other->command, name))
            return error_set(error, EINVAL, "%s is an option of 'custody %s', not of 'custody %s'",
                             written, other->name, entry->name);
    const char *nearest = parse_nearest_option(entry->command, name, NULL);
    if (nearest)
        return error_set(error, EINVAL, "unknown option %s (did you mean --%s?)", written, nearest);
    return error_set(error, EINVAL, "unknown option %s (see custody %s --help)", written,
                     entry->name);
}

const struct option *parse_option_name(const struct command_entry *entry, const char *written,
                                       struct error *error)
{
    const char *name = text_after(written, "--");
    const struct option *option = name ? option_find(entry->command, name) : NULL;
    if (!option)
        refuse_unknown(entry, written, error);
    return option;
}

int parse_check_operands(const struct options *options, struct error *error)
{
    const struct command_entry *entry = command_table;
    while (entry->command != options->command)
        entry++;
    const struct texts *operands = &options->arguments;
    if (operands->count < entry->least_operands)
        return error_set(error, EINVAL, "'custody %s' needs %s", entry->name, entry->operands);
    if (operands->count > entry->most_operands && entry->command == COMMAND_STACK)
        return error_set(error, EINVAL,
                         "unexpected argument '%s' (to run a command while the stack is up, give "
                         "it as --exec 'COMMAND')",
                         operands->items[entry->most_operands]);
    if (operands->count > entry->most_operands)
        return error_set(error, EINVAL, "unexpected argument '%s' (see custody %s --help)",
                         operands->items[entry->most_operands], entry->name);
    return 0;
}
