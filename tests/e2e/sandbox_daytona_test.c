#include "tests/support/cloud.h"

#define BOX "custody sandbox daytona --receipt r.json "
#define LIVE "map(select(.state != \"destroyed\"))"
#define SANDBOX "[.. | objects | select(.kind == \"sandbox\" and .state)][0]"
#define RUN_AT(domain)                                                                             \
    "DAYTONA_API_URL=http://app." domain ".localhost:${FAKE##*:}/api " BOX "-- echo ran"
#define CREATE "POST /api/sandbox$"

static void serve(const char *options)
{
    setenv("DAYTONA_API_URL", text("%s/api", fake_cloud("daytona", options)), 1);
    setenv("DAYTONA_API_KEY", "key-of-acme", 1);
}

static void assert_states(const char *states)
{
    cr_assert_str_eq(fake_state("map(.state) | join(\" \")"), states);
}

static const char *count(const char *pattern)
{
    return fake_requests(
        text("map(select(.method + \" \" + .path | test(\"%s\"))) | length", pattern));
}

/* Leaves a running sandbox whose custody is dead. */
static void abandon(const char *options)
{
    struct job *job = start("exec " BOX "%s -- sh -c 'echo up; sleep 600'", options);
    job_first_line(job);
    struct process keeper =
        process_open((pid_t)strtol(output("custody ps --json | jq -s 'flatten | "
                                          "map(.keeper_pid // empty)[0]'"),
                                   NULL, 10));
    job_signal(job, SIGSTOP);
    process_signal(keeper, SIGSTOP);
    const char *drivers = output("cat /proc/%d/task/*/children", keeper.pid);
    process_signal(process_open((pid_t)strtol(drivers, NULL, 10)), SIGKILL);
    process_signal(keeper, SIGKILL);
    job_signal(job, SIGKILL);
    job_wait(job);
    wait_until("custody ps | grep abandoned");
    cr_assert_str_eq(fake_state(".[-1].state"), "started");
}

static void assert_swept(const char *variables, const char *state)
{
    sh("%s custody sweep", variables);
    assert_json("r.json", SANDBOX ".state == \"%s\"", state);
}

E2E(sandbox_daytona, conforms)
{
    serve("");
    conforms("daytona", NEED_STATIC " reuse lost");
    cr_assert_str_eq(fake_state(LIVE), "[]");
}

E2E(sandbox_daytona, asks_as_the_vendors_sdk_does)
{
    const char *python = need_sdk("daytona");
    serve("");
    setenv("DAYTONA_TARGET", "eu", 1);
    cr_assert_str_eq(output("%s %s", python, built_path("cloud/sdk_daytona.py")), "gone");
    ok(BOX "--persist k --image debian:12 --cpus 2 --memory 1G --disk 1500M --network none "
           "--hold --exec 'custody exec $CUSTODY_HANDSHAKE_RUN -- sleep 2'");
    ok(BOX "--persist k -- true && custody stop $(custody ps --json | jq -rs 'flatten[0].run')");
    assert_states("destroyed destroyed");
    const char *sides =
        "def shape: (.method + (.path | gsub(\"[0-9a-f-]{36}|custody-[0-9]+|one|[0-9]+$\"; \"_\")))"
        " as $r | $r, $r + (.headers | .authorization, .[\"content-type\"] // empty),"
        " $r + (.query | keys[]), $r + (.body | objects | to_entries[] | .key + (.value | type));"
        "def side(f): map(select(.headers[\"x-daytona-source\"] | f));";
    cr_assert_str_eq(fake_requests(text("%s ([side(not)[] | shape] | unique) - [side(.)[] | shape]"
                                        " | join(\" \")",
                                        sides)),
                     "GET/api/sandboxincludeErroredDeleted");
    cr_assert_str_eq(
        fake_requests("map(.body | select(.buildInfo) | [.buildInfo.dockerfileContent,"
                      " .cpu, .memory, .disk, .target]) | [length, (unique | length)]"),
        "[2,1]");
}

