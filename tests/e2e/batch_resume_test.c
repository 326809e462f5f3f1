/* custody batch: every way to be cut short, and --resume. */
#include "tests/support/batch.h"
#include "tests/support/modes.h"

#define RESUME BATCH "--resume "

/* The second trial hangs, with a daemon, the first time that it runs. */
#define TRIALS                                                                                     \
    "echo 1 >>runs\n"                                                                              \
    "echo 2 >>runs; test -e a || { setsid mark daemon & exec mark a; }; flock -n daemon true\n"    \
    "echo 3 >>runs\n"

struct crew {
    struct job *batch;
    struct process guard;
    struct process worker;
};

static struct crew hang(const char *options)
{
    write_file("t", TRIALS);
    struct crew crew = {.batch = start("exec " BATCH "%s t", options)};
    wait_alive("daemon");
    crew.worker = process_parent(wait_alive("a"));
    crew.guard = process_parent(crew.worker.pid);
    return crew;
}

static void assert_done(void)
{
    assert_results("map([.id, .outcome, .attempt]) == [\"1\", \"2\", \"3\" | [., \"passed\", 1]]");
    cr_assert_str_eq(output("xargs <runs"), "1 2 2 3");
    assert_dead("a");
    assert_dead("daemon");
    assert_batch_left_nothing();
}

/* Stopped first, so that none of them can answer another's death. */
static void kill_all(struct crew crew)
{
    job_signal(crew.batch, SIGSTOP);
    wait_until("grep -q '^State:.T' /proc/%d/status", crew.batch->pid);
    process_signal(crew.guard, SIGKILL);
    process_wait_dead(crew.guard);
    process_signal(crew.worker, SIGKILL);
    process_wait_dead(crew.worker);
    job_signal(crew.batch, SIGKILL);
    job_wait(crew.batch);
    assert_alive("daemon");
}

E2E(batch_resume, after_an_interrupt)
{
    /* A shell's background job ignores INT. */
    struct crew crew = hang("--grace 50ms");
    job_signal(crew.batch, SIGINT);
    assert_has(job_exits(crew.batch, 128 + SIGINT).err, "2 not finished");
    assert_dead("daemon");
    assert_results("length == 1");
    ok(RESUME "--grace 50ms t && " RESUME "--grace 50ms t");
    assert_done();
}

E2E_BOTH(batch_resume, after_a_kill_of_the_batch)
{
    struct crew crew = hang("");
    job_signal(crew.batch, SIGKILL);
    job_wait(crew.batch);
    ok(RESUME "t");
    assert_done();
    process_wait_dead(crew.guard);
}

E2E_BOTH(batch_resume, a_killed_workers_trial_is_released_and_run_again)
{
    struct crew crew = hang("");
    process_signal(crew.worker, SIGKILL);
    job_exits(crew.batch, 0);
    assert_done();
}

E2E(batch_resume, a_trial_with_a_helper_is_run_again_if_its_keeper_or_front_is_killed)
{
    for (int kills_front = 0; kills_front <= 1; kills_front++) {
        ok("rm -rf o a daemon runs");
        struct crew crew = hang("--helper 'echo {}; cat' --grace 1s");
        /* Here the command's parent is a keeper, and the worker is its front. */
        process_signal(kills_front ? crew.guard : crew.worker, SIGKILL);
        job_exits(crew.batch, 0);
        assert_done();
    }
}

E2E(batch_resume, a_stopped_keeper_whose_front_is_killed_holds_nothing_up)
{
    struct crew crew = hang("--helper 'echo {}; cat' --grace 1s");
    /* The guard, the front and the keeper: from the top, since each would wake the next. */
    const struct process line[] = {process_parent(crew.guard.pid), crew.guard, crew.worker};
    for (size_t i = 0; i < 3; i++) {
        process_signal(line[i], SIGSTOP);
        wait_until("grep -q '^State:.T' /proc/%d/status", line[i].pid);
    }
    process_signal(line[1], SIGKILL);
    process_wait_dead(line[1]);
    process_signal(line[0], SIGCONT);
    job_exits(crew.batch, 0);
    assert_done();
}

