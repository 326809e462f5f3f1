/* Where a credential may be sent. A refusal's message goes on from "the address ". */
#pragma once

#include "helper/base/error.h"

/* The URL without slashes or blanks at its end, to be freed. */
char *trust_tidy(const char *url);

/* Accepts https, and http to this machine, with a host, perhaps a port and a path, and no more. */
int trust_check(const char *url, struct error *error);

/* For an address that a reply named. It must also have the host of `service`, or one below that. */
int trust_check_named(const char *service, const char *named, struct error *error);

/* Whether `named` is acceptable and both are below one domain of the form VENDOR.TLD. Such a domain
 * has a single owner, which a host's parent in general has not. `vendor` may be NULL. */
bool trust_shares_domain(const char *service, const char *named, const char *vendor);
