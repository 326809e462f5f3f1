#include "supervisor/batch/splitter.h"

#include <errno.h>
#include <string.h>

#define BLANKS " \t\f\v"

bool splitter_skips(const char *line)
{
    char first = line[strspn(line, BLANKS)];
    return first == '\0' || first == '#';
}

static int add(struct splitter *splitter, const char *bytes, size_t length, uint32_t number,
               struct error *error)
{
    if (splitter->text.length == 0)
        splitter->line = number;
    if (splitter->text.length + length > SPLITTER_MAX_TEXT)
        return error_set(error, EFBIG, "the trial that begins here can have at most %zu bytes",
                         SPLITTER_MAX_TEXT);
    buf_add(&splitter->text, bytes, length);
    return 0;
}

static int hand_over(struct splitter *splitter, struct error *error)
{
    int result = splitter->take(splitter->context, &splitter->text, splitter->line, error);
    buf_resize(&splitter->text, 0);
    splitter->depth = 0;
    return result;
}

/* The backslash and the line end stay in the command, for the shell to read. */
static int feed_shell(struct splitter *splitter, const char *line, uint32_t number,
                      struct error *error)
{
    size_t length = strlen(line);
    bool is_continued = false;
    for (size_t at = length; at > 0 && line[at - 1] == '\\'; at--)
        is_continued = !is_continued;
    if (add(splitter, line, length, number, error) < 0)
        return -EFBIG;
    return is_continued ? add(splitter, "\n", 1, number, error) : hand_over(splitter, error);
}

/* How much of `text` belongs to the object that is open, or that begins there. */
static size_t measure_object(struct splitter *splitter, const char *text)
{
    const char *at = text;
    bool is_in_string = false;
    do {
        if (is_in_string && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            is_in_string = !is_in_string;
        else if (!is_in_string && (*at == '{' || *at == '}'))
            splitter->depth = *at == '{' ? splitter->depth + 1 : splitter->depth - 1;
    } while (*++at && splitter->depth > 0);
    return (size_t)(at - text);
}

/* Returns how many bytes it took. What is no object goes on as a trial, to be refused as one. */
static int feed_json(struct splitter *splitter, const char *text, uint32_t number,
                     struct error *error)
{
    bool is_between = splitter->depth == 0;
    size_t gap = is_between ? strspn(text, splitter->array_line ? BLANKS "," : BLANKS) : 0;
    if (gap > 0)
        return (int)gap;
    if (is_between && *text == (splitter->array_line ? ']' : '[')) {
        splitter->array_line = splitter->array_line ? 0 : number;
        return 1;
    }
    bool is_object = !is_between || *text == '{';
    if (!is_object && splitter->array_line) {
        splitter->line = number;
        return error_set(error, EINVAL,
                         "each item of the array must be a JSON object, such as {\"command\": "
                         "\"make\"}");
    }
    size_t length = is_object ? measure_object(splitter, text) : strlen(text);
    if (add(splitter, text, length, number, error) < 0 ||
        (splitter->depth ? add(splitter, "\n", 1, number, error) : hand_over(splitter, error)) < 0)
        return -EINVAL;
    return (int)length;
}

int splitter_feed(struct splitter *splitter, const char *line, uint32_t number, struct error *error)
{
    if (splitter_skips(line) && (splitter->is_json || splitter->text.length == 0))
        return 0;
    if (!splitter->is_json)
        return feed_shell(splitter, line, number, error);
    /* An object that lacks its end must not swallow those that follow. */
    if (splitter->depth > 0 && *line == '{' && hand_over(splitter, error) < 0)
        return -EINVAL;
    for (int used; *line; line += used)
        if ((used = feed_json(splitter, line, number, error)) < 0)
            return used;
    return 0;
}

int splitter_finish(struct splitter *splitter, struct error *error)
{
    if (splitter->text.length > 0)
        return hand_over(splitter, error);
    splitter->line = splitter->array_line;
    return splitter->array_line ? error_set(error, EINVAL, "the JSON array has no closing ]") : 0;
}

void splitter_free(struct splitter *splitter)
{
    buf_free(&splitter->text);
}
