#include "bridge/kubernetes/client.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "bridge/kubernetes/login.h"

/* A fork must neither use its parent's connections nor say goodbye on them. */
static void own_pool(struct kube *kube)
{
    if (kube->pool_owner != getpid())
        kube->service.pool = (struct http_pool){0};
    kube->pool_owner = getpid();
}

int kube_open(struct kube *kube, const struct kube_choice *choice, struct error *error)
{
    kube->service.title = "Kubernetes";
    kube->service.busy_timeout = KUBE_BUSY_TIMEOUT;
    struct error problem;
    int result = kube_login_find(kube, choice, &problem);
    if (result < 0)
        return error_set(error, -result, "%s", problem.text);
    const char *authority = kube->login->tls.authority;
    AUTO_FREE char *trimmed = authority ? text_trimmed(authority, " \t\r\n") : NULL;
    kube->authority =
        trimmed ? text_format("%016" PRIx64, text_hash(TEXT_HASH_START, trimmed)) : text_copy("");
    return 0;
}

void kube_close(struct kube *kube)
{
    own_pool(kube);
    service_close(&kube->service);
    kube_login_free(kube->login);
    free(kube->files);
    free(kube->context);
    free(kube->namespace);
    free(kube->authority);
    *kube = KUBE_CLOSED;
}

char *kube_path(const struct kube *kube, const char *format, ...)
{
    AUTO_BUF path = {0};
    buf_format(&path, "/api/v1/namespaces/%s/", kube->namespace);
    va_list arguments;
    va_start(arguments, format);
    buf_vformat(&path, format, arguments);
    va_end(arguments);
    return buf_take(&path);
}

int kube_prepare(struct kube *kube, struct error *error)
{
    own_pool(kube);
    return kube_login_refresh(kube, error);
}

bool kube_forget_credentials(struct kube *kube)
{
    kube->login->expiry = 0;
    return kube->login->uses_plugin || kube->login->token_file;
}

static int code_of(int status, const char *message)
{
    switch (status) {
    case 400:
    case 422:
        return EINVAL;
    case 401:
        return EACCES;
    case 403:
        if (strstr(message, "exceeded quota") || strstr(message, "failed quota"))
            return EDQUOT;
        return strstr(message, "\" cannot ") ? EACCES : EPERM;
    case 404:
        return ENOENT;
    case 409:
        return EEXIST;
    case 410:
        return ESTALE;
    default:
        return EIO;
    }
}

int kube_explain(const struct service_call *call, int result, struct error *error)
{
    if (result == 0 || result == -EINTR || result == -EAGAIN || call->status == 0)
        return result;
    const char *message = json_text(json_get(call->json, "message"));
    int code = code_of(call->status, message ? message : "");
    const char *advice = "";
    if (call->status == 401)
        advice = " (the credentials are wrong or have expired; log in to the cluster again)";
    else if (code == EACCES)
        advice = " (`custody doctor kubernetes` lists the permissions that are missing)";
    return error_set(error, code, "%s%s", error ? error->text : "", advice);
}

int kube_perform(struct kube *kube, struct service_call *call, struct error *error)
{
    if (text_equal(call->method, "PATCH") && !call->content_type)
        call->content_type = "application/merge-patch+json";
    bool was_in_doubt = false;
    for (bool is_first = true;; is_first = false) {
        call->status = 0;
        int result = kube_prepare(kube, error);
        if (result < 0)
            return result;
        result = service_perform(&kube->service, call, error);
        was_in_doubt = call->is_in_doubt = call->is_in_doubt || was_in_doubt;
        if (call->status != 401 || !kube_forget_credentials(kube) || !is_first)
            return kube_explain(call, result, error);
    }
}

void kube_find_secrets(struct texts *values)
{
    AUTO_KUBECONFIG config = {0};
    struct error ignored;
    kubeconfig_read(&config, NULL, &ignored);
    for (size_t i = 0; i < config.paths.count; i++) {
        const struct yaml *users = yaml_get(config.documents[i], "users");
        for (const struct yaml *item = users ? users->first : NULL; item; item = item->next) {
            const char *token = kubeconfig_text(yaml_get(item, "user"), "token");
            if (token)
                texts_add(values, token);
        }
    }
}
