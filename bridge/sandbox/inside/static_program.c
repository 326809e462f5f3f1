#include "bridge/sandbox/inside/static_program.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/program.h"
#include "helper/base/texts.h"

#define MAX_SIZE (64 * 1024 * 1024)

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

/* Where the last segment ends, or 0 if that cannot be read. */
static size_t loaded_size(int fd, const ElfW(Ehdr) * header)
{
    size_t size = 0;
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        off_t place = (off_t)(header->e_phoff + i * sizeof segment);
        if (pread(fd, &segment, sizeof segment, place) != sizeof segment)
            return 0;
        if (segment.p_offset + segment.p_filesz > size)
            size = segment.p_offset + segment.p_filesz;
    }
    return size;
}

int static_program_read(const char *path, struct buf *program, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_from_errno(error, "cannot read %s", path);
    ElfW(Ehdr) header;
    bool is_elf = pread(fd, &header, sizeof header, 0) == sizeof header &&
                  memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    size_t size = is_elf ? loaded_size(fd, &header) : 0;
    char *bytes = size >= sizeof header && size <= MAX_SIZE ? buf_reserve(program, size) : NULL;
    if (!bytes || pread(fd, bytes, size, 0) != (ssize_t)size)
        return error_set(error, ENOEXEC,
                         "%s is not a whole custody-static (install it again, or set "
                         "CUSTODY_STATIC to its path)",
                         path);
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(bytes, &header, sizeof header);
    buf_resize(program, program->length + size);
    return 0;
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
