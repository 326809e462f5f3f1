/* --user, --drop-caps and --no-new-privs, and what doctor says of them and of the modes. */
#include "tests/support/modes.h"

#define AMPLE "setpriv --inh-caps +net_raw,+chown --ambient-caps +net_raw,+chown "
#define SETS "awk '/^Cap/ { print $2 }' /proc/self/status"

enum {
    SET_COUNT = 5,
    CHOWN = 1 << 0,
    NET_RAW = 1 << 13,
};

static const char *const modes[] = {"cgroup", "subreaper", "pidns"};

/* The checkout may be unreadable to the --user, so the mark is copied out of it. */
static void admit_nobody(void)
{
    ok("chgrp 65534 .. . \"$TMPDIR\" ../sanitizer && chmod 770 .. . \"$TMPDIR\" ../sanitizer &&"
       "cp \"$(command -v mark)\" .");
}

static void read_sets(const char *prefix, unsigned long long sets[SET_COUNT])
{
    char *at = (char *)output("%s " SETS, prefix);
    for (int i = 0; i < SET_COUNT; i++)
        sets[i] = strtoull(at, &at, 16);
}

static void assert_drops(const char *options, unsigned long long dropped)
{
    unsigned long long before[SET_COUNT];
    unsigned long long after[SET_COUNT];
    read_sets(AMPLE "custody run --", before);
    read_sets(text(AMPLE "custody run %s --", options), after);
    for (int i = 0; i < SET_COUNT; i++) {
        cr_assert((before[i] & NET_RAW) && (before[i] & CHOWN), "set %d began without them", i);
        cr_assert_eq(after[i], before[i] & ~dropped, "%s left %llx in set %d", options, after[i],
                     i);
    }
}

static void assert_refused(const char *line, const char *message)
{
    assert_has(exits(125, "%s -- sh -c 'echo started; touch started'", line).err, message);
    ok("test ! -e started");
    assert_journal_empty();
}

E2E_ROOT(privileges, user_changes_every_id_and_leaves_no_group)
{
    const char *ids = "awk '/^(Uid|Gid|Groups)/ { $1 = $1; print }' /proc/self/status";
    assert_has(output("setpriv --groups 7,8 custody run -- %s", ids), "Groups: 7 8");
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        cr_assert_str_eq(
            output("setpriv --groups 7,8 custody run --contain %s --user 4242:4343 -- %s", modes[i],
                   ids),
            "Uid: 4242 4242 4242 4242\nGid: 4343 4343 4343 4343\nGroups:");
}

E2E_ROOT(privileges, a_named_user_gets_its_own_groups_unless_one_is_named)
{
    write_file("group", "nogroup:x:65534:\ncrew:x:4343:nobody\nother:x:4444:root\n");
    const char *line = "unshare -m sh -c 'mount --bind group /etc/group && "
                       "custody run --user nobody -- id -G && "
                       "custody run --user nobody:other -- id -G'";
    cr_assert_str_eq(output("%s", line), "65534 4343\n4444");
}

E2E_ROOT(privileges, user_gets_its_own_home_and_name)
{
    const char *show = "sh -c 'echo \"$HOME ${USER-none} ${LOGNAME-none}\"'";
    setenv("USER", "root", 1);
    setenv("LOGNAME", "root", 1);
    cr_assert_str_eq(output("custody run --user nobody -- %s", show),
                     output("echo ~nobody nobody nobody"));
    cr_assert_str_eq(output("custody run --user 4242 -- %s", show), "/ none none");
    cr_assert_str_eq(output("custody run --user 4242 --env HOME=/x -- %s", show), "/x none none");
}

E2E_ROOT(privileges, user_can_use_the_tmpdir_and_reopen_pumped_streams)
{
    admit_nobody();
    struct outcome outcome =
        ok("S=tok-5f2a91 custody run --user nobody --tmpdir --receipt r.json --redact-env S -- "
           "sh -ec 'touch $TMPDIR/x; echo out >/dev/stdout; echo err >/dev/stderr'");
    cr_assert_str_eq(outcome.out, "out\n");
    assert_json("r.json", ".stderr.tail == \"err\\n\" and .release.verified");
    ok("rmdir \"$TMPDIR\"");
}

E2E_ROOT(privileges, user_keeps_no_capability_but_the_bounding_set)
{
    unsigned long long sets[SET_COUNT];
    read_sets(AMPLE "--securebits +no_setuid_fixup custody run --user nobody --", sets);
    cr_assert_eq(sets[0] | sets[1] | sets[2] | sets[4], 0);
    cr_assert(sets[3] & NET_RAW);
}

E2E_ROOT(privileges, drop_caps_empties_all_five_sets)
{
    assert_drops("--drop-caps", ~0ULL);
    assert_drops("--drop-caps=all", ~0ULL);
    assert_drops("--drop-caps --user nobody", ~0ULL);
    assert_drops("--drop-caps --contain pidns", ~0ULL);
}

