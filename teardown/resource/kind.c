#include "teardown/resource/kind.h"

#include "helper/base/quote.h"
#include "teardown/journal/journal.h"

const char *holding_get(const struct holding *holding, const char *name)
{
    const char *value = NULL;
    for (size_t i = holding->count; i > 0 && !value; i--)
        value = record_get(holding->records[i - 1], name);
    return value;
}

char *release_command(const struct release_context *context, const char *verb)
{
    struct buf command = {0};
    AUTO_FREE char *usual = state_directory(NULL);
    if (getenv("CUSTODY_STATE_DIR") || !text_equal(usual, context->journal->directory)) {
        buf_add_text(&command, "CUSTODY_STATE_DIR=");
        quote_shell(&command, context->journal->directory);
        buf_add_byte(&command, ' ');
    }
    buf_format(&command, "custody %s %s", verb, context->run);
    return buf_take(&command);
}

char *release_sweep_command(const struct release_context *context, bool force)
{
    return release_command(context, force ? "sweep --force" : "sweep");
}
