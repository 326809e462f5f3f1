/* What is particular to the apptainer backend, with the real Apptainer and a busybox image. */
#include "tests/support/remote.h"

#define BOX "custody sandbox apptainer --image image --receipt r.json "
#define SANDBOX "(.release.resources[] | select(.kind == \"sandbox\"))"

static void assert_no_instance(void)
{
    ok("apptainer instance list --json | jq -e '.instances == []'");
    cr_assert_str_eq(output("find apptainer -name 'custody-*'"), "");
}

/* Returns its first process, once the command has printed a line. */
static struct process await_instance(struct job *job)
{
    job_first_line(job);
    const char *pid =
        output("apptainer instance list --json 'custody-*' | jq -e .instances[0].pid");
    return process_open((pid_t)strtol(pid, NULL, 10));
}

E2E_BOTH(sandbox_apptainer, it_is_contained_and_leaves_nothing)
{
    need_apptainer();
    struct job *job =
        start("OURS=1 exec " BOX "--require-proof -- sh -c "
              "'test ! -e \"$0\" && touch /bin/made && echo ${OURS-unset}; cat' $PWD/root");
    struct process init = await_instance(job);
    job_close_input(job);
    cr_assert_str_eq(job_exits(job, 0).out, "unset\n");
    cr_assert_not(process_is_alive(init));
    ok("test ! -e image/bin/made");
    assert_json("r.json", ".release.verified and " SANDBOX ".state == \"removed\"");
    assert_no_instance();
    assert_journal_empty();
}

E2E(sandbox_apptainer, the_end_of_a_command_is_proved_and_needs_no_shell)
{
    need_apptainer();
    ok("rm image/bin/sh");
    write_file("held", job_first_line(start("exec " BOX "--hold")));
    const char *exec = "custody exec $(jq -r .run held)";
    struct job *job = start("exec %s --require-proof -- ash -c "
                            "'ulimit -S -m unlimited; (setsid sleep 600 &); echo up; sleep 600'",
                            exec);
    job_first_line(job);
    wait_until("test $(%s -- pidof sleep | wc -w) = 2", exec);
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    exits(1, "%s -- pidof sleep", exec);
    ok("custody stop $(jq -r .run held)");
    ok(BOX "--reuse k -- true && custody stop $(custody ps | awk '/ kept / { print $1 }')");
    assert_no_instance();
}

E2E(sandbox_apptainer, a_command_gets_its_grace)
{
    need_apptainer();
    struct job *job =
        start("exec " BOX "--grace 60 -- sh -c "
              "'trap \"ls /bin/sh; exit 9\" TERM; echo up; while :; do sleep 1 & wait; done'");
    await_instance(job);
    job_signal(job, SIGTERM);
    cr_assert_str_eq(job_exits(job, 9).out, "up\n/bin/sh\n");
    assert_no_instance();
}

E2E(sandbox_apptainer, a_signal_reaches_a_command_that_is_still_starting)
{
    need_apptainer();
    setenv("CUSTODY_STATIC", "", 1);
    ok("mkdir bin && printf '#!/bin/sh\\ntest $2 != exec || mark starting await go\\n"
       "exec %%s \"$@\"\\n' $(type -P apptainer) > bin/apptainer && chmod +x bin/apptainer");
    struct job *job = start("PATH=$PWD/bin:$PATH exec " BOX "--grace 60 -- echo ran");
    wait_alive("starting");
    job_signal(job, SIGTERM);
    wait_until(
        "run=$(ls $CUSTODY_STATE_DIR | grep -om 1 '^[a-z0-9]\\{16\\}'); "
        "printf '%%s\\n' {\"$TMPDIR\",/tmp}/custody-sandbox-$run/work/*.cancelled | grep -vF '*'");
    start("exec mark go");
    cr_assert_str_empty(job_exits(job, 143).out);
}

