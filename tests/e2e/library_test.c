/* libcustody in a host. Most of the checks are in tests/hosts/, under the test's name. */
#include "tests/support/docker.h"

#if defined(__SANITIZE_ADDRESS__) || defined(UNDER_GCOV)
#define MANY_RUNS 200
#else
#define MANY_RUNS 10000
#endif

static const char *host(const char *name)
{
    return text("'%s/%s'", built_path("hosts"), name);
}

static void play(const char *program, const char *scenario)
{
    struct outcome outcome = ok("%s %s", program, scenario);
    cr_assert_str_empty(outcome.out);
    cr_assert_str_empty(outcome.err);
    wait_until("test \"$(custody ps --json)\" = '[]'");
}

#define HOSTED(name)                                                                               \
    E2E(library, name)                                                                             \
    {                                                                                              \
        play(host("host"), #name);                                                                 \
    }

HOSTED(a_command_is_reported)
HOSTED(a_handshake_is_given_unmasked)
HOSTED(a_server_is_held_and_its_death_is_told)
HOSTED(a_stack_gives_each_services_handshake)
HOSTED(a_held_sandbox_takes_files_and_commands)
HOSTED(a_stage_that_is_skipped_is_an_error)
HOSTED(bad_usage_starts_nothing)
HOSTED(a_request_larger_than_the_socket_arrives)
HOSTED(a_signal_begins_no_release)
HOSTED(a_second_cancel_cuts_the_grace_short)
HOSTED(the_tail_is_masked)
HOSTED(an_unverified_release_is_retried)
HOSTED(freeing_waits_for_the_release)
HOSTED(a_killed_server_is_reported)

HOSTED(pipes_are_taken)
HOSTED(pipes_that_are_not_taken_are_closed)
HOSTED(one_socket_is_given_twice)
HOSTED(a_late_reader_loses_nothing)
HOSTED(output_to_a_full_disk_is_no_success)
HOSTED(only_kept_descriptors_are_passed_on)
HOSTED(standard_descriptors_are_closed)

HOSTED(sigchld_is_ignored)
HOSTED(the_hosts_children_are_not_reaped)
HOSTED(the_host_reaps_first)
HOSTED(a_forked_child_cannot_end_a_run)
HOSTED(sigpipe_is_not_raised)
HOSTED(signal_state_and_environment_stay_with_the_host)
HOSTED(a_run_gets_the_present_environment_and_directory)
HOSTED(signals_do_not_interrupt)
HOSTED(no_call_is_a_cancellation_point)
HOSTED(descriptors_run_out)
HOSTED(a_run_outlives_the_thread_that_started_it)

E2E(library, streams_are_inherited_and_swapped)
{
    struct outcome outcome = ok("echo ping | %s streams_are_inherited_and_swapped", host("host"));
    cr_assert_str_eq(outcome.out, "log\n");
    cr_assert_str_eq(outcome.err, "ping\n");
}

E2E_ROOT(library, the_servers_pid_is_reused)
{
    require("unshare --pid --fork --mount-proc test -w /proc/sys/kernel/ns_last_pid",
            "the next pid cannot be chosen here");
    play(text("unshare --pid --fork --kill-child --mount-proc %s", host("host")),
         "the_servers_pid_is_reused");
}

static void name_the_program(void)
{
    setenv("CUSTODY_PROGRAM", built_path("bin/custody"), 1);
}

E2E(library, memory_runs_out)
{
    name_the_program();
    set_deadline(300);
    play(host("host-static"), "memory_runs_out_once");
    play(host("host-static"), "memory_runs_out_for_good");
}

/* Kills the host alone, while its forked child has a copy of every descriptor. */
static void kill_holder(struct job *holder)
{
    struct process forked = process_open((pid_t)strtol(job_first_line(holder), NULL, 10));
    assert_alive("a");
    assert_alive("b");
    job_signal(holder, SIGKILL);
    wait_dead("a");
    wait_dead("b");
    wait_until("test \"$(custody ps --json)\" = '[]'");
    cr_assert(process_is_alive(forked));
}

E2E(library, a_killed_host_leaves_no_process)
{
    unsetenv("TAG");
    write_file("helper", "setsid mark $1 & await $1; echo {}; cat");
    kill_holder(start("exec %s hold_and_fork 'sh helper a' 'sh helper b'", host("host")));
}

E2E(library, a_killed_host_leaves_no_container)
{
    need_engine();
    set_deadline(120);
    write_file("helper",
               "docker run -d --network none --name $TAG-$1 $IMAGE >&2\n"
               "setsid mark $1 & await $1; echo \"{\\\"name\\\": \\\"$TAG-$1\\\"}\"; cat");
    struct job *holder = start("exec %s hold_and_fork 'sh helper a' 'sh helper b'", host("host"));
    job_first_line(holder);
    assert_in_docker("container", "$TAG-a");
    assert_in_docker("container", "$TAG-b");
    kill_holder(holder);
    assert_not_in_docker("container", "$TAG-a");
    assert_not_in_docker("container", "$TAG-b");
}

E2E(library, sixteen_threads_are_clean_under_tsan)
{
    name_the_program();
    set_deadline(300);
    /* An older ThreadSanitizer cannot cope with a newer kernel's address randomization. */
    const char *prefix = sh("setarch -R true").status == 0 ? "setarch -R" : "";
    play(text("%s %s", prefix, host("host-tsan")), "threads");
}

E2E(library, many_runs_leak_nothing)
{
    set_deadline(900);
    setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1);
    play(host("host"), text("in_turn %d", MANY_RUNS));
}

E2E(library, a_run_costs_one_descriptor)
{
    cr_assert_str_eq(output("%s at_once 20", host("host")), "holding");
}

E2E(library, the_embedding_example_prints_a_verified_receipt)
{
    ok("%s >r.json", host("embed"));
    assert_json("r.json", ".release | .verified and .resources[0].state == \"removed\"");
    assert_has(exits(1, "%s sh -c 'echo no disk >&2'", host("embed")).err, "no disk");
}

E2E(library, the_event_loop_example_holds_many_helpers)
{
    cr_assert_str_eq(output("%s | grep -c 'nothing is left'", host("event_loop")), "20");
    assert_has(exits(1, "CUSTODY_PROGRAM=absent %s", host("event_loop")).err, "absent");
}
