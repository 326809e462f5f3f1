#include <string.h>

#include "tests/support/docker.h"
#include "tests/support/harness.h"
#include "tests/support/modes.h"

#define MEBIBYTES(count) #count " * 1048576"

static const char *const modes[] = {"auto", "subreaper", "pidns"};

#define EACH_MODE(mode) for (const char *const *(mode) = modes; (mode) < modes + 3; (mode)++)

static void need_limits(void)
{
    require("custody run --memory 1G --pids 99 --cpus 1 --cpuset 0 -- true",
            "needs the memory, pids, cpu and cpuset controllers");
}

static const char *cgroups_of(const char *run)
{
    return output("find /sys/fs/cgroup -ignore_readdir_race -name custody-%s || true", run);
}

static void assert_released(const char *receipt)
{
    assert_json(receipt, ".release.verified");
    cr_assert_str_empty(cgroups_of(output("jq -r .run %s", receipt)));
    assert_journal_empty();
}

E2E_ROOT(limits, memory_is_for_the_whole_tree)
{
    need_limits();
    EACH_MODE(mode)
    {
        const char *run = text("custody run --contain %s --memory 64M --receipt r.json", *mode);
        ok("%s -- consume 40 0", run);
        assert_json("r.json", ".ended_by == \"exit\" and .limit == null");
        assert_has(exits(124, "%s -- consume 40 0 consume 40 0", run).err, "--memory limit");
        assert_json("r.json", ".ended_by == \"limit\" and .limit == \"memory\"");
        assert_released("r.json");
    }
}

E2E_ROOT(limits, a_sweep_that_cannot_see_their_cgroups_does_not_verify)
{
    need_limits();
    struct job *job =
        start("exec custody run --contain pidns --pids 99 --receipt r.json -- mark a");
    wait_alive("a");
    kill_both(job);
    wait_dead("a");
    const char *blind = "unshare -m sh -c 'mount -t tmpfs none /sys/fs/cgroup && custody sweep'";
    assert_has(exits(123, "%s", blind).err, "cannot be seen from here");
    cr_assert_str_not_empty(cgroups_of(output("jq -r .run r.json")));
    ok("custody sweep");
    assert_released("r.json");
}

E2E_ROOT(limits, a_daemon_that_is_killed_for_memory_ends_the_run)
{
    need_limits();
    exits(124, "custody run --memory 32M --receipt r.json -- "
               "mark a sh -c '(setsid consume 64 0 &); sleep 600'");
    assert_dead("a");
    assert_json("r.json", ".limit == \"memory\"");
}

E2E_ROOT(limits, an_inner_runs_limit_is_not_the_outers)
{
    need_limits();
    ok("custody run --memory 256M --receipt outer.json -- sh -c 'exec custody run --memory 32M "
       "--receipt inner.json -- consume 64 0' || test $? = 124");
    assert_json("inner.json", ".limit == \"memory\"");
    assert_json("outer.json", ".ended_by == \"exit\" and .exit_code == 124");
    assert_released("outer.json");
}

E2E_ROOT(limits, a_full_file_cache_is_not_out_of_memory)
{
    need_limits();
    require("test $(stat -fc %T .) != tmpfs", "needs a folder on a disk");
    ok("custody run --memory 16M -- dd if=/dev/zero of=file bs=1M count=40 oflag=dsync");
}

E2E_ROOT(limits, pids_are_blamed_only_for_a_failure)
{
    need_limits();
    write_file("forks", "for i in 1 2 3 4 5 6 7 8; do sleep 600 & echo $i; done");
    EACH_MODE(mode)
    {
        const char *run = text("custody run --contain %s --pids 5 --receipt r.json", *mode);
        cr_assert_str_eq(exits(124, "%s -- sh forks", run).out, "1\n2\n3\n4\n");
        assert_json("r.json", ".limit == \"pids\"");
        assert_released("r.json");
        ok("%s -- sh -c 'sh forks; exit 0'", run);
        exits(3, "%s -- sh -c 'exit 3'", run);
    }
}

E2E_ROOT(limits, cpu_time_adds_up_over_processes)
{
    need_limits();
    EACH_MODE(mode)
    {
        exits(124,
              "custody run --contain %s --cpu-time 300ms --receipt r.json -- "
              "sh -c 'for i in $(seq 100); do consume 0 100; done'",
              *mode);
        assert_json("r.json", ".limit == \"cpu_time\" and .usage.cpu_ms >= 300");
    }
    ok("custody run --cpu-time 1m -- true");
}

