/* duemq.h: the C client for DueMQ, and for Apache RocketMQ. docs/guide/client.md is the manual.
 *
 * Calls return a status, and on failure fill `error`, which may be NULL. The library does not
 * keep a pointer to an argument after the call returns, unless the call says otherwise. Closing
 * NULL does nothing.
 *
 * Handles are thread-safe, but no other call may use a handle while or after it is closed. A
 * child process cannot use the handles that it inherits through fork.
 *
 * If memory runs out, the call fails with DUE_SYSTEM. The process goes on, and every handle
 * stays usable.
 *
 * A struct that starts with `size` may gain fields in later releases. Initialise it with its
 * DUE_*_INIT macro, and set the fields that you need: zero always selects the default. */
#ifndef DUEMQ_H
#define DUEMQ_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DUE_API __attribute__((visibility("default")))

/* An initialiser that sets `size` and zeroes the rest, without a warning in C or C++. */
#ifdef __cplusplus
#define DUE_SIZED(type)                                                                            \
    ([] {                                                                                          \
        struct type sized = {};                                                                    \
        sized.size = sizeof(sized);                                                                \
        return sized;                                                                              \
    }())
#else
#define DUE_SIZED(type)                                                                            \
    {                                                                                              \
        .size = sizeof(struct type)                                                                \
    }
#endif

#define DUE_VERSION_MAJOR 0
#define DUE_VERSION_MINOR 1
#define DUE_VERSION_PATCH 0

/* The version of the library that is running, such as "0.1.0". */
DUE_API const char *due_version(void);

/* ---- Errors ---- */

/* Later releases may add statuses. Only after DUE_UNCERTAIN may a failed call have had effect. */
enum due_status {
    DUE_OK = 0,
    DUE_INVALID = 1,      /* a bad argument, or a message that the broker will never take */
    DUE_NOT_FOUND = 2,    /* no such topic or group */
    DUE_DENIED = 3,       /* the broker does not permit it */
    DUE_UNAVAILABLE = 4,  /* no broker could take the request */
    DUE_TIMEOUT = 5,      /* the timeout passed first */
    DUE_UNCERTAIN = 6,    /* the request was sent, but its outcome is unknown */
    DUE_UNSUPPORTED = 7,  /* the server, or this release of the library, lacks the feature */
    DUE_DAMAGED = 8,      /* received data is malformed */
    DUE_SYSTEM = 9,       /* out of memory, descriptors or threads */
    DUE_NOT_PENDING = 10, /* the timer fired, was cancelled or replaced, or never existed */
};

/* "invalid", "not found" and so on. */
DUE_API const char *due_status_name(enum due_status status);

struct due_error {
    enum due_status status;
    int32_t retriable;     /* not 0 if a retry may succeed and cannot cause a duplicate */
    int32_t response_code; /* the server's response code if it refused; otherwise 0 */
    char message[244];     /* what failed, on what */
    char cause[512];       /* why; may be empty */
    char hint[256];        /* what to try; may be empty */
};

/* ---- Client: one thread, and the connections that its producers and consumers share ---- */

struct due_client;

enum due_tls {
    DUE_TLS_OFF = 0, /* setting any tls_* string implies DUE_TLS_VERIFIED */
    DUE_TLS_VERIFIED = 1,
    DUE_TLS_UNVERIFIED = 2, /* accepts any certificate */
};

struct due_client_options {
    uint32_t size;
    uint32_t timeout_ms;    /* for opening, closing and due_retry; default 5,000 */
    const char *access_key; /* with `secret_key`, signs every request */
    const char *secret_key;
    const char *tls_ca_file;   /* PEM; default: the system's certificate authorities */
    const char *tls_cert_file; /* PEM; the client's certificate, for mutual TLS */
    const char *tls_key_file;  /* PEM; its private key, if not in `tls_cert_file` */
    /* A name that a server's certificate may have instead of the host connected to. Default: the
     * host of the first name server. */
    const char *tls_server_name;
    uint64_t tls; /* an enum due_tls */
};
#define DUE_CLIENT_OPTIONS_INIT DUE_SIZED(due_client_options)

/* `name_servers` lists up to 16 addresses as HOST:PORT, separated by ';' or ','. Succeeds once
 * one of them answers. From then on the client connects and reconnects as needed, and follows a
 * failover to the new master. `options` may be NULL. On failure `*client` is NULL. */
