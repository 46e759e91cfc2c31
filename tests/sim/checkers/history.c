#include "tests/sim/checkers/history.h"

#include "proto/model/properties.h"

void history_deinit(struct history *history)
{
    for (size_t i = 0; i < history->slots.count; i++) {
        struct slot *slot = history->slots.items[i];
        free(slot->cancels.items);
        free(slot->states.items);
        free(slot->ops.items);
        free(slot->firings.items);
        free(slot);
    }
    for (size_t id = 0; id < history->ops.count; id++) {
        free(history->ops.items[id]->handle);
        free(history->ops.items[id]);
    }
    free(history->slots.items);
    free(history->ops.items);
}

struct slot *history_add_slot(struct history *history, bool keyed)
{
    struct slot *slot = NEW(struct slot);
    if (keyed)
        (void)snprintf(slot->key, sizeof(slot->key), "order-%u", (unsigned)history->slots.count);
    ARRAY_PUSH(&history->slots, slot);
    return slot;
}

struct history_op *history_add_op(struct history *history, struct control_request control_request)
{
    struct history_op *op = NEW(struct history_op);
    *op = (struct history_op){
        .id = history->ops.count,
        .control_request = control_request,
        .sent_us = sim_now_us(history->sim),
        .decided_us = NEVER,
    };
    ARRAY_PUSH(&history->ops, op);
    ARRAY_PUSH(&control_request.slot->ops, op);
    if (control_request.verb == VERB_CANCEL)
        ARRAY_PUSH(&control_request.slot->cancels, op);
    ASSERT(control_request.slot->cancels.count <= SLOT_CANCELS_MAX);
    return op;
}

struct bytes history_body(const struct history *history, const struct history_op *op)
{
    return ledger_slice(history->ledger, op->id, op->control_request.timing_request.body_bytes);
}

static uint64_t number_in(const struct message *message, struct bytes name)
{
    int64_t number = 0;
    bytes_to_i64(properties_find(message->properties, name), &number);
    return (uint64_t)number;
}

struct observation history_identify(const struct history *history, const struct message *message,
                                    bool with_body, struct bytes key_name)
{
    const struct sim *sim = history->sim;
    uint32_t id = message->user_flag;
    SIM_CHECK(sim, id < history->ops.count, "a message that nobody sent, with the flag %u", id);
    const struct history_op *op = history->ops.items[id];
    SIM_CHECK(sim, op->control_request.verb == VERB_SCHEDULE, "request %u has become a message",
              id);
    SIM_CHECK(sim, bytes_equal(message->body, with_body ? history_body(history, op) : BYTES("")),
              "the message of request %u has another body", id);
    SIM_CHECK(sim,
              bytes_equal(properties_find(message->properties, key_name),
                          bytes_of_text(op->control_request.slot->key)),
              "the message of request %u has another %.*s", id, BYTES_ARG(key_name));

    struct observation observation = {
        .message = op,
        .due_ms = number_in(message, BYTES(PROPERTY_DELIVER_MS)),
        .times_left = number_in(message, BYTES(PROPERTY_DUE_TIMES)),
    };
    SIM_CHECK(sim, observation.due_ms, "the message of request %u has no due time", id);
    return observation;
}

struct firing history_read_firing(const struct history *history, const struct delivery *delivery)
{
    const struct sim *sim = history->sim;
    struct firing firing = {
        .observation =
            history_identify(history, &delivery->message, true, BYTES(PROPERTY_DUE_FIRED_KEY)),
        .store_ms = delivery->store_ms,
        .seen_us = sim_now_us(sim),
        .excused_ms = sim_wall_range(sim, 0, sim->calm_since_us).high,
    };
    uint64_t id = firing.observation.message->id;
    int64_t unique_key;
    firing.has_senders_unique_key =
        bytes_to_i64(properties_find(delivery->message.properties, BYTES(PROPERTY_UNIQUE_KEY)),
                     &unique_key) &&
        (uint64_t)unique_key == id;
    SIM_CHECK(sim, firing.store_ms >= firing.observation.due_ms,
              "the message of request %lu fired early", id);
    return firing;
}
