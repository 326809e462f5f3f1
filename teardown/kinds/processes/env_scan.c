#include "teardown/kinds/processes/env_scan.h"

#include "helper/base/texts.h"
#include "helper/base/units.h"
#include "teardown/resource/resource.h"

#define SETTING "CUSTODY_RUN="

/* A snapshot stays valid for this many times as long as it took to make. */
#define LIFETIME_FACTOR 20

/* The runs that had a process at one moment. One that had none then cannot have forked any since.
 */
struct snapshot {
    int64_t taken;  /* on the clock of start times, like `oldest` */
    int64_t oldest; /* no older process was asked */
    usec_t expires;
    struct processes all;
    struct resources runs;
};

int64_t env_scan_oldest(const struct journal *journal)
{
    return record_number(journal_last(journal, "keeper"), "keeper_start", 0);
}

bool env_scan_matches(const struct process *process, const char *run)
{
    AUTO_TEXTS runs = {0};
    process_read_setting(process, SETTING, &runs);
    bool is_tagged = process_read_tag(process->pid) == process_tag_of_run(run);
    return (is_tagged || texts_contain(&runs, run)) && !process_wait(process, 0);
}

static void take_snapshot(struct snapshot *snapshot, int64_t oldest)
{
    processes_free(&snapshot->all);
    resources_free(&snapshot->runs);
    usec_t began = clock_now();
    *snapshot = (struct snapshot){.taken = process_clock(), .oldest = oldest};
    if (processes_scan(&snapshot->all) < 0)
        return;
    for (size_t i = 0; i < snapshot->all.count; i++) {
        const struct process *process = &snapshot->all.items[i];
        AUTO_TEXTS runs = {0};
        if (!process->alive || process->start < oldest)
            continue;
        process_read_setting(process, SETTING, &runs);
        texts_add(&runs, number_text((int64_t)process_read_tag(process->pid)).text);
        for (size_t j = 0; j < runs.count; j++)
            resources_add(&snapshot->runs, RESOURCE_REMAINING, "run", runs.items[j], NULL);
    }
    snapshot->expires = clock_after(LIFETIME_FACTOR * (clock_now() - began));
}

/* The front and the keeper start processes that have the run's id, without having it themselves. */
static bool could_start_more(const struct snapshot *snapshot, const struct journal *journal,
                             const char *role)
{
    pid_t pid = (pid_t)record_number(journal_last(journal, role), role, 0);
    const struct process *process = processes_find(&snapshot->all, pid);
    return pid <= 0 || (process && process->alive && process->start <= env_scan_oldest(journal));
}

bool env_scan_rules_out(const struct journal *journal)
{
    static struct snapshot snapshot;
    static const char *first_run;
    int64_t oldest = env_scan_oldest(journal);
    /* Most sweeps have one entry, for which a snapshot would only double the work. */
    if (!first_run)
        first_run = text_copy(journal->run);
    if (text_equal(first_run, journal->run))
        return false;
    if (clock_now() >= snapshot.expires || oldest < snapshot.oldest)
        take_snapshot(&snapshot,
                      snapshot.expires && snapshot.oldest < oldest ? snapshot.oldest : oldest);
    return snapshot.expires && oldest < snapshot.taken &&
           !could_start_more(&snapshot, journal, "front") &&
           !could_start_more(&snapshot, journal, "keeper") &&
           !resources_find(&snapshot.runs, "run", journal->run) &&
           !resources_find(&snapshot.runs, "run",
                           number_text((int64_t)process_tag_of_run(journal->run)).text);
}
