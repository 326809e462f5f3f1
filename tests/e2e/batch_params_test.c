/* custody batch: --param and "params". */
#include "tests/support/batch.h"

static const char *ids(void)
{
    return output("jq -r .id " RESULTS " | paste -sd' '");
}

E2E(batch_params, values_are_crossed_filled_in_and_recorded)
{
    write_file("t", "# none\necho {tool} -{n} $n ${tool} '${n}' {x} {} >>seen\ntrue\n");
    ok(BATCH "--param tool=a,b --param n=1..2 t");
    cr_assert_str_eq(read_file("seen"), "a -1 1 a ${n} {x} {}\na -2 2 a ${n} {x} {}\n"
                                        "b -1 1 b ${n} {x} {}\nb -2 2 b ${n} {x} {}\n");
    assert_results("map(.position) == [range(1; 9)] and .[7].id == \"2[tool=b,n=2]\" and "
                   "(.[1].params | tojson) == ({tool: \"a\", n: \"2\"} | tojson)");
}

E2E(batch_params, lists_and_ranges)
{
    write_file("t", "true\n");
    ok(BATCH "--param 'v=3..1,09..10,20..35..10,-0.5..0..0.25,a\\,b,,../c,d\\\\,x=y' t");
    cr_assert_str_eq(output("jq -r .params.v " RESULTS " | paste -sd' '"),
                     "3 2 1 09 10 20 30 -0.50 -0.25 0.00 a,b  ../c d\\ x=y");
}

E2E(batch_params, a_line_replaces_adds_and_turns_off)
{
    write_file("t",
               "{\"id\": \"a{n}\", \"command\": \"true\", \"params\": {\"m\": \"7..8\"}}\n"
               "{\"id\": \"b\", \"command\": \"true\", \"params\": {\"n\": [1.50, \"x,y\"]}}\n"
               "{\"id\": \"c\", \"command\": \"true\", \"params\": {\"n\": null, \"m\": true}}\n"
               "{\"command\": \"true\", \"params\": null}\n"
               "{\"command\": \"true\", \"param\": \"n=5\"}\n");
    ok(BATCH "--param n=1 t");
    cr_assert_str_eq(ids(), "a1[m=7] a1[m=8] b[n=1.50] b[n=x,y] c[m=true] 4 5[n=5]");
}

E2E(batch_params, a_value_is_literal_wherever_it_stands_in_shell_text)
{
    /* Each prints the value and a dot. */
    write_file("script", "p() { printf '%s\\n' \"$@\"; }\n"
                         "p {v}. '{v}.' \"{v}.\" # it's {v}\n"
                         "p \"$(p {v}.)\" \"$(p \"{v}.\")\" \"`p {v}.`\" \"`p \\\"{v}.\\\"`\"\n"
                         "p ${u:-{v}}. \"${u:-{v}}.\" $u{v}. \"$u{v}.\"\n"
                         "p \"$(case a in a) p {v}.;; esac)\" \"$( (: $((1<<(2)))) ){v}.\"\n"
                         "cat <<A; cat <<'B'\n{v}.\n$(p {v}.)\nA\n{v}.\nB\n"
                         "printf %s {v}>&1; echo .\n");
    write_file("values", "[\"2\", \"\", \"a  b\", \"it's\", \"\\\"\", \"*\", \"a\\\\\", \"x\\ny\","
                         " \"$(touch ran)\", \"`touch ran`\", \"'; touch ran; '\", \")}#{v}\"]");
    ok("jq -c --rawfile s script '{params: {v: .}} + ({command: $s}, {command: [\"bash\", \"-ec\", "
       "$s]})' values | " BATCH "-");
    assert_results("length == 24");
    cr_assert_str_eq(output("jq -r '\"o/\" + .logs.stdout' " RESULTS " | xargs cat"),
                     output("jq -r '(., .)[] as $v | range(17) | $v + \".\"' values"));
    ok("test ! -e ran");
}

E2E(batch_params, options_and_words_are_filled_in)
{
    write_file(
        "t", "{\"command\": [\"printenv\", \"A\", \"{name}\", \"d\", \"n\", \"PWD\"],"
             " \"env\": {\"A\": \"<{d}>\", \"PWD\": \"{x}\"}, \"params\": {\"name\": \"B\"}}\n"
             "{\"command\": \"exec sleep 60\", \"params\": {\"t\": \"50ms\"}}\n"
             "{\"command\": \"cat held; echo $d\", \"helper\": \"echo {d} >held; echo {}; cat\"}\n"
             "{\"command\": \"echo $d\", \"sandbox\": \"{b}\", \"params\": {\"b\": \"local\"},"
             " \"cwd\": null, \"cleanup\": null}\n");
    ok("mkdir \"a'b\"");
    exits(1, BATCH "--param \"d=a'b\" --param t=1h --param n=2 --timeout {t} --cwd {d} --env B={t} "
                   "--env d=hidden --env n=-O{n} --cleanup \"echo {d} >>$PWD/cleaned\" t");
    assert_results("map(.outcome) == [\"passed\", \"timeout\", \"passed\", \"passed\"]");
    assert_has(batch_log(0, "stdout"), "<a'b>\n1h\na'b\n-O2\n");
    cr_assert_str_eq(batch_log(2, "stdout"), "a'b\na'b\n");
    cr_assert_str_eq(batch_log(3, "stdout"), "a'b\n");
    cr_assert_str_eq(read_file("cleaned"), "a'b\na'b\na'b\n");
}

