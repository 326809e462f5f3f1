#include "supervisor/stack/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/cgroup/delegation.h"
#include "helper/stream/say.h"
#include "supervisor/stack/bulletin.h"
#include "supervisor/stack/notices.h"
#include "supervisor/stack/service.h"

/* An event has a receipt, which has a handshake. */
#define EVENT_DEPTH (JSON_MAX_DEPTH + 4)

struct service {
    const char *name;
    bool started;
    bool asked_to_stop;
    bool concluded; /* its last event has come, or none ever will */
    pid_t front;    /* 0 once it is reaped */
    int channel;
    struct channel_line line;
    char *handshake; /* NULL until it is up */
};

struct driver {
    const struct stack *stack;
    struct service services[STACK_MAX_SERVICES];
    size_t count;
    int signals;
    int lifeline;                 /* open for as long as any service is */
    int requests;                 /* to stop; the second means hurry */
    bool is_up;                   /* the handshake has been given */
    bool has_input;               /* stdin has not ended */
    const struct service *failed; /* the first that did, or NULL */
};

/* Once the stack is in use, the keeper ends --exec before it asks for the services to stop. */
static bool is_stopping(const struct driver *driver)
{
    return (driver->failed && !driver->is_up) || driver->requests > 0;
}

static bool is_running(const struct service *service)
{
    return service->started && (!service->concluded || service->front);
}

/* To be freed. */
static char *join_handshakes(const struct driver *driver)
{
    struct buf text = {0};
    struct json_writer writer = {.out = &text};
    json_begin_object(&writer, NULL);
    for (size_t i = 0; i < driver->count; i++)
        if (driver->services[i].handshake)
            json_put_raw(&writer, driver->services[i].name, driver->services[i].handshake);
    json_end_object(&writer);
    return buf_take(&text);
}

static void answer(const char *object)
{
    AUTO_FREE char *line = TEXT_JOIN(object, "\n");
    fd_write_all(STDOUT_FILENO, line, strlen(line));
}

/* Puts the service's name in each of custody's own lines. The others are the service's output. */
static void pass_message_on(const struct driver *driver, const struct service *service,
                            const char *message)
{
    AUTO_TEXTS lines = {0};
    AUTO_BUF text = {0};
    texts_split(&lines, message, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *own = text_after(lines.items[i], "custody: ");
        if (own && text_after(own, "removed "))
            continue; /* the stack sums up the leaks of all its services */
        if (own)
            buf_format(&text, "custody: %s: %s\n", service->name, own);
        else
            buf_format(&text, "%s\n", lines.items[i]);
    }
    if (text.length > 0)
        notices_send(driver->stack, NOTICE_MESSAGE, text.data);
}

static void fail(struct driver *driver, const struct service *service)
{
    if (driver->failed)
        return;
    driver->failed = service;
    if (driver->is_up) {
        AUTO_BUF line = {0};
        say_into(&line, "the service %s has ended, so the stack is released", service->name);
        notices_send(driver->stack, NOTICE_MESSAGE, line.data);
    } else {
        AUTO_FREE char *line = text_format("{\"error\":\"the service %s failed\"}", service->name);
        answer(line);
    }
    notices_send(driver->stack, NOTICE_FAILURE, NULL);
}

static void conclude(struct driver *driver, struct service *service, int64_t status,
                     const char *message)
{
    service->concluded = true;
    /* That another's failure cut its start short is no news. */
    if (driver->failed && driver->failed != service && service->asked_to_stop &&
        status == EXIT_NOT_UP)
        return;
    /* It may have ended just before it was asked to. */
    if (!service->asked_to_stop || status == EXIT_LEFT_EARLY || status == EXIT_TIMEOUT)
        fail(driver, service);
    if (status == EXIT_LEAK)
        notices_send(driver->stack, NOTICE_LEAK, NULL);
    pass_message_on(driver, service, message);
}

static void conclude_with_error(struct driver *driver, struct service *service, const char *why)
{
    AUTO_FREE char *message = text_format("custody: %s", why);
    conclude(driver, service, EXIT_USAGE, message);
}

/* A service also holds the driver's end of the channel of each that it is after. If the driver is
 * killed, those channels therefore close, and end their runs, in the right order. */
