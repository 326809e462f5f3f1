/* A helper's first line: what is accepted, and how each failure is told apart. */
#include "tests/support/harness.h"

#define HELPER "custody helper --receipt r.json --grace 2s "
#define AGENTENV_URLS "\"base_url\": \"http://127.0.0.1:1\", \"mcp_url\": \"https://127.0.0.1:1/m\""

/* The helper prints the file `said` and holds. Returns what custody printed. */
static const char *accepted(const char *options)
{
    struct job *job = start("exec " HELPER "%s -- cat said -", options);
    job_first_line(job);
    job_close_input(job);
    struct outcome run = job_exits(job, 0);
    cr_assert_str_empty(run.err);
    assert_json("r.json", ".handshake.status == \"ok\"");
    return run.out;
}

/* Returns what custody said about it. */
static const char *fails(const char *status, const char *options, const char *script)
{
    write_file("helper.sh", text("echo words on stderr >&2; %s", script));
    struct outcome run = exits(122, HELPER "%s -- mark a sh helper.sh", options);
    assert_dead("a");
    cr_assert_str_empty(run.out);
    assert_has(run.err, "words on stderr");
    assert_json("r.json", ".handshake.status == \"%s\" and .release.verified", status);
    assert_json("r.json", ".stderr.tail | contains(\"words on stderr\")");
    return run.err;
}

static const char *refused(const char *options, const char *said)
{
    write_file("said", said);
    return fails("invalid", options, "exec cat said -");
}

/* A valid handshake of exactly `length` bytes. */
static const char *padded(int length)
{
    return text("{\"p\":\"%0*d\"}", length - 8, 0);
}

E2E(handshake, it_is_printed_as_the_only_line)
{
    write_file("said", "{\"port\":8080,\"name\":\"caf\xc3\xa9\"}\nlater\n{\"port\":1}\n");
    cr_assert_str_eq(accepted(""), "{\"port\":8080,\"name\":\"caf\xc3\xa9\"}\n");
    assert_json("r.json", ".handshake.fields == {port: 8080, name: \"caf\\u00e9\"}");
}

E2E(handshake, split_inside_a_character_and_inside_its_crlf)
{
    ok(HELPER "--exec true -- sh -c 'dribble \"$@\"; cat' sh "
              "'{\"a\":\"' $'\\xe2' $'\\x82' $'\\xac\"}\\r' $'\\n'");
    assert_json("r.json", ".handshake.fields.a == \"\\u20ac\"");
}

E2E(handshake, a_last_line_needs_no_line_end)
{
    ok(HELPER "--exec true -- sh -c 'printf {}; exec cat >/dev/null'");
    assert_json("r.json", ".handshake.status == \"ok\"");
}

E2E(handshake, the_limit_does_not_count_the_line_end)
{
    write_file("said", text("%s\r\n", padded(65536)));
    cr_assert_str_eq(accepted(""), text("%s\n", padded(65536)));
    write_file("said", text("%s\n", padded(65537)));
    fails("too_long", "", "exec cat said -");
}

E2E(handshake, an_endless_line)
{
    fails("too_long", "", "exec cat /dev/zero");
    assert_json("r.json", ".ended_by == \"handshake\"");
}

E2E(handshake, a_missing_program)
{
    assert_has(exits(127, HELPER "-- no-such-helper").err, "no-such-helper");
    assert_json("r.json", ".ended_by == \"start_failed\" and .handshake.status == \"none\"");
}

E2E(handshake, an_exit_before_any_line)
{
    assert_has(fails("none", "", "exit 37"), "37");
    fails("none", "", "exit 0");
}

E2E(handshake, an_exit_while_a_daemon_holds_stdout)
{
    fails("none", "", "setsid mark b & await b");
}

E2E(handshake, silence)
{
    fails("timeout", "--handshake-timeout 1s", "exec sleep 60");
}

E2E(handshake, a_trickle_does_not_extend_the_timeout)
{
    fails("timeout", "--handshake-timeout 1s",
          "for i in $(seq 600); do printf ' '; sleep 0.1; done");
}

E2E(handshake, the_timeout_ends_with_the_handshake)
{
    ok(HELPER "--handshake-timeout 1s --exec 'sleep 1.2' -- fake-helper --say {}");
}

E2E(handshake, an_error_line)
{
    assert_has(fails("error", "", "echo '{\"error\": \"no such image\"}'"), "no such image");
    assert_json("r.json", ".handshake.error | contains(\"no such image\")");
}

E2E(handshake, bad_utf8)
{
    assert_has(refused("", "{\"a\": \"\xff\"}\n"), "UTF-8");
}

