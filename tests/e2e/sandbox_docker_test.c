/* What is particular to the docker backend, on real Docker and real Podman. */
#include "tests/support/docker_box.h"
#include "tests/support/modes.h"
#include "tests/support/own_engine.h"
#include "tests/support/podman.h"

/* A test on Docker whose body is also run on Podman, below. */
#define ON_BOTH(name)                                                                              \
    static void name(void);                                                                        \
    E2E(sandbox_docker, name)                                                                      \
    {                                                                                              \
        prepare(need_engine);                                                                      \
        name();                                                                                    \
    }                                                                                              \
    static void name(void)

#define SLEEPERS "pgrep -cfx \"sleep $NAP\""

static void stop_what_is_kept(void)
{
    sh("for run in $(ls $CUSTODY_STATE_DIR | grep -o '^[a-z0-9]\\{16\\}'); do "
       "custody stop $run; done");
}

static void prepare(void (*engine)(void))
{
    set_deadline(90);
    engine();
    setenv("NAP", output("echo 9$(cksum <<<$TAG | cut -c 1-8)"), 1);
}

static struct job *hold(const char *options)
{
    struct job *job = start("exec " BOX "--hold --env NAP --receipt r.json %s", options);
    write_file("held", job_first_line(job));
    setenv("RUN", output("jq -r .run held"), 1);
    return job;
}

static void release(struct job *job)
{
    job_close_input(job);
    job_exits(job, 0);
    assert_no_container();
}

ON_BOTH(is_hardened_and_limited)
{
    const char *seen =
        output(BOX "--memory 64M --pids 50 --cpus 0.5 --shm-size 8M --receipt r.json -- sh -c '"
                   "pwd; grep -E \"CapEff|NoNewPrivs\" /proc/self/status; cat /proc/mounts; "
                   "cd /sys/fs/cgroup; for f in pids.max pids/pids.max memory.max cpu.max "
                   "memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us; do "
                   "[ ! -e $f ] || echo \"<$(cut -d \" \" -f 1 $f)>\"; done; echo nets $(ls "
                   "/sys/class/net).'");
    const char *expected[] = {"/workspace\n", "00000000000000eb", "NoNewPrivs:\t1", "<50>",
                              "<67108864>",   "<50000>",          "size=8192k",     "nets lo."};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        assert_has(seen, expected[i]);
    assert_json("r.json", ".release.verified and .release.by == \"removal\"");
    assert_no_container();
    assert_journal_empty();
}

ON_BOTH(a_disk_limit_is_enforced_or_refused)
{
    struct outcome outcome = sh(BOX "--disk 32M -- dd if=/dev/zero of=/big bs=1M count=64");
    cr_assert_neq(outcome.status, 0);
    if (strstr(outcome.err, "storage-opt"))
        assert_has(outcome.err, "cannot enforce --disk");
    assert_no_container();
    assert_journal_empty();
}

ON_BOTH(mounts_and_users)
{
    ok("mkdir -m 777 'a:b' data && echo kept >data/file");
    ok("cd a:b && " BOX "--mount-cwd --host-user --volume ../data:/data:ro -- "
       "sh -c 'cp /data/file copy && ! touch /data/new'");
    cr_assert_str_eq(output("stat -c %%u:%%g a:b/copy"), output("echo $(id -u):$(id -g)"));
    cr_assert_str_eq(output(BOX "--user 1234:99 -- sh -c 'touch a ~/b && id -u && id -g'"),
                     "1234\n99");
    assert_has(exits(125, BOX "--volume ./missing:/data -- true").err, "cannot mount");
    ok("test ! -e missing");
}

ON_BOTH(set_changes_the_create_but_not_whose_it_is)
{
    struct job *job = hold("--set HostConfig.ReadonlyRootfs=true --set hostname=box --user 77 "
                           "--set labels=null --set Labels.$LABEL --set Labels.custody.sandbox=x");
    cr_assert_str_eq(output("custody exec $RUN -- sh -c 'touch a ~/b /var/tmp/c && hostname'"),
                     "box");
    assert_has(exits(1, "custody exec $RUN --user 0 -- touch /x").err, "Read-only");
    ok("docker ps -q --filter label=custody.sandbox=custody-$RUN --filter name=$RUN | grep .");
    release(job);
    exits(125, BOX "--set Name=other -- true");
    exits(125, BOX "--set HostConfig..X=1 -- true");
}

