#include "broker/cluster/search_sync.h"

#include "broker/cluster/remote_group.h"
#include "broker/core/moves/search.h"

enum {
    SEARCH_KEPT_MS = 100 /* after its end, for the requests that wait */
};

enum status search_sync_answer(struct core *core, struct connection *connection,
                               const struct repl_msg *msg, struct bytes question,
                               struct error *error)
{
    struct search_answer found;
    TRY(search_answer(core, msg->broker_name, question, &found, error));
    struct buffer *out = connection_output(connection, core_read_barrier(core));
    struct frame_writer writer =
        repl_msg_begin(out, (struct repl_msg){.code = REQUEST_DUE_TOPOLOGY,
                                              .flag = FRAME_FLAG_RESPONSE,
                                              .broker_name = core_name(core),
                                              .search_id = msg->search_id,
                                              .handle_stage = found.stage,
                                              .leads_back = found.leads_back});
    buffer_append(out, question);
    frame_end(&writer);
    return STATUS_OK;
}

/* A group that gives no report runs an older release, and has taken no timers. */
static void ask_for_handle(struct core *core, struct handle_search *search)
{
    TOPOLOGY_EACH (group, &core->topology) {
        if (!group->report.size)
            continue;
        struct buffer *out = peer_output(&remote_group_of(group)->master);
        struct frame_writer writer =
            repl_msg_begin(out, (struct repl_msg){.code = REQUEST_DUE_TOPOLOGY,
                                                  .broker_name = core_name(core),
                                                  .search_id = search->id});
        buffer_append(out, search->question);
        frame_end(&writer);
        search->unanswered++;
    }
    search->asked = true;
    if (!search->unanswered)
        search_end(core, search, false);
}

/* A search waits for a connection that is being made, but not for a group that stays away. */
void search_sync_step(struct node_state *node_state)
{
    struct core *core = node_state->core;
    bool ready = true;
    bool hopeless = false;
    TOPOLOGY_EACH (group, &core->topology) {
        ready &= group->answers && remote_group_of(group)->next_topic;
        hopeless |= node_state_since_ms(node_state, group->heard_ms) >
                    2 * node_state_heartbeat_ms(node_state);
    }
    HASH_EACH (search, core->topology.searches) {
        if (search->ended_ms) {
            if (node_state->now_ms > search->ended_ms + SEARCH_KEPT_MS)
                search_destroy(core, search);
            continue;
        }
        if (hopeless || node_state_timed_out(node_state, search->begun_ms))
            search_end(core, search, true);
        else if (ready && !search->asked)
            ask_for_handle(core, search);
        node_state->wants_turn |= search->ended_ms > 0;
    }
}
