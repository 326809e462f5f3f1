#include "teardown/kinds/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "bridge/sandbox/backends.h"
#include "teardown/resource/removal.h"

#define HANDLE_PREFIX "handle."

struct held_sandbox {
    const struct release_context *context;
    struct sandbox sandbox;
    bool stays;
    struct texts unfinished; /* the tags of commands in a sandbox that stays */
    bool claimed;            /* the end of one of those is only a claim */
};

int sandbox_record(struct journal *journal, const struct sandbox *sandbox, struct error *error)
{
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, sandbox_kind.name, sandbox->name, "sandbox");
    record_add(&record, "backend", sandbox->backend_name);
    record_add(&record, "role", sandbox_role_name(sandbox->role));
    for (size_t i = 0; i < sandbox->handle.count; i++) {
        const char *setting = sandbox->handle.items[i];
        int length = (int)strcspn(setting, "=");
        AUTO_FREE char *name = text_format(HANDLE_PREFIX "%.*s", length, setting);
        record_add(&record, name, setting + length + 1);
    }
    return journal_append(journal, &record, JOURNAL_DURABLE, error);
}

static void take_handle(const struct record *record, struct sandbox *sandbox)
{
    if (!record_get(record, "backend") || !text_equal(record_get(record, "key"), sandbox->name))
        return;
    texts_free(&sandbox->handle);
    for (size_t i = 0; i < record->count; i++) {
        const char *name = text_after(record->fields[i].name, HANDLE_PREFIX);
        if (name)
            sandbox_set(sandbox, name, record->fields[i].value);
    }
}

void sandbox_recall(const struct journal *journal, struct sandbox *sandbox)
{
    for (size_t i = 0; i < journal->count; i++)
        take_handle(journal->records[i], sandbox);
}

int sandbox_record_command(struct journal *journal, const struct sandbox *sandbox,
                           int64_t command_tag, bool has_ended, struct error *error)
{
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, sandbox_kind.name, sandbox->name, NULL);
    record_add_number(&record, has_ended ? "command_ended" : "command", command_tag);
    return journal_append(journal, &record, JOURNAL_VOLATILE, error);
}

bool sandbox_is_shared(const struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++)
        if (text_equal(record_get(journal->records[i], "role"), sandbox_role_name(SANDBOX_SHARED)))
            return true;
    return false;
}

static int record_again(struct sandbox *sandbox, struct error *error)
{
    const struct held_sandbox *held = sandbox->context;
    return held->context->dry_run ? 0 : sandbox_record(held->context->journal, sandbox, error);
}

static void *open_sandbox(const struct holding *holding, const struct release_context *context)
{
    struct held_sandbox *held = memory_new(sizeof *held);
    struct sandbox *sandbox = &held->sandbox;
    held->context = context;
    *sandbox = (struct sandbox){.backend_name = holding_get(holding, "backend"),
                                .name = text_copy(holding->key),
                                .run = context->run,
                                .secrets = context->secrets,
                                .progress_fd = -1,
                                .interrupt = -1,
                                .record = record_again,
                                .context = held};
    sandbox->role = sandbox_role_named(holding_get(holding, "role"));
    held->stays = sandbox->role != SANDBOX_OWN && !journal_last(context->journal, "kept");

    for (size_t i = 0; i < holding->count; i++) {
        const struct record *record = holding->records[i];
        take_handle(record, sandbox);
        if (record_get(record, "command"))
            texts_add(&held->unfinished, record_get(record, "command"));
        if (record_get(record, "command_ended"))
            texts_remove(&held->unfinished, record_get(record, "command_ended"));
    }
    sandbox->backend = backend_of(sandbox);
    return held;
}

static void close_sandbox(void *self)
{
    struct held_sandbox *held = self;
    texts_free(&held->unfinished);
    texts_free(&held->sandbox.handle);
    free(held->sandbox.name);
    free(held);
}

static struct resource *add_sandbox(const struct sandbox *sandbox, enum resource_state state,
                                    struct resources *found)
{
    AUTO_FREE char *name =
        text_format("%s%s", sandbox->backend_name ? sandbox->backend_name : "unnamed",
                    sandbox->role == SANDBOX_FILES ? " files" : "");
    struct resource *resource = resources_add(found, state, "sandbox", sandbox->name, name);
    resource->routine = true;
    return resource;
}

