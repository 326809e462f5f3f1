/* A test's surroundings, from its empty folder to the checks that follow every test. */
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/internal.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum {
    MAX_DEFERRED = 16
};

static const char *folder;
static void (*deferred[MAX_DEFERRED])(void);
static size_t deferred_count;

const char *private_path(const char *name)
{
    return text("%s/%s", folder, name);
}

const char *built_path(const char *name)
{
    char program[PATH_MAX];
    cr_assert(realpath("/proc/self/exe", program));
    return text("%s/%s", dirname(program), name);
}

static const char *make_private_folder(const char *name)
{
    const char *path = private_path(name);
    cr_assert(mkdir(path, 0700) == 0, "cannot create %s: %s", path, strerror(errno));
    return path;
}

static void make_surroundings(void)
{
    /* Not under the caller's TMPDIR, which may be private, or too long for a socket's name. */
    char template[] = "/tmp/custody-test.XXXXXX";
    cr_assert(mkdtemp(template), "cannot create %s: %s", template, strerror(errno));
    folder = text("%s", template);
    umask(022);
    cr_assert(chdir(make_private_folder("work")) == 0);

    setenv("PATH", text("%s:" SYSTEM_PATH, built_path("bin")), 1);
    setenv("CUSTODY_STATE_DIR", make_private_folder("state"), 1);
    setenv("TMPDIR", make_private_folder("tmp"), 1);
    setenv("LC_ALL", "C", 1);

    /* Reports go to files, since a keeper's stderr and exit status may reach nobody. */
    const char *options = text("log_path=%s/report", make_private_folder("sanitizer"));
    setenv("ASAN_OPTIONS", options, 1);
    setenv("UBSAN_OPTIONS", text("%s:print_stacktrace=1", options), 1);

    /* BXFI_MAP would make a Criterion program that a test starts take itself for a worker. */
    static const char *const foreign[] = {"CUSTODY_RUN", "XDG_STATE_HOME", "BASH_ENV", "BXFI_MAP"};
    for (size_t i = 0; i < sizeof foreign / sizeof *foreign; i++)
        unsetenv(foreign[i]);
}

/* The checkout may be unreadable to the user, so the programs are copied out of it. */
static void become_ordinary_user(void)
{
    ok("cp -RL '%s' ../bin && chown -R %d:%d ..", built_path("bin"), ORDINARY_ID, ORDINARY_ID);
    setenv("PATH", text("%s:" SYSTEM_PATH, private_path("bin")), 1);
    setenv("HOME", folder, 1);
    shell_drop_root(true);
}

static glob_t find_files(const char *pattern)
{
    glob_t found = {0};
    glob(private_path(pattern), GLOB_MARK, NULL, &found);
    return found;
}

/* A process that is killed during its leak check at exit leaves these lines, and no finding. */
static bool is_interrupted_leak_check(const char *report)
{
    int length;
    do {
        length = 0;
        (void)sscanf(report, "==%*[0-9]==Unable to get registers from thread %*[0-9].\n%n",
                     &length);
        report += length;
    } while (length > 0);
    return *report == '\0';
}

static void expect_no_sanitizer_report(void)
{
    glob_t reports = find_files("sanitizer/*");
    for (size_t i = 0; i < reports.gl_pathc; i++) {
        const char *report = read_file(reports.gl_pathv[i]);
        cr_expect(is_interrupted_leak_check(report), "%.6000s", report);
        unlink(reports.gl_pathv[i]);
    }
    globfree(&reports);
}

/* The validator takes longer to start than most tests take, so it runs once, after them all. */
static void set_receipts_aside(void)
{
    const char *aside = built_path("receipts");
    mkdir(aside, 0755);
    glob_t files = find_files("work/*.json");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i];
        struct stat status;
        if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
            continue;
        const char *contents = read_file(path);
        if (strstr(contents, "\"ended_by\""))
            write_file(text("%s/%s.%s.%s", aside, criterion_current_test->category,
                            criterion_current_test->name, strrchr(path, '/') + 1),
                       contents);
    }
    globfree(&files);
}

static void run_deferred(void)
{
    while (deferred_count > 0)
        deferred[--deferred_count]();
}

void harness_run(enum account account, void (*body)(void))
{
    if (account == ROOT_ACCOUNT && geteuid() != 0)
        skip("needs root");
    /* Orphans come here, so all that the test started can be found without trusting custody. */
    cr_assert(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    signal(SIGPIPE, SIG_IGN);
    make_surroundings();
    if (account == USER_ACCOUNT && geteuid() == 0)
        become_ordinary_user();

    const struct job *canary = start("exec sleep 900");
    body();
    cr_expect(job_is_running(canary), "the canary, a process outside any run, was killed");

    shell_end_jobs();
    run_deferred();
    expect_no_sanitizer_report();
    set_receipts_aside();
}

/* A run that a test left unswept has cgroups outside the folder. Only empty ones can go. */
static void remove_abandoned_cgroups(void)
{
    sh("find '%s' -xdev -type f -name '*.run' -size -1024k -exec grep -ahoP "
       "'\"(cgroup|meter)\":\"\\K/sys/fs/cgroup/[^\"]*custody-[a-z0-9]+(?=\")' {} + | "
       "xargs -rd '\\n' rmdir",
       folder);
}

void harness_clean_up(void)
{
    if (folder) {
        shell_end_jobs();
        run_deferred();
        kill_descendants();
        shell_drop_root(false);
        remove_abandoned_cgroups();
        /* Only a test that failed early has reports left, and they are the likely cause. */
        const char *reports = sh("cat '%s'/*", private_path("sanitizer")).out;
        if (*reports)
            cr_log_error("%.6000s", reports);
        /* In the background, since the folder holds the files that sh() would read back. */
        const struct job *removal =
            start("chmod -R u+rwX '%s'; rm -rf --one-file-system '%s'", folder, folder);
        ends_by(removal->pidfd, deadline_from_now());
    }
    scratch_free();
}

void defer(void (*undo)(void))
{
    cr_assert(deferred_count < MAX_DEFERRED);
    deferred[deferred_count++] = undo;
}

void skip(const char *format, ...)
{
    FORMATTED(reason, format);
    const char *ci = getenv("CI");
    cr_assert(!ci || strcmp(ci, "true") != 0, "a test may not skip in CI: %s", reason);
    cr_skip_test("%s", reason);
}

void require(const char *line, const char *reason)
{
    if (sh("%s", line).status != 0)
        skip("%s", reason);
}

void without_engine(void)
{
    setenv("DOCKER_HOST", text("unix://%s", private_path("no-engine.sock")), 1);
    unsetenv("DOCKER_CONTEXT");
}
