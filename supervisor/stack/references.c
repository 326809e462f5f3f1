#include "supervisor/stack/references.h"

#include <errno.h>
#include <string.h>

#include "helper/base/json_writer.h"
#include "helper/base/yaml.h"

/* These mean nothing to a shell, inside quotes or outside. */
#define PLAIN_BYTES ASCII_ALPHANUMERIC "_-+=.,:/@%"

struct reference {
    char *name;
    char *key;
    size_t length; /* with the braces */
};

static void reference_free(struct reference *reference)
{
    free(reference->name);
    free(reference->key);
}

/* The length of the {NAME.KEY} at `text`, or 0. */
static size_t measure(const char *text)
{
    size_t name = *text == '{' ? strspn(text + 1, STACK_NAME_BYTES) : 0;
    size_t key = name && text[1 + name] == '.' ? strspn(text + 2 + name, STACK_NAME_BYTES) : 0;
    return key && text[2 + name + key] == '}' ? 3 + name + key : 0;
}

/* Text such as Python's {os.sep} is none, but a misspelt name must not pass for text. */
static bool read_reference(const struct stack_file *file, const char *text,
                           struct reference *reference)
{
    reference->length = measure(text);
    if (reference->length == 0)
        return false;
    size_t dot = strcspn(text, ".");
    reference->name = text_copy_bytes(text + 1, dot - 1);
    reference->key = text_copy_bytes(text + dot + 1, reference->length - dot - 2);
    return stack_nearest_name(file, reference->name) || text_equal(reference->key, "port") ||
           text_equal(reference->key, "url") || text_equal(reference->key, "pid");
}

static int check(const struct service_draft *draft, const struct reference *reference, size_t line)
{
    const struct stack_file *file = draft->file;
    const char *name = reference->name;
    int other = stack_find(file, name);
    if (other < 0) {
        struct error cause;
        stack_refuse_name(file, line, name, &cause);
        return error_set(draft->error, EINVAL, "%s; if {%s.%s} is plain text, double its braces",
                         cause.text, name, reference->key);
    }
    if ((size_t)other == draft->index)
        return yaml_refuse(draft->error, file->path, line,
                           "a service cannot use its own {%s.%s} (for a port, give it "
                           "'free-port: PORT' and use {PORT})",
                           name, reference->key);
    if (!stack_is_after(file, draft->index, (size_t)other))
        return yaml_refuse(draft->error, file->path, line,
                           "{%s.%s} is not known when '%s' starts (add '%s' to its 'after')", name,
                           reference->key, file->services[draft->index].name, name);
    return 0;
}

static int look_up(const struct service_draft *draft, const struct reference *reference,
                   size_t line, struct buf *out)
{
    const struct json *handshake = json_get(draft->handshakes, reference->name);
    const struct json *value = json_get(handshake, reference->key);
    if (!value) {
        AUTO_BUF keys = {0};
        for (const struct json *item = json_first(handshake); item; item = item->next)
            buf_format(&keys, "%s%s", keys.length ? ", " : "", item->key);
        return yaml_refuse(draft->error, draft->file->path, line,
                           "the handshake of '%s' has no '%s' (it has: %s)", reference->name,
                           reference->key, buf_text(&keys));
    }
    if (json_text(value))
        buf_add_text(out, value->text);
    else if (!json_is(value, JSON_NULL))
        json_put_value(&(struct json_writer){.out = out}, NULL, value);
    return 0;
}

/* The quote that is open at the end of a script; 0 for none, or '<' after a here-document. */
static char open_quote(const char *script)
{
    AUTO_BUF open = {0};
    for (const char *at = script;; at++) {
        char inner = (char)(open.length ? open.data[open.length - 1] : '(');
        bool is_bare = inner == '(';
        if (!*at)
            return (char)(is_bare ? 0 : inner);
        if (*at == (is_bare ? ')' : inner) && open.length > 0)
            buf_resize(&open, open.length - 1);
        else if (inner != '\'' && *at == '\\' && at[1])
            at++;
        else if (inner == '"' && text_after(at, "$("))
            buf_add_byte(&open, *++at);
        else if (is_bare && strchr("'\"(", *at))
            buf_add_byte(&open, *at);
        else if (is_bare && *at == '#' && (at == script || strchr(" \t\n;", at[-1])))
            at += strcspn(at, "\n") - 1;
        else if (is_bare && text_after(at, "<<"))
            return '<';
    }
}

/* The shell never parses a variable's value, so even a misread quote cannot make it run. */
static int add_to_script(const struct service_draft *draft, const char *value, size_t line,
                         struct buf *script)
{
    if (*value && !value[strspn(value, PLAIN_BYTES)]) {
        buf_add_text(script, value);
        return 0;
    }
    char quote = open_quote(buf_text(script));
    if (quote == '<')
        return yaml_refuse(draft->error, draft->file->path, line,
                           "a value that needs quoting cannot be filled in after << (pass it "
                           "through 'env')");
    struct texts *settings = &draft->options->settings;
    const char *before = quote == '"' ? "" : quote ? "'\"" : "\"";
    const char *after = quote == '"' ? "" : quote ? "\"'" : "\"";
    buf_format(script, "%s${CUSTODY_VALUE_%zu}%s", before, settings->count, after);
    texts_adopt(settings, text_format("CUSTODY_VALUE_%zu=%s", settings->count, value));
    return 0;
}

static int fill_one(const struct service_draft *draft, const struct reference *reference,
                    size_t line, bool is_shell, struct buf *out)
{
    AUTO_BUF value = {0};
    if (check(draft, reference, line) < 0)
        return -EINVAL;
    if (!draft->handshakes) {
        buf_format(out, "{%s.%s}", reference->name, reference->key);
        return 0;
    }
    if (look_up(draft, reference, line, is_shell ? &value : out) < 0)
        return -EINVAL;
    if (is_shell && add_to_script(draft, buf_text(&value), line, out) < 0)
        return -EINVAL;
    if (out->length > YAML_MAX_BYTES)
        return yaml_refuse(draft->error, draft->file->path, line,
                           "a value can have at most %d bytes once it is filled in",
                           YAML_MAX_BYTES);
    return 0;
}

int references_fill(const struct service_draft *draft, const char *text, size_t line, bool is_shell,
                    struct buf *out)
{
    int count = 0;
    for (const char *at = text; *at;) {
        __attribute__((cleanup(reference_free))) struct reference reference = {0};
        size_t inner = *at == '{' ? measure(at + 1) : 0;
        bool is_doubled = inner > 0 && at[1 + inner] == '}';
        if ((at > text && at[-1] == '$') ||
            !read_reference(draft->file, at + is_doubled, &reference)) {
            buf_add_byte(out, *at++);
        } else if (is_doubled) {
            buf_add(out, at + 1, inner);
            at += inner + 2;
        } else if (fill_one(draft, &reference, line, is_shell, out) < 0) {
            return -EINVAL;
        } else {
            at += reference.length;
            count++;
        }
    }
    return count;
}
