/* Unix stream sockets that have a path. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/clock.h"
#include "helper/base/error.h"

/* The longest path that a socket can have. */
#define SOCKET_PATH_MAX 107

/* Returns a non-blocking socket that listens at `path`, with mode 0600. */
int socket_listen(const char *path, struct error *error);

/* Returns a blocking socket, or a negative errno. */
int socket_connect(const char *path);

#define SOCKET_MAX_FDS 4

/* One short message with `count` descriptors. Receiving anything else gives -ENODATA. */
int socket_send_fds(int fd, void *bytes, size_t length, const int *fds, size_t count);
int socket_receive_fds(int fd, void *bytes, size_t length, int *fds, size_t count);

/* Sends all of `text`, and with it descriptors 0, 1 and 2. */
int socket_send_with_streams(int fd, const struct buf *text);

/* Takes the first byte of that into `text`, and puts the descriptors at 0, 1 and 2. */
int socket_receive_streams(int fd, struct buf *text);

/* Adds to `line` up to and with the next newline, and reads no further. -ENODATA at the end. */
int socket_read_line(int fd, size_t limit, usec_t deadline, struct buf *line);
