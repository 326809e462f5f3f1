#include "teardown/summary.h"

#include <string.h>

#define LEFTOVERS_SHOWN 20
#define LONG_ID 64

void summary_of_thing(const struct thing *thing, struct buf *out)
{
    const char *id = thing->id ? thing->id : "";
    int shown = strspn(id, "0123456789abcdef") == LONG_ID ? 12 : (int)strlen(id);
    buf_add_text(out, thing->kind);
    if (thing->name && *id && !text_equal(id, thing->name))
        buf_format(out, " %s (%.*s)", thing->name, shown, id);
    else if (thing->name || *id)
        buf_format(out, " %s", thing->name ? thing->name : id);
    buf_format(out, " is %s", thing_state_name(thing->state));
    if (thing->detail)
        buf_format(out, ": %s", thing->detail);
}

void summary_of_leaks(const struct outcome *outcome, struct buf *out)
{
    AUTO_TEXTS kinds = {0};
    for (size_t i = 0; i < outcome->things.count; i++)
        if (!texts_contain(&kinds, outcome->things.items[i]->kind))
            texts_add(&kinds, outcome->things.items[i]->kind);

    const char *separator = "";
    for (size_t i = 0; i < kinds.count; i++) {
        const char *kind = kinds.items[i];
        size_t count = outcome_leaks(outcome, kind);
        const char *plural = strchr("sx", kind[strlen(kind) - (*kind != '\0')]) ? "es" : "s";
        if (count > 0) {
            buf_format(out, "%s%zu %s%s", separator, count, kind, count > 1 ? plural : "");
            separator = ", ";
        }
    }
}

void summary_of_leftovers(const struct outcome *outcome, struct buf *out)
{
    size_t left = 0;
    for (size_t i = 0; i < outcome->things.count; i++) {
        const struct thing *thing = outcome->things.items[i];
        if (!thing_is_left(thing) || ++left > LEFTOVERS_SHOWN)
            continue;
        buf_add_text(out, "\n  ");
        summary_of_thing(thing, out);
        if (thing->remedy)
            buf_format(out, "\n    remedy: %s", thing->remedy);
    }
    if (left > LEFTOVERS_SHOWN)
        buf_format(out, "\n  and %zu more", left - LEFTOVERS_SHOWN);
}
