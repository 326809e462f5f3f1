#include "bridge/sandbox/ssh/scripts.h"

#include <signal.h>
#include <string.h>

#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/shell.h"
#include "bridge/sandbox/ssh/login.h"
#include "helper/base/quote.h"
#include "helper/process/signals.h"

#define KIBIBYTE 1024

/* Another account or PID namespace on the same machine cannot see the sandbox either. */
#define IDENTIFY                                                                                   \
    "machine=\"$(cat /etc/machine-id) $(uname -n) $(id -u)\"\n"                                    \
    "kernel=$(cat /proc/sys/kernel/random/boot_id)\n"                                              \
    "boot=\"$kernel $(readlink /proc/self/ns/pid) $(id -u)\"\n"

const char remote_survey[] =
    "(" IDENTIFY "[ -n \"$kernel\" ] || { echo 'it is not Linux with /proc'; exit 1; }\n"
    "case $TMPDIR in /*) ;; *) TMPDIR=/tmp;; esac\n"
    "printf '%s\\n' \"machine=$machine\" \"boot=$boot\" \"temporary=$TMPDIR\" "
    "\"files=${XDG_DATA_HOME:-$HOME/.local/share}/custody\"\n"
    "found=$(command -v custody) && printf 'custody=%s\\n' \"$found\"; exit 0)";

/* While `run` is in the folder, custody has yet to verify its release. So the folder goes last.
 * Once something has removed the folder, custody must answer, and no longer list the run. */
static const char removal[] =
    "unlisted() { [ -z \"$its_run\" ] || { runs=$(\"$custody\" ps --json) &&\n"
    "  case $runs in *\"$its_run\"*) false;; esac; }; }\n"
    "released() { grep -q '\"verified\": *true' \"$folder/receipt\" ||\n"
    "  { [ ! -e \"$folder/run\" ] && unlisted; }; }\n"
    "erase() { rm -rf \"$folder\" || { chmod -R u+rwX \"$folder\"; rm -rf \"$folder\"; }; }\n"
    "remove() {\n"
    "  true >\"$folder/ending\"\n"
    "  read -r run <\"$folder/run\" || run=$its_run\n"
    "  released || \"$custody\" stop --timeout 20s \"$run\"\n"
    "  released || \"$custody\" sweep \"$run\"\n"
    "  { [ -e \"$folder/run\" ] && released; } || left=$(send_all 9) || left=${left:-unknown}\n"
    "  kill_anchor && [ -z \"$left\" ] && released && rm -f \"$folder/run\" && erase\n"
    "}\n";

/* Any number of runs may have used a shared sandbox, so only those with a live mark get a scan. */
static const char send_to_users[] =
    "send_all() { limits=$(grep -h '^Max resident set' /proc/[0-9]*/limits); seen=' ' failed=\n"
    "  [ -n \"$limits\" ] || return 1\n"
    "  for word in $limits; do case $word in *[!0-9]*) continue;; esac\n"
    "    user=$((word / 1024 / marks * marks))\n"
    "    case $seen in *\" $user \"*) continue;; esac; seen=\"$seen$user \"\n"
    "    [ ! -e \"$folder/user-$user\" ] || send_to $1 $user $marks || failed=1\n"
    "  done; [ -z \"$failed\" ]; }\n";

/* The anchor's own processes try no tricks, so grep will do, which is far faster than a scan in
 * shell. A zombie has no working directory. */
static const char anchor_search[] =
    "find_anchor() { found=\n"
    "  for path in $(grep -lE \"^Max resident set +($anchor_marks) \" /proc/[0-9]*/limits); do\n"
    "    path=${path%/*}; [ ! -e $path/cwd ] || found=\"$found ${path#/proc/}\"\n"
    "  done; [ -n \"$found\" ]; }\n"
    "kill_anchor() { tries=0; while find_anchor; do\n"
    "  kill -KILL $found; [ $((tries += 1)) -lt 200 ] || return 1\n"
    "done; }\n";

/* Nothing but the watchdog's helpers is in the background, where a shell ignores INT and QUIT for
 * good. Without custody, `hold` just fails. */
static const char anchor_parts[] =
    "listen() {\n"
    "  { while sleep $seconds; do echo tick; done; } >\"$1\" & ticker=$!\n"
    "  { while read -r line; do echo beat; done; echo over; } <&3 >\"$1\" &\n"
    "  exec 3<&-\n"
    "}\n"
    "count() { missed=0; while read -r event; do case $event in\n"
    "  tick) [ $((missed += 1)) -le $misses ] || break;;\n"
    "  over) break;;\n"
    "  *) missed=0;;\n"
    "esac; done; }\n"
    "hold() {\n"
    "  exec \"$custody\" sandbox local --hold --quiet --grace 1s --receipt \"$folder/receipt\"\n"
    "}\n"
    "announce() {\n"
    "  read -r line\n"
    "  case $line in *'\"run\":\"'*) run=${line#*'\"run\":\"'}\n"
    "    run=${run%%'\"'*}; echo $run >\"$folder/run\" && echo \"held $run\" && return;; esac\n"
    "  echo held\n"
    "}\n";

