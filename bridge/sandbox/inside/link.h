/* The link: a fork of the driver that carries channels over one stream to `custody inside`.
 *
 * A channel is a blocking Unix stream socket at each end, and behaves as if the two were a pair:
 * shutdown(SHUT_WR) or close() ends the other's input after all that was written, and writing to
 * one that was closed soon gives EPIPE. A channel that is not read holds no other one up. */
#pragma once

#include <sys/types.h>

#include "helper/base/buf.h"
#include "helper/base/clock.h"
#include "helper/base/error.h"

#define LINK_MAX_CHANNELS 4 /* for one link_open() */

struct link {
    pid_t pid;
    int socket; /* readable once the link is lost, and from then on; never read it */
};

/* What leads to the stdin and stdout of `custody inside`. */
struct link_stream {
    int fd;                  /* a socket; it stays the caller's to close, which it should at once */
    const struct buf *early; /* what was read from it already; or NULL */
    bool has_docker_frames;  /* what comes has the eight-byte headers of an attach or an exec */
    bool is_shared;          /* the inside leaves its processes running when the stream ends */
    usec_t heartbeat;        /* the inside takes so long a silence for the stream's end; or 0 */
    usec_t timeout;          /* so long a silence of the inside loses the link; 0 for the default */
    usec_t start_timeout;    /* the same before its greeting */
};

/* Returns once the inside has greeted, or NULL with the code ENOEXEC if the stream ended first or
 * the greeting is another version's, ETIMEDOUT, or EINTR if `interrupt` (or -1) became readable.
 * The link dies with the thread that called this. */
struct link *link_start(const struct link_stream *stream, int interrupt, struct error *error);

/* In any fork of that process: starts a fresh process inside, which is given the other ends of the
 * `count` channels. It does not wait. If no process can be started, the channels just end. */
int link_open(const struct link *link, int *channels, size_t count, struct error *error);

/* If so, `why` (or NULL) says how, with the code ENOLINK. It is so before any channel ends by it.
 * False for a NULL link. */
bool link_is_lost(const struct link *link, struct error *why);

/* Closes the stream, frees the link and sets it to NULL, which it may be already. */
void link_stop(struct link **link);
