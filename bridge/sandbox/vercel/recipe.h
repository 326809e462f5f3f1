/* What to ask Vercel for, from the user's settings. */
#pragma once

#include "bridge/sandbox/backend.h"

struct vercel_recipe {
    const char *image;
    const char *runtime;
    int64_t vcpus; /* 0 for the service's default */
    usec_t ttl;
};

/* Refuses what the service cannot honour. */
int vercel_recipe_read(struct vercel_recipe *recipe, const struct sandbox_settings *settings,
                       struct error *error);

/* The body of a create; or, without `sandbox`, of a change to a store. To be freed. */
char *vercel_recipe_body(const struct vercel_recipe *recipe, const struct sandbox *sandbox);
