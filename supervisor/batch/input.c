#include "supervisor/batch/input.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/texts.h"
#include "supervisor/batch/splitter.h"
#include "supervisor/batch/text_file.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define BLANKS " \t\f\v"

struct reader {
    FILE *file;
    uint32_t line;
    uint64_t total; /* of the lines, in bytes */
    bool after_return;
};

/* Returns 1, or 0 at the end. */
static int read_line(struct reader *reader, struct buf *line, struct error *error)
{
    buf_resize(line, 0);
    int character = getc_unlocked(reader->file);
    if (character == '\n' && reader->after_return)
        character = getc_unlocked(reader->file);
    if (character == EOF)
        return 0;
    if (++reader->line > INPUT_MAX_LINES)
        return error_set(error, EFBIG, "the file can have at most %d lines", INPUT_MAX_LINES);
    char *text = buf_reserve(line, INPUT_MAX_LINE + 1);
    size_t length = 0;
    for (; character != EOF && character != '\n' && character != '\r';
         character = getc_unlocked(reader->file)) {
        if (character == 0)
            return error_set(error, EILSEQ,
                             "it has a NUL, so it is not text (save it as UTF-8, or as UTF-16 with "
                             "a byte order mark)");
        text[length++] = (char)character;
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

/* No shell command that anyone would write begins with `{"key":`, or is only an opening bracket. */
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
    uint32_t trials;
};

/* A faulty template counts as one trial, and is refused when the trials are checked. */
static uint32_t count_trials(const struct input *input, const struct buf *text)
{
    AUTO_TEMPLATE template = {0};
    struct error ignored;
    if (template_parse(&template, text, input->is_json, input->params, &ignored) < 0)
        return 1;
    return params_combinations(&template.params);
}

static int add_template(void *context, const struct buf *text, uint32_t line, struct error *error)
{
    struct input *input = context;
    struct header header = {(uint32_t)text->length, line, count_trials(input, text)};
    if (header.trials > INPUT_MAX_TRIALS - input->count)
        return error_set(error, EFBIG, "a batch can have at most %d trials%s", INPUT_MAX_TRIALS,
                         header.trials > 1 ? ", and each combination of parameters is one" : "");
    input->count += header.trials;
    if (fwrite(&header, sizeof header, 1, input->spool) != 1 ||
        fwrite(text->data, text->length, 1, input->spool) != 1)
        return error_from_errno(error, "cannot copy it to a temporary file");
    return 0;
}

/* After an error, the reader's line is the one at fault. */
static int copy_lines(struct input *input, struct reader *reader, struct error *error)
{
    __attribute__((cleanup(splitter_free))) struct splitter splitter = {add_template,
                                                                        .context = input};
    AUTO_BUF line = {0};
    bool has_begun = false;
    int result;
    while ((result = read_line(reader, &line, error)) > 0) {
        const char *text = buf_text(&line);
        if (!has_begun && !splitter_skips(text)) {
            splitter.is_json = input->is_json = input->is_json || looks_like_json(text);
            has_begun = true;
        }
        if (splitter_feed(&splitter, text, reader->line, error) < 0)
            break;
    }
    if (result < 0 || (result == 0 && splitter_finish(&splitter, error) == 0))
        return result;
    reader->line = splitter.line;
    return -EINVAL;
}

static int spool(struct input *input, FILE *file, struct error *error)
{
    input->spool = text_file_open_temporary("w", error);
    if (!input->spool)
        return -EIO;
    struct reader reader = {.file = file};
    if (copy_lines(input, &reader, error) < 0)
        return error_set(error, EINVAL, "%s, line %u: %s", input->name, reader.line, error->text);
    if (ferror(file))
        return error_from_errno(error, "cannot read %s", input->name);
    if (ferror(input->spool) || fflush(input->spool) != 0)
        return error_from_errno(error, "cannot copy %s to a temporary file", input->name);
    return input->count > 0 ? 0 : error_set(error, EINVAL, "%s has no trials", input->name);
}

static int spool_as_utf8(struct input *input, FILE *file, struct error *error)
{
    struct error cause;
    FILE *copy;
    if (text_file_convert(file, &copy, &cause) < 0)
        return error_set(error, EINVAL, "%s: %s", input->name, cause.text);
    if (!copy)
        return spool(input, file, error);
    int result = spool(input, copy, error);
    (void)fclose(copy);
    return result;
}

int input_read(struct input *input, const char *path, struct error *error)
{
    bool is_stdin = text_equal(path, "-");
    input->name = is_stdin ? "stdin" : path;
    input->is_json = is_named_json(path);
    FILE *file = is_stdin ? stdin : fopen(path, "re");
    if (!file)
        return error_from_errno(error, "cannot read %s", path);
    int result = spool_as_utf8(input, file, error);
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
    if (entry->remaining > 0) {
        entry->ordinal++;
        entry->combination++;
        entry->remaining--;
        return 1;
    }
    if (read_at(input, at, &header, sizeof header, error) < 0)
        return -EIO;
    *entry = (struct entry){
        .offset = at + (int64_t)sizeof header,
        .length = header.length,
        .line = header.line,
        .ordinal = entry->ordinal + 1,
        .number = entry->number + 1,
        .remaining = header.trials - 1,
    };
    return 1;
}

void input_skip_template(struct entry *entry)
{
    entry->ordinal += entry->remaining;
    entry->combination += entry->remaining;
    entry->remaining = 0;
}

int input_template(const struct input *input, const struct entry *entry, struct template *template,
                   struct error *error)
{
    AUTO_BUF text = {0};
    template_free(template);
    if (read_at(input, entry->offset, buf_reserve(&text, entry->length), entry->length, error) < 0)
        return -EIO;
    buf_resize(&text, entry->length);
    return template_parse(template, &text, input->is_json, input->params, error);
}
