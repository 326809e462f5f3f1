/* --docker with the docker CLI and curl, on the machine's real engine. */
#include "tests/support/docker.h"
#include "tests/support/modes.h"

#define RUN "docker run --network none "
#define CURL "curl -sS -w ' %{http_code}' --unix-socket \"${DOCKER_HOST#unix://}\" "
#define POST CURL "-H 'Content-Type: application/json' "

/* Runs `script`, and holds the run open so that the test can see what it made. */
static struct job *hold_relayed(const char *options, const char *script)
{
    write_file("script", text("{ %s; } >&2\necho ready\nexec mark held cat\n", script));
    struct job *run = start(
        "exec custody run --docker --docker-shared --receipt r.json %s -- bash -e script", options);
    cr_assert_str_eq(job_first_line(run), "ready");
    return run;
}

static void end_hold(struct job *run, int status)
{
    job_close_input(run);
    job_exits(run, status);
}

static struct outcome relayed(int status, const char *script)
{
    write_file("script", script);
    return exits(
        status,
        "custody run --docker --docker-shared --receipt r.json -- bash -eo pipefail script");
}

static void assert_states(const char *expected)
{
    cr_assert_str_eq(
        output(
            "jq -r '[.release.resources[] | .kind + \":\" + .state] | sort | join(\" \")' r.json"),
        expected);
}

E2E(relay, all_that_the_command_creates_is_removed)
{
    need_engine();
    struct job *run = hold_relayed("", "docker network create n-$TAG; docker volume create v-$TAG;"
                                       "docker run -d --name c-$TAG --network n-$TAG -l mine=1"
                                       "  -v new-$TAG:/a --mount source=m-$TAG,target=/b $IMAGE");
    cr_assert_str_eq(
        output("docker inspect -f '{{.State.Running}} {{.Config.Labels.mine}}' c-$TAG"), "true 1");
    cr_assert_str_eq(output("docker volume ls -q -f name=$TAG | wc -l"), "3");
    end_hold(run, 0);
    ok("test -z \"$(docker ps -aq -f name=$TAG; docker network ls -q -f name=$TAG;"
       "docker volume ls -q -f name=$TAG; ls $TMPDIR)\"");
    assert_states("container:removed network:removed volume:removed volume:removed volume:removed");
    assert_json("r.json", ".release | .by == \"removal\" and (.scope | index(\"docker_relay\"))");
    assert_journal_empty();
}

E2E(relay, an_engine_is_known_by_its_landmark_or_else_by_its_id)
{
    need_engine();
    struct job *run =
        start("exec custody run --docker --docker-shared --contain subreaper -- sh -c "
              "'docker volume create --label $LABEL v-$TAG && exec mark a'");
    job_first_line(run);
    setenv("ENTRY", text("%s/%s.run", getenv("CUSTODY_STATE_DIR"), orphan_run(run, "a")), 1);
    ok("sed '/\"creating\"/q' $ENTRY >early && grep -F $(docker info -f {{.ID}}) early && "
       "grep $(docker network inspect -f {{.Id}} none) early");
    ok("cp $ENTRY true && sed -E 's/\"(landmark|engine)\":\"/&0/g' true >$ENTRY");
    assert_has(exits(123, "custody sweep").err, "which the run used");
    ok("docker volume inspect v-$TAG");
    ok("sed 's/\"landmark\":\"/&0/' true >$ENTRY");
    sh("custody sweep");
    exits(1, "docker volume inspect v-$TAG");
}

E2E(relay, a_command_that_tidies_up_has_no_leak)
{
    need_engine();
    struct outcome result =
        exits(0, "custody run --docker --docker-shared --fail-on-leak --receipt r.json -- " RUN
                 "--rm -l $LABEL $VOLUME_IMAGE echo hello");
    cr_assert_str_eq(result.out, "hello\n");
    cr_assert_str_empty(result.err);
    assert_states("");
}

