#include "helper/stream/colours.h"

#include <string.h>

#define ESC '\033'

/* The state after one more byte of a sequence. */
static enum colours_state advance(enum colours_state state, unsigned char byte)
{
    if (byte == ESC)
        return COLOURS_IN_ESCAPE;
    if (state == COLOURS_IN_COMMAND)
        return byte == '\a' ? COLOURS_IN_TEXT : state;
    if (state == COLOURS_IN_PARAMETERS)
        return byte < '@' ? state : COLOURS_IN_TEXT;
    if (byte == '[')
        return COLOURS_IN_PARAMETERS;
    if (byte == ']')
        return COLOURS_IN_COMMAND;
    return byte < '0' ? state : COLOURS_IN_TEXT;
}

void colours_strip(enum colours_state *state, const char *bytes, size_t length, struct buf *out)
{
    for (size_t at = 0; at < length; at++) {
        if (*state == COLOURS_IN_TEXT || bytes[at] == '\n') {
            const char *escape = memchr(bytes + at, ESC, length - at);
            size_t end = escape ? (size_t)(escape - bytes) : length;
            buf_add(out, bytes + at, end - at);
            *state = escape ? COLOURS_IN_ESCAPE : COLOURS_IN_TEXT;
            at = end;
        } else {
            *state = advance(*state, (unsigned char)bytes[at]);
        }
    }
}
