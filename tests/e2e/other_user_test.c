/* What a second account can do to root's runs, as docs/threats.md has it. `other` runs a command
 * as that account, which may enter the test's folders and write in them as it may in /tmp. */
#include "tests/support/docker.h"
#include "tests/support/remote.h"

#define SECRET "sesame-5f1c09a7be42"
#define FOREIGN_LINK "another user's link"
#define STATE "\"$CUSTODY_STATE_DIR\""

/* Prints the name of the errno, or `connected`. */
#define KNOCK                                                                                      \
    "python3 -c 'import errno, socket, sys; code = socket.socket(socket.AF_UNIX)"                  \
    ".connect_ex(sys.argv[1]); print(errno.errorcode.get(code, \"connected\"))' "

/* With no umask, and the state folder open to a look, only custody's own modes protect anything. */
static void admit_other(void)
{
    ok("chmod 755 .. " STATE " && chmod 1777 . \"$TMPDIR\" ../sanitizer && mkdir ../bin ../vault &&"
       "for p in custody mark await; do cp \"$(command -v $p)\" ../bin; done &&"
       "echo precious >../vault/file");
    write_file("../bin/other", "#!/bin/sh\nexec env -u KEY setpriv --reuid 65534 --regid 65534 "
                               "--clear-groups \"$@\"\n");
    write_file("../umask.sh", "umask 0\n");
    ok("chmod +x ../bin/other");
    setenv("PATH", text("%s:%s", output("realpath ../bin"), getenv("PATH")), 1);
    setenv("BASH_ENV", output("realpath ../umask.sh"), 1);
    setenv("VAULT", output("realpath ../vault"), 1);
    setenv("KEY", SECRET, 1);
}

static void assert_vault_untouched(void)
{
    cr_assert_str_eq(output("cd $VAULT && ls -A && cat file && stat -c %%a:%%u ."),
                     "file\nprecious\n755:0");
}

static void assert_refused(const char *line, const char *why)
{
    assert_has(exits(125, "%s", line).err, why);
    assert_vault_untouched();
}

static const char *abandon(const char *line)
{
    require("custody run --contain cgroup -- true", "no cgroup can be made here");
    return orphan_run(start("%s -- mark %s/a", line, output("pwd")), "a");
}

static void assert_only_root_connects(const char *pattern)
{
    const char *path = output("ls %s", pattern);
    cr_assert_str_eq(output(KNOCK "%s", path), "connected");
    cr_assert_str_eq(output("other " KNOCK "%s", path), "EACCES");
    exits(1, "other mv %s moved", path);
    exits(1, "other mv $(dirname %s) moved", path);
}

E2E_ROOT(other_user, reads_nothing_of_a_run)
{
    admit_other();
    struct job *run = start("exec custody run --redact-env KEY --receipt r.json --tmpdir --cleanup "
                            "true -- sh -c 'echo $KEY >$TMPDIR/note; echo $KEY >&2; exec mark a'");
    pid_t command = wait_alive("a");
    const pid_t pids[] = {run->pid, process_parent(command).pid, command};
    for (size_t i = 0; i < 3; i++) {
        assert_has(output("tr '\\0' ' ' </proc/%d/environ", pids[i]), SECRET);
        assert_lacks(output("other cat /proc/%d/cmdline | tr '\\0' ' '", pids[i]), SECRET);
        exits(1, "other cat /proc/%d/environ", pids[i]);
        exits(2, "other ls /proc/%d/fd/", pids[i]);
    }
    const char *files = output("ls " STATE "/*.run \"$TMPDIR\"/*/note | xargs");
    cr_assert_str_eq(exits(1, "other cat %s", files).out, "");
    job_signal(run, SIGTERM);
    job_wait(run);
    assert_has(exits(1, "other cat r.json").err, "Permission denied");
}

E2E_ROOT(other_user, reads_nothing_of_a_batch_even_in_an_open_folder)
{
    admit_other();
    exits(1, "mkdir -p out/logs; echo 'echo $KEY; false' | custody batch --no-redact KEY --retries "
             "1 --out out -");
    ok("grep -rq " SECRET " out/logs && test -s out/results.jsonl -a -s out/attempts.jsonl");
    cr_assert_str_eq(output("other find out -type f -readable"), "");
}