E2E(batch_resume, an_entry_that_cannot_be_read_is_not_passed_over)
{
    need_mode("cgroup");
    kill_all(hang(""));
    ok("chmod g+w \"$CUSTODY_STATE_DIR\"/*.run");
    assert_has(exits(123, RESUME "t").err, "cannot tell whether");
    assert_alive("daemon");
    ok("chmod g-w \"$CUSTODY_STATE_DIR\"/*.run && " RESUME "t");
    assert_done();
}

E2E(batch_resume, a_killed_guard_costs_nothing)
{
    struct crew crew = hang("");
    process_signal(crew.guard, SIGKILL);
    process_wait_dead(crew.guard);
    assert_alive("a");
    process_signal(process_open(wait_alive("a")), SIGKILL);
    job_exits(crew.batch, 1);
    assert_results("map(.signal) == [null, 9, null]");
    assert_dead("daemon");
    assert_batch_left_nothing();
}

E2E(batch_resume, a_slot_that_is_killed_whole_is_swept)
{
    need_mode("cgroup");
    struct crew crew = hang("");
    process_signal(crew.guard, SIGKILL);
    process_wait_dead(crew.guard);
    process_signal(crew.worker, SIGKILL);
    job_exits(crew.batch, 0);
    assert_done();
}

E2E(batch_resume, after_a_kill_of_all_it_sweeps_its_own_runs_only)
{
    need_mode("cgroup");
    const char *other = orphan_run(start("exec custody run -- mark other"), "other");
    kill_all(hang(""));
    ok(RESUME "t");
    assert_alive("other");
    ok("custody sweep %s", other);
    assert_done();
    assert_no_cgroup_left();
}

E2E(batch_resume, without_a_cgroup_a_kill_of_all_cannot_be_verified)
{
    kill_all(hang("--contain subreaper"));
    assert_has(exits(123, RESUME "--contain subreaper t").err, "custody forget");
    ok("custody forget $(custody ps --json | jq -r '.[].run') && " RESUME "--contain subreaper t");
    assert_done();
}

E2E(batch_resume, in_a_later_slurm_job_it_goes_on_and_says_what_is_unchecked)
{
    setenv("SLURM_JOB_ID", "7", 1);
    struct crew crew = hang("--contain subreaper");
    wait_until("test -s " RESULTS);
    kill_all(crew);
    exits(123, RESUME "--contain subreaper t");
    const char *said = ok("SLURM_RESTART_COUNT=1 " RESUME "--contain subreaper t").err;
    assert_has(said, "going on, but");
    assert_has(said, "custody forget");
    const char *run = output("custody ps --json | jq -r '.[].run'");
    assert_json("o/batch.json", ".unchecked | map(.run) == [\"%s\"]", run);
    assert_has(output("custody report o"), "something may be left on");
    ok("custody forget %s && " RESUME "--contain subreaper t", run);
    assert_json("o/batch.json", ".unchecked == []");
    assert_done();
}

E2E(batch_resume, on_another_host_it_goes_on_unless_proof_is_required)
{
    kill_all(hang("--contain subreaper --require-proof"));
    process_signal(process_open(wait_alive("daemon")), SIGKILL);
    wait_dead("daemon");
    ok("sed -i '1s/\"host\":\"/&other-/' \"$CUSTODY_STATE_DIR\"/*.run");
    exits(123, RESUME "--contain subreaper --require-proof t");
    ok("sed -i '1s/\"require_proof\"/\"unknown_key\"/' \"$CUSTODY_STATE_DIR\"/*.run");
    assert_has(ok(RESUME "--contain subreaper --require-proof t").err, "another host");
    assert_results("length == 3 and all(.tainted | not)");
    assert_alive("a");
}

/* The second trial signals the batch. On a slow machine that can come too late, so it is retried.
 */
static void interrupt_just_after(const char *trial)
{
    write_file("t", text("test -e again || %s\n"
                         "test -e again || { kill $(cat batch); exec sleep 60; }\n",
                         trial));
    write_file("round", "echo $$ >batch; exec " BATCH "t\n");
    wait_until("rm -rf o; sh round; test $? = 143 && test ! -s " RESULTS);
}

