#include "bridge/http/retry.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "helper/base/random.h"

#define FIRST_DELAY (200 * MILLISECOND)
#define MOST_FAILURES 4
#define MOST_REFUSALS_FOR_RATE 10
#define LONGEST_DELAY (5 * SECOND)

/* A number of seconds past this is a time of day, and one past a thousand times it, in
 * milliseconds. */
#define YEAR_2001 1e9

bool retry_is_in_doubt(const struct http_exchange *exchange)
{
    return exchange->result < 0 ? exchange->was_sent
                                : exchange->status >= 500 || exchange->status == 408;
}

static usec_t read_wait(const char *value)
{
    struct tm date = {0};
    value += strspn(value, " \t");
    double seconds = strptime(value, "%a, %d %b %Y %H:%M:%S", &date) ? (double)timegm(&date)
                                                                     : strtod(value, NULL);
    if (seconds > 1000 * YEAR_2001)
        seconds /= 1000;
    if (seconds > YEAR_2001)
        seconds -= (double)time(NULL);
    return seconds > 0 ? (usec_t)((seconds < 1e6 ? seconds : 1e6) * SECOND) : 0;
}

/* The longest wait in a header whose name begins so, or -1. Some add the name of the limit to it.
 */
static usec_t longest_wait(const struct http_exchange *exchange, const char *prefix)
{
    usec_t longest = -1;
    for (const char *line = buf_text(&exchange->headers); (line = strchr(line, '\n'));) {
        line++;
        const char *colon = line + strcspn(line, ":\n");
        if (strncasecmp(line, prefix, strlen(prefix)) == 0 && *colon == ':') {
            usec_t wait = read_wait(colon + 1);
            longest = wait > longest ? wait : longest;
        }
    }
    return longest;
}

static bool may_pass(const struct http_exchange *exchange)
{
    int result = exchange->result;
    if (result == 0)
        return exchange->status == 429 || (retry_is_in_doubt(exchange) && exchange->status != 501);
    return !exchange->is_untrusted && result != -EINTR && result != -EFBIG &&
           result != -ECANCELED && result != -EINVAL && result != -ELIBACC && result != -ELIBBAD;
}

usec_t retry_delay(const struct http_exchange *exchange, int failures)
{
    bool is_for_rate = exchange->status == 429;
    if (!may_pass(exchange) || failures >= (is_for_rate ? MOST_REFUSALS_FOR_RATE : MOST_FAILURES))
        return NEVER;
    usec_t asked = longest_wait(exchange, "Retry-After");
    if (asked < 0 && is_for_rate)
        asked = longest_wait(exchange, "X-RateLimit-Reset");
    usec_t backoff = usec_min(FIRST_DELAY << failures, LONGEST_DELAY);
    AUTO_FREE char *digits = random_hex(1);
    usec_t jitter = backoff / 2 * strtol(digits, NULL, 16) / 255;
    return (asked > backoff / 2 ? asked : backoff / 2) + jitter;
}
