#include "supervisor/attach/tmpdir.h"

#include <errno.h>

#include "helper/base/environment.h"
#include "supervisor/run/launch.h"
#include "teardown/kinds/directory.h"

struct tmpdir {
    char *path; /* as the command is told of it */
};

static bool applies(const struct options *options)
{
    return options->tmpdir;
}

static void *new_state(void)
{
    return memory_new(sizeof(struct tmpdir));
}

static void free_state(void *state)
{
    struct tmpdir *tmpdir = state;
    free(tmpdir->path);
    free(tmpdir);
}

/* Programs put sockets in TMPDIR, and a socket's path is short. So the command reaches a folder
 * with a long path through a link, which leaves its files on the disk that the user chose. */
static int prepare_tmpdir(struct run *run, struct error *error)
{
    struct tmpdir *tmpdir = attachment_state(run, &tmpdir_attachment);
    tmpdir->path = directory_path(run->journal.run, "tmp");
    if (directory_create(&run->journal, tmpdir->path, error) < 0 ||
        launch_give_to_user(run, tmpdir->path, error) < 0)
        return -EIO;
    char *link = directory_shorten(&run->journal, tmpdir->path);
    if (link)
        text_replace(&tmpdir->path, link);
    return link ? launch_give_to_user(run, link, error) : 0;
}

void tmpdir_export(const struct run *run, struct texts *environment)
{
    const struct tmpdir *tmpdir = attachment_state(run, &tmpdir_attachment);
    if (tmpdir && tmpdir->path)
        environment_set(environment, "TMPDIR", tmpdir->path);
}

const struct attachment tmpdir_attachment = {
    .applies = applies,
    .holds_resources = true,
    .new_state = new_state,
    .free_state = free_state,
    .prepare = prepare_tmpdir,
    .add_defaults = tmpdir_export,
};
