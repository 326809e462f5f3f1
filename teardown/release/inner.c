#include "teardown/release/inner.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/process/process.h"
#include "teardown/kinds/private.h"
#include "teardown/release/sweep.h"
#include "teardown/release/unlinked.h"

#define MAX_ANCESTORS 4096
#define MAX_NESTING 64

struct inner {
    const struct holding *holding;
    const struct release_context *context;
};

static bool open_if_alive(struct journal *outer, const char *directory, const char *run)
{
    if (run && journal_open(outer, directory, run, NULL) == 0 && journal_is_alive(outer))
        return true;
    journal_close(outer);
    return false;
}

struct search {
    int descriptors;
    struct journal *outer;
};

static void try_descriptor(int fd, void *context)
{
    struct search *search = context;
    char name[16];
    char path[PATH_MAX] = "";
    snprintf(name, sizeof name, "%d", fd);
    if (search->outer->fd >= 0 ||
        readlinkat(search->descriptors, name, path, sizeof path - 1) < 0 || path[0] != '/')
        return;
    AUTO_FREE char *run = run_id_of_entry(strrchr(path, '/') + 1);
    AUTO_FREE char *directory = path_parent(path);
    open_if_alive(search->outer, directory, run);
}

/* A limit that a person chose is small, and process_tag_of_run() gives 60 bits. */
static bool could_be_tag(uint64_t limit)
{
    return limit > UINT32_MAX && limit >> 60 == 0;
}

/* The nearest custody above this process has its entry open, wherever its state folder is.
 * `unlinked` gets the name of an outer run that cannot be joined, if there is one. */
static void search_ancestors(struct journal *outer, const char *named, char **unlinked)
{
    struct process self;
    if (process_read(getpid(), &self) < 0)
        return;
    struct process ancestor = self;
    bool may_be_inside = false;
    for (int i = 0; i < MAX_ANCESTORS && outer->fd < 0; i++) {
        /* In a run's PID namespace the command's parent is out of sight, but the holder is not. */
        if (ancestor.pid == 1)
            break;
        if (process_read(ancestor.parent ? ancestor.parent : 1, &ancestor) < 0) {
            may_be_inside = true;
            break;
        }
        if (!text_equal(ancestor.name, self.name) && !text_equal(ancestor.name, "custody"))
            continue;
        char path[32];
        snprintf(path, sizeof path, "/proc/%d/fd", ancestor.pid);
        AUTO_CLOSE int descriptors = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        fd_each_number(descriptors, try_descriptor, &(struct search){descriptors, outer});
        struct stat status;
        may_be_inside = true;
        if (!*unlinked && (fstat(descriptors, &status) < 0 || status.st_uid != geteuid()))
            *unlinked =
                named ? text_copy(named) : unlinked_name_after(ancestor.pid, ancestor.start);
    }
    if (*unlinked || outer->fd >= 0)
        return;
    /* A PID namespace hides the ancestors, but the tag still shows that there is a run above. */
    uint64_t tag = process_read_tag(getpid());
    if (may_be_inside && named)
        *unlinked = text_copy(named);
    else if (could_be_tag(tag))
        *unlinked = unlinked_name_by_tag(tag);
}

/* `end` is the field that says how the entry ended, and `text` its value; NULL at the start. */
static int tell_outer(struct journal *outer, const struct journal *journal, const char *end,
                      const char *text, struct error *error)
{
    AUTO_RECORD record = {0};
    outer->secrets = journal->secrets;
    journal_begin_holding(&record, inner_kind.name, journal->run, "inner_runs");
    record_add(&record, "directory", journal->directory);
    AUTO_BUF masked = {0};
    if (end) {
        mask_message(journal->secrets, text, strlen(text), &masked);
        record_add(&record, end, masked.data);
    }
    return journal_append(outer, &record, JOURNAL_VOLATILE, error);
}

int inner_join_outer(struct journal *journal, bool search, struct error *error)
{
    AUTO_JOURNAL outer = JOURNAL_CLOSED;
    const char *named = getenv("CUSTODY_RUN");
    static bool has_none; /* a process that makes many runs does not get an outer one later */
    static char *unlinked;
    /* A stack's service is a fork of the stack, and has an outer run where the stack had none. */
    if (open_if_alive(&outer, journal->directory, named)) {
        text_replace(&unlinked, NULL);
    } else if (!has_none && (named || search)) {
        search_ancestors(&outer, run_id_is_valid(named) ? named : NULL, &unlinked);
        has_none = outer.fd < 0;
    }
    if (unlinked && search && unlinked_leave_note(journal, unlinked, error) < 0)
        return -EIO;
    if (outer.fd < 0)
        return 0;
    AUTO_RECORD record = {0};
    record_add(&record, "parent", outer.run);
    record_add(&record, "parent_directory", outer.directory);
    int result = journal_append(journal, &record, JOURNAL_VOLATILE, error);
    if (result == 0)
        result = private_record_outer(journal, &outer, error);
    return result < 0 ? result : tell_outer(&outer, journal, NULL, NULL, error);
}