E2E(relay, volumes_of_a_container_removed_without_them_go_too)
{
    need_engine();
    struct job *run = hold_relayed(
        "", "docker create --name c-$TAG $VOLUME_IMAGE;"
            "docker inspect -f '{{(index .Mounts 0).Name}}' c-$TAG >volume; docker rm c-$TAG");
    assert_in_docker("volume", "$(cat volume)");
    end_hold(run, 0);
    assert_not_in_docker("volume", "$(cat volume)");
    assert_states("volume:removed");
}

static void remove_tagged_image(void)
{
    sh("docker rmi -f i-$TAG");
}

E2E(relay, the_classic_builders_containers_go_and_its_image_stays)
{
    need_engine();
    defer(remove_tagged_image);
    ok("mkdir good bad; printf 'FROM %%s\\nRUN echo %%s\\n' $IMAGE $TAG >good/Dockerfile;"
       "docker create --name stranger-$TAG $(docker inspect -f '{{.Id}}' $IMAGE) >stranger;"
       "printf 'FROM %%s\\nRUN echo \" ---> Running in %%.12s\"; exit 1\\n' $IMAGE $(cat stranger)"
       "  >bad/Dockerfile");
    struct job *run =
        hold_relayed("", "export DOCKER_BUILDKIT=0; docker build --network none -q -t i-$TAG good;"
                         "docker build --network none bad >log || true");
    const char *step = output("grep -m1 '^ ---> Running in' log | cut -d' ' -f5");
    assert_in_docker("container", step);
    end_hold(run, 0);
    assert_not_in_docker("container", step);
    assert_in_docker("container", "stranger-$TAG");
    ok("docker image inspect i-$TAG");
}

E2E(relay, a_build_whose_client_is_killed_leaves_nothing)
{
    need_engine();
    ok("printf 'FROM %%s\\nRUN echo started-%%s; sleep 300\\n' $IMAGE $TAG >Dockerfile");
    struct job *run = start(
        "DOCKER_BUILDKIT=0 exec custody run --docker --docker-shared --grace 0 --receipt r.json"
        " -- docker build --network none . >log");
    wait_until("grep -q ^started log");
    const char *step = output("grep -m1 'Running in' log | cut -d' ' -f5");
    assert_in_docker("container", step);
    job_signal(run, SIGTERM);
    job_wait(run);
    assert_json("r.json", ".release.verified");
    assert_not_in_docker("container", step);
}

E2E(relay, strangers_are_safe)
{
    need_engine();
    defer(remove_tagged_image);
    ok("docker volume create old-$TAG; docker create --network none --name other-$TAG $IMAGE");
    struct job *run = hold_relayed("", "docker volume create old-$TAG; docker start other-$TAG;" RUN
                                       "--name c-$TAG -v old-$TAG:/a $IMAGE true;"
                                       "docker commit c-$TAG i-$TAG");
    ok("docker create --name heir-$TAG i-$TAG");
    end_hold(run, 0);
    assert_states("container:removed");
    assert_in_docker("volume", "old-$TAG");
    assert_in_docker("container", "heir-$TAG");
    cr_assert_str_eq(output("docker inspect -f '{{.State.Running}}' other-$TAG"), "true");
}

E2E(relay, kept_things_stay_with_what_they_use)
{
    need_engine();
    struct job *run =
        hold_relayed("--docker-keep 'name=shared-*' --docker-keep label=keep=$TAG",
                     "docker network create n-$TAG; docker volume create --label keep=$TAG k-$TAG;"
                     "docker create --name shared-$TAG --network n-$TAG $VOLUME_IMAGE;"
                     "docker create --name c-$TAG $IMAGE");
    end_hold(run, 0);
    assert_states("container:kept container:removed network:kept volume:kept volume:kept");
    ok("docker start shared-$TAG");
    assert_not_in_docker("container", "c-$TAG");
}

E2E(relay, streams_pass_untouched)
{
    need_engine();
    relayed(0,
            "head -c 3000000 /dev/urandom >data\n" RUN "--rm -i $IMAGE cat <data | cmp - data\n" RUN
            "-d --name c-$TAG $IMAGE sh -c 'echo logged; sleep 300'\n"
            "docker cp data c-$TAG:/data; docker cp c-$TAG:/data back; cmp data back\n"
            "docker exec -i c-$TAG sh -c 'cat; exit 7' <data >back || test $? = 7\n"
            "cmp data back; test \"$(docker logs c-$TAG)\" = logged\n"
            "docker events --since 0 --until $(($(date +%s) + 1)) -f container=c-$TAG >events\n"
            "grep -q 'container start' events\n");
}

