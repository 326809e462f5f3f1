#include "bridge/sandbox/docker/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/docker/discover.h"
#include "helper/base/base64.h"
#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/file.h"
#include "helper/base/json_writer.h"
#include "helper/base/utf8.h"
#include "helper/tree/spawn.h"

/* The key under which `docker login` files the default registry. */
#define DEFAULT_REGISTRY "https://index.docker.io/v1/"
#define TEXT_LIMIT (16 << 20)

/* It may be waiting for the user to unlock a key ring. */
#define HELPER_TIMEOUT (120 * SECOND)

static void add_base64url(struct buf *out, const struct buf *bytes)
{
    size_t at = out->length;
    base64_encode(out, bytes->data, bytes->length);
    for (; at < out->length; at++)
        if (out->data[at] == '+' || out->data[at] == '/')
            out->data[at] = out->data[at] == '+' ? '-' : '_';
}

static char *registry_of(const char *image)
{
    size_t length = strcspn(image, "/");
    AUTO_FREE char *first = text_copy_bytes(image, length);
    bool is_host = image[length] && (strpbrk(first, ".:") || text_equal(first, "localhost"));
    bool is_default = text_equal(first, "docker.io") || text_equal(first, "index.docker.io");
    return text_copy(is_host && !is_default ? first : DEFAULT_REGISTRY);
}

static char *host_of(const char *address)
{
    const char *host = strstr(address, "://") ? strstr(address, "://") + 3 : address;
    return text_copy_bytes(host, strcspn(host, "/"));
}

static const struct json *entry_for(const struct json *table, const char *registry)
{
    AUTO_FREE char *wanted = host_of(registry);
    const struct json *found = json_get(table, registry);
    for (const struct json *entry = json_first(table); entry && !found; entry = entry->next) {
        AUTO_FREE char *host = host_of(entry->key ? entry->key : "");
        if (text_equal(host, wanted))
            found = entry;
    }
    return found;
}

static void add_header(struct buf *out, const char *registry, const char *user, const char *secret)
{
    AUTO_BUF login = {0};
    struct json_writer writer = {.out = &login};
    bool is_token = text_equal(user, "<token>");
    json_begin_object(&writer, NULL);
    json_put_text(&writer, "serveraddress", registry);
    json_put_text(&writer, "username", is_token ? "" : user);
    json_put_text(&writer, is_token ? "identitytoken" : "password", secret);
    json_end_object(&writer);
    buf_add_text(out, "X-Registry-Auth: ");
    add_base64url(out, &login);
}

static int converse(int fd, const char *question, struct buf *answer)
{
    usec_t deadline = clock_after(HELPER_TIMEOUT);
    send(fd, question, strlen(question), MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    while (answer->length < TEXT_LIMIT && fd_wait(fd, POLLIN, deadline)) {
        char piece[4096];
        ssize_t count = fd_read(fd, piece, sizeof piece);
        if (count <= 0)
            return 0;
        buf_add(answer, piece, (size_t)count);
    }
    return -ETIMEDOUT;
}

static int run_helper(char *program, const char *registry, struct buf *answer, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_from_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    AUTO_TEXTS environment = {0};
    environment_inherit(&environment);
    char verb[] = "get";
    char *argv[] = {program, verb, NULL};
    pid_t pid = 0;
    struct spawn spawn = {
        .argv = argv, .environment = &environment, .terminal = -1, .cgroup = -1, .pid = &pid};
    spawn_place(&spawn, ends[1], STDIN_FILENO);
    spawn_place(&spawn, ends[1], STDOUT_FILENO);
    spawn_place(&spawn, nowhere, STDERR_FILENO);
    enum spawn_result started = spawn_start(&spawn, error);
    close(ends[1]);
    if (started != SPAWN_STARTED)
        return -ENOENT;
    int result = converse(ours, registry, answer);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return result < 0 ? error_set(error, -result, "%s did not answer", program) : 0;
}

/* What it says is never repeated, since it may hold the secret. */
static int ask_helper(const char *name, const char *registry, struct buf *out, struct error *error)
{
    AUTO_FREE char *program = text_format("docker-credential-%s", name);
    AUTO_BUF answer = {0};
    if (run_helper(program, registry, &answer, error) < 0)
        return -EIO;
    AUTO_JSON *login = NULL;
    json_parse(buf_text(&answer), answer.length, &login, NULL);
    const char *user = json_text(json_get(login, "Username"));
    const char *secret = json_text(json_get(login, "Secret"));
    if (user && secret && *secret)
        add_header(out, registry, user, secret);
    else if (!login && !strstr(buf_text(&answer), "credentials not found"))
        return error_set(error, EIO, "`%s get` failed for %s", program, registry);
    return 0;
}

static void use_stored(const struct json *entry, const char *registry, struct buf *out)
{
    const char *token = json_text(json_get(entry, "identitytoken"));
    const char *auth = json_text(json_get(entry, "auth"));
    AUTO_BUF pair = {0};
    if (auth)
        base64_decode(&pair, auth, strspn(auth, ASCII_ALPHANUMERIC "+/"));
    char *colon = pair.data ? strchr(pair.data, ':') : NULL;
    if (token && *token) {
        add_header(out, registry, "<token>", token);
    } else if (colon) {
        *colon = '\0';
        add_header(out, registry, pair.data, colon + 1);
    }
}

/* As for the docker command, a login here comes first, and a value that is not JSON has none. */
static bool use_variable(const char *registry, struct buf *out)
{
    const char *text = getenv("DOCKER_AUTH_CONFIG");
    AUTO_JSON *config = NULL;
    if (!text || json_parse(text, strlen(text), &config, NULL) < 0)
        return false;
    size_t length = out->length;
    use_stored(entry_for(json_get(config, "auths"), registry), registry, out);
    return out->length > length;
}

int credentials_header(const char *image, struct buf *out, struct error *error)
{
    AUTO_FREE char *registry = registry_of(image);
    if (use_variable(registry, out))
        return 0;
    AUTO_FREE char *directory = docker_config_directory();
    AUTO_FREE char *path = text_format("%s/config.json", directory);
    AUTO_BUF text = {0};
    AUTO_JSON *config = NULL;
    if (file_read(AT_FDCWD, path, TEXT_LIMIT, &text) < 0 || text.length == 0)
        return 0;
    if (json_parse(text.data, text.length, &config, NULL) < 0)
        return error_set(error, EINVAL, "%s is not JSON", path);
    const char *helper = json_text(entry_for(json_get(config, "credHelpers"), registry));
    if (!helper)
        helper = json_text(json_get(config, "credsStore"));
    if (helper && *helper)
        return ask_helper(helper, registry, out, error);
    use_stored(entry_for(json_get(config, "auths"), registry), registry, out);
    return 0;
}