static enum look look_at_kept(struct held_sandbox *held, struct resources *found)
{
    struct release_context of_its_own = *held->context;
    of_its_own.run = text_after(held->sandbox.name, "custody-");
    add_sandbox(&held->sandbox, RESOURCE_KEPT, found)->remedy =
        release_command(&of_its_own, "stop");
    for (size_t i = 0; i < held->unfinished.count; i++)
        resources_add(found, RESOURCE_REMAINING, "exec", held->unfinished.items[i], NULL)->routine =
            true;
    return held->claimed ? LOOK_ATTESTED : LOOK_DONE;
}

static enum look look(void *self, const struct resources *known, struct resources *found)
{
    (void)known;
    static const enum resource_state states[] = {
        [SANDBOX_GONE] = RESOURCE_REMOVED,
        [SANDBOX_SAID_GONE] = RESOURCE_REMOVED,
        [SANDBOX_THERE] = RESOURCE_REMAINING,
        [SANDBOX_UNKNOWN] = RESOURCE_UNKNOWN,
    };
    struct held_sandbox *held = self;
    struct sandbox *sandbox = &held->sandbox;
    if (sandbox->backend && held->stays)
        return look_at_kept(held, found);
    struct error why = {.text = "this version of custody does not have that backend"};
    if (sandbox->backend)
        why.text[0] = '\0';
    enum sandbox_presence presence =
        sandbox->backend ? sandbox->backend->look(sandbox, &why) : SANDBOX_UNKNOWN;
    struct resource *resource = add_sandbox(sandbox, states[presence], found);
    /* A failed destroy says more of why it is still there. */
    if (presence != SANDBOX_THERE && why.text[0])
        resource->detail = text_copy(why.text);
    return presence == SANDBOX_UNKNOWN     ? LOOK_FAILED
           : presence == SANDBOX_SAID_GONE ? LOOK_ATTESTED
                                           : LOOK_DONE;
}

static void end_command(struct held_sandbox *held, struct resource *resource)
{
    struct sandbox *sandbox = &held->sandbox;
    struct error why = {.text = "the backend cannot end a command"};
    enum sandbox_presence presence =
        sandbox->backend->cancel
            ? sandbox->backend->cancel(sandbox, strtoll(resource->id, NULL, 10), SIGKILL, &why)
            : SANDBOX_UNKNOWN;
    held->claimed = held->claimed || presence == SANDBOX_SAID_GONE;
    if (presence <= SANDBOX_SAID_GONE)
        texts_remove(&held->unfinished, resource->id);
    else
        text_replace(&resource->detail, text_copy(why.text));
}

static void remove_resources(void *self, struct resource *const *resources, size_t count)
{
    struct held_sandbox *held = self;
    struct error error;
    for (size_t i = 0; i < count; i++) {
        if (held->stays)
            end_command(held, resources[i]);
        else if (held->sandbox.backend->destroy(&held->sandbox, &error) < 0)
            text_replace(&resources[i]->detail, text_copy(error.text));
    }
}

static char *remedy(void *self, const struct resource *resource)
{
    const struct held_sandbox *held = self;
    const struct sandbox_backend *backend = held->sandbox.backend;
    if (!held->stays && resource->state == RESOURCE_REMAINING && backend && backend->remedy)
        return backend->remedy(&held->sandbox);
    return journal_last(held->context->journal, "kept") ? release_command(held->context, "stop")
                                                        : NULL;
}

const struct resource_kind sandbox_kind = {
    .name = "sandbox",
    .outside = true,
    .open = open_sandbox,
    .look = look,
    .remove = remove_resources,
    .remedy = remedy,
    .close = close_sandbox,
};

int sandbox_release_now(struct journal *journal, struct secrets *secrets, struct error *error)
{
    AUTO_FREE char *name = text_format("custody-%s", journal->run);
    journal_read(journal);
    AUTO_FREE const struct record **records =
        memory_resize(NULL, journal->count, sizeof(struct record *));
    struct release_context context = {
        .journal = journal, .run = journal->run, .occasion = RELEASE_INNER, .secrets = secrets};
    struct removal removal = {&sandbox_kind, {sandbox_kind.name, name, records, 0}, &context, true};
    for (size_t i = 0; i < journal->count; i++)
        if (text_equal(removal_kind_of(journal->records[i]), sandbox_kind.name) &&
            text_equal(record_get(journal->records[i], "key"), name))
            records[removal.records.count++] = journal->records[i];
    AUTO_OUTCOME outcome = {0};
    if (removal.records.count == 0 || removal_run(&removal, &outcome))
        return journal_sync(journal) < 0 ? error_set(error, EIO, "cannot write the journal") : 0;
    const char *why = outcome.resources.items[0]->detail;
    return error_set(error, EBUSY, "%s", why ? why : "its sandbox is still running");
}
