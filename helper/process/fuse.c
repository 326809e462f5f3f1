#include "helper/process/fuse.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/process/child_call.h"

#define TABLE_LIMIT ((size_t)64 << 20)
#define FUSE_TYPE " - fuse"

/* A dead mount answers at once, whereas a live daemon may take any time. */
#define ANSWER_TIMEOUT (1 * SECOND)

/* Columns of /proc/self/mountinfo, counted from 0. */
enum {
    COLUMN_ID,
    COLUMN_DEVICE = 2,
    COLUMN_PATH = 4,
};

struct mount {
    char *name; /* between commas, so that it can be searched for in a list */
    char *path;
    uid_t user;
    gid_t group;
};

/* The table writes a space as \040. */
static char *unescape(const char *text)
{
    struct buf plain = {0};
    for (; *text; text++) {
        bool is_escape = *text == '\\' && strspn(text + 1, "01234567") >= 3;
        buf_add_byte(
            &plain,
            (char)(is_escape ? (text[1] & 3) << 6 | (text[2] & 7) << 3 | (text[3] & 7) : *text));
        text += is_escape ? 3 : 0;
    }
    return buf_take(&plain);
}

/* Returns the table of mounts, or NULL with errno set. The kernel is slow to write it, but tells
 * whoever holds it open of any mount or unmount since. It tells only once, so a child must not ask
 * through its parent's descriptor. */
static const char *current_table(void)
{
    static struct buf table;
    static int watch = -1;
    static pid_t watcher;
    if (watcher != getpid())
        watch = -1;
    if (watch >= 0 && poll(&(struct pollfd){watch, POLLPRI, 0}, 1, 0) == 0)
        return buf_text(&table);
    fd_close(&watch);
    buf_free(&table);
    watcher = getpid();
    watch = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    int result = watch < 0 ? -errno : file_read_fd(watch, TABLE_LIMIT, &table);
    if (result >= 0)
        return buf_text(&table);
    fd_close(&watch);
    errno = -result;
    return NULL;
}

static int each_mount(void (*visit)(const struct mount *mount, void *context), void *context)
{
    const char *table = current_table();
    if (!table)
        return -errno;
    AUTO_TEXTS rows = {0};
    if (strstr(table, FUSE_TYPE))
        texts_split(&rows, table, "\n");
    for (size_t i = 0; i < rows.count; i++) {
        const char *type = strstr(rows.items[i], FUSE_TYPE);
        const char *user = type ? strstr(type, "user_id=") : NULL;
        const char *group = type ? strstr(type, "group_id=") : NULL;
        AUTO_TEXTS columns = {0};
        texts_split(&columns, rows.items[i], " ");
        if (!user || !group || columns.count <= COLUMN_PATH)
            continue;
        AUTO_FREE char *name =
            TEXT_JOIN(",", columns.items[COLUMN_ID], ":", columns.items[COLUMN_DEVICE], ",");
        AUTO_FREE char *path = unescape(columns.items[COLUMN_PATH]);
        visit(&(struct mount){name, path, (uid_t)strtoul(strchr(user, '=') + 1, NULL, 10),
                              (gid_t)strtoul(strchr(group, '=') + 1, NULL, 10)},
              context);
    }
    return 0;
}

static void add_name(const struct mount *mount, void *names)
{
    buf_add_text(names, mount->name);
}

char *fuse_list_mounts(void)
{
    AUTO_BUF names = {0};
    return each_mount(add_name, &names) < 0 ? NULL : text_copy(buf_text(&names));
}

/* Asked in a child, which can hang, and can become the only user that the mount answers to. */
static bool is_dead(const struct mount *mount)
{
    AUTO_CHILD_CALL call = CHILD_CALL_NONE;
    pid_t child = child_call_fork(&call, NULL);
    if (child < 0)
        return true;
    if (child == 0) {
        struct statfs status;
        bool is_owner = setgid(mount->group) == 0 && setuid(mount->user) == 0;
        bool is_cut_off = statfs(mount->path, &status) < 0 && errno == ENOTCONN;
        child_call_reply(&call, is_cut_off && is_owner, NULL);
        _exit(EXIT_SUCCESS);
    }
    fd_wait(call.fd, POLLIN, clock_after(ANSWER_TIMEOUT));
    bool is_cut_off = child_call_result(&call, false, NULL);
    /* A daemon that has accepted the request can block even a killed process. */
    child_call_kill(&call, clock_after(ANSWER_TIMEOUT));
    return is_cut_off;
}

struct search {
    const char *before;
    struct texts *paths;
};

static void add_if_dead(const struct mount *mount, void *context)
{
    const struct search *search = context;
    if (!strstr(search->before, mount->name) && is_dead(mount))
        texts_add(search->paths, mount->path);
}

int fuse_find_dead(const char *before, struct texts *paths)
{
    return each_mount(add_if_dead, &(struct search){before, paths});
}