DUE_API enum due_status due_client_open(const char *name_servers,
                                        const struct due_client_options *options,
                                        struct due_client **client, struct due_error *error);

/* Fails while one of the client's producers or consumers is open. */
DUE_API enum due_status due_client_close(struct due_client *client, struct due_error *error);

/* ---- Producer ---- */

enum {
    DUE_BODY_BYTES_MAX = 4 * 1024 * 1024, /* also the limit of an encoded batch */
    DUE_PROPERTIES_BYTES_MAX = 32767,     /* all properties of a message, as encoded */
    DUE_BATCH_MESSAGES_MAX = 1024,
    DUE_KEY_BYTES_MAX = 256,
};

struct due_producer;

struct due_producer_options {
    uint32_t size;
    uint32_t timeout_ms;    /* for one send, retries included; default 5,000 */
    uint32_t in_flight_max; /* sends that have no outcome yet; default 4,096 */
    /* Their total size; default 32 MiB. A single send may exceed it. */
    uint32_t in_flight_bytes_max;

    /* The next two apply only to messages with neither `key` nor `order_key`. */

    /* Broker names in order of preference, such as "near-a,near-b;far": ';' separates tiers, and
     * ',' the names in a tier. A tier is used only while no earlier tier has an available broker
     * group. Broker groups that are not listed come last. */
    const char *tiers;
    /* If a send has no response after this long, or loses its connection, retry it in another
     * broker group. The message may then be stored twice, with the same id. By default such a
     * send is not retried, and fails with DUE_UNCERTAIN. */
    uint64_t attempt_timeout_ms;
};
#define DUE_PRODUCER_OPTIONS_INIT DUE_SIZED(due_producer_options)

struct due_property {
    const char *name;
    const char *value;
};

/* What a send does if its key already names a pending timer. */
enum due_if_pending {
    DUE_REPLACE = 0, /* replaces the pending timer, atomically */
    DUE_KEEP = 1,    /* stores nothing, and succeeds with the pending timer's handle */
    DUE_UPDATE = 2,  /* replaces its message, and keeps its due time if the schedule is the same */
};

/* What a repeat delivers for the times that an outage has missed. */
enum due_missed {
    DUE_MISSED_ONE = 0, /* one occurrence for them all */
    DUE_MISSED_ALL = 1, /* each of them, up to the broker's limit */
};

/* With neither `delay_ms` nor `due_ms`, a message is delivered at once, or if it repeats, at its
 * first planned time. */
struct due_message {
    size_t size;
    const void *body;
    size_t body_size;
    uint64_t delay_ms; /* deliver this long after the broker accepts it */
    uint64_t due_ms;   /* deliver at this time, in milliseconds since 1970 */
    const char *tag;   /* what consumers filter by */
    const char *keys;  /* separated by spaces */
    /* Messages with the same one go to the same queue; without it, round-robin. */
    const char *order_key;
    const char *id; /* generated by default; set it to resend under an earlier id */
    const struct due_property *properties;
    size_t property_count;

    /* The remaining fields need DueMQ: with RocketMQ the send fails with DUE_UNSUPPORTED. Those
     * from `if_pending` to `missed` also need `key`. */
    const char *key;     /* identifies the timer among the topic's pending timers */
    uint64_t if_pending; /* an enum due_if_pending */
    uint64_t every_ms;   /* repeat at this interval */
    const char *cron;    /* or whenever this matches, such as "0 9 * * MON-FRI" */
    const char *zone;    /* the time zone of `cron`, such as "Europe/Berlin"; default UTC */
    uint64_t times;      /* stop after this many deliveries; default: when cancelled */
    uint64_t start_ms;   /* repeat no earlier than this time, in milliseconds since 1970 */
    uint64_t until_ms;   /* and no later than this one */
    uint64_t missed;     /* an enum due_missed */
    uint64_t expire_ms;  /* do not deliver it later than this after its due time */
    uint64_t jitter_ms;  /* add a random delay of up to this much */
};
#define DUE_MESSAGE_INIT DUE_SIZED(due_message)

