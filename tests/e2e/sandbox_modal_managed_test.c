/* Modal through the tool gateway, and the choice between that and its own SDK. */
#include "tests/support/cloud.h"

#define BOX "custody sandbox modal --receipt r.json "
#define TOKEN "TOOL_GATEWAY_USER_TOKEN"
#define SANDBOX "(.release.resources[] | select(.kind == \"sandbox\"))"
#define CREATES "map(select(.path == \"/v1/sandboxes\"))"
#define EXECS "map(select(.path | endswith(\"/execs\")))"
#define HAS_BEGUN ".state[-1].said // [] | any(. == \"begun\\n\")"
#define SLOW "-- sh -c 'echo begun; sleep 600'"

static void serve(const char *options)
{
    setenv("MODAL_GATEWAY_URL", fake_cloud("gateway", options), 1);
    setenv("MODAL_SERVER_URL", "http://127.0.0.1:9", 1);
    setenv(TOKEN, "gw-token-first", 1);
}

static void states_are(const char *expected)
{
    cr_assert_str_eq(fake_state("map(.state) | join(\" \")"), expected);
}

static void log_in(const char *token)
{
    ok("mkdir -p ~/.hermes && jq -n '.providers.nous.access_token = \"%s\"' >new && "
       "mv new ~/.hermes/auth.json",
       token);
}

static void kill_custody(struct job *job)
{
    const char *keeper = output("custody ps --json | jq -s 'flatten | .[0].keeper_pid'");
    struct process process = process_open((pid_t)strtol(keeper, NULL, 10));
    struct process driver = process_open((pid_t)strtol(output("pgrep -n -P %s", keeper), NULL, 10));
    job_signal(job, SIGSTOP);
    process_signal(process, SIGSTOP);
    process_signal(driver, SIGKILL);
    process_signal(process, SIGKILL);
    job_signal(job, SIGKILL);
    job_wait(job);
    wait_until("custody ps | grep abandoned");
}

E2E(managed, conforms)
{
    serve("");
    conforms("--lacks binary --lacks stderr --lacks live --lacks deletion modal --mode managed",
             NEED_STATIC " reuse lost");
    cr_assert_str_eq(fake_state("map(.state) | unique"), "[\"terminated\"]");
}

E2E(managed, the_requests_have_the_shape_of_the_vendors_client)
{
    const char *python = need_sdk("gateway");
    const char *shapes =
        "map([.method, (.path | gsub(\"sb-\\\\w+|[-0-9a-f]{36}\"; \"ID\")), "
        "(.body // {} | to_entries | map([.key, (.value | type)]) | sort), "
        ".headers.authorization, (.headers[\"x-idempotency-key\"] | length)]) | unique";
    serve("");
    ok("%s -B %s >result", python, built_path("cloud/drive_gateway.py"));
    assert_json("result", ". == {output: \"fed\\ntrouble\\n\", returncode: 3}");
    states_are("terminated");
    const char *theirs = fake_requests(shapes);

    serve("");
    struct job *job = start("exec " BOX "--disk 2G " SLOW " <result");
    fake_await("(" HAS_BEGUN ") and any(.requests[]; .method == \"GET\")");
    job_signal(job, SIGTERM);
    cr_assert_str_eq(job_exits(job, 143).out, "begun\n");
    cr_assert_str_eq(fake_requests(shapes), theirs);
}

