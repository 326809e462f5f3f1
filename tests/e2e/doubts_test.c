/* Entries that a sweep can read but must not vouch for, and how it says so. */
#include "tests/support/harness.h"

#define ENTRY "\"$CUSTODY_STATE_DIR\"/*.run"
#define UNFINISHED "custody run --receipt r.json --cleanup 'test -e mended; touch swept' "

/* Leaves an entry that a sweep can finish, creating `swept` as it does. */
static void leave_an_entry(void)
{
    exits(123, UNFINISHED "-- true");
    ok("touch mended");
}

static void edit_entry(const char *script)
{
    ok("cp " ENTRY " before && sed -i '%s' " ENTRY " && ! cmp -s before " ENTRY, script);
}

static void undo_edit(void)
{
    ok("cp before " ENTRY);
}

static void assert_doubted(const char *kind, const char *why)
{
    assert_has(exits(123, "custody sweep").err, why);
    assert_json("r.json",
                ".release | (.verified | not) and any(.resources[]; .kind == \"%s\" and "
                "(.state | IN(\"unknown\", \"remaining\")))",
                kind);
}

E2E(doubts, a_kind_from_a_later_version_is_unknown_and_the_rest_is_released)
{
    leave_an_entry();
    ok("echo '{\"own\":\"widget\",\"key\":\"w\"}' >>" ENTRY);
    assert_doubted("widget", "does not know that kind");
    ok("test -e swept");
    ok("custody forget $(jq -r .run r.json)");
    assert_journal_empty();
}

E2E(doubts, a_cleanup_that_held_a_secret_is_not_run_without_it)
{
    write_file("secret", "file-6b86b273ff34");
    exits(123, "custody run --receipt r.json --redact-file secret "
               "--cleanup \"test -e mended; touch swept $(cat secret)\" -- true");
    ok("touch mended");
    assert_doubted("cleanup", "held a secret");
    ok("test ! -e swept");
}

E2E(doubts, a_cleanup_with_no_command_has_not_succeeded)
{
    leave_an_entry();
    edit_entry("s/\"shell\":/\"other\":/");
    assert_doubted("cleanup", "does not say what to run");
}

E2E(doubts, a_folder_that_custody_did_not_make_is_left_alone)
{
    leave_an_entry();
    ok("mkdir mine && touch mine/work && "
       "jq -nc --arg path $PWD/mine '{own: \"directory\", key: $path, $path}' >>" ENTRY);
    assert_doubted("directory", "did not make");
    ok("test -e mine/work");
}

E2E(doubts, nothing_of_another_hosts_run_is_done_here)
{
    leave_an_entry();
    ok("path=$PWD/tmp-$(jq -r .run r.json) && mkdir $path && "
       "jq -nc --arg path $path '{own: \"directory\", key: $path, $path}' >>" ENTRY);
    edit_entry("1s/\"\\(host\\|machine\\|boot\\)\\([a-z_]*\\)\":\"/&other-/g");
    assert_doubted("cleanup", "another host");
    assert_doubted("directory", "another host");
    ok("test ! -e swept && test -d tmp-*");
    undo_edit();
    ok("custody sweep && test -e swept && test ! -e tmp-*");
}

E2E_ROOT(doubts, a_cgroup_that_is_out_of_sight_proves_nothing)
{
    require("custody run --contain cgroup -- true", "no cgroup can be made here");
    orphan_run(start("exec custody run --contain cgroup --receipt r.json -- mark a"), "a");
    edit_entry("s/\"cgroup_view\":\"/&1/");
    struct outcome unseen = sh("custody sweep");
    undo_edit();
    ok("custody sweep");
    cr_assert_eq(unseen.status, 123);
    assert_has(unseen.err, "cannot be seen from here");
    assert_dead("a");
}

E2E(doubts, many_leftovers_are_counted_in_messages_and_all_in_the_receipt)
{
    struct outcome run =
        exits(123, "custody run --receipt r.json $(seq -f '--cleanup false%%g' 30) -- true");
    assert_has(run.err, " more\n");
    assert_json("r.json", ".release | (.reason | endswith(\"; and 27 more\")) and "
                          "([.resources[] | select(.state == \"remaining\")] | length) == 30");
}

E2E(doubts, a_beginning_that_two_runs_share_names_neither)
{
    leave_an_entry();
    const char *run = output("jq -r .run r.json");
    ok("cd \"$CUSTODY_STATE_DIR\" && cp -p %s.run %.15s%c.run", run, run,
       run[15] == 'a' ? 'b' : 'a');
    assert_has(exits(125, "custody forget %.15s", run).err, "more than one run");
    cr_assert_str_eq(output("ls " ENTRY " | wc -l"), "2");
}

E2E(doubts, a_receipt_that_could_not_be_written_is_found_before_the_start)
{
    ok("mkdir folder");
    assert_has(exits(125, "custody run --receipt folder -- touch started").err, "regular file");
    assert_has(exits(125, "custody run --receipt none/r -- touch started").err, "none/r");
    ok("test ! -e started");
    assert_journal_empty();
}
