#include "supervisor/batch/slot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/process/signals.h"
#include "helper/stream/say.h"
#include "supervisor/batch/leftovers.h"
#include "supervisor/batch/schedule.h"
#include "supervisor/batch/spec.h"
#include "supervisor/batch/trial.h"
#include "supervisor/outputs/spare.h"
#include "supervisor/run/run.h"
#include "teardown/release/recovery.h"
#include "teardown/resource/masking.h"

struct slot {
    const struct slot_setup *setup;
    struct channel channel;
    struct trial_sign *sign;
    char *spare_outputs; /* or NULL */
};

static void refuse(struct slot *slot, const struct error *error)
{
    AUTO_BUF masked = {0};
    say_masked_with(slot->setup->secrets, error->text, &masked);
    channel_fail(&slot->channel, "refused", buf_text(&masked));
}

/* The relay, a sandbox's launcher and a PID namespace all hang on a front. A way to an engine,
 * such as an ssh login, lasts as long as the process, and a kept process stays its child. */
static bool can_run_alone(const struct options *options)
{
    return options->command == COMMAND_RUN && !options_use_docker(options) &&
           options->containment != CONTAIN_PIDNS && options->kept_processes.count == 0;
}

/* Returns whether the worker goes on. */
static bool run_trial(struct slot *slot, const struct order *order)
{
    const struct slot_setup *setup = slot->setup;
    const struct plan *plan = setup->plan;
    struct error error;
    AUTO_SPEC spec = {0};
    if (spec_read(&spec, plan->options, &plan->input, &order->entry, &error) < 0 ||
        spec_complete(&spec, setup->number, order->repeat, &error) < 0) {
        refuse(slot, &error);
        return false;
    }
    AUTO_FREE char *digest = plan_digest(spec.id_hash, spec.hash);
    struct options *options = &spec.options;
    options->has_outputs = true;
    options->spare_outputs = can_run_alone(options) && !options->user ? slot->spare_outputs : NULL;
    options->batch.artifact_limit = order->repeat ? plan->options->batch.artifact_limit : 0;
    struct trial trial = {
        .batch = setup->folder->id,
        .folder = setup->folder->path,
        .spec = &spec,
        .digest = digest,
        .log_limit = order->repeat ? plan->options->batch.log_limit : 0,
        .is_warmup = order->repeat == 0,
        .is_alone = can_run_alone(options),
        .sign = slot->sign,
    };
    options->batch.log_limit = plan->options->batch.log_limit;
    if (order->setup_failure.status)
        options->batch.setup_failure = &order->setup_failure;
    else if (!order->needs_setup)
        text_replace(&options->batch.setup, NULL);
    for (size_t i = 0; i < setup->secrets->count; i++)
        texts_add(&options->secrets, setup->secrets->items[i]);
    return trial_run(&trial, options, &slot->channel);
}

/* A signal or a message that was meant for the trial before is dropped. Such a message is shorter
 * than an order. */
static void work(struct slot *slot, int signals)
{
    struct order order;
    struct signalfd_siginfo late;
    ssize_t count;
    while ((count = fd_read(slot->channel.fd, &order, sizeof order)) > 0) {
        while (signals_read(signals, &late))
            continue;
        if (count == sizeof order && !run_trial(slot, &order))
            return;
    }
}

static bool is_alive(const char *state, const char *run)
{
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    return journal_open(&journal, state, run, NULL) == 0 && journal_is_alive(&journal);
}

/* A worker that was a front may have left a keeper, which nobody else would now wake. */
static void await_keeper(const struct trial_sign *sign, const char *state, const char *run)
{
    usec_t deadline = clock_after(RELEASE_TIMEOUT);
    while (sign->run[0] && is_alive(state, run) && clock_now() < deadline) {
        siginfo_t stopped = {0};
        if (waitid(P_ALL, 0, &stopped, WSTOPPED | WNOHANG) == 0 && stopped.si_pid > 0)
            kill(stopped.si_pid, SIGCONT);
        clock_pause(10 * MILLISECOND);
    }
}

