/* --private: what a run has to itself, what it still sees, and what is left afterwards. */
#include "tests/support/batch.h"
#include "tests/support/modes.h"

#define ALL "--private net,ipc,tmp,mounts"
#define NAMESPACES "readlink /proc/self/ns/net /proc/self/ns/ipc /proc/self/ns/mnt"

static void remove_host_files(void)
{
    sh("rm -rf \"$HOST\" \"/dev/shm/${HOST##*/}\"");
}

/* $HOST is a folder in the machine's /tmp, with the file `data` in it. */
static void need_namespaces(void)
{
    require("unshare --user --map-root-user --net --ipc --mount true", "namespaces are denied");
    setenv("HOST", output("mktemp -d /tmp/private-test-XXXXXX"), 1);
    defer(remove_host_files);
    ok("chmod 755 $HOST && echo host > $HOST/data");
}

static void assert_refused(const char *line, const char *message)
{
    assert_has(exits(125, "%s -- touch started", line).err, message);
    ok("test ! -e started");
    assert_journal_empty();
}

E2E_BOTH(private, tmp_hides_the_machines_files_and_leaves_none)
{
    need_namespaces();
    ok("custody run --private tmp --receipt r.json -- sh -ec 'test ! -e $HOST; mkdir $HOST;"
       "echo run > $HOST/data; touch $HOST/new; cat $HOST/data > \"$PWD/seen\"; mktemp'");
    cr_assert_str_eq(output("cat seen $HOST/*"), "run\nhost");
    ok("test ! -e $HOST/new");
    assert_json("r.json", ".release | .verified and (.scope | index(\"private_tmp\")) and "
                          "(.scope | index(\"private_net\") | not)");
}

E2E_BOTH(private, the_directory_and_the_program_stay_visible_under_tmp)
{
    need_namespaces();
    ok("cd $HOST && mkdir work other bin && cp /bin/sh real && ln -s ../real bin/program &&"
       "ln -s other link");
    ok("cd $HOST/work && custody run --private tmp -- $HOST/bin/program -ec "
       "'test ! -e ../data; touch a $HOST/work/b; ! chmod 0 $HOST/real'");
    ok("custody run --private tmp --cwd $HOST/link -- touch c");
    ok("cd $HOST && test -e work/a -a -e work/b -a -e other/c -a -x real");
    ok("cd $HOST/work && trap 'chmod 755 $HOST' EXIT && chmod 0 $HOST &&"
       "custody run --private tmp -- test -e a");
    ok("cd /tmp && custody run --private tmp -- sh -ec 'test ! -e $HOST; cat ${HOST##*/}/data'");
}

E2E_BOTH(private, ipc_objects_are_the_runs_own)
{
    need_namespaces();
    ok("touch /dev/shm/${HOST##*/}");
    ok("custody run --private ipc -- sh -ec 'test ! -e /dev/shm/${HOST##*/}; test -e $HOST;"
       "echo run > /dev/shm/${HOST##*/}; ipcmk -M 54321; cat /proc/sysvipc/shm > inside'");
    ok("grep -w 54321 inside && test $(wc -l < inside) = 2 && ! grep -w 54321 /proc/sysvipc/shm");
    ok("test -e /dev/shm/${HOST##*/} -a ! -s /dev/shm/${HOST##*/}");
}

E2E_BOTH(private, a_mount_stays_inside_and_what_it_shows_is_not_removed)
{
    need_namespaces();
    struct job *job = start("exec custody run --private mounts --tmpdir --receipt r.json -- sh -ec "
                            "'mkdir d $TMPDIR/d; mount --bind $HOST d; mount --bind $HOST "
                            "$TMPDIR/d; cat d/data; read line'");
    cr_assert_str_eq(job_first_line(job), "host");
    ok("test ! -e d/data");
    job_write(job, "\n");
    job_exits(job, 0);
    ok("test -e $HOST/data && rmdir d");
    assert_json("r.json", ".release.verified");
}

E2E_USER(private, a_user_keeps_its_ids_and_gets_no_needless_capability)
{
    need_namespaces();
    const char *show = "grep -E '^(Uid|Gid|CapEff|CapAmb)' /proc/self/status";
    cr_assert_str_eq(output("custody run --private net,ipc,tmp -- %s", show), output("%s", show));
    cr_assert_str_eq(output("custody run " ALL " --drop-caps -- %s", show), output("%s", show));
}

