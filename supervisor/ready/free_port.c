#include "supervisor/ready/free_port.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "helper/base/environment.h"
#include "helper/base/fd.h"
#include "helper/base/json_writer.h"
#include "helper/base/port_claim.h"
#include "helper/base/units.h"
#include "helper/base/utf8.h"

#define MAX_FREE_PORTS 16

struct free_ports {
    const struct texts *names;
    struct port_claim claims[MAX_FREE_PORTS];
    size_t count;
    struct options filled; /* it owns only what fill_options() replaces */
};

static bool applies(const struct options *options)
{
    return options->free_ports.count > 0;
}

static const char *fault_in(const struct options *options, size_t index)
{
    const char *name = options->free_ports.items[index];
    if (!*name || isdigit((unsigned char)*name) || name[strspn(name, ASCII_ALPHANUMERIC "_")])
        return "give the name of a variable, such as PORT";
    if (strcasecmp(name, "pid") == 0 || strcasecmp(name, "url") == 0 ||
        strcasecmp(name, "error") == 0 || text_after(name, "CUSTODY_"))
        return "custody uses that name itself; choose another";
    for (size_t i = 0; i < index; i++)
        if (strcasecmp(name, options->free_ports.items[i]) == 0)
            return "that name is given twice";
    return environment_get(&options->settings, name) ? "--env sets that variable too" : NULL;
}

static int check_names(struct options *options, struct error *error)
{
    if (options->free_ports.count > MAX_FREE_PORTS)
        return error_set(error, EINVAL, "--free-port can be given at most %d times",
                         MAX_FREE_PORTS);
    for (size_t i = 0; i < options->free_ports.count; i++) {
        const char *fault = fault_in(options, i);
        if (fault)
            return error_set(error, EINVAL, "cannot use --free-port '%s': %s",
                             options->free_ports.items[i], fault);
    }
    return 0;
}

static void *new_state(void)
{
    return memory_new(sizeof(struct free_ports));
}

static void free_filled(struct options *options)
{
    texts_free(&options->arguments);
    texts_free(&options->ready_checks);
    texts_free(&options->settings);
    texts_free(&options->cleanups);
    free(options->exec);
}

static void free_state(void *state)
{
    struct free_ports *ports = state;
    for (size_t i = 0; i < ports->count; i++)
        fd_close(&ports->claims[i].fd);
    free_filled(&ports->filled);
    free(ports);
}

/* The port whose {NAME} begins at `brace`, or 0. */
static int port_at(const struct free_ports *ports, const char *brace)
{
    for (size_t i = 0; i < ports->count; i++) {
        const char *rest = text_after(brace + 1, ports->names->items[i]);
        if (rest && *rest == '}')
            return ports->claims[i].port;
    }
    return 0;
}

static char *fill(const struct free_ports *ports, const char *text)
{
    AUTO_BUF filled = {0};
    for (const char *at = text; *at; at++) {
        int port = *at == '{' && (at == text || at[-1] != '$') ? port_at(ports, at) : 0;
        if (port) {
            buf_add_text(&filled, number_text(port).text);
            at += strcspn(at, "}");
        } else {
            buf_add_byte(&filled, *at);
        }
    }
    return text_copy(buf_text(&filled));
}

static struct texts fill_each(const struct free_ports *ports, const struct texts *texts)
{
    struct texts filled = {0};
    for (size_t i = 0; i < texts->count; i++)
        texts_adopt(&filled, fill(ports, texts->items[i]));
    return filled;
}

static void fill_options(struct free_ports *ports, const struct options *given)
{
    ports->filled = *given;
    ports->filled.arguments = fill_each(ports, &given->arguments);
    ports->filled.ready_checks = fill_each(ports, &given->ready_checks);
    ports->filled.settings = fill_each(ports, &given->settings);
    ports->filled.cleanups = fill_each(ports, &given->cleanups);
    ports->filled.exec = given->exec ? fill(ports, given->exec) : NULL;
}

/* The front and the keeper both hold the claims, so they last until the release is over. */
static int claim_ports(struct run *run, struct error *error)
{
    struct free_ports *ports = attachment_state(run, &free_port_attachment);
    ports->names = &run->options->free_ports;
    for (; ports->count < ports->names->count; ports->count++)
        if (port_claim(&ports->claims[ports->count], error) < 0)
            return error_set(error, error->code, "--free-port %s: %s",
                             ports->names->items[ports->count], error->text);
    fill_options(ports, run->options);
    run->options = &ports->filled;
    return 0;
}

void free_port_fill_inner(const struct run *run, struct options *inner)
{
    const struct free_ports *outer = attachment_state(run, &free_port_attachment);
    if (!outer)
        return;
    struct free_ports ports = *outer;
    for (size_t i = 0; i < ports.count; i++)
        if (texts_contain(&inner->free_ports, ports.names->items[i]))
            ports.claims[i].port = 0;
    fill_options(&ports, inner);
    free_filled(inner);
    *inner = ports.filled;
}

void free_port_export(const struct run *run, struct texts *environment)
{
    const struct free_ports *ports = attachment_state(run, &free_port_attachment);
    for (size_t i = 0; ports && i < ports->count; i++)
        environment_set(environment, ports->names->items[i],
                        number_text(ports->claims[i].port).text);
}

bool free_port_is_claimed(const struct run *run, int port)
{
    const struct free_ports *ports = attachment_state(run, &free_port_attachment);
    for (size_t i = 0; ports && i < ports->count; i++)
        if (ports->claims[i].port == port)
            return true;
    return false;
}

int free_port_named(const struct run *run, const char *name)
{
    const struct free_ports *ports = attachment_state(run, &free_port_attachment);
    for (size_t i = 0; ports && i < ports->count; i++)
        if (strcasecmp(ports->names->items[i], name) == 0)
            return ports->claims[i].port;
    return 0;
}

/* `port` is left to whoever writes the handshake, who may know better. */
static void add_to_handshake(const struct run *run, struct json_writer *writer)
{
    const struct free_ports *ports = attachment_state(run, &free_port_attachment);
    for (size_t i = 0; i < ports->count; i++) {
        AUTO_FREE char *key = text_copy(ports->names->items[i]);
        for (char *letter = key; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        if (!text_equal(key, "port"))
            json_put_integer(writer, key, ports->claims[i].port);
    }
}

const struct attachment free_port_attachment = {
    .applies = applies,
    .complete_options = check_names,
    .new_state = new_state,
    .free_state = free_state,
    .check = claim_ports,
    .add_environment = free_port_export,
    .add_to_handshake = add_to_handshake,
};
