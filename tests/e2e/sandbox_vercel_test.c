/* The vercel backend, against tests/fakes/cloud/fake_vercel.py. */

#include "tests/support/cloud.h"

#define BOX "custody sandbox vercel "
#define CREATE "match: \"POST /v3/sandboxes$\""
#define STARTS "[.[] | select(.method == \"POST\" and (.path | endswith(\"/cmd\")))] | length"
#define LIVE "[.sessions[] | select(.status != \"stopped\")]"
#define NOT_BY_NAME                                                                                \
    "{match: \"GET /v2/sandboxes/custody\", status: 404, body: {error: {code: \"not_found\"}}}"
#define NOT_LISTED "{match: \"GET /v2/sandboxes$\", status: 200, body: {sandboxes: []}}"

static void start_vercel(const char *options)
{
    setenv("VERCEL_API_URL", fake_cloud("vercel", options), 1);
    setenv("VERCEL_TOKEN", "token-ours-0123456789", 1);
    setenv("VERCEL_TEAM_ID", "ours", 1);
    setenv("VERCEL_PROJECT_ID", "prj_one", 1);
}

static void use_oidc(const char *team, int serial)
{
    const char *claims = output("printf '{\"owner_id\":\"%s\",\"project_id\":\"prj_%s\",\"n\":%d}' "
                                "| basenc --base64url -w0 | tr -d =",
                                team, team, serial);
    unsetenv("VERCEL_TOKEN");
    unsetenv("VERCEL_TEAM_ID");
    unsetenv("VERCEL_PROJECT_ID");
    setenv("VERCEL_OIDC_TOKEN", text("eyJhbGciOiJub25lIn0.%s.c2lnbmF0dXJl", claims), 1);
}

static void assert_nothing_left(void)
{
    cr_assert_str_eq(fake_state(".sandboxes + .snapshots + " LIVE), "[]");
    assert_journal_empty();
}

/* Leaves a sandbox at the service, and its entry in the journal. */
static void fail_to_delete(const char *options)
{
    fake_faults("{match: \"DELETE\", status: 401}");
    exits(123, BOX "%s -- true", options);
    fake_faults("[]");
}

E2E(sandbox_vercel, conforms)
{
    start_vercel("");
    conforms("--lacks binary vercel", NEED_STATIC " reuse lost");
    cr_assert_str_eq(fake_state(LIVE), "[]");
}

E2E(sandbox_vercel, the_live_run_takes_only_services_with_credentials)
{
    start_vercel("");
    const char *live = text("sh %s %s --case receipt", built_path("cloud/live.sh"),
                            built_path("examples/conformance.sh"));
    const char *said = ok("%s", live).out;
    assert_has(said, "skip daytona: it needs DAYTONA_API_KEY");
    assert_has(said, "ok   receipt\n");
    assert_has(said, "passed: vercel\n");
    cr_assert_str_eq(fake_state(".sessions | length"), "1");
    assert_has(exits(1, "VERCEL_TEAM_ID= %s", live).out, "FAILED: vercel\n");
    assert_has(ok("VERCEL_TOKEN= %s", live).out, "nothing was tested");
    assert_nothing_left();
}

E2E(sandbox_vercel, requests_are_like_the_vendors)
{
    const char *python = need_sdk("vercel");
    start_vercel("");
    ok("%s %s", python, built_path("cloud/sdk_vercel.py"));
    const char *count = fake_requests("length");
    ok("echo in | " BOX "--image some/image --cpus 2 -- cat");
    ok(BOX "--persist key -- true && " BOX "--persist key --ttl 8s --cpus 4 -- sleep 3");
    ok("custody stop $(custody ps --json | jq -r '.. | .run? // empty') && custody doctor vercel");
    const char *facts =
        "def facts: [.[] | (.method + \" \" + (.path | gsub(\"(sbx|cmd|snap)_[0-9]+|sdk|"
        "custody-[a-z0-9]+\"; \"ID\"))) as $route | $route, \"\\($route) ?\\(.query | keys[])\", "
        "\"\\($route) \\(.headers.authorization)\", (.body // empty | to_entries[] | "
        "\"\\($route) \\(.key): \\(.value | type)\")] | unique;";
    cr_assert_str_eq(
        fake_requests(text("%s (.[%s:] | facts) - (.[:%s] | facts)", facts, count, count)), "[]");
    cr_assert_str_eq(fake_requests(text("%s .[%s:] | facts | length > 60", facts, count)), "true");
    assert_nothing_left();
}

