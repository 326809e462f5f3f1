#include "helper/mask/words.h"

#include <string.h>
#include <strings.h>

#include "helper/base/buf.h"
#include "helper/base/utf8.h"
#include "helper/mask/heuristics.h"
#include "helper/mask/names.h"

#define NAME_BYTES ASCII_ALPHANUMERIC "_-."
#define SEPARATORS " \t\r\n;&|()<>"
#define MAX_DEPTH 4

struct search {
    void (*found)(void *context, const char *name, const char *value);
    void *context;
    int depth; /* how many shells would have to read the text */
};

/* A bare "key" is more often what to sort by or look up. */
static bool is_secret_name(const char *name)
{
    return strcasecmp(name, "key") != 0 && strcasecmp(name, "keys") != 0 && name_says_secret(name);
}

/* $TOKEN, ${TOKEN} and $(command) only say where a secret is. */
static bool is_reference(const char *value)
{
    if (*value != '$')
        return *value == '`';
    return strchr("{(", value[1]) ||
           !value[1 + strspn(value + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")];
}

static void report(const struct search *search, const char *name, const char *value)
{
    /* The scheme, such as Bearer, is no secret. */
    const char *space = strchr(value, ' ');
    if (space && strcasestr(name, "authorization"))
        value = space + strspn(space, " ");
    if (*value && !is_reference(value))
        search->found(search->context, name, value);
}

/* NAME=value, --name=value, --env=NAME=value or "Name: value". */
static void read_named(const struct search *search, const char *word)
{
    for (int i = 0; i < 2; i++) {
        word += strspn(word, "-");
        size_t length = strspn(word, NAME_BYTES);
        bool header = word[length] == ':' && word[length + 1] == ' ';
        if (length == 0 || (word[length] != '=' && !header))
            return;
        AUTO_FREE char *name = text_copy_bytes(word, length);
        word += length + (header ? 2 : 1);
        if (is_secret_name(name)) {
            report(search, name, word);
            return;
        }
    }
}

/* Options such as --no-password and --password-stdin take no value. */
static bool takes_secret(const char *option)
{
    static const char *const flags[] = {"-no-", "-ask-", "-with-", "-show-", "-skip-", "-stdin"};
    if (*option != '-' || option[strspn(option, NAME_BYTES)])
        return false;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (strstr(option, flags[i]))
            return false;
    }
    return is_secret_name(option + strspn(option, "-"));
}

/* Prose matches these patterns too, so a bare word of letters does not count. */
static void report_match(void *context, const struct heuristic_match *match)
{
    AUTO_FREE char *name = text_copy_bytes(match->key, match->key_length);
    AUTO_FREE char *value = text_copy_bytes(match->value, match->value_length);
    if ((match->delimited || strpbrk(value, "0123456789")) && is_secret_name(name))
        report(context, name + strspn(name, "-"), value);
}

/* Splits as a shell does, and expands nothing. */
static void split_shell_text(const char *text, struct texts *words)
{
    for (const char *at = text; *(at += strspn(at, SEPARATORS));) {
        AUTO_BUF word = {0};
        for (char quote = 0; *at && (quote || !strchr(SEPARATORS, *at)); at++) {
            if (*at == '\\' && at[1] && quote != '\'' && (!quote || strchr("\"\\$`", at[1])))
                buf_add_byte(&word, *++at);
            else if (*at == quote)
                quote = 0;
            else if (!quote && (*at == '"' || *at == '\''))
                quote = *at;
            else
                buf_add_byte(&word, *at);
        }
        if (!text_equal(word.data, "\n")) /* a continued line */
            texts_adopt(words, buf_take(&word));
    }
}

/* In a sentence, as in "add a --token option", what follows an option is a plain word. */
static bool is_plain_word(const char *word)
{
    return strlen(word) < 12 && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz,.")];
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it. */
static void read_words(struct search search, const struct texts *words, bool commands)
{
    bool curl = false;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        const char *last = i > 0 ? words->items[i - 1] : "";
        if (!text_after(word, "--") && (commands || !is_plain_word(word)) && takes_secret(last))
            report(&search, last + strspn(last, "-"), word);
        if (curl && (text_equal(last, "-u") || text_equal(last, "--user")) && strchr(word, ':'))
            report(&search, "password", strchr(word, ':') + 1);
        curl |= text_equal(word, "curl") || strstr(word, "/curl");
        /* As in sh -c and bash -ec, where TOKEN=x is only the first word. */
        bool script = *last == '-' && last[1] != '-' && last[strlen(last) - 1] == 'c';
        bool several = strpbrk(word, SEPARATORS);
        if (!script || !several)
            read_named(&search, word);
        if (strpbrk(word, ":="))
            heuristics_each(word, strlen(word), report_match, &search);
        if (several && search.depth < MAX_DEPTH) {
            AUTO_TEXTS inner = {0};
            split_shell_text(word, &inner);
            read_words((struct search){search.found, search.context, search.depth + 1}, &inner,
                       script);
        }
    }
}

void words_find_secrets(const struct texts *argv,
                        void (*found)(void *context, const char *name, const char *value),
                        void *context)
{
    read_words((struct search){found, context, 0}, argv, true);
}
