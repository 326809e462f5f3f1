/* Follows a script's quoting, as far as is needed to know how to quote a value at each place. Each
 * scan_ function copies one construct to the output. */
#include <errno.h>
#include <string.h>

#include "helper/base/quote.h"
#include "helper/base/utf8.h"
#include "supervisor/batch/fill.h"

#define MAX_NESTING 64
#define MAX_DOCUMENTS 16 /* here-documents that begin on one line */
#define NAME_BYTES ASCII_ALPHANUMERIC "_"
#define WORD_ENDS " \t\n;&|()<>"

enum context {
    BARE,
    SINGLE_QUOTES,
    DOUBLE_QUOTES,
    QUOTED_EXPANSION, /* in "${...}" */
    ARITHMETIC,
    DOCUMENT,
    LITERAL_DOCUMENT, /* a here-document whose delimiter is quoted */
};

struct scanner {
    const struct texts *values;
    const char *text;
    const char *at;
    struct buf *out;
    const char *name_end; /* of the latest $NAME */
    int nesting;
    bool strips_tabs;  /* the text is the body of a <<- here-document */
    const char *doubt; /* why the quoting from here on is not known for certain; or NULL */
    const char *fault; /* why a value could not be filled in; or NULL */
};

struct document {
    struct buf delimiter;
    bool is_literal;
    bool strips_tabs;
};

/* What is known within one list of commands. */
struct commands {
    int parentheses;
    int cases; /* whose patterns end with an unmatched parenthesis */
    bool is_in_word;
    bool has_command; /* so the next word is no keyword */
    struct document documents[MAX_DOCUMENTS];
    size_t document_count;
};

static void scan_commands(struct scanner *scanner, bool is_nested);
static void scan_piece(struct scanner *scanner, enum context context);

static bool goes_on(const struct scanner *scanner)
{
    return *scanner->at && !scanner->fault && scanner->out->length <= FILL_MAX_BYTES;
}

static void copy(struct scanner *scanner, size_t most)
{
    size_t count = strnlen(scanner->at, most);
    buf_add(scanner->out, scanner->at, count);
    scanner->at += count;
}

static void add_escaped(struct buf *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            buf_add_byte(out, '\\');
        buf_add_byte(out, *text);
    }
}

/* Whether the word at `text` is among the `words`, each of which has a space on both sides. */
static bool is_among(const char *text, const char *words)
{
    char word[sizeof " until "] = " ";
    size_t length = strcspn(text, WORD_ENDS);
    if (length + 3 > sizeof word)
        return false;
    memcpy(word + 1, text, length);
    word[length + 1] = ' ';
    return strstr(words, word) != NULL;
}

static bool is_plain(const char *value)
{
    return *value && !value[strspn(value, NAME_BYTES "%+,-./:@")];
}

/* Even a plain value must not become a keyword, or the descriptor of a redirection. */
static void add_bare(struct buf *out, const char *value, char next)
{
    if (is_plain(value) && next != '<' && next != '>' &&
        !is_among(value, " case do done elif else esac fi for if in then until while "))
        buf_add_text(out, value);
    else if (strchr(value, '\''))
        quote_shell(out, value);
    else
        buf_format(out, "'%s'", value);
}

static void add_quoted(struct buf *out, const char *value, enum context context, char next)
{
    if (context == BARE) {
        add_bare(out, value, next);
    } else if (context == SINGLE_QUOTES && strpbrk(value, "'\\")) {
        /* The quotes may be $'...', where some shells act on a backslash. */
        buf_add_byte(out, '\'');
        quote_shell(out, value);
        buf_add_byte(out, '\'');
    } else if (context == QUOTED_EXPANSION && !is_plain(value)) {
        buf_add_byte(out, '"');
        add_escaped(out, value, "\\$`\"");
        buf_add_byte(out, '"');
    } else {
        add_escaped(out, value,
                    context == DOUBLE_QUOTES ? "\\$`\""
                    : context == DOCUMENT    ? "\\$`"
                                             : "");
    }
}

/* Returns whether there was a {NAME} to fill in. */
static bool scan_placeholder(struct scanner *scanner, enum context context)
{
    const char *value = fill_value_at(scanner->values, scanner->text, scanner->at);
    if (!value)
        return false;
    if (!is_plain(value))
        scanner->fault = context == ARITHMETIC ? "in $((...))" : scanner->doubt;
    if (scanner->strips_tabs && (*value == '\t' || strstr(value, "\n\t")))
        scanner->fault = "after <<-, which would take its tabs off";
    /* The value must not lengthen the name of a variable before it. */
    if (scanner->at == scanner->name_end) {
        const char *dollar = memrchr(scanner->out->data, '$', scanner->out->length);
        AUTO_FREE char *name = text_copy(dollar + 1);
        buf_resize(scanner->out, scanner->out->length - strlen(name));
        buf_format(scanner->out, "{%s}", name);
    }
    scanner->at = strchr(scanner->at, '}') + 1;
    add_quoted(scanner->out, value, context, *scanner->at);
    return true;
}

