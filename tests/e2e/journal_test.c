/* The state folder, and entries that a crash or a stranger has touched. */
#include "tests/support/harness.h"

#define ENTRY "\"$CUSTODY_STATE_DIR\"/*"

/* Leaves an entry that a sweep can finish, creating `swept` as it does. */
static void leave_an_entry(void)
{
    exits(123, "custody run --cleanup 'test -e mended; touch swept' -- true");
    ok("touch mended");
}

E2E(journal, its_folder_is_chosen_from_the_environment)
{
    const char *list = "custody run -- find . -type f -printf %h";
    cr_assert_str_eq(output("CUSTODY_STATE_DIR=a/b XDG_STATE_HOME=$PWD/x %s", list), "./a/b");
    unsetenv("CUSTODY_STATE_DIR");
    cr_assert_str_eq(output("XDG_STATE_HOME=$PWD/x HOME=$PWD %s", list), "./x/custody");
    cr_assert_str_eq(output("HOME=$PWD %s", list), "./.local/state/custody");
}

E2E_BOTH(journal, it_is_private_and_gone_after_a_verified_release)
{
    cr_assert_str_eq(output("umask 0; rmdir \"$CUSTODY_STATE_DIR\"; custody run -- "
                            "find \"$CUSTODY_STATE_DIR\" -printf '%%m '"),
                     "700 600 ");
    assert_journal_empty();
}

E2E(journal, a_folder_that_others_can_write_is_refused)
{
    leave_an_entry();
    ok("chmod 770 \"$CUSTODY_STATE_DIR\"");
    assert_has(exits(125, "custody run -- touch started").err, getenv("CUSTODY_STATE_DIR"));
    exits(125, "custody sweep");
    ok("test ! -e started && test ! -e swept");
}

E2E_ROOT(journal, another_users_folder_is_refused)
{
    ok("chown 65534 \"$CUSTODY_STATE_DIR\"");
    exits(125, "custody run -- touch started");
    ok("test ! -e started");
}

E2E_USER(journal, an_unwritable_folder_is_found_before_the_start)
{
    ok("chmod 500 \"$CUSTODY_STATE_DIR\"");
    assert_has(exits(125, "custody run -- touch started").err, "CUSTODY_STATE_DIR");
    ok("test ! -e started");
}

E2E(journal, an_entry_that_others_can_write_is_not_acted_on)
{
    leave_an_entry();
    ok("chmod 666 " ENTRY);
    exits(123, "custody sweep");
    ok("test ! -e swept");
}

E2E(journal, a_torn_last_line_loses_nothing_before_it)
{
    leave_an_entry();
    ok("printf '{\"own\":\"dir' >>" ENTRY);
    ok("custody sweep && test -e swept");
    assert_journal_empty();
}

E2E(journal, a_torn_line_survives_being_written_after)
{
    leave_an_entry();
    ok("rm mended; printf '{\"own\":\"dir' >>" ENTRY);
    exits(123, "custody sweep");
    ok("touch mended; custody sweep && test -e swept");
}

E2E(journal, a_damaged_entry_is_never_verified)
{
    leave_an_entry();
    ok("sed -i '2s/^/garbage/' " ENTRY);
    exits(123, "custody sweep");
    ok("head -c 5000 /dev/urandom >" ENTRY);
    exits(123, "custody sweep");
    ok("custody ps");
}

E2E(journal, a_value_with_a_nul_is_not_taken_for_its_start)
{
    leave_an_entry();
    ok("sed -i 's/touch swept/&\\\\u0000-not/' " ENTRY " && grep -q u0000 " ENTRY
       " && rm -f swept");
    exits(123, "custody sweep");
    ok("test ! -e swept");
}

E2E(journal, an_entry_of_a_later_version_is_not_acted_on)
{
    leave_an_entry();
    ok("sed -i '1s/\"version\":\"1\"/\"version\":\"999\"/' " ENTRY " && grep -q '\"999\"' " ENTRY);
    exits(123, "custody sweep");
    ok("test ! -e swept");
}

E2E(journal, no_secret_reaches_it)
{
    setenv("S", "env-6b86b273ff34", 1);
    write_file("helper.sh",
               "echo $S tok-d4735e3a265e >&2; echo '{\"token\":\"tok-d4735e3a265e\"}'\n"
               "exec cat");
    const char *search = "grep -rE '6b86b273ff34|d4735e3a265e' \"$CUSTODY_STATE_DIR\"";
    struct job *job =
        start("exec custody helper --redact-env S --cleanup \"false $S\" -- sh helper.sh $S");
    job_first_line(job);
    ok("grep -q helper.sh " ENTRY);
    exits(1, "%s", search);
    job_close_input(job);
    job_exits(job, 123);
    exits(1, "%s", search);
}
