#include "supervisor/batch/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/random.h"
#include "helper/base/safe_path.h"
#include "supervisor/batch/machine.h"
#include "supervisor/batch/trial.h"
#include "teardown/resource/masking.h"

static char *make_up_name(void)
{
    char now[32];
    struct tm parts;
    strftime(now, sizeof now, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &parts));
    AUTO_FREE char *noise = random_hex(2);
    return text_format("batch-%s-%s", now, noise);
}

/* Whoever owns a file that was there already can read and change what is added to it. */
static int refuse_strangers(const struct folder *folder, const char *name,
                            const struct stat *status, struct error *error)
{
    if (S_ISREG(status->st_mode) && status->st_uid == geteuid())
        return 0;
    return error_set(error, EINVAL, "%s/%s %s", folder->shown, name,
                     S_ISREG(status->st_mode) ? "belongs to another user (use another --out)"
                                              : "is not a file");
}

static int open_lines(const struct folder *folder, const char *name, struct results *results,
                      struct error *error)
{
    AUTO_FREE char *path = text_format("%s/%s", folder->path, name);
    struct stat status;
    results->sync_at = NEVER;
    results->fd = file_create(path, O_RDWR | O_APPEND, folder->file_mode);
    bool is_old = results->fd == -EEXIST;
    if (is_old)
        results->fd = safe_path_open(path, O_RDWR | O_APPEND | O_NONBLOCK);
    if (results->fd < 0 || fstat(results->fd, &status) < 0) {
        int code = results->fd < 0 ? -results->fd : errno;
        return error_set(error, code, "cannot write %s/%s: %s", folder->shown, name,
                         safe_path_strerror(code));
    }
    results->length = status.st_size;
    return is_old ? refuse_strangers(folder, name, &status, error) : 0;
}

