/* The verdict table, for the rows that need no engine. */
#include "tests/support/harness.h"

#define HELPER "custody helper --receipt r.json --exec true "
#define AGENTENV HELPER "--profile agentenv "
#define SAYS_SANDBOX                                                                               \
    "--say '{\"base_url\": \"http://127.0.0.1:1\", \"mcp_url\": \"http://127.0.0.1:1\","           \
    " \"control_token\": null, \"sandbox_id\": \"s1\"}' "

static void assert_verified_by(const char *by)
{
    assert_json("r.json", ".release | .verified and .by == \"%s\" and .reason == null", by);
}

static void assert_unverified(void)
{
    assert_json("r.json",
                ".release | .verified == false and .by == null and (.reason | length > 0)");
}

E2E(verdict, only_processes_were_owned)
{
    ok("custody run --receipt r.json -- true");
    assert_verified_by("containment");
    assert_json("r.json", ".release.scope == [\"processes\"]");
    ok("custody run --receipt r.json --require-proof -- true");
    assert_verified_by("containment");
}

E2E(verdict, a_helper_exited_clean)
{
    ok(HELPER "-- fake-helper --say {}");
    assert_verified_by("exit_code");
}

E2E(verdict, a_helper_that_owned_only_processes_exited_unclean)
{
    ok(HELPER "-- fake-helper --say {} --exit 3");
    assert_verified_by("containment");
}

E2E(verdict, clean_exit_replaces_the_list)
{
    ok(HELPER "--clean-exit 3,4 -- fake-helper --say {} --exit 4");
    assert_verified_by("exit_code");
    ok(HELPER "--clean-exit 3,4 -- fake-helper --say {}");
    assert_verified_by("containment");
}

E2E(verdict, a_clean_exit_is_believed_where_there_never_was_an_engine)
{
    without_engine();
    ok(AGENTENV "-- fake-helper " SAYS_SANDBOX);
    assert_verified_by("exit_code");
    ok(AGENTENV "-- fake-helper " SAYS_SANDBOX "--exit 2");
    assert_verified_by("exit_code");
    assert_journal_empty();
}

E2E(verdict, require_proof_does_not_believe_it)
{
    without_engine();
    exits(123, AGENTENV "--require-proof -- fake-helper " SAYS_SANDBOX);
    assert_unverified();
}

E2E(verdict, an_unclean_exit_with_no_engine_is_unknown)
{
    without_engine();
    assert_has(exits(123, AGENTENV "-- fake-helper " SAYS_SANDBOX "--exit 1").err, "agent-s1");
    assert_unverified();
    assert_json("r.json", ".release.resources | length > 0 and all(.state == \"unknown\")");
}

E2E(verdict, selectors_were_never_filled)
{
    without_engine();
    exits(123, AGENTENV "-- true");
    assert_unverified();
    assert_json("r.json", ".release.reason | contains(\"agent-\")");
}

E2E(verdict, an_error_and_a_clean_exit_mean_that_nothing_came_up)
{
    without_engine();
    exits(122, AGENTENV "-- fake-helper --say '{\"error\": \"no\"}' --until start --exit 2");
    assert_verified_by("exit_code");
    exits(123, AGENTENV "-- fake-helper --say '{\"error\": \"no\"}' --until start --exit 1");
    assert_unverified();
}

E2E(verdict, a_helper_that_never_ran_created_nothing)
{
    without_engine();
    exits(127, AGENTENV "-- no-such-helper");
    assert_json("r.json", ".release.verified");
}
