#include "supervisor/report/source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/units.h"
#include "supervisor/batch/folder.h"
#include "supervisor/batch/text_file.h"

static int open_file(const char *path, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_from_errno(error, "cannot read %s", path);
    return S_ISREG(status.st_mode) ? fd_take(&fd)
                                   : error_set(error, EINVAL, "%s is not a file", path);
}

static struct json *read_description(const char *folder, const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    AUTO_CLOSE int fd = open_file(path, NULL);
    AUTO_BUF text = {0};
    struct json *description = NULL;
    if (fd >= 0 && file_read_fd(fd, DESCRIPTION_LIMIT, &text) >= 0)
        json_parse(buf_text(&text), text.length, &description, NULL);
    return description;
}

static void describe(struct source *source, const char *folder)
{
    source->machine = read_description(folder, MACHINE_FILE);
    source->batch = read_description(folder, BATCH_FILE);
    if (!json_integer(json_get(source->batch, "planned"), &source->planned) || source->planned < 0)
        return;
    const char *file = json_text(json_get(source->batch, "file"));
    const char *shard = json_text(json_get(source->batch, "shard"));
    source->id = json_text(json_get(source->batch, "batch"));
    source->file = file ? basename(file) : "";
    const char *slash = shard ? strchr(shard, '/') : NULL;
    AUTO_FREE char *first = slash ? text_copy_bytes(shard, (size_t)(slash - shard)) : NULL;
    if (!slash || !parse_number(slash + 1, 1, INPUT_MAX_TRIALS, &source->shards) ||
        !parse_number(first, 1, source->shards, &source->shard))
        source->shard = source->shards = 0;
}

static int read_lines(struct source *source, const char *path, struct results_reading reading,
                      struct error *error)
{
    AUTO_CLOSE int fd = open_file(path, error);
    struct flock lock = {.l_type = F_RDLCK};
    if (fd < 0)
        return -EIO;
    if (fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
        source->is_running = true;
    FILE *file = fdopen(fd, "r");
    if (!file)
        return error_from_errno(error, "cannot read %s", path);
    fd_take(&fd);
    FILE *copy;
    int result = text_file_convert(file, &copy, error);
    if (result >= 0)
        result = results_read(fileno(copy ? copy : file), &reading, error);
    if (copy)
        (void)fclose(copy);
    (void)fclose(file);
    /* A batch that is running may be in the middle of a line. */
    source->damaged += reading.damaged + (reading.is_torn && !source->is_running);
    return result < 0 ? error_set(error, EINVAL, "%s: %s", path, error->text) : 0;
}

int source_read(struct source *source, source_handler *on_result, source_handler *on_retry,
                void *context, struct error *error)
{
    struct stat status;
    if (stat(source->path, &status) < 0)
        return error_from_errno(error, "cannot read %s", source->path);
    bool is_folder = S_ISDIR(status.st_mode);
    bool has_folder = is_folder || text_equal(basename(source->path), RESULTS_FILE);
    AUTO_FREE char *folder = is_folder ? text_copy(source->path) : path_parent(source->path);
    AUTO_FREE char *results =
        is_folder ? text_format("%s/" RESULTS_FILE, folder) : text_copy(source->path);
    AUTO_FREE char *attempts = text_format("%s/" ATTEMPTS_FILE, folder);
    if (is_folder && access(results, F_OK) < 0 && errno == ENOENT)
        return error_set(error, ENOENT, "%s has no " RESULTS_FILE " (give a batch's --out)",
                         folder);
    if (!is_folder && text_equal(basename(source->path), ATTEMPTS_FILE))
        return error_set(error, EINVAL, "%s holds retried attempts, not results (give its folder)",
                         source->path);
    if (has_folder)
        describe(source, folder);

    struct results_reading reading = {.each = on_result, .context = context};
    if (read_lines(source, results, reading, error) < 0)
        return -EIO;
    if (source->results == 0 && !source->id && !source->is_running)
        return error_set(error, EINVAL,
                         "%s holds no results of custody batch (each line must be a JSON object "
                         "with an \"id\" and \"result_version\": 1)",
                         results);
    reading.each = on_retry;
    return has_folder && access(attempts, F_OK) == 0 ? read_lines(source, attempts, reading, error)
                                                     : 0;
}

void source_free(struct source *source)
{
    json_free(source->batch);
    json_free(source->machine);
    free(source->other_host);
}
