/* Input past the limits in docs/bounds.md, under caps on memory and CPU time. */
#include "tests/support/batch.h"

#define ENDLESS_LINE "<(tr '\\0' x </dev/zero)"
#define NESTED(depth) "$(printf '[%.0s' {1.." #depth "})$(printf ']%.0s' {1.." #depth "})"

/* ASan reserves terabytes of addresses, and is several times slower. */
static struct outcome capped_at(int mebibytes, int status, const char *line)
{
#ifdef __SANITIZE_ADDRESS__
    (void)mebibytes;
    return exits(status, "ulimit -t 60; %s", line);
#else
    return exits(status, "ulimit -t 15 -v %d; %s", mebibytes * 1024, line);
#endif
}

static struct outcome capped(int status, const char *line)
{
    return capped_at(128, status, line);
}

static void assert_refused(const char *line, const char *words)
{
    assert_has(capped(125, line).err, words);
    ok("test ! -e ran");
    assert_journal_empty();
}

E2E(bounds, options_out_of_range_are_refused)
{
    static const char *const cases[][2] = {
        {"--tail 5G", "at most 4G"},
        {"--tail 99999999T", "--tail needs a size"},
        {"--timeout 999999999999h", "--timeout needs a duration"},
        {"--keep-fd 2147483648", "--keep-fd needs"},
        {"--pids 2147483648", "--pids needs"},
        {"--redact-file /dev/zero", "longer than 65536"},
        {"--redact-file <(yes)", "longer than 65536"},
        {"--redact-file <(echo abc)", "under 4 bytes"},
        {"--env S=$(printf %65537s | tr ' ' x) --redact-env S", "over 65536 bytes"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(text("custody run %s -- touch ran", cases[i][0]), cases[i][1]);
}

E2E(bounds, the_longest_secret_is_masked)
{
    ok("head -c 49152 /dev/urandom | base64 -w0 >s");
    cr_assert_str_eq(capped(0, "custody run --redact-file s -- cat s").out, "[redacted]");
}

E2E(bounds, the_largest_tail_costs_only_what_is_printed)
{
    capped(0, "custody run --tail 4G --receipt r.json -- sh -c 'echo hi >&2' 2>&1 | cat");
}

E2E(bounds, an_endless_or_deep_handshake_fails)
{
    static const char *const cases[][2] = {
        {"-- cat /dev/zero", "longer than 65536"},
        {"-- yes", "no handshake"},
        {"--skip-noise -- cat /dev/zero", "longer than 65536"},
        {"--skip-noise -- yes ''", "1 MiB of output"},
        {"-- echo " NESTED(30000), "nesting too deep"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_has(capped(122, text("custody helper --grace 10ms %s", cases[i][0])).err,
                   cases[i][1]);
}

E2E(bounds, a_handshake_full_of_secrets_is_borne)
{
    ok("seq 100000 106999 | jq -Rcn '{tokens: [inputs]}' >said");
    capped(0, "custody helper --receipt r.json --exec true -- "
              "sh -c 'seq 100000 120000 >&2; exec cat said -' 2>/dev/null");
    assert_json("r.json", ".handshake.fields.tokens == \"[redacted]\"");
}

E2E(bounds, serve_skips_a_bad_request_and_goes_on)
{
    static const char *const cases[][2] = {
        {"head -c 200M /dev/zero", "longer than 4 MiB"},
        {"head -c 1M /dev/zero | tr '\\0' '['", "nesting too deep"},
        {"printf '{\"op\":\"tail\",\"id\":\"%129s\"}'", "1 to 128 bytes"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *next = "echo; echo '{\"op\":\"tail\",\"id\":\"a\"}'";
        const char *events = capped(0, text("{ %s; %s; } | custody serve", cases[i][0], next)).out;
        assert_has(events, cases[i][1]);
        assert_has(events, "unknown_id");
    }
}

E2E(bounds, a_batch_past_a_limit_is_refused)
{
    static const char *const cases[][2] = {
        {"/dev/zero", "NUL"},
        {ENDLESS_LINE, "a line can have at most 1048576"},
        {"<(printf ':%131071s')", "at most 131071"},
        {"<(printf '{\"command\":\"touch ran\",\"id\":\"%1025s\"}')", "1 to 1024 bytes"},
        {"<(echo '{\"env\":'" NESTED(32) "})", "nesting too deep"},
        {"--repeat 100000001 <(echo touch ran)", "at most 100000000"},
        {"--jobs 1001 <(echo touch ran)", "at most 1000"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(text(BATCH "%s", cases[i][0]), cases[i][1]);
}

#ifndef __SANITIZE_ADDRESS__
E2E(bounds, an_endless_batch_is_refused)
{
    set_deadline(120);
    assert_refused(BATCH "<(yes :)", "at most 10000000 trials");
    assert_refused(BATCH "<(yes '')", "at most 20000000 lines");
    assert_refused(BATCH "<(yes \"#$(printf %9999s)\")", "at most 1 GiB");
}
#endif

E2E(bounds, a_report_passes_over_what_is_too_long)
{
    ok("echo true | " BATCH "- && truncate -s 200M " RESULTS " o/machine.json");
    capped_at(192, 0, "custody report --json o >report");
    assert_json("report",
                ".totals.passed == 1 and (.sources[0] | .damaged == 1 and .machine == null)");
    assert_refused("custody report /dev/zero", "is not a file");
}

E2E(bounds, a_journal_entry_that_is_too_long_is_not_trusted)
{
    exits(123, "custody run --cleanup false -- true");
    ok("truncate -s 1T \"$CUSTODY_STATE_DIR\"/*");
    assert_has(capped_at(768, 123, "custody sweep 2>&1").out, "cannot be read");
}
