#include "tests/support/pty.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "tests/support/internal.h"
#include "tests/support/modes.h"

#define PROMPT_START "[status "
#define PROMPT_END "]$ "

static int master = -1;
static struct job *shell;
static char screen[1 << 18];
static size_t shown;
static size_t passed;

/* For a failure's message, so control characters are made harmless. */
static const char *scene(void)
{
    char *copy = scratch_new(shown + 1);
    for (size_t i = 0; i < shown; i++)
        copy[i] = (char)(screen[i] == '\n' || screen[i] >= ' ' ? screen[i] : '~');
    const char *way = getenv("RUN");
    return text("RUN=%s\n%s\n%s", way ? way : "", excerpt(copy),
                excerpt(sh("ps -s %d -o pid,ppid,pgid,tpgid,stat,comm", shell->pid).out));
}

void pty_open(void)
{
    pty_hang_up();
    master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    cr_assert(master >= 0 && unlockpt(master) == 0, "cannot open a pseudo-terminal");
    const char *device = ptsname(master);
    cr_assert(chown(device, (uid_t)strtol(output("id -u"), NULL, 10), (gid_t)-1) == 0);
    shown = passed = 0;
    pty_resize(24, 80);
    /* The job leads a session, so the first terminal that it opens becomes its own. */
    shell = start("ulimit -c 0; exec env TERM=xterm HISTFILE= PS1='" PROMPT_START "$?" PROMPT_END
                  "' bash --norc --noediting -i <>%s >&0 2>&0",
                  device);
    pty_prompt(0);
}

void pty_hang_up(void)
{
    if (master < 0)
        return;
    close(master);
    master = -1;
    job_close_input(shell);
    job_wait(shell);
}

void pty_type(const char *keys)
{
    cr_assert(write(master, keys, strlen(keys)) == (ssize_t)strlen(keys));
}

void pty_enter(const char *format, ...)
{
    FORMATTED(line, format);
    pty_type(text("%s\n", line));
}

const char *pty_expect(const char *wanted)
{
    long deadline = deadline_from_now();
    const char *found;
    while (!(found = memmem(screen + passed, shown - passed, wanted, strlen(wanted)))) {
        if (!ends_by(master, deadline))
            cr_assert_fail("the terminal never showed '%s':\n%s", wanted, scene());
        ssize_t count = read(master, screen + shown, sizeof screen - shown);
        if (count <= 0)
            cr_assert_fail("the terminal ended before '%s':\n%s", wanted, scene());
        shown += (size_t)count;
    }
    const char *before = text("%.*s", (int)(found - screen - passed), screen + passed);
    passed = (size_t)(found - screen) + strlen(wanted);
    return before;
}

const char *pty_prompt(int status)
{
    const char *before = pty_expect(PROMPT_START);
    if (strtol(pty_expect(PROMPT_END), NULL, 10) != status)
        cr_assert_fail("the status is not %d:\n%s", status, scene());
    return before;
}

void pty_resize(int rows, int columns)
{
    struct winsize size = {.ws_row = (unsigned short)rows, .ws_col = (unsigned short)columns};
    cr_assert(ioctl(master, TIOCSWINSZ, &size) == 0);
}

bool pty_is_cooked(void)
{
    struct termios modes;
    cr_assert(tcgetattr(master, &modes) == 0);
    return (modes.c_lflag & ECHO) && (modes.c_lflag & ICANON);
}

pid_t pty_find(const char *name)
{
    long deadline = deadline_from_now();
    for (;;) {
        /* A keeper that masks a terminal leads a session of its own. */
        struct outcome search = sh("pgrep --newest --exact --session %d$(ps -o sid= --ppid "
                                   "$(pgrep -d, --session %d) | xargs printf ,%%d) %s",
                                   shell->pid, shell->pid, name);
        if (search.status == 0)
            return (pid_t)strtol(search.out, NULL, 10);
        if (!keep_waiting(deadline))
            cr_assert_fail("%s never started:\n%s", name, scene());
    }
}

void pty_wait_foreground(pid_t pid)
{
    long deadline = deadline_from_now();
    while (sh("test $(ps -o tpgid= -p %d) = %d", pid, getpgid(pid)).status != 0)
        if (!keep_waiting(deadline))
            cr_assert_fail("%d never got the terminal:\n%s", pid, scene());
}

void pty_each_way(void (*body)(void))
{
    static const char *const callers[] = {"", "from-script "};
    static const char *const ways[] = {
        "env",
        "custody run --",
        "custody run --receipt r.json --",
        "custody run --redact-env SECRET --",
        "custody run --contain pidns --",
        "custody run -- custody run --",
        "custody run --contain pidns -- from-script custody run --",
    };
    need_mode("pidns");
    setenv("SECRET", "tok-5f2a91c7d3e8", 1);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        for (size_t j = 0; j < sizeof callers / sizeof *callers; j++) {
            cr_assert(chdir(output("mktemp -d -p \"$TMPDIR\"")) == 0);
            setenv("RUN", text("%s%s", callers[j], ways[i]), 1);
            pty_open();
            body();
            wait_until("! ls \"$CUSTODY_STATE_DIR\" | grep .");
        }
    }
}

bool pty_way_has(const char *word)
{
    const char *way = getenv("RUN");
    return way && strstr(way, word);
}
