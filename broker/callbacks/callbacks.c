#include "broker/callbacks/callbacks.h"

#include <inttypes.h>

#include "base/memory.h"
#include "broker/callbacks/report.h"

enum {
    MEMORY_DIVISOR = 16,
    STOP_MS_MAX = 1000,
};

struct callbacks {
    struct callback_context context;
    struct callback_runner runner;
    struct link running;
    struct link retired; /* changed or deleted, and not yet finished */
    uint64_t file_version;
    uint64_t logged_changes;
    bool stopping;
    uint64_t stop_by_ms; /* monotonic; once it is stopping */
};

/* ---- Following the file and the log ---- */

static struct callback *find(const struct link *list, const char *name)
{
    LIST_EACH (callback, list, struct callback, link)
        if (strcmp(callback->config.name, name) == 0)
            return callback;
    return NULL;
}

/* Each is zeroed and then parsed, so the same settings are the same bytes. */
static bool same_config(const struct callback_config *a, const struct callback_config *b)
{
    return bytes_equal(bytes_of(a, sizeof(*a)), bytes_of(b, sizeof(*b)));
}

static void share_out(struct callbacks *callbacks, const callback_config_list *configs)
{
    struct callback_context *context = &callbacks->context;
    const struct poster *poster = context->options.poster;
    context->share_bytes = context->budget_bytes / max_u64(configs->count, 1);
    uint64_t wanted = 0;
    ARRAY_EACH (config, configs)
        wanted += config->concurrency;
    uint64_t allowed = poster && poster->posts_max ? min_u64(poster->posts_max, wanted) : wanted;
    if (allowed < wanted)
        log_event(context->options.logger, LOG_WARNING,
                  "callbacks get %" PRIu64 " posts at once and not %" PRIu64
                  ", to fit the limit on open files; raise ulimit -n for more",
                  allowed, wanted);
    LIST_EACH (callback, &callbacks->running, struct callback, link)
        callback->concurrency =
            max_u64(callback->config.concurrency * allowed / max_u64(wanted, 1), 1);
}

static bool is_up_to_date(const struct callback *callback, const struct callback_config *config)
{
    struct error ignored;
    bool is_allowed =
        ops_check_callback_host(callback->context->options.ops, config, &ignored) == STATUS_OK;
    return same_config(&callback->config, config) && callback->is_blocked != is_allowed;
}

/* A callback's settings never change. It is retired, and another takes over from it. */
static void run_only(struct callbacks *callbacks, const callback_config_list *configs)
{
    struct link before;
    list_init(&before);
    list_splice(&before, &callbacks->running);
    ARRAY_EACH (config, configs) {
        struct callback *callback = find(&before, config->name);
        if (callback && is_up_to_date(callback, config))
            link_remove(&callback->link);
        else
            callback = callback_create(&callbacks->context, config, callback);
        callback->stopping = callbacks->stopping;
        list_push(&callbacks->running, &callback->link);
    }
    LIST_EACH (callback, &before, struct callback, link)
        callback->stopping = true;
    list_splice(&callbacks->retired, &before);
    share_out(callbacks, configs);
}

static void read_definitions(struct callbacks *callbacks)
{
    const callback_config_list *file = callbacks->runner.file;
    const struct ops *ops = callbacks->context.options.ops;
    callback_config_list configs = {0};
    ARRAY_EACH (config, file)
        ARRAY_PUSH(&configs, *config);
    ops_add_logged_callbacks(ops, &configs);
    run_only(callbacks, &configs);
    free(configs.items);
    callbacks->file_version = file->version;
    callbacks->logged_changes = ops_callback_changes(ops);
}

void callbacks_settings_changed(struct callbacks *callbacks)
{
    read_definitions(callbacks);
}

static void follow_definitions(struct callbacks *callbacks)
{
    if (callbacks->file_version != callbacks->runner.file->version ||
        callbacks->logged_changes != ops_callback_changes(callbacks->context.options.ops))
        read_definitions(callbacks);
}

static json_t *describe(struct callback_runner *runner, struct bytes name, bool with_urls)
{
    struct callbacks *callbacks = CONTAINER_OF(runner, struct callbacks, runner);
    json_t *all = json_array();
    follow_definitions(callbacks);
    LIST_EACH (callback, &callbacks->running, struct callback, link)
        if (!name.data || bytes_equal(name, bytes_of_text(callback->config.name)))
            json_array_append_new(all, callback_report(callback, with_urls));
    return all;
}