E2E(sandbox_daytona, refuses_what_it_cannot_do)
{
    serve("--lifespan");
    assert_has(exits(125, BOX "--image a --cpus 0.5 -- true").err, "whole CPUs");
    assert_has(exits(125, BOX "--memory 1G -- true").err, "without --image");
    assert_has(exits(125, BOX "--image $'a\\nRUN b' -- true").err, "name of an image");
    assert_has(exits(125, BOX "--network host -- true").err, "only none");
    assert_has(exits(125, BOX "--reuse k -- true").err, "cannot honour --reuse");
    assert_has(exits(125, "DAYTONA_API_KEY= " BOX "-- true").err, "set DAYTONA_API_KEY");
    assert_has(exits(125, "DAYTONA_API_KEY= DAYTONA_JWT_TOKEN=jwt-of-acme " BOX "-- true").err,
               "needs DAYTONA_ORGANIZATION_ID");
    cr_assert_str_eq(count("."), "0");
    assert_has(exits(125, "DAYTONA_API_KEY=not-a-good-key " BOX "-- true").err,
               "Invalid credentials: [redacted]");
    cr_assert_str_eq(count("."), "1");
    assert_has(sh("DAYTONA_API_KEY=not-a-good-key custody doctor daytona").out, "401");
    assert_has(exits(125, BOX "--image a --disk 11G -- true").err, "exceeds the maximum");
    assert_has(exits(125, BOX "--image broken -- true").err, "pull access denied");
    assert_has(exits(125, BOX "--persist k -- true").err, "limits the life");
    assert_states("destroyed destroyed");
    assert_journal_empty();
}

E2E(sandbox_daytona, keeps_the_key_from_a_toolbox_on_another_host)
{
    serve("--toolbox http://127.0.0.2:1/toolbox");
    assert_has(exits(125, BOX "-- true").err, "named an address");
    assert_states("destroyed");
}

E2E(sandbox_daytona, reaches_a_regional_toolbox_only_in_the_vendors_own_domain)
{
    serve("--toolbox http://proxy.app-eu.daytona.localhost:PORT/toolbox");
    cr_assert_str_eq(output(RUN_AT("daytona")), "ran");
    assert_has(exits(125, RUN_AT("other")).err, "named an address");
    serve("--toolbox http://proxy.app-eu.notdaytona.localhost:PORT/toolbox");
    assert_has(exits(125, RUN_AT("daytona")).err, "named an address");
    assert_has(exits(125, RUN_AT("notdaytona")).err, "named an address");
    cr_assert_str_eq(count("toolbox"), "0");
}

E2E(sandbox_daytona, says_that_a_refused_key_may_be_for_v2_only)
{
    serve("");
    const char *said = exits(125, "DAYTONA_API_KEY=key-of-a-service-account " BOX "-- true").err;
    assert_has(said, "only in v2");
    assert_has(said, "default project)");
}

E2E(sandbox_daytona, takes_the_settings_of_hermes)
{
    serve("");
    ok("export TERMINAL_ENV=daytona; custody sandbox hermes -- true && for disk in 0 51200; do "
       "TERMINAL_CONTAINER_DISK=$disk custody sandbox hermes -- true || exit; done");
    cr_assert_str_eq(fake_state("map([.cpu, .memory, .disk])"), "[[1,5,3],[1,5,3],[1,5,10]]");
    assert_has(
        exits(125, "TERMINAL_ENV=daytona TERMINAL_CONTAINER_CPU=0.5 custody sandbox hermes -- true")
            .err,
        "TERMINAL_CONTAINER_CPU");
}

E2E(sandbox_daytona, lost_replies_repeat_nothing)
{
    serve("");
    fake_faults("[(\"" CREATE "\", \"POST .*/session$\", \"/exec$\", \"/input$\", \"/logs$\", "
                "\"DELETE\") | {match: ., drop: true, times: 1}]");
    cr_assert_str_eq(output("echo in | " BOX "-- sh -c 'cat >>f; cat f'"), "in");
    cr_assert_str_eq(count("/exec$"), "1");
    assert_states("destroyed");
}

E2E(sandbox_daytona, a_run_that_ends_during_the_create_leaves_nothing)
{
    serve("");
    fake_faults("{match: \"" CREATE "\", gate: \"commit\", late_gate: \"answer\"}");
    struct job *job = start("exec " BOX "--grace 0.1 -- true");
    fake_await(".requests | length == 1");
    job_signal(job, SIGTERM);
    fake_await(".requests | any(.method == \"GET\")");
    ok("touch commit");
    job_wait(job);
    assert_json("r.json", ".release.verified");
    assert_states("destroyed");
}

