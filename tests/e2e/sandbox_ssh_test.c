/* What is particular to the ssh backend. The "other machine" is this one, through a real sshd. */
#include "tests/support/remote.h"

#define SSH "custody sandbox ssh $THERE --receipt r.json "
#define SANDBOX "(.release.resources[] | select(.kind == \"sandbox\"))"
#define FAMILY "-- sh -c 'setsid env -i $(command -v mark) escapee & mark command'"
#define KEPT "$(custody ps --json | jq -rs 'flatten[] | select(.state == \"kept\").run')"
#define REUSE "--reuse k --cwd $PWD "
#define SHARED "ssh/.local/share/custody"

/* Resets the mark and leaves its parent, so that no scan can know it. */
#define HIDER "sh -c 'ulimit -S -m unlimited; setsid mark hider >/dev/null 2>&1 & await hider'"

static void assert_nothing_there(void)
{
    cr_assert_str_eq(output("ls -A remote/tmp"), "");
}

/* Commands then go through the shell there, and custody is not copied. */
static void have_another_architecture_there(void)
{
    write_file("remote/bin/uname",
               "#!/bin/sh\ncase $1 in -m) echo vax;; *) exec /bin/uname \"$@\";; esac\n");
    ok("chmod +x remote/bin/uname");
}

static void go_through_a_flaky_link(void)
{
    const char *port = job_first_line(start("exec flaky-link $SSH_PORT"));
    setenv("THERE",
           text("--host 127.0.0.1 --port %s --set HostKeyAlias=[127.0.0.1]:%s "
                "--set ServerAliveInterval=1 --set ServerAliveCountMax=5",
                port, getenv("SSH_PORT")),
           1);
}

static struct job *start_family(const char *options)
{
    struct job *job = start("set -f; exec " SSH "%s " FAMILY, options);
    wait_alive("escapee");
    wait_alive("command");
    cr_assert_str_neq(output("ls -A remote/tmp"), "");
    return job;
}

static void wait_until_it_has_ended_there(void)
{
    wait_dead("escapee");
    wait_dead("command");
    wait_until("test -z \"$(ls -A remote/tmp)\"");
}

E2E(sandbox_ssh, there_is_proof_with_nothing_installed)
{
    need_remote(false);
    const char *home = output("ls -A ssh");
    exits(0, SSH "--require-proof -- " HIDER);
    assert_dead("hider");
    assert_json("r.json", ".release.verified and (" SANDBOX ".detail | test(\"custody on\"))");
    cr_assert_eq(sshd_logins(), 1);
    assert_lacks(output(SSH "-- env"), "STATE_DIR");
    cr_assert_str_eq(output("ls -A ssh"), home);
    assert_nothing_there();
    assert_journal_empty();
}

E2E(sandbox_ssh, the_proof_holds_when_the_command_deletes_the_copy)
{
    need_remote(false);
    exits(0, SSH "--require-proof -- sh -c '\"$@\" && rm -r remote/tmp/*' sh " HIDER);
    assert_dead("hider");
    assert_nothing_there();
}

E2E(sandbox_ssh, killing_the_copy_loses_the_sandbox_and_leaves_nothing)
{
    need_remote(false);
    struct job *job = start_family("");
    ok("pid=%d pids=; while pid=$(($(ps -o ppid= -p $pid))); test $pid -gt 1; do "
       "! grep -qF \"$PWD/remote/tmp/\" <(head -zn 1 /proc/$pid/cmdline) || pids+=\" $pid\"; done; "
       "kill -STOP $pids && kill -KILL $pids",
       wait_alive("command"));
    job_exits(job, 125);
    assert_json("r.json", ".ended_by == \"sandbox_lost\" and .release.verified");
    assert_dead("escapee");
    assert_nothing_there();
}

E2E(sandbox_ssh, custody_there_gives_proof)
{
    need_remote(true);
    exits(0, SSH "--require-proof -- " HIDER);
    assert_dead("hider");
    assert_json("r.json", ".release.verified and (" SANDBOX ".detail | test(\"custody on\"))");
    assert_nothing_there();
    assert_journal_empty();
    cr_assert_eq(sshd_logins(), 1);
}

