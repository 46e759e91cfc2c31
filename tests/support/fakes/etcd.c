#include "tests/support/fakes/etcd.h"

#include "tests/support/fakes/chance.h"

enum {
    FAULT_ONE_IN = 6,         /* for each kind, while etcd is flaky */
    LEASE_SLACK_US = 1000000, /* etcd counts in whole seconds */
};

struct etcd_entry {
    struct registry_entry entry; /* owns its bytes */
    uint64_t expires_us;
};

struct stray {
    struct link link;
    struct event landing;
    struct sim_registry *registry;
    struct registry_entry swap; /* owns its bytes; the revision is the one expected */
};

static struct bytes copy(struct bytes bytes)
{
    return bytes_of(bytes_duplicate(bytes), bytes.size);
}

static struct registry_entry entry_create(struct bytes key, struct bytes value, uint64_t revision)
{
    return (struct registry_entry){copy(key), copy(value), revision};
}

static void entry_destroy(const struct registry_entry *entry)
{
    free((void *)entry->key.data);
    free((void *)entry->value.data);
}

static bool sorts_before(struct bytes one, struct bytes other)
{
    int order = memcmp(one.data, other.data, min_u64(one.size, other.size));
    return order ? order < 0 : one.size < other.size;
}

static struct etcd_entry *find(const struct sim_etcd *etcd, struct bytes key)
{
    ARRAY_EACH (held, &etcd->entries)
        if (bytes_equal(held->entry.key, key))
            return held;
    return NULL;
}

static void erase(struct sim_etcd *etcd, const struct etcd_entry *held)
{
    entry_destroy(&held->entry);
    ARRAY_REMOVE(&etcd->entries, (size_t)(held - etcd->entries.items), 1);
    etcd->revision++;
}

static void put(struct sim_etcd *etcd, struct bytes key, struct bytes value, uint64_t expires_us)
{
    const struct etcd_entry *old = find(etcd, key);
    if (old)
        erase(etcd, old);
    size_t at;
    BISECT(at, 0, etcd->entries.count, sorts_before(key, etcd->entries.items[at].entry.key));
    ARRAY_INSERT(&etcd->entries, at, {entry_create(key, value, ++etcd->revision), expires_us});
}

static void swap(const struct sim_registry *registry, struct bytes key, struct bytes value,
                 uint64_t revision)
{
    struct sim_etcd *etcd = registry->etcd;
    const struct etcd_entry *held = find(etcd, key);
    if (revision != (held ? held->entry.revision : 0))
        return;
    put(etcd, key, value, NEVER);
    etcd->swaps++;
    etcd->last_swapper = registry;
}

static bool mishap(struct sim_etcd *etcd)
{
    return agenda_now_us(etcd->agenda) < etcd->flaky_until_us &&
           one_in(&etcd->random, FAULT_ONE_IN);
}

static void expire_leases(struct sim_etcd *etcd)
{
    for (size_t i = etcd->entries.count; i-- > 0;) {
        const struct etcd_entry *held = &etcd->entries.items[i];
        if (held->expires_us <= agenda_now_us(etcd->agenda) ||
            (held->expires_us != NEVER && mishap(etcd) && mishap(etcd)))
            erase(etcd, held);
    }
}

static void renew_lease(struct sim_etcd *etcd, const struct registry_question *question)
{
    uint64_t expires_us = agenda_now_us(etcd->agenda) + question->lease_ms * 1000 +
                          any_scale(&etcd->random, LEASE_SLACK_US);
    struct etcd_entry *held = find(etcd, question->own_key);
    if (held && bytes_equal(held->entry.value, question->own_value))
        held->expires_us = expires_us;
    else
        put(etcd, question->own_key, question->own_value, expires_us);
}

static void stray_destroy(struct stray *stray)
{
    link_remove(&stray->link);
    event_cancel(&stray->landing);
    entry_destroy(&stray->swap);
    free(stray);
}

static void land(struct event *event)
{
    struct stray *stray = CONTAINER_OF(event, struct stray, landing);
    swap(stray->registry, stray->swap.key, stray->swap.value, stray->swap.revision);
    stray_destroy(stray);
}

/* The swap of a question that has been given up may be on its way all the same. */
static void maybe_stray(struct sim_registry *registry)
{
    struct sim_etcd *etcd = registry->etcd;
    const struct registry_question *question = &registry->question;
    if (!question->swap_key.size || one_in(&etcd->random, 2))
        return;
    struct stray *stray = NEW(struct stray);
    *stray = (struct stray){
        .landing.happen = land,
        .registry = registry,
        .swap = entry_create(question->swap_key, question->swap_value, question->swap_revision),
    };
    list_push(&etcd->strays, &stray->link);
    agenda_plan(etcd->agenda, &stray->landing, between(&etcd->random, 0, SIM_ETCD_LATE_US));
}

