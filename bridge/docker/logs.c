#include "bridge/docker/logs.h"

#include <arpa/inet.h>
#include <string.h>

#include "bridge/docker/transport.h"
#include "helper/base/texts.h"

#define LOG_LINES 200
#define LOG_LIMIT (4 << 20)

/* A stream's number, three zeros, and the length of what follows. */
#define FRAME_HEAD 8

/* The log of a container with a terminal has no frames. */
static void add_payload(const char *bytes, size_t left, struct buf *log)
{
    while (left >= FRAME_HEAD && (unsigned char)bytes[0] <= 2 && !memcmp(bytes + 1, "\0\0", 3)) {
        uint32_t stated;
        memcpy(&stated, bytes + 4, sizeof stated);
        size_t length = ntohl(stated);
        if (length > left - FRAME_HEAD)
            return;
        buf_add(log, bytes + FRAME_HEAD, length);
        bytes += FRAME_HEAD + length;
        left -= FRAME_HEAD + length;
    }
    buf_add(log, bytes, left);
}

void docker_read_log(const struct docker_engine *engine, const char *id, struct buf *log)
{
    AUTO_FREE char *path =
        text_format("/containers/%s/logs?stdout=1&stderr=1&tail=%d", id, LOG_LINES);
    AUTO_FREE char *url = docker_url(engine, path);
    struct http_exchange exchange = {
        .request = {.method = "GET", .url = url, .reply_limit = LOG_LIMIT}};
    struct http_batch batch = {.exchanges = &exchange, .count = 1, .deadline = engine->deadline};
    docker_transport(engine->endpoint, &batch);
    if (exchange.result == 0 && exchange.status == 200)
        add_payload(buf_text(&exchange.body), exchange.body.length, log);
    http_exchange_free(&exchange);
}