/* The result of a send. After a failure only `id` is set. */
struct due_receipt {
    uint32_t size;
    uint32_t queue;
    char id[64]; /* RocketMQ's UNIQ_KEY: consumers see the same, through delays and retries */
    char broker_name[128];
    char recall_handle[1024]; /* identifies the pending timer; empty if the broker gave none */
    uint64_t due_ms;          /* of that timer, with any jitter; 0 without one, or if `kept` */
    uint32_t kept;            /* not 0 if a pending timer stayed, by DUE_KEEP */
    uint32_t duplicate;       /* not 0 if it was a resend: the rest is the first send's result */
};
#define DUE_RECEIPT_INIT DUE_SIZED(due_receipt)

/* Reports the outcome of one message: `error` is NULL if it was stored. `receipt` and `error`
 * are valid until the callback returns. It runs on the client's thread, so it must be quick, and
 * blocking calls made from it fail with DUE_INVALID. */
typedef void due_sent_callback(void *context, const struct due_receipt *receipt,
                               const struct due_error *error);

/* `options` may be NULL. On failure `*producer` is NULL. */
DUE_API enum due_status due_producer_open(struct due_client *client,
                                          const struct due_producer_options *options,
                                          struct due_producer **producer, struct due_error *error);

/* Waits for the outcome of every send, which takes `timeout_ms` at most. */
DUE_API enum due_status due_producer_close(struct due_producer *producer, struct due_error *error);

/* Returns once the broker has stored the message, creating the topic if need be. Retries only
 * while that cannot store it twice. `receipt` may be NULL.
 *
 * For an hour, DueMQ recognises a message with a `key` by its `id` and content, even once its
 * timer has fired or was cancelled. So after DUE_UNCERTAIN, send it again with the receipt's id. */
DUE_API enum due_status due_send(struct due_producer *producer, const char *topic,
                                 const struct due_message *message, struct due_receipt *receipt,
                                 struct due_error *error);

/* Copies the message and returns without waiting for the broker. `callback` runs exactly once if
 * this returns DUE_OK, and otherwise never. At `in_flight_max` or `in_flight_bytes_max` the call
 * blocks until there is room; called from a callback, it fails with DUE_TIMEOUT instead. */
DUE_API enum due_status due_send_async(struct due_producer *producer, const char *topic,
                                       const struct due_message *message,
                                       due_sent_callback *callback, void *context,
                                       struct due_error *error);

/* Stores all of `count` messages or none. They go to one queue, so they must have the same
 * `order_key` and `key`. Each may have its own delay or due time, which needs DueMQ. `receipts`
 * is NULL or has `count` elements. */
DUE_API enum due_status due_send_batch(struct due_producer *producer, const char *topic,
                                       const struct due_message *messages, size_t count,
                                       struct due_receipt *receipts, struct due_error *error);

/* `callback` runs once for each message, in order. */
DUE_API enum due_status due_send_batch_async(struct due_producer *producer, const char *topic,
                                             const struct due_message *messages, size_t count,
                                             due_sent_callback *callback, void *context,
                                             struct due_error *error);

/* Waits until no send is in flight, and every callback has returned. */
DUE_API enum due_status due_producer_flush(struct due_producer *producer, uint32_t timeout_ms,
                                           struct due_error *error);

/* ---- Pending timers, by a message's `key` or a receipt's `recall_handle` ---- */

/* DUE_OK means that the message will never be delivered. DUE_NOT_PENDING means that this call
 * cancelled nothing. If the response is lost, the library repeats the request; the broker
 * recognises the repeat, so it cannot cancel a newer timer with the same key. */
DUE_API enum due_status due_cancel(struct due_producer *producer, const char *topic,
                                   const char *key, struct due_error *error);
DUE_API enum due_status due_cancel_handle(struct due_producer *producer, const char *handle,
                                          struct due_error *error);

/* Reschedules a pending timer and keeps its message, or returns DUE_NOT_PENDING. Set `delay_ms`
 * or `due_ms`. With neither the timer fires now, and a repeating timer then keeps its schedule.
 * `receipt` may be NULL, and gets only `broker_name`, `due_ms` and a `recall_handle` that replaces
 * the old one. */
DUE_API enum due_status due_move(struct due_producer *producer, const char *topic, const char *key,
                                 uint64_t delay_ms, uint64_t due_ms, struct due_receipt *receipt,
                                 struct due_error *error);
