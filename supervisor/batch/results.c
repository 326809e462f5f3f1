#include "supervisor/batch/results.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/lines.h"
#include "helper/base/texts.h"
#include "supervisor/batch/text_file.h"

#define SYNC_INTERVAL SECOND

/* A handshake at its full depth lies two levels down. */
#define DEPTH (JSON_MAX_DEPTH + 4)

const char *const outcome_names[] = {"passed", "failed", "timeout", "limit", "unverified"};

enum result_outcome result_outcome(const struct json *result)
{
    for (enum result_outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        if (text_equal(json_text(json_get(result, "outcome")), outcome_names[outcome]))
            return outcome;
    return OUTCOME_FAILED;
}

struct reader {
    struct results_reading *reading;
    struct error *error;
    int result;
    int64_t offset; /* just past the line that is being fed */
    size_t line;
};

static void take_line(void *context, enum line_status status, const char *bytes, size_t length)
{
    struct reader *reader = context;
    struct results_reading *reading = reader->reading;
    AUTO_JSON *result = NULL;
    int64_t version = 0;
    reader->line++;
    /* An editor may have put a byte order mark before a file, and files may have been joined. */
    const char *unmarked = status == LINE_OK ? text_after(bytes, "\xEF\xBB\xBF") : NULL;
    size_t skipped = unmarked ? (size_t)(unmarked - bytes) : 0;
    if (status == LINE_OK)
        json_parse_to_depth(bytes + skipped, length - skipped, DEPTH, &result, NULL);
    if (!json_integer(json_get(result, "result_version"), &version) ||
        !json_text(json_get(result, "id"))) {
        reading->is_torn = length > strspn(bytes, " \t\r");
        return;
    }
    reading->end = reader->offset;
    reader->result = version > RESULT_VERSION
                         ? error_set(reader->error, ENOTSUP,
                                     "line %zu was written by a newer custody", reader->line)
                         : reading->each(reading->context, result, reader->line, reader->error);
}

/* A line that has its newline was not torn, whatever it holds. */
static void end_line(struct results_reading *reading, int64_t offset)
{
    reading->damaged += reading->is_torn;
    reading->is_torn = false;
    reading->end = offset;
}

int results_read(int fd, struct results_reading *reading, struct error *error)
{
    static char bytes[65536];
    struct reader reader = {.reading = reading, .error = error};
    struct lines lines = {.limit = RESULTS_MAX_LINE, .handler = take_line, .context = &reader};
    ssize_t count = pread(fd, bytes, 2, 0);
    if (count == 2 && text_file_encoding((uint8_t)bytes[0], (uint8_t)bytes[1]))
        return error_set(error, EILSEQ, "it is UTF-16 (save it as UTF-8)");
    while (reader.result >= 0 && (count = pread(fd, bytes, sizeof bytes, reader.offset)) > 0) {
        for (const char *at = bytes, *end = bytes + count; at < end && reader.result >= 0;) {
            const char *newline = memchr(at, '\n', (size_t)(end - at));
            size_t length = (size_t)((newline ? newline + 1 : end) - at);
            reader.offset += (int64_t)length;
            lines_feed(&lines, at, length);
            if (newline)
                end_line(reading, reader.offset);
            at += length;
        }
    }
    if (count < 0)
        reader.result = error_from_errno(error, "it cannot be read");
    if (reader.result >= 0)
        lines_finish(&lines);
    lines_free(&lines);
    return reader.result < 0 ? reader.result : 0;
}

int results_append(struct results *results, const struct buf *line)
{
    int result = fd_write_all(results->fd, line->data, line->length);
    /* If this fails too, a resume does it. */
    if (result < 0)
        return ftruncate(results->fd, results->length) < 0 ? -errno : result;
    results->length += (int64_t)line->length;
    results->sync_at = usec_min(results->sync_at, clock_after(SYNC_INTERVAL));
    return 0;
}

int results_end_line(struct results *results)
{
    char last = '\n';
    if (results->length > 0 && pread(results->fd, &last, 1, results->length - 1) < 0)
        return -errno;
    return last == '\n' ? 0 : results_append(results, &(struct buf){.data = "\n", .length = 1});
}

int results_sync(struct results *results)
{
    results->sync_at = NEVER;
    return fdatasync(results->fd) < 0 && errno != EINVAL ? -errno : 0;
}
