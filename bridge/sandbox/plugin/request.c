#include "bridge/sandbox/plugin/request.h"

#include <string.h>
#include <unistd.h>

#include "bridge/sandbox/shell.h"
#include "helper/base/file.h"
#include "helper/base/utf8.h"
#include "helper/process/signals.h"

static void put_word(struct json_writer *writer, const char *key, const char *word)
{
    if (!word)
        return;
    if (utf8_is_valid(word, strlen(word))) {
        json_put_text(writer, key, word);
        return;
    }
    json_begin_array(writer, key);
    for (; *word; word++)
        json_put_integer(writer, NULL, (unsigned char)*word);
    json_end_array(writer);
}

static void put_words(struct json_writer *writer, const char *key, char *const *words)
{
    if (!words)
        return;
    json_begin_array(writer, key);
    for (; *words; words++)
        put_word(writer, NULL, *words);
    json_end_array(writer);
}

static void put_number(struct json_writer *writer, const char *key, int64_t number)
{
    if (number > 0)
        json_put_integer(writer, key, number);
}

/* As text, since not every reader of JSON keeps 52 bits. */
static void put_id(struct json_writer *writer, int64_t command_tag)
{
    AUTO_FREE char *id = text_format("%lld", (long long)command_tag);
    json_put_text(writer, "id", id);
}

void request_put_settings(struct json_writer *writer, const struct sandbox_settings *settings)
{
    AUTO_FREE char *here = settings->mount_cwd ? path_absolute(".") : NULL;
    AUTO_FREE char *ids = settings->host_user ? text_format("%u:%u", geteuid(), getegid()) : NULL;
    json_begin_object(writer, "settings");
    put_word(writer, "image", settings->image);
    put_word(writer, "cpus", settings->cpus);
    put_number(writer, "memory", settings->memory);
    put_number(writer, "disk", settings->disk);
    put_number(writer, "pids", settings->pids);
    put_number(writer, "shm-size", settings->shm_size);
    put_word(writer, "network", settings->network);
    put_words(writer, "volume", settings->volumes.items);
    put_word(writer, "mount-cwd", here);
    put_word(writer, "host-user", ids);
    put_words(writer, "overlay", settings->overlays.items);
    put_word(writer, "host", settings->host);
    put_number(writer, "port", settings->port);
    put_word(writer, "key", settings->key);
    put_words(writer, "set", settings->extras.items);
    put_number(writer, "ttl", (settings->ttl + SECOND - 1) / SECOND);
    put_word(writer, "user", settings->user);
    put_word(writer, "cwd", settings->directory);
    json_end_object(writer);
}

void request_put_sandbox(struct json_writer *writer, const char *key, const struct sandbox *sandbox)
{
    static const char *const roles[] = {
        [SANDBOX_OWN] = "own", [SANDBOX_SHARED] = "shared", [SANDBOX_FILES] = "files"};
    const char *handle = sandbox_get(sandbox, "state");
    json_begin_object(writer, key);
    json_put_text(writer, "name", sandbox->name);
    json_put_text(writer, "role", roles[sandbox->role]);
    json_put_raw(writer, "handle", handle ? handle : "{}");
    json_put_bool(writer, "settled", !sandbox_get(sandbox, "creating"));
    json_end_object(writer);
}

void request_put_command(struct json_writer *writer, const struct sandbox_command *command)
{
    AUTO_TEXTS wrapped = {0};
    shell_wrap(command, &wrapped);
    put_id(writer, command->command_tag);
    put_words(writer, "argv", command->argv);
    put_words(writer, "env", command->environment->items);
    put_word(writer, "cwd", command->directory);
    put_words(writer, "wrapped_argv", wrapped.items);
    shell_make_text(&wrapped);
    put_words(writer, "text_argv", wrapped.items);
}

void request_put_cancel(struct json_writer *writer, int64_t command_tag, int signal)
{
    AUTO_FREE char *script = shell_kill_script(command_tag, command_tag, signal);
    put_id(writer, command_tag);
    json_put_text(writer, "signal", signal_name(signal & ~SANDBOX_PASSED).text);
    json_put_text(writer, "script", script);
}
