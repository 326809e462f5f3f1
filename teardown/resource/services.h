/* The services of a stack, in the stack's journal entry. Each is an inner run that writes its own
 * result there, so the stack's receipt has it whichever process writes that. */
#pragma once

#include "helper/base/json_writer.h"
#include "teardown/journal/journal.h"
#include "teardown/resource/verdict.h"

/* Names a service before any is started. */
int services_record_name(struct journal *stack, const char *name, struct error *error);

/* `receipt` is the service's own, as one line. */
void services_record_result(struct journal *stack, const char *name, const struct buf *receipt,
                            const struct outcome *outcome);

/* Adds what the services' releases removed, kept and looked at. What they left is found again by
 * the release of the stack's inner runs. */
void services_add_outcome(const struct journal *stack, struct outcome *outcome);

/* Writes the receipt's `services`, or nothing for a run that is no stack. */
void services_put(const struct journal *stack, struct json_writer *writer);
