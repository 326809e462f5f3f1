/* The part of libcurl that custody uses. Linking it would cost every run several milliseconds. */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "helper/base/error.h"

struct libcurl {
    CURLcode (*global_init)(long flags);
    CURL *(*easy_init)(void);
    CURLcode (*easy_setopt)(CURL *easy, CURLoption option, ...);
    CURLcode (*easy_getinfo)(CURL *easy, CURLINFO info, ...);
    const char *(*easy_strerror)(CURLcode code);
    CURLcode (*easy_perform)(CURL *easy);
    CURLcode (*easy_send)(CURL *easy, const void *bytes, size_t length, size_t *sent);
    CURLcode (*easy_recv)(CURL *easy, void *bytes, size_t size, size_t *received);
    void (*easy_cleanup)(CURL *easy);
    CURLM *(*multi_init)(void);
    CURLMcode (*multi_add_handle)(CURLM *multi, CURL *easy);
    CURLMcode (*multi_remove_handle)(CURLM *multi, CURL *easy);
    CURLMcode (*multi_perform)(CURLM *multi, int *running);
    CURLMcode (*multi_poll)(CURLM *multi, struct curl_waitfd *extra, unsigned count, int timeout,
                            int *ready);
    CURLMsg *(*multi_info_read)(CURLM *multi, int *queued);
    CURLMcode (*multi_cleanup)(CURLM *multi);
    struct curl_slist *(*slist_append)(struct curl_slist *list, const char *text);
    void (*slist_free_all)(struct curl_slist *list);
};

/* Usable once libcurl_load() has succeeded. */
extern struct libcurl libcurl;

/* Loads the library the first time, and costs nothing after that. */
int libcurl_load(struct error *error);

/* The library that is loaded may be newer than the headers. */
#if LIBCURL_VERSION_NUM < 0x075000
#define CURLOPT_PREREQFUNCTION ((CURLoption)20312)
#define CURLOPT_PREREQDATA ((CURLoption)10313)
#define CURL_PREREQFUNC_OK 0
#endif
