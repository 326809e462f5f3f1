#include "supervisor/outputs/metrics.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/utf8.h"
#include "supervisor/outputs/folder.h"
#include "supervisor/outputs/source.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define FILE_NAME "$CUSTODY_METRICS"

static uint32_t utf16_unit(const char *bytes, bool is_big_endian)
{
    return (uint32_t)(uint8_t)bytes[!is_big_endian] << 8 | (uint8_t)bytes[is_big_endian];
}

/* iconv would not do, since custody-static has none. The parser refuses a lone surrogate. */
static void convert_from_utf16(struct buf *text)
{
    bool is_big_endian = text_after(text->data, "\xFE\xFF") != NULL;
    if ((!is_big_endian && !text_after(text->data, "\xFF\xFE")) || text->length % 2)
        return;
    struct buf narrow = {0};
    for (size_t at = 0; at < text->length; at += 2) {
        uint32_t unit = utf16_unit(text->data + at, is_big_endian);
        if (unit >= 0xD800 && unit <= 0xDFFF)
            buf_format(&narrow, "\\u%04x", unit);
        else
            utf8_encode(&narrow, unit);
    }
    buf_free(text);
    *text = narrow;
}

int metrics_refuse_size(struct error *error)
{
    return error_set(error, EFBIG, FILE_NAME " can have at most %d bytes", METRICS_MAX_BYTES);
}

/* Returns 1, or 0 if there is no file. */
static int read_text(const struct run *run, int folder, struct buf *text, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int file = source_open(run, folder, OUTPUTS_METRICS, &status);
    if (file == -ENOENT)
        return 0;
    int result = file < 0 ? file : file_read_fd(file, METRICS_MAX_BYTES, text);
    if (result == -EFBIG)
        return metrics_refuse_size(error);
    if (result == -ELOOP || result == -ENXIO || result == -EISDIR)
        return error_set(error, EINVAL, FILE_NAME " must be a regular file, and not a link");
    if (result < 0)
        return error_set(error, -result, "cannot read " FILE_NAME ": %s", strerror(-result));
    if (text->length > 0)
        convert_from_utf16(text);
    if (text_after(buf_text(text), BYTE_ORDER_MARK))
        buf_consume(text, strlen(BYTE_ORDER_MARK));
    return 1;
}

/* A name cannot be masked, since two might then be the same. A number may well have the digits of a
 * short secret among its own, so it counts only if it is nothing else. */
static bool holds_secret(const struct run *run, const struct json *metric)
{
    AUTO_BUF name = {0};
    AUTO_BUF number = {0};
    mask_name(run->secrets, metric->key, metric->key_length, &name);
    mask_secrets(run->secrets, metric->text, metric->length, &number);
    return !text_equal(buf_text(&name), metric->key) || text_equal(buf_text(&number), MASK_TEXT);
}

static int check_metric(const struct run *run, const struct json *metric, struct error *error)
{
    const char *name = json_key(metric);
    if (!name || !*name || metric->key_length > METRICS_MAX_NAME)
        return error_set(error, EINVAL, FILE_NAME ": a name must be text of 1 to %d bytes",
                         METRICS_MAX_NAME);
    if (!json_is(metric, JSON_NUMBER))
        return error_set(error, EINVAL, FILE_NAME ": \"%s\" must be a number%s", name,
                         json_is(metric, JSON_STRING) ? ", with no quotes around it" : "");
    if (!isfinite(strtod(metric->text, NULL)))
        return error_set(error, ERANGE, FILE_NAME ": the number for \"%s\" is too large", name);
    if (holds_secret(run, metric))
        return error_set(error, EINVAL, FILE_NAME ": \"%s\" holds a secret", name);
    return 0;
}

static int parse(const struct run *run, const struct buf *text, struct json **metrics,
                 struct error *error)
{
    if (strspn(buf_text(text), " \t\r\n") == text->length)
        return error_set(error, EINVAL, FILE_NAME " is empty (write {} or no file for no metrics)");
    if (json_parse(text->data, text->length, metrics, error) < 0)
        return error_set(error, EINVAL, FILE_NAME " is not one JSON object of numbers: %s",
                         error->text);
    if (!json_is(*metrics, JSON_OBJECT))
        return error_set(error, EINVAL,
                         FILE_NAME " must be a JSON object of numbers, such as {\"size\": 1024}");
    if ((*metrics)->length > METRICS_MAX_COUNT)
        return error_set(error, E2BIG, FILE_NAME " can have at most %d numbers", METRICS_MAX_COUNT);
    int result = 0;
    for (const struct json *item = json_first(*metrics); item && result == 0; item = item->next)
        result = check_metric(run, item, error);
    return result;
}

int metrics_read(const struct run *run, int folder, struct json **metrics, struct error *error)
{
    AUTO_BUF text = {0};
    struct json *parsed = NULL;
    int result = read_text(run, folder, &text, error);
    if (result > 0)
        result = parse(run, &text, &parsed, error);
    if (result < 0)
        json_free(parsed);
    else
        *metrics = parsed;
    return result;
}
