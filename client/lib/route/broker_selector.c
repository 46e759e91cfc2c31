#include "client/lib/route/broker_selector.h"

#include "base/fallible.h"
#include "client/lib/route/tiers.h"
#include "proto/model/placement.h"

bool send_target_is_stalled(const struct send_target *target)
{
    return target->unanswered && connection_is_stalled(target->last_used);
}

bool send_target_has_moved(const struct send_target *target)
{
    return target->unanswered && target->broker.master &&
           target->broker.master != target->last_used;
}

/* A stalled master gets no more sends, since an unsent one can still go to its successor. */
static bool is_ready(const struct send_target *target)
{
    struct connection *master = target->broker.master;
    return target->broker.write_queues && master && connection_allows_send(master) &&
           !connection_is_stalled(master) && !send_target_has_moved(target);
}

/* Maps `number`, modulo the topic's total of queues, to a broker group and a queue in it. */
static struct send_target *find_queue(struct broker_selector *selector, uint64_t number,
                                      uint32_t *queue)
{
    *queue = (uint32_t)(number % selector->queue_count);
    for (struct link *link = selector->all.next;; link = link->next) {
        struct send_target *target = CONTAINER_OF(link, struct send_target, link);
        if (*queue < target->broker.write_queues)
            return target;
        *queue -= target->broker.write_queues;
    }
}

/* The best tier among the broker groups that are ready; UINT32_MAX if none is. */
static uint32_t best_tier(struct broker_selector *selector)
{
    uint32_t best = UINT32_MAX;
    LIST_EACH (target, &selector->all, struct send_target, link)
        if (target->tier < best && is_ready(target))
            best = target->tier;
    return best;
}

static struct send_target *take_turn(struct broker_selector *selector, uint32_t *queue)
{
    uint32_t tier = selector->tiers[0] ? best_tier(selector) : 0;
    for (uint64_t turn = selector->next_turn; turn - selector->next_turn < selector->queue_count;) {
        struct send_target *target = find_queue(selector, turn, queue);
        if (target->tier == tier && is_ready(target)) {
            selector->next_turn = turn + 1;
            return target;
        }
        turn += target->broker.write_queues - *queue;
    }
    return NULL;
}

/* The target's score for the route key: the highest wins, and 0 never does. `place` is the
 * target's index in the route. */
static uint64_t claim_of(const struct broker_selector *selector, const struct send_target *target,
                         size_t place, struct route_key route_key)
{
    if (route_key.kind == ROUTE_KEY_KEY)
        return target->broker.takes_keys ? placement_claim(route_key.hash, target->name_hash) : 0;
    if (route_key.kind == ROUTE_KEY_ID)
        return target->broker.write_queues ? placement_claim(route_key.hash, target->name_hash) : 0;
    if (route_key.kind == ROUTE_KEY_BROKER)
        return route_key.hash == target->name_hash ? 1 + 2 * (target->broker.write_queues > 0)
                                                   : 2 * target->broker.takes_handles;
    return route_key.queue % selector->routed_count == place;
}

/* The broker group that the route key selects, even if it has no master; NULL if the route has
 * none. */
static struct send_target *find_owner(struct broker_selector *selector, struct route_key route_key)
{
    struct send_target *owner = NULL;
    uint64_t best = 0;
    size_t place = 0;
    LIST_EACH (target, &selector->all, struct send_target, link) {
        uint64_t claim = target->is_routed ? claim_of(selector, target, place++, route_key) : 0;
        if (claim > best) {
            best = claim;
            owner = target;
        }
    }
    return owner;
}

bool broker_selector_choose(struct broker_selector *selector, struct route_key route_key,
                            struct send_target **target, uint32_t *queue)
{
    *target = NULL;
    if (selector->queue_count == 0)
        return false;
    if (route_key.kind == ROUTE_KEY_ANYWHERE) {
        *target = take_turn(selector, queue);
        return *target != NULL;
    }
    *target = route_key.kind == ROUTE_KEY_QUEUE ? find_queue(selector, route_key.queue, queue)
                                                : find_owner(selector, route_key);
    if (!*target || !is_ready(*target) || (*target)->is_awaited)
        return false;
    if (route_key.kind != ROUTE_KEY_QUEUE)
        *queue = (uint32_t)(route_key.queue % (*target)->broker.write_queues);
    return true;
}

/* Finds or adds the target. A new one is not yet in the route. NULL if memory has run out. */
static struct send_target *get_target(struct broker_selector *selector, const char *name)
{
    LIST_EACH (target, &selector->all, struct send_target, link)
        if (strcmp(target->broker.name, name) == 0)
            return target;
    struct send_target *added = TRY_NEW(struct send_target);
    if (!added)
        return NULL;
    (void)snprintf(added->broker.name, sizeof(added->broker.name), "%s", name);
    list_push(&selector->all, &added->link);
    added->name_hash = placement_hash(bytes_of_text(name));
    added->tier = tiers_rank(selector->tiers, name);
    return added;
}

bool broker_selector_adopt(struct broker_selector *selector, const struct route *route,
                           uint32_t queues_max)
{
    for (size_t i = 0; i < route->broker_count; i++)
        if (!get_target(selector, route->brokers[i].name))
            return false;

    LIST_EACH (target, &selector->all, struct send_target, link) {
        target->broker.write_queues = 0;
        target->is_routed = false;
    }
    selector->routed_count = route->broker_count;
    selector->queue_count = 0;
    for (size_t i = 0; i < route->broker_count; i++) {
        struct send_target *target = get_target(selector, route->brokers[i].name);
        link_remove(&target->link);
        list_push(&selector->all, &target->link);
        selector->queue_count -= target->broker.write_queues; /* if the route names it twice */
        target->broker = route->brokers[i];
        target->broker.write_queues = (uint32_t)min_u64(target->broker.write_queues, queues_max);
        target->is_routed = true;
        selector->queue_count += target->broker.write_queues;
    }
    return true;
}

void broker_selector_init(struct broker_selector *selector, const char *tiers, uint64_t first_turn)
{
    *selector = (struct broker_selector){.tiers = tiers, .next_turn = first_turn};
    list_init(&selector->all);
}

void broker_selector_deinit(struct broker_selector *selector)
{
    LIST_EACH (target, &selector->all, struct send_target, link)
        free(target);
}