E2E_USER(limits, cpu_time_needs_only_a_cgroup)
{
    need_mode("cgroup");
    exits(124, "custody run --cpu-time 100ms -- consume 0 20000");
    assert_no_cgroup_left();
}

E2E_ROOT(limits, cpus_and_cpuset_are_enforced)
{
    need_limits();
    ok("custody run --cpus 0.25 --receipt r.json -- consume 0 200");
    assert_json("r.json", ".usage.wall_ms > 500");
    assert_has(
        output("custody run --cpuset 0 -- sh -c 'taskset -p ff $$; taskset -cp $$' | tail -1"),
        "list: 0");
    cr_assert_str_eq(output("custody sandbox local --cpuset 0 -- nproc"), "1");
    assert_has(exits(125, "custody run --cpuset 0,8000 -- touch ran").err, "CPU 8000 is not");
    ok("test ! -e ran");
    assert_journal_empty();
}

E2E_ROOT(limits, a_helper_and_its_exec_share_them)
{
    need_limits();
    exits(124, "custody helper --memory 64M --receipt r.json --exec 'consume 40 0' -- "
               "consume 40 0 sh -c 'echo {}; cat'");
    assert_json("r.json", ".limit == \"memory\"");
    assert_released("r.json");
}

E2E_ROOT(limits, a_sweep_removes_their_cgroups)
{
    need_limits();
    struct job *job = start("exec custody run --memory 64M --pids 9 --cpus 1 -- mark a");
    wait_alive("a");
    const char *run = orphan_run(job, "a");
    cr_assert_str_not_empty(cgroups_of(run));
    ok("custody sweep");
    assert_dead("a");
    cr_assert_str_empty(cgroups_of(run));
}

E2E_USER(limits, one_that_cannot_be_enforced_is_refused)
{
    require("! custody run --memory 1G -- true", "this user may set limits");
    const char *said = exits(125, "custody run --memory 1G -- touch ran").err;
    assert_has(said, "cannot enforce --memory");
    cr_assert_not_null(strstr(said, " ("), "no remedy: %s", said);
    assert_has(sh("custody doctor").out, "cannot enforce --memory");
    assert_has(exits(125, "echo 'touch ran' | custody batch --pids 9 -").err, "--pids");
    ok("test ! -e ran");
}

E2E(limits, nonsense_is_refused)
{
    static const char *const options[] = {"--cpus 0",     "--cpus 1e3",  "--cpuset 3-1",
                                          "--cpuset 1,",  "--cpuset -1", "--cpuset 99999",
                                          "--cpu-time x", "--pids 0",    "--memory 512"};
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        exits(125, "custody run %s -- touch ran", options[i]);
    assert_has(exits(125, "custody sandbox ssh --host h --cpu-time 1 -- true").err,
               "cannot honour");
    ok("test ! -e ran");
}

E2E_ROOT(limits, each_trial_has_its_own_figures)
{
    need_limits();
    write_file("t.jsonl", "{\"command\": \"consume 100 300\"}\n"
                          "{\"command\": \"consume 100 0\", \"memory\": \"32M\"}\n"
                          "{\"command\": \"true\"}\n");
    exits(1, "custody batch --out o t.jsonl");
    ok("jq -s . o/results.jsonl > all");
    assert_json("all", "map(.outcome) == [\"passed\", \"limit\", \"passed\"]");
    assert_json("all", ".[0].usage | .cpu_ms >= 300 and .peak_memory_bytes > " MEBIBYTES(100));
    assert_json("all", ".[2].usage | .cpu_ms < 300 and .peak_memory_bytes < " MEBIBYTES(20));
}

/* Two daemons hold 30M and use 150 ms each, and are still there when the command ends. */
#define ESCAPEES                                                                                   \
    "sh -c 'for i in a b; do (setsid consume 30 150 mark $i &); done; await a; await b'"

