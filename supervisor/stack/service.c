#include "supervisor/stack/service.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/mask/names.h"
#include "supervisor/protocol/channel.h"
#include "supervisor/ready/free_port.h"
#include "supervisor/serve/reporter.h"
#include "supervisor/stack/bulletin.h"
#include "supervisor/stack/output.h"
#include "teardown/resource/receipt.h"
#include "teardown/resource/services.h"

struct service {
    const struct stack *stack;
    size_t index;
    const char *name;
    const char *handshakes;
    int output; /* the stack's stderr */
};

void service_learn_secrets(const struct stack *stack, const char *handshakes,
                           struct secrets *secrets)
{
    AUTO_FREE struct handshake_state *state = memory_new(sizeof *state);
    struct handshake handshake;
    memset(state, 0, sizeof *state);
    state->length = strnlen(handshakes, HANDSHAKE_MAX_BYTES);
    memcpy(state->line, handshakes, state->length);
    handshake_begin(&handshake, &stack->run->options->rules, secrets, state);
    handshake_free(&handshake);
}

/* The stack has given the warnings already. This is the moment at which the service has its own
 * secrets and has written nothing yet. */
static void share_secrets(struct run *run, const struct texts *warnings)
{
    (void)warnings;
    const struct service *service = run->reporter_context;
    secrets_add_guesses(run->secrets, &service->stack->run->guessed_values);
    service_learn_secrets(service->stack, service->handshakes, run->secrets);
}

static void name_stack(const struct run *run, struct record *header)
{
    const struct service *service = run->reporter_context;
    record_add(header, "stack", service->stack->run->journal.run);
}

static void copy_output(struct run *run)
{
    const struct service *service = run->reporter_context;
    service_output_copy(run, service->name, service->output);
    bulletin_follow(service->stack, service->index, run);
}

static void report_released(struct run *run, const char *facts, const struct outcome *outcome)
{
    const struct service *service = run->reporter_context;
    const struct journal *outer = &service->stack->run->journal;
    AUTO_JOURNAL stack = JOURNAL_CLOSED;
    if (journal_open(&stack, outer->directory, outer->run, NULL) == 0) {
        AUTO_BUF receipt = {0};
        receipt_compose(&run->journal, facts, outcome, &receipt);
        stack.secrets = run->secrets;
        services_record_result(&stack, service->name, &receipt, outcome);
    }
    serve_reporter.released(run, facts, outcome);
}

static void inherit_options(const struct run *stack, struct options *options)
{
    const struct options *outer = stack->options;
    /* The stack has read every service's files, and some can be read only once. */
    texts_free(&options->redact_files);
    for (size_t i = 0; i < stack->secret_values.count; i++)
        texts_add(&options->secrets, stack->secret_values.items[i]);
    for (size_t i = 0; i < outer->unredacted.count; i++)
        texts_add(&options->unredacted, outer->unredacted.items[i]);
    bool can_keep = options->containment != CONTAIN_PIDNS && options->private_parts.count == 0;
    for (size_t i = 0; i < outer->kept_processes.count && can_keep; i++)
        texts_add(&options->kept_processes, outer->kept_processes.items[i]);
    for (size_t i = 0; i < outer->rules.secret_keys.count; i++)
        texts_add(&options->rules.secret_keys, outer->rules.secret_keys.items[i]);
    if (!texts_contain(&options->given, "file-mode"))
        options->file_mode = outer->file_mode;
    options->require_proof = options->require_proof || outer->require_proof;
    options->docker_shared = options->docker_shared || outer->docker_shared;
    options->quiet = options->quiet || outer->quiet;
}

static int choose_options(const struct service *service, size_t index, struct options *options,
                          struct error *error)
{
    AUTO_JSON *handshakes = NULL;
    const char *folder = service->stack->file.folder;
    options_init(options, COMMAND_HELPER);
    /* A cleanup step runs where its run was started. */
    if (chdir(folder) < 0)
        return error_from_errno(error, "cannot enter %s, the folder of the stack's file", folder);
    if (json_parse(service->handshakes, strlen(service->handshakes), &handshakes, error) < 0 ||
        stack_service_options(&service->stack->file, index, handshakes, options, error) < 0)
        return -EINVAL;
    inherit_options(service->stack->run, options);
    free_port_fill_inner(service->stack->run, options);
    return run_complete_options(options, error);
}

void service_run(const struct stack *stack, size_t index, const char *handshakes, int channel,
                 struct numbers *held)
{
    struct service service = {stack, index, stack->file.services[index].name, handshakes, -1};
    struct options options;
    struct error error;
    setsid();
    if (choose_options(&service, index, &options, &error) < 0) {
        channel_fail(&(struct channel){.fd = channel, .id = service.name}, "refused", error.text);
        _exit(EXIT_USAGE);
    }
    numbers_add(held, channel);
    for (size_t i = 0; i < options.kept_fds.count; i++)
        numbers_add(held, options.kept_fds.items[i]);
    fd_close_others(held->items, held->count, true);
    service.output = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fd_nullify(fd);

    struct reporter reporter = serve_reporter;
    reporter.keeps_descriptors = true; /* `held` may be many, and nothing else is left to close */
    reporter.warn = share_secrets;
    reporter.add_to_header = name_stack;
    reporter.accepted = copy_output;
    reporter.released = report_released;
    _exit(run_supervise(&options, &(struct caller){&reporter, &service, channel, service.name}));
}
