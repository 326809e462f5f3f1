#include "supervisor/sandbox/exec_client.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/socket.h"
#include "helper/process/signals.h"
#include "supervisor/run/phases.h"
#include "supervisor/sandbox/raw_terminal.h"
#include "supervisor/sandbox/sandboxing.h"
#include "supervisor/sandbox/wire.h"

/* The sandbox may still be being made, or have as many commands as it takes. */
#define TURN_TIMEOUT (600 * SECOND)
#define ENDING_TIMEOUT (30 * SECOND)

static int note_loss(struct run *run, const char *id)
{
    error_set(&sandboxing_of(run)->loss, SANDBOX_LOST,
              "run %s no longer holds its sandbox (see custody ps)", id);
    return 0;
}

/* The hold has not said what its secrets are, so any argument may contain one. */
static int note_timeout(struct run *run)
{
    sandboxing_of(run)->has_timed_out = true;
    for (size_t i = 0; i < run->options->arguments.count; i++)
        texts_add(&run->guessed_values, run->options->arguments.items[i]);
    return 0;
}

int exec_client_connect(struct run *run, struct texts *secrets, struct error *error)
{
    const struct options *options = run->options;
    AUTO_FREE char *directory = state_directory(error);
    AUTO_TEXTS all = {0};
    AUTO_JOURNAL held = JOURNAL_CLOSED;
    const char *id = directory && state_list(directory, &all, error) == 0
                         ? run_id_resolve(&all, options->target, error)
                         : NULL;
    if (!id || journal_open(&held, directory, id, error) < 0)
        return directory && error->code == ENOENT && run_id_is_valid(options->target)
                   ? note_loss(run, options->target)
                   : -ENOENT;
    journal_read(&held);
    const struct record *hold = journal_last(&held, "exec_socket");
    const char *path = record_get(hold, "exec_socket");
    if (!path)
        return error_set(error, EINVAL, "run %s holds no sandbox (start one with --hold)", id);
    if (options->command != COMMAND_CP && !texts_contain(&options->given, "timeout"))
        run->timeout = record_number(hold, "exec_timeout", NEVER);

    int link = journal_is_alive(&held) ? socket_connect(path) : -ECONNREFUSED;
    int result = link;
    if (link >= 0)
        result = wire_receive_secrets(link, clock_after(usec_min(options->timeout, TURN_TIMEOUT)),
                                      secrets, &run->guessed_values, &run->masks_streams);
    sandboxing_of(run)->socket = link < 0 ? -1 : link;
    memcpy(sandboxing_of(run)->held, held.run, sizeof held.run);
    if (result == -ETIMEDOUT && options->timeout <= TURN_TIMEOUT)
        return note_timeout(run);
    if (result == -ETIMEDOUT)
        return error_set(error, ETIMEDOUT, "the sandbox of run %s was not ready in time", id);
    if (error_is_shortage(result))
        return error_set(error, -result, "cannot reach run %s: %s", id, strerror(-result));
    return result < 0 ? note_loss(run, id) : 0;
}

int exec_client_prepare(struct run *run, struct error *error)
{
    struct driver_report *report = &run->shared->driver;
    if (sandboxing_of(run)->has_timed_out)
        phases_dispatch(run, EVENT_TIMEOUT);
    if (!sandboxing_of(run)->loss.code)
        return 0;
    report->problem = *error = sandboxing_of(run)->loss;
    report->failed = true;
    return -SANDBOX_LOST;
}

static void take_result(struct driver_report *report, int link, usec_t deadline)
{
    struct wire_result result;
    bool answered = wire_receive_result(link, deadline, &result) == 0;
    report->problem = result.problem;
    report->presence = result.presence;
    report->usage = result.usage;
    report->ran_out_of_memory = result.ran_out_of_memory;
    report->failed = answered && result.status < 0;
    report->status = result.status < 0 ? EXIT_USAGE : result.status;
    report->finished = true;
}

int exec_client_init(const struct run *run)
{
    fd_close_others(&sandboxing_of(run)->socket, 1, true);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return fd_reserve_standard() < 0 ? -1 : signals_capture(NULL);
}

int exec_client_ask(const struct run *run, const struct wire_request *request, int signals)
{
    struct driver_report *report = &run->shared->driver;
    int link = sandboxing_of(run)->socket;
    report->asked = true;
    if (signals < 0 || wire_send_request(link, request) < 0)
        shutdown(link, SHUT_WR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);

    struct pollfd watched[] = {{link, POLLIN, 0}, {signals, POLLIN, 0}};
    while (!watched[0].revents) {
        struct signalfd_siginfo signal;
        poll(watched, COUNT_OF(watched), -1);
        if (signals_read(signals, &signal) &&
            (signals_concern_command((int)signal.ssi_signo) || signal.ssi_signo == SIGWINCH))
            send(link, &(unsigned char){(unsigned char)signal.ssi_signo}, 1, MSG_NOSIGNAL);
    }
    take_result(report, link, clock_after(ENDING_TIMEOUT));
    return report->status;
}

int exec_client_main(void *context)
{
    const struct run *run = context;
    const struct options *options = run->options;
    int signals = exec_client_init(run);
    struct wire_request request = {.argv = options->arguments,
                                   .directory = options->directory,
                                   .shell = options->shell,
                                   .forwards = options->command == COMMAND_FORWARD,
                                   .tty = options->tty,
                                   .user = options->user};
    for (size_t i = 0; i < options->settings.count; i++)
        environment_apply(&request.settings, options->settings.items[i]);
    struct raw_terminal terminal = RAW_TERMINAL_UNUSED;
    if (options->tty)
        raw_terminal_begin(&terminal, &request.settings);
    int status = exec_client_ask(run, &request, signals);
    raw_terminal_end(&terminal);
    return status;
}

void exec_client_finish(struct run *run, struct outcome *outcome)
{
    struct driver_report *report = &run->shared->driver;
    shutdown(sandboxing_of(run)->socket, SHUT_WR);
    if (!report->asked)
        return;
    if (!report->finished)
        take_result(report, sandboxing_of(run)->socket, clock_after(ENDING_TIMEOUT));
    texts_add(&outcome->scope, "sandbox_command");
    outcome->attested = report->presence == SANDBOX_SAID_GONE;
    if (report->presence <= SANDBOX_SAID_GONE)
        return;
    struct resource *resource =
        resources_add(&outcome->resources,
                      report->presence == SANDBOX_THERE ? RESOURCE_REMAINING : RESOURCE_UNKNOWN,
                      "exec", NULL, NULL);
    resource->detail = text_copy(report->problem.text);
    resource->remedy = driver_has_lost_sandbox(report)
                           ? text_copy("custody sweep")
                           : text_format("custody stop %s", sandboxing_of(run)->held);
    resource->permanent = true;
}
