/* The command's directory, environment and process group. */
#include "tests/support/harness.h"

E2E(surroundings, arguments_arrive_unchanged)
{
    cr_assert_str_eq(output("custody run -- printf '[%%s]' '' 'a b' '*' $'\\xff\\n'"),
                     "[][a b][*][\xff\n]");
}

E2E(surroundings, the_environment_gains_only_the_run_id)
{
    ok("env | grep -v ^_= | sort >without");
    ok("custody run --receipt r.json -- env | grep -v ^_= | sort >with");
    cr_assert_str_eq(output("comm -3 with without"),
                     output("jq -r '\"CUSTODY_RUN=\" + .run' r.json"));
}

E2E(surroundings, env_sets_replaces_and_passes_on)
{
    const char *seen = ok("A=old B=ours custody run --env A=x=y --env B --env C= -- env").out;
    assert_has(seen, "A=x=y\n");
    assert_lacks(seen, "A=old");
    assert_has(seen, "B=ours\n");
    assert_has(seen, "C=\n");
}

E2E(surroundings, clear_env_leaves_what_was_named)
{
    cr_assert_str_eq(output("B=ours custody run --env A=1 --clear-env --env B --env UNSET -- env"
                            " | cut -d= -f1 | sort | xargs"),
                     "A B CUSTODY_RUN");
}

E2E(surroundings, cwd_moves_the_command_but_not_the_receipt)
{
    ok("mkdir inner");
    cr_assert_str_eq(output("custody run --cwd inner --receipt r.json -- pwd -P"),
                     output("realpath inner"));
    ok("test -s r.json");
}

E2E(surroundings, the_umask_and_limits_are_the_callers)
{
    cr_assert_str_eq(
        output("umask 027; ulimit -Sn 200; custody run -- sh -c 'umask; ulimit -n' | xargs"),
        "0027 200");
}

E2E(surroundings, front_keeper_and_command_each_lead_a_group)
{
    struct job *job = start("exec custody run -- mark a");
    pid_t command = wait_alive("a");
    pid_t keeper = process_parent(command).pid;
    cr_assert_eq(process_parent(keeper).pid, job->pid);
    ok("test $(ps -o pgid= -p %d) = %d", command, command);
    ok("test $(ps -o pgid= -p %d) = %d", keeper, keeper);
}
