#include "bridge/sandbox/modal/managed.h"

bool managed_is_configured(void)
{
    return false;
}
const struct sandbox_backend managed_backend = {.name = "modal", .options = "mode"};
