#include "helper/base/environment.h"

#include <string.h>
#include <unistd.h>

#include "helper/base/memory.h"

static const char *value_if_named(const char *setting, const char *name)
{
    const char *rest = text_after(setting, name);
    return rest && *rest == '=' ? rest + 1 : NULL;
}

void environment_inherit(struct texts *environment)
{
    for (char **setting = environ; setting && *setting; setting++)
        texts_add(environment, *setting);
}

void environment_set(struct texts *environment, const char *name, const char *value)
{
    size_t kept = 0;
    for (size_t i = 0; i < environment->count; i++) {
        if (value_if_named(environment->items[i], name))
            free(environment->items[i]);
        else
            environment->items[kept++] = environment->items[i];
    }
    if (kept < environment->count)
        environment->items[kept] = NULL;
    environment->count = kept;
    if (value)
        texts_adopt(environment, TEXT_JOIN(name, "=", value));
}

void environment_apply(struct texts *environment, const char *setting)
{
    size_t length = strcspn(setting, "=");
    AUTO_FREE char *name = text_copy_bytes(setting, length);
    environment_set(environment, name, setting[length] ? setting + length + 1 : getenv(name));
}

const char *environment_get(const struct texts *environment, const char *name)
{
    const char *value = NULL;
    for (size_t i = environment->count; i > 0 && !value; i--)
        value = value_if_named(environment->items[i - 1], name);
    return value;
}
