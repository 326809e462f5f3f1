#include "supervisor/batch/trial.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

#include "helper/base/safe_path.h"
#include "helper/base/utf8.h"
#include "supervisor/batch/machine.h"
#include "supervisor/batch/spec.h"
#include "supervisor/outputs/folder.h"
#include "supervisor/outputs/spare.h"
#include "supervisor/run/run.h"
#include "supervisor/run/streams.h"
#include "teardown/resource/receipt.h"

#define LONGEST_ID_IN_A_NAME 40

/* A --tail that fits in a result once need not fit twice. */
#define LONGEST_EXTRA_TAIL 65536

static const char *const stream_names[] = {"stdout", "stderr"};

static struct trial *trial_of(const struct run *run)
{
    return run->reporter_context;
}

/* The id is only a hint to the reader: the run's id makes the name unique. */
static char *name_for_files(const struct run *run)
{
    const struct trial *trial = trial_of(run);
    AUTO_BUF hint = {0};
    mask_name(run->secrets, trial->spec->id, strlen(trial->spec->id), &hint);
    for (size_t i = 0; i < hint.length; i++)
        if (!strchr(i ? ASCII_ALPHANUMERIC "-" : ASCII_ALPHANUMERIC, hint.data[i]))
            hint.data[i] = '_';
    if (hint.length > LONGEST_ID_IN_A_NAME)
        buf_resize(&hint, LONGEST_ID_IN_A_NAME);
    return TEXT_JOIN(buf_text(&hint), ".", run->journal.run);
}

static char *log_path(const struct run *run, const char *stream)
{
    AUTO_FREE char *name = name_for_files(run);
    return text_format("%s/" LOGS_FOLDER "/%s.%s", trial_of(run)->folder, name, stream);
}

static void feed_log(struct run *run, size_t stream, const char *bytes, size_t length)
{
    struct log *log = &trial_of(run)->logs[stream];
    /* The start of a secret may have died with the keeper. */
    if (run->took_over)
        return;
    if (!log->path && length > 0)
        *log = (struct log){log_path(run, stream_names[stream]), run->options->file_mode,
                            trial_of(run)->log_limit, run->secrets, .fd = -1};
    log_feed(log, bytes, length);
}

static void feed_out(void *run, const char *bytes, size_t length)
{
    feed_log(run, 0, bytes, length);
}

static void feed_err(void *run, const char *bytes, size_t length)
{
    feed_log(run, 1, bytes, length);
}

static int open_logs(struct run *run, bool for_exec, struct error *error)
{
    struct pump *out = &run->pumps[for_exec ? STREAM_EXEC_OUT : STREAM_OUT];
    struct pump *err = &run->pumps[for_exec ? STREAM_EXEC_ERR : STREAM_ERR];
    out->listener = feed_out;
    err->listener = feed_err;
    out->context = err->context = run;
    size_t extra =
        (size_t)(run->options->tail < LONGEST_EXTRA_TAIL ? run->options->tail : LONGEST_EXTRA_TAIL);
    out->tail = trial_of(run)->tails[0] = tail_new(extra);
    if (for_exec)
        err->tail = trial_of(run)->tails[1] = tail_new(extra);
    else
        err->tail = run->tail = tail_new((size_t)run->options->tail);
    int result = pump_open(out, error);
    return result < 0 ? result : pump_open(err, error);
}

static bool is_interrupted(const struct run *run)
{
    enum ending ending = run->shared->life.ending;
    return run->took_over || ending == ENDING_SIGNAL || ending == ENDING_OWNER;
}

static void collect_outputs(struct run *run)
{
    struct trial *trial = trial_of(run);
    if (!outputs_folder(run) || trial->is_warmup || is_interrupted(run))
        return;
    /* A process that could not be ended might yet write to the folder. */
    const char *spare = run->options->spare_outputs;
    if (spare && tree_has_no_child() && spare_put_aside(spare, outputs_folder(run)))
        return;
    AUTO_FREE char *name = name_for_files(run);
    collection_take(&trial->collection, run, trial->folder, name);
}

/* `outcome` is NULL if nothing counts as a leak. */
static void put_leaks(struct json_writer *writer, const struct outcome *outcome)
{
    AUTO_TEXTS kinds = {0};
    json_begin_object(writer, "leaks");
    for (size_t i = 0; outcome && i < outcome->resources.count; i++) {
        const char *kind = outcome->resources.items[i]->kind;
        size_t count = texts_contain(&kinds, kind) ? 0 : outcome_leaks(outcome, kind);
        if (count > 0) {
            texts_add(&kinds, kind);
            json_put_integer(writer, kind, (int64_t)count);
        }
    }
    json_end_object(writer);
}

struct json_writer *trial_begin_report(struct channel *channel, const struct buf *receipt)
{
    AUTO_FREE char *object = text_copy_bytes(receipt->data, receipt->length - 1);
    struct json_writer *writer = channel_begin(channel, PACKET_FINAL, "released");
    json_put_raw(writer, "receipt", object);
    return writer;
}

void trial_end_report(struct channel *channel, struct trial_sign *sign, bool slot_goes_on)
{
    json_put_bool(&channel->writer, "goes_on", slot_goes_on);
    sign->run[0] = '\0';
    channel_end(channel);
    channel_drain(channel);
}

