/* Plugins, mostly ones that misbehave. tests/fixtures/custody-backend-puppet.sh plays them. */
#include "tests/support/harness.h"

#define RUN "custody sandbox puppet --receipt r.json "
#define SANDBOX "(.release.resources[] | select(.kind == \"sandbox\"))"
#define DESCRIBED(members) "reply '" members "'"

static void on(const char *operation, const char *script)
{
    setenv("PUPPET", output("pwd"), 1);
    write_file(text("on-%s", operation), script);
}

static void behave(void)
{
    setenv("PUPPET", output("pwd"), 1);
    ok("rm -f on-*");
}

static const struct {
    const char *script;
    const char *message;
} faults[] = {
    {"kill -KILL $$", "killed by SIGKILL"},
    {"exit 3", "exited with status 3"},
    {"usual; exit 3", "exited with status 3"},
    {"echo '{\"version\":1}'", "without a reply on descriptor 3"},
    {"echo hello >&3", "not one line of JSON"},
    {"printf '\\377\\n' >&3", "not one line of JSON"},
    {"echo '[1]' >&3", "not an object with a \"version\""},
    {"echo '{\"version\":2,\"state\":\"gone\"}' >&3", "speaks version 2"},
    {"usual; reply", "went on after its reply"},
    {"cat /dev/zero >&3", "longer than 65536 bytes"},
    {"yes '{\"progress\":\"more\"}' >&3", "sent more than 4 MiB"},
    {"cat /dev/zero", "printed more than 16 MiB"},
    {"reply '\"error\":{}'", "\"error\" is not text"},
    {"reply '\"error\":\"no quota\"'", "no quota"},
};

E2E(sandbox_plugin, requests_carry_the_settings_and_argv_only_the_operation)
{
    on("exec", "tr '\\0' ' ' </proc/$$/cmdline >argv; env >environment; usual");
    on("create", "echo '{\"progress\":\"pulling\"}' >&3; echo chatter; usual");
    struct outcome run = exits(7, RUN "--image i --memory 1K --volume $'a\\xff:b' --env A=inner "
                                      "-- sh -c 'echo $A; exit 7'");
    cr_assert_str_eq(run.out, "inner\n");
    cr_assert_str_eq(run.err, "custody: pulling\n");
    assert_json("create.request", ".version == 1 and .sandbox.role == \"own\" and .settings == "
                                  "{image: \"i\", memory: 1024, volume: [[97, 255, 58, 98]]}");
    assert_json("exec.request", ".argv[0] == \"sh\" and .env[0] == \"A=inner\"");
    assert_json("look.request", ".sandbox.handle == {id: 7} and .sandbox.settled");
    ok("grep -q 'puppet exec $' argv && ! grep -q A=inner environment");
    cr_assert_str_eq(output("xargs <calls"), "describe create exec destroy look");
    assert_json("r.json", ".release.verified and " SANDBOX ".state == \"removed\"");
    assert_journal_empty();
}

E2E(sandbox_plugin, option_that_it_does_not_take_is_named_and_never_asked_for)
{
    on("describe", DESCRIBED("\"options\":[\"image\",\"drop-caps\"],\"new\":1"));
    assert_has(exits(125, RUN "--cpus 1 -- true").err, "cannot honour --cpus (it takes: image)");
    assert_has(exits(125, RUN "--reuse k -- true").err, "cannot honour --reuse");
    assert_has(exits(125, RUN "--persist k -- true").err, "cannot honour --persist");
    assert_has(exits(125, RUN "--drop-caps -- true").err, "cannot honour --drop-caps");
    on("describe", DESCRIBED("\"options\":[\"reuse\"]"));
    assert_has(exits(125, RUN "-- true").err, "which \"reuse\" needs");
    cr_assert_str_eq(output("sort -u calls"), "describe");
}

