#include "teardown/journal/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/base/texts.h"

struct host_identity {
    bool known;
    int shortage; /* a negative errno, if one kept the rest from being read */
    char host[80];
    char machine[40];
    char boot[40];
    char pid_namespace[40];
};

static void note(struct host_identity *identity, ssize_t result)
{
    if (error_is_shortage(result))
        identity->shortage = (int)result;
}

static void read_line(struct host_identity *identity, const char *path, char *text, size_t size)
{
    note(identity, file_peek(AT_FDCWD, path, text, size));
    text[strcspn(text, "\n")] = '\0';
}

static const struct host_identity *here(void)
{
    static struct host_identity identity;
    if (!identity.known) {
        identity.shortage = 0;
        gethostname(identity.host, sizeof identity.host - 1);
        read_line(&identity, "/etc/machine-id", identity.machine, sizeof identity.machine);
        read_line(&identity, "/proc/sys/kernel/random/boot_id", identity.boot,
                  sizeof identity.boot);
        if (readlink("/proc/self/ns/pid", identity.pid_namespace,
                     sizeof identity.pid_namespace - 1) < 0)
            note(&identity, -errno);
        identity.known = !identity.shortage;
    }
    return &identity;
}

int origin_record(struct record *header, struct error *error)
{
    const struct host_identity *identity = here();
    if (identity->shortage)
        return error_set(error, -identity->shortage, "cannot identify this machine: %s",
                         strerror(-identity->shortage));
    record_add(header, "host", identity->host);
    record_add(header, "machine", identity->machine);
    record_add(header, "boot", identity->boot);
    record_add(header, "pid_namespace", identity->pid_namespace);
    return 0;
}

enum origin origin_of(const struct record *header)
{
    const struct host_identity *identity = here();
    const char *boot = record_get(header, "boot");
    if (identity->shortage || !text_equal(record_get(header, "host"), identity->host) ||
        !text_equal(record_get(header, "machine"), identity->machine) || !boot || !*boot ||
        !*identity->boot)
        return ORIGIN_OTHER_HOST;
    if (!text_equal(boot, identity->boot))
        return ORIGIN_REBOOTED;
    if (!text_equal(record_get(header, "pid_namespace"), identity->pid_namespace))
        return ORIGIN_OTHER_NAMESPACE;
    return ORIGIN_HERE;
}