static void put_logs(struct json_writer *writer, const struct run *run)
{
    const char *folder = trial_of(run)->folder;
    json_begin_object(writer, "logs");
    for (size_t i = 0; i < COUNT_OF(trial_of(run)->logs); i++) {
        const struct log *log = &trial_of(run)->logs[i];
        json_put_text(writer, stream_names[i], log->kept ? log->path + strlen(folder) + 1 : NULL);
    }
    json_put_bool(writer, "truncated",
                  trial_of(run)->logs[0].is_cut || trial_of(run)->logs[1].is_cut);
    json_end_object(writer);
}

/* Only a trial that did not pass has them, so that the results stay small. */
static void put_tails(struct json_writer *writer, const struct run *run)
{
    static const char *const keys[] = {"stdout", "command_stderr"};
    const struct trial *trial = trial_of(run);
    if (run->shared->exit_status == 0 && run->shared->life.ending == ENDING_EXIT &&
        !trial->collection.has_failed)
        return;
    for (size_t i = 0; i < COUNT_OF(keys) && trial->tails[i]; i++) {
        json_begin_object(writer, keys[i]);
        receipt_put_tail(writer, trial->tails[i], run->secrets);
        json_end_object(writer);
    }
}

/* What is the machine's fault, and would be the next trial's too, must not become a result. */
static void put_obstacle(struct json_writer *writer, const struct run *run)
{
    const struct trial *trial = trial_of(run);
    int of_logs = trial->logs[0].failure ? trial->logs[0].failure : trial->logs[1].failure;
    int failure = of_logs ? of_logs : trial->collection.artifacts.failure;
    const struct error *cause = &run->start_error;
    bool is_full = run->shared->start_failure == EXIT_USAGE &&
                   (cause->code == ENOSPC || cause->code == EDQUOT);
    AUTO_FREE char *of_files =
        failure ? text_format("cannot write its %s: %s", of_logs ? "log" : "artifacts",
                              safe_path_strerror(failure))
                : NULL;
    if (of_files || is_full)
        receipt_put_masked(writer, "obstacle", of_files ? of_files : cause->text, mask_secrets,
                           run->secrets);
}

static void put_params(struct json_writer *writer, const struct run *run)
{
    const struct texts *params = &trial_of(run)->spec->params;
    json_begin_object(writer, "params");
    for (size_t i = 0; i < params->count; i++) {
        size_t length = strcspn(params->items[i], "=");
        AUTO_FREE char *name = text_copy_bytes(params->items[i], length);
        receipt_put_masked(writer, name, params->items[i] + length + 1, mask_name, run->secrets);
    }
    json_end_object(writer);
}

static void report_released(struct run *run, const char *facts, const struct outcome *outcome)
{
    struct trial *trial = trial_of(run);
    enum ending ending = run->shared->life.ending;
    AUTO_BUF receipt = {0};
    receipt_compose(&run->journal, facts, outcome, &receipt);
    struct json_writer *writer = trial_begin_report(&run->channel, &receipt);
    /* What custody cut short together with the command is not that command's leak. */
    put_leaks(writer, ending == ENDING_EXIT ? outcome : NULL);
    receipt_put_masked(writer, "trial", trial->spec->id, mask_name, run->secrets);
    json_put_bool(writer, "named", trial->spec->is_named);
    put_params(writer, run);
    json_put_text(writer, "digest", trial->digest);
    json_put_integer(writer, "status", run->shared->exit_status);
    json_put_text(writer, "message", run->said.length ? run->said.data : NULL);
    json_put_bool(writer, "interrupted", is_interrupted(run));
    /* Beside a helper, the receipt's command is the helper's. */
    if (run->options->exec)
        receipt_put_masked(writer, "command", run->options->exec, mask_message, run->secrets);
    put_logs(writer, run);
    put_tails(writer, run);
    collection_put(&trial->collection, writer);
    json_put_bool(writer, "bad_outputs", trial->collection.has_failed);
    json_put_text(writer, "batch", trial->batch);
    put_obstacle(writer, run);
    trial->slot_goes_on = trial->is_alone && outcome->verified && !run->caller_gone;
    trial_end_report(&run->channel, trial->sign, trial->slot_goes_on);
}

static void name_batch(const struct run *run, struct record *header)
{
    record_add(header, "batch", trial_of(run)->batch);
    record_add(header, "slurm_job", machine_slurm_job());
}

static void report_accepted(struct run *run)
{
    memcpy(trial_of(run)->sign->run, run->journal.run, sizeof run->journal.run);
}

/* The batch hears only of the end. It has given the warnings itself, when it checked its lines. */
static const struct reporter trial_reporter = {
    .is_remote = true,
    .keeps_descriptors = true,
    .add_to_header = name_batch,
    .accepted = report_accepted,
    .refused = streams_send_refusal,
    .open_output = open_logs,
    .log_path = log_path,
    .collect = collect_outputs,
    .released = report_released,
    .message = streams_keep_message,
};

bool trial_run(struct trial *trial, const struct options *options, const struct channel *channel)
{
    struct caller caller = {&trial_reporter, trial, channel->fd, channel->id};
    trial->logs[0] = trial->logs[1] = LOG_UNUSED;
    if (trial->is_alone) {
        run_alone(options, &caller);
    } else {
        prctl(PR_SET_CHILD_SUBREAPER, 0);
        run_supervise(options, &caller);
    }
    for (size_t i = 0; i < COUNT_OF(trial->logs); i++) {
        log_free(&trial->logs[i]);
        tail_free(trial->tails[i]);
        trial->tails[i] = NULL;
    }
    collection_free(&trial->collection);
    return trial->slot_goes_on;
}
