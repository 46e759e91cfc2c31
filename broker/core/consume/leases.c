#include "broker/core/consume/leases.h"

#include "base/memory.h"
#include "broker/core/core.h"

enum {
    RENEWAL_INTERVAL_MS = LEASE_INVISIBLE_MS / 2,
    AFTER_CLOSE_MS = 1000,
    STEP_LEASES_MAX = 32,
    RETRY_MS = 5,
    RETRY_UNSERVED_MS = 200, /* while the node takes no sends */
};

struct lease_holder {
    uint64_t id;
    struct link leases; /* those that are being renewed */
    UT_hash_handle hh;
};

/* What the receipt handles of one pop share. It is a hash key, so it has no padding. */
struct pop_id {
    struct consumer_key consumer_key;
    uint64_t popped_ms;
    uint64_t serial;
};

struct lease {
    struct pop_id id;
    struct lease_owner owner; /* it is in `by_attempt` while `attempt` is not 0 */
    struct link link;         /* in `renewing` or `ending` */
    struct link holder_link;  /* listed until it ends */
    uint64_t began_ms;        /* monotonic, as is the next */
    uint64_t renew_ms;
    struct extension extension; /* what each message is given next */
    struct bytes group;         /* its name, after the offsets */
    uint32_t held;              /* a bit for each message that is still in flight */
    uint32_t extended;          /* a bit for each that has been given `extension` */
    size_t count;
    UT_hash_handle hh;
    UT_hash_handle by_attempt;
    uint64_t offsets[];
};

_Static_assert(LEASE_MESSAGES_MAX <= 32, "a lease has one bit for each message");

static uint64_t now_ms(const struct leases *leases)
{
    return clock_monotonic_ms(leases->core->clock);
}

static struct pop_id pop_id_of(struct consumer_key consumer_key, struct receipt_handle receipt)
{
    return (struct pop_id){consumer_key, receipt.popped_ms, receipt.serial};
}

static struct lease_holder *find_holder(const struct leases *leases, uint64_t id)
{
    struct lease_holder *holder;
    HASH_FIND(hh, leases->holders, &id, sizeof(id), holder);
    return holder;
}

static void detach_from_owner(struct leases *leases, struct lease *lease)
{
    link_remove(&lease->holder_link);
    if (lease->owner.attempt) {
        ASSERT(leases->by_attempt);
        HASH_DELETE(by_attempt, leases->by_attempt, lease);
    }
    lease->owner.attempt = 0;
}

static void forget(struct leases *leases, struct lease *lease)
{
    detach_from_owner(leases, lease);
    link_remove(&lease->link);
    ASSERT(leases->by_pop);
    HASH_DELETE(hh, leases->by_pop, lease);
    free(lease);
}

static void end_lease(struct leases *leases, struct lease *lease, struct extension last)
{
    detach_from_owner(leases, lease);
    lease->extension = last;
    lease->extended = 0;
    link_remove(&lease->link);
    list_push(&leases->ending, &lease->link);
    leases->retry_ms = 0;
}

static void plan_renewal(struct leases *leases, struct lease *lease)
{
    lease->renew_ms = now_ms(leases) + RENEWAL_INTERVAL_MS;
    lease->extended = 0;
    link_remove(&lease->link);
    list_push(&leases->renewing, &lease->link);
}

void leases_init(struct leases *leases)
{
    *leases = (struct leases){0};
    list_init(&leases->renewing);
    list_init(&leases->ending);
}

void leases_clear(struct leases *leases)
{
    while (leases->by_pop)
        forget(leases, leases->by_pop);
}

void leases_deinit(struct leases *leases)
{
    leases_clear(leases);
    while (leases->holders)
        leases_close_holder(leases, leases->holders->id, false);
}

uint64_t leases_open_holder(struct core *core)
{
    struct leases *leases = &core->pulls.leases;
    struct lease_holder *holder = NEW(struct lease_holder);
    leases->core = core;
    holder->id = ++leases->last_holder;
    list_init(&holder->leases);
    HASH_ADD(hh, leases->holders, id, sizeof(holder->id), holder);
    return holder->id;
}

void leases_close_holder(struct leases *leases, uint64_t holder, bool uncounted)
{
    struct lease_holder *open = find_holder(leases, holder);
    if (!open)
        return;
    LIST_EACH (lease, &open->leases, struct lease, holder_link)
        end_lease(leases, lease,
                  (struct extension){.invisible_ms = AFTER_CLOSE_MS, .uncounted = uncounted});
    HASH_DELETE(hh, leases->holders, open);
    free(open);
}

enum status leases_prepare_pop(struct leases *leases, struct lease_owner owner, struct error *error)
{
    struct lease *unanswered;
    HASH_FIND(by_attempt, leases->by_attempt, &owner, sizeof(owner), unanswered);
    if (unanswered)
        end_lease(leases, unanswered, (struct extension){.uncounted = true});
    if (HASH_COUNT(leases->by_pop) < LEASES_MAX)
        return STATUS_OK;
    return error_set(error, STATUS_BUSY,
                     "push consumers hold %d batches of messages that they have not acknowledged",
                     LEASES_MAX);
}