E2E(batch_resume, a_trial_that_the_signal_reached_first_runs_again)
{
    interrupt_just_after("kill $$");
    setenv("SLURM_JOB_ID", "7", 1);
    interrupt_just_after("exit 1");
    ok("touch again && " RESUME "t");
    assert_results("map(.id) == [\"1\", \"2\"]");
}

E2E(batch_resume, after_a_reboot)
{
    kill_all(hang("--contain subreaper"));
    process_signal(process_open(wait_alive("daemon")), SIGKILL);
    process_signal(process_open(wait_alive("a")), SIGKILL);
    wait_dead("daemon");
    wait_dead("a");
    pretend_reboot();
    ok(RESUME "--contain subreaper t");
    assert_done();
}

E2E(batch_resume, after_a_kill_that_left_an_empty_journal_entry)
{
    write_file("t", "true\n");
    ok(BATCH "t && install -m 600 /dev/null \"$CUSTODY_STATE_DIR\"/0123456789abcdef.run");
    ok(RESUME "t");
    assert_journal_empty();
}

E2E(batch_resume, a_trial_that_always_kills_its_worker_is_given_up)
{
    write_file("t", "echo >>runs; kill -KILL $PPID; sleep 60\n");
    assert_has(exits(125, BATCH "t").err, "line 1: each time");
    cr_assert_str_eq(read_file("runs"), "\n\n\n");
    assert_batch_left_nothing();
}

E2E(batch_resume, results_that_were_saved_in_another_form_are_not_cut_off)
{
    ok("echo true >t && custody batch --out o t && cp o/results.jsonl first");
    ok("iconv -t UTF-16 first | tee saved >o/results.jsonl");
    assert_has(exits(125, "custody batch --resume --out o t").err, "UTF-16");
    ok("cmp saved o/results.jsonl && jq . first | tee saved >o/results.jsonl");
    assert_has(ok("custody batch --resume --out o t").err, "damaged");
    ok("head -n -1 o/results.jsonl | cmp - saved");
}

E2E(batch_resume, a_torn_last_line_is_run_again_and_a_whole_one_is_not)
{
    write_file("t", "echo 1 >>runs\necho 2 >>runs\n");
    ok(BATCH "t && truncate -s -20 " RESULTS " && " RESUME "t");
    ok("truncate -s +4096 " RESULTS " && " RESUME "t");
    ok("truncate -s -1 " RESULTS " && echo 'echo 3 >>runs' >>t && " RESUME "t");
    cr_assert_str_eq(output("xargs <runs; wc -l <" RESULTS), "1 2 2 3\n3");
    assert_results("map(.id) == [\"1\", \"2\", \"3\"]");
}

E2E(batch_resume, a_changed_trial_is_noticed)
{
    write_file("t",
               "{\"id\": \"a\", \"command\": \"true\"}\n{\"id\": \"b\", \"command\": \"true\"}\n");
    ok(BATCH "--timeout 1m t && cp " RESULTS " before");
    assert_has(exits(125, "sed 2s/true/false/ t | " RESUME "--timeout 1m -").err,
               "\"b\" (stdin, line 2) has changed");
    assert_has(exits(125, RESUME "--timeout 2m t").err, "has changed");
    assert_has(exits(125, "head -n1 t | " RESUME "--timeout 1m -").err, "no longer has");
    ok("tac t | " RESUME "--timeout 1m --jobs 2 - && cmp before " RESULTS);
    ok(RESUME "--timeout 1m --repeat 2 t");
    assert_results("map([.id, .repeat] | join(\"\")) == [\"a1\", \"b1\", \"a2\", \"b2\"]");
}

E2E(batch_resume, repeats_beyond_the_plan_do_not_stand_in_for_a_missing_result)
{
    write_file("t", "true\n");
    ok(BATCH "--repeat 3 t && echo 'test -e a || exec mark a' >>t");
    struct job *batch = start("exec " RESUME "t");
    wait_alive("a");
    job_signal(batch, SIGTERM);
    job_exits(batch, 128 + SIGTERM);
    cr_assert_str_eq(output("{ custody report --json o || true; } | jq .complete"), "false");
    ok(RESUME "t");
    cr_assert_str_eq(output("custody report --json o | jq .complete"), "true");
}

