/* Reads what comes from the inside: Docker's frames if there are any, whatever a login or an engine
 * prints first, the greeting, and then the multiplexer's frames. */
#pragma once

#include "bridge/sandbox/inside/mux.h"

#define INTAKE_MAX_BEFORE_GREETING 65536

/* Start from {.mux = ..., .has_docker_frames = ...}, and free `text`. */
struct intake {
    struct mux *mux;
    bool has_docker_frames;
    unsigned char header[8];
    size_t header_length;
    size_t frame_left;
    bool is_greeted;
    struct buf text; /* what came before the greeting */
};

/* Fails with ENOEXEC before the greeting, and with ENOLINK after it. */
int intake_add(struct intake *intake, const char *bytes, size_t length, struct error *error);

/* The same failure, for the stream's end. */
int intake_end(const struct intake *intake, struct error *error);