static void import_own_image(const char *changes)
{
    setenv("OWN_IMAGE", output("echo custody-test:$TAG"), 1);
    defer(remove_own_image);
    ok("docker import %s layer.tar $OWN_IMAGE", changes);
}

ON_BOTH(the_image_is_as_under_docker_run_and_needs_no_sh)
{
    ok("mkdir -p root/{etc,testbed,workspace,var/tmp} && chmod 755 root && cd root && "
       "cp $(type -P busybox) . && echo $TAG >workspace/file && chmod 1777 var/tmp testbed && "
       "echo agent:x:1000:1001::/home/agent:/none >etc/passwd && "
       "echo extra:x:55:agent >etc/group && tar -cf ../layer.tar .");
    import_own_image("-c 'USER 1000' -c 'WORKDIR /testbed' -c 'ENV MODE=fast'");
    setenv("SHOW", "echo $PWD $MODE $HOME; /busybox id; /busybox cat /workspace/file", 1);
    const char *seen = output(BOX "--image $OWN_IMAGE -- /busybox sh -c \"$SHOW\"");
    cr_assert_str_eq(seen, output("echo /testbed fast /home/agent; echo 'uid=1000(agent) gid=1001 "
                                  "groups=55(extra),1001'; echo $TAG"));

    struct job *job = hold("--image $OWN_IMAGE --memory 32M --set 'Env=[\"HOME=/\"]'");
    cr_assert_str_eq(output("custody exec $RUN -- /busybox sh -c 'echo $HOME'"), "/");
    /* The tests' own engines have their disks in memory. */
    bool has_disk = sh("stat -fc %%T $(docker info -f {{.DockerRootDir}}) | grep tmpfs").status;
    ok("custody exec $RUN -- /busybox sh -c 'for folder in . /tmp; do "
       "/busybox dd if=/dev/zero of=$folder/big bs=1M count=%d conv=fsync || exit; done'",
       has_disk ? 40 : 1);
    ok("custody exec $RUN -- /busybox sh -c '/busybox cp /busybox /var/tmp/true && /var/tmp/true'");
    cr_assert_str_eq(output("custody exec $RUN --user 0 -- /busybox id -u"), "0");
    release(job);
}

ON_BOTH(outlives_a_command_that_kills_all_that_it_sees)
{
    struct job *job = hold("");
    ok("custody exec $RUN -- sh -c 'sleep $NAP >/dev/null 2>&1 &'");
    wait_until(SLEEPERS);
    /* The test of the first process's name keeps this within the container. */
    sh("custody exec $RUN -- sh -c 'grep -q ^/.custody/ /proc/1/cmdline && kill -9 1 -1'");
    wait_until("! " SLEEPERS);
    cr_assert_str_eq(output("custody exec $RUN -- echo alive"), "alive");
    release(job);
}

/* It only claims to be, so that it runs here. */
static void load_image_of_another_architecture(void)
{
    setenv("OWN_IMAGE", output("echo custody-test:$TAG"), 1);
    defer(remove_own_image);
    ok("jq -n --arg sum $(sha256sum <layer.tar | cut -c -64) '{architecture: \"s390x\", "
       "os: \"linux\", config: {}, rootfs: {type: \"layers\", diff_ids: [\"sha256:\" + $sum]}}' "
       ">image.json && jq -n '[{Config: \"image.json\", RepoTags: [env.OWN_IMAGE], "
       "Layers: [\"layer.tar\"]}]' >manifest.json && "
       "tar -c manifest.json image.json layer.tar | docker load");
}

ON_BOTH(another_architecture_needs_only_sh)
{
    require("type dash", "needs dash");
    make_layer_with_only_sh();
    load_image_of_another_architecture();
    struct job *job = hold("--image $OWN_IMAGE");
    struct job *command = start("exec custody exec $RUN --grace 0 -- sh -c "
                                "'trap \"\" TERM; echo up; read -r line; echo endless-'$TAG");
    job_first_line(command);
    ok("pgrep -f \"^sh -c.*endless-$TAG\"");
    job_signal(command, SIGTERM);
    job_wait(command);
    exits(1, "pgrep -f \"^sh -c.*endless-$TAG\"");
    exits(7,
          "custody exec $RUN -- sh -c 'test ! -e /.custody && test $PWD = /workspace && exit 7'");
    release(job);
}

static void without_custody_inside(void)
{
    setenv("CUSTODY_STATIC", "", 1);
}

