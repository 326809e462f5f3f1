#include "tests/support/docker.h"

#include <string.h>
#include <sys/random.h>

#define IMAGE "custody-test:plain"
#define VOLUME_IMAGE "custody-test:volume"

/* Restores the variables that chose the engine, whatever the test has made of them since. */
static const char *engine_settings;

static void remove_what_the_test_made(void)
{
    sh("unset ${!DOCKER_*}; %s\n"
       "for filter in \"label=$LABEL\" \"name=$TAG\"; do"
       "  docker ps -aq --filter \"$filter\" | xargs -r docker rm -f -v; done\n"
       "for type in network volume; do for filter in \"label=$LABEL\" \"name=$TAG\"; do"
       "  docker $type ls -q --filter \"$filter\" | xargs -r docker $type rm; done; done",
       engine_settings);
}

/* The images stay, as a cache. Without the lock, tests that race would leave untagged copies. */
static void make_image(const char *name, const char *changes)
{
    if (sh("docker image inspect %s", name).status == 0)
        return;
    require("busybox true && ! ldd \"$(command -v busybox)\"", "needs busybox-static");
    ok("exec 9< \"$(command -v busybox)\" && flock 9 && docker image inspect %s && exit;"
       "root=$(mktemp -d) && mkdir $root/bin $root/tmp && chmod 755 $root && cd $root &&"
       "cp \"$(command -v busybox)\" bin/ &&"
       "for applet in $(busybox --list | grep -vx busybox); do ln -s busybox \"bin/$applet\"; done "
       "&&"
       "tar c . | docker import -c 'CMD [\"/bin/sleep\", \"600\"]' %s - %s",
       name, changes, name);
}

void need_engine(void)
{
    require("docker version", "needs a Docker engine and its CLI");
    set_deadline(400);
    make_image(IMAGE, "");
    make_image(VOLUME_IMAGE, "-c 'VOLUME /data'");

    unsigned long long unique;
    cr_assert(getrandom(&unique, sizeof unique, 0) == sizeof unique);
    const char *tag = text("ct%016llx", unique);
    setenv("IMAGE", IMAGE, 1);
    setenv("VOLUME_IMAGE", VOLUME_IMAGE, 1);
    setenv("TAG", tag, 1);
    setenv("LABEL", text("custody.test=%s", tag), 1);
    engine_settings =
        output("for name in ${!DOCKER_*} HOME TAG LABEL; do declare -p $name || :; done");
    defer(remove_what_the_test_made);
}

void need_plugin(const char *name)
{
    need_engine();
    /* The plugins write beside their configuration, so each test has a copy. */
    setenv("DOCKER_HOST", output("docker context inspect -f '{{.Endpoints.docker.Host}}'"), 1);
    unsetenv("DOCKER_CONTEXT");
    ok("mkdir config && ln -s '%s' config/", built_path("tools/docker-config/cli-plugins"));
    setenv("DOCKER_CONFIG", output("echo $PWD/config"), 1);
    require(text("docker %s version", name), text("needs `docker %s`, or micromamba", name));
}

void assert_in_docker(const char *type, const char *name)
{
    ok("docker %s inspect \"%s\"", type, name);
}

void assert_not_in_docker(const char *type, const char *name)
{
    const char *said = exits(1, "docker %s inspect \"%s\"", type, name).err;
    cr_assert(strcasestr(said, "no such") || strstr(said, "not found"), "%s", said);
}

struct job *fake_engine(const char *name, const char *options)
{
    static const char *const others[] = {"DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY",
                                         "DOCKER_CERT_PATH", "DOCKER_API_VERSION"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        unsetenv(others[i]);
    struct job *engine = start("exec fake-engine %s %s", name, options);
    setenv("DOCKER_HOST", job_first_line(engine), 1);
    return engine;
}

void fake_engine_stop(struct job *engine)
{
    job_signal(engine, SIGKILL);
    job_wait(engine);
}
