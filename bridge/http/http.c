#include "bridge/http/http.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "bridge/http/transfer.h"

/* It lasts for one batch: libcurl's own descriptors are not all close-on-exec. */
struct pool {
    struct http_batch *batch;
    CURLM *multi;
    struct transfer *slots;
    size_t slot_count;
    size_t started;
    size_t ended;
};

static void report(struct pool *pool, struct http_exchange *exchange)
{
    pool->ended++;
    if (pool->batch->finished)
        pool->batch->finished(pool->batch, (size_t)(exchange - pool->batch->exchanges));
}

static void retire(struct pool *pool, struct transfer *slot)
{
    struct http_exchange *exchange = slot->exchange;
    libcurl.multi_remove_handle(pool->multi, slot->easy);
    transfer_close(slot);
    report(pool, exchange);
}

static void start_next(struct pool *pool, struct transfer *slot)
{
    struct http_exchange *exchange = &pool->batch->exchanges[pool->started++];
    exchange->result = transfer_open(slot, exchange);
    if (exchange->result < 0) {
        report(pool, exchange);
    } else if (libcurl.multi_add_handle(pool->multi, slot->easy) != CURLM_OK) {
        transfer_conclude(slot, CURLE_FAILED_INIT);
        retire(pool, slot);
    }
}

static void fill_slots(struct pool *pool)
{
    for (size_t i = 0; i < pool->slot_count; i++)
        while (!pool->slots[i].easy && pool->started < pool->batch->count)
            start_next(pool, &pool->slots[i]);
}

static void retire_finished(struct pool *pool)
{
    int queued;
    for (CURLMsg *message; (message = libcurl.multi_info_read(pool->multi, &queued));) {
        struct transfer *slot = pool->slots;
        while (slot->easy != message->easy_handle)
            slot++;
        transfer_conclude(slot, message->data.result);
        retire(pool, slot);
    }
}

static int drive(struct pool *pool, struct error *error)
{
    while (pool->ended < pool->batch->count) {
        if (clock_now() >= pool->batch->deadline)
            return error_set(error, ETIMEDOUT, "no reply in time");
        size_t ended_before = pool->ended;
        int running;
        fill_slots(pool);
        CURLMcode code = libcurl.multi_perform(pool->multi, &running);
        retire_finished(pool);
        int result = pool->batch->connected ? pool->batch->connected(pool->batch, error) : 0;
        if (result < 0)
            return result;
        int timeout = clock_poll_timeout(usec_min(pool->batch->deadline, clock_after(60 * SECOND)));
        if (code == CURLM_OK && pool->ended == ended_before)
            code = libcurl.multi_poll(pool->multi, NULL, 0, timeout, NULL);
        if (code != CURLM_OK)
            return error_set(error, EIO, "libcurl failed with code %d", (int)code);
    }
    return 0;
}

static void fail_the_rest(struct pool *pool, int result, const struct error *problem)
{
    for (size_t i = 0; i < pool->slot_count; i++) {
        struct transfer *slot = &pool->slots[i];
        if (!slot->easy)
            continue;
        slot->exchange->result = result;
        slot->exchange->problem = *problem;
        retire(pool, slot);
    }
    while (pool->started < pool->batch->count) {
        struct http_exchange *exchange = &pool->batch->exchanges[pool->started++];
        exchange->result = result;
        exchange->problem = *problem;
        report(pool, exchange);
    }
}

void http_call_all(struct http_batch *batch)
{
    if (batch->count == 0)
        return;
    struct pool pool = {.batch = batch, .slot_count = batch->parallel ? batch->parallel : 1};
    pool.slots = memory_new(pool.slot_count * sizeof *pool.slots);
    struct error problem;
    int result = libcurl_load(&problem);
    if (result == 0 && !(pool.multi = libcurl.multi_init()))
        result = error_set(&problem, ENOMEM, "libcurl is out of memory or descriptors");
    if (result == 0)
        result = drive(&pool, &problem);
    if (result < 0)
        fail_the_rest(&pool, result, &problem);
    if (pool.multi)
        libcurl.multi_cleanup(pool.multi);
    free(pool.slots);
}

char *http_header(const struct http_exchange *exchange, const char *name)
{
    size_t name_length = strlen(name);
    for (const char *line = buf_text(&exchange->headers); (line = strchr(line, '\n'));) {
        line++;
        if (strncasecmp(line, name, name_length) != 0 || line[name_length] != ':')
            continue;
        const char *value = line + name_length + 1;
        value += strspn(value, " \t");
        size_t length = strcspn(value, "\r\n");
        while (length > 0 && strchr(" \t", value[length - 1]))
            length--;
        return text_copy_bytes(value, length);
    }
    return NULL;
}

void http_exchange_free(struct http_exchange *exchange)
{
    buf_free(&exchange->headers);
    buf_free(&exchange->body);
}
