#include "supervisor/cli/entries.h"

#include <errno.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/stream/say.h"
#include "teardown/resource/masking.h"

static int resolve(const struct texts *all, const char *name, struct texts *runs,
                   struct error *error)
{
    const char *match = run_id_resolve(all, name, error);
    if (!match)
        return -ENOENT;
    if (!texts_contain(runs, match))
        texts_add(runs, match);
    return 0;
}

bool entries_select(struct entries *entries, const struct texts *names)
{
    struct error error;
    AUTO_TEXTS all = {0};
    entries->directory = state_directory(&error);
    int result = entries->directory
                     ? state_list(entries->directory, names->count ? &all : &entries->runs, &error)
                     : -ENOENT;
    for (size_t i = 0; i < names->count && result == 0; i++)
        result = resolve(&all, names->items[i], &entries->runs, &error);
    if (result < 0)
        say(own_secrets(), "%s", error.text);
    return result == 0;
}

void entries_free(struct entries *entries)
{
    free(entries->directory);
    texts_free(&entries->runs);
}

const char *entry_state(const struct journal *journal)
{
    if (journal_is_alive(journal))
        return "running";
    if (journal_last(journal, "kept"))
        return "kept";
    return journal_last(journal, "story") ? "unverified" : "abandoned";
}

void print_json(struct buf *json)
{
    buf_add_byte(json, '\n');
    fd_write_all(STDOUT_FILENO, json->data, json->length);
}
