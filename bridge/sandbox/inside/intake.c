#include "bridge/sandbox/inside/intake.h"

#include <errno.h>
#include <string.h>

#define MAX_QUOTED 300
#define DOCKER_STDOUT 1

static int fail_to_start(const struct intake *intake, const char *why, struct error *error)
{
    char quoted[MAX_QUOTED + 1];
    size_t length = 0;
    for (; length < intake->text.length && length < MAX_QUOTED; length++) {
        unsigned char byte = (unsigned char)intake->text.data[length];
        quoted[length] = (char)(byte >= ' ' && byte <= '~' ? byte : ' ');
    }
    while (length > 0 && quoted[length - 1] == ' ')
        length--;
    quoted[length] = '\0';
    return error_set(error, ENOEXEC, "cannot start custody in the sandbox: %s%s%s", why,
                     length ? ", and said: " : "", quoted);
}

int intake_end(const struct intake *intake, struct error *error)
{
    if (!intake->is_greeted)
        return fail_to_start(intake, "it ended at once", error);
    return error_set(error, ENOLINK, "the sandbox has ended, or the connection to it has");
}

static int take_frames(struct intake *intake, const char *bytes, size_t length, struct error *error)
{
    if (mux_receive(intake->mux, bytes, length))
        return 0;
    return error_set(error, ENOLINK, "the sandbox sent something that custody would not send");
}

static int take_output(struct intake *intake, const char *bytes, size_t length, struct error *error)
{
    struct buf *text = &intake->text;
    const size_t size = strlen(MUX_GREETING);
    for (; length > 0 && !intake->is_greeted; bytes++, length--) {
        if (text->length >= INTAKE_MAX_BEFORE_GREETING)
            return fail_to_start(intake, "something else answered", error);
        buf_add_byte(text, *bytes);
        if (*bytes != '\n')
            continue;
        const char *end = text->data + text->length;
        const char *before = memrchr(text->data, '\n', text->length - 1);
        const char *line = before ? before + 1 : text->data;
        intake->is_greeted = text->length >= size && memcmp(end - size, MUX_GREETING, size) == 0;
        if (!intake->is_greeted && strncmp(line, MUX_GREETING, strlen(MUX_GREETING_START)) == 0)
            return fail_to_start(intake, "custody-static is not version " CUSTODY_VERSION, error);
    }
    return take_frames(intake, bytes, length, error);
}

static void take_header_byte(struct intake *intake, char byte)
{
    intake->header[intake->header_length++] = (unsigned char)byte;
    if (intake->header_length < sizeof intake->header)
        return;
    intake->header_length = 0;
    for (size_t i = 4; i < sizeof intake->header; i++)
        intake->frame_left = intake->frame_left << 8 | intake->header[i];
}

int intake_add(struct intake *intake, const char *bytes, size_t length, struct error *error)
{
    if (!intake->has_docker_frames)
        return take_output(intake, bytes, length, error);
    for (size_t count; length > 0; bytes += count, length -= count) {
        if (intake->frame_left == 0) {
            take_header_byte(intake, *bytes);
            count = 1;
            continue;
        }
        count = length < intake->frame_left ? length : intake->frame_left;
        intake->frame_left -= count;
        bool is_wanted = intake->header[0] == DOCKER_STDOUT || !intake->is_greeted;
        int result = is_wanted ? take_output(intake, bytes, count, error) : 0;
        if (result < 0)
            return result;
    }
    return 0;
}
