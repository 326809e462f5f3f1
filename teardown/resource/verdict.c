#include "teardown/resource/verdict.h"

#include "helper/base/buf.h"
#include "teardown/resource/summary.h"

#define REASONS_GIVEN 3

void outcome_free(struct outcome *outcome)
{
    resources_free(&outcome->resources);
    texts_free(&outcome->scope);
    free(outcome->docker_engine);
    free(outcome->reason);
    *outcome = (struct outcome){0};
}

static size_t give_reasons(struct outcome *outcome, struct buf *reason)
{
    size_t left = 0;
    for (size_t i = 0; i < outcome->resources.count; i++) {
        const struct resource *resource = outcome->resources.items[i];
        if (!resource_is_left(resource))
            continue;
        outcome->retry_could_help = outcome->retry_could_help || !resource->permanent;
        if (++left <= REASONS_GIVEN) {
            buf_add_text(reason, left > 1 ? "; " : "");
            summary_of_resource(resource, reason);
        }
    }
    if (left > REASONS_GIVEN)
        buf_format(reason, "; and %zu more", left - REASONS_GIVEN);
    return left;
}

void verdict_decide(struct outcome *outcome, bool exited_clean, bool require_proof)
{
    if ((outcome->claimed || outcome->attested) && require_proof) {
        struct resource *doubt =
            resources_add(&outcome->resources, RESOURCE_UNKNOWN, "claim", NULL, NULL);
        doubt->detail = text_format(
            "%s, and --require-proof takes no claim",
            outcome->claimed
                ? "there was nothing to check the helper's clean exit with"
                : "the sandbox's backend or the Docker engine could only claim that all is gone");
        doubt->remedy = text_copy("custody doctor");
        doubt->permanent = true;
    }
    AUTO_BUF reason = {0};
    outcome->verified = give_reasons(outcome, &reason) == 0;
    if (!outcome->verified)
        outcome->reason = buf_take(&reason);
    else if (outcome->attested)
        outcome->by = "provider";
    else if (exited_clean && !outcome->removed_outside)
        outcome->by = "exit_code";
    else if (outcome->looked_outside)
        outcome->by = "removal";
    else
        outcome->by = "containment";
}

size_t outcome_leaks(const struct outcome *outcome, const char *kind)
{
    size_t leaks = !kind || text_equal(kind, "process") ? outcome->unlisted_processes : 0;
    for (size_t i = 0; i < outcome->resources.count; i++) {
        const struct resource *resource = outcome->resources.items[i];
        leaks += resource->state == RESOURCE_REMOVED && !resource->routine &&
                 (!kind || text_equal(kind, resource->kind));
    }
    return leaks;
}