E2E(sandbox_plugin, names)
{
    ok("mkdir bin; for n in local my_2-b Bad; do install /bin/false bin/custody-backend-$n; done;"
       "touch bin/custody-backend-inert");
    setenv("PATH", text("bin:%s", getenv("PATH")), 1);
    ok("custody sandbox local -- true");
    const char *said = exits(125, "custody sandbox Bad -- true").err;
    assert_has(said, ", my_2-b");
    assert_has(said, ", puppet");
    assert_lacks(said, ", Bad");
    assert_lacks(said, "inert");
    assert_has(exits(125, "custody sandbox my_2-b -- true").err,
               "my_2-b plugin failed at describe");
    assert_has(ok("custody doctor my_2-b").out, "problem  sandbox my_2-b");
}

E2E(sandbox_plugin, look_that_fails_is_unknown_until_a_sweep_can_look)
{
    set_deadline(120);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        on("look", faults[i].script);
        assert_has(exits(123, RUN "-- test -e box").err, faults[i].message);
        assert_json("r.json", SANDBOX ".state == \"unknown\"");
    }
    on("look", "reply '\"state\":\"removed\"'");
    assert_has(exits(123, "custody sweep").err, "lacks a \"state\"");
    behave();
    ok("custody sweep");
    assert_journal_empty();
}

E2E(sandbox_plugin, create_that_fails_runs_nothing_and_leaves_nothing)
{
    set_deadline(120);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        on("create", text(": >box; %s", faults[i].script));
        assert_has(exits(125, RUN "--quiet -- touch ran").err, faults[i].message);
        ok("test ! -e ran -a ! -e box");
        assert_json("r.json", ".release.verified");
    }
    assert_journal_empty();
}

E2E(sandbox_plugin, unfinished_create_may_yet_take_effect)
{
    on("create", "grep -rq custody-backend-puppet \"$CUSTODY_STATE_DIR\" && : >journaled; exit 1");
    assert_has(exits(125, RUN "-- true").err, "may yet appear");
    assert_json("r.json", SANDBOX ".state == \"unknown\"");
    ok("test -e journaled");
    exits(123, "custody sweep");
    ok("touch box; custody sweep; test ! -e box");
    assert_journal_empty();

    on("look", "reply '\"state\":\"gone\",\"settled\":true'");
    exits(125, RUN "-- true");
    assert_journal_empty();
}

E2E(sandbox_plugin, exec_that_fails_is_not_taken_for_the_command)
{
    on("exec", "exit 3");
    assert_has(exits(125, RUN "-- true").err, "failed at exec: it exited with status 3");
    on("exec", "reply '\"status\":256'");
    assert_has(exits(125, RUN "-- true").err, "lacks a \"status\"");
    on("exec", "mark a & await a; echo nonsense >&3; wait");
    assert_has(exits(125, RUN "-- true").err, "not one line of JSON");
    assert_dead("a");
    ok("test ! -e box");
}

E2E(sandbox_plugin, command_is_ended_when_what_attends_it_is_killed)
{
    const char *const kills[] = {"kill -TERM $$", "kill -KILL $PPID"};
    const int statuses[] = {128 + SIGTERM, 128 + SIGKILL};
    on("describe", DESCRIBED("\"options\":[\"reuse\"],\"operations\":[\"cancel\"]"));
    write_file("line", job_first_line(start("exec custody sandbox puppet --hold")));
    for (size_t i = 0; i < 2; i++) {
        on("exec", text("usual & await a; %s", kills[i]));
        exits(statuses[i], "custody exec $(jq -r .run line) -- mark a");
        assert_dead("a");
        ok("rm a cancel.request");
        exits(statuses[i], RUN "--reuse k -- mark a");
        assert_json("cancel.request", ".sandbox.role == \"shared\" and .signal == \"SIGKILL\"");
        ok("rm a cancel.request");
    }
}