#define SERVER                                                                                     \
    "import os, socket, time\n"                                                                    \
    "tcp = socket.create_server(('127.0.0.1', 8123))\n"                                            \
    "unix = socket.socket(socket.AF_UNIX)\n"                                                       \
    "unix.bind('/tmp/private.sock')\n"                                                             \
    "unix.listen()\n"                                                                              \
    "notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)\n"                                  \
    "notify.sendto(b'READY=1', '\\0' + os.environ['NOTIFY_SOCKET'][1:])\n"                         \
    "while True:\n"                                                                                \
    "    with tcp.accept()[0] as client:\n"                                                        \
    "        client.recv(4096)\n"                                                                  \
    "        client.sendall(b'HTTP/1.0 200 OK\\r\\n\\r\\n' + os.environ['NAME'].encode())\n"

E2E_BOTH(private, two_helpers_use_one_port_with_every_check)
{
    need_namespaces();
    write_file("server.py", SERVER);
    const char *modes[] = {"subreaper", "pidns"};
    struct job *jobs[2];
    for (int i = 0; i < 2; i++)
        jobs[i] =
            start("NAME=%s exec custody helper " ALL " --contain %s --ready listen --ready notify "
                  "--ready port=8123 --ready socket=/tmp/private.sock --ready "
                  "url=http://127.0.0.1:8123/ --ready 'cmd=test -S /tmp/private.sock' --exec "
                  "'curl -sw \"\\n\" --noproxy \"*\" http://127.0.0.1:8123; read line' -- python3 "
                  "server.py",
                  modes[i], modes[i]);
    for (int i = 0; i < 2; i++)
        cr_assert_str_eq(job_first_line(jobs[i]), modes[i]);
    for (int i = 0; i < 2; i++) {
        job_write(jobs[i], "\n");
        job_exits(jobs[i], 0);
    }
}

E2E_BOTH(private, cleanup_runs_in_the_runs_namespaces)
{
    need_namespaces();
    ok("custody run " ALL " --tmpdir --cleanup 'cat /tmp/note $TMPDIR/note > seen; " NAMESPACES
       " > theirs' -- sh -c 'echo a > /tmp/note; echo b > $TMPDIR/note; " NAMESPACES " > ours'");
    cr_assert_str_eq(output("cmp ours theirs && cat seen"), "a\nb");
}

E2E_BOTH(private, a_swept_cleanup_never_reaches_the_machines_tmp)
{
    need_namespaces();
    struct job *job =
        start("exec custody run --private net,ipc,tmp --contain pidns --receipt r.json --cleanup "
              "'rm -rf $HOST; touch done' -- mark a");
    wait_alive("a");
    kill_both(job);
    ok("custody sweep && test -e done -a -e $HOST/data");
    assert_dead("a");
    assert_json("r.json", ".release | .verified and (.scope | index(\"private_tmp\"))");
}

E2E_BOTH(private, a_sweep_does_not_empty_what_the_run_had_mounted_over)
{
    need_namespaces();
    ok("mkdir place && touch place/data");
    struct job *job = start("exec custody run --private mounts --contain pidns --cleanup "
                            "'rm -f place/*' -- sh -c 'mount -t tmpfs none place && exec mark a'");
    wait_alive("a");
    kill_both(job);
    struct outcome swept = exits(123, "custody sweep 2>&1");
    assert_has(swept.out, "--force");
    ok("test -e place/data && custody sweep --force && test ! -e place/data");
}

E2E_BOTH(private, an_inner_runs_swept_cleanup_and_receipt_never_reach_the_machines_tmp)
{
    need_namespaces();
    write_file("inner", "mkdir $HOST\n"
                        "custody run --receipt $HOST/data --cleanup 'rm -rf $HOST; touch done' "
                        "-- mark a\n");
    struct job *job = start("exec custody run --private tmp -- sh inner");
    struct process keeper = process_parent(wait_alive("a"));
    struct process front = process_parent(keeper.pid);
    process_signal(front, SIGSTOP);
    process_signal(keeper, SIGKILL);
    process_signal(front, SIGKILL);
    job_wait(job);
    ok("test ! -e done && custody sweep && test -e done");
    cr_assert_str_eq(output("cat $HOST/data"), "host");
}

E2E_BOTH(private, an_inner_run_has_its_own_and_joins_the_outer)
{
    need_namespaces();
    ok("custody run " ALL " --receipt r.json -- sh -ec 'touch /tmp/outer; custody run " ALL
       " --tmpdir -- test ! -e /tmp/outer'");
    assert_json("r.json", ".release | .verified and (.scope | index(\"inner_runs\"))");
}

