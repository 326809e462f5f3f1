#include "supervisor/docker_watching.h"

int docker_watching_open(struct run *run, struct error *error)
{
    (void)run;
    (void)error;
    return 0;
}

void docker_watching_start(const struct run *run)
{
    (void)run;
}

void docker_watching_let_go(struct run *run)
{
    (void)run;
}

int docker_watching_begin(struct run *run, struct error *error)
{
    (void)run;
    (void)error;
    return 0;
}

void docker_watching_finish(struct run *run)
{
    (void)run;
}
