/* --docker with real clients other than the plain CLI. `make test-clients` installs them. */
#include "tests/support/docker.h"

#define RUN "custody run --docker --docker-shared --receipt r.json "

/* "2 container, 1 network": what the engine has with the test's tag in its name. */
static const char *census(void)
{
    return output("echo $(docker ps -aq -f name=$TAG | wc -l) container,"
                  " $(docker network ls -q -f name=$TAG | wc -l) network,"
                  " $(docker volume ls -q -f name=$TAG | wc -l) volume");
}

static void assert_nothing_left(void)
{
    cr_assert_str_eq(census(), "0 container, 0 network, 0 volume");
}

static void assert_verified(void)
{
    assert_json("r.json", ".release | .verified and (.scope | index(\"docker_relay\"))");
    assert_journal_empty();
}

static void need_stack(void)
{
    need_plugin("compose");
    write_file("compose.yaml", "name: ${TAG}\n"
                               "x-common: &common\n"
                               "  {pull_policy: never, stop_grace_period: 0s, networks: [back]}\n"
                               "services:\n"
                               "  store:\n"
                               "    <<: *common\n"
                               "    image: ${VOLUME_IMAGE}\n"
                               "    volumes: ['files:/files']\n"
                               "    restart: always\n"
                               "  worker:\n"
                               "    <<: *common\n"
                               "    image: ${IMAGE}\n"
                               "    depends_on: [store]\n"
                               "networks: {back: {internal: true}}\n"
                               "volumes: {files: {}}\n");
}

/* Returns the name of the stack's anonymous volume. */
static const char *wait_for_stack(void)
{
    wait_until("test $(docker ps -q -f name=$TAG | wc -l) = 2");
    cr_assert_str_eq(census(), "2 container, 1 network, 1 volume");
    return output("docker inspect $TAG-store-1 | "
                  "jq -er '.[0].Mounts[] | select(.Destination == \"/data\").Name'");
}

E2E(docker_clients, a_compose_stack_that_is_left_up_is_removed)
{
    need_stack();
    struct job *run = start("exec " RUN "-- sh -c 'docker compose up -d && echo up && cat'");
    job_first_line(run);
    const char *anonymous = wait_for_stack();
    job_close_input(run);
    job_exits(run, 0);
    assert_nothing_left();
    assert_not_in_docker("volume", anonymous);
    assert_verified();
}

E2E(docker_clients, the_stack_of_a_killed_compose_is_removed)
{
    need_stack();
    struct job *run = start("exec " RUN "--grace 0 -- mark client docker compose up");
    pid_t client = wait_alive("client");
    const char *anonymous = wait_for_stack();
    process_signal(process_open(client), SIGKILL);
    job_exits(run, 128 + SIGKILL);
    assert_dead("client");
    assert_nothing_left();
    assert_not_in_docker("volume", anonymous);
    assert_verified();
}

E2E(docker_clients, a_sweep_removes_a_compose_stack)
{
    need_stack();
    /* Compose may quit when it loses the relay, so it is not the one to outlive custody. */
    struct job *run = start("exec " RUN "-- sh -c 'mark client docker compose up & exec mark a'");
    const char *anonymous = wait_for_stack();
    assert_alive("client");
    orphan_run(run, "a");
    sh("custody sweep");
    assert_dead("client");
    assert_nothing_left();
    assert_not_in_docker("volume", anonymous);
}

E2E(docker_clients, compose_that_tidies_up_has_no_leak)
{
    need_stack();
    cr_assert_str_eq(
        output("echo quiet | " RUN "--fail-on-leak -- sh -ec '"
               "docker compose run --rm -T worker tr a-z A-Z; docker compose down -v'"),
        "QUIET");
    assert_nothing_left();
    assert_verified();
}

E2E(docker_clients, a_compose_stack_that_was_up_already_is_left_alone)
{
    need_stack();
    ok("docker compose up -d");
    const char *before = output("docker compose ps -q");
    ok(RUN "-- sh -ec 'docker compose up -d; docker compose run -d worker'");
    cr_assert_str_eq(output("docker compose ps -q"), before);
    cr_assert_str_eq(census(), "2 container, 1 network, 1 volume");
    assert_json("r.json", "[.release.resources[] | [.kind, .state]] == "
                          "[[\"container\", \"removed\"]]");
}

static void remove_built_image(void)
{
    sh("docker rmi $TAG");
}

/* The inputs never vary, so that the engine's build cache does not grow with each run. */
E2E(docker_clients, buildx_builds_and_its_image_stays)
{
    need_plugin("buildx");
    defer(remove_built_image);
    ok("mkdir context && seq 500000 > context/data && printf '%%s\\n' \"FROM $IMAGE\" "
       "'COPY data /' 'RUN sha256sum < /data > /sum' > context/Dockerfile");
    ok(RUN "--fail-on-leak -- sh -ec 'build=\"docker buildx build --network none context\";"
           "$build --load -t $TAG; $build --output out'");
    assert_verified();
    const char *sum = output("sha256sum < context/data");
    cr_assert_str_eq(output("cat out/sum"), sum);
    cr_assert_str_eq(output("docker run --rm --network none $TAG cat /sum"), sum);
}

E2E(docker_clients, a_buildx_build_ends_with_the_run)
{
    need_plugin("buildx");
    ok("printf '%%s\\n' \"FROM $IMAGE\" \"RUN sleep 600; : step-$TAG\" > steps");
    struct job *run = start("exec " RUN "--grace 0 -- docker buildx build --network none - <steps");
    wait_until("pgrep -f \"step-$TAG\"");
    job_signal(run, SIGKILL);
    wait_until("test -e r.json && ! pgrep -f \"step-$TAG\"");
    assert_json("r.json", ".release.verified");
}

static void check_python_client(const char *scene, const char *made)
{
    need_engine();
    struct job *run = start("exec " RUN "-- '%s' '%s' %s", built_path("tools/python/bin/python"),
                            built_path("bin/python-client"), scene);
    cr_assert_str_eq(job_first_line(run), "ready");
    cr_assert_str_eq(census(), made);
    job_close_input(run);
    job_exits(run, 0);
    assert_nothing_left();
    assert_verified();
}

E2E(docker_clients, the_python_sdk_creates_many_things_on_one_connection)
{
    check_python_client("keep_alive", "3 container, 1 network, 3 volume");
}

E2E(docker_clients, the_python_sdk_attaches_and_execs)
{
    check_python_client("streams", "2 container, 0 network, 0 volume");
}

E2E(docker_clients, testcontainers_needs_no_reaper_of_its_own)
{
    check_python_client("testcontainers", "1 container, 1 network, 0 volume");
}
