#include "bridge/kubernetes/kubeconfig.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "helper/base/base64.h"
#include "helper/base/file.h"

#define PEM_LIMIT (1 << 20)

/* A value of another shape must not pass for one that was left out. */
static int check_shapes(const char *path, const struct yaml *map, struct error *error)
{
    static const char *const nested[] = {"exec", "auth-provider", "extensions", "as-groups",
                                         "as-user-extra"};
    for (const struct yaml *member = map->first; member; member = member->next) {
        bool is_nested = false;
        for (size_t i = 0; i < COUNT_OF(nested); i++)
            is_nested = is_nested || text_equal(member->key, nested[i]);
        if (!yaml_is_null(member) && is_nested == (member->type == YAML_SCALAR))
            return yaml_refuse(error, path, member->line, "%s %s be a single value", member->key,
                               is_nested ? "cannot" : "must");
    }
    return 0;
}

static int read_file(struct kubeconfig *config, const char *path, struct error *error)
{
    AUTO_BUF text = {0};
    int result = file_read(AT_FDCWD, path, YAML_MAX_BYTES, &text);
    if (result == -ENOENT)
        return 0;
    if (result < 0)
        return error_set(error, EINVAL, "cannot read the kubeconfig %s: %s", path,
                         strerror(-result));
    if (config->paths.count == KUBECONFIG_MAX_FILES)
        return error_set(error, E2BIG, "KUBECONFIG names more than %d files", KUBECONFIG_MAX_FILES);
    struct yaml **document = &config->documents[config->paths.count];
    texts_add(&config->paths, path);
    result = yaml_parse(path, buf_text(&text), text.length, document, error);
    if (result == 0 && !yaml_is_null(*document) && (*document)->type != YAML_MAP)
        return yaml_refuse(error, path, (*document)->line, "this is not a kubeconfig");
    return result == -ENODATA ? 0 : result;
}

int kubeconfig_read(struct kubeconfig *config, const char *files, struct error *error)
{
    AUTO_TEXTS named = {0};
    const char *variable = getenv("KUBECONFIG");
    const char *home = getenv("HOME");
    if (files || (variable && *variable))
        texts_split(&named, files ? files : variable, ":");
    else if (home && *home)
        texts_adopt(&named, TEXT_JOIN(home, "/.kube/config"));
    int result = 0;
    for (size_t i = 0; i < named.count && result == 0; i++) {
        AUTO_FREE char *path = path_absolute(named.items[i]);
        if (!texts_contain(&config->paths, path))
            result = read_file(config, path, error);
    }
    return result;
}

void kubeconfig_free(struct kubeconfig *config)
{
    for (size_t i = 0; i < config->paths.count; i++)
        yaml_free(config->documents[i]);
    texts_free(&config->paths);
}

const char *kubeconfig_text(const struct yaml *map, const char *key)
{
    const struct yaml *value = yaml_get(map, key);
    return !yaml_is_null(value) && value->text && *value->text ? value->text : NULL;
}

const char *kubeconfig_current_context(const struct kubeconfig *config)
{
    const char *name = NULL;
    for (size_t i = 0; i < config->paths.count && !name; i++)
        name = kubeconfig_text(config->documents[i], "current-context");
    return name;
}

int kubeconfig_find(const struct kubeconfig *config, const char *kind, const char *name,
                    struct kubeconfig_entry *entry, struct error *error)
{
    AUTO_FREE char *plural = TEXT_JOIN(kind, "s");
    const struct yaml *found = NULL;
    for (size_t i = 0; i < config->paths.count && !found; i++) {
        const struct yaml *list = yaml_get(config->documents[i], plural);
        entry->path = config->paths.items[i];
        for (const struct yaml *item = list ? list->first : NULL; item; item = item->next) {
            if (!text_equal(kubeconfig_text(item, "name"), name))
                continue;
            if (found)
                return yaml_refuse(error, entry->path, item->line, "the %s %s is defined twice",
                                   kind, name);
            found = item;
        }
    }
    if (!found)
        return error_set(error, EINVAL,
                         "the kubeconfig has no %s named %s (see `kubectl config get-%s`, and "
                         "check KUBECONFIG)",
                         kind, name, plural);
    entry->map = yaml_get(found, kind);
    if (yaml_is_null(entry->map))
        return 0;
    if (entry->map->type != YAML_MAP)
        return yaml_refuse(error, entry->path, entry->map->line, "%s must be a map", kind);
    return check_shapes(entry->path, entry->map, error);
}

char *kubeconfig_path(const struct kubeconfig_entry *entry, const char *key)
{
    const char *path = kubeconfig_text(entry->map, key);
    if (!path || *path == '/')
        return text_copy(path);
    AUTO_FREE char *folder = path_parent(entry->path);
    return TEXT_JOIN(folder, "/", path);
}

static bool decode_lines(struct buf *out, const char *text)
{
    AUTO_BUF joined = {0};
    for (; *text; text++)
        if (!strchr(" \r\n", *text))
            buf_add_byte(&joined, *text);
    return base64_decode(out, buf_text(&joined), joined.length);
}

/* No message has the path, which may be a key that was pasted in the wrong place. */
int kubeconfig_pem(const struct kubeconfig_entry *entry, const char *key, char **pem,
                   struct error *error)
{
    AUTO_FREE char *data_key = TEXT_JOIN(key, "-data");
    AUTO_FREE char *path = kubeconfig_path(entry, key);
    const char *data = kubeconfig_text(entry->map, data_key);
    if (!data && !path)
        return 0;
    AUTO_BUF text = {0};
    size_t line = yaml_get(entry->map, data ? data_key : key)->line;
    if (data && !decode_lines(&text, data))
        return yaml_refuse(error, entry->path, line, "%s is not base64", data_key);
    int result = data ? 0 : file_read(AT_FDCWD, path, PEM_LIMIT, &text);
    if (result < 0)
        return yaml_refuse(error, entry->path, line, "cannot read the file that %s names: %s", key,
                           strerror(-result));
    if (!strstr(buf_text(&text), "-----BEGIN "))
        return yaml_refuse(error, entry->path, line, "%s is not in PEM format",
                           data ? data_key : key);
    text_replace(pem, buf_take(&text));
    return 0;
}