E2E(sandbox_vercel, credentials_are_checked_and_masked)
{
    start_vercel("");
    assert_has(exits(125, "VERCEL_TOKEN= VERCEL_TEAM_ID= " BOX "-- true").err,
               "missing: VERCEL_TOKEN VERCEL_TEAM_ID\n");
    assert_has(exits(125, "VERCEL_TEAM_ID= VERCEL_OIDC_TOKEN=not-a-jwt-at-all " BOX "-- true").err,
               "is not a JWT");
    cr_assert_str_eq(fake_requests("length"), "0");
    assert_has(exits(125, "VERCEL_TOKEN=wrong-0123456789 " BOX "-- true").err,
               "Not authorized: [redacted]");
    cr_assert_str_eq(fake_requests("length"), "1");
    assert_nothing_left();
}

E2E(sandbox_vercel, settings_reach_the_service_or_are_refused)
{
    start_vercel("--longest 45");
    setenv("TERMINAL_ENV", "vercel_sandbox", 1);
    ok("TERMINAL_VERCEL_RUNTIME=node22 TERMINAL_CONTAINER_DISK=51200 custody sandbox hermes -- "
       "true");
    assert_has(ok("custody doctor hermes").out, "accepts the token for project prj_one");
    assert_has(ok("TERMINAL_VERCEL_RUNTIME=node8 custody doctor hermes").out, "no runtime 'node8'");
    assert_has(ok("TERMINAL_VERCEL_RUNTIME=node8 custody doctor hermes --runtime node22").out,
               "accepts the token");
    ok("TERMINAL_CONTAINER_DISK=0 custody sandbox hermes -- true");
    ok(BOX "--image python3.13 --cpus 0.5 --ttl 90s -- true");
    cr_assert_str_eq(fake_state("[.sessions[] | [.vcpus, .timeout]]"),
                     "[[4,2700000],[4,2700000],[1,90000]]");
    cr_assert_str_eq(
        fake_requests("[.[] | select(.body.runtime) | [.path, .body.runtime]] | unique"),
        "[[\"/v2/sandboxes\",\"node22\"],[\"/v2/sandboxes\",\"python3.13\"]]");
    assert_has(exits(125, "TERMINAL_CONTAINER_DISK=100 custody sandbox hermes -- true").err,
               "TERMINAL_CONTAINER_DISK");
    assert_has(exits(125, BOX "--runtime node8 -- true").err, "no runtime 'node8'");
    assert_has(exits(125, BOX "--ttl 2h -- true").err, "should be <= 45m");
    assert_has(exits(125, BOX "--image missing -- true").err, "Image not found");
    assert_nothing_left();
}

E2E(sandbox_vercel, lost_replies_repeat_nothing)
{
    start_vercel("--cut-logs 1");
    fake_faults("[{" CREATE ", drop: true, times: 1}, {match: \"POST .*/cmd$\", drop: true}, "
                "{match: \"/stdin$\", drop: true, times: 1}]");
    cr_assert_str_eq(output("echo two | " BOX "-- sh -c 'echo one; cat'"), "one\ntwo");
    cr_assert_str_eq(fake_state("[.sessions, .commands | length]"), "[1,1]");
    cr_assert_str_eq(fake_requests("[.[] | select(.path | endswith(\"/logs\"))] | length"), "2");
    fake_faults("[{" CREATE ", status: 500, times: 1}, {match: \"POST .*/cmd$\", status: 502}]");
    assert_has(exits(125, BOX "-- true").err, "was not sent again");
    cr_assert_str_eq(fake_requests(STARTS), "2");
    assert_nothing_left();
}

E2E(sandbox_vercel, input_that_is_refused_fails_the_command)
{
    start_vercel("");
    fake_faults("{match: \"/stdin$\", status: 403}");
    assert_has(exits(125, "echo in | " BOX "-- cat").err, "cannot pass stdin on");
    assert_nothing_left();
}

