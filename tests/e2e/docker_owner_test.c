/* What is the run's in Docker is decided when it is made, and kept by identity. */
#include "tests/support/docker.h"
#include "tests/support/modes.h"
#include "tests/support/own_engine.h"
#include "tests/support/podman.h"

#define CREATE "docker create --network none "
#define COPIED_LABELS                                                                              \
    "$(docker inspect %s | jq -r '.[0] | .Labels // .Config.Labels | to_entries[] | \"--label "    \
    "\\(.key)=\\(.value)\"')"

/* `how` is the start of the command line, up to custody's options. */
static struct job *hold(const char *how, const char *script)
{
    write_file("script", text("{ %s; } >&2\necho ready\nexec cat\n", script));
    struct job *run = start("exec %s -- bash -e script", how);
    cr_assert_str_eq(job_first_line(run), "ready");
    return run;
}

static const char *release(struct job *run)
{
    job_close_input(run);
    return job_exits(run, 0).err;
}

/* Someone in the socket's group, who cannot look into the engine's folder. */
static const char *as_member(const char *options)
{
    ok("chmod 711 . && chmod a+x .. && install -d -o nobody member && install $(command -v "
       "custody) member/");
    return text(
        "setpriv --reuid nobody --regid $(stat -Lc %%g /var/run/docker.sock) --clear-groups "
        "env HOME=$PWD/member TMPDIR=/tmp CUSTODY_STATE_DIR=$PWD/member/state member/custody "
        "run %s",
        options);
}

static void remove_restored_folder(void)
{
    sh("docker volume rm old-$TAG; rm -rf \"${RESTORED:?}\"");
}

/* With a database's mode, which the engine resets, and the creation time along with it. */
static void restore_folder(void)
{
    setenv("RESTORED", output("echo $(docker info -f {{.DockerRootDir}})/volumes/old-$TAG"), 1);
    defer(remove_restored_folder);
    ok("mkdir -p -m 700 $RESTORED/_data && echo precious >$RESTORED/_data/file");
}

static void assert_restored_volume_stays(const char *how, const char *script)
{
    restore_folder();
    struct job *run = hold(how, script);
    assert_in_docker("volume", "new-$TAG");
    assert_has(release(run), text("custody: volume old-%s is kept", getenv("TAG")));
    cr_assert_str_eq(output("cat $RESTORED/_data/file"), "precious");
    assert_not_in_docker("volume", "new-$TAG");
}

E2E_ROOT(docker_owner, a_restored_volume_stays)
{
    need_engine();
    assert_restored_volume_stays("custody run --docker --docker-shared",
                                 "docker volume create old-$TAG; docker volume create new-$TAG");
}

E2E_ROOT(docker_owner, a_restored_volume_stays_when_a_user_mounts_it)
{
    need_engine();
    assert_restored_volume_stays(as_member("--docker --docker-shared"),
                                 CREATE "--name c-$TAG -v old-$TAG:/a -v new-$TAG:/bin $IMAGE");
}

static void remove_late_folder(void)
{
    sh("docker volume rm late-$TAG; rm -rf \"${LATE:?}\"");
}

/* One folder is restored before the run and one during it. Of the new volumes, one stays empty,
 * one gets an image's files, and one is written to. */
static void assert_selector_spares_restored_volumes(const char *how)
{
    restore_folder();
    setenv("LATE", output("echo ${RESTORED%%/*}/late-$TAG"), 1);
    defer(remove_late_folder);
    write_file("script", "echo ready; cat signals/go\n"
                         "for name in old empty filled written late; do\n"
                         "  docker volume create --label job=$CUSTODY_RUN $name-$TAG >&2\n"
                         "done\n"
                         "docker run --network none -l job=$CUSTODY_RUN -v filled-$TAG:/bin "
                         "-v written-$TAG:/w $IMAGE sh -c 'echo x >/w/file'\n"
                         ": >signals/made; exec cat\n");
    ok("mkdir -m 755 signals; mkfifo -m 666 signals/{go,made}");
    struct job *run = start("exec %s -- bash -e script", how);
    cr_assert_str_eq(job_first_line(run), "ready");
    ok("mkdir -p -m 700 $LATE/_data && echo precious >$LATE/_data/file && : >signals/go");
    ok("cat signals/made");
    assert_in_docker("volume", "written-$TAG");
    assert_has(release(run), text("custody: volume old-%s is kept", getenv("TAG")));
    cr_assert_str_eq(output("cat $RESTORED/_data/file $LATE/_data/file"), "precious\nprecious");
    cr_assert_str_eq(output("docker volume ls -q -f name=$TAG | cut -d- -f1 | sort"), "late\nold");
}

