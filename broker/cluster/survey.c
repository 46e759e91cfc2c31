#include "broker/cluster/survey.h"

#include "broker/cluster/remote_group.h"
#include "proto/health/nodes.h"

enum {
    PATIENCE_MS = 2000, /* as long as duectl waits for a node */
    FRESH_MS = 1000,
};

struct survey_question {
    struct peer peer;
    bool is_asked;
    json_t *node; /* what is known of it; once it has answered, its report */
};

static enum status receive(struct peer *peer, const struct frame *frame, struct error *error)
{
    struct survey_question *question = CONTAINER_OF(peer, struct survey_question, peer);
    json_t *report = json_loadb((const char *)frame->body.data, frame->body.size, 0, NULL);
    if (!node_text(report, "role")[0]) {
        json_decref(report);
        return error_set(error, STATUS_INVALID, "its answer names no role");
    }
    json_object_set(report, "address", json_object_get(question->node, "address"));
    json_object_set_new(report, "reachable", json_true());
    json_decref(question->node);
    question->node = report;
    return STATUS_OK;
}

static void dial_group(struct survey *survey, const char *name, const struct replica_set *group)
{
    for (const struct node *node = group->nodes; node < group->nodes + group->count; node++) {
        if (node->id == survey->peers->node_state->self.id)
            continue;
        struct survey_question *question = NEW(struct survey_question);
        question->peer = (struct peer){.peers = survey->peers, .receive = receive};
        question->node = json_pack("{sssssssb}", "brokerName", name, "node", id_show(node->id).text,
                                   "address", address_show(node->address).text, "reachable", false);
        ARRAY_PUSH(&survey->questions, question);
        peer_dial(&question->peer, node->address);
    }
}

/* A node that has lost its data has a new id, so two entries may lead to it. */
static bool is_listed(json_t *nodes, json_t *wanted)
{
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node)
        if (node_is(node, "address", node_text(wanted, "address")))
            return true;
    return false;
}

static json_t *describe_silence(const struct peer *peer)
{
    json_t *text = json_pack("s+", "unreachable: ",
                             peer->connection ? "it does not answer in time" : peer->error.message);
    return text ? text : json_string("unreachable"); /* a refusal may not be UTF-8 */
}

static void end_round(struct survey *survey)
{
    json_decref(survey->nodes);
    survey->nodes = json_array();
    survey->fresh_until_ms = survey->peers->node_state->now_ms + FRESH_MS;
    ARRAY_EACH (each, &survey->questions) {
        struct survey_question *question = *each;
        if (!node_says(question->node, "reachable"))
            json_object_set_new(question->node, "trouble", describe_silence(&question->peer));
        if (!is_listed(survey->nodes, question->node))
            nodes_insert(survey->nodes, question->node);
        peer_hang_up(&question->peer);
        json_decref(question->node);
        free(question);
    }
    survey->questions.count = 0;
}

void survey_step(struct survey *survey)
{
    bool is_waiting = false;
    ARRAY_EACH (each, &survey->questions) {
        struct survey_question *question = *each;
        struct peer *peer = &question->peer;
        if (peer->trusted && !question->is_asked) {
            struct frame_writer request = peer_ask(peer, REQUEST_DUE_CLUSTER);
            frame_end(&request);
            question->is_asked = true;
        }
        is_waiting |=
            peer->connection && !node_says(question->node, "reachable") &&
            node_state_since_ms(survey->peers->node_state, peer->dialled_ms) < PATIENCE_MS;
    }
    if (survey->questions.count && !is_waiting)
        end_round(survey);
}

const json_t *survey_nodes(struct survey *survey)
{
    const struct node_state *node_state = survey->peers->node_state;
    if (!survey->questions.count && node_state->now_ms >= survey->fresh_until_ms) {
        dial_group(survey, node_state->settings->broker_name, &node_state->replica_set);
        TOPOLOGY_EACH (group, &node_state->core->topology)
            dial_group(survey, group->name, remote_group_replica_set(group));
        if (!survey->questions.count)
            end_round(survey);
    }
    return survey->questions.count ? NULL : survey->nodes;
}

void survey_deinit(struct survey *survey)
{
    end_round(survey);
    json_decref(survey->nodes);
    free(survey->questions.items);
}