E2E_ROOT(private, another_users_inner_run_is_not_overlooked)
{
    need_namespaces();
    ok("cp \"$(command -v custody)\" $HOST && chmod 777 $HOST");
    struct outcome outcome =
        sh("cd $HOST && custody run " ALL " --user 4242:4242 -- env -u TMPDIR "
           "CUSTODY_STATE_DIR=/tmp/state ./custody run --cleanup false -- id -u");
    assert_has(outcome.out, "4242");
    assert_has(outcome.err, "it ran inside this one as user 4242");
}

E2E_BOTH(private, a_stacks_services_share_its_namespaces)
{
    need_namespaces();
    write_file("server.py", SERVER);
    write_file("stack.json", "{\"services\": {\"web\": {\"command\": [\"python3\", \"server.py\"], "
                             "\"ready\": [\"notify\", \"listen\"]}}}");
    cr_assert_str_eq(output("NAME=web custody stack " ALL " --exec 'test -S /tmp/private.sock && "
                            "curl -s --noproxy \"*\" $CUSTODY_WEB_URL' stack.json"),
                     "web");
}

E2E_BOTH(private, each_trial_starts_afresh)
{
    need_namespaces();
    write_file("trials", "mkdir /tmp/work /dev/shm/work && touch $TMPDIR/file\n");
    ok(BATCH ALL " --repeat 4 --jobs 2 trials");
    assert_results("length == 4 and all(.outcome == \"passed\")");
    assert_batch_left_nothing();
}

E2E_BOTH(private, prepare_shares_them_and_outputs_get_out)
{
    need_namespaces();
    write_file("trials", "cp /tmp/in $CUSTODY_METRICS && cp $TMPDIR/in $CUSTODY_ARTIFACTS\n");
    ok("TMPDIR=$HOST " BATCH ALL " --repeat 2 --setup 'test -e $HOST/data' --prepare "
       "'rm -f $HOST/data; echo {\\\"n\\\":3} | tee /tmp/in $TMPDIR/in' trials");
    assert_results("length == 2 and all(.metrics.n == 3 and .artifacts.files == 1)");
    ok("test -e $HOST/data");
}

E2E(private, what_cannot_work_is_refused)
{
    assert_refused("custody run --private net,pid", "not 'pid'");
    assert_refused("custody run --private ,", "takes net, ipc, tmp");
    assert_refused("custody run --private net --keep-process x", "--keep-process cannot work");
    assert_refused("custody sandbox ssh --host none --private net", "cannot honour --private");
    assert_refused("custody sandbox local --private tmp --copy-out a:/tmp/a", "--copy-out");
}

E2E_BOTH(private, a_local_sandbox_has_them_too)
{
    need_namespaces();
    ok("custody sandbox local " ALL " --receipt r.json -- sh -ec 'test ! -e $HOST; mkdir $HOST'");
    assert_json("r.json", ".release | .verified and (.scope | index(\"private_net\"))");

    struct job *job = start("exec custody sandbox local --hold " ALL);
    write_file("line", job_first_line(job));
    setenv("RUN", output("jq -r .run line"), 1);
    ok("custody exec $RUN -- sh -ec 'mkdir $HOST; echo run > $HOST/data'");
    ok("custody cp $RUN:$HOST/data $HOST/copy");
    cr_assert_str_eq(output("cat $HOST/data $HOST/copy"), "host\nrun");
    assert_has(exits(125, "custody forward $RUN 80").err, "--private net");
    ok("custody stop $RUN");
    job_wait(job);
    assert_journal_empty();
}

#define WITHOUT(kind)                                                                              \
    "unshare --user --map-root-user sh -c 'echo 0 > /proc/sys/user/max_" kind "_namespaces && "    \
    "exec \"$@\"' - "

E2E(private, denied_namespaces_are_refused)
{
    need_namespaces();
    assert_refused(WITHOUT("net") "custody run --private net", "cannot make a network namespace");
    assert_refused(WITHOUT("user") "setpriv --bounding-set -sys_admin custody run --private tmp",
                   "cannot make a user namespace");
    write_file("trials", "touch started\n");
    assert_has(exits(125, WITHOUT("ipc") BATCH "--private ipc trials").err, "an IPC namespace");
    assert_has(sh(WITHOUT("mnt") "custody doctor").out, "--private: cannot make a mount namespace");
}
