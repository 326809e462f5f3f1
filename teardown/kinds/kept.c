#include "teardown/kinds/kept.h"

#include <errno.h>
#include <poll.h>

#include "bridge/docker/sha256.h"
#include "helper/base/fd.h"
#include "teardown/kinds/sandbox.h"
#include "teardown/resource/receipt.h"

/* The run whose turn it is may be pulling an image. */
#define TURN_TIMEOUT (1800 * SECOND)
#define TURN_INTERVAL (100 * MILLISECOND)

static const char *option_of(const struct sandbox *sandbox)
{
    return sandbox->role == SANDBOX_FILES ? "--persist" : "--reuse";
}

/* Another user's key, or the same key on another host, is another resource. To be freed. */
static char *entry_for(const struct kept *kept, const struct sandbox *sandbox)
{
    const struct sandbox_settings *settings = sandbox->settings;
    const struct record *header = journal_header(kept->run);
    AUTO_FREE char *identity =
        text_format("%s\n%s\n%s\n%s\n%s\n%lld\n%s", record_get(header, "machine"),
                    kept->run->directory, sandbox->backend_name, option_of(sandbox),
                    settings->host ? settings->host : "", (long long)settings->port, kept->key);
    AUTO_FREE char *digest = sha256_hex(identity);
    return text_copy_bytes(digest, RUN_ID_LENGTH);
}

static int take_turn(struct journal *entry, const char *directory, const char *id, int interrupt,
                     struct error *error)
{
    for (usec_t deadline = clock_after(TURN_TIMEOUT); clock_now() < deadline;) {
        journal_close(entry);
        int result = journal_open_or_create(entry, directory, id, error);
        if (result < 0)
            return result;
        if (journal_claim(entry, clock_after(TURN_INTERVAL)) == 0)
            return 0;
        if (fd_wait(interrupt, POLLIN, 0))
            break;
    }
    return error_set(error, EBUSY, "another run is still setting up the kept sandbox %s", id);
}

static int write_header(struct journal *entry, const struct kept *kept,
                        const struct sandbox *sandbox, struct error *error)
{
    AUTO_TEXTS words = {0};
    texts_add(&words, sandbox->backend_name);
    texts_add(&words, option_of(sandbox));
    texts_add(&words, kept->key);
    AUTO_FREE char *argv = receipt_argv(&words, entry->secrets);
    AUTO_RECORD header = {0};
    if (journal_begin_header(&header, entry, argv, error) < 0)
        return -EIO;
    record_add(&header, "kept", option_of(sandbox));
    return journal_append(entry, &header, JOURNAL_VOLATILE, error);
}

/* One that has gone can be created again with any settings. */
static int check_settings(struct journal *entry, const struct kept *kept, struct sandbox *sandbox,
                          struct error *error)
{
    AUTO_FREE char *shape = sha256_hex(kept->shape);
    const char *before = record_get(journal_last(entry, "shape"), "shape");
    if (text_equal(before, shape))
        return 0;
    if (before && sandbox->backend->look(sandbox, error) > SANDBOX_SAID_GONE)
        return error_set(error, EEXIST,
                         "%s %s: that sandbox has another image, network or mounts (use another "
                         "key, or remove it: custody stop %s)",
                         option_of(sandbox), kept->key, entry->run);
    texts_free(&sandbox->handle);
    AUTO_RECORD record = {0};
    record_add(&record, "shape", shape);
    return journal_append(entry, &record, JOURNAL_VOLATILE, error);
}

static int record_in_entry(struct sandbox *sandbox, struct error *error)
{
    return sandbox_record(sandbox->context, sandbox, error);
}

static int find_or_make(struct journal *entry, const struct kept *kept, struct sandbox *sandbox,
                        struct error *error)
{
    const struct sandbox_backend *backend = sandbox->backend;
    journal_read(entry);
    sandbox_recall(entry, sandbox);
    bool is_new = !journal_last(entry, "backend");
    int result = journal_header(entry) ? 0 : write_header(entry, kept, sandbox, error);
    if (result == 0)
        result = check_settings(entry, kept, sandbox, error);
    if (result == 0)
        result = backend->create(sandbox, error);

    struct error ignored;
    if (result < 0 && is_new &&
        (!journal_last(entry, "backend") ||
         (backend->destroy(sandbox, &ignored) == 0 &&
          backend->look(sandbox, &ignored) <= SANDBOX_SAID_GONE)))
        journal_delete(entry);
    return result;
}

static const char *borrower_of(struct journal *entry)
{
    journal_read(entry);
    return record_get(journal_last(entry, "borrower"), "borrower");
}

/* Returns -EBUSY while the last run that started the store is alive. One that died with it running
 * has it taken away, for good, or its sweep would stop it under a later run. */
static int recall_loan(struct journal *entry, const struct sandbox *store, struct error *error)
{
    const char *run = borrower_of(entry);
    AUTO_JOURNAL other = JOURNAL_CLOSED;
    int result = run ? journal_open(&other, entry->directory, run, error) : -ENOENT;
    if (result == 0)
        result = journal_claim(&other, clock_after(TURN_INTERVAL));
    if (result < 0)
        return result == -ENOENT ? 0 : result == -EAGAIN ? -EBUSY : result;
    other.secrets = entry->secrets;
    if (sandbox_release_now(&other, store->secrets, error) < 0)
        return error_set(error, EIO, "run %s died while it had those files: %s", run, error->text);
    return 0;
}

/* The entry is unlocked between tries, so that `custody stop` can claim it. */
static int take_store(struct journal *entry, const struct kept *kept, const char *id,
                      const struct sandbox *store, struct error *error)
{
    usec_t deadline = clock_after(TURN_TIMEOUT);
    for (bool has_told = false;; has_told = true) {
        int result = take_turn(entry, kept->run->directory, id, store->interrupt, error);
        if (result < 0 || store->role != SANDBOX_FILES || !store->backend->lends_files)
            return result;
        result = recall_loan(entry, store, error);
        if (result != -EBUSY)
            return result;
        error_set(error, EBUSY, "--persist %s is in use by run %s", kept->key, borrower_of(entry));
        journal_close(entry);
        if (!has_told)
            sandbox_tell(store, "%s; waiting for it", error->text);
        if (fd_wait(store->interrupt, POLLIN, usec_min(deadline, clock_after(TURN_INTERVAL))) ||
            clock_now() >= deadline)
            return -EBUSY;
    }
}

static int record_loan(struct journal *entry, const struct kept *kept, struct error *error)
{
    AUTO_RECORD record = {0};
    record_add(&record, "borrower", kept->run->run);
    return journal_append(entry, &record, JOURNAL_DURABLE, error);
}

int kept_obtain(const struct kept *kept, struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *id = entry_for(kept, sandbox);
    AUTO_JOURNAL entry = JOURNAL_CLOSED;
    int result = take_store(&entry, kept, id, sandbox, error);
    if (result < 0)
        return result;
    entry.secrets = kept->run->secrets;
    text_replace(&sandbox->name, text_format("custody-%s", id));
    sandbox->record = record_in_entry;
    sandbox->context = &entry;
    result = find_or_make(&entry, kept, sandbox, error);
    if (result == 0 && sandbox->role == SANDBOX_FILES && sandbox->backend->lends_files)
        result = record_loan(&entry, kept, error);
    sandbox->context = kept->run;
    return result < 0 ? result : sandbox_record(kept->run, sandbox, error);
}
