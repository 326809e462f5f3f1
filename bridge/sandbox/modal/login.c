#include "bridge/sandbox/modal/login.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "bridge/python.h"
#include "bridge/sandbox/cloud/cloud.h"
#include "helper/base/base64.h"
#include "helper/base/environment.h"
#include "helper/base/file.h"
#include "helper/tree/bounded_command.h"

#define LOGIN_LIMIT ((size_t)4 << 20)
#define BLANKS " \t\r\n"
#define MARGIN_SECONDS 120 /* Hermes renews no sooner than this */
#define RENEWAL_TIMEOUT (45 * SECOND)
#define PYTHON_VARIABLE "CUSTODY_HERMES_PYTHON"

/* Ending it between the portal's reply and the write would lose the login. Hermes' own words may
 * quote a token, so only the kind of failure is printed. */
static const char renewal[] = "import sys; sys.path[:] = filter(None, sys.path)\n"
                              "import os, signal\n"
                              "for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:\n"
                              "    signal.signal(number, signal.SIG_IGN)\n"
                              "report, null = os.dup(1), os.open(os.devnull, os.O_WRONLY)\n"
                              "os.dup2(null, 1); os.dup2(null, 2)\n"
                              "try:\n"
                              "    from hermes_cli.auth import resolve_nous_access_token\n"
                              "    resolve_nous_access_token()\n"
                              "except Exception as error:\n"
                              "    kind = getattr(error, 'code', None) or type(error).__name__\n"
                              "    if isinstance(error, ImportError):\n"
                              "        kind = 'no Hermes there; set " PYTHON_VARIABLE "'\n"
                              "    os.write(report, str(kind).encode())\n"
                              "    sys.exit(1)\n";

static char *hermes_path(const char *name)
{
    const char *own = cloud_variable("HERMES_HOME");
    const char *home = own ? own : cloud_variable("HOME");
    return home ? text_format("%s%s/%s", home, own ? "" : "/.hermes", name) : NULL;
}

static char *member(const struct json *object, const char *name)
{
    const char *text = json_text(json_get(object, name));
    return text && text[strspn(text, BLANKS)] ? text_trimmed(text, BLANKS) : NULL;
}

/* ISO 8601, in UTC unless it gives a zone. */
static bool parse_time(const char *text, time_t *when)
{
    struct tm parts = {0};
    struct tm zone = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%d", &parts) : NULL;
    rest = rest && *rest ? strptime(rest + 1, "%H:%M:%S", &parts) : rest;
    if (!rest)
        return false;
    rest += strspn(rest, ".0123456789");
    if (*rest && !strptime(rest, "%z", &zone))
        return false;
    *when = timegm(&parts) - zone.tm_gmtoff;
    return true;
}

struct login login_read(void)
{
    AUTO_FREE char *path = hermes_path("auth.json");
    AUTO_BUF text = {0};
    AUTO_JSON *file = NULL;
    struct stat about;
    if (path && stat(path, &about) == 0 && S_ISREG(about.st_mode) &&
        file_read(AT_FDCWD, path, LOGIN_LIMIT, &text) == 0)
        json_parse(buf_text(&text), text.length, &file, NULL);
    const struct json *provider = json_get(json_get(file, "providers"), "nous");
    AUTO_FREE char *expiry = member(provider, "expires_at");
    struct login login = {.token = member(provider, "access_token"),
                          .refresh_token = member(provider, "refresh_token")};
    login.expires = parse_time(expiry, &login.expiry);
    return login;
}

void login_free(struct login *login)
{
    free(login->token);
    free(login->refresh_token);
    *login = (struct login){0};
}

bool login_lasts(const struct login *login, usec_t duration)
{
    return !login->expires || login->expiry - time(NULL) > duration / SECOND + MARGIN_SECONDS;
}

static char *python_of_hermes(bool *is_named)
{
    AUTO_FREE char *program = path_find_program("hermes");
    AUTO_FREE char *script = program ? realpath(program, NULL) : NULL;
    return script ? python_behind(script, is_named) : NULL;
}

char *login_find_python(const char *recorded)
{
    const char *chosen = cloud_variable(PYTHON_VARIABLE);
    if (chosen)
        return strchr(chosen, '/') ? path_absolute(chosen) : path_find_program(chosen);
    if (recorded && path_is_program(recorded))
        return text_copy(recorded);
    bool is_named = false;
    AUTO_FREE char *behind = python_of_hermes(&is_named);
    AUTO_FREE char *installed = hermes_path("hermes-agent/venv/bin/python");
    if (!is_named && installed && path_is_program(installed))
        return path_absolute(installed);
    if (behind && path_is_program(behind))
        return path_absolute(behind);
    return path_find_program("python3");
}

static int run_hermes(const struct login *login, const char *python, struct error *error)
{
    AUTO_TEXTS argv = {0};
    AUTO_TEXTS environment = {0};
    texts_add(&argv, python);
    texts_add(&argv, "-c");
    texts_add(&argv, renewal);
    environment_inherit(&environment);
    struct bounded_command step = {.argv = argv.items,
                                   .environment = &environment,
                                   .timeout = RENEWAL_TIMEOUT,
                                   .output = tail_new(120)};
    int result = bounded_command_run(&step, error);
    if (result < 0) {
        AUTO_BUF said = {0};
        struct secrets *secrets = secrets_new();
        secrets_add(secrets, login->token, strlen(login->token), NULL);
        secrets_add(secrets, login->refresh_token, strlen(login->refresh_token), NULL);
        tail_render(step.output, secrets, &said);
        secrets_free(secrets);
        result = error_set(error, EACCES, "%s: %s", python, said.length ? said.data : error->text);
    }
    tail_free(step.output);
    return result;
}

int login_renew(struct login *login, const char *python, struct error *error)
{
    if (!login->token || !login->refresh_token)
        return error_set(error, EACCES, "it has no refresh token");
    if (!python)
        return error_set(error, ENOENT, "no Python has Hermes; set " PYTHON_VARIABLE);
    int result = run_hermes(login, python, error);
    login_free(login);
    *login = login_read();
    return result;
}

char *login_account(const char *token)
{
    const char *payload = strchr(token, '.');
    AUTO_BUF text = {0};
    AUTO_JSON *claims = NULL;
    if (payload && base64_decode(&text, payload + 1, strcspn(payload + 1, ".")))
        json_parse(buf_text(&text), text.length, &claims, NULL);
    AUTO_FREE char *issuer = member(claims, "iss");
    AUTO_FREE char *user = member(claims, "sub");
    AUTO_FREE char *organization = member(claims, "org_id");
    return user ? text_format("%s\n%s\n%s", issuer ? issuer : "", user,
                              organization ? organization : "")
                : NULL;
}