E2E(relay, creates_are_labelled_however_they_are_written)
{
    need_engine();
    struct job *run = hold_relayed(
        "",
        POST "-d '{\"name\":\"a-'$TAG'\",\"labels\":{\"x\":\"1\"}}' http://e/volumes/create;" POST
             "-H 'Transfer-Encoding: chunked' -H 'Expect: 100-continue' "
             "-d '{\"Name\":\"b-'$TAG'\",\"Labels\":null}' "
             "http://e/v$(docker version -f '{{.Server.APIVersion}}')/%76olumes/create?x");
    cr_assert_str_eq(output("docker volume inspect -f '{{.Labels.x}}' a-$TAG"), "1");
    assert_in_docker("volume", "b-$TAG");
    end_hold(run, 0);
    assert_states("volume:removed volume:removed");
}

E2E(relay, a_body_that_cannot_be_labelled_is_refused)
{
    need_engine();
    ok("printf '{\"Name\":\"big-%%s\",\"x\":\"%%9000000s\"}' $TAG '' >big");
    struct outcome result =
        relayed(0, POST "-d '{\"Name\":\"bad-'$TAG'\"} x' http://e/volumes/create\n" POST
                        "-d @big http://e/volumes/create\n" POST
                        "-d @big -H 'Transfer-Encoding: chunked' http://e/volumes/create\n");
    assert_has(result.out, "{\"message\":\"custody: the request's body cannot be labelled");
    assert_has(result.out, " 400{\"message\":\"custody: the body of a create can be at most 8 MiB");
    assert_has(result.out, " 413{");
    cr_assert_str_empty(output("docker volume ls -q -f name=$TAG"));
}

E2E_ROOT(relay, an_exec_in_a_stranger_is_ended)
{
    need_engine();
    ok(RUN "-d --name other-$TAG $IMAGE; docker exec -d other-$TAG sleep 301");
    struct job *run = hold_relayed("", "docker exec other-$TAG sh -c 'sleep 302; true' & true");
    wait_until("docker top other-$TAG | grep -c 'sleep 302' | grep -qx 2");
    end_hold(run, 0);
    const char *processes = output("docker top other-$TAG");
    assert_lacks(processes, "sleep 302");
    assert_has(processes, "sleep 301");
    assert_json("r.json", "any(.release.resources[]; .kind == \"exec\" and .state == \"removed\")");
}

/* Starts a run whose create is held on its way to the engine. */
static struct job *create_in_flight(void)
{
    struct job *gate =
        start("exec gated-engine gate.sock "
              "$(docker context inspect -f '{{.Endpoints.docker.Host}}' | cut -c8-)");
    struct job *run =
        start("DOCKER_HOST=%s exec custody run --docker --docker-shared --receipt r.json -- "
              "mark client docker create --name late-$TAG $VOLUME_IMAGE",
              job_first_line(gate));
    wait_until("test -e held");
    return run;
}

E2E(relay, a_create_in_flight_is_waited_for_and_removed)
{
    need_engine();
    struct job *run = create_in_flight();
    process_signal(process_open(wait_alive("client")), SIGKILL);
    wait_dead("client");
    ok("touch open");
    job_exits(run, 128 + SIGKILL);
    assert_states("container:removed volume:removed");
    assert_not_in_docker("container", "late-$TAG");
}

E2E(relay, a_sweep_waits_for_a_create_that_outlived_front_and_keeper)
{
    need_engine();
    kill_both(create_in_flight());
    ok("custody sweep & touch open; wait $!");
    ok("test -e created");
    assert_not_in_docker("container", "late-$TAG");
    assert_json("r.json", ".release.verified and .ended_by == \"sweep\"");
}

