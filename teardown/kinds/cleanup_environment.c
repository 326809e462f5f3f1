#include "teardown/kinds/cleanup_environment.h"

#include <string.h>

#include "bridge/docker/sha256.h"
#include "helper/base/environment.h"
#include "helper/base/memory.h"
#include "helper/base/random.h"
#include "helper/mask/names.h"

#define PLAIN_PREFIX "env."
#define SECRET_PREFIX "env_digest."
#define SALT "env_salt"
#define SALT_BYTES 16
#define GAP "\x1f" /* on both sides of a variable's name */

static struct texts remembered;

/* As in https://TOKEN@host, which has no password to be known by. */
static bool has_web_login(const char *value)
{
    const char *host = text_after(value, "https://");
    host = host ? host : text_after(value, "http://");
    return host && host[strcspn(host, "/@")] == '@';
}

/* These name locations, even if a secret happens to be a part of one. */
static bool is_location(const char *name, const char *value)
{
    static const char *const names[] = {"PATH", "PWD", "OLDPWD", "HOME", "TMPDIR"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(name, names[i]))
            return true;
    return text_equal(name, "DOCKER_HOST") && text_after(value, "unix://");
}

static bool is_secret(const char *name, const char *value, struct secrets *secrets)
{
    if (is_location(name, value))
        return false;
    AUTO_BUF by_value = {0};
    AUTO_BUF by_heuristics = {0};
    mask_secrets(secrets, value, strlen(value), &by_value);
    mask_message(NULL, value, strlen(value), &by_heuristics);
    return *value && (name_says_secret(name) || !text_equal(buf_text(&by_value), value) ||
                      !text_equal(buf_text(&by_heuristics), value) || has_web_login(value) ||
                      strstr(value, "PRIVATE KEY-----"));
}

/* NAME=DIGEST, to be freed. */
static char *digest_setting(const char *salt, const char *name, const char *value)
{
    AUTO_FREE char *salted = TEXT_JOIN(salt, name, "=", value);
    AUTO_FREE char *digest = sha256_hex(salted);
    return TEXT_JOIN(name, "=", digest);
}

void cleanup_environment_record(struct record *record, const struct texts *environment,
                                struct secrets *secrets)
{
    AUTO_FREE char *salt = random_hex(SALT_BYTES);
    record_add(record, SALT, salt);
    for (size_t i = 0; i < environment->count; i++) {
        const char *setting = environment->items[i];
        const char *sign = strchr(setting, '=');
        if (!sign)
            continue;
        AUTO_FREE char *name = text_copy_bytes(setting, (size_t)(sign - setting));
        AUTO_FREE char *digest =
            is_secret(name, sign + 1, secrets) ? digest_setting(salt, name, sign + 1) : NULL;
        AUTO_FREE char *field = text_format("%s%zu", digest ? SECRET_PREFIX : PLAIN_PREFIX, i);
        record_add(record, field, digest ? digest : setting);
    }
    cleanup_environment_remember(environment);
}

void cleanup_environment_remember(const struct texts *settings)
{
    for (size_t i = 0; i < settings->count; i++)
        environment_apply(&remembered, settings->items[i]);
}

static void restore_secret(const char *salt, const char *recorded,
                           struct step_environment *environment)
{
    AUTO_FREE char *name = text_copy_bytes(recorded, strcspn(recorded, "="));
    const char *value = environment_get(&remembered, name);
    value = value ? value : getenv(name);
    if (!value) {
        texts_add(&environment->missing, name);
        return;
    }
    AUTO_FREE char *digest = digest_setting(salt, name, value);
    if (!text_equal(digest, recorded))
        texts_add(&environment->different, name);
    environment_set(&environment->settings, name, value);
    texts_add(&environment->secrets, value);
    if (!name_says_secret(name))
        guess_from_value(&environment->named, value);
}

void cleanup_environment_restore(const struct record *record, struct step_environment *environment)
{
    const char *salt = record_get(record, SALT);
    *environment = (struct step_environment){.is_recorded = salt != NULL};
    if (!salt) {
        environment_inherit(&environment->settings);
        return;
    }
    for (size_t i = 0; i < record->count; i++) {
        const struct field *field = &record->fields[i];
        if (text_after(field->name, PLAIN_PREFIX))
            texts_add(&environment->settings, field->value);
        else if (text_after(field->name, SECRET_PREFIX))
            restore_secret(salt, field->value, environment);
    }
}

/* The settings whose value is in `shell` and is masked as a whole. */
static void find_quoted(const char *shell, const struct texts *environment, struct secrets *secrets,
                        struct texts *quoted)
{
    for (size_t i = 0; i < environment->count; i++) {
        const char *sign = strchr(environment->items[i], '=');
        AUTO_BUF masked = {0};
        if (sign && strstr(shell, sign + 1))
            mask_secrets(secrets, sign + 1, strlen(sign + 1), &masked);
        if (text_equal(buf_text(&masked), MASK_TEXT))
            texts_add(quoted, environment->items[i]);
    }
}

char *cleanup_environment_take_out(const char *shell, const struct texts *environment,
                                   struct secrets *secrets)
{
    AUTO_TEXTS quoted = {0};
    find_quoted(shell, environment, secrets, &quoted);
    if (quoted.count == 0 || strstr(shell, GAP))
        return NULL;
    struct buf out = {0};
    while (*shell) {
        const char *best = NULL;
        size_t longest = 0;
        for (size_t i = 0; i < quoted.count; i++) {
            const char *value = strchr(quoted.items[i], '=') + 1;
            if (text_after(shell, value) && strlen(value) > longest) {
                best = quoted.items[i];
                longest = strlen(value);
            }
        }
        if (best)
            buf_format(&out, GAP "%.*s" GAP, (int)strcspn(best, "="), best);
        else
            buf_add_byte(&out, *shell);
        shell += best ? longest : 1;
    }
    return buf_take(&out);
}

char *cleanup_environment_put_back(const char *shell, const struct step_environment *environment)
{
    AUTO_BUF out = {0};
    for (bool is_name = false; *shell; is_name = !is_name) {
        size_t length = strcspn(shell, GAP);
        AUTO_FREE char *part = text_copy_bytes(shell, length);
        const char *text = is_name ? environment_get(&environment->settings, part) : part;
        if (!text || (is_name && texts_contain(&environment->different, part)))
            return NULL;
        buf_add_text(&out, text);
        shell += length + (shell[length] != '\0');
    }
    return buf_take(&out);
}

static void list_names(const struct texts *names, const char *label, struct buf *out)
{
    if (names->count > 0)
        buf_format(out, "; %s: %s", label, names->items[0]);
    for (size_t i = 1; i < names->count; i++)
        buf_format(out, ", %s", names->items[i]);
}

char *cleanup_environment_doubt(const struct step_environment *environment, bool can_force)
{
    if (!environment->is_recorded)
        return text_copy("an older custody did not record the run's environment; --force runs the "
                         "step with the sweep's own");
    if (environment->missing.count + environment->different.count == 0)
        return NULL;
    struct buf why = {0};
    buf_add_text(&why, "the step needs the run's secret variables, which are not stored");
    list_names(&environment->missing, "not set here", &why);
    list_names(&environment->different, "different here", &why);
    buf_add_text(&why, "; set them and sweep again");
    buf_add_text(&why, can_force ? ", or use --force to run it as they are" : "");
    return buf_take(&why);
}

void cleanup_environment_free(struct step_environment *environment)
{
    texts_free(&environment->settings);
    texts_free(&environment->secrets);
    texts_free(&environment->named);
    texts_free(&environment->missing);
    texts_free(&environment->different);
}
