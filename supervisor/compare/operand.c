#include "supervisor/compare/operand.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "supervisor/batch/results.h"

/* A CI service puts each shard's folder in one more, named after the artifact. */
#define DEPTH 2

/* One that cannot be looked into counts, so that reading it says why. */
static bool is_batch(const char *folder)
{
    AUTO_FREE char *results = TEXT_JOIN(folder, "/" RESULTS_FILE);
    return access(results, F_OK) == 0 || errno == EACCES;
}

static void add_entries(const char *folder, struct texts *paths)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            texts_adopt(paths, TEXT_JOIN(folder, slash, entry->d_name));
    closedir(listing);
}

void operand_list_batches(const char *path, struct texts *batches)
{
    AUTO_TEXTS level = {0};
    texts_add(&level, path);
    for (int depth = 0; depth <= DEPTH && *path; depth++) {
        struct texts next = {0};
        for (size_t i = 0; i < level.count; i++) {
            if (is_batch(level.items[i]))
                texts_add(batches, level.items[i]);
            else if (depth < DEPTH)
                add_entries(level.items[i], &next);
        }
        texts_free(&level);
        level = next;
    }
    if (batches->count == 0)
        texts_add(batches, path);
    texts_sort(batches);
}
