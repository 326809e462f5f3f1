/* helper --exec: a command that uses the helper, and ends it by ending. */
#include "tests/support/harness.h"

#define HELPER "custody helper --receipt r.json "
#define HOLDS " -- mark a fake-helper --say {}"

E2E(exec, the_handshake_is_in_its_environment_and_not_on_stdout)
{
    write_file("said", "{\"base_url\":\"http://127.0.0.1:1/\\u0041\",\"port\":80}\n");
    cr_assert_str_eq(ok(HELPER "--exec 'printenv CUSTODY_HANDSHAKE CUSTODY_HANDSHAKE_BASE_URL "
                               "CUSTODY_HANDSHAKE_PORT' -- cat said -")
                         .out,
                     text("%shttp://127.0.0.1:1/A\n80\n", read_file("said")));
}

E2E(exec, it_gets_the_token_unmasked)
{
    write_file("said", "{\"token\":\"tok-7c4a8d09ca37\"}\n");
    ok(HELPER "--exec 'printenv CUSTODY_HANDSHAKE_TOKEN >seen' -- cat said -");
    cr_assert_str_eq(read_file("seen"), "tok-7c4a8d09ca37\n");
    assert_lacks(read_file("r.json"), "7c4a8d09ca37");
}

E2E(exec, a_value_is_never_shell_code)
{
    write_file("said", "{\"v\":\"$(touch ran); `touch ran`\",\"a=b\":1,\"nul\":\"x\\u0000y\"}\n");
    ok(HELPER "--exec 'echo \"$CUSTODY_HANDSHAKE_V\"' -- cat said - && test ! -e ran");
}

E2E(exec, its_status_is_custodys_and_the_helper_outlives_it)
{
    exits(5, HELPER "--exec 'flock --nonblock a true || exit 5'" HOLDS);
    assert_dead("a");
    cr_assert_str_eq(read_file("events"), "eof\n");
    assert_json("r.json", ".release.by == \"exit_code\"");
    exits(128 + SIGKILL, HELPER "--exec 'kill -KILL $$'" HOLDS);
}

E2E(exec, it_has_custodys_stdin)
{
    cr_assert_str_eq(output("echo input | " HELPER "--exec cat" HOLDS), "input");
}

E2E_BOTH(exec, what_it_leaves_is_removed)
{
    ok(HELPER "--exec 'setsid mark b & await b'" HOLDS);
    assert_dead("b");
}

E2E(exec, it_is_not_run_after_a_failed_handshake)
{
    exits(122, HELPER "--exec 'touch ran' -- echo hello");
    ok("test ! -e ran");
}

E2E(exec, a_signal_ends_both)
{
    struct job *job = start("exec " HELPER "--exec 'exec mark b'" HOLDS);
    wait_alive("b");
    job_signal(job, SIGTERM);
    job_exits(job, 128 + SIGTERM);
    assert_dead("a");
    assert_dead("b");
    cr_assert_str_eq(read_file("events"), "eof\n");
}

E2E(exec, the_helpers_death_ends_it)
{
    struct job *job = start("exec " HELPER "--exec 'exec mark b'" HOLDS);
    wait_alive("b");
    process_signal(process_open(wait_alive("a")), SIGKILL);
    cr_assert(job_wait(job).status != 0);
    assert_dead("b");
    assert_json("r.json", ".release.verified");
}