E2E(batch_params, a_resume_runs_only_the_new_values)
{
    write_file("t", "echo a$n >>runs\necho b$n >>runs\n");
    ok(BATCH "--param n=2 t && " BATCH "--resume --param n=1..3 t");
    cr_assert_str_eq(output("xargs <runs"), "a2 b2 a1 a3 b1 b3");
    assert_has(exits(125, BATCH "--resume --param n=1,3 t").err, "\"1[n=2]\"");
}

E2E(batch_params, shards_divide_the_combinations)
{
    write_file("t", "true\n");
    ok(BATCH "--param a=1..3 --param b=x,y --shard 2/3 t");
    cr_assert_str_eq(ids(), "1[a=1,b=y] 1[a=3,b=x]");
    ok("jq -e '.planned == 2' o/batch.json");
}

E2E(batch_params, a_mistake_gets_one_message_before_anything_runs)
{
    static const char *const cases[][3] = {
        {"--param n", "", "NAME=VALUES"},
        {"--param n=", "", "no values"},
        {"--param a-b=1", "", "\"a-b\" cannot be"},
        {"--param CUSTODY_RUN=1", "", "custody uses"},
        {"--param n=1 --param n=2", "", "given twice"},
        {"--param n=1..9,1..9", "", "a value twice"},
        {"--param n=1..", "", "a range is written"},
        {"--param n=0.1..0.5", "", "a range is written"},
        {"--param n=1..5..0", "", "step"},
        {"--param n=1..99999999999999999999", "", "18 digits"},
        {"--param n=1..99999999999", "", "at most 10000000 trials"},
        {"--param={a,b,c,d}=1..65536", "", "at most 10000000 trials"},
        {"--param=p{0..64}=1", "", "at most 64 parameters"},
        {"--param n=$(printf %01100d 1)", "", "1024 bytes"},
        {"--param n=1s,soon --timeout {n}", "", "not 'soon'"},
        {"--param n=1 --jobs {n}", "", "--jobs needs"},
        {"--param run=1 --docker-name a{run}", "", "the run's id"},
        {"--param 'n=$(id)' --cleanup 'echo $(({n}))'", "", "in $((...))"},
        {"--param n=E --cleanup $'cat <<E\\n{n}\\nE'", "", "here-document"},
        {"", ", \"params\": {\"n\": []}", "no values"},
        {"", ", \"params\": {\"n\": [[1]]}", "a value must be"},
        {"", ", \"params\": 3", "must map names"},
        {"", ", \"parameters\": {}", "did you mean \"params\""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_file("t", text("{\"command\": \"touch ran\"%s}\n", cases[i][1]));
        exits(125, BATCH "%s t 2>said", cases[i][0]);
        assert_has(read_file("said"), cases[i][2]);
        cr_assert_str_eq(output("wc -l <said; ls | xargs"), "1\nsaid t");
    }
}

E2E(batch_params, a_secret_value_is_masked)
{
    write_file("t", "echo {API_TOKEN} \"{API_TOKEN}\" {word}; false\n");
    exits(1, BATCH "--param \"API_TOKEN=q7Zk2'mXv9\\$Lp4Rt8wHn3B\" --param word=swordfishes "
                   "--redact-env word t >said 2>&1");
    assert_results(".[0].params == {API_TOKEN: \"[redacted]\", word: \"[redacted]\"}");
    exits(1, "grep -r -e q7Zk -e mXv9 -e Rt8w -e sword -e redact-env o said");
}

E2E(batch_params, a_token_or_an_argument_in_a_value_is_masked)
{
    write_file("t", "echo $v; touch \"$CUSTODY_ARTIFACTS/$v\"; echo {v}\n");
    setenv("V",
           "ghp_"
           "q7Zk2mXv9Lp4Rt8wHn3Bq7Zk2mXv9Lp4Rt8w,--token Yc5Jd1sGe6Nf0Ua",
           1);
    ok(BATCH "--param \"v=$V\" --param tokenizer=wordpiece-30k --helper 'echo {}; cat' t >said");
    assert_results("map(.params.v) == [\"[redacted]\", \"--token [redacted]\"] and "
                   "all(.id | endswith(\",tokenizer=wordpiece-30k]\"))");
    exits(1, "{ find o; grep -r '' o said; } | grep -e q7Zk -e Yc5J");
}
