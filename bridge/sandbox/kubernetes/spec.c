#include "bridge/sandbox/kubernetes/spec.h"

#include <errno.h>
#include <string.h>

#include "bridge/sandbox/cloud/cloud.h"
#include "bridge/sandbox/json_patch.h"
#include "bridge/sandbox/kubernetes/pod.h"
#include "bridge/sandbox/scripts/scripts.h"
#include "helper/base/json_writer.h"
#include "helper/base/units.h"

#define SCHEDULE_SETTING "schedule-timeout="
#define SCHEDULE_TIMEOUT (15 * SECOND)
#define SHORTEST_TTL (10 * SECOND)

static const struct json_names pod_names = {
    .tables = "labels annotations nodeSelector matchLabels limits requests"};

usec_t spec_ttl(const struct sandbox *sandbox)
{
    usec_t ttl = cloud_ttl(sandbox, NEVER);
    return ttl > SHORTEST_TTL ? ttl : SHORTEST_TTL;
}

usec_t spec_check_interval(const struct sandbox *sandbox)
{
    return spec_ttl(sandbox) / 2;
}

int spec_schedule_timeout(const struct sandbox_settings *settings, usec_t *timeout,
                          struct error *error)
{
    *timeout = SCHEDULE_TIMEOUT;
    for (size_t i = 0; i < settings->extras.count; i++) {
        const char *value = text_after(settings->extras.items[i], SCHEDULE_SETTING);
        if (value && !parse_duration(value, timeout))
            return error_set(error, EINVAL, "--set " SCHEDULE_SETTING " needs a time, such as 5m");
    }
    return 0;
}

/* Kubernetes takes the requests to equal the limits. */
static void put_limits(struct json_writer *writer, const struct sandbox_settings *settings)
{
    json_begin_object(writer, "resources");
    json_begin_object(writer, "limits");
    if (settings->cpus)
        json_put_text(writer, "cpu", settings->cpus);
    if (settings->memory)
        json_put_text(writer, "memory", number_text(settings->memory).text);
    if (settings->disk)
        json_put_text(writer, "ephemeral-storage", number_text(settings->disk).text);
    json_end_object(writer);
    json_end_object(writer);
}

static void write_defaults(const struct sandbox_settings *settings, struct buf *body)
{
    struct json_writer writer = {.out = body};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "apiVersion", "v1");
    json_put_text(&writer, "kind", "Pod");
    json_begin_object(&writer, "spec");
    json_put_bool(&writer, "automountServiceAccountToken", false);
    json_put_bool(&writer, "enableServiceLinks", false);
    json_put_integer(&writer, "terminationGracePeriodSeconds", 1);
    json_put_raw(&writer, "securityContext", "{\"seccompProfile\":{\"type\":\"RuntimeDefault\"}}");
    json_begin_array(&writer, "containers");
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "image", settings->image);
    json_put_text(&writer, "terminationMessagePolicy", "FallbackToLogsOnError");
    json_put_raw(&writer, "securityContext",
                 "{\"allowPrivilegeEscalation\":false,\"capabilities\":{\"drop\":[\"ALL\"],\"add\":"
                 "[\"CHOWN\",\"DAC_OVERRIDE\",\"FOWNER\",\"SETUID\",\"SETGID\",\"KILL\"]}}");
    put_limits(&writer, settings);
    json_end_object(&writer);
    json_end_array(&writer);
    json_end_object(&writer);
    json_end_object(&writer);
}

static int apply_extra(struct buf *body, const char *extra, struct error *error)
{
    if (text_after(extra, SCHEDULE_SETTING))
        return 0;
    bool is_from_top = text_after(extra, "spec.") || text_after(extra, "metadata.");
    AUTO_FREE char *setting = text_format("%s%s", is_from_top ? "" : "spec.", extra);
    return json_patch(body, &pod_names, setting, error);
}

static int check_extras(const struct buf *body, struct error *error)
{
    AUTO_JSON *pod = NULL;
    if (json_parse(body->data, body->length, &pod, error) < 0)
        return error_set(error, EINVAL, "cannot use a --set: %s", error->text);
    const struct json *containers = json_get(json_get(pod, "spec"), "containers");
    const struct json *first = json_first(containers);
    if (!json_is(containers, JSON_ARRAY) || containers->length != 1)
        return error_set(error, EINVAL,
                         "--set: containers must be a list of one, or the pod could not end by "
                         "itself (change containers.0, or add a sidecar to initContainers)");
    if (json_get(json_get(pod, "metadata"), "name") || json_get(first, "command") ||
        json_get(first, "args") || json_get(json_get(pod, "spec"), "restartPolicy"))
        return error_set(error, EINVAL,
                         "--set: custody chooses the pod's name, command, args and restartPolicy");
    return 0;
}

/* Kubernetes expands $(NAME) in a command, and turns $$ into $. */
static char *command_setting(const struct sandbox *sandbox)
{
    AUTO_TEXTS argv = {0};
    struct buf script = {0};
    for (const char *byte = pod_first_script; *byte; byte++)
        buf_format(&script, *byte == '$' ? "$%c" : "%c", *byte);
    texts_split(&argv, "/bin/sh -c", " ");
    texts_adopt(&argv, buf_take(&script));
    texts_add(&argv, "custody");
    texts_add(&argv, number_text(usec_min(spec_ttl(sandbox), SPEC_REACH_TIMEOUT) / SECOND).text);
    texts_add(&argv, number_text(spec_check_interval(sandbox) / SECOND).text);
    struct buf setting = {0};
    buf_add_text(&setting, "spec.containers.0.command=");
    json_put_texts(&(struct json_writer){.out = &setting}, NULL, &argv);
    return buf_take(&setting);
}

/* These come last, so that no --set can take them away. */
static int add_essentials(const struct sandbox *sandbox, struct buf *body, struct error *error)
{
    AUTO_TEXTS settings = {0};
    texts_adopt(&settings, text_format("metadata.name=%s", sandbox->name));
    texts_adopt(&settings, text_format("metadata.labels." CLOUD_NAME_TAG "=%s", sandbox->name));
    texts_adopt(&settings, text_format("metadata.labels." POD_NONCE_LABEL "=%s",
                                       sandbox_get(sandbox, "nonce")));
    texts_add(&settings, "spec.restartPolicy=Never");
    texts_add(&settings, "spec.volumes.-={\"name\":\"custody\",\"emptyDir\":{}}");
    texts_add(&settings, "spec.containers.0.name=" POD_CONTAINER);
    texts_add(&settings, "spec.containers.0.volumeMounts.-={\"name\":\"custody\",\"mountPath\":"
                         "\"" POD_FOLDER "\"}");
    texts_adopt(&settings, command_setting(sandbox));
    for (size_t i = 0; i < settings.count; i++)
        if (json_patch(body, &pod_names, settings.items[i], error) < 0)
            return -EINVAL;
    return 0;
}

int spec_write(const struct sandbox *sandbox, struct buf *body, struct error *error)
{
    const struct texts *extras = &sandbox->settings->extras;
    write_defaults(sandbox->settings, body);
    for (size_t i = 0; i < extras->count; i++)
        if (apply_extra(body, extras->items[i], error) < 0)
            return -EINVAL;
    return check_extras(body, error) < 0 ? -EINVAL : add_essentials(sandbox, body, error);
}
