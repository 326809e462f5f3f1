/* Reaching an engine, and engines that differ or misbehave. */
#include "tests/support/own_engine.h"

#define RUN "custody run --receipt r.json --docker-label k=v -- "
#define LEAVE_ONE RUN "sh -c 'echo k=v > e/containers/ours'"

static void assert_removes(const char *settings)
{
    ok("%s " LEAVE_ONE, settings);
    ok("test ! -e e/containers/ours");
    assert_json("r.json", "[.release.resources[].state] == [\"removed\"]");
}

/* The quirk sets in while the command runs. */
static struct outcome assert_gives_up(const char *quirk, const char *state)
{
    ok(": > e/quirks; rm -f e/containers/*");
    struct outcome outcome =
        exits(123, RUN "sh -c 'echo k=v > e/containers/ours; echo %s > e/quirks'", quirk);
    assert_json("r.json",
                ".release.resources | length > 0 and "
                "all(.state == \"%s\" and .remedy != null)",
                state);
    return outcome;
}

E2E(docker_engine, the_api_version_is_negotiated)
{
    fake_engine("e", "");
    ok("echo 1.12 1.41 > e/api");
    assert_removes("");
    ok("echo 1.44 1.100 > e/api");
    assert_removes("");
    ok(": > e/log");
    assert_removes("DOCKER_API_VERSION=1.45");
    ok("grep 'DELETE /v1.45/' e/log");
}

E2E(docker_engine, names_are_found_however_the_engine_filters)
{
    fake_engine("e", "");
    static const char *const quirks[] = {"", "plain-names", "unfiltered", "podman"};
    for (size_t i = 0; i < sizeof quirks / sizeof *quirks; i++) {
        write_file("e/quirks", quirks[i]);
        ok("rm -f e/{containers,volumes}/*; custody run --docker-name agent-s.1 --docker-label k=v "
           "-- bash -c "
           "'touch e/containers/agent-s{.1,.12,X1}; echo k=v2 > e/volumes/other'");
        cr_assert_str_eq(output("ls e/containers | xargs"), "agent-s.12 agent-sX1");
        ok("test -e e/volumes/other");
    }
}

E2E(docker_engine, a_context_made_by_the_cli_is_used)
{
    require("docker --version", "needs the docker CLI");
    make_certificates("tls");
    fake_engine("e", "--tls tls");
    setenv("DOCKER_CONFIG", "config", 1);
    ok("docker context create far --docker "
       "host=$DOCKER_HOST,ca=tls/ca.pem,cert=tls/cert.pem,key=tls/key.pem");
    unsetenv("DOCKER_HOST");
    assert_removes("DOCKER_CONTEXT=far");
    ok("docker context use far");
    assert_removes("");
}

E2E(docker_engine, tls_is_verified_and_recorded_for_the_sweep)
{
    make_certificates("tls");
    make_certificates("wrong");
    fake_engine("e", "--tls tls");
    assert_removes("DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=tls");

    ok("echo lying > e/quirks");
    assert_has(exits(123, "DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=tls " LEAVE_ONE).err,
               "--tlsverify");
    ok(": > e/quirks; (cd / && custody sweep) && test ! -e e/containers/ours");

    ok("cp tls/cert.pem tls/key.pem wrong/");
    assert_removes("DOCKER_TLS=1 DOCKER_CERT_PATH=wrong");
    assert_has(exits(123, "DOCKER_TLS_VERIFY=1 DOCKER_CERT_PATH=wrong " LEAVE_ONE).err,
               "certificate");
}

E2E(docker_engine, proxy_variables_divert_nothing_local)
{
    fake_engine("proxy", "--tcp");
    const char *proxies =
        output("for name in http_proxy HTTP_PROXY all_proxy ALL_PROXY; do "
               "echo -n \"$name=${DOCKER_HOST/tcp/http} \"; done; echo no_proxy= NO_PROXY=");
    fake_engine("e", "");
    assert_removes(proxies);
    fake_engine("e", "--tcp");
    assert_removes(proxies);
    cr_assert_str_eq(read_file("proxy/log"), "");
}

