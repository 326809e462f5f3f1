/* custody sandbox hermes. */
#include "tests/support/docker.h"

E2E(hermes, the_default_is_local_and_flags_win)
{
    setenv("TERMINAL_CWD", "/usr", 1);
    setenv("TERMINAL_DOCKER_IMAGE", "for-another-backend", 1);
    cr_assert_str_eq(output("custody sandbox hermes -- pwd"), "/usr");
    cr_assert_str_eq(output("custody sandbox hermes --cwd /etc -- pwd"), "/etc");
    assert_journal_empty();
}

E2E(hermes, its_times_end_a_command_and_an_unused_hold)
{
    exits(124, "TERMINAL_TIMEOUT=0.1 custody sandbox hermes -- sleep 300");
    ok("TERMINAL_TIMEOUT=0.001 custody sandbox hermes --timeout 1h -- sleep 0.1");
    assert_has(output("TERMINAL_LIFETIME_SECONDS=0.1 custody sandbox hermes --hold"), "\"local\"");
}

E2E(hermes, persistence_is_off_unless_set)
{
    ok("TERMINAL_CONTAINER_PERSISTENT=False custody sandbox hermes -- true");
    assert_journal_empty();
    setenv("TERMINAL_CONTAINER_PERSISTENT", "Yes", 1);
    ok("custody sandbox hermes -- sh -c 'echo kept >file'; test ! -e file");
    cr_assert_str_eq(output("custody sandbox hermes -- cat file"), "kept");
}

E2E(hermes, a_variable_that_cannot_be_honoured_is_named)
{
    static const char *const cases[][2] = {
        {"TERMINAL_ENV=teleport", "TERMINAL_ENV: unknown backend 'teleport'"},
        {"TERMINAL_CONTAINER_DISK=512", "TERMINAL_CONTAINER_DISK: the local backend cannot"},
        {"TERMINAL_TIMEOUT=soon", "TERMINAL_TIMEOUT: --timeout needs a duration"},
        {"TERMINAL_ENV=docker TERMINAL_DOCKER_VOLUMES=/a:/b", "VOLUMES: it must be a JSON array"},
        {"TERMINAL_ENV=docker TERMINAL_DOCKER_EXTRA_ARGS='[\"--gpus\"]'", "EXTRA_ARGS: custody"},
        {"TERMINAL_ENV=ssh TERMINAL_CONTAINER_CPU=2", "TERMINAL_CONTAINER_CPU: the ssh backend"},
    };
    without_engine();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_has(exits(125, "%s custody sandbox hermes -- true", cases[i][0]).err, cases[i][1]);
        assert_has(ok("%s custody doctor hermes", cases[i][0]).out, cases[i][1]);
    }
    assert_has(ok("custody doctor hermes --json").out, "\"sandbox local\",\"status\":\"ok\"");
}

E2E(hermes, docker_gets_its_settings_and_defaults)
{
    need_engine();
    ok("mkdir shared; echo mounted >shared/file");
    struct job *hold = start(
        "TERMINAL_ENV=docker TERMINAL_DOCKER_IMAGE=$IMAGE TERMINAL_DOCKER_NETWORK=false "
        "TERMINAL_CWD=/home/me TERMINAL_DOCKER_VOLUMES=\"[\\\"$PWD/shared:/s:ro\\\"]\" "
        "TERMINAL_DOCKER_ENV='{\"A\":\"a\",\"B\":1}' TERMINAL_DOCKER_FORWARD_ENV='[\"C\"]' C=c "
        "TERMINAL_DOCKER_EXTRA_ARGS='[]' exec custody sandbox hermes --hold --env B=b");
    write_file("line", job_first_line(hold));
    cr_assert_str_eq(
        output("custody exec $(jq -r .run line) -- sh -c 'echo $A$B$C $PWD $(cat /s/*)'"),
        "abc /root mounted");
    cr_assert_str_eq(output("docker inspect $(jq -r .sandbox line) | jq -c '.[0].HostConfig |"
                            "[.NetworkMode, .Memory, .ShmSize]'"),
                     "[\"none\",5368709120,1073741824]");
    job_close_input(hold);
    job_exits(hold, 0);
    assert_not_in_docker("container", "$(jq -r .sandbox line)");
    assert_journal_empty();
}

E2E(hermes, its_timeout_is_the_default_of_each_exec)
{
    struct job *hold = start("TERMINAL_TIMEOUT=0.1 exec custody sandbox hermes --hold");
    write_file("line", job_first_line(hold));
    setenv("RUN", output("jq -r .run line"), 1);
    exits(124, "custody exec $RUN -- sleep 300");
    ok("custody exec $RUN --timeout 1h -- sleep 0.3");
    ok("custody exec $RUN --timeout 0 -- sleep 0.3");
    job_close_input(hold);
    job_exits(hold, 0);
    ok("TERMINAL_TIMEOUT=0.001 custody sandbox hermes --hold --exec-timeout 1h "
       "--exec 'custody exec $CUSTODY_RUN -- sleep 0.1'");
}

E2E(hermes, a_local_directory_may_start_with_a_tilde)
{
    cr_assert_str_eq(output("HOME=/usr TERMINAL_CWD='~' custody sandbox hermes -- pwd"), "/usr");
    cr_assert_str_eq(output("HOME=/usr TERMINAL_CWD='~/bin' custody sandbox hermes -- pwd"),
                     "/usr/bin");
}
