#include "teardown/journal/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "teardown/journal/origin.h"

/* Follows a line that a crash or a full disk cut short, to tell it from a damaged one. */
#define TORN_MARK "{\"torn\":\"1\"}\n"

/* Open-file-description locks, on one byte each: they can be tested without being taken. */
enum lock {
    LOCK_ALIVE,
    LOCK_CLAIM,
};

struct journal_line {
    struct record record;
    char *written; /* how this process wrote it; NULL for one that it read */
};

struct entry_name {
    char text[RUN_ID_LENGTH + sizeof ENTRY_SUFFIX];
};

static struct entry_name entry_name(const struct journal *journal)
{
    struct entry_name name;
    memcpy(name.text, journal->run, RUN_ID_LENGTH);
    memcpy(name.text + RUN_ID_LENGTH, ENTRY_SUFFIX, sizeof ENTRY_SUFFIX);
    return name;
}

static int set_lock(int fd, enum lock lock, short type)
{
    struct flock range = {.l_type = type, .l_start = lock, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &range) < 0 ? -errno : 0;
}

static bool is_locked(int fd, enum lock lock)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = lock, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &range) < 0 || range.l_type != F_UNLCK;
}

static int open_entry(struct journal *journal, int flags)
{
    flags |= O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    journal->fd = openat(journal->directory_fd, entry_name(journal).text, flags, 0600);
    return journal->fd < 0 ? -errno : 0;
}

static int open_directory(struct journal *journal, const char *directory, bool create,
                          struct error *error)
{
    journal->directory = text_copy(directory);
    journal->directory_fd = state_open(directory, create, error);
    return journal->directory_fd < 0 ? journal->directory_fd : 0;
}

int journal_create(struct journal *journal, const char *directory, struct error *error)
{
    int result = open_directory(journal, directory, true, error);
    /* A sweep can meet the file before it is locked, and take it for a dead run's. */
    for (int attempt = 0; result == 0 && attempt < 100; attempt++) {
        fd_close(&journal->fd);
        if (run_id_make(journal->run, error) < 0)
            return -EIO;
        result = open_entry(journal, O_CREAT | O_EXCL | O_NOATIME);
        if (result == 0)
            result = set_lock(journal->fd, LOCK_ALIVE, F_WRLCK);
        if (result < 0)
            return error_set(error, -result,
                             "cannot write to the state folder %s: %s (set CUSTODY_STATE_DIR to "
                             "another)",
                             directory, strerror(-result));
        if (!is_locked(journal->fd, LOCK_CLAIM) && journal_exists(journal))
            return 0;
        journal_delete(journal);
    }
    return result < 0 ? result : error_set(error, EAGAIN, "cannot lock an entry in %s", directory);
}

static int open_named(struct journal *journal, const char *directory, const char *run, int flags,
                      struct error *error)
{
    if (!run_id_is_valid(run))
        return error_set(error, EINVAL, "%s is no run id", run);
    memcpy(journal->run, run, sizeof journal->run);
    int result = open_directory(journal, directory, false, error);
    if (result < 0)
        return result;
    struct stat status;
    if (open_entry(journal, flags) < 0 || fstat(journal->fd, &status) < 0)
        return error_from_errno(error, "cannot open %s/%s", directory, entry_name(journal).text);
    if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        (status.st_mode & (S_IWGRP | S_IWOTH)))
        return error_set(error, EPERM, "someone else can write %s/%s, so it is not acted on",
                         directory, entry_name(journal).text);
    return 0;
}

int journal_open(struct journal *journal, const char *directory, const char *run,
                 struct error *error)
{
    return open_named(journal, directory, run, 0, error);
}

int journal_open_or_create(struct journal *journal, const char *directory, const char *run,
                           struct error *error)
{
    return open_named(journal, directory, run, O_CREAT, error);
}

int journal_begin_header(struct record *header, const struct journal *journal, const char *argv,
                         struct error *error)
{
    record_add_number(header, "version", JOURNAL_VERSION);
    record_add(header, "run", journal->run);
    record_add_number(header, "started", time(NULL));
    int result = origin_record(header, error);
    record_add(header, "argv", argv);
    return result;
}

void journal_close(struct journal *journal)
{
    for (size_t i = 0; i < journal->line_count; i++) {
        record_free(&journal->lines[i]->record);
        free(journal->lines[i]->written);
        free(journal->lines[i]);
    }
    free(journal->lines);
    free(journal->records);
    free(journal->directory);
    fd_close(&journal->fd);
    fd_close(&journal->directory_fd);
    *journal = JOURNAL_CLOSED;
}

void journal_begin_holding(struct record *record, const char *kind, const char *key,
                           const char *scope)
{
    record_add(record, "own", kind);
    record_add(record, "key", key);
    record_add(record, "scope", scope);
}

static struct journal_line *store_line(struct journal *journal)
{
    journal->lines =
        memory_grow(journal->lines, journal->line_count, sizeof(struct journal_line *));
    journal->lines[journal->line_count] = memory_new(sizeof(struct journal_line));
    return journal->lines[journal->line_count++];
}

static void list_record(struct journal *journal, const struct record *record)
{
    journal->records = memory_grow(journal->records, journal->count, sizeof(struct record *));
    journal->records[journal->count++] = record;
}

