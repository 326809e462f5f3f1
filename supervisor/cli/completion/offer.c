#include "supervisor/cli/completion/offer.h"

#include <ctype.h>
#include <string.h>

static const struct {
    const char *placeholder;
    enum offer_kind kind;
} known[] = {
    {"FILE", OFFER_FILES},     {"PATH", OFFER_FILES}, {"DIR", OFFER_FOLDERS},
    {"BUNDLE", OFFER_FOLDERS}, {"RUN", OFFER_RUNS},
};

void offer_free(struct offer *offer)
{
    free(offer->placeholder);
    buf_free(&offer->words);
}

static void add_word(struct offer *offer, const char *word)
{
    buf_format(&offer->words, "%s%s", offer->words.length ? " " : "", word);
}

/* As in any usage line, what is in lower case stands for itself: PID|parent offers "parent". */
static struct offer read_placeholder(const char *placeholder)
{
    struct offer offer = {.placeholder = text_copy(placeholder),
                          .repeats = strstr(placeholder, "...") != NULL};
    AUTO_TEXTS alternatives = {0};
    texts_split(&alternatives, placeholder, "[]|.");
    for (size_t i = 0; i < alternatives.count; i++)
        if (islower((unsigned char)alternatives.items[i][0]))
            add_word(&offer, alternatives.items[i]);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (texts_contain(&alternatives, known[i].placeholder))
            offer.kind = known[i].kind;
    return offer;
}

struct offer offer_for_option(const struct option *option)
{
    struct offer offer = read_placeholder(option->value);
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        add_word(&offer, option->choices[i]);
    if (option->type == OPTION_SIGNAL || option->type == OPTION_SIGNALS)
        add_word(&offer, "HUP INT QUIT TERM USR1 USR2 WINCH");
    return offer;
}

/* Returns whether the last of them is a command line. */
static bool list_operands(const struct command_entry *entry, struct texts *operands)
{
    texts_split(operands, entry->operands, " ");
    bool has_command = texts_contain(operands, "--");
    texts_remove(operands, "--");
    return has_command;
}

size_t offer_count_operands(const struct command_entry *entry)
{
    AUTO_TEXTS operands = {0};
    list_operands(entry, &operands);
    return operands.count;
}

struct offer offer_for_operand(const struct command_entry *entry, size_t index)
{
    AUTO_TEXTS operands = {0};
    bool has_command = list_operands(entry, &operands);
    struct offer offer = read_placeholder(operands.items[index]);
    if (has_command && index + 1 == operands.count)
        offer.kind = OFFER_COMMAND;
    return offer;
}
