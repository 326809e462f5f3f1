#include "supervisor/sandbox/copies.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "supervisor/run/streams.h"
#include "supervisor/sandbox/copy.h"
#include "supervisor/sandbox/loss.h"
#include "supervisor/sandbox/outputs.h"
#include "supervisor/sandbox/session.h"

static const char *const placeholders[] = {"CUSTODY_RUN", "CUSTODY_TRIAL", "CUSTODY_REPEAT"};

/* The local path is the one that may have colons. */
static const char *find_separator(const char *value, bool is_outward)
{
    return is_outward ? strchr(value, ':') : strrchr(value, ':');
}

static int check_values(const struct texts *values, bool is_outward, struct error *error)
{
    for (size_t i = 0; i < values->count; i++) {
        const char *value = values->items[i];
        const char *colon = find_separator(value, is_outward);
        if (!colon || colon == value || !colon[1])
            return error_set(error, EINVAL, "--copy-%s needs SRC:DEST, not %s",
                             is_outward ? "out" : "in", value);
        if (is_outward ? text_equal(colon + 1, COPY_STREAM)
                       : text_after(value, COPY_STREAM ":") != NULL)
            return error_set(error, EINVAL, "only custody cp takes - (a file of that name is ./-)");
    }
    return 0;
}

int copies_check_options(const struct options *options, struct error *error)
{
    int result = check_values(&options->copies_in, false, error);
    return result < 0 ? result : check_values(&options->copies_out, true, error);
}

static char *fill_in(const char *path, const struct texts *environment)
{
    struct buf filled = {0};
    while (*path) {
        const char *start = path;
        for (size_t i = 0; i < COUNT_OF(placeholders) && path == start; i++) {
            const char *value = environment_get(environment, placeholders[i]);
            AUTO_FREE char *word = TEXT_JOIN("{", placeholders[i], "}");
            if (value && text_after(path, word)) {
                buf_add_text(&filled, value);
                path += strlen(word);
            }
        }
        if (path == start)
            buf_add_byte(&filled, *path++);
    }
    return buf_take(&filled);
}

/* The tags are taken from the top of the run's, and a hold takes its own from the bottom. */
static int run_tool(void *context, char **argv, const char *directory, struct error *error)
{
    struct driver *driver = context;
    struct sandbox_command command = {
        .argv = argv,
        .environment = &driver->environment,
        .directory = directory ? directory : driver->command.directory,
        .is_tool = true,
        .command_tag = driver->command.command_tag + SANDBOX_TAGS_PER_RUN - driver->copies_begun};
    struct session session = {.driver = driver, .command = &command, .link = -1};
    if (tree_become_subreaper(error) < 0)
        return -EIO;
    session_run(&session);
    driver_check_for_loss(driver, &session);
    *error = session.problem;
    return session.status >= 0 ? session.status : error->code ? -error->code : -EIO;
}

static struct copy new_copy(struct driver *driver, int interrupt)
{
    struct copy copy = COPY_NONE;
    copy.run_tool = run_tool;
    copy.context = driver;
    copy.progress_fd = driver->sandbox.progress_fd;
    copy.interrupt = interrupt;
    return copy;
}

static int open_copy(struct driver *driver, const char *value, struct copy *copy,
                     struct error *error)
{
    const char *colon = find_separator(value, copy->is_outward);
    AUTO_FREE char *source = text_copy_bytes(value, (size_t)(colon - value));
    copy->here = fill_in(copy->is_outward ? colon + 1 : source, &driver->environment);
    copy->there = text_copy(copy->is_outward ? source : colon + 1);
    return copy_open(copy, error);
}

int copies_in(struct driver *driver, struct error *error)
{
    const struct options *options = driver->run->options;
    for (size_t i = 0; i < options->copies_in.count; i++) {
        AUTO_COPY copy = new_copy(driver, driver->sandbox.interrupt);
        driver->copies_begun++;
        if (open_copy(driver, options->copies_in.items[i], &copy, error) < 0 ||
            copy_run(&copy, error) < 0)
            return error_set(error, error->code, "--copy-in: %s", error->text);
    }
    if (sandbox_outputs_are_wanted(options)) {
        AUTO_COPY copy = new_copy(driver, driver->sandbox.interrupt);
        if (sandbox_outputs_in(driver, &copy, error) < 0)
            return -error->code;
    }
    driver->run->shared->driver.owes_copies = options->copies_out.count > 0 || driver->outputs;
    return 0;
}

