#include "bridge/sandbox/apptainer/words.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "bridge/sandbox/inside/static_program.h"
#include "helper/base/file.h"

#define WORKSPACE "/workspace"
#define FILES_BESIDE_WORKSPACE "/persist"

const char *apptainer_folder(const struct sandbox *sandbox)
{
    return sandbox->role == SANDBOX_SHARED ? sandbox_get(sandbox, "path") : sandbox->folder;
}

static void add_source(struct buf *sources, const char *source)
{
    AUTO_FREE char *path = strstr(source, "://") ? text_copy(source) : path_absolute(source);
    buf_format(sources, "%s\n", path);
}

char *apptainer_sources(const struct sandbox_settings *settings)
{
    AUTO_TEXTS volumes = {0};
    struct buf sources = {0};
    add_source(&sources, settings->image ? settings->image : "");
    for (size_t i = 0; i < settings->overlays.count; i++)
        add_source(&sources, settings->overlays.items[i]);
    for (size_t i = 0; i < settings->volumes.count; i++)
        texts_adopt(&volumes, path_absolute(settings->volumes.items[i]));
    texts_sort(&volumes);
    for (size_t i = 0; i < volumes.count; i++)
        add_source(&sources, volumes.items[i]);
    return buf_take(&sources);
}

/* Left alone, Apptainer gives root every capability, and fails where root itself lacks one. */
static void limit_root(struct texts *argv)
{
    if (geteuid() == 0)
        texts_split(argv, "--no-privs --add-caps CHOWN,DAC_OVERRIDE,FOWNER,SETGID,SETUID", " ");
}

/* A field of --mount, which is CSV. --bind could not take a comma in a path. */
static void add_field(struct buf *mount, const char *name, const char *value)
{
    buf_format(mount, ",\"%s=", name);
    for (; *value; value++)
        buf_add(mount, *value == '"' ? "\"\"" : value, *value == '"' ? 2 : 1);
    buf_add_byte(mount, '"');
}

static void add_mount(struct texts *argv, const char *source, const char *target, bool read_only)
{
    AUTO_FREE char *absolute = path_absolute(source);
    struct buf mount = {0};
    buf_add_text(&mount, read_only ? "--mount=type=bind,ro" : "--mount=type=bind");
    add_field(&mount, "source", absolute);
    add_field(&mount, "destination", target);
    texts_adopt(argv, buf_take(&mount));
}

static int add_volume(struct texts *argv, const char *volume, struct error *error)
{
    AUTO_TEXTS parts = {0};
    texts_split(&parts, volume, ":");
    const char *mode = parts.count == 3 ? parts.items[2] : "rw";
    if (parts.count < 2 || parts.count > 3 || parts.items[1][0] != '/' ||
        (!text_equal(mode, "ro") && !text_equal(mode, "rw")))
        return error_set(error, EINVAL, "--volume needs PATH:/TARGET[:ro], not '%s'", volume);
    add_mount(argv, parts.items[0], parts.items[1], text_equal(mode, "ro"));
    return 0;
}

static int add_mounts(const struct sandbox *sandbox, struct texts *argv, struct error *error)
{
    const struct sandbox_settings *settings = sandbox->settings;
    add_mount(argv, apptainer_folder(sandbox), APPTAINER_SCRATCH, false);
    if (settings->mount_cwd)
        add_mount(argv, ".", WORKSPACE, false);
    /* Not an overlay, since two runs may have the same key at once. */
    if (sandbox->files)
        add_mount(argv, sandbox_get(sandbox->files, "path"),
                  settings->mount_cwd ? FILES_BESIDE_WORKSPACE : WORKSPACE, false);
    for (size_t i = 0; i < settings->volumes.count; i++)
        if (add_volume(argv, settings->volumes.items[i], error) < 0)
            return -EINVAL;
    return 0;
}

static void add_overlays(const struct texts *overlays, struct texts *argv)
{
    bool is_writable = false;
    for (size_t i = 0; i < overlays->count; i++) {
        texts_adopt(argv, text_format("--overlay=%s", overlays->items[i]));
        is_writable = is_writable || !text_equal(strrchr(overlays->items[i], ':'), ":ro");
    }
    if (!is_writable)
        texts_add(argv, "--writable-tmpfs");
}

static void add_limits(const struct sandbox_settings *settings, struct texts *argv)
{
    if (settings->cpus)
        texts_adopt(argv, text_format("--cpus=%s", settings->cpus));
    if (settings->cpuset)
        texts_adopt(argv, text_format("--cpuset-cpus=%s", settings->cpuset));
    if (settings->memory)
        texts_adopt(argv, text_format("--memory=%lld", (long long)settings->memory));
    if (settings->pids)
        texts_adopt(argv, text_format("--pids-limit=%lld", (long long)settings->pids));
    if (settings->network && !text_equal(settings->network, "host")) {
        texts_add(argv, "--net");
        texts_adopt(argv, text_format("--network=%s", settings->network));
    }
}

int apptainer_words_to_start(const struct sandbox *sandbox, bool lacks_shell, struct texts *argv,
                             struct error *error)
{
    const struct sandbox_settings *settings = sandbox->settings;
    if (!settings->image || !settings->image[0])
        return error_set(error, EINVAL,
                         "the apptainer backend needs --image: a SIF file, a folder or a URL");
    texts_split(argv, "--silent instance start --containall --no-home", " ");
    limit_root(argv);
    add_overlays(&settings->overlays, argv);
    add_limits(settings, argv);
    for (size_t i = 0; i < settings->extras.count; i++)
        texts_adopt(argv, text_format("--%s", settings->extras.items[i]));
    int result = add_mounts(sandbox, argv, error);
    AUTO_FREE char *program = static_program_path();
    if (program)
        add_mount(argv, program, APPTAINER_STATIC, true);
    if (program && lacks_shell)
        add_mount(argv, program, APPTAINER_START_SCRIPT, true);
    texts_add(argv, "--");
    texts_add(argv, settings->image);
    texts_add(argv, sandbox->name);
    if (lacks_shell)
        texts_split(argv, "inside idle", " ");
    return result;
}

void apptainer_words_to_run(const struct sandbox *sandbox, const char *program,
                            const char *argument, struct texts *argv)
{
    texts_split(argv, "--silent exec --cleanenv --pwd", " ");
    texts_add(argv, sandbox->files || sandbox->settings->mount_cwd ? WORKSPACE : "/tmp");
    limit_root(argv);
    texts_adopt(argv, text_format("instance://%s", sandbox->name));
    texts_add(argv, program);
    texts_add(argv, argument);
}
