#include "supervisor/run/metering.h"

#include <errno.h>
#include <unistd.h>

#include "helper/cgroup/delegation.h"
#include "helper/tree/spawn.h"
#include "supervisor/run/streams.h"
#include "teardown/kinds/processes/processes.h"

/* The least time between two looks at the CPU time. */
#define CPU_TIME_STEP (10 * MILLISECOND)

static struct limits limits_as_given(const struct options *options)
{
    const struct sandbox_settings *given = &options->sandbox;
    return (struct limits){given->memory, given->pids, given->cpus, given->cpuset,
                           options->cpu_time == NEVER ? 0 : options->cpu_time};
}

/* None of those that are a sandbox's. */
static struct limits limits_here(const struct options *options)
{
    return options_apply_inside(options) ? (struct limits){0} : limits_as_given(options);
}

int metering_check(const struct options *options, struct error *error)
{
    struct limits given = limits_as_given(options);
    struct limits here = limits_here(options);
    return limits_check(&given, error) < 0 ? -EINVAL : meter_claim(&here, error);
}

static bool reports_usage(const struct options *options, bool is_remote)
{
    return (options->receipt || is_remote) && !options_apply_inside(options);
}

void metering_make_room(const struct options *options)
{
    struct limits limits = limits_here(options);
    bool is_needed = limits_need_controller(&limits);
    if (is_needed || reports_usage(options, false) || options_start_many_runs(options))
        delegation_step_aside(is_needed);
}

bool metering_make_room_inside(const struct options *inner)
{
    struct limits limits = limits_here(inner);
    metering_make_room(inner);
    meter_pass_down(&limits);
    return limits_need_controller(&limits);
}

static int record(void *journal, const char *path, const char *mount, struct error *error)
{
    return processes_record_meter(journal, path, mount, error);
}

static struct meter_plan plan_for(struct run *run, const char *name)
{
    bool has_cgroup = run->shared->containment == CONTAIN_CGROUP;
    return (struct meter_plan){name, has_cgroup ? run->cgroup : NULL,
                               reports_usage(run->options, run->reporter->is_remote), record,
                               &run->journal};
}

int metering_prepare(struct run *run, struct spawn *spawn, struct error *error)
{
    struct meter *meter = &run->meter;
    /* Until the command has started, the containment may still fall back to another. */
    if (run->shared->command.pid == 0) {
        AUTO_FREE char *name = text_format("custody-%s", run->journal.run);
        struct meter_plan plan = plan_for(run, name);
        meter_close(meter);
        meter->limits = limits_here(run->options);
        if (meter_open(meter, &plan, error) < 0)
            return -ENOTSUP;
        run->cpu_look_at = meter->limits.cpu_time ? 0 : NEVER;
        bool must_sample = plan.measures && !meter_has_peak_memory(meter);
        run->sampler.due = must_sample ? clock_after(SAMPLE_INTERVAL) : NEVER;
        run->shared->began = clock_now();
        spawn->began = &run->shared->began;
    } else {
        meter_find_entrance(meter);
        spawn->began = &run->shared->exec_began;
    }
    spawn->cgroup_entries = meter->cgroup_entries;
    spawn->cgroup_entry_count = meter->cgroup_entry_count;
    return 0;
}

/* The next look is at the first moment when all CPUs together could have used the rest. */
static bool has_used_its_cpu_time(struct run *run)
{
    if (clock_now() < run->cpu_look_at)
        return false;
    usec_t left = run->meter.limits.cpu_time - meter_cpu_time(&run->meter);
    usec_t step = left / sysconf(_SC_NPROCESSORS_CONF);
    run->cpu_look_at = left <= 0 ? NEVER : clock_after(step > CPU_TIME_STEP ? step : CPU_TIME_STEP);
    return left <= 0;
}

/* A program may well carry on after a refused fork, so that limit is blamed only for a failure. */
bool metering_meets_limit(struct run *run, bool has_failed)
{
    enum limit_kind met = meter_ran_out_of_memory(&run->meter)               ? LIMIT_MEMORY
                          : has_used_its_cpu_time(run)                       ? LIMIT_CPU_TIME
                          : has_failed && meter_ran_out_of_pids(&run->meter) ? LIMIT_PIDS
                                                                             : LIMIT_COUNT;
    if (met == LIMIT_COUNT || run->shared->life.ending != ENDING_NONE)
        return false;
    run->shared->limit = met;
    return true;
}

/* A helper may be held for days, and must cost nothing meanwhile. */
usec_t metering_next_sample(const struct run *run)
{
    enum phase phase = run->shared->life.phase;
    return phase == PHASE_HOLDING || phase >= PHASE_DRAINING ? NEVER : run->sampler.due;
}

/* Both are lower bounds of the tree's peak. */
static struct figure best_known_peak(int64_t largest, int64_t sampled)
{
    return sampled > largest ? (struct figure){sampled, "sampled"}
                             : (struct figure){largest, "largest_process"};
}

static struct figure choose(int64_t counted, int version, int64_t waited_for, const char *method)
{
    if (counted >= 0)
        return (struct figure){counted, version == 1 ? "cgroup_v1" : "cgroup_v2"};
    return (struct figure){waited_for, waited_for >= 0 ? method : NULL};
}

void metering_add_usage_inside(const struct run *run, struct usage *usage)
{
    const struct sandbox_usage *inside = &run->shared->driver.usage;
    if (run->shared->driver.wall > 0)
        usage->wall.value = run->shared->driver.wall;
    if (!options_apply_inside(run->options) || !inside->is_measured)
        return;
    usage->cpu = (struct figure){inside->cpu, "rusage"};
    usage->peak_memory = best_known_peak(inside->largest, inside->sampled);
    usage->oom_kills = (struct figure){inside->oom_kills, inside->oom_kills >= 0 ? "cgroup" : NULL};
}

struct usage metering_usage(struct run *run)
{
    const struct shared_state *shared = run->shared;
    const struct child *last = run_foreground(run);
    struct meter *meter = &run->meter;
    struct usage usage = {0};
    if (shared->command.pid == 0)
        return usage;
    usec_t end = last->ended ? last->ended : clock_now();
    /* A trial is timed without the start of its helper. */
    bool is_trial = run->options->has_outputs;
    usec_t began = is_trial && shared->exec_began ? shared->exec_began : shared->began;
    usage.wall = (struct figure){end - began, "clock"};
    /* What runs here is only custody's stand-in for the command. */
    if (options_apply_inside(run->options))
        return usage;
    if (run->took_over) {
        AUTO_FREE char *name = text_format("custody-%s", run->journal.run);
        struct meter_plan plan = plan_for(run, name);
        meter_find(meter, &plan);
    }
    bool has_reaped = !run->took_over && shared->command.exited;
    usage.cpu = choose(meter_cpu_time(meter), meter->gauges[LIMIT_CPU_TIME].version,
                       has_reaped ? run->reaped.cpu : -1, "rusage");
    struct figure known = best_known_peak(run->reaped.largest, run->sampler.peak);
    usage.peak_memory = choose(meter_peak_memory(meter), meter->gauges[LIMIT_MEMORY].version,
                               has_reaped ? known.value : -1, known.method);
    return usage;
}
