/* custody batch: what its file can be, and how a bad one is refused. */
#include "tests/support/batch.h"

/* The file must be refused before its first line, which would leave `ran`, is run. */
static const char *refusal_of(const char *second_line)
{
    write_file("t.jsonl",
               text("{\"id\": \"a\", \"command\": \"touch ran\"}\n\n# note\n%s\n", second_line));
    const char *said = exits(125, BATCH "t.jsonl").err;
    assert_has(said, "t.jsonl, line 4: ");
    ok("test ! -e ran && test ! -e o");
    return said;
}

E2E(batch_input, a_text_file_has_a_command_a_line)
{
    write_file("t", "# a comment\necho 'a # b' | tr a A\n\n  # another\n{ exit 3; }\n[ 1 ]\n");
    exits(1, BATCH "t");
    assert_results("map([.id, .exit_code]) == [[\"1\", 0], [\"2\", 3], [\"3\", 0]]");
    cr_assert_str_eq(batch_log(0, "stdout"), "A # b\n");
}

E2E(batch_input, the_way_that_a_file_was_saved_changes_nothing)
{
    static const char *const ways[] = {
        "cat",
        "sed 's/$/\\r/'",
        "tr '\\n' '\\r'",
        "sed '1s/^/\\xef\\xbb\\xbf/'",
        "sed 'G;G'",
        "head -c -1",
        "sed 's/$/\\r/' | iconv -f UTF-8 -t UTF-16",
        "sed '1s/^/\\xef\\xbb\\xbf/' | iconv -f UTF-8 -t UTF-16BE",
        "sed '1s/^/\\xef\\xbb\\xbf/' | iconv -f UTF-8 -t UTF-16LE",
    };
    write_file("text", "echo é😀\necho b\n");
    write_file("json", "{\"command\": \"echo é😀\"}\n{\"command\": \"echo b\"}\n");
    for (size_t i = 0; i < 2 * sizeof ways / sizeof *ways; i++) {
        ok("<%s %s | custody batch --out o%zu - && cmp o{0,%zu}/logs/1.*", i % 2 ? "json" : "text",
           ways[i / 2], i, i);
    }
    cr_assert_str_eq(output("cat o0/logs/*"), "é😀\nb");
    cr_assert_str_eq(output("cat o*/results.jsonl | jq -r .digest | sort | uniq -c | cut -c6-7"),
                     "18\n18");
}

E2E(batch_input, utf16_needs_a_byte_order_mark_and_whole_characters)
{
    assert_has(exits(125, "echo true | iconv -t UTF-16LE | custody batch --out o -").err,
               "UTF-16 with a byte order mark");
    const char *const broken[] = {"a", "\\x00\\xd8", "\\x00\\xdca\\x00"};
    for (size_t i = 0; i < sizeof broken / sizeof *broken; i++)
        assert_has(exits(125, "printf '\\xff\\xfe%s' | custody batch --out o -", broken[i]).err,
                   "not valid UTF-16");
    /* The odd number of units before them puts a surrogate pair across each piece that is read. */
    ok("printf '😀%%.0s' {1..5000} >want && { printf 'printf  '; cat want; } | "
       "iconv -f UTF-8 -t UTF-16 | custody batch --out long - && cmp want long/logs/1.*");
}

E2E(batch_input, a_json_line_has_a_string_or_an_array_and_options)
{
    ok("mkdir sub");
    write_file("t.jsonl",
               "{\"id\": \"shell\", \"command\": \"echo $A $B ${PWD##*/}\", \"cwd\": \"sub\","
               " \"env\": {\"B\": 2}}\n"
               "{\"id\": 7, \"command\": [\"echo\", \"$A\", \"a  b\"]}\n"
               "{\"command\": \"sleep 60\", \"timeout\": \"50ms\"}\n"
               "{\"command\": \"echo ${A-unset}\", \"env\": null, \"no_new_privs\": true}\n");
    exits(1, BATCH "--env A=1 --env B=1 --timeout 1h t.jsonl");
    assert_results("map(.id) == [\"shell\", \"7\", \"3\", \"4\"] and .[2].outcome == \"timeout\"");
    cr_assert_str_eq(batch_log(0, "stdout"), "1 2 sub\n");
    cr_assert_str_eq(batch_log(1, "stdout"), "$A a  b\n");
    cr_assert_str_eq(batch_log(3, "stdout"), "unset\n");
}

