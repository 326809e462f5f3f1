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
#include "helper/process/private.h"
#include "teardown/release/memory_note.h"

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

char *unlinked_name_by_tag(uint64_t tag)
{
    return text_format("tag-%llu", (unsigned long long)tag);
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

/* Nothing here shows which of the places the outer run can see, so each gets a note. */
int unlinked_leave_note(struct journal *journal, const char *outer, struct error *error)
{
    AUTO_RECORD record = {0};
    record_add(&record, "note_for", outer);
    if (journal_append(journal, &record, JOURNAL_VOLATILE, error) < 0)
        return -EIO;
    int result = memory_note_write(journal, outer);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *folder = TEXT_JOIN(places[i], FOLDER_PREFIX, outer);
        int written = write_note(journal, folder);
        result = result < 0 ? written : result;
    }
    if (result < 0)
        return error_set(error, -result,
                         "cannot leave a note for the outer run in /tmp or /dev/shm: %s",
                         strerror(-result));
    return 0;
}

static void end_note(const struct journal *journal, const char *folder, bool verified)
{
    AUTO_CLOSE int fd = open_folder(folder);
    if (fd < 0)
        return;
    AUTO_FREE char *lost = TEXT_JOIN(journal->run, LOST_SUFFIX);
    if (!verified)
        renameat(fd, journal->run, fd, lost);
    else if (unlinkat(fd, journal->run, 0) == 0)
        rmdir(folder);
}

void unlinked_report_end(const struct journal *journal, bool verified)
{
    const char *outer = record_get(journal_last(journal, "note_for"), "note_for");
    if (!outer)
        return;
    memory_note_end(journal, verified);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *folder = TEXT_JOIN(places[i], FOLDER_PREFIX, outer);
        end_note(journal, folder, verified);
    }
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

static void add_run(struct resources *found, const char *run, uid_t user, const char *directory,
                    bool is_lost)
{
    if (resources_find(found, "run", run))
        return;
    struct resource *resource = resources_add(found, RESOURCE_UNKNOWN, "run", run, NULL);
    resource->permanent = is_lost;
    resource->detail = text_format("it ran inside this one as user %u, and %s", user,
                                   is_lost ? "ended unverified" : "has not been released");
    resource->remedy = is_lost ? text_copy("custody doctor") : sweep_command(user, directory, run);
}

struct search {
    const struct release_context *context;
    const struct texts *names;
    struct resources *found;
};

static bool read_memory_note(const struct memory_note *note, uid_t user, void *context)
{
    const struct search *search = context;
    if (!texts_contain(search->names, note->outer))
        return false;
    add_run(search->found, note->run, user, note->directory, note->is_lost);
    return note->is_lost && !search->context->dry_run;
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
    bool is_lost = text_equal(name + RUN_ID_LENGTH, LOST_SUFFIX);
    add_run(found, run, status.st_uid, directory, is_lost);
    if (is_lost && !context->dry_run)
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
    texts_adopt(&names, unlinked_name_by_tag(process_tag_of_run(context->run)));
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
        AUTO_FREE char *inside = private_path_inside(context->namespaces, folder);
        if (!text_equal(inside, folder) && access(inside, F_OK) == 0)
            read_folder(context, inside, found);
    }
    memory_note_each(read_memory_note, &(struct search){context, &names, found});
}