static const char own_anchor[] = "ulimit -S -m $((helpers_mark + 1)); exec 3<&0 2>/dev/null\n"
                                 "( ulimit -S -m $helpers_mark; listen \"$folder/events\"\n"
                                 "  count <\"$folder/events\" | hold | announce )\n"
                                 "exec >/dev/null\n"
                                 "remove\n";

/* With nothing of the session's open, it outlives the connection. */
static const char shared_hold[] =
    "(ulimit -S -m $((helpers_mark + 1)); hold) </dev/null >\"$folder/events\" 2>/dev/null 8>&- "
    "&\n"
    "announce <\"$folder/events\"";

/* A command looks for `ended` only once it is listed as busy, so neither can miss the other. */
static const char shared_anchor[] =
    "ulimit -S -m $helpers_mark; exec 3<&0 2>/dev/null; listen \"$ours/events\"\n"
    "echo held $its_run; exec >/dev/null\n"
    "count <\"$ours/events\"; kill $ticker; true >\"$ours/ended\"\n"
    "for busy in \"$ours\"/busy-*; do [ ! -e \"$busy\" ] || send_to 9 ${busy##*-} 1; done\n"
    "rm -f \"$ours/events\" \"$ours\"/busy-*\n";

static const char check_machine[] =
    IDENTIFY "restarted=\n"
             "if [ \"$boot\" != \"$its_boot\" ]; then\n"
             "  case $machine in ' '*) [ -z \"$its_boot\" ] || machine=;; esac\n"
             "  [ \"$machine\" = \"$its_machine\" ] && [ \"$kernel\" != \"${its_boot%% *}\" ] ||\n"
             "    { echo 'another machine or account answers there now'; exit $stranger; }\n"
             "  restarted=1 its_run=\n"
             "fi\n";

static void assign(struct buf *script, const char *name, const char *value)
{
    buf_format(script, "%s=", name);
    quote_shell(script, value ? value : "");
    buf_add_byte(script, '\n');
}

/* The anchor's helpers bear this mark, and its shell, or a shared sandbox's hold, the next. No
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

/* send_to SIGNAL FIRST COUNT. Its arguments replace the script's first statement. */
static void define_send(struct buf *script)
{
    AUTO_FREE char *body = shell_kill_script(0, 0, 0);
    buf_format(script, "send_to() (signal=$1 low=$(($2 * %d)) high=$((($2 + $3 - 1) * %d))%s)\n",
               KIBIBYTE, KIBIBYTE, strchr(body, ';'));
}

static void define_anchor_search(struct buf *script, long long command_tag, long long other)
{
    buf_format(script, "anchor_marks='%lld|%lld'\n%s", command_tag * KIBIBYTE, other * KIBIBYTE,
               anchor_search);
}

static void define_removal(struct buf *script, const struct sandbox *sandbox, bool is_anchor)
{
    define_send(script);
    if (sandbox->role == SANDBOX_SHARED)
        buf_add_text(script, send_to_users);
    else
        buf_format(script, "send_all() { send_to $1 %lld $marks; }\n",
                   (long long)sandbox_first_tag(sandbox->run));
    define_anchor_search(script, helpers_mark(sandbox), helpers_mark(sandbox) + !is_anchor);
    buf_add_text(script, removal);
}

/* In a subshell, so that it may exit, and so that no variable of its own reaches a command. */
static struct buf begin(const struct sandbox *sandbox)
{
    struct buf script = {0};
    AUTO_FREE char *ours = user_folder(sandbox);
    buf_format(&script, "(left= stranger=%d there=%d marks=%d helpers_mark=%lld\n", REMOTE_STRANGER,
               REMOTE_THERE, SANDBOX_TAGS_PER_RUN, helpers_mark(sandbox));
    assign(&script, "ours", ours);
    assign(&script, "folder", sandbox_get(sandbox, "path"));
    assign(&script, "custody", sandbox_get(sandbox, "custody"));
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
        buf_format(&script, "umask $mask; mkdir \"$folder/work\" || exit\n%s%s", anchor_parts,
                   shared_hold);
    return end(&script);
}