/* ---- Running ---- */

enum status callbacks_create(struct callbacks_options options, struct callbacks **callbacks,
                             struct error *error)
{
    static const callback_config_list none;
    if (options.poster)
        TRY(options.poster->open(options.poster, options.waker, error));

    struct callbacks *new = NEW(struct callbacks);
    new->context = (struct callback_context){.options = options,
                                             .budget_bytes = options.memory_bytes / MEMORY_DIVISOR};
    new->runner = (struct callback_runner){options.configs ? options.configs : &none, describe,
                                           .can_post = options.poster};
    list_init(&new->running);
    list_init(&new->retired);
    ops_set_callback_runner(options.ops, &new->runner);
    read_definitions(new);
    *callbacks = new;
    return STATUS_OK;
}

static void collect_posts(struct poster *poster)
{
    struct link ended;
    list_init(&ended);
    poster->collect(poster, &ended);
    for (struct post *post; (post = LIST_POP(&ended, struct post, link));)
        callback_end_post(post);
}

static void step_retired(struct callback *callback)
{
    callback_step(callback);
    if (callback->held_count)
        return;
    callback_close(callback);
    if (callback->reference_count)
        return;
    link_remove(&callback->link);
    callback_destroy(callback);
}

static void review_health(struct callbacks *callbacks)
{
    struct ops *ops = callbacks->context.options.ops;
    const struct callback *first = NULL;
    size_t count = 0;
    LIST_EACH (callback, &callbacks->running, struct callback, link)
        if (!ops_not_master(ops) && callback_is_in_trouble(callback) && count++ == 0)
            first = callback;
    struct error reason;
    if (first)
        callback_explain_trouble(first, count - 1, &reason);
    ops_set_callback_issue(ops, first ? &reason : NULL);
}

void callbacks_step(struct callbacks *callbacks)
{
    follow_definitions(callbacks);
    if (callbacks->context.options.poster)
        collect_posts(callbacks->context.options.poster);
    LIST_EACH (callback, &callbacks->retired, struct callback, link)
        step_retired(callback);
    LIST_EACH (callback, &callbacks->running, struct callback, link)
        callback_step(callback);
    review_health(callbacks);
}

uint64_t callbacks_next_ms(const struct callbacks *callbacks)
{
    if (callbacks->logged_changes != ops_callback_changes(callbacks->context.options.ops))
        return 0;
    bool awaits_stop = callbacks->stopping && !callbacks_stopped(callbacks);
    uint64_t next_ms = awaits_stop ? callbacks->stop_by_ms : NEVER;
    LIST_EACH (callback, &callbacks->retired, struct callback, link)
        next_ms = min_u64(next_ms, callback_next_ms(callback));
    LIST_EACH (callback, &callbacks->running, struct callback, link)
        next_ms = min_u64(next_ms, callback_next_ms(callback));
    return next_ms;
}

/* ---- Stopping ---- */

void callbacks_stop(struct callbacks *callbacks)
{
    callbacks->stopping = true;
    callbacks->stop_by_ms = clock_monotonic_ms(callbacks->context.options.clock) + STOP_MS_MAX;
    LIST_EACH (callback, &callbacks->running, struct callback, link)
        callback->stopping = true;
    callbacks_step(callbacks);
}

static bool any_holds_messages(const struct link *list)
{
    LIST_EACH (callback, list, struct callback, link)
        if (callback->held_count)
            return true;
    return false;
}

bool callbacks_stopped(const struct callbacks *callbacks)
{
    return callbacks->stopping &&
           (!(any_holds_messages(&callbacks->running) || any_holds_messages(&callbacks->retired)) ||
            clock_monotonic_ms(callbacks->context.options.clock) >= callbacks->stop_by_ms);
}

void callbacks_close_sessions(struct callbacks *callbacks)
{
    struct poster *poster = callbacks->context.options.poster;
    if (poster)
        poster->close(poster);
    list_splice(&callbacks->retired, &callbacks->running);
    LIST_EACH (callback, &callbacks->retired, struct callback, link)
        callback_close(callback);
}

void callbacks_destroy(struct callbacks *callbacks)
{
    LIST_EACH (callback, &callbacks->retired, struct callback, link)
        callback_destroy(callback);
    free(callbacks);
}

json_t *callbacks_describe(const struct callbacks *callbacks)
{
    json_t *all = json_array();
    LIST_EACH (callback, &callbacks->running, struct callback, link)
        json_array_append_new(all, callback_metrics(callback));
    return all;
}
