#include "bridge/http/curl.h"

#include <errno.h>
#include <stdbool.h>

#include "helper/base/library.h"

struct libcurl libcurl;

int libcurl_load(struct error *error)
{
    static const char *const sonames[] = {"libcurl.so.4", "libcurl-gnutls.so.4", NULL};
    static const struct library_symbol symbols[] = {
        {"curl_global_init", &libcurl.global_init},
        {"curl_easy_init", &libcurl.easy_init},
        {"curl_easy_setopt", &libcurl.easy_setopt},
        {"curl_easy_getinfo", &libcurl.easy_getinfo},
        {"curl_easy_strerror", &libcurl.easy_strerror},
        {"curl_easy_perform", &libcurl.easy_perform},
        {"curl_easy_send", &libcurl.easy_send},
        {"curl_easy_recv", &libcurl.easy_recv},
        {"curl_easy_cleanup", &libcurl.easy_cleanup},
        {"curl_multi_init", &libcurl.multi_init},
        {"curl_multi_add_handle", &libcurl.multi_add_handle},
        {"curl_multi_remove_handle", &libcurl.multi_remove_handle},
        {"curl_multi_perform", &libcurl.multi_perform},
        {"curl_multi_poll", &libcurl.multi_poll},
        {"curl_multi_info_read", &libcurl.multi_info_read},
        {"curl_multi_cleanup", &libcurl.multi_cleanup},
        {"curl_slist_append", &libcurl.slist_append},
        {"curl_slist_free_all", &libcurl.slist_free_all},
    };
    static bool loaded;
    if (loaded)
        return 0;
    int result = library_load(sonames, symbols, COUNT_OF(symbols), error);
    if (result < 0)
        return result;
    CURLcode code = libcurl.global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return error_set(error, ELIBBAD, "cannot start libcurl: %s", libcurl.easy_strerror(code));
    loaded = true;
    return 0;
}
