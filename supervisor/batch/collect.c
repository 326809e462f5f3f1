#include "supervisor/batch/collect.h"

#include <errno.h>
#include <fcntl.h>

#include "helper/base/fd.h"
#include "supervisor/outputs/folder.h"
#include "supervisor/outputs/metrics.h"
#include "supervisor/run/streams.h"

static void fail(struct collection *collection, struct run *run, const struct error *error)
{
    streams_say(run, "%s", error->text);
    collection->has_failed = true;
}

void collection_take(struct collection *collection, struct run *run, const char *batch_folder,
                     const char *name)
{
    const struct outputs_report *inside = &run->shared->driver.outputs;
    struct error error;
    if (inside->unavailable.code)
        streams_say(run, "this sandbox has no $CUSTODY_METRICS or $CUSTODY_ARTIFACTS: %s",
                    inside->unavailable.text);
    if (inside->problem.code)
        fail(collection, run, &inside->problem);
    AUTO_CLOSE int folder =
        open(outputs_folder(run), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 && errno != ENOENT) {
        error_from_errno(&error, "cannot open the folder of $CUSTODY_METRICS");
        fail(collection, run, &error);
    }
    if (folder < 0)
        return;
    if (metrics_read(run, folder, &collection->metrics, &error) < 0)
        fail(collection, run, &error);

    struct artifacts *artifacts = &collection->artifacts;
    artifacts->left_out = inside->left_out;
    if (artifacts_exist(folder)) {
        collection->path = TEXT_JOIN(ARTIFACTS_FOLDER "/", name);
        AUTO_FREE char *destination = TEXT_JOIN(batch_folder, "/", collection->path);
        artifacts_keep(run, folder, destination, artifacts);
    }
    if (artifacts->left_out.code)
        streams_say(run, "not all artifacts are kept: %s", artifacts->left_out.text);
    if (artifacts->masked > 0)
        streams_say(run, "secrets are masked in %lld of its artifacts",
                    (long long)artifacts->masked);
}

void collection_put(const struct collection *collection, struct json_writer *writer)
{
    const struct artifacts *artifacts = &collection->artifacts;
    if (collection->metrics)
        json_put_value(writer, "metrics", collection->metrics);
    else
        json_put_raw(writer, "metrics", "{}");
    if (artifacts->files == 0 && !artifacts->left_out.code) {
        json_put_raw(writer, "artifacts", NULL);
        return;
    }
    json_begin_object(writer, "artifacts");
    json_put_text(writer, "path", artifacts->files > 0 ? collection->path : NULL);
    json_put_integer(writer, "files", artifacts->files);
    json_put_integer(writer, "bytes", artifacts->bytes);
    json_put_integer(writer, "masked", artifacts->masked);
    json_put_bool(writer, "truncated", artifacts->left_out.code != 0);
    json_end_object(writer);
}

void collection_free(struct collection *collection)
{
    json_free(collection->metrics);
    free(collection->path);
    *collection = (struct collection){0};
}
