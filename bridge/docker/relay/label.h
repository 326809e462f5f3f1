/* The labels that lead to the run's things. Anyone can copy them, so they prove nothing alone. */
#pragma once

#include "helper/base/buf.h"
#include "helper/base/json.h"

#define RUN_LABEL "custody.run"

/* Tells, of a create whose reply was lost, whether it came about. */
#define REQUEST_LABEL "custody.request"

/* With the request after it: what is left of an inner relay's label once an outer one has passed.
 */
#define INNER_LABEL_PREFIX "custody.inner."

/* Whether an object from the engine has the label of this request. */
bool label_names_request(const struct json *object, const char *request);

/* A member as an engine finds it: the last of that name, in any case. */
const struct json *label_member(const struct json *object, const char *name);

/* Adds `source`, which `object` was parsed from, with the two labels among its Labels. All else
 * stays as it was written. Refuses Labels that are not an object. */
int label_body(const char *source, const struct json *object, const char *run, const char *request,
               struct buf *out, struct error *error);

/* A value for REQUEST_LABEL that no other request has, to be freed. */
char *label_new_request(const char *run);
