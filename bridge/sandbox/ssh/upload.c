#include "bridge/sandbox/ssh/upload.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "bridge/sandbox/inside/link.h"
#include "bridge/sandbox/inside/static_program.h"
#include "bridge/sandbox/ssh/exchange.h"
#include "bridge/sandbox/ssh/scripts.h"
#include "helper/base/fd.h"

/* For a slow line. One that is silent is given up much sooner, by ssh. */
#define UPLOAD_TIMEOUT (600 * SECOND)

char *upload_find(const char *architecture)
{
    return architecture && static_program_runs_on(architecture) ? static_program_path() : NULL;
}

int upload_send(struct sandbox *sandbox, const char *architecture, struct error *error)
{
    AUTO_FREE char *source = upload_find(architecture);
    AUTO_CLOSE int program = source ? open(source, O_RDONLY | O_CLOEXEC) : -1;
    struct stat file;
    if (program < 0 || fstat(program, &file) < 0)
        return 0;
    AUTO_LOGIN login = {0};
    if (login_open(&login, sandbox, sandbox->state, false, error) < 0)
        return -EIO;
    AUTO_FREE char *target = text_format("%s/.custody", sandbox_get(sandbox, "path"));
    sandbox_set(sandbox, "inside", target);
    AUTO_FREE char *script = remote_upload(sandbox, file.st_size);
    login.input = program;
    login.timeout = UPLOAD_TIMEOUT;
    int status = exchange_run(&login, script, &(struct buf){.data = ""}, error);
    if (status != 0)
        sandbox_set(sandbox, "inside", NULL);
    else if (!sandbox_get(sandbox, "custody"))
        sandbox_set(sandbox, "custody", target);
    return status < 0 ? status : sandbox->record(sandbox, error);
}

int upload_link(struct sandbox *sandbox, struct error *error)
{
    if (!sandbox_get(sandbox, "inside"))
        return 0;
    AUTO_FREE char *script = remote_inside(sandbox);
    AUTO_LOGIN login = {0};
    AUTO_BUF early = {0};
    if (login_open(&login, sandbox, sandbox->state, false, error) < 0 ||
        exchange_hand_over(&login, script, &early, error) < 0)
        return -EIO;
    struct pulse pulse = login_pulse(sandbox);
    usec_t silence = (usec_t)pulse.seconds * pulse.misses * SECOND;
    struct link_stream stream = {.fd = login.out.fd,
                                 .early = &early,
                                 .is_shared = sandbox->role == SANDBOX_SHARED,
                                 .heartbeat = silence,
                                 .timeout = silence,
                                 .start_timeout = login.timeout};
    sandbox->link = link_start(&stream, sandbox->interrupt, error);
    if (!sandbox->link)
        return error->code == ENOEXEC ? 0 : -EIO;
    fd_close(&login.out.fd);
    login_keep(&login);
    return 0;
}
