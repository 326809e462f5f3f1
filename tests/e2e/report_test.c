/* custody report, on the folders of real batches. check-report holds each form to Python's. */
#include "tests/support/harness.h"

#define BATCH "custody batch --quiet --out "
#define FOUR_TRIALS "printf 'true %%s\\n' a b c d >t; "

/* Leaves the JSON in `report`, and returns the text. */
static const char *report(const char *paths)
{
    return ok("custody report --json %s >report && custody report %s", paths, paths).out;
}

/* What can be measured depends on the machine, so those notes are passed over. */
static void assert_notes(bool is_complete, const char *kinds)
{
    assert_json("report",
                ".complete == %s and "
                "(.notes | map(.kind) - [\"unmeasured\", \"methods\", \"lower_bound\"] | "
                "join(\" \")) == \"%s\"",
                is_complete ? "true" : "false", kinds);
}

/* Makes the folder `to`, with one of its files put through a jq filter. */
static void alter(const char *from, const char *to, const char *file, const char *filter)
{
    ok("cp -r %s %s && jq -c '%s' %s/%s >%s/%s", from, to, filter, from, file, to, file);
}

E2E(report, counts_outcomes_and_says_who_leaked_what)
{
    write_file("t.jsonl",
               "{\"id\": \"good\", \"command\": \"true\"}\n"
               "{\"id\": \"bad\", \"command\": \"echo oops >&2; exit 3\"}\n"
               "{\"id\": \"slow\", \"command\": [\"sleep\", \"30\"], \"timeout\": 0.02}\n"
               "{\"id\": \"leaky\", \"command\": \"mark $CUSTODY_RUN & "
               "await $CUSTODY_RUN\"}\n");
    exits(1, BATCH "o --repeat 2 t.jsonl");
    const char *table = report("o");
    assert_has(table, "8 results of 4 trials: 4 passed, 2 failed, 2 timeout, 0 limit, "
                      "0 unverified, 2 leaked\n");
    assert_has(table, "  bad: exit 3\n    stderr: oops\n  slow: timed out\n");
    assert_has(table, "  leaky: 2 of 2 results left process: 2 (mark)\n");
    assert_has(table, "interquartile range");
    assert_json("report", ".report_version == 1 and (.trials | map(.wall_ms.n)) == [2, 0, 0, 2]");
    assert_json("report", ".trials[3].leaks == [{kind: \"process\", count: 2, names: [\"mark\"]}]");
    assert_notes(true, "");
    ok("check-report o");

    alter("o", "limited", "results.jsonl", ".outcome = \"limit\" | .limit = \"memory\"");
    assert_has(report("limited"), "good: hit the memory limit");
}

E2E(report, statistics_agree_with_python_for_few_ids_and_for_many)
{
    ok("check-report --invent few 12 && check-report --invent many 520");
    assert_has(ok("custody report --html many").out, "The 10 highest");
    assert_has(report("few"), "cpu_ms was not measured in ");
}

E2E(report, figures_are_given_in_units_and_nonsense_is_left_out)
{
    ok("echo true >t; " BATCH "o t");
    alter("o", "p", "results.jsonl",
          ".usage = {wall_ms: 999.7, cpu_ms: 12.34, peak_memory_bytes: 1572864}");
    const char *table = report("p");
    assert_has(table, "1     1.00 s          -     1.00 s     1.00 s  ");
    assert_has(table, "12.3 ms");
    assert_has(table, "1.50 MiB");
    alter("o", "q", "results.jsonl",
          ".usage = {wall_ms: -1, cpu_ms: \"1\", peak_memory_bytes: 1e99}");
    report("q");
    assert_json("report", ".trials[0] | .wall_ms.n + .cpu_ms.n + .peak_memory_bytes.n == 0");
}

E2E(report, ids_and_tails_stay_text_in_every_form)
{
    write_file("make.py",
               "import json\n"
               "tail = r\"printf '</pre><script>]]>&\\033[2J\\0\\377\\357\\277\\277\\r\\n' >&2\"\n"
               "for n, id in enumerate(['=1+1', '+1', '-1', '@A1', '\\t=1', ' =1', '\\r=1',\n"
               "        '\\n=1', '\\uff1d1', 'a,\"b\"\\r\\nc', '\\x1b]0;x\\x07\\x9b\\u202e',\n"
               "        '\\uffff\\U0001f600', '<script>&amp;]]>', '\\' onclick=\\'x',\n"
               "        '\" onclick=\"x', '%s%n', 'a|b\\\\|c\\\\', '`x` *y* _z_ ~~s~~',\n"
               "        '![a](http://b.c)', '[a]: b', 'www.a.com https://a.com', '1. # x']):\n"
               "    print(json.dumps({'id': id, 'command': f'{tail}; mkdir {n}'}))\n");
    exits(1, "python3 make.py >t.jsonl; " BATCH "'<i>\033' --repeat 2 t.jsonl");
    ok("check-report '<i>\033'");
}

