#include "supervisor/lib/locate.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* lib.mk compiles this file twice. The shared library is told the way from its own folder to the
 * program's. The static one has no file of its own, and is told the program's folder outright. */
#ifndef CUSTODY_BINDIR
#define CUSTODY_BINDIR "../bin"
#endif

#ifdef CUSTODY_STATIC

static const char *find_installed(char room[static PATH_MAX])
{
    (void)room;
    return CUSTODY_BINDIR "/custody";
}

#else

static const char something_of_ours = 1;

static bool join(char path[static PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

/* The folder that holds this library's file, with links followed. */
static bool find_own_folder(char folder[static PATH_MAX])
{
    Dl_info library;
    void *handle;
    if (!dladdr1(&something_of_ours, &library, &handle, RTLD_DL_LINKMAP))
        return false;

    /* A relative name is from where the host was at the time, which only the loader remembers. */
    const char *file = library.dli_fname;
    char absolute[PATH_MAX];
    if (file[0] != '/') {
        if (dlinfo(handle, RTLD_DI_ORIGIN, folder) < 0 || !join(absolute, folder, basename(file)))
            return false;
        file = absolute;
    }
    if (!realpath(file, folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

static const char *find_installed(char room[static PATH_MAX])
{
    char folder[PATH_MAX];
    if (!find_own_folder(folder))
        return NULL;
    /* Side by side, as in the build folder, comes first: ../bin from there may be anyone's. */
    struct stat status;
    if (join(room, folder, "custody") && stat(room, &status) == 0 && S_ISREG(status.st_mode))
        return room;
    return join(room, folder, CUSTODY_BINDIR "/custody") ? room : NULL;
}

#endif

const char *locate_program(const char *chosen, char room[static PATH_MAX])
{
    if (chosen)
        return chosen;
    const char *named = secure_getenv("CUSTODY_PROGRAM");
    return named && *named ? named : find_installed(room);
}
