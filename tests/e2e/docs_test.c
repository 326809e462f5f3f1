/* The examples in the README, docs/ and the manual, taken from the pages and run in a copy of
 * tests/docs/project. tests/docs/pages.py has the rules. A page that needs more than that folder
 * has a test of its own here; any other is run by the last one. */
#include "tests/support/cloud.h"
#include "tests/support/docker.h"
#include "tests/support/remote.h"

#define PAGES "python3 -B \"$SOURCE/tests/docs/pages.py\" \"$SOURCE\" "
#define WITH_OWN_TEST "batch|ci|cloud|docker|limits|plugins|private|report|sandbox-files|sandboxes"

/* Other tests use the engine at the same time. */
#define SHARED "'--docker ' '--docker --docker-shared ' "

#define ON_LOOPBACK                                                                                \
    "'http.server 0' 'http.server -b 127.0.0.1 0' "                                                \
    "'redis-server --port' 'redis-server --bind 127.0.0.1 --port' "

static void find_source(void)
{
    setenv("SOURCE", output("cat '%s'", built_path("source")), 1);
}

/* No example can reach a paid service: custody refuses these addresses. */
static void make_project(void)
{
    find_source();
    forget_clouds();
    static const char *const addresses[] = {"DAYTONA_API_URL", "VERCEL_API_URL",
                                            "MODAL_GATEWAY_URL"};
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++)
        setenv(addresses[i], "none", 1);
    ok("cp -R \"$SOURCE/tests/docs/project\" project && mkdir project/docs && "
       "cp -R \"$SOURCE/docs/examples\" project/docs");
}

static void make_project_with_engine(void)
{
    need_plugin("compose");
    make_project();
}

/* `changes` is pairs of shell words: a text in the examples, and what stands for it here. */
static const char *follow(const char *page, const char *changes)
{
    const char *printed = ok("cd project && " PAGES "run %s %s", page, changes).out;
    assert_journal_empty();
    return printed;
}

static void assert_engine_is_clear(void)
{
    cr_assert_str_empty(output("docker ps -aq -f name=$TAG; docker ps -aq -f label=$LABEL;"
                               "docker network ls -q -f name=$TAG"));
}

E2E(docs, every_link_leads_somewhere)
{
    find_source();
    ok(PAGES "links");
}

E2E(docs, every_command_and_option_is_described)
{
    find_source();
    ok(PAGES "options");
}

E2E(docs, a_page_that_is_wrong_is_noticed)
{
    find_source();
    ok("mkdir docs && touch docs/orphan.md");
    write_file("README.md", "# Top\n[a](#top) [b](#bottom) [c](docs/none.md)\n"
                            "```sh\n(exit 3)\ntrue\n```\n"
                            "```console\n$ echo 1.5 s\n2.25 s\n$ echo one\ntwo\n$ false\n```\n"
                            "<!-- not run: it fails -->\n```sh\nexit 4\n```\n");
    const char *check = "python3 -B \"$SOURCE/tests/docs/pages.py\" .";
    cr_assert_str_eq(exits(1, "%s links", check).err, "README.md: #bottom leads nowhere\n"
                                                      "README.md: docs/none.md leads nowhere\n"
                                                      "the README has no link to orphan.md\n");
    assert_has(exits(1, "%s options", check).err, "no page describes --receipt\n");
    cr_assert_str_eq(exits(1, "%s run README.md 2>&1 | grep ^README", check).out,
                     "README.md: exit status 3 from:\nREADME.md: $ echo one\nREADME.md: $ false\n");
}

E2E(docs, readme)
{
    make_project_with_engine();
    setenv("API_TOKEN", "hunter2-hunter2", 1);
    const char *printed = follow("README.md", SHARED ON_LOOPBACK "alpine $IMAGE");
    assert_has(printed, "Directory listing");
    assert_has(printed, "PONG\n");
    assert_has(printed, "signed in with [redacted]\n");
    assert_has(read_file("project/sum.txt"), "/note");
    assert_engine_is_clear();
}

E2E(docs, manual)
{
    make_project_with_engine();
    ok("cd project && cp server.py server && echo true > trials.txt");
    assert_has(follow("docs/man/custody.1.in", SHARED), "Directory listing");
    assert_has(read_file("project/report.html"), "</html>");
}

E2E(docs, batch)
{
    make_project_with_engine();
    ok("cd project && cp test.sh integration.sh && seq 99 >corpus && " PAGES
       "show docs/trials.md json |"
       "sed -e s/alpine/$IMAGE/ -e 's/\"docker\": true/&, \"docker_shared\": true/' "
       "> trials.jsonl && custody batch --out all trials.jsonl");
    setenv("SLURM_ARRAY_TASK_ID", "1", 1);
    setenv("SLURM_CPUS_PER_TASK", "1", 1);
    follow("docs/batch.md", "");
    cr_assert_str_eq(output("jq -r .outcome project/results/1/results.jsonl"), "passed\npassed");
}

