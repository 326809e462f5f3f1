#include "teardown/resource/summary.h"

#include <string.h>

#include "teardown/resource/masking.h"

#define LEFTOVERS_SHOWN 20
#define LEAKS_NAMED 3
#define LONGEST_COMMAND 60
#define LONG_ID 64

void summary_of_resource(const struct resource *resource, struct buf *out)
{
    const char *id = resource->id ? resource->id : "";
    int shown = strspn(id, "0123456789abcdef") == LONG_ID ? 12 : (int)strlen(id);
    buf_add_text(out, resource->kind);
    if (resource->name && *id && !text_equal(id, resource->name))
        buf_format(out, " %s (%.*s)", resource->name, shown, id);
    else if (resource->name || *id)
        buf_format(out, " %s", resource->name ? resource->name : id);
    buf_format(out, " is %s", resource_state_name(resource->state));
    if (resource->detail)
        buf_format(out, ": %s", resource->detail);
}

void summary_of_leaks(const struct outcome *outcome, struct buf *out)
{
    AUTO_TEXTS kinds = {0};
    for (size_t i = 0; i < outcome->resources.count; i++)
        if (!texts_contain(&kinds, outcome->resources.items[i]->kind))
            texts_add(&kinds, outcome->resources.items[i]->kind);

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

static void name_process(const struct resource *resource, struct secrets *secrets, struct buf *out)
{
    const struct evidence *evidence = resource->evidence;
    AUTO_BUF line = {0};
    AUTO_TEXTS argv = {0};
    mask_command_line(secrets, &evidence->argv, &argv);
    for (size_t i = 0; i < argv.count; i++)
        buf_format(&line, "%s%s", i ? " " : "", argv.items[i]);
    /* The kernel cuts a name short, perhaps inside a secret. */
    AUTO_FREE char *name = masked_copy(secrets, resource->name);
    size_t shown = strcspn(buf_text(&line), "\n");
    if (shown > LONGEST_COMMAND)
        for (shown = LONGEST_COMMAND; shown > 0 && (buf_text(&line)[shown] & 0xC0) == 0x80;)
            shown--;
    buf_format(out, "%s%.*s%s (pid %s", line.length ? "" : name, (int)shown, buf_text(&line),
               shown < line.length ? "..." : "", resource->id);
    for (size_t i = 0; i < evidence->ports.count && i < LEAKS_NAMED; i++)
        buf_format(out, "%s%s", i ? " " : ", port ", evidence->ports.items[i]);
    buf_add_byte(out, ')');
}

void summary_of_first_leaks(const struct outcome *outcome, struct secrets *secrets, struct buf *out)
{
    size_t named = 0;
    for (size_t i = 0; i < outcome->resources.count && named < LEAKS_NAMED; i++) {
        const struct resource *resource = outcome->resources.items[i];
        if (resource->state != RESOURCE_REMOVED || resource->routine || !resource->name)
            continue;
        buf_add_text(out, named++ ? ", " : ": ");
        if (resource->evidence)
            name_process(resource, secrets, out);
        else if (resource->image && resource->status)
            buf_format(out, "%s (%s, %s)", resource->name, resource->image, resource->status);
        else
            buf_add_text(out, resource->name);
    }
    if (named > 0 && outcome_leaks(outcome, NULL) > named)
        buf_add_text(out, ", ...");
}

void summary_of_leftovers(const struct outcome *outcome, struct buf *out)
{
    size_t left = 0;
    for (size_t i = 0; i < outcome->resources.count; i++) {
        const struct resource *resource = outcome->resources.items[i];
        if (!resource_is_left(resource) || ++left > LEFTOVERS_SHOWN)
            continue;
        buf_add_text(out, "\n  ");
        summary_of_resource(resource, out);
        if (resource->remedy)
            buf_format(out, "\n    remedy: %s", resource->remedy);
    }
    if (left > LEFTOVERS_SHOWN)
        buf_format(out, "\n  and %zu more", left - LEFTOVERS_SHOWN);
}
