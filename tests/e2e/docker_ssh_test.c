/* The ssh that custody starts to reach an engine: what it gets, and that it ends. */
#include "tests/support/docker.h"
#include "tests/support/sshd.h"

#define RUN "custody run --receipt r.json --docker-label k=v -- "

static void need_fake_engine_over_ssh(void)
{
    require("docker --version", "needs the docker CLI");
    set_deadline(120);
    fake_engine("e", "");
    need_sshd();
    setenv("DOCKER_HOST", output("echo ssh://$SSH_USER@127.0.0.1:$SSH_PORT"), 1);
}

/* Runs `script` in ssh's process before that becomes the real one. */
static void before_ssh(const char *script)
{
    write_file("before-ssh", script);
    ok("sed -i \"1a . $PWD/before-ssh\" ssh/bin/ssh");
}

E2E(docker_ssh, many_requests_share_a_few_logins)
{
    need_fake_engine_over_ssh();
    ok(RUN "bash -c 'echo k=v | tee e/containers/c{1..100}'");
    cr_assert_str_eq(output("ls e/containers"), "");
    assert_json("r.json", ".release | .verified and (.resources | length == 100)");
    cr_assert(sshd_logins() < 40, "%d logins", sshd_logins());
}

E2E(docker_ssh, a_refused_login_is_explained_and_retried_by_the_sweep)
{
    need_fake_engine_over_ssh();
    const char *said = exits(123, RUN "sh -c 'echo k=v > e/containers/c; : > ssh/authorized'").err;
    assert_has(said, "Permission denied (publickey)");
    ok("test -e e/containers/c && cp ssh/user.pub ssh/authorized");
    ok("custody sweep --force $(jq -r .run r.json) && test ! -e e/containers/c");
}

E2E(docker_ssh, an_unknown_host_key_is_never_asked_about)
{
    need_fake_engine_over_ssh();
    write_file("ask", "#!/bin/sh\ntouch asked; echo yes\n");
    ok("chmod +x ask && : > ssh/known");
    setenv("SSH_ASKPASS", output("echo $PWD/ask"), 1);
    setenv("SSH_ASKPASS_REQUIRE", "force", 1);
    assert_has(exits(123, RUN "true").err, "Host key verification failed");
    ok("test ! -e asked");
    ok("ssh -p $SSH_PORT 127.0.0.1 true && test -e asked");
}

E2E(docker_ssh, a_missing_ssh_is_named)
{
    need_fake_engine_over_ssh();
    assert_has(exits(123, "PATH=%s " RUN "/bin/true", built_path("bin")).err, "cannot run ssh");
}

E2E(docker_ssh, the_sockets_path_stays_text)
{
    need_fake_engine_over_ssh();
    const char *socket =
        output("sed -n 's|.*DOCKER_HOST=unix://\\(.*\\)\"|\\1|p' ssh/server-config");
    ok("ln -s %s \"it's \\$HOME; x\"", socket);
    setenv("DOCKER_HOST", output("echo \"$DOCKER_HOST$PWD/it's \\$HOME; x\""), 1);
    ok(RUN "sh -c 'echo k=v > e/containers/c' && test ! -e e/containers/c");
}

E2E(docker_ssh, it_inherits_no_descriptor)
{
    need_fake_engine_over_ssh();
    before_ssh("ls -l /proc/$$/fd/ /proc/$PPID/fd/ >> held\n");
    ok(RUN "true 7> the-commands > the-output");
    assert_has(read_file("held"), "socket:");
    assert_lacks(read_file("held"), "/the-");
    assert_lacks(read_file("held"), getenv("CUSTODY_STATE_DIR"));
}

E2E(docker_ssh, what_it_leaves_is_ended_and_is_not_blamed_on_the_command)
{
    need_fake_engine_over_ssh();
    before_ssh("if [ ! -e daemon ]; then setsid -f mark daemon > /dev/null; await daemon; fi\n");
    struct job *run = start("exec custody run --fail-on-leak --receipt r.json --docker-label k=v "
                            "-- mark command cat");
    wait_alive("command");
    assert_dead("daemon");
    job_close_input(run);
    job_exits(run, 0);
    assert_json("r.json", ".release | .verified and .resources == []");
}

E2E(docker_ssh, it_dies_with_a_killed_custody)
{
    need_fake_engine_over_ssh();
    before_ssh("setsid -f mark daemon; exec mark stuck\n");
    struct job *doctor = start("exec custody doctor");
    wait_alive("stuck");
    wait_alive("daemon");
    job_signal(doctor, SIGKILL);
    wait_dead("stuck");
    wait_dead("daemon");
}

E2E(docker_ssh, one_that_hangs_is_given_up_on)
{
    need_fake_engine_over_ssh();
    before_ssh("exec mark stuck\n");
    assert_has(sh("custody doctor").out, "no reply in time");
    assert_dead("stuck");
}
