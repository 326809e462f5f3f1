#include "teardown/place.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/file.h"
#include "helper/base/texts.h"

struct here {
    bool known;
    char host[80];
    char machine[40];
    char boot[40];
    char pid_namespace[40];
};

static void read_line(const char *path, char *text, size_t size)
{
    file_peek(AT_FDCWD, path, text, size);
    text[strcspn(text, "\n")] = '\0';
}

static const struct here *here(void)
{
    static struct here place;
    if (!place.known) {
        gethostname(place.host, sizeof place.host - 1);
        read_line("/etc/machine-id", place.machine, sizeof place.machine);
        read_line("/proc/sys/kernel/random/boot_id", place.boot, sizeof place.boot);
        if (readlink("/proc/self/ns/pid", place.pid_namespace, sizeof place.pid_namespace - 1) < 0)
            place.pid_namespace[0] = '\0';
        place.known = true;
    }
    return &place;
}

void place_record(struct record *header)
{
    record_add(header, "host", here()->host);
    record_add(header, "machine", here()->machine);
    record_add(header, "boot", here()->boot);
    record_add(header, "pid_namespace", here()->pid_namespace);
}

enum place place_of(const struct record *header)
{
    const char *boot = record_get(header, "boot");
    if (!text_equal(record_get(header, "host"), here()->host) ||
        !text_equal(record_get(header, "machine"), here()->machine) || !boot || !*boot ||
        !*here()->boot)
        return PLACE_OTHER_HOST;
    if (!text_equal(boot, here()->boot))
        return PLACE_REBOOTED;
    if (!text_equal(record_get(header, "pid_namespace"), here()->pid_namespace))
        return PLACE_OTHER_NAMESPACE;
    return PLACE_HERE;
}
