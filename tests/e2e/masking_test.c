/* Secrets, in streams, tails, receipts and messages. */
#include <string.h>

#include "tests/support/harness.h"

#define SECRET "kq7Zp2-Xw9vLm4Rt8yBn3Hc6"
#define RUN "S=" SECRET " custody run --redact-env S --receipt r.json "

static void assert_no_piece(const char *haystack, const char *secret)
{
    for (size_t at = 0; at + 8 <= strlen(secret); at++)
        assert_lacks(haystack, text("%.8s", secret + at));
}

E2E(masking, both_streams_the_tail_and_argv)
{
    struct outcome run = ok(RUN "-- sh -c 'echo out $S; echo err $S >&2' " SECRET);
    cr_assert_str_eq(run.out, "out [redacted]\n");
    cr_assert_str_eq(run.err, "err [redacted]\n");
    assert_json("r.json", ".stderr.tail == \"err [redacted]\\n\" and .argv[3] == \"[redacted]\"");
}

E2E(masking, at_every_split)
{
    const char *pieces = "";
    const char *expected = "";
    for (int split = 1; SECRET[split]; split++) {
        pieces = text("%s '<%.*s' '%s>'", pieces, split, SECRET, &SECRET[split]);
        expected = text("%s<[redacted]>", expected);
    }
    cr_assert_str_eq(ok(RUN "-- dribble %s", pieces).out, expected);
}

E2E(masking, one_secret_is_a_prefix_of_another)
{
    setenv("LONGER", SECRET "-and-more", 1);
    cr_assert_str_eq(
        ok(RUN "--redact-env LONGER -- dribble " SECRET " -and -more ' ' " SECRET " .").out,
        "[redacted] [redacted].");
}

E2E(masking, the_tails_edge_falls_inside_it)
{
    for (int size = 10; size <= 26; size += 4) {
        ok(RUN "--tail %d -- sh -c 'echo padding padding padding $S. >&2'", size);
        assert_no_piece(read_file("r.json"), SECRET);
    }
}

E2E(masking, the_process_dies_in_the_middle_of_it)
{
    struct outcome run = exits(128 + SIGKILL, RUN
                               "-- sh -c 'printf %%.15s $S; printf %%.15s $S >&2; kill -KILL $$'");
    assert_no_piece(run.out, SECRET);
    assert_no_piece(run.err, SECRET);
    assert_no_piece(read_file("r.json"), SECRET);
}

E2E(masking, base64_at_each_alignment)
{
    static const char *const prefixes[] = {"user:", "user1:", "user12:"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        const char *encoded = output("echo %s" SECRET " | base64", prefixes[i]);
        const char *out = ok(RUN "-- echo %s", encoded).out;
        assert_has(out, "[redacted]");
        assert_no_piece(out, text("%.24s", encoded + 12));
    }
}

E2E(masking, a_tail_hides_one_that_broke_off_before_other_output)
{
    ok(RUN "-- sh -c 'printf %%.15s $S >&2; echo Killed >&2'");
    assert_json("r.json", ".stderr.tail == \"[redacted]Killed\\n\"");
}

E2E(masking, percent_encoded_and_json_escaped)
{
    setenv("ODD", "p/a@s\"s\\w+ord-81c3", 1);
    cr_assert_str_eq(ok(RUN "--redact-env ODD -- jq -nr '$ENV.ODD | @uri, tojson'").out,
                     "[redacted]\n\"[redacted]\"\n");
}

E2E(masking, a_file_of_many_lines)
{
    write_file("key",
               "{\n  \"private_key\": \"MIIEvQ8w1bd73kfa\",\n  \"id\": \"c81e728d9d4c\"\n}\n");
    const char *out =
        ok("custody run --redact-file key -- sh -c 'cat key; sed \"s/$/\\r/\" key; echo {}'").out;
    assert_lacks(out, "MIIEvQ8w");
    assert_lacks(out, "c81e728d");
    assert_has(out, "\n{}\n");
}

