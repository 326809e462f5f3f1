#include "teardown/kinds/docker/relayed.h"

#include "bridge/docker/relay/label.h"
#include "bridge/docker/relay/volumes.h"
#include "helper/base/fd.h"
#include "teardown/journal/origin.h"
#include "teardown/kinds/docker/docker.h"
#include "teardown/kinds/docker/watch.h"

#define MAX_NESTING 64

int docker_relayed_announce(struct journal *journal, const char *host, struct error *error)
{
    AUTO_RECORD record = {0};
    record_add(&record, "relay", host);
    return journal_append(journal, &record, JOURNAL_VOLATILE, error);
}

static void run_to_completion(struct docker_ledger *ledger, const struct journal *journal,
                              int depth)
{
    const struct record *link = journal_last(journal, "parent");
    const char *directory = record_get(link, "parent_directory");
    AUTO_JOURNAL outer = JOURNAL_CLOSED;
    if (!directory || depth == MAX_NESTING ||
        journal_open(&outer, directory, record_get(link, "parent"), NULL) < 0)
        return;
    journal_read(&outer);
    if (!text_equal(record_get(journal_last(&outer, "relay"), "relay"), ledger->endpoint.host)) {
        run_to_completion(ledger, &outer, depth + 1);
        return;
    }
    AUTO_LEDGER real = {0};
    docker_ledger_read_journal(&real, &outer);
    struct docker_endpoint relay = ledger->endpoint;
    ledger->endpoint = real.endpoint;
    real.endpoint = relay;
    ledger->unusable = text_copy(real.unusable);
}

void docker_relayed_find_real_engine(struct docker_ledger *ledger, const struct journal *journal)
{
    run_to_completion(ledger, journal, 0);
}

static int write_news(void *context, enum relay_news news, const char *value, struct error *error)
{
    AUTO_RECORD record = {0};
    journal_begin_holding(&record, DOCKER_KIND_NAME, "", NULL);
    record_add(&record, docker_news_fields[news], value);
    /* These are the proof, so they must outlast a power cut. */
    bool is_proof = news == RELAY_CONTAINER || news == RELAY_MADE || news == RELAY_NEW_VOLUME;
    return journal_append(context, &record, is_proof ? JOURNAL_DURABLE : JOURNAL_VOLATILE, error);
}

static int write_exposed(const struct relay *relay, const char *container)
{
    return docker_watch_demand(relay->context, relay->wake, container);
}

void docker_relayed_serve(struct journal *journal, int listener, int control, int wake)
{
    char go;
    if (fd_read(control, &go, 1) != 1)
        return;
    AUTO_LEDGER ledger = {0};
    struct error error;
    journal_read(journal);
    docker_ledger_read_journal(&ledger, journal);
    const char *unusable =
        docker_meet_engine(&ledger, journal, &error) < 0 ? error.text : ledger.unusable;
    const char *host = record_get(journal_last(journal, "relay"), "relay");
    AUTO_FREE char *path = text_copy(host ? text_after(host, "unix://") : NULL);
    relay_serve(&(struct relay){listener, control, journal->run, &ledger.endpoint, unusable,
                                write_news, journal, path, wake >= 0 ? write_exposed : NULL, wake});
}

bool docker_relayed_is_busy(struct journal *journal)
{
    AUTO_LEDGER ledger = {0};
    journal_read(journal);
    docker_ledger_read_journal(&ledger, journal);
    return ledger.news[RELAY_CREATING].count + ledger.news[RELAY_BUILDING].count > 0;
}

static void add_doubt(const struct docker_release *release, const char *request, const char *why,
                      bool needs_force, struct resources *found)
{
    struct resource *resource = resources_add(found, RESOURCE_UNKNOWN, "request", request, NULL);
    resource->detail = text_copy(why);
    resource->remedy = release_sweep_command(release->context, needs_force);
}

static void learn(struct docker_release *release, enum relay_news news, const char *value)
{
    texts_add(&release->ledger.news[news], value);
    if (!release->context->dry_run)
        write_news(release->context->journal, news, value, NULL);
}

/* Writes down what the relay would have, had it heard the reply. */
static void adopt(struct docker_release *release, enum docker_type type, const struct json *object,
                  const char *request)
{
    if (type != DOCKER_VOLUME) {
        learn(release, type == DOCKER_CONTAINER ? RELAY_CONTAINER : RELAY_MADE,
              docker_object_id(type, object));
    } else if (texts_contain(&release->ledger.news[RELAY_FRESH], request)) {
        AUTO_FREE char *value = volumes_describe_new(&release->engine, object, request);
        if (value)
            learn(release, RELAY_NEW_VOLUME, value);
    }
}

/* 1 if something has the request's label, 0 if not. */
static int came_about(struct docker_release *release, const char *request, struct error *error)
{
    AUTO_FREE char *label = text_format(REQUEST_LABEL "=%s", request);
    AUTO_CALLS calls = {0};
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++)
        docker_ask_list(&calls, type, "label", label);
    docker_perform(&release->engine, &calls);
    const struct json *labelled = NULL;
    enum docker_type labelled_type = DOCKER_TYPES;
    size_t labelled_count = 0;
    for (enum docker_type type = 0; type < DOCKER_TYPES; type++) {
        const struct json *object = NULL;
        int result = docker_listed(&release->engine, calls.items[type], type, &object, error);
        if (result < 0)
            return result;
        for (; object; object = object->next) {
            if (docker_object_has_label(object, label)) {
                labelled = object;
                labelled_type = type;
                labelled_count++;
            }
        }
    }
    /* Of several, all but one have copied the label, and nothing says which. */
    if (labelled_count == 1)
        adopt(release, labelled_type, labelled, request);
    return labelled_count == 1;
}

int docker_relayed_check_pending(struct docker_release *release, struct resources *found,
                                 struct error *error)
{
    const struct release_context *context = release->context;
    struct texts *creates = &release->ledger.news[RELAY_CREATING];
    const struct texts *builds = &release->ledger.news[RELAY_BUILDING];
    /* An engine cancels a build whose client has gone, and removes the step that was running. */
    for (size_t i = 0; i < builds->count && context->occasion == RELEASE_LIVE; i++)
        add_doubt(release, builds->items[i], "a build had not ended", false, found);
    if (creates->count == 0)
        return 0;
    bool is_over =
        context->force || (docker_endpoint_socket(&release->ledger.endpoint) &&
                           origin_of(journal_header(context->journal)) == ORIGIN_REBOOTED);

    for (size_t i = creates->count; i > 0; i--) {
        const char *request = creates->items[i - 1];
        int result = came_about(release, request, error);
        if (result < 0)
            return result;
        if (result == 0 && is_over)
            continue;
        if (result == 0) {
            add_doubt(release, request,
                      "a create was sent and its outcome is not known, so it may yet come about; "
                      "once you are sure that it will not, sweep with --force",
                      true, found);
            continue;
        }
        learn(release, RELAY_SETTLED, request);
        texts_remove(creates, request);
    }
    return 0;
}