E2E(sandbox_plugin, destroy_is_only_a_claim)
{
    on("destroy", "reply");
    exits(123, RUN "-- true");
    assert_json("r.json", SANDBOX ".state == \"remaining\"");
    on("look", "reply '\"state\":\"claimed_gone\"'");
    ok(RUN "-- true");
    assert_json("r.json", ".release.by == \"provider\"");
    exits(123, RUN "--require-proof -- true");
}

E2E(sandbox_plugin, hang_is_ended_at_the_deadline)
{
    on("look", "exit 1");
    exits(123, RUN "-- true");
    on("look", "exec mark hung");
    wait_until("! CUSTODY_PLUGIN_TIMEOUT=1s custody sweep 2>said && test -e hung");
    assert_has(read_file("said"), "did not finish in 1s");
    assert_dead("hung");
}

E2E(sandbox_plugin, slow_create_is_given_up_when_the_run_ends)
{
    on("create", ": >box; trap '' TERM; exec mark hung");
    struct job *run = start("exec " RUN "--grace 1h -- true");
    wait_alive("hung");
    job_signal(run, SIGTERM);
    job_exits(run, 143);
    assert_dead("hung");
    ok("test ! -e box");
}

E2E_BOTH(sandbox_plugin, what_it_leaves_running_is_ended)
{
    const char *const operations[] = {"describe", "create", "exec", "destroy", "look"};
    for (size_t i = 0; i < 5; i++)
        on(operations[i], "setsid mark $1.left & await $1.left; usual");
    ok(RUN "-- true");
    for (size_t i = 0; i < 5; i++)
        assert_dead(text("%s.left", operations[i]));

    on("look", "exit 1");
    ok("rm *.left");
    exits(123, RUN "-- true");
    on("look", "setsid mark swept & await swept; wait");
    struct job *sweep = start("exec custody sweep");
    wait_alive("swept");
    job_signal(sweep, SIGKILL);
    wait_dead("swept");
}

E2E(sandbox_plugin, sweep_runs_the_recorded_program)
{
    on("destroy", "reply");
    ok("mkdir bin; cp $(command -v custody-backend-puppet) bin/custody-backend-other");
    exits(123, "PATH=bin:$PATH custody sandbox other -- true");
    behave();
    assert_has(exits(123, "mv bin away; custody sweep").err, "cannot run /");
    ok("test -e box; mv away bin; cd /; custody sweep");
    ok("test ! -e box");
}

E2E(sandbox_plugin, secrets_are_masked_before_its_output_is_cut)
{
    setenv("HIDDEN", "hunter2-0123456789-abcdefghij", 1);
    const char *blab = "echo \"$HIDDEN\" >&2; printf '%0380d' 0 >&2; exit 1";
    const char *const operations[] = {"describe", "create", "look"};
    for (size_t i = 0; i < 3; i++) {
        behave();
        on(operations[i], blab);
        const char *said = sh(RUN "--redact-env HIDDEN -- true").err;
        assert_has(said, "it printed: [redacted]");
        assert_lacks(said, "cdefghij");
    }
}

E2E(sandbox_plugin, failed_describe_masks_a_file_that_can_be_read_only_once)
{
    write_file("secret", "hunter2-0123456789-abcdefghij\n");
    const char *line = RUN "--redact-file <(cat secret) -- cat secret";
    behave();
    cr_assert_str_eq(output("%s", line), "[redacted]");
    on("describe", "cat secret; printf '%0380d' 0; reply \"\\\"error\\\":\\\"$(cat secret)\\\"\"");
    const char *said = exits(125, "%s", line).err;
    assert_has(said, "describe: [redacted]; it printed: [redacted]");
    assert_lacks(said, "cdefghij");
    said = exits(125, RUN "--redact-file missing --redact-file secret -- true").err;
    assert_has(said, "cannot read --redact-file missing");
    assert_lacks(said, "cdefghij");
}

