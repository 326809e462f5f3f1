#include "supervisor/batch/input.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/texts.h"
#include "helper/base/utf8.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define BLANKS " \t\f\v"

enum encoding {
    BYTES,
    UTF16_LITTLE,
    UTF16_BIG,
};

struct reader {
    FILE *file;
    enum encoding encoding;
    int ahead[2]; /* the first two bytes, until they are used */
    size_t used;
    uint32_t line;
    uint64_t total; /* of the lines, in bytes */
    bool after_return;
};

static int next_byte(struct reader *reader)
{
    return reader->used < 2 ? reader->ahead[reader->used++] : getc_unlocked(reader->file);
}

/* Without a mark, UTF-16 shows in the zero beside an ASCII character. */
static void find_encoding(struct reader *reader)
{
    int first = reader->ahead[0] = getc(reader->file);
    int second = reader->ahead[1] = first == EOF ? EOF : getc(reader->file);
    if ((first == 0xFF && second == 0xFE) || (first > 0 && second == 0))
        reader->encoding = UTF16_LITTLE;
    else if ((first == 0xFE && second == 0xFF) || (first == 0 && second > 0))
        reader->encoding = UTF16_BIG;
}

enum {
    BROKEN = -2
};

static int next_unit(struct reader *reader)
{
    int first = next_byte(reader);
    if (reader->encoding == BYTES || first == EOF)
        return first;
    int second = next_byte(reader);
    if (second == EOF)
        return BROKEN;
    return reader->encoding == UTF16_BIG ? first << 8 | second : second << 8 | first;
}

static int next_character(struct reader *reader)
{
    int unit = next_unit(reader);
    if (unit < 0xD800 || unit > 0xDFFF)
        return unit;
    int low = next_unit(reader);
    if (unit >= 0xDC00 || low < 0xDC00 || low > 0xDFFF)
        return BROKEN;
    return 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
}

/* Returns 1, or 0 at the end. */
static int read_line(struct reader *reader, struct buf *line, struct error *error)
{
    buf_resize(line, 0);
    int character = next_character(reader);
    if (character == '\n' && reader->after_return)
        character = next_character(reader);
    if (character == EOF)
        return 0;
    if (++reader->line > INPUT_MAX_LINES)
        return error_set(error, EFBIG, "the file can have at most %d lines", INPUT_MAX_LINES);
    char *text = buf_reserve(line, INPUT_MAX_LINE + UTF8_MAX_BYTES);
    size_t length = 0;
    for (; character != EOF && character != '\n' && character != '\r';
         character = next_character(reader)) {
        if (character == BROKEN || character == 0)
            return error_set(error, EILSEQ, "%s",
                             character ? "this is not valid UTF-16"
                                       : "it has a NUL, so it is not text");
        if (reader->encoding == BYTES)
            text[length++] = (char)character;
        else
            length += utf8_write(text + length, (uint32_t)character);
        if (length > INPUT_MAX_LINE)
            return error_set(error, EFBIG, "a line can have at most %zu bytes", INPUT_MAX_LINE);
    }
    buf_resize(line, length);
    reader->total += length;
    if (reader->total > (uint64_t)INPUT_MAX_GIBIBYTES << 30)
        return error_set(error, EFBIG, "the file can have at most %d GiB", INPUT_MAX_GIBIBYTES);
    reader->after_return = character == '\r';
    /* Files that were joined have one at each seam. */
    if (text_after(buf_text(line), BYTE_ORDER_MARK))
        buf_consume(line, strlen(BYTE_ORDER_MARK));
    return 1;
}

/* No shell command that anyone would write begins with `{"key":`, or is only an opening bracket. An
 * array, or an object over several lines, is then refused, and not run line by line. */
static bool looks_like_json(const char *line)
{
    int end = 0;
    size_t opening = strspn(line, BLANKS "[{");
    return !line[opening] ||
           (memchr(line, '{', opening) &&
            sscanf(line + opening, "%*1[\"']%*[^\"']%*1[\"'] :%n", &end) == 0 && end > 0);
}

static bool is_named_json(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".jsonl") == 0 || strcasecmp(dot, ".ndjson") == 0 ||
                   strcasecmp(dot, ".json") == 0);
}

struct header {
    uint32_t length;
    uint32_t line;
};

static int copy_lines(struct input *input, struct reader *reader, struct error *error)
{
    AUTO_BUF line = {0};
    int result;
    while ((result = read_line(reader, &line, error)) > 0) {
        const char *text = buf_text(&line);
        char first = text[strspn(text, BLANKS)];
        if (first == '\0' || first == '#')
            continue;
        if (input->count == INPUT_MAX_TRIALS)
            return error_set(error, EFBIG, "a batch can have at most %d trials", INPUT_MAX_TRIALS);
        input->is_json = input->is_json || (input->count == 0 && looks_like_json(text));
        input->count++;
        struct header header = {(uint32_t)line.length, reader->line};
        if (fwrite(&header, sizeof header, 1, input->spool) != 1 ||
            fwrite(text, line.length, 1, input->spool) != 1)
            return 0;
    }
    return result;
}

static int spool(struct input *input, FILE *file, struct error *error)
{
    int fd = file_open_unnamed();
    input->spool = fd < 0 ? NULL : fdopen(fd, "w");
    if (!input->spool)
        return error_from_errno(error, "cannot make a temporary file");
    struct reader reader = {.file = file};
    find_encoding(&reader);
    if (copy_lines(input, &reader, error) < 0)
        return error_set(error, EINVAL, "%s, line %u: %s", input->name, reader.line, error->text);
    if (ferror(file))
        return error_from_errno(error, "cannot read %s", input->name);
    if (ferror(input->spool) || fflush(input->spool) != 0)
        return error_from_errno(error, "cannot copy %s to a temporary file", input->name);
    return input->count > 0 ? 0 : error_set(error, EINVAL, "%s has no trials", input->name);
}

int input_read(struct input *input, const char *path, struct error *error)
{
    bool is_stdin = text_equal(path, "-");
    input->name = is_stdin ? "stdin" : path;
    input->is_json = is_named_json(path);
    FILE *file = is_stdin ? stdin : fopen(path, "re");
    if (!file)
        return error_from_errno(error, "cannot read %s", path);
    int result = spool(input, file, error);
    if (!is_stdin)
        (void)fclose(file);
    return result;
}

void input_close(struct input *input)
{
    if (input->spool)
        (void)fclose(input->spool);
    input->spool = NULL;
}

static int read_at(const struct input *input, int64_t offset, void *bytes, size_t size,
                   struct error *error)
{
    errno = EIO;
    if (pread(fileno(input->spool), bytes, size, offset) != (ssize_t)size)
        return error_from_errno(error, "cannot read the temporary copy of %s", input->name);
    return 0;
}

int input_next(const struct input *input, struct entry *entry, struct error *error)
{
    struct header header;
    int64_t at = entry->offset + entry->length;
    if (entry->ordinal == input->count)
        return 0;
    if (read_at(input, at, &header, sizeof header, error) < 0)
        return -EIO;
    *entry =
        (struct entry){at + (int64_t)sizeof header, header.length, header.line, entry->ordinal + 1};
    return 1;
}

int input_text(const struct input *input, const struct entry *entry, struct buf *text,
               struct error *error)
{
    int result =
        read_at(input, entry->offset, buf_reserve(text, entry->length), entry->length, error);
    buf_resize(text, text->length + (result < 0 ? 0 : entry->length));
    return result;
}
