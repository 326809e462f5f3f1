#include "tests/support/harness.h"

/* `serve NAME [LINE]` is a helper that notes its start and its stop in the file `order`. One that
 * finds the file NAME.slow waits at its stop until a service that was stopped too early would have
 * said so. */
static void write_helper(void)
{
    write_file("serve.sh", "#!/bin/sh\n"
                           "echo \"+$1\" >>order; echo \"hello from $1\" >&2\n"
                           "echo \"${2:-{\\\"port\\\":7\\}}\" | tr -d '\\\\'\n"
                           "cat >/dev/null\n"
                           "if [ -e \"$1.slow\" ]; then sleep 0.2; fi\n"
                           "echo \"-$1\" >>order\n");
    ok("install serve.sh serve && touch web.slow");
}

static void write_pair(void)
{
    write_helper();
    write_file("s.yaml", "services:\n"
                         "  web: {command: [mark, web, ./serve, web], after: db}\n"
                         "  db: {command: [mark, db, ./serve, db], tmpdir: true}\n");
}

static void assert_stopped_in_order(void)
{
    assert_dead("web");
    assert_dead("db");
    cr_assert_str_eq(output("xargs <order"), "+db +web -web -db");
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
    ok("rm order web db r.json");
}

E2E_BOTH(stack, services_start_in_order_and_share_one_receipt)
{
    write_helper();
    write_file("s.yaml", "services:\n"
                         "  web:\n"
                         "    command: echo {my-db.port} >seen; mark left & await left;"
                         " exec ./serve web\n"
                         "    after: [my-db]\n"
                         "  my-db:\n"
                         "    command: mark a & await a; await b; kill $!; wait; exec ./serve db\n"
                         "    tmpdir: true\n"
                         "  beside:\n"
                         "    command: mark b & await a; echo {}; cat; kill $!; wait\n");
    struct outcome run = exits(3, "custody stack s.yaml --receipt r.json --log all.log --exec "
                                  "'echo $CUSTODY_MY_DB_PORT; custody ps --json >ps.txt; exit 3'");
    cr_assert_str_eq(run.out, "7\n");
    assert_has(run.err, "my-db | hello from db");
    assert_has(read_file("all.log"), "web | hello from web");
    cr_assert_str_eq(read_file("seen"), "7\n");
    cr_assert_str_eq(output("xargs <order"), "+db +web -web -db");
    assert_dead("left");
    assert_json("ps.txt", "length == 1");
    assert_json("r.json", ".release.verified and .handshake.fields.web.port == 7");
    assert_json("r.json", "[.services[].release.verified] == [true, true, true]");
    assert_json("r.json", "[.release.resources[].kind] | unique == [\"directory\", \"process\"]");
    assert_journal_empty();

    ok("rm a b left; sed -i 's/^    after.*/&\\n    fail-on-leak: true/' s.yaml");
    exits(121, "custody stack <(sed \"s|^    command|    cwd: $PWD\\n&|\" s.yaml) --exec true");
}

static struct job *hold_pair(const char *options)
{
    struct job *job = start("exec custody stack s.yaml --receipt r.json %s", options);
    cr_assert_str_eq(job_first_line(job), "{\"db\":{\"port\":7},\"web\":{\"port\":7}}");
    return job;
}

/* Above a service's command are its keeper and its front, the driver and its guard, and then the
 * stack's keeper. */
static struct process above_db(int levels)
{
    struct process process = process_parent(wait_alive("db"));
    for (int i = 1; i < levels; i++)
        process = process_parent(process.pid);
    return process;
}

E2E(stack, every_request_to_end_stops_the_services_in_reverse)
{
    write_pair();
    struct job *job = hold_pair("");
    job_close_input(job);
    job_exits(job, 0);
    assert_stopped_in_order();

    job = hold_pair("--clear-env --env PATH");
    job_signal(job, SIGTERM);
    job_wait(job);
    assert_stopped_in_order();

    job = hold_pair("");
    ok("custody stop $(custody ps --json | jq -r '.[].run')");
    job_exits(job, 0);
    assert_stopped_in_order();

    struct job *owner = start("exec cat");
    job = hold_pair(text("--owner %d", owner->pid));
    job_close_input(owner);
    job_wait(job);
    assert_json("r.json", ".ended_by == \"owner\"");
    assert_stopped_in_order();
}

E2E(stack, the_order_holds_when_custody_is_killed)
{
    write_pair();
    for (int levels = 3; levels <= 6; levels++) {
        struct job *job = hold_pair("");
        struct process keeper = above_db(5);
        process_signal(above_db(levels), SIGKILL);
        job_wait(job);
        process_wait_dead(keeper);
        assert_json("r.json", "[.services[].release.verified] == [true, true]");
        assert_stopped_in_order();
    }

    struct job *job = hold_pair("");
    struct process guard = above_db(4);
    struct process keeper = above_db(5);
    job_signal(job, SIGSTOP);
    process_signal(keeper, SIGKILL);
    job_signal(job, SIGKILL);
    job_wait(job);
    process_wait_dead(guard);
    ok("custody sweep");
    assert_json("r.json", ".ended_by == \"sweep\" and .services.db.exit_code == 0");
    assert_stopped_in_order();
}