E2E(sandbox_plugin, its_credentials_are_masked_and_never_stored)
{
    setenv("HIDDEN", "hunter2-0123456789", 1);
    on("describe", DESCRIBED("\"secrets\":[\"HIDDEN\",\"UNSET\"]"));
    cr_assert_str_eq(output(RUN "-- printenv HIDDEN"), "[redacted]");
    on("create", ": >box; reply \"\\\"handle\\\":{\\\"a\\\":\\\"$HIDDEN\\\"}\"");
    on("look", "echo \"$HIDDEN\"; exit 1");
    assert_has(exits(125, RUN "-- true").err, "with no secret in it");
    assert_has(exits(123, "custody sweep").err, "it printed: [redacted]");
    exits(1, "grep -r hunter2 \"$CUSTODY_STATE_DIR\" r.json");
}

E2E(sandbox_plugin, shared_sandbox_gets_its_handle_back_and_stays)
{
    on("describe", DESCRIBED("\"options\":[\"reuse\"],\"operations\":[\"cancel\"]"));
    ok(RUN "--reuse k -- true && " RUN "--reuse k -- true && test -e box");
    assert_json("create.request", ".sandbox | .role == \"shared\" and .handle == {id: 7}");
    assert_json("r.json", SANDBOX ".state == \"kept\"");
    ok("custody stop $(custody ps --json | jq -r '.[].run') && test ! -e box");
}

E2E(sandbox_plugin, create_that_says_it_has_asked_for_nothing_leaves_no_doubt)
{
    const char *untouched = "echo '{\"progress\":\"\",\"settled\":true}' >&3; ";
    on("create", text("%s exit 1", untouched));
    assert_lacks(exits(125, RUN "-- true").err, "custody: \n");
    assert_journal_empty();
    on("create", text("%s echo '{\"progress\":\"asking\"}' >&3; exit 1", untouched));
    assert_has(exits(125, RUN "-- true").err, "may yet appear");
}

E2E(sandbox_plugin, ttl_is_passed_in_seconds_to_a_plugin_that_takes_it)
{
    behave();
    assert_has(exits(125, RUN "--ttl 2m -- true").err, "cannot honour --ttl");
    on("describe", DESCRIBED("\"options\":[\"ttl\"]"));
    ok(RUN "--ttl 2m -- true");
    assert_json("create.request", ".settings == {ttl: 120}");
}

E2E(sandbox_plugin, renewal_goes_on_through_a_failure_and_a_silent_command)
{
    on("describe", DESCRIBED("\"operations\":[\"renew\"]"));
    on("renew", "case $(grep -c renew calls) in 1) exit 1;; 2) reply '\"again\":0';; "
                "*) : >renewed; reply;; esac");
    ok(RUN "-- sh -c 'until test -e renewed; do sleep 0.1; done'");
    assert_json("renew.request", ".sandbox.handle == {id: 7}");
    cr_assert_str_eq(output("grep -c renew calls"), "3");
    assert_journal_empty();
}

E2E(sandbox_plugin, remote_sweep_removes_what_is_listed_only_by_force)
{
    behave();
    assert_has(exits(125, "custody sweep --remote puppet").err, "cannot list");
    on("describe", DESCRIBED("\"operations\":[\"list\"]"));
    const char *listing = "for n in odd custody-aaaaaaaaaaaaaaaa; do jq -nc --arg n $n "
                          "'{found: {name: $n, role: \"own\", handle: {id: \"x\"}}}' >&3; done; ";
    on("list", text("%s exit 1", listing));
    exits(123, "touch box; custody sweep --remote puppet --force");
    on("list", text("%s reply", listing));
    ok("custody sweep --remote puppet --json >listed; test -e box");
    assert_json("listed", "map([.sandbox, .id]) == [[\"custody-aaaaaaaaaaaaaaaa\", \"x\"]]");
    ok("custody sweep --remote puppet --force; test ! -e box");
    assert_json("destroy.request", ".sandbox.handle == {id: \"x\"} and .sandbox.role == \"own\"");
}