E2E(report, shards_merge_in_order_and_missing_ones_are_named)
{
    ok(FOUR_TRIALS "for i in 0 1 2 3 4; do " BATCH "s$i --shard $i/5 t || exit; done");
    report("s4 s0 s2 s1 s3/results.jsonl");
    assert_notes(true, "");
    assert_json("report", ".trials | map(.id) == %s",
                output("cat s[1-4]/results.jsonl | jq -sc 'map(.id)'"));
    assert_has(report("s2 s0"), "of the 5 shards of t, these are missing: 1, 3 to 4\n");
    assert_notes(false, "missing_shards");
    assert_has(ok("custody report --csv s2").err, "missing");
    assert_has(ok("custody report --junit s2").out, "missing");
    assert_has(ok("custody report --html s2").out, "missing");

    ok(BATCH "again --shard 1/5 t");
    report("s? again");
    assert_notes(true, "repeated_shard batches");
}

E2E(report, a_copy_is_not_counted_twice)
{
    ok(FOUR_TRIALS BATCH "o t && cp -r o copy && cp -r o early && sed -i 2,4d early/results.jsonl");
    report("early o o copy/results.jsonl");
    assert_json("report", ".totals.results == 4 and (.sources | map(.duplicates)) == [0, 1, 4, 4]");
    assert_notes(true, "duplicates duplicates duplicates");
    ok("cat o/results.jsonl o/results.jsonl >joined");
    report("joined");
    assert_json("report", ".totals.results == 4");
    assert_notes(false, "no_plan duplicates");
}

E2E(report, an_id_with_another_command_is_a_variant)
{
    write_file("t.jsonl", "{\"id\": \"x\", \"command\": \"true\"}\n");
    ok(BATCH "a t.jsonl && sed -i s/true/:/ t.jsonl && " BATCH "c t.jsonl");
    assert_has(report("a c"), "x (variant 2) in c");
    assert_json("report", ".trials | map([.variant, .results]) == [[1, 1], [2, 1]]");
    assert_notes(true, "variants");
    ok("check-report a c");
}

static void assert_rows(const char *paths, const char *results)
{
    report(paths);
    assert_json("report", ".trials | map(.results) == %s", results);
}

E2E(report, different_batches_are_never_pooled)
{
    write_file("t.jsonl", "{\"id\": \"x\", \"command\": \"true\"}\n");
    ok(BATCH "old --repeat 2 t.jsonl && " BATCH "new --repeat 3 t.jsonl");
    const char *table = report("old new");
    assert_has(table, "  x (old)\n");
    assert_has(table, "  x (new)\n");
    assert_notes(true, "batches");
    assert_json("report", ".trials | map([.source, .results]) == [[\"old\", 2], [\"new\", 3]]");
    ok("cat old/results.jsonl new/results.jsonl >joined");
    assert_rows("joined", "[2, 3]");

    /* Earlier versions do not name the batch in a result. */
    ok("for b in old new joined; do jq -c 'del(.batch)' $(find $b -name 'res*' -o -name joined) "
       ">$b.bare; done; head -n 1 new.bare >early.bare");
    assert_rows("old.bare new.bare", "[2, 3]");
    assert_rows("joined.bare", "[2, 3]");
    assert_rows("early.bare new.bare", "[3]");
    assert_rows("early.bare new", "[3]");
    ok("cp old.bare old/results.jsonl && " BATCH "old --resume --repeat 4 t.jsonl");
    ok("cp old/results.jsonl resumed");
    assert_rows("old new", "[4, 3]");
    assert_rows("resumed", "[4]");
}

E2E(report, a_trial_without_an_id_shows_its_command)
{
    write_file("t.jsonl", "{\"command\": \"true first\"}\n"
                          "{\"command\": [\"true\", \"two words\"]}\n"
                          "{\"id\": \"3\", \"command\": \"true third\"}\n");
    ok(BATCH "o t.jsonl");
    assert_has(report("o"), "  2: true 'two words'\n        1       1");
    assert_has(report("o"), "  3\n");
    assert_json("report", ".trials[0] | .id == \"1\" and .command == \"true first\"");
    alter("o", "earlier", "results.jsonl", "del(.named, .params, .metrics, .batch)");
    ok("for form in '' --csv --junit --markdown --html; do "
       "custody report $form earlier | grep -q 'true first' || exit; done");
}

