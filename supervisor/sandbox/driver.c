#include "supervisor/sandbox/driver.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "bridge/docker/discover.h"
#include "bridge/sandbox/command.h"
#include "bridge/sandbox/docker/docker.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/process/signals.h"
#include "supervisor/sandbox/copies.h"
#include "supervisor/sandbox/hold.h"
#include "supervisor/sandbox/loss.h"
#include "supervisor/sandbox/prepare.h"
#include "supervisor/sandbox/raw_terminal.h"
#include "supervisor/sandbox/renewal.h"
#include "supervisor/sandbox/sandboxing.h"
#include "supervisor/sandbox/session.h"
#include "teardown/kinds/docker/relayed.h"
#include "teardown/kinds/kept.h"
#include "teardown/kinds/sandbox.h"

static int record_own(struct sandbox *sandbox, struct error *error)
{
    return sandbox_record(sandbox->context, sandbox, error);
}

/* The keeper ends a run with TERM, and a hold its sessions, whichever signals are passed. */
bool driver_passes(const struct driver *driver, int signal)
{
    const struct run *run = driver->run;
    if ((signal == SIGTERM && run->shared->life.ending != ENDING_NONE) ||
        (signal == SIGNAL_END_SESSION && run->options->hold))
        return false;
    return numbers_contain(&run->options->passed_signals, signal);
}

static uint64_t ending_signals(const struct options *options)
{
    uint64_t endings = 0;
    for (int signal = SIGHUP; signal <= SIGTERM; signal++)
        if (signals_ask_to_end(signal) && !numbers_contain(&options->passed_signals, signal))
            endings |= 1ULL << signal;
    return options->stop_signal < 64 ? endings | 1ULL << options->stop_signal : endings;
}

