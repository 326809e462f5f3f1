/* Nothing tells whether a backslash or a percent sign is an escape, so both readings are followed.
 * A view is one reading: the root is the text as written, and each other view undoes one kind of
 * escape in what its parent reads. A view lives only from an escape until no match in progress
 * reaches back to it. So most text has just the root, which the prefilter then moves along,
 * and which leaps over what the block filter has cleared. */
#include "helper/mask/scanner.h"

#include <string.h>

#include "helper/mask/backslash.h"

#define LONGEST_ESCAPE (sizeof "\\ud83d\\ude00" - 1)

static const struct escaping {
    char lead;
    enum escape_status (*read)(const char *text, size_t length, struct escape *escape);
} escapings[] = {
    {'\\', backslash_read},
    {'%', escape_read_percent},
};

#define ESCAPING_COUNT COUNT_OF(escapings)

/* How far a view has come with its escapes. */
struct shared_state {
    uint64_t last_lead; /* where the latest escape, valid or not, begins */
    size_t pending;     /* how much of an unfinished escape has come */
    char text[LONGEST_ESCAPE];
    struct symbol symbols[LONGEST_ESCAPE];
};

struct view {
    struct cursor cursor;
    const struct escaping *escaping;
    int nesting;
    struct view *children[ESCAPING_COUNT]; /* kept for the next time once they are not active */
    bool active[ESCAPING_COUNT];
    struct shared_state progress;
};

struct scanner {
    struct search search;
    struct view *root;
    uint64_t position;
};

static struct view *view_new(const struct search *search)
{
    struct view *view = memory_new(sizeof *view);
    cursor_init(&view->cursor, search);
    return view;
}

static void view_free(struct view *view)
{
    if (!view)
        return;
    for (size_t i = 0; i < ESCAPING_COUNT; i++)
        view_free(view->children[i]);
    cursor_free(&view->cursor);
    free(view);
}

static bool has_active_child(const struct view *view)
{
    bool any = false;
    for (size_t i = 0; i < ESCAPING_COUNT; i++)
        any |= view->active[i];
    return any;
}

/* Starts a child that has read what `model` has, in every way that `model` has read it. */
static struct view *activate_child(struct view *view, size_t index, const struct view *model)
{
    if (!view->children[index]) {
        view->children[index] = view_new(view->cursor.search);
        view->children[index]->escaping = &escapings[index];
        view->children[index]->nesting = view->nesting + 1;
    }
    struct view *child = view->children[index];
    cursor_copy(&child->cursor, &model->cursor);
    for (size_t i = 0; i < ESCAPING_COUNT && child->nesting < SCANNER_MAX_NESTING; i++) {
        if (model->active[i])
            activate_child(child, i, model->children[i])->progress = model->children[i]->progress;
    }
    view->active[index] = true;
    return child;
}

/* Whether `child` would from now on find just what its parent does. */
static bool has_converged(const struct view *child, const struct view *parent)
{
    return child->progress.pending == 0 && !has_active_child(child) &&
           cursor_reach(&child->cursor) > child->progress.last_lead &&
           cursor_reach(&parent->cursor) > child->progress.last_lead;
}

static void decode(struct view *view, const struct symbol *symbol);

/* Reads one symbol and shows it to the children. It begins no escape of the kind `failed`. */
static void take(struct view *view, const struct symbol *symbol, const struct escaping *failed)
{
    for (size_t i = 0; i < ESCAPING_COUNT; i++) {
        if (symbol->byte == escapings[i].lead && !view->active[i] && &escapings[i] != failed &&
            view->nesting < SCANNER_MAX_NESTING)
            activate_child(view, i, view);
    }
    cursor_step(&view->cursor, symbol);
    for (size_t i = 0; i < ESCAPING_COUNT; i++) {
        if (view->active[i]) {
            decode(view->children[i], symbol);
            view->active[i] = !has_converged(view->children[i], view);
        }
    }
}

/* What is pending is no escape: its lead stands for itself, and the rest is read again. */
static void abandon_escape(struct view *view)
{
    struct symbol symbols[LONGEST_ESCAPE];
    size_t count = view->progress.pending;
    memcpy(symbols, view->progress.symbols, count * sizeof *symbols);
    view->progress.pending = 0;
    take(view, &symbols[0], view->escaping);
    for (size_t i = 1; i < count; i++)
        decode(view, &symbols[i]);
}

static void take_escape(struct view *view, const struct escape *escape)
{
    struct shared_state *progress = &view->progress;
    struct symbol symbol = {progress->symbols[0].start,
                            progress->symbols[progress->pending - 1].end, 0};
    progress->pending = 0;
    for (size_t i = 0; i < escape->length; i++) {
        symbol.byte = escape->bytes[i];
        take(view, &symbol, NULL);
    }
}

/* Handles one symbol that the parent has read. */
static void decode(struct view *view, const struct symbol *symbol)
{
    struct shared_state *progress = &view->progress;
    if (symbol->byte == view->escaping->lead) {
        progress->last_lead = symbol->start;
    } else if (progress->pending == 0) {
        take(view, symbol, NULL);
        return;
    }
    progress->text[progress->pending] = symbol->byte;
    progress->symbols[progress->pending++] = *symbol;
    struct escape escape;
    enum escape_status status = view->escaping->read(progress->text, progress->pending, &escape);
    if (status == ESCAPE_OK)
        take_escape(view, &escape);
    else if (status == ESCAPE_INVALID)
        abandon_escape(view);
}