DUE_API enum due_status due_move_handle(struct due_producer *producer, const char *handle,
                                        uint64_t delay_ms, uint64_t due_ms,
                                        struct due_receipt *receipt, struct due_error *error);

/* ---- Repeats. This section and the next four need DueMQ ---- */

/* In a change, a field that is zero stays as it is, and one that is DUE_NONE is removed. */
#define DUE_NONE UINT64_MAX

enum {
    DUE_PREVIEW_TIMES_MAX = 100
};

/* Changes a pending repeat's rule, and keeps its message. Of `rule` it reads `delay_ms`, `due_ms`
 * and the fields from `every_ms` on. The pending occurrence stays unless `rule` sets a time,
 * `every_ms`, `cron`, `zone` or `start_ms`. `receipt` is as for due_move. */
DUE_API enum due_status due_change_rule(struct due_producer *producer, const char *topic,
                                        const char *key, const struct due_message *rule,
                                        struct due_receipt *receipt, struct due_error *error);

/* Leaves out a repeat's next occurrence. `receipt` is as for due_move. */
DUE_API enum due_status due_skip(struct due_producer *producer, const char *topic, const char *key,
                                 struct due_receipt *receipt, struct due_error *error);

/* Gives the first times at which a repeating message would fire, and schedules nothing. `*count`
 * is the room in `times_ms`, and afterwards how many it holds. */
DUE_API enum due_status due_preview(struct due_producer *producer, const struct due_message *rule,
                                    uint64_t *times_ms, size_t *count, struct due_error *error);

/* ---- Looking at timers, and cancelling or firing many ----
 *
 * A visitor runs on the calling thread, and may use any handle. What it gets is valid until it
 * returns, has no pointer that is NULL, and may gain fields at the end. */

struct due_timer {
    const char *key; /* empty if it has none */
    const char *recall_handle;
    uint64_t due_ms;
    const uint64_t *next_ms; /* a repeat's next five times, from `due_ms` on */
    size_t next_count;
    uint64_t held; /* not 0 if it is due, and waits for its topic's pause or rate */
    const char *id;
    const char *tag;
    const void *body; /* empty in a list; followed by a NUL that `body_size` does not count */
    size_t body_size;
    const struct due_property *properties; /* including those of its schedule, such as DUE_CRON */
    size_t property_count;
};

/* Returns 0 to go on, and anything else to end a list. */
typedef int due_timer_visitor(void *context, const struct due_timer *timer);

/* Visits the key's pending timer, or returns DUE_NOT_PENDING. */
DUE_API enum due_status due_show(struct due_producer *producer, const char *topic, const char *key,
                                 due_timer_visitor *visit, void *context, struct due_error *error);

/* What does not apply to an event is empty or 0. */
struct due_event {
    /* "scheduled", "moved", "replaced", "cancelled", "fired", "expired" or "dead" */
    const char *event;
    uint64_t at_ms;
    uint64_t due_ms;
    const char *id;
    const char *user;
    const char *group;
    const char *reason;
};

typedef void due_event_visitor(void *context, const struct due_event *event);
/* `state` is "waiting", "in_flight", "done", "dead" or "expired". */
typedef void due_state_visitor(void *context, const char *group, const char *state);

/* Visits what became of the key, oldest first, and then each consumer group's state for its last
 * firing. An unknown key has no events. Either visitor may be NULL. */
DUE_API enum due_status due_history(struct due_producer *producer, const char *topic,
                                    const char *key, due_event_visitor *visit_event,
                                    due_state_visitor *visit_state, void *context,
                                    struct due_error *error);

/* Some of a topic's pending timers: those that match every field that is set. The calls below take
 * NULL for all. They do not wait for pipelined sends, so flush those first. */
struct due_selection {
    size_t size;
    const char *prefix; /* of the key */
    const char *tag;
    uint64_t from_ms;  /* due at or after this time */
    uint64_t until_ms; /* due before this time */
};
#define DUE_SELECTION_INIT DUE_SIZED(due_selection)

/* Visits them in the order of their due times. */
DUE_API enum due_status due_timers_list(struct due_producer *producer, const char *topic,
                                        const struct due_selection *selection,
                                        due_timer_visitor *visit, void *context,
                                        struct due_error *error);
DUE_API enum due_status due_timers_count(struct due_producer *producer, const char *topic,
                                         const struct due_selection *selection, uint64_t *count,
                                         struct due_error *error);

