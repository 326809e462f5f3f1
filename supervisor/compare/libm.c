#include "supervisor/compare/libm.h"

#include "helper/base/library.h"

struct libm libm;

int libm_load(struct error *error)
{
    static const char *const sonames[] = {"libm.so.6", NULL};
    static const struct library_symbol symbols[] = {
        {"exp", &libm.exp},     {"lgamma", &libm.lgamma}, {"log", &libm.log},
        {"log1p", &libm.log1p}, {"sqrt", &libm.sqrt},
    };
    return library_load(sonames, symbols, COUNT_OF(symbols), error);
}