E2E_ROOT(accounting, escaped_and_killed_processes_count)
{
    need_limits();
    EACH_MODE(mode)
    {
        ok("rm -f a b; custody run --contain %s --receipt r.json -- " ESCAPEES, *mode);
        assert_json("r.json", ".usage | .cpu_ms >= 300 and .peak_memory_bytes > " MEBIBYTES(60));
        assert_json("r.json", ".usage.measured_by | [.cpu, .peak_memory] | all(test(\"cgroup\"))");
        assert_released("r.json");
    }
}

E2E_USER(accounting, without_cgroups_the_method_says_so)
{
    ok("custody run --receipt r.json -- " ESCAPEES);
    require("jq -e '.containment == \"subreaper\"' r.json", "this user has cgroups");
    assert_json("r.json", ".usage | .cpu_ms >= 300 and .peak_memory_bytes > " MEBIBYTES(30));
    assert_json("r.json", ".usage.measured_by | .cpu == \"rusage\" and "
                          "(.peak_memory == \"largest_process\" or .peak_memory == \"sampled\")");
    ok("printf 'consume 100 300\\ntrue' | custody batch --out o - && tail -1 o/results.jsonl > "
       "last");
    assert_json("last", ".usage | .cpu_ms < 300 and .peak_memory_bytes < " MEBIBYTES(100));
}

/* Three processes hold 30 MiB each. The command ends once its parent, which is custody's, has woken
 * often enough to have sampled them. */
#define HOLDERS                                                                                    \
    "for i in 1 2 3; do consume 30 0 mark $i & done; await 1 2 3\n"                                \
    "naps() { sed -n 's/^voluntary_ctxt_switches:.//p' /proc/$PPID/status; }\n"                    \
    "enough=$(($(naps) + 3)); until [ $(naps) -ge $enough ]; do sleep 0.05; done\n"

E2E_USER(accounting, without_a_memory_cgroup_the_processes_are_added_up)
{
    ok("custody run --receipt r.json -- true");
    require("jq -e '.usage.measured_by.peak_memory == \"largest_process\"' r.json",
            "this user has a memory cgroup");
    write_file("holders", HOLDERS);
    ok("custody run --receipt r.json -- sh holders");
    assert_json("r.json", ".usage | .measured_by.peak_memory == \"sampled\" and "
                          ".peak_memory_bytes > " MEBIBYTES(90));
}

E2E(accounting, the_teardown_does_not_count)
{
    ok("custody run --grace 1s --cleanup 'consume 100 500' --receipt r.json -- "
       "sh -c 'date +%%s%%3N > began; trap \"\" TERM; mark a & await a' && date +%%s%%3N > ended");
    assert_json("r.json", ".usage | .cpu_ms < 500 and .peak_memory_bytes < " MEBIBYTES(100));
    assert_json("r.json", ".usage.wall_ms < %s - 1000", output("echo $(($(<ended) - $(<began)))"));
}

E2E_ROOT(accounting, figures_outlast_the_keeper)
{
    need_limits();
    struct job *job = start("exec custody run --receipt r.json -- consume 30 150 mark a");
    wait_alive("a");
    process_signal(keeper_of(job), SIGKILL);
    job_wait(job);
    assert_json("r.json", ".usage | .cpu_ms >= 150 and .peak_memory_bytes > " MEBIBYTES(30));
    assert_released("r.json");
}

E2E(limits, a_containers_kill_for_memory_is_named)
{
    need_engine();
    const char *box = "custody sandbox docker --image $IMAGE --memory 16M --receipt r.json";
    exits(137, "%s -- tail /dev/zero </dev/null", box);
    assert_json("r.json", ".ended_by == \"exit\" and .limit == \"memory\"");
    exits(137, "echo | %s -- sh -c 'tail /dev/zero; tail /dev/zero'", box);
    assert_json("r.json", ".ended_by == \"exit\" and .limit == \"memory\"");
    exits(137, "%s -- sh -c 'kill -KILL $$'", box);
    assert_json("r.json", ".limit == null");
}

E2E(accounting, a_container_is_measured_from_inside)
{
    need_engine();
    cr_assert_str_eq(
        output("custody sandbox docker --image $IMAGE --cpuset 0 --receipt r.json -- nproc"), "1");
    assert_json("r.json", ".usage | .wall_ms > 0 and .cpu_ms != null and .peak_memory_bytes > 0");
    assert_json("r.json", "[.usage.measured_by[]] == [\"clock\", \"rusage\", \"largest_process\"]");
}
