#include "client/duectl/timers/rescheduled.h"

#include "client/duectl/output/instant.h"
#include "client/duectl/output/json.h"
#include "client/duectl/output/text.h"
#include "proto/model/handle.h"

enum due_status rescheduled_print(const struct invocation *invocation, const char *done,
                                  const char *topic, const char *handle, struct due_error *error)
{
    struct handle decoded;
    struct buffer scratch = {0};
    bool is_handle = handle_decode(bytes_of_text(handle), &decoded, &scratch);
    buffer_deinit(&scratch);
    if (!is_handle)
        return fail(error, DUE_UNCERTAIN, "the broker's answer has no handle");

    struct instant_text due = instant_show(decoded.due_ms);
    if (invocation->json) {
        json_print(json_pack("{s:s, s:I, s:s, s:s}", "topic", topic, "dueMs",
                             (json_int_t)decoded.due_ms, "due", due.text, "recallHandle", handle));
    } else {
        printf("%s in %s, now due %s (in %s)\n", done, topic, due.text,
               instant_show_wait(decoded.due_ms, instant_now_ms()).text);
        text_print_handle(handle);
    }
    return DUE_OK;
}
