#include "helper/process/private.h"
#include "supervisor/cli/checks.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/cgroup/cgroup.h"
#include "helper/cgroup/meter.h"
#include "helper/cgroup/remedy.h"
#include "helper/process/namespace.h"
#include "helper/process/privileges.h"
#include "helper/tree/spawn.h"
#include "helper/tree/tree.h"

static const char *holding_of(int capability)
{
    int held = privileges_have(capability, NULL);
    return held < 0 ? "unknown" : held ? "has it" : "lacks it";
}

static int leave_at_once(void *context, struct error *error)
{
    (void)context;
    (void)error;
    _exit(EXIT_SUCCESS);
}

/* Goes through every step of a start but the last. */
static bool try_start(struct spawn spawn, pid_t *pid, struct error *error)
{
    const struct texts environment = {0};
    spawn.argv = (char *[]){"true", NULL};
    spawn.environment = &environment;
    spawn.terminal = -1;
    spawn.confine = leave_at_once;
    spawn.pid = pid;
    if (spawn_start(&spawn, error) != SPAWN_STARTED)
        return false;
    waitpid(*pid, NULL, 0);
    return true;
}

static bool try_cgroup(struct cgroup_location *place, struct error *error)
{
    if (cgroup_locate(place, error) < 0)
        return false;
    AUTO_FREE char *path = text_format("%s/custody-doctor-%d", place->path, getpid());
    AUTO_CLOSE int cgroup = cgroup_create(path, error);
    pid_t pid = 0;
    bool works = cgroup >= 0 && try_start((struct spawn){.cgroup = cgroup}, &pid, error);
    if (cgroup >= 0)
        cgroup_remove(path);
    return works;
}

static void check_cgroup(struct checks *checks)
{
    struct error error;
    struct cgroup_location place = {0};
    const char *override = holding_of(CAP_DAC_OVERRIDE);
    if (try_cgroup(&place, &error))
        checks_add(checks, "cgroup", CHECK_OK, NULL,
                   "works below %s, so auto uses it; needs a cgroup of the user's own, or "
                   "CAP_DAC_OVERRIDE (%s)",
                   place.path, override);
    else
        checks_add(checks, "cgroup", CHECK_ABSENT, remedy_for_cgroup(),
                   "%s, so auto uses subreaper; needs a cgroup of the user's own, or "
                   "CAP_DAC_OVERRIDE (%s)",
                   error.text, override);
    cgroup_location_free(&place);
}

static int enter_namespace(void *context, struct error *error)
{
    return namespace_enter(context, error);
}

static bool try_namespace(struct error *error)
{
    int lifeline[2];
    size_t size = 2 * sizeof(pid_t);
    pid_t *pids = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pids == MAP_FAILED || pipe2(lifeline, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot try it") == 0;
    struct namespace_plan plan = {lifeline[0], -1, &pids[0], &pids[1], NULL, NULL};
    struct spawn spawn = {.cgroup = -1, .enter = enter_namespace, .context = &plan};
    bool works = try_start(spawn, plan.command, error);
    close(lifeline[0]);
    close(lifeline[1]);
    if (*plan.holder > 0)
        waitpid(*plan.holder, NULL, 0);
    munmap(pids, size);
    return works;
}

static void check_namespace(struct checks *checks)
{
    struct error error;
    bool works = try_namespace(&error);
    checks_add(checks, "pidns", works ? CHECK_OK : CHECK_ABSENT, works ? NULL : namespace_remedy(),
               "%s; needs user namespaces, or CAP_SYS_ADMIN (%s)", works ? "works" : error.text,
               holding_of(CAP_SYS_ADMIN));
}

static void check_private(struct checks *checks)
{
    struct error error;
    if (private_probe(PRIVATE_ALL, &error) == 0)
        checks_add(checks, "private", CHECK_OK, NULL, "net, ipc, tmp and mounts work");
    else
        checks_add(checks, "private", CHECK_ABSENT, private_remedy(), "%s", error.text);
}

static void check_privileges(struct checks *checks)
{
    static const int needed[] = {CAP_SETUID, CAP_SETGID, CAP_KILL, CAP_SETPCAP};
    struct error error;
    int held = 1;
    for (size_t i = 0; i < COUNT_OF(needed) && held > 0; i++)
        held = privileges_have(needed[i], &error);
    if (held < 0)
        checks_add(checks, "privileges", CHECK_ABSENT, "install libcap", "%s", error.text);
    else
        checks_add(checks, "privileges", held ? CHECK_OK : CHECK_ABSENT,
                   held ? NULL : privileges_remedy(),
                   "--user needs CAP_SETUID (%s), CAP_SETGID (%s) and CAP_KILL (%s); --drop-caps "
                   "needs CAP_SETPCAP (%s)",
                   holding_of(CAP_SETUID), holding_of(CAP_SETGID), holding_of(CAP_KILL),
                   holding_of(CAP_SETPCAP));
}

static void check_limits(struct checks *checks)
{
    const char *first_remedy = NULL;
    AUTO_BUF usable = {0};
    AUTO_BUF lacking = {0};
    for (enum limit_kind kind = 0; kind < LIMIT_COUNT; kind++) {
        struct error error;
        const char *remedy = meter_try(kind, &error);
        if (!remedy) {
            buf_format(&usable, " --%s", limit_names[kind].option);
        } else if (!first_remedy) {
            first_remedy = remedy;
            buf_format(&lacking, "; cannot enforce --%s: %s", limit_names[kind].option, error.text);
        }
    }
    checks_add(checks, "limits", first_remedy ? CHECK_ABSENT : CHECK_OK, first_remedy,
               "can set%s%s", usable.length ? usable.data : " none", buf_text(&lacking));
}

void check_containment(struct checks *checks)
{
    struct error error;
    if (process_check_proc(&error) < 0 || tree_become_subreaper(&error) < 0)
        checks_add(checks, "subreaper", CHECK_PROBLEM, NULL, "%s", error.text);
    else
        checks_add(checks, "subreaper", CHECK_OK, NULL, "works; needs no capability");
    check_cgroup(checks);
    check_namespace(checks);
    check_private(checks);
    check_privileges(checks);
    check_limits(checks);
}
