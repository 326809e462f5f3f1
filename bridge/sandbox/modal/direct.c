#include "bridge/sandbox/modal/direct.h"

bool direct_is_configured(void)
{
    return false;
}
const struct sandbox_backend direct_backend = {.name = "modal", .options = "mode"};