E2E(batch_resume, results_that_are_not_this_versions_are_left_alone)
{
    write_file("t", "true\n");
    ok(RESUME "t && sed -i 's/\"result_version\":1/&0/' " RESULTS);
    assert_has(exits(125, RESUME "t").err, "newer custody");
    ok("rm -r o/* && echo '{\"score\": 1}' >" RESULTS);
    assert_has(exits(125, RESUME "t").err, "not a batch's");
    assert_results(". == [{score: 1}]");
}

/* Runs `line` with a small disk at `disk`, then the same with room, and keeps what is in `o`. */
static void fill_disk(const char *disk, const char *line, const char *mount_options)
{
    require("unshare -m true", "needs mount namespaces");
    write_file("script", text("mount -t tmpfs -o %s none %s; %s 2>said; echo $? >status\n"
                              "jq -s length " RESULTS " >first\n"
                              "mount -o remount,size=9M,nr_inodes=999 %s; %s && cp -r o copy\n",
                              mount_options, disk, line, disk, line));
    ok("rm -rf o; mkdir o; unshare -m sh script && rm -r o && mv copy o");
    cr_assert_str_eq(read_file("status"), "125\n");
    assert_has(read_file("said"), "No space left");
    assert_results("(map(.repeat) | sort) == [range(1; 41)] and all(.outcome == \"passed\")");
    assert_json("first", ". < 40");
    assert_journal_empty();
}

E2E_ROOT(batch_resume, after_a_full_disk)
{
    write_file("silent", "true\n");
    write_file("loud", "seq 5000\n");
    fill_disk("o", RESUME "--jobs 2 --repeat 40 silent", "size=20K");
    fill_disk("o", RESUME "--repeat 40 loud", "size=200K");
    cr_assert_str_eq(output("jq -r '\"o/\" + .logs.stdout' " RESULTS " | xargs cat | wc -l"),
                     "200000");
    /* This one leaves no room for the next trial's TMPDIR. */
    write_file("filler", "mv $TMPDIR $TMPDIR.kept\n");
    fill_disk("$TMPDIR", RESUME "--repeat 40 filler", "nr_inodes=10");
}

E2E(batch_resume, killed_at_random_until_each_trial_has_one_result)
{
    need_mode("cgroup");
    set_deadline(120);
    /* Each round kills the batch, some of its slots' processes, or all of them. */
    write_file("round",
               RESUME "--jobs 3 t >>shown 2>>said &\n"
                      "batch=$! wanted=$(($(wc -l <shown) + RANDOM % 20))\n"
                      "while (($(wc -l <shown) < wanted)) && kill -0 $batch; do :; done\n"
                      "sleep 0.00$((RANDOM % 10))\n"
                      "for pid in $(cat $CGROUP/cgroup.procs); do\n"
                      "    read -r name </proc/$pid/comm && [[ $name = custody ]] &&\n"
                      "        ((pid == batch || RANDOM % 3 < $1 % 4)) && victims+=($pid)\n"
                      "done\n"
                      "kill -KILL ${victims[@]}; wait $batch\n");
    ok("touch shown; printf 'setsid sleep 60 & echo $CUSTODY_RUN\\n%%.0s' {1..400} >t");
    int kills = 0;
    int status;
    while ((status = sh("bash round %d", kills).status) != 0) {
        cr_assert_eq(status, 128 + SIGKILL, "%s", read_file("said"));
        cr_assert_lt(++kills, 400);
        ok("test ! -e whole || cmp -n $(stat -c %%s whole) whole " RESULTS);
        sh("head -n $(wc -l <" RESULTS ") " RESULTS " >whole");
    }
    cr_assert_gt(kills, 0);
    assert_results(
        "(map(.id | tonumber) | sort) == [range(1; 401)] and all(.outcome == \"passed\")");
    assert_batch_left_nothing();
    assert_no_cgroup_left();
}
