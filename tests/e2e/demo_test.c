/* The README's first command, as a machine without Docker meets it. */
#include "tests/support/harness.h"

E2E(demo, it_ends_with_a_verified_receipt)
{
    without_engine();
    const char *shown = ok("bash '%s/demo.sh'", built_path("examples")).out;
    assert_has(shown, "hello from process");
    assert_has(shown, "accepting [redacted]");
    assert_has(shown, "\"verified\": true");
}