/* On a shared engine, other tests could push the volumes' events out of its memory. */
E2E_ROOT(docker_owner, a_restored_volume_stays_under_a_selector_for_root_and_a_user)
{
    enter_private_machine();
    setenv("DOCKER_HOST", "unix:///run/docker.sock", 1);
    write_file("daemon.conf", "{}");
    start_own_engine("dockerd --config-file daemon.conf --data-root /run/store -s vfs "
                     "--bridge none --iptables=false -G 4242");
    assert_selector_spares_restored_volumes("custody run --docker-label job={run}");
    ok("docker volume rm old-$TAG late-$TAG && rm -r signals");
    assert_selector_spares_restored_volumes(as_member("--docker-label job={run}"));
}

E2E_ROOT(docker_owner, a_restored_volume_stays_under_a_selector_on_a_remote_engine)
{
    need_tls_engine();
    assert_selector_spares_restored_volumes("custody run --docker-label job={run}");
    cr_assert_str_eq(output("docker ps -aq"), "");
}

E2E_ROOT(docker_owner, a_restored_volume_stays_under_a_selector_on_a_remote_podman)
{
    need_podman();
    restore_folder();
    start("exec podman system service --time 0 tcp://127.0.0.1:2375");
    setenv("DOCKER_HOST", "tcp://127.0.0.1:2375", 1);
    wait_until("docker version");
    release(hold(
        "custody run --docker-label job={run}",
        "for name in old new; do docker volume create --label job=$CUSTODY_RUN $name-$TAG; done"));
    cr_assert_str_eq(output("cat $RESTORED/_data/file"), "precious");
    cr_assert_str_eq(output("docker ps -aq; docker volume ls -q"), text("old-%s", getenv("TAG")));
}

E2E(docker_owner, a_volume_whose_age_the_engine_hides_waits_for_force)
{
    fake_engine("e", "--tcp");
    assert_has(exits(123, "custody run --docker-label job={run} -- sh -c "
                          "'echo job=$CUSTODY_RUN >e/volumes/data'")
                   .err,
               "sweep --force");
    exits(123, "custody sweep");
    ok("test -e e/volumes/data && custody sweep --force && test ! -e e/volumes/data");
}

E2E(docker_owner, a_volume_that_is_backed_by_a_folder_stays)
{
    need_engine();
    release(hold("custody run --docker --docker-shared",
                 "docker volume create -o type=none -o o=bind -o device=$PWD bound-$TAG; docker "
                 "volume create -o type=tmpfs -o device=tmpfs memory-$TAG"));
    assert_in_docker("volume", "bound-$TAG");
    assert_not_in_docker("volume", "memory-$TAG");
}

E2E(docker_owner, the_last_holder_of_an_older_anonymous_volume_is_kept)
{
    need_engine();
    ok(CREATE "--name old-$TAG $VOLUME_IMAGE");
    setenv("DATA", output("docker inspect -f '{{(index .Mounts 0).Name}}' old-$TAG"), 1);
    struct job *run = hold("custody run --docker --docker-shared", CREATE
                           "--name a-$TAG -v $DATA:/data $IMAGE;" CREATE
                           "--name b-$TAG -v $DATA:/data -v v-$TAG:/v $IMAGE; docker rm old-$TAG");
    assert_has(release(run), "is kept: it is the last to hold the anonymous volume");
    cr_assert_str_eq(output("docker ps -aq -f volume=$DATA | wc -l"), "1");
    ok("docker rm $(docker ps -aq -f volume=$DATA) && docker volume rm $DATA");
}

