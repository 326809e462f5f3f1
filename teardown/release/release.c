#include "teardown/release/release.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/safe_path.h"
#include "teardown/journal/journal.h"
#include "teardown/kinds/agentenv.h"
#include "teardown/kinds/cleanup.h"
#include "teardown/kinds/directory.h"
#include "teardown/kinds/docker/docker.h"
#include "teardown/kinds/docker/watch.h"
#include "teardown/kinds/private.h"
#include "teardown/kinds/processes/processes.h"
#include "teardown/kinds/sandbox.h"
#include "teardown/release/inner.h"
#include "teardown/release/unlinked.h"
#include "teardown/resource/receipt.h"
#include "teardown/resource/removal.h"
#include "teardown/resource/services.h"

/* In the order of release: first whatever could still create more, last what the others may use. */
static const struct resource_kind *const kinds[] = {
    &processes_kind, &inner_kind,        &sandbox_kind,  &cleanup_kind,
    &docker_kind,    &docker_watch_kind, &agentenv_kind, &directory_kind,
};

struct ranked {
    size_t stage; /* in `kinds`; past its end for a kind that this version does not know */
    size_t position;
    const char *kind;
    const char *key;
    const struct record *record;
};

static int compare_holdings(const struct ranked *a, const struct ranked *b)
{
    if (a->stage != b->stage)
        return a->stage < b->stage ? -1 : 1;
    int order = strcmp(a->kind, b->kind);
    return order ? order : strcmp(a->key, b->key);
}

static int compare_records(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    int order = compare_holdings(a, b);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

/* The records that are about holdings, with those of one holding next to each other. */
static size_t rank_records(const struct journal *journal, struct ranked *ranked)
{
    size_t count = 0;
    for (size_t i = 0; i < journal->count; i++) {
        const struct record *record = journal->records[i];
        const char *kind = removal_kind_of(record);
        const char *key = record_get(record, "key");
        size_t stage = 0;
        while (kind && stage < COUNT_OF(kinds) && !text_equal(kinds[stage]->name, kind))
            stage++;
        if (kind)
            ranked[count++] = (struct ranked){stage, i, kind, key ? key : "", record};
    }
    qsort(ranked, count, sizeof *ranked, compare_records);
    return count;
}

/* A step that is still to be run needs the files in its TMPDIR. */
static bool step_is_pending(const struct release_context *context, const struct outcome *outcome)
{
    for (size_t i = 0; i < outcome->resources.count && context->occasion != RELEASE_LIVE; i++) {
        const struct resource *resource = outcome->resources.items[i];
        if (text_equal(resource->kind, cleanup_kind.name) &&
            resource->state == RESOURCE_REMAINING && resource->id &&
            text_after(resource->id, context->run))
            return true;
    }
    return false;
}

static void release_each(struct release_context *context, struct outcome *outcome)
{
    const struct journal *journal = context->journal;
    AUTO_FREE struct ranked *ranked = memory_resize(NULL, journal->count, sizeof *ranked);
    AUTO_FREE const struct record **records =
        memory_resize(NULL, journal->count, sizeof(struct record *));
    size_t count = rank_records(journal, ranked);
    context->never_started =
        context->never_started || (!journal->damaged && (count == 0 || ranked[0].stage != 0));

    bool processes_gone = true;
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && compare_holdings(&ranked[first], &ranked[end]) == 0; end++)
            records[end] = ranked[end].record;
        size_t stage = ranked[first].stage;
        struct removal removal = {
            .kind = stage < COUNT_OF(kinds) ? kinds[stage] : NULL,
            .records = {ranked[first].kind, ranked[first].key, records + first, end - first},
            .context = context,
            .is_final = processes_gone,
        };
        if (removal.kind == &directory_kind && context->before_directories) {
            context->before_directories(context->caller);
            context->before_directories = NULL;
        }
        struct release_context look_only = *context;
        look_only.dry_run = true;
        if (removal.kind == &directory_kind && step_is_pending(context, outcome))
            removal.context = &look_only;
        bool gone = removal_run(&removal, outcome);
        if (stage == 0) {
            processes_gone = gone;
            context->contained = gone;
        }
    }
}