E2E(relay, a_create_whose_reply_is_lost_is_unverified_until_it_shows)
{
    need_engine();
    ok("touch hang-up");
    assert_has(job_exits(create_in_flight(), 123).err, "outcome is not known");
    exits(123, "custody sweep");
    ok("touch open");
    wait_until("docker inspect late-$TAG");
    ok("custody sweep");
    assert_not_in_docker("container", "late-$TAG");
    assert_journal_empty();
}

static struct process relay_of(const struct job *run)
{
    return process_open((pid_t)strtol(
        output("ps -o pid= --ppid %d | grep -vw $(custody ps --json | jq '.[0].keeper_pid')",
               run->pid),
        NULL, 10));
}

static void release_despite(int signal)
{
    need_engine();
    struct job *run = hold_relayed("", "docker create --name c-$TAG $IMAGE");
    struct process relay = relay_of(run);
    assert_in_docker("container", "c-$TAG");
    process_signal(relay, signal);
    end_hold(run, 0);
    assert_not_in_docker("container", "c-$TAG");
    cr_assert_not(process_is_alive(relay));
}

E2E(relay, a_stalled_relay_does_not_hold_the_release_up)
{
    release_despite(SIGSTOP);
}

E2E(relay, nor_does_a_dead_one)
{
    release_despite(SIGKILL);
}

static void tear_down_after_killing(bool keeper)
{
    need_engine();
    write_file("script",
               "trap 'docker rm c-$TAG; docker create --name d-$TAG $IMAGE >d; exit' TERM\n"
               "docker create --name c-$TAG $IMAGE; sleep 300 & wait\n");
    struct job *run = start("exec custody run --docker --docker-shared --grace 1h --receipt r.json "
                            "-- mark a bash script");
    job_first_line(run);
    wait_until("pgrep -P %d -x sleep", wait_alive("a"));
    process_signal(keeper ? process_parent(wait_alive("a")) : process_open(run->pid), SIGKILL);
    wait_until("test -e r.json");
    assert_json("r.json", "[.release.resources[] | select(.kind == \"container\").id] == [\"%s\"]",
                output("cat d"));
    assert_json("r.json", ".release.verified");
}

E2E(relay, it_serves_the_teardown_after_the_keeper_is_killed)
{
    tear_down_after_killing(true);
}

E2E(relay, it_serves_the_teardown_after_the_front_is_killed)
{
    tear_down_after_killing(false);
}

E2E(relay, an_inner_run_records_the_real_engine)
{
    need_engine();
    struct job *run = start("exec custody run --docker --docker-shared --receipt r.json -- custody "
                            "run --docker --docker-shared -- "
                            "sh -c 'docker create --name c-$TAG $IMAGE; exec mark a'");
    job_first_line(run);
    struct process keeper = process_parent(wait_alive("a"));
    struct process front = process_parent(keeper.pid);
    ok("cat $CUSTODY_STATE_DIR/* | jq -se 'map(.endpoint // empty) | length == 2 and .[0] == "
       ".[1]'");
    process_signal(front, SIGSTOP);
    process_signal(keeper, SIGKILL);
    process_signal(front, SIGKILL);
    job_exits(run, 128 + SIGKILL);
    assert_not_in_docker("container", "c-$TAG");
    assert_journal_empty();
}

E2E_ROOT(relay, only_the_commands_user_can_open_the_socket)
{
    need_engine();
    assert_has(exits(125, "custody run --docker --user nobody -- touch ran").err, "cannot reach");
    cr_assert_str_eq(
        output("TMPDIR=/tmp custody run --docker --docker-shared --user nobody:$(stat -Lc %%g "
               "/var/run/docker.sock) --"
               " sh -c 'docker version >/dev/null && stat -c \"%%U %%a\" ${DOCKER_HOST#unix://}'"),
        "nobody 600");
}

E2E(relay, bad_usage_and_a_missing_engine_are_explained)
{
    without_engine();
    assert_has(exits(125, "custody run --docker --docker-keep web true").err, "name=GLOB");
    assert_has(exits(125, "custody run --docker-keep name=a true").err, "needs --docker");
    assert_has(exits(125, "custody run --docker --env DOCKER_HOST=x true").err, "go round");
    assert_has(relayed(123, CURL "http://e/_ping").out, "custody: cannot reach Docker at");
}
