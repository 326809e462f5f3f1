#include "bridge/sandbox/ssh/scripts.h"

#include <signal.h>

#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/scripts/scripts.h"
#include "bridge/sandbox/shell.h"
#include "bridge/sandbox/ssh/login.h"
#include "helper/base/quote.h"
#include "helper/process/signals.h"

#define KIBIBYTE 1024

static void assign(struct buf *script, const char *name, const char *value)
{
    buf_format(script, "%s=", name);
    quote_shell(script, value ? value : "");
    buf_add_byte(script, '\n');
}

/* The anchor's helpers have this tag, and its shell, or a shared sandbox's hold, the next. No
 * command has either. */
static long long helpers_mark(const struct sandbox *sandbox)
{
    const char *maker = sandbox_get(sandbox, "maker");
    return sandbox_first_tag(maker ? maker : sandbox->run) / 2;
}

/* The folder in which a shared sandbox keeps track of this run, to be freed. */
static char *user_folder(const struct sandbox *sandbox)
{
    return text_format("%s/user-%lld", sandbox_get(sandbox, "path"),
                       (long long)sandbox_first_tag(sandbox->run));
}

/* send_to SIGNAL FIRST COUNT. */
static void define_send(struct buf *script)
{
    buf_format(script, "send_to() (signal=$1 low=$(($2 * %d)) high=$((($2 + $3 - 1) * %d)); %s)\n",
               KIBIBYTE, KIBIBYTE, kill_script);
}

static void define_anchor_search(struct buf *script, long long command_tag, long long other)
{
    buf_format(script, "anchor_marks='%lld|%lld'\n%s", command_tag * KIBIBYTE, other * KIBIBYTE,
               ssh_anchor_search_script);
}

static void define_removal(struct buf *script, const struct sandbox *sandbox, bool is_anchor)
{
    define_send(script);
    if (sandbox->role == SANDBOX_SHARED)
        buf_add_text(script, ssh_send_to_users_script);
    else
        buf_format(script, "send_all() { send_to $1 %lld $marks; }\n",
                   (long long)sandbox_first_tag(sandbox->run));
    define_anchor_search(script, helpers_mark(sandbox), helpers_mark(sandbox) + !is_anchor);
    buf_add_text(script, ssh_removal_script);
}

/* Whether the custody that holds the commands is the one that was uploaded. */
static bool is_copy(const struct sandbox *sandbox)
{
    const char *inside = sandbox_get(sandbox, "inside");
    return inside && text_equal(inside, sandbox_get(sandbox, "custody"));
}

/* A copy keeps its journal in the scratch folder, so that it leaves nothing in the account. */
static void export_state_folder(struct buf *script, const struct sandbox *sandbox)
{
    AUTO_FREE char *folder = text_format("%s/.state", sandbox_get(sandbox, "path"));
    assign(script, "CUSTODY_STATE_DIR", folder);
    buf_add_text(script, "export CUSTODY_STATE_DIR\n");
}

/* In a subshell, so that it may exit, and so that no variable of its own reaches a command. */
static struct buf begin(const struct sandbox *sandbox)
{
    struct buf script = {0};
    AUTO_FREE char *ours = user_folder(sandbox);
    buf_format(
        &script, "(left= proved= stranger=%d there=%d broken=%d marks=%d helpers_mark=%lld\n",
        REMOTE_STRANGER, REMOTE_THERE, REMOTE_BROKEN, SANDBOX_TAGS_PER_RUN, helpers_mark(sandbox));
    assign(&script, "ours", ours);
    assign(&script, "folder", sandbox_get(sandbox, "path"));
    assign(&script, "custody", sandbox_get(sandbox, "custody"));
    assign(&script, "inside", sandbox_get(sandbox, "inside"));
    assign(&script, "is_copy", is_copy(sandbox) ? "1" : NULL);
    if (is_copy(sandbox))
        export_state_folder(&script, sandbox);
    assign(&script, "its_run", sandbox_get(sandbox, "held"));
    assign(&script, "its_machine", sandbox_get(sandbox, "machine"));
    assign(&script, "its_boot", sandbox_get(sandbox, "boot"));
    return script;
}

static char *end(struct buf *script)
{
    buf_add_text(script, "\n)");
    return buf_take(script);
}