E2E(masking, an_unset_or_empty_secret_is_skipped)
{
    cr_assert_str_eq(output("touch empty; EMPTY= custody run --redact-env EMPTY --redact-env UNSET"
                            " --redact-file empty -- echo plain"),
                     "plain");
}

E2E(masking, a_prompt_is_not_held_back)
{
    struct job *job = start(RUN "-- sh -c 'printf \"Name: \"; read name; echo kq7; read name'");
    wait_until("grep -q 'Name: ' %s", job->out_path);
    job_write(job, "me\n");
    cr_assert_str_eq(job_first_line(job), "Name: kq7");
}

E2E(masking, a_message_of_custodys_own)
{
    assert_no_piece(exits(127, RUN "-- ./" SECRET).err, SECRET);
    assert_no_piece(read_file("r.json"), SECRET);
}

E2E(masking, a_tail_is_also_masked_by_shape)
{
    write_file("log", "Authorization: Bearer 0a1b2c3d4e5f\n"
                      "fetching http://me:6f7e8d9c0b@127.0.0.1/x\n"
                      "{\"api_token\": \"a9b8c7d6e5\"}\n");
    cr_assert_str_eq(ok("custody run --receipt r.json -- sh -c 'cat log >&2'").err,
                     read_file("log"));
    exits(1, "grep -E '0a1b2c3d4e5f|6f7e8d9c0b|a9b8c7d6e5' r.json");
    assert_has(read_file("r.json"), "fetching");
}

E2E(masking, a_token_printed_before_the_handshake_revealed_it)
{
    write_file("helper.sh", "echo starting with " SECRET " >&2\n"
                            "echo '{\"control_token\": \"" SECRET "\"}'; echo then " SECRET " >&2");
    struct job *job = start("exec custody helper --receipt r.json -- sh helper.sh");
    struct outcome run = job_exits(job, 1);
    assert_has(run.out, SECRET);
    assert_has(run.err, "starting with [redacted]");
    assert_no_piece(run.err, SECRET);
    assert_no_piece(read_file("r.json"), SECRET);
    assert_json("r.json", ".handshake.fields.control_token == \"[redacted]\"");
}

E2E(masking, secret_key_names_another_key)
{
    write_file("line", "{\"pin\": \"" SECRET "\", \"url\": \"http://127.0.0.1/" SECRET "\"}\n");
    ok("custody helper --secret-key pin --receipt r.json --exec true -- cat line -");
    assert_json("r.json", ".handshake.fields == "
                          "{pin: \"[redacted]\", url: \"http://127.0.0.1/[redacted]\"}");
}

E2E(masking, a_secret_in_a_refused_handshake)
{
    write_file("line", "{\"token\": \"" SECRET "\", oops}\n");
    assert_no_piece(exits(122, "custody helper --receipt r.json -- cat line").err, SECRET);
    assert_no_piece(read_file("r.json"), SECRET);
}

E2E(masking, a_handshake_that_is_not_json_still_reveals_its_secrets)
{
    static const char *const lines[] = {
        "{\"pin\": \"" SECRET "\",}",
        "{\"pin\": \"" SECRET "\", \"pin\": 1}",
        "{'port': 1, 'pin': '" SECRET "'}",
        ("it's up: {\"token\":\"" SECRET),
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        write_file("line", text("%s\n", lines[i]));
        struct outcome run = exits(122, "S=" SECRET " custody helper --secret-key pin --receipt "
                                        "r.json -- sh -c 'echo using $S >&2; cat line'");
        assert_no_piece(run.err, SECRET);
        assert_no_piece(read_file("r.json"), SECRET);
    }
}

E2E(masking, an_argument_that_the_handshake_reveals_is_hidden_from_ps_and_sweep)
{
    write_file("helper.sh", "echo \"{\\\"token\\\": \\\"$1\\\"}\"; exec mark a sleep 600");
    struct job *job = start("exec custody helper --receipt r.json -- sh helper.sh " SECRET);
    job_first_line(job);
    assert_no_piece(output("custody ps"), SECRET);
    orphan_run(job, "a");
    sh("custody sweep");
    assert_json("r.json", ".argv[2] == \"[redacted]\"");
}
