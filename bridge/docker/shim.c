#include "bridge/docker/shim.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "helper/base/environment.h"
#include "helper/base/file.h"
#include "helper/tree/bounded_command.h"

#define LIST_TIMEOUT (30 * SECOND)
#define LIST_LIMIT (16 << 20)

/* bridge/sandbox/scripts/podman_list.sh */
extern const char podman_list_script[];

/* Distributions ship a script, and people make a link. */
static bool is_podman(const char *program)
{
    char start[4096];
    AUTO_FREE char *real = realpath(program, NULL);
    if (real && text_after(strrchr(real, '/'), "/podman"))
        return true;
    return file_peek(AT_FDCWD, program, start, sizeof start) > 0 && text_after(start, "#!") &&
           strstr(start, "podman");
}

char *shim_find(const char *search_path)
{
    AUTO_TEXTS folders = {0};
    texts_split(&folders, search_path ? search_path : "/usr/bin:/bin", ":");
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *program = text_format("%s/docker", folders.items[i]);
        if (path_is_program(program))
            return is_podman(program) ? path_absolute(program) : NULL;
    }
    return NULL;
}

int shim_list(const char *program, const char *label, struct texts *lines, struct error *error)
{
    AUTO_TEXTS environment = {0};
    AUTO_TEXTS argv = {0};
    AUTO_BUF output = {0};
    environment_inherit(&environment);
    texts_add(&argv, "/bin/sh");
    texts_add_option(&argv, "-c", podman_list_script);
    texts_add_option(&argv, program, label);
    struct error cause;
    struct bounded_command step = {.argv = argv.items,
                                   .environment = &environment,
                                   .timeout = LIST_TIMEOUT,
                                   .output = tail_new(LIST_LIMIT)};
    int result = bounded_command_run(&step, &cause);
    if (tail_render(step.output, NULL, &output) && result == 0)
        result = error_set(&cause, EFBIG, "the list is too long");
    tail_free(step.output);
    if (result < 0)
        return error_set(error, -result, "%s is Podman, and cannot list what it has: %s", program,
                         cause.text);
    texts_split(lines, buf_text(&output), "\n");
    return 0;
}
