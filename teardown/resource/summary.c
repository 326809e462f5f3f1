#include "teardown/resource/summary.h"

#include <string.h>

#include "teardown/release/masking.h"

#define LEFTOVERS_SHOWN 20
#define LEAKS_NAMED 3
#define LONGEST_COMMAND 60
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

static void name_process(const struct thing *thing, struct secrets *secrets, struct buf *out)
{
    const struct evidence *evidence = thing->evidence;
    AUTO_BUF line = {0};
    AUTO_TEXTS argv = {0};
    mask_command_line(secrets, &evidence->argv, &argv);
    for (size_t i = 0; i < argv.count; i++)
        buf_format(&line, "%s%s", i ? " " : "", argv.items[i]);
    /* The kernel cuts a name short, perhaps inside a secret. */
    AUTO_FREE char *name = masked_copy(secrets, thing->name);
    size_t shown = strcspn(buf_text(&line), "\n");
    if (shown > LONGEST_COMMAND)
        for (shown = LONGEST_COMMAND; shown > 0 && (buf_text(&line)[shown] & 0xC0) == 0x80;)
            shown--;
    buf_format(out, "%s%.*s%s (pid %s", line.length ? "" : name, (int)shown, buf_text(&line),
               shown < line.length ? "..." : "", thing->id);
    for (size_t i = 0; i < evidence->ports.count && i < LEAKS_NAMED; i++)
        buf_format(out, "%s%s", i ? " " : ", port ", evidence->ports.items[i]);
    buf_add_byte(out, ')');
}

void summary_of_first_leaks(const struct outcome *outcome, struct secrets *secrets, struct buf *out)
{
    size_t named = 0;
    for (size_t i = 0; i < outcome->things.count && named < LEAKS_NAMED; i++) {
        const struct thing *thing = outcome->things.items[i];
        if (thing->state != THING_REMOVED || thing->routine || !thing->name)
            continue;
        buf_add_text(out, named++ ? ", " : ": ");
        if (thing->evidence)
            name_process(thing, secrets, out);
        else if (thing->image && thing->status)
            buf_format(out, "%s (%s, %s)", thing->name, thing->image, thing->status);
        else
            buf_add_text(out, thing->name);
    }
    if (named > 0 && outcome_leaks(outcome, NULL) > named)
        buf_add_text(out, ", ...");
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
