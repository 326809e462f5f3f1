#include "teardown/release/memory_note.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

#define SIGNATURE "custody inner run 1"

/* A segment has no key, which could be another program's. It is known by its size and signature. */
struct segment {
    char signature[sizeof SIGNATURE];
    struct memory_note note;
};

static struct segment *attach(int id, int flags)
{
    void *address = shmat(id, NULL, flags);
    return (intptr_t)address == -1 ? NULL : address;
}

int memory_note_write(const struct journal *journal, const char *outer)
{
    int id = shmget(IPC_PRIVATE, sizeof(struct segment), 0644);
    struct segment *segment = id < 0 ? NULL : attach(id, 0);
    if (!segment) {
        int failure = -errno;
        if (id >= 0)
            shmctl(id, IPC_RMID, NULL);
        return failure;
    }
    struct memory_note *note = &segment->note;
    snprintf(note->outer, sizeof note->outer, "%s", outer);
    snprintf(note->run, sizeof note->run, "%s", journal->run);
    snprintf(note->directory, sizeof note->directory, "%s", journal->directory);
    memcpy(segment->signature, SIGNATURE, sizeof SIGNATURE);
    shmdt(segment);
    return 0;
}

/* The highest index in the kernel's table of segments, or -1. */
static int last_index(void)
{
    struct shmid_ds unused;
    return shmctl(0, SHM_INFO, &unused);
}

/* Returns the segment's id, or -1 if there is no note at that index. */
static int read_at(int index, struct memory_note *note, uid_t *user)
{
    struct shmid_ds status = {0};
    int id = shmctl(index, SHM_STAT, &status);
    const struct segment *segment =
        id >= 0 && status.shm_segsz == sizeof *segment ? attach(id, SHM_RDONLY) : NULL;
    if (!segment)
        return -1;
    bool is_note = memcmp(segment->signature, SIGNATURE, sizeof SIGNATURE) == 0;
    *note = segment->note;
    shmdt(segment);
    note->outer[sizeof note->outer - 1] = '\0';
    note->run[sizeof note->run - 1] = '\0';
    note->directory[sizeof note->directory - 1] = '\0';
    *user = status.shm_perm.cuid;
    return is_note && run_id_is_valid(note->run) ? id : -1;
}

static void mark_lost(int id)
{
    struct segment *segment = attach(id, 0);
    if (!segment)
        return;
    segment->note.is_lost = 1;
    shmdt(segment);
}

void memory_note_end(const struct journal *journal, bool verified)
{
    for (int i = last_index(); i >= 0; i--) {
        struct memory_note note;
        uid_t user = 0;
        int id = read_at(i, &note, &user);
        if (id < 0 || user != geteuid() || !text_equal(note.run, journal->run))
            continue;
        if (verified)
            shmctl(id, IPC_RMID, NULL);
        else
            mark_lost(id);
    }
}

void memory_note_each(bool (*visit)(const struct memory_note *note, uid_t user, void *context),
                      void *context)
{
    for (int i = last_index(); i >= 0; i--) {
        struct memory_note note;
        uid_t user = 0;
        int id = read_at(i, &note, &user);
        if (id >= 0 && visit(&note, user, context))
            shmctl(id, IPC_RMID, NULL);
    }
}
