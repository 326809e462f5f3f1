/* custody completion */

#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/stream/say.h"
#include "supervisor/cli/commands.h"
#include "supervisor/cli/completion/scripts.h"
#include "supervisor/run/lifecycle.h"

static const struct {
    const char *name;
    void (*add_script)(struct buf *out);
} shells[] = {
    {"bash", completion_for_bash},
    {"zsh", completion_for_zsh},
    {"fish", completion_for_fish},
};

int command_completion(const struct options *options)
{
    const char *name = options->arguments.items[0];
    AUTO_BUF script = {0};
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (text_equal(shells[i].name, name))
            shells[i].add_script(&script);
    if (!script.length) {
        say(NULL, "there is no completion for '%s' (there is for bash, zsh and fish)", name);
        return EXIT_USAGE;
    }
    int result = fd_write_all(STDOUT_FILENO, script.data, script.length);
    if (result < 0)
        say(NULL, "cannot write the script: %s", strerror(-result));
    return result < 0 ? EXIT_USAGE : EXIT_SUCCESS;
}
