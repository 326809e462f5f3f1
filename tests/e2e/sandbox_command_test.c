/* Commands that a runner attends: in a container through custody inside, and in a local hold. */
#include "tests/support/docker.h"
#include "tests/support/pty.h"

#define DOCKER "docker --set Labels.$LABEL --network none --image $IMAGE"
#define EXEC "custody exec $RUN "
#define SLEEPERS EXEC "-- sh -c 'ps | grep -c \"[s]leep 77\"; true'"

static void hold(const char *backend)
{
    write_file("line", job_first_line(start("exec custody sandbox %s --hold", backend)));
    setenv("RUN", output("jq -r .run line"), 1);
}

static void hold_container(const char *options)
{
    need_engine();
    hold(text(DOCKER " %s", options));
    ok(EXEC "-- sh -c 'printf \"root:x:0:0::/root:/bin/sh\\nann:x:1500:1500::/home/ann:/bin/sh\\n\""
            " >/etc/passwd; printf \"ann:x:1500:\\nstaff:x:50:bob,ann\\n\" >/etc/group'");
}

static void check_order(void)
{
    ok(EXEC "-- sh -c 'for i in $(seq 300); do echo $i; echo $i >&2; done' 2>&1 | uniq | "
            "cmp - <(seq 300)");
}

static void check_streams(void)
{
    ok("head -c 3000000 /dev/urandom >in; cat in | " EXEC "-- cat /dev/stdin | cmp - in");
    check_order();
    exits(141, EXEC "-- yes | head -1");
    cr_assert_str_eq(output("{ yes || true; } | " EXEC "-- head -1"), "y");
}

/* It logs far more than a pipe holds, and only after exec has returned. */
static void check_daemon_goes_on_logging(void)
{
    write_file("daemon", "cd \"$1\"; mkfifo go done; echo started\n"
                         "(read line <go; seq 100000 && seq 9 >&2; echo $? >done) &\n");
    setenv("FOLDER", output(EXEC "-- mktemp -d"), 1);
    cr_assert_str_eq(output(EXEC "-- sh -s $FOLDER <daemon 2> >(cat) | cat"), "started");
    cr_assert_str_eq(output(EXEC "--cwd $FOLDER -- sh -c 'echo >go; cat done'"), "0");
}

static void check_usage_and_start_failures(void)
{
    ok(EXEC "--receipt used.json -- dd if=/dev/zero of=/dev/null bs=20M count=20");
    assert_json("used.json", ".usage | .cpu_ms > 0 and .peak_memory_bytes > 2e7");
    exits(125, EXEC "--receipt cwd.json --cwd /no/such -- true");
    assert_json("cwd.json", ".error | .code == \"ENOENT\" and (.message | test(\"/no/such\"))");
    exits(125, EXEC "--receipt user.json --user nosuch -- true");
    assert_json("user.json", ".error.message | test(\"no user .nosuch\")");
    assert_has(exits(127, EXEC "-- nosuch").err, "cannot run nosuch");
}

static void check_terminal(void)
{
    cr_assert_str_eq(exits(3, EXEC "--tty -- sh -c 'cat; stty size >/dev/tty; exit 3'").out,
                     "24 80\r\n");
    write_file("sizes", "trap 'stty size' WINCH; trap 'exit 7' INT; echo ready\n"
                        "while :; do sleep 0.05; done\n");
    const char *ways[] = {"", "from-script "};
    const char *masks[] = {"", "--redact-env HIDDEN "};
    setenv("HIDDEN", "s3cr3t-value-1234", 1);
    for (int i = 0; i < 4; i++) {
        pty_open();
        pty_enter("%s" EXEC "%s--tty -- sh -c \"$(cat sizes)\"", ways[i % 2], masks[i / 2]);
        pty_expect("ready");
        cr_assert_not(pty_is_cooked());
        pty_resize(31, 101);
        pty_expect("31 101");
        pty_type(CTRL_C);
        pty_prompt(7);
        cr_assert(pty_is_cooked());
    }
    pty_enter(EXEC "--tty --grace 0 -- sh -c 'trap \"\" TERM; echo $((6 * 7)); exec sleep 600'");
    pty_expect("42");
    ok("custody stop $RUN");
    pty_prompt(125);
    cr_assert(pty_is_cooked());
}

E2E(sandbox_command, in_a_local_hold)
{
    hold("local");
    check_streams();
    check_daemon_goes_on_logging();
    check_usage_and_start_failures();
    cr_assert_str_eq(output(EXEC "-- bash -c 'exec > >(sort -n | tail -1); seq 200000' | cat"),
                     "200000");
    check_terminal();
    exits(4, "custody sandbox local --tty -- sh -c 'test -t 0 && test -t 2 && exit 4'");
}

E2E(sandbox_command, in_a_container)
{
    hold_container("--memory 64M");
    check_streams();
    check_daemon_goes_on_logging();
    check_usage_and_start_failures();
    exits(141, EXEC "-- echo lost >/dev/full");
    exits(137, EXEC "--receipt oom.json -- dd if=/dev/zero of=/dev/null bs=200M count=1");
    assert_json("oom.json", ".limit == \"memory\" and .usage.oom_kills > 0");
    exits(137, EXEC "--receipt killed.json -- sh -c 'kill -9 $$'");
    assert_json("killed.json", ".limit == null and .usage.oom_kills == 0");
    cr_assert_str_eq(output(EXEC "--user ann -- sh -c 'echo $(id -u; id -G) $HOME >/dev/stdout'"),
                     "1500 1500 50 /home/ann");
    cr_assert_str_eq(output(EXEC "--user 7:staff -- sh -c 'echo $(id -u; id -G)'"), "7 50");
    exits(4, "custody sandbox " DOCKER " --tty -- sh -c 'test -t 0 && test -t 2 && exit 4'");
    check_terminal();
}

E2E(sandbox_command, a_cancel_ends_what_changed_user_and_detached)
{
    hold_container("");
    write_file("hide", "ulimit -m unlimited; trap '' TERM\n"
                       "(setsid su ann -c 'sleep 77 & exec sleep 77' &); exec sleep 600\n");
    struct job *job =
        start("exec " EXEC "--receipt r.json --require-proof --grace 0.1 -- sh <hide");
    wait_until("test $(" SLEEPERS ") = 2");
    job_signal(job, SIGTERM);
    job_exits(job, 128 + SIGKILL);
    assert_json("r.json", ".release | .verified and .by != \"provider\"");
    assert_json("r.json", ".usage | .cpu_ms > 0 and .peak_memory_bytes > 0");
    cr_assert_str_eq(output(SLEEPERS), "0");

    exits(128 + SIGKILL, EXEC "--receipt r.json -- sh -c 'setsid sleep 77 & kill -9 $PPID; wait'");
    assert_json("r.json", ".release | .verified and .by == \"provider\"");
    cr_assert_str_eq(output(SLEEPERS), "0");
}

E2E(sandbox_command, without_custody_inside)
{
    setenv("CUSTODY_STATIC", "", 1);
    hold_container("");
    check_order();
    exits(125, EXEC "--receipt cwd.json --cwd /no/such -- true");
    assert_json("cwd.json", ".error.message | test(\"/no/such\")");
    exits(125, EXEC "--receipt own.json --cwd /tmp -- sh -c 'exit 125'");
    assert_json("own.json", ".error == null");
    assert_has(exits(125, EXEC "--tty -- true").err, "--tty needs custody-static");
    assert_has(exits(125, EXEC "--user ann -- true").err, "--user for one command needs");
}
