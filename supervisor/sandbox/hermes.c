#include "supervisor/sandbox/hermes.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "bridge/sandbox/daytona/create.h"
#include "bridge/sandbox/modal/modal.h"
#include "supervisor/sandbox/settings.h"

#define PREFIX "TERMINAL_"
#define IMAGE "nikolaik/python-nodejs:python3.11-nodejs20"

enum form {
    AS_TEXT,
    AS_MEGABYTES,
    IF_TRUE,  /* the option is given `value` */
    IF_FALSE, /* likewise */
    AS_LIST,  /* a JSON array of strings */
    AS_MAP,   /* a JSON object, each member as KEY=VALUE */
};

enum when {
    ALWAYS,
    WITH_COMMAND,
    WITH_HOLD,
};

static const struct setting {
    const char *variable;
    const char *backend; /* the only one that it is about, or NULL */
    const char *option;  /* NULL if there is nothing like it */
    enum form form;
    const char *value; /* or, for text, Hermes' default */
    enum when when;
} settings[] = {
    {"TIMEOUT", NULL, "timeout", AS_TEXT, "180", WITH_COMMAND},
    {"TIMEOUT", NULL, "exec-timeout", AS_TEXT, "180", WITH_HOLD},
    {"LIFETIME_SECONDS", NULL, "idle", AS_TEXT, "300", WITH_HOLD},
    {"CONTAINER_CPU", NULL, "cpus", AS_TEXT, "1", ALWAYS},
    {"CONTAINER_MEMORY", NULL, "memory", AS_MEGABYTES, "5120", ALWAYS},
    {"CONTAINER_DISK", NULL, "disk", AS_MEGABYTES, NULL, ALWAYS},
    {"CONTAINER_PERSISTENT", NULL, "persist", IF_TRUE, HERMES, ALWAYS},
    {"DOCKER_IMAGE", "docker", "image", AS_TEXT, IMAGE, ALWAYS},
    {"DOCKER_VOLUMES", "docker", "volume", AS_LIST, NULL, ALWAYS},
    {"DOCKER_FORWARD_ENV", "docker", "env", AS_LIST, NULL, ALWAYS},
    {"DOCKER_ENV", "docker", "env", AS_MAP, NULL, ALWAYS},
    {"DOCKER_EXTRA_ARGS", "docker", NULL, AS_LIST, NULL, ALWAYS},
    {"DOCKER_NETWORK", "docker", "network", IF_FALSE, "none", ALWAYS},
    {"DOCKER_SHARED_CONTAINER_KEY", "docker", "reuse", AS_TEXT, NULL, ALWAYS},
    {"DOCKER_PERSIST_ACROSS_PROCESSES", "docker", "reuse", IF_TRUE, HERMES, ALWAYS},
    {"DOCKER_MOUNT_CWD_TO_WORKSPACE", "docker", "mount-cwd", IF_TRUE, "", ALWAYS},
    {"DOCKER_RUN_AS_HOST_USER", "docker", "host-user", IF_TRUE, "", ALWAYS},
    {"DOCKER_SHM_SIZE", "docker", "shm-size", AS_TEXT, "1g", ALWAYS},
    {"SINGULARITY_IMAGE", "apptainer", "image", AS_TEXT, "docker://" IMAGE, ALWAYS},
    {"MODAL_IMAGE", "modal", "image", AS_TEXT, IMAGE, ALWAYS},
    {"DAYTONA_IMAGE", "daytona", "image", AS_TEXT, IMAGE, ALWAYS},
    {"VERCEL_RUNTIME", "vercel", "runtime", AS_TEXT, NULL, ALWAYS},
    {"SSH_HOST", "ssh", "host", AS_TEXT, NULL, ALWAYS},
    {"SSH_USER", "ssh", "user", AS_TEXT, NULL, ALWAYS},
    {"SSH_KEY", "ssh", "key", AS_TEXT, NULL, ALWAYS},
    {"SSH_PORT", "ssh", "port", AS_TEXT, NULL, ALWAYS},
};

static const char *variable(const char *name)
{
    AUTO_FREE char *whole = text_format(PREFIX "%s", name);
    const char *value = getenv(whole);
    return value && *value ? value : NULL;
}

const char *hermes_backend_name(void)
{
    const char *name = variable("ENV");
    return name ? name : "local";
}

/* Hermes takes a mode that it does not know for `auto`. */
void hermes_choose_mode(struct options *options)
{
    const char *mode = variable("MODAL_MODE");
    if (!mode || !text_equal(options->backend_name, "modal") ||
        texts_contain(&options->given, "mode"))
        return;
    for (int i = 0; modal_mode_names[i]; i++)
        if (strcasecmp(mode, modal_mode_names[i]) == 0)
            options->sandbox.mode = i;
}

static int read_json(const char *text, enum form form, struct texts *values, struct error *error)
{
    AUTO_JSON *document = NULL;
    json_parse(text, strlen(text), &document, NULL);
    bool fits = json_is(document, form == AS_MAP ? JSON_OBJECT : JSON_ARRAY);
    for (const struct json *item = json_first(document); item && fits; item = item->next) {
        const char *value = json_is(item, JSON_NUMBER) ? item->text : json_text(item);
        fits = value != NULL;
        if (fits)
            texts_adopt(values,
                        form == AS_MAP ? text_format("%s=%s", item->key, value) : text_copy(value));
    }
    if (!fits)
        return error_set(error, EINVAL, "it must be a JSON %s of strings",
                         form == AS_MAP ? "object" : "array");
    return 0;
}