static void doubt_entry(const struct release_context *context, struct outcome *outcome,
                        const char *why)
{
    struct resource *resource =
        resources_add(&outcome->resources, RESOURCE_UNKNOWN, "journal", context->run, NULL);
    resource->detail = text_copy(why);
    resource->remedy = release_command(context, "forget");
}

void release_holdings(struct release_context *context, struct outcome *outcome)
{
    struct journal *journal = context->journal;
    journal_read(journal);
    const struct record *header = journal_header(journal);
    if (header && record_number(header, "version", INT64_MAX) > JOURNAL_VERSION) {
        doubt_entry(context, outcome, "a newer custody wrote this entry; sweep with that one");
    } else {
        release_each(context, outcome);
        services_add_outcome(journal, outcome);
        if (journal_last(journal, "searched_by_marks"))
            texts_add(&outcome->scope, "processes_by_marks");
        private_add_scope(journal, &outcome->scope);
        unlinked_find(context, &outcome->resources);
        if (journal->damaged || (!header && journal->count > 0))
            doubt_entry(context, outcome, "part of the entry cannot be read");
    }
    verdict_decide(outcome, context->exited_clean, record_get(header, "require_proof") != NULL);
}

/* By the time of a sweep, a later run may have been given the same path. */
static bool is_another_runs(const char *path, const char *run)
{
    char start[64] = "";
    AUTO_CLOSE int fd = safe_path_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0)
        fd_read(fd, start, sizeof start - 1);
    return strstr(start, "\"run\":") && !strstr(start, run);
}

static int write_receipt(const struct release_context *context, const char *facts,
                         const struct outcome *outcome, struct error *error)
{
    const struct record *record = journal_last(context->journal, "receipt");
    const char *path = record_get(record, "receipt");
    bool is_late = context->occasion != RELEASE_LIVE;
    if (!path || record_get(record, RECORD_MASKED) ||
        (is_late &&
         (is_another_runs(path, context->run) || private_outer_hides(context->journal, path))))
        return 0;
    AUTO_BUF receipt = {0};
    receipt_compose(context->journal, facts, outcome, &receipt);
    mode_t mode = (mode_t)record_number(record, "file_mode", PRIVATE_FILE) & 0666;
    int result = file_replace(path, receipt.data, receipt.length, mode);
    if (result < 0)
        return error_set(error, -result, "cannot write the receipt %s: %s", path,
                         safe_path_strerror(-result));
    return 0;
}

int release_conclude(const struct release_context *context, const char *facts,
                     const struct outcome *outcome, struct error *error)
{
    struct journal *journal = context->journal;
    int result = write_receipt(context, facts, outcome, error);
    /* A sweep does not keep an entry for ever for the sake of a folder that no longer exists. */
    bool owes_receipt = result < 0 && (result != -ENOENT || context->occasion != RELEASE_SWEEP);
    /* Written even to an entry about to go, where a waiting `custody stop` still reads it. */
    if (context->occasion == RELEASE_LIVE && (owes_receipt || !outcome->verified)) {
        AUTO_RECORD ending = {0};
        record_add(&ending, "story", facts);
        record_add_message(&ending, "reason", outcome->verified ? error->text : outcome->reason);
        record_add(&ending, "nothing_came_up", context->nothing_came_up ? "1" : NULL);
        record_add(&ending, "never_started", context->never_started ? "1" : NULL);
        journal_append(journal, &ending, JOURNAL_VOLATILE, NULL);
    }
    if (!outcome->retry_could_help && !owes_receipt) {
        AUTO_RECORD verdict = {0};
        record_add_number(&verdict, "verified", outcome->verified);
        journal_append(journal, &verdict, JOURNAL_VOLATILE, NULL);
        inner_report_end(journal, outcome->reason);
        journal_delete(journal);
    }
    return result;
}
