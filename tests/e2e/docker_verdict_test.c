/* Whose a match is, and what can be said when the engine is away: releases and sweeps. */
#include "tests/support/docker.h"

#define AGENTENV "custody helper --profile agentenv --receipt r.json -- fake-helper "
#define HANDSHAKE(id)                                                                              \
    "--say '{\"base_url\": \"http://localhost\", \"mcp_url\": \"http://localhost\", "              \
    "\"control_token\": null, \"sandbox_id\": \"" id "\"}' "

static struct job *hold(const char *line)
{
    struct job *run = start("exec %s", line);
    job_first_line(run);
    return run;
}

static struct outcome let_go(struct job *run, int status)
{
    job_close_input(run);
    return job_exits(run, status);
}

static void assert_containers(const char *names)
{
    cr_assert_str_eq(output("ls e/containers | xargs"), names);
}

/* Leaves the container `ours` behind, since the engine is down at the release, and restarts it. */
static struct outcome release_while_engine_is_down(const char *selectors)
{
    struct job *engine = fake_engine("e", "");
    struct job *run =
        hold(text("custody run --receipt r.json %s -- sh -c 'printf \"k=v\\nrun=%%s\" "
                  "$CUSTODY_RUN > e/containers/ours; echo; cat'",
                  selectors));
    fake_engine_stop(engine);
    struct outcome outcome = let_go(run, 123);
    fake_engine("e", "");
    return outcome;
}

E2E(docker_verdict, name_and_label_are_a_union)
{
    fake_engine("e", "");
    struct job *run = hold(AGENTENV HANDSHAKE("s1") "--exit 1");
    ok("cd e/containers; echo agentenv.sandbox=s1 | tee agent-s1 b; echo agentenv.sandbox=s2 > c");
    let_go(run, 0);
    assert_containers("c");
    cr_assert_str_eq(output("grep -c DELETE e/log"), "2");
    assert_json("r.json", ".release | .by == \"removal\" and "
                          "([.resources[].name] | sort) == [\"agent-s1\", \"b\"]");
}

E2E(docker_verdict, a_clean_exit_is_checked_all_the_same)
{
    fake_engine("e", "");
    let_go(hold(AGENTENV HANDSHAKE("s1")), 0);
    assert_json("r.json", ".release.by == \"exit_code\"");
    struct job *run = hold(AGENTENV HANDSHAKE("s1"));
    ok("touch e/containers/agent-s1");
    let_go(run, 0);
    assert_containers("");
    assert_json("r.json", ".release.by == \"removal\"");
}

E2E(docker_verdict, a_failed_look_names_both_filters_and_a_sweep_finishes)
{
    fake_engine("e", "");
    struct job *run = hold(AGENTENV HANDSHAKE("s1") "--exit 1");
    ok("touch e/containers/agent-s1; echo error > e/quirks");
    const char *said = let_go(run, 123).err;
    assert_has(said, "the disk is on fire");
    assert_has(said, "name=agent-s1");
    assert_has(said, "label=agentenv.sandbox=s1");
    exits(123, "custody sweep");
    assert_containers("agent-s1");

    ok(": > e/quirks; custody sweep");
    assert_containers("");
    assert_json("r.json", ".release.verified and .release.by == \"removal\"");
    cr_assert_str_eq(read_file("events"), "eof\n");
    assert_journal_empty();
}

E2E(docker_verdict, a_handshake_cannot_claim_what_was_already_there)
{
    fake_engine("e", "");
    ok("touch e/containers/agent-s1; echo agentenv.sandbox=s1 | tee "
       "e/{containers,networks,volumes}/old");
    let_go(hold(AGENTENV HANDSHAKE("s1")), 0);
    ok("! grep DELETE e/log");
    assert_json("r.json",
                "[.release.resources[].state] == [\"kept\", \"kept\", \"kept\", \"kept\"]");
}

E2E(docker_verdict, an_id_that_is_no_name_still_selects_by_label)
{
    fake_engine("e", "");
    struct job *run = hold(AGENTENV HANDSHAKE("a b|.*&x"));
    ok("echo 'agentenv.sandbox=a b|.*&x' > e/containers/ours; touch e/containers/agent-a");
    let_go(run, 0);
    assert_containers("agent-a");
}

E2E(docker_verdict, an_unfilled_selector_is_unverified_and_the_others_still_act)
{
    fake_engine("e", "");
    struct job *run = hold("custody helper --receipt r.json --docker-name 'box-{id}' "
                           "--docker-label k=v -- fake-helper --say '{\"id\": \"\"}'");
    ok("echo k=v > e/containers/ours; touch e/containers/box-");
    assert_has(let_go(run, 123).err, "ps -a --filter name=box-");
    assert_containers("box-");
}

