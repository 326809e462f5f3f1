/* How a stack's file is read, and stacks in a batch. */
#include "tests/support/batch.h"

/* A service that leaves a trace if it is started. The next line of the file is the fourth. */
#define FIRST "services:\n  db:\n    command: touch started\n"

/* A service that gives the handshake in the file `hello`. */
#define HELLO "  db:\n    command: cat hello; exec cat\n"

E2E(stack_file, a_mistake_is_reported_with_its_line_before_anything_starts)
{
    static const char *const cases[][2] = {
        {FIRST "    after: db\n", "4: 'after' makes a cycle"},
        {FIRST "    after: [b]\n  b: {command: x, after: c}\n  c: {command: x, after: b}\n",
         "6: 'after' makes a cycle, so none of these can start: b after c after b"},
        {FIRST "  b:\n    command: x\n    after:\n      - db\n      - dbb\n",
         "8: unknown service 'dbb' (did you mean 'db'?)"},
        {FIRST "    graec: 1s\n", "4: unknown key 'graec' (did you mean 'grace'?)"},
        {FIRST "    depends_on: []\n", "4: unknown key 'depends_on' (did you mean 'after'?)"},
        {FIRST "version: 3\n", "4: unknown key 'version'"},
        {FIRST "  db:\n    command: x\n", "4: duplicate key 'db': line 2 has it too"},
        {FIRST "  DB:\n    command: x\n", "4: 'db' and 'DB' would set the same variables"},
        {FIRST "  a.b:\n    command: x\n", "4: a service's name needs"},
        {FIRST "  b:\n    grace: 1\n", "4: the service 'b' has no 'command'"},
        {FIRST "  b:\n    command: []\n", "5: 'command' is empty"},
        {FIRST "    grace: soon\n", "4: --grace needs a duration"},
        {FIRST "    grace: [1, 2]\n", "4: 'grace' needs one value"},
        {FIRST "    tmpdir: maybe\n", "4: 'tmpdir' needs true or false"},
        {FIRST "    tail: 5G\n", "4: --tail can be at most"},
        {FIRST "    ready: soon\n", "4: --ready"},
        {FIRST "    exec: make\n", "4: 'exec' would end the service"},
        {FIRST "  b:\n    command: x {db.port}\n", "5: {db.port} is not known when 'b' starts"},
        {FIRST "  b:\n    command: x {nobody.port}\n", "5: unknown service 'nobody'"},
        {FIRST "  b:\n    command: x {dbb.token}\n", "5: unknown service 'dbb'"},
        {FIRST "    env: A={db.port}\n", "4: a service cannot use its own"},
        {FIRST "\tgrace: 1\n", "4: this is not YAML"},
        {FIRST "    cleanup: ! test -e x\n", "4: tags are not supported"},
        {FIRST "    cwd: \"a\\0b\"\n", "4: a text cannot hold a NUL"},
        {FIRST "    cwd: caf\xe9s\n", "4: invalid trailing UTF-8 octet"},
        {FIRST "---\nservices: {}\n", "5: the file can have only one document"},
        {FIRST "x-a: &a [*a]\n", "4: there is no &a before *a"},
        {FIRST "x-a: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "4: lists and maps can be nested"},
        {FIRST "x-a: [&a [1,1,1,1,1,1,1,1], &b [*a,*a,*a,*a,*a,*a,*a,*a],"
               " &c [*b,*b,*b,*b,*b,*b,*b,*b], &d [*c,*c,*c,*c,*c,*c,*c,*c], [*d,*d,*d,*d]]\n",
         "4: the file can have at most"},
        {"# nothing\n", "1: the file is empty"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_file("s.yaml", cases[i][0]);
        assert_has(exits(125, "custody stack s.yaml").err, text("s.yaml:%s", cases[i][1]));
    }
    assert_has(exits(125, "custody stack absent.yaml").err, "absent.yaml: No such file");
    assert_has(exits(125, "custody stack /dev/zero").err, "too long");
    ok("test ! -e started");
    assert_journal_empty();
}

E2E(stack_file, values_reach_a_service_as_written_and_never_run)
{
    const char *odd = "a  'b' $(touch ran) *";
    ok("mkdir -p project/sub");
    write_file("project/hello", text("{\"port\": 7, \"odd\": \"%s\"}\n", odd));
    write_file("project/s.yaml",
               "x-shared: &shared {cwd: sub, env: {V: wrong}}\n"
               "services:\n"
               "  shell:\n"
               "    <<: *shared\n"
               "    after: words\n"
               "    env: {V: 3.10, W: no, P: {db.port}}\n"
               "    cleanup: echo \"{db.odd}\" >cleaned\n"
               "    command: |\n"
               "      # it's a comment\n"
               "      printf '%s\\n' {db.odd} '<{db.odd}>' \"<{db.odd}>\" >seen\n"
               "      echo \"$(printf %s {db.odd})\" ${V} $W $P {os.sep} {{db.port}} >>seen\n"
               "      echo {}; exec cat\n"
               "  words:\n"
               "    after: [db]\n"
               "    log: words.log\n"
               "    command: [sh, -c, 'echo \"$0\" >&2; echo {}; exec cat', {db.odd}]\n" HELLO);
    ok("CUSTODY_STATE_DIR=relative custody stack project/s.yaml --exec 'test -d project'");
    ok("test ! -e project/relative");
    cr_assert_str_eq(read_file("project/sub/seen"),
                     text("%s\n<%s>\n<%s>\n%s 3.10 no 7 {os.sep} {db.port}\n", odd, odd, odd, odd));
    assert_has(read_file("project/cleaned"), odd);
    assert_has(read_file("project/words.log"), odd);
    cr_assert_str_eq(output("find . -name ran"), "");

    write_file("project/s.yaml", "services:\n" HELLO "  b: {after: db, command: 'x {db.url}'}\n");
    assert_has(exits(122, "custody stack project/s.yaml --exec true").err,
               "s.yaml:4: the handshake of 'db' has no 'url' (it has: port, odd)");
}

E2E(stack_file, may_be_json_or_saved_on_windows_or_a_pipe)
{
    write_file("hello", "{\"port\": 7}\n");
    write_file("plain", "services:\n  db:\n    command: |\n      cat hello\n      exec cat\n");
    write_file("json", "{\n\t\"services\": {\"db\": {\"command\":\"cat hello; exec cat\"}}\n}");
    ok("sed 's/$/\\r/; 1s/^/\\xef\\xbb\\xbf/' plain >crlf; iconv -f UTF-8 -t UTF-16 plain >wide");
    static const char *const files[] = {"json", "crlf", "wide", "<(cat plain)"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        cr_assert_str_eq(output("custody stack %s --exec 'echo $CUSTODY_DB_PORT'", files[i]), "7");
}

E2E(stack_file, each_trial_of_a_batch_gets_a_stack_of_its_own)
{
    write_file("a.yaml", "services:\n  db:\n    command: |\n"
                         "      mark db$CUSTODY_TRIAL & await db$CUSTODY_TRIAL\n"
                         "      echo \"{\\\"name\\\": \\\"a$CUSTODY_TRIAL\\\"}\"; exec cat\n");
    write_file("b.yaml", "services:\n" HELLO);
    write_file("hello", "{\"name\": \"b\"}\n");
    write_file("t.jsonl", "{\"command\": \"test $CUSTODY_DB_NAME = a1\"}\n"
                          "{\"command\": \"test $CUSTODY_DB_NAME = a2\"}\n"
                          "{\"command\": \"test $CUSTODY_DB_NAME = b\", \"stack\": \"b.yaml\"}\n"
                          "{\"command\": \"test -z $CUSTODY_DB_NAME\", \"stack\": null}\n");
    write_file("bad.yaml", FIRST "    after: [b]\n");
    assert_has(exits(125, BATCH "--stack bad.yaml t.jsonl").err, "bad.yaml:4: unknown service");
    ok(BATCH "--jobs 2 --stack a.yaml t.jsonl");
    assert_results("length == 4 and all(.release.verified)");
    assert_dead("db1");
    assert_dead("db2");
    assert_batch_left_nothing();
}
