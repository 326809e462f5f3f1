/* Requests whose replies are streams, which libcurl cannot hand over. */
#pragma once

#include "bridge/relay/message.h"
#include "bridge/sandbox/docker/link.h"

#define RAW_UPGRADE "Connection: Upgrade\r\nUpgrade: tcp\r\n"

/* Start from {.fd = -1}. */
struct raw {
    int fd;
    struct head head;
    struct body body;
    struct buf early; /* what came after the head */
};

#define AUTO_RAW __attribute__((cleanup(raw_close))) struct raw

void raw_close(struct raw *raw);

/* Sends a POST and reads the reply's head. A refusal is an error. `headers` are whole lines. As for
 * docker_dial(), the process must be one that was forked for the purpose. */
int raw_post(struct raw *raw, const struct link *link, const char *path, const char *headers,
             const char *body, struct error *error);

/* Adds more of the reply's body. Returns 1, 0 at its end, or a negative errno. */
int raw_read_body(struct raw *raw, usec_t patience, struct buf *payload);

/* Forks for such a request, and returns what `work` does; or -EINTR once the run is ending. With
 * `stays`, the process goes on holding what `work` left open, for as long as this one lives. */
int raw_apart(struct sandbox *sandbox, int (*work)(struct sandbox *sandbox, struct error *error),
              bool stays, struct error *error);
