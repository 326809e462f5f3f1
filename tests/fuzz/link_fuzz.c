/* Whatever a sandbox sends, the link stays within its windows, and how the bytes are split or
 * framed by Docker changes nothing. */
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/sandbox/inside/intake.h"
#include "tests/fuzz/fuzz.h"

#define CHANNELS 2

struct outcome {
    int result;
    struct buf delivered[CHANNELS];
};

static int add_framed(struct intake *intake, struct bytes piece, struct error *error)
{
    AUTO_BUF framed = {0};
    buf_add(&framed, (char[]){1, 0, 0, 0, 0, 0, (char)(piece.length >> 8), (char)piece.length}, 8);
    buf_add(&framed, piece.data, piece.length);
    int result = 0;
    for (struct bytes rest = bytes_of(&framed); rest.length > 0 && result == 0;) {
        struct bytes part = take_some(&rest);
        result = intake_add(intake, part.data, part.length, error);
    }
    return result;
}

static void collect(const struct mux *mux, size_t number, int fd, struct buf *delivered)
{
    const struct mux_channel *channel = &mux->channels[number];
    CHECK(channel->may_send <= MUX_WINDOW);
    CHECK(channel->may_come + channel->uncredited + channel->waiting.length <= MUX_WINDOW);
    char bytes[4096];
    for (ssize_t count; (count = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
        buf_add(delivered, bytes, (size_t)count);
    buf_add(delivered, buf_text(&channel->waiting), channel->waiting.length);
}

static void feed(struct bytes input, bool is_framed, struct outcome *outcome)
{
    struct mux mux = {.in = -1, .out = -1};
    struct intake intake = {.mux = &mux, .has_docker_frames = is_framed};
    struct error error = {0};
    int pairs[CHANNELS][2];
    for (uint32_t i = 0; i < CHANNELS; i++)
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pairs[i]) == 0 &&
              mux_attach(&mux, i, pairs[i][0]));
    while (input.length > 0 && outcome->result == 0) {
        struct bytes piece = is_framed ? take_some(&input) : take(&input, input.length);
        outcome->result = is_framed ? add_framed(&intake, piece, &error)
                                    : intake_add(&intake, piece.data, piece.length, &error);
    }
    CHECK(outcome->result < 0 || intake_end(&intake, &error) < 0);
    CHECK(is_inert((struct bytes){error.text, strlen(error.text)}, ""));
    for (size_t i = 0; i < CHANNELS; i++) {
        collect(&mux, i, pairs[i][1], &outcome->delivered[i]);
        close(pairs[i][1]);
    }
    buf_free(&intake.text);
    mux_free(&mux);
}

static void compare(struct bytes input)
{
    struct outcome whole = {0}, framed = {0};
    feed(input, false, &whole);
    feed(input, true, &framed);
    CHECK(whole.result == framed.result);
    for (size_t i = 0; i < CHANNELS; i++) {
        CHECK(same_bufs(&whole.delivered[i], &framed.delivered[i]));
        buf_free(&whole.delivered[i]);
        buf_free(&framed.delivered[i]);
    }
}

void fuzz(struct bytes input)
{
    AUTO_BUF greeted = {0};
    buf_add_text(&greeted, MUX_GREETING);
    buf_add(&greeted, input.data, input.length);
    compare(input);
    compare(bytes_of(&greeted));

    struct mux mux = {.in = -1, .out = -1};
    struct intake intake = {.mux = &mux, .has_docker_frames = true};
    intake_add(&intake, input.data, input.length, NULL);
    buf_free(&intake.text);
}