E2E(sandbox_ssh, the_proof_holds_when_the_command_empties_its_tmpdir)
{
    need_remote(true);
    exits(0, SSH "--require-proof -- sh -c '\"$@\" && rm -r remote/tmp/*' sh " HIDER);
    assert_dead("hider");
}

E2E(sandbox_ssh, a_holds_tmpdir_goes_with_it)
{
    need_remote(false);
    exits(0, SSH "--hold --tmpdir --exec 'custody exec $CUSTODY_RUN -- mktemp -d >made && "
                 "test -d \"$(cat made)\"'");
    ok("grep remote/tmp/custody made");
    assert_nothing_there();
}

E2E(sandbox_ssh, there_is_no_proof_when_custody_there_cannot_be_asked)
{
    need_remote(true);
    exits(123, SSH "-- sh -c 'rm -r remote/tmp/* remote/bin/custody'");
    assert_json("r.json", SANDBOX ".detail | test(\"has not verified\")");
}

static void shares_one_sandbox(void)
{
    set_deadline(90);
    const char *daemon = REUSE "-- sh -c 'setsid mark $0 >/dev/null 2>&1 & await $0'";
    struct job *first = start(SSH "%s first", daemon);
    struct job *second = start("custody sandbox ssh $THERE %s second", daemon);
    job_exits(first, 0);
    job_exits(second, 0);
    assert_json("r.json", ".release.verified and " SANDBOX ".state == \"kept\"");
    cr_assert_eq(sshd_logins(), 2);
    cr_assert_str_eq(output("ls " SHARED " | wc -l"), "1");

    struct job *job = start("set -f; exec " SSH REUSE FAMILY);
    wait_alive("escapee");
    wait_alive("command");
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    assert_dead("escapee");
    ok("custody sweep");
    assert_alive("first");
    assert_alive("second");

    job = start("exec custody sandbox ssh $THERE -- mark stranger");
    wait_alive("stranger");
    ok("custody stop " KEPT);
    assert_dead("first");
    assert_dead("second");
    assert_alive("stranger");
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    cr_assert_str_empty(output("ls " SHARED));
    assert_nothing_there();
    assert_journal_empty();
}

E2E(sandbox_ssh, racing_runs_share_one_sandbox)
{
    need_remote(false);
    shares_one_sandbox();
}

E2E(sandbox_ssh, racing_runs_share_one_sandbox_on_another_architecture)
{
    need_remote(false);
    have_another_architecture_there();
    shares_one_sandbox();
}

E2E(sandbox_ssh, a_lost_link_ends_only_the_unfinished_commands_in_a_shared_sandbox)
{
    set_deadline(90);
    need_remote(false);
    go_through_a_flaky_link();
    ok(SSH REUSE "-- sh -c 'setsid mark daemon >/dev/null 2>&1 & await daemon'");
    struct job *job = start("set -f; exec " SSH REUSE FAMILY);
    wait_alive("escapee");
    wait_alive("command");
    ok("touch down silent");
    cr_assert_neq(job_wait(job).status, 0);
    assert_json("r.json", ".release.verified | not");
    wait_dead("escapee");
    wait_dead("command");
    exits(123, "custody stop " KEPT);
    ok("rm down silent && custody sweep");
    assert_alive("daemon");
    ok("custody stop " KEPT);
    assert_dead("daemon");
    assert_journal_empty();
}

E2E(sandbox_ssh, a_shared_sandbox_that_has_ended_is_made_anew)
{
    need_remote(true);
    assert_has(output(SSH "--reuse k -- pwd"), SHARED);
    const char *before = output("ls " SHARED);
    ok("CUSTODY_STATE_DIR=ssh/.local/state/custody custody stop $(cat " SHARED "/*/run)");
    ok(SSH REUSE "-- " HIDER);
    assert_lacks(output("ls " SHARED), before);
    assert_alive("hider");
    ok("custody stop " KEPT);
    assert_dead("hider");
}

E2E(sandbox_ssh, where_the_copy_does_not_run_a_scan_is_only_a_claim)
{
    need_remote(false);
    ok("printf '\\177ELF' > does-not-run");
    setenv("CUSTODY_STATIC", "does-not-run", 1);
    exits(0, SSH "-- sh -c 'setsid mark daemon & await daemon'");
    assert_dead("daemon");
    assert_json("r.json", ".release.verified and (" SANDBOX ".detail | test(\"scan\"))");
    exits(123, SSH "--require-proof -- true");
    assert_json("r.json", ".release.verified | not");
    assert_nothing_there();
}

