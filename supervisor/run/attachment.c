#include "supervisor/run/attachment.h"

#include "supervisor/run/run.h"

void *attachment_state(const struct run *run, const struct attachment *attachment)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment == attachment)
            return run->attached[i].state;
    return NULL;
}

void attachments_choose(struct run *run)
{
    for (size_t i = 0; attachment_table[i]; i++) {
        const struct attachment *attachment = attachment_table[i];
        if (!attachment->applies(run->options))
            continue;
        run->attached = memory_grow(run->attached, run->attached_count, sizeof *run->attached);
        run->attached[run->attached_count++] =
            (struct attached){attachment, attachment->new_state ? attachment->new_state() : NULL};
    }
}

void attachments_free(struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->free_state)
            run->attached[i].attachment->free_state(run->attached[i].state);
    free(run->attached);
}

bool attachments_hold_resources(const struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->holds_resources)
            return true;
    return false;
}

bool attachments_give_handshake(const struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->gives_handshake)
            return true;
    return false;
}

bool attachments_may_confine(const struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->confine)
            return true;
    return false;
}

int attachments_complete_options(struct options *options, struct error *error)
{
    int result = 0;
    for (size_t i = 0; attachment_table[i] && result >= 0; i++)
        if (attachment_table[i]->complete_options && attachment_table[i]->applies(options))
            result = attachment_table[i]->complete_options(options, error);
    return result;
}

enum event attachments_explain_exit(struct run *run)
{
    enum event cause = EVENT_COUNT;
    for (size_t i = 0; i < run->attached_count && cause == EVENT_COUNT; i++)
        if (run->attached[i].attachment->explain_exit)
            cause = run->attached[i].attachment->explain_exit(run);
    return cause;
}

int attachments_add_secrets(struct run *run, struct texts *secrets, struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < run->attached_count && result >= 0; i++)
        if (run->attached[i].attachment->add_secrets)
            result = run->attached[i].attachment->add_secrets(run, secrets, error);
    return result;
}

int attachments_check(struct run *run, struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < run->attached_count && result >= 0; i++)
        if (run->attached[i].attachment->check)
            result = run->attached[i].attachment->check(run, error);
    return result;
}

int attachments_open(struct run *run, struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < run->attached_count && result >= 0; i++)
        if (run->attached[i].attachment->open)
            result = run->attached[i].attachment->open(run, error);
    return result;
}

void attachments_forked(struct run *run, bool is_front)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->forked)
            run->attached[i].attachment->forked(run, is_front);
}

int attachments_prepare(struct run *run, struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < run->attached_count && result >= 0; i++)
        if (run->attached[i].attachment->prepare)
            result = run->attached[i].attachment->prepare(run, error);
    return result;
}

void attachments_add_defaults(const struct run *run, struct texts *environment)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->add_defaults)
            run->attached[i].attachment->add_defaults(run, environment);
}

void attachments_add_environment(const struct run *run, struct texts *environment)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->add_environment)
            run->attached[i].attachment->add_environment(run, environment);
}

void attachments_change_spawn(struct run *run, struct spawn *spawn)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->change_spawn)
            run->attached[i].attachment->change_spawn(run, spawn);
}

int attachments_confine(const struct run *run, struct error *error)
{
    int result = 0;
    for (size_t i = 0; i < run->attached_count && result >= 0; i++)
        if (run->attached[i].attachment->confine)
            result = run->attached[i].attachment->confine(run, error);
    return result;
}

void attachments_spawned(struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->spawned)
            run->attached[i].attachment->spawned(run);
}

usec_t attachments_watch(struct run *run, struct loop *loop)
{
    usec_t deadline = NEVER;
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->watch)
            deadline = usec_min(deadline, run->attached[i].attachment->watch(run, loop));
    return deadline;
}

void attachments_advance(struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->advance)
            run->attached[i].attachment->advance(run);
}

void attachments_child_exited(struct run *run, pid_t pid, int status)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->child_exited)
            run->attached[i].attachment->child_exited(run, pid, status);
}

bool attachments_outlive_command(struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->outlives_command &&
            run->attached[i].attachment->outlives_command(run))
            return true;
    return false;
}

void attachments_describe_wait(struct run *run, struct buf *text)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->describe_wait)
            run->attached[i].attachment->describe_wait(run, text);
}

void attachments_add_to_handshake(const struct run *run, struct json_writer *writer)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->add_to_handshake)
            run->attached[i].attachment->add_to_handshake(run, writer);
}

void attachments_handshake(struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->handshake)
            run->attached[i].attachment->handshake(run);
}

void attachments_end_wait(struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->end_wait)
            run->attached[i].attachment->end_wait(run);
}

void attachments_finish(struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->finish)
            run->attached[i].attachment->finish(run);
}

void attachments_add_outcome(struct run *run, struct outcome *outcome)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->add_outcome)
            run->attached[i].attachment->add_outcome(run, outcome);
}

void attachments_reap(struct run *run)
{
    for (size_t i = 0; i < run->attached_count; i++)
        if (run->attached[i].attachment->reap)
            run->attached[i].attachment->reap(run);
}
