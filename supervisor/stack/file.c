#include "supervisor/stack/file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "helper/base/file.h"
#include "helper/base/yaml.h"
#include "supervisor/options/lookup.h"
#include "supervisor/run/metering.h"
#include "supervisor/run/run.h"
#include "supervisor/stack/references.h"

#define LONGEST_NAME 64

/* The services that are waiting to be placed, each for the next. */
struct chain {
    const struct yaml *service;
    const struct chain *waiting;
};

void stack_file_free(struct stack_file *file)
{
    for (size_t i = 0; i < file->count; i++)
        numbers_free(&file->services[i].after);
    free(file->services);
    free(file->path);
    free(file->folder);
    yaml_free(file->document);
    *file = (struct stack_file){0};
}

int stack_find(const struct stack_file *file, const char *name)
{
    for (size_t i = 0; i < file->count; i++)
        if (text_equal(file->services[i].name, name))
            return (int)i;
    return -1;
}

bool stack_is_after(const struct stack_file *file, size_t service, size_t other)
{
    bool is_reached[STACK_MAX_SERVICES] = {0};
    for (size_t i = service; i > other; i--) {
        const struct numbers *after = &file->services[i].after;
        for (size_t j = 0; (i == service || is_reached[i]) && j < after->count; j++)
            is_reached[after->items[j]] = true;
    }
    return is_reached[other];
}

const char *stack_nearest_name(const struct stack_file *file, const char *name)
{
    const char *names[STACK_MAX_SERVICES + 1] = {0};
    size_t count = 0;
    const struct yaml *services = yaml_get(file->document, "services");
    for (const struct yaml *service = services->first; service; service = service->next)
        names[count++] = service->key;
    return parse_nearest_word(name, names);
}

int stack_refuse_name(const struct stack_file *file, size_t line, const char *name,
                      struct error *error)
{
    const char *nearest = stack_nearest_name(file, name);
    if (nearest)
        return yaml_refuse(error, file->path, line, "unknown service '%s' (did you mean '%s'?)",
                           name, nearest);
    return yaml_refuse(error, file->path, line, "unknown service '%s'", name);
}

static int variable_byte(char byte)
{
    return byte == '-' ? '_' : toupper((unsigned char)byte);
}

static bool give_same_variables(const char *a, const char *b)
{
    for (; *a && variable_byte(*a) == variable_byte(*b); a++)
        b++;
    return !*a && !*b;
}

static int check_names(const struct stack_file *file, const struct yaml *services,
                       struct error *error)
{
    size_t count = 0;
    for (const struct yaml *service = services->first; service; service = service->next) {
        const char *name = service->key;
        size_t line = service->key_line;
        if (++count > STACK_MAX_SERVICES)
            return yaml_refuse(error, file->path, line, "a stack can have at most %d services",
                               STACK_MAX_SERVICES);
        if (!*name || name[strspn(name, STACK_NAME_BYTES)] || strlen(name) > LONGEST_NAME)
            return yaml_refuse(error, file->path, line,
                               "a service's name needs 1 to %d letters, digits, - or _, not '%s'",
                               LONGEST_NAME, name);
        for (const struct yaml *other = services->first; other != service; other = other->next)
            if (give_same_variables(other->key, name))
                return yaml_refuse(error, file->path, line,
                                   "'%s' and '%s' would set the same variables (rename one)",
                                   other->key, name);
        if (service->type != YAML_MAP)
            return yaml_refuse(error, file->path, line,
                               "the service '%s' needs 'command:', indented below its name", name);
    }
    return 0;
}

static bool describe_cycle(const struct chain *chain, const struct yaml *start, struct buf *out)
{
    if (!chain || (chain->service != start && !describe_cycle(chain->waiting, start, out)))
        return false;
    buf_format(out, "%s after ", chain->service->key);
    return true;
}

static int place(struct stack_file *file, const struct chain *chain, struct error *error);

/* Returns the index of the service that `name` names. */
static int place_named(struct stack_file *file, const struct chain *chain, const struct yaml *name,
                       struct error *error)
{
    if (!name->text)
        return yaml_refuse(error, file->path, name->line,
                           "'after' needs a list of names, such as [db, cache]");
    const struct yaml *service = yaml_get(yaml_get(file->document, "services"), name->text);
    if (!service)
        return stack_refuse_name(file, name->line, name->text, error);
    AUTO_BUF cycle = {0};
    if (describe_cycle(chain, service, &cycle))
        return yaml_refuse(error, file->path, name->line,
                           "'after' makes a cycle, so none of these can start: %s%s", cycle.data,
                           service->key);
    return place(file, &(struct chain){service, chain}, error);
}

