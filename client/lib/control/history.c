/* history.c: what became of a key. */
#include "base/fallible.h"
#include "base/pack.h"
#include "client/lib/arguments.h"
#include "client/lib/control/control_request.h"
#include "proto/remoting/codes.h"

enum {
    EVENT_TEXTS = 5
};

/* `copies` has the room. */
static const char *copy_member(struct buffer *copies, struct json_value object, const char *name)
{
    const char *copy = (const char *)copies->data + copies->size;
    buffer_append(copies, json_value_text(json_value_member(object, name)));
    pack_u8(copies, '\0');
    return copy;
}

static void visit_events(struct json_value events, struct buffer *copies, due_event_visitor *visit,
                         void *context)
{
    JSON_VALUE_EACH (object, events) {
        copies->size = 0;
        struct due_event event = {
            .at_ms = control_number(json_value_member(object, "atMs")),
            .due_ms = control_number(json_value_member(object, "dueMs")),
        };
        event.event = copy_member(copies, object, "event");
        event.id = copy_member(copies, object, "id");
        event.user = copy_member(copies, object, "user");
        event.group = copy_member(copies, object, "group");
        event.reason = copy_member(copies, object, "reason");
        visit(context, &event);
    }
}

static void visit_states(struct json_value groups, struct buffer *copies, due_state_visitor *visit,
                         void *context)
{
    JSON_VALUE_EACH (object, groups) {
        copies->size = 0;
        const char *group = copy_member(copies, object, "group");
        visit(context, group, copy_member(copies, object, "state"));
    }
}

enum due_status due_history(struct due_producer *producer, const char *topic, const char *key,
                            due_event_visitor *visit_event, due_state_visitor *visit_state,
                            void *context, struct due_error *error)
{
    struct control_request request = {.code = REQUEST_DUE_TIMER_HISTORY};
    struct control_answer answer = {0};
    struct buffer copies = {0};
    enum due_status status =
        control_call_owner(producer, topic, key, &request, &answer.response, NULL, error);
    if (status == DUE_OK)
        status = control_answer_parse(&answer, error);
    if (status == DUE_OK && !buffer_try_reserve(&copies, answer.response.body.size + EVENT_TEXTS))
        status = fail_memory(error);
    if (status == DUE_OK && visit_event)
        visit_events(json_value_member(answer.root, "events"), &copies, visit_event, context);
    if (status == DUE_OK && visit_state)
        visit_states(json_value_member(answer.root, "groups"), &copies, visit_state, context);
    buffer_deinit(&copies);
    control_answer_deinit(&answer);
    return status;
}
