/* custody cp, --copy-in and --copy-out. */
#include "tests/support/cloud.h"
#include "tests/support/docker.h"
#include "tests/support/pty.h"

#define LISTING                                                                                    \
    "list() (cd \"$1\" && find . -printf '%%p %%y %%m %%l\\n' -type f -printf '%%p %%n %%Ts\\n' "  \
    "-exec md5sum {} + | sort); "

/* Sets $R to the run. */
static struct job *hold(const char *arguments)
{
    struct job *job = start("exec custody sandbox %s --hold", arguments);
    write_file("line", job_first_line(job));
    setenv("R", output("jq -r .run line"), 1);
    return job;
}

static void stop(struct job *job)
{
    ok("custody stop $R");
    job_exits(job, 0);
}

static void use_example_plugin(void)
{
    ok("install -D %s bin/custody-backend-folder", built_path("examples/folder_backend.py"));
    setenv("PATH", text("%s/bin:%s", output("pwd"), getenv("PATH")), 1);
}

static void make_tree(void)
{
    ok("mkdir -p tree/empty tree/locked tree/$(printf %%0200d 0) && cd tree && "
       "head -c 300000 /dev/urandom >$(printf %%0200d 0)/$(printf %%0200d 1) && "
       "echo odd >$'-n \\n\\xff*' && echo run >tool && ln tool same && touch none locked/file && "
       "ln -s /no/$(printf %%0150d 0) dangling && ln -s empty link && "
       "chmod 751 tool && chmod 555 locked && touch -d 2001-02-03T04:05:06.5 tool");
}

static void assert_same_tree(const char *copy)
{
    ok(LISTING "diff <(list tree) <(list %s) >&2", copy);
}

static void fails_with(const char *code, const char *operands)
{
    exits(125, "custody cp --receipt r.json %s", operands);
    assert_json("r.json", ".error.code == \"%s\" and .release.verified", code);
}

/* `at` is a folder in the sandbox that does not exist yet. */
static void copies_exactly(const char *at)
{
    setenv("AT", at, 1);
    make_tree();
    ok("custody cp tree $R:$AT/new && custody cp tree/. $R:$AT/new && custody cp $R:$AT/new back");
    assert_same_tree("back");
    ok("custody cp $R:$AT/new/. back");
    assert_same_tree("back");
    ok("head -c 5000 /dev/urandom >bytes && custody cp - $R:$AT/a/b <bytes && "
       "custody cp $R:$AT/a/b - | cmp - bytes");
    fails_with("ENOENT", "$R:$AT/missing nothing");
    fails_with("EISDIR", "$R:$AT/a -");
    ok("test ! -e nothing");
}

static void treats_operands_as_documented(void)
{
    ok("custody cp tree $R:$AT && custody cp $R:$AT/tree back");
    assert_same_tree("back/tree");
    ok("custody cp bytes $R:$AT/made/ && custody cp $R:$AT/made/bytes ./a:b/ && cmp bytes "
       "a:b/bytes");
    ok("custody cp tree/tool $R:$AT/a/b && custody cp $R:$AT/a/b bytes && cmp bytes tree/tool");
    ok("echo new | custody cp - $R:$AT/a/b && custody cp $R:$AT/a/b bytes && grep -qx new bytes && "
       "test $(stat -c %%a bytes) = 751");
    fails_with("ENOTDIR", "tree $R:$AT/a/b");
    fails_with("ENOTDIR", "$R:$AT/tree bytes");
    fails_with("ENOENT", "missing $R:$AT/a/b");
    fails_with("EISDIR", "- $R:$AT/a");
    ok("custody cp $R:$AT/a/b - | cmp - bytes");
}

E2E_USER(sandbox_files, cp_on_local)
{
    setenv("SECRET", "hunter2-0123456789", 1);
    struct job *job = hold("local --redact-env SECRET");
    copies_exactly(output("echo $PWD/box"));
    treats_operands_as_documented();
    ok("test $(stat -c %%.1Y tree/tool) = $(stat -c %%.1Y back/tool)");
    ok("echo $SECRET | custody cp - $R:secret && test $(custody cp $R:secret -) = $SECRET");
    ok("truncate -s 64M sparse && custody cp sparse $R:holes && cmp sparse holes && "
       "test $(du -k holes | cut -f1) -lt 1024");
    ok("chmod 0 box/new/tool && chmod 444 secret");
    fails_with("EACCES", "$R:box/new partial");
    ok("test -e partial/locked/file && test ! -e partial/tool");
    fails_with("EACCES", "- $R:secret");
    assert_has(exits(125, "custody cp a b").err, "SRC RUN:DEST");
    stop(job);
}

E2E(sandbox_files, cp_on_docker)
{
    need_engine();
    struct job *job = hold("docker --set Labels.$LABEL --network none --image $IMAGE");
    copies_exactly("/box");
    ok("custody exec $R -- mkdir -m 777 /open && custody cp --user 1234 tree/tool $R:/open");
    cr_assert_str_eq(output("custody exec $R -- stat -c %%u /open/tool /box/new/tool"), "1234\n0");
    fails_with("EACCES", "--user 1234 tree/tool $R:/box");
    ok("echo name | custody cp - $R:/etc/hostname && custody exec $R -- grep -x name "
       "/etc/hostname");
    stop(job);
}

E2E(sandbox_files, cp_through_a_plugin)
{
    use_example_plugin();
    struct job *job = hold("folder");
    copies_exactly("box");
    treats_operands_as_documented();
    stop(job);
}