/* Makes the folder `to` with a result for each of the wall times, given by id in JSON. */
static void time_trials(const char *to, const char *times)
{
    ok("echo true >t; " BATCH "%s.real t", to);
    alter(text("%s.real", to), to, "results.jsonl",
          text(". as $real | %s | to_entries[] | .key as $id | .value | to_entries[] as $each | "
               "$real + {id: $id, named: true, run: \"\\($id) \\($each.key)\", "
               "repeat: ($each.key + 1)} | .usage.wall_ms = $each.value",
               times));
}

E2E(report, trials_are_ranked_against_the_fastest)
{
    time_trials("o", "{slow: [50], none: [null], fast: [10, 20, 90], twin: [20]}");
    assert_has(report("o"), "        1    20.0 ms      1.00x  fast\n"
                            "        1    20.0 ms      1.00x  twin\n"
                            "        3    50.0 ms      2.50x  slow\n\n");
    assert_json("report", ".trials | map([.rank, .relative]) == "
                          "[[3, 2.5], [null, null], [1, 1], [1, 1]]");
    assert_has(ok("custody report --markdown o").out,
               "| 3 | slow | 1 of 1 | 50.0 ms | - | 2.50x |");
    assert_has(ok("custody report --junit o").out, "rank: 3 of 3");
}

E2E(report, only_values_far_from_the_rest_are_outliers)
{
    time_trials("o", "{spike: [100, 101, 99, 102, 500], dip: [100, 101, 99, 102, 5], "
                     "steady: [100, 100, 100, 100, 110], brief: [1, 1, 1, 1, 2], "
                     "wide: [10, 50, 100, 150, 300], few: [100, 100, 900]}");
    const char *said = "wall_ms in 1 of 5 results (as high as 500 ms, median 101 ms)";
    assert_has(report("o"), said);
    assert_json("report", ".trials | map(.wall_ms.outliers) == [1, 1, 0, 0, 0, 0]");
    assert_has(ok("custody report --markdown o").out, said);
    assert_has(ok("custody report --junit o").out, said);
}

E2E(report, parameters_and_metrics_are_in_every_form)
{
    ok("echo true >t; " BATCH "o t");
    alter("o", "p", "results.jsonl",
          ".params = {level: \"-5\", file: \"=a|b\"} | .metrics = {size: 1234567, gain: -1}");
    assert_has(report("p"), "Metric gain\n"
                            "        n       median          IQR          min          max  id\n"
                            "        1           -1            -           -1           -1  1");
    assert_json("report", ".trials[0] | .params.level == \"-5\" and .metrics.gain.median == -1");
    assert_has(ok("custody report --csv p").out, ",-5,\"'=a|b\",1,1234567,");
    assert_has(ok("custody report --junit p").out, "params: level=-5, file==a|b\n");
    assert_has(ok("custody report --markdown p").out, "| 1234567 | -1 |\n");
    ok("check-report p");

    alter("o", "many", "results.jsonl",
          ".metrics = ([range(1002) | {key: tostring, value: 1}] | from_entries)");
    assert_has(report("many"), "leaves out 2 values");
    assert_has(ok("custody report --markdown many").out, "988 more metrics are not shown");
}

E2E(report, a_lower_bound_is_shown_as_one)
{
    ok("echo true >t; " BATCH "o t");
    const char *measured = ".usage.peak_memory_bytes = 2097152 | .usage.measured_by.peak_memory";
    alter("o", "floor", "results.jsonl", text("%s = \"largest_process\"", measured));
    alter("o", "exact", "results.jsonl", text("%s = \"cgroup_v2\"", measured));
    assert_has(report("floor"), "        1  ≥2.00 MiB          -  ≥2.00 MiB");
    assert_json("report", ".trials[0].peak_memory_bytes.lower_bound");
    assert_has(ok("custody report --markdown floor").out, "| ≥2.00 MiB |");
    cr_assert_null(strstr(report("exact"), "≥"));
}

E2E(report, a_failure_shows_the_end_of_both_streams)
{
    ok("echo 'seq 400000; echo why-$((1+1)); echo because-$((1+2)) >&2; false' >t");
    exits(1, BATCH "o t");
    ok("for form in junit markdown html; do custody report --$form o >page && "
       "grep -q why-2 page && grep -q because-3 page || exit; done");
    const char *last_lines = "    stdout: 399999\n    stdout: 400000\n    stdout: why-2\n"
                             "    stderr: because-3\n";
    assert_has(report("o"), text("exit 1\n%s", last_lines));
    assert_has(ok("echo true >t && " BATCH "passed t && custody compare passed o").out, last_lines);
}

