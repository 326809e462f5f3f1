/* The checks url=, cmd= and notify. */
#include "tests/support/harness.h"

#define WEB "custody helper --free-port PORT --receipt r.json "
#define LOCAL "http://127.0.0.1:{PORT}"

static void assert_nothing_leaked(void)
{
    assert_json("r.json", ".release.verified and (.release.resources | length) == 0");
    assert_journal_empty();
}

E2E(ready_checks, a_url_is_asked_until_it_answers_well)
{
    ok("http_proxy=http://127.0.0.1:1 " WEB "--ready 'url=" LOCAL "/warming' "
       "--ready 'url=" LOCAL "/302' --ready 'url=http://localhost:{PORT}/endless' "
       "--exec 'test $CUSTODY_HANDSHAKE_URL = http://127.0.0.1:$PORT && "
       "test $CUSTODY_HANDSHAKE_PORT = $PORT && test $(grep -c warming asked) = 3' "
       "-- web-server {PORT}");
    assert_nothing_leaked();
}

E2E(ready_checks, a_local_https_server_needs_no_trusted_certificate)
{
    ok("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=x "
       "-keyout key -out certificate && cat key certificate >both");
    ok(WEB "--ready 'url=https://127.0.0.1:{PORT}/200' --exec 'grep 200 asked' "
           "-- web-server {PORT} both");
}

E2E(ready_checks, a_failure_says_what_each_url_last_did)
{
    struct job *job = start("exec " WEB "--ready 'url=" LOCAL "/404' --ready 'url=" LOCAL
                            "/silent' -- sh -c 'web-server $PORT & await go; exit 1'");
    wait_until("grep silent asked && test $(grep -c 404 asked) -gt 1");
    ok("touch go");
    const char *said = job_exits(job, 122).err;
    assert_has(said, "it answered with status 404");
    assert_has(said, "the request has had no answer");
    assert_json("r.json", ".release.verified and (.release.resources | length) == 1");
}

E2E(ready_checks, a_stale_server_is_not_asked)
{
    struct job *stale = start("exec web-server 0");
    const char *port = job_first_line(stale);
    const char *said =
        sh("custody helper --ready url=http://localhost:%s/200 --handshake-timeout 200ms "
           "--exec 'touch used' -- sleep 100",
           port)
            .err;
    assert_has(said, text("pid %d", stale->pid));
    ok("test ! -e asked && test ! -e used");
}

E2E(ready_checks, a_bad_value_is_refused)
{
    const char *checks[] = {"url=localhost:80", "url=http://", "url=http://localhost:65536/",
                            "url=http://localhost:{NONE}/", "cmd= "};
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++)
        assert_has(exits(125, "custody helper --ready '%s' -- touch ran", checks[i]).err, "needs");
    ok("test ! -e ran");
}

E2E_BOTH(ready_checks, a_command_is_repeated_and_leaves_nothing)
{
    ok("mkdir in && custody helper --receipt r.json --env WORD=yes --cwd in --ready "
       "'cmd=echo noise; echo $WORD >>tries; test $(grep -c yes tries) = 3 || exit; "
       "setsid mark left & await left' --exec 'flock -n left true' -- sleep 100 >out");
    assert_dead("in/left");
    assert_lacks(read_file("out"), "noise");
    assert_nothing_leaked();
}

E2E(ready_checks, a_command_that_hangs_is_neither_a_leak_nor_the_server)
{
    setenv("SECRET", "hunter2hunter2", 1);
    struct job *job =
        start("exec custody helper --receipt r.json --redact-env SECRET --ready "
              "'cmd=test -e tried && exec mark check; touch tried; echo no $SECRET; exit 3' "
              "-- mark server sh -c 'await check; await go'");
    wait_alive("check");
    ok("touch go");
    const char *said = job_exits(job, 122).err;
    assert_has(said, "it exited with status 3, and printed: no ");
    assert_lacks(said, "hunter2hunter2");
    assert_dead("check");
    assert_nothing_leaked();
}

static struct job *start_with_stubborn_check(const char *check, const char *server)
{
    return start("exec custody helper --receipt r.json --ready 'cmd=trap \"\" TERM; "
                 "setsid mark %s' -- mark %s sleep 100",
                 check, server);
}

E2E(ready_checks, a_command_ends_with_the_run)
{
    struct job *job = start_with_stubborn_check("check", "server");
    wait_alive("check");
    job_signal(job, SIGTERM);
    job_wait(job);
    assert_dead("check");
    assert_nothing_leaked();

    job = start_with_stubborn_check("check2", "server2");
    wait_alive("check2");
    orphan_run(job, "server2");
    wait_dead("check2");
    ok("custody sweep");
    assert_dead("server2");
}

E2E_ROOT(ready_checks, the_checks_work_for_another_user_in_a_pid_namespace)
{
    struct job *job =
        start("chmod 777 . && exec custody helper --user nobody --contain pidns "
              "--ready notify --ready 'cmd=test $(id -un) = nobody && echo >/dev/stderr' "
              "-- sh -c 'mark main & await main; exec notify MAINPID=$! READY=1'");
    write_file("line", job_first_line(job));
    ok("grep -x mark /proc/$(jq .pid line)/comm");
    job_close_input(job);
    job_exits(job, 0);
    assert_dead("main");
}

E2E(ready_checks, a_server_may_name_its_main_process_and_go_on_notifying)
{
    ok("custody helper --ready notify "
       "--exec 'test $CUSTODY_HANDSHAKE_PID = $(cat main) && await done' "
       "-- bash -c 'mark main & await main; notify MAINPID=$(cat main) READY=1 "
       "$(yes WATCHDOG=1 | head -2000) | { read && touch done; }'");
}

E2E(ready_checks, only_the_run_can_notify)
{
    struct job *job = start("exec custody helper --ready notify --exec 'touch used' -- mark server "
                            "sh -c 'echo $NOTIFY_SOCKET >name; mark named & await go; "
                            "notify STATUS=loading ERRNO=28 $(seq 2000) | { read x; kill $$; }'");
    wait_alive("named");
    struct job *stranger = start("NOTIFY_SOCKET=$(cat name) exec notify READY=1");
    job_first_line(stranger);
    ok("touch go");
    const char *said = job_exits(job, 122).err;
    assert_has(said, "STATUS=loading; it sent ERRNO=28 (No space left on device)");
    assert_has(said, text("pid %d, which is outside the run", stranger->pid));
    ok("test ! -e used");
}