E2E(handshake, anything_but_one_strict_object)
{
    static const char *const lines[] = {
        "",
        "[]",
        "42",
        "{",
        "{} {}",
        "{\"a\":1,}",
        "{\"a\":1,\"\\u0061\":2}",
        "{\"a\":01}",
        "\xef\xbb\xbf{}",
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        refused("", text("%s\n", lines[i]));
}

E2E(handshake, nesting_is_bounded)
{
    ok("jq -nc 'reduce range(31) as $_ ({}; {a: .})' >said");
    accepted("");
    refused("", ok("jq -c '{a: .}' said").out);
}

E2E(handshake, a_refused_line_cannot_act_on_the_terminal)
{
    assert_lacks(fails("invalid", "", "printf '\\033[2J' >&2; printf '\\033]0;x\\007\\n'; cat"),
                 "\033");
}

E2E(handshake, require_names_the_missing_key)
{
    assert_has(refused("--require host --require port", "{\"host\": \"h\"}\n"), "port");
    accepted("--require host");
}

E2E(handshake, noise_fails_and_is_shown_masked_unless_skipped)
{
    setenv("S", "sk-41d8cd98f00b", 1);
    const char *message = refused("--redact-env S", "Welcome, sk-41d8cd98f00b\n"
                                                    "{\"level\":\"info\"}\n"
                                                    "\xff\n"
                                                    "{\"port\":1}\n");
    assert_has(message, "Welcome, [redacted]");
    assert_has(message, "--skip-noise");
    cr_assert_str_eq(accepted("--skip-noise --require port"), "{\"port\":1}\n");
}

E2E(handshake, an_overlong_line_is_noise_too)
{
    write_file("said", text("%s\n{\"port\":1}\n", padded(70000)));
    cr_assert_str_eq(accepted("--skip-noise"), "{\"port\":1}\n");
}

E2E(handshake, keys_that_are_masked_alike_stay_apart)
{
    write_file("said", "{\"token\": [\"hunter22\", \"opensesame\"], \"by\": {\"hunter22\": 1,"
                       " \"opensesame\": 2, \"a\": 3, \"a\\u0000\": 4}}\n");
    accepted("");
    assert_json("r.json", ".handshake.fields.by == {\"[redacted]\": 1, \"[redacted] 2\": 2,"
                          " a: 3, \"a\\u0000\": 4}");
}

E2E(handshake, noise_is_bounded)
{
    exits(122, HELPER "--skip-noise -- yes");
    exits(122, HELPER "--skip-noise -- cat /dev/zero");
}

E2E(handshake, an_error_line_is_not_noise)
{
    fails("error", "--skip-noise --require port", "echo banner; echo '{\"error\": \"no\"}'");
}

E2E(handshake, on_another_descriptor)
{
    ok(HELPER "--handshake-fd 3 --exec true -- sh -c 'seq 100000; echo {\\\"fd\\\":3} >&3; cat'");
    assert_json("r.json", ".handshake.fields.fd == 3");
}

E2E(handshake, a_long_log_keeps_its_end)
{
    const char *message =
        exits(122, HELPER "-- sh -c '{ echo first; seq 20000; echo last; } >&2' sh").err;
    assert_has(message, "20000\nlast");
    assert_lacks(message, "first\n");
}

E2E(handshake, the_agentenv_profile_accepts_its_four_keys)
{
    without_engine();
    write_file("said", "{" AGENTENV_URLS ", \"control_token\": null, \"sandbox_id\": \"s1\"}\n");
    accepted("--profile agentenv");
    write_file("said",
               "{" AGENTENV_URLS ", \"control_token\": \"t0ken\", \"sandbox_id\": \"s1\"}\n");
    accepted("--profile agentenv");
}

E2E(handshake, the_agentenv_profile_refuses_all_else)
{
    without_engine();
    write_file("good", "{" AGENTENV_URLS ", \"control_token\": null, \"sandbox_id\": \"s1\"}");
    static const char *const changes[] = {
        "del(.mcp_url)",           "del(.control_token)",   ".extra = 1",
        ".base_url = \"ftp://h\"", ".control_token = \"\"", ".sandbox_id = \"\"",
        ".sandbox_id = 7",         ".error = \"both\"",
    };
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        ok("jq -c '%s' good >said", changes[i]);
        /* It may have created something that it never named, so nothing can be verified. */
        exits(123, HELPER "--profile agentenv -- cat said -");
        assert_json("r.json", ".handshake.status == \"invalid\"");
    }
}
