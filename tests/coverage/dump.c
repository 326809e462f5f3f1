/* Linked only by `make coverage`. gcov writes its counters when a process calls exit, and most of
 * custody's leave by _exit. */
#include <stdio.h>
#include <sys/resource.h>

void __gcov_dump(void);
void __gcov_reset(void);
_Noreturn void __real__exit(int status);
_Noreturn void __wrap__exit(int status);
void __wrap___gcov_exit(void);

static void dump(void)
{
    /* A test's limit on file size would cut the counters' files short. */
    struct rlimit size;
    if (getrlimit(RLIMIT_FSIZE, &size) < 0 || size.rlim_cur != RLIM_INFINITY)
        return;

    /* Where the files are out of reach gcov complains, and tests read what custody says. */
    FILE *own = stderr;
    FILE *nowhere = fopencookie(NULL, "w", (cookie_io_functions_t){0});
    if (!nowhere)
        return;
    stderr = nowhere;
    __gcov_dump();
    stderr = own;
    fclose(nowhere);
}

void __wrap__exit(int status)
{
    dump();
    __gcov_reset(); /* A child may share its parent's memory, and so its counters. */
    __real__exit(status);
}

/* Every object's destructor calls it, and only the first dump writes. */
void __wrap___gcov_exit(void)
{
    dump();
}
