#include "teardown/release/sweep.h"

#include <errno.h>

#include "teardown/release/release.h"
#include "teardown/resource/masking.h"
#include "teardown/resource/receipt.h"

#define NO_HANDSHAKE "{\"status\":\"none\",\"fields\":null,\"error\":\"custody was killed first\"}"

/* What the run's own release wrote down, or else the little that the journal knows. */
static char *recover_facts(const struct journal *journal)
{
    const char *told = record_get(journal_last(journal, "story"), "story");
    if (told)
        return text_copy(told);
    struct run_facts facts = {
        .containment = record_get(journal_last(journal, "containment"), "containment"),
        .ended_by = "sweep",
        .handshake = record_get(journal_last(journal, "handshake"), "handshake"),
    };
    if (!facts.handshake && record_get(journal_header(journal), "helper"))
        facts.handshake = NO_HANDSHAKE;
    return receipt_facts(&facts, NULL);
}

static char *sweep_facts(const struct journal *journal)
{
    AUTO_FREE char *facts = recover_facts(journal);
    return masked_facts(journal->secrets, facts);
}

static bool is_kept(struct journal *journal)
{
    journal_read(journal);
    return journal_last(journal, "kept") != NULL;
}

enum sweep_result sweep_run(const struct sweep *sweep, const char *directory, const char *run,
                            struct outcome *outcome, struct error *error)
{
    AUTO_JOURNAL journal = JOURNAL_CLOSED;
    int result = journal_open(&journal, directory, run, error);
    if (result < 0)
        return result == -ENOENT ? SWEEP_GONE : SWEEP_FAILED;
    if (!sweep->takes_kept && is_kept(&journal))
        return SWEEP_ALIVE;
    if (sweep->dry_run)
        result = journal_is_alive(&journal) ? -EBUSY : journal_exists(&journal) ? 0 : -ENOENT;
    else
        result = journal_claim(&journal, sweep->deadline);
    if (result < 0)
        return result == -ENOENT ? SWEEP_GONE : result == -EBUSY ? SWEEP_ALIVE : SWEEP_BUSY;

    journal.secrets = sweep->secrets ? sweep->secrets : own_secrets();
    if (is_kept(&journal) && !sweep->takes_kept)
        return SWEEP_ALIVE;
    struct release_context context = {
        .journal = &journal,
        .run = journal.run,
        .occasion = sweep->occasion,
        .force = sweep->force,
        .dry_run = sweep->dry_run,
        .never_started = journal_last(&journal, "never_started") != NULL,
        .nothing_came_up = journal_last(&journal, "nothing_came_up") != NULL,
        .contained = sweep->contained,
        .secrets = journal.secrets,
        .output = sweep->output,
    };
    release_holdings(&context, outcome);
    AUTO_FREE char *facts = sweep_facts(&journal);
    if (sweep->receipt)
        receipt_compose(&journal, facts, outcome, sweep->receipt);
    if (!sweep->dry_run && release_conclude(&context, facts, outcome, error) < 0)
        return SWEEP_FAILED;
    return SWEEP_DONE;
}
