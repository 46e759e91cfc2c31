#include "broker/ops/callbacks.h"

#include <openssl/rand.h>

#include "base/base64.h"
#include "base/units.h"
#include "broker/core/consume/groups.h"
#include "broker/core/format_check.h"
#include "broker/ops/callback_seal.h"
#include "broker/ops/handlers.h"
#include "broker/ops/shared_settings.h"
#include "broker/util/json_bytes.h"

enum {
    SECRET_RANDOM_BYTES = 32,
    DEFINITION_BYTES_MAX = 60 * KIB,
};

#define OVERLAP_DEFAULT_MS DAY_MS
#define OVERLAP_MS_MAX     (30 * DAY_MS)

const char *const callback_change_names[CALLBACK_CHANGE_COUNT] = {
    [CALLBACK_PUT] = "put",
    [CALLBACK_PATCH] = "patch",
    [CALLBACK_ROTATE] = "rotate",
    [CALLBACK_COPY] = "copy",
};

/* Empty if the log has no such callback. */
static struct bytes logged_definition(const struct op_call *call)
{
    const struct group *group = catalog_group(core_catalog(call->core), call->request->group);
    return group ? group->callback : (struct bytes){0};
}

/* Of a callback of this name, even one that is deleted. 0 if there has been none. */
static uint64_t last_change_ms(const struct op_call *call)
{
    return max_u64(callback_definition_changed_ms(logged_definition(call)),
                   shared_settings_callback_changed_ms(call->core, call->request->group));
}

static bool is_in_file(const struct op_call *call)
{
    ARRAY_EACH (config, call->ops->callback_runner->file)
        if (bytes_equal(bytes_of_text(config->name), call->request->group))
            return true;
    return false;
}

bool op_group_is_callback(const struct op_call *call)
{
    return logged_definition(call).size || is_in_file(call);
}

static enum status refuse_for_file(const struct op_call *call, struct error *error)
{
    error_set(error, STATUS_INVALID, "the callback \"%.*s\" is defined in the callbacks file",
              BYTES_ARG(call->request->group));
    return error_hint(error, "edit the file and send SIGHUP to every node; \"duectl group pause\" "
                             "pauses it by request");
}

static enum status refuse_unknown(const struct op_call *call, struct error *error)
{
    return error_set(error, STATUS_NOT_FOUND, "there is no callback \"%s\"",
                     bytes_show(call->request->group).text);
}

/* A URL may hold a token, so only an admin sees more than its host. */
static json_t *describe(const struct op_call *call)
{
    struct callback_runner *runner = call->ops->callback_runner;
    struct error ignored;
    bool is_admin =
        access_check_admin(call->ops->access, &call->caller.principal, &ignored) == STATUS_OK;
    return runner->describe(runner, call->request->group, is_admin);
}

enum status op_list_callbacks(struct op_call *call, struct error *error)
{
    json_t *all = describe(call);
    json_t *report = json_pack("{so}", "callbacks", all);
    json_t *answer = call->request->group.data ? json_array_get(all, 0) : report;
    enum status status = answer ? op_answer(call, answer) : refuse_unknown(call, error);
    json_decref(report);
    return status;
}

enum status op_delete_callback(struct op_call *call, struct error *error)
{
    struct bytes name = call->request->group;
    if (!logged_definition(call).size)
        return is_in_file(call) ? refuse_for_file(call, error) : op_answer(call, NULL);
    uint64_t changed_ms = last_change_ms(call);
    if (is_in_file(call)) { /* whose callback needs the consumer group */
        core_append(call->core, &(struct record){.type = RECORD_CALLBACK, .group = name});
        shared_settings_note_callback(call->core, name, changed_ms + 1);
    } else {
        group_delete(call->core, name);
        shared_settings_note_callback_deletion(call->core, name, changed_ms);
        shared_settings_note(call->core, SHARED_GROUP_DELETED, name); /* for its other settings */
    }
    op_audit(call, "deleted the callback \"%.*s\"", BYTES_ARG(name));
    return op_answer(call, NULL);
}

/* ---- Making and changing ---- */

struct edit {
    const struct set_callback_request *request;
    uint64_t now_ms;
    uint64_t last_change_ms;
    bool existed;
    bool generated_secret;
    struct callback_config old; /* if it existed */
    struct callback_config new;
    struct buffer definition;
};

static enum status generate_secret(struct edit *edit, struct error *error)
{
    uint8_t random[SECRET_RANDOM_BYTES];
    if (RAND_bytes(random, sizeof(random)) != 1)
        return error_set(error, STATUS_IO, "the system gives no random bytes for a secret");
    struct buffer text = BUFFER_OVER(edit->new.secret.data);
    buffer_append(&text, BYTES(CALLBACK_SECRET_PREFIX));
    base64_encode(&text, bytes_of(random, sizeof(random)), BASE64_STANDARD);
    edit->new.secret.size = text.size;
    edit->generated_secret = true;
    return STATUS_OK;
}