/* Adds a service behind those that it is after, unless it is there. Returns its index. */
static int place(struct stack_file *file, const struct chain *chain, struct error *error)
{
    const struct yaml *service = chain->service;
    int index = stack_find(file, service->key);
    if (index >= 0)
        return index;
    AUTO_NUMBERS after = {0};
    const struct yaml *names = yaml_get(service, "after");
    for (const struct yaml *name = yaml_first_value(names); name;
         name = yaml_next_value(names, name)) {
        index = place_named(file, chain, name, error);
        if (index < 0)
            return index;
        if (!numbers_contain(&after, index))
            numbers_add(&after, index);
    }
    file->services = memory_grow(file->services, file->count, sizeof *file->services);
    file->services[file->count] =
        (struct stack_service){service->key, service->key_line, after, service};
    after = (struct numbers){0};
    return (int)file->count++;
}

static int check_top_level(const struct stack_file *file, struct error *error)
{
    const struct yaml *top = file->document;
    for (const struct yaml *member = top->first; member && member->key; member = member->next)
        if (!text_equal(member->key, "services") && !text_after(member->key, "x-"))
            return yaml_refuse(error, file->path, member->key_line,
                               "unknown key '%s' (the file has only 'services:', with each "
                               "service indented below it)",
                               member->key);
    const struct yaml *services = yaml_get(top, "services");
    if (!services || services->type != YAML_MAP || !services->first)
        return yaml_refuse(error, file->path, services ? services->key_line : top->line,
                           "the file needs 'services:', which maps each name to a service");
    return check_names(file, services, error);
}

int stack_file_parse(struct stack_file *file, const char *path, const struct buf *text,
                     struct error *error)
{
    struct stat status;
    /* A pipe has no folder of its own. */
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   !text_after(path, "/dev/fd/") && !text_equal(path, "/dev/stdin");
    AUTO_FREE char *absolute = path_absolute(is_file ? path : "file");
    file->path = text_copy(path);
    file->folder = path_parent(absolute);
    int result = yaml_parse(path, buf_text(text), text->length, &file->document, error);
    if (result < 0 || (result = check_top_level(file, error)) < 0)
        return result;
    const struct yaml *services = yaml_get(file->document, "services");
    for (const struct yaml *service = services->first; service; service = service->next)
        if (place(file, &(struct chain){service, NULL}, error) < 0)
            return -EINVAL;
    return 0;
}

/* A refusal of an option begins with its name. */
static size_t line_of_refusal(const struct stack_service *service, const char *message)
{
    const char *rest = text_after(message, "--");
    AUTO_FREE char *name = rest ? text_copy_bytes(rest, strspn(rest, STACK_NAME_BYTES)) : NULL;
    for (const struct yaml *member = service->definition->first; name && member;
         member = member->next)
        if (give_same_variables(member->key, name))
            return member->key_line;
    return service->line;
}

static int check_service(struct stack_file *file, size_t index, struct error *error)
{
    const struct stack_service *service = &file->services[index];
    AUTO_OPTIONS options = {0};
    struct error cause;
    options_init(&options, COMMAND_HELPER);
    if (stack_service_options(file, index, NULL, &options, error) < 0)
        return -EINVAL;
    if (run_complete_options(&options, &cause) < 0)
        return yaml_refuse(error, file->path, line_of_refusal(service, cause.text), "%s",
                           cause.text);
    if (metering_make_room_inside(&options))
        file->has_limits = true;
    return 0;
}

int stack_file_read(struct stack_file *file, const char *path, struct error *error)
{
    AUTO_BUF text = {0};
    int result = file_read(AT_FDCWD, path, YAML_MAX_BYTES, &text);
    if (result == -EFBIG)
        return error_set(error, EFBIG, "%s is too long: a stack's file can have at most %d bytes",
                         path, YAML_MAX_BYTES);
    if (result < 0)
        return error_set(error, -result, "cannot read the stack's file %s: %s", path,
                         strerror(-result));
    result = stack_file_parse(file, path, &text, error);
    for (size_t i = 0; i < file->count && result == 0; i++)
        result = check_service(file, i, error);
    return result;
}