/* Adds the option's values, of which there may be none. */
static int read_values(const struct setting *setting, const char *text, struct texts *values,
                       struct error *error)
{
    bool is_true = !strcasecmp(text, "true") || !strcasecmp(text, "yes") || !strcmp(text, "1");
    if (setting->form == AS_LIST || setting->form == AS_MAP)
        return read_json(text, setting->form, values, error);
    if (setting->form == AS_TEXT || setting->form == AS_MEGABYTES)
        texts_adopt(values, text_format("%s%s", text, setting->form == AS_MEGABYTES ? "M" : ""));
    else if (is_true == (setting->form == IF_TRUE))
        texts_add(values, setting->value);
    return 0;
}

/* Hermes does not limit `local`. Apptainer can set limits for an ordinary user only on some
 * machines, so none is set unasked. */
static const char *default_of(const struct setting *setting, const struct options *options)
{
    bool is_limit = text_after(setting->variable, "CONTAINER_");
    if (setting->form > AS_MEGABYTES || !sandbox_honours(options, setting->option) ||
        (is_limit && options->backend->is_local) ||
        (is_limit && text_equal(options->backend_name, "apptainer") && geteuid() != 0))
        return NULL;
    return setting->value;
}

/* To Hermes, these two sizes mean whatever disk Modal gives. */
static bool asks_for_nothing(const struct setting *setting, const char *text,
                             const struct options *options)
{
    return text_equal(setting->option, "disk") && text_equal(options->backend_name, "modal") &&
           !sandbox_honours(options, "disk") &&
           (text_equal(text, "0") || text_equal(text, "51200"));
}

/* Hermes caps the disk that it asks of Daytona. */
static int fit_to_daytona(const struct setting *setting, const char **text, struct error *error)
{
    if (text_equal(setting->option, "disk") && strtod(*text, NULL) > 10240)
        *text = "10240";
    if (!text_equal(setting->option, "cpus"))
        return 0;
    AUTO_FREE char *cpus = text_copy(*text);
    return daytona_check_settings(&(struct sandbox_settings){.image = IMAGE, .cpus = cpus}, error);
}

static int apply_setting(const struct setting *setting, struct options *options,
                         struct error *error)
{
    const char *text = variable(setting->variable);
    text = text ? text : default_of(setting, options);
    if (!text || (setting->backend && !text_equal(setting->backend, options->backend_name)) ||
        setting->when == (options->hold ? WITH_COMMAND : WITH_HOLD) ||
        asks_for_nothing(setting, text, options) ||
        (texts_contain(&options->given, setting->option) && !text_equal(setting->option, "env")))
        return 0;
    if (text_equal(options->backend_name, "daytona") && fit_to_daytona(setting, &text, error) < 0)
        return -ENOTSUP;
    AUTO_TEXTS values = {0};
    int result = read_values(setting, text, &values, error);
    if (values.count > 0 && !setting->option)
        return error_set(error, ENOTSUP, "custody does not run the docker CLI (use --set instead)");
    if (values.count > 0 && !sandbox_honours(options, setting->option))
        return error_set(error, ENOTSUP, "the %s backend cannot honour it", options->backend_name);
    for (size_t i = 0; i < values.count && result == 0; i++)
        result = option_apply(options, option_find(COMMAND_SANDBOX, setting->option),
                              values.items[i], error);
    return result;
}

/* As in Hermes, the folder is mounted, so the image need not have it. */
static void start_in_root_home(struct options *options)
{
    bool is_mounted = options->persist;
    for (size_t i = 0; i < options->sandbox.volumes.count; i++) {
        const char *rest = strstr(options->sandbox.volumes.items[i], ":/root");
        is_mounted = is_mounted || (rest && strchr(":", rest[strlen(":/root")]));
    }
    if (!is_mounted)
        texts_add(&options->sandbox.extras, "HostConfig.Tmpfs./root=rw,exec,nosuid,size=1g");
    options->directory = text_copy("/root");
}

/* Hermes sets the variable to a folder of the host, which means nothing inside a container. */
static void choose_directory(struct options *options)
{
    const char *chosen = variable("CWD");
    bool is_ssh = text_equal(options->backend_name, "ssh");
    bool is_at_home = chosen && (text_equal(chosen, "~") || text_after(chosen, "~/"));
    const char *home = getenv("HOME");
    AUTO_FREE char *expanded = NULL;
    if (is_at_home && is_ssh)
        chosen = chosen[1] && chosen[2] ? chosen + 2 : NULL;
    else if (is_at_home && options->backend->is_local && home)
        expanded = text_format("%s%s", home, chosen + 1);
    if (chosen && !is_ssh && !options->backend->is_local &&
        (chosen[0] != '/' || text_after(chosen, "/home/") || text_after(chosen, "/Users/")))
        chosen = NULL;
    if (!options->directory)
        options->directory = text_copy(expanded ? expanded : chosen);
    if (!options->directory && text_equal(options->backend_name, "docker") &&
        !options->sandbox.mount_cwd && !options->sandbox.host_user && !options->user)
        start_in_root_home(options);
}

int hermes_apply(struct options *options, struct error *error)
{
    /* The last setting of a variable counts, so the command line's go after Hermes'. */
    AUTO_TEXTS from_flags = options->settings;
    options->settings = (struct texts){0};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (apply_setting(&settings[i], options, error) < 0)
            return error_set(error, EINVAL, PREFIX "%s: %s", settings[i].variable, error->text);
    for (size_t i = 0; i < from_flags.count; i++)
        texts_add(&options->settings, from_flags.items[i]);
    choose_directory(options);
    return 0;
}
