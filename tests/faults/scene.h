/* What custody is asked to do in a case, and the things around it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Files in the case's folder. The command and all its descendants hold the lock. */
#define RECEIPT "receipt.json"
#define LOCK "lock"
#define HOLDING "holding"
#define LOG "log"
#define ENTRIES "state/*.run"

#define IMAGE "custody-test:plain"
#define SECRET "Zq8vW3xk-Pm41Yt7"
#define TOKEN "Hj5nB2cr-Ls96Ud0"
#define COMMAND_STATUS 7
#define MAX_WORDS 24

enum engine {
    NO_ENGINE,
    FAKE_ENGINE,
    REAL_ENGINE,
};

struct scenario {
    const char *name;
    const char *mode;
    enum engine engine; /* with one, the command is a helper that makes containers */
    bool is_abandoned;  /* front and keeper are both killed once the command is up */
    bool sweeps;        /* the fault strikes the sweep after that, and not the run */
    bool has_elder;     /* the canary process is the front's own child */
};

extern const struct scenario scenarios[];
extern const size_t scenario_count;

/* One job's own. */
struct site {
    char folder[64];
    char engine[64]; /* the fake one's folder */
    char box[64];    /* how its containers' names begin */
};

struct scene {
    const struct scenario *scenario;
    const struct site *site;
};

/* Moves into a fresh folder, sets the environment, and puts the canaries in place. */
void scene_open(const struct scene *scene);
void scene_start_canary(void);

/* Fills in all but the first word. */
void scene_command(const struct scene *scene, char *words[MAX_WORDS]);

/* `role` is "labelled", "named" or "canary". */
bool scene_has_container(const struct scene *scene, const char *role);

/* What was done to a canary, or NULL. */
const char *scene_harm(const struct scene *scene);

void scene_close(const struct scene *scene);