/* Cancel them, or fire them now and in order. `*count` is how many were confirmed, also after a
 * failure; `count` may be NULL. A selection that sets no field is refused. */
DUE_API enum due_status due_timers_cancel(struct due_producer *producer, const char *topic,
                                          const struct due_selection *selection, uint64_t *count,
                                          struct due_error *error);
DUE_API enum due_status due_timers_fire(struct due_producer *producer, const char *topic,
                                        const struct due_selection *selection, uint64_t *count,
                                        struct due_error *error);

/* ---- Topics. After DUE_UNCERTAIN, these calls are safe to repeat ---- */

/* A paused topic holds its timers when they fall due. They stay pending. */
DUE_API enum due_status due_topic_pause(struct due_client *client, const char *topic,
                                        struct due_error *error);
DUE_API enum due_status due_topic_resume(struct due_client *client, const char *topic,
                                         struct due_error *error);

struct due_topic_settings {
    size_t size;
    uint64_t rate;      /* fire at most this many timers a second, in the whole cluster */
    uint64_t expire_ms; /* for the messages that set none */
};
#define DUE_TOPIC_SETTINGS_INIT DUE_SIZED(due_topic_settings)

DUE_API enum due_status due_topic_set(struct due_client *client, const char *topic,
                                      const struct due_topic_settings *settings,
                                      struct due_error *error);

/* ---- Consumer groups. The same holds for these ---- */

/* A paused group is given no messages. */
DUE_API enum due_status due_group_pause(struct due_client *client, const char *group,
                                        struct due_error *error);
DUE_API enum due_status due_group_resume(struct due_client *client, const char *group,
                                         struct due_error *error);

struct due_group_settings {
    size_t size;
    uint64_t retries;        /* before a failed message becomes a dead letter */
    uint64_t backoff_ms;     /* the wait before the first retry, which then doubles */
    uint64_t backoff_max_ms; /* the longest wait */
};
#define DUE_GROUP_SETTINGS_INIT DUE_SIZED(due_group_settings)

/* Creates the group if need be. */
DUE_API enum due_status due_group_set(struct due_client *client, const char *group,
                                      const struct due_group_settings *settings,
                                      struct due_error *error);

/* The group gets the messages from that time on again, and skips the earlier ones: 0 is the
 * beginning, and DUE_NONE the end. With `topic` NULL, in all the topics that it reads. */
DUE_API enum due_status due_group_reset(struct due_client *client, const char *group,
                                        const char *topic, uint64_t time_ms,
                                        struct due_error *error);

enum due_choice {
    DUE_LEAVE = 0,
    DUE_RESEND = 1, /* to this group alone, with all its retries restored */
    DUE_DISCARD = 2,
    DUE_STOP = 3, /* leave it, and visit no more */
};

struct due_delivery;

/* The letter's `retries` is its number of attempts, and its property FAILURE_REASON says why the
 * last one failed. It must not be passed to due_finish or due_retry. */
typedef enum due_choice due_dead_letter_visitor(void *context, const struct due_delivery *letter);

/* Visits the group's dead letters, oldest first in each broker group, and does with each what the
 * visitor chooses. */
DUE_API enum due_status due_dead_letters(struct due_client *client, const char *group,
                                         due_dead_letter_visitor *visit, void *context,
                                         struct due_error *error);

/* ---- Callbacks, by which the broker posts a topic's messages to a URL ---- */

enum {
    DUE_SECRET_BYTES = 128
};

enum due_callback_mode {
    DUE_CALLBACK_PUT = 0,    /* makes it, or replaces its settings */
    DUE_CALLBACK_PATCH = 1,  /* changes only the settings that are given, such as "paused" */
    DUE_CALLBACK_ROTATE = 2, /* gives it a new secret */
};

/* `settings` is NULL, or a JSON object as docs/guide/callbacks.md describes it for HTTP. If the
 * broker has generated a secret, `secret` gets it, also with DUE_UNCERTAIN, and it is never shown
 * again. Otherwise `secret` is empty. It may be NULL. */
DUE_API enum due_status due_callback_set(struct due_client *client, const char *name,
                                         enum due_callback_mode mode, const char *settings,
                                         char secret[DUE_SECRET_BYTES], struct due_error *error);

