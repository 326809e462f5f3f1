/* Strings and files for tests, and the assertions on them. */
#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "tests/support/internal.h"

enum {
    EXCERPT_BYTES = 3000
};

struct block {
    struct block *next;
    max_align_t data[];
};

static struct block *blocks;

void *scratch_new(size_t size)
{
    struct block *block = calloc(1, sizeof *block + size);
    if (!block)
        abort();
    block->next = blocks;
    blocks = block;
    return block->data;
}

void scratch_free(void)
{
    while (blocks) {
        struct block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

static const char *adopt(char *bytes, size_t length)
{
    char *copy = memcpy(scratch_new(length + 1), bytes, length);
    free(bytes);
    return copy;
}

const char *text_from(const char *format, va_list arguments)
{
    char *formatted;
    int length = vasprintf(&formatted, format, arguments);
    if (length < 0)
        abort();
    return adopt(formatted, (size_t)length);
}

const char *text(const char *format, ...)
{
    FORMATTED(result, format);
    return result;
}

const char *excerpt(const char *whole)
{
    size_t length = strlen(whole);
    char *shown = (char *)text("%s", whole + (length > EXCERPT_BYTES ? length - EXCERPT_BYTES : 0));
    /* Criterion loses a message that is not valid in its locale. */
    for (char *at = shown; *at; at++) {
        if ((*at < ' ' || *at > '~') && *at != '\n')
            *at = '?';
    }
    return shown;
}

const char *read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    cr_assert(file, "cannot read %s: %s", path, strerror(errno));
    char *bytes = NULL;
    size_t length = 0;
    FILE *copy = open_memstream(&bytes, &length);
    char chunk[8192];
    while (!feof(file) && !ferror(file))
        fwrite(chunk, 1, fread(chunk, 1, sizeof chunk, file), copy);
    fclose(copy);
    fclose(file);
    return adopt(bytes, length);
}

void write_file(const char *path, const char *contents)
{
    FILE *file = fopen(path, "we");
    cr_assert(file, "cannot write %s: %s", path, strerror(errno));
    fputs(contents, file);
    cr_assert(fclose(file) == 0, "cannot write %s: %s", path, strerror(errno));
}

void assert_has(const char *haystack, const char *needle)
{
    cr_assert(strstr(haystack, needle), "\"%s\" is not in:\n%s", excerpt(needle),
              excerpt(haystack));
}

void assert_lacks(const char *haystack, const char *needle)
{
    cr_assert(!strstr(haystack, needle), "\"%s\" is in:\n%s", excerpt(needle), excerpt(haystack));
}

void assert_json(const char *path, const char *filter_format, ...)
{
    FORMATTED(filter, filter_format);
    const char *program = private_path("filter.jq");
    write_file(program, filter);
    struct outcome jq = sh("jq -f '%s' '%s'", program, path);
    cr_assert(jq.status == 0 && strcmp(jq.out, "true\n") == 0, "%s\ngave %s%sfor %s:\n%s",
              excerpt(filter), excerpt(jq.out), excerpt(jq.err), path, excerpt(read_file(path)));
}

void assert_journal_empty(void)
{
    const char *left = sh("find \"$CUSTODY_STATE_DIR\" -type f -exec tail -v {} +").out;
    cr_assert(!*left, "the journal is not empty:\n%s", excerpt(left));
}
