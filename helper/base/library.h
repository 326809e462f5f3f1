/* Shared libraries that are opened on first use, so that a run which needs none pays for none. */
#pragma once

#include "helper/base/error.h"

struct library_symbol {
    const char *name;
    void *slot; /* the address of a function pointer */
};

/* Opens the first of `sonames` (ended by NULL) that is installed, and fills every slot. */
int library_load(const char *const *sonames, const struct library_symbol *symbols, size_t count,
                 struct error *error);
