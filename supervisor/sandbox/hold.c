#include "supervisor/sandbox/hold.h"

#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/sandbox/inside/link.h"
#include "bridge/sandbox/runner/user.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/quote.h"
#include "helper/process/signals.h"
#include "supervisor/sandbox/forwarding.h"
#include "supervisor/sandbox/loss.h"
#include "supervisor/sandbox/sandboxing.h"
#include "supervisor/sandbox/session.h"
#include "supervisor/sandbox/shell_state.h"
#include "supervisor/sandbox/wire.h"

/* For the commands still running at the end to be killed, and their callers told. */
#define ENDING_TIMEOUT (4 * SECOND)

struct hold {
    struct driver *driver;
    struct numbers sessions;
    struct forwarding forwarding;
    int64_t started;
};

/* A local sandbox's scratch folder is closed to other users, so each gets a folder beside it. If
 * that fails, this process cannot become the user either. */
static char *make_local_scratch(const struct driver *driver, const char *name)
{
    const char *parent = sandboxing_of(driver->run)->folder;
    struct privileges user = {0};
    bool is_known = user_find(&user, name, &(struct error){0}) == 0;
    char *folder = text_format("%s/user-%u", parent, (unsigned)user.user);
    if (is_known && mkdir(folder, 0700) == 0 && lchown(folder, user.user, user.group) == 0)
        chmod(parent, 0711);
    privileges_free(&user);
    return folder;
}

/* To be freed. */
static char *shell_state_file(const struct driver *driver, const char *user)
{
    const struct sandbox *sandbox = &driver->sandbox;
    bool is_other = user && !text_equal(user, sandbox->settings->user);
    AUTO_FREE char *own =
        is_other && sandbox->backend->is_local ? make_local_scratch(driver, user) : NULL;
    struct buf file = {0};
    buf_format(&file, "%s/.custody-shell-%s", own ? own : sandbox->scratch, sandbox->run);
    quote_url(&file, is_other ? user : "");
    return buf_take(&file);
}

/* The end of the sandbox or of the hold must not pass for a failure of the command. */
static void explain_ending(struct driver *driver, struct session *session)
{
    driver_check_for_loss(driver, session);
    if (session->status < 0 && session->problem.code == SANDBOX_LOST) {
        session->presence = driver_look_for_lost(driver);
    } else if (session->was_told_to_end && session->status == 128 + SIGKILL) {
        session->status = -1;
        error_set(&session->problem, SANDBOX_LOST,
                  "run %s stopped holding its sandbox while the command was running",
                  driver->sandbox.run);
    }
}

static void run_request(struct driver *driver, struct wire_request *request, int link,
                        int64_t command_tag)
{
    const struct options *options = driver->run->options;
    AUTO_FREE char *file = request->shell ? shell_state_file(driver, request->user) : NULL;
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
                                      .user = request->user,
                                      .has_terminal = request->tty,
                                      .is_tool = request->is_tool,
                                      .command_tag = command_tag};
    struct session session = {.driver = driver, .command = &command, .link = link};
    session_run(&session);
    explain_ending(driver, &session);
    wire_send_result(link, &(struct wire_result){session.status, session.presence, session.problem,
                                                 session.usage, session.ran_out_of_memory});
}

static void forward_port(struct hold *hold, const struct wire_request *request, int link)
{
    struct wire_result result = {.presence = SANDBOX_GONE};
    int port = forwarding_parse_port(request->argv.items[0], &result.problem);
    if (port > 0)
        port = forwarding_ask(&hold->forwarding, hold->driver, port, &result.problem);
    if (driver_is_lost(hold->driver))
        result.problem = hold->driver->run->shared->driver.problem;
    result.status =
        result.problem.code ? -1 : sandbox_status(0, dprintf(STDOUT_FILENO, "%d\n", port) < 0);
    wire_send_result(link, &result);
}

/* Returns as fork() does. */
static pid_t fork_child(struct hold *hold, struct numbers *children)
{
    hold->started++;
    pid_t child = fork();
    if (child > 0)
        numbers_add(children, child);
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGNAL_END_SESSION);
    close(sandboxing_of(hold->driver->run)->socket);
    forwarding_close(&hold->forwarding);
    /* Its own stdin is the keeper's pipe, until the caller's takes its place. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    /* A hold is often a background job, which ignores these. Its commands must not. */
    for (int number = SIGHUP; number <= SIGQUIT; number++)
        signal(number, SIG_DFL);
    return 0;
}

static int64_t command_tag_of(const struct hold *hold)
{
    return sandbox_first_tag(hold->driver->sandbox.run) + hold->started % SANDBOX_TAGS_PER_RUN;
}

static void accept_request(struct hold *hold)
{
    struct driver *driver = hold->driver;
    struct wire_request request = {0};
    AUTO_CLOSE int link = accept4(sandboxing_of(driver->run)->socket, NULL, NULL, SOCK_CLOEXEC);
    /* So that the child knows of every port that an earlier request was given. */
    forwarding_take_listeners(&hold->forwarding);
    if (link < 0 || fork_child(hold, &hold->sessions) != 0)
        return;
    if (tree_become_subreaper(NULL) < 0 ||
        wire_send_secrets(link, &driver->run->secret_values, &driver->run->guessed_values,
                          driver->run->masks_streams) < 0 ||
        wire_receive_request(link, &request) < 0)
        _exit(EXIT_SUCCESS);
    if (request.forwards)
        forward_port(hold, &request, link);
    else
        run_request(driver, &request, link, command_tag_of(hold));
    _exit(EXIT_SUCCESS);
}

