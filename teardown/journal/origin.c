#include "teardown/journal/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/base/texts.h"

struct here {
    bool known;
    int shortage; /* a negative errno, if one kept the rest from being read */
    char host[80];
    char machine[40];
    char boot[40];
    char pid_namespace[40];
};

static void note(struct here *place, ssize_t result)
{
    if (error_is_shortage(result))
        place->shortage = (int)result;
}

static void read_line(struct here *place, const char *path, char *text, size_t size)
{
    note(place, file_peek(AT_FDCWD, path, text, size));
    text[strcspn(text, "\n")] = '\0';
}

static const struct here *here(void)
{
    static struct here place;
    if (!place.known) {
        place.shortage = 0;
        gethostname(place.host, sizeof place.host - 1);
        read_line(&place, "/etc/machine-id", place.machine, sizeof place.machine);
        read_line(&place, "/proc/sys/kernel/random/boot_id", place.boot, sizeof place.boot);
        if (readlink("/proc/self/ns/pid", place.pid_namespace, sizeof place.pid_namespace - 1) < 0)
            note(&place, -errno);
        place.known = !place.shortage;
    }
    return &place;
}

int origin_record(struct record *header, struct error *error)
{
    const struct here *place = here();
    if (place->shortage)
        return error_set(error, -place->shortage, "cannot identify this machine: %s",
                         strerror(-place->shortage));
    record_add(header, "host", place->host);
    record_add(header, "machine", place->machine);
    record_add(header, "boot", place->boot);
    record_add(header, "pid_namespace", place->pid_namespace);
    return 0;
}

enum origin origin_of(const struct record *header)
{
    const struct here *place = here();
    const char *boot = record_get(header, "boot");
    if (place->shortage || !text_equal(record_get(header, "host"), place->host) ||
        !text_equal(record_get(header, "machine"), place->machine) || !boot || !*boot ||
        !*place->boot)
        return ORIGIN_OTHER_HOST;
    if (!text_equal(boot, place->boot))
        return ORIGIN_REBOOTED;
    if (!text_equal(record_get(header, "pid_namespace"), place->pid_namespace))
        return ORIGIN_OTHER_NAMESPACE;
    return ORIGIN_HERE;
}
