#include "supervisor/lib/request.h"

#include <errno.h>
#include <string.h>

#include "helper/base/json_writer.h"
#include "helper/base/utf8.h"

#define MAX_REQUEST_BYTES (4 << 20)

/* The first setting of `name` at or after `from`; the count if there is none. */
static size_t find(const custody_options *options, const char *name, size_t from)
{
    while (from < options->setting_count &&
           !(options->settings[from].name && strcmp(options->settings[from].name, name) == 0))
        from++;
    return from;
}

static void put_value(struct json_writer *writer, const char *key, const char *value)
{
    if (value)
        json_put_text(writer, key, value);
    else
        json_put_bool(writer, key, true);
}

/* A key may appear only once, so the values of a repeated option are gathered at its first. */
static void put_option(struct json_writer *writer, const custody_options *options, size_t first)
{
    const char *name = options->settings[first].name;
    if (find(options, name, first + 1) == options->setting_count) {
        put_value(writer, name, options->settings[first].value);
        return;
    }
    json_begin_array(writer, name);
    for (size_t i = first; i < options->setting_count; i = find(options, name, i + 1))
        put_value(writer, NULL, options->settings[i].value);
    json_end_array(writer);
}

static void put_settings(struct json_writer *writer, const custody_options *options)
{
    json_begin_object(writer, "options");
    for (size_t i = 0; i < options->setting_count; i++)
        if (options->settings[i].name && find(options, options->settings[i].name, 0) == i)
            put_option(writer, options, i);
    json_end_object(writer);

    json_begin_array(writer, "secrets");
    for (size_t i = 0; i < options->setting_count; i++)
        if (!options->settings[i].name)
            json_put_text(writer, NULL, options->settings[i].value);
    json_end_array(writer);
}

static struct json_writer begin(struct buf *line, const char *op)
{
    struct json_writer writer = {.out = line};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "op", op);
    json_put_text(&writer, "id", REQUEST_ID);
    return writer;
}

static int end(struct json_writer *writer, struct error *error)
{
    json_end_object(writer);
    buf_add_byte(writer->out, '\n');
    if (writer->out->failed)
        return error_set(error, ENOMEM, "out of memory");
    if (writer->out->length > MAX_REQUEST_BYTES)
        return error_set(error, E2BIG, "the arguments, options and secrets pass 4 MiB together");
    return 0;
}

int request_start(struct buf *line, const custody_options *options, const char *const *argv,
                  const int streams[STREAM_COUNT], struct error *error)
{
    static const char *const stream_names[STREAM_COUNT] = {"stdin", "stdout", "stderr"};
    struct json_writer writer = begin(line, "start");
    json_put_text(&writer, "command", options->command);
    json_begin_array(&writer, "argv");
    for (size_t i = 0; argv && argv[i]; i++) {
        /* The writer would replace the bad bytes, and so run another command than was asked for. */
        if (!utf8_is_valid(argv[i], strlen(argv[i])))
            return error_set(error, EILSEQ, "argv[%zu] is not UTF-8", i);
        json_put_text(&writer, NULL, argv[i]);
    }
    json_end_array(&writer);
    put_settings(&writer, options);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (streams[stream] >= 0)
            json_put_integer(&writer, stream_names[stream], streams[stream]);
    return end(&writer, error);
}

int request_retry(struct buf *line, const custody_options *options, const char *id,
                  struct error *error)
{
    if (!id)
        return error_set(error, EINVAL, "a retry needs a run's id");
    struct json_writer writer = begin(line, "retry");
    json_put_text(&writer, "run", id);
    if (find(options, "force", 0) < options->setting_count)
        json_put_bool(&writer, "force", true);
    return end(&writer, error);
}
