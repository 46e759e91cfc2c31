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
    struct core *core = request->ops->core;
    int64_t from = request_i64_or(request, "from", 0);
    int64_t nonce = request_i64_or(request, "nonce", -1);
    json_t *page = nonce < 0 ? settings_page_of_unversioned(core, from)
                             : settings_page_of_changes(core, from, nonce);
    /* The barrier appends a record, which a cluster that is idle should be spared. */
    struct reply_target to = request->caller;
    if (nonce < 0 || json_array_size(json_object_get(page, "items")))
        to.wait_position = core_read_barrier(core);
    reply_json(to, page);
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
