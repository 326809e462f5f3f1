#include "bridge/sandbox/vercel/recipe.h"

#include <errno.h>

#include "bridge/sandbox/cloud/cloud.h"
#include "helper/base/json_writer.h"

#define MEMORY_A_VCPU ((int64_t)2048 << 20)
#define ONLY_DISK ((int64_t)51200 << 20)
#define MOST_VCPUS 1024

static bool is_runtime(const char *name)
{
    return text_equal(name, "node24") || text_equal(name, "node22") ||
           text_equal(name, "python3.13");
}

static int count_vcpus(const struct sandbox_settings *settings, int64_t *vcpus, struct error *error)
{
    double cpus = settings->cpus ? strtod(settings->cpus, NULL) : 0;
    double for_memory = (double)settings->memory / (double)MEMORY_A_VCPU;
    double needed = cpus > for_memory ? cpus : for_memory;
    if (needed > MOST_VCPUS)
        return error_set(error, EINVAL, "the vercel backend cannot honour --%s: it is too much",
                         cpus > for_memory ? "cpus" : "memory");
    *vcpus = (int64_t)needed + ((double)(int64_t)needed < needed);
    *vcpus += *vcpus > 1 && *vcpus % 2;
    return 0;
}

int vercel_recipe_read(struct vercel_recipe *recipe, const struct sandbox_settings *settings,
                       struct error *error)
{
    bool names_runtime = is_runtime(settings->image);
    *recipe = (struct vercel_recipe){.image = names_runtime ? NULL : settings->image,
                                     .runtime = names_runtime ? settings->image : settings->runtime,
                                     .ttl = settings->ttl ? settings->ttl : CLOUD_DEFAULT_TTL};
    if (settings->image && settings->runtime)
        return error_set(error, EINVAL, "Vercel takes --image or --runtime, not both");
    if (recipe->runtime && !is_runtime(recipe->runtime))
        return error_set(error, EINVAL,
                         "Vercel has no runtime '%s': --runtime (or TERMINAL_VERCEL_RUNTIME) is "
                         "node24, node22 or python3.13",
                         recipe->runtime);
    if (settings->disk && settings->disk != ONLY_DISK)
        return error_set(error, ENOTSUP,
                         "the vercel backend cannot honour --disk (or TERMINAL_CONTAINER_DISK): "
                         "the size is fixed, so it takes only 0 or the default, 51200M");
    return count_vcpus(settings, &recipe->vcpus, error);
}

static void put_identity(struct json_writer *writer, const struct vercel_recipe *recipe,
                         const struct sandbox *sandbox)
{
    json_put_text(writer, "projectId", sandbox_get(sandbox, "project"));
    json_put_text(writer, "name", sandbox->name);
    if (recipe->image)
        json_put_text(writer, "image", recipe->image);
    if (recipe->runtime)
        json_put_text(writer, "runtime", recipe->runtime);
    json_put_bool(writer, "persistent", sandbox->role == SANDBOX_FILES);
    if (sandbox->role == SANDBOX_FILES)
        json_put_integer(writer, "snapshotExpiration", 0); /* never */
    json_begin_object(writer, "tags");
    json_put_text(writer, CLOUD_NAME_TAG, sandbox->name);
    json_put_text(writer, CLOUD_ROLE_TAG, sandbox_role_name(sandbox->role));
    json_end_object(writer);
}

char *vercel_recipe_body(const struct vercel_recipe *recipe, const struct sandbox *sandbox)
{
    struct buf body = {0};
    struct json_writer writer = {.out = &body};
    json_begin_object(&writer, NULL);
    if (sandbox)
        put_identity(&writer, recipe, sandbox);
    json_put_integer(&writer, "timeout", recipe->ttl / MILLISECOND);
    if (recipe->vcpus) {
        json_begin_object(&writer, "resources");
        json_put_integer(&writer, "vcpus", recipe->vcpus);
        json_end_object(&writer);
    }
    json_end_object(&writer);
    return buf_take(&body);
}
