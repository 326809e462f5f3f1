/* The frames of a Docker exec, arriving in any pieces, give stdout its bytes, and stderr those
 * before the token.
 */
#include <sys/socket.h>

#include "bridge/sandbox/docker/streams.h"
#include "tests/fuzz/fuzz.h"

#define TOKEN "\036end"
#define MOST_PACKETS 64 /* which a socket holds without blocking */

static void sort_frames(struct bytes frames, struct buf payloads[2])
{
    while (frames.length >= 8) {
        const unsigned char *header = (const unsigned char *)take(&frames, 8).data;
        size_t size = (size_t)header[4] << 24 | header[5] << 16 | header[6] << 8 | header[7];
        struct bytes payload = take(&frames, size);
        buf_add(&payloads[header[0] > 1], payload.data, payload.length);
    }
}

static int engine_sending(struct bytes frames)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0);
    for (int sent = 1; frames.length > 0; sent++) {
        struct bytes piece = sent < MOST_PACKETS ? take_some(&frames) : take(&frames, SIZE_MAX);
        CHECK(fd_write_all(pair[0], piece.data, piece.length) == 0);
    }
    fd_close(&pair[0]);
    return pair[1];
}

void fuzz(struct bytes input)
{
    struct buf payloads[2] = {0};
    struct buf written[2] = {0};
    struct raw raw = {.fd = engine_sending(input)};
    struct streams streams = {.raw = &raw, .token = choose(4) ? TOKEN : NULL};
    capture(written);
    streams_drain(&streams, 60 * SECOND);
    capture(NULL);

    sort_frames(input, payloads);
    for (size_t i = 0; i < COUNT_OF(payloads); i++) {
        struct bytes rest = bytes_of(&payloads[i]);
        struct bytes output = streams.token && i == 1 ? take_until(&rest, TOKEN) : rest;
        CHECK(same(bytes_of(&written[i]), output));
        buf_free(&payloads[i]);
        buf_free(&written[i]);
    }
    fd_close(&raw.fd);
    buf_free(&raw.early);
}
