#include "teardown/journal/state.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/safe_path.h"
#include "helper/base/units.h"

#define RUN_ID_ALPHABET "0123456789abcdefghjkmnpqrstvwxyz"
#define ELSEWHERE "set CUSTODY_STATE_DIR to a folder of your own"

#define BELOW_HOME "/.local/state/custody"

static bool is_chosen(void)
{
    const char *chosen = getenv("CUSTODY_STATE_DIR");
    return chosen && *chosen;
}

static char *directory_from_environment(void)
{
    const char *base = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (is_chosen())
        return path_absolute(getenv("CUSTODY_STATE_DIR"));
    if (base && *base == '/')
        return TEXT_JOIN(base, "/custody");
    return home && *home == '/' ? TEXT_JOIN(home, BELOW_HOME) : NULL;
}

/* Whether it is there to be written, or this user could make it. */
static bool is_usable(const char *directory)
{
    AUTO_FREE char *path = text_copy(directory);
    while (access(path, W_OK) < 0) {
        if (errno != ENOENT)
            return errno != EACCES && errno != EROFS && errno != ENOTDIR;
        text_replace(&path, path_parent(path));
    }
    return true;
}

/* It depends on nothing in the environment, so that a sweep by the same user finds it. */
static char *directory_without_home(void)
{
    static const char *const places[] = {"/var/tmp", "/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (access(places[i], W_OK) == 0)
            return TEXT_JOIN(places[i], "/custody-state-", number_text(geteuid()).text);
    return NULL;
}

char *state_directory(struct error *error)
{
    char *directory = directory_from_environment();
    const struct passwd *user = directory ? NULL : getpwuid(geteuid());
    if (user)
        directory = TEXT_JOIN(user->pw_dir, BELOW_HOME);
    if (!directory || (!is_chosen() && !is_usable(directory)))
        text_replace(&directory, directory_without_home());
    if (!directory)
        error_set(error, ENOENT, "there is no writable folder for the journal (" ELSEWHERE ")");
    return directory;
}

int state_open(const char *directory, bool create, struct error *error)
{
    AUTO_CLOSE int found =
        create ? safe_path_make_folders(directory, 0700) : safe_path_folder(directory);
    AUTO_CLOSE int fd = found < 0 ? -1 : openat(found, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        int code = found < 0 ? -found : errno;
        return error_set(error, code, "cannot use the state folder %s: %s (" ELSEWHERE ")",
                         directory, safe_path_strerror(code));
    }
    if (status.st_uid != geteuid())
        return error_set(error, EPERM,
                         "the state folder %s belongs to another user (" ELSEWHERE ")", directory);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error, EPERM,
                         "the state folder %s is writable by others (chmod 700 it, or " ELSEWHERE
                         ")",
                         directory);
    return fd_take(&fd);
}

int state_list(const char *directory, struct texts *runs, struct error *error)
{
    AUTO_CLOSE int fd = state_open(directory, false, error);
    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;
    DIR *listing = fdopendir(fd);
    if (!listing)
        return error_from_errno(error, "cannot list %s", directory);
    fd_take(&fd);

    const struct dirent *entry = NULL;
    for (errno = 0; (entry = readdir(listing)); errno = 0) {
        char *run = run_id_of_entry(entry->d_name);
        if (run)
            texts_adopt(runs, run);
    }
    int result = errno ? error_from_errno(error, "cannot list %s", directory) : 0;
    closedir(listing);
    texts_sort(runs);
    return result;
}

const char *run_id_resolve(const struct texts *runs, const char *name, struct error *error)
{
    const char *match = NULL;
    size_t matches = 0;
    for (size_t i = 0; i < runs->count && *name; i++)
        if (text_after(runs->items[i], name) && matches++ == 0)
            match = runs->items[i];
    if (matches > 1)
        error_set(error, EINVAL, "more than one run begins with '%s'", name);
    else if (matches == 0)
        error_set(error, ENOENT, "there is no run '%s' (see custody ps)", name);
    return matches == 1 ? match : NULL;
}

bool run_id_is_valid(const char *run)
{
    return run && strspn(run, RUN_ID_ALPHABET) == RUN_ID_LENGTH && !run[RUN_ID_LENGTH];
}

int run_id_make(char run[RUN_ID_LENGTH + 1], struct error *error)
{
    unsigned char noise[RUN_ID_LENGTH];
    if (getrandom(noise, sizeof noise, 0) != sizeof noise)
        return error_from_errno(error, "cannot make a run id");
    for (size_t i = 0; i < RUN_ID_LENGTH; i++)
        run[i] = RUN_ID_ALPHABET[noise[i] % (sizeof RUN_ID_ALPHABET - 1)];
    run[RUN_ID_LENGTH] = '\0';
    return 0;
}

char *run_id_of_entry(const char *file_name)
{
    if (strspn(file_name, RUN_ID_ALPHABET) != RUN_ID_LENGTH ||
        !text_equal(file_name + RUN_ID_LENGTH, ENTRY_SUFFIX))
        return NULL;
    return text_copy_bytes(file_name, RUN_ID_LENGTH);
}
