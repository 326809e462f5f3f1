#include "teardown/kinds/directory.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/quote.h"
#include "helper/base/remove_tree.h"
#include "helper/base/safe_path.h"
#include "helper/base/socket.h"
#include "teardown/journal/origin.h"

/* What ssh, Python's multiprocessing and Chromium add to a folder's path to name a socket. */
#define SOCKET_ROOM 48

struct directory {
    const struct release_context *context;
    const char *path;
    struct removal_failure trouble;
};

char *directory_path(const char *run, const char *purpose)
{
    const char *chosen = getenv("TMPDIR");
    AUTO_FREE char *base = path_absolute(chosen && *chosen ? chosen : "/tmp");
    return text_format("%s/custody-%s-%s", base, purpose, run);
}

static bool can_use_tmp(void)
{
    return access("/tmp", W_OK) == 0 && safe_path_is_private("/tmp");
}

/* Whether another user could swap a folder in it for their own, which in /tmp they could not. */
static bool is_exposed(const char *base)
{
    return access(base, W_OK) == 0 && !safe_path_is_private(base) && can_use_tmp();
}

char *directory_path_for_sockets(const char *run, const char *purpose)
{
    /* ssh, for one, adds a long suffix to the name that it is given. */
    enum {
        ROOM = 32
    };
    char *path = directory_path(run, purpose);
    AUTO_FREE char *base = path_parent(path);
    if (strlen(path) + ROOM > SOCKET_PATH_MAX || is_exposed(base))
        text_replace(&path, text_format("/tmp%s", strrchr(path, '/')));
    return path;
}

int directory_make(const char *path, struct error *error)
{
    const char *name = NULL;
    AUTO_CLOSE int parent = safe_path_parent(path, &name);
    if (parent < 0 || mkdirat(parent, name, 0700) < 0) {
        int code = parent < 0 ? -parent : errno;
        return error_set(error, code, "cannot make the folder %s (set TMPDIR to another place): %s",
                         path, safe_path_strerror(code));
    }
    return 0;
}

int directory_record(struct journal *journal, const char *path, struct error *error)
{
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, directory_kind.name, strrchr(path, '/') + 1, "directories");
    record_add(&record, "path", path);
    return journal_append(journal, &record, JOURNAL_VOLATILE, error);
}

int directory_create(struct journal *journal, const char *path, struct error *error)
{
    int result = directory_record(journal, path, error);
    return result < 0 ? result : directory_make(path, error);
}

char *directory_shorten(struct journal *journal, const char *path)
{
    if (strlen(path) + SOCKET_ROOM <= SOCKET_PATH_MAX || !can_use_tmp())
        return NULL;
    AUTO_FREE char *link = TEXT_JOIN("/tmp/custody-", journal->run);
    return directory_record(journal, link, NULL) < 0 || symlink(path, link) < 0 ? NULL
                                                                                : text_copy(link);
}

static void *open_directory(const struct holding *holding, const struct release_context *context)
{
    struct directory *directory = memory_new(sizeof *directory);
    directory->context = context;
    directory->path = holding_get(holding, "path");
    return directory;
}

static void close_directory(void *self)
{
    struct directory *directory = self;
    free(directory->trouble.obstacle);
    free(directory);
}

static enum look look(void *self, const struct resources *known, struct resources *found)
{
    (void)known;
    const struct directory *directory = self;
    const struct release_context *context = directory->context;
    const char *path = directory->path;
    const char *why = NULL;
    struct stat status;
    if (!path || !strstr(path, context->run))
        why = "the journal names a folder that custody did not make";
    else if (!context->tree && origin_of(journal_header(context->journal)) == ORIGIN_OTHER_HOST)
        why = "the run was on another host; sweep there";
    else if (lstat(path, &status) == 0)
        resources_add(found, RESOURCE_REMAINING, "directory", path, NULL)->routine = true;
    else if (errno != ENOENT && errno != ENOTDIR)
        why = strerror(errno);
    if (why)
        resources_add(found, RESOURCE_UNKNOWN, "directory", path, NULL)->detail = text_copy(why);
    return why ? LOOK_FAILED : LOOK_DONE;
}

static void remove_directory(void *self, struct resource *const *resources, size_t count)
{
    (void)count;
    struct directory *directory = self;
    struct removal_failure *trouble = &directory->trouble;
    if (!remove_tree(directory->path, trouble))
        text_replace(&resources[0]->detail,
                     text_format("cannot remove %s: %s", trouble->obstacle,
                                 trouble->is_mount ? "something is mounted there"
                                                   : strerror(trouble->failure)));
}

/* rm would go through a bind mount and delete what is elsewhere, so a mount is dealt with first. */
static char *remedy(void *self, const struct resource *resource)
{
    const struct directory *directory = self;
    const struct removal_failure *trouble = &directory->trouble;
    if (resource->state != RESOURCE_REMAINING || !trouble->obstacle)
        return NULL;
    AUTO_FREE char *sweep = release_sweep_command(directory->context, false);
    struct buf command = {0};
    buf_add_text(&command, geteuid() == 0 ? "" : "sudo ");
    buf_add_text(&command, trouble->is_mount ? "umount " : "rm -rf --one-file-system ");
    quote_shell(&command, trouble->is_mount ? trouble->obstacle : directory->path);
    buf_format(&command, " && %s", sweep);
    return buf_take(&command);
}

const struct resource_kind directory_kind = {
    .name = "directory",
    .outside = true,
    .open = open_directory,
    .look = look,
    .remove = remove_directory,
    .remedy = remedy,
    .close = close_directory,
};