static void add_machine_check(struct buf *script)
{
    buf_add_text(script, ssh_identify_script);
    buf_add_text(script, ssh_check_machine_script);
}

char *remote_survey(void)
{
    return text_format("(%s%s)", ssh_identify_script, ssh_survey_script);
}

char *remote_prepare(const struct sandbox *sandbox)
{
    struct buf script = begin(sandbox);
    buf_add_text(&script, "exec 2>&1; mask=$(umask); umask 077\n");
    if (sandbox->role == SANDBOX_FILES)
        buf_add_text(&script, "mkdir -p \"$folder\"");
    else
        buf_format(&script,
                   "(ulimit -S -m %lld) && mkdir %s \"$folder\" && mkfifo \"$folder/events\" || "
                   "exit\n",
                   (long long)sandbox_first_tag(sandbox->run),
                   sandbox->role == SANDBOX_SHARED ? "-p" : "");
    if (sandbox->role == SANDBOX_SHARED)
        buf_add_text(&script, "umask $mask; mkdir \"$folder/work\"");
    return end(&script);
}

char *remote_upload(const struct sandbox *sandbox, int64_t size)
{
    struct buf script = begin(sandbox);
    buf_format(&script, "size=%lld\n%s", (long long)size, ssh_upload_script);
    return end(&script);
}

char *remote_shared_hold(const struct sandbox *sandbox)
{
    struct buf script = begin(sandbox);
    buf_format(&script, "%s%s", ssh_anchor_parts_script, ssh_shared_hold_script);
    return end(&script);
}

char *remote_join(const struct sandbox *sandbox)
{
    struct buf script = begin(sandbox);
    add_machine_check(&script);
    define_anchor_search(&script, helpers_mark(sandbox) + 1, helpers_mark(sandbox) + 1);
    buf_add_text(&script, ssh_join_script);
    return end(&script);
}

char *remote_anchor(const struct sandbox *sandbox)
{
    struct pulse pulse = login_pulse(sandbox);
    struct buf script = begin(sandbox);
    buf_format(&script, "seconds=%d misses=%d\n", pulse.seconds, pulse.misses);
    define_removal(&script, sandbox, true);
    buf_add_text(&script, ssh_anchor_parts_script);
    buf_add_text(&script, sandbox->role == SANDBOX_SHARED ? ssh_shared_anchor_script
                                                          : ssh_own_anchor_script);
    return end(&script);
}

/* Replaces the shell with a marked one that runs `text`, under custody there if there is one. */
static void add_held_shell(struct buf *script, const struct sandbox *sandbox, int64_t command_tag,
                           char *text)
{
    char *const shell[] = {"/bin/sh", "-c", text, NULL};
    AUTO_TEXTS words = {0};
    shell_wrap(&(struct sandbox_command){.argv = shell, .command_tag = command_tag}, &words);
    buf_add_text(script, "_custody=$CUSTODY_STATE_DIR\n");
    if (sandbox_get(sandbox, "held") && is_copy(sandbox))
        export_state_folder(script, sandbox);
    buf_add_text(script, "exec");
    if (sandbox_get(sandbox, "held")) {
        buf_add_byte(script, ' ');
        quote_shell(script, sandbox_get(sandbox, "custody"));
        buf_add_text(script, " exec --quiet --env \"_custody_state=$_custody\" ");
        quote_shell(script, sandbox_get(sandbox, "held"));
        buf_add_text(script, " --");
    }
    exports_add_words(script, &words);
}

char *remote_launch(const struct sandbox *sandbox, int64_t command_tag)
{
    struct buf script = {0};
    bool is_shared = sandbox->role == SANDBOX_SHARED;
    if (is_shared) {
        AUTO_FREE char *ours = user_folder(sandbox);
        AUTO_FREE char *busy = text_format("%s/busy-%lld", ours, (long long)command_tag);
        buf_add_byte(&script, '(');
        assign(&script, "_custody", busy);
        buf_add_text(&script, "true >\"$_custody\"\n");
    }
    buf_add_byte(&script, '(');
    add_held_shell(&script, sandbox, command_tag, LOGIN_NEXT_SCRIPT);
    buf_add_text(&script, " 2>&8 8>&-");
    if (is_shared)
        buf_add_text(&script, "); set -- $?; rm -f \"$_custody\"; exit $1");
    return end(&script);
}

