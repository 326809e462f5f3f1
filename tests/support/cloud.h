/* Fakes of paid services, on loopback: tests/fakes/cloud/server.py says what they can be asked. */
#pragma once

#include "tests/support/harness.h"

/* Unsets every service's credentials and address, and the proxies, and gives the test its own HOME.
 */
void forget_clouds(void);

/* Does that, then starts tests/fakes/cloud/fake_NAME.py. Returns its URL, which is also in $FAKE.
 */
const char *fake_cloud(const char *name, const char *options);

/* Replaces its rules for misbehaving, which are written for jq: "{match: \"DELETE\", status: 500}".
 */
void fake_faults(const char *format, ...) FORMAT(1);

/* What `jq -rc FILTER` makes of its state, or of its list of requests. */
const char *fake_state(const char *filter);
const char *fake_requests(const char *filter);

/* Waits until the filter gives true for {state, requests}. */
void fake_await(const char *filter);

/* The cases that are skipped where custody cannot run inside. */
#define NEED_STATIC "user terminal ports supervision"

/* Runs the conformance suite, in which exactly the cases in `skipped` must be skipped. */
void conforms(const char *arguments, const char *skipped);

/* The Python of the virtual environment that has a vendor's SDK; skips the test without it. */
const char *need_sdk(const char *name);
