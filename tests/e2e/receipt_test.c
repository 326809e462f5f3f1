/* The receipt as a file, and the parts of it that no other topic covers. */
#include "tests/support/harness.h"

#define RUN "custody run --receipt r.json "

E2E(receipt, it_describes_the_run)
{
    ok(RUN "--contain subreaper -- sh -c 'echo note >&2'");
    assert_json("r.json", ".version == 1 and .containment == \"subreaper\" and .handshake == null");
    assert_json("r.json", ".argv == [\"sh\", \"-c\", \"echo note >&2\"]");
    assert_json("r.json", ".stderr == {tail: \"note\\n\", bytes: 5, truncated: false}");
}

E2E(receipt, usage_counts_the_command)
{
    ok(RUN "-- dd if=/dev/zero of=/dev/null bs=64M count=1");
    assert_json("r.json", ".usage | .wall_ms > 0 and .cpu_ms > 0 and .peak_memory_bytes > 6e7");
}

E2E(receipt, it_is_private_and_leaves_no_draft)
{
    ok("umask 0; " RUN "-- true");
    cr_assert_str_eq(output("stat -c %%a r.json"), "600");
    cr_assert_str_eq(output("ls -A"), "r.json");
}

E2E(receipt, an_old_one_is_gone_before_the_command_starts)
{
    ok("echo old >r.json; " RUN "-- test ! -e r.json");
}

E2E(receipt, a_link_planted_during_the_run_is_not_followed)
{
    ok("echo precious >other; " RUN "-- ln -s other r.json");
    cr_assert_str_eq(read_file("other"), "precious\n");
}

E2E(receipt, failing_to_write_it_is_123)
{
    ok("mkdir out");
    assert_has(
        exits(123, "custody run --receipt out/r.json -- sh -c 'rm -r out; mark a & await a'").err,
        "out/r.json");
    assert_dead("a");
}

E2E(receipt, tail_sets_how_much_is_kept)
{
    ok(RUN "--tail 1K -- sh -c 'seq 1000 >&2'");
    assert_json("r.json", ".stderr | .bytes == 3893 and .truncated and (.tail | length) == 1024");
    assert_json("r.json", ".stderr.tail | endswith(\"999\\n1000\\n\")");
}

E2E(receipt, a_character_cut_by_the_tails_edge_is_dropped)
{
    ok(RUN "--tail 4 -- sh -c 'printf $0 >&2' $'\\xe2\\x82\\xac\\xe2\\x82\\xac'");
    assert_json("r.json", ".stderr.tail == \"\\u20ac\"");
}

E2E(receipt, any_bytes_give_valid_json)
{
    ok(RUN "-- sh -c 'head -c 50000 /dev/urandom >&2' $'\\xff\"\\n\\e' 2>/dev/null");
    assert_json("r.json", ".stderr.bytes == 50000");
    assert_lacks(output("jq -r .stderr.tail r.json"), "\033");
}
