#include "bridge/kubernetes/credential_plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bridge/kubernetes/login.h"
#include "helper/base/base64.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/json_writer.h"
#include "helper/tree/bounded_command.h"
#include "helper/tree/tree.h"

#define PLUGIN_TIMEOUT (60 * SECOND)
#define ANSWER_LIMIT (1 << 20)
#define QUOTED_LIMIT 500
#define EXPIRY_MARGIN (10 * SECOND)

static void put_yaml(struct json_writer *writer, const char *key, const struct yaml *value)
{
    AUTO_JSON *literal = NULL;
    if (yaml_is_null(value)) {
        json_put_raw(writer, key, NULL);
    } else if (value->type != YAML_SCALAR) {
        (value->type == YAML_MAP ? json_begin_object : json_begin_array)(writer, key);
        for (const struct yaml *item = value->first; item; item = item->next)
            put_yaml(writer, item->key, item);
        (value->type == YAML_MAP ? json_end_object : json_end_array)(writer);
    } else if (value->is_plain &&
               json_parse(value->text, strlen(value->text), &literal, NULL) == 0) {
        json_put_value(writer, key, literal);
    } else {
        json_put_text(writer, key, value->text);
    }
}

static void put_cluster(struct json_writer *writer, const struct kube *kube)
{
    const struct http_tls *tls = &kube->login->tls;
    AUTO_BUF authority = {0};
    if (tls->authority)
        base64_encode(&authority, tls->authority, strlen(tls->authority));
    json_begin_object(writer, "cluster");
    json_put_text(writer, "server", kube->service.url);
    json_put_text(writer, "tls-server-name", tls->server_name);
    json_put_bool(writer, "insecure-skip-tls-verify", tls->skip_verify);
    json_put_text(writer, "certificate-authority-data", authority.data);
    json_put_text(writer, "proxy-url", kube->service.proxy);
    const struct yaml *list = yaml_get(kube->login->cluster.map, "extensions");
    for (const struct yaml *item = list ? list->first : NULL; item; item = item->next)
        if (text_equal(kubeconfig_text(item, "name"), "client.authentication.k8s.io/exec"))
            put_yaml(writer, "config", yaml_get(item, "extension"));
    json_end_object(writer);
}

static void make_environment(const struct kube *kube, const struct yaml *exec, struct texts *out)
{
    environment_inherit(out);
    const struct yaml *list = yaml_get(exec, "env");
    for (const struct yaml *item = list ? list->first : NULL; item; item = item->next) {
        const char *name = kubeconfig_text(item, "name");
        const char *value = kubeconfig_text(item, "value");
        if (name)
            environment_set(out, name, value ? value : "");
        if (name && value && secret_key_name(name))
            secrets_add_guess(kube->service.secrets, value, strlen(value));
    }
    bool wants_cluster = false;
    const struct yaml *wish = yaml_get(exec, "provideClusterInfo");
    if (wish)
        yaml_boolean(wish, &wants_cluster);
    AUTO_BUF info = {0};
    struct json_writer writer = {.out = &info};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "kind", "ExecCredential");
    json_put_text(&writer, "apiVersion", kubeconfig_text(exec, "apiVersion"));
    json_begin_object(&writer, "spec");
    json_put_bool(&writer, "interactive", false);
    if (wants_cluster)
        put_cluster(&writer, kube);
    json_end_object(&writer);
    json_end_object(&writer);
    environment_set(out, "KUBERNETES_EXEC_INFO", info.data);
}

static int make_argv(const struct kubeconfig_entry *exec, struct texts *argv, struct error *error)
{
    const char *command = kubeconfig_text(exec->map, "command");
    const char *hint = kubeconfig_text(exec->map, "installHint");
    if (!command || !kubeconfig_text(exec->map, "apiVersion"))
        return yaml_refuse(error, exec->path, exec->map->line,
                           "exec needs a command and an apiVersion");
    if (text_equal(kubeconfig_text(exec->map, "interactiveMode"), "Always"))
        return yaml_refuse(error, exec->path, exec->map->line,
                           "%s needs a terminal, and custody gives it none (log in first, and set "
                           "interactiveMode to IfAvailable)",
                           command);
    AUTO_FREE char *program =
        strchr(command, '/') ? kubeconfig_path(exec, "command") : path_find_program(command);
    if (!program || !path_is_program(program))
        return yaml_refuse(error, exec->path, exec->map->line,
                           "the credential plugin %s is not installed%s%s", command,
                           hint ? ": " : "", hint ? hint : "");
    texts_add(argv, program);
    const struct yaml *list = yaml_get(exec->map, "args");
    for (const struct yaml *at = yaml_first_value(list); at; at = yaml_next_value(list, at))
        texts_add(argv, at->text ? at->text : "");
    return 0;
}

