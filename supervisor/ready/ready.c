#include "supervisor/ready/ready.h"

#include <errno.h>
#include <string.h>

#include "supervisor/ready/cmd.h"
#include "supervisor/ready/free_port.h"
#include "supervisor/ready/log.h"
#include "supervisor/ready/notify.h"
#include "supervisor/ready/port.h"
#include "supervisor/ready/server.h"
#include "supervisor/ready/url.h"
#include "supervisor/ready/wrapped.h"
#include "supervisor/run/helper_output.h"
#include "supervisor/run/phases.h"

#define READY_GRACE (10 * SECOND)

/* The longest that the handshake waits for a busy server, in case it is about to daemonise. */
#define FORK_TIMEOUT (2 * SECOND)
#define FORK_INTERVAL (2 * MILLISECOND)

static const struct ready_kind *const kinds[] = {
    &ready_listen_kind, &ready_port_kind, &ready_socket_kind, &ready_url_kind,
    &ready_log_kind,    &ready_cmd_kind,  &ready_notify_kind,
};

struct readiness {
    struct ready_server server;
    struct wrapped_server wrapped;
    bool is_waiting;
    usec_t passed_at;   /* when the last check did, or 0 */
    struct buf missing; /* what had not passed when the wait ended */
};

static struct readiness *state_of(const struct run *run)
{
    return attachment_state(run, &ready_attachment);
}

static int refuse_unknown(const char *text, struct error *error)
{
    AUTO_BUF known = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        buf_format(&known, "%s%s%s%s", i ? ", " : "", kinds[i]->name,
                   kinds[i]->value_name ? "=" : "",
                   kinds[i]->value_name ? kinds[i]->value_name : "");
    return error_set(error, EINVAL, "--ready '%s' is not a check (use one of %s)", text,
                     known.data);
}

static int parse(const char *text, struct ready_check *check, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct ready_kind *kind = kinds[i];
        const char *rest = text_after(text, kind->name);
        if (!rest || (kind->value_name ? rest[0] != '=' || !rest[1] : rest[0] != '\0'))
            continue;
        *check = (struct ready_check){.kind = kind, .text = text, .value = *rest ? rest + 1 : NULL};
        return kind->validate ? kind->validate(check->value, error) : 0;
    }
    refuse_unknown(text, error);
    return -EINVAL;
}

static int complete_options(struct options *options, struct error *error)
{
    static const char *const for_own_line[] = {"skip-noise", "handshake-fd", "profile"};
    for (size_t i = 0; i < COUNT_OF(for_own_line); i++)
        if (texts_contain(&options->given, for_own_line[i]))
            return error_set(error, EINVAL,
                             "--%s is for a helper that prints its own handshake, so it cannot go "
                             "with --ready",
                             for_own_line[i]);
    if (options->ready_checks.count > READY_MAX_CHECKS)
        return error_set(error, EINVAL, "--ready may be given at most %d times", READY_MAX_CHECKS);
    for (size_t i = 0; i < options->ready_checks.count; i++)
        if (parse(options->ready_checks.items[i], &(struct ready_check){0}, error) < 0)
            return -EINVAL;
    if (!texts_contain(&options->given, "grace"))
        options->grace = READY_GRACE;
    return 0;
}

static void on_line(void *context, enum line_status status, const char *bytes, size_t length)
{
    (void)status;
    struct ready_server *server = context;
    for (size_t i = 0; i < server->count; i++)
        if (server->checks[i].kind == &ready_log_kind)
            ready_log_hear(&server->checks[i], bytes, length);
}

static int open_checks(struct run *run, struct error *error)
{
    struct readiness *state = state_of(run);
    struct ready_server *server = &state->server;
    const struct texts *texts = &run->options->ready_checks;
    server->found = (struct ready_check){.kind = &ready_listen_kind, .run = run};
    for (size_t i = 0; i < texts->count; i++) {
        struct ready_check *check = &server->checks[i];
        if (parse(texts->items[i], check, error) < 0)
            return -EINVAL;
        check->run = run;
        ports_begin(&check->ports, run);
        server->count++;
        if (check->kind->open && check->kind->open(check, error) < 0)
            return -EINVAL;
    }
    ports_begin(&server->found.ports, run);
    helper_output_listen(run, on_line, server);
    state->is_waiting = true;
    return 0;
}

static void add_environment(const struct run *run, struct texts *environment)
{
    const struct ready_server *server = &state_of(run)->server;
    for (size_t i = 0; i < server->count && run->shared->command.pid == 0; i++)
        if (server->checks[i].kind->add_environment)
            server->checks[i].kind->add_environment(&server->checks[i], environment);
}

static bool is_looking(const struct run *run)
{
    return state_of(run)->is_waiting && run->shared->life.phase == PHASE_AWAIT_HANDSHAKE;
}

static usec_t watch(struct run *run, struct loop *loop)
{
    struct readiness *state = state_of(run);
    usec_t due = state->passed_at ? clock_after(FORK_INTERVAL) : NEVER;
    for (size_t i = 0; i < state->server.count; i++) {
        struct ready_check *check = &state->server.checks[i];
        if (check->kind->watch)
            check->kind->watch(check, loop);
        if (check->kind->look && !check->has_passed)
            due = usec_min(due, check->due);
    }
    usec_t next_look = usec_min(ready_server_next_look(run, &state->server),
                                wrapped_server_watch(&state->wrapped, loop));
    return is_looking(run) ? usec_min(due, next_look) : next_look;
}

