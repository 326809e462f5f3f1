#include "bridge/sandbox/vercel/vercel.h"

const struct sandbox_backend vercel_backend = {.name = "vercel", .options = ""};
