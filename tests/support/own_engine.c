#include "tests/support/own_engine.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>

static struct process server;
static const char *server_line;
static const char *server_settings;

void enter_private_machine(void)
{
    require("busybox true && docker --version", "needs busybox and the docker CLI");
    if (unshare(CLONE_NEWNET | CLONE_NEWNS) < 0)
        skip("cannot make network and mount namespaces: %s", strerror(errno));
    cr_assert(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    ok("mount -t tmpfs -o mode=755 private /run && busybox ip link set lo up");
    for (const char *name; *(name = output("set -- ${!DOCKER_*}; echo $1"));)
        unsetenv(name);
}

/* Merely killed, it would leave its containers' cgroups behind. */
static void stop_server(void)
{
    sh("unset ${!DOCKER_*}; %s\ndocker ps -aq | xargs -r docker rm -f", server_settings);
    if (process_is_alive(server))
        process_signal(server, SIGTERM);
    process_wait_dead(server);
}

/* Not a job, since jobs are ended before what is deferred. */
static void spawn_server(void)
{
    server =
        process_open((pid_t)strtol(output("%s &> engine.log & echo $!", server_line), NULL, 10));
}

static void await_server(void)
{
    wait_until("docker version || ! kill -0 %d", server.pid);
    cr_assert(sh("docker version").status == 0, "%s", output("tail engine.log"));
}

void start_own_engine(const char *line)
{
    set_deadline(120);
    cr_assert(getenv("DOCKER_HOST"));
    server_settings = output("declare -p ${!DOCKER_*}");
    server_line = line;
    spawn_server();
    defer(stop_server);
    await_server();
    need_engine();
}

void restart_own_engine(void)
{
    process_signal(server, SIGTERM);
    process_wait_dead(server);
    spawn_server();
    await_server();
}

void make_certificates(const char *folder)
{
    require("openssl version", "needs openssl");
    ok("mkdir %s && cd $_ && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
       "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem && "
       "cp cert.pem ca.pem",
       folder);
}

void need_tls_engine(void)
{
    require("type dockerd", "needs dockerd");
    enter_private_machine();
    make_certificates("tls");
    setenv("DOCKER_HOST", "tcp://127.0.0.1:2376", 1);
    setenv("DOCKER_TLS_VERIFY", "1", 1);
    setenv("DOCKER_CERT_PATH", output("echo $PWD/tls"), 1);
    write_file("daemon.conf", "{}");
    start_own_engine("dockerd --config-file daemon.conf --data-root /run/store --storage-driver vfs"
                     " --bridge none --iptables=false -H $DOCKER_HOST --tlsverify"
                     " --tlscacert tls/ca.pem --tlscert tls/cert.pem --tlskey tls/key.pem");
}
