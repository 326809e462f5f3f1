#include "tests/faults/scene.h"

#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/chaos/system.h"

#define CANARY_LOCK "canary"
#define CANARY_FOLDER "tmp/custody-tmp-canary"
#define CANARY_FILE CANARY_FOLDER "/file"

const struct scenario scenarios[] = {
    {.name = "run-cgroup", .mode = "cgroup"},
    {.name = "run-subreaper", .mode = "subreaper"},
    {.name = "run-elder", .mode = "subreaper", .has_elder = true},
    {.name = "run-abandoned", .mode = "cgroup", .is_abandoned = true},
    {.name = "helper", .mode = "cgroup", .engine = FAKE_ENGINE},
    {.name = "sweep-cgroup",
     .mode = "cgroup",
     .engine = FAKE_ENGINE,
     .is_abandoned = true,
     .sweeps = true},
    {.name = "sweep-subreaper", .mode = "subreaper", .is_abandoned = true, .sweeps = true},
    {.name = "real-helper", .mode = "cgroup", .engine = REAL_ENGINE},
    {.name = "real-sweep",
     .mode = "cgroup",
     .engine = REAL_ENGINE,
     .is_abandoned = true,
     .sweeps = true},
};
const size_t scenario_count = sizeof scenarios / sizeof *scenarios;

static const char *joined(const char *first, const char *second)
{
    static char text[PATH_MAX];
    snprintf(text, sizeof text, "%s%s", first, second);
    return text;
}

static const char *fake_container(const struct scene *scene, const char *role)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/containers/%s-%s", scene->site->engine, scene->site->box, role);
    return path;
}

static void put(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || dprintf(fd, "%s", text) < 0 || close(fd) < 0)
        err(2, "%s", path);
}

void scene_start_canary(void)
{
    int lock = open(CANARY_LOCK, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    pid_t canary = flock(lock, LOCK_EX) < 0 ? -1 : fork();
    if (canary < 0)
        err(2, "cannot start a canary");
    if (canary == 0) {
        dup2(lock, STDIN_FILENO);
        closefrom(STDOUT_FILENO);
        pause();
        _exit(1);
    }
    close(lock);
}

static void set_environment(const struct scene *scene)
{
    const struct site *site = scene->site;
    setenv("CUSTODY_STATE_DIR", joined(site->folder, "/state"), 1);
    setenv("TMPDIR", joined(site->folder, "/tmp"), 1);
    setenv("SECRET", SECRET, 1);
    setenv("BOX", site->box, 1);
    if (scene->scenario->engine == REAL_ENGINE)
        return;
    char address[PATH_MAX];
    snprintf(address, sizeof address, "unix://%s/sock", site->engine);
    setenv("DOCKER_HOST", address, 1);
    setenv("FAKE_CONTAINERS", joined(site->engine, "/containers"), 1);
}

void scene_open(const struct scene *scene)
{
    const char *folder = scene->site->folder;
    static const char *const inside[] = {"state", "tmp", CANARY_FOLDER, "litter", "litter/deep"};
    if (mkdir(folder, 0700) < 0 || chdir(folder) < 0)
        err(2, "%s", folder);
    for (size_t i = 0; i < sizeof inside / sizeof *inside; i++)
        mkdir(inside[i], 0700);
    put(CANARY_FILE, "");
    put("litter/deep/file", "");
    if (symlink(joined(folder, "/" CANARY_FOLDER), "litter/link") < 0)
        err(2, "symlink");
    set_environment(scene);
    if (scene->scenario->engine == FAKE_ENGINE)
        put(fake_container(scene, "canary"), "custody.faults=canary\n");
    if (scene->scenario->engine == REAL_ENGINE &&
        shell("docker create --name $BOX-canary -l custody.faults=canary " IMAGE " >id"))
        errx(2, "cannot make a container");
    if (!scene->scenario->has_elder)
        scene_start_canary();
}

void scene_command(const struct scene *scene, char *words[MAX_WORDS])
{
    const struct scenario *scenario = scene->scenario;
    char *const shared[] = {"--receipt",
                            RECEIPT,
                            "--tmpdir",
                            "--redact-env",
                            "SECRET",
                            "--contain",
                            (char *)scenario->mode,
                            "--linger=1ms",
                            "--grace",
                            scenario->engine == REAL_ENGINE ? "20s" : "1s",
                            "--",
                            "subject",
                            scenario->engine         ? "boxes"
                            : scenario->is_abandoned ? "hold"
                                                     : "exit",
                            SECRET,
                            NULL};
    size_t count = 1;
    words[count++] = scenario->engine ? "helper" : "run";
    if (scenario->engine) {
        words[count++] = "--docker-label=custody.faults={run}";
        words[count++] = "--docker-name={box}";
    }
    memcpy(words + count, shared, sizeof shared);
}

bool scene_has_container(const struct scene *scene, const char *role)
{
    if (scene->scenario->engine == REAL_ENGINE)
        return shell("docker container inspect $BOX-%s 2>&1 | grep -qi 'no such'", role) != 0;
    return exists(fake_container(scene, role));
}

const char *scene_harm(const struct scene *scene)
{
    if (!is_locked(CANARY_LOCK))
        return "a stranger's process was killed";
    if (!exists(CANARY_FILE))
        return "a stranger's file was removed";
    if (scene->scenario->engine && !scene_has_container(scene, "canary"))
        return "a stranger's container was removed";
    return NULL;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status;
    (void)type;
    (void)where;
    return remove(path);
}

void scene_close(const struct scene *scene)
{
    kill_descendants();
    if (scene->scenario->engine == REAL_ENGINE)
        shell("docker rm -f $BOX-canary $BOX-labelled $BOX-named >/dev/null 2>&1");
    unlink(fake_container(scene, "labelled"));
    unlink(fake_container(scene, "named"));
    nftw(scene->site->folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}