static bool keeps_secret(const struct edit *edit)
{
    return secret_texts_match(bytes_of(edit->old.secret.data, edit->old.secret.size),
                              bytes_of(edit->new.secret.data, edit->new.secret.size));
}

static enum status set_keys(struct edit *edit, struct error *error)
{
    struct callback_config *new = &edit->new;
    const struct callback_config *old = &edit->old;
    bool replaces = edit->request->change == CALLBACK_PUT;
    if (!replaces) {
        *new = *old;
    } else if (edit->existed) {
        new->secret = old->secret;
        new->paused = old->paused; /* so that a deployment does not end an operator's pause */
    }
    TRY(callback_config_set_all(new, edit->request->keys, error));
    if (replaces)
        TRY(callback_config_check_complete(new, error));
    if (!edit->existed) {
        new->created_ms = edit->now_ms;
        return new->secret.size ? STATUS_OK : generate_secret(edit, error);
    }

    if (strcmp(new->topic, old->topic) != 0) {
        error_set(error, STATUS_INVALID, "the callback \"%s\" reads the topic \"%s\"", old->name,
                  old->topic);
        return error_hint(error, "for another topic, make another callback");
    }
    for (size_t i = 0; i < CALLBACK_OLD_SECRETS_MAX; i++)
        new->old_secrets[i] = keeps_secret(edit) ? old->old_secrets[i] : (struct old_secret){0};
    new->start = old->start;
    new->created_ms = old->created_ms;
    new->changed_ms = old->changed_ms;
    return STATUS_OK;
}

static enum status read_overlap(const json_t *keys, uint64_t *overlap_ms, struct error *error)
{
    struct bytes text = json_bytes(json_object_get(keys, "overlap"));
    *overlap_ms = OVERLAP_DEFAULT_MS;
    if (text.data && units_parse_duration(text, overlap_ms, error) != STATUS_OK)
        return error_wrap(error, "cannot set overlap");
    if (*overlap_ms > OVERLAP_MS_MAX)
        return error_set(error, STATUS_INVALID, "the overlap is at most %s",
                         units_show_duration(OVERLAP_MS_MAX).text);
    return STATUS_OK;
}

/* Earlier secrets go on signing too. A rotation whose answer was lost can then be repeated while
 * the service still has the secret from before it. */
static enum status rotate(struct edit *edit, struct error *error)
{
    const struct callback_config *old = &edit->old;
    json_t *keys = edit->request->keys;
    uint64_t overlap_ms;
    TRY(read_overlap(keys, &overlap_ms, error));
    edit->new = *old;
    json_t *given = json_pack("{sO*}", "secret", json_object_get(keys, "secret"));
    enum status status = json_object_size(given) ? callback_config_set_all(&edit->new, given, error)
                                                 : generate_secret(edit, error);
    json_decref(given);
    TRY(status);

    struct old_secret signing[CALLBACK_OLD_SECRETS_MAX + 1] = {0};
    size_t count = 0;
    uint64_t until_ms = edit->now_ms + overlap_ms;
    if (overlap_ms && !keeps_secret(edit))
        signing[count++] = (struct old_secret){old->secret, until_ms};
    for (size_t i = 0; overlap_ms && i < CALLBACK_OLD_SECRETS_MAX; i++)
        if (old_secret_signs(&old->old_secrets[i], edit->now_ms))
            signing[count++] = (struct old_secret){old->old_secrets[i].secret,
                                                   min_u64(old->old_secrets[i].until_ms, until_ms)};
    if (count > CALLBACK_OLD_SECRETS_MAX) {
        error_set(error, STATUS_INVALID, "%d old secrets of \"%s\" still sign its posts",
                  CALLBACK_OLD_SECRETS_MAX, old->name);
        return error_hint(error, "wait for their overlap to end, or end it with an overlap of 0");
    }
    memcpy(edit->new.old_secrets, signing, sizeof(edit->new.old_secrets));
    return STATUS_OK;
}

static struct callback_seal seal_of(const struct op_call *call)
{
    return (struct callback_seal){&call->core->settings->secret, call->request->group};
}

static enum status take_copy(const struct op_call *call, struct edit *edit, struct error *error)
{
    struct buffer definition = {0};
    enum status status =
        callback_unseal(seal_of(call), edit->request->definition, &definition, error);
    if (status == STATUS_OK)
        status = callback_config_decode(&edit->new, call->request->group, buffer_bytes(&definition),
                                        error);
    buffer_deinit(&definition);
    TRY(status);
    if (edit->new.changed_ms > edit->last_change_ms)
        return STATUS_OK;
    edit->new = edit->old;
    return edit->existed ? STATUS_OK : refuse_unknown(call, error);
}

