#include "supervisor/stack/notices.h"

#include <string.h>

#include "helper/base/fd.h"
#include "supervisor/run/phases.h"
#include "supervisor/run/streams.h"
#include "supervisor/stack/service.h"

void notices_send(const struct stack *stack, enum notice notice, const char *text)
{
    struct channel channel = {.fd = stack->driver_end};
    struct json_writer *writer = channel_begin(&channel, PACKET_EVENT, "notice");
    json_put_integer(writer, "notice", notice);
    json_put_text(writer, "text", text);
    channel_end(&channel);
    channel_drain(&channel);
}

static void show(struct run *run, const char *text)
{
    AUTO_BUF masked = {0};
    mask_message(run->secrets, text, strlen(text), &masked);
    streams_show(run, &masked);
}

/* The run ends as when a helper leaves early, but in order: --exec goes before the services. */
static void fail(struct run *run)
{
    struct lifecycle *life = &run->shared->life;
    run->shared->driver.has_shown_output = true;
    if (life->phase == PHASE_AWAIT_HANDSHAKE)
        streams_catch_up(run);
    if (!life->came_up)
        return;
    life->left_early = true;
    if (life->ending == ENDING_NONE) {
        life->ending = ENDING_EXIT;
        phases_dispatch(run, EVENT_STOP);
    }
}

static void act(const struct stack *stack, const struct json *event)
{
    const char *text = json_text(json_get(event, "text"));
    int64_t notice = -1;
    json_integer(json_get(event, "notice"), &notice);
    if (notice == NOTICE_HANDSHAKES && text)
        service_learn_secrets(stack, text, stack->run->secrets);
    else if (notice == NOTICE_MESSAGE && text)
        show(stack->run, text);
    else if (notice == NOTICE_FAILURE)
        fail(stack->run);
    else if (notice == NOTICE_LEAK)
        stack->run->shared->driver.has_leaked = true;
}

void notices_receive(struct stack *stack)
{
    while (stack->keeper_end >= 0 && fd_wait(stack->keeper_end, POLLIN, 0)) {
        const struct buf *line = &stack->notice.text;
        AUTO_JSON *event = NULL;
        int received = channel_receive(stack->keeper_end, &stack->notice);
        if (received < 0)
            fd_close(&stack->keeper_end);
        else if (received > 0 && json_parse(line->data, line->length, &event, NULL) == 0)
            act(stack, event);
    }
}
