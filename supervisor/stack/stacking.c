#include "supervisor/stack/stacking.h"

#include <ctype.h>
#include <errno.h>
#include <sys/socket.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "supervisor/run/gather.h"
#include "supervisor/stack/bulletin.h"
#include "supervisor/stack/driver.h"
#include "supervisor/stack/notices.h"
#include "teardown/resource/services.h"

/* For a service's leftovers and the rest of its release. */
#define RELEASE_ALLOWANCE (60 * SECOND)

/* The file that the options were last completed from. It may be a pipe, which is read only once. */
static struct stack_file checked;

static struct stack *stack_of(const struct run *run)
{
    return attachment_state(run, &stack_attachment);
}

static void add_all(struct texts *to, const struct texts *from)
{
    for (size_t i = 0; i < from->count; i++)
        texts_add(to, from->items[i]);
}

/* Takes over what the stack must know of a service, and adds the time that it may need to stop. */
static int allow_for_service(struct options *options, size_t index, usec_t *grace,
                             struct error *error)
{
    if (text_equal(checked.services[index].name, "error"))
        return error_set(error, EINVAL,
                         "%s:%zu: 'error' means a failure in a handshake; give the service "
                         "another name",
                         checked.path, checked.services[index].line);
    AUTO_OPTIONS service = {0};
    options_init(&service, COMMAND_HELPER);
    if (stack_service_options(&checked, index, NULL, &service, error) < 0)
        return -EINVAL;
    add_all(&options->rules.secret_keys, &service.rules.secret_keys);
    add_all(&options->kept_processes, &service.kept_processes);
    *grace += 2 * service.grace + (usec_t)service.cleanups.count * service.cleanup_timeout +
              RELEASE_ALLOWANCE;
    return 0;
}

static int complete_options(struct options *options, struct error *error)
{
    if (options->user)
        return error_set(error, EINVAL, "a stack has no --user; give `user` to its services");
    stack_file_free(&checked);
    checked = (struct stack_file){0};
    if (stack_file_read(&checked, options->arguments.items[0], error) < 0)
        return -EINVAL;
    usec_t grace = 0;
    for (size_t i = 0; i < checked.count; i++)
        if (allow_for_service(options, i, &grace, error) < 0)
            return -EINVAL;
    if (!texts_contain(&options->given, "grace"))
        options->grace = grace;
    if (!texts_contain(&options->given, "handshake-timeout"))
        options->handshake_timeout = NEVER; /* each service has its own */
    /* The driver's exit status claims nothing about the release, so none counts as clean. */
    numbers_add(&options->clean_exits, -1);
    return 0;
}

static int add_secrets_of(struct run *run, size_t index, struct texts *secrets, struct error *error)
{
    const struct stack_file *file = &stack_of(run)->file;
    AUTO_OPTIONS options = {0};
    AUTO_TEXTS warnings = {0};
    options_init(&options, COMMAND_HELPER);
    if (stack_service_options(file, index, NULL, &options, error) < 0)
        return -EINVAL;
    add_all(&options.unredacted, &run->options->unredacted);
    struct run service = {.options = &options, .secrets = secrets_new()};
    int result = gather_secrets(&service, &warnings, error);
    add_all(secrets, &service.secret_values);
    add_all(&run->guessed_values, &service.guessed_values);
    add_all(&stack_of(run)->warnings, &warnings);
    run->masks_streams = run->masks_streams || service.masks_streams;
    texts_free(&service.secret_values);
    texts_free(&service.guessed_values);
    secrets_free(service.secrets);
    if (result < 0)
        error_set(error, EINVAL, "%s:%zu: %s", file->path, file->services[index].line, error->text);
    return result;
}

static int add_secrets(struct run *run, struct texts *secrets, struct error *error)
{
    stack_of(run)->run = run;
    struct stack_file *file = &stack_of(run)->file;
    const char *path = run->options->arguments.items[0];
    if (text_equal(checked.path, path)) {
        *file = checked;
        checked = (struct stack_file){0};
    } else if (stack_file_read(file, path, error) < 0) {
        return -EINVAL;
    }
    for (size_t i = 0; i < file->count; i++)
        if (add_secrets_of(run, i, secrets, error) < 0)
            return -EINVAL;
    return 0;
}

static int give_warnings(struct run *run, struct error *error)
{
    (void)error;
    if (run->reporter->warn)
        run->reporter->warn(run, &stack_of(run)->warnings);
    return 0;
}

static int open_channels(struct run *run, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket pair");
    stack_of(run)->keeper_end = ends[0];
    stack_of(run)->driver_end = ends[1];
    return bulletin_open(stack_of(run), error);
}

static int record_services(struct run *run, struct error *error)
{
    const struct stack_file *file = &stack_of(run)->file;
    for (size_t i = 0; i < file->count; i++)
        if (services_record_name(&run->journal, file->services[i].name, error) < 0)
            return -EIO;
    return 0;
}

static void export_value(const struct json *service, const struct json *value,
                         struct texts *environment)
{
    AUTO_FREE char *name = text_format("CUSTODY_%s_%s", service->key, value->key);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper(*at) : '_';
    AUTO_BUF source = {0};
    if (!json_is(value, JSON_NULL))
        json_put_value(&(struct json_writer){.out = &source}, NULL, value);
    environment_set(environment, name, json_text(value) ? value->text : buf_text(&source));
}

/* There is a handshake only by the time that --exec starts. */
static void export_handshakes(const struct run *run, struct texts *environment)
{
    for (const struct json *service = json_first(run->handshake.object); service;
         service = service->next)
        for (const struct json *value = json_first(service); value; value = value->next)
            export_value(service, value, environment);
}

static void start_driver(struct run *run, struct spawn *spawn)
{
    spawn->directory = NULL;
    spawn->body = stack_driver_main;
    spawn->body_context = stack_of(run);
}

static void on_notices(void *stack, int events)
{
    (void)events;
    notices_receive(stack);
}

static usec_t watch_notices(struct run *run, struct loop *loop)
{
    loop_watch(loop, stack_of(run)->keeper_end, POLLIN, on_notices, stack_of(run));
    return NEVER;
}

static void take_last_notices(struct run *run)
{
    notices_receive(stack_of(run));
}

static void *new_state(void)
{
    struct stack *stack = memory_new(sizeof *stack);
    *stack = (struct stack){.driver_end = -1, .keeper_end = -1};
    return stack;
}

static void free_state(void *state)
{
    struct stack *stack = state;
    bulletin_close(stack);
    stack_file_free(&stack->file);
    texts_free(&stack->warnings);
    fd_close(&stack->driver_end);
    fd_close(&stack->keeper_end);
    buf_free(&stack->notice.text);
    free(stack);
}

static bool applies(const struct options *options)
{
    return options->command == COMMAND_STACK;
}

const struct attachment stack_attachment = {
    .applies = applies,
    .holds_resources = true,
    .complete_options = complete_options,
    .new_state = new_state,
    .free_state = free_state,
    .add_secrets = add_secrets,
    .check = give_warnings,
    .open = open_channels,
    .prepare = record_services,
    .add_environment = export_handshakes,
    .change_spawn = start_driver,
    .watch = watch_notices,
    .finish = take_last_notices,
};