E2E(docker_owner, a_borrowed_volume_stays_though_the_lenders_name_has_moved)
{
    need_engine();
    ok(CREATE "--name lender-$TAG $VOLUME_IMAGE");
    setenv("DATA", output("docker inspect -f '{{(index .Mounts 0).Name}}' lender-$TAG"), 1);
    struct job *run = hold("custody run --docker --docker-shared",
                           CREATE "--name c-$TAG --volumes-from lender-$TAG $IMAGE");
    ok("docker rename lender-$TAG moved-$TAG && " CREATE "--name lender-$TAG $IMAGE");
    release(run);
    assert_not_in_docker("container", "c-$TAG");
    assert_in_docker("volume", "$DATA");
}

static void assert_copies_stay(const char *how)
{
    struct job *run = hold(how, CREATE "--name c-$TAG $IMAGE; docker volume create v-$TAG");
    ok(CREATE "--name copy-$TAG " COPIED_LABELS " $IMAGE", "c-$TAG");
    ok("labels=" COPIED_LABELS "; docker volume rm v-$TAG && docker volume create $labels v-$TAG",
       "v-$TAG");
    release(run);
    assert_not_in_docker("container", "c-$TAG");
    assert_in_docker("container", "copy-$TAG");
    assert_in_docker("volume", "v-$TAG");
}

E2E(docker_owner, copied_labels_prove_nothing)
{
    need_engine();
    assert_copies_stay("custody run --docker --docker-shared");
}

E2E_ROOT(docker_owner, copied_labels_prove_nothing_to_a_user)
{
    need_engine();
    assert_copies_stay(as_member("--docker --docker-shared"));
}

E2E(docker_owner, a_volume_that_the_run_made_anew_is_removed)
{
    need_engine();
    ok("docker volume create --label $LABEL a-$TAG; docker volume create --label $LABEL b-$TAG");
    release(hold("custody run --docker-label $LABEL",
                 "docker volume rm a-$TAG; docker volume create --label $LABEL a-$TAG;" CREATE
                 "--name c-$TAG -l $LABEL -v b-$TAG:/bin $IMAGE"));
    assert_not_in_docker("volume", "a-$TAG");
    assert_in_docker("volume", "b-$TAG");
}

E2E(docker_owner, a_labelled_volume_in_an_old_entry_waits_for_force)
{
    need_engine();
    struct job *run =
        start("exec custody run --docker --docker-shared --contain subreaper -- sh -c '" CREATE
              "--name c-$TAG -v v-$TAG:/v $IMAGE && exec mark a'");
    job_first_line(run);
    setenv("ENTRY", text("%s/%s.run", getenv("CUSTODY_STATE_DIR"), orphan_run(run, "a")), 1);
    ok("sed -i -E 's/\"(by_id|made|fresh|new_volume)\":/\"unused\":/' $ENTRY");
    assert_has(exits(123, "custody sweep").err, "may hold older data");
    assert_not_in_docker("container", "c-$TAG");
    assert_in_docker("volume", "v-$TAG");
    sh("custody sweep --force $(basename $ENTRY .run)");
    assert_not_in_docker("volume", "v-$TAG");
}

E2E(docker_owner, a_buildkit_step_has_ended_when_custody_exits)
{
    need_plugin("buildx");
    ok("printf '%%s\\n' \"FROM $IMAGE\" \"RUN sleep 600; : step-$TAG\" >steps");
    struct job *run =
        start("custody run --docker --docker-shared --require-proof --grace 0 -- sh -c '"
              "docker buildx build --network none - <steps & read line' &&"
              "read pid <step && test ! -e /proc/$pid/exe");
    wait_until("pgrep -of \"^/bin/sh .*step-$TAG\" >step");
    ok("grep -E '(/buildkit/|:docker:)[a-z0-9]{25}$' /proc/$(cat step)/cgroup");
    job_write(run, "end\n");
    job_exits(run, 0);
}

E2E(docker_owner, an_inner_run_knows_its_things_through_an_outer_relay)
{
    need_engine();
    struct job *run = hold(
        "custody run --docker --docker-shared",
        "env -i PATH=$PATH DOCKER_HOST=$DOCKER_HOST CUSTODY_STATE_DIR=$PWD/inner custody run "
        "--docker --docker-shared --receipt r.json -- " CREATE "--name c-$TAG -v v-$TAG:/v $IMAGE");
    assert_not_in_docker("container", "c-$TAG");
    assert_not_in_docker("volume", "v-$TAG");
    release(run);
}
