/* One line on a terminal that says how much a slow copy has moved. */
#pragma once

#include <stddef.h>

/* Nothing is shown unless `fd` is a terminal. */
void copy_progress_begin(int fd);
void copy_progress_add(size_t count);

/* Erases the line. */
void copy_progress_end(void);