static void rescue(struct slot *slot, int signals)
{
    struct trial_sign *sign = slot->sign;
    AUTO_FREE char *state = state_directory(NULL);
    AUTO_FREE char *run = text_copy(sign->run);
    if (state)
        await_keeper(sign, state, run);
    if (!state || !sign->run[0])
        return;
    AUTO_RECOVERY recovery = {0};
    struct sweep sweep = {.occasion = RELEASE_INNER,
                          .contained = tree_clear(signals),
                          .deadline = clock_after(INNER_SWEEP_TIMEOUT),
                          .secrets = slot->setup->plan->secrets};
    recovery_run(&recovery, &sweep, state, run, clock_now());
    if (recovery.receipt.length == 0)
        return;
    recovery_explain(&recovery, run);
    struct json_writer *writer = trial_begin_report(&slot->channel, &recovery.receipt);
    AUTO_FREE char *message = masked_copy(sweep.secrets, recovery.messages.data);
    json_put_text(writer, "message", message);
    json_put_bool(writer, "interrupted", true);
    trial_end_report(&slot->channel, sign, false);
}

/* Trials get no terminal, no input, and no descriptor but --keep-fd. */
static int init_child(struct slot *slot, struct error *error)
{
    const struct slot_setup *setup = slot->setup;
    const struct numbers *asked = &setup->plan->kept_fds;
    slot->sign =
        mmap(NULL, sizeof *slot->sign, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (slot->sign == MAP_FAILED)
        return error_from_errno(error, "cannot map memory");
    AUTO_NUMBERS kept = {0};
    numbers_add(&kept, slot->channel.fd);
    numbers_add(&kept, fileno(setup->plan->input.spool));
    for (size_t i = 0; i < asked->count; i++)
        numbers_add(&kept, asked->items[i]);
    setsid();
    fd_close_others(kept.items, kept.count, true);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fd_nullify(fd) < 0 || fcntl(fd, F_SETFD, 0) < 0)
            return error_from_errno(error, "cannot open /dev/null");
    if (setup->cpus && sched_setaffinity(0, sizeof *setup->cpus, setup->cpus) < 0)
        return error_from_errno(error, "cannot --pin slot %zu", setup->number);
    return tree_become_subreaper(error);
}

static _Noreturn void guard(const struct slot_setup *setup, int channel)
{
    struct slot slot = {setup, .channel = {.fd = channel, .id = "slot"}};
    struct error error;
    process_name_as_custody();
    slot.spare_outputs = spare_path(setup->folder->path, setup->number);
    int signals = init_child(&slot, &error) < 0 ? -1 : signals_capture(&error);
    pid_t worker = signals < 0 ? -1 : fork();
    if (worker == 0) {
        work(&slot, signals);
#ifdef __SANITIZE_ADDRESS__
        /* So that what its trials leaked is reported. */
        exit(EXIT_SUCCESS);
#endif
        _exit(EXIT_SUCCESS);
    }
    if (signals >= 0 && worker < 0)
        error_from_errno(&error, "cannot start a slot");
    if (worker < 0)
        refuse(&slot, &error);
    int status = 0;
    while (worker > 0 && waitpid(worker, &status, WUNTRACED) == worker && WIFSTOPPED(status))
        kill(worker, SIGCONT);
    if (worker > 0)
        rescue(&slot, signals);
    if (slot.spare_outputs)
        spare_remove(slot.spare_outputs);
    /* A keeper whose front was killed ends just after its report. */
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    _exit(EXIT_SUCCESS);
}

int slot_start(const struct slot_setup *setup, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot start slot %zu", setup->number);
    AUTO_CLOSE int near = ends[0];
    AUTO_CLOSE int far = ends[1];
    pid_t child = fork();
    if (child == 0)
        guard(setup, far);
    return child < 0 ? error_from_errno(error, "cannot start slot %zu", setup->number)
                     : fd_take(&near);
}
