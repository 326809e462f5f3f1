#include "bridge/kubernetes/login.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "bridge/http/transfer.h"
#include "bridge/kubernetes/credential_plugin.h"
#include "helper/base/base64.h"
#include "helper/base/file.h"
#include "helper/base/quote.h"
#include "helper/base/utf8.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"
#define FILE_LIMIT (1 << 20)

static int read_trimmed(const char *path, char **text)
{
    AUTO_BUF bytes = {0};
    int result = file_read(AT_FDCWD, path, FILE_LIMIT, &bytes);
    if (result == 0)
        text_replace(text, text_trimmed(buf_text(&bytes), " \t\r\n"));
    return result;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool is_in_a_pod(void)
{
    return variable("KUBERNETES_SERVICE_HOST") && variable("KUBERNETES_SERVICE_PORT") &&
           access(SERVICE_ACCOUNT "token", F_OK) == 0;
}

static int choose_namespace(struct kube *kube, const char *named, struct error *error)
{
    kube->namespace = text_copy(named ? named : is_in_a_pod() ? variable("POD_NAMESPACE") : NULL);
    if (!kube->namespace && is_in_a_pod())
        read_trimmed(SERVICE_ACCOUNT "namespace", &kube->namespace);
    if (!kube->namespace)
        kube->namespace = text_copy("default");
    const char *name = kube->namespace;
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz-" ASCII_DIGITS)])
        return error_set(error, EINVAL,
                         "\"%s\" cannot be a namespace (use lower-case letters, digits and -)",
                         name);
    return 0;
}

static int use_service_account(struct kube *kube, const char *namespace, struct error *error)
{
    const char *host = variable("KUBERNETES_SERVICE_HOST");
    if (!host || !is_in_a_pod())
        return error_set(error, EINVAL,
                         "no Kubernetes cluster is configured: there is no current context in "
                         "KUBECONFIG or ~/.kube/config, and no pod's service account (set "
                         "KUBECONFIG, or give --context)");
    kube->files = text_copy("");
    kube->context = text_copy("");
    kube->login->token_file = text_copy(SERVICE_ACCOUNT "token");
    int result = read_trimmed(SERVICE_ACCOUNT "ca.crt", &kube->login->tls.authority);
    if (result < 0)
        return error_set(error, EINVAL, "cannot read " SERVICE_ACCOUNT "ca.crt: %s",
                         strerror(-result));
    AUTO_FREE char *url = text_format(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
                                      getenv("KUBERNETES_SERVICE_PORT"));
    result = service_open(&kube->service, url, NULL, error);
    return result < 0 ? result : choose_namespace(kube, namespace, error);
}

static int use_cluster(struct kube *kube, struct error *error)
{
    const struct kubeconfig_entry *cluster = &kube->login->cluster;
    struct http_tls *tls = &kube->login->tls;
    size_t line = cluster->map ? cluster->map->line : 1;
    const char *server = kubeconfig_text(cluster->map, "server");
    if (!server)
        return yaml_refuse(error, cluster->path, line, "the cluster has no server");
    const struct yaml *skip = yaml_get(cluster->map, "insecure-skip-tls-verify");
    if (!yaml_is_null(skip) && !yaml_boolean(skip, &tls->skip_verify))
        return yaml_refuse(error, cluster->path, skip->line, "%s must be true or false", skip->key);
    if (kubeconfig_pem(cluster, "certificate-authority", &tls->authority, error) < 0)
        return -EINVAL;
    if (tls->authority && tls->skip_verify)
        return yaml_refuse(error, cluster->path, line,
                           "the cluster has both a certificate authority and "
                           "insecure-skip-tls-verify (remove one)");
    const char *name = kubeconfig_text(cluster->map, "tls-server-name");
    if (name && name[strspn(name, ASCII_ALPHANUMERIC "-._")])
        return yaml_refuse(error, cluster->path, line, "tls-server-name is not a host's name");
    tls->server_name = text_copy(name);
    kube->service.proxy = kubeconfig_text(cluster->map, "proxy-url");
    AUTO_FREE char *url = TEXT_JOIN(strstr(server, "://") ? "" : "https://", server);
    return service_open(&kube->service, url, NULL, error);
}

static int read_certificate(struct kube_login *login, struct error *error)
{
    struct http_tls *tls = &login->tls;
    if (kubeconfig_pem(&login->user, "client-certificate", &tls->certificate, error) < 0 ||
        kubeconfig_pem(&login->user, "client-key", &tls->key, error) < 0)
        return -EINVAL;
    if (tls->certificate && !tls->key)
        return yaml_refuse(error, login->user.path, login->user.map->line,
                           "the user has a client-certificate but no client-key");
    return 0;
}

static int use_user(struct kube_login *login, struct error *error)
{
    const struct yaml *user = login->user.map;
    const struct yaml *provider = yaml_get(user, "auth-provider");
    const char *token = kubeconfig_text(user, "token");
    login->token =
        text_copy(token ? token : kubeconfig_text(yaml_get(provider, "config"), "id-token"));
    login->token_file = kubeconfig_path(&login->user, "tokenFile");
    if (!yaml_is_null(provider) && !login->token)
        return yaml_refuse(error, login->user.path, provider->line,
                           "custody cannot log in with an auth-provider (use its exec plugin)");
    if (read_certificate(login, error) < 0)
        return -EINVAL;
    login->uses_plugin = !yaml_is_null(yaml_get(user, "exec")) && !login->token &&
                         !login->token_file && !login->tls.certificate;
    return 0;
}

static int use_context(struct kube *kube, const char *namespace, struct error *error)
{
    struct kube_login *login = kube->login;
    AUTO_BUF files = {0};
    for (size_t i = 0; i < login->config.paths.count; i++)
        buf_format(&files, "%s%s", i > 0 ? ":" : "", login->config.paths.items[i]);
    kube->files = text_copy(buf_text(&files));
    struct kubeconfig_entry context = {0};
    if (kubeconfig_find(&login->config, "context", kube->context, &context, error) < 0)
        return -EINVAL;
    const char *cluster = kubeconfig_text(context.map, "cluster");
    const char *user = kubeconfig_text(context.map, "user");
    if (!cluster)
        return error_set(error, EINVAL, "the context %s in %s names no cluster", kube->context,
                         context.path);
    if (kubeconfig_find(&login->config, "cluster", cluster, &login->cluster, error) < 0 ||
        (user && kubeconfig_find(&login->config, "user", user, &login->user, error) < 0) ||
        use_cluster(kube, error) < 0 || use_user(login, error) < 0)
        return -EINVAL;
    return choose_namespace(kube, namespace ? namespace : kubeconfig_text(context.map, "namespace"),
                            error);
}

int kube_login_find(struct kube *kube, const struct kube_choice *choice, struct error *error)
{
    struct kube_login *login = kube->login = memory_new(sizeof *login);
    login->tls.is_inline = true;
    kube->service.tls = &login->tls;
    int result = kubeconfig_read(&login->config, choice->files, error);
    if (result < 0)
        return result;
    bool is_named = choice->context && *choice->context;
    kube->context =
        text_copy(is_named ? choice->context : kubeconfig_current_context(&login->config));
    return kube->context ? use_context(kube, choice->namespace, error)
                         : use_service_account(kube, choice->namespace, error);
}

static int authorize(struct service *service, const struct kube_login *login, struct error *error)
{
    const char *name = kubeconfig_text(login->user.map, "username");
    const char *password = kubeconfig_text(login->user.map, "password");
    AUTO_BUF value = {0};
    if (login->token && *login->token) {
        buf_format(&value, "Bearer %s", login->token);
    } else if (name && password) {
        AUTO_FREE char *pair = TEXT_JOIN(name, ":", password);
        buf_add_text(&value, "Basic ");
        base64_encode(&value, pair, strlen(pair));
    } else {
        return 0;
    }
    const char *secret = strchr(value.data, ' ') + 1;
    secrets_add(service->secrets, secret, strlen(secret), NULL);
    return service_add_header(service, "Authorization", value.data, error);
}

static int add_each(struct service *service, const char *header, const struct yaml *values,
                    struct error *error)
{
    for (const struct yaml *at = yaml_first_value(values); at; at = yaml_next_value(values, at))
        if (at->text && *at->text && service_add_header(service, header, at->text, error) < 0)
            return -EINVAL;
    return 0;
}

static int impersonate(struct service *service, const struct yaml *user, struct error *error)
{
    if (add_each(service, "Impersonate-User", yaml_get(user, "as"), error) < 0 ||
        add_each(service, "Impersonate-Uid", yaml_get(user, "as-uid"), error) < 0 ||
        add_each(service, "Impersonate-Group", yaml_get(user, "as-groups"), error) < 0)
        return -EINVAL;
    const struct yaml *extras = yaml_get(user, "as-user-extra");
    for (const struct yaml *at = extras ? extras->first : NULL; at && at->key; at = at->next) {
        AUTO_BUF header = {0};
        buf_add_text(&header, "Impersonate-Extra-");
        quote_url(&header, at->key);
        if (add_each(service, header.data, at, error) < 0)
            return -EINVAL;
    }
    return 0;
}

int kube_login_refresh(struct kube *kube, struct error *error)
{
    struct kube_login *login = kube->login;
    struct service *service = &kube->service;
    int result = login->token_file ? read_trimmed(login->token_file, &login->token) : 0;
    if (result < 0 && !login->token)
        return error_set(error, EACCES, "cannot read the tokenFile of the Kubernetes user: %s",
                         strerror(-result));
    if (login->uses_plugin && clock_now() >= login->expiry) {
        if ((result = credential_plugin_run(kube, error)) < 0)
            return result;
        /* A connection keeps the certificate that it was made with. */
        if (login->tls.certificate)
            http_pool_close(&service->pool);
    }
    AUTO_FREE char *origin = url_origin(service->url);
    texts_free(&service->headers);
    texts_adopt(&service->headers, TEXT_JOIN("Host: ", strstr(origin, "://") + strlen("://")));
    if (authorize(service, login, error) < 0)
        return -EINVAL;
    return impersonate(service, login->user.map, error);
}

void kube_login_free(struct kube_login *login)
{
    if (!login)
        return;
    kubeconfig_free(&login->config);
    free(login->tls.authority);
    free(login->tls.certificate);
    free(login->tls.key);
    free(login->tls.server_name);
    free(login->token);
    free(login->token_file);
    free(login);
}