E2E(managed, one_exec_a_command_and_the_providers_word)
{
    serve("");
    struct outcome run = exits(3, "echo fed | " BOX "--image a/b --cpus .5 --memory 1G --disk 2G "
                                  "--ttl 20m -- sh -c 'cat; echo trouble >&2; exit 3'");
    cr_assert_str_eq(run.out, "fed\ntrouble\n");
    cr_assert_str_eq(fake_requests(".[0].body | del(.logicalKey) | map(.)"),
                     "[\"a/b\",\"/root\",0.5,1024,2048,1200000,1200000,false]");
    cr_assert_str_eq(fake_requests(EXECS " | map(.body.stdinData)"), "[\"fed\\n\"]");
    assert_has(fake_requests(EXECS "[0].body.command"), "sh -c 'cat; echo trouble >&2; exit 3'");
    assert_json("r.json", ".release.verified and ([.. | .by?] | any(. == \"provider\"))");
    states_are("terminated");
    assert_has(exits(125, BOX "--volume /tmp:/tmp -- true").err, "cannot honour --volume");
    assert_has(exits(125, BOX "--mount-cwd -- true").err, "cannot honour --mount-cwd");
    assert_has(exits(125, BOX "--image missing -- true").err, "no such image");
    assert_journal_empty();
}

E2E(managed, the_mode_is_chosen_by_what_is_set_up)
{
    static const struct {
        const char *mode;
        const char *gives[4]; /* with neither, managed, direct, both */
    } table[] = {
        {"auto", {"neither managed", "managed, through", "direct", "managed, through"}},
        {"managed", {"has no token", "managed, through", "use --mode direct", "managed, through"}},
        {"direct", {"has no credentials", "use --mode managed", "direct", "direct"}},
    };
    serve("");
    unsetenv(TOKEN);
    for (int row = 0; row < 3; row++)
        for (int has = 0; has < 4; has++) {
            const char *gives = table[row].gives[has];
            const char *said =
                sh("%s %s custody doctor modal --mode %s 2>&1",
                   has & 1 ? TOKEN "=gw-token-first" : "",
                   has & 2 ? "MODAL_TOKEN_ID=ak-1234 MODAL_TOKEN_SECRET=as-1234" : "",
                   table[row].mode)
                    .out;
            if (gives[0] != 'd') {
                assert_has(said, gives);
                continue;
            }
            assert_has(said, "modal");
            assert_lacks(said, "managed");
            assert_lacks(said, "no credentials");
        }
    assert_has(exits(125, BOX "-- true").err, "neither managed");
    states_are("");
}

E2E(managed, hermes_variables_choose_the_mode_and_the_image)
{
    serve("");
    setenv("TERMINAL_ENV", "modal", 1);
    ok("TERMINAL_MODAL_MODE=odd TERMINAL_CONTAINER_DISK=0 custody sandbox hermes -- true");
    ok("TERMINAL_MODAL_MODE=managed TERMINAL_MODAL_IMAGE=a/b TERMINAL_CONTAINER_DISK=51200 "
       "custody sandbox hermes -- true");
    cr_assert_str_eq(fake_requests(CREATES " | map(.body | [.image[:8], .memoryMiB, .diskMiB])"),
                     "[[\"nikolaik\",5120,null],[\"a/b\",5120,51200]]");
    assert_has(exits(125, "TERMINAL_MODAL_MODE=direct custody sandbox hermes -- true").err,
               "--mode direct has no credentials");
}

E2E(managed, the_fallbacks_give_the_origin_and_a_token_that_is_masked)
{
    serve("");
    setenv("TOOL_GATEWAY_SCHEME", "http", 1);
    setenv("TOOL_GATEWAY_DOMAIN", output("echo localhost:${FAKE##*:}"), 1);
    unsetenv("MODAL_GATEWAY_URL");
    unsetenv(TOKEN);
    log_in("gw-token-first");
    cr_assert_str_eq(output(BOX "-- sh -c 'echo gw-token-$0' first"), "[redacted]");
    assert_has(fake_requests(".[0].headers.host"), "modal-gateway.localhost:");
    log_in("gw-token-stale");
    ok("mv ~/.hermes elsewhere");
    assert_has(exits(125, "HERMES_HOME=elsewhere " BOX "-- true").err, "no such token: [redacted]");
    assert_journal_empty();
}