E2E(batch_input, a_bad_line_is_named_before_anything_runs)
{
    static const char *const cases[][2] = {
        {"{\"id\": \"a\", \"command\": \"true\"}", "duplicate id \"a\": line 1"},
        {"{\"command\": \"true\", \"timeuot\": 1}", "did you mean \"timeout\""},
        {"{\"command\": \"true\", \"timeout\": \"soon\"}", "'soon'"},
        {"{\"command\": \"true\", \"jobs\": 2}", "--jobs for the whole batch"},
        {"{\"command\": \"true\", \"image\": \"x\"}", "\"sandbox\""},
        {"{\"command\": \"true\", \"sandbox\": \"nowhere\"}", "nowhere"},
        {"{\"command\": \"true\", \"sandbox\": \"local\", \"helper\": \"x\"}", "both"},
        {"{\"command\": \"true\", \"id\": \"\"}", "\"id\""},
        {"{\"command\": \"true\", \"id\": \"a\\u0000b\"}", "\"id\""},
        {"{\"command\": [\"echo\", 1]}", "array of strings"},
        {"{\"command\": \" \"}", "not empty"},
        {"{\"command\": \"true\", \"user\": \"no-such-user\"}", "no-such-user"},
        {"{\"command\": \"true\", \"redact_file\": \"absent\"}", "absent"},
        {"{\"id\": \"b\"}", "no \"command\""},
        {"{\"command\": \"true\"", "JSON"},
        {"[\"true\"]", "JSON object"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_has(refusal_of(cases[i][0]), cases[i][1]);
    assert_has(refusal_of("{}\n{}"), "line 5: ");
}

E2E(batch_input, a_backslash_continues_a_command)
{
    write_file("t", "# not this \\\necho a \\\n  b\\\n#c\necho \\\\\necho d \\\n\necho e \\\n");
    ok(BATCH "t && sed 's/$/\\r/' t | head -c -2 | " BATCH "--resume -");
    assert_results("map(.id) == [\"1\", \"2\", \"3\", \"4\"]");
    cr_assert_str_eq(output("cat o/logs/*"), "a b#c\n\\\nd\ne");
    assert_has(exits(125, "{ echo true; yes 'word \\'; } | custody batch --out long -").err,
               "line 2: the trial that begins here can have at most");
}

E2E(batch_input, json_may_be_indented_or_in_an_array)
{
    write_file("t.jsonl", "{\"command\": \"echo '\\\"}]'\", \"env\": {\"A\": 1}}\n"
                          "{\"command\": [\"true\"]}\n");
    ok(BATCH "t.jsonl");
    /* A resume accepts only the same trials. */
    ok("for form in . '-s .' '-cs .'; do jq $form t.jsonl | " BATCH "--resume - || exit; done");
    assert_results("map(.id) == [\"1\", \"2\"]");
}

E2E(batch_input, broken_json_gets_one_message_and_is_not_run_as_shell)
{
    static const char *const cases[][2] = {
        {"jq -s . t | head -n -1", "line 1: the JSON array has no closing ]"},
        {"jq -s 'map(.command)' t", "line 2: each item of the array must be a JSON object"},
        {"jq -s '.[1].cmd = 1' t", "line 5: unknown key \"cmd\" (did you mean \"command\"?)"},
        {"jq -s '{trials: .}' t", "line 1: unknown key \"trials\""},
        {"sed '1s/}//' t", "line 1: it is not one JSON object"},
        {"head -1 t | tr '\"' \"'\"", "line 1: it is not one JSON object"},
    };
    write_file("t", "{\"command\": \"true\"}\n{\"command\": \"true\"}\n");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        exits(125, "%s | " BATCH "- 2>said", cases[i][0]);
        assert_has(read_file("said"), cases[i][1]);
        cr_assert_str_eq(output("wc -l <said"), "1");
    }
}

E2E(batch_input, what_is_no_list_is_refused)
{
    assert_has(exits(125, BATCH "absent").err, "cannot read absent");
    assert_has(exits(125, BATCH ".").err, "Is a directory");
    assert_has(exits(125, "echo '# only this' | " BATCH "-").err, "has no trials");
    assert_has(exits(125, "printf 'true\\na\\0b' | " BATCH "-").err, "line 2: it has a NUL");
    assert_has(exits(125, BATCH "<(tr '\\0' x </dev/zero)").err, "line 1: a line can have at most");
}

E2E(batch_input, bad_options_are_refused)
{
    static const char *const cases[][2] = {
        {"--jobs 0", "--jobs"},       {"--jobs 1001", "at most 1000"},
        {"--jobs 200", "ulimit -n"},  {"--shard 3/2", "I/N"},
        {"--shard 1", "I/N"},         {"--image x", "a --sandbox"},
        {"--resume", "needs --out"},  {"--helper x --sandbox local", "only one"},
        {"--receipt r", "--receipt"},
    };
    write_file("t", "touch ran\n");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_has(exits(125, "ulimit -n 100; custody batch %s t", cases[i][0]).err, cases[i][1]);
    cr_assert_str_eq(output("ls"), "t");
}

E2E(batch_input, an_id_is_only_text)
{
    write_file("ids", "[\"../../up\", \"/tmp/x\", \".\", \"-rf\", \"$(touch pwned)\", \"a\\nb\","
                      " \"a/b\", \"a_b\", \"%s%n\", \"\\u001b[2J\", \"é😀\", \"long\" * 256]");
    ok("jq -ncf ids | jq -c '.[] | {id: ., command: \"printf %%s \\\"$CUSTODY_TRIAL\\\"\"}' >t");
    const char *shown = ok(BATCH "t").out;
    assert_lacks(shown, "\033");
    assert_results("map(.id) == %s", read_file("ids"));
    cr_assert_str_eq(output("jq -r '\"o/\" + .logs.stdout' " RESULTS " | xargs cat"),
                     output("jq -j .id t"));
    cr_assert_str_eq(output("ls o/logs | grep -c '^[A-Za-z0-9_][A-Za-z0-9_.-]*$'"), "12");
    cr_assert_str_eq(output("ls | xargs"), "ids o results.array t");
}
