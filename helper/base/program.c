#include "helper/base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "helper/base/fd.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

#define OTHERWISE "if this machine forbids executing from memory, build with `make STATIC=no`"

/* Only the static link defines these. */
extern const char dynamic_program[] __attribute__((weak));
extern const char dynamic_program_end[] __attribute__((weak));

bool program_is_static(void)
{
    return dynamic_program != NULL;
}

static int unpack(void)
{
    AUTO_CLOSE int fd = memfd_create("custody", MFD_CLOEXEC | MFD_EXEC);
    if (fd < 0 && errno == EINVAL) /* Before Linux 6.3 there is no such flag, and no need. */
        fd = memfd_create("custody", MFD_CLOEXEC);
    size_t size = (uintptr_t)dynamic_program_end - (uintptr_t)dynamic_program;
    int result = fd < 0 ? -errno : fd_write_all(fd, dynamic_program, size);
    return result < 0 ? result : fd_take(&fd);
}

int program_open_dynamic(struct program *program, struct error *error)
{
    int fd = program_is_static() ? unpack() : open("/proc/self/exe", O_PATH | O_CLOEXEC);
    if (fd < 0) {
        int code = program_is_static() ? -fd : errno;
        return error_set(error, code, "cannot load the rest of custody: %s (" OTHERWISE ")",
                         strerror(code));
    }
    program->fd = fd;
    snprintf(program->path, sizeof program->path, "/proc/self/fd/%d", fd);
    return 0;
}

int program_become_dynamic(char *const *argv, struct error *error)
{
    struct program program = {.fd = -1};
    int result = program_open_dynamic(&program, error);
    if (result < 0)
        return result;
    fexecve(program.fd, argv, environ);
    result = error_set(error, errno, "cannot execute the rest of custody: %s (%s)", strerror(errno),
                       errno == ENOENT ? "this command needs the system's C library" : OTHERWISE);
    fd_close(&program.fd);
    return result;
}

void program_needs_dynamic(void)
{
    static const char message[] = "custody: bug: this needed the dynamically linked program\n";
    fd_write_all(STDERR_FILENO, message, sizeof message - 1);
    abort();
}

const char *program_has_no_origin(void)
{
    return (const char *)-1; // NOLINT(performance-no-int-to-ptr): glibc's value for "unknown"
}
