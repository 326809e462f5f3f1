#include "supervisor/stack/bulletin.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "supervisor/stack/service.h"

/* Each handshake is written once, and then flagged. */
struct bulletin {
    atomic_bool is_posted[STACK_MAX_SERVICES];
    char handshakes[][HANDSHAKE_MAX_BYTES + 1];
};

struct reader {
    const struct stack *stack;
    struct secrets *secrets;
    bool has_read[STACK_MAX_SERVICES];
};

struct tap {
    struct reader *reader;
    void (*observer)(void *context, const char *bytes, size_t length); /* the pump's own */
    void *observer_context;
};

static size_t size_for(const struct stack *stack)
{
    return sizeof *stack->bulletin + stack->file.count * sizeof *stack->bulletin->handshakes;
}

int bulletin_open(struct stack *stack, struct error *error)
{
    void *memory =
        mmap(NULL, size_for(stack), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_from_errno(error, "cannot map memory for the services' handshakes");
    stack->bulletin = memory;
    return 0;
}

void bulletin_close(struct stack *stack)
{
    if (stack->bulletin)
        munmap(stack->bulletin, size_for(stack));
    stack->bulletin = NULL;
}

void bulletin_post(const struct stack *stack, size_t index, const char *handshake)
{
    struct bulletin *bulletin = stack->bulletin;
    if (bulletin->is_posted[index])
        return;
    memcpy(bulletin->handshakes[index], handshake, strnlen(handshake, HANDSHAKE_MAX_BYTES));
    bulletin->is_posted[index] = true;
}

static void read_new(struct reader *reader)
{
    struct bulletin *bulletin = reader->stack->bulletin;
    for (size_t i = 0; i < reader->stack->file.count; i++) {
        if (reader->has_read[i] || !bulletin->is_posted[i])
            continue;
        reader->has_read[i] = true;
        service_learn_secrets(reader->stack, bulletin->handshakes[i], reader->secrets);
    }
}

static void on_output(void *context, const char *bytes, size_t length)
{
    const struct tap *tap = context;
    read_new(tap->reader);
    tap->observer(tap->observer_context, bytes, length);
}

void bulletin_follow(const struct stack *stack, size_t index, struct run *run)
{
    static struct reader reader;
    static struct tap taps[STREAM_ERR + 1];
    reader = (struct reader){.stack = stack, .secrets = run->secrets};
    reader.has_read[index] = true;
    for (enum stream stream = STREAM_OUT; stream <= STREAM_ERR; stream++) {
        struct pump *pump = &run->pumps[stream];
        if (!pump->observer)
            continue;
        taps[stream] = (struct tap){&reader, pump->observer, pump->observer_context};
        pump->observer = on_output;
        pump->observer_context = &taps[stream];
    }
}
