#include "bridge/docker/relay/route.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "helper/base/texts.h"

static void split_path(const char *target, struct texts *segments)
{
    size_t length = strcspn(target, "?");
    const char *host = memmem(target, length, "://", 3);
    size_t at =
        host && target[0] != '/' ? (size_t)(host + 3 - target) + strcspn(host + 3, "/?") : 0;
    AUTO_BUF path = {0};
    for (; at < length; at++) {
        bool is_escape = target[at] == '%' && isxdigit((unsigned char)target[at + 1]) &&
                         isxdigit((unsigned char)target[at + 2]);
        if (is_escape) {
            buf_add_byte(&path,
                         (char)strtol((char[]){target[at + 1], target[at + 2], 0}, NULL, 16));
            at += 2;
        } else {
            buf_add_byte(&path, target[at]);
        }
    }
    texts_split(segments, buf_text(&path), "/");
}

/* The first value of a parameter, to be freed; empty if there is none. */
static char *parameter(const char *target, const char *prefix)
{
    AUTO_TEXTS pairs = {0};
    texts_split(&pairs, target + strcspn(target, "?"), "?&");
    for (size_t i = 0; i < pairs.count; i++)
        if (text_after(pairs.items[i], prefix))
            return text_copy(text_after(pairs.items[i], prefix));
    return text_copy("");
}

static void find_build(struct route *route, const char *target)
{
    AUTO_FREE char *builder = parameter(target, "version=");
    AUTO_FREE char *quiet = parameter(target, "q=");
    route->type = text_equal(builder, "2") ? ROUTE_BUILDKIT : ROUTE_BUILD;
    route->is_quiet = *quiet && !text_equal(quiet, "0") && strcasecmp(quiet, "false") != 0;
}

static enum docker_type type_of_collection(const char *collection)
{
    AUTO_FREE char *singular = text_copy_bytes(collection, strlen(collection) - 1);
    return docker_type_named(singular);
}

void route_find(struct route *route, const char *method, const char *target)
{
    route_free(route);
    AUTO_TEXTS segments = {0};
    if (text_equal(method, "POST"))
        split_path(target, &segments);
    if (segments.count == 0)
        return;
    bool versioned = segments.items[0][0] == 'v' && isdigit((unsigned char)segments.items[0][1]);
    char **path = segments.items + versioned;
    size_t count = segments.count - versioned;

    if (count == 1 && text_equal(path[0], "build")) {
        find_build(route, target);
    } else if (count == 1 && text_equal(path[0], "grpc")) {
        route->type = ROUTE_BUILDKIT;
        route->is_grpc = true;
    } else if (count == 1 && text_equal(path[0], "commit")) {
        route->type = ROUTE_COMMIT;
    } else if (count == 2 && text_equal(path[1], "create")) {
        route->creates = type_of_collection(path[0]);
        route->type = route->creates == DOCKER_TYPES ? ROUTE_OTHER : ROUTE_CREATE;
    } else if (count == 3 && text_equal(path[0], "exec") && text_equal(path[2], "start")) {
        route->type = ROUTE_EXEC_START;
        route->exec = text_copy(path[1]);
    } else if (count == 3 && text_equal(path[0], "libpod") &&
               (text_equal(path[2], "create") || text_equal(path[1], "play") ||
                text_equal(path[2], "play"))) {
        route->type = ROUTE_FOREIGN_CREATE;
    }
}

void route_free(struct route *route)
{
    free(route->exec);
    *route = (struct route){0};
}

char *route_add_parameter(const char *target, const char *parameter)
{
    int length = (int)strcspn(target, "?");
    const char *query = target + length + (target[length] == '?');
    return text_format("%.*s?%s%s%s", length, target, parameter, *query ? "&" : "", query);
}
