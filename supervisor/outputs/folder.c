#include "supervisor/outputs/folder.h"

#include <errno.h>

#include "helper/base/environment.h"
#include "supervisor/outputs/spare.h"
#include "supervisor/run/launch.h"
#include "teardown/kinds/directory.h"

struct outputs {
    char *folder;
};

static bool applies(const struct options *options)
{
    return options->has_outputs;
}

static void *new_state(void)
{
    return memory_new(sizeof(struct outputs));
}

static void free_state(void *state)
{
    struct outputs *outputs = state;
    free(outputs->folder);
    free(outputs);
}

static int make_folder(struct run *run, const char *folder, struct error *error)
{
    AUTO_FREE char *artifacts = TEXT_JOIN(folder, "/" OUTPUTS_ARTIFACTS);
    if (directory_make(folder, error) < 0 || directory_make(artifacts, error) < 0 ||
        launch_give_to_user(run, artifacts, error) < 0)
        return -EIO;
    return launch_give_to_user(run, folder, error);
}

static int prepare_outputs(struct run *run, struct error *error)
{
    struct outputs *outputs = attachment_state(run, &outputs_attachment);
    const char *spare = run->options->spare_outputs;
    AUTO_FREE char *folder = directory_path(run->journal.run, "outputs");
    if (directory_record(&run->journal, folder, error) < 0)
        return -EIO;
    if (!(spare && spare_take(spare, folder)) && make_folder(run, folder, error) < 0)
        return -EIO;
    outputs->folder = text_copy(folder);
    return 0;
}

const char *outputs_folder(const struct run *run)
{
    const struct outputs *outputs = attachment_state(run, &outputs_attachment);
    return outputs ? outputs->folder : NULL;
}

void outputs_set_variables(const char *folder, struct texts *environment)
{
    AUTO_FREE char *metrics = TEXT_JOIN(folder, "/" OUTPUTS_METRICS);
    AUTO_FREE char *artifacts = TEXT_JOIN(folder, "/" OUTPUTS_ARTIFACTS);
    environment_set(environment, "CUSTODY_METRICS", metrics);
    environment_set(environment, "CUSTODY_ARTIFACTS", artifacts);
}

void outputs_export(const struct run *run, struct texts *environment)
{
    if (outputs_folder(run))
        outputs_set_variables(outputs_folder(run), environment);
}

const struct attachment outputs_attachment = {
    .applies = applies,
    .holds_resources = true,
    .new_state = new_state,
    .free_state = free_state,
    .prepare = prepare_outputs,
    .add_environment = outputs_export,
};