E2E(managed, input_is_read_to_its_end_and_an_interrupt_meanwhile_runs_nothing)
{
    serve("");
    struct job *job = start("exec " BOX "-- cat");
    job_write(job, "half");
    wait_until("grep '</dev/null avoids' %s", job->err_path);
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    assert_has(exits(125, "head -c 8388609 /dev/zero >big; " BOX "-- cat <big").err, "8 MiB");
    cr_assert_str_eq(fake_requests(EXECS), "[]");
    cr_assert_str_eq(output("printf 'a\\0\\377' | " BOX "--env A=$'hid\\377' -- "
                            "sh -c '{ cat; echo $A; } | od -An -tx1'"),
                     " 61 00 ff 68 69 64 ff 0a");
    ok("script -qec '" BOX "-- cat' /dev/null");
    states_are("terminated terminated terminated terminated");
}

E2E(managed, lost_replies_make_no_second_sandbox_and_run_nothing_twice)
{
    serve("");
    fake_faults("[{match: \"sandboxes$\", times: 1, drop: true}, {match: \"execs$\", drop: true},"
                " {match: \"GET\", times: 2, status: 502},"
                " {match: \"terminate\", times: 1, drop: true}]");
    cr_assert_str_eq(output(BOX "-- echo once"), "once");
    cr_assert_str_eq(fake_requests(EXECS " | length"), "1");
    fake_faults("{match: \"execs$\", status: 500}");
    assert_has(exits(125, BOX "-- true").err, "not sent again");
    cr_assert_str_eq(fake_requests(EXECS " | length"), "2");
    states_are("terminated terminated");
}

E2E(managed, an_interrupted_create_is_asked_for_again_and_terminated)
{
    serve("");
    fake_faults("{match: \"sandboxes$\", times: 1, late_gate: \"never\"}");
    struct job *job = start("exec " BOX "--grace 0.2 -- true </dev/null");
    fake_await(".state[0].state == \"running\"");
    job_signal(job, SIGTERM);
    job_exits(job, 137);
    assert_json("r.json", ".release.verified");
    states_are("terminated");
    cr_assert_str_eq(fake_requests(EXECS), "[]");
}

E2E(managed, only_a_confirmed_terminate_counts)
{
    static const char *const faults[] = {"status: 401", "status: 200, body: {error: \"no\"}",
                                         "status: 429, headers: {\"Retry-After\": 99}",
                                         "status: 500", "drop: true, acts: false"};
    serve("");
    fake_faults("{match: \"terminate\", status: 403}");
    exits(123, BOX "-- true");
    for (int i = 0; i < 5; i++) {
        fake_faults("{match: \"terminate\", %s}", faults[i]);
        exits(123, "custody sweep");
    }
    fake_faults("[]");
    exits(123, TOKEN "= custody sweep");
    exits(123, TOKEN "=gw-token-other custody sweep");
    assert_json("r.json", SANDBOX ".state == \"unknown\"");
    exits(1, "grep -r gw-token $CUSTODY_STATE_DIR r.json");
    states_are("running");
    ok(TOKEN "=gw-token-renewed custody sweep");
    states_are("terminated");
    assert_journal_empty();
}

E2E(managed, a_silent_command_outlasts_the_idle_time_only_while_custody_lives)
{
    serve("--idle 4");
    ok(BOX "-- sleep 6");
    struct job *job = start("exec " BOX SLOW " </dev/null");
    fake_await(HAS_BEGUN);
    kill_custody(job);
    fake_await(".state[1].state == \"expired\"");
    sh("custody sweep");
    assert_json("r.json", SANDBOX ".state == \"removed\"");
}

E2E(managed, a_login_that_is_renewed_during_a_command_is_taken_up)
{
    serve("");
    unsetenv(TOKEN);
    log_in("gw-token-first");
    struct job *job = start("exec " BOX SLOW " </dev/null");
    fake_await(HAS_BEGUN);
    log_in("gw-token-renewed");
    fake_faults("{match: \"GET\", times: 1, status: 401}");
    fake_await(
        ".requests[-1] | .method == \"GET\" and (.headers.authorization | test(\"renewed\"))");
    job_signal(job, SIGTERM);
    job_exits(job, 143);
    states_are("terminated");
}

