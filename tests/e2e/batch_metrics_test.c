/* custody batch: the metrics and artifacts that a trial leaves, and the end of its output. */
#include "tests/support/batch.h"
#include "tests/support/cloud.h"
#include "tests/support/docker.h"
#include "tests/support/modes.h"

#define WRITES_BOTH                                                                                \
    "echo '{\"size\": 12, \"score\": -1.5e-3}' >$CUSTODY_METRICS; cd $CUSTODY_ARTIFACTS; "         \
    "mkdir d && echo $CUSTODY_TRIAL >d/f"

/* The folder of the artifacts of the result at `index`. */
static const char *kept(int index)
{
    return output("jq -rs '\"o/\" + .[%d].artifacts.path' " RESULTS, index);
}

static void assert_both_kept(int index)
{
    assert_results(".[%d] | .metrics == {size: 12, score: -0.0015} and "
                   "(.artifacts | del(.path)) == {files: 1, bytes: 2, masked: 0, truncated: false}",
                   index);
    cr_assert_str_eq(output("cat %s/d/f", kept(index)), text("%d", index + 1));
}

static void check_every_outcome(const char *options)
{
    write_file("t", WRITES_BOTH "\n" WRITES_BOTH "; exit 3\n"
                                "echo '{\"a\": 1' >$CUSTODY_METRICS\n"
                                "test -d $CUSTODY_ARTIFACTS -a ! -e $CUSTODY_METRICS\n");
    exits(1, BATCH "%s t", options);
    assert_results("map(.outcome) == [\"passed\", \"failed\", \"failed\", \"passed\"]");
    assert_both_kept(0);
    assert_both_kept(1);
    assert_results(".[2].message | contains(\"CUSTODY_METRICS is not one JSON object\")");
    assert_results(".[3] | .metrics == {} and .artifacts == null and .message == null");
    assert_results("all(.leaks == {} and .batch == %s)", output("jq .batch o/batch.json"));
    assert_batch_left_nothing();
}

E2E_BOTH(batch_metrics, are_kept_with_artifacts_whatever_the_outcome)
{
    check_every_outcome("");
}

E2E(batch_metrics, beside_a_helper)
{
    check_every_outcome("--helper 'echo {}; exec cat'");
}

E2E(batch_metrics, in_a_local_sandbox)
{
    check_every_outcome("--sandbox local");
}

E2E_ROOT(batch_metrics, as_another_user_with_private_mounts)
{
    require("custody run --private tmp,mounts -- true", "namespaces are denied here");
    ok("chmod 711 . \"$TMPDIR\" \"$TMPDIR/..\"");
    check_every_outcome("--user nobody --private tmp,mounts");
}

E2E(batch_metrics, in_a_docker_sandbox)
{
    need_engine();
    check_every_outcome("--sandbox docker --image $IMAGE --user 1234");
}

E2E(batch_metrics, in_a_cloud_sandbox)
{
    setenv("DAYTONA_API_URL", text("%s/api", fake_cloud("daytona", "")), 1);
    setenv("DAYTONA_API_KEY", "key-of-acme", 1);
    write_file("t", WRITES_BOTH "\n");
    ok(BATCH "--sandbox daytona t");
    assert_both_kept(0);
}

E2E(batch_metrics, are_kept_when_the_trial_is_cut_short)
{
    require("custody run --cpu-time 1s -- true", "CPU time cannot be limited here");
    write_file("t", WRITES_BOTH "; while :; do :; done\n");
    exits(1, BATCH "--cpu-time 300ms t");
    assert_results(".[0].outcome == \"limit\"");
    assert_both_kept(0);
}

E2E(batch_metrics, a_cleanup_may_write_them_and_a_warmup_keeps_none)
{
    write_file("t", "touch $CUSTODY_ARTIFACTS/$CUSTODY_REPEAT\n");
    ok(BATCH "--warmup 1 --file-mode 640 --cleanup 'echo {\\\"n\\\":7} >$CUSTODY_METRICS' t");
    assert_results("map(.metrics) == [{n: 7}]");
    cr_assert_str_eq(output("find o/artifacts -type f -printf '%%f %%m'"), "1 640");
    cr_assert_str_eq(output("stat -c %%a %s", kept(0)), "750");
}

E2E_BOTH(batch_metrics, each_trial_finds_its_folder_as_new)
{
    write_file("look", "cd $CUSTODY_ARTIFACTS/..; find . -printf '%p %m '\n");
    write_file(
        "t",
        "sh look\nsh look; chmod 777 $CUSTODY_ARTIFACTS\n"
        "sh look; touch $CUSTODY_METRICS.part\nsh look; mkdir $CUSTODY_ARTIFACTS/d\nsh look\n");
    ok(BATCH "t");
    for (int i = 0; i < 5; i++)
        cr_assert_str_eq(batch_log(i, "stdout"), ". 700 ./artifacts 700 ");
    cr_assert_str_empty(output("find o -name '.*'"));
    assert_batch_left_nothing();
}

