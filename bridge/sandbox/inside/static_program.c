#include "bridge/sandbox/inside/static_program.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "helper/base/memory.h"
#include "helper/base/program.h"
#include "helper/base/texts.h"

static char *expected_path(void)
{
    const char *chosen = getenv("CUSTODY_STATIC");
    char *path = realpath(chosen ? chosen : "/proc/self/exe", NULL);
    if (path && !chosen && !program_is_static()) {
        *strrchr(path, '/') = '\0';
        text_replace(&path, TEXT_JOIN(path, "/custody-static"));
    }
    return path;
}

char *static_program_path(void)
{
    char *path = expected_path();
    if (path && access(path, R_OK) < 0)
        text_replace(&path, NULL);
    return path;
}

static const char *kernel_name(const char *architecture)
{
    if (text_equal(architecture, "amd64"))
        return "x86_64";
    return text_equal(architecture, "arm64") ? "aarch64" : architecture;
}

bool static_program_runs_on(const char *architecture)
{
    struct utsname here;
    return uname(&here) == 0 && text_equal(kernel_name(architecture), here.machine);
}
