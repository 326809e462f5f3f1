/* Removal by name and label, on the machine's real engine. */
#include "tests/support/docker.h"

#define START "docker run -d --network none "

/* Runs `script` under custody, and holds the run open so that the test can see what it made. */
static struct job *hold(const char *selectors, const char *script)
{
    write_file("script", text("{ %s; } >&2\necho ready\nread -r _ || true\n", script));
    struct job *run = start("exec custody run --receipt r.json %s -- bash -e script", selectors);
    cr_assert_str_eq(job_first_line(run), "ready");
    return run;
}

static struct outcome release(struct job *run, int status)
{
    job_close_input(run);
    return job_exits(run, status);
}

static void assert_count(const char *state, const char *kind, int count)
{
    assert_json(
        "r.json",
        "[.release.resources[] | select(.kind == \"%s\" and .state == \"%s\")] | length == %d",
        kind, state, count);
}

static void assert_containers(const char *filter, const char *count)
{
    cr_assert_str_eq(output("docker ps -aq --filter \"%s\" | wc -l", filter), count);
}

static const char *volume_of(const char *container)
{
    return output("docker inspect -f '{{(index .Mounts 0).Name}}' %s", container);
}

E2E(docker, containers_in_every_state_are_removed)
{
    need_engine();
    struct job *run =
        hold("--docker-label $LABEL", "docker create -l $LABEL $IMAGE;"
                                      "docker run --network none -l $LABEL $IMAGE true;" START
                                      "-l $LABEL -l com.docker.compose.oneoff=True $IMAGE;"
                                      "docker pause $(" START "-l $LABEL $IMAGE);" START
                                      "-l $LABEL --restart always $IMAGE false");
    wait_until("docker ps -a --filter label=$LABEL --format '{{.State}}' | sort | xargs |"
               "grep -x 'created exited paused restarting running'");
    release(run, 0);
    assert_containers("label=$LABEL", "0");
    assert_count("removed", "container", 5);
    assert_json("r.json", ".release | .verified and .by == \"removal\" and "
                          "(.scope | index(\"docker_selectors\")) and "
                          "all(.resources[]; .id | length == 64)");
    assert_journal_empty();
}

E2E(docker, networks_and_volumes_go_after_their_containers)
{
    need_engine();
    struct job *run = hold("--docker-label $LABEL",
                           "docker network create --label $LABEL $TAG;"
                           "docker volume create --label $LABEL $TAG;"
                           "docker run -d --name $TAG -l $LABEL --network $TAG $VOLUME_IMAGE;" START
                           "-l $LABEL -v $TAG:/named $IMAGE");
    const char *anonymous = volume_of("$TAG");
    assert_in_docker("volume", anonymous);
    release(run, 0);
    assert_containers("label=$LABEL", "0");
    assert_not_in_docker("network", "$TAG");
    assert_not_in_docker("volume", "$TAG");
    assert_not_in_docker("volume", anonymous);
    assert_count("removed", "network", 1);
    assert_count("removed", "volume", 2);
}

/* There are addresses for only about 30 networks, so a leak would also make later runs fail. */
E2E(docker, forty_runs_leave_no_network_or_volume)
{
    need_engine();
    write_file("script",
               "docker network create --label $LABEL"
               " --label job=$CUSTODY_RUN $TAG-$CUSTODY_RUN\n"
               "docker create -l $LABEL -l job=$CUSTODY_RUN --name $TAG-$CUSTODY_RUN"
               " --network $TAG-$CUSTODY_RUN $VOLUME_IMAGE\n"
               "docker inspect -f '{{(index .Mounts 0).Name}}' $TAG-$CUSTODY_RUN >> made\n");
    ok("seq 40 | xargs -P 4 -I @ custody run --docker-label 'job={run}' -- bash -e script");
    cr_assert_str_eq(output("grep -c . made"), "40");
    cr_assert_str_eq(output("docker network ls -q --filter label=$LABEL"), "");
    cr_assert_str_eq(output("comm -12 <(docker volume ls -q | sort) <(sort made)"), "");
    assert_journal_empty();
}