E2E(docker_engine, the_relay_keeps_to_the_path_of_a_tcp_address)
{
    fake_engine("e", "--tcp");
    sh("DOCKER_HOST=$DOCKER_HOST/second custody run --docker -- sh -c "
       "'curl -s --noproxy \\* --unix-socket ${DOCKER_HOST#unix://} http://localhost/version'");
    assert_has(read_file("e/log"), "GET /second/version");
}

E2E(docker_engine, an_unusable_endpoint_is_unknown_and_the_command_still_runs)
{
    static const char *const cases[][2] = {
        {"DOCKER_HOST= DOCKER_CONFIG=config DOCKER_CONTEXT=lost", "context 'lost'"},
        {"DOCKER_HOST=ssh://", "ssh://USER@HOST"},
        {"DOCKER_HOST=what://ever", "not an engine's address"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome outcome = exits(123, "%s " RUN "echo ran", cases[i][0]);
        assert_has(outcome.err, cases[i][1]);
        cr_assert_str_eq(outcome.out, "ran\n");
    }
}

E2E(docker_engine, the_command_inherits_no_descriptor_of_the_first_look)
{
    fake_engine("e", "");
    cr_assert_str_eq(output(RUN "ls /proc/self/fd"), output("ls /proc/self/fd"));
}

E2E(docker_engine, nonsense_is_never_taken_for_gone)
{
    static const char *const quirks[] = {
        "not-http", "html",     "empty",   "object",          "no-ids:/containers",     "not-found",
        "error",    "redirect", "endless", "object:/volumes", "html:/_ping html:/info",
    };
    fake_engine("e", "");
    for (size_t i = 0; i < sizeof quirks / sizeof *quirks; i++) {
        ok(": > e/quirks");
        exits(123, RUN "sh -c 'echo %s > e/quirks'", quirks[i]);
        assert_json("r.json", "[.release.resources[].state] == [\"unknown\"]");
    }
    ok("! grep -e elsewhere -e DELETE e/log");
}

E2E(docker_engine, a_delete_that_is_only_claimed_or_refused_leaves_it_remaining)
{
    fake_engine("e", "");
    assert_has(assert_gives_up("error:DELETE", "remaining").err, "the disk is on fire");
    assert_has(assert_gives_up("lying", "remaining").err, "still has it");
    assert_json(
        "r.json",
        ".release.resources[0] | .remedy == \"docker -H \\(env.DOCKER_HOST) rm -f -v \\(.id)\"");
}

E2E(docker_engine, containers_go_even_if_networks_cannot_be_listed)
{
    fake_engine("e", "");
    assert_gives_up("error:/networks", "unknown");
    ok("test ! -e e/containers/ours");
}

E2E(docker_engine, a_hung_delete_is_given_up_on)
{
    fake_engine("e", "");
    assert_gives_up("hang:DELETE", "remaining");
}

E2E(docker_engine, a_removal_that_stays_in_progress_is_given_up_on)
{
    fake_engine("e", "");
    assert_has(assert_gives_up("in-progress", "remaining").err, "in progress");
}

E2E(docker_engine, a_removal_in_progress_is_waited_out)
{
    fake_engine("e", "");
    ok("echo in-progress > e/quirks");
    struct job *run = start(LEAVE_ONE);
    wait_until("test $(grep -c DELETE e/log) -gt 4");
    ok("rm e/containers/ours");
    job_exits(run, 0);
}

/* The harness's deadline of 30 seconds is the promise here. */
E2E(docker_engine, a_trickle_from_start_to_end_is_given_up_on)
{
    fake_engine("e", "");
    ok("echo trickle > e/quirks");
    assert_has(exits(123, RUN "true").err, "no reply in time");
}

E2E(docker_engine, a_slow_engine_is_waited_for_while_it_makes_progress)
{
    fake_engine("e", "");
    ok("echo laborious > e/quirks");
    set_deadline(120);
    ok(RUN "bash -c 'echo k=v | tee e/containers/c{1..200}'");
    cr_assert_str_eq(output("ls e/containers"), "");
    assert_json("r.json", ".release.verified");
}
