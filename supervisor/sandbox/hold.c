#include "supervisor/sandbox/hold.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "supervisor/sandbox/sandboxing.h"
#include "supervisor/sandbox/session.h"
#include "supervisor/sandbox/shell_state.h"
#include "supervisor/sandbox/wire.h"

/* For the commands still running at the end to be killed, and their callers told. */
#define ENDING_TIMEOUT (4 * SECOND)

struct hold {
    struct driver *driver;
    struct numbers sessions;
    int64_t started;
};

static void run_request(struct driver *driver, struct wire_request *request, int link,
                        int64_t command_tag)
{
    const struct options *options = driver->run->options;
    AUTO_FREE char *file =
        text_format("%s/.custody-shell-%s", driver->sandbox.scratch, driver->sandbox.run);
    for (size_t i = 0; i < request->settings.count; i++)
        environment_apply(&driver->environment, request->settings.items[i]);
    if (request->shell)
        shell_state_wrap(&(struct shell_state){file, &request->settings, request->directory},
                         &request->argv);

    const char *base = options->directory;
    AUTO_FREE char *directory = base && request->directory && request->directory[0] != '/'
                                    ? text_format("%s/%s", base, request->directory)
                                    : text_copy(request->directory ? request->directory : base);
    struct sandbox_command command = {.argv = request->argv.items,
                                      .environment = &driver->environment,
                                      .directory = directory,
                                      .command_tag = command_tag};
    struct session session = {.driver = driver, .command = &command, .link = link};
    session_run(&session);
    wire_send_result(link,
                     &(struct wire_result){session.status, session.presence, session.problem});
}

static _Noreturn void serve_one(struct driver *driver, int link, int64_t command_tag)
{
    struct wire_request request = {0};
    prctl(PR_SET_PDEATHSIG, SIGNAL_END_SESSION);
    close(sandboxing_of(driver->run)->socket);
    /* Its own stdin is the keeper's pipe, until the caller's takes its place. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    /* A hold is often a background job, which ignores these. Its commands must not. */
    for (int number = SIGHUP; number <= SIGQUIT; number++)
        signal(number, SIG_DFL);
    if (tree_become_subreaper(NULL) == 0 &&
        wire_send_secrets(link, &driver->run->secret_values, &driver->run->guessed_values,
                          driver->run->masks_streams) == 0 &&
        wire_receive_request(link, &request) == 0)
        run_request(driver, &request, link, command_tag);
    _exit(EXIT_SUCCESS);
}

static void accept_one(struct hold *hold)
{
    struct driver *driver = hold->driver;
    AUTO_CLOSE int link = accept4(sandboxing_of(driver->run)->socket, NULL, NULL, SOCK_CLOEXEC);
    int64_t command_tag =
        sandbox_first_tag(driver->sandbox.run) + ++hold->started % SANDBOX_TAGS_PER_RUN;
    pid_t child = link < 0 ? -1 : fork();
    if (child == 0)
        serve_one(driver, link, command_tag);
    if (child > 0)
        numbers_add(&hold->sessions, child);
}

static void note_exit(void *context, pid_t pid, int status)
{
    (void)status;
    struct numbers *sessions = context;
    for (size_t i = 0; i < sessions->count; i++)
        if (sessions->items[i] == pid)
            sessions->items[i] = sessions->items[--sessions->count];
}

/* Returns whether it was a request to end. */
static bool take_signal(struct hold *hold)
{
    struct signalfd_siginfo signal = {0};
    if (signals_read(hold->driver->signals, &signal) && signal.ssi_signo == SIGCHLD)
        tree_reap(note_exit, &hold->sessions);
    int number = (int)signal.ssi_signo;
    if (!driver_passes(hold->driver, number))
        return signals_ask_to_end(number);
    for (size_t i = 0; i < hold->sessions.count; i++)
        kill(hold->sessions.items[i], number);
    return false;
}

static void announce(const struct sandbox *sandbox)
{
    AUTO_BUF line = {0};
    struct json_writer writer = {.out = &line};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "run", sandbox->run);
    json_put_text(&writer, "backend", sandbox->backend_name);
    json_put_text(&writer, "sandbox", sandbox->name);
    json_end_object(&writer);
    buf_add_byte(&line, '\n');
    fd_write_all(STDOUT_FILENO, line.data, line.length);
}

static void serve_until_asked(struct hold *hold)
{
    const struct run *run = hold->driver->run;
    usec_t idle_deadline = NEVER;
    for (;;) {
        if (hold->sessions.count > 0)
            idle_deadline = NEVER;
        else if (idle_deadline == NEVER)
            idle_deadline = clock_after(run->options->idle);
        bool has_room = hold->sessions.count < HOLD_MAX_COMMANDS;
        struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0},
                                   {hold->driver->signals, POLLIN, 0},
                                   {has_room ? sandboxing_of(run)->socket : -1, POLLIN, 0}};
        poll(watched, COUNT_OF(watched), clock_poll_timeout(idle_deadline));
        if (watched[0].revents || take_signal(hold))
            return;
        if (watched[2].revents) {
            accept_one(hold);
        } else if (clock_now() >= idle_deadline) {
            run->shared->driver.went_idle = true;
            return;
        }
    }
}

int hold_serve(struct driver *driver)
{
    struct hold hold = {.driver = driver};
    announce(&driver->sandbox);
    serve_until_asked(&hold);
    close(sandboxing_of(driver->run)->socket);

    for (size_t i = 0; i < hold.sessions.count; i++)
        kill(hold.sessions.items[i], SIGNAL_END_SESSION);
    usec_t deadline = clock_after(ENDING_TIMEOUT);
    while (hold.sessions.count > 0 && fd_wait(driver->signals, POLLIN, deadline))
        take_signal(&hold);
    numbers_free(&hold.sessions);
    return EXIT_SUCCESS;
}
