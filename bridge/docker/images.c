#include "bridge/docker/images.h"

#include "helper/base/quote.h"
#include "helper/base/texts.h"

#define LIST_LIMIT (32 << 20)

struct docker_call *docker_ask_images(struct docker_calls *calls, const char *key)
{
    AUTO_FREE char *filters = text_format("{\"label\":[\"%s\"]}", key);
    struct buf path = {0};
    buf_add_text(&path, "/images/json?all=1&filters=");
    quote_url(&path, filters);
    struct docker_call *call = docker_calls_add(calls, "GET", buf_take(&path));
    call->reply_limit = LIST_LIMIT;
    return call;
}

int docker_images_listed(const struct docker_engine *engine, const struct docker_call *call,
                         const struct json **first, struct error *error)
{
    bool valid = call->status == 200 && json_is(call->json, JSON_ARRAY);
    for (const struct json *image = json_first(call->json); image && valid; image = image->next)
        valid = docker_image_id(image) && docker_name_is_possible(docker_image_id(image));
    if (!valid)
        return docker_call_failed(engine, call, error);
    *first = json_first(call->json);
    return 0;
}

struct docker_call *docker_ask_remove_image(struct docker_calls *calls, const char *id)
{
    struct buf path = {0};
    buf_add_text(&path, "/images/");
    quote_url(&path, id);
    buf_add_text(&path, "?force=1");
    return docker_calls_add(calls, "DELETE", buf_take(&path));
}

const char *docker_image_id(const struct json *image)
{
    const char *id = json_text(json_get(image, "Id"));
    const char *digits = id ? text_after(id, "sha256:") : NULL;
    return digits ? digits : id;
}

const char *docker_image_name(const struct json *image)
{
    const char *tag = json_text(json_first(json_get(image, "RepoTags")));
    return text_equal(tag, "<none>:<none>") ? NULL : tag;
}