static bool ends_torn(int fd)
{
    char last = '\n';
    off_t size = lseek(fd, 0, SEEK_END);
    return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

int journal_sync(struct journal *journal)
{
    if (fdatasync(journal->fd) < 0 && errno != EINVAL)
        return -errno;
    if (!journal->synced && fsync(journal->directory_fd) < 0 && errno != EINVAL)
        return -errno;
    journal->synced = true;
    return 0;
}

int journal_append(struct journal *journal, const struct record *record, enum durability durability,
                   struct error *error)
{
    AUTO_BUF text = {0};
    if (ends_torn(journal->fd))
        buf_add_text(&text, "\n" TORN_MARK);
    size_t start = text.length;
    record_encode(record, journal->secrets, &text);

    struct journal_line *line = store_line(journal);
    record_copy(&line->record, record);
    line->written = text_copy(text.data + start);
    list_record(journal, &line->record);

    int result = fd_write_all(journal->fd, text.data, text.length);
    if (result == 0 && durability == JOURNAL_DURABLE)
        result = journal_sync(journal);
    if (result < 0)
        return error_set(error, -result, "cannot write the journal in the state folder %s: %s",
                         journal->directory, strerror(-result));
    return 0;
}

/* The first line from `*cursor` on that this process wrote, or NULL. */
static const struct journal_line *next_written(const struct journal *journal, size_t *cursor)
{
    while (*cursor < journal->line_count && !journal->lines[*cursor]->written)
        ++*cursor;
    return *cursor < journal->line_count ? journal->lines[*cursor] : NULL;
}

/* This process's own records are taken from memory, where they are whole and unmasked. */
void journal_read(struct journal *journal)
{
    AUTO_BUF file = {0};
    journal->damaged = lseek(journal->fd, 0, SEEK_SET) < 0 ||
                       file_read_fd(journal->fd, JOURNAL_MAX_BYTES, &file) < 0;
    journal->count = 0;
    size_t cursor = 0;
    for (size_t at = 0, length = 0; at < file.length; at += length) {
        const char *text = file.data + at;
        const char *newline = memchr(text, '\n', file.length - at);
        length = newline ? (size_t)(newline - text) + 1 : file.length - at;
        journal->read_up_to = newline ? at + length : at;
        const struct journal_line *own = next_written(journal, &cursor);
        if (own && text_after(text, own->written)) {
            list_record(journal, &own->record);
            cursor++;
            continue;
        }
        struct record *record = &store_line(journal)->record;
        if (record_decode(record, text, length) == 0)
            list_record(journal, record);
        else if (newline && length > 1 && !text_after(newline + 1, TORN_MARK))
            journal->damaged = true;
    }
    for (; next_written(journal, &cursor); cursor++)
        list_record(journal, &journal->lines[cursor]->record);
}

char *journal_news(const struct journal *journal, const char *key, const char *name)
{
    AUTO_BUF news = {0};
    if (lseek(journal->fd, (off_t)journal->read_up_to, SEEK_SET) >= 0)
        file_read_fd(journal->fd, JOURNAL_MAX_BYTES, &news);
    char *value = NULL;
    const char *text = buf_text(&news);
    for (const char *at = text; *key && (at = strstr(at, key)); at += strcspn(at, "\n")) {
        const char *line = at;
        while (line > text && line[-1] != '\n')
            line--;
        AUTO_RECORD record = {0};
        if (record_decode(&record, line, strcspn(line, "\n")) == 0 &&
            text_equal(record_get(&record, "key"), key) && record_get(&record, name))
            text_replace(&value, text_copy(record_get(&record, name)));
    }
    return value;
}

const struct record *journal_last(const struct journal *journal, const char *name)
{
    for (size_t i = journal->count; i > 0; i--)
        if (record_get(journal->records[i - 1], name))
            return journal->records[i - 1];
    return NULL;
}

const struct record *journal_header(const struct journal *journal)
{
    return journal_last(journal, "version");
}

bool journal_is_alive(const struct journal *journal)
{
    return is_locked(journal->fd, LOCK_ALIVE);
}

bool journal_exists(const struct journal *journal)
{
    struct stat status;
    return fstat(journal->fd, &status) < 0 || status.st_nlink > 0;
}

void journal_unlock(const struct journal *journal)
{
    set_lock(journal->fd, LOCK_ALIVE, F_UNLCK);
}

int journal_claim(struct journal *journal, usec_t deadline)
{
    if (journal_is_alive(journal))
        return -EBUSY;
    while (set_lock(journal->fd, LOCK_CLAIM, F_WRLCK) < 0) {
        if (clock_now() >= deadline)
            return -EAGAIN;
        clock_pause(10 * MILLISECOND);
    }
    if (!journal_exists(journal))
        return -ENOENT;
    return journal_is_alive(journal) ? -EBUSY : 0;
}

void journal_hold(const struct journal *journal)
{
    set_lock(journal->fd, LOCK_CLAIM, F_WRLCK);
}

int journal_delete(const struct journal *journal)
{
    int result = unlinkat(journal->directory_fd, entry_name(journal).text, 0);
    return result < 0 && errno != ENOENT ? -errno : 0;
}