E2E(docker, volumes_that_a_container_merely_mounts_stay)
{
    need_engine();
    ok("docker create --name $TAG-old $VOLUME_IMAGE && docker create --name $TAG-lender "
       "$VOLUME_IMAGE");
    const char *old = volume_of("$TAG-old"), *lent = volume_of("$TAG-lender");
    struct job *run = hold("--docker-label $LABEL",
                           text("docker create -l $LABEL -v %s:/old -v $TAG-named:/named $IMAGE;"
                                "docker create -l $LABEL --volumes-from $TAG-lender $IMAGE",
                                old));
    ok("docker rm $TAG-old $TAG-lender");
    release(run, 0);
    assert_containers("label=$LABEL", "0");
    assert_count("removed", "volume", 0);
    ok("docker volume rm %s %s $TAG-named", old, lent);
}

E2E(docker, a_removal_already_under_way_is_waited_for)
{
    need_engine();
    struct job *run = hold("--docker-label $LABEL",
                           "for i in 1 2 3 4; do " START "--rm -l $LABEL $VOLUME_IMAGE; done");
    assert_containers("label=$LABEL", "4");
    struct job *rival = start("docker ps -q --filter label=$LABEL | xargs docker rm -f -v");
    release(run, 0);
    assert_containers("label=$LABEL", "0");
    job_wait(rival);
}

E2E(docker, similar_names_are_strangers)
{
    need_engine();
    struct job *run = start("exec custody helper --receipt r.json --docker-name \"$TAG-{id}\" -- "
                            "fake-helper --say '{\"id\": \"a.b\"}'");
    job_first_line(run);
    ok("for id in a.b aXb a.b2; do docker create --name $TAG-$id $IMAGE; done;"
       "docker create --name x$TAG-a.b $IMAGE");
    release(run, 0);
    assert_not_in_docker("container", "$TAG-a.b");
    assert_containers("name=$TAG", "3");
    assert_json("r.json", ".release.by == \"removal\"");
}

E2E(docker, two_runs_at_once_spare_each_other)
{
    need_engine();
    static const char line[] = "exec custody run --docker-label 'job={run}' -- sh -c '"
                               "docker create -l $LABEL -l job=$CUSTODY_RUN $IMAGE; cat'";
    struct job *first = start("%s", line), *second = start("%s", line);
    const char *first_id = job_first_line(first), *second_id = job_first_line(second);
    assert_in_docker("container", first_id);
    release(first, 0);
    assert_not_in_docker("container", first_id);
    assert_in_docker("container", second_id);
    release(second, 0);
    assert_not_in_docker("container", second_id);
}

E2E(docker, what_matched_before_the_run_is_kept)
{
    need_engine();
    ok("docker create --name $TAG $IMAGE && docker network create --label $LABEL $TAG &&"
       "docker volume create --label $LABEL $TAG");
    struct job *run = hold("--docker-name $TAG --docker-label $LABEL",
                           "docker create --name $TAG-new -l $LABEL -v $TAG:/v $IMAGE");
    assert_in_docker("container", "$TAG-new");
    release(run, 0);
    assert_not_in_docker("container", "$TAG-new");
    static const char *const kinds[] = {"container", "network", "volume"};
    for (size_t i = 0; i < 3; i++) {
        assert_in_docker(kinds[i], "$TAG");
        assert_count("kept", kinds[i], 1);
    }
}

static void assert_held_by_a_stranger(const char *how)
{
    need_engine();
    struct job *run = hold("--docker-label $LABEL", "docker network create --label $LABEL $TAG;"
                                                    "docker volume create --label $LABEL $TAG");
    ok("docker %s --name $TAG --network $TAG -v $TAG:/v $IMAGE", how);
    assert_has(release(run, 123).err, "network rm");
    assert_count("remaining", "network", 1);
    assert_count("remaining", "volume", 1);
    ok("docker start $TAG && docker rm -f $TAG");
    ok("custody sweep");
    assert_not_in_docker("network", "$TAG");
    assert_not_in_docker("volume", "$TAG");
    assert_journal_empty();
}

E2E(docker, a_running_stranger_keeps_our_network_and_volume)
{
    assert_held_by_a_stranger("run -d");
}

E2E(docker, a_stopped_stranger_keeps_our_network_and_volume)
{
    assert_held_by_a_stranger("create");
}

E2E(docker, a_killed_front_still_releases)
{
    need_engine();
    struct job *run = hold("--docker-label $LABEL", START "-l $LABEL $IMAGE");
    assert_containers("label=$LABEL", "1");
    job_signal(run, SIGKILL);
    wait_until("test -e r.json");
    assert_containers("label=$LABEL", "0");
    assert_json("r.json", ".release.verified");
}
