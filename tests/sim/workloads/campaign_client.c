#include "tests/sim/workloads/campaign_client.h"

#include "proto/model/expiry.h"
#include "proto/model/handle.h"
#include "proto/model/properties.h"

#define RETRY_PAUSE_US (100 * MS_US)

static uint64_t number_in(const struct message *message, struct bytes name)
{
    int64_t number = 0;
    bytes_to_i64(properties_find(message->properties, name), &number);
    return (uint64_t)number;
}

static void take_firings(struct campaign_client *client, const struct frame *response)
{
    for (struct bytes records = response->body; records.size;) {
        struct delivery delivery;
        SIM_CHECK(client->sim, delivery_decode(&records, &delivery), "a pull gave no record");
        ARRAY_PUSH(&client->firings,
                   {delivery.message.user_flag,
                    number_in(&delivery.message, BYTES(PROPERTY_DELIVER_MS)), delivery.store_ms,
                    number_in(&delivery.message, BYTES(PROPERTY_EXPIRES_MS))});
    }
    client->offset = peer_field(&client->peer, response, "nextBeginOffset");
}

static void take_answer(struct call *call, const struct frame *response)
{
    struct campaign_client *client = CONTAINER_OF(call, struct campaign_client, call);
    client->code = response ? response->code : ADMIN_NO_ANSWER;
    client->met_fault = !response || peer_excuses(&client->peer, call, response);
    if (!response || client->met_fault)
        return;
    if (call->code == REQUEST_PULL) {
        take_firings(client, response);
        return;
    }
    struct handle handle;
    struct buffer scratch = {0};
    if (handle_decode(frame_field(response, BYTES("recallHandle")), &handle, &scratch))
        client->due_ms = handle.due_ms;
    buffer_deinit(&scratch);
}

void campaign_client_init(struct campaign_client *client, struct world *world)
{
    *client = (struct campaign_client){&world->sim, &world->admin, .call.done = take_answer};
    peer_init(&client->peer, &world->fleet);
    world->admin.has_other_topics = true;
    admin_create_queues(client->admin, CAMPAIGN_TOPIC, 1);
}

void campaign_client_deinit(struct campaign_client *client)
{
    peer_deinit(&client->peer);
    free(client->firings.items);
}

/* Takes `object`. */
static void encode_as_properties(struct buffer *out, json_t *object)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (json_is_string(value))
            properties_append(out, bytes_of_text(name), bytes_of_text(json_string_value(value)));
        else
            properties_append_i64(out, bytes_of_text(name), json_integer_value(value));
    }
    json_decref(object);
}

static bool finish(struct campaign_client *client, struct frame_writer *writer)
{
    frame_end(writer);
    SIM_AWAIT(client->sim, !call_under_way(&client->call));
    return client->code == RESPONSE_OK;
}

bool campaign_client_send(struct campaign_client *client, uint32_t number, json_t *properties)
{
    struct buffer encoded = {0};
    encode_as_properties(&encoded, properties);
    struct frame_writer writer = peer_request(&client->peer, &client->call, REQUEST_SEND_V2);
    frame_add(&writer, BYTES("a"), BYTES("producers"));
    frame_add(&writer, BYTES("b"), BYTES(CAMPAIGN_TOPIC));
    frame_add(&writer, BYTES("c"), BYTES(DEFAULT_TOPIC));
    frame_add_i64(&writer, BYTES("d"), 1);
    frame_add_i64(&writer, BYTES("e"), 0);
    frame_add_i64(&writer, BYTES("f"), 0);
    frame_add_i64(&writer, BYTES("g"), (int64_t)sim_wall_ms(client->sim));
    frame_add_i64(&writer, BYTES("h"), number);
    frame_add(&writer, BYTES("i"), buffer_bytes(&encoded));
    buffer_deinit(&encoded);
    frame_begin_body(&writer);
    buffer_append(writer.out, BYTES("a reminder"));
    return finish(client, &writer);
}

bool campaign_client_ask(struct campaign_client *client, enum request_code code, json_t *fields)
{
    struct buffer encoded = {0};
    encode_as_properties(&encoded, fields);
    struct frame_writer writer = peer_request(&client->peer, &client->call, code);
    frame_add(&writer, BYTES("topic"), BYTES(CAMPAIGN_TOPIC));
    struct bytes rest = buffer_bytes(&encoded);
    for (struct property field; properties_next(&rest, &field);)
        frame_add(&writer, field.name, field.value);
    buffer_deinit(&encoded);
    return finish(client, &writer);
}

bool campaign_client_control(struct campaign_client *client, json_t *fields)
{
    bool at_first_try = true;
    while (!campaign_client_ask(client, REQUEST_DUE_TOPIC_CONTROL, json_incref(fields))) {
        /* A new group needs a moment to reach format level 2. */
        bool is_starting = sim_wall_ms(client->sim) < SIM_CLOCK_START_MS + SECOND_MS;
        SIM_CHECK(client->sim, client->met_fault || is_starting,
                  "a topic's controls are refused with %d", client->code);
        at_first_try = false;
        sim_run(client->sim, RETRY_PAUSE_US);
    }
    json_decref(fields);
    return at_first_try;
}

static uint64_t queue_offset(struct campaign_client *client, const char *name)
{
    json_t *topic = admin_topic(client->admin, CAMPAIGN_TOPIC);
    uint64_t offset = count_of(json_array_get(json_object_get(topic, "queues"), 0), name);
    json_decref(topic);
    return offset;
}

void campaign_client_read(struct campaign_client *client)
{
    uint64_t start = client->offset;
    uint64_t end = queue_offset(client, "maxOffset");
    size_t known = client->firings.count;
    while (client->offset < end) {
        uint64_t before = client->offset;
        campaign_client_ask(client, REQUEST_PULL,
                            json_pack("{sssisIsisisisisssi}", "consumerGroup", "collectors",
                                      "queueId", 0, "queueOffset", (json_int_t)client->offset,
                                      "maxMsgNums", 32, "sysFlag", PULL_FLAG_SUBSCRIPTION,
                                      "commitOffset", 0, "suspendTimeoutMillis", 0, "subscription",
                                      "*", "subVersion", 0));
        if (client->offset == before)
            sim_run(client->sim, RETRY_PAUSE_US);
    }
    if (client->firings.count - known < client->offset - start)
        client->missed_some |= queue_offset(client, "minOffset") > start;
}

uint64_t campaign_client_count(struct campaign_client *client, const char *name)
{
    json_t *topic = admin_topic(client->admin, CAMPAIGN_TOPIC);
    uint64_t count = count_of(json_object_get(topic, "timers"), name);
    json_decref(topic);
    return count;
}
