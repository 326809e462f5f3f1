/* What a plain run must not do, seen in its system calls rather than on a clock. */
#include "tests/support/harness.h"

/* LeakSanitizer cannot work under a tracer. */
static const char *trace(const char *before, const char *command)
{
    require("strace -o /dev/null true", "strace cannot trace here");
    ok("%s ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -f -o trace %s", before, command);
    return read_file("trace");
}

E2E(cost, a_plain_run_loads_no_libcurl_and_waits_for_no_disk)
{
    const char *calls = trace("", "custody run -- /bin/true");
    assert_has(calls, "execve(\"/bin/true\"");
    assert_lacks(calls, "libcurl");
    assert_lacks(calls, "sync(");
    assert_lacks(calls, "syncfs(");
    assert_lacks(calls, "SYNC");
    assert_lacks(calls, "nanosleep(");
}

#ifndef UNDER_GCOV /* which opens and closes a file for each object */
E2E(cost, a_huge_open_file_limit_costs_nothing)
{
    require("test $(ulimit -Hn) -ge 4096", "the hard open-file limit is small");
    static const char *const commands[] = {
        "custody run -- /bin/true",
        "custody helper --exec true -- fake-helper --say {}",
    };
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        trace("ulimit -n $(ulimit -Hn);", commands[i]);
        ok("test $(grep -cE ' (close|fcntl)\\(' trace) -lt 1000");
    }
}
#endif

E2E(cost, an_idle_run_waits_with_no_timer)
{
    require("custody run --receipt r.json -- true && jq -e '.usage.measured_by.peak_memory | "
            "test(\"cgroup\")' r.json",
            "memory has to be sampled here");
    struct job *job = start("exec custody run --receipt r.json -- mark a");
    pid_t keeper = process_parent(wait_alive("a")).pid;
    /* The sleep is the span that is watched. A busy machine can only cause another try. */
    wait_until("wakes() { grep -h ctxt_switches /proc/{%d,%d}/status; };"
               "before=$(wakes) && sleep 1.1 && test \"$before\" = \"$(wakes)\"",
               job->pid, keeper);
}

E2E(cost, memory_is_flat_whatever_a_helper_prints)
{
    /* ASan keeps freed memory on purpose. */
    setenv("ASAN_OPTIONS", text("%s:quarantine_size_mb=0", getenv("ASAN_OPTIONS")), 1);
    write_file("flood.sh", "flood() { head -c 20000000 /dev/zero | tr '\\0' x; }\n"
                           "await go; flood >&2; echo {}; flood; touch flooded; cat");
    struct job *job = start("exec custody helper --receipt r.json -- mark a sh flood.sh");
    const char *peak_kib =
        text("awk '/^VmHWM/ { print $2 }' /proc/%d/status", process_parent(wait_alive("a")).pid);
    const char *before = output("%s", peak_kib);
    ok("touch go; await flooded");
    cr_assert_str_eq(job_first_line(job), "{}");
    ok("grown=$(($(%s) - %s)); echo $grown KiB; test $grown -lt 4096", peak_kib, before);
    job_close_input(job);
    job_exits(job, 0);
    assert_json("r.json",
                ".stderr | .bytes == 20000000 and .truncated and (.tail | length) == 16384");
}
