#include "bridge/sandbox/shell.h"

#include <errno.h>
#include <string.h>

#include "helper/base/utf8.h"

#define TAKE_TAG "ulimit -S -m \"$1\" || exit 125; "

#define ENTER_DIRECTORY                                                                            \
    "[ -z \"$2\" ] || cd \"$2\" 2>/dev/null || "                                                   \
    "{ printf 'custody: cannot enter the directory %s\\n' \"$2\" >&2; exit 125; }; shift 2; "

/* Shells disagree on `exec --`, so a name that looks like an option is turned into a path. */
#define FIND_DASHED                                                                                \
    "case $1 in -*/*) c=./$1;; *) c=$(command -v -- \"$1\") || "                                   \
    "{ printf 'custody: %s: not found\\n' \"$1\" >&2; exit 127; };; esac; "                        \
    "shift; set -- \"$c\" \"$@\"; "

#define DECODE_ARGUMENTS                                                                           \
    "for word; do shift; word=$(printf '%bx' \"$word\"); set -- \"$@\" \"${word%x}\"; done; "      \
    "exec \"$@\""

/* scripts/linger.sh, which the Makefile embeds. */
extern const char linger_script[];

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

const char shell_wrapper[] = TAKE_TAG ENTER_DIRECTORY "exec \"$@\"";

void shell_wrapper_arguments(const struct sandbox_command *command, struct texts *argv)
{
    const char *directory = command->directory ? command->directory : "";
    bool is_relative = directory[0] && directory[0] != '/';
    texts_adopt(argv, text_format("%lld", (long long)command->command_tag));
    texts_adopt(argv, text_format("%s%s", is_relative ? "./" : "", directory));
    if (command->linger > 0)
        add_lingering(command, argv);
    if (command->argv[0][0] == '-')
        add_shell(argv, FIND_DASHED "exec \"$@\"");
    for (char *const *word = command->argv; *word; word++)
        texts_add(argv, *word);
}

void shell_wrap(const struct sandbox_command *command, struct texts *argv)
{
    add_shell(argv, shell_wrapper);
    shell_wrapper_arguments(command, argv);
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
    shell_put_first(argv, DECODE_ARGUMENTS);
}

int shell_check_text(const struct texts *environment, const char *carrier, struct error *error)
{
    const char *setting = find_not_text(environment);
    if (setting)
        return error_set(error, EILSEQ, "%s cannot pass on %.*s, which is not UTF-8", carrier,
                         (int)strcspn(setting, "="), setting);
    return 0;
}

/* The script forks nothing, so it works at a limit on processes. It is one line, for the sake of
 * login shells that cannot quote a line end. */
