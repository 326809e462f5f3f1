#include "supervisor/run/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/process/signals.h"
#include "helper/stream/say.h"
#include "supervisor/options/lookup.h"
#include "supervisor/run/gather.h"
#include "supervisor/run/metering.h"
#include "supervisor/run/streams.h"
#include "teardown/release/inner.h"
#include "teardown/resource/receipt.h"

#define MOST_WARNINGS 100

void setup_warn_once(struct secrets *secrets, const struct texts *warnings)
{
    static struct texts said;
    for (size_t i = 0; i < warnings->count && said.count < MOST_WARNINGS; i++) {
        if (texts_contain(&said, warnings->items[i]))
            continue;
        texts_add(&said, warnings->items[i]);
        say(secrets, "%s", warnings->items[i]);
    }
}

int setup_gather_secrets(struct run *run, struct error *error)
{
    AUTO_TEXTS warnings = {0};
    int result = gather_secrets(run, &warnings, error);
    texts_free(&run->guessed_values);
    if (result == 0)
        setup_warn_once(run->secrets, &warnings);
    return result;
}

static int gather_for_run(struct run *run, struct error *error)
{
    AUTO_TEXTS warnings = {0};
    if (gather_secrets(run, &warnings, error) < 0)
        return -EINVAL;
    if (run->reporter->warn)
        run->reporter->warn(run, &warnings);
    return 0;
}

void setup_say_masked(const struct options *options, const char *text)
{
    struct secrets *secrets = secrets_new();
    gather_secrets_at_hand(options, secrets);
    say(secrets, "%s", text);
    secrets_free(secrets);
}

static int choose_privileges(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    struct privileges *privileges = &run->privileges;
    privileges->no_new_privileges = options->no_new_privileges;
    if ((options->user && !options_apply_inside(options) &&
         privileges_choose_user(privileges, options->user, error) < 0) ||
        (options->dropped_capabilities &&
         privileges_choose_drops(privileges, options->dropped_capabilities, error) < 0))
        return -EINVAL;
    return 0;
}

int setup_check_names(const struct options *options, struct error *error)
{
    struct run run = {.options = options, .secrets = secrets_new()};
    int result = setup_gather_secrets(&run, error) < 0 ? -EINVAL : choose_privileges(&run, error);
    int parts = result < 0 ? result : private_parse(&options->private_parts, error);
    result = parts < 0 ? parts : private_probe(parts, error);
    privileges_free(&run.privileges);
    texts_free(&run.secret_values);
    secrets_free(run.secrets);
    return result;
}

