#include <criterion/criterion.h>

#include "bridge/docker/ssh_address.h"
#include "helper/base/memory.h"
#include "helper/base/texts.h"

Test(ssh_address, is_taken_apart)
{
    static const struct {
        const char *text, *user, *host, *port, *socket;
    } cases[] = {
        {"ssh://box", NULL, "box", NULL, NULL},
        {"ssh://box:/", NULL, "box", NULL, NULL},
        {"ssh://me@box-1.lan:2222", "me", "box-1.lan", "2222", NULL},
        {"ssh://me@corp@[::1]:22/run/a@b c.sock", "me@corp", "::1", "22", "/run/a@b c.sock"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_SSH_ADDRESS address = {0};
        cr_assert(ssh_address_parse(&address, cases[i].text), "%s", cases[i].text);
        cr_expect(text_equal(address.user, cases[i].user), "%s", cases[i].text);
        cr_expect(text_equal(address.host, cases[i].host), "%s", cases[i].text);
        cr_expect(text_equal(address.port, cases[i].port), "%s", cases[i].text);
        cr_expect(text_equal(address.socket, cases[i].socket), "%s", cases[i].text);
    }
}

Test(ssh_address, nonsense_options_and_shell_text_are_refused)
{
    static const char *const cases[] = {
        "ssh://",          "ssh://me@",       "ssh://@box",      "ssh://me:word@box", "ssh://-V",
        "ssh://-V@box",    "ssh://a b",       "ssh://$HOME@box", "ssh://box;",        "ssh://box:0",
        "ssh://box:70000", "ssh://box:22x",   "ssh://box:-1",    "ssh://[::1",        "ssh://[]",
        "ssh://box/a?b",   "ssh://box/a%20b", "ssh://box/a\nb",  "tcp://box",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_SSH_ADDRESS address = {0};
        cr_expect_not(ssh_address_parse(&address, cases[i]), "%s", cases[i]);
    }
}
