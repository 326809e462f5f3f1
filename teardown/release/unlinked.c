#include "teardown/release/unlinked.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/quote.h"

#define FOLDER_PREFIX "/custody-inner-"
#define LOST_SUFFIX ".lost"
#define ATTEMPTS 10
#define MAX_NOTES 1000

/* The two runs need not have the same TMPDIR. */
static const char *const places[] = {"/tmp", "/dev/shm"};

char *unlinked_name_after(pid_t pid, int64_t start)
{
    return text_format("%d-%lld", pid, (long long)start);
}

static int open_folder(const char *folder)
{
    return open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* A note is a symbolic link, named after the inner run, that holds the path of its state folder.
 * Another inner run can remove the empty folder at any moment. */
static int write_note(const struct journal *journal, const char *folder)
{
    int result = -ENOENT;
    for (int i = 0; i < ATTEMPTS && result == -ENOENT; i++) {
        mode_t mask = umask(0);
        int made = mkdir(folder, S_ISVTX | 0777) < 0 ? -errno : 0;
        umask(mask);
        if (made < 0 && made != -EEXIST)
            return made;
        AUTO_CLOSE int fd = open_folder(folder);
        result = fd < 0 || symlinkat(journal->directory, fd, journal->run) < 0 ? -errno : 0;
    }
    return result;
}

int unlinked_leave_note(struct journal *journal, const char *outer, struct error *error)
{
    int result = -ENOENT;
    for (size_t i = 0; i < COUNT_OF(places) && result < 0; i++) {
        AUTO_FREE char *folder = TEXT_JOIN(places[i], FOLDER_PREFIX, outer);
        AUTO_RECORD record = {0};
        record_add(&record, "note_folder", folder);
        if (journal_append(journal, &record, JOURNAL_VOLATILE, error) < 0)
            return -EIO;
        result = write_note(journal, folder);
    }
    if (result < 0)
        return error_set(error, -result,
                         "cannot leave a note for the outer run in /tmp or /dev/shm: %s",
                         strerror(-result));
    return 0;
}

void unlinked_report_end(const struct journal *journal, bool verified)
{
    const char *folder = record_get(journal_last(journal, "note_folder"), "note_folder");
    AUTO_CLOSE int fd = folder ? open_folder(folder) : -1;
    if (fd < 0)
        return;
    AUTO_FREE char *lost = TEXT_JOIN(journal->run, LOST_SUFFIX);
    if (!verified)
        renameat(fd, journal->run, fd, lost);
    else if (unlinkat(fd, journal->run, 0) == 0)
        rmdir(folder);
}

/* The note's writer chose the path, so the command runs only as that user. */
static char *sweep_command(uid_t user, const char *directory, const char *run)
{
    struct buf command = {0};
    buf_format(&command, "sudo -u '#%u' env CUSTODY_STATE_DIR=", user);
    quote_shell(&command, directory);
    buf_format(&command, " custody sweep %s", run);
    return buf_take(&command);
}

static void read_note(const struct release_context *context, int folder, const char *name,
                      struct resources *found)
{
    AUTO_FREE char *run = text_copy_bytes(name, strcspn(name, "."));
    char directory[PATH_MAX] = "";
    struct stat status;
    if (!run_id_is_valid(run) || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        readlinkat(folder, name, directory, sizeof directory - 1) < 0)
        return;
    struct resource *resource = resources_add(found, RESOURCE_UNKNOWN, "run", run, NULL);
    resource->permanent = text_equal(name + RUN_ID_LENGTH, LOST_SUFFIX);
    resource->detail =
        text_format("it ran inside this one as user %u, and %s", status.st_uid,
                    resource->permanent ? "ended unverified" : "has not been released");
    resource->remedy = resource->permanent ? text_copy("custody doctor")
                                           : sweep_command(status.st_uid, directory, run);
    if (resource->permanent && !context->dry_run)
        unlinkat(folder, name, 0);
}

static void read_folder(const struct release_context *context, const char *folder,
                        struct resources *found)
{
    AUTO_CLOSE int fd = open_folder(folder);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        /* Notes are made in a folder that all can read, so they are in none of these. */
        if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES)
            return;
        char *why = text_format("cannot look for inner runs in %s: %s", folder, strerror(errno));
        struct resource *resource = resources_add(found, RESOURCE_UNKNOWN, "run", NULL, NULL);
        resource->detail = why;
        resource->remedy = release_sweep_command(context, false);
        return;
    }
    fd_take(&fd);
    const struct dirent *entry = NULL;
    for (int i = 0; i < MAX_NOTES && (entry = readdir(listing)); i++)
        read_note(context, dirfd(listing), entry->d_name, found);
    closedir(listing);
    if (!context->dry_run)
        rmdir(folder);
}

void unlinked_find(const struct release_context *context, struct resources *found)
{
    const struct journal *journal = context->journal;
    AUTO_TEXTS names = {0};
    texts_add(&names, context->run);
    for (size_t i = 0; i < journal->count; i++) {
        const struct record *record = journal->records[i];
        if (record_get(record, "keeper"))
            texts_adopt(&names, unlinked_name_after((pid_t)record_number(record, "keeper", 0),
                                                    record_number(record, "keeper_start", 0)));
        if (record_get(record, "holder"))
            texts_adopt(&names, unlinked_name_after(1, record_number(record, "start", 0)));
    }
    for (size_t i = 0; i < names.count * COUNT_OF(places); i++) {
        AUTO_FREE char *folder = TEXT_JOIN(places[i % COUNT_OF(places)], FOLDER_PREFIX,
                                           names.items[i / COUNT_OF(places)]);
        if (access(folder, F_OK) == 0)
            read_folder(context, folder, found);
    }
}
