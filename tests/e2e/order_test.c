/* stdout and stderr that go to one place keep their order, and a failed write is never a success.
 */
#include "tests/support/harness.h"

#define ALTERNATE "sh -c 'for i in $(seq 500); do echo out $i; echo err $i >&2; done'"

E2E(order, it_is_kept_in_a_file_and_in_a_pipe)
{
    const char *ways[] = {"--receipt r.json", "--redact-env S", "--receipt r.json --redact-env S"};
    setenv("S", "hunter2-9d41c07be5", 1);
    ok(ALTERNATE " >bare 2>&1");
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        ok("custody run %s -- " ALTERNATE " >log 2>&1 && cmp log bare", ways[i]);
        ok("custody run %s -- " ALTERNATE " 2>&1 | cmp - bare", ways[i]);
    }
    assert_json("r.json", ".stderr.tail | endswith(\"out 500\\nerr 500\\n\")");
}

E2E(order, streams_that_are_both_discarded_stay_apart_in_the_tail)
{
    ok("custody run --receipt r.json -- sh -c 'echo out; echo err >&2' >/dev/null 2>&1");
    assert_json("r.json", ".stderr.tail == \"err\\n\"");
}

E2E(order, stderr_that_cannot_be_written_is_no_success)
{
    exits(128 + SIGPIPE, "custody run --receipt r.json -- sh -c 'echo lost >&2' 2>/dev/full");
    ok("custody run --receipt r.json -- sh -c 'setsid mark a & await a' 2>/dev/full");
}

E2E(order, nor_is_the_lost_output_of_a_helpers_exec_command)
{
    exits(128 + SIGPIPE, "S=hunter2-9d41c07be5 custody helper --redact-env S --exec 'echo lost' -- "
                         "fake-helper --say {} >/dev/full");
}
