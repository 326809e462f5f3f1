/* custody serve, spoken to as docs/protocol.md says. */
#include <string.h>

#include "tests/support/docker.h"
#include "tests/support/modes.h"

static struct job *serve(const char *rest)
{
    return start("exec custody serve %s >events", rest);
}

/* Single quotes stand for double ones. */
static void request(struct job *server, const char *json)
{
    char *line = (char *)text("%s\n", json);
    for (char *at = line; *at; at++)
        *at = (char)(*at == '\'' ? '"' : *at);
    job_write(server, line);
}

/* Waits for the run's last such event so far, and puts it in the file `event`. */
static void await_event(const char *id, const char *event)
{
    wait_until("jq -cse 'map(select(.id == \"%s\" and .event == \"%s\")) | last' events >event", id,
               event);
}

static void await_release(const char *id, int status, const char *ended_by)
{
    await_event(id, "released");
    ok("jq .receipt event >%s.json", id);
    assert_json("event", ".status == %d and .receipt.ended_by == \"%s\"", status, ended_by);
}

static void await_error(const char *id, const char *code, const char *words)
{
    await_event(id, "error");
    assert_json("event", ".code == \"%s\"", code);
    assert_has(read_file("event"), words);
}

static void finish(struct job *server)
{
    job_close_input(server);
    job_exits(server, 0);
    assert_journal_empty();
}

static void start_mark(struct job *server, const char *id)
{
    request(server, text("{'op':'start','id':'%s','argv':['mark','%s']}", id, id));
    wait_alive(id);
}

E2E_BOTH(serve, a_helper_is_reported_from_start_to_receipt)
{
    write_file("helper", "echo '{\"token\":\"t0ps3cret\"}'; echo t0ps3cret hunter22 >&2\n"
                         "setsid mark left & cat\n");
    struct job *server = serve("");
    request(server,
            "{'op':'start','id':'h','command':'helper','argv':['sh','helper'],"
            "'secrets':['hunter22'],'options':{'require':['token'],'grace':60,'quiet':false}}");
    await_event("h", "handshake");
    assert_json("event", ".handshake.token == \"t0ps3cret\"");
    wait_alive("left");
    request(server, "{'op':'tail','id':'h'}");
    await_event("h", "tail");
    assert_json("event", ".tail == \"[redacted] [redacted]\\n\" and .bytes == 19");
    ok("! grep -r hunter22 $CUSTODY_STATE_DIR");

    request(server, "{'op':'release','id':'h'}");
    await_release("h", 0, "stop");
    assert_dead("left");
    assert_json("event", ".message | test(\"removed 1 process\")");
    cr_assert_str_eq(output("jq -r .event events | xargs"),
                     "hello accepted started handshake tail exit released");
    finish(server);
}

E2E(serve, streams_are_paths_or_descriptors_that_it_hands_over)
{
    write_file("in", "a hunter22\n");
    ok("mkfifo pipe");
    start("cat pipe >out; touch closed");
    struct job *server = serve("7>pipe 8>kept");
    request(server, "{'op':'start','id':'a','argv':['sh','-c','cat; echo e >&2; echo k >&8'],"
                    "'stdin':'in','stdout':7,'stderr':'err','secrets':['hunter22'],"
                    "'options':{'keep-fd':8}}");
    await_release("a", 0, "exit");
    wait_until("test -e closed");
    cr_assert_str_eq(output("cat out err kept"), "a [redacted]\ne\nk");
    request(server, "{'op':'start','id':'b','argv':['true'],'stdout':7}");
    await_error("b", "refused", "descriptor 7");
    finish(server);
}

E2E(serve, signal_starts_no_release_and_a_second_cancel_hurries)
{
    write_file("script", "trap 'touch got' USR1; trap 'touch asked' TERM; touch ready\n"
                         "while :; do sleep 1 & wait; done\n");
    struct job *server = serve("");
    request(server,
            "{'op':'start','id':'a','argv':['mark','a','sh','script'],'options':{'grace':'1h'}}");
    wait_until("test -e ready");
    request(server, text("{'op':'signal','id':'a','signal':%d}", SIGUSR1));
    wait_until("test -e got && test ! -e asked");
    request(server, "{'op':'cancel','id':'a'}");
    wait_until("test -e asked");
    assert_alive("a");
    request(server, "{'op':'cancel','id':'a'}");
    await_release("a", 137, "signal");
    finish(server);
}

E2E(serve, bad_requests_harm_no_run)
{
    static const char *const cases[][3] = {
        {"{'op':'dance','id':'%s'}", "malformed", "op must be"},
        {"{'op':'signal','id':'%s','signal':0}", "malformed", "from 1"},
        {"{'op':'release','id':'%s'}", "unknown_id", "no run"},
        {"{'op':'start','id':'%s','argv':['x'],'optoins':{}}", "refused", "optoins"},
        {"{'op':'start','id':'%s','argv':['a\\u0000b']}", "refused", "NUL"},
        {"{'op':'start','id':'%s','options':{'quiet\\u0000':true}}", "refused", "NUL"},
        {"{'op':'tail','id':'%s','id\\u0000':1}", "malformed", "no key"},
        {"{'op':'start','id':'%s','argv':[]}", "refused", "no command"},
        {"{'op':'start','id':'%s','command':'sweep'}", "refused", "starts a run"},
        {"{'op':'start','id':'%s','argv':['x'],'options':{'timeot':1}}", "refused", "--timeout"},
        {"{'op':'start','id':'%s','argv':['x'],'options':{'tmpdir':'no'}}", "refused", "no value"},
        {"{'op':'start','id':'%s','argv':['x'],'stdout':1}", "refused", "from 2"},
        {"{'op':'start','id':'%s','argv':['x'],'stdin':'missing'}", "refused", "missing"},
        {"{'op':'start','id':'%s','argv':['x'],'secrets':['abc']}", "refused", "secret 1"},
        {"{'op':'retry','id':'%s','run':'../x'}", "refused", "run id"},
        {"{'op':'retry','id':'%s','run':'aaaaaaaaaaaaaaaa'}", "gone", "no longer"},
    };
    struct job *server = serve("");
    start_mark(server, "a");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *id = text("bad%zu", i);
        const char *slot = strstr(cases[i][0], "%s");
        request(server, text("%.*s%s%s", (int)(slot - cases[i][0]), cases[i][0], id, slot + 2));
        await_error(id, cases[i][1], cases[i][2]);
    }
    request(server, "not json\n\xff\n[]");
    request(server, text("%5000000s.", ""));
    request(server, "{'op':'start','id':'a','argv':['true']}");
    await_error("a", "id_in_use", "that id");
    cr_assert_str_eq(output("grep -c '\"id\":null,\"code\":\"malformed\"' events"), "4");
    assert_alive("a");
    finish(server);
    assert_dead("a");
}