E2E_ROOT(other_user, cannot_stop_a_run)
{
    admit_other();
    struct job *run = start("exec custody run -- mark a");
    pid_t command = wait_alive("a");
    const char *id = output("custody ps --json | jq -r '.[0].run'");
    assert_has(exits(125, "other custody stop %s", id).err, "belongs to another user");
    exits(125, "other custody forget %s", id);
    exits(1, "other rm -f " STATE "/%s.run", id);
    exits(1, "other bash -c 'kill %d %d %d'", run->pid, process_parent(command).pid, command);
    cr_assert_str_eq(
        output("other find /sys/fs/cgroup -path '*/custody-%s*' -writable 2>/dev/null || :", id),
        "");
    assert_alive("a");
    ok("custody stop %s", id);
    assert_dead("a");
}

E2E_ROOT(other_user, cannot_reach_the_relay)
{
    admit_other();
    fake_engine("engine", "");
    start("exec custody run --docker -- mark a");
    wait_alive("a");
    assert_only_root_connects("\"$TMPDIR\"/custody-docker-*/docker.sock");
}

E2E_ROOT(other_user, cannot_reach_a_holds_socket_even_as_its_user)
{
    admit_other();
    job_first_line(start("exec custody sandbox local --hold --user 65534:65534"));
    assert_only_root_connects("\"$TMPDIR\"/custody-sandbox-*/exec.sock");
}

E2E_ROOT(other_user, cannot_reach_the_ssh_connection)
{
    need_remote(false);
    admit_other();
    job_first_line(start("exec custody sandbox ssh $THERE --hold"));
    assert_only_root_connects(output("find \"$TMPDIR\" -type s ! -name exec.sock | grep ."));
}

E2E_ROOT(other_user, gets_no_socket_in_a_tmpdir_that_they_control)
{
    admit_other();
    ok("other mkdir theirs && mkdir theirs/roots open");
    const char *const places[] = {"theirs", "theirs/roots", "open"};
    for (size_t i = 0; i < 3; i++) {
        struct job *hold = start("TMPDIR=%s exec custody sandbox local --hold", places[i]);
        job_first_line(hold);
        cr_assert_str_eq(output("find theirs open -type s"), "");
        assert_only_root_connects(output("jq -r '.exec_socket // empty' " STATE "/*.run"));
        job_close_input(hold);
        job_exits(hold, 0);
    }
}

E2E_ROOT(other_user, cannot_plant_an_entry)
{
    admit_other();
    const char *id = abandon("exec custody run --contain cgroup --cleanup 'touch $VAULT/ran'");
    ok("cp " STATE "/%s.run entry && chmod 644 entry", id);
    exits(1, "other cp entry " STATE "/0000000000000000.run");

    ok("other mkdir -m 755 theirs && other cp entry theirs/%s.run", id);
    assert_refused("CUSTODY_STATE_DIR=theirs custody sweep", "belongs to another user");
    ok("mkdir open && other cp entry open/%s.run", id);
    assert_refused("CUSTODY_STATE_DIR=open custody sweep", "writable by others");
    assert_has(sh("chmod 755 open; CUSTODY_STATE_DIR=open custody sweep").err, "not acted on");
    ok("mkdir -m 755 linked && ln -s ../entry linked/%s.run", id);
    cr_assert_neq(sh("CUSTODY_STATE_DIR=linked custody sweep").status, 0);
    ok("other ln -s " STATE " state && other ln -s .. above");
    assert_refused("CUSTODY_STATE_DIR=state custody sweep", FOREIGN_LINK);
    assert_refused("CUSTODY_STATE_DIR=above/state custody sweep", FOREIGN_LINK);

    ok("custody sweep && test -e $VAULT/ran");
}

E2E_ROOT(other_user, cannot_send_a_run_elsewhere_with_a_link)
{
    admit_other();
    ok("other ln -s $VAULT link && ln -s link roots && echo true >trials");
    assert_refused("custody run --receipt link/file -- true", FOREIGN_LINK);
    assert_refused("custody run --receipt roots/file -- true", FOREIGN_LINK);
    assert_refused("CUSTODY_STATE_DIR=link/new custody run -- true", FOREIGN_LINK);
    assert_refused("TMPDIR=link custody run --tmpdir -- true", FOREIGN_LINK);
    assert_refused("custody batch --out link trials", FOREIGN_LINK);
    assert_refused("other ln -s loop loop; custody run --receipt loop/r -- true", "Too many");

    ok("other ln -s $VAULT/file r.json && custody run --receipt r.json -- true");
    assert_json("r.json", ".release.verified");
    assert_vault_untouched();
}

