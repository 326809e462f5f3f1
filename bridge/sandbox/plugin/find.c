#include "bridge/sandbox/plugin/find.h"

#include <dirent.h>
#include <string.h>

#include "helper/base/file.h"

bool plugin_name_is_valid(const char *name)
{
    return name && *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-")];
}

char *plugin_locate(const char *name)
{
    AUTO_FREE char *program = text_format(PLUGIN_PREFIX "%s", name);
    return plugin_name_is_valid(name) ? path_find_program(program) : NULL;
}

static void list_folder(const char *path, struct texts *names)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = text_after(entry->d_name, PLUGIN_PREFIX);
        AUTO_FREE char *program = name && !texts_contain(names, name) ? plugin_locate(name) : NULL;
        if (program)
            texts_add(names, name);
    }
    closedir(folder);
}

void plugin_list(struct texts *names)
{
    const char *path = getenv("PATH");
    AUTO_TEXTS folders = {0};
    texts_split(&folders, path ? path : "", ":");
    for (size_t i = 0; i < folders.count; i++)
        list_folder(folders.items[i], names);
}