E2E(stack, one_failure_releases_them_all)
{
    write_pair();
    struct job *job = start("exec custody stack s.yaml --receipt r.json --exec "
                            "'trap \"echo -exec >>order; exit\" TERM; mark user & wait'");
    wait_alive("user");
    process_signal(process_open(wait_alive("web")), SIGKILL);
    struct outcome run = job_exits(job, 1);
    assert_has(run.err, "the service web has ended");
    assert_has(run.err, "web: the helper was killed by SIGKILL");
    assert_has(run.err, "hello from web");
    assert_lacks(run.err, "hello from db");
    cr_assert_str_eq(output("xargs <order"), "+db +web -exec -db");
    assert_json("r.json", ".release.verified and .services.web.signal == 9");

    write_file("s.yaml", "services:\n"
                         "  db: {command: [mark, db2, ./serve, db]}\n"
                         "  slow: {command: [mark, slow]}\n"
                         "  web: {command: 'await slow; echo no luck >&2; exit 4', after: db}\n"
                         "  never: {command: touch never, after: web}\n");
    run = exits(122, "custody stack s.yaml --receipt r.json --exec 'touch never'");
    assert_has(run.err, "the service web failed");
    assert_has(run.err, "no luck");
    assert_lacks(run.err, "slow");
    assert_dead("db2");
    assert_dead("slow");
    ok("test ! -e never");
    assert_json("r.json", ".services | .web.exit_code == 4 and .never == null and has(\"never\")");
    assert_journal_empty();
}

E2E(stack, a_service_that_is_not_released_fails_the_stack)
{
    write_helper();
    write_file("s.yaml", "services: {db: {command: ./serve db, cleanup: test -e mended}}\n");
    exits(123, "custody stack s.yaml --receipt r.json --exec true");
    assert_json("r.json", ".release | .verified == false and .resources[0].kind == \"cleanup\"");
    cr_assert_str_eq(output("custody ps --json | jq length"), "1");
    ok("touch mended; custody sweep");
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
}

E2E(stack, a_secret_of_one_service_is_masked_everywhere)
{
    write_helper();
    write_file("key", "from-a-file-4711\n");
    write_file("line", "{\"pin\":\"from-a-handshake\"}\n");
    write_file("s.yaml",
               "services:\n"
               "  early:\n"
               "    command: cat key line >&2; exec ./serve early\n"
               "    receipt: early.json\n"
               "  echo: {command: './serve echo; cat line; cat line >&2', log: echo.log}\n"
               "  db:\n"
               "    command: cat line -\n"
               "    after: [early, echo]\n"
               "    secret-key: pin\n"
               "    redact-file: key\n"
               "    env: {DB_PASSWORD: from-a-variable}\n"
               "  web:\n"
               "    command: echo {db.pin} from-a-variable | cat - key >&2;"
               " test -e fail || exec ./serve web\n"
               "    log: web.log\n"
               "    after: db\n");
    exits(1, "custody stack s.yaml --receipt r.json --exec 'echo $CUSTODY_DB_PIN; cat key; false' "
             ">up.txt 2>&1");
    exits(122, "touch fail; custody stack s.yaml --receipt f.json >down.txt 2>&1");
    ok("for file in *.json *.txt *.log; do grep -q redacted $file || exit; done");
    cr_assert_str_eq(sh("grep from-a- *.json *.txt *.log").out, "");
}

E2E(stack, the_longest_chain_comes_up)
{
    ok("(echo services:; for i in $(seq 64); do "
       "echo \"  s$i: {command: 'echo {}; exec cat', after: [$last]}\"; last=s$i; done) >s.yaml");
    ok("custody stack s.yaml --receipt r.json --exec true");
    assert_json("r.json", "[.services[] | select(.ended_by == \"stop\")] | length == 64");
}

E2E(stack, what_cannot_work_is_refused)
{
    write_file("s.yaml", "services:\n  error: {command: touch started}\n");
    assert_has(exits(125, "custody stack s.yaml").err, "s.yaml:2: 'error'");
    assert_has(exits(125, "custody stack s.yaml --user nobody").err, "give `user`");
    ok("test ! -e started");
}

E2E(stack, fills_in_its_own_ports_and_says_each_thing_once)
{
    write_helper();
    write_file("s.yaml", "services:\n"
                         "  a: {command: 'echo {P} >a; sleep 900 & exec ./serve a'}\n"
                         "  b: {command: 'echo {P} $P >b; exec ./serve b', free-port: P}\n"
                         "  c: {command: 'exec python3 -m http.server -b 127.0.0.1 {P}',\n"
                         "      ready: 'url=http://127.0.0.1:{P}/'}\n");
    const char *said =
        exits(3, "custody stack s.yaml --free-port P --exec 'echo $P >p; exit 3'").err;
    ok("cmp a p && read filled own <b && test $filled = $own && test $own != $(cat p)");
    assert_has(said, "the end of the services' output:");
    write_file("said", said);
    cr_assert_str_eq(output("grep -c 'removed 1 process' said"), "1");
    assert_has(exits(125, "custody stack s.yaml -- make test").err, "--exec");
}