void leases_add(struct leases *leases, struct lease_owner owner,
                const struct pop_delivery *pop_delivery, const struct fetch *fetch)
{
    struct lease_holder *holder = find_holder(leases, owner.holder);
    if (!holder)
        return;
    size_t count = fetch->chosen.count;
    ASSERT(count <= LEASE_MESSAGES_MAX);
    struct bytes group = pop_delivery->group->name;
    struct lease *lease =
        memory_zeroed(1, sizeof(*lease) + count * sizeof(lease->offsets[0]) + group.size);
    lease->group = bytes_of(memcpy(lease->offsets + count, group.data, group.size), group.size);
    lease->id = pop_id_of((struct consumer_key){pop_delivery->topic->id, pop_delivery->group->id},
                          pop_delivery->receipt);
    lease->owner = owner;
    lease->began_ms = now_ms(leases);
    lease->extension.invisible_ms = LEASE_INVISIBLE_MS;
    lease->count = count;
    for (size_t i = 0; i < count; i++) {
        lease->offsets[i] = fetch->chosen.items[i].offset;
        lease->held |= 1U << i;
    }

    HASH_ADD(hh, leases->by_pop, id, sizeof(lease->id), lease);
    if (owner.attempt)
        HASH_ADD(by_attempt, leases->by_attempt, owner, sizeof(lease->owner), lease);
    list_push(&holder->leases, &lease->holder_link);
    plan_renewal(leases, lease);
}

void leases_give_back(struct leases *leases, struct consumer_key consumer_key,
                      struct receipt_handle receipt)
{
    struct pop_id id = pop_id_of(consumer_key, receipt);
    struct lease *lease;
    HASH_FIND(hh, leases->by_pop, &id, sizeof(id), lease);
    if (lease)
        end_lease(leases, lease, (struct extension){.uncounted = true});
}

void leases_remove(struct leases *leases, struct consumer_key consumer_key,
                   struct receipt_handle receipt)
{
    struct pop_id id = pop_id_of(consumer_key, receipt);
    struct lease *lease;
    HASH_FIND(hh, leases->by_pop, &id, sizeof(id), lease);
    if (!lease)
        return;
    for (size_t i = 0; i < lease->count; i++)
        if (lease->offsets[i] == receipt.offset)
            lease->held &= ~(1U << i);
    if (!lease->held)
        forget(leases, lease);
}

/* False if some of its messages wait for a look-up or for room. One that fails for another reason,
 * such as a full disk, keeps the invisible time that it has. */
static bool extend_messages(struct core *core, struct lease *lease)
{
    const struct group *group = catalog_group(&core->store.catalog, lease->group);
    if (group && group->id != lease->id.consumer_key.group)
        group = NULL;
    for (size_t i = 0; i < lease->count && !core_sends_must_wait(core); i++) {
        uint32_t bit = 1U << i;
        if (!(lease->held & ~lease->extended & bit))
            continue;
        struct receipt_handle receipt = {lease->id.popped_ms, (uint32_t)lease->id.serial,
                                         lease->offsets[i], 0};
        struct error error;
        enum status status =
            receipt_renew(core, (struct delivered){group, lease->id.consumer_key.topic, receipt},
                          lease->extension, &error);
        if (status == STATUS_NOT_FOUND)
            lease->held &= ~bit;
        else if (status != STATUS_WOULD_BLOCK)
            lease->extended |= bit;
    }
    return !(lease->held & ~lease->extended);
}

static void end_leases(struct leases *leases)
{
    size_t count = 0;
    LIST_EACH (lease, &leases->ending, struct lease, link) {
        if (count++ == STEP_LEASES_MAX)
            return;
        if (extend_messages(leases->core, lease))
            forget(leases, lease);
    }
}

static void renew_leases(struct leases *leases)
{
    size_t count = 0;
    LIST_EACH (lease, &leases->renewing, struct lease, link) {
        if (count++ == STEP_LEASES_MAX || lease->renew_ms > now_ms(leases))
            return;
        bool too_old = now_ms(leases) - lease->began_ms >= LEASE_MS_MAX;
        if (!too_old && !extend_messages(leases->core, lease))
            continue;
        if (too_old || !lease->held)
            forget(leases, lease);
        else
            plan_renewal(leases, lease);
    }
}

/* It does not wait for `retry_ms`, since the answer to a look-up may last for one turn only. */
void leases_step(struct leases *leases)
{
    if (!leases->by_pop)
        return;
    bool serving = core_serving(leases->core);
    if (serving) {
        end_leases(leases);
        renew_leases(leases);
    }
    leases->retry_ms = now_ms(leases) + (serving ? RETRY_MS : RETRY_UNSERVED_MS);
}

uint64_t leases_next_ms(const struct leases *leases)
{
    if (!list_empty(&leases->ending))
        return leases->retry_ms;
    const struct lease *first = LIST_PEEK(&leases->renewing, struct lease, link);
    return first ? max_u64(first->renew_ms, leases->retry_ms) : NEVER;
}
