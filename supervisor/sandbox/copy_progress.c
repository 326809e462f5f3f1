#include "supervisor/sandbox/copy_progress.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "helper/base/fd.h"

#define INTERVAL (250 * MILLISECOND)
#define MEBIBYTE (1 << 20)
#define ERASE_LINE "\r\033[K"

static struct {
    int terminal;
    usec_t began;
    usec_t due;
    uint64_t bytes;
    bool is_shown;
} progress;

void copy_progress_begin(int fd)
{
    progress.terminal = fd;
    progress.began = clock_now();
    progress.due = isatty(fd) ? progress.began + INTERVAL : NEVER;
}

/* A terminal that is stopped must not stop the copy. */
static bool can_write(void)
{
    return fd_wait(progress.terminal, POLLOUT, 0) & POLLOUT;
}

void copy_progress_add(size_t count)
{
    progress.bytes += count;
    usec_t now = clock_now();
    if (now < progress.due || !can_write())
        return;
    double mebibytes = (double)progress.bytes / MEBIBYTE;
    dprintf(progress.terminal, ERASE_LINE "custody: copied %.1f MiB, at %.1f MiB/s", mebibytes,
            mebibytes * SECOND / (double)(now - progress.began));
    progress.due = now + INTERVAL;
    progress.is_shown = true;
}

void copy_progress_end(void)
{
    if (progress.is_shown && can_write())
        dprintf(progress.terminal, ERASE_LINE);
}
