/* The socket between `custody serve` and one run. Orders go down it as link messages, and events
 * come up it as finished lines of the protocol, in packets that a death cannot tear. */
#pragma once

#include "helper/base/json_writer.h"

#define PROTOCOL_VERSION 1
#define CHANNEL_PACKET 32768

/* The first byte of a packet. */
enum packet_kind {
    PACKET_MORE = '+', /* of the line that an earlier packet began */
    PACKET_EVENT = 'e',
    PACKET_ACCEPTED = 'a',
    PACKET_FINAL = 'f',
    PACKET_UNVERIFIED = 'u', /* final too */
};

/* Start from {.fd = ..., .id = ...}. With an fd of -1 nothing is ever sent. */
struct channel {
    int fd;
    const char *id;
    struct buf pending; /* lines, each after its kind */
    bool mid_line;
    struct json_writer writer;
};

/* Begins an event with its name and id. Its other keys go to the writer that is returned. */
struct json_writer *channel_begin(struct channel *channel, enum packet_kind kind,
                                  const char *event);

/* Ends it, and sends what can go without blocking. */
void channel_end(struct channel *channel);

void channel_flush(struct channel *channel);

/* Sends the rest, for as long as the server takes it. */
void channel_drain(struct channel *channel);

/* The keys of an `error` event. */
void channel_put_error(struct json_writer *writer, const char *code, const char *message,
                       bool is_final);

/* The two ways in which a start or a retry ends. They drain. `receipt` is a line of JSON. */
void channel_fail(struct channel *channel, const char *code, const char *message);
void channel_released(struct channel *channel, int status, bool verified, const char *message,
                      const struct buf *receipt);

/* An event on its way in, at the other end. Start from {0}. */
struct channel_line {
    enum packet_kind kind;
    struct buf text;
};

/* Takes one packet, without blocking. Returns 1 if `line` is now whole, -1 if the run's end of the
 * channel has closed, and otherwise 0. */
int channel_receive(int fd, struct channel_line *line);