static void gets_its_grace(void)
{
    struct job *job =
        start("exec " SSH "--grace 60 -- sh -c "
              "'trap \"echo last words; exit 9\" TERM; setsid mark escapee & wait; wait'");
    wait_alive("escapee");
    job_signal(job, SIGTERM);
    cr_assert_str_eq(job_exits(job, 9).out, "last words\n");
    assert_dead("escapee");
    assert_nothing_there();
}

E2E(sandbox_ssh, a_command_gets_its_grace)
{
    need_remote(false);
    gets_its_grace();
}

E2E(sandbox_ssh, a_command_gets_its_grace_under_custody_on_another_architecture)
{
    need_remote(true);
    have_another_architecture_there();
    gets_its_grace();
}

static void survives_nothing_local(bool has_custody)
{
    need_remote(has_custody);
    struct job *job = start_family("");
    ok("below() { for pid in $(pgrep -P $1); do kill -STOP $pid; echo $pid; below $pid; done; }; "
       "kill -STOP %d; kill -KILL %d $(below %d)",
       job->pid, job->pid, job->pid);
    job_wait(job);
    wait_until_it_has_ended_there();
    sh("custody sweep");
    assert_json("r.json", SANDBOX ".state == \"removed\"");
}

E2E(sandbox_ssh, it_ends_when_every_local_process_is_killed)
{
    survives_nothing_local(false);
}

E2E(sandbox_ssh, custody_there_ends_it_when_every_local_process_is_killed)
{
    survives_nothing_local(true);
}

E2E(sandbox_ssh, a_sweep_spares_a_live_one)
{
    need_remote(false);
    struct job *job = start_family("");
    ok("custody sweep && custody sandbox ssh $THERE -- true");
    assert_alive("escapee");
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    assert_dead("escapee");
}

static void lose_the_link(void)
{
    set_deadline(90);
    go_through_a_flaky_link();
    struct job *job = start_family("");
    ok("touch down silent");
    assert_has(job_exits(job, 123).err, "ssh to 127.0.0.1");
    assert_json("r.json", SANDBOX ".state == \"unknown\"");
    wait_until_it_has_ended_there();
    exits(123, "custody sweep");
    ok("rm down silent");
}

E2E(sandbox_ssh, a_closed_connection_loses_the_sandbox_on_another_architecture)
{
    need_remote(false);
    have_another_architecture_there();
    struct job *link = start("exec flaky-link $SSH_PORT");
    setenv("THERE",
           text("--host 127.0.0.1 --port %s --set HostKeyAlias=[127.0.0.1]:%s",
                job_first_line(link), getenv("SSH_PORT")),
           1);
    struct job *job = start("exec " SSH "-- sh -c 'echo started; mark command'");
    job_first_line(job);
    wait_alive("command");
    job_signal(link, SIGKILL);
    job_exits(job, 123);
    assert_json("r.json", ".ended_by == \"sandbox_lost\"");
    wait_dead("command");
}

E2E(sandbox_ssh, a_hold_that_loses_the_link_is_not_verified)
{
    set_deadline(90);
    need_remote(false);
    go_through_a_flaky_link();
    struct job *hold = start("exec " SSH "--hold");
    write_file("held", job_first_line(hold));
    struct job *job = start("exec custody exec $(jq -r .run held) --receipt e.json -- mark a");
    wait_alive("a");
    ok("touch down silent");
    job_exits(job, 123);
    assert_json("e.json", ".ended_by == \"sandbox_lost\" and (.release.verified | not)");
    job_exits(hold, 123);
    assert_json("r.json", ".ended_by == \"sandbox_lost\" and (.release.verified | not)");
    wait_dead("a");
}

E2E(sandbox_ssh, a_silent_link_ends_it_and_a_later_sweep_finishes)
{
    need_remote(false);
    lose_the_link();
    exits(0, "custody sweep");
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
}

/* Has the other side read `value` in each file whose name matches. */
static void pretend(const char *pattern, const char *value)
{
    write_file("remote/bin/cat",
               text("#!/bin/sh\ncase $1 in %s) echo %s;; *) exec /bin/cat \"$@\";; esac\n", pattern,
                    value));
    ok("chmod +x remote/bin/cat");
}

