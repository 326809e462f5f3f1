#include "helper/tar/staged.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "helper/base/memory.h"
#include "helper/base/random.h"

static struct {
    int folder;
    const char *name;
    char *temporary;
    const char *volatile made; /* one of those two names; NULL if nothing is under way */
} staged;

int staged_make_file(int folder, const char *name, const void *context)
{
    const mode_t *mode = context;
    return openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, *mode);
}

int staged_begin(int folder, const char *name, staged_maker *make, const void *context)
{
    staged.folder = folder;
    staged.name = name;
    int result = make(folder, name, context);
    if (result < 0 && errno == EEXIST) {
        AUTO_FREE char *random = random_hex(8);
        text_replace(&staged.temporary, TEXT_JOIN(".custody-", random));
        name = staged.temporary;
        result = make(folder, name, context);
    }
    if (result < 0)
        return -errno;
    staged.made = name;
    return result;
}

int staged_finish(int result)
{
    const char *made = staged.made;
    bool is_beside = made && made != staged.name;
    if (result >= 0 && is_beside && renameat(staged.folder, made, staged.folder, staged.name) < 0)
        result = -errno;
    staged.made = NULL;
    /* Renaming does nothing if both names are of one file. */
    if (is_beside || (made && result < 0))
        unlinkat(staged.folder, made, 0);
    return result < 0 ? result : 0;
}

static void give_up(int number)
{
    if (staged.made)
        unlinkat(staged.folder, staged.made, 0);
    _exit(128 + number);
}

void staged_handle_signals(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        signal(endings[i], give_up);
}
