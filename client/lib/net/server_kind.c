#include "client/lib/net/server_kind.h"

#include "client/lib/json_reader.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"

enum {
    ROCKETMQ_5_VERSION = 412 /* in a frame's header: the first preview of 5.0.0 */
};

static bool announces_resend_ids(const struct frame *response)
{
    struct json_document document;
    struct json_value report;
    bool announces =
        json_document_init(&document, response->body, &report) &&
        bytes_equal(json_value_text(json_value_member(report, "resendIds")), BYTES("true"));
    json_document_deinit(&document);
    return announces;
}

enum server_kind server_kind_of(const struct frame *response)
{
    if (response->code == RESPONSE_OK && announces_resend_ids(response))
        return SERVER_DUEMQ_RESEND_IDS;
    /* Both servers may refuse the request for its credentials, before they look at its code. Then
     * the header tells them apart: DueMQ gives its language as OTHER, and RocketMQ as JAVA. */
    if (response->code == RESPONSE_OK || (response->code != RESPONSE_UNKNOWN_REQUEST &&
                                          bytes_equal(response->language, BYTES("OTHER"))))
        return SERVER_DUEMQ;
    bool is_old = response->version > 0 && response->version < ROCKETMQ_5_VERSION;
    return is_old ? SERVER_ROCKETMQ_4 : SERVER_ROCKETMQ_5;
}

static const struct rule {
    const char *property;
    bool is_delay;
    struct requirement requirement;
} rules[] = {
    {PROPERTY_DELAY_MS, true, {SERVER_ROCKETMQ_5, "a delay"}},
    {PROPERTY_DELIVER_MS, true, {SERVER_ROCKETMQ_5, "a due time"}},
    {PROPERTY_DELAY_SEC, true, {SERVER_ROCKETMQ_5, "a delay"}},
    {PROPERTY_DELAY_LEVEL, true, {SERVER_UNKNOWN, NULL}},
    {PROPERTY_START_DELIVER, true, {SERVER_DUEMQ, "the property " PROPERTY_START_DELIVER}},
    {PROPERTY_DUE_KEY, false, {SERVER_DUEMQ, "a timer's key"}},
    {PROPERTY_DUE_CANCEL, false, {SERVER_DUEMQ, "a cancel by key"}},
    {PROPERTY_DUE_EVERY, false, {SERVER_DUEMQ, "a repeat"}},
    {PROPERTY_DUE_CRON, false, {SERVER_DUEMQ, "a repeat"}},
    {PROPERTY_DUE_FIRED_KEY, false, {SERVER_UNKNOWN, NULL}}, /* means nothing on input */
};

static struct requirement requirement_of_property(struct property property, bool is_in_batch)
{
    int64_t level;
    if (bytes_equal(property.name, BYTES(PROPERTY_DELAY_LEVEL)) &&
        bytes_to_i64(property.value, &level) && level <= 0)
        return (struct requirement){0};
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (bytes_equal(property.name, bytes_of_text(rule->property)))
            return rule->is_delay && is_in_batch
                       ? (struct requirement){SERVER_DUEMQ, "a delay in a batch"}
                       : rule->requirement;
    if (bytes_start_with(property.name, BYTES("DUE_")))
        return (struct requirement){SERVER_DUEMQ, "a property whose name starts with DUE_"};
    return (struct requirement){0};
}

struct requirement requirement_of_message(struct bytes properties, bool is_in_batch)
{
    struct requirement most = {0};
    for (struct property property; properties_next(&properties, &property);)
        most = requirement_max(most, requirement_of_property(property, is_in_batch));
    return most;
}

enum due_status requirement_check(struct requirement requirement, enum server_kind kind,
                                  const char *address, struct due_error *error)
{
    if (kind >= requirement.kind)
        return DUE_OK;
    if (requirement.kind == SERVER_DUEMQ_RESEND_IDS)
        return fail(error, DUE_UNSUPPORTED, "%s needs resend ids, which %s does not keep",
                    requirement.feature, address);
    if (requirement.kind == SERVER_DUEMQ)
        return fail(error, DUE_UNSUPPORTED, "%s needs DueMQ, and %s is RocketMQ; nothing was sent",
                    requirement.feature, address);
    fail(error, DUE_UNSUPPORTED,
         "%s needs DueMQ or RocketMQ 5, and %s is an older RocketMQ; nothing was sent",
         requirement.feature, address);
    fail_hint(error, "give one of its delay levels in the property " PROPERTY_DELAY_LEVEL);
    return DUE_UNSUPPORTED;
}
