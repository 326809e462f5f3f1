#include "bridge/sandbox/ssh/scripts.h"

#include <signal.h>

#include "bridge/sandbox/exports.h"
#include "bridge/sandbox/shell.h"
#include "bridge/sandbox/ssh/login.h"
#include "helper/base/quote.h"
#include "helper/signals.h"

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
 * If something else has removed the folder, custody is asked all the same. */
static const char removal[] =
    "released() { grep -q '\"verified\": *true' \"$folder/receipt\" || [ ! -e \"$folder/run\" ]; "
    "}\n"
    "erase() { rm -rf \"$folder\" || { chmod -R u+rwX \"$folder\"; rm -rf \"$folder\"; }; }\n"
    "remove() {\n"
    "  true >\"$folder/ending\"\n"
    "  if read -r run <\"$folder/run\"; then\n"
    "    released || \"$custody\" stop --timeout 20s \"$run\"\n"
    "    released || \"$custody\" sweep \"$run\"\n"
    "  elif [ -n \"$its_run\" ]; then\n"
    "    \"$custody\" stop --timeout 20s \"$its_run\"\n"
    "    [ $? != 123 ] || \"$custody\" sweep \"$its_run\" || { left=\"run $its_run\"; return; }\n"
    "  fi\n"
    "  { [ -e \"$folder/run\" ] && released; } || left=$(kill_commands) || left=${left:-unknown}\n"
    "  kill_anchor && [ -z \"$left\" ] && released && rm -f \"$folder/run\" && erase\n"
    "}\n";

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
 * good. Without custody, the middle of the pipeline just fails. */
static const char anchor[] =
    "count() { missed=0; while read -r event; do case $event in\n"
    "  tick) [ $((missed += 1)) -le $misses ] || break;;\n"
    "  over) break;;\n"
    "  *) missed=0;;\n"
    "esac; done; }\n"
    "announce() {\n"
    "  read -r line\n"
    "  case $line in *'\"run\":\"'*) run=${line#*'\"run\":\"'}\n"
    "    run=${run%%'\"'*}; echo $run >\"$folder/run\" && echo \"held $run\" && return;; esac\n"
    "  echo held\n"
    "}\n"
    "exec 3<&0 2>/dev/null\n"
    "( ulimit -S -m $helpers_mark\n"
    "  { while sleep $seconds; do echo tick; done; } >\"$folder/events\" &\n"
    "  { while read -r line; do echo beat; done; echo over; } <&3 >\"$folder/events\" &\n"
    "  exec 3<&-\n"
    "  count <\"$folder/events\" |\n"
    "    \"$custody\" sandbox local --hold --quiet --grace 1s --receipt \"$folder/receipt\" |\n"
    "    announce )\n"
    "exec >/dev/null\n"
    "remove\n";

static const char check_machine[] =
    IDENTIFY "restarted=\n"
             "if [ \"$boot\" != \"$its_boot\" ]; then\n"
             "  case $machine in ' '*) [ -z \"$its_boot\" ] || machine=;; esac\n"
             "  [ \"$machine\" = \"$its_machine\" ] && [ \"$kernel\" != \"${its_boot%% *}\" ] ||\n"
             "    { echo 'another machine or account answers there now'; exit $stranger; }\n"
             "  restarted=1\n"
             "fi\n";

static void assign(struct buf *script, const char *name, const char *value)
{
    buf_format(script, "%s=", name);
    quote_shell(script, value ? value : "");
    buf_add_byte(script, '\n');
}

/* The anchor's helpers bear this mark, and its shell the next. No command has either. */
static int64_t helpers_mark(const struct sandbox *sandbox)
{
    return sandbox_first_mark(sandbox->run) / 2;
}

static void define_kill(struct buf *script, const char *name, int64_t first, int64_t count,
                        int signal)
{
    AUTO_FREE char *body = shell_kill_script(first, first + count - 1, signal);
    buf_format(script, "%s() (%s)\n", name, body);
}

