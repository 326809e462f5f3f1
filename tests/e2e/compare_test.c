/* custody compare. Times are invented, so that no verdict depends on the machine's load. The
 * statistics themselves are tested in tests/statistics/. */
#include "tests/support/harness.h"

#define BATCH "custody batch --quiet --out "
#define GATE "custody compare old new --fail-on-regression "
#define STEADY "100, 101, 99, 100.5, 99.5"

/* Adds a result to the file for each value. The jq filter may alter it, and has the value in $v. */
static void invent(const char *file, const char *id, const char *values, const char *filter)
{
    ok("jq -nc --arg id '%s' '[%s] | to_entries[] | .value as $v | {id: $id, repeat: (.key + 1), "
       "outcome: \"passed\", digest: \"d\", usage: {wall_ms: $v}, result_version: 1} | %s' >>%s",
       id, values, filter, file);
}

/* Leaves the JSON in `comparison`, and returns the text. */
static const char *compare(const char *operands)
{
    return ok("custody compare --json %s >comparison && custody compare %s", operands, operands)
        .out;
}

static void assert_note(const char *kind)
{
    assert_json("comparison", "any(.notes[]; .kind == \"%s\")", kind);
}

E2E(compare, says_faster_slower_or_no_clear_difference)
{
    const char *const factors[][2] = {{"up", "1.2"}, {"down", "0.5"}, {"same", "1.001"}};
    for (int i = 0; i < 3; i++) {
        invent("old", factors[i][0], STEADY, ".");
        invent("new", factors[i][0], STEADY, text(".usage.wall_ms *= %s", factors[i][1]));
    }
    const char *table = compare("old new");
    assert_has(table, "1.200x  1.177 to 1.224         5/5  slower               up\n");
    assert_has(table, "3 trials compared: 1 slower, 1 faster, 1 with no clear difference\n");
    assert_json("comparison", ".gate == null and (.trials | map(.wall_ms.verdict)) == "
                              "[\"slower\", \"faster\", \"no clear difference\"]");
    assert_has(ok("custody compare old new --markdown").out, "| 5/5 | **slower** |\n");
    assert_has(ok("custody compare old new --html").out, "</html>");
}

E2E(compare, gate_fails_only_for_a_slowdown_that_is_clearly_past_it)
{
    invent("old", "a", STEADY, ".");
    invent("new", "a", STEADY, ".usage.wall_ms *= 1.2");
    assert_has(exits(1, GATE "15%%").out, "Gate failed: 1 trial clearly more than 15% slower: a\n");
    assert_has(exits(1, GATE "0 --json >comparison").err, "Gate failed");
    assert_json("comparison", ".gate.state == \"failed\" and .gate.regressions == [\"a\"]");
    assert_has(ok(GATE "19.5").out, "Gate passed: no new failure, and no slowdown clearly past "
                                    "19.5%. More repeats would tell if 1 trial is past it: a\n");
    assert_has(ok(GATE "25").out,
               "Gate passed: no new failure, and no slowdown clearly past 25%\n");
    ok("custody compare new old --fail-on-regression=0");
}

E2E(compare, one_stalled_run_does_not_hide_a_slowdown)
{
    invent("old", "a", "900, " STEADY, ".");
    invent("new", "a", "100, " STEADY, ".usage.wall_ms *= 1.2");
    exits(1, GATE "10");
}

E2E(compare, says_when_there_are_too_few_repeats_or_too_much_noise)
{
    invent("old", "few", STEADY, ".");
    invent("new", "few", "500, 501", ".");
    invent("old", "noisy", "100, 150, 70", ".");
    invent("new", "noisy", "200, 150, 90", ".");
    assert_has(compare("old new"), "5/2  too few repeats      few\n");
    assert_json("comparison", ".trials[0].wall_ms | .ratio > 4 and .low == null");
    assert_note("too_few_repeats");
    assert_note("imprecise");
    assert_has(ok(GATE "5").out, "Gate inconclusive");
    assert_has(ok(GATE "5 --markdown").err,
               "too few repeats to tell whether 1 of 2 trials got slower");
}

