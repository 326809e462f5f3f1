#include "helper/mask/formats.h"

#include <string.h>

#include "helper/mask/secrets.h"
#include "helper/mask/token_table.h"

#define LOOK_BACK 6    /* the longest escape before a token, as in \u003d */
#define LOOK_AHEAD 512 /* a word that is no token by then is none */
#define HOLD_FROM 4
#define KEY_LINE 20 /* so much base64 in a row is a line of a key */
#define KEY_PIECE 8
#define KEY_GAP 200 /* a key has ended when so many bytes bring no line of it */

enum verdict {
    NO,
    MAYBE,
    YES
};

/* Its positions count from `bytes`, and all else carries over to the next text. */
struct scan {
    const char *bytes;
    size_t length;
    size_t at;
    bool last;                        /* no more text follows */
    bool hold;                        /* it stopped at what may be secret */
    const struct token_format *token; /* the one that `at` is inside */
    size_t key_gap;                   /* how far the next line of a key may be; 0 outside one */
    size_t key_run;                   /* the length so far of the line that `at` is inside */
    bool key_begun;                   /* it has had a line */
    bool key_adjacent;                /* only white space since then */
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_alphanumeric(char c)
{
    return is_digit(c) || is_upper(c) || (c >= 'a' && c <= 'z');
}

static bool is_base64(char c)
{
    return is_alphanumeric(c) || c == '+' || c == '/' || c == '=';
}

static bool is_in_body(char c, enum token_body body)
{
    if (body == BODY_UPPER)
        return is_digit(c) || is_upper(c);
    return is_alphanumeric(c) || (c == '_' && body >= BODY_WORD) ||
           (c == '-' && body >= BODY_URL) || (c == '.' && body >= BODY_DOTTED);
}

/* The byte `distance` before the position, or 0. */
static char before(const struct scan *scan, size_t distance)
{
    return scan->at >= distance ? scan->bytes[scan->at - distance] : (char)0;
}

/* A word also begins after \n, %3D, \x3d, \u003d or a terminal's colour code. A short prefix
 * turns up too often inside hyphenated names and base64 to count there. */
static bool begins_word(const struct scan *scan, size_t prefix_length)
{
    char last = before(scan, 1);
    char second = before(scan, 2);
    if (last == '-' || last == '_')
        return prefix_length > 3 || !is_alphanumeric(second);
    if (!is_alphanumeric(last) || second == '\\' || before(scan, 3) == '%' ||
        (before(scan, 4) == '\\' && before(scan, 3) == 'x') ||
        (before(scan, 6) == '\\' && before(scan, 5) == 'u'))
        return true;
    size_t distance = 2;
    while (distance < LOOK_BACK && is_digit(before(scan, distance)))
        distance++;
    char opening = before(scan, distance);
    return (last == 'm' || last == 'K') && (opening == '[' || opening == ';');
}

/* Judges what follows a prefix, from `*end`, and moves that past what it needed. */
static enum verdict judge_body(const struct scan *scan, const struct token_format *format,
                               size_t *end)
{
    size_t start = *end;
    size_t run = 0;
    bool unbroken = format->unbroken == 0;
    /* After a header too long to wait for, a JWT is known by its second part. */
    bool dotted = format->body != BODY_JWT ||
                  (before(scan, 1) == '.' && is_in_body(before(scan, 2), BODY_URL));
    for (size_t at = start; at < scan->at + LOOK_AHEAD; at++) {
        if (at == scan->length)
            return MAYBE;
        char c = scan->bytes[at];
        if (!is_in_body(c, format->body))
            return NO;
        run = is_alphanumeric(c) ? run + 1 : 0;
        unbroken |= run >= format->unbroken;
        dotted |= c == '.';
        *end = at + 1;
        if (unbroken && dotted && c != '.' && *end - start >= format->least)
            return YES;
    }
    return NO;
}

/* The same for the label of "-----BEGIN RSA PRIVATE KEY-----". */
static enum verdict judge_label(const struct scan *scan, size_t *end)
{
    size_t start = *end;
    while (*end < scan->length && *end - start < 40 &&
           (is_in_body(scan->bytes[*end], BODY_UPPER) || scan->bytes[*end] == ' '))
        ++*end;
    if (*end == scan->length)
        return MAYBE;
    bool private = memmem(scan->bytes + start, *end - start, "PRIVATE KEY", 11);
    return private && before(scan, 1) == '-' && scan->bytes[*end] == '-' ? YES : NO;
}

/* Enters the token or key that begins at the position, if one does. */
static enum verdict enter_token(struct scan *scan)
{
    const char *word = scan->bytes + scan->at;
    size_t left = scan->length - scan->at;
    for (const struct token_format *format = token_formats; *format->prefix; format++) {
        if (*format->prefix != *word)
            continue;
        size_t length = strlen(format->prefix);
        if (memcmp(word, format->prefix, left < length ? left : length) != 0 ||
            !begins_word(scan, length))
            continue;
        size_t end = scan->at + length;
        bool key = format->body == BODY_PEM;
        enum verdict verdict = MAYBE;
        if (left >= length)
            verdict = key ? judge_label(scan, &end) : judge_body(scan, format, &end);
        if (verdict == NO || (verdict == MAYBE && scan->last))
            continue;
        if (verdict == MAYBE) {
            scan->hold = !key && left >= HOLD_FROM;
            return MAYBE;
        }
        scan->at = end;
        scan->token = key ? NULL : format;
        scan->key_gap = key ? KEY_GAP : 0;
        scan->key_begun = scan->key_adjacent = false;
        return YES;
    }
    return NO;
}

/* Enters a line of a key. It may be indented, quoted, or follow a log's prefix. */
static enum verdict enter_key_line(struct scan *scan)
{
    char last = before(scan, 1);
    if (last == '\\' && (scan->bytes[scan->at] == 'n' || scan->bytes[scan->at] == 'r'))
        return NO;
    if (scan->bytes[scan->at] == 'E' && last == '-' &&
        before(scan, 2) == '-') { /* as in -----END */
        scan->key_gap = 0;
        return NO;
    }
    size_t needed = scan->key_begun && last != '[' ? KEY_PIECE : KEY_LINE;
    bool random = scan->key_begun;
    for (size_t at = scan->at; at < scan->at + needed; at++) {
        if (at == scan->length) {
            scan->hold = true;
            return scan->last ? NO : MAYBE;
        }
        if (!is_base64(scan->bytes[at])) {
            /* The last line may be as short as it likes. */
            if (!scan->key_adjacent || at == scan->at || !strchr("\r\n\\", scan->bytes[at]))
                return NO;
            needed = at - scan->at;
            break;
        }
        random |= is_upper(scan->bytes[at]);
    }
    if (!random)
        return NO;
    scan->at += needed;
    scan->key_run = needed;
    scan->key_begun = true;
    return YES;
}

static void pass_byte(struct scan *scan)
{
    char c = scan->bytes[scan->at];
    if (scan->key_gap > 0) {
        scan->key_gap--;
        scan->key_adjacent &= strchr(" \t\r\n\\", c) || before(scan, 1) == '\\';
    }
    scan->at++;
}

/* Moves to the end of the token or line that the position is inside. False if that is not known. */
static bool leave_secret(struct scan *scan)
{
    for (; scan->at < scan->length; scan->at++) {
        char c = scan->bytes[scan->at];
        if (scan->token ? !is_in_body(c, scan->token->body) : !is_base64(c))
            break;
        if (c == '.' && scan->at + 1 == scan->length && !scan->last)
            return false;
        if (c == '.' && (scan->at + 1 == scan->length ||
                         !is_in_body(scan->bytes[scan->at + 1], scan->token->body)))
            break;
        scan->key_run += !scan->token;
    }
    if (scan->at == scan->length)
        return false;
    scan->key_adjacent = scan->key_run >= KEY_LINE;
    if (scan->key_adjacent)
        scan->key_gap = KEY_GAP;
    scan->token = NULL;
    scan->key_run = 0;
    return true;
}

static bool is_inside_secret(const struct scan *scan)
{
    return scan->token || scan->key_run > 0;
}

/* Moves into the next secret and gives its start. False where it stopped short of one. */
static bool enter_secret(struct scan *scan, size_t *start)
{
    while (true) {
        scan->hold = false;
        if (scan->key_gap == 0)
            scan->at = token_table_search(scan->bytes, scan->at, scan->length);
        if (scan->at == scan->length)
            return false;
        *start = scan->at;
        enum verdict verdict = enter_token(scan);
        if (verdict == MAYBE && scan->key_gap > 0)
            scan->hold = true;
        if (verdict == NO && scan->key_gap > 0)
            verdict = enter_key_line(scan);
        if (verdict == MAYBE)
            return false;
        if (verdict == NO)
            pass_byte(scan);
        else if (is_inside_secret(scan))
            return true;
    }
}

/* A tail may begin inside a key, and then only the key's last line tells. */
static size_t leading_key(const char *bytes, size_t length)
{
    size_t end = 0;
    size_t at = 0;
    for (; at < length && (is_base64(bytes[at]) || strchr("\r\n\\", bytes[at])); at++)
        end = is_base64(bytes[at]) ? at + 1 : end;
    size_t left = length - at < 40 ? length - at : 40;
    bool key = left > 9 && memcmp(bytes + at, "-----END ", 9) == 0 &&
               memmem(bytes + at, left, "PRIVATE KEY", 11);
    return key ? end : 0;
}

void formats_find(const char *bytes, size_t length, struct spans *found)
{
    struct scan scan = {.bytes = bytes, .length = length, .last = true};
    scan.at = leading_key(bytes, length);
    spans_add(found, 0, scan.at);
    for (size_t start = 0; enter_secret(&scan, &start);) {
        leave_secret(&scan);
        spans_add(found, start, scan.at);
    }
}

struct format_filter {
    struct scan scan;
    struct buf kept; /* what is undecided, after a little of what led up to it */
    size_t written;  /* all before this position has been passed or masked */
};

struct format_filter *format_filter_new(void)
{
    return memory_new(sizeof(struct format_filter));
}

void format_filter_free(struct format_filter *filter)
{
    if (filter)
        buf_free(&filter->kept);
    free(filter);
}

static void pass_until(struct format_filter *filter, size_t end, struct buf *out)
{
    if (filter->written >= end)
        return;
    buf_add(out, filter->scan.bytes + filter->written, end - filter->written);
    filter->written = end;
}

static void filter_text(struct format_filter *filter, const char *bytes, size_t length,
                        struct buf *out)
{
    struct scan *scan = &filter->scan;
    scan->bytes = bytes;
    scan->length = length;
    while (true) {
        if (is_inside_secret(scan)) {
            bool left = leave_secret(scan);
            filter->written = scan->at;
            if (!left)
                return;
        }
        size_t start = 0;
        if (!enter_secret(scan, &start))
            break;
        pass_until(filter, start, out);
        buf_add_text(out, MASK_TEXT);
    }
    pass_until(filter, scan->at, out);
}

/* At the end of a write, what is undecided passes unless it may be secret. */
static void pass_harmless(struct format_filter *filter, struct buf *out)
{
    if (!filter->scan.hold && !is_inside_secret(&filter->scan))
        pass_until(filter, filter->scan.length, out);
}

/* Makes the positions count from the first byte that is still needed, and says which that is. */
static size_t rebase(struct format_filter *filter)
{
    size_t unneeded = filter->scan.at > LOOK_BACK ? filter->scan.at - LOOK_BACK : 0;
    filter->scan.at -= unneeded;
    filter->written -= unneeded;
    return unneeded;
}

/* Only the start of a long write is joined to what was kept. The rest is read where it is. */
void format_filter_feed(struct format_filter *filter, const char *bytes, size_t length,
                        struct buf *out)
{
    if (length == 0)
        return;
    size_t old = filter->kept.length;
    size_t joined = length < LOOK_AHEAD + LOOK_BACK ? length : LOOK_AHEAD + LOOK_BACK;
    buf_add(&filter->kept, bytes, joined);
    filter_text(filter, filter->kept.data, filter->kept.length, out);
    if (joined == length) {
        pass_harmless(filter, out);
        buf_consume(&filter->kept, rebase(filter));
        return;
    }
    filter->scan.at -= old;
    filter->written -= old;
    filter_text(filter, bytes, length, out);
    pass_harmless(filter, out);
    size_t unneeded = rebase(filter);
    buf_resize(&filter->kept, 0);
    buf_add(&filter->kept, bytes + unneeded, length - unneeded);
}

void format_filter_finish(struct format_filter *filter, struct buf *out)
{
    filter->scan.last = true;
    filter_text(filter, buf_text(&filter->kept), filter->kept.length, out);
    buf_free(&filter->kept);
    *filter = (struct format_filter){0};
}
