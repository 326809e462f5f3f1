#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "bridge/sandbox/inside/inside.h"
#include "bridge/sandbox/runner/runner.h"
#include "helper/base/fd.h"
#include "helper/base/program.h"
#include "helper/cgroup/delegation.h"
#include "helper/process/process.h"
#include "helper/stream/say.h"
#include "supervisor/cli/help.h"
#include "supervisor/cli/parse.h"
#include "supervisor/run/lifecycle.h"
#include "supervisor/run/metering.h"
#include "supervisor/run/setup.h"

/* The other of front and keeper, or else a sweep, finishes what this process was doing. */
static void die_of_exhaustion(void)
{
    static const char message[] = "custody: out of memory (`custody sweep` finishes a release)\n";
    fd_write_all(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_UNVERIFIED);
}

static int print_help(const struct command_entry *entry, int fd)
{
    AUTO_BUF text = {0};
    if (entry)
        help_command(entry, &text);
    else
        help_overview(&text);
    fd_write_all(fd, text.data, text.length);
    return fd == STDOUT_FILENO ? EXIT_SUCCESS : EXIT_USAGE;
}

static int refuse(const struct error *error)
{
    say(NULL, "%s", error->text);
    return EXIT_USAGE;
}

/* The message may quote a word that holds a secret. */
static int refuse_words(char **words, const struct error *error)
{
    AUTO_OPTIONS options = {0};
    options_init(&options, COMMAND_RUN);
    parse_despite_faults(words, &options);
    setup_say_masked(&options, error->text);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    memory_on_exhaustion(die_of_exhaustion);
    if (fd_reserve_standard() < 0)
        return EXIT_USAGE;
    /* An outer run recognizes an inner one by this name. */
    if (program_is_static())
        process_name_as_custody();
    if (argc < 2)
        return print_help(NULL, STDERR_FILENO);
    /* Only backends start this, so it is in no help. */
    if (strcmp(argv[1], "inside") == 0) {
        if (text_equal(argv[2], "idle"))
            inside_idle();
        if (text_equal(argv[2], "with"))
            inside_make_folders(argv + 3);
        return inside_main(runner_main);
    }
    if (strcmp(argv[1], "--version") == 0) {
        print_line("custody %s", CUSTODY_VERSION);
        return EXIT_SUCCESS;
    }
    bool wants_help =
        !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help");
    if (wants_help && argc == 2)
        return print_help(NULL, STDOUT_FILENO);

    struct error error;
    const struct command_entry *entry = parse_command(argv[1 + wants_help], &error);
    if (!entry)
        return refuse(&error);
    AUTO_OPTIONS options = {0};
    options_init(&options, entry->command);
    enum parse_result result =
        wants_help ? PARSE_HELP : parse_words(entry, argv + 2, &options, &error);
    if (result == PARSE_HELP)
        return print_help(entry, STDOUT_FILENO);
    if (result != PARSE_FAILED)
        metering_make_room(&options);
    int status = result == PARSE_FAILED ? refuse_words(argv + 2, &error) : entry->perform(&options);
    delegation_step_back();
    return status;
}
