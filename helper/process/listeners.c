#include "helper/process/listeners.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "helper/base/fd.h"
#include "helper/base/memory.h"
#include "helper/base/texts.h"
#include "helper/base/units.h"

#define MAX_SOCKETS 1024

/* Columns of /proc/net/tcp, counted from 0. */
enum {
    COLUMN_ADDRESS = 1,
    COLUMN_STATE = 3,
    COLUMN_INODE = 9,
};

struct sockets {
    int descriptors;
    struct texts inodes;
};

static void add_socket(int fd, void *context)
{
    struct sockets *sockets = context;
    char target[64] = "";
    if (sockets->inodes.count == MAX_SOCKETS ||
        readlinkat(sockets->descriptors, number_text(fd).text, target, sizeof target - 1) < 0)
        return;
    const char *inode = text_after(target, "socket:[");
    if (inode)
        texts_adopt(&sockets->inodes, text_copy_bytes(inode, strcspn(inode, "]")));
}

/* The kernel lists the listening sockets first, so the rest of a long table is never read. */
static void search_table(const char *path, const struct texts *inodes,
                         void (*visit)(void *context, int port), void *context)
{
    FILE *table = fopen(path, "re");
    char row[256];
    for (int i = 0; table && fgets(row, sizeof row, table); i++) {
        AUTO_TEXTS columns = {0};
        texts_split(&columns, row, " ");
        if (i == 0 || columns.count <= COLUMN_INODE)
            continue;
        if (strtol(columns.items[COLUMN_STATE], NULL, 16) != TCP_LISTEN)
            break;
        const char *port = strchr(columns.items[COLUMN_ADDRESS], ':');
        if (port && texts_contain(inodes, columns.items[COLUMN_INODE]))
            visit(context, (int)strtol(port + 1, NULL, 16));
    }
    if (table)
        fclose(table);
}

void listeners_of_process(pid_t pid, void (*visit)(void *context, int port), void *context)
{
    static const char *const tables[] = {"tcp", "tcp6"};
    AUTO_FREE char *path = text_format("/proc/%d/fd", pid);
    AUTO_CLOSE int descriptors = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct sockets sockets = {.descriptors = descriptors};
    if (descriptors >= 0)
        fd_each_number(descriptors, add_socket, &sockets);
    for (size_t i = 0; i < COUNT_OF(tables) && sockets.inodes.count > 0; i++) {
        AUTO_FREE char *table = text_format("/proc/%d/net/%s", pid, tables[i]);
        search_table(table, &sockets.inodes, visit, context);
    }
    texts_free(&sockets.inodes);
}
