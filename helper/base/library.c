#include "helper/base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

int library_load(const char *const *sonames, const struct library_symbol *symbols, size_t count,
                 struct error *error)
{
    void *library = NULL;
    for (const char *const *soname = sonames; *soname && !library; soname++)
        library = dlopen(*soname, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return error_set(error, ELIBACC, "cannot load %s: %s (install the package that holds it)",
                         sonames[0], dlerror());
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return error_set(error, ELIBBAD, "%s has no %s (install a newer one)", sonames[0],
                             symbols[i].name);
        memcpy(symbols[i].slot, &address, sizeof address);
    }
    return 0;
}
