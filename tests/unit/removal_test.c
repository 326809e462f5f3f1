/* The driver that every kind of resource goes through, against a kind that follows a script. */

#include <criterion/criterion.h>
#include <stdio.h>
#include <unistd.h>

#include "teardown/journal/journal.h"
#include "teardown/resource/removal.h"

/* A letter a look: the thing is there (T), is not (-), or the look fails (!). */
static const char *script;
static int removals;
static char folder[] = "/tmp/custody-unit-XXXXXX";
static struct journal journal;

static void *open_script(const struct holding *holding, const struct release_context *context)
{
    (void)holding;
    (void)context;
    return memory_new(1);
}

static enum look look(void *self, const struct resources *known, struct resources *found)
{
    (void)self;
    (void)known;
    cr_assert(*script, "looked once too often");
    char answer = *script++;
    if (answer == 'T')
        resources_add(found, RESOURCE_REMAINING, "widget", "w1", NULL);
    return answer == '!' ? LOOK_FAILED : LOOK_DONE;
}

static void remove_resources(void *self, struct resource *const *resources, size_t count)
{
    (void)self;
    cr_assert_eq(count, 1);
    cr_assert_str_eq(record_get(journal_last(&journal, "found"), "id"), resources[0]->id);
    cr_assert(journal.synced, "a power cut could lose what was found");
    removals++;
}

static const struct resource_kind scripted = {.name = "widgets",
                                              .outside = true,
                                              .open = open_script,
                                              .look = look,
                                              .remove = remove_resources,
                                              .close = free};

static void begin(void)
{
    AUTO_RECORD record = {0};
    journal = JOURNAL_CLOSED;
    cr_assert(mkdtemp(folder));
    cr_assert_eq(journal_create(&journal, folder, NULL), 0);
    journal_begin_holding(&record, scripted.name, "", "widgets");
    cr_assert_eq(journal_append(&journal, &record, JOURNAL_VOLATILE, NULL), 0);
}

static void end(void)
{
    journal_delete(&journal);
    journal_close(&journal);
    rmdir(folder);
}

TestSuite(removal, .init = begin, .fini = end);

/* `by` is NULL for an unverified release. */
static void expect(const char *looks, enum resource_state state, const char *by)
{
    AUTO_OUTCOME outcome = {0};
    AUTO_FREE const struct record **records =
        memory_resize(NULL, journal.count, sizeof(struct record *));
    for (size_t i = 0; i < journal.count; i++)
        records[i] = journal.records[i];
    struct release_context context = {.journal = &journal, .run = journal.run};
    struct removal removal = {
        &scripted, {scripted.name, "", records, journal.count}, &context, true};
    script = looks;
    cr_assert_eq(removal_run(&removal, &outcome), by != NULL);
    verdict_decide(&outcome, false, false);
    cr_assert_str_empty(script);
    cr_assert_eq(resources_find(&outcome.resources, "widget", "w1")->state, state);
    cr_assert(text_equal(outcome.by, by));
}

Test(removal, a_resource_is_removed_once_a_look_no_longer_finds_it)
{
    expect("T-", RESOURCE_REMOVED, "removal");
    cr_assert_eq(removals, 1);
}

Test(removal, a_removal_that_did_nothing_leaves_it_remaining)
{
    expect("TT", RESOURCE_REMAINING, NULL);
}

Test(removal, a_failed_look_is_unknown_until_a_later_release_looks)
{
    expect("T!", RESOURCE_UNKNOWN, NULL);
    expect("!", RESOURCE_UNKNOWN, NULL);
    expect("-", RESOURCE_REMOVED, "removal");
    expect("", RESOURCE_REMOVED, "removal");
}

Test(removal, a_failed_first_look_is_not_taken_for_an_empty_one)
{
    AUTO_OUTCOME outcome = {0};
    const struct record *own = journal_last(&journal, "own");
    struct release_context context = {.journal = &journal, .run = journal.run};
    struct removal removal = {&scripted, {scripted.name, "", &own, 1}, &context, true};
    script = "!";
    cr_assert_not(removal_run(&removal, &outcome));
    verdict_decide(&outcome, true, false);
    cr_assert_not(outcome.verified);
    cr_assert_null(journal_last(&journal, "settled"));
}