E2E_ROOT(privileges, drop_caps_with_a_list_takes_only_those)
{
    assert_drops("--drop-caps=net_raw", NET_RAW);
    assert_drops("--drop-caps=CAP_NET_RAW,Chown", NET_RAW | CHOWN);
}

E2E_USER(privileges, a_user_can_drop_caps_in_a_pid_namespace)
{
    need_mode("pidns");
    cr_assert_str_eq(output("custody run --contain pidns --drop-caps -- " SETS " | sort -u"),
                     "0000000000000000");
}

E2E_USER(privileges, no_new_privs_disarms_a_setuid_program)
{
    ok_as_root("install -o 4242 -m 4755 \"$(command -v id)\" setuid-id");
    require("test $(./setuid-id -u) = 4242", "needs setuid programs to work in /tmp");
    cr_assert_str_eq(output("custody run -- ./setuid-id -u"), "4242");
    cr_assert_str_eq(output("custody run --no-new-privs -- ./setuid-id -u"), output("id -u"));
}

E2E_ROOT(privileges, only_the_command_loses_them_so_it_can_still_be_ended)
{
    admit_nobody();
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        ok("rm -f a");
        struct job *job = start("exec custody run --contain %s --user nobody --drop-caps "
                                "--no-new-privs --grace 100ms --receipt r.json "
                                "--cleanup 'grep -E \"^(Uid|Cap|NoNew)\" /proc/self/status >kept' "
                                "-- sh -c 'trap \"\" TERM; setsid ./mark a & wait'",
                                modes[i]);
        wait_alive("a");
        job_signal(job, SIGTERM);
        job_exits(job, 128 + SIGKILL);
        assert_dead("a");
        assert_json("r.json", ".release.verified");
        ok("grep -E '^(Uid|Cap|NoNew)' /proc/self/status | diff - kept");
    }
}

E2E_ROOT(privileges, a_helper_and_its_exec_command_both_lose_them)
{
    cr_assert_str_eq(output("custody helper --user nobody --exec 'id -un; echo $CUSTODY_HANDSHAKE_"
                            "WHO' -- sh -c 'echo \"{\\\"who\\\": \\\"$(id -un)\\\"}\"; cat'"),
                     "nobody\nnobody");
}

E2E_ROOT(privileges, a_drop_that_fails_starts_nothing)
{
    admit_nobody();
    assert_refused("setpriv --bounding-set -setpcap custody run --drop-caps", "CAP_SETPCAP");
    assert_refused("setpriv --bounding-set -kill custody run --user nobody", "CAP_KILL");
    assert_refused("unshare -r custody run --user nobody", "--user: cannot");
    require("strace -o /dev/null true", "strace cannot trace here");
    static const char *const calls[] = {"setresuid", "setresgid", "setgroups", "capset"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        assert_refused(text("ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 setpriv --groups 7 "
                            "strace -f -o /dev/null -e inject=%s:error=EPERM "
                            "custody run --user nobody",
                            calls[i]),
                       "not permitted");
}

E2E_USER(privileges, a_user_is_told_what_it_lacks)
{
    assert_refused("custody run --user root", "CAP_SETUID");
    assert_refused("custody run --drop-caps", "--no-new-privs");
    ok("custody run --user $(id -u) -- true");
}

E2E(privileges, bad_names_are_refused)
{
    assert_refused("custody run --user no-such-user", "no user 'no-such-user'");
    assert_refused("custody run --user 0:no-such-group", "no group 'no-such-group'");
    assert_refused("custody run --user 4294967295", "no user");
    assert_refused("custody run --user=-1", "no user");
    assert_refused("custody run --user 0:", "no group");
    assert_refused("custody run --user ''", "--user");
    assert_refused("custody run --drop-caps=chown,flying", "no capability 'flying'");
    assert_refused("custody run --drop-caps=99", "no capability '99'");
    assert_refused("custody run --drop-caps=chown:kill", "no capability 'chown:kill'");
    assert_refused("custody run --drop-caps=chown+kill", "no capability 'chown+kill'");
}

/* Doctor calls a mode ok exactly when a run can have it. */
static void assert_doctor_says(const char *status, const char *holding)
{
    without_engine();
    ok("custody doctor --json >report");
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        assert_json("report", ".checks[] | select(.name == \"%s\") | .status == \"%s\"", modes[i],
                    sh("custody run --contain %s -- true", modes[i]).status ? "absent" : "ok");
    assert_json("report", ".checks[] | select(.name == \"privileges\") | .status == \"%s\"",
                status);
    assert_json("report", ".healthy and all(.checks[]; .status == \"ok\" or .remedy)");
    static const char *const names[] = {"DAC_OVERRIDE", "SYS_ADMIN", "SETUID", "KILL", "SETPCAP"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_has(read_file("report"), text("CAP_%s (%s)", names[i], holding));
}

E2E_ROOT(privileges, doctor_reports_what_root_has)
{
    assert_doctor_says("ok", "has it");
}

E2E_USER(privileges, doctor_reports_what_a_user_lacks)
{
    assert_doctor_says("absent", "lacks it");
}
