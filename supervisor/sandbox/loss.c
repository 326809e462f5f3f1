#include "supervisor/sandbox/loss.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bridge/sandbox/command.h"
#include "bridge/sandbox/inside/link.h"
#include "helper/base/fd.h"
#include "helper/process/child_call.h"
#include "supervisor/sandbox/sandboxing.h"

#define REMOVAL_INTERVAL (250 * MILLISECOND)

/* Returns whether the sandbox was killed for lack of memory. */
static bool explain_loss(const struct driver *driver, struct error *why)
{
    const struct sandbox *sandbox = &driver->sandbox;
    return !driver->run->shared->driver.failed && sandbox->backend->explain_loss &&
           sandbox->backend->explain_loss(sandbox, why);
}

static void report_loss(const struct driver *driver, const struct error *why)
{
    struct driver_report *report = &driver->run->shared->driver;
    if (report->failed)
        return;
    report->problem = *why;
    atomic_thread_fence(memory_order_release);
    report->failed = true;
}

bool driver_is_lost(const struct driver *driver)
{
    struct error why;
    if (link_is_lost(driver->sandbox.link, &why)) {
        explain_loss(driver, &why);
        report_loss(driver, &why);
    }
    return driver_has_lost_sandbox(&driver->run->shared->driver);
}

static bool is_gone(struct sandbox *sandbox)
{
    return sandbox->backend->look(sandbox, &(struct error){0}) <= SANDBOX_SAID_GONE;
}

static bool runs_a_command(struct sandbox *sandbox, int64_t command_tag, usec_t deadline)
{
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    struct error error;
    pid_t child = child_call_fork(&call, &error);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        struct sandbox_command like = {.environment = &(struct texts){0},
                                       .command_tag = command_tag};
        child_call_reply(&call, sandbox_probe(sandbox, &like, &error) == 0, NULL);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        return false;
    bool has_run = fd_wait(call.fd, POLLIN, deadline) && child_call_result(&call, 0, &error);
    child_call_kill(&call, clock_after(SECOND));
    return has_run;
}

/* Waits only for a sandbox that can be seen. */
static enum sandbox_presence await_removal(struct sandbox *sandbox, usec_t deadline)
{
    for (;;) {
        struct error why = {0};
        enum sandbox_presence presence = sandbox->backend->look(sandbox, &why);
        if (presence == SANDBOX_THERE && why.code == ENOTEMPTY)
            return SANDBOX_GONE;
        if (presence != SANDBOX_THERE || clock_now() >= deadline)
            return presence;
        clock_pause(REMOVAL_INTERVAL);
    }
}

enum sandbox_presence driver_look_for_lost(struct driver *driver)
{
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    struct error error;
    usec_t deadline = clock_after(REMOVAL_TIMEOUT);
    pid_t child = child_call_fork(&call, &error);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        child_call_reply(&call, (int)await_removal(&driver->sandbox, deadline), NULL);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        return SANDBOX_UNKNOWN;
    int found = fd_wait(call.fd, POLLIN, deadline)
                    ? child_call_result(&call, SANDBOX_UNKNOWN, &error)
                    : SANDBOX_UNKNOWN;
    child_call_kill(&call, clock_after(SECOND));
    return found == SANDBOX_GONE || found == SANDBOX_SAID_GONE ? (enum sandbox_presence)found
                                                               : SANDBOX_UNKNOWN;
}

/* A sandbox that is being removed kills its commands some time before the backend stops finding
 * it. It runs no new ones meanwhile. */
static bool is_going(struct sandbox *sandbox, int64_t command_tag)
{
    usec_t deadline = clock_after(REMOVAL_TIMEOUT);
    if (runs_a_command(sandbox, command_tag, deadline))
        return false;
    while (!is_gone(sandbox)) {
        if (clock_now() >= deadline)
            return false;
        poll(NULL, 0, clock_poll_timeout(clock_after(REMOVAL_INTERVAL)));
    }
    return true;
}

/* Without a link, a loss shows only as a command that was killed or could not be run. */
static bool is_found_gone(struct sandbox *sandbox, const struct session *session)
{
    bool was_killed = session->status == 128 + SIGKILL;
    if ((session->status >= 0 && !was_killed) || session->cut_short || sandbox_has_runners(sandbox))
        return false;
    return is_gone(sandbox) ||
           (was_killed && !session->lost && is_going(sandbox, session->command->command_tag));
}

void driver_check_for_loss(struct driver *driver, struct session *session)
{
    struct error why;
    if (session->status < 0 && session->problem.code == SANDBOX_LOST) {
        /* The only command of a sandbox is what used its memory up. */
        if (explain_loss(driver, &session->problem) && driver->sandbox.only_command &&
            driver->sandbox.settings->memory) {
            session->status = 128 + SIGKILL;
            session->ran_out_of_memory = true;
            return;
        }
        report_loss(driver, &session->problem);
    } else if (is_found_gone(&driver->sandbox, session)) {
        error_set(&why, SANDBOX_LOST, "the sandbox %s has ended", driver->sandbox.name);
        if (session->status < 0)
            error_set(&why, SANDBOX_LOST, "%s: %s", why.text, session->problem.text);
        report_loss(driver, &why);
    }
    if ((session->status < 0 || session->status == 128 + SIGKILL) && driver_is_lost(driver)) {
        session->status = -1;
        session->problem = driver->run->shared->driver.problem;
    }
}
