#include "helper/cgroup/cgroup.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/texts.h"
#include "helper/base/units.h"

#define LIST_LIMIT ((size_t)64 << 20)
#define MAX_DEPTH 256

/* 1 or 2; or 0 for what is no cgroup. */
static int version_of(const char *path)
{
    struct statfs filesystem;
    if (statfs(path, &filesystem) < 0)
        return 0;
    return filesystem.f_type == CGROUP2_SUPER_MAGIC ? 2 : filesystem.f_type == CGROUP_SUPER_MAGIC;
}

struct search {
    const char *controller; /* NULL for version 2 */
    char *own;              /* this process's cgroup there */
    struct cgroup_location *location;
};

/* `root` is the cgroup that the mount shows at its top. */
static bool try_mount(const struct search *search, const char *mount, const char *root)
{
    const char *below = strcmp(root, "/") == 0 ? search->own : text_after(search->own, root);
    if (!below || (*below && *below != '/'))
        return false;
    AUTO_FREE char *path = TEXT_JOIN(mount, strcmp(below, "/") == 0 ? "" : below);
    if (version_of(path) != (search->controller ? 1 : 2))
        return false;
    *search->location = (struct cgroup_location){text_copy(mount), text_copy(path), false};
    return true;
}

static bool list_has(const char *list, size_t length, const char *word)
{
    AUTO_FREE char *copy = text_copy_bytes(list, length);
    AUTO_TEXTS words = {0};
    texts_split(&words, copy, ",");
    return texts_contain(&words, word);
}

static bool search_mounts(const struct search *search)
{
    enum {
        ROOT = 3,
        MOUNT_POINT = 4
    };
    AUTO_BUF table = {0};
    AUTO_TEXTS lines = {0};
    file_read(AT_FDCWD, "/proc/self/mountinfo", LIST_LIMIT, &table);
    texts_split(&lines, buf_text(&table), "\n");
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_TEXTS columns = {0};
        if (strstr(lines.items[i], search->controller ? " - cgroup " : " - cgroup2 "))
            texts_split(&columns, lines.items[i], " ");
        if (columns.count <= MOUNT_POINT)
            continue;
        const char *options = columns.items[columns.count - 1];
        if ((!search->controller || list_has(options, strlen(options), search->controller)) &&
            try_mount(search, columns.items[MOUNT_POINT], columns.items[ROOT]))
            return true;
    }
    return false;
}

static struct buf noted;

static void read_membership(struct buf *text)
{
    file_read(AT_FDCWD, "/proc/self/cgroup", LIST_LIMIT, text);
}

void cgroup_forget_membership(void)
{
    buf_resize(&noted, 0);
}

void cgroup_note_membership(void)
{
    cgroup_forget_membership();
    read_membership(&noted);
}

/* From lines of NUMBER:CONTROLLERS:PATH; to be freed. NULL if it is out of sight. */
static char *own_cgroup(const char *controller)
{
    AUTO_BUF fresh = {0};
    if (noted.length == 0)
        read_membership(&fresh);
    const char *at = buf_text(noted.length ? &noted : &fresh);
    for (; (at = strchr(at, ':')); at += strcspn(at, "\n")) {
        size_t length = strcspn(++at, ":");
        const char *path = at + length + (at[length] == ':');
        if (controller ? list_has(at, length, controller) : length == 0)
            return text_after(path, "/..") ? NULL : text_copy_bytes(path, strcspn(path, "\n"));
    }
    return NULL;
}

/* Reading the mount table costs more than trying the usual places. */
int cgroup_locate(struct cgroup_location *location, struct error *error)
{
    AUTO_FREE char *own = own_cgroup(NULL);
    char *last = own ? strrchr(own, '/') : NULL;
    bool is_aside = last && text_equal(last, "/" CGROUP_ASIDE);
    if (is_aside)
        last[last == own] = '\0';
    struct search search = {NULL, own, location};
    if (!own || !(try_mount(&search, "/sys/fs/cgroup", "/") ||
                  try_mount(&search, "/sys/fs/cgroup/unified", "/") || search_mounts(&search)))
        return error_set(error, ENOENT, "no cgroup v2 hierarchy is mounted here");
    location->is_aside = is_aside;
    return 0;
}

bool cgroup_locate_v1(struct cgroup_location *location, const char *controller)
{
    AUTO_FREE char *own = own_cgroup(controller);
    AUTO_FREE char *usual = text_format("/sys/fs/cgroup/%s", controller);
    /* cpu and cpuacct are often links to one hierarchy, which must have one name. */
    AUTO_FREE char *resolved = own && text_after(controller, "cpu") ? realpath(usual, NULL) : NULL;
    struct search search = {controller, own, location};
    return own && (try_mount(&search, resolved ? resolved : usual, "/") || search_mounts(&search));
}

void cgroup_location_free(struct cgroup_location *location)
{
    free(location->mount);
    free(location->path);
    *location = (struct cgroup_location){0};
}

