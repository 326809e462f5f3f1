/* A run's entry in the journal: an append-only file of records, locked while the run is alive. */
#pragma once

#include "helper/base/clock.h"
#include "helper/base/error.h"
#include "teardown/record.h"

#define JOURNAL_VERSION 1
#define JOURNAL_SUFFIX ".run"
#define RUN_ID_LENGTH 16

struct journal {
    char run[RUN_ID_LENGTH + 1];
    char *directory;
    char *path;
    int fd;
    struct secrets *secrets; /* masked in what is written; not owned */
    struct record **records; /* the first is the header */
    size_t count;
    struct buf seen; /* the lines of the file that `records` accounts for */
    bool damaged;    /* a line could not be read, and it was not merely torn */
    bool synced;
};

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
