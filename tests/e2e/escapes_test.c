/* Every escape under every ending in every mode, and again with each fallback forced. */
#include <string.h>

#include "tests/support/modes.h"

enum ending {
    COMMAND_EXITS,
    TERM,
    KILL_FRONT,
    KILL_GROUP,
    KILL_KEEPER,
    KILL_BOTH,
    ENDING_COUNT,
};

static const char *const ended_by[ENDING_COUNT] = {
    "exit", "signal", "signal", "signal", "keeper_lost", "sweep",
};

struct setting {
    const char *mode;
    const char *prefix;   /* words before `custody` */
    const char *prologue; /* shell that the command begins with */
    void (*meddle)(struct process keeper);
};

static void end_run(struct job *job, struct process keeper, enum ending ending)
{
    if (ending == COMMAND_EXITS)
        job_close_input(job);
    else if (ending == KILL_KEEPER)
        process_signal(keeper, SIGKILL);
    else if (ending == KILL_GROUP)
        kill(-job->pid, SIGKILL);
    else
        job_signal(job, ending == TERM ? SIGTERM : SIGKILL);
    cr_assert_neq(job_wait(job).status, 123, "%s", read_file(job->err_path));
    process_wait_dead(keeper);
}

/* Each case has a folder of its own, which names it in a failure's message. */
static void play(struct setting setting, const char *escape, enum ending ending)
{
    const char *folder = text("%s-%d", escape, ending);
    const char *prefix = setting.prefix ? setting.prefix : "";
    struct job *job = start("mkdir %s && cd %s && exec %s custody run --receipt r.json "
                            "--grace 20ms --contain %s -- "
                            "sh -ec '%s\nmark a escape %s; echo escaped; exec cat'",
                            folder, folder, prefix, setting.mode,
                            setting.prologue ? setting.prologue : "", escape);
    job_first_line(job);
    const char *mark = text("%s/a", folder);
    assert_alive(mark);
    struct process keeper = keeper_of(job);
    if (setting.meddle)
        setting.meddle(keeper);

    if (ending == KILL_BOTH) {
        kill_both(job);
        if (strcmp(setting.mode, "pidns") == 0)
            wait_dead(mark);
        else
            assert_alive(mark);
        ok("%s custody sweep", prefix);
    } else {
        end_run(job, keeper, ending);
    }
    assert_dead(mark);
    job_close_input(job);
    ok("cd %s && test ! -e gave-up && test -z \"$(ls \"$CUSTODY_STATE_DIR\")\" && cat r.json >&2 &&"
       "tr -d ' \\n' <r.json | grep "
       "'\"containment\":\"%s\",\"ended_by\":\"%s\".*\"verified\":true'",
       folder, setting.mode, ended_by[ending]);
}

/* `escapes` is a list of the names that the fixture `escape` knows. */
static void play_each(struct setting setting, const char *escapes, enum ending first,
                      enum ending last)
{
    need_mode(setting.mode);
    for (const char *at = escapes; *at; at += strspn(at, " ")) {
        int length = (int)strcspn(at, " ");
        for (enum ending ending = first; ending <= last; ending++)
            play(setting, text("%.*s", length, at), ending);
        at += length;
    }
    assert_no_cgroup_left();
}

#define EVERY_ESCAPE output("escape")

E2E_BOTH(escapes, from_a_cgroup)
{
    play_each((struct setting){.mode = "cgroup"}, EVERY_ESCAPE, COMMAND_EXITS, KILL_KEEPER);
}

E2E_BOTH(escapes, from_a_subreaper)
{
    play_each((struct setting){.mode = "subreaper"}, EVERY_ESCAPE, COMMAND_EXITS, KILL_KEEPER);
}

E2E_BOTH(escapes, from_a_pid_namespace)
{
    play_each((struct setting){.mode = "pidns"}, EVERY_ESCAPE, COMMAND_EXITS, KILL_BOTH);
}

E2E_BOTH(escapes, from_a_cgroup_when_both_are_killed)
{
    play_each((struct setting){.mode = "cgroup"}, EVERY_ESCAPE, KILL_BOTH, KILL_BOTH);
}

#define HARD_ESCAPES "daemon hopper chain"
#define OLD_KERNEL "refuse clone3,close_range,pidfd_open,pidfd_send_signal"

E2E_BOTH(fallbacks, a_cgroup_on_an_old_kernel)
{
    play_each((struct setting){"cgroup", .prefix = OLD_KERNEL}, HARD_ESCAPES, KILL_KEEPER,
              KILL_BOTH);
}

E2E(fallbacks, a_subreaper_on_an_old_kernel)
{
    play_each((struct setting){"subreaper", .prefix = OLD_KERNEL}, HARD_ESCAPES, TERM, KILL_KEEPER);
}

E2E_BOTH(fallbacks, a_pid_namespace_on_an_old_kernel)
{
    play_each((struct setting){"pidns", .prefix = OLD_KERNEL}, HARD_ESCAPES, KILL_KEEPER,
              KILL_BOTH);
}

E2E(fallbacks, a_pidfd_that_cannot_be_signalled)
{
    struct setting setting = {"subreaper", .prefix = "refuse pidfd_send_signal"};
    play_each(setting, HARD_ESCAPES, TERM, TERM);
}

E2E_USER(fallbacks, a_cgroup_that_cannot_be_killed_at_once)
{
    struct setting setting = {"cgroup", .prologue = "chmod 0 $CGROUP/*$CUSTODY_RUN/cgroup.kill"};
    play_each(setting, HARD_ESCAPES, KILL_KEEPER, KILL_BOTH);
}

static void hide_list_of_children(struct process keeper)
{
    ok("nsenter -m -t %d sh -c 'mount -t tmpfs none /proc/$0/task && test ! -e /proc/$0/task/$0' "
       "%d",
       keeper.pid, keeper.pid);
}

E2E_ROOT(fallbacks, a_kernel_that_does_not_list_children)
{
    require("unshare -m true", "needs mount namespaces");
    /* The leak checker needs the folder that is hidden. */
    setenv("ASAN_OPTIONS", text("%s:detect_leaks=0", getenv("ASAN_OPTIONS")), 1);
    struct setting setting = {"subreaper", .prefix = "unshare -m", .meddle = hide_list_of_children};
    play_each(setting, EVERY_ESCAPE, TERM, TERM);
}

E2E(fallbacks, a_helper_gets_no_stray_descriptor_without_close_range)
{
    write_file("helper.sh", "test -e /proc/$$/fd/8 && test ! -e /proc/$$/fd/9 && echo {} && cat");
    ok(OLD_KERNEL " custody helper --keep-fd 8 --exec true -- sh helper.sh 8<&0 9<&0");
}

E2E(fallbacks, no_copy_of_a_descriptor_is_kept_without_close_range)
{
    struct job *job = start("exec 200>lock && flock 200 && exec " OLD_KERNEL " custody run -- "
                            "bash -c 'echo started; read -r; exec cat 200>&-'");
    job_first_line(job);
    exits(1, "flock -n lock true");
    job_write(job, "\n");
    ok("flock lock true");
    cr_assert(job_is_running(job));
}
