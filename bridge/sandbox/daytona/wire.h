/* Exact streams through a toolbox that carries only lines of text, and cannot close stdin.
 *
 * A script in the sandbox reads numbered lines of base64: 0 is the command, the next are its stdin,
 * and an empty one ends that. It drops a number that it has had, so a line can be sent twice. It
 * logs "@a" when it can take a line, "@o" and "@e" with output in base64, and "@x" with the status.
 * A daemon can keep the streams open, so each is ended by a token. */
#pragma once

#include "bridge/sandbox/backend.h"

/* Two of these lines fit in a pipe, so sending one never blocks. */
#define WIRE_CHUNK 24000

struct wire_stream {
    struct buf held; /* what may be the start of the token */
    bool has_ended;
    bool is_broken; /* nobody reads it here */
};

struct wire {
    char *token;
    struct wire_stream streams[2];
    int64_t turns; /* how many times it could take a line */
    int status;    /* -1 until it is known */
    struct buf line;
    struct buf remark; /* the last line that was not the script's */
};

struct wire wire_new(void);
void wire_free(struct wire *wire);

/* The shell command that runs the script, to be freed. */
char *wire_script(const struct wire *wire);

int wire_add_command(struct buf *lines, const struct sandbox_command *command, struct error *error);
void wire_add_line(struct buf *lines, int64_t number, const char *bytes, size_t length);

/* Takes more of the log in, and writes the output in it to descriptors 1 and 2. */
void wire_take(struct wire *wire, const char *bytes, size_t length);

bool wire_is_done(const struct wire *wire);
