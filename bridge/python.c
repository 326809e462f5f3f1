#include "bridge/python.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "helper/base/file.h"
#include "helper/base/texts.h"

/* The words of the #! line; none if there is no such line. */
static void read_interpreter(const char *script, struct texts *words)
{
    char start[PATH_MAX];
    if (file_peek(AT_FDCWD, script, start, sizeof start) < 0)
        return;
    start[strcspn(start, "\r\n")] = '\0';
    if (text_after(start, "#!"))
        texts_split(words, start + 2, " \t");
}

static bool names_python(const char *word)
{
    const char *slash = strrchr(word, '/');
    return text_after(slash ? slash + 1 : word, "python");
}

char *python_behind(const char *script, bool *is_named)
{
    AUTO_TEXTS words = {0};
    read_interpreter(script, &words);
    *is_named = words.count > 0 && names_python(words.items[0]);
    if (*is_named)
        return path_absolute(words.items[0]);
    /* uv, and pip for a long path, write a /bin/sh script that leads to the Python beside it. */
    AUTO_FREE char *folder = path_parent(script);
    char *python = text_format("%s/python3", folder);
    bool through_env = words.count > 1 && names_python(words.items[1]);
    if (!path_is_program(python))
        text_replace(&python, through_env ? path_find_program(words.items[1]) : NULL);
    return python;
}