char *remote_join(const struct sandbox *sandbox)
{
    struct buf script = begin(sandbox);
    buf_add_text(&script, check_machine);
    define_anchor_search(&script, helpers_mark(sandbox) + 1, helpers_mark(sandbox) + 1);
    buf_format(&script,
               "[ -z \"$restarted\" ] && [ -d \"$folder\" ] && [ ! -e \"$folder/ending\" ] &&\n"
               "  { [ -z \"$its_run\" ] || find_anchor; } || { echo 'it has ended'; exit %d; }\n"
               "exec 2>&1; mkdir \"$ours\" && mkfifo \"$ours/events\"",
               REMOTE_BROKEN);
    return end(&script);
}

char *remote_anchor(const struct sandbox *sandbox)
{
    struct pulse pulse = login_pulse(sandbox);
    struct buf script = begin(sandbox);
    buf_format(&script, "seconds=%d misses=%d\n", pulse.seconds, pulse.misses);
    define_removal(&script, sandbox, true);
    buf_add_text(&script, anchor_parts);
    buf_add_text(&script, sandbox->role == SANDBOX_SHARED ? shared_anchor : own_anchor);
    return end(&script);
}

char *remote_launch(const struct sandbox *sandbox, int64_t command_tag)
{
    char *const reader[] = {"/bin/sh", "-c", LOGIN_NEXT_SCRIPT, NULL};
    AUTO_TEXTS words = {0};
    shell_wrap(&(struct sandbox_command){.argv = reader, .command_tag = command_tag}, &words);
    struct buf script = {0};
    bool is_shared = sandbox->role == SANDBOX_SHARED;
    if (is_shared) {
        AUTO_FREE char *ours = user_folder(sandbox);
        AUTO_FREE char *busy = text_format("%s/busy-%lld", ours, (long long)command_tag);
        buf_add_byte(&script, '(');
        assign(&script, "_custody", busy);
        buf_add_text(&script, "true >\"$_custody\"\n");
    }
    buf_add_text(&script, "(exec");
    if (sandbox_get(sandbox, "held")) {
        buf_add_byte(&script, ' ');
        quote_shell(&script, sandbox_get(sandbox, "custody"));
        buf_add_text(&script, " exec --quiet ");
        quote_shell(&script, sandbox_get(sandbox, "held"));
        buf_add_text(&script, " --");
    }
    exports_add_words(&script, &words);
    buf_add_text(&script, " 2>&8 8>&-");
    if (is_shared)
        buf_add_text(&script, "); set -- $?; rm -f \"$_custody\"; exit $1");
    return end(&script);
}

/* It looks for a cancel only once it is marked, and a cancel says so before it scans. So neither
 * can miss the other. */
char *remote_command(const struct sandbox *sandbox, const struct sandbox_command *command,
                     struct error *error)
{
    AUTO_BUF script = {0};
    assign(&script, "_custody", sandbox_get(sandbox, "path"));
    buf_format(&script,
               "[ ! -e \"$_custody/cancelled-%lld\" ] || exit %d\n"
               "[ ! -e \"$_custody/ending\" ] && [ ! -e \"$_custody/user-%lld/ended\" ] &&\n"
               "  [ -d \"$_custody\" ] ||\n"
               "  { echo 'custody: the sandbox has ended' >&2; exit 125; }\n",
               (long long)command->command_tag, 128 + SIGTERM,
               (long long)sandbox_first_tag(sandbox->run));
    if (sandbox->files) {
        assign(&script, "_custody", sandbox_get(sandbox->files, "path"));
        buf_add_text(&script, "cd \"$_custody\" || exit 125\n");
    } else if (sandbox->role == SANDBOX_SHARED) {
        buf_add_text(&script, "cd \"$_custody/work\" || exit 125\n");
    }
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
    buf_add_text(&script, check_machine);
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
    buf_add_text(script,
                 "find_anchor; [ -z \"$left$found\" ] ||\n"
                 "  { echo \"still running:\" $left $found; exit $there; }\n"
                 "released || { echo \"custody there has not verified run ${its_run:-$run}\"\n"
                 "  exit $there; }\n");
}

char *remote_look(const struct sandbox *sandbox, bool removes)
{
    struct buf script = begin(sandbox);
    buf_add_text(&script, check_machine);
    define_removal(&script, sandbox, false);
    if (removes)
        buf_add_text(&script, "if [ -n \"$restarted\" ]; then erase; else remove; fi\n");
    if (sandbox->role != SANDBOX_FILES)
        add_look_for_processes(&script, removes);
    buf_format(&script,
               "[ ! -e \"$folder\" ] || { printf '%%s is there\\n' \"$folder\"; exit $there; }\n"
               "[ -z \"$restarted\" ] || exit %d",
               REMOTE_RESTARTED);
    return end(&script);
}