static const char *const kill_script[] = {
    "LC_ALL=C; IFS=' '; set +efu; exec 2>/dev/null; found=' '; ",
    "read -r self rest </proc/self/stat || { echo 'there is no /proc'; exit 1; }; ",

    /* A name can hold anything, but the last line has all that follows it. The zombie of a main
     * thread stands for the other threads, which are skipped like the kernel's. */
    "describe() { line=; while read -r rest; do line=$rest; done <\"/proc/$1/stat\"; "
    "[ -n \"$line\" ] || return 1; set -- ${line##*) }; "
    "parent=$2 group=$3 start=${20} alive=1 skip=$(($7 & 2097152 || ${36} == -1)); "
    "case $1.${18} in [ZX].[01]) alive=;; esac; }; ",

    "marked() { while read -r rest what rest soft rest; do [ \"$what\" = resident ] || continue; "
    "[ \"$soft\" -ge $low ] && [ \"$soft\" -le $high ]; return; "
    "done <\"/proc/$1/limits\"; missed=1; return 1; }; ",

    /* Stopped, it neither forks, nor orphans its children, nor frees a place for another. */
    "take() { unset old${era}_$1; "
    "ours=\"$ours$1 \" groups=\"$groups $3\"; [ -n \"$4\" ] || return 0; "
    "[ $signal != 9 ] || kill -STOP $1; left=\"$left $1.$2\"; "
    "case $found in *\" $1.$2 \"*) ;; *) found=\"$found$1.$2 \" fresh=1;; esac; }; ",

    /* A shell reads a byte at a time, so old strangers are read once, until pids wrap around. */
    "remember() { others=\"$others $2\"; [ $start -gt $(((began - 30) * 100)) ] || "
    "eval \"old${era}_$1=$2\"; }; ",

    "visit() { eval \"one=\\$old${era}_$1\"; [ -z \"$one\" ] || { others=\"$others $one\"; return; "
    "}; "
    "case $ours in *\" $1 \"*) return;; esac; describe $1 || { missed=1; return; }; "
    "[ $skip = 0 ] || return; "
    "if [ $1 = $self ]; then shared=\"$shared$group \"; "
    "elif case $found in *\" $1.$start \"*) ;; *) marked $1;; esac; "
    "then take $1 $start $group $alive; "
    "else remember $1 $1.$start.$group.$alive.$parent; fi; }; ",

    /* Those that dropped the tag are known by their parents. */
    "adopt() { more=1; while [ -n \"$more\" ]; do more= list=$others others=; "
    "for one in $list; do case $ours in *\" ${one##*.} \"*) "
    "IFS=.; set -- $one; IFS=' '; take \"$@\"; more=1;; "
    "*) others=\"$others $one\";; esac; done; done; "
    "for one in $others; do one=${one#*.*.}; shared=\"$shared${one%%.*} \"; done; }; ",

    /* One that forks and exits at once is never in a listing for long, but it is the newest. */
    "chase() { for try in 1 2 3 4 5 6 7 8; do "
    "read -r rest rest rest rest newest </proc/loadavg && [ \"$newest\" != \"$chased\" ] || break; "
    "chased=$newest; visit $newest; done; }; ",

    "scan() { ours=' ' shared=' 0 1 ' others= groups= left= fresh= missed=; "
    "read -r rest rest rest rest newest </proc/loadavg; "
    "[ \"$newest\" -ge $latest ] || era=$((era + 1)); latest=${newest:-0}; "
    "for path in /proc/[0-9]*; do visit ${path#/proc/}; done; "
    "[ $signal != 9 ] || chase; adopt; }; ",

    /* Parents go first: one that saw its child die would carry on, or exit as if all were well. */
    "send() { for one in $left; do eval \"due_${one%.*}=${one#*.}\"; done; "
    "for one in $left; do parent=${one%.*} chain=; "
    "while next=$parent; eval \"due=\\$due_$next\"; unset due_$next; "
    "[ -n \"$due\" ] && describe $next && [ $start = $due ]; do chain=\"$next $chain\"; done; "
    "[ -z \"$chain\" ] || kill -$signal $chain; done; }; ",

    /* A group with no stranger in it goes in one blow, which no fork can outrun. */
    "send_groups() { for one in $groups; do case $shared in *\" $one \"*) ;; "
    "*) kill -9 -$one; shared=\"$shared$one \";; esac; done; }; ",

    /* The command is the oldest child of the shell that waits behind it, or else the oldest. */
    "send_to_command() { oldest= waiter=; for one in $left; do "
    "read -r line <\"/proc/${one%.*}/cmdline\"; "
    "case $line in *'-c# custody-linger '*) waiter=\"$waiter ${one%.*} \";; esac; done; "
    "for one in $left; do describe ${one%.*} || continue; "
    "case ${waiter:- $parent } in *\" $parent \"*) ;; *) continue;; esac; "
    "[ -n \"$oldest\" ] && [ $((start - ${oldest#*.})) -ge $((${one%.*} < ${oldest%.*})) ] || "
    "oldest=$one; done; [ -z \"$oldest\" ] || kill -$((signal % 256)) ${oldest%.*}; }; ",

    "tick() { read -r now rest </proc/uptime && now=${now%.*} || now=$((rounds / 50)); }; ",

    "rounds=0 calm=0 era=0 latest=0 chased=; tick; began=$now; scan; ",
    "if [ $signal = 9 ]; then while rounds=$((rounds + 1)); tick; do "
    "if [ -z \"$fresh\" ] || [ $((now - began)) -ge 3 ]; then send_groups; send; fi; "
    "if [ -n \"$left\" ]; then calm=0; else calm=$((calm + 1)); "
    "[ -n \"$missed\" ] && [ $calm -lt 4 ] || break; fi; "
    "scan; [ $((now - began)) -lt 6 ] || [ $rounds -lt 4 ] || { send; break; }; done; "
    "elif [ $signal -gt 256 ]; then send_to_command; "
    "elif [ $signal != 0 ]; then send; fi; ",

    "[ -n \"$left\" ] || exit 0; list=; for one in $left; do list=\"$list ${one%.*}\"; done; "
    "echo $list; exit 1",
};

char *shell_kill_script(int64_t first, int64_t last, int signal)
{
    struct buf script = {0};
    buf_format(&script, "low=%lld high=%lld signal=%d; ", (long long)first * 1024,
               (long long)last * 1024, signal);
    for (size_t i = 0; i < COUNT_OF(kill_script); i++)
        buf_add_text(&script, kill_script[i]);
    return buf_take(&script);
}