struct scanner *scanner_new(struct search search, uint64_t position)
{
    struct scanner *scanner = memory_new(sizeof *scanner);
    scanner->search = search;
    scanner->root = view_new(&scanner->search);
    scanner->position = position;
    return scanner;
}

void scanner_free(struct scanner *scanner)
{
    if (scanner)
        view_free(scanner->root);
    free(scanner);
}

/* The bytes to read next, one at least. They are further on if the prefilter can take over, which
 * it does from the start of the matches in progress. */
static struct candidate next_candidate(struct scanner *scanner, const char *bytes, size_t at,
                                       size_t length)
{
    struct cursor *cursor = &scanner->root->cursor;
    struct candidate next = {at, at + 1};
    if (has_active_child(scanner->root) || !cursor_is_shallow(cursor))
        return next;
    uint64_t reach = earlier(cursor_reach(cursor), scanner->position + at);
    if (reach < scanner->position)
        return next;
    struct candidate found = prefilter_next(&scanner->search.patterns->prefilter, bytes,
                                            (size_t)(reach - scanner->position), length);
    if (found.start > at) {
        cursor_reset(cursor);
        return found;
    }
    next.end = found.end > next.end ? found.end : next.end;
    return next;
}

/* Returns `end`, unless `at` is past that already. */
static size_t read_on(struct scanner *scanner, const char *bytes, size_t at, size_t end)
{
    while (at < end) {
        struct candidate candidate = next_candidate(scanner, bytes, at, end);
        for (at = candidate.start; at < candidate.end; at++) {
            uint64_t position = scanner->position + at;
            take(scanner->root, &(struct symbol){position, position + 1, bytes[at]}, NULL);
        }
    }
    return at;
}

/* Reads on until no escape is being followed, and no match that began before `at`. */
static size_t settle(struct scanner *scanner, const char *bytes, size_t at, size_t length)
{
    const struct view *root = scanner->root;
    uint64_t from = scanner->position + at;
    while (at < length && (has_active_child(root) || cursor_reach(&root->cursor) < from))
        at = read_on(scanner, bytes, at, at + 1);
    return at;
}

/* Enough text for the longest match, and for the matches that were in progress as it began. */
static size_t run_up(const struct patterns *patterns)
{
    uint32_t plain = patterns->matchers[FORM_PLAIN].longest;
    uint32_t base64 = patterns->matchers[FORM_BASE64].longest;
    return 2 * (size_t)(plain > base64 ? plain : base64);
}

/* Nothing is found between `at` and `target`. Returns from where to read so as to be at `target`
 * in the state that reading all of it would give. */
static size_t leap(struct scanner *scanner, const char *bytes, size_t at, size_t target)
{
    size_t needed = run_up(scanner->search.patterns);
    if (target <= at + needed)
        return at;
    while (target > at && needed > 0)
        needed -= !is_line_end(bytes[--target]);
    if (target > at)
        cursor_reset(&scanner->root->cursor);
    return target;
}

static void feed_sifted(struct scanner *scanner, const char *bytes, size_t length)
{
    bool is_suspect[BLOCK_FILTER_MAX_CELLS];
    size_t cells = length / CELL_BYTES - 1;
    block_filter_scan(scanner->search.patterns->filter, bytes, cells, is_suspect);
    size_t at = settle(scanner, bytes, 0, length);
    const bool *last = is_suspect + cells;
    for (const bool *cell = is_suspect; (cell = memchr(cell, true, (size_t)(last - cell)));) {
        at = leap(scanner, bytes, at, (size_t)(cell - is_suspect) * CELL_BYTES);
        while (cell < last && *cell)
            cell++;
        at = read_on(scanner, bytes, at, (size_t)(cell - is_suspect) * CELL_BYTES);
        at = settle(scanner, bytes, at, length);
    }
    read_on(scanner, bytes, leap(scanner, bytes, at, cells * CELL_BYTES), length);
}

void scanner_feed(struct scanner *scanner, const char *bytes, size_t length)
{
    const size_t most = (size_t)BLOCK_FILTER_MAX_CELLS * CELL_BYTES;
    size_t least = 2 * run_up(scanner->search.patterns) + (size_t)4 * CELL_BYTES;
    for (size_t at = 0, count = 0; at < length; at += count) {
        count = length - at < most ? length - at : most;
        if (count < least)
            read_on(scanner, bytes + at, 0, count);
        else
            feed_sifted(scanner, bytes + at, count);
        scanner->position += count;
    }
}

static void flush_views(struct view *view)
{
    while (view->progress.pending > 0)
        abandon_escape(view);
    for (size_t i = 0; i < ESCAPING_COUNT; i++) {
        if (view->active[i])
            flush_views(view->children[i]);
    }
}

void scanner_finish(struct scanner *scanner)
{
    flush_views(scanner->root);
}

static uint64_t earliest(const struct view *view, uint64_t (*start)(const struct cursor *cursor))
{
    uint64_t first = earlier(start(&view->cursor),
                             view->progress.pending ? view->progress.symbols[0].start : NOWHERE);
    for (size_t i = 0; i < ESCAPING_COUNT; i++) {
        if (view->active[i])
            first = earlier(first, earliest(view->children[i], start));
    }
    return first;
}

uint64_t scanner_hold(const struct scanner *scanner)
{
    return earlier(earliest(scanner->root, cursor_hold), scanner->position);
}

uint64_t scanner_reach(const struct scanner *scanner)
{
    return earlier(earliest(scanner->root, cursor_reach), scanner->position);
}
