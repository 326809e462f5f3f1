#include "bridge/kubernetes/permissions.h"

#include <errno.h>

#include "helper/base/json_writer.h"

struct permission {
    const char *verb;
    const char *subresource; /* of pods */
};

static const struct permission needed[] = {
    {"create", ""}, {"get", ""},     {"list", ""},       {"watch", ""},
    {"delete", ""}, {"get", "exec"}, {"create", "exec"},
};

/* Returns 1 if it is granted, and 0 if not. */
static int review(struct kube *kube, const struct permission *permission, struct error *error)
{
    AUTO_BUF body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "apiVersion", "authorization.k8s.io/v1");
    json_put_text(&writer, "kind", "SelfSubjectAccessReview");
    json_begin_object(&writer, "spec");
    json_begin_object(&writer, "resourceAttributes");
    json_put_text(&writer, "namespace", kube->namespace);
    json_put_text(&writer, "verb", permission->verb);
    json_put_text(&writer, "resource", "pods");
    json_put_text(&writer, "subresource", permission->subresource);
    json_end_object(&writer);
    json_end_object(&writer);
    json_end_object(&writer);
    AUTO_SERVICE_CALL call = {.method = "POST",
                              .path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                              .body = body.data};
    int result = kube_perform(kube, &call, error);
    if (result < 0)
        return result;
    const struct json *allowed = json_get(json_get(call.json, "status"), "allowed");
    return allowed ? json_is(allowed, JSON_TRUE)
                   : service_nonsense(&kube->service, &call, "a decision", error);
}

int kube_check_permissions(struct kube *kube, struct buf *found, struct error *error)
{
    AUTO_BUF missing = {0};
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        int result = review(kube, &needed[i], error);
        if (result < 0)
            return result;
        if (result == 0)
            buf_format(&missing, "%s%s pods%s%s", missing.length > 0 ? ", " : "", needed[i].verb,
                       *needed[i].subresource ? "/" : "", needed[i].subresource);
    }
    if (missing.length > 0)
        return error_set(error, EACCES,
                         "in the namespace %s at %s, you may not: %s (ask for the Role in "
                         "docs/kubernetes.md, or use another namespace)",
                         kube->namespace, kube->service.url, missing.data);
    buf_format(found, "the namespace %s at %s, with every permission that is needed",
               kube->namespace, kube->service.url);
    return 0;
}
