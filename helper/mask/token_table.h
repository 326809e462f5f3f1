/* The well-known token formats, and a fast search for their prefixes. */
#pragma once

#include <stddef.h>

enum token_body {
    BODY_UPPER,        /* capitals and digits */
    BODY_ALPHANUMERIC, /* letters and digits */
    BODY_WORD,         /* and underscores */
    BODY_URL,          /* and hyphens */
    BODY_DOTTED,       /* and dots, though not at the end */
    BODY_JWT,          /* the same, with at least one dot */
    BODY_PEM,          /* the rest of a private key's first line */
};

struct token_format {
    char prefix[20]; /* 3 bytes or more */
    enum token_body body;
    unsigned char least;    /* how many bytes follow the prefix, at least */
    unsigned char unbroken; /* how many of them are letters and digits in a row, at least */
};

/* Ends with an empty prefix. */
extern const struct token_format token_formats[];

/* The first place from `at` on where a prefix may begin, even one cut off by the end of the text;
 * `length` if there is none. */
size_t token_table_search(const char *bytes, size_t at, size_t length);
