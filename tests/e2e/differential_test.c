/* Ordinary programs give the same output, files and status under custody as without it. */
#include "tests/support/harness.h"

#define RACY 3
#define ONCE 1

static const char *const wrappers[] = {
    "custody run --fail-on-leak --",
    "custody run --fail-on-leak --receipt ../r.json --",
    "custody run --fail-on-leak --redact-env SECRET --",
};

/* Runs ./job in a new folder. The pipes end with the last process that holds them, which is how a
 * bare job is waited for. */
static void play(const char *folder, const char *wrapper, const char *reader)
{
    ok("rm -rf %s && mkdir %s && cd %s && { { SECRET=b7e151628aed2a6a %s bash ../job; "
       "echo $? >status; } | { %s; } >stdout; } 2>&1 | cat >stderr",
       folder, folder, folder, wrapper, reader);
}

static void compare_with_reader(int rounds, int status, const char *job, const char *reader)
{
    write_file("job", job);
    play("bare", "", reader);
    cr_assert_str_eq(read_file("bare/status"), text("%d\n", status), "the bare job ended with %s%s",
                     read_file("bare/status"), read_file("bare/stderr"));
    for (size_t i = 0; i < sizeof wrappers / sizeof *wrappers; i++) {
        for (int round = 0; round < rounds; round++) {
            play("held", wrappers[i], reader);
            struct outcome difference = sh("diff -r bare held | head -n 20");
            cr_assert_eq(difference.status, 0, "under %s\n%s", wrappers[i], difference.out);
        }
    }
    assert_json("r.json", ".release.verified");
}

static void compare(int rounds, int status, const char *job)
{
    compare_with_reader(rounds, status, job, "cat");
}

E2E(differential, pipelines)
{
    compare(ONCE, 3,
            "seq 50000 | sort -r | tee sorted | sed -n '1~7p'\n"
            "yes | head -n 2; echo \"${PIPESTATUS[@]}\" >&2\n"
            "printf 'no line end\\0\\377'; exit 3\n");
}

E2E(differential, process_substitution)
{
    compare(RACY, 0,
            "diff <(seq 5) <(seq 6)\n"
            "seq 100000 | tee >(sha256sum >sum) >(sort -r | gzip >sorted.gz) >(tac >back) >all\n");
}

E2E(differential, a_script_that_logs_itself)
{
    compare(RACY, 4, "exec > >(tee log) 2> >(tee errors >&2)\nseq 18000; seq 9000 >&2; exit 4\n");
}

E2E(differential, both_streams_through_one_filter)
{
    compare(RACY, 0,
            "exec > >(while read -r line; do echo \"> $line\"; done) 2>&1\n"
            "for i in {1..500}; do echo out $i; echo err $i >&2; done\n");
}

E2E(differential, a_named_pipe)
{
    compare(RACY, 0, "mkfifo pipe; sort -r pipe >sorted & seq 100000 >pipe; rm pipe\n");
}

E2E(differential, a_background_job_that_is_still_working)
{
    compare(RACY, 0, "seq 200000 >numbers; gzip -n numbers &\n");
}

E2E(differential, compressors)
{
    compare(RACY, 0,
            "seq 100000 | tee >(gzip -9 >n.gz) >(xz -1 -T2 >n.xz) > >(tar -cf - -T /dev/null; "
            "gzip | gzip -d)\n");
}

E2E(differential, make_with_its_jobserver)
{
    write_file("rules",
               "all: ; @$(MAKE) -f ../rules a b && cat a b && false\n"
               "a: ; @touch a.began; until test -e b.began; do sleep .01; done; echo a >a\n"
               "b: ; @touch b.began; until test -e a.began; do sleep .01; done; echo b >b\n");
    compare(ONCE, 2, "unset MAKEFLAGS MAKELEVEL MFLAGS; make -s -j2 -f ../rules\n");
}

E2E(differential, git)
{
    require("git --version", "git is not installed");
    compare(ONCE, 1,
            "export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=a,EMAIL=a@localhost}\n"
            "export GIT_{AUTHOR,COMMITTER}_DATE='1700000000 +0000'\n"
            "git init -q -b main one; seq 9000 >one/n; git -C one add n; git -C one commit -m n\n"
            "git clone -q --no-local one two; git -C two gc -q; git -C two log -p\n"
            "git -C two archive HEAD > >(gzip >n.tgz); rm -rf {one,two}/.git\n"
            "git diff --no-index one/n /dev/null\n");
}

static void compare_pool(const char *method)
{
    write_file("pool.py", "import multiprocessing, sys\n"
                          "if __name__ == '__main__':\n"
                          "    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:\n"
                          "        print(pool.map(abs, range(-50, 50)))\n");
    compare(ONCE, 0, text("exec python3 ../pool.py %s\n", method));
}

E2E(differential, a_python_pool_that_forks)
{
    compare_pool("fork");
}

E2E(differential, a_python_pool_that_spawns)
{
    compare_pool("spawn");
}

E2E(differential, a_python_pool_with_a_fork_server)
{
    compare_pool("forkserver");
}

E2E(differential, node_children)
{
    require("node --version", "Node is not installed");
    write_file("parent.js",
               "const {spawn, fork} = require('child_process');\n"
               "if (process.send) process.send('ready', () => process.disconnect());\n"
               "else fork(__filename).on('message', console.log).on('exit', () => {\n"
               "  const child = spawn('sh', ['-c', 'sort -r | gzip >out.gz'],\n"
               "                      {stdio: ['pipe', 'inherit', 'inherit']});\n"
               "  const lines = Array.from({length: 100000}, (_, i) => i).join('\\n');\n"
               "  child.stdin.end(lines, () => process.exit(5));\n"
               "});\n");
    compare(ONCE, 5, "exec node ../parent.js\n");
}

E2E(differential, a_slow_reader)
{
    compare_with_reader(ONCE, 0, "seq 60000 > >(cat)\n", "sleep 0.3; slow-cat");
}

E2E(differential, a_slow_filter)
{
    compare(RACY, 0, "seq 60000 > >(slow-cat | tee copy)\n");
}