_Noreturn static void become_service(const struct driver *driver, size_t index, int channel)
{
    struct numbers held = {0};
    numbers_add(&held, driver->lifeline);
    for (size_t i = 0; i < index; i++)
        if (stack_is_after(&driver->stack->file, index, i))
            numbers_add(&held, driver->services[i].channel);
    service_run(driver->stack, index, join_handshakes(driver), channel, &held);
}

static void start(struct driver *driver, size_t index)
{
    struct service *service = &driver->services[index];
    struct error error;
    int ends[2] = {-1, -1};
    service->started = true;
    pid_t front = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (front == 0)
        become_service(driver, index, ends[1]);
    if (front < 0) {
        error_from_errno(&error, "cannot start a process");
        conclude_with_error(driver, service, error.text);
    }
    fd_close(&ends[1]);
    service->channel = ends[0];
    service->front = front < 0 ? 0 : front;
}

static bool may_start(const struct driver *driver, size_t index)
{
    const struct numbers *after = &driver->stack->file.services[index].after;
    for (size_t i = 0; i < after->count; i++)
        if (!driver->services[after->items[i]].handshake)
            return false;
    return !driver->services[index].started && !is_stopping(driver);
}

static void start_what_can(struct driver *driver)
{
    bool all_up = true;
    for (size_t i = 0; i < driver->count; i++) {
        if (may_start(driver, i))
            start(driver, i);
        all_up = all_up && driver->services[i].handshake;
    }
    if (all_up && !driver->is_up && !is_stopping(driver)) {
        AUTO_FREE char *handshakes = join_handshakes(driver);
        answer(handshakes);
        driver->is_up = true;
    }
}

static void order(const struct service *service, enum message_type type, int value)
{
    keeper_socket_send(service->channel, (struct message){.type = type, .value = value});
}

static bool is_needed(const struct driver *driver, size_t index)
{
    for (size_t i = index + 1; i < driver->count; i++)
        if (is_running(&driver->services[i]) && stack_is_after(&driver->stack->file, i, index))
            return true;
    return false;
}

/* A helper is first asked, then signalled, and then killed. */
static void hurry(const struct service *service)
{
    order(service, MESSAGE_HURRY, 0);
    order(service, MESSAGE_HURRY, 0);
}

static void stop_what_can(struct driver *driver)
{
    for (size_t i = 0; i < driver->count; i++) {
        struct service *service = &driver->services[i];
        if (!is_running(service) || service->asked_to_stop || is_needed(driver, i))
            continue;
        service->asked_to_stop = true;
        order(service, MESSAGE_STOP, 0);
        if (driver->requests > 1)
            hurry(service);
    }
}

static void request_stop(struct driver *driver)
{
    if (++driver->requests != 2)
        return;
    for (size_t i = 0; i < driver->count; i++)
        if (driver->services[i].asked_to_stop)
            hurry(&driver->services[i]);
}

static void take_handshake(struct driver *driver, struct service *service, const struct json *value)
{
    struct buf text = {0};
    json_put_value(&(struct json_writer){.out = &text}, NULL, value);
    text_replace(&service->handshake, buf_take(&text));
    bulletin_post(driver->stack, (size_t)(service - driver->services), service->handshake);
    AUTO_FREE char *handshakes = join_handshakes(driver);
    notices_send(driver->stack, NOTICE_HANDSHAKES, handshakes);
}

static void take_event(struct driver *driver, struct service *service)
{
    AUTO_JSON *event = NULL;
    const struct buf *line = &service->line.text;
    json_parse_to_depth(line->data, line->length, EVENT_DEPTH, &event, NULL);
    const char *name = json_text(json_get(event, "event"));
    const char *message = json_text(json_get(event, "message"));
    int64_t status = 0;
    json_integer(json_get(event, "status"), &status);
    if (text_equal(name, "handshake"))
        take_handshake(driver, service, json_get(event, "handshake"));
    else if (text_equal(name, "error") && message)
        conclude_with_error(driver, service, message);
    else if (text_equal(name, "exit") && !service->asked_to_stop)
        fail(driver, service);
    else if (text_equal(name, "released") && message)
        conclude(driver, service, status, message);
}

static void on_channel(struct driver *driver, struct service *service)
{
    int received = channel_receive(service->channel, &service->line);
    if (received > 0 && !service->concluded)
        take_event(driver, service);
    if (received >= 0)
        return;
    fd_close(&service->channel);
    if (!service->concluded)
        conclude_with_error(driver, service, "custody's processes for it were killed");
}