E2E(sandbox_ssh, another_machine_at_the_address_proves_nothing)
{
    need_remote(false);
    have_another_architecture_there();
    lose_the_link();
    pretend("*/boot_id|*/machine-id", "another");
    exits(123, "custody sweep");
    assert_json("r.json", SANDBOX ".detail | test(\"another machine\")");

    require("test -s /etc/machine-id", "needs a machine id to be known by after a restart");
    pretend("*/boot_id", "another");
    exits(0, "custody sweep");
    assert_json("r.json", SANDBOX ".detail | test(\"restarted\")");
}

E2E(sandbox_ssh, a_connection_that_never_came_up_made_nothing)
{
    need_remote(false);
    ok("ssh-keygen -q -t ed25519 -N '' -f refused && cp refused.pub ssh/authorized");
    assert_has(exits(125, SSH "-- true").err, "Permission denied");
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
    ok(SSH "--key refused --user $SSH_USER -- true");
    assert_has(exits(125, "custody sandbox ssh -- true").err, "--host");
}

E2E(sandbox_ssh, any_login_shell_will_do)
{
    need_remote(false);
    require("type fish zsh", "needs fish and zsh");
    const char *awkward = "-n it's \"$(touch ran)\" \\' \\\\ !x *\n\036 ";
    setenv("AWKWARD", awkward, 1);
    const char *shells[] = {"fish --no-config", "zsh -f", "dash"};
    for (size_t i = 0; i < sizeof shells / sizeof *shells; i++) {
        write_file("ssh/login", text("echo motd; echo motd >&2\n"
                                     "exec %s -c \"$SSH_ORIGINAL_COMMAND\"\n",
                                     shells[i]));
        struct outcome outcome = exits(
            255, SSH "--env AWKWARD -- sh -c 'printf %%s \"$0\"; printf %%s \"$AWKWARD\" >&2; "
                     "exit 255' \"$AWKWARD\"");
        cr_assert_str_eq(outcome.out, awkward);
        cr_assert_str_eq(outcome.err, awkward);
    }
    ok("test ! -e ran");
}

E2E(sandbox_ssh, no_argv_or_file_shows_a_variable)
{
    need_remote(true);
    ok("head -c 12 /dev/urandom | od -An -tx1 | tr -d ' ' > secret");
    struct job *job = start("HIDDEN=$(<secret) exec " SSH "--env HIDDEN -- mark command");
    ok("grep -qFf secret /proc/%d/environ", wait_alive("command"));
    ok("! grep -rsFf secret -D skip /proc/[0-9]*/cmdline remote/tmp \"$TMPDIR\" | grep .");
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    cr_assert_str_eq(output(SSH "--env a.b=c -- printenv a.b"), "c");
    have_another_architecture_there();
    assert_has(exits(125, SSH "--env a.b=c -- true").err, "'a.b'");
}

E2E(sandbox_ssh, the_users_shared_connection_is_left_alone)
{
    need_remote(false);
    ok("printf '%%s\\n' 'ControlMaster auto' 'ControlPath shared' 'RequestTTY force' >> "
       "ssh/config");
    start("exec ssh -N -p $SSH_PORT 127.0.0.1");
    wait_until("ssh -O check 127.0.0.1");
    ok(SSH "--set ControlPath=shared -- test ! -t 1");
    cr_assert_eq(sshd_logins(), 2);
    ok("ssh -O check 127.0.0.1");
}

E2E(sandbox_ssh, a_closed_reader_ends_the_command)
{
    need_remote(false);
    exits(141, SSH "-- yes | head -n 1");
    assert_json("r.json", ".release.verified");
}

E2E(sandbox_ssh, doctor_says_which_proof_there_will_be)
{
    need_remote(false);
    assert_has(sh("custody doctor ssh $THERE").out, "a copy of custody-static");
    have_another_architecture_there();
    assert_has(sh("custody doctor ssh $THERE").out, "only a scan");
    ok("ln -s $(type -P custody) remote/bin");
    assert_has(sh("custody doctor ssh $THERE").out, "custody is installed");
    ok(": > ssh/known");
    assert_has(sh("custody doctor ssh $THERE").out, "Host key verification failed");
}
