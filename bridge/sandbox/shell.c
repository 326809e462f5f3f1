#include "bridge/sandbox/shell.h"

#include <errno.h>
#include <string.h>

#include "bridge/sandbox/scripts/scripts.h"
#include "helper/base/fd.h"
#include "helper/base/utf8.h"

static void add_shell(struct texts *argv, const char *script)
{
    texts_split(argv, "/bin/sh -c", " ");
    texts_add(argv, script);
    texts_add(argv, "custody");
}

static void add_lingering(const struct sandbox_command *command, struct texts *argv)
{
    AUTO_BUF endings = {0};
    for (int signal = 1; signal < 64; signal++)
        if (command->endings >> signal & 1)
            buf_format(&endings, " %d", signal);
    add_shell(argv, linger_script);
    texts_adopt(argv, text_format("%lld", (long long)command->command_tag));
    texts_adopt(argv, text_format("%lld", (long long)(command->linger / (10 * MILLISECOND))));
    texts_add(argv, buf_text(&endings));
}

void shell_wrap(const struct sandbox_command *command, struct texts *argv)
{
    const char *directory = command->directory ? command->directory : "";
    bool is_relative = directory[0] && directory[0] != '/';
    add_shell(argv, wrapper_script);
    texts_adopt(argv, text_format("%lld", (long long)command->command_tag));
    texts_adopt(argv, text_format("%s%s", is_relative ? "./" : "", directory));
    if (fd_outputs_are_one())
        add_shell(argv, "exec \"$@\" 2>&1");
    if (command->linger > 0)
        add_lingering(command, argv);
    if (command->argv[0][0] == '-')
        add_shell(argv, exec_dashed_script);
    for (char *const *word = command->argv; *word; word++)
        texts_add(argv, *word);
}

void shell_put_first(struct texts *argv, const char *script)
{
    struct texts wrapped = {0};
    add_shell(&wrapped, script);
    for (size_t i = 0; i < argv->count; i++)
        texts_add(&wrapped, argv->items[i]);
    texts_free(argv);
    *argv = wrapped;
}

char *shell_escape(const char *text)
{
    struct buf line = {0};
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        buf_format(&line, *byte < ' ' || *byte > '~' || *byte == '\\' ? "\\0%03o" : "%c", *byte);
    return buf_take(&line);
}

static const char *find_not_text(const struct texts *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        if (!utf8_is_valid(texts->items[i], strlen(texts->items[i])))
            return texts->items[i];
    return NULL;
}

void shell_make_text(struct texts *argv)
{
    if (!find_not_text(argv))
        return;
    for (size_t i = 0; i < argv->count; i++)
        text_replace(&argv->items[i], shell_escape(argv->items[i]));
    shell_put_first(argv, decode_arguments_script);
}

int shell_check_text(const struct texts *environment, const char *carrier, struct error *error)
{
    const char *setting = find_not_text(environment);
    if (setting)
        return error_set(error, EILSEQ, "%s cannot pass on %.*s, which is not UTF-8", carrier,
                         (int)strcspn(setting, "="), setting);
    return 0;
}

char *shell_kill_script(int64_t first, int64_t last, int signal)
{
    return text_format("low=%lld high=%lld signal=%d; %s", (long long)first * 1024,
                       (long long)last * 1024, signal, kill_script);
}