E2E(serve, failures_to_come_up_end_with_a_receipt)
{
    struct job *server = serve("");
    request(server, "{'op':'start','id':'a','argv':['no-such-program']}");
    request(server, "{'op':'start','id':'b','command':'helper','argv':['sh','-c','echo why >&2']}");
    await_release("a", 127, "start_failed");
    await_release("b", 122, "handshake");
    assert_json("event", ".message | test(\"did not come up\") and test(\"why\")");
    finish(server);
}

E2E(serve, a_large_and_deep_handshake_arrives_whole)
{
    ok("jq -nc '{big: (\"\\u0001\" * 10000), deep: (reduce range(31) as $i (1; [.]))}' >line");
    struct job *server = serve("");
    request(server, "{'op':'start','id':'a','command':'helper','argv':['cat','line','-']}");
    await_event("a", "handshake");
    ok("jq -e --slurpfile line line '.handshake == $line[0]' event");
    finish(server);
    await_release("a", 0, "owner");
}

static void assert_released_after(int signal)
{
    struct job *server = serve("");
    start_mark(server, "a");
    start_mark(server, "b");
    job_signal(server, signal);
    job_exits(server, signal == SIGKILL ? 137 : 0);
    wait_dead("a");
    wait_dead("b");
    wait_until("test -z \"$(ls $CUSTODY_STATE_DIR)\"");
}

E2E(serve, term_releases_every_run)
{
    assert_released_after(SIGTERM);
}

E2E(serve, so_does_its_death)
{
    assert_released_after(SIGKILL);
}

E2E(serve, so_does_the_owners_though_stdin_stays_open)
{
    struct job *owner = start("exec sleep 300");
    struct job *server = serve(text("--owner %d", owner->pid));
    start_mark(server, "a");
    job_signal(owner, SIGKILL);
    job_exits(server, 0);
    assert_dead("a");
}

E2E(serve, a_client_that_does_not_read_holds_no_run_up)
{
    ok("{ echo '{\"op\":\"start\",\"id\":\"a\",\"argv\":[\"mark\",\"a\"]}'; seq 40000; } >flood");
    start("{ cat flood; exec sleep 300; } | custody serve | sleep 300");
    wait_alive("a");
    ok("custody stop $(custody ps --json | jq -r '.[0].run')");
    assert_dead("a");
}

E2E(serve, an_unverified_release_can_be_retried)
{
    struct job *server = serve("");
    request(server,
            "{'op':'start','id':'a','argv':['true'],'options':{'cleanup':'test -e fixed'}}");
    await_release("a", 123, "exit");
    const char *run = output("jq -r .run a.json");
    request(server, text("{'op':'retry','id':'b','run':'%s'}", run));
    await_release("b", 123, "exit");
    ok("touch fixed");
    request(server, text("{'op':'retry','id':'c','run':'%s'}", run));
    await_release("c", 0, "exit");
    assert_json("c.json", ".release.verified");
    finish(server);
}

E2E_ROOT(serve, a_run_whose_custody_is_killed_is_still_reported)
{
    need_mode("cgroup");
    struct job *server = serve("");
    start_mark(server, "a");
    process_signal(process_parent(wait_alive("a")), SIGKILL);
    await_release("a", 143, "keeper_lost");

    start_mark(server, "b");
    struct process keeper = process_parent(wait_alive("b"));
    struct process front = process_parent(keeper.pid);
    process_signal(front, SIGSTOP);
    wait_until("grep -q '^State:.T' /proc/%d/status", front.pid);
    process_signal(keeper, SIGKILL);
    process_signal(front, SIGKILL);
    await_release("b", 137, "sweep");
    assert_dead("b");
    finish(server);
}

E2E(serve, many_runs_need_no_high_limit_and_do_not_inherit_one)
{
    struct job *server = start("ulimit -Sn 64; exec custody serve >events");
    for (int i = 0; i < 100; i++)
        request(server, text("{'op':'start','id':'r%d','stdout':'limits',"
                             "'argv':['sh','-c','ulimit -Sn; exec sleep 300']}",
                             i));
    wait_until("test $(grep -cx 64 limits) = 100");
    finish(server);
    cr_assert_str_eq(output("grep -c '\"verified\":true' events"), "100");
}

E2E(serve, a_container_goes_with_the_client)
{
    need_engine();
    struct job *server = serve("");
    request(server, "{'op':'start','id':'a','options':{'docker':true},'secrets':['hunter22'],"
                    "'argv':['sh','-c','docker create --name c-$TAG $IMAGE && exec mark a']}");
    wait_alive("a");
    assert_in_docker("container", "c-$TAG");
    finish(server);
    assert_not_in_docker("container", "c-$TAG");
}