E2E(compare, metrics_may_be_constant_zero_negative_or_huge_and_never_fail_the_gate)
{
    invent("old", "a", STEADY,
           ".metrics = {size: 7000, same: 0.1, zero: 0, loss: -$v, huge: (-1e306 * $v), gone: 1}");
    invent("new", "a", STEADY,
           ".metrics = {wall_ms: 1, huge: (-1e305 * $v), loss: (-2 * $v), zero: 0, same: 0.1, "
           "size: 7001}");
    assert_has(compare("old new"), "1.000143x");
    assert_json("comparison",
                ".trials[0].metrics | map_values([.verdict[:2], .ratio != null]) == "
                "{size: [\"hi\", true], same: [\"no\", true], zero: [\"no\", false], "
                "loss: [\"lo\", false], huge: [\"hi\", false]} and .loss.difference == -100");
    assert_note("lone_metrics");
    ok(GATE "0");
}

E2E(compare, one_step_of_the_memory_counter_is_no_difference)
{
    invent("old", "step", STEADY, ".usage.peak_memory_bytes = 262144");
    invent("new", "step", STEADY, ".usage.peak_memory_bytes = 524288");
    invent("old", "grown", STEADY, ".usage.peak_memory_bytes = 1e7");
    invent("new", "grown", STEADY, ".usage.peak_memory_bytes = 2e7");
    compare("old new");
    assert_json("comparison", ".trials | map(.peak_memory_bytes.verdict) == "
                              "[\"no clear difference\", \"higher\"]");
}

E2E_BOTH(compare, lists_what_newly_fails_or_leaks_and_what_one_side_lacks)
{
    write_file("make", "jq -nc '$ARGS.named | to_entries[] | {id: .key, command: .value}' \"$@\"");
    ok("sh make --arg broke true --arg leaky true --arg mended false --arg bad false "
       "--arg gone true >old.jsonl");
    ok("sh make --arg broke 'exit 3' --arg leaky 'mark m & await m' --arg mended true "
       "--arg bad false --arg added true >new.jsonl");
    exits(1, BATCH "old old.jsonl");
    exits(1, BATCH "new new.jsonl");
    const char *table = compare("old new");
    assert_has(table, "Newly failing\n  broke: 1 of 1 result did not pass (exit 3)\n");
    assert_has(table, "Newly leaking\n  leaky: 1 of 1 result left process: 1 (mark)\n");
    assert_json("comparison",
                "[.newly_failing, .newly_leaking, .still_failing, .fixed, .only_old, .only_new] == "
                "([\"broke\", \"leaky\", \"bad\", \"mended\", \"gone\", \"added\"] | map([.]))");
    assert_note("commands");
    assert_has(exits(1, GATE "5").out, "Gate failed: 1 new failure\n");
    ok("sed -i /broke/d new/results.jsonl; rm new/batch.json; " GATE "5");
}

E2E(compare, a_flaky_trial_fails_anew_only_if_it_got_clearly_worse)
{
    const char *fail = "if $v == 0 then .outcome = \"timeout\" else . end";
    invent("old", "flaky", "1, 1, 1, 0", fail);
    invent("new", "flaky", "1, 1, 0, 0", fail);
    ok(GATE "5");
    invent("old", "dead", "1, 0", fail);
    invent("new", "dead", "0, 0", fail);
    invent("new", "added", "0", fail);
    exits(1, GATE "5 --json >comparison");
    assert_json("comparison", ".newly_failing == [\"dead\", \"added\"]");
}

E2E(compare, an_unnamed_trial_is_followed_when_its_line_moves)
{
    ok("printf ': %%s\\n' a b c >t && " BATCH "old t && printf ': %%s\\n' x a b d >t && " BATCH
       "new t");
    assert_has(compare("old new"), "3: : b (was 2)\n");
    assert_json("comparison", ".trials | map([.old.id, .new.id]) == "
                              "[[null, \"1\"], [\"1\", \"2\"], [\"2\", \"3\"], [null, \"4\"], "
                              "[\"3\", null]]");
    ok("printf ': %%s\\n' a b z >t && " BATCH "edited t");
    assert_has(compare("old edited"), "3: : z (was: : c)\n");
}

