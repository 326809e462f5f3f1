/* Secrets that nobody named, and mistakes in naming them. */
#include <string.h>

#include "tests/support/harness.h"

#define SECRET "kq7Zp2Xw9vLm4Rt8yBn3Hc6"
#define RUN "custody run --receipt r.json "

E2E(auto_masking, a_variable_is_masked_in_the_tail_and_passes_through)
{
    struct outcome run = ok("GITHUB_TOKEN=" SECRET " " RUN "--env DB_PASSWORD=open-sesame -- sh -c "
                            "'echo $GITHUB_TOKEN $DB_PASSWORD >&2'");
    cr_assert_str_eq(run.err, SECRET " open-sesame\n");
    assert_json("r.json", ".stderr.tail == \"[redacted] [redacted]\\n\"");
}

E2E(auto_masking, on_request_streams_are_masked_but_for_exempt_and_plain_values)
{
    cr_assert_str_eq(output("A_TOKEN=" SECRET " B_TOKEN=let-this-pass C_TOKEN=/srv/app/token "
                            "SORT_KEY=created_at " RUN "--redact-auto --no-redact B_TOKEN -- sh -c "
                            "'echo $A_TOKEN $B_TOKEN $C_TOKEN $SORT_KEY'"),
                     "[redacted] let-this-pass /srv/app/token created_at");
}

E2E(auto_masking, an_argument_is_masked_wherever_it_turns_up)
{
    ok(RUN "-- sh -c 'echo got $2 >&2; cat $CUSTODY_STATE_DIR/*/* >journal; custody ps >ps' sh "
           "--token " SECRET " --api-key=open-sesame");
    assert_has(read_file("r.json"), "got [redacted]");
    exits(1, "grep -E '" SECRET "|open-sesame' r.json journal ps");
}

E2E(auto_masking, a_usage_error_does_not_quote_one)
{
    assert_lacks(exits(125, "MY_TOKEN=" SECRET " custody run --timeout " SECRET " -- true").err,
                 SECRET);
    assert_lacks(exits(125, "MY_TOKEN=" SECRET " custody " SECRET).err, SECRET);
}

E2E(auto_masking, exec_is_masked_once_it_is_handed_a_secret)
{
    static const char *const keys[] = {"api_key", "authorization", "credential"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        write_file("line", text("{\"%s\": \"" SECRET "\", \"max_tokens\": 4096}\n", keys[i]));
        struct outcome run = ok("custody helper --receipt r.json --exec 'set -x; echo "
                                "$CUSTODY_HANDSHAKE' -- cat line -");
        assert_has(run.out, "4096");
        assert_lacks(text("%s%s%s", run.out, run.err, read_file("r.json")), SECRET);
    }
    assert_has(output("custody helper --no-redact credential --exec 'echo $CUSTODY_HANDSHAKE' -- "
                      "cat line -"),
               SECRET);
}

E2E(auto_masking, each_secret_of_a_credentials_file)
{
    write_file("env", "DEBUG=true\nPORT=8080\nexport DB_PASS='hunter2'\nOTHER=" SECRET " # ours\n");
    write_file("key", "{\"type\": \"service_account\", \"client_secret\": \"open-sesame\"}\n");
    struct outcome run = ok(RUN "--redact-file env --redact-file key -- echo true 8080 "
                                "service_account, hunter2, open-sesame, " SECRET);
    cr_assert_str_eq(run.out, "true 8080 service_account, [redacted], [redacted], [redacted]\n");
    cr_assert_str_empty(run.err);
}

E2E(auto_masking, a_typo_is_reported_and_a_glob_works)
{
    struct outcome run =
        ok("API_TOKEN=" SECRET " " RUN "--redact-env API_TOKN -- printenv API_TOKEN");
    cr_assert_str_eq(run.out, "[redacted]\n");
    cr_assert_str_eq(run.err, "custody: --redact-env API_TOKN: no such variable is set\n");
    cr_assert_str_eq(output("MY_PIN=" SECRET " " RUN "--redact-env '*_PIN' -- printenv MY_PIN"),
                     "[redacted]");
}

E2E(auto_masking, what_is_no_name_is_not_echoed)
{
    assert_lacks(exits(125, RUN "--redact-env ONE,TWO -- true").err, "ONE");
    assert_lacks(exits(125, "S=" SECRET " " RUN "--redact-env " SECRET " -- true").err, SECRET);
    assert_lacks(ok(RUN "--redact-env " SECRET " -- true").err, SECRET);
}

E2E(auto_masking, an_empty_file_and_a_short_line_are_reported)
{
    write_file("list", SECRET "\nabc\n");
    assert_has(ok(RUN "--redact-file list -- true").err, "line 2 is too short");
    assert_has(ok(RUN "--redact-file /dev/null -- true").err, "it is empty");
}

E2E(auto_masking, exec_masks_what_its_hold_guessed)
{
    struct job *hold =
        start("exec custody sandbox local --hold --redact-auto --env MY_TOKEN=" SECRET);
    write_file("line", job_first_line(hold));
    cr_assert_str_eq(output("custody exec $(jq -r .run line) -- echo " SECRET), "[redacted]");
}
