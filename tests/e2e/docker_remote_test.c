/* Real engines other than the local Docker: over TLS, over ssh, and Podman. */
#include <string.h>

#include "tests/support/own_engine.h"
#include "tests/support/podman.h"
#include "tests/support/sshd.h"

#define RUN "docker run --network none "
#define MAKE_THINGS                                                                                \
    RUN "-d --stop-timeout 0 --name $TAG -l job=$CUSTODY_RUN $VOLUME_IMAGE;"                       \
        "docker volume create --label job=$CUSTODY_RUN $TAG-volume"

static void need_ssh_engine(void)
{
    need_engine();
    const char *socket = output("docker context inspect -f '{{.Endpoints.docker.Host}}'");
    if (strncmp(socket, "unix://", 7) != 0)
        skip("needs an engine on a unix socket");
    need_sshd();
    setenv("DOCKER_HOST", output("echo ssh://$SSH_USER@127.0.0.1:$SSH_PORT%s", socket + 7), 1);
}

/* The things are seen to exist while the mark `held` keeps the run open. */
static struct job *hold_things(const char *options)
{
    ok("docker volume create $TAG-stranger");
    write_file("script", "{ " MAKE_THINGS "; } >&2\necho ready\nexec mark held cat\n");
    struct job *run = start("exec custody run --receipt r.json %s -- bash -e script", options);
    cr_assert_str_eq(job_first_line(run), "ready");
    wait_alive("held");
    assert_in_docker("container", "$TAG");
    assert_in_docker("volume", "$TAG-volume");
    return run;
}

static void assert_things_gone(void)
{
    assert_not_in_docker("container", "$TAG");
    assert_not_in_docker("volume", "$TAG-volume");
    assert_in_docker("volume", "$TAG-stranger");
    assert_json("r.json", "[.release.resources[] | select(.kind | IN(\"container\", \"volume\")) | "
                          "\"\\(.kind) \\(.state)\"] | sort == "
                          "[\"container removed\", \"volume removed\", \"volume removed\"]");
}

static void check_release(const char *options)
{
    struct job *run = hold_things(options);
    job_close_input(run);
    job_exits(run, 0);
    assert_things_gone();
    assert_json("r.json", ".release.verified and all(.release.resources[]; .kind != \"process\")");
    assert_journal_empty();
}

/* The sweep is told nothing of the engine but by the journal. */
static void check_sweep(const char *options)
{
    orphan_run(hold_things(options), "held");
    sh("unset ${!DOCKER_*}; cd / && DOCKER_HOST=unix://$TMPDIR/none custody sweep");
    assert_things_gone();
}

/* The sum is printed only after stdin has ended, so the reply has to outlive the half-close. */
static void check_half_close(void)
{
    ok("head -c 8M /dev/urandom > data");
    const char *sum = output("sha256sum < data");
    cr_assert_str_eq(
        output("custody run --docker --docker-shared -- " RUN "-i --rm $IMAGE sha256sum < data"),
        sum);
    cr_assert_str_eq(output("custody run --docker --docker-shared -- " RUN
                            "-i --rm --log-driver none $IMAGE cat "
                            "< data | sha256sum"),
                     sum);
}

#define ENGINE_TESTS(account, suite, need, relaying)                                               \
    E2E_AS(account, suite, selectors_remove_what_they_match)                                       \
    {                                                                                              \
        need();                                                                                    \
        ok("custody doctor --json | grep -F \"$DOCKER_HOST\"");                                    \
        check_release("--docker-label job={run}");                                                 \
        assert_json("r.json", ".release.docker_engine == env.DOCKER_HOST");                        \
    }                                                                                              \
    E2E_AS(account, suite, what_came_through_the_relay_is_removed)                                 \
    {                                                                                              \
        need();                                                                                    \
        check_release(relaying);                                                                   \
    }                                                                                              \
    E2E_AS(account, suite, a_sweep_finishes_for_the_relay)                                         \
    {                                                                                              \
        need();                                                                                    \
        check_sweep(relaying);                                                                     \
    }                                                                                              \
    E2E_AS(account, suite, a_sweep_finishes_for_a_selector)                                        \
    {                                                                                              \
        need();                                                                                    \
        check_sweep("--docker-label job={run}");                                                   \
    }                                                                                              \
    E2E_AS(account, suite, the_end_of_stdin_passes_through_the_relay)                              \
    {                                                                                              \
        need();                                                                                    \
        check_half_close();                                                                        \
    }

ENGINE_TESTS(ROOT_ACCOUNT, docker_over_tls, need_tls_engine, "--docker")
/* This one is the machine's, and over ssh other tests cannot be told from the run. */
ENGINE_TESTS(ANY_ACCOUNT, docker_over_ssh, need_ssh_engine, "--docker --docker-shared")
ENGINE_TESTS(ROOT_ACCOUNT, podman, need_podman, "--docker")

E2E_ROOT(podman, volumes_of_a_container_removed_without_them_go_too)
{
    need_podman();
    struct job *run = start("exec custody run --docker -- sh -c "
                            "'docker rm $(docker create -v named:/n $VOLUME_IMAGE) && cat'");
    job_first_line(run);
    cr_assert_str_eq(output("docker volume ls -q | wc -l"), "2");
    job_close_input(run);
    job_exits(run, 0);
    cr_assert_str_eq(output("docker volume ls -q"), "");
}

E2E_ROOT(podman, a_strangers_anonymous_volume_stays)
{
    setenv("TZ", "Asia/Kolkata", 1);
    need_podman();
    const char *strangers = output("docker create $VOLUME_IMAGE >&2; docker volume ls -q");
    cr_assert(*strangers);
    ok("custody run --docker --receipt r.json -- docker create -v %s:/lent $VOLUME_IMAGE",
       strangers);
    cr_assert_str_eq(output("docker volume ls -q"), strangers);
    assert_json("r.json", "[.release.resources[].kind] == [\"container\", \"volume\"]");
}

E2E_ROOT(podman, a_network_is_removed)
{
    need_podman();
    ok("custody run --docker -- sh -ec 'docker network create --internal $TAG;"
       "docker create --network $TAG $IMAGE; docker network inspect $TAG'");
    assert_not_in_docker("network", "$TAG");
}
