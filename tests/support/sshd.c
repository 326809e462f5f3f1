#include "tests/support/sshd.h"

#include <netinet/in.h>
#include <sys/socket.h>

/* The socket stays bound and never listens, so the port is refused to others but not to sshd. */
static int reserve_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(fd, (struct sockaddr *)&address, size) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    return ntohs(address.sin_port);
}

static void configure_server(void)
{
    ok("cat > ssh/server-config <<END\n"
       "ListenAddress 127.0.0.1:$SSH_PORT\n"
       "HostKey $PWD/ssh/host\n"
       "AuthorizedKeysFile $PWD/ssh/authorized\n"
       "PidFile none\n"
       "StrictModes no\n"
       "PermitUserRC no\n"
       "PasswordAuthentication no\n"
       "KbdInteractiveAuthentication no\n"
       "SetEnv HOME=$PWD/ssh \"PATH=$PATH\" \"DOCKER_HOST=$DOCKER_HOST\"\n"
       "END");
}

static void configure_client(void)
{
    ok("echo \"[127.0.0.1]:$SSH_PORT $(cat ssh/host.pub)\" > ssh/known\n"
       "cat > ssh/config <<END\n"
       "IdentityFile $PWD/ssh/user\n"
       "IdentityAgent none\n"
       "UserKnownHostsFile $PWD/ssh/known\n"
       "GlobalKnownHostsFile /dev/null\n"
       "KexAlgorithms curve25519-sha256\n"
       "END\n"
       "cat > ssh/bin/ssh <<END && chmod +x ssh/bin/ssh\n"
       "#!/bin/sh\n"
       "exec $(command -v ssh) -F $PWD/ssh/config \"\\$@\"\n"
       "END");
    setenv("PATH", output("echo \"$PWD/ssh/bin:$PATH\""), 1);
}

struct job *need_sshd(void)
{
    require("type sshd ssh ssh-keygen", "needs openssh-server and openssh-client");
    setenv("SSH_USER", output("id -un"), 1);
    setenv("SSH_PORT", text("%d", reserve_port()), 1);
    ok("mkdir -p ssh/bin && for key in host user; do "
       "ssh-keygen -q -t ed25519 -N '' -f ssh/$key; done && cp ssh/user.pub ssh/authorized");
    /* Run by root, it insists on this empty folder, which its service would have made. */
    ok("test $UID != 0 || mkdir -p /run/sshd");
    configure_server();
    configure_client();
    struct job *server =
        start("exec \"$(command -v sshd)\" -D -f $PWD/ssh/server-config -E $PWD/ssh/log");
    wait_until("grep 'Server listening' ssh/log");
    return server;
}

int sshd_logins(void)
{
    return (int)strtol(sh("grep -c '^Accepted ' ssh/log").out, NULL, 10);
}