E2E(batch_metrics, a_malformed_file_fails_its_trial_with_the_reason)
{
    static const char *const cases[][2] = {
        {": >$M", "is empty"},
        {"echo [1] >$M", "must be a JSON object"},
        {"echo '{\"a\": \"1\"}' >$M", "no quotes"},
        {"echo '{\"a\": NaN}' >$M", "not one JSON object"},
        {"echo '{\"a\": 1, \"a\": 2}' >$M", "not one JSON object"},
        {"echo '{\"a\": 1e999}' >$M", "too large"},
        {"echo '{\"\": 1}' >$M", "a name must"},
        {"jq -n '[range(101) | {\"m\\(.)\": 1}] | add' >$M", "at most 100 numbers"},
        {"truncate -s 1T $M", "at most 65536 bytes"},
        {"mkfifo $M", "regular file"},
        {"mkdir $M", "regular file"},
        {"echo {} >real; ln -s $PWD/real $M", "regular file"},
    };
    const char *trials = "";
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        trials = text("%sM=$CUSTODY_METRICS; %s\n", trials, cases[i][0]);
    write_file("t", trials);
    assert_has(exits(1, BATCH "t").out, "$CUSTODY_METRICS is empty");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_results(".[%zu] | .outcome == \"failed\" and .metrics == {} and "
                       "(.message | contains(\"%s\"))",
                       i, cases[i][1]);
    assert_batch_left_nothing();
}

E2E(batch_metrics, any_encoding_gives_the_same_numbers)
{
    write_file("m", "\xEF\xBB\xBF{\r\n \"é😀\": 0\r\n}");
    write_file("t", "cp m $CUSTODY_METRICS\n"
                    "iconv -f UTF-8 -t UTF-16LE m >$CUSTODY_METRICS\n"
                    "iconv -f UTF-8 -t UTF-16BE m >$CUSTODY_METRICS\n");
    ok(BATCH "t");
    assert_results("map(.metrics) | unique == [{\"é😀\": 0}]");
}

static void check_bounds(const char *options)
{
    write_file("t", "cd $CUSTODY_ARTIFACTS; seq 1000 >a; echo 1 >b; mkfifo c; "
                    "echo '{\"n\": 1}' >$CUSTODY_METRICS\n"
                    "cd $CUSTODY_ARTIFACTS; ln -s /etc/passwd file; ln -s /etc folder\n"
                    "rmdir $CUSTODY_ARTIFACTS; ln -s /etc $CUSTODY_ARTIFACTS\n"
                    "seq 100000 >$CUSTODY_METRICS\n");
    exits(1, BATCH "--artifact-limit 1K %s t", options);
    assert_results(".[:3] | all(.outcome == \"passed\" and .artifacts.truncated)");
    assert_results(".[0] | .metrics.n == 1 and (.message | contains(\"/a: it does not fit\"))");
    assert_results(".[1:3] | all(.artifacts.path == null and (.message | contains(\"a link\")))");
    assert_results(".[3].message | contains(\"at most 65536 bytes\")");
    cr_assert_str_eq(output("find o/artifacts ! -type d"), text("%s/b", kept(0)));
    assert_batch_left_nothing();
}

E2E_BOTH(batch_metrics, only_regular_files_that_fit_are_kept)
{
    check_bounds("");
}

E2E(batch_metrics, a_sandbox_has_the_same_bounds)
{
    need_engine();
    check_bounds("--sandbox docker --image $IMAGE");
}

E2E(batch_metrics, no_secret_is_kept)
{
    setenv("API_TOKEN", "hunter2-secret", 1);
    write_file("t", "echo a $API_TOKEN b >$CUSTODY_ARTIFACTS/$API_TOKEN.txt\n"
                    "echo {\\\"$API_TOKEN\\\": 1} >$CUSTODY_METRICS\n"
                    "for i in $(seq 30000); do echo $API_TOKEN; done; false\n");
    assert_lacks(exits(1, BATCH "--log-limit 1K t").out, "hunter");
    cr_assert_str_eq(output("cat %s/*", kept(0)), "a [redacted] b");
    assert_results(".[0].artifacts.masked == 1");
    assert_results(".[1].message | contains(\"holds a secret\")");
    exits(1, "{ find o; find o -type f -exec cat {} +; } | grep -e hunt -e r2- -e -secret");
}

E2E(batch_metrics, a_long_log_keeps_its_start_and_its_end)
{
    write_file("t", "{\"command\": \"sh noisy\"}\n"
                    "{\"command\": \"sh noisy\", \"helper\": \"echo {}; exec cat\"}\n");
    write_file("noisy", "for fd in 1 2; do { seq 300000; echo why $fd; } >&$fd; done; exit 1\n");
    exits(1, BATCH "t");
    ok("for log in o/logs/*; do test $(wc -c <$log) = 1048576 && test $(head -n 1 $log) = 1 &&"
       " grep -q 'is left out' $log && tail -n 1 $log | grep -q why || exit; done");
    assert_results("all(.logs.truncated and (.stdout.tail | endswith(\"300000\\nwhy 1\\n\")))");
    assert_results("[.[0].stderr, .[1].command_stderr] | all(.tail | endswith(\"why 2\\n\"))");
}

E2E(batch_metrics, a_resume_removes_the_folders_of_killed_slots)
{
    write_file("t", "true\n");
    ok(BATCH "t && mkdir -p o/.outputs-3/artifacts && chmod 700 o/.outputs-3");
    ok(BATCH "--resume t && test ! -e o/.outputs-3");
}
