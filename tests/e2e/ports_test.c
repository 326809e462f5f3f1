/* --free-port, and whose a listening socket is. */

#include "tests/support/docker.h"

E2E(ports, a_free_port_is_exported_and_filled_in)
{
    ok("custody run --free-port A --free-port B --env 'AT=x:{B}' --cleanup 'echo $A {B} >after' -- "
       "sh -c 'echo $A $B >ports; echo {A} ${AT#x:} >filled; echo \"$1\" >text' - "
       "'${A} {a} {AB} {} {A'");
    ok("cmp ports filled && cmp ports after && read a b <ports && test $a -ne $b");
    cr_assert_str_eq(read_file("text"), "${A} {a} {AB} {} {A\n");

    assert_has(exits(125, "custody run --free-port 8080 -- true").err, "name of a variable");
    assert_has(exits(125, "custody run --free-port A --free-port A -- true").err, "twice");
    assert_has(exits(125, "custody run --free-port A --env A=1 -- true").err, "--env");
}

E2E_ROOT(ports, runs_share_no_port_with_each_other_or_with_clients)
{
    require("unshare --net true", "there are no network namespaces here");
    require("command -v redis-server", "Redis is not installed");
    /* One port lies outside the kernel's range. The inner run has another state folder. */
    ok("unshare --net sh -c 'echo 20001 65535 >/proc/sys/net/ipv4/ip_local_port_range && "
       "custody run --free-port A -- env CUSTODY_STATE_DIR=$PWD/other "
       "custody helper --free-port B --ready port={B} --exec \"echo {A} {B} >ports\" -- "
       "redis-server --port {B}'");
    ok("read a b <ports && test $a -eq 20000 && test $b -gt 20000");
}

E2E(ports, fifty_servers_start_at_once)
{
    require("command -v redis-server", "Redis is not installed");
    set_deadline(120);
    /* Each one stays until all have answered. */
    ok("mkdir up; exec 9>gate; flock 9; for i in $(seq 50); do "
       "custody helper --free-port PORT --ready 'port={PORT}' "
       "--exec 'redis-cli -p $PORT ping >up/$CUSTODY_HANDSHAKE_PORT; flock -s gate true' -- "
       "redis-server --port {PORT} --bind 127.0.0.1 --save '' 9>&- & runs+=($!); done; "
       "until [ $(cat up/* 2>/dev/null | grep -c PONG) = 50 ]; do sleep 0.1; done; "
       "flock -u 9; for run in ${runs[@]}; do wait $run || exit; done");
    assert_journal_empty();
}

E2E_USER(ports, a_server_that_hides_its_descriptors_is_told_from_a_stale_one)
{
    ok("touch go");
    struct job *held = start("exec custody helper --free-port HTTP --ready listen -- "
                             "shy-server 127.0.0.1 {HTTP}");
    write_file("held.json", job_first_line(held));
    assert_json("held.json", ".port == .http and .pid > 0");
    ok("custody helper --ready socket=./s --exec 'test -S s' -- shy-server ./s");

    struct outcome stale = exits(122, "mkdir late && custody helper --handshake-timeout 0.5 "
                                      "--ready port=$(jq .port held.json) --exec true -- "
                                      "sh -c 'cd late; exec shy-server 127.0.0.1 1'");
    assert_has(stale.err, "not part of this run");
    job_signal(held, SIGTERM);
    job_wait(held);
}

E2E(ports, a_published_port_is_ready_once_the_container_listens)
{
    need_engine();
    ok("custody helper --docker --free-port PORT --ready 'port={PORT}' --receipt r.json "
       "--exec 'curl -fsS http://127.0.0.1:$PORT/page' -- "
       "docker run --rm --init --label $LABEL -p 127.0.0.1:{PORT}:80 $IMAGE "
       "sh -c 'sleep 0.5; mkdir /w; echo >/w/page; exec httpd -f -h /w'");
    assert_json("r.json", ".release.verified");
    ok("custody helper --docker-name $TAG-a --ready listen "
       "--exec 'curl -fsS $CUSTODY_HANDSHAKE_URL/page' -- "
       "docker run -d --name $TAG-a -p 127.0.0.1::80 $IMAGE "
       "sh -c 'sleep 0.5; mkdir /w; echo >/w/page; exec httpd -f -h /w'");
    assert_not_in_docker("container", "$TAG-a");
}
