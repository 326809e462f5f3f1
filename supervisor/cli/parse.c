#include "supervisor/cli/parse.h"

#include <errno.h>
#include <string.h>

#include "supervisor/run/run.h"

/* Returns how many words it used. */
static int parse_option(const struct command_entry *entry, char **words, struct options *options,
                        struct error *error)
{
    const char *equals = strchr(words[0], '=');
    AUTO_FREE char *written = text_copy_bytes(words[0], strcspn(words[0], "="));
    const struct option *option = parse_option_name(entry, written, error);
    if (!option)
        return -EINVAL;
    if (!option->value && equals)
        return error_set(error, EINVAL, "%s takes no value", written);

    bool takes_next = option_needs_value(option) && !equals;
    const char *value = takes_next ? words[1] : equals ? equals + 1 : "";
    /* A forgotten value must not swallow the next option, or the -- before the command. */
    if (!value || (takes_next && text_after(value, "--")))
        return error_set(error, EINVAL, "%s needs a value: %s", written, option->value);
    return option_apply(options, option, value, error) < 0 ? -EINVAL : 1 + takes_next;
}

enum parse_result parse_words(const struct command_entry *entry, char **words,
                              struct options *options, struct error *error)
{
    bool options_ended = false;
    for (int used = 1; *words; words += used) {
        const char *word = *words;
        used = 1;
        if (options_ended || word[0] != '-' || !word[1]) {
            texts_add(&options->arguments, word);
            options_ended = options_ended || (entry->command & (COMMAND_RUN | COMMAND_HELPER)) ||
                            ((entry->command & (COMMAND_SANDBOX | COMMAND_EXEC)) &&
                             options->arguments.count > 1);
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            return PARSE_HELP;
        } else {
            used = parse_option(entry, words, options, error);
            if (used < 0)
                return PARSE_FAILED;
        }
    }
    return run_complete_options(options, error) < 0 ? PARSE_FAILED : PARSE_DONE;
}

void parse_despite_faults(char **words, struct options *options)
{
    const struct command_entry *entry = parse_command("run", NULL);
    for (; entry && *words && strcmp(*words, "--") != 0; words++)
        if (text_after(*words, "--"))
            parse_option(entry, words, options, NULL);
}
