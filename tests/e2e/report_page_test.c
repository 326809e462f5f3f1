/* The HTML of `custody report` and `custody compare`. `make test-browser` has the tests of layout
 * and sorting, which need a browser. */
#include "tests/support/harness.h"

/* `results` is jq that gives objects with `id`, `wall` and any other keys of a result. */
static void invent(const char *folder, const char *results)
{
    write_file("invent.jq",
               text("[%s] | to_entries[] | {result_version: 1, run: \"%s\\(.key)\", digest: \"d\", "
                    "outcome: \"passed\", usage: {wall_ms: .value.wall}} + .value",
                    results, folder));
    ok("mkdir %s && jq -nc -f invent.jq >%s/results.jsonl", folder, folder);
}

static void read_report(const char *results)
{
    invent("o", results);
    ok("custody report --html o | read-page >page");
}

E2E(report_page, a_row_has_parameters_rank_and_metrics_with_numbers_to_sort_by)
{
    read_report("{id: \"a\", wall: 1500, params: {size: \"2K\"}, metrics: {score: -0.5}},"
                "{id: \"b\", wall: 750, params: {size: \"all\"}}");
    assert_json("page", ".tables[0].headings == [\"id\", \"size\", \"results\", \"passed\", "
                        "\"rank\", \"vs fastest\", \"Wall time\", \"CPU time\", \"Peak memory\", "
                        "\"score\"]");
    assert_json("page",
                ".tables[0].rows | map(join(\"|\")) == "
                "[\"a|2K|1|1|2|2.00x|1.50 s|-|-|-0.5\", \"b|all|1|1|1|1.00x|750 ms|-|-|-\"]");
    assert_json("page", ".tables[0].keys | map([.[1, 6, 9]]) == "
                        "[[2048, 1500, -0.5], [null, 750, null]]");
    assert_json("page", ".charts == []");
}

E2E(report_page, an_outlier_is_counted_and_ringed)
{
    read_report("{id: \"a\", wall: (100, 101, 102, 103, 104, 105, 106, 900)}");
    assert_json("page", ".outliers == 1 and .tables[1].rows[0][6] == \"1\"");
}

E2E(report_page, a_line_joins_the_trials_that_differ_only_in_one_parameter)
{
    read_report("(3, 1, 2) as $a | (1, 2) as $b | "
                "{id: \"lz2-\\($a)[b=\\($b)]\", wall: (100 * $a), "
                "params: {a: \"\\($a)\", b: \"\\($b)\"}}");
    assert_json("page", ".legends == [[\"lz2-{a}[b=1]\", \"lz2-{a}[b=2]\"], "
                        "[\"lz2-3[b={b}]\", \"lz2-1[b={b}]\", \"lz2-2[b={b}]\"]]");
    assert_json("page", ".charts | map(.axes) == [[\"Wall time\", \"a\"], [\"Wall time\", \"b\"]]");
    assert_json("page", ".charts[0].lines[0] == [[0, 33], [50, 67], [100, 100]]");
}

E2E(report_page, values_far_apart_get_log_scales)
{
    read_report("(1, 10, 100) as $n | {id: \"n\\($n)\", wall: $n, params: {n: \"\\($n)\"}}");
    assert_json("page", ".charts == [{axes: [\"Wall time (log scale)\", \"n (log scale)\"], "
                        "lines: [[[0, 0], [50, 50], [100, 100]]]}]");
}

E2E(report_page, any_number_stays_inside_its_plot)
{
    read_report("(-1.7e308, 0, 5e-324, 1.7e308) as $n | (1, -1) as $sign | "
                "{id: \"n\\($n)\", wall: 0, params: {n: \"\\($n)\"}, metrics: {same: 0, "
                "tiny: 5e-324, below: -3, wild: ($n * $sign), far: ($n | fabs)}}");
    assert_json("page", ".charts | length == 6");
}

E2E(report_page, long_tables_and_many_figures_lose_nothing)
{
    read_report("range(510) as $n | {id: \"t\\($n)\", wall: 1, "
                "metrics: {\"m\\($n % 30)\": $n}}");
    assert_json("page", ".tables[0].rows | length == 510");
    assert_json("page", ".tables | all(.headings | length <= 16)");
    assert_json("page", "[.tables[1:-1][].rows[] | select(.[0] == \"t509\")] | "
                        "any(.[2] == \"509\")");
}

#define MARKUP "</script><script>'\\\"&amp;"

E2E(report_page, names_and_values_stay_text)
{
    const char *results = "\"" MARKUP "\" as $m | (1, 2) as $n | range(3) | {id: \"\\($m)\\($n)\", "
                          "wall: 1, params: {($m): \"\\($n)\", p: $m}, metrics: {($m): 1}}";
    read_report(results);
    assert_json("page",
                "[.tables[0] | .headings[1, -1], .rows[0][2]] + .charts[1].axes | "
                "unique == [\"%s\"]",
                MARKUP);
    ok("cp -r o '<script>'; sed -i 's/\"run\":\"/&x/' o/results.jsonl");
    ok("custody compare --html o '<script>' | read-page >page");
    assert_json("page", ".tables[0].rows[0][0] == \"%s1\"", MARKUP);
}

E2E(report_page, a_failure_shows_its_command_and_the_end_of_both_streams)
{
    write_file("t", "echo out$((1 + 1)); echo err$((1 + 2)) >&2; exit 3\n");
    exits(1, "custody batch --quiet --out o t");
    ok("custody report --html o | read-page >page");
    assert_json("page",
                ".tables[1].rows[0] | (.[0] | startswith(\"1: echo out\")) and "
                "(.[2] | contains(\"exit 3\") and contains(\"out2\") and contains(\"err3\"))");
}

E2E(report_page, a_comparison_has_old_beside_new_and_what_changed_first)
{
    invent("old", "range(5) as $i | {id: (\"same\", \"slow\", \"broken\", \"gone\"), "
                  "wall: (100 + $i / 100)}");
    invent("new", "range(5) as $i | {id: \"same\", wall: (100 + $i / 100)}, "
                  "{id: \"slow\", wall: (200 + $i / 50)}, "
                  "{id: \"broken\", outcome: \"failed\", stderr: {tail: \"no such table\"}}");
    const char *html =
        exits(1, "custody compare --html --fail-on-regression 5 old new | tee html").out;
    assert_has(html, "class='gate failed'");
    ok("read-page <html >page");
    assert_json("page", ".tables[0].rows[0] | .[0] == \"broken\" and "
                        "(.[2] | contains(\"no such table\"))");
    assert_json("page", ".tables[1].rows | map(.[0]) == [\"gone\"]");
    assert_json("page", ".tables[2].rows | map([.[0, 1, 2, 7]]) == "
                        "[[\"slow\", \"100 ms\", \"200 ms\", \"slower, fails the gate\"], "
                        "[\"same\", \"100 ms\", \"100 ms\", \"no clear difference\"]]");
    assert_json("page", ".tables[2].keys[0][3] | . > 1.99 and . < 2.01");
}