E2E(sandbox_apptainer, it_ends_when_custodys_processes_are_killed)
{
    need_apptainer();
    struct job *job = start("exec " BOX "-- sh -c 'echo up; sleep 600'");
    struct process init = await_instance(job);
    ok("keeper=$(pgrep -P %d); driver=$(pgrep -P $keeper); "
       "kill -STOP %d $keeper $driver; kill -KILL $driver $keeper %d",
       job->pid, job->pid, job->pid);
    job_wait(job);
    process_wait_dead(init);
    sh("custody sweep");
    assert_json("r.json", SANDBOX ".state == \"removed\"");
    assert_no_instance();
}

E2E(sandbox_apptainer, a_list_that_fails_is_unknown_and_a_later_sweep_finishes)
{
    need_apptainer();
    ok("mkdir bin && printf '#!/bin/sh\\ntest ! -e %%s/broken && exec %%s \"$@\"\\n' "
       "$PWD $(type -P apptainer) > bin/apptainer && chmod +x bin/apptainer");
    exits(123, "PATH=$PWD/bin:$PATH " BOX "--mount-cwd -- touch broken");
    assert_json("r.json", SANDBOX ".state == \"unknown\"");
    exits(0, "rm broken && env -u APPTAINER_CONFIGDIR custody sweep");
    assert_no_instance();
}

E2E_BOTH(sandbox_apptainer, racing_runs_share_one_instance)
{
    set_deadline(90);
    need_apptainer();
    const char *box = BOX "--reuse k";
    const char *daemon = "-- sh -c 'setsid sleep 600 >/dev/null 2>&1 & readlink /proc/self/ns/pid'";
    const char *census = "-- sh -c 'pidof sleep | wc -w'";
    struct job *first = start("%s %s", box, daemon);
    struct job *second = start("%s --receipt other.json %s", box, daemon);
    cr_assert_str_eq(job_exits(first, 0).out, job_exits(second, 0).out);
    assert_json("r.json", ".release.verified and " SANDBOX ".state == \"kept\"");
    cr_assert_str_eq(output("apptainer instance list --json | jq '.instances | length'"), "1");

    struct job *job = start("exec %s -- sh -c 'setsid sleep 600 & echo up; sleep 600'", box);
    struct process init = await_instance(job);
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    ok("custody sweep");
    cr_assert_str_eq(output("%s %s", box, census), "2");
    assert_has(exits(125, "%s --overlay image:ro -- true", box).err, "overlays");

    process_signal(init, SIGKILL);
    process_wait_dead(init);
    cr_assert_str_eq(output("%s %s", box, census), "0");
    job = start("exec %s -- sh -c 'echo up; sleep 600'", box);
    init = await_instance(job);
    ok("custody stop $(custody ps | awk '/ kept / { print $1 }')");
    cr_assert_not(process_is_alive(init));
    job_wait(job);
    assert_no_instance();
    assert_journal_empty();
}

E2E(sandbox_apptainer, a_shared_start_that_fails_or_is_cut_short_leaves_nothing)
{
    need_apptainer();
    assert_has(exits(125, BOX "--reuse k --image no-such.sif -- true").err, "no-such.sif");
    assert_has(exits(125, BOX "--reuse k --contain pidns -- true").err, "pidns");
    assert_journal_empty();
    ok("mkdir bin && printf '#!/bin/sh\\n%%s \"$@\" || exit\\ntest \"$3\" != start || mark "
       "started\\n' "
       "$(type -P apptainer) > bin/apptainer && chmod +x bin/apptainer");
    struct job *job = start("PATH=$PWD/bin:$PATH exec " BOX "--reuse k --grace 60 -- true");
    wait_alive("started");
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    assert_dead("started");
    assert_no_instance();
}