static bool reachable(const struct sim_registry *registry)
{
    const struct sim_etcd *etcd = registry->etcd;
    return agenda_now_us(etcd->agenda) >= max_u64(etcd->down_until_us, registry->cut_until_us);
}

/* For one way, there or back. */
static uint64_t draw_delay_us(struct sim_etcd *etcd, bool late)
{
    if (late && one_in(&etcd->random, 2))
        return between(&etcd->random, 1, SIM_ETCD_LATE_US / 2);
    return 1 + any_scale(&etcd->random, etcd->delay_us);
}

static void fail(struct sim_registry *registry)
{
    error_set(&registry->answer.error, STATUS_IO, "etcd does not answer");
    agenda_plan(registry->etcd->agenda, &registry->reply, draw_delay_us(registry->etcd, true));
}

static void arrive(struct event *event)
{
    struct sim_registry *registry = CONTAINER_OF(event, struct sim_registry, arrival);
    struct sim_etcd *etcd = registry->etcd;
    const struct registry_question *question = &registry->question;
    if (!reachable(registry) || mishap(etcd)) {
        if (reachable(registry))
            maybe_stray(registry);
        fail(registry);
        return;
    }

    expire_leases(etcd);
    renew_lease(etcd, question);
    if (question->swap_key.size)
        swap(registry, question->swap_key, question->swap_value, question->swap_revision);
    if (mishap(etcd)) {
        fail(registry);
        return;
    }

    ARRAY_EACH (held, &etcd->entries)
        if (bytes_start_with(held->entry.key, question->prefix))
            ARRAY_PUSH(&registry->answer.entries,
                       entry_create(held->entry.key, held->entry.value, held->entry.revision));
    agenda_plan(etcd->agenda, &registry->reply, draw_delay_us(etcd, mishap(etcd)));
}

static void reply(struct event *event)
{
    struct sim_registry *registry = CONTAINER_OF(event, struct sim_registry, reply);
    registry->answered = true;
    registry->waker->wake(registry->waker);
}

static void forget(struct sim_registry *registry)
{
    const struct registry_question *question = &registry->question;
    const struct bytes owned[] = {question->prefix, question->own_key, question->own_value,
                                  question->swap_key, question->swap_value};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free((void *)owned[i].data);
    ARRAY_EACH (entry, &registry->answer.entries)
        entry_destroy(entry);
    free(registry->answer.entries.items);
    registry->question = (struct registry_question){0};
    registry->answer = (struct registry_answer){0};
    registry->answered = false;
}

static void ask(struct registry *interface, const struct registry_question *question)
{
    struct sim_registry *registry = CONTAINER_OF(interface, struct sim_registry, interface);
    struct sim_etcd *etcd = registry->etcd;
    ASSERT(!event_planned(&registry->arrival));
    ASSERT(!event_planned(&registry->reply));

    struct registry_question own = *question; /* which may point into the last answer */
    own.prefix = copy(question->prefix);
    own.own_key = copy(question->own_key);
    own.own_value = copy(question->own_value);
    own.swap_key = copy(question->swap_key);
    own.swap_value = copy(question->swap_value);
    forget(registry);
    registry->question = own;
    agenda_plan(etcd->agenda, &registry->arrival, draw_delay_us(etcd, mishap(etcd)));
}

static const struct registry_answer *answer(struct registry *interface)
{
    struct sim_registry *registry = CONTAINER_OF(interface, struct sim_registry, interface);
    return registry->answered ? &registry->answer : NULL;
}

void sim_registry_init(struct sim_registry *registry, struct sim_etcd *etcd, struct waker *waker)
{
    *registry = (struct sim_registry){
        .interface = {.ask = ask, .answer = answer},
        .etcd = etcd,
        .waker = waker,
        .arrival.happen = arrive,
        .reply.happen = reply,
    };
}

void sim_registry_close(struct sim_registry *registry, bool orderly)
{
    const struct etcd_entry *own = find(registry->etcd, registry->question.own_key);
    if (orderly && own && reachable(registry))
        erase(registry->etcd, own);
    if (event_planned(&registry->arrival))
        maybe_stray(registry);
    event_cancel(&registry->arrival);
    event_cancel(&registry->reply);
    forget(registry);
}

void sim_etcd_init(struct sim_etcd *etcd, struct agenda *agenda, uint64_t seed)
{
    *etcd = (struct sim_etcd){.delay_us = 2000, .agenda = agenda, .random = {seed}};
    list_init(&etcd->strays);
}

void sim_etcd_wipe(struct sim_etcd *etcd)
{
    while (etcd->entries.count)
        erase(etcd, ARRAY_LAST(&etcd->entries));
}

void sim_etcd_deinit(struct sim_etcd *etcd)
{
    LIST_EACH (stray, &etcd->strays, struct stray, link)
        stray_destroy(stray);
    ARRAY_EACH (held, &etcd->entries)
        entry_destroy(&held->entry);
    free(etcd->entries.items);
}
