/* Masking of what is shown or stored outside a live run, and of what other processes reveal. */
#pragma once

#include "helper/base/texts.h"
#include "helper/mask/secrets.h"

/* The secrets of this process's environment, and those that its sweeps have come across. They last
 * as long as the process. */
struct secrets *own_secrets(void);

/* `text` through mask_message(), to be freed; NULL for NULL. */
char *masked_copy(struct secrets *secrets, const char *text);

/* Adds another process's command line to `out`, also hiding the X of `--token X`. */
void mask_command_line(struct secrets *secrets, const struct texts *argv, struct texts *out);

/* Stored run facts with the texts of their handshake and tail masked again, to be freed. */
char *masked_facts(struct secrets *secrets, const char *facts);

/* The same for every string value of stored JSON, such as a command line. */
char *masked_strings(struct secrets *secrets, const char *json);