E2E(sandbox_daytona, a_delete_that_does_nothing_is_not_believed)
{
    serve("");
    abandon("");
    const int statuses[] = {401, 500, 204};
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++) {
        fake_faults("{match: \"DELETE\", status: %d}", statuses[i]);
        assert_swept("", "remaining");
    }
    assert_states("started");
    fake_faults("{match: \"DELETE\", status: 429, times: 2, "
                "headers: {\"Retry-After-sandbox-lifecycle\": 0.1}}");
    assert_swept("", "removed");
    assert_states("destroyed");
}

E2E(sandbox_daytona, a_delete_that_hangs_is_given_up)
{
    serve("");
    abandon("");
    fake_faults("{match: \"DELETE\", gate: \"never\"}");
    assert_swept("", "remaining");
    assert_states("started");
}

E2E(sandbox_daytona, a_failed_delete_is_found_in_a_list_that_flaps)
{
    serve("");
    exits(123, BOX "--image undying -- true");
    fake_faults("{match: \"GET /api/sandbox$\", status: 200, times: 2, "
                "body: {items: [], nextCursor: null}}");
    assert_swept("", "remaining");
    assert_states("error");
}

E2E(sandbox_daytona, another_account_proves_nothing)
{
    serve("");
    abandon("");
    ok("! grep -r key-of-acme $CUSTODY_STATE_DIR");
    assert_swept("DAYTONA_API_KEY=", "unknown");
    assert_swept("DAYTONA_API_KEY=key-of-rival", "unknown");
    assert_states("started");
    assert_swept("DAYTONA_API_KEY=second-key-of-acme", "removed");
    assert_states("destroyed");
    ok("DAYTONA_API_KEY= DAYTONA_JWT_TOKEN=jwt-of-acme DAYTONA_ORGANIZATION_ID=acme " BOX
       "-- true");
}

E2E(sandbox_daytona, expires_only_once_custody_is_dead)
{
    serve("--minute 3");
    ok(BOX "--ttl 1s --hold --exec 'sleep 4; custody exec $CUSTODY_HANDSHAKE_RUN -- sleep 4'");
    abandon("--ttl 1s");
    fake_await(".state[1].state == \"destroyed\"");
    assert_swept("DAYTONA_API_KEY=key-of-rival", "unknown");
    ok("DAYTONA_API_KEY=second-key-of-acme custody sandbox daytona --persist witness -- true");
    assert_swept("DAYTONA_API_KEY=second-key-of-acme", "removed");
}

E2E(sandbox_daytona, expiry_keeps_persistent_files)
{
    serve("--minute 3");
    ok(BOX "--persist k -- sh -c 'echo kept >f'");
    assert_states("stopped");
    abandon("--persist k --ttl 1s");
    fake_await(".state[0].state == \"stopped\"");
    cr_assert_str_eq(output(BOX "--persist k -- cat f"), "kept");
    assert_has(exits(125, BOX "--persist k --network none -- true").err, "another image, size");
    assert_states("stopped");
}

E2E(sandbox_daytona, a_remote_sweep_spares_what_the_journal_knows)
{
    serve("--page 1");
    ok("curl -fsS $DAYTONA_API_URL/sandbox -H \"Authorization: Bearer $DAYTONA_API_KEY\" "
       "-H 'Content-Type: application/json' -d '{}'");
    job_first_line(start("exec custody sandbox daytona --hold"));
    job_first_line(start("CUSTODY_STATE_DIR=$PWD/other exec custody sandbox daytona --hold"));
    cr_assert_str_eq(output("custody sweep --remote daytona | grep -c 'not in this journal'"), "1");
    assert_states("started started started");
    ok("custody sweep --remote daytona --force");
    assert_states("started started destroyed");
}

E2E(sandbox_daytona, a_hold_closes_idle_sessions_and_survives_odd_commands)
{
    serve("");
    job_first_line(start("exec custody sandbox daytona --hold"));
    setenv("RUN", output("custody ps --json | jq -rs 'flatten[0].run'"), 1);
    exits(143, "custody exec $RUN -- sh -c 'kill 0'");
    /* With the trap, the shell outlives its sleep. One that is left over keeps the session open. */
    write_file("loop", "trap exit PIPE; while echo y; do sleep 0.1; done");
    cr_assert_str_eq(sh("custody exec $RUN -- sh -c \"$(cat loop)\" | head -n 1").out, "y\n");
    fake_await(".state[0].sessions == 0");
    cr_assert_str_eq(output("custody exec $RUN -- sh -c 'sleep 600 & echo left'"), "left");
    ok("custody exec $RUN -- sh -c 'grep -qx sleep /proc/[0-9]*/comm'");
}