static void accept_connection(struct hold *hold, const struct forwarded_port *port)
{
    AUTO_CLOSE int connection = accept4(port->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0 || fork_child(hold, &hold->forwarding.connections) != 0)
        return;
    forwarding_carry(hold->driver, connection, port->inside, command_tag_of(hold));
    _exit(EXIT_SUCCESS);
}

static void forget(struct numbers *children, pid_t pid)
{
    for (size_t i = 0; i < children->count; i++)
        if (children->items[i] == pid)
            children->items[i] = children->items[--children->count];
}

static void note_exit(void *context, pid_t pid, int status)
{
    (void)status;
    struct hold *hold = context;
    forget(&hold->sessions, pid);
    forget(&hold->forwarding.connections, pid);
}

static void signal_all(const struct numbers *children, int signal)
{
    for (size_t i = 0; i < children->count; i++)
        kill(children->items[i], signal);
}

static bool is_busy(const struct hold *hold)
{
    return hold->sessions.count > 0 || hold->forwarding.connections.count > 0;
}

/* Returns whether it was a request to end. */
static bool take_signal(struct hold *hold)
{
    struct signalfd_siginfo signal = {0};
    if (signals_read(hold->driver->signals, &signal) && signal.ssi_signo == SIGCHLD)
        tree_reap(note_exit, hold);
    int number = (int)signal.ssi_signo;
    if (!driver_passes(hold->driver, number))
        return signals_ask_to_end(number);
    signal_all(&hold->sessions, number);
    return false;
}

static void announce(const struct hold *hold)
{
    const struct sandbox *sandbox = &hold->driver->sandbox;
    AUTO_BUF line = {0};
    struct json_writer writer = {.out = &line};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "run", sandbox->run);
    json_put_text(&writer, "backend", sandbox->backend_name);
    json_put_text(&writer, "sandbox", sandbox->name);
    forwarding_describe(&hold->forwarding, &writer);
    json_end_object(&writer);
    buf_add_byte(&line, '\n');
    fd_write_all(STDOUT_FILENO, line.data, line.length);
}

enum {
    WATCH_STDIN,
    WATCH_SIGNALS,
    WATCH_REQUESTS,
    WATCH_LINK,
    WATCH_HANDOVER,
    WATCH_PORTS
};

/* Returns whether to go on. */
static bool turn(struct hold *hold, usec_t deadline)
{
    const struct driver *driver = hold->driver;
    struct forwarding *forwarding = &hold->forwarding;
    bool has_room = hold->sessions.count < HOLD_MAX_COMMANDS;
    struct pollfd watched[WATCH_PORTS + FORWARDING_MAX_PORTS] = {
        [WATCH_STDIN] = {STDIN_FILENO, POLLIN, 0},
        [WATCH_SIGNALS] = {driver->signals, POLLIN, 0},
        [WATCH_REQUESTS] = {has_room ? sandboxing_of(driver->run)->socket : -1, POLLIN, 0},
        [WATCH_LINK] = {driver->sandbox.link ? driver->sandbox.link->socket : -1, POLLIN, 0},
        [WATCH_HANDOVER] = {forwarding->handover[0], POLLIN, 0},
    };
    size_t ports = forwarding_watch(forwarding, watched + WATCH_PORTS);
    poll(watched, WATCH_PORTS + ports, clock_poll_timeout(deadline));
    if (driver_is_lost(driver) || watched[WATCH_STDIN].revents || take_signal(hold))
        return false;
    if (watched[WATCH_HANDOVER].revents)
        forwarding_take_listeners(forwarding);
    if (watched[WATCH_REQUESTS].revents)
        accept_request(hold);
    for (size_t i = 0; i < ports; i++)
        if (watched[WATCH_PORTS + i].revents)
            accept_connection(hold, &forwarding->ports[i]);
    return true;
}

static void serve_until_asked(struct hold *hold)
{
    const struct run *run = hold->driver->run;
    usec_t idle_deadline = clock_after(run->options->idle);
    while (turn(hold, idle_deadline)) {
        if (is_busy(hold)) {
            idle_deadline = NEVER;
        } else if (idle_deadline == NEVER) {
            idle_deadline = clock_after(run->options->idle);
        } else if (clock_now() >= idle_deadline) {
            run->shared->driver.went_idle = true;
            return;
        }
    }
}

int hold_serve(struct driver *driver)
{
    struct driver_report *report = &driver->run->shared->driver;
    struct hold hold = {.driver = driver};
    report->failed = forwarding_open(&hold.forwarding, driver, &report->problem) < 0;
    if (!report->failed) {
        announce(&hold);
        serve_until_asked(&hold);
    }
    close(sandboxing_of(driver->run)->socket);
    forwarding_close(&hold.forwarding);

    signal_all(&hold.sessions, SIGNAL_END_SESSION);
    signal_all(&hold.forwarding.connections, SIGKILL);
    usec_t deadline = clock_after(ENDING_TIMEOUT + (driver_is_lost(driver) ? REMOVAL_TIMEOUT : 0));
    while (is_busy(&hold) && fd_wait(driver->signals, POLLIN, deadline))
        take_signal(&hold);
    numbers_free(&hold.sessions);
    numbers_free(&hold.forwarding.connections);
    return report->failed ? EXIT_USAGE : EXIT_SUCCESS;
}