static int await_child(struct driver *driver, pid_t child, int *link)
{
    usec_t deadline = NEVER;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        struct signalfd_siginfo signal = {0};
        if (!fd_wait(driver->signals, POLLIN, *link < 0 ? NEVER : deadline))
            fd_close(link);
        if (!signals_read(driver->signals, &signal) || signal.ssi_signo == SIGCHLD)
            continue;
        int number = (int)signal.ssi_signo;
        kill(child, number);
        if (signals_ask_to_end(number) && !driver_passes(driver, number))
            deadline = usec_min(deadline, clock_after(driver->run->options->grace));
    }
    return shell_status(status);
}

int copies_attend(struct driver *driver, int (*run_command)(struct driver *driver, int link))
{
    struct driver_report *report = &driver->run->shared->driver;
    int ends[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    AUTO_CLOSE int link = ends[0];
    AUTO_CLOSE int other_end = ends[1];
    if (child < 0) {
        error_from_errno(&report->problem, "cannot start a process");
        report->failed = true;
        return EXIT_USAGE;
    }
    if (child == 0) {
        fd_close(&link);
        setsid();
        tree_become_subreaper(NULL);
        _exit(run_command(driver, other_end));
    }
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);
    return await_child(driver, child, &link);
}

/* What ended the command does not count, and nor does TERM, which a timeout sends. */
static int watch_for_interrupt(void)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    signals_consume(SIGINT);
    return signalfd(-1, &interrupt, SFD_CLOEXEC);
}

/* All are opened first, so that a link which one of them makes cannot lead a later one away. */
static int run_all_out(struct driver *driver, usec_t deadline, int interrupt, struct error *first)
{
    const struct texts *values = &driver->run->options->copies_out;
    AUTO_FREE struct copy *copies = memory_resize(NULL, values->count, sizeof *copies);
    int result = 0;
    for (size_t i = 0; i < values->count; i++) {
        copies[i] = new_copy(driver, interrupt);
        copies[i].is_outward = true;
        copies[i].deadline = deadline;
        if (open_copy(driver, values->items[i], &copies[i], first) < 0)
            result = -first->code;
    }
    for (size_t i = 0; i < values->count; i++) {
        struct error error;
        driver->copies_begun++;
        if (copies[i].destination.folder >= 0 && copy_run(&copies[i], &error) < 0 && result == 0) {
            *first = error;
            result = -error.code;
        }
        copy_free(&copies[i]);
    }
    return result;
}

static void run_owed_copies(struct driver *driver)
{
    struct driver_report *report = &driver->run->shared->driver;
    usec_t deadline = clock_after(COPY_OUT_TIMEOUT);
    AUTO_CLOSE int interrupt = watch_for_interrupt();
    struct error error;
    if (run_all_out(driver, deadline, interrupt, &error) < 0)
        error_set(&report->copy_problem, error.code, "--copy-out: %s", error.text);
    if (driver->outputs && !report->failed) {
        AUTO_COPY copy = new_copy(driver, interrupt);
        copy.deadline = deadline;
        driver->copies_begun++;
        sandbox_outputs_out(driver, &copy);
    }
}

void copies_out(struct driver *driver)
{
    struct driver_report *report = &driver->run->shared->driver;
    if (report->owes_copies && !report->failed)
        run_owed_copies(driver);
    report->owes_copies = false;
}

static bool would_succeed(const struct run *run)
{
    const struct shared_state *shared = run->shared;
    if (shared->life.ending == ENDING_TIMEOUT || shared->life.ending == ENDING_LIMIT)
        return false;
    return run->options->hold ? shared->exec_command.status == 0
                              : shared->driver.finished && shared->driver.status == 0;
}

void copies_conclude(struct run *run)
{
    struct shared_state *shared = run->shared;
    struct error *problem = &shared->driver.copy_problem;
    if (shared->driver.owes_copies)
        error_set(problem, EINTR, "%s: the run was ended before the copy was complete",
                  run->options->copies_out.count > 0 ? "--copy-out" : "its metrics and artifacts");
    if (!problem->code || shared->start_failure)
        return;
    if (would_succeed(run)) {
        shared->start_failure = EXIT_USAGE;
        run->start_error = *problem;
    } else {
        streams_say(run, "%s", problem->text);
    }
}
