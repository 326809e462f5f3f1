/* A command works under custody wherever it works without. */
#include "tests/support/batch.h"

E2E(environments, socket_activation_names_the_command)
{
    ok("LISTEN_FDS=1 LISTEN_PID=$$ WATCHDOG_PID=$$ exec custody run -- "
       "sh -c 'test $LISTEN_PID = $$ -a $WATCHDOG_PID = $$ -a -e /dev/fd/3' 3</dev/null");
    cr_assert_str_eq(output("LISTEN_PID=1 custody run -- printenv LISTEN_PID"), "1");
}

E2E_BOTH(environments, a_trial_can_make_sockets_under_a_long_tmpdir)
{
    write_file("manager.py", "import multiprocessing, os\n"
                             "if __name__ == '__main__':\n"
                             "    multiprocessing.Manager().shutdown()\n"
                             "    open('seen', 'w').write(os.environ['TMPDIR'])\n");
    ok("export TMPDIR=$TMPDIR/$(printf %%050d 0); mkdir $TMPDIR; "
       "echo 'python3 manager.py' | " BATCH "- && rmdir $TMPDIR");
    ok("test ! -e $(cat seen) -a ! -L $(cat seen)");
    assert_journal_empty();
}

E2E_ROOT(environments, a_user_without_a_home_has_a_private_state_folder)
{
    require("unshare -m true", "no mount namespace can be made here");
    write_file("homeless", "set -e\n"
                           "custody run -- sh -c 'custody ps | grep -q ${CUSTODY_RUN:?}'\n"
                           "env -u HOME custody run -- custody sweep\n"
                           "stat -c %a /var/tmp/custody-state-12345\n");
    cr_assert_str_eq(output("unshare -m sh -c 'mount -t tmpfs none /var/tmp && "
                            "cp \"$(command -v custody)\" homeless /var/tmp && cd /var/tmp && "
                            "exec setpriv --reuid 12345 --regid 12345 --clear-groups "
                            "env -i HOME=/ PATH=/var/tmp:/usr/bin:/bin sh homeless' | tail -1"),
                     "700");
}

E2E_ROOT(environments, pid_1_needs_no_limit_on_locks)
{
    require("unshare -pf --mount-proc true", "no PID namespace can be made here");
    exits(3, "unshare -pf --mount-proc refuse RLIMIT_LOCKS custody run --receipt r.json -- "
             "sh -c 'setsid mark a & await a; exit 3'");
    assert_json("r.json", ".release.verified and any(.release.resources[]; .state == \"removed\")");
}