E2E(report, markdown_fits_a_job_summary)
{
    ok("echo 'seq 9999 >&2; false' >t; ! " BATCH "o t");
    alter("o", "many", "results.jsonl",
          "range(600) as $n | .run = \"\\($n)\" | .id = \"\\($n)\" + \"<\" * 1000");
    assert_has(ok("custody report --markdown many | tee page").out, "more trials are not shown");
    ok("test $(wc -c <page) -lt 1048576");
}

E2E(report, a_running_batch_is_told_from_an_unfinished_one)
{
    write_file("t", "true\nmark a\n");
    struct job *job = start("exec " BATCH "o t");
    wait_alive("a");
    wait_until("test -s o/results.jsonl");
    assert_has(report("o"), "o is still running: 1 of 2 results");
    assert_notes(false, "running");
    job_signal(job, SIGTERM);
    job_exits(job, 128 + SIGTERM);
    assert_has(report("o"), "o is unfinished: 1 of 2 results");
    assert_notes(false, "unfinished");

    ok(": >o/results.jsonl; for form in csv junit html; do custody report --$form o || exit; done");
    assert_has(report("o"), "0 results of 0 trials");
}

E2E(report, damaged_lines_are_counted_and_left_out)
{
    ok(FOUR_TRIALS BATCH "o t");
    ok("sed -i '2s/^/x/' o/results.jsonl && truncate -s -9 o/results.jsonl");
    assert_has(report("o"), "o has 2 damaged lines");
    assert_json("report", ".totals.results == 2");
    assert_notes(false, "unfinished damaged");
    ok(BATCH "o --resume t");
    report("o");
    assert_notes(true, "damaged");
}

E2E(report, unverified_and_tainted_results_are_said_and_give_no_figures)
{
    write_file("t.jsonl", "{\"id\": \"dirty\", \"command\": \"true\", \"cleanup\": \"false\"}\n"
                          "{\"id\": \"later\", \"command\": \"true\"}\n");
    exits(123, BATCH "o --keep-going t.jsonl");
    assert_has(report("o"), "dirty: not verified: ");
    assert_notes(true, "unverified tainted");
    assert_json("report", ".trials[1] | .passed == 1 and .tainted == 1 and .wall_ms.n == 0");
    ok("check-report o");
}

E2E(report, a_retry_shows_as_flaky_and_keeps_its_leak)
{
    write_file("t", "if ! test -e a; then mark a & await a; exit 1; fi\n");
    ok(BATCH "o --retries 1 t");
    assert_has(report("o"), "0 of 1 result, 1 retried attempt left process: 1");
    assert_notes(true, "flaky retries");
    report("o o");
    assert_json("report", ".totals | [.passed, .failed, .flaky, .retries] == [1, 0, 1, 1]");
    assert_has(exits(125, "custody report o/*.jsonl").err, "attempts.jsonl holds retried");
}

E2E(report, differing_machines_settings_and_methods_are_said)
{
    ok("echo true >t; " BATCH "a t && " BATCH "b t && " BATCH "two --jobs 2 t");
    alter("b", "other", "machine.json", ".kernel = \"0.1\"");
    assert_has(report("a other"), "0.1 in other");
    alter("b", "moved", "results.jsonl", ".host = \"elsewhere\"");
    assert_has(report("moved"), "moved has results from elsewhere");
    assert_has(report("a two"), "the batches differ in jobs: 1 in a, 2 in two");
    alter("a", "c", "results.jsonl", ".usage.measured_by.cpu = \"cgroup\"");
    alter("b", "d", "results.jsonl", ".usage.measured_by.cpu = \"rusage\"");
    assert_has(report("c d"), "cpu_ms was measured in different ways: cgroup, rusage");
}

static void assert_refused(const char *arguments, const char *message)
{
    struct outcome run = exits(125, "custody report %s", arguments);
    cr_assert_str_empty(run.out);
    assert_has(run.err, message);
}

E2E(report, bad_input_is_refused_by_name)
{
    ok("echo true >t; " BATCH "o t && mkdir empty && mkfifo pipe");
    alter("o", "newer", "results.jsonl", ".result_version = 2");
    assert_refused("", "DIR");
    assert_refused("--csv --html o", "only one of");
    assert_refused("o nowhere", "nowhere: No such file");
    assert_refused("empty", "empty has no results.jsonl");
    assert_refused("t", "t holds no results");
    assert_refused("pipe", "pipe is not a file");
    assert_refused("newer", "newer/results.jsonl: line 1 was written by a newer custody");
    assert_refused("o >/dev/full", "No space left");
}