/* Copies the opening, and all up to and including `end`. */
static void scan_until(struct scanner *scanner, size_t opening, char end, enum context context)
{
    copy(scanner, opening);
    while (goes_on(scanner) && *scanner->at != end)
        scan_piece(scanner, context);
    copy(scanner, 1);
}

static struct scanner scanner_within(const struct scanner *outer, const char *text, struct buf *out)
{
    return (struct scanner){outer->values,        text, text, out, .nesting = outer->nesting,
                            .doubt = outer->doubt};
}

/* The shell takes one layer of backslashes off, and reads what is left as a script. */
static void scan_backquotes(struct scanner *scanner, enum context context)
{
    const char *special = context == DOUBLE_QUOTES ? "\\`$\"" : "\\`$";
    AUTO_BUF script = {0};
    AUTO_BUF filled = {0};
    const char *end = scanner->at + 1;
    for (; *end && *end != '`'; end++) {
        end += *end == '\\' && end[1] && strchr(special, end[1]);
        buf_add_byte(&script, *end);
    }
    struct scanner inner = scanner_within(scanner, buf_text(&script), &filled);
    if (context != BARE && context != DOUBLE_QUOTES)
        inner.doubt = "in these backquotes, which shells read differently (use $(...))";
    scan_commands(&inner, false);
    scanner->fault = inner.fault;
    if (!text_equal(buf_text(&script), buf_text(&filled))) {
        copy(scanner, 1);
        add_escaped(scanner->out, buf_text(&filled), context == DOUBLE_QUOTES ? "\\`\"" : "\\`");
        scanner->at = end;
    }
    copy(scanner, (size_t)(end - scanner->at) + 1);
}

static void scan_dollar(struct scanner *scanner, enum context context)
{
    const char *next = scanner->at + 1;
    if (text_after(next, "((")) {
        copy(scanner, 1);
        scan_until(scanner, 1, ')', ARITHMETIC);
    } else if (*next == '(') {
        copy(scanner, 2);
        scan_commands(scanner, true);
        copy(scanner, 1);
    } else if (*next == '{') {
        scan_until(scanner, 2, '}',
                   context == BARE || context == ARITHMETIC ? context : QUOTED_EXPANSION);
    } else if (*next && strchr(ASCII_DIGITS "$#", *next)) {
        copy(scanner, 2);
    } else {
        if (*next == '\'' && context == BARE && next[strcspn(next + 1, "'")] == '\\')
            scanner->doubt = "after $'...\\'', which shells read differently";
        copy(scanner, 1 + strspn(next, NAME_BYTES));
        scanner->name_end = scanner->at;
    }
}

/* Only outside quotes does a backslash escape a brace. Elsewhere it must not escape the value. */
static void scan_backslash(struct scanner *scanner, enum context context)
{
    if (context != BARE && fill_value_at(scanner->values, scanner->text, scanner->at + 1)) {
        buf_add_byte(scanner->out, '\\');
        copy(scanner, 1);
    } else {
        copy(scanner, 2);
    }
}

/* One byte, or the whole of the construct that begins with it. */
static void scan_piece(struct scanner *scanner, enum context context)
{
    char byte = *scanner->at;
    if (scan_placeholder(scanner, context))
        return;
    if (++scanner->nesting > MAX_NESTING)
        scanner->fault = "in text that is nested so deeply";
    bool is_active = context != SINGLE_QUOTES && context != LITERAL_DOCUMENT;
    if (is_active && byte == '\\')
        scan_backslash(scanner, context);
    else if (is_active && byte == '$')
        scan_dollar(scanner, context);
    else if (is_active && byte == '`')
        scan_backquotes(scanner, context);
    else if (byte == '\'' && context == BARE)
        scan_until(scanner, 1, '\'', SINGLE_QUOTES);
    else if (byte == '"' && (context == BARE || context == QUOTED_EXPANSION))
        scan_until(scanner, 1, '"', DOUBLE_QUOTES);
    else if (byte == '(' && context == ARITHMETIC)
        scan_until(scanner, 1, ')', ARITHMETIC);
    else
        copy(scanner, 1);
    if (byte == '\'' && context == QUOTED_EXPANSION)
        scanner->doubt = "after a ' in \"${...}\", which shells read differently";
    scanner->nesting--;
}

