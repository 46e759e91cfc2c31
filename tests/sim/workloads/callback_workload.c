#include "tests/sim/workloads/callback_workload.h"

#define NAME  "hook"
#define TOPIC "hooked"

static void take_change(struct call *call, const struct frame *response)
{
    struct callback_workload *workload = CONTAINER_OF(call, struct callback_workload, call);
    if (peer_answered(&workload->peer, call, response, RESPONSE_OK))
        workload->acknowledged_version = workload->asked_version;
    else
        workload->unknown[workload->asked_version] = true;
}

static void change_to(struct callback_workload *workload, uint64_t version)
{
    workload->asked_version = version;
    workload->call.done = take_change;
    struct frame_writer writer =
        peer_request(&workload->peer, &workload->call,
                     version ? REQUEST_DUE_CALLBACK_SET : REQUEST_DUE_CALLBACK_DELETE);
    frame_add(&writer, BYTES("group"), BYTES(NAME));
    if (version) {
        /* A secret that the broker generates would not follow from the seed. */
        char keys[256];
        (void)snprintf(keys, sizeof(keys),
                       "{\"topic\":\"" TOPIC "\",\"url\":\"http://" CALLBACK_WORKLOAD_HOST "/\","
                       "\"secret\":\"known to the service\",\"from\":\"now\",\"paused\":true,"
                       "\"retries\":%lu}",
                       version);
        frame_add(&writer, BYTES("mode"), BYTES("put"));
        frame_add(&writer, BYTES("keys"), bytes_of_text(keys));
    }
    frame_end(&writer);
}

static void take_list(struct call *call, const struct frame *response)
{
    struct callback_workload *workload = CONTAINER_OF(call, struct callback_workload, call);
    if (!peer_answered(&workload->peer, call, response, RESPONSE_OK))
        return;
    json_t *list = json_loadb((const char *)response->body.data, response->body.size, 0, NULL);
    const json_t *callback = json_array_get(json_object_get(list, "callbacks"), 0);
    uint64_t version = (uint64_t)json_integer_value(json_object_get(callback, "retries"));
    json_decref(list);
    SIM_CHECK(workload->peer.sim,
              version == workload->acknowledged_version ||
                  (version <= workload->last_version && workload->unknown[version]),
              "the callback has version %lu, and %lu was acknowledged", version,
              workload->acknowledged_version);
}

static void list(struct callback_workload *workload)
{
    workload->call.done = take_list;
    struct frame_writer writer =
        peer_request(&workload->peer, &workload->call, REQUEST_DUE_CALLBACKS);
    frame_end(&writer);
}

void callback_workload_init(struct callback_workload *workload, struct admin *admin)
{
    *workload = (struct callback_workload){0};
    peer_init(&workload->peer, admin->peer.fleet);
    admin_create_queues(admin, TOPIC, 1);
}

void callback_workload_step(struct callback_workload *workload)
{
    struct random *random = &workload->peer.sim->random;
    if (call_under_way(&workload->call))
        return;
    if (one_in(random, 2) || workload->last_version + 1 == CALLBACK_WORKLOAD_VERSIONS)
        list(workload);
    else
        change_to(workload, one_in(random, 5) ? 0 : ++workload->last_version);
}

void callback_workload_finish(struct callback_workload *workload)
{
    struct sim *sim = workload->peer.sim;
    SIM_AWAIT(sim, !call_under_way(&workload->call));
    list(workload);
    SIM_AWAIT(sim, !call_under_way(&workload->call));
    do {
        change_to(workload, 0);
        SIM_AWAIT(sim, !call_under_way(&workload->call));
    } while (workload->acknowledged_version);
    peer_deinit(&workload->peer);
}