E2E(docker_verdict, nothing_is_owned_if_nothing_came_up)
{
    fake_engine("e", "");
    exits(122, AGENTENV "--say '{\"error\": \"no\"}' --until start --exit 2");
    assert_json("r.json", ".release.verified");
    exits(123, AGENTENV "--say '{\"error\": \"no\"}' --until start --exit 1");
    ok("echo error > e/quirks");
    exits(127, "custody run --docker-label k=v -- ./missing");
}

E2E(docker_verdict, only_a_clean_helper_is_believed_where_there_is_no_engine)
{
    without_engine();
    let_go(hold(AGENTENV HANDSHAKE("s1")), 0);
    assert_json("r.json", ".release.verified and .release.by == \"exit_code\"");
    assert_has(let_go(hold(AGENTENV HANDSHAKE("s1") "--exit 1"), 123).err, "no-engine.sock");
    exits(123, "custody run --docker-label k=v -- true");
    let_go(hold("custody helper --require-proof --docker-label k=v -- fake-helper --say {}"), 123);
}

E2E(docker_verdict, an_engine_that_vanished_is_not_no_engine)
{
    struct job *engine = fake_engine("e", "");
    struct job *run = hold(AGENTENV HANDSHAKE("s1"));
    fake_engine_stop(engine);
    ok("rm e/sock");
    let_go(run, 123);
}

E2E(docker_verdict, a_sweep_uses_the_recorded_engine)
{
    assert_has(release_while_engine_is_down("--docker-label 'run={run}'").err, "custody sweep");
    assert_json("r.json", "all(.release.resources[]; .state == \"unknown\")");
    fake_engine("other", "");
    ok("cp e/containers/ours other/containers/; cd / && custody sweep");
    assert_containers("");
    cr_assert_str_eq(read_file("other/log"), "");
    assert_journal_empty();
}

E2E(docker_verdict, another_engine_at_the_same_socket_proves_nothing)
{
    release_while_engine_is_down("--docker-label 'run={run}'");
    ok("mv e/id first; echo second > e/id");
    struct outcome sweep = exits(123, "custody sweep --force");
    assert_has(text("%s%s", sweep.out, sweep.err), "second");
    assert_containers("ours");
    ok("mv first e/id; custody sweep");
    assert_containers("");
}

E2E(docker_verdict, a_sweep_needs_force_for_a_fixed_selector_and_keeps_what_was_kept)
{
    ok("mkdir -p e/containers; echo k=v > e/containers/old");
    assert_has(release_while_engine_is_down("--docker-label k=v").err, "sweep --force");
    exits(123, "custody sweep");
    sh("custody sweep --force --dry-run");
    assert_containers("old ours");
    ok("custody sweep --force");
    assert_containers("old");
    assert_journal_empty();
}

E2E(docker_verdict, a_sweep_removes_recorded_ids_and_only_reports_newcomers)
{
    fake_engine("e", "");
    ok("echo lying > e/quirks");
    exits(123, "custody run --docker-label k=v -- sh -c "
               "'echo k=v | tee e/containers/ours e/volumes/ours e/volumes/reused'");
    ok(": > e/quirks; echo k=v > e/containers/newcomer; touch -d tomorrow e/volumes/reused");
    exits(123, "custody sweep");
    assert_containers("newcomer");
    cr_assert_str_eq(output("ls e/volumes"), "reused");
}

E2E(docker_verdict, without_a_first_look_only_the_run_id_shows_ownership)
{
    fake_engine("e", "");
    ok("echo error > e/quirks; echo k=v > e/containers/old");
    exits(123, "custody run --receipt r.json --docker-label k=v --docker-label 'run={run}' -- "
               "sh -c ': > e/quirks; echo run=$CUSTODY_RUN > e/containers/ours'");
    assert_containers("old");
    assert_json("r.json", ".release.resources[] | select(.name == \"old\") | "
                          ".state == \"unknown\" and (.remedy | contains(\"--force\"))");
}

E2E(docker_verdict, an_empty_selector_is_refused_before_anything_starts)
{
    without_engine();
    assert_has(exits(125, "custody run --docker-label k= -- touch ran").err, "--docker-label");
    assert_has(exits(125, "custody run --docker-name '' -- touch ran").err, "--docker-name");
    exits(125, "custody run --docker-name '{id}' -- touch ran");
    ok("test ! -e ran");
}