E2E(sandbox_apptainer, binds)
{
    need_apptainer();
    ok("mkdir 'a,\"b\" $(c)' && cd a,* && echo given > file");
    cr_assert_str_eq(output("folder=$(echo a,*); " BOX
                            "--mount-cwd --volume \"$folder:/data:ro\" -- "
                            "sh -c 'cp /data/file copy && ! touch /data/new && pwd'"),
                     "/workspace");
    cr_assert_str_eq(read_file("copy"), "given\n");
    assert_has(exits(125, BOX "--volume missing:/data -- true").err, "missing");
    assert_has(exits(125, BOX "--volume data -- true").err, "--volume");
    assert_no_instance();
}

E2E_ROOT(sandbox_apptainer, overlays)
{
    need_apptainer();
    ok("mkdir layer && " BOX "--overlay layer -- sh -c 'echo first > /etc/note'");
    ok(BOX "--overlay layer:ro -- sh -c 'grep first /etc/note && echo second > /etc/note'");
    cr_assert_str_eq(output(BOX "--overlay layer -- cat /etc/note"), "first");
    ok("test ! -e image/etc/note");
}

E2E_ROOT(sandbox_apptainer, limits)
{
    need_apptainer();
    /* With systemd not running, Apptainer has to be told to make its cgroups itself. */
    ok("sed 's/^systemd cgroups.*/systemd cgroups = no/' "
       "$(apptainer buildcfg | sed -n 's/^APPTAINER_CONF_FILE=//p') > config");
    setenv("APPTAINER_CONFIG_FILE", output("echo $PWD/config"), 1);
    require("apptainer exec --no-privs --containall --memory 64M --cpus 1 image true",
            "Apptainer cannot set limits here");
    struct job *job =
        start("exec " BOX "--memory 64M --pids 77 --cpus 0.5 -- sh -c 'echo up; cat'");
    const char *group = output("sed -n 's/^0:://p' /proc/%d/cgroup", await_instance(job).pid);
    const char *limits = sh("cd /sys/fs/cgroup && cat {.,*}%s/{memory.max,memory.limit_in_bytes,"
                            "pids.max,cpu.max,cpu.cfs_quota_us}",
                            group)
                             .out;
    assert_has(limits, "67108864\n");
    assert_has(limits, "77\n");
    assert_has(limits, "50000");
    job_close_input(job);
    job_exits(job, 0);
    ok("test ! -e /sys/fs/cgroup%s -a ! -e /sys/fs/cgroup/pids%s", group, group);
}

E2E(sandbox_apptainer, network_and_other_settings)
{
    need_apptainer();
    const char *said =
        output("custody sandbox singularity --image image --network none "
               "--set hostname=boxed -- sh -c 'hostname; readlink /proc/self/ns/net'");
    assert_has(said, "boxed\nnet:");
    assert_lacks(said, output("readlink /proc/self/ns/net"));
}

E2E(sandbox_apptainer, a_variable_is_not_evaluated_and_shows_nowhere)
{
    need_apptainer();
    ok("echo \"\\$(echo $RANDOM$RANDOM) \\`id\\` \\\"\" > secret");
    struct job *job = start("HIDDEN=$(<secret) exec " BOX
                            "--env HIDDEN -- sh -c 'printf \"%%s\\n\" \"$HIDDEN\"; cat'");
    cr_assert_str_eq(job_first_line(job), output("cat secret"));
    ok("! grep -rsFf secret -D skip /proc/[0-9]*/cmdline apptainer \"$TMPDIR\"/custody* | grep .");
    job_close_input(job);
    job_exits(job, 0);
}

E2E(sandbox_apptainer, a_start_that_fails_leaves_nothing)
{
    need_apptainer();
    assert_has(exits(125, "custody sandbox apptainer --image no-such.sif -- true").err,
               "no-such.sif");
    assert_has(exits(125, "custody sandbox apptainer -- true").err, "--image");
    assert_no_instance();
    assert_journal_empty();
}

E2E(sandbox_apptainer, doctor)
{
    need_apptainer();
    assert_has(sh("custody doctor apptainer --image image").out, "apptainer version");
    assert_has(sh("PATH=/nowhere $(type -P custody) doctor apptainer").out, "conda-forge");
}
