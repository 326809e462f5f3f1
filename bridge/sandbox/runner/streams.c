#include "bridge/sandbox/runner/streams.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/stream/pty.h"

/* Where that is not allowed, the command can still use the descriptor that it was given. */
static bool give_to(int fd, uid_t owner)
{
    return owner == geteuid() || fchown(fd, owner, (gid_t)-1) == 0;
}

static int open_terminal(struct runner_streams *streams, const struct runner_job *job,
                         int *channels, uid_t owner, struct error *error)
{
    int theirs = pty_open_pair(&streams->terminal);
    if (theirs < 0)
        return error_from_errno(error, "--tty: cannot open a terminal in the sandbox");
    ioctl(streams->terminal, TIOCSWINSZ, &job->size);
    give_to(theirs, owner);
    for (int i = 0; i < CHANNEL_CONTROL; i++)
        streams->command_ends[i] = i == 0 ? theirs : fd_copy(theirs);
    relay_open(&streams->relays[CHANNEL_STDIN], fd_take(&channels[CHANNEL_STDIN]),
               fd_copy(streams->terminal), false);
    relay_open(&streams->relays[CHANNEL_STDOUT], fd_copy(streams->terminal),
               fd_take(&channels[CHANNEL_STDOUT]), false);
    streams->relays[CHANNEL_STDOUT].pump.is_terminal = true;
    return 0;
}

static int open_pipe(struct runner_streams *streams, int stream, int *channel, uid_t owner,
                     struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno(error, "cannot make a pipe in the sandbox");
    give_to(ends[0], owner);
    if (stream == CHANNEL_STDIN) {
        streams->command_ends[stream] = ends[0];
        relay_open(&streams->relays[stream], fd_take(channel), ends[1], false);
    } else {
        streams->command_ends[stream] = ends[1];
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        relay_open(&streams->relays[stream], ends[0], fd_take(channel), false);
    }
    return 0;
}

static int open_pipes(struct runner_streams *streams, const struct runner_job *job, int *channels,
                      uid_t owner, struct error *error)
{
    for (int i = 0; i < CHANNEL_CONTROL; i++) {
        if (i == CHANNEL_STDERR && job->merges_streams)
            streams->command_ends[i] = fd_copy(streams->command_ends[CHANNEL_STDOUT]);
        else if (job->is_direct[i])
            streams->command_ends[i] = fd_take(&channels[i]);
        else if (open_pipe(streams, i, &channels[i], owner, error) < 0)
            return -error->code;
    }
    return 0;
}

int runner_streams_open(struct runner_streams *streams, const struct runner_job *job, int *channels,
                        uid_t owner, struct error *error)
{
    *streams = (struct runner_streams){
        {RELAY_UNUSED, RELAY_UNUSED, RELAY_UNUSED}, {-1, -1, -1}, .terminal = -1};
    int result = job->command.has_terminal ? open_terminal(streams, job, channels, owner, error)
                                           : open_pipes(streams, job, channels, owner, error);
    for (int i = 0; i < CHANNEL_CONTROL; i++)
        fd_close(&channels[i]);
    struct stat status;
    if (fstat(streams->command_ends[CHANNEL_STDIN], &status) == 0)
        streams->input = status.st_ino;
    return result;
}

int runner_streams_place(const struct runner_streams *streams, struct error *error)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (dup2(streams->command_ends[fd], fd) < 0)
            return error_from_errno(error, "cannot pass descriptors to the command");
    if (streams->terminal >= 0 && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
        return error_from_errno(error, "--tty: cannot give the command its terminal");
    return 0;
}

/* A terminal stays open, since the command may close it and then open /dev/tty. */
void runner_streams_hand_over(struct runner_streams *streams)
{
    for (int i = streams->terminal < 0 ? 0 : 1; i < CHANNEL_CONTROL; i++)
        fd_close(&streams->command_ends[i]);
}

void runner_streams_watch(struct runner_streams *streams, struct loop *loop)
{
    for (int i = 0; i < CHANNEL_CONTROL; i++)
        relay_watch(&streams->relays[i], loop);
}

/* The first one may only end a line that was begun. */
static void type_end_of_input(struct runner_streams *streams)
{
    struct relay *input = &streams->relays[CHANNEL_STDIN];
    struct termios modes;
    if (input->pump.source >= 0 || streams->has_typed_end ||
        tcgetattr(streams->terminal, &modes) < 0)
        return;
    streams->has_typed_end = true;
    buf_add_byte(&input->outlet.pending, (char)modes.c_cc[VEOF]);
    buf_add_byte(&input->outlet.pending, (char)modes.c_cc[VEOF]);
}

bool runner_streams_settle(struct runner_streams *streams)
{
    if (streams->terminal >= 0)
        type_end_of_input(streams);
    /* A terminal that nobody can see is hung up. */
    if (streams->terminal >= 0 && streams->relays[CHANNEL_STDOUT].outlet.failure) {
        relay_close(&streams->relays[CHANNEL_STDIN]);
        fd_close(&streams->terminal);
    }
    relay_settle(&streams->relays[CHANNEL_STDIN]);
    bool is_out_done = relay_settle(&streams->relays[CHANNEL_STDOUT]);
    return relay_settle(&streams->relays[CHANNEL_STDERR]) && is_out_done;
}

void runner_streams_cut(struct runner_streams *streams)
{
    streams->has_typed_end = true;
    relay_close(&streams->relays[CHANNEL_STDIN]);
    relay_cut(&streams->relays[CHANNEL_STDOUT]);
    relay_cut(&streams->relays[CHANNEL_STDERR]);
    fd_close(&streams->command_ends[CHANNEL_STDIN]);
}

bool runner_streams_are_held(const struct runner_streams *streams)
{
    return streams->relays[CHANNEL_STDOUT].pump.source >= 0 ||
           streams->relays[CHANNEL_STDERR].pump.source >= 0;
}