static void set_expiry(const char *when)
{
    ok("jq --arg at $(TZ=EAST-5 date -d '%s' +%%FT%%T.%%6N%%:z) '.providers.nous.expires_at = $at' "
       "~/.hermes/auth.json >new && mv new ~/.hermes/auth.json",
       when);
}

/* The fake is the portal too. */
static void serve_with_login(const char *refresh_token, const char *expiry)
{
    serve("");
    unsetenv(TOKEN);
    setenv("HERMES_PORTAL_BASE_URL", output("echo $FAKE"), 1);
    log_in("gw-token-first");
    ok("jq '.providers.nous.refresh_token = \"%s\"' ~/.hermes/auth.json >new && "
       "mv new ~/.hermes/auth.json",
       refresh_token);
    set_expiry(expiry);
}

/* Hermes keeps a second copy of the login, for its other profiles. */
static void expire_login(void)
{
    ok("rm -rf ~/.hermes/shared");
    set_expiry("1 minute ago");
    ok("curl -fsS -d '' $FAKE/expire");
}

E2E(managed, hermes_renews_the_login_before_a_run_during_it_and_in_a_sweep)
{
    const char *python = need_sdk("gateway");
    serve_with_login("refresh-token-0", "1 minute ago");
    struct job *job = start("PATH=$PATH:$(dirname %s) exec " BOX SLOW " </dev/null", python);
    fake_await(HAS_BEGUN);
    fake_faults("{match: \"oauth\", times: 1, status: 503, body: {error: \"server_error\"}}");
    expire_login();
    fake_await(".requests[-1].headers.authorization // \"\" | endswith(\".2\")");
    kill_custody(job);
    expire_login();
    /* The new token names the same account, so the gateway's 404 counts. */
    fake_faults("{match: \"terminate\", status: 404, acts: true}");
    ok("custody sweep");
    states_are("terminated");
    assert_journal_empty();
    cr_assert_str_eq(output("jq -r .providers.nous.refresh_token ~/.hermes/auth.json"),
                     "refresh-token-3");
    exits(1, "grep -rE 'gw-token|refresh-token' $CUSTODY_STATE_DIR r.json");
}

E2E(managed, a_login_that_would_expire_and_cannot_be_renewed_pays_for_nothing)
{
    const char *python = need_sdk("gateway");
    serve_with_login("refresh-token-revoked", "15 minutes");
    setenv("CUSTODY_HERMES_PYTHON", "/usr/bin/python3", 1);
    const char *said = exits(125, BOX "-- true").err;
    assert_has(said, "too soon to end the sandbox");
    assert_has(said, "no Hermes there");
    states_are("");
    ok(BOX "--ttl 10m -- true");
    set_expiry("1 minute ago");
    assert_has(exits(125, "CUSTODY_HERMES_PYTHON=%s " BOX "-- true", python).err, "invalid_grant");
    states_are("terminated");
    assert_journal_empty();
}

E2E(managed, persisted_files_outlast_an_expiry_and_stop_admits_that_they_stay)
{
    serve("");
    struct job *job = start("exec " BOX "--persist key --ttl 4s -- "
                            "sh -c 'echo kept >file; echo begun; sleep 600' </dev/null");
    fake_await(HAS_BEGUN);
    assert_has(job_exits(job, 125).err, "--ttl");
    cr_assert_str_eq(output(BOX "--persist key -- cat file"), "kept");
    states_are("expired terminated");
    const char *store = output("custody ps --json | jq -rs 'flatten | .[0].run'");
    const char *said = exits(123, "custody stop %s 2>&1", store).out;
    assert_has(said, "no route that deletes a snapshot");
    assert_has(said, text("custody forget %s", store));
    ok("custody sweep");
}
