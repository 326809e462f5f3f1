/* The local backend, and what custody exec does alike in every backend. */
#include "tests/support/harness.h"

#define SHELL "custody exec $RUN --shell -- "

static void hold(const char *options)
{
    write_file("line", job_first_line(start("exec custody sandbox local --hold %s", options)));
    setenv("RUN", output("jq -r .run line"), 1);
}

E2E(sandbox_local, reuse_is_refused_with_what_to_use)
{
    const char *said = exits(125, "custody sandbox local --reuse k -- true").err;
    assert_has(said, "cannot honour --reuse");
    assert_has(said, "--hold and custody exec");
    assert_journal_empty();
}

E2E(sandbox_local, exec_timeout_needs_a_hold)
{
    assert_has(exits(125, "custody sandbox local --exec-timeout 1 -- true").err, "needs --hold");
}

E2E(sandbox_local, pwd_variable_names_where_the_command_starts)
{
    cr_assert_str_eq(output("custody sandbox local --cwd /usr -- printenv PWD"), "/usr");
    cr_assert_str_eq(output("custody sandbox local --persist k -- printenv PWD"),
                     output("custody sandbox local --persist k -- pwd -P"));
}

E2E(sandbox_local, shell_state_survives_commands_that_run_at_once)
{
    hold("");
    ok(SHELL "'export KEPT=yes'");
    const char *seen = output("for j in 1 2 3 4; do for i in $(seq 15); do " SHELL
                              "\"export N=$j.$i; echo k\\$KEPT\"; done & done | sort -u");
    cr_assert_str_eq(seen, "kyes");
}

E2E(sandbox_local, shell_command_that_changes_nothing_undoes_nothing)
{
    hold("");
    struct job *slow = start("exec " SHELL "'echo started; read line'");
    job_first_line(slow);
    ok(SHELL "'cd /usr; export A=new'");
    job_write(slow, "go\n");
    job_exits(slow, 0);
    cr_assert_str_eq(output(SHELL "'echo $A $PWD'"), "new /usr");
}

E2E(sandbox_local, shell_carries_an_unset_and_the_previous_directory)
{
    hold("--env A=held --env B=held");
    ok(SHELL "'unset A; export TEXT=\"x\nB\n\\$(touch ran)\"; cd /usr'");
    ok(SHELL "'unset TEXT; cd /etc'");
    cr_assert_str_eq(output(SHELL "'echo ${A-none} ${TEXT-none} $B; cd -'"),
                     "none none held\n/usr");
    ok(SHELL "'export A=again'; test ! -e ran");
    cr_assert_str_eq(output(SHELL "'echo $A'"), "again");
}

E2E(sandbox_local, shell_command_is_not_run_in_place_of_a_directory_that_has_gone)
{
    hold("");
    ok("mkdir build; touch precious; " SHELL "'cd build'; rmdir build");
    assert_has(exits(125, SHELL "'rm precious'").err, "cannot enter the directory");
    cr_assert_str_eq(output(SHELL "'ls precious'"), "precious");
}

E2E(sandbox_local, shell_is_a_bash_session)
{
    hold("--env HELD=1");
    write_file("activate",
               "shopt -s extglob; old=$PATH; PATH=/venv:$PATH\n"
               "deactivate() { case x in @(y|z)|x) PATH=$old;; esac; unset -f deactivate; }\n"
               "shopt -u extglob; alias hi='echo hello' exit=false; export -n HELD\n"
               "declare -A map; list=(a 'b c'); IFS=:; umask 027; set -uC -o pipefail\n"
               "pushd /usr >/dev/null; cd() { echo mine; }; trap 'echo bye' EXIT\n");
    cr_assert_str_eq(output(SHELL "'source ./activate'"), "bye");
    cr_assert_str_eq(output(SHELL "'map[k]=v; hi ${PATH:0:5} \"${list[1]}$IFS\" $PWD; umask'"),
                     "hello /venv b c: /usr\n0027");
    exits(1, SHELL "'deactivate; popd; printenv HELD | cat'");
    cr_assert_str_eq(output(SHELL "'echo ${!map[@]} $HELD \"$PATH\"; ls activate'"),
                     text("k 1 %s\nactivate", getenv("PATH")));
    exits(127, SHELL "deactivate");
    assert_has(sh(SHELL "'echo $absent'").err, "line 1: absent: unbound");
    cr_assert_str_eq(ok(SHELL "'set -ex'").err, "");
    cr_assert_str_eq(exits(1, SHELL "'false; true'").err, "++ false\n");
}
