/* Secrets in what is stored or said outside a live run, and that masking changes nothing else. */
#include "tests/support/harness.h"
#include "tests/support/modes.h"

#define SECRET "Zq7x4Lm9Kd2Vb8Rt5Wn3"
#define RUN "custody run --receipt r.json "
#define NOT_STORED "! grep -r " SECRET " \"$CUSTODY_STATE_DIR\" r.json"

E2E(stored_secrets, a_sweep_runs_a_step_that_holds_a_secret_variables_value)
{
    setenv("S", SECRET, 1);
    exits(123, RUN "--redact-env S --cleanup \"set -x; echo $S >>log; test -e mended\" -- true");
    ok(NOT_STORED);
    struct outcome failed = exits(123, "custody sweep --json");
    assert_has(failed.err, "echo [redacted]");
    assert_lacks(text("%s%s", failed.out, failed.err), SECRET);
    ok("touch mended");
    assert_has(exits(123, "S=another-value custody sweep --force").err, "different here: S");
    assert_has(exits(123, "env -u S custody sweep --force").err, "not set here: S");
    ok("custody sweep");
    cr_assert_str_eq(read_file("log"), SECRET "\n" SECRET "\n" SECRET "\n");
    assert_journal_empty();
}

E2E(stored_secrets, a_step_that_only_names_its_secret_is_kept_whole)
{
    setenv("DEPLOY_API_TOKEN", SECRET, 1);
    exits(123, RUN "--cleanup 'test -e mended; echo --token \"$DEPLOY_API_TOKEN\" >log' -- true");
    ok(NOT_STORED " && touch mended && custody sweep");
    cr_assert_str_eq(read_file("log"), "--token " SECRET "\n");
}

E2E(stored_secrets, a_step_with_a_token_of_a_known_format_is_not_stored)
{
    exits(123, RUN "--cleanup 'false ghp_" SECRET "Hj6Fp1Yc0Ge4Us7A' -- true");
    ok(NOT_STORED);
}

E2E(stored_secrets, a_secret_in_a_path_does_not_stop_a_sweep)
{
    need_mode("cgroup");
    ok("mkdir postgres");
    struct job *job =
        start("DB=postgres TMPDIR=$PWD/postgres exec " RUN "--redact-env DB --tmpdir -- mark a");
    orphan_run(job, "a");
    cr_assert_str_neq(output("ls postgres"), "");
    ok("custody sweep");
    assert_dead("a");
    cr_assert_str_eq(output("ls postgres"), "");
}

E2E(stored_secrets, a_secret_in_the_engines_address_does_not_stop_a_sweep)
{
    require("docker info", "there is no engine");
    struct job *job = start("POSTGRES_PASSWORD=docker exec " RUN
                            "--redact-env POSTGRES_PASSWORD --docker -- mark a");
    orphan_run(job, "a");
    ok("custody sweep");
    assert_json("r.json", ".release.verified");
    ok("POSTGRES_PASSWORD=docker " RUN "--redact-env POSTGRES_PASSWORD --docker -- docker version");
}

E2E(stored_secrets, ps_and_a_sweep_mask_by_their_own_environment)
{
    struct job *job = start("exec " RUN "-- mark a sh -c 'sleep 100; :' " SECRET);
    orphan_run(job, "a");
    assert_has(output("custody ps"), SECRET);
    setenv("API_TOKEN", SECRET, 1);
    const char *said = output("custody ps; custody ps --json; custody sweep --json; cat r.json");
    assert_has(said, "[redacted]");
    assert_lacks(said, SECRET);
}

E2E(stored_secrets, an_outer_run_masks_the_receipt_of_an_inner_one)
{
    setenv("S", SECRET, 1);
    write_file("inner.sh", "custody run --receipt r.json --tail 1000 --cleanup false -- "
                           "sh -c 'echo \"said $0\" >&2' \"$S\"; grep -c \"$S\" r.json >before");
    exits(123, "custody run --redact-env S -- sh inner.sh");
    cr_assert_str_eq(read_file("before"), "1\n");
    assert_lacks(read_file("r.json"), SECRET);
    assert_json("r.json", ".stderr.tail == \"said [redacted]\\n\"");
}

E2E(stored_secrets, a_leaked_process_shows_no_secret_in_its_name_or_arguments)
{
    setenv("S", SECRET, 1);
    write_file("leak.sh", "cp /bin/sh \"$S\"\n"
                          "\"./$S\" -c ': >up; sleep 100; :' x --token Hj6Fp1Yc0Ge4Us7A &\n"
                          "until test -e up; do sleep 0.01; done");
    const char *said = ok(RUN "--redact-env S -- sh leak.sh").err;
    said = text("%s%s", said, read_file("r.json"));
    assert_has(said, "--token");
    assert_lacks(said, "Zq7x4Lm9");
    assert_lacks(said, "Hj6Fp1Yc");
}

E2E(stored_secrets, a_fault_in_a_batchs_line_is_masked_by_that_lines_secrets)
{
    setenv("S", SECRET, 1);
    write_file("t.jsonl",
               "{\"command\":\"true\",\"timeout\":\"" SECRET "\",\"redact_env\":[\"S\"]}\n");
    const char *said = exits(125, "custody batch --out out t.jsonl").err;
    assert_has(said, "[redacted]");
    assert_lacks(said, SECRET);
}
