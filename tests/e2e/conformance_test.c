/* docs/examples/conformance.sh, on the backends that need no server of their own. */
#include "tests/support/podman.h"

/* `skipped` names the cases that the backend cannot honour. No other may be skipped. */
static void conforms(const char *arguments, const char *skipped)
{
    set_deadline(900);
    ok("%s %s | tee said", built_path("examples/conformance.sh"), arguments);
    cr_assert_str_eq(output("sed -n 's/^skip \\([a-z_]*\\):.*/\\1/p' said | xargs"), skipped);
    assert_has(read_file("said"), "ok   both_killed\n");
}

E2E_BOTH(conformance, local)
{
    conforms("local", "reuse");
}
