#include "supervisor/attach/cleanup.h"

#include "helper/base/environment.h"
#include "supervisor/attach/tmpdir.h"
#include "supervisor/outputs/folder.h"
#include "supervisor/ready/free_port.h"
#include "teardown/kinds/cleanup.h"

static bool applies(const struct options *options)
{
    return options->cleanups.count > 0;
}

/* A clean-up command outlasts the relay, so its environment does not lead there. */
static int record_cleanups(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    AUTO_TEXTS environment = {0};
    environment_inherit(&environment);
    tmpdir_export(run, &environment);
    for (size_t i = 0; i < options->settings.count; i++)
        environment_apply(&environment, options->settings.items[i]);
    free_port_export(run, &environment);
    outputs_export(run, &environment);
    int result = 0;
    for (size_t i = 0; i < options->cleanups.count && result == 0; i++)
        result = cleanup_record(&run->journal, i, options->cleanups.items[i], &environment,
                                options->cleanup_timeout, error);
    return result;
}

const struct attachment cleanup_attachment = {
    .applies = applies,
    .holds_resources = true,
    .prepare = record_cleanups,
};
