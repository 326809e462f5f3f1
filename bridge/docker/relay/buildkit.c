#include "bridge/docker/relay/buildkit.h"

#include <unistd.h>

#include "helper/process/process.h"

#define CLIENT_PREFACE_LENGTH 24
#define HEADERS_FRAME 1

int buildkit_begin(struct buildkit_use *use, const struct relay *relay, bool is_grpc,
                   struct error *error)
{
    AUTO_FREE char *name = text_format("%lld-%d", (long long)process_clock(), getpid());
    int result = relay->tell(relay->context, RELAY_BUILDKIT, name, error);
    if (result >= 0)
        *use = (struct buildkit_use){
            .name = text_copy(name), .is_grpc = is_grpc, .up.to_skip = CLIENT_PREFACE_LENGTH};
    return result;
}

static void note_call(struct buildkit_use *use, uint32_t stream)
{
    if (use->unanswered_count == BUILDKIT_MAX_CALLS)
        use->lost_count = true;
    else
        use->unanswered[use->unanswered_count++] = stream;
}

/* The call that makes a build gets no headers until the build is over. */
static void note_answer(struct buildkit_use *use, uint32_t stream)
{
    for (size_t i = use->unanswered_count; i > 0; i--)
        if (use->unanswered[i - 1] == stream)
            use->unanswered[i - 1] = use->unanswered[--use->unanswered_count];
}

static uint32_t big_endian(const unsigned char *bytes, size_t count)
{
    uint32_t number = 0;
    for (size_t i = 0; i < count; i++)
        number = number << 8 | bytes[i];
    return number;
}

static void scan(struct buildkit_use *use, struct frames *frames, const struct buf *bytes,
                 void (*on_headers)(struct buildkit_use *use, uint32_t stream))
{
    size_t at = 0;
    while (frames->to_skip < bytes->length - at) {
        at += frames->to_skip;
        frames->to_skip = 0;
        frames->head[frames->head_length++] = (unsigned char)bytes->data[at++];
        if (frames->head_length < FRAME_HEAD_LENGTH)
            continue;
        frames->head_length = 0;
        frames->to_skip = big_endian(frames->head, 3);
        if (frames->head[3] == HEADERS_FRAME)
            on_headers(use, big_endian(frames->head + 5, 4));
    }
    frames->to_skip -= bytes->length - at;
}

void buildkit_follow(struct buildkit_use *use, const struct buf *up, const struct buf *down)
{
    if (!use->name || !use->is_grpc)
        return;
    scan(use, &use->up, up, note_call);
    scan(use, &use->down, down, note_answer);
}

void buildkit_settle(struct buildkit_use *use, const struct relay *relay)
{
    if (use->name)
        relay->tell(relay->context, RELAY_SETTLED, use->name, NULL);
    text_replace(&use->name, NULL);
}

void buildkit_hang_up(struct buildkit_use *use, const struct relay *relay)
{
    if (use->is_grpc && use->unanswered_count == 0 && !use->lost_count)
        buildkit_settle(use, relay);
    if (!use->name)
        return;
    AUTO_FREE char *cut = text_format("%s %lld", use->name, (long long)process_clock());
    relay->tell(relay->context, RELAY_BUILD_CUT, cut, NULL);
    text_replace(&use->name, NULL);
}
