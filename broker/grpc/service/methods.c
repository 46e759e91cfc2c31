#include "broker/grpc/service/handlers.h"

#define TAKES(type) .request_type = &pb__##type##__descriptor

/* clang-format off */
static const struct method methods[] = {
    {"SendMessage", TAKES(send_request), grpc_send},
    {"RecallMessage", TAKES(recall_request), grpc_recall},
    {"EndTransaction", TAKES(end_transaction_request), grpc_end_transaction},

    {"ReceiveMessage", TAKES(receive_request), grpc_receive},
    {"AckMessage", TAKES(ack_request), grpc_ack},
    {"ChangeInvisibleDuration", TAKES(change_invisible_request), grpc_change_invisible},
    {"ForwardMessageToDeadLetterQueue", TAKES(dead_letter_request), grpc_dead_letter},

    {"QueryRoute", TAKES(route_request), grpc_query_route},
    {"QueryAssignment", TAKES(assignment_request), grpc_query_assignment},

    {"Telemetry", TAKES(client_command), grpc_telemetry, .streams_requests = true},
    {"Heartbeat", TAKES(group_request), grpc_heartbeat, .anonymous = true},
    {"NotifyClientTermination", TAKES(group_request), grpc_terminate},
};
/* clang-format on */

const struct method *method_find(struct bytes path)
{
    if (!bytes_start_with(path, BYTES(SERVICE_PATH)))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (bytes_equal(bytes_after(path, strlen(SERVICE_PATH)), bytes_of_text(methods[i].name)))
            return &methods[i];
    return NULL;
}
