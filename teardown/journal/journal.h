/* A run's entry in the journal: an append-only file of records, locked while the run is alive.
 * Several processes may append to it at once. docs/journal.md describes the format. */
#pragma once

#include "helper/base/clock.h"
#include "helper/base/error.h"
#include "teardown/journal/record.h"
#include "teardown/journal/state.h"

#define JOURNAL_VERSION 1
#define JOURNAL_MAX_BYTES ((size_t)256 << 20)

struct journal_line;

/* Start from JOURNAL_CLOSED. */
struct journal {
    char run[RUN_ID_LENGTH + 1];
    char *directory;
    int directory_fd;
    int fd;
    struct secrets *secrets;       /* masked in what is written; not owned */
    const struct record **records; /* in order; the first is the header */
    size_t count;
    struct journal_line **lines; /* where the records are stored */
    size_t line_count;
    size_t read_up_to; /* the bytes of whole lines that the last reading saw */
    bool damaged;      /* something could not be read, and it was not merely a torn line */
    bool synced;       /* the entry's name is on the disk */
};

#define JOURNAL_CLOSED ((struct journal){.directory_fd = -1, .fd = -1})
#define AUTO_JOURNAL __attribute__((cleanup(journal_close))) struct journal

/* Makes an empty entry for a new run, and locks it. Forked children share the lock. */
int journal_create(struct journal *journal, const char *directory, struct error *error);

/* Opens an entry without reading it; -ENOENT if there is none. */
int journal_open(struct journal *journal, const char *directory, const char *run,
                 struct error *error);

/* The same for an entry that belongs to no process, which is made empty if there is none. */
int journal_open_or_create(struct journal *journal, const char *directory, const char *run,
                           struct error *error);

/* Starts the first record of an entry. `argv` is from receipt_argv(). */
int journal_begin_header(struct record *header, const struct journal *journal, const char *argv,
                         struct error *error);

void journal_close(struct journal *journal);

/* Starts a record of something that the run owns. `scope` is its word in the receipt, or NULL. */
void journal_begin_holding(struct record *record, const char *kind, const char *key,
                           const char *scope);

enum durability {
    JOURNAL_VOLATILE, /* it names nothing that survives a reboot */
    JOURNAL_DURABLE,  /* it is on the disk when the call returns */
};

/* Appends a copy of `record`. This process remembers it even if the write fails. */
int journal_append(struct journal *journal, const struct record *record, enum durability durability,
                   struct error *error);

/* Makes all that was appended so far durable. */
int journal_sync(struct journal *journal);

/* Brings `records` up to date with what all processes have written. Earlier pointers to records
 * stay good. */
void journal_read(struct journal *journal);

/* The value of a field in the newest record with that key among those written since the last
 * reading, to be freed; or NULL. */
char *journal_news(const struct journal *journal, const char *key, const char *name);

/* The newest record that has the field, or NULL. */
const struct record *journal_last(const struct journal *journal, const char *name);

/* The record that says what the run is, or NULL. */
const struct record *journal_header(const struct journal *journal);

/* Whether the run's front or keeper holds the lock. If that cannot be told, it is alive. */
bool journal_is_alive(const struct journal *journal);

/* Whether the entry is still in the state folder. */
bool journal_exists(const struct journal *journal);

/* Gives up the run's lock, for every process that shares it. */
void journal_unlock(const struct journal *journal);

/* Becomes the only one at work on a dead run's entry, until it is closed. Returns -EBUSY if the run
 * is alive, -ENOENT if the entry has gone, and -EAGAIN if another still has it at `deadline`. */
int journal_claim(struct journal *journal, usec_t deadline);

/* Makes sweeps wait until this process, and those that it forks, have closed the entry. */
void journal_hold(const struct journal *journal);

int journal_delete(const struct journal *journal);
