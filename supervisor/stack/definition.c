/* One service of the file as the options of a helper. */
#include <errno.h>
#include <string.h>

#include "helper/base/yaml.h"
#include "supervisor/options/lookup.h"
#include "supervisor/stack/references.h"

#define REFUSE(draft, line, ...) yaml_refuse((draft)->error, (draft)->file->path, line, __VA_ARGS__)

/* Returns the number of references. */
static int fill_value(const struct service_draft *draft, const char *key, const struct yaml *value,
                      bool is_shell, struct buf *out)
{
    if (value->text)
        return references_fill(draft, value->text, value->line, is_shell, out);
    /* To YAML, {PORT} without quotes is a map. */
    const struct yaml *only = value->type == YAML_MAP ? value->first : NULL;
    if (!only || only->next || !only->is_plain || *only->text || !value->has_braces)
        return REFUSE(draft, value->line,
                      "'%s' needs text here, not a list or a map (put quotes round it)", key);
    AUTO_FREE char *text = text_format("{%s}", only->key);
    return references_fill(draft, text, value->line, is_shell, out);
}

static int read_command(const struct service_draft *draft, const struct yaml *command)
{
    struct texts *words = &draft->options->arguments;
    bool is_shell = command->type != YAML_LIST;
    if (!yaml_first_value(command) ||
        (command->text && !command->text[strspn(command->text, " \t\n")]))
        return REFUSE(draft, command->key_line, "'command' is empty");
    if (is_shell)
        texts_split(words, "/bin/sh -c", " ");
    for (const struct yaml *word = yaml_first_value(command); word;
         word = yaml_next_value(command, word)) {
        AUTO_BUF text = {0};
        if (fill_value(draft, "command", word, is_shell, &text) < 0)
            return -EINVAL;
        texts_add(words, buf_text(&text));
    }
    return 0;
}

static int apply(const struct service_draft *draft, const struct option *option, const char *text,
                 size_t line)
{
    struct error cause;
    if (option_apply(draft->options, option, text, &cause) < 0)
        return REFUSE(draft, line, "%s", cause.text);
    return 0;
}

static bool is_check(const struct option *option, const char *text, const char *kind)
{
    return text_equal(option->name, "ready") && text && text_after(text, kind);
}

static bool takes_path(const struct option *option)
{
    return text_equal(option->value, "FILE") || text_equal(option->value, "DIR");
}

/* To be freed. */
static char *with_absolute_path(const struct service_draft *draft, const struct option *option,
                                const char *text)
{
    const char *kind = is_check(option, text, "socket=") ? "socket=" : "";
    const char *path = text + strlen(kind);
    if (!*path || *path == '/' || (*kind ? *path == '@' : !takes_path(option)))
        return text_copy(text);
    return text_format("%s%s/%s", kind, draft->file->folder, path);
}

static int apply_value(const struct service_draft *draft, const struct option *option,
                       const struct yaml *value)
{
    bool takes_shell = text_equal(option->value, "SHELL");
    bool is_on = false;
    bool is_boolean = yaml_boolean(value, &is_on);
    if (is_boolean && !option_needs_value(option))
        return is_on ? apply(draft, option, "", value->line) : 0;
    if (!option->value)
        return REFUSE(draft, value->line, "'%s' needs true or false", option->name);
    if (is_boolean && takes_path(option))
        return REFUSE(draft, value->line, "'%s' needs a path, not %s", option->name, value->text);

    AUTO_BUF text = {0};
    int references = fill_value(draft, option->name, value,
                                takes_shell || is_check(option, value->text, "cmd="), &text);
    if (references < 0)
        return references;
    /* Such a value can be checked only once it is filled in. */
    if (references > 0 && !draft->handshakes && !takes_shell && !text_equal(option->name, "env"))
        return text_equal(option->name, "ready") ? apply(draft, option, "cmd=true", value->line)
                                                 : 0;
    AUTO_FREE char *complete = with_absolute_path(draft, option, buf_text(&text));
    return apply(draft, option, complete, value->line);
}

static int apply_variables(const struct service_draft *draft, const struct option *option,
                           const struct yaml *variables)
{
    for (const struct yaml *variable = variables->first; variable; variable = variable->next) {
        AUTO_BUF setting = {0};
        if (!*variable->key || strchr(variable->key, '='))
            return REFUSE(draft, variable->key_line, "'env' needs NAME: VALUE here");
        buf_add_text(&setting, variable->key);
        if (!yaml_is_null(variable)) {
            buf_add_byte(&setting, '=');
            if (fill_value(draft, variable->key, variable, false, &setting) < 0)
                return -EINVAL;
        }
        if (apply(draft, option, setting.data, variable->key_line) < 0)
            return -EINVAL;
    }
    return 0;
}

static int refuse_key(const struct service_draft *draft, const struct yaml *member,
                      const char *name)
{
    static const char *const own_keys[] = {"command", "after", NULL};
    /* What Compose and process-compose call them. */
    static const char *const others[][2] = {
        {"depends-on", "after"},  {"environment", "env"},       {"working-dir", "cwd"},
        {"healthcheck", "ready"}, {"readiness-probe", "ready"}, {"cmd", "command"},
    };
    const char *nearest =
        parse_nearest_option(COMMAND_HELPER, name, parse_nearest_word(name, own_keys));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (text_equal(name, others[i][0]))
            nearest = others[i][1];
    if (nearest)
        return REFUSE(draft, member->key_line, "unknown key '%s' (did you mean '%s'?)", member->key,
                      nearest);
    return REFUSE(draft, member->key_line,
                  "unknown key '%s' (a service has 'command', 'after' and the options in custody "
                  "helper --help)",
                  member->key);
}

static bool takes_several(const struct option *option)
{
    return option->type == OPTION_TEXTS || option->type == OPTION_FDS ||
           option->type == OPTION_EXIT_CODES || option->type == OPTION_SIGNALS;
}

static int apply_member(const struct service_draft *draft, const struct yaml *member)
{
    AUTO_FREE char *name = option_name_of_key(member->key, strlen(member->key));
    if (text_equal(name, "after"))
        return 0;
    if (text_equal(name, "command"))
        return read_command(draft, member);
    if (text_equal(name, "exec"))
        return REFUSE(draft, member->key_line,
                      "'exec' would end the service (give --exec to custody stack)");
    const struct option *option = option_find(COMMAND_HELPER, name);
    if (!option)
        return refuse_key(draft, member, name);
    if (text_equal(name, "env") && member->type == YAML_MAP)
        return apply_variables(draft, option, member);
    if (member->type == YAML_LIST && !takes_several(option))
        return REFUSE(draft, member->key_line, "'%s' needs one value, not a list", name);
    for (const struct yaml *value = yaml_first_value(member); value;
         value = yaml_next_value(member, value))
        if (apply_value(draft, option, value) < 0)
            return -EINVAL;
    return 0;
}

int stack_service_options(const struct stack_file *file, size_t service,
                          const struct json *handshakes, struct options *options,
                          struct error *error)
{
    const struct service_draft draft = {file, service, handshakes, options, error};
    const struct yaml *definition = file->services[service].definition;
    text_replace(&options->directory, text_copy(file->folder));
    for (const struct yaml *member = definition->first; member; member = member->next)
        if (apply_member(&draft, member) < 0)
            return -EINVAL;
    if (!yaml_get(definition, "command"))
        return REFUSE(&draft, definition->key_line, "the service '%s' has no 'command'",
                      definition->key);
    return 0;
}