/* Gives that shell the directory that commands start in, and the account's own state folder. */
static void add_entry(struct buf *script, const struct sandbox *sandbox)
{
    assign(script, "_custody", sandbox_get(sandbox, "path"));
    buf_format(script,
               "[ ! -e \"$_custody/ending\" ] && [ ! -e \"$_custody/user-%lld/ended\" ] &&\n"
               "  [ -d \"$_custody\" ] ||\n"
               "  { echo 'custody: the sandbox has ended' >&2; exit 125; }\n",
               (long long)sandbox_first_tag(sandbox->run));
    if (sandbox->files) {
        assign(script, "_custody", sandbox_get(sandbox->files, "path"));
        buf_add_text(script, "cd \"$_custody\" || exit 125\n");
    } else if (sandbox->role == SANDBOX_SHARED) {
        buf_add_text(script, "cd \"$_custody/work\" || exit 125\n");
    }
    if (sandbox_get(sandbox, "held"))
        buf_add_text(script, "CUSTODY_STATE_DIR=$_custody_state; unset _custody_state\n"
                             "[ -n \"$CUSTODY_STATE_DIR\" ] || unset CUSTODY_STATE_DIR\n");
}

/* It has the run's last tag, so that ending a command by its tag leaves it alone. */
char *remote_inside(const struct sandbox *sandbox)
{
    AUTO_BUF text = {0};
    add_entry(&text, sandbox);
    buf_add_text(&text, "exec ");
    quote_shell(&text, sandbox_get(sandbox, "inside"));
    buf_add_text(&text, " inside");
    struct buf script = {0};
    add_held_shell(&script, sandbox, sandbox_first_tag(sandbox->run) + SANDBOX_TAGS_PER_RUN - 1,
                   text.data);
    buf_add_text(&script, " 8>&-");
    return buf_take(&script);
}

/* It looks for a cancel only once it is marked, and a cancel says so before it scans. So neither
 * can miss the other. */
char *remote_command(const struct sandbox *sandbox, const struct sandbox_command *command,
                     struct error *error)
{
    AUTO_BUF script = {0};
    assign(&script, "_custody", sandbox_get(sandbox, "path"));
    buf_format(&script, "[ ! -e \"$_custody/cancelled-%lld\" ] || exit %d\n",
               (long long)command->command_tag, 128 + SIGTERM);
    add_entry(&script, sandbox);
    if (exports_add(&script, command->environment, error) < 0)
        return NULL;
    AUTO_TEXTS words = {0};
    shell_wrap(command, &words);
    buf_add_text(&script, "exec");
    exports_add_words(&script, &words);
    return buf_take(&script);
}

char *remote_cancel(const struct sandbox *sandbox, int64_t command_tag, int signal)
{
    struct buf script = begin(sandbox);
    add_machine_check(&script);
    define_send(&script);
    if (signal == SIGKILL || signals_ask_to_end(signal))
        buf_format(&script, "true >\"$folder/cancelled-%lld\"\n", (long long)command_tag);
    buf_format(&script,
               "left=$(send_to %d %lld 1) || { echo \"still running: $left\"; exit $there; }",
               signal, (long long)command_tag);
    return end(&script);
}

/* A removal has just scanned, and left what it found in $left. */
static void add_look_for_processes(struct buf *script, bool removes)
{
    if (!removes)
        buf_add_text(script, "left=$(send_all 0) || left=${left:-unknown}\n");
    buf_add_text(script, ssh_look_for_processes_script);
}

char *remote_look(const struct sandbox *sandbox, bool removes)
{
    struct buf script = begin(sandbox);
    add_machine_check(&script);
    define_removal(&script, sandbox, false);
    if (removes)
        buf_add_text(&script, "if [ -n \"$restarted\" ]; then erase; else remove; fi\n");
    if (sandbox->role != SANDBOX_FILES)
        add_look_for_processes(&script, removes);
    buf_format(&script,
               "[ ! -e \"$folder\" ] || { printf '%%s is there\\n' \"$folder\"; exit $there; }\n"
               "[ -z \"$restarted\" ] || exit %d\n"
               "[ -z \"$is_copy\" ] || [ -n \"$proved\" ] || exit %d",
               REMOTE_RESTARTED, REMOTE_SCANNED);
    return end(&script);
}
