/* A stack's file, read and checked. docs/stacks.md describes it. */
#pragma once

#include "helper/base/json.h"
#include "supervisor/options/options.h"

#define STACK_MAX_SERVICES 64

struct yaml;

struct stack_service {
    const char *name; /* letters, digits, - and _; no two are the same as part of a variable */
    size_t line;
    struct numbers after; /* the indexes of the services that it names there, all below its own */
    const struct yaml *definition;
};

/* Start from {0}. The services are in an order in which they could start one by one. */
struct stack_file {
    char *path;   /* as it was given */
    char *folder; /* absolute */
    struct stack_service *services;
    size_t count;
    bool has_limits; /* a service has one that takes a cgroup controller */
    struct yaml *document;
};

#define AUTO_STACK_FILE __attribute__((cleanup(stack_file_free))) struct stack_file

void stack_file_free(struct stack_file *file);

/* Reports the first mistake as "PATH:LINE: ...". It starts nothing. */
int stack_file_read(struct stack_file *file, const char *path, struct error *error);

/* The part of that which finds the services and their order. It does not check their options. */
int stack_file_parse(struct stack_file *file, const char *path, const struct buf *text,
                     struct error *error);

/* The index of the service with that name, or -1. */
int stack_find(const struct stack_file *file, const char *name);

/* The service's name that `name` is, or may be a slip for; or NULL. */
const char *stack_nearest_name(const struct stack_file *file, const char *name);

/* Says that no service has the name which is on that line. */
int stack_refuse_name(const struct stack_file *file, size_t line, const char *name,
                      struct error *error);

/* Whether `service` is after `other`, directly or through others. Both are indexes. */
bool stack_is_after(const struct stack_file *file, size_t service, size_t other);

/* Adds a service's command and options to `options`, which the caller has initialised for
 * COMMAND_HELPER, and completes afterwards. Paths are made absolute, and `directory` is always set.
 *
 * `handshakes` is an object with the handshake of each service that is up, by name, from which
 * {db.port} is filled in. If it is NULL, a value with such a reference gets a stand-in or is left
 * out, which is enough to learn the service's secrets and its grace before anything starts. */
int stack_service_options(const struct stack_file *file, size_t service,
                          const struct json *handshakes, struct options *options,
                          struct error *error);