ON_BOTH(the_engines_streams_are_whole_however_they_are_read)
{
    without_custody_inside();
    struct job *job = hold("");
    ok("head -c 5000000 /dev/urandom >in && custody exec $RUN -- tee /dev/stderr <in >out 2>err");
    ok("cmp in out && cmp in err");
    /* The reader is slower than the engine's patience with a command that has ended. */
    ok("head -c 900000 in >part && custody exec $RUN -- cat <part | { sleep 5; cmp - part; }");
    exits(141, "custody exec $RUN -- yes | head -n 1");
    cr_assert_str_eq(exits(3, "custody exec $RUN -- sh -c 'sleep 600 & echo a; exit 3'").out,
                     "a\n");
    cr_assert_str_eq(output("custody exec $RUN -- printf %%s $'\\xff\\\\n\\n' | od -An -tx1"),
                     " ff 5c 6e 0a");
    release(job);
}

ON_BOTH(ends_a_command_at_the_pids_limit)
{
    struct job *job = hold("--pids 24");
    /* Whether a runtime can start in a full container is a race. This shell never can. */
    write_file("sh", "#!/bin/ash\n: & wait\nexec /bin/ash \"$@\"\n");
    ok("custody exec $RUN -- sh -c 'cat >/new && chmod 755 /new && mv /new /bin/sh' <sh");
    ok("custody exec $RUN -- sh -c 'sleep 700 >/dev/null 2>&1 &'");
    struct job *command =
        start("exec custody exec $RUN --grace 0 -- ash -c 'trap \"\" TERM; "
              "(while :; do setsid sleep $NAP & done) 2>/dev/null; sleep $NAP & echo full; wait'");
    job_first_line(command);
    wait_until("test $(" SLEEPERS ") -ge 15");
    job_signal(command, SIGTERM);
    cr_assert_neq(job_wait(command).status, 123);
    cr_assert_str_eq(sh(SLEEPERS).out, "0\n");
    assert_has(output("custody exec $RUN -- sh -c 'grep State /proc/$(pidof sleep)/status; "
                      "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max; :'"),
               "(sleeping)\n24");
    release(job);
}

ON_BOTH(ends_a_command_that_became_another_user)
{
    struct job *job = hold("");
    struct job *command = start(
        "exec custody exec $RUN --grace 0 -- sh -c 'echo other:x:77:77::/:/bin/sh >>/etc/passwd; "
        "echo other:x:77: >>/etc/group; su other -c \"echo up; exec sleep $NAP\"'");
    job_first_line(command);
    wait_until(SLEEPERS);
    job_signal(command, SIGTERM);
    cr_assert_neq(job_wait(command).status, 123);
    cr_assert_str_eq(sh(SLEEPERS).out, "0\n");
    release(job);
}

ON_BOTH(anonymous_volumes_go_and_named_ones_stay)
{
    ok("docker volume create $TAG");
    struct job *job = hold("--image $VOLUME_IMAGE --volume $TAG:/named");
    const char *volume = output("docker inspect custody-$RUN | "
                                "jq -r '.[0].Mounts[] | select(.Destination == \"/data\").Name'");
    assert_in_docker("volume", volume);
    release(job);
    assert_not_in_docker("volume", volume);
    assert_in_docker("volume", "$TAG");
}

ON_BOTH(no_argv_or_journal_has_a_secret)
{
    setenv("TOKEN", output("echo hush-$RANDOM$RANDOM$RANDOM"), 1);
    struct job *job = hold("--env TOKEN");
    struct job *command = start("exec custody exec $RUN -- sh -c 'echo $TOKEN; cat'");
    cr_assert_str_eq(job_first_line(command), getenv("TOKEN"));
    ok("printenv TOKEN >pattern; ! grep -sraFf pattern /proc/[0-9]*/cmdline $CUSTODY_STATE_DIR | "
       "grep -a .; test ${PIPESTATUS[1]} = 1");
    job_close_input(command);
    job_exits(command, 0);
    release(job);
}

/* All are stopped first, so that none can act on another's death. */
static void kill_every_local_process(struct job *job)
{
    const char *pids = output("below() { echo $1; for child in $(pgrep -P $1); do below $child; "
                              "done; }; below %d | xargs",
                              job->pid);
    ok("kill -STOP %s; kill -KILL %s", pids, pids);
    job_wait(job);
}

