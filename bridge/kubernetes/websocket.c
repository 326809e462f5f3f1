#include "bridge/kubernetes/websocket.h"

#include <errno.h>

#include "helper/base/random.h"

#define FINAL 0x80
#define RESERVED 0x70
#define OPCODE 0x0F
#define MASKED 0x80
#define SHORT_LENGTH 0x7F
#define TWO_BYTE_LENGTH 126
#define EIGHT_BYTE_LENGTH 127

static size_t header_size(const struct websocket *socket)
{
    int length = socket->header_length < 2 ? 0 : socket->header[1] & SHORT_LENGTH;
    return length == EIGHT_BYTE_LENGTH ? 10 : length == TWO_BYTE_LENGTH ? 4 : 2;
}

static int begin_frame(struct websocket *socket)
{
    const unsigned char *header = socket->header;
    int opcode = header[0] & OPCODE;
    if (header[0] & RESERVED || header[1] & MASKED)
        return -EPROTO;
    socket->left = socket->header_length == 2 ? header[1] : 0;
    for (size_t i = 2; i < socket->header_length; i++)
        socket->left = socket->left << 8 | header[i];
    if (opcode == OPCODE_PING) {
        buf_free(&socket->ping);
        socket->owes_pong = false;
    }
    if (opcode >= OPCODE_CLOSE)
        return opcode <= OPCODE_PONG && header[0] & FINAL && socket->header_length == 2 ? 0
                                                                                        : -EPROTO;
    if (opcode > OPCODE_BINARY || socket->is_in_message != (opcode == OPCODE_CONTINUATION))
        return -EPROTO;
    if (!socket->is_in_message)
        socket->channel = -1;
    socket->is_in_message = !(header[0] & FINAL);
    return 0;
}

static int take_payload(struct websocket *socket, const char *bytes, size_t length)
{
    int opcode = socket->header[0] & OPCODE;
    if (opcode == OPCODE_PING)
        buf_add(&socket->ping, bytes, length);
    if (opcode >= OPCODE_CLOSE)
        return 0;
    if (socket->channel < 0) {
        socket->channel = (unsigned char)*bytes++;
        length--;
    }
    if (socket->channel == CHANNEL_STDIN || socket->channel >= CHANNEL_COUNT)
        return 0;
    struct buf *channel = &socket->channels[socket->channel];
    if (socket->channel == CHANNEL_STATUS && channel->length + length > WEBSOCKET_STATUS_LIMIT)
        return -EPROTO;
    buf_add(channel, bytes, length);
    return 0;
}

static void end_frame(struct websocket *socket)
{
    int opcode = socket->header[0] & OPCODE;
    socket->owes_pong = socket->owes_pong || opcode == OPCODE_PING;
    socket->is_closed = opcode == OPCODE_CLOSE;
    socket->header_length = 0;
}

int websocket_feed(struct websocket *socket, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length && !socket->is_closed;) {
        int result;
        if (socket->header_length < header_size(socket)) {
            socket->header[socket->header_length++] = (unsigned char)bytes[at++];
            if (socket->header_length < header_size(socket))
                continue;
            result = begin_frame(socket);
        } else {
            size_t count = socket->left < length - at ? socket->left : length - at;
            result = take_payload(socket, bytes + at, count);
            socket->left -= count;
            at += count;
        }
        if (result < 0)
            return result;
        if (socket->left == 0)
            end_frame(socket);
    }
    return 0;
}

void websocket_free(struct websocket *socket)
{
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        buf_free(&socket->channels[i]);
    buf_free(&socket->ping);
}

void websocket_frame(struct buf *out, enum opcode opcode, const char *bytes, uint16_t length)
{
    buf_add_byte(out, (char)(FINAL | opcode));
    buf_add_byte(out, (char)(MASKED | (length < TWO_BYTE_LENGTH ? length : TWO_BYTE_LENGTH)));
    if (length >= TWO_BYTE_LENGTH)
        buf_add(out, (char[]){(char)(length >> 8), (char)length}, 2);
    AUTO_FREE char *digits = random_hex(4);
    unsigned long bits = strtoul(digits, NULL, 16);
    char mask[] = {(char)bits, (char)(bits >> 8), (char)(bits >> 16), (char)(bits >> 24)};
    buf_add(out, mask, sizeof mask);
    char *payload = buf_reserve(out, length);
    for (size_t i = 0; i < length; i++)
        payload[i] = (char)(bytes[i] ^ mask[i % sizeof mask]);
    buf_resize(out, out->length + length);
}
