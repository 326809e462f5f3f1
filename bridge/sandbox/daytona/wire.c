#include "bridge/sandbox/daytona/wire.h"

#include <string.h>
#include <unistd.h>

#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/scripts/scripts.h"
#include "bridge/sandbox/shell.h"
#include "helper/base/base64.h"
#include "helper/base/fd.h"
#include "helper/base/quote.h"
#include "helper/base/random.h"

#define LONGEST_LINE 400

struct wire wire_new(void)
{
    return (struct wire){.token = random_token(), .status = -1};
}

void wire_free(struct wire *wire)
{
    free(wire->token);
    for (size_t i = 0; i < COUNT_OF(wire->streams); i++)
        buf_free(&wire->streams[i].held);
    buf_free(&wire->line);
    buf_free(&wire->remark);
}

char *wire_script(const struct wire *wire)
{
    struct buf line = {0};
    buf_add_text(&line, "/bin/sh -c ");
    quote_shell(&line, daytona_wire_script);
    buf_format(&line, " custody %s", wire->token + 1);
    return buf_take(&line);
}

void wire_add_line(struct buf *lines, int64_t number, const char *bytes, size_t length)
{
    buf_format(lines, "%lld ", (long long)number);
    base64_encode(lines, bytes, length);
    buf_add_byte(lines, '\n');
}

/* In a session of its own, the command cannot take the script down with a `kill 0`. */
int wire_add_command(struct buf *lines, const struct sandbox_command *command, struct error *error)
{
    AUTO_BUF text = {0};
    AUTO_TEXTS argv = {0};
    buf_add_text(&text, "set -- $(command -v setsid)\n");
    int result = exports_add(&text, command->environment, error);
    shell_wrap(command, &argv);
    buf_add_text(&text, "exec \"$@\"");
    exports_add_words(&text, &argv);
    wire_add_line(lines, 0, text.data, text.length);
    return result;
}

static void take_line(struct wire *wire, const char *line)
{
    line += strspn(line, "\001\002");
    if (text_after(line, "@o") || text_after(line, "@e")) {
        struct wire_stream *stream = &wire->streams[line[1] == 'e'];
        if (!stream->has_ended)
            base64_decode(&stream->held, line + 2, strlen(line + 2));
    } else if (text_equal(line, "@a")) {
        wire->turns++;
    } else if (text_after(line, "@x")) {
        wire->status = (int)(strtol(line + 2, NULL, 10) & 255);
    } else if (*line) {
        buf_free(&wire->remark);
        buf_add_text(&wire->remark, line);
    }
}

static void pass_on(struct wire_stream *stream, const char *token, int fd)
{
    struct buf *held = &stream->held;
    if (stream->has_ended || held->length == 0)
        return;
    size_t length = bytes_find_token(held->data, held->length, token);
    stream->has_ended = held->length - length >= strlen(token);
    stream->is_broken = stream->is_broken || fd_write_all(fd, held->data, length) < 0;
    buf_consume(held, length);
}

void wire_take(struct wire *wire, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\n') {
            take_line(wire, buf_text(&wire->line));
            buf_free(&wire->line);
        } else if (wire->line.length < LONGEST_LINE) {
            buf_add_byte(&wire->line, bytes[i]);
        }
    }
    pass_on(&wire->streams[0], wire->token, STDOUT_FILENO);
    pass_on(&wire->streams[1], wire->token, STDERR_FILENO);
}

bool wire_is_done(const struct wire *wire)
{
    return wire->status >= 0 && wire->streams[0].has_ended && wire->streams[1].has_ended;
}
