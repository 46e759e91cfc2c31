/* link.c: the link of a node that forwards requests to this one. */
#include "broker/forward/forwarding.h"
#include "broker/remoting/forward.h"
#include "broker/remoting/handlers.h"
#include "broker/remoting/json.h"

enum status handle_link(struct request *request, struct error *error)
{
    (void)error;
    struct session *session = request->caller.session;
    if (!session->inlet)
        session->inlet = inlet_create(request->ops->forwarding, &session->connection);
    struct frame_writer reply = reply_begin(request->caller, RESPONSE_OK);
    if (!ops_not_master(request->ops))
        frame_add(&reply, BYTES("masterOf"), forwarding_own_group(request->ops));
    frame_end(&reply);
    return STATUS_OK;
}

enum status handle_shared_settings(struct request *request, struct error *error)
{
    (void)error;
    struct reply_target to = request->caller;
    to.wait_position = core_read_barrier(request->ops->core);
    reply_json(to, shared_settings_page(request->ops->core, request_i64_or(request, "from", 0)));
    return STATUS_OK;
}

enum status session_take_streams(struct session *session, struct bytes records, struct error *error)
{
    return mux_take(inlet_mux(session->inlet), records, error);
}

void session_end_link(struct session *session)
{
    inlet_destroy(session->inlet);
    session->inlet = NULL;
}
