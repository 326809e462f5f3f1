#include "helper/process/evidence.h"

#include <limits.h>
#include <unistd.h>

#include "helper/base/units.h"
#include "helper/process/listeners.h"

static void add_port(void *context, int port)
{
    struct texts *ports = context;
    if (!texts_contain(ports, number_text(port).text))
        texts_add(ports, number_text(port).text);
}

void evidence_gather(const struct process *process, struct evidence *evidence)
{
    AUTO_FREE char *link = text_format("/proc/%d/cwd", process->pid);
    char directory[PATH_MAX];
    ssize_t length = readlink(link, directory, sizeof directory);
    evidence->directory = length > 0 ? text_copy_bytes(directory, (size_t)length) : NULL;
    evidence->age = (process_clock() - process->start) * SECOND / sysconf(_SC_CLK_TCK);
    process_read_argv(process->pid, &evidence->argv);
    listeners_of_process(process->pid, add_port, &evidence->ports);
}

void evidence_copy(struct evidence *copy, const struct evidence *evidence)
{
    *copy = (struct evidence){.directory = text_copy(evidence->directory), .age = evidence->age};
    for (size_t i = 0; i < evidence->argv.count; i++)
        texts_add(&copy->argv, evidence->argv.items[i]);
    for (size_t i = 0; i < evidence->ports.count; i++)
        texts_add(&copy->ports, evidence->ports.items[i]);
}

void evidence_free(struct evidence *evidence)
{
    texts_free(&evidence->argv);
    texts_free(&evidence->ports);
    text_replace(&evidence->directory, NULL);
}