static void copies_around_a_command(const char *backend)
{
    make_tree();
    exits(3,
          "custody sandbox %s --copy-in tree:given --copy-out moved:back -- "
          "sh -c 'mv given moved; exit 3'",
          backend);
    assert_same_tree("back");
}

E2E(sandbox_files, copies_on_daytona)
{
    setenv("DAYTONA_API_URL", text("%s/api", fake_cloud("daytona", "")), 1);
    setenv("DAYTONA_API_KEY", "key-of-acme", 1);
    copies_around_a_command("daytona");
}

E2E(sandbox_files, copies_on_vercel)
{
    setenv("VERCEL_API_URL", fake_cloud("vercel", ""), 1);
    setenv("VERCEL_TOKEN", "token-ours-0123456789", 1);
    setenv("VERCEL_TEAM_ID", "ours", 1);
    setenv("VERCEL_PROJECT_ID", "prj_one", 1);
    copies_around_a_command("vercel");
}

E2E(sandbox_files, copies_on_modal_managed)
{
    setenv("MODAL_GATEWAY_URL", fake_cloud("gateway", ""), 1);
    setenv("TOOL_GATEWAY_USER_TOKEN", "gw-token-first", 1);
    copies_around_a_command("modal --mode managed");
}

E2E(sandbox_files, a_hostile_sandbox_writes_nothing_outside)
{
    static const char *const attacks[] = {
        "dots",           "dot_folder", "absolute",  "sibling",
        "through_link",   "top_link",   "hard_link", "hard_link_through_link",
        "link_as_folder",
    };
    use_example_plugin();
    ok("mkdir outside evil && echo mine >outside/file && ln -s $(command -v hostile_tar) evil/tar");
    struct job *job = hold("folder --env PATH=$PWD/evil:$PATH --env ATTACK=$PWD");
    for (size_t i = 0; i < sizeof attacks / sizeof *attacks; i++) {
        write_file("attack", attacks[i]);
        assert_has(exits(125, "rm -rf out; custody cp $R:. out").err, "cannot write");
    }
    write_file("attack", "harmless");
    ok("rm -rf out; custody cp $R:. out");
    cr_assert_str_eq(output("find out -printf '%%p %%y %%m\\n'"), "out d 755\nout/file f 755");
    cr_assert_str_eq(output("ls outside; cat outside/file; stat -c %%h outside/file"),
                     "file\nmine\n1");
    ok("test ! -e new");
    stop(job);
}

E2E(sandbox_files, a_link_from_one_copy_does_not_lead_the_next_away)
{
    ok("mkdir -p outside box/a && ln -s $PWD/outside box/a/b && touch box/file");
    exits(125, "custody sandbox local --copy-out box/a:out --copy-out box/file:out/b/file -- true");
    ok("test -L out/b && test ! -e outside/file");
}

E2E(sandbox_files, an_interrupted_write_keeps_the_old_file)
{
    ok("mkdir box && echo old >box/file");
    struct job *job = hold("local");
    struct job *copy = start("exec custody cp - $R:box/file");
    job_write(copy, "half");
    wait_until("grep -q half box/.custody-*");
    job_signal(copy, SIGTERM);
    job_exits(copy, 143);
    cr_assert_str_eq(output("ls -A box; cat box/file"), "file\nold");
    stop(job);
}

static void copies_out_after_a_stubborn_command(const char *backend)
{
    struct job *job = start("exec custody sandbox %s --grace 100ms --copy-out log:out/ -- "
                            "sh -c 'trap \"\" TERM; echo kept >log; echo up; sleep 600'",
                            backend);
    job_first_line(job);
    job_signal(job, SIGTERM);
    job_exits(job, 137);
    cr_assert_str_eq(read_file("out/log"), "kept\n");
    assert_journal_empty();
}

E2E(sandbox_files, copy_out_on_docker_outlasts_the_grace)
{
    need_engine();
    copies_out_after_a_stubborn_command("docker --set Labels.$LABEL --network none --image $IMAGE");
}

E2E(sandbox_files, copy_out_follows_every_ending)
{
    copies_out_after_a_stubborn_command("local");
    exits(124, "custody sandbox local --timeout 1s --copy-out log:late -- sleep 600");
    ok("cmp log late");

    assert_has(exits(3, "custody sandbox local --copy-out no:x -- sh -c 'exit 3'").err,
               "--copy-out");
    exits(125,
          "custody sandbox local --receipt r.json --copy-out no:x --copy-out log:second -- true");
    assert_json("r.json", ".error.code == \"ENOENT\"");
    ok("cmp log second");
    exits(125, "custody sandbox local --copy-in no:x -- touch ran");
    ok("test ! -e ran");

    ok("custody sandbox local --hold --copy-in log:given --copy-out given:held --exec 'test -e "
       "given'");
    ok("cmp log held");
    exits(125, "custody sandbox local --hold --copy-out no:x --exec true");

    write_file("trials", "{\"id\": \"one\", \"command\": \"false\"}\n");
    exits(1, "custody batch trials --out results --sandbox local --repeat 2 "
             "--copy-out 'log:logs/{CUSTODY_TRIAL}-{CUSTODY_REPEAT}'");
    ok("cmp log logs/one-1 && cmp log logs/one-2");
}

E2E(sandbox_files, a_slow_copy_shows_progress_on_a_terminal)
{
    ok("truncate -s 1T huge");
    struct job *job = hold("local");
    pty_open();
    pty_enter("custody cp huge $R:copy");
    pty_expect("MiB/s");
    pty_type(CTRL_C);
    pty_prompt(130);
    ok("test ! -e copy");
    stop(job);
}