/* Deletes it with its consumer group, if it exists. */
DUE_API enum due_status due_callback_delete(struct due_client *client, const char *name,
                                            struct due_error *error);

/* ---- Consumer ---- */

enum {
    DUE_SUBSCRIPTIONS_MAX = 256
};

struct due_consumer;

struct due_subscription {
    const char *topic;
    const char *tags; /* such as "paid || shipped"; NULL or "*" for every message */
};

/* Where to start in a queue in which the consumer group has committed no offset. */
enum due_start {
    DUE_START_FIRST = 0,
    DUE_START_LAST = 1,
};

struct due_consumer_options {
    uint32_t size;
    uint32_t start; /* an enum due_start */
    /* The consumer group. Its members divide the queues among them, and the broker stores their
     * offsets. Without one, the consumer reads every queue and commits no offsets. */
    const char *group;
    uint32_t unfinished_max; /* messages fetched and not finished, per queue; default 1,024 */
    uint32_t retries_max;    /* before due_retry makes a dead letter; default: the group's limit */
};
#define DUE_CONSUMER_OPTIONS_INIT DUE_SIZED(due_consumer_options)

/* A received message. The library allocates it, and may add fields at the end. No pointer is
 * NULL. */
struct due_delivery {
    const char *topic; /* the topic that it was sent to, also for a retry */
    const char *id;
    const char *tag;
    const char *keys;
    const void *body; /* followed by a NUL that `body_size` does not count */
    size_t body_size;
    const struct due_property *properties; /* including those that the broker added */
    size_t property_count;
    const char *broker_name;
    uint32_t queue;
    uint32_t retries; /* how often it has been retried */
    uint64_t offset;
    uint64_t born_ms;   /* when it was sent, by the producer's clock */
    uint64_t stored_ms; /* when it entered the queue, by the broker's clock */
    uint64_t due_ms;    /* when it was due, by the broker's clock; 0 if unknown */
    const char *key;    /* of the timer that fired; empty if it had none */
};

/* Returns once the consumer has been assigned its queues and knows its start offset in each.
 * With DUE_START_FIRST it does not wait for a broker group that is down while others are up. A
 * topic need not exist yet; one that appears later is read from its first message. A client can
 * have only one consumer in each consumer group. `options` may be NULL. On failure `*consumer`
 * is NULL. */
DUE_API enum due_status due_consumer_open(struct due_client *client,
                                          const struct due_subscription *subscriptions,
                                          size_t count, const struct due_consumer_options *options,
                                          struct due_consumer **consumer, struct due_error *error);

/* Commits the offsets of finished messages and leaves the consumer group, which will receive the
 * unfinished ones again. Frees every delivery. The consumer is closed even if the commit fails. */
DUE_API enum due_status due_consumer_close(struct due_consumer *consumer, struct due_error *error);

/* Takes the next message, or returns DUE_TIMEOUT. The delivery is valid until you pass it to
 * due_finish or due_retry, and the committed offset does not move past it before that.
 * Deliveries may be finished in any order.
 *
 * DUE_DAMAGED also gives you a delivery: its body could not be decompressed, and is as it was
 * stored. DUE_SYSTEM means that there was no memory to decompress the body; the next call gets
 * the same message. */
DUE_API enum due_status due_receive(struct due_consumer *consumer, uint32_t timeout_ms,
                                    const struct due_delivery **delivery, struct due_error *error);

/* Acknowledges and frees the delivery, so that the committed offset can move past it. Does not
 * block. */
DUE_API void due_finish(const struct due_delivery *delivery);

enum {
    DUE_RETRY_BACK_OFF = 0, /* after 10 s, then longer each time */
    DUE_RETRY_NEVER = -1,   /* straight to the group's dead-letter topic */
};

/* Asks the broker to deliver the message to the consumer group again, then finishes it. `level`
 * is DUE_RETRY_BACK_OFF, DUE_RETRY_NEVER, or one of RocketMQ's delay levels, 1 to 18. On failure
 * the delivery stays valid and unfinished. */
DUE_API enum due_status due_retry(const struct due_delivery *delivery, int level,
                                  struct due_error *error);

/* Says why the delivery has failed, before due_retry or before a handler returns. The next attempt
 * or the dead letter has the first 256 bytes as its property FAILURE_REASON. RocketMQ ignores it.
 */
