/* Working out the tool gateway's address, which sends nothing. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "bridge/sandbox/modal/gateway.h"

static void origin_is(const char *expected)
{
    AUTO_FREE char *origin = gateway_origin(NULL);
    cr_assert(text_equal(origin, expected), "it is %s", origin);
}

Test(gateway, the_origin_falls_back_step_by_step)
{
    clearenv();
    origin_is("https://modal-gateway.nousresearch.com");
    setenv("TOOL_GATEWAY_DOMAIN", " localhost:9/ ", 1);
    origin_is("https://modal-gateway.localhost:9");
    setenv("TOOL_GATEWAY_SCHEME", "HTTP", 1);
    origin_is("http://modal-gateway.localhost:9");
    setenv("TOOL_GATEWAY_SCHEME", "ftp", 1);
    origin_is(NULL);
    setenv("MODAL_GATEWAY_URL", "http://127.0.0.1:9/", 1);
    origin_is("http://127.0.0.1:9");
}