/* Never read, so it stays readable, and the signal stays pending for whoever acts on it. */
static int watch_for_ending(const struct driver *driver)
{
    sigset_t ending;
    sigemptyset(&ending);
    for (int signal = SIGHUP; signal <= SIGTERM; signal++)
        if (signal == SIGTERM || (signals_ask_to_end(signal) && !driver_passes(driver, signal)))
            sigaddset(&ending, signal);
    return signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Only `local` needs no journal, and under --user it could not open it. */
static int init_child(struct driver *driver, struct error *error)
{
    const struct run *run = driver->run;
    const struct options *options = run->options;
    if (!options->backend->is_local || options->hold) {
        AUTO_NUMBERS kept = {0};
        numbers_add(&kept, sandboxing_of(run)->socket);
        numbers_add(&kept, sandboxing_of(run)->progress_fd);
        numbers_add(&kept, sandboxing_of(run)->prepare_fd);
        const struct detached_shell *detached_shell = &sandboxing_of(run)->detached_shell;
        if (detached_shell->coprocess.reaper_pid) {
            numbers_add(&kept, detached_shell->coprocess.line);
            numbers_add(&kept, detached_shell->ends.stream);
            numbers_add(&kept, detached_shell->ends.stderr_fd);
        }
        for (size_t i = 0; i < options->kept_fds.count; i++)
            numbers_add(&kept, options->kept_fds.items[i]);
        fd_close_others(kept.items, kept.count, true);
        if (fd_reserve_standard() < 0 || tree_become_subreaper(error) < 0)
            return error_from_errno(error, "cannot set the sandbox's driver up");
        if (!options->hold)
            prctl(PR_SET_PDEATHSIG, SIGTERM);
    }
    driver->signals = signals_capture(error);
    for (size_t i = 0; i < options->passed_signals.count && driver->signals >= 0; i++)
        signals_capture_also(driver->signals, options->passed_signals.items[i]);
    if (driver->signals < 0 || (options->backend->is_local && !options->persist))
        return driver->signals;
    int result = journal_open(&driver->journal, run->journal.directory, run->journal.run, error);
    if (result == 0)
        journal_read(&driver->journal);
    driver->journal.secrets = run->secrets;
    return result;
}

static char *describe_shape(const struct options *options)
{
    const struct sandbox_settings *settings = &options->sandbox;
    AUTO_FREE char *here = settings->mount_cwd ? path_absolute(".") : NULL;
    const char *parts[] = {settings->image, settings->network, here, options->persist};
    AUTO_TEXTS mounts = {0};
    for (size_t i = 0; i < settings->volumes.count; i++) {
        const char *volume = settings->volumes.items[i];
        texts_adopt(&mounts, volume[0] == '.' ? path_absolute(volume) : text_copy(volume));
    }
    texts_sort(&mounts);
    struct buf shape = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buf_format(&shape, "%s\n", parts[i] ? parts[i] : "");
    for (size_t i = 0; i < mounts.count; i++)
        buf_format(&shape, "%s\n", mounts.items[i]);
    return buf_take(&shape);
}

/* An outer run's relay will be gone by the time of a sweep. */
static const struct docker_endpoint *find_real_engine(const struct driver *driver)
{
    static struct docker_ledger ledger;
    if (driver->run->options->backend != &docker_backend ||
        docker_discover(&ledger.endpoint, &(struct error){0}) < 0)
        return NULL;
    docker_relayed_find_real_engine(&ledger, &driver->journal);
    return ledger.unusable ? NULL : &ledger.endpoint;
}

static int create(struct driver *driver, struct error *error)
{
    const struct run *run = driver->run;
    const struct options *options = run->options;
    struct sandbox *sandbox = &driver->sandbox;
    *sandbox = (struct sandbox){
        .backend = options->backend,
        .backend_name = options->backend_name,
        .run = run->journal.run,
        .secrets = run->secrets,
        .settings = &options->sandbox,
        .only_command = options->hold || copies_are_wanted(options) || options->batch.prepare
                            ? NULL
                            : &driver->command,
        .folder = sandboxing_of(run)->folder
                      ? text_format("%s/" WORK_FOLDER, sandboxing_of(run)->folder)
                      : NULL,
        .state_folder = run->journal.directory,
        .detached_shell = &sandboxing_of(run)->detached_shell,
        .engine = find_real_engine(driver),
        .progress_fd = sandboxing_of(run)->progress_fd,
        .interrupt = watch_for_ending(driver),
        .record = record_own,
        .context = &driver->journal,
    };
    if (options->persist) {
        driver->files = *sandbox;
        driver->files.role = SANDBOX_FILES;
        driver->files.folder = run->journal.directory;
        sandbox->files = &driver->files;
        if (kept_obtain(&(struct kept){&driver->journal, options->persist, ""}, &driver->files,
                        error) < 0)
            return -EIO;
    }
    sandbox->name = text_format("custody-%s", run->journal.run);
    if (!options->reuse)
        return options->backend->create(sandbox, error);
    AUTO_FREE char *shape = describe_shape(options);
    sandbox->role = SANDBOX_SHARED;
    return kept_obtain(&(struct kept){&driver->journal, options->reuse, shape}, sandbox, error);
}

static int run_command(struct driver *driver, int link)
{
    const struct options *options = driver->run->options;
    struct driver_report *report = &driver->run->shared->driver;
    struct session session = {.driver = driver, .command = &driver->command, .link = link};
    struct raw_terminal terminal = RAW_TERMINAL_UNUSED;
    if (options->tty)
        raw_terminal_begin(&terminal, &driver->environment);
    usec_t began = clock_now();
    if (options->backend->is_local && !options->tty && link < 0)
        session.status =
            options->backend->exec(&driver->sandbox, &driver->command, &session.problem);
    else
        session_run(&session);
    report->wall = session.usage.wall > 0 ? session.usage.wall : clock_now() - began;
    raw_terminal_end(&terminal);
    driver_check_for_loss(driver, &session);
    if (session.status < 0) {
        report->problem = session.problem;
        report->failed = true;
        return EXIT_USAGE;
    }
    report->status = session.status;
    report->finished = true;
    report->ran_out_of_memory = session.ran_out_of_memory;
    report->usage = session.usage;
    return session.status;
}

/* Destroyed from here, since what the backend has running on this machine is part of the tree. */
static void tidy_up(struct driver *driver)
{
    struct sandbox *sandbox = &driver->sandbox;
    struct error ignored;
    if (sandbox->backend && sandbox->backend->is_local)
        return;
    fd_close(&sandbox->interrupt);
    if (sandbox->role == SANDBOX_OWN && sandbox->handle.count > 0)
        sandbox->backend->destroy(sandbox, &ignored);
    tree_clear(driver->signals);
}

static bool wants_tmpdir_inside(const struct driver *driver)
{
    const struct options *options = driver->run->options;
    return options->tmpdir && !options->backend->is_local &&
           !environment_get(&options->settings, "TMPDIR");
}

int driver_main(void *context)
{
    const struct run *run = context;
    const struct options *options = run->options;
    struct driver_report *report = &run->shared->driver;
    struct driver driver = {.run = run, .journal = JOURNAL_CLOSED, .sandbox.interrupt = -1};
    for (size_t i = 0; i < options->settings.count; i++)
        environment_apply(&driver.environment, options->settings.items[i]);
    environment_set(&driver.environment, "CUSTODY_RUN", run->journal.run);
    if (wants_tmpdir_inside(&driver))
        environment_set(&driver.environment, "TMPDIR", "/tmp");
    driver.command = (struct sandbox_command){
        .argv = options->arguments.items,
        .environment = &driver.environment,
        .directory = options->directory,
        .has_terminal = options->tty,
        .command_tag = sandbox_first_tag(run->journal.run),
        .linger = options->reuse ? 0 : options->linger, /* a shared sandbox cuts nothing off */
        .endings = ending_signals(options),
    };

    struct error error;
    int status = EXIT_USAGE;
    bool is_up = init_child(&driver, &error) >= 0 && create(&driver, &error) == 0 &&
                 renewal_start(&driver.sandbox, &error) == 0 && copies_in(&driver, &error) == 0;
    bool interrupted =
        driver.sandbox.interrupt >= 0 && fd_wait(driver.sandbox.interrupt, POLLIN, 0);
    if (!report->owes_copies)
        fd_close(&driver.sandbox.progress_fd);
    if (interrupted) {
        status = 128 + (run->shared->signal ? run->shared->signal : SIGTERM);
        report->status = status;
        report->finished = true;
    } else if (!is_up) {
        /* What never came up was not lost. */
        if (error.code == SANDBOX_LOST && driver.copies_begun == 0)
            error.code = EIO;
        report->problem = error;
        report->failed = true;
    } else {
        fd_close(&driver.sandbox.interrupt);
        if (wants_tmpdir_inside(&driver) && options->backend->shares_tmp)
            environment_set(&driver.environment, "TMPDIR", driver.sandbox.scratch);
        if (driver.sandbox.default_home && !environment_get(&driver.environment, "HOME"))
            environment_set(&driver.environment, "HOME", driver.sandbox.default_home);
        status = options->hold               ? hold_serve(&driver)
                 : !prepare_sandbox(&driver) ? EXIT_USAGE
                 : report->owes_copies       ? copies_attend(&driver, run_command)
                                             : run_command(&driver, -1);
    }
    copies_out(&driver);
    tidy_up(&driver);
    return status;
}