void inner_report_end(const struct journal *journal, const char *reason)
{
    const struct record *record = journal_last(journal, "parent");
    const char *directory = record_get(record, "parent_directory");
    AUTO_JOURNAL outer = JOURNAL_CLOSED;
    if (directory && journal_open(&outer, directory, record_get(record, "parent"), NULL) == 0)
        tell_outer(&outer, journal, reason ? "lost" : "released", reason ? reason : "1", NULL);
    unlinked_report_end(journal, !reason);
}

bool inner_has_any(struct journal *journal)
{
    journal_read(journal);
    for (size_t i = 0; i < journal->count; i++)
        if (text_equal(record_get(journal->records[i], "own"), inner_kind.name))
            return true;
    return journal->damaged;
}

static void *open_inner(const struct holding *holding, const struct release_context *context)
{
    struct inner *inner = memory_new(sizeof *inner);
    *inner = (struct inner){holding, context};
    return inner;
}

static enum sweep_result sweep_inner(const struct inner *inner, struct outcome *outcome,
                                     struct error *error)
{
    static int nesting;
    const struct release_context *context = inner->context;
    const char *directory = holding_get(inner->holding, "directory");
    struct sweep sweep = {
        .occasion = context->occasion == RELEASE_SWEEP ? RELEASE_SWEEP : RELEASE_INNER,
        .force = context->force,
        .dry_run = context->dry_run,
        .contained = context->contained,
        .deadline = clock_after(INNER_SWEEP_TIMEOUT),
        .secrets = context->secrets,
        .output = context->output,
    };
    error_set(error, 0, "its entry cannot be followed");
    if (!directory || nesting == MAX_NESTING)
        return SWEEP_FAILED;
    nesting++;
    enum sweep_result result = sweep_run(&sweep, directory, inner->holding->key, outcome, error);
    nesting--;
    return result;
}

/* To be freed. */
static char *told(const struct inner *inner, const char *end)
{
    const char *known = holding_get(inner->holding, end);
    return known ? text_copy(known)
                 : journal_news(inner->context->journal, inner->holding->key, end);
}

/* For an entry that is gone; to be freed, or NULL if its release was verified. Anyone can delete a
 * file, so that takes the word of whoever did, which another sweep may have given only just now. */
static char *why_lost(const struct inner *inner)
{
    if (holding_get(inner->holding, "released"))
        return text_copy(holding_get(inner->holding, "lost"));
    char *loss = told(inner, "lost");
    AUTO_FREE char *released = loss ? NULL : told(inner, "released");
    return loss || released
               ? loss
               : text_copy("its journal entry was deleted before its release was verified");
}

/* The inner run's own entry keeps track of its resources, so they are passed on as they stand, and
 * never offered for removal here. */
static enum look look(void *self, const struct resources *known, struct resources *found)
{
    (void)known;
    const struct inner *inner = self;
    AUTO_OUTCOME outcome = {0};
    struct error error;
    enum sweep_result result = sweep_inner(inner, &outcome, &error);
    for (size_t i = 0; i < outcome.resources.count; i++)
        resources_add_copy(found, outcome.resources.items[i]);
    AUTO_FREE char *loss = result == SWEEP_GONE ? why_lost(inner) : NULL;
    if (result == SWEEP_DONE || (result == SWEEP_GONE && !loss))
        return LOOK_DONE;

    struct resource *resource =
        resources_add(found, RESOURCE_UNKNOWN, "run", inner->holding->key, NULL);
    resource->permanent = result == SWEEP_GONE;
    resource->remedy = text_copy(resource->permanent ? "custody doctor" : NULL);
    resource->detail = text_copy(result == SWEEP_GONE    ? loss
                                 : result == SWEEP_ALIVE ? "it is still running"
                                 : result == SWEEP_BUSY  ? "a sweep is still at work on it"
                                                         : error.text);
    return LOOK_FAILED;
}

const struct resource_kind inner_kind = {
    .name = "run",
    .open = open_inner,
    .look = look,
    .close = free,
};
