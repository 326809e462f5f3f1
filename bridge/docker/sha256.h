/* SHA-256, by which the docker CLI names a context's folder. */
#pragma once

/* The digest of `text` in lower-case hex, to be freed. */
char *sha256_hex(const char *text);
