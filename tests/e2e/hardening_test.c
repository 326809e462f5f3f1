/* What the linker made of the hardening flags. */
#include "tests/support/harness.h"

static void assert_hardened(const char *name)
{
    const char *file = built_path(name);
    const char *layout = output("readelf --wide --file-header --segments --dynamic '%s'", file);
    assert_has(layout, "DYN (");
    assert_has(layout, "GNU_RELRO");
    assert_has(layout, "BIND_NOW");
    assert_has(layout, "GNU_STACK");
    assert_lacks(layout, " RWE ");
    assert_lacks(layout, "TEXTREL");
    assert_lacks(layout, "PATH)");
    ok("nm '%s' | grep -w __stack_chk_fail", file);
}

E2E(hardening, programs_and_library)
{
    assert_hardened("../custody");
#ifndef __SANITIZE_ADDRESS__
    assert_hardened("../custody-static");
#endif
    assert_hardened("../libcustody.so.1");
}
