/* What the file says of a trial before its parameters are filled in. It stands for one trial with
 * each combination of their values. */
#pragma once

#include "helper/base/buf.h"
#include "supervisor/batch/params.h"

/* Start from {0}. */
struct template
{
    char *script;        /* from a text file; else NULL */
    struct json *object; /* from a JSON file; else NULL */
    struct params params;
};

#define AUTO_TEMPLATE __attribute__((cleanup(template_free))) struct template

/* `given` has the command line's parameters. */
int template_parse(struct template *template, const struct buf *text, bool is_json,
                   const struct texts *given, struct error *error);
void template_free(struct template *template);
