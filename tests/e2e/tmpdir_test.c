/* --tmpdir: all that is inside goes, and nothing that is not. */
#include "tests/support/harness.h"

/* Returns once the command has run `script` in its TMPDIR, whose path is then in `where`. */
static struct job *fill(const char *script)
{
    ok("mkdir elsewhere && echo precious >elsewhere/file");
    write_file("fill.sh", text("here=$PWD; echo \"$TMPDIR\" >where; cd \"$TMPDIR\"\n"
                               "%s\necho filled; cat",
                               script));
    struct job *job = start("exec custody run --tmpdir --receipt r.json -- sh -e fill.sh");
    job_first_line(job);
    return job;
}

static void assert_removed(struct job *job)
{
    ok("test -d \"$(cat where)\"");
    job_close_input(job);
    job_exits(job, 0);
    ok("test ! -e \"$(cat where)\"");
    cr_assert_str_eq(read_file("elsewhere/file"), "precious\n");
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
}

static void assert_remaining(void)
{
    assert_json("r.json", "any(.release.resources[]; .kind == \"directory\""
                          " and .state == \"remaining\" and (.remedy | length > 0))");
}

E2E_BOTH(tmpdir, it_is_private_and_removed)
{
    struct job *job = fill("mkdir -p a/b; touch a/b/file -- '-rf' 'new\nline'; mkfifo pipe");
    cr_assert_str_eq(output("stat -c %%a \"$(cat where)\""), "700");
    assert_removed(job);
}

E2E_BOTH(tmpdir, folders_without_permissions)
{
    assert_removed(fill("mkdir -p a/b; touch a/b/file; chmod 0 a/b; chmod 555 a ."));
}

E2E_BOTH(tmpdir, links_are_not_followed)
{
    assert_removed(fill("ln -s $here/elsewhere folder; ln -s $here/elsewhere/file file"));
}

E2E(tmpdir, a_tree_deeper_than_a_path_can_name)
{
    const char *make_tree = "mkdir -p $(yes folder | head -1500 | tr '\\n' /)";
    require(text("%s && rm -r folder", make_tree), "this file system cannot hold so deep a tree");
    assert_removed(fill(make_tree));
}

E2E(tmpdir, replaced_by_a_link)
{
    struct job *job = fill("cd /; rmdir \"$TMPDIR\"; ln -s $here/elsewhere \"$TMPDIR\"");
    job_close_input(job);
    job_wait(job);
    cr_assert_str_eq(read_file("elsewhere/file"), "precious\n");
}

E2E_ROOT(tmpdir, a_mount_is_not_entered)
{
    require("unshare --mount true", "cannot make a mount namespace");
    ok("mkdir elsewhere && echo precious >elsewhere/file");
    exits(123, "unshare --mount custody run --tmpdir --receipt r.json -- "
               "sh -c 'mkdir $TMPDIR/m && mount --bind elsewhere $TMPDIR/m'");
    cr_assert_str_eq(read_file("elsewhere/file"), "precious\n");
    assert_remaining();
}

E2E_USER(tmpdir, another_users_files_remain_until_the_remedy_is_applied)
{
    struct job *job = fill("touch ours");
    ok_as_root("cd \"$(cat where)\" && mkdir theirs && touch theirs/file");
    job_close_input(job);
    assert_has(job_exits(job, 123).err, output("cat where"));
    assert_remaining();
    ok("test ! -e \"$(cat where)/ours\"");
    exits(123, "custody sweep");

    ok_as_root("rm -r \"$(cat where)/theirs\"");
    ok("custody sweep && test ! -e \"$(cat where)\"");
    assert_json("r.json", ".release.verified");
    assert_journal_empty();
}