static void list_missing(struct readiness *state)
{
    for (size_t i = 0; i < state->server.count; i++) {
        struct ready_check *check = &state->server.checks[i];
        if (check->has_passed)
            continue;
        ready_explain_listener(check);
        buf_format(&state->missing, "%s--ready %s: %s", state->missing.length ? "; " : "",
                   check->text, check->seen.text[0] ? check->seen.text : "no result yet");
    }
    if (state->missing.length == 0)
        buf_add_text(&state->missing, "its checks had only just passed");
}

static void end_wait(struct run *run)
{
    struct readiness *state = state_of(run);
    if (!state->is_waiting)
        return;
    state->is_waiting = false;
    helper_output_listen(run, NULL, NULL);
    ready_server_note_command(run, &state->server);
    for (size_t i = 0; i < state->server.count; i++)
        if (state->server.checks[i].kind->stop)
            state->server.checks[i].kind->stop(&state->server.checks[i]);
    list_missing(state);
}

static void describe_wait(struct run *run, struct buf *text)
{
    end_wait(run);
    buf_add_text(text, buf_text(&state_of(run)->missing));
}

/* A port that the user named goes before one that custody found. */
static const struct ready_check *check_with_address(struct ready_server *server)
{
    const struct ready_check *best = NULL;
    for (size_t i = 0; i < server->count; i++) {
        const struct ready_check *check = &server->checks[i];
        if ((check->port || check->url) && (!best || best->kind == &ready_listen_kind))
            best = check;
    }
    if (!best && !server->found.has_passed)
        ready_listen_kind.look(&server->found);
    return best ? best : &server->found;
}

static void give_handshake(struct run *run, pid_t pid, const struct ready_check *address)
{
    AUTO_BUF line = {0};
    struct json_writer writer = {.out = &line};
    json_begin_object(&writer, NULL);
    if (pid > 0)
        json_put_integer(&writer, "pid", pid);
    else
        json_put_raw(&writer, "pid", NULL);
    int port = address->port ? address->port : free_port_named(run, "port");
    if (port)
        json_put_integer(&writer, "port", port);
    if (address->url)
        json_put_text(&writer, "url", address->url);
    attachments_add_to_handshake(run, &writer);
    json_end_object(&writer);
    buf_add_byte(&line, '\n');
    phases_give_handshake(run, &line);
}

/* Returns whether all have passed. */
static bool look_at_checks(struct ready_server *server)
{
    bool all_passed = true;
    for (size_t i = 0; i < server->count; i++) {
        struct ready_check *check = &server->checks[i];
        if (!check->has_passed && check->kind->look && clock_now() >= check->due) {
            check->due = clock_after(READY_INTERVAL);
            check->kind->look(check);
        }
        all_passed = all_passed && check->has_passed;
    }
    return all_passed;
}

static void come_up(struct run *run, struct readiness *state)
{
    if (!state->passed_at)
        state->passed_at = clock_now();
    const struct ready_check *address = check_with_address(&state->server);
    pid_t pid = ready_server_identify(run, &state->server);
    if (ready_server_may_yet_fork(run, &state->server, pid) &&
        clock_now() < state->passed_at + FORK_TIMEOUT)
        return;
    end_wait(run);
    wrapped_server_follow(&state->wrapped, ready_server_witness(&state->server));
    give_handshake(run, pid, address);
}

static void advance(struct run *run)
{
    struct readiness *state = state_of(run);
    if (is_looking(run) && look_at_checks(&state->server))
        come_up(run, state);
    wrapped_server_advance(&state->wrapped);
    if (clock_now() >= ready_server_next_look(run, &state->server))
        phases_collect_children(run);
}

static void child_exited(struct run *run, pid_t pid, int status)
{
    struct ready_server *server = &state_of(run)->server;
    for (size_t i = 0; i < server->count; i++)
        if (server->checks[i].kind->reaped)
            server->checks[i].kind->reaped(&server->checks[i], pid, status);
}

static bool outlives_command(struct run *run)
{
    return ready_server_follow(run, &state_of(run)->server);
}

static void close_checks(struct run *run)
{
    struct ready_server *server = &state_of(run)->server;
    for (size_t i = 0; i < server->count; i++) {
        if (server->checks[i].kind->close)
            server->checks[i].kind->close(&server->checks[i]);
        free(server->checks[i].url);
        ports_free(&server->checks[i].ports);
    }
    server->count = 0;
    wrapped_server_forget(&state_of(run)->wrapped);
    ports_free(&server->found.ports);
    text_replace(&server->found.url, NULL);
}

static bool applies(const struct options *options)
{
    return options->ready_checks.count > 0;
}

static void *new_state(void)
{
    struct readiness *state = memory_new(sizeof *state);
    state->wrapped.fd = -1;
    return state;
}

static void free_state(void *state)
{
    buf_free(&((struct readiness *)state)->missing);
    free(state);
}

const struct attachment ready_attachment = {
    .applies = applies,
    .gives_handshake = true,
    .complete_options = complete_options,
    .new_state = new_state,
    .free_state = free_state,
    .prepare = open_checks,
    .add_environment = add_environment,
    .watch = watch,
    .advance = advance,
    .child_exited = child_exited,
    .outlives_command = outlives_command,
    .end_wait = end_wait,
    .describe_wait = describe_wait,
    .finish = close_checks,
};