E2E_ROOT(other_user, keeps_the_use_of_links_to_their_own_folders)
{
    admit_other();
    ok("other mkdir theirs && other ln -s theirs link && ln -s $VAULT roots");
    ok("custody run --receipt link/r -- true && custody run --receipt roots/r -- true");
    ok("custody run --receipt /proc/self/cwd/theirs/by-proc -- true");
    ok("refuse openat2 custody run --receipt theirs/old-kernel -- true");
    ok("test -s theirs/r -a -s theirs/by-proc -a -s theirs/old-kernel -a -s $VAULT/r");
}

E2E_ROOT(other_user, cannot_redirect_or_stall_a_sweeps_receipt)
{
    admit_other();
    ok("other mkdir theirs");
    abandon("exec custody run --contain cgroup --receipt theirs/file");
    ok("other rmdir theirs && other ln -s $VAULT theirs");
    assert_has(exits(123, "custody sweep").err, FOREIGN_LINK);
    assert_vault_untouched();
    ok("other rm theirs && other mkdir theirs && other mkfifo theirs/file && custody sweep");
    assert_json("theirs/file", ".release.verified");
}

E2E_ROOT(other_user, cannot_choose_where_a_cleanup_runs)
{
    admit_other();
    ok("mkdir job");
    abandon("cd job; exec custody run --contain cgroup --cleanup 'rm file'");
    ok("rmdir job && other ln -s $VAULT job");
    assert_has(exits(123, "custody sweep").err, FOREIGN_LINK);
    assert_vault_untouched();
    ok("other sh -c 'rm job && mkdir job && touch job/file'");
    assert_has(exits(123, "custody sweep").err, "now belongs to another user");
    ok("rm job/file && rmdir job && mkdir job && touch job/file");
    ok("custody sweep && test ! -e job/file");

    ok("cd job && custody run --cleanup 'touch done' -- chown 65534 . && test -e done");
}

E2E_ROOT(other_user, cannot_prepare_a_batchs_folder)
{
    admit_other();
    ok("echo 'echo output' >trials && other mkdir a b c d && other touch a/results.jsonl");
    assert_refused("custody batch --out a trials", "belongs to another user");
    ok("other ln -s $VAULT/file b/results.jsonl && other ln -s $VAULT c/logs");
    assert_refused("custody batch --resume --out b trials", "results.jsonl");
    assert_refused("custody batch --out c trials", FOREIGN_LINK);
    assert_refused("other mkfifo d/batch.json; custody batch --out d trials", "not a batch's");

    ok("other mkdir e && echo 'mv e/logs e/old && ln -s $VAULT e/logs && echo output' >trials");
    const struct outcome swapped = sh("custody batch --user 65534:65534 --out e trials");
    ok("test -L e/logs");
    assert_has(text("%s%s", swapped.err, read_file("e/results.jsonl")), FOREIGN_LINK);
    assert_vault_untouched();
}

/* Until the file `stop` appears, trades each of its folders for a link to the vault and back. */
static const char swapper[] = "import ctypes, os, sys, time\n"
                              "os.chdir(sys.argv[1])\n"
                              "for n in range(50):\n"
                              "    os.makedirs(f'd{n}/deeper'); os.symlink(sys.argv[2], f'l{n}')\n"
                              "swap, here = ctypes.CDLL(None).renameat2, -100\n"
                              "print('swapping', flush=True)\n"
                              "end = time.time() + 30\n"
                              "while time.time() < end and not os.path.exists(sys.argv[3]):\n"
                              "    for n in range(50):\n"
                              "        swap(here, b'd%d' % n, here, b'l%d' % n, 2)\n";

E2E_ROOT(other_user, cannot_steer_the_removal_of_a_tmpdir)
{
    admit_other();
    write_file("swap.py", swapper);
    struct job *run = start("exec custody run --user 65534:65534 --tmpdir -- mark a cat");
    wait_alive("a");
    struct job *other = start("exec other python3 swap.py \"$TMPDIR\"/* $VAULT $PWD/stop");
    job_first_line(other);
    job_close_input(run);
    job_wait(run);
    ok("touch stop");
    job_exits(other, 0);
    cr_assert_str_eq(output("custody sweep >&2; ls -A \"$TMPDIR\""), "");

    ok("custody run --user 65534:65534 --tmpdir -- sh -c 'rmdir $TMPDIR && ln -s $VAULT $TMPDIR'");
    cr_assert_str_eq(output("ls -A \"$TMPDIR\""), "");
    assert_vault_untouched();
}