/* Of the recipes in YAML, it runs each line that calls custody. */
E2E(docs, ci)
{
    make_project_with_engine();
    ok("cd project && echo true >trials.txt && "
       "sed -nE 's/^ +(- )?(run: )?(exec )?(custody .*)/\\4/p' \"$SOURCE/docs/ci.md\" | "
       "sed 's/--docker /&--docker-shared /' >steps && bash -e steps && grep '<testcase' "
       "junit.xml");
    cr_assert_str_eq(output("cd project && stat -c %%a receipt.json results && rm receipt.json"),
                     "644\n755");
    follow("docs/ci.md", "alpine $IMAGE");
    assert_json("project/receipt.json", ".release.verified");
    cr_assert_str_eq(output("stat -c %%a project/receipt.json"), "644");
}

E2E(docs, cloud)
{
    make_project();
    setenv("DAYTONA_API_URL", text("%s/api", fake_cloud("daytona", "")), 1);
    setenv("DAYTONA_API_KEY", "key-of-acme", 1);
    assert_has(follow("docs/cloud.md", "KEY=... KEY=$DAYTONA_API_KEY"), "Python 3.");
    cr_assert_str_eq(fake_state("map(.state) | join(\" \")"), "destroyed");
}

E2E(docs, docker)
{
    make_project_with_engine();
    setenv("TESTS_COMMAND", "echo tested", 1);
    assert_has(follow("docs/docker.md", SHARED "redis \"-l $LABEL $IMAGE\""), "| tested");
    assert_engine_is_clear();
}

E2E_ROOT(docs, limits)
{
    make_project();
    require("custody run --memory 1G --cpus 1 -- true", "needs the memory and cpu controllers");
    follow("docs/limits.md", "");
    assert_json("project/receipt.json", ".usage.peak_memory_bytes > 0");
}

/* conformance_test.c runs the whole suite on this plugin. */
E2E(docs, plugins)
{
    make_project();
    setenv("PATH", text("%s/.local/bin:%s", getenv("HOME"), getenv("PATH")), 1);
    assert_has(
        follow("docs/plugins.md", text("/usr/local/share/custody '%s' .sh '.sh --case receipt'",
                                       built_path("examples"))),
        "ok   receipt\n");
}

E2E(docs, private)
{
    without_engine();
    make_project();
    require("custody run --private all -- true", "there are no namespaces here");
    follow("docs/private.md", "");
}

/* The harness holds it to the schema. */
E2E(docs, the_receipt_has_the_keys_of_a_real_one)
{
    find_source();
    ok(PAGES "show docs/receipt.md json > shown.json && custody run --receipt r.json -- true");
    ok("jq -es 'map([., .stderr, .usage, .release | keys]) | .[0] == .[1]' shown.json r.json");
}

E2E(docs, report)
{
    make_project();
    ok("cd project && printf 'true\\ntrue\\n' > list && custody batch --out out list && "
       "for i in 1 2; do custody batch --shard $i/2 --out shard-$i list || exit; done");
    follow("docs/report.md", "");
    assert_has(read_file("project/junit.xml"), "<testcase");
}

E2E(docs, sandboxes)
{
    make_project_with_engine();
    need_apptainer();
    need_sshd();
    ok("printf 'Host build1 gate\\nHostName 127.0.0.1\\nPort %%s\\n' $SSH_PORT >> ssh/config && "
       "ln -s ../image project/tools.sif && mkdir project/data && touch project/data/sample");
    cr_assert_str_eq(ok("cd project && " PAGES "run docs/sandboxes.md alpine $IMAGE").out,
                     "passed\nfast in /tmp\npassed\nsample\n");
    ok("custody stop $(custody ps --json | jq -er '.[] | select(.state == \"kept\").run')");
    assert_journal_empty();
}

E2E(docs, sandbox_files)
{
    make_project_with_engine();
    assert_has(ok("cd project && " PAGES "run docs/sandbox-files.md alpine $IMAGE").out,
               "1\n2\n3\nhello\n");
    assert_journal_empty();
}

E2E(docs, every_other_page)
{
    without_engine();
    make_project();
    ok("for page in $(cd \"$SOURCE\" && ls docs/*.md | grep -vE '/(" WITH_OWN_TEST ").md'); do "
       "rm -rf copy && cp -R project copy && (cd copy && " PAGES "run $page) || exit; done");
    assert_journal_empty();
}
