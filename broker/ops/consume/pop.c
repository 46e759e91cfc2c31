#include "broker/ops/consume/pop.h"

#include <inttypes.h>

#include "base/units.h"
#include "broker/core/consume/groups.h"
#include "broker/core/topics.h"
#include "broker/ops/consume/handlers.h"
#include "broker/ops/consume/receipt.h"
#include "broker/ops/consume/session_read.h"
#include "proto/model/placement.h"

static uint32_t own_issuer(const struct core *core)
{
    return receipt_issuer(bytes_of_text(core->settings->broker_name));
}

static void answer(struct pop *pop, struct pop_result result)
{
    struct session_read *read = CONTAINER_OF(pop, struct session_read, pop);
    struct pop_response response = {.invisible_ms = pop->invisible_ms,
                                    .left_count = result.left_count};
    read->call.barrier = result.outcome == POP_FOUND ? BARRIER_LOG : BARRIER_NONE;
    if (result.outcome == POP_FOUND) {
        const struct topic *topic = result.pop_delivery->topic;
        response.messages = message_batch_of(&pop->pull.fetch, topic);
        response.receipt = result.pop_delivery->receipt;
        response.receipt.issuer = own_issuer(pop->core);
        response.consumer_key = (struct consumer_key){topic->id, result.pop_delivery->group->id};
        response.queue = pop->pull.fetch.queue.queue;
        if (pop->pull.fetch.queue.topic == topic->id &&
            is_own_dead_letter_topic(topic->name, pop->pull.group))
            op_audit(&read->call, "popped %zu of the dead letters of the group \"%.*s\"",
                     response.messages.count, BYTES_ARG(pop->pull.group));
    }
    session_read_finish(read, result.outcome == POP_ABANDONED ? NULL : &response, result.error);
}

/* Applications look for RocketMQ's words, "too small" and "too large". */
enum status pop_check_invisible(const struct settings *settings, enum op_id op,
                                int64_t invisible_ms, struct error *error)
{
    uint64_t min_ms = op == OP_POP ? settings->invisible_ms_min : 0;
    uint64_t max_ms = settings->invisible_ms_max;
    if (invisible_ms >= (int64_t)min_ms && invisible_ms <= (int64_t)max_ms)
        return STATUS_OK;
    return error_set(error, STATUS_INVALID,
                     "the invisibleTime is too %s: %" PRId64 " ms is not from %s to %s",
                     invisible_ms < (int64_t)min_ms ? "small" : "large", invisible_ms,
                     units_show_duration(min_ms).text,
                     max_ms == AHEAD_MS_MAX ? "10 years" : units_show_duration(max_ms).text);
}

static enum status subscribe(const struct op_call *call, const struct pop_request *request,
                             struct error *error)
{
    struct core *core = call->core;
    struct subscribe_request wanted = {request->head.topic, request->filter, .alone = true};
    struct topic *topic;
    struct group *group;
    TRY(filters_check(&core->pulls.filters, request->filter, error));
    TRY(topic_ensure(core, wanted.topic_name, TOPIC_QUEUES_DEFAULT, &topic, error));
    TRY(group_ensure(core, request->head.group, &group, error));
    /* It replaces the subscription of stock consumers only when they have all gone. */
    const struct subscription *known = group_subscription(group, wanted.topic_name);
    if (known && (known->version == 0 || op_consumers(call, group->name)))
        return STATUS_OK;
    return group_subscribe(core, group, wanted, &(bool){false}, error);
}

uint64_t pop_holder_open(struct ops *ops)
{
    return leases_open_holder(ops->core);
}

void pop_holder_close(struct ops *ops, uint64_t holder, bool uncounted)
{
    leases_close_holder(&ops->core->pulls.leases, holder, uncounted);
}

void pop_give_back(struct ops *ops, struct consumer_key consumer_key, struct receipt_handle receipt)
{
    leases_give_back(&ops->core->pulls.leases, consumer_key, receipt);
}

static struct lease_owner owner_of(const struct pop_request *request)
{
    bool has_attempt = request->holder && request->attempt_id.size;
    return (struct lease_owner){request->holder,
                                has_attempt ? placement_hash(request->attempt_id) : 0};
}