ON_BOTH(expires_when_every_local_process_is_killed)
{
    struct job *live = start("exec " BOX "-- sh -c 'echo $CUSTODY_RUN; cat'");
    const char *spared = text("custody-%s", job_first_line(live));
    struct job *job = start("exec " BOX "--receipt r.json -- sh -c 'echo $CUSTODY_RUN; sleep 600'");
    const char *name = text("custody-%s", job_first_line(job));
    assert_in_docker("container", name);
    kill_every_local_process(job);
    wait_until("! docker container inspect %s", name);
    sh("custody sweep");
    assert_json("r.json",
                ".ended_by == \"sweep\" and "
                "all(.release.resources[]; .kind != \"sandbox\" or .state == \"removed\")");
    assert_in_docker("container", spared);
    release(live);
}

ON_BOTH(persist_keeps_files_and_nothing_else)
{
    defer(stop_what_is_kept);
    ok(BOX "--persist k -- sh -c 'echo r >~/r'");
    ok(BOX "--persist k -- sh -c 'test -s ~/r'");
    ok(BOX "--persist k --user 1234 --receipt r.json -- sh -c 'echo a >a; echo b >~/b; touch "
           "/dev/shm/c'");
    assert_no_container();
    cr_assert_str_eq(output(BOX "--persist k --user 1234 -- sh -c 'cat a ~/b; ls /dev/shm'"),
                     "a\nb");
    const char *name =
        output("jq -r '.release.resources[] | select(.state == \"kept\").id' r.json");
    assert_in_docker("volume", text("%s-home", name));
    ok("custody stop %s", name + sizeof "custody");
    cr_assert_str_empty(output("docker volume ls -q --filter name=%s", name));
    assert_journal_empty();
}

ON_BOTH(reuse_shares_one_container)
{
    defer(stop_what_is_kept);
    struct job *first = start(BOX "--reuse k --receipt r.json -- hostname");
    struct job *second = start(BOX "--reuse k -- hostname");
    cr_assert_str_eq(job_exits(first, 0).out, job_exits(second, 0).out);
    cr_assert_str_eq(output(CONTAINERS " | wc -l"), "1");
    ok(BOX "--reuse k -- touch /made && docker stop $(" CONTAINERS ")");
    ok(BOX "--reuse k -- test -e /made");
    assert_has(exits(125, BOX "--reuse k --image $VOLUME_IMAGE -- true").err, "another image");
    assert_has(exits(125, BOX "--reuse k --mount-cwd -- true").err, "mounts");
    const char *name =
        output("jq -r '.release.resources[] | select(.state == \"kept\").id' r.json");
    assert_has(output("custody ps"), name + sizeof "custody");
    ok("custody stop %s", name + sizeof "custody");
    assert_no_container();
    assert_journal_empty();
}

E2E_ROOT(sandbox_docker, a_sweep_leaves_a_daemon_in_a_reused_sandbox)
{
    prepare(need_engine);
    defer(stop_what_is_kept);
    struct job *job = hold("--reuse k --contain cgroup");
    ok("custody exec $RUN -- sh -c 'sleep $NAP >/dev/null 2>&1 &'");
    wait_until(SLEEPERS);
    kill_both(job);
    ok("custody sweep");
    cr_assert_str_eq(sh(SLEEPERS).out, "1\n");
}

/* Podman is slow to start, so each of these has several bodies. */
E2E_ROOT(sandbox_podman, settings)
{
    prepare(need_podman);
    is_hardened_and_limited();
    mounts_and_users();
    set_changes_the_create_but_not_whose_it_is();
    a_disk_limit_is_enforced_or_refused();
}

E2E_ROOT(sandbox_podman, commands)
{
    prepare(need_podman);
    no_argv_or_journal_has_a_secret();
    the_image_is_as_under_docker_run_and_needs_no_sh();
    outlives_a_command_that_kills_all_that_it_sees();
}

E2E_ROOT(sandbox_podman, cancels)
{
    prepare(need_podman);
    ends_a_command_at_the_pids_limit();
    ends_a_command_that_became_another_user();
}

E2E_ROOT(sandbox_podman, through_the_engines_exec)
{
    prepare(need_podman);
    another_architecture_needs_only_sh();
    the_engines_streams_are_whole_however_they_are_read();
    ends_a_command_at_the_pids_limit();
    ends_a_command_that_became_another_user();
}

E2E(sandbox_docker, cancels_through_the_engines_exec)
{
    prepare(need_engine);
    without_custody_inside();
    ends_a_command_at_the_pids_limit();
    ends_a_command_that_became_another_user();
    expires_when_every_local_process_is_killed();
}