bool cgroup_is_root(const char *path)
{
    AUTO_FREE char *type = TEXT_JOIN(path, "/cgroup.type");
    return access(type, F_OK) < 0;
}

char *cgroup_entrance(const char *path)
{
    AUTO_FREE char *aside = TEXT_JOIN(path, "/" CGROUP_ASIDE);
    return text_copy(access(aside, F_OK) == 0 ? aside : path);
}

int64_t cgroup_view(const char *mount)
{
    struct stat status;
    errno = 0;
    if (version_of(mount) && stat(mount, &status) == 0)
        return (int64_t)status.st_ino;
    return error_is_shortage(-errno) ? -errno : 0;
}

int cgroup_create(const char *path, struct error *error)
{
    if (mkdir(path, 0755) < 0)
        return error_from_errno(error, "cannot make the cgroup %s", path);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        fd = error_from_errno(error, "cannot open the cgroup %s", path);
        rmdir(path);
    }
    return fd;
}

/* The command may have taken our permissions away. Links cannot exist here. */
static bool regain(int parent, const char *name, int wanted, mode_t mode)
{
    return faccessat(parent, name, wanted, AT_EACCESS) == 0 || fchmodat(parent, name, mode, 0) == 0;
}

struct walk {
    int (*visit)(int parent, const char *name, int cgroup, void *context);
    void *context;
};

/* Visits children before their parent, and returns the last failure. */
static int walk_from(int parent, const char *name, const struct walk *walk, int depth)
{
    if (depth > MAX_DEPTH)
        return -ELOOP;
    regain(parent, name, R_OK | W_OK | X_OK, 0755);
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        return errno == ENOENT ? 0 : -errno;
    int cgroup = fd_take(&fd);

    int failure = 0;
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") ||
            text_equal(entry->d_name, ".."))
            continue;
        int result = walk_from(cgroup, entry->d_name, walk, depth + 1);
        failure = result < 0 ? result : failure;
    }
    int result = walk->visit(parent, name, cgroup, walk->context);
    closedir(directory);
    return result < 0 ? result : failure;
}

static int list_members(int parent, const char *name, int cgroup, void *context)
{
    (void)parent;
    (void)name;
    AUTO_BUF text = {0};
    AUTO_TEXTS pids = {0};
    regain(cgroup, "cgroup.procs", R_OK, 0644);
    int result = file_read(cgroup, "cgroup.procs", LIST_LIMIT, &text);
    texts_split(&pids, buf_text(&text), "\n");
    for (size_t i = 0; i < pids.count; i++) {
        struct process member;
        if (process_read((pid_t)strtol(pids.items[i], NULL, 10), &member) == 0 && member.alive)
            processes_add(context, &member);
    }
    /* A threaded cgroup has no list: its processes are on the one above. */
    return result == -EOPNOTSUPP || result == -ENOENT || result == -ENODEV ? 0 : result;
}

int cgroup_list(const char *path, struct processes *members)
{
    return walk_from(AT_FDCWD, path, &(struct walk){list_members, members}, 0);
}

void cgroup_kill(const char *path)
{
    AUTO_CLOSE int cgroup = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (cgroup < 0 || file_poke(cgroup, "cgroup.kill", "1") == 0)
        return;
    AUTO_PROCESSES members = {0};
    file_poke(cgroup, "cgroup.freeze", "1");
    cgroup_list(path, &members);
    for (size_t i = 0; i < members.count; i++)
        process_signal(&members.items[i], SIGKILL);
    file_poke(cgroup, "cgroup.freeze", "0");
}

bool cgroup_wait_empty(const char *path, usec_t deadline)
{
    AUTO_FREE char *name = text_format("%s/cgroup.events", path);
    regain(AT_FDCWD, name, R_OK, 0444);
    AUTO_CLOSE int events = open(name, O_RDONLY | O_CLOEXEC);
    if (events < 0)
        return errno == ENOENT;
    for (;;) {
        char text[128] = "";
        if (pread(events, text, sizeof text - 1, 0) < 0)
            return errno == ENODEV;
        if (strstr(text, "populated 0"))
            return true;
        if (clock_now() >= deadline)
            return false;
        fd_wait(events, POLLPRI, deadline);
    }
}

static int remove_one(int parent, const char *name, int cgroup, void *context)
{
    (void)cgroup;
    (void)context;
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : -errno;
}

int cgroup_remove(const char *path)
{
    if (remove_one(AT_FDCWD, path, -1, NULL) == 0)
        return 0;
    return walk_from(AT_FDCWD, path, &(struct walk){remove_one, NULL}, 0);
}

void cgroup_evict(const char *path, pid_t pid)
{
    AUTO_FREE char *above = path_parent(path);
    AUTO_CLOSE int parent = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (file_poke(parent, "cgroup.procs", number_text(pid).text) == -EBUSY)
        file_poke(parent, CGROUP_ASIDE "/cgroup.procs", number_text(pid).text);
}