/* Prints what it can do that it should not, and then that it has finished. */
static const char inspector[] =
    "ls /proc/self/fd/ | xargs | grep -vx '0 1 2 3'\n"
    "for pid in 1 $PPID $(cut -d' ' -f4 /proc/$PPID/stat); do\n"
    "    grep -qx custody /proc/$pid/comm || continue\n"
    "    cat /proc/$pid/environ || ls /proc/$pid/fd/\n"
    "done 2>/dev/null\n"
    "env | grep sesame\n"
    "find \"$1\" -writable -o -type f -readable\n"
    "find /sys/fs/cgroup -path \"*/custody-$CUSTODY_RUN*\" -writable 2>/dev/null\n"
    "echo finished as $(id -u)\n";

E2E_ROOT(other_user, as_the_command_has_nothing_of_custodys)
{
    admit_other();
    write_file("inspect", inspector);
    const char *const options = "--user 65534:65534 --clear-env --env PATH --redact-env KEY "
                                "--receipt r.json --tmpdir --cleanup true";
    const char *const modes[] = {"auto", "subreaper", "pidns"};
    for (size_t i = 0; i < 3; i++)
        cr_assert_str_eq(
            output("custody run --contain %s %s -- sh inspect " STATE, modes[i], options),
            "finished as 65534");
    cr_assert_str_eq(output("custody helper %s --exec \"sh inspect $CUSTODY_STATE_DIR\" -- "
                            "sh -c 'sh inspect $0 >said; echo {}; cat' " STATE "; cat said",
                            options),
                     "finished as 65534\nfinished as 65534");
    cr_assert_str_eq(
        output("echo \"sh inspect $CUSTODY_STATE_DIR\" | custody batch --quiet --out out "
               "--user 65534:65534 --clear-env --env PATH - && cat out/logs/*"),
        "finished as 65534");
    const char *held = job_first_line(start("exec custody sandbox local --hold %s", options));
    cr_assert_str_eq(output("custody exec $(jq -r .run <<<'%s') -- sh inspect " STATE, held),
                     "finished as 65534");
}

#define THEIRS "CUSTODY_STATE_DIR=$PWD/theirs "

static void assert_inner_counts(const char *mode, const char *prefix)
{
    const char *outer =
        text("custody run --contain %s --grace 50ms --user 65534:65534 --receipt r.json -- ", mode);
    const char *inner = text("%s " THEIRS "custody run --grace 1h --tmpdir -- ", prefix);
    ok("rm -f a; %s %s true", outer, inner);
    write_file("inner", text("%s stubborn mark a & await a", inner));
    assert_has(exits(123, "%s sh inner", outer).err, "sudo -u '#65534' env CUSTODY_STATE_DIR=");
    assert_json("r.json", "any(.release.resources[]; .kind == \"run\" and .state == \"unknown\")");
    ok("ls -d \"$TMPDIR\"/custody-tmp-*");
    exits(123, "custody sweep");
    /* Only a reboot shows that a subreaper's processes are gone. */
    ok("other sed -i '1s/\"boot\":\"/&0/' theirs/*.run && " THEIRS "other custody sweep");
    ok("custody sweep");
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
}

E2E_ROOT(other_user, an_inner_run_of_theirs_counts_in_the_outers_verdict)
{
    admit_other();
    ok("cp \"$(command -v stubborn)\" ../bin");
    assert_inner_counts("auto", "env");
    assert_inner_counts("subreaper", "env -u CUSTODY_RUN");
    assert_inner_counts("pidns", "env -u CUSTODY_RUN");
}

E2E_ROOT(other_user, so_does_one_that_was_forgotten)
{
    admit_other();
    assert_has(exits(123, "custody run --user 65534:65534 -- env " THEIRS "sh -c 'custody run "
                          "--cleanup false -- true; custody forget $(basename theirs/*.run .run)'")
                   .err,
               "ended unverified");
    assert_journal_empty();
}

E2E(other_user, sees_no_secret_in_a_usage_error)
{
    setenv("KEY", SECRET, 1);
    write_file("key", SECRET "\n");
    const char *const lines[] = {
        "run --redact-env KEY --timeout $KEY -- true",
        "run --timeout $KEY --redact-env=KEY -- true",
        "helper --$KEY --redact-file key -- true",
        "batch --redact-env K --env K=$KEY trials $KEY",
        "run --grace $KEY --redact-file never --redact-file key -- true",
    };
    ok("mkfifo never");
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        const char *said = exits(125, "custody %s", lines[i]).err;
        assert_has(said, "[redacted]");
        assert_lacks(said, SECRET);
    }
}
