#include "helper/base/program.h"

bool program_is_static(void)
{
    return false;
}