static void on_signals(struct driver *driver)
{
    const struct options *options = driver->stack->run->options;
    struct signalfd_siginfo signal;
    while (signals_read(driver->signals, &signal)) {
        int number = (int)signal.ssi_signo;
        bool is_passed = numbers_contain(&options->passed_signals, number);
        if (number == options->stop_signal || (signals_ask_to_end(number) && !is_passed))
            request_stop(driver);
        else if (is_passed)
            for (size_t i = 0; i < driver->count; i++)
                order(&driver->services[i], MESSAGE_PASS, number);
    }
    for (pid_t pid = 0; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        for (size_t i = 0; i < driver->count; i++)
            if (driver->services[i].front == pid)
                driver->services[i].front = 0;
}

/* Each service has deadlines for its start and its release, and the keeper has one for the driver.
 */
static void turn(struct driver *driver)
{
    struct pollfd fds[STACK_MAX_SERVICES + 2];
    size_t count = driver->count;
    for (size_t i = 0; i < count; i++)
        fds[i] = (struct pollfd){driver->services[i].channel, POLLIN, 0};
    fds[count] = (struct pollfd){driver->signals, POLLIN, 0};
    fds[count + 1] = (struct pollfd){driver->has_input ? STDIN_FILENO : -1, POLLIN, 0};
    poll(fds, count + 2, -1);
    for (size_t i = 0; i < count; i++)
        if (fds[i].revents)
            on_channel(driver, &driver->services[i]);
    if (fds[count].revents)
        on_signals(driver);
    if (fds[count + 1].revents) {
        driver->has_input = false;
        request_stop(driver);
    }
}

static bool any_is_running(const struct driver *driver)
{
    for (size_t i = 0; i < driver->count; i++)
        if (is_running(&driver->services[i]))
            return true;
    return false;
}

static int drive(const struct stack *stack, int signals, int lifeline)
{
    struct driver driver = {.stack = stack,
                            .count = stack->file.count,
                            .signals = signals,
                            .lifeline = lifeline,
                            .has_input = true};
    for (size_t i = 0; i < driver.count; i++)
        driver.services[i] = (struct service){.name = stack->file.services[i].name, .channel = -1};
    for (;;) {
        start_what_can(&driver);
        if (is_stopping(&driver))
            stop_what_can(&driver);
        if (is_stopping(&driver) && !any_is_running(&driver))
            return driver.failed ? EXIT_FAILURE : EXIT_SUCCESS;
        turn(&driver);
    }
}

/* The keeper would stop all services at once when its command exits. So the command is this parent
 * of the driver, which passes signals on and outlasts the services even if the driver is killed. */
static int guard(pid_t driver, int signals, int lifeline)
{
    int status = 0;
    struct signalfd_siginfo signal;
    while (waitpid(driver, &status, WNOHANG) == 0) {
        fd_wait(signals, POLLIN, NEVER);
        while (signals_read(signals, &signal))
            kill(driver, (int)signal.ssi_signo);
    }
    if (WIFSIGNALED(status))
        fd_wait(lifeline, POLLIN, NEVER);
    return shell_status(status);
}

/* With --clear-env, or from another folder, the services would not find the stack's journal. */
static void keep_state_directory(const struct run *run)
{
    AUTO_FREE char *directory = state_directory(NULL);
    if (getenv("CUSTODY_STATE_DIR") || !text_equal(directory, run->journal.directory))
        setenv("CUSTODY_STATE_DIR", run->journal.directory, 1);
}

int stack_driver_main(void *context)
{
    const struct stack *stack = context;
    const struct run *run = stack->run;
    AUTO_NUMBERS kept = {0};
    numbers_add(&kept, run->signals);
    numbers_add(&kept, stack->driver_end);
    for (size_t i = 0; i < run->options->kept_fds.count; i++)
        numbers_add(&kept, run->options->kept_fds.items[i]);
    fd_close_others(kept.items, kept.count, true);
    keep_state_directory(run);
    if (stack->file.has_limits)
        delegation_step_aside(true);

    int lifeline[2];
    pid_t driver = pipe2(lifeline, O_CLOEXEC) < 0 ? -1 : fork();
    if (driver < 0) {
        say(run->secrets, "cannot start the stack's driver: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    close(lifeline[driver != 0]);
    if (driver > 0)
        return guard(driver, run->signals, lifeline[0]);
    setpgid(0, 0);
    return drive(stack, run->signals, lifeline[1]);
}