/* From << to the end of the delimiter. */
static void scan_document_start(struct scanner *scanner, struct document *document)
{
    *document = (struct document){.strips_tabs = scanner->at[2] == '-'};
    copy(scanner, document->strips_tabs ? 3 : 2);
    copy(scanner, strspn(scanner->at, " \t"));
    for (char quote = 0; *scanner->at && (quote || !strchr(WORD_ENDS, *scanner->at));) {
        char byte = *scanner->at;
        bool is_escape = byte == '\\' && !quote && scanner->at[1];
        bool is_quote = quote ? byte == quote : byte == '\'' || byte == '"';
        if (is_quote)
            quote = (char)(quote ? 0 : byte);
        else
            buf_add_byte(&document->delimiter, scanner->at[is_escape]);
        document->is_literal = document->is_literal || is_quote || is_escape;
        copy(scanner, is_escape ? 2 : 1);
    }
}

/* The line of `text` that ends the here-document, or the end of `text`. */
static const char *find_delimiter(const struct document *document, const char *text)
{
    const char *line = text;
    for (bool is_continued = false; *line;) {
        const char *rest = text_after(line + (document->strips_tabs ? strspn(line, "\t") : 0),
                                      buf_text(&document->delimiter));
        if (!is_continued && rest && (!*rest || *rest == '\n'))
            break;
        for (is_continued = false; *line && *line != '\n'; line++)
            is_continued = *line == '\\' && !is_continued && !document->is_literal;
        line += *line == '\n';
    }
    return line;
}

static void scan_document(struct scanner *scanner, const struct document *document)
{
    const char *end = find_delimiter(document, scanner->at);
    AUTO_FREE char *body = text_copy_bytes(scanner->at, (size_t)(end - scanner->at));
    AUTO_BUF filled = {0};
    struct scanner inner = scanner_within(scanner, body, &filled);
    inner.strips_tabs = document->strips_tabs;
    while (goes_on(&inner))
        scan_piece(&inner, document->is_literal ? LITERAL_DOCUMENT : DOCUMENT);
    scanner->fault = inner.fault;
    if (*find_delimiter(document, buf_text(&filled)))
        scanner->fault = "in a here-document that it would end";
    buf_add_text(scanner->out, buf_text(&filled));
    scanner->at = end;
    copy(scanner, strcspn(end, "\n") + 1);
}

static void scan_operator(struct scanner *scanner, struct commands *commands)
{
    char byte = *scanner->at;
    commands->is_in_word = false;
    if (text_after(scanner->at, "<<<")) {
        copy(scanner, 3);
    } else if (!text_after(scanner->at, "<<")) {
        copy(scanner, 1);
    } else if (commands->document_count < MAX_DOCUMENTS) {
        scan_document_start(scanner, &commands->documents[commands->document_count++]);
    } else {
        scanner->fault = "after so many here-documents";
    }
    commands->parentheses += (byte == '(') - (byte == ')' && commands->parentheses > 0);
    commands->has_command = commands->has_command && strchr(" \t<>", byte);
    if (byte != '\n')
        return;
    for (size_t i = 0; i < commands->document_count; i++) {
        if (goes_on(scanner))
            scan_document(scanner, &commands->documents[i]);
        buf_free(&commands->documents[i].delimiter);
    }
    commands->document_count = 0;
}

static void begin_word(struct commands *commands, const char *word)
{
    commands->is_in_word = true;
    if (commands->has_command)
        return;
    commands->cases += is_among(word, " case ") - (commands->cases > 0 && is_among(word, " esac "));
    commands->has_command = !is_among(word, " ! { do elif else if then until while ");
}

/* Up to the end; or, if `is_nested`, up to the parenthesis that closes $(...). */
static void scan_commands(struct scanner *scanner, bool is_nested)
{
    struct commands commands = {0};
    while (goes_on(scanner)) {
        const char *at = scanner->at;
        if (*at == ')' && is_nested && commands.parentheses == 0 && commands.cases == 0)
            break;
        if (strchr(WORD_ENDS, *at)) {
            scan_operator(scanner, &commands);
        } else if (text_after(at, "\\\n")) {
            copy(scanner, 2);
        } else if (*at == '#' && !commands.is_in_word) {
            copy(scanner, strcspn(at, "\n"));
        } else {
            if (!commands.is_in_word)
                begin_word(&commands, at);
            scan_piece(scanner, BARE);
        }
    }
    for (size_t i = 0; i < commands.document_count; i++)
        buf_free(&commands.documents[i].delimiter);
}

int fill_shell(const struct texts *values, const char *script, struct buf *out, struct error *error)
{
    bool is_used = false;
    for (size_t i = 0; i < values->count; i++)
        is_used = is_used || fill_uses(script, values->items[i]);
    if (!is_used)
        return fill_text(values, script, out, error);
    struct scanner scanner = {values, script, script, .out = out};
    scan_commands(&scanner, false);
    if (scanner.fault)
        return error_set(error, EINVAL,
                         "a parameter's value cannot be quoted %s; write $NAME in place of {NAME}",
                         scanner.fault);
    return fill_check_length(out->length, error);
}