E2E(sandbox_vercel, an_interrupted_create_leaves_nothing)
{
    start_vercel("");
    fake_faults("{" CREATE ", gate: \"%s/commit\", late_gate: \"never\"}", output("pwd"));
    struct job *job = start("exec " BOX "--grace 0.1 --receipt r.json -- true");
    fake_await(".requests | length > 0");
    job_signal(job, SIGTERM);
    job_exits(job, 123);
    assert_json("r.json", ".release.verified | not");
    write_file("commit", "");
    fake_await(".state.sandboxes | length == 1");
    ok("custody sweep");
    assert_nothing_left();
}

E2E(sandbox_vercel, a_failed_delete_is_never_removed)
{
    start_vercel("");
    fail_to_delete("");
    const int statuses[] = {204, 404, 429, 500};
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++) {
        fake_faults("{match: \"DELETE\", status: %d, headers: {\"Retry-After\": %d}}", statuses[i],
                    statuses[i] == 429 ? 600 : 0);
        exits(123, "custody sweep");
    }
    fake_faults("[" NOT_BY_NAME ", " NOT_LISTED ", {match: \"/stop\", status: 403}]");
    exits(123, "custody sweep");
    cr_assert_str_eq(fake_state(LIVE " | length"), "1");
    fake_faults("[]");
    exits(123, "VERCEL_TOKEN= custody sweep");
    exits(123, "VERCEL_TOKEN=token-theirs-0123456789 custody sweep");
    exits(1, "grep -r token-ours $CUSTODY_STATE_DIR");
    ok("VERCEL_TOKEN=token-ours-rotated VERCEL_PROJECT_ID=prj_other custody sweep");
    assert_nothing_left();
}

E2E(sandbox_vercel, a_false_404_is_found_out_by_a_list_that_flaps)
{
    start_vercel("--flap");
    fail_to_delete("");
    fake_faults("[" NOT_BY_NAME ", {match: \"DELETE\", status: 403}]");
    assert_has(exits(123, "custody sweep").err, "403");
    fake_faults("[" NOT_BY_NAME ", {match: \"GET /v2/sandboxes$\", status: 403}]");
    exits(123, "custody sweep");
    cr_assert_str_eq(fake_state(".sandboxes | length"), "1");
    fake_faults(NOT_BY_NAME);
    ok("custody sweep");
    assert_nothing_left();
}

E2E(sandbox_vercel, a_false_404_or_a_flapping_list_loses_no_store_or_snapshot)
{
    start_vercel("--flap --keep-orphans");
    fake_faults("{match: \"DELETE .*/snapshots/\", status: 403}");
    ok(BOX "--persist key -- sh -c 'echo kept >f'");
    fake_faults(NOT_BY_NAME);
    assert_has(exits(125, BOX "--persist key -- true").err, "but lists it");
    cr_assert_str_eq(fake_state(".snapshots | length"), "2");
    ok("custody stop $(custody ps --json | jq -r '.. | .run? // empty')");
    assert_nothing_left();
}

E2E(sandbox_vercel, a_delete_that_hangs_is_given_up)
{
    start_vercel("");
    fake_faults("{match: \"DELETE\", gate: \"never\"}");
    exits(123, BOX "--grace 0.1 --timeout 2 --receipt r.json -- sleep 99");
    assert_has(read_file("r.json"), "\"state\":\"remaining\"");
    fake_faults("[]");
    ok("custody sweep");
    assert_nothing_left();
}

E2E(sandbox_vercel, a_closed_stdout_ends_the_command)
{
    start_vercel("");
    cr_assert_str_eq(
        exits(128 + SIGPIPE, BOX "-- sh -c 'while echo y; do sleep 0.1; done' | head -n 1").out,
        "y\n");
    assert_nothing_left();
}

