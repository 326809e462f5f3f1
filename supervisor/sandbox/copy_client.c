#include "supervisor/sandbox/copy_client.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "supervisor/sandbox/copy.h"
#include "supervisor/sandbox/exec_client.h"

struct client {
    const struct run *run;
    int signals;
};

/* The path in RUN:PATH; NULL for a local path, which has a slash or a dot before any colon. */
static const char *path_inside(const char *operand)
{
    size_t length = strcspn(operand, ":/.");
    return length > 0 && operand[length] == ':' ? operand + length + 1 : NULL;
}

int copy_client_complete_options(struct options *options, struct error *error)
{
    char **operands = options->arguments.items;
    if (options->arguments.count != 2 || !path_inside(operands[0]) == !path_inside(operands[1]))
        return error_set(error, EINVAL,
                         "cp takes SRC RUN:DEST or RUN:SRC DEST (begin a local path with ./ if it "
                         "has a colon)");
    const char *remote = operands[path_inside(operands[0]) ? 0 : 1];
    if (!operands[0][0] || !operands[1][0] || !path_inside(remote)[0])
        return error_set(error, EINVAL, "cp cannot take an empty path (. is the directory)");
    options->target = text_copy_bytes(remote, strcspn(remote, ":"));
    return 0;
}

static int watch_for_ending(void)
{
    sigset_t ending;
    sigemptyset(&ending);
    for (int signal = SIGHUP; signal <= SIGTERM; signal++)
        if (signals_ask_to_end(signal))
            sigaddset(&ending, signal);
    return signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
}

static int ask_hold(void *context, char **argv, const char *directory, struct error *error)
{
    const struct client *client = context;
    const struct driver_report *report = &client->run->shared->driver;
    AUTO_FREE char *where = text_copy(directory);
    struct wire_request request = {
        .directory = where, .user = client->run->options->user, .is_tool = true};
    for (; *argv; argv++)
        texts_add(&request.argv, *argv);
    int status = exec_client_ask(client->run, &request, client->signals);
    texts_free(&request.argv);
    if (!report->failed && status != EXIT_USAGE)
        return status;
    *error = report->problem;
    return error->text[0] ? -error->code : status;
}

int copy_client_main(void *context)
{
    const struct run *run = context;
    struct driver_report *report = &run->shared->driver;
    char **operands = run->options->arguments.items;
    struct client client = {run, exec_client_init(run)};
    AUTO_CLOSE int interrupt = watch_for_ending();
    AUTO_COPY copy = COPY_NONE;
    copy.is_outward = path_inside(operands[0]);
    copy.here = text_copy(operands[copy.is_outward ? 1 : 0]);
    copy.there = text_copy(path_inside(operands[copy.is_outward ? 0 : 1]));
    copy.run_tool = ask_hold;
    copy.context = &client;
    copy.progress_fd = run->options->quiet ? -1 : STDERR_FILENO;
    copy.interrupt = interrupt;

    struct error error;
    if (copy_open(&copy, &error) == 0 && copy_run(&copy, &error) == 0)
        return EXIT_SUCCESS;
    struct signalfd_siginfo signal;
    if (signals_read(interrupt, &signal))
        return report->status = 128 + (int)signal.ssi_signo;
    if (!driver_has_lost_sandbox(report))
        report->problem = error;
    report->failed = true;
    return report->status = EXIT_USAGE;
}
