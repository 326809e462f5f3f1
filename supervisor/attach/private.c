#include "supervisor/attach/private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/environment.h"
#include "helper/base/file.h"
#include "supervisor/run/launch.h"
#include "teardown/kinds/directory.h"
#include "teardown/kinds/private.h"

static bool applies(const struct options *options)
{
    return options->private_parts.count > 0;
}

static int check_options(struct options *options, struct error *error)
{
    int parts = private_parse(&options->private_parts, error);
    if (parts < 0)
        return parts;
    if (options->kept_processes.count > 0)
        return error_set(error, EINVAL,
                         "--keep-process cannot work with --private, whose namespaces a kept "
                         "process would hold after the run");
    if (options->command == COMMAND_AGENTENV && (parts & (PRIVATE_NET | PRIVATE_TMP)))
        return error_set(error, EINVAL,
                         "agentenv cannot have --private net or tmp, because it shares the "
                         "machine's ports and /tmp with its containers");
    /* A sandbox's driver is inside the namespaces, and would take their files for the machine's. */
    if ((parts & ~PRIVATE_NET) && options->copies_in.count + options->copies_out.count > 0)
        return error_set(error, EINVAL,
                         "--copy-in and --copy-out cannot work with --private ipc, tmp or mounts "
                         "(use --hold and custody cp)");
    return 0;
}

/* Takes NULL. */
static void add_path(struct texts *paths, const char *path)
{
    AUTO_FREE char *absolute = path && *path ? path_absolute(path) : NULL;
    if (absolute && !texts_contain(paths, absolute))
        texts_add(paths, absolute);
}

static void add_parent(struct texts *paths, const char *path)
{
    AUTO_FREE char *parent = path ? path_parent(path) : NULL;
    add_path(paths, parent);
}

/* The folders that custody has made for the run. */
static void add_run_folders(struct journal *journal, struct texts *paths)
{
    add_path(paths, journal->directory);
    journal_read(journal);
    for (size_t i = 0; i < journal->count; i++)
        if (text_equal(record_get(journal->records[i], "own"), directory_kind.name))
            add_path(paths, record_get(journal->records[i], "path"));
}

static void add_programs(const struct run *run, const struct texts *environment,
                         struct texts *paths)
{
    const struct options *options = run->options;
    const char *search = environment_get(environment, "PATH");
    AUTO_TEXTS folders = {0};
    texts_split(&folders, search ? search : "", ":");
    for (size_t i = 0; i < folders.count; i++)
        add_path(paths, folders.items[i]);
    add_path(paths, environment_get(environment, "VIRTUAL_ENV"));
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    add_path(paths, self);

    const char *name = options->arguments.count > 0 ? options->arguments.items[0] : "";
    AUTO_FREE char *program = strchr(name, '/') ? text_copy(name) : path_find_program(name);
    add_path(paths, program);
}

/* What the command cannot do without, should it be in a folder that is covered. */
static void choose_paths(struct run *run, struct shown_paths *paths)
{
    const struct options *options = run->options;
    AUTO_TEXTS environment = {0};
    launch_build_environment(run, &environment);
    AUTO_FREE char *directory = getcwd(NULL, 0);
    add_path(&paths->writable, directory);
    add_path(&paths->writable, options->directory);
    add_path(&paths->writable, environment_get(&environment, "HOME"));
    add_path(&paths->writable, environment_get(&environment, "CUSTODY_ARTIFACTS"));
    add_parent(&paths->writable, environment_get(&environment, "CUSTODY_METRICS"));
    if (options->command == COMMAND_STACK)
        add_parent(&paths->writable, options->arguments.items[0]);
    add_run_folders(&run->journal, &paths->writable);

    add_programs(run, &environment, &paths->read_only);
    const char *engine = environment_get(&environment, "DOCKER_HOST");
    add_path(&paths->read_only, engine ? text_after(engine, "unix://") : NULL);
    add_path(&paths->read_only, environment_get(&environment, "SSH_AUTH_SOCK"));
    add_path(&paths->emptied, environment_get(&environment, "TMPDIR"));
}

static int make_namespaces(struct run *run, struct error *error)
{
    int parts = private_parse(&run->options->private_parts, error);
    AUTO_SHOWN_PATHS paths = {0};
    if (parts & (PRIVATE_TMP | PRIVATE_IPC))
        choose_paths(run, &paths);
    run->namespaces = private_create(parts, &paths, AT_FDCWD, error);
    if (!run->namespaces)
        return -error->code;
    if (private_fd(run->namespaces, PRIVATE_FD_USER) >= 0 && run->privileges.changes_user &&
        run->privileges.user != geteuid())
        return error_set(error, EPERM, "--private with --user needs more capabilities (%s)",
                         private_remedy());
    return private_record(&run->journal, parts, &paths, error);
}

const struct attachment private_attachment = {
    .applies = applies,
    .complete_options = check_options,
    .prepare = make_namespaces,
};
