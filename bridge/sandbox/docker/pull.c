#include "bridge/sandbox/docker/pull.h"

#include <errno.h>
#include <string.h>

#include "bridge/sandbox/docker/apart.h"
#include "bridge/sandbox/docker/client.h"
#include "bridge/sandbox/docker/credentials.h"
#include "helper/base/lines.h"
#include "helper/base/quote.h"

/* Podman says nothing while it copies a layer. */
#define SILENCE_TIMEOUT (900 * SECOND)
#define TELLING_INTERVAL (2 * SECOND)

struct pull {
    const struct sandbox *sandbox;
    usec_t next_telling;
    struct error failure;
};

/* Each change of state is told. Counts of bytes come many times a second, so most are not. */
static void tell(struct pull *pull, const struct json *news)
{
    const char *status = json_text(json_get(news, "status"));
    const char *layer = json_text(json_get(news, "id"));
    const struct json *detail = json_get(news, "progressDetail");
    int64_t done = 0;
    int64_t total = 0;
    bool is_count = json_integer(json_get(detail, "current"), &done);
    if (!status || (is_count && clock_now() < pull->next_telling))
        return;
    AUTO_BUF line = {0};
    buf_format(&line, "%s%s%s", layer ? layer : "", layer ? ": " : "", status);
    if (is_count && json_integer(json_get(detail, "total"), &total) && total > 0)
        buf_format(&line, " %.1f of %.1f MB", (double)done / 1e6, (double)total / 1e6);
    if (is_count)
        pull->next_telling = clock_after(TELLING_INTERVAL);
    sandbox_tell(pull->sandbox, "%s", line.data);
}

static void on_line(void *context, enum line_status status, const char *bytes, size_t length)
{
    struct pull *pull = context;
    AUTO_JSON *news = NULL;
    if (status != LINE_OK || json_parse(bytes, length, &news, NULL) < 0)
        return;
    const char *failure = json_text(json_get(json_get(news, "errorDetail"), "message"));
    if (!failure)
        failure = json_text(json_get(news, "error"));
    if (failure)
        error_set(&pull->failure, EIO, "%s", failure);
    else
        tell(pull, news);
}

static int follow(struct raw *raw, const struct sandbox *sandbox, struct error *error)
{
    struct pull pull = {.sandbox = sandbox};
    struct lines lines = {.limit = 65536, .handler = on_line, .context = &pull};
    int result = 1;
    while (result > 0) {
        AUTO_BUF payload = {0};
        result = raw_read_body(raw, clock_after(SILENCE_TIMEOUT), &payload);
        lines_feed(&lines, buf_text(&payload), payload.length);
    }
    lines_finish(&lines);
    lines_free(&lines);
    if (pull.failure.text[0])
        return error_set(error, EIO, "%s", pull.failure.text);
    return result < 0 ? error_set(error, -result, "%s", strerror(-result)) : 0;
}

static int pull_here(struct sandbox *sandbox, int line, struct error *error)
{
    (void)line;
    const char *image = sandbox->settings->image;
    AUTO_BUF header = {0};
    struct error problem;
    if (credentials_header(image, &header, &problem) < 0)
        sandbox_tell(sandbox, "pulling without a login: %s", problem.text);

    /* Without a tag or a digest, an engine pulls every tag that there is. */
    const char *last = strrchr(image, '/') ? strrchr(image, '/') : image;
    AUTO_BUF path = {0};
    buf_add_text(&path, "/images/create?fromImage=");
    quote_url(&path, image);
    buf_add_text(&path, strchr(last, ':') ? "" : "&tag=latest");

    AUTO_DOCKER_CLIENT client = {0};
    AUTO_RAW raw = {.fd = -1};
    docker_client_resume(&client, sandbox);
    int result =
        docker_client_post(&client, path.data, header.length ? header.data : NULL, "", &raw, error);
    return result < 0 ? result : follow(&raw, sandbox, error);
}

int pull_image(struct sandbox *sandbox, struct error *error)
{
    const char *image = sandbox->settings->image;
    sandbox_tell(sandbox, "pulling %s", image);
    if (apart_run(sandbox, pull_here, -1, error) == 0)
        return 0;
    return error_set(error, EIO, "cannot pull %s: %s (check the name, or `docker login`)", image,
                     error->text);
}