DUE_API enum due_status due_set_failure_reason(const struct due_delivery *delivery,
                                               const char *reason, struct due_error *error);

/* The value of a property, or NULL. */
DUE_API const char *due_delivery_property(const struct due_delivery *delivery, const char *name);

/* A file descriptor for your own event loop, which is readable while a message is ready to be
 * received. Do not read from it or close it. */
DUE_API int due_consumer_descriptor(const struct due_consumer *consumer);

/* A consumer retries in the background after every error. This returns the latest error if it
 * occurred within the last 3 s, and otherwise DUE_OK. */
DUE_API enum due_status due_consumer_check(struct due_consumer *consumer, struct due_error *error);

/* ---- Workers: threads that run a handler for each of a consumer's messages ---- */

enum {
    DUE_WORKERS_MAX = 1024
};

struct due_workers;

enum due_verdict {
    DUE_DONE = 0,    /* as due_finish */
    DUE_LATER = 1,   /* as due_retry with DUE_RETRY_BACK_OFF */
    DUE_HOPELESS = 2 /* as due_retry with DUE_RETRY_NEVER */
};

/* Handles one message. It may block and may use any handle, but must not call due_finish or
 * due_retry on the delivery. */
typedef enum due_verdict due_handler(void *context, const struct due_delivery *delivery);

/* Starts `count` threads, each of which handles one message at a time. When all are busy, the
 * consumer stops fetching at `unfinished_max`. The consumer needs a consumer group, and cannot
 * be closed before its workers. A message whose body cannot be decompressed becomes a dead
 * letter. If the broker does not accept a retry, the handler gets the message again. On failure
 * `*workers` is NULL. */
DUE_API enum due_status due_workers_open(struct due_consumer *consumer, uint32_t count,
                                         due_handler *handler, void *context,
                                         struct due_workers **workers, struct due_error *error);

/* Waits for the running handlers to return. Fails if a handler calls it. */
DUE_API enum due_status due_workers_close(struct due_workers *workers, struct due_error *error);

/* ---- Request and reply, to many topics at once (scatter-gather). Needs DueMQ ---- */

enum {
    DUE_QUESTIONS_MAX = 1024
};

struct due_question {
    const char *topic;
    const struct due_message *message;
    size_t tier; /* lower ones are asked first */
};

struct due_ask_options {
    uint32_t size;
    uint32_t timeout_ms; /* for the whole call; default: the producer's timeout */
    uint32_t wanted;     /* return once this many replies have come; default: all */
    /* How long to wait before also asking the next tier; default: `timeout_ms` divided by the
     * number of tiers. */
    uint32_t tier_timeout_ms;
};
#define DUE_ASK_OPTIONS_INIT DUE_SIZED(due_ask_options)

/* The outcome of one question. The library allocates it, and may add fields at the end. */
struct due_answer {
    const struct due_error *error; /* NULL if a reply came; otherwise why none did */
    const void *body;              /* followed by a NUL that `body_size` does not count */
    size_t body_size;
    uint32_t was_asked;  /* 0 if its tier was not needed */
    uint32_t elapsed_ms; /* from the call to the reply */
};

struct due_answers;

/* Sends all questions of the lowest tier at once. The next tier follows after `tier_timeout_ms`,
 * or as soon as the questions sent so far cannot give `wanted` replies. Returns DUE_OK when
 * `wanted` replies have come, DUE_TIMEOUT at the deadline, or DUE_UNAVAILABLE once every
 * question has been answered or has failed. In these three cases `*answers` holds the outcomes;
 * otherwise it is NULL, and nothing was sent. `options` may be NULL. */
DUE_API enum due_status due_ask(struct due_producer *producer, const struct due_question *questions,
                                size_t count, const struct due_ask_options *options,
                                struct due_answers **answers, struct due_error *error);

/* The outcome of the question at `index`; NULL if `index` is out of range. */
DUE_API const struct due_answer *due_answers_at(const struct due_answers *answers, size_t index);
DUE_API void due_answers_free(struct due_answers *answers);

/* Replies to a message from due_ask, or from a RocketMQ client's `request`. You still have to
 * finish the delivery. */
DUE_API enum due_status due_reply(struct due_producer *producer,
                                  const struct due_delivery *question, const void *body,
                                  size_t body_size, struct due_error *error);

#ifdef __cplusplus
}
#endif

#endif