E2E(sandbox_vercel, a_rotated_oidc_token_is_the_same_account)
{
    start_vercel("");
    use_oidc("ours", 1);
    fail_to_delete("");
    use_oidc("theirs", 1);
    exits(123, "custody sweep");
    use_oidc("ours", 2);
    ok("CUSTODY_STATE_DIR=$PWD/other custody sweep --remote vercel --force");
    fake_faults("{match: \"GET .*/sessions/\", status: 404, body: {error: {code: \"not_found\"}}}");
    ok("custody sweep");
    assert_nothing_left();
}

E2E(sandbox_vercel, a_remote_sweep_takes_only_tagged_strangers)
{
    start_vercel("--page 1");
    ok("curl -fsS -H \"Authorization: Bearer $VERCEL_TOKEN\" \"$FAKE/v3/sandboxes?teamId=ours\" "
       "--json '{\"projectId\": \"prj_one\", \"name\": \"custody-0123456789abcdef\"}'");
    fail_to_delete("");
    cr_assert_str_eq(output("custody sweep --remote vercel --force --json"), "[]");
    setenv("CUSTODY_STATE_DIR", output("echo $PWD/other"), 1);
    assert_has(output("custody sweep --remote vercel"), "not in this journal");
    cr_assert_str_eq(fake_state(".sandboxes | length"), "2");
    assert_has(output("custody sweep --remote vercel --force"), "removed");
    cr_assert_str_eq(fake_state(".sandboxes[].name"), "custody-0123456789abcdef");
}

E2E(sandbox_vercel, expiry_is_put_off_only_while_custody_lives)
{
    start_vercel("");
    fake_faults("{match: \"extend-timeout\", drop: true, times: 1}");
    struct job *job = start(
        "exec " BOX "--ttl 4s --persist key -- sh -c 'echo kept >f; sleep 6; echo up; sleep 99'");
    cr_assert_str_eq(job_first_line(job), "up");
    fake_faults("{match: \"/stop\", status: 401}");
    job_signal(job, SIGKILL);
    fake_await(".state | " LIVE " == []");
    fake_faults("[]");
    cr_assert_str_eq(output(BOX "--persist key -- cat f"), "kept");
    cr_assert_str_eq(fake_state(".sandboxes[].snapshotExpiration"), "0");
}

E2E(sandbox_vercel, a_store_keeps_one_snapshot_until_it_is_stopped)
{
    start_vercel("--keep-orphans --page 1");
    ok("for n in 1 2 3; do " BOX "--persist key -- sh -c \"echo $n >>f\" || exit; done");
    fake_faults("{match: \"GET /v2/sandboxes/custody\", skip: 1, times: 1, drop: true}");
    cr_assert_str_eq(output(BOX "--persist key -- cat f"), "1\n2\n3");
    cr_assert_str_eq(fake_state(".sessions | length"), "5");
    cr_assert_str_eq(fake_state("[.sandboxes, .snapshots, " LIVE " | length]"), "[1,1,0]");
    assert_has(exits(125, BOX "--persist key --image node22 -- true").err, "another image");
    const char *run = output("custody ps --json | jq -r '.. | .run? // empty'");
    fake_faults("{match: \"DELETE .*/snapshots/\", status: 403}");
    exits(123, "custody stop %s", run);
    cr_assert_str_eq(fake_state("[.sandboxes, .snapshots | length]"), "[0,1]");
    fake_faults("[]");
    ok("custody stop %s", run);
    assert_nothing_left();
}

E2E(sandbox_vercel, a_start_that_arrives_after_its_kill_runs_nothing)
{
    start_vercel("");
    struct job *hold = start("exec " BOX "--hold");
    const char *run = output("echo '%s' | jq -r .run", job_first_line(hold));
    fake_faults("{match: \"POST .*/cmd$\", gate: \"%s/late\", times: 1}", output("pwd"));
    struct job *job = start("exec custody exec %s --grace 0.1 -- touch ran", run);
    fake_await(".requests | any(.body.args // [] | index(\"touch\"))");
    job_signal(job, SIGTERM);
    job_exits(job, 128 + SIGKILL);
    write_file("late", "");
    fake_await(".state.commands | any((.args | index(\"touch\")) and .exitCode)");
    exits(1, "custody exec %s -- test -e ran", run);
    ok("custody stop %s", run);
    job_wait(hold);
    assert_nothing_left();
}