/* Both pipes end when the job's supervisor does. */
static int collect(const struct bounded_job *job, int pipe, int interrupt, struct tail *said,
                   struct buf *answer, struct error *error)
{
    usec_t deadline = clock_after(PLUGIN_TIMEOUT + TREE_KILL_TIMEOUT + SECOND);
    struct pollfd watched[] = {{pipe, POLLIN, 0}, {job->output, POLLIN, 0}, {interrupt, POLLIN, 0}};
    while (watched[0].fd >= 0 || watched[1].fd >= 0) {
        poll(watched, COUNT_OF(watched), clock_poll_timeout(deadline));
        if (clock_now() >= deadline)
            return error_set(error, ETIMEDOUT, "it did not finish");
        if (watched[2].revents)
            return error_set(error, EINTR, "the run is ending");
        if (watched[1].revents && !bounded_job_read(job, said))
            watched[1].fd = -1;
        char bytes[4096];
        ssize_t count = watched[0].revents ? fd_read(pipe, bytes, sizeof bytes) : 0;
        if (count > 0)
            buf_add(answer, bytes, (size_t)count);
        else if (watched[0].revents)
            watched[0].fd = -1;
        if (answer->length > ANSWER_LIMIT)
            return error_set(error, EFBIG, "it printed more than %d bytes", ANSWER_LIMIT);
    }
    return 0;
}

static int run(struct bounded_command *command, int interrupt, struct buf *answer,
               struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];
    struct bounded_job job = BOUNDED_JOB_NONE;
    command->stdout_fd = ends[1];
    int result = bounded_job_start(&job, command, error);
    close(ends[1]);
    if (result < 0)
        return result;
    result = collect(&job, reader, interrupt, command->output, answer, error);
    if (result < 0) {
        child_call_close(&job.supervisor);
        fd_wait(job.output, 0, clock_after(TREE_KILL_TIMEOUT + SECOND));
    }
    child_call_kill(&job.supervisor, NEVER);
    struct error ending;
    int ended = bounded_job_finish(&job, result < 0 ? &ending : error);
    return result < 0 ? result : ended;
}

/* A time that cannot be read counts as past. */
static usec_t expiry_of(const char *timestamp)
{
    if (!timestamp)
        return NEVER;
    struct tm parts = {0};
    struct tm zone = {0};
    const char *rest = strptime(timestamp, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!rest || !strptime(rest + strspn(rest, ".0123456789"), "%z", &zone))
        return 0;
    usec_t left = (timegm(&parts) - zone.tm_gmtoff - time(NULL)) * SECOND;
    return clock_now() + left - usec_min(EXPIRY_MARGIN, left / 2);
}

static int store(struct kube_login *login, const struct json *status, struct error *error)
{
    const char *token = json_text(json_get(status, "token"));
    const char *certificate = json_text(json_get(status, "clientCertificateData"));
    const char *key = json_text(json_get(status, "clientKeyData"));
    bool has_certificate = certificate && *certificate && key && *key;
    if (!(token && *token) && !has_certificate)
        return error_set(error, EPROTO, "it printed no ExecCredential with a token or a key");
    text_replace(&login->token, text_copy(token));
    text_replace(&login->tls.certificate, text_copy(has_certificate ? certificate : NULL));
    text_replace(&login->tls.key, text_copy(has_certificate ? key : NULL));
    login->expiry = expiry_of(json_text(json_get(status, "expirationTimestamp")));
    return 0;
}

/* Its stdout is never quoted, and what is in it is masked in its stderr. */
static int explain(const struct kube *kube, const struct bounded_command *command,
                   const struct json *status, const struct error *cause, struct error *error)
{
    for (const struct json *member = json_first(status); member; member = member->next)
        if (json_text(member) && !text_equal(member->key, "expirationTimestamp"))
            secrets_add(kube->service.secrets, member->text, member->length, NULL);
    AUTO_BUF said = {0};
    tail_render(command->output, kube->service.secrets, &said);
    AUTO_FREE char *words = text_trimmed(buf_text(&said), " \n");
    for (char *end = words; (end = strchr(end, '\n'));)
        *end = ' ';
    return error_set(error, cause->code == EINTR ? EINTR : EACCES,
                     "the credential plugin %s of the context %s failed: %s%s%s", command->argv[0],
                     kube->context, cause->text, *words ? ": " : "", words);
}

int credential_plugin_run(struct kube *kube, struct error *error)
{
    struct kube_login *login = kube->login;
    struct kubeconfig_entry exec = {login->user.path, yaml_get(login->user.map, "exec")};
    AUTO_TEXTS argv = {0};
    AUTO_TEXTS environment = {0};
    if (make_argv(&exec, &argv, error) < 0)
        return -EINVAL;
    make_environment(kube, exec.map, &environment);
    struct bounded_command command = {.argv = argv.items,
                                      .environment = &environment,
                                      .timeout = PLUGIN_TIMEOUT,
                                      .output = tail_new(QUOTED_LIMIT),
                                      .ends_with_caller = true};
    AUTO_BUF answer = {0};
    AUTO_JSON *credential = NULL;
    struct error cause;
    int result = run(&command, kube->service.interrupt, &answer, &cause);
    json_parse(buf_text(&answer), answer.length, &credential, NULL);
    const struct json *status = json_get(credential, "status");
    if (result < 0 || store(login, status, &cause) < 0)
        result = explain(kube, &command, status, &cause, error);
    tail_free(command.output);
    return result;
}