static int plan_confinement(struct run *run, struct error *error)
{
    if (choose_privileges(run, error) < 0)
        return -EINVAL;
    if (run->options->containment == CONTAIN_PIDNS && pipe2(run->lifeline, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    return 0;
}

static int map_shared_state(struct run *run, struct error *error)
{
    void *memory =
        mmap(NULL, sizeof *run->shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_from_errno(error, "cannot map memory");
    run->shared = memory;
    run->shared->life.has_handshake = options_have_handshake(run->options);
    run->shared->life.has_exec = run->options->exec != NULL;
    run->shared->began = clock_now();
    run->shared->deadline = NEVER;
    terminal_open(&run->shared->terminal);
    terminal_save_modes_early(&run->shared->terminal);
    run->job_is_alone = terminal_job_is_alone(&run->shared->terminal);
    return 0;
}

static int write_header(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    AUTO_FREE char *argv = receipt_argv(&options->arguments, run->secrets);
    AUTO_FREE char *receipt = options->receipt ? path_absolute(options->receipt) : NULL;
    AUTO_RECORD header = {0};
    if (journal_begin_header(&header, &run->journal, argv, error) < 0)
        return -EIO;
    record_add(&header, "receipt", receipt);
    if (receipt && options->file_mode != PRIVATE_FILE)
        record_add_number(&header, "file_mode", options->file_mode);
    record_add(&header, "helper", options_have_handshake(options) ? "1" : NULL);
    record_add(&header, "require_proof", options->require_proof ? "1" : NULL);
    if (run->reporter->add_to_header)
        run->reporter->add_to_header(run, &header);
    return journal_append(&run->journal, &header, JOURNAL_VOLATILE, error);
}

static int open_journal(struct run *run, struct error *error)
{
    AUTO_FREE char *directory = state_directory(error);
    if (!directory || journal_create(&run->journal, directory, error) < 0)
        return -EIO;
    run->journal.secrets = run->secrets;
    int result = write_header(run, error);
    return result < 0 ? result
                      : inner_join_outer(&run->journal, attachments_hold_resources(run), error);
}

int run_complete_options(struct options *options, struct error *error)
{
    if (parse_check_operands(options, error) < 0)
        return -EINVAL;
    if (!(options->command & COMMANDS_SUPERVISING))
        return 0;
    if (attachments_complete_options(options, error) < 0 || options_complete(options, error) < 0)
        return -EINVAL;
    return metering_check(options, error);
}

int setup_run(struct run *run, const struct options *options, const struct caller *caller,
              struct error *error)
{
    *run = (struct run){
        .grandchild = -1,
        .options = options,
        .reporter = caller->reporter,
        .reporter_context = caller->context,
        .timeout = options->timeout,
        .secrets = secrets_new(),
        .journal = JOURNAL_CLOSED,
        .owner = NO_OWNER,
        .front = getpid(),
        .signals = -1,
        .keeper_socket = -1,
        .requests = {.passed = &options->passed_signals},
        .meter = METER_CLOSED,
        .cpu_look_at = NEVER,
        .sampler.due = NEVER,
        .outside_cgroup_due = NEVER,
        .channel = {.fd = caller->channel, .id = caller->id},
        .lifeline = {-1, -1},
    };
    attachments_choose(run);
    streams_init(run);
    /* Secrets may come from a pipe that never ends, so signals act as usual until they are read. */
    if ((options->receipt && receipt_prepare(options->receipt, error) < 0) ||
        gather_for_run(run, error) < 0 || process_check_proc(error) < 0 ||
        plan_confinement(run, error) < 0 ||
        (options->owner && owner_find(&run->owner, options->owner, error) < 0))
        return -EINVAL;
    cgroup_note_membership();
    run->signals = signals_capture(error);
    for (size_t i = 0; i < options->passed_signals.count && run->signals >= 0; i++)
        signals_capture_also(run->signals, options->passed_signals.items[i]);
    if (run->signals < 0 || attachments_check(run, error) < 0)
        return -EINVAL;
    run->tree_tag = tree_choose_tag();
    if (tree_become_subreaper(error) < 0 || map_shared_state(run, error) < 0 ||
        streams_open(run, error) < 0)
        return -EIO;
    if (open_journal(run, error) < 0)
        return -EIO;
    if (run->reporter->accepted)
        run->reporter->accepted(run);
    /* From here on there may be something to remove, so a failure goes through the release. */
    if (attachments_open(run, &run->start_error) < 0)
        run->shared->start_failure = EXIT_USAGE;
    return 0;
}

void setup_refuse(struct run *run, const struct error *error)
{
    attachments_finish(run);
    inner_report_end(&run->journal, NULL);
    if (run->journal.fd >= 0)
        journal_delete(&run->journal);
    run->reporter->refused(run, error);
}

void setup_free(struct run *run)
{
    if (run->shared)
        munmap(run->shared, sizeof *run->shared);
    fd_close(&run->signals);
    fd_close(&run->owner.fd);
    streams_free(run);
    handshake_free(&run->handshake);
    tree_free(&run->tree);
    linger_free(&run->linger);
    meter_close(&run->meter);
    journal_close(&run->journal);
    secrets_free(run->secrets);
    privileges_free(&run->privileges);
    buf_free(&run->channel.pending);
    buf_free(&run->said);
    texts_free(&run->secret_values);
    texts_free(&run->guessed_values);
    free(run->cgroup);
    attachments_free(run);
    texts_free(&run->preset_command);
}
