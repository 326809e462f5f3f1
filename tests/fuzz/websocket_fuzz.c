/* The frames of a Kubernetes exec mean the same in any pieces, and what is kept of them is bounded.
 */
#include "bridge/kubernetes/websocket.h"
#include "tests/fuzz/fuzz.h"

static void check_frame(struct bytes payload)
{
    AUTO_BUF frame = {0};
    websocket_frame(&frame, OPCODE_BINARY, payload.data, (uint16_t)payload.length);
    size_t mask = payload.length < 126 ? 2 : 4;
    CHECK(frame.length == mask + 4 + payload.length);
    for (size_t i = 0; i < payload.length; i++)
        CHECK((frame.data[mask + 4 + i] ^ frame.data[mask + i % 4]) == payload.data[i]);
}

void fuzz(struct bytes input)
{
    struct websocket whole = {0};
    struct websocket split = {0};
    int expected = websocket_feed(&whole, input.data, input.length);
    int result = 0;
    for (struct bytes rest = input; rest.length > 0 && result == 0;) {
        struct bytes piece = take_some(&rest);
        result = websocket_feed(&split, piece.data, piece.length);
    }
    CHECK(result == expected);
    CHECK(whole.is_closed == split.is_closed && whole.owes_pong == split.owes_pong);
    CHECK(same_bufs(&whole.ping, &split.ping) && whole.ping.length < 126);
    CHECK(same_bufs(&whole.channels[CHANNEL_STDOUT], &split.channels[CHANNEL_STDOUT]));
    CHECK(same_bufs(&whole.channels[CHANNEL_STDERR], &split.channels[CHANNEL_STDERR]));
    CHECK(result < 0 ||
          same_bufs(&whole.channels[CHANNEL_STATUS], &split.channels[CHANNEL_STATUS]));
    CHECK(split.channels[CHANNEL_STATUS].length <= WEBSOCKET_STATUS_LIMIT);
    CHECK(split.channels[CHANNEL_STDIN].length == 0);
    websocket_free(&whole);
    websocket_free(&split);
    check_frame(take(&input, UINT16_MAX));
}
