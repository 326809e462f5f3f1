/* custody-static, in an image that has no C library and on this machine. */
#include "tests/support/docker.h"

#ifndef __SANITIZE_ADDRESS__ /* which cannot be linked statically */

static void use_static(void)
{
    setenv("STATIC", built_path("../custody-static"), 1);
}

/* Runs the script in busybox, with custody-static as PID 1. Returns what it printed. */
static const char *in_busybox(const char *script)
{
    set_deadline(90);
    need_engine();
    use_static();
    write_file("script", script);
    ok("docker create --name $TAG --label $LABEL --network none --entrypoint /bin/custody-static "
       "$IMAGE run -- sh -eux /script && docker cp \"$STATIC\" $TAG:/bin/ && "
       "docker cp script $TAG:/");
    return output("docker start --attach $TAG");
}

E2E(static_link, the_commands_work_in_busybox)
{
    const char *said = in_busybox(
        "test $(cat /proc/1/comm) = custody\n"
        "mkdir -p /work && cd /work\n"
        "custody-static run --receipt r.json -- sh -c 'setsid sleep 100 & echo $! >pid'\n"
        "test ! -e /proc/$(cat pid)\n"
        "grep -q '\"verified\": *true' r.json\n"
        "custody-static helper --exec 'echo held $CUSTODY_HANDSHAKE_URL' -- "
        "sh -c 'echo \"{\\\"url\\\":\\\"here\\\"}\"; cat'\n"
        "echo 'touch /work/tried' >trials\n"
        "custody-static batch --out results trials\n"
        "test -e tried\n"
        "custody-static report results >/dev/null\n"
        "custody-static serve </dev/null\n"
        "custody-static sweep\n"
        "custody-static doctor --json | grep -q '\"checks\"'\n");
    assert_has(said, "held here");
}

E2E(static_link, users_and_capabilities_work_in_busybox)
{
    in_busybox("run() { custody-static run \"$@\"; }\n"
               "test \"$(run --user 12:34 -- id -G)\" = 34\n"
               "printf 'root:x:0:0::/:/bin/sh\\nann:x:70:71::/ann:/bin/sh\\n' >/etc/passwd\n"
               "printf 'ann:x:71:\\nours:x:72:bob,ann\\ntheirs:x:73:anna\\n' >/etc/group\n"
               "test \"$(run --user ann -- sh -c 'echo $(id -u) $(id -G)')\" = '70 71 72'\n"
               "test \"$(run --user 70 -- id -g)\" = 71\n"
               "test \"$(run --user ann:theirs -- id -g)\" = 73\n"
               "run --user bob -- true && exit 1\n"
               "grep -q 'CapBnd:.*[1-9a-f]' /proc/self/status\n"
               "run --drop-caps -- grep -q 'CapBnd:.0*$' /proc/self/status\n");
}

E2E(static_link, a_stack_is_refused_at_the_start)
{
    use_static();
    write_file("s.yaml", "services: {db: {command: touch ran}}");
    assert_has(exits(125, "\"$STATIC\" stack s.yaml").err, "libyaml-0.so.2, which custody-static");
    ok("test ! -e ran");
}

E2E(static_link, what_needs_libcurl_is_refused_at_the_start)
{
    use_static();
    fake_engine("engine", "");
    static const char *const commands[] = {"run --docker", "sandbox docker --image any"};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        assert_has(exits(125, "\"$STATIC\" %s -- touch ran", commands[i]).err,
                   "custody-static cannot load");
        ok("test ! -e ran");
        assert_journal_empty();
    }
}

E2E(static_link, neither_program_executes_from_memory)
{
    require("strace -o /dev/null true", "strace cannot trace here");
    use_static();
    without_engine();
    ok("for program in custody \"$STATIC\"; do"
       "  for words in 'run -- true' 'helper --exec true -- fake-helper --say {}' sweep; do"
       "    strace -f -A -o trace -e trace=execve,execveat,memfd_create"
       "      -e inject=execveat,memfd_create:error=EACCES \"$program\" $words || exit;"
       "  done;"
       "done");
    assert_lacks(read_file("trace"), "execveat(");
    assert_lacks(read_file("trace"), "execve(\"/proc/");
}

#endif
