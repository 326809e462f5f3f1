#include "tests/support/podman.h"

#include "tests/support/own_engine.h"

static const char storage[] = "[storage]\n"
                              "driver = 'vfs'\n"
                              "graphroot = '/run/store'\n"
                              "runroot = '/run/store-state'\n";

/* Nothing here may need systemd, or the right to raise a limit. Its locks are in files, since the
 * shared memory for them is the whole machine's. */
static const char settings[] = "[containers]\n"
                               "default_ulimits = ['nofile=1024:1024', 'nproc=4096:4096']\n"
                               "log_driver = 'k8s-file'\n"
                               "[network]\n"
                               "network_config_dir = '/run/networks'\n"
                               "[engine]\n"
                               "cgroup_manager = 'cgroupfs'\n"
                               "events_logger = 'file'\n"
                               "lock_type = 'file'\n";

void need_podman(void)
{
    require("type podman", "needs podman");
    enter_private_machine();
    /* It keeps caches here, whatever its storage is. */
    ok("for folder in /var/lib/{cni,containers}; do "
       "mkdir -p $folder && mount -t tmpfs private $folder || exit; done");
    write_file("/run/storage.conf", storage);
    write_file("/run/containers.conf", settings);
    setenv("CONTAINERS_STORAGE_CONF", "/run/storage.conf", 1);
    setenv("CONTAINERS_CONF", "/run/containers.conf", 1);
    setenv("DOCKER_HOST", "unix:///run/podman.sock", 1);
    start_own_engine("podman system service --time 0 $DOCKER_HOST");
}