/* The lock is this process's alone, so slots that are still releasing do not hold a resume off. */
static int lock(struct folder *folder, struct error *error)
{
    if (fcntl(folder->results.fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return errno == EAGAIN || errno == EACCES
                   ? error_set(error, EBUSY, "another batch is using %s (give each its own --out)",
                               folder->shown)
                   : error_from_errno(error, "cannot lock %s", folder->shown);
    folder->results.length = lseek(folder->results.fd, 0, SEEK_END);
    return 0;
}

static char *shard_text(const struct plan *plan)
{
    return text_format("%u/%u", plan->shard, plan->shards);
}

static char *running_path(const struct folder *folder)
{
    return text_format("%s/" RUNNING_FILE, folder->path);
}

static int recall(struct folder *folder, const struct plan *plan, struct error *error)
{
    AUTO_FREE char *path = text_format("%s/" BATCH_FILE, folder->path);
    AUTO_BUF text = {0};
    AUTO_JSON *earlier = NULL;
    AUTO_CLOSE int fd = safe_path_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    int result = fd < 0 ? fd : file_read_fd(fd, DESCRIPTION_LIMIT, &text);
    if (result == -ENOENT && folder->results.length == 0)
        return 0;
    /* Another program's lines would be cut off as a torn end. */
    if (result == -ENOENT)
        return error_set(error, EINVAL,
                         "%s has no " BATCH_FILE ", so its " RESULTS_FILE
                         " is not a batch's (use another --out)",
                         folder->shown);
    json_parse(buf_text(&text), text.length, &earlier, NULL);
    folder->id = text_copy(json_text(json_get(earlier, "batch")));
    folder->earlier_state = text_copy(json_text(json_get(earlier, "state_directory")));
    if (!folder->id || !folder->earlier_state)
        return error_set(error, EINVAL, "%s/" BATCH_FILE " is not a batch's (use another --out)",
                         folder->shown);
    AUTO_FREE char *running = running_path(folder);
    if (access(running, F_OK) == 0)
        folder->killed_on = text_copy(json_text(json_get(earlier, "host")));
    unchecked_recall(&folder->unchecked, earlier);
    const char *shard = json_text(json_get(earlier, "shard"));
    AUTO_FREE char *now = shard_text(plan);
    if (folder->results.length > 0 && shard && !text_equal(shard, now))
        return error_set(error, EINVAL, "%s has the results of --shard %s, not of %s",
                         folder->shown, shard, now);
    return 0;
}

int folder_open(struct folder *folder, const struct plan *plan, struct error *error)
{
    const struct batch_options *options = &plan->options->batch;
    folder->shown = options->out ? text_copy(options->out) : make_up_name();
    folder->path = path_absolute(folder->shown);
    folder->file_mode = plan->options->file_mode;
    AUTO_FREE char *logs = text_format("%s/" LOGS_FOLDER, folder->path);
    int result = file_make_directories(logs, folder->file_mode);
    if (result < 0)
        return error_set(error, -result, "cannot make the folder %s: %s", folder->shown,
                         safe_path_strerror(-result));
    if (open_lines(folder, RESULTS_FILE, &folder->results, error) < 0 || lock(folder, error) < 0)
        return -EIO;
    if (folder->results.length > 0 && !options->resume)
        return error_set(error, EEXIST,
                         "%s already holds results (go on with --resume, or use another --out)",
                         folder->shown);
    result = recall(folder, plan, error);
    if (!folder->id)
        folder->id = random_hex(8);
    return result;
}

static int write_file(const struct folder *folder, const char *name, struct buf *text,
                      struct error *error)
{
    AUTO_FREE char *path = text_format("%s/%s", folder->path, name);
    buf_add_byte(text, '\n');
    int result = file_replace(path, text->data, text->length, folder->file_mode);
    AUTO_CLOSE int file = result < 0 ? -1 : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_CLOSE int directory = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (result == 0 && (fsync(file) < 0 || fsync(directory) < 0) && errno != EINVAL)
        result = -errno;
    if (result < 0)
        return error_set(error, -result, "cannot write %s/%s: %s", folder->shown, name,
                         strerror(-result));
    return 0;
}

int folder_describe(const struct folder *folder, const struct plan *plan, struct error *error)
{
    const struct batch_options *options = &plan->options->batch;
    AUTO_FREE char *state = state_directory(error);
    AUTO_FREE char *shard = shard_text(plan);
    if (!state)
        return -ENOENT;
    AUTO_BUF text = {0};
    struct json_writer writer = {.out = &text};
    json_begin_object(&writer, NULL);
    json_put_integer(&writer, "version", RESULT_VERSION);
    json_put_text(&writer, "batch", folder->id);
    AUTO_FREE char *file = masked_copy(plan->secrets, plan->input.name);
    json_put_text(&writer, "file", file);
    json_put_text(&writer, "shard", shard);
    json_put_integer(&writer, "planned", plan->total + plan->surplus);
    json_put_integer(&writer, "jobs", options->jobs);
    json_put_integer(&writer, "repeat", options->repeat);
    json_put_integer(&writer, "warmup", options->warmup);
    json_put_integer(&writer, "retries", options->retries);
    json_put_bool(&writer, "pin", options->pin);
    json_put_text(&writer, "state_directory", state);
    json_put_text(&writer, "host", machine_host());
    unchecked_put(&writer, &folder->unchecked);
    json_end_object(&writer);
    if (write_file(folder, BATCH_FILE, &text, error) < 0)
        return -EIO;

    /* It stays that of the first results. Each has its own `host`. */
    AUTO_FREE char *path = text_format("%s/" MACHINE_FILE, folder->path);
    if (folder->results.length > 0 && access(path, F_OK) == 0)
        return 0;
    AUTO_BUF machine = {0};
    machine_describe(&(struct json_writer){.out = &machine});
    return write_file(folder, MACHINE_FILE, &machine, error);
}

static int explain(const struct folder *folder, int result, struct error *error)
{
    if (result < 0)
        return error_set(error, -result, "cannot write the results in %s: %s", folder->shown,
                         strerror(-result));
    return 0;
}

int folder_add(struct folder *folder, const struct buf *line, bool is_retried, struct error *error)
{
    struct results *results = is_retried ? &folder->attempts : &folder->results;
    if (results->fd < 0 && (open_lines(folder, ATTEMPTS_FILE, results, error) < 0 ||
                            explain(folder, results_end_line(results), error) < 0))
        return -EIO;
    return explain(folder, results_append(results, line), error);
}

int folder_sync(struct folder *folder, struct error *error)
{
    return explain(folder, results_sync(&folder->results), error);
}

int folder_mark_running(const struct folder *folder, struct error *error)
{
    AUTO_FREE char *path = running_path(folder);
    AUTO_CLOSE int fd = file_create(path, O_WRONLY, folder->file_mode);
    return fd == -EEXIST ? 0 : explain(folder, fd, error);
}

void folder_mark_ended(const struct folder *folder)
{
    AUTO_FREE char *path = running_path(folder);
    unlink(path);
}

void folder_close(struct folder *folder)
{
    fd_close(&folder->results.fd);
    fd_close(&folder->attempts.fd);
    free(folder->shown);
    free(folder->path);
    free(folder->id);
    free(folder->earlier_state);
    free(folder->killed_on);
    unchecked_free(&folder->unchecked);
}