/* Sets `edit->new`. */
static enum status apply_request(const struct op_call *call, struct edit *edit, struct error *error)
{
    const struct set_callback_request *request = edit->request;
    struct bytes name = request->head.group;
    TRY(callback_config_init(&edit->new, name, CALLBACK_OF_REQUEST, error));
    edit->existed = logged_definition(call).size > 0;
    if (edit->existed)
        TRY(callback_config_decode(&edit->old, name, logged_definition(call), error));

    if (request->change == CALLBACK_COPY)
        return take_copy(call, edit, error);
    if (is_in_file(call))
        return refuse_for_file(call, error);
    if (!edit->existed && request->change != CALLBACK_PUT)
        return refuse_unknown(call, error);
    TRY(request->change == CALLBACK_ROTATE ? rotate(edit, error) : set_keys(edit, error));
    /* One whose host is no longer allowed can still be paused. */
    if (request->change == CALLBACK_PUT || strcmp(edit->new.url, edit->old.url) != 0)
        TRY(ops_check_callback_host(call->ops, &edit->new, error));
    struct filter tags = {FILTER_TAGS, bytes_of_text(edit->new.tags)};
    return filters_check(&call->core->pulls.filters, tags, error);
}

static enum status check_room(const struct core *core, struct error *error)
{
    TRY(format_check(core, "a callback made by request", error));
    size_t count = 0;
    HASH_EACH (group, core_catalog(core)->groups)
        count += group->callback.size > 0;
    if (count < CALLBACK_CONFIGS_MAX)
        return STATUS_OK;
    return error_set(error, STATUS_INVALID, "requests have made %d callbacks, which is the limit",
                     CALLBACK_CONFIGS_MAX);
}

/* Logs `edit->new`, unless the log has just that. */
static enum status store(const struct op_call *call, struct edit *edit, struct error *error)
{
    struct group *group;
    callback_config_encode(&edit->definition, &edit->new);
    if (bytes_equal(buffer_bytes(&edit->definition), logged_definition(call)))
        return STATUS_OK;
    if (edit->request->change != CALLBACK_COPY) {
        edit->new.changed_ms = max_u64(edit->now_ms, edit->last_change_ms + 1);
        edit->definition.size = 0;
        callback_config_encode(&edit->definition, &edit->new);
    }
    if (edit->definition.size > DEFINITION_BYTES_MAX)
        return error_set(error, STATUS_INVALID,
                         "the callback's settings have over %d bytes as JSON",
                         DEFINITION_BYTES_MAX);
    if (!edit->existed)
        TRY(check_room(call->core, error));
    TRY(group_ensure(call->core, call->request->group, &group, error));
    core_append(call->core, &(struct record){.type = RECORD_CALLBACK,
                                             .group = call->request->group,
                                             .callback = buffer_bytes(&edit->definition)});
    shared_settings_note_callback(call->core, call->request->group, edit->new.changed_ms);
    op_audit(call, "%s the callback \"%s\", topic=%s, host=%s, paused=%s",
             !edit->existed       ? "made"
             : keeps_secret(edit) ? "changed"
                                  : "changed the secret of",
             edit->new.name, edit->new.topic,
             bytes_show(callback_url_authority(edit->new.url)).text,
             edit->new.paused == CHOICE_YES ? "yes" : "no");
    return STATUS_OK;
}

static void answer_edit(const struct op_call *call, const struct edit *edit)
{
    json_t *all = describe(call);
    struct buffer sealed = {0};
    if (call->core->settings->etcd.urls[0]) /* otherwise it is the only broker group */
        callback_seal(seal_of(call), buffer_bytes(&edit->definition), &sealed);
    struct callback_result result = {json_array_get(all, 0), buffer_bytes(&sealed)};
    ASSERT(result.report);
    if (edit->generated_secret)
        json_object_set_new(result.report, "secret",
                            json_of_bytes(bytes_of(edit->new.secret.data, edit->new.secret.size)));
    op_answer(call, &result);
    buffer_deinit(&sealed);
    json_decref(all);
}

enum status op_set_callback(struct op_call *call, struct error *error)
{
    struct edit *edit = NEW(struct edit);
    edit->request = REQUEST_OF(call, struct set_callback_request);
    edit->now_ms = clock_wall_ms(call->core->clock);
    edit->last_change_ms = last_change_ms(call);
    enum status status = apply_request(call, edit, error);
    if (status == STATUS_OK)
        status = store(call, edit, error);
    if (status == STATUS_OK)
        answer_edit(call, edit);
    buffer_deinit(&edit->definition);
    free(edit);
    return status;
}