E2E(compare, takes_folders_files_and_folders_of_shards)
{
    ok("printf ': %%s\\n' a b c d e f >t && " BATCH "old t && " BATCH
       "new/0 --shard 0/2 t && " BATCH "new/artifact/1 --shard 1/2 t && touch new/stray");
    compare("old/results.jsonl new/");
    assert_json("comparison", ".totals.compared == 6 and .new.complete");
    ok("jq '.cpu_model = \"Z80\"' old/machine.json >m && mv m old/machine.json");
    assert_has(compare("old new"), "the machines differ in cpu_model: Z80 in old");
    compare("old old");
    assert_note("same_batch");

    exits(125, "cp -r old cut && sed -i 1d cut/results.jsonl && "
               "custody compare old cut --fail-on-regression 5");
    ok("rm -r new/artifact");
    assert_has(exits(125, GATE "5").err, "NEW is incomplete");
    assert_has(compare("old new"), "in NEW, of the 2 shards of t, these are missing: 1\n");
}

E2E(compare, gate_never_passes_on_nothing)
{
    invent("old", "a", STEADY, ".");
    invent("new", "b", STEADY, ".");
    assert_has(exits(125, GATE "5").err, "no trial in common");
    assert_has(compare("old new"), "0 trials compared; 1 only in OLD, 1 only in NEW\n");

    invent("old", "b", STEADY, ".");
    invent("new", "a", STEADY, ".batch = \"first\" | .run = \"1-\\(.repeat)\"");
    ok(GATE "5");
    invent("new", "a", STEADY, ".batch = \"second\" | .usage.wall_ms *= 50");
    assert_has(exits(125, GATE "5").err, "the same id more than once");
}

E2E(compare, reads_the_results_of_format_1)
{
    const char *folder = text("%s/tests/format1", output("cat %s", built_path("source")));
    exits(1, BATCH "new --repeat 2 %s/trials.txt", folder);
    compare(text("%s/results new --fail-on-regression 5", folder));
    assert_json("comparison", ".totals.compared == 2 and .still_failing == [\"2\"] and "
                              "all(.notes[]; .kind != \"commands\")");
}

E2E(compare, ids_and_metrics_stay_text)
{
    const char *id = "a|b\n<img src=x>\033[2J[x](y)";
    invent("old", id, STEADY, ".metrics = {($id): 1}");
    invent("new", id, STEADY, ".metrics = {($id): 1} | .usage.wall_ms *= 2");
    invent("new", text("%s 2", id), "1", ".outcome = \"failed\"");
    struct outcome markdown = exits(1, GATE "5 --markdown");
    assert_has(markdown.out, "| a\\|b\\\\n&lt;img");
    assert_lacks(markdown.out, "<img");
    assert_lacks(markdown.out, "](");
    assert_lacks(text("%s%s%s", markdown.out, markdown.err, exits(1, GATE "5").out), "\033");
}

E2E(compare, markdown_of_many_trials_keeps_the_changes)
{
    const char *many = "range(300) as $i | .id = \"t\\($i)\"";
    invent("old", "", STEADY, many);
    invent("new", "", STEADY, text("%s | if $i == 299 then .usage.wall_ms *= 2 else . end", many));
    const char *markdown = ok("custody compare --markdown old new").out;
    assert_has(markdown, "---|\n| t299 |");
    assert_has(markdown, "There are 200 more trials");
}

E2E(compare, a_file_that_an_editor_saved_loses_no_result)
{
    invent("old", "a", STEADY, ".");
    ok("{ printf '\\357\\273\\277'; sed 's/$/\\r/' old; } | head -c -2 >new");
    assert_has(compare("old new"), " 5/5 ");
    assert_has(ok("iconv -t UTF-16 old >new && custody compare old new").out, " 5/5 ");
    assert_has(exits(125, "jq . old >new && custody compare old new").err, "each line must be");
}

E2E(compare, bad_input_is_refused_with_its_cause)
{
    invent("old", "a", STEADY, ".");
    assert_has(exits(125, "custody compare old").err, "OLD NEW");
    assert_has(exits(125, "custody compare old new").err, "cannot read new");
    assert_has(exits(125, "mkdir new; custody compare old new").err, "new has no results.jsonl");
    assert_has(exits(125, "custody compare old old --json --html").err, "only one of");
    assert_has(exits(125, "custody compare old old >/dev/full").err, "cannot write");
    const char *const percentages[] = {"-5", "nan", "5x", "1.2.3", ".", "0x10", "%"};
    for (int i = 0; i < 7; i++)
        assert_has(exits(125, GATE "%s", percentages[i]).err, "takes a percentage");
}