E2E_ROOT(sandbox_podman, removal)
{
    prepare(need_podman);
    anonymous_volumes_go_and_named_ones_stay();
    expires_when_every_local_process_is_killed();
}

E2E_ROOT(sandbox_podman, keeping)
{
    prepare(need_podman);
    persist_keeps_files_and_nothing_else();
    reuse_shares_one_container();
}

E2E_ROOT(sandbox_docker, works_on_a_remote_engine)
{
    prepare(need_tls_engine);
    struct job *job = hold("");
    ok("head -c 3000000 /dev/urandom >in && custody exec $RUN -- cat <in | cmp - in");
    assert_has(output("custody exec $RUN -- cat /proc/1/cmdline"), "/.custody/");
    kill_every_local_process(job);
    wait_until("test -z \"$(" CONTAINERS ")\"");
    sh("custody sweep");
}

E2E(sandbox_docker, uploads_a_program_that_cannot_run_from_a_mount)
{
    prepare(need_engine);
    assert_has(exits(1, BOX "-- touch /.custody/custody").err, "Read-only");
    ok("install -m 644 ${CUSTODY_STATIC:-$(realpath $(type -P custody))-static} program");
    ok("CUSTODY_STATIC=program " BOX "-- touch /.custody/custody");
    assert_no_container();
    assert_journal_empty();
}

E2E(sandbox_docker, a_stranger_with_the_name_is_left_alone)
{
    prepare(need_engine);
    defer(stop_what_is_kept);
    ok(BOX "--reuse k --receipt r.json -- true");
    const char *name =
        output("jq -r '.release.resources[] | select(.state == \"kept\").id' r.json");
    ok("docker rm -f %s && docker create --label $LABEL --name %s $IMAGE", name, name);
    exits(125, BOX "--reuse k -- true");
    ok("custody stop %s", name + sizeof "custody");
    assert_in_docker("container", name);
}

static struct job *start_behind_a_gate(void)
{
    prepare(need_engine);
    const char *host = job_first_line(start(
        "exec gated-engine gate.sock $(docker context inspect -f '{{.Endpoints.docker.Host}}' | "
        "sed s,unix://,,)"));
    struct job *job = start("DOCKER_HOST=%s exec " BOX "--receipt r.json --grace ${GRACE:-60} -- "
                            "echo ran",
                            host);
    wait_until("test -e held");
    job_signal(job, SIGTERM);
    return job;
}

E2E(sandbox_docker, an_interrupted_create_is_waited_for)
{
    struct job *job = start_behind_a_gate();
    ok("touch open");
    cr_assert_str_empty(job_exits(job, 143).out);
    ok("test -e created");
    assert_no_container();
    assert_journal_empty();
}

E2E(sandbox_docker, an_unanswered_create_is_unknown_until_it_is_found)
{
    setenv("GRACE", "0", 1);
    job_exits(start_behind_a_gate(), 123);
    assert_json("r.json", "any(.release.resources[]; .state == \"unknown\")");
    ok("touch open");
    wait_until("test -e created && " CONTAINERS " | grep .");
    ok("custody sweep");
    assert_no_container();
    assert_journal_empty();
}

E2E(sandbox_docker, another_engine_at_the_address_proves_nothing)
{
    prepare(need_engine);
    ok("ln -s $(docker context inspect -f '{{.Endpoints.docker.Host}}' | sed s,unix://,,) e.sock");
    const char *host = output("echo unix://$PWD/e.sock");
    struct job *job = start("DOCKER_HOST=%s exec " BOX "--hold", host);
    job_first_line(job);
    const char *real = output("echo unix://$(readlink e.sock)");
    fake_engine("other", "");
    ok("ln -sfn ${DOCKER_HOST#unix://} e.sock");
    setenv("DOCKER_HOST", real, 1);
    job_close_input(job);
    assert_has(job_exits(job, 123).err, "is not the one");
    ok("ln -sfn ${DOCKER_HOST#unix://} e.sock && custody sweep");
    assert_no_container();
}

E2E(sandbox_docker, records_the_real_engine_inside_a_relayed_run)
{
    prepare(need_engine);
    struct job *job = start("exec custody run --docker --docker-shared -- " BOX "--hold");
    write_file("held", job_first_line(job));
    assert_has(output("cat $CUSTODY_STATE_DIR/$(jq -r .run held)*"),
               output("docker context inspect -f '{{.Endpoints.docker.Host}}'"));
    release(job);
}