static void define_removal(struct buf *script, const struct sandbox *sandbox, bool is_anchor)
{
    define_kill(script, "kill_commands", sandbox_first_mark(sandbox->run), SANDBOX_MARKS_A_RUN,
                SIGKILL);
    long long bytes = helpers_mark(sandbox) * KIBIBYTE;
    buf_format(script, "anchor_marks='%lld|%lld'\n", bytes, is_anchor ? bytes : bytes + KIBIBYTE);
    buf_add_text(script, anchor_search);
    buf_add_text(script, removal);
}

/* In a subshell, so that it may exit, and so that no variable of its own reaches a command. */
static struct buf begin(const struct sandbox *sandbox)
{
    struct buf script = {0};
    buf_format(&script, "(left= stranger=%d there=%d\n", REMOTE_STRANGER, REMOTE_THERE);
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
    buf_add_text(&script, "exec 2>&1; umask 077\n");
    if (sandbox->role == SANDBOX_FILES)
        buf_add_text(&script, "mkdir -p \"$folder\"");
    else
        buf_format(&script, "ulimit -S -m %lld && mkdir \"$folder\" && mkfifo \"$folder/events\"",
                   (long long)sandbox_first_mark(sandbox->run));
    return end(&script);
}

char *remote_anchor(const struct sandbox *sandbox)
{
    struct pulse pulse = login_pulse(sandbox);
    long long mark = helpers_mark(sandbox);
    struct buf script = begin(sandbox);
    buf_format(&script, "seconds=%d misses=%d helpers_mark=%lld; ulimit -S -m %lld\n",
               pulse.seconds, pulse.misses, mark, mark + 1);
    define_removal(&script, sandbox, true);
    buf_add_text(&script, anchor);
    return end(&script);
}

char *remote_launch(const struct sandbox *sandbox, int64_t mark)
{
    char *const reader[] = {"/bin/sh", "-c", LOGIN_NEXT_SCRIPT, NULL};
    AUTO_TEXTS words = {0};
    shell_wrap(&(struct sandbox_command){.argv = reader, .mark = mark}, &words);
    struct buf script = {0};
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
               "[ ! -e \"$_custody/ending\" ] && [ -d \"$_custody\" ] ||\n"
               "  { echo 'custody: the sandbox has ended' >&2; exit 125; }\n",
               (long long)command->mark, 128 + SIGTERM);
    if (sandbox->files) {
        assign(&script, "_custody", sandbox_get(sandbox->files, "path"));
        buf_add_text(&script, "cd \"$_custody\" || exit 125\n");
    }
    if (exports_add(&script, command->environment, error) < 0)
        return NULL;
    AUTO_TEXTS words = {0};
    shell_wrap(command, &words);
    buf_add_text(&script, "exec");
    exports_add_words(&script, &words);
    return buf_take(&script);
}

char *remote_cancel(const struct sandbox *sandbox, int64_t mark, int signal)
{
    struct buf script = begin(sandbox);
    buf_add_text(&script, check_machine);
    define_kill(&script, "send", mark, 1, signal);
    if (signal == SIGKILL || signals_ask_to_end(signal))
        buf_format(&script, "true >\"$folder/cancelled-%lld\"\n", (long long)mark);
    buf_add_text(&script, "left=$(send) || { echo \"still running: $left\"; exit $there; }");
    return end(&script);
}

/* A removal has just scanned, and left what it found in $left. */
static void add_look_for_processes(struct buf *script, const struct sandbox *sandbox, bool removes)
{
    if (!removes) {
        define_kill(script, "find_commands", sandbox_first_mark(sandbox->run), SANDBOX_MARKS_A_RUN,
                    0);
        buf_add_text(script, "left=$(find_commands) || left=${left:-unknown}\n");
    }
    buf_add_text(
        script, "find_anchor; [ -z \"$left$found\" ] ||\n"
                "  { echo \"still running:\" $left $found; exit $there; }\n"
                "released || { echo \"custody there has not verified run $(cat \"$folder/run\")\"\n"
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
        add_look_for_processes(&script, sandbox, removes);
    buf_format(&script,
               "[ ! -e \"$folder\" ] || { printf '%%s is there\\n' \"$folder\"; exit $there; }\n"
               "[ -z \"$restarted\" ] || exit %d",
               REMOTE_RESTARTED);
    return end(&script);
}
