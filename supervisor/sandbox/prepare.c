#include "supervisor/sandbox/prepare.h"

#include <errno.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "supervisor/sandbox/copies.h"
#include "supervisor/sandbox/loss.h"
#include "supervisor/sandbox/sandboxing.h"
#include "supervisor/sandbox/session.h"

static int run_shell(struct driver *driver, int link)
{
    struct driver_report *report = &driver->run->shared->driver;
    char *argv[] = {"/bin/sh", "-c", "--", driver->run->options->batch.prepare, NULL};
    struct sandbox_command command = driver->command;
    command.argv = argv;
    command.command_tag++;
    command.leaves_nothing = true;
    struct session session = {.driver = driver, .command = &command, .link = link};
    session_run(&session);
    driver_check_for_loss(driver, &session);
    if (session.status < 0 && session.problem.code == SANDBOX_LOST)
        report->problem = session.problem;
    else if (session.status < 0)
        error_set(&report->problem, session.problem.code, "could not start: %s",
                  session.problem.text);
    else if (session.presence > SANDBOX_SAID_GONE)
        error_set(&report->problem, EBUSY, "may have left something: %s", session.problem.text);
    else
        return session.status;
    report->failed = true;
    return EXIT_USAGE;
}

/* A session takes its streams from descriptors 0, 1 and 2, and closes them. */
static int run_with_output(struct driver *driver, int output)
{
    int saved[STDERR_FILENO + 1];
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        saved[fd] = fd_copy(fd);
    bool is_placed = saved[0] >= 0 && saved[1] >= 0 && saved[2] >= 0 &&
                     dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0;
    int status = is_placed ? copies_attend(driver, run_shell) : EXIT_USAGE;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        dup2(saved[fd], fd);
        fd_close(&saved[fd]);
    }
    return status;
}

bool prepare_sandbox(struct driver *driver)
{
    struct shared_state *shared = driver->run->shared;
    struct driver_report *report = &shared->driver;
    AUTO_CLOSE int output = fd_take(&sandboxing_of(driver->run)->prepare_fd);
    if (output < 0)
        return true;
    usec_t began = clock_now();
    report->is_preparing = true;
    int status = run_with_output(driver, output);
    /* The run's wall time and its --timeout both count from there. */
    shared->began += clock_now() - began;
    if (status != 0 && !report->failed) {
        error_set(&report->problem, ECHILD, "exited with status %d", status);
        report->status = status;
        report->failed = true;
    }
    report->is_preparing = report->failed || shared->life.ending != ENDING_NONE;
    return !report->is_preparing;
}
