#include "bridge/sandbox/backend.h"

#include <poll.h>
#include <signal.h>
#include <string.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/quote.h"

int64_t sandbox_first_tag(const char *run)
{
    uint32_t hash = 2166136261U;
    for (; *run; run++)
        hash = (hash ^ (unsigned char)*run) * 16777619U;
    return (1LL << 51) + (int64_t)(hash >> 1) * SANDBOX_TAGS_PER_RUN;
}

int sandbox_status(int status, bool has_lost_output)
{
    return status == 0 && has_lost_output ? 128 + SIGPIPE : status;
}

const char *sandbox_get(const struct sandbox *sandbox, const char *name)
{
    return environment_get(&sandbox->handle, name);
}

void sandbox_set(struct sandbox *sandbox, const char *name, const char *value)
{
    AUTO_FREE char *copy = text_copy(value);
    environment_set(&sandbox->handle, name, copy);
}

const char *sandbox_role_name(enum sandbox_role role)
{
    static const char *const names[] = {"own", "shared", "files"};
    return names[role];
}

enum sandbox_role sandbox_role_named(const char *name)
{
    enum sandbox_role role = SANDBOX_OWN;
    while (role < SANDBOX_FILES && !text_equal(name, sandbox_role_name(role)))
        role++;
    return role;
}

struct sandbox *sandboxes_add(struct sandboxes *sandboxes, const struct sandbox *probe,
                              const char *name, enum sandbox_role role)
{
    const char *id = name ? text_after(name, "custody-") : NULL;
    if (!id || strlen(id) != 16 || strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789") != 16)
        return NULL;
    struct sandbox *sandbox = memory_new(sizeof *sandbox);
    *sandbox = *probe;
    sandbox->name = text_copy(name);
    sandbox->run = text_after(sandbox->name, "custody-");
    sandbox->role = role;
    sandbox->handle = (struct texts){0};
    sandboxes->items = memory_grow(sandboxes->items, sandboxes->count, sizeof(struct sandbox *));
    return sandboxes->items[sandboxes->count++] = sandbox;
}

void sandboxes_free(struct sandboxes *sandboxes)
{
    for (size_t i = 0; i < sandboxes->count; i++) {
        texts_free(&sandboxes->items[i]->handle);
        free(sandboxes->items[i]->name);
        free(sandboxes->items[i]);
    }
    free(sandboxes->items);
    *sandboxes = (struct sandboxes){0};
}

void sandbox_tell(const struct sandbox *sandbox, const char *format, ...)
{
    AUTO_BUF text = {0};
    AUTO_BUF line = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&text, format, arguments);
    va_end(arguments);
    buf_add_text(&line, "custody: ");
    quote_terminal(&line, buf_text(&text), text.length);
    buf_add_byte(&line, '\n');
    if (sandbox->progress_fd >= 0 && fd_wait(sandbox->progress_fd, POLLOUT, 0))
        fd_write_all(sandbox->progress_fd, line.data, line.length);
}
