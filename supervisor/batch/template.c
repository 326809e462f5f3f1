#include "supervisor/batch/template.h"

#include <errno.h>

int template_parse(struct template *template, const struct buf *text, bool is_json,
                   const struct texts *given, struct error *error)
{
    if (!is_json)
        template->script = text_copy(buf_text(text));
    else if (json_parse(buf_text(text), text->length, &template->object, error) < 0)
        return error_set(error, EINVAL, "it is not one JSON object: %s", error->text);
    else if (!json_is(template->object, JSON_OBJECT))
        return error_set(error, EINVAL, "it is not one JSON object");
    return params_read(&template->params, given, template->object, error);
}

void template_free(struct template *template)
{
    free(template->script);
    json_free(template->object);
    params_free(&template->params);
    *template = (struct template){0};
}