enum status op_pop(struct op_call *call, struct error *error)
{
    const struct pop_request *request = REQUEST_OF(call, struct pop_request);
    struct topic *topic;
    struct session_read *read;
    TRY(name_check("group", request->head.group, GROUP_BYTES_MAX, error));
    TRY(op_check_consuming_dead_letters(call, error));
    if (!request->holder && !request->ignores_range)
        TRY(pop_check_invisible(call->core->settings, OP_POP, request->invisible_ms, error));
    if (request->subscribe)
        TRY(subscribe(call, request, error));
    TRY(topic_ensure_if_routed(call->core, request->head.topic, &topic, error));
    if (request->queue >= (int64_t)topic->queues.count)
        return error_set(error, STATUS_INVALID, "topic %.*s has no queue %" PRId64,
                         BYTES_ARG(topic->name), request->queue);
    bool orderly =
        request->orderly || (request->orderly_if_group_is &&
                             group_settings_of(call->core, request->head.group)->orderly);
    struct lease_owner owner = owner_of(request);
    if (owner.holder)
        TRY(leases_prepare_pop(&call->core->pulls.leases, owner, error));
    TRY(session_read_create(call, request->filter, &read, error));

    struct pop *pop = &read->pop;
    read->is_pop = true;
    pop->pull.fetch.count_max =
        request->count_max ? min_u64(request->count_max, POP_MESSAGES_MAX) : POP_MESSAGES_MAX;
    /* A push consumer may work on a batch in parallel, or acknowledge it in any order. */
    if (orderly && owner.holder)
        pop->pull.fetch.count_max = 1;
    pop->pull.fetch.bytes_max = READ_BYTES_MAX;
    pop->topic = topic->id;
    pop->queue = request->queue;
    pop->from_end = request->from_end;
    pop->orderly = orderly;
    pop->spares_last_attempt = request->spares_last_attempt;
    pop->compressed_max = request->compressed_max;
    pop->owner = owner;
    pop->invisible_ms = owner.holder ? LEASE_INVISIBLE_MS : (uint64_t)request->invisible_ms;
    pop->wait_ms = min_u64(request->wait_ms, READ_WAIT_MS_MAX);
    pop->answer = answer;
    pop_start(call->core, pop);
    interest_renew(call->core, (struct topic_read){request->head.group, topic->id, &request->filter,
                                                   READ_MODEL_CLUSTERING});
    return STATUS_OK;
}

/* Without a group if the receipt cannot be one of this broker group's. */
static struct delivered delivered_of(const struct core *core, const struct op_request *head,
                                     struct receipt_handle receipt)
{
    const struct topic *topic = catalog_topic_named(core_catalog(core), head->topic);
    if (!topic || (receipt.issuer && receipt.issuer != own_issuer(core)))
        return (struct delivered){.receipt = receipt};
    return (struct delivered){catalog_group(core_catalog(core), head->group), topic->id, receipt};
}

void prefetch_receipt(struct ops *ops, const struct op_request *request)
{
    struct receipt_handle receipt =
        request->op == OP_ACK ? CONTAINER_OF(request, const struct ack_request, head)->receipt
                              : CONTAINER_OF(request, const struct extend_request, head)->receipt;
    receipt_prefetch(ops->core, delivered_of(ops->core, request, receipt));
}

static enum status find_delivered(const struct op_call *call, struct receipt_handle receipt,
                                  struct delivered *delivered, struct error *error)
{
    *delivered = delivered_of(call->core, call->request, receipt);
    return delivered->topic ? STATUS_OK
                            : topic_check_exists(call->core, call->request->topic, error);
}

static void end_lease(const struct op_call *call, struct delivered delivered)
{
    ASSERT(delivered.group);
    leases_remove(&call->core->pulls.leases,
                  (struct consumer_key){delivered.topic, delivered.group->id}, delivered.receipt);
}

enum status op_ack(struct op_call *call, struct error *error)
{
    struct delivered delivered;
    TRY(find_delivered(call, REQUEST_OF(call, struct ack_request)->receipt, &delivered, error));
    TRY(receipt_ack(call->core, delivered, error));
    end_lease(call, delivered);
    return op_answer(call, NULL);
}

enum status op_extend(struct op_call *call, struct error *error)
{
    const struct extend_request *request = REQUEST_OF(call, struct extend_request);
    struct delivered delivered;
    if (!request->backs_off && !request->dead_letter && !request->ignores_range)
        TRY(pop_check_invisible(call->core->settings, OP_EXTEND, request->invisible_ms, error));
    TRY(find_delivered(call, request->receipt, &delivered, error));
    struct delivered extended = delivered;
    struct extension extension = {.invisible_ms = (uint64_t)request->invisible_ms,
                                  .uncounted = request->uncounted,
                                  .failure_count = request->failure_count,
                                  .backs_off = request->backs_off,
                                  .dead = request->dead_letter,
                                  .reason = request->reason};
    TRY(receipt_extend(call->core, &extended, &extension, error));
    end_lease(call, delivered);
    extended.receipt.issuer = own_issuer(call->core);
    return op_answer(
        call, &(struct extend_response){extended.receipt, extension.invisible_ms, extension.dead});
}
