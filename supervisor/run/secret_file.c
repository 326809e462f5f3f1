#include "supervisor/run/secret_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "helper/base/file.h"
#include "helper/base/json.h"
#include "helper/base/memory.h"
#include "helper/mask/names.h"

#define BLANKS " \t\r\n"
#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define SHORTEST_LINE 8
#define SHORTEST_PHRASE 20

int secret_file_read(const char *path, struct buf *text, struct error *error)
{
    int result = file_read(AT_FDCWD, path, SECRET_MAX_BYTES, text);
    if (result == -EFBIG)
        return error_set(error, EFBIG, "--redact-file %s is longer than %d bytes", path,
                         SECRET_MAX_BYTES);
    if (result < 0)
        return error_set(error, -result, "cannot read --redact-file %s: %s", path,
                         strerror(-result));
    const char *after_mark = text_after(buf_text(text), "\xEF\xBB\xBF");
    if (after_mark)
        buf_consume(text, (size_t)(after_mark - text->data));
    while (text->length > 0 && strchr(BLANKS, text->data[text->length - 1]))
        buf_resize(text, text->length - 1);
    buf_consume(text, strspn(buf_text(text), BLANKS));
    if (text_after(buf_text(text), "\xFF\xFE") || text_after(buf_text(text), "\xFE\xFF"))
        return error_set(error, EINVAL, "--redact-file %s is UTF-16; save it as UTF-8", path);
    return 0;
}

/* The user has said that the file holds secrets, so less evidence will do than for a variable.
 * Returns false for a secret that is too short. */
static bool add_field(const char *name, const char *value, const struct texts *exempt,
                      struct texts *parts)
{
    size_t length = strlen(value);
    if (name_matches(name, exempt) || value_is_plain(value))
        return true;
    bool is_named = name_says_secret(name) && !name_describes_secret(name);
    if (length < SECRET_MIN_BYTES)
        return !is_named;
    if (is_named && length < SHORTEST_LINE)
        texts_add(parts, value);
    else if (is_named || value_looks_random(value) ||
             (length >= SHORTEST_PHRASE && !strchr(value, '.')))
        guess_from_value(parts, value);
    else
        guess_from_pair(parts, name, value);
    return true;
}

static void split_json(const struct json *value, const char *name, const struct texts *exempt,
                       struct texts *parts)
{
    name = value->key ? value->key : name;
    if (json_text(value))
        add_field(name, value->text, exempt, parts);
    for (const struct json *item = json_first(value); item; item = item->next)
        split_json(item, name, exempt, parts);
}

/* Without its quotes, or a comment after it. To be freed. */
static char *unquote(const char *value)
{
    const char *end = *value && strchr("\"'", *value) ? strrchr(value + 1, *value) : NULL;
    if (end)
        return text_copy_bytes(value + 1, (size_t)(end - value - 1));
    end = strstr(value, " #");
    AUTO_FREE char *bare = text_copy_bytes(value, end ? (size_t)(end - value) : strlen(value));
    return text_trimmed(bare, BLANKS);
}

/* A shell word that is several quoted pieces, such as 'it'"'"'s', as the shell reads it. To be
 * freed.
 */
static char *join_quoted_pieces(const char *word)
{
    struct buf plain = {0};
    char quote = '\0';
    for (const char *at = word; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == quote)
            quote = '\0';
        else if (!quote && strchr("\"'", *at))
            quote = *at;
        else if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
            buf_add_byte(&plain, *++at);
        else
            buf_add_byte(&plain, *at);
    }
    return buf_take(&plain);
}

/* Returns false if the line is too short to mask. */
static bool split_line(const char *line, const struct texts *exempt, struct texts *parts)
{
    if (!strpbrk(line, LETTERS_AND_DIGITS) || text_after(line, "# ") || text_after(line, "-----") ||
        (line[0] == '[' && line[strlen(line) - 1] == ']'))
        return true;
    const char *start = text_after(line, "export ") ? text_after(line, "export ") : line;
    size_t length = strspn(start, LETTERS_AND_DIGITS "_-.");
    AUTO_FREE char *name = text_copy_bytes(start, length);
    const char *sign = start + length + strspn(start + length, BLANKS);
    bool assigns =
        (sign[0] == '=' && sign[1] != '=') || (sign[0] == ':' && strchr(BLANKS, sign[1]));
    if (length > 0 && assigns && !value_looks_random(name)) {
        const char *written = sign + 1 + strspn(sign + 1, BLANKS);
        AUTO_FREE char *value = unquote(written);
        AUTO_FREE char *as_in_shell =
            strpbrk(written, "\"'\\") ? join_quoted_pieces(written) : NULL;
        if (as_in_shell && !text_equal(as_in_shell, value))
            add_field(name, as_in_shell, exempt, parts);
        return add_field(name, value, exempt, parts);
    }
    if (strlen(line) < SHORTEST_LINE)
        return false;
    texts_add(parts, line);
    guess_from_pair(parts, "", line);
    return true;
}

size_t secret_file_split(const struct buf *text, const struct texts *exempt, struct texts *parts)
{
    AUTO_JSON *document = NULL;
    if (json_parse(buf_text(text), text->length, &document, NULL) == 0) {
        split_json(document, "", exempt, parts);
        return 0;
    }
    size_t first_short = 0;
    const char *at = buf_text(text);
    for (size_t number = 1; *at; number++) {
        size_t length = strcspn(at, "\n");
        AUTO_FREE char *raw = text_copy_bytes(at, length);
        AUTO_FREE char *line = text_trimmed(raw, BLANKS);
        at += length + (at[length] == '\n');
        /* A lone line is masked as the whole file, and the last one of a PEM block is a remainder.
         */
        bool may_be_short = length == text->length || text_after(at, "-----END");
        if (!split_line(line, exempt, parts) && !may_be_short && !first_short)
            first_short = number;
    }
    return first_short;
}
