#include "supervisor/lib/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/base/fd.h"

void descriptors_free(struct descriptors *descriptors)
{
    for (size_t i = 0; i < descriptors->owned_count; i++)
        fd_close(&descriptors->owned[i]);
    free(descriptors->placements);
    *descriptors = (struct descriptors){0};
}

static int place(struct descriptors *descriptors, int fd, int number, struct error *error)
{
    struct placement *all = memory_grow(descriptors->placements, descriptors->count, sizeof *all);
    if (!all)
        return error_set(error, ENOMEM, "out of memory");
    descriptors->placements = all;
    all[descriptors->count++] = (struct placement){fd, number};
    return 0;
}

/* The lowest number above `number` that no placement leads to, or with `nor_from` comes from. */
static int next_unused(const struct descriptors *descriptors, int number, bool nor_from)
{
    for (bool used = true; used;) {
        number++;
        used = false;
        for (size_t i = 0; i < descriptors->count && !used; i++)
            used = descriptors->placements[i].number == number ||
                   (nor_from && descriptors->placements[i].fd == number);
    }
    return number;
}

/* In a host that has closed 0, 1 or 2, its next printf() would otherwise land in our descriptor. */
static int lift(int fd)
{
    if (fd > STDERR_FILENO)
        return fd;
    AUTO_CLOSE int low = fd;
    return fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/* Keeps one end of a new pair for the host, and returns the other, or -1 with errno set. */
static int split_pair(struct descriptors *descriptors, const int pair[2], int host_end, int *host)
{
    *host = lift(pair[host_end]);
    int other = lift(pair[!host_end]);
    descriptors->owned[descriptors->owned_count++] = other;
    return *host < 0 ? -1 : other;
}

static int check_open(int fd, struct error *error)
{
    if (fd >= 0 && fcntl(fd, F_GETFD) < 0)
        return error_set(error, EBADF, "cannot give descriptor %d to the command: it is not open",
                         fd);
    return 0;
}

static int add_stream(struct descriptors *descriptors, int stream, int source, int *host_end,
                      struct error *error)
{
    int fd = source;
    /* One that is close-on-exec is some file that happened to land where a stream was closed. */
    if (source == CUSTODY_INHERIT && fd_is_inherited(stream))
        fd = stream;
    if (source == CUSTODY_PIPE) {
        int pair[2];
        if (pipe2(pair, O_CLOEXEC) < 0 ||
            (fd = split_pair(descriptors, pair, stream == STDIN_FILENO, host_end)) < 0)
            return error_from_errno(error, "cannot make a pipe for the command");
    }
    descriptors->streams[stream] = fd < 0 ? -1 : next_unused(descriptors, STDERR_FILENO, false);
    return fd < 0 ? 0 : place(descriptors, fd, descriptors->streams[stream], error);
}

int descriptors_add_command(struct descriptors *descriptors, const custody_options *options,
                            int pipes[STREAM_COUNT], struct error *error)
{
    /* All are checked before anything is opened, which could take a closed one's number. */
    int result = 0;
    for (int stream = 0; stream < STREAM_COUNT && result == 0; stream++)
        result = check_open(options->sources[stream], error);
    for (size_t i = 0; i < options->kept_count && result == 0; i++) {
        result = check_open(options->kept[i].fd, error);
        if (result == 0)
            result = place(descriptors, options->kept[i].fd, options->kept[i].number, error);
    }
    for (int stream = 0; stream < STREAM_COUNT && result == 0; stream++)
        result = add_stream(descriptors, stream, options->sources[stream], &pipes[stream], error);
    return result;
}

int descriptors_add_socket(struct descriptors *descriptors, int *socket, struct error *error)
{
    int pair[2];
    int fd;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0 ||
        (fd = split_pair(descriptors, pair, 0, socket)) < 0)
        return error_from_errno(error, "cannot make a socket to custody");
    int result = place(descriptors, fd, STDIN_FILENO, error);
    return result < 0 ? result : place(descriptors, fd, STDOUT_FILENO, error);
}

/* Each goes by way of a spare number, since one's target may be another's source. */
static int move_all(const struct descriptors *descriptors, posix_spawn_file_actions_t *actions)
{
    int code = 0;
    int spare = STDERR_FILENO;
    for (size_t i = 0; i < descriptors->count && code == 0; i++) {
        spare = next_unused(descriptors, spare, true);
        code = posix_spawn_file_actions_adddup2(actions, descriptors->placements[i].fd, spare);
    }
    spare = STDERR_FILENO;
    for (size_t i = 0; i < descriptors->count && code == 0; i++) {
        spare = next_unused(descriptors, spare, true);
        code = posix_spawn_file_actions_adddup2(actions, spare, descriptors->placements[i].number);
        if (code == 0)
            code = posix_spawn_file_actions_addclose(actions, spare);
    }
    return code;
}

#if __GLIBC_PREREQ(2, 34)

static int close_above(int highest, posix_spawn_file_actions_t *actions)
{
    return posix_spawn_file_actions_addclosefrom_np(actions, highest + 1);
}

#else

struct closing {
    int highest;
    posix_spawn_file_actions_t *actions;
    int code;
};

static void close_if_above(int fd, void *context)
{
    struct closing *closing = context;
    if (fd > closing->highest && closing->code == 0 && fd_is_inherited(fd))
        closing->code = posix_spawn_file_actions_addclose(closing->actions, fd);
}

/* This misses what another thread opens meanwhile without O_CLOEXEC, as any spawn would. */
static int close_above(int highest, posix_spawn_file_actions_t *actions)
{
    AUTO_CLOSE int directory = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return errno;
    struct closing closing = {highest, actions, 0};
    int result = fd_each_number(directory, close_if_above, &closing);
    return result < 0 ? -result : closing.code;
}

#endif

static int close_others(const struct descriptors *descriptors, posix_spawn_file_actions_t *actions)
{
    int highest = STDERR_FILENO;
    for (size_t i = 0; i < descriptors->count; i++)
        if (descriptors->placements[i].number > highest)
            highest = descriptors->placements[i].number;
    int code = 0;
    for (int fd = STDERR_FILENO; code == 0 && (fd = next_unused(descriptors, fd, false)) < highest;)
        code = posix_spawn_file_actions_addclose(actions, fd);
    return code ? code : close_above(highest, actions);
}

int descriptors_arrange(const struct descriptors *descriptors, posix_spawn_file_actions_t *actions)
{
    int code = move_all(descriptors, actions);
    if (code == 0)
        code = close_others(descriptors, actions);
    if (code == 0)
        code = posix_spawn_file_actions_addopen(actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    return -code;
}
