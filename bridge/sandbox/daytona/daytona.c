#include "bridge/sandbox/daytona/daytona.h"

const struct sandbox_backend daytona_backend = {.name = "daytona", .options = ""};
