/* properties.h: a message's properties, as RocketMQ encodes them:
 *
 *   name 0x01 value 0x02 name 0x01 value 0x02 ...      (the last 0x02 is optional) */
#pragma once

#include "base/buffer.h"

#define PROPERTY_TAGS        "TAGS"
#define PROPERTY_KEYS        "KEYS"
#define PROPERTY_UNIQUE_KEY  "UNIQ_KEY"
#define PROPERTY_CLUSTER     "CLUSTER"
#define PROPERTY_REGION      "MSG_REGION"
#define PROPERTY_RETRY_TOPIC "RETRY_TOPIC"
#define PROPERTY_ORIGIN_ID   "ORIGIN_MESSAGE_ID"
#define PROPERTY_REAL_TOPIC  "REAL_TOPIC"
#define PROPERTY_REAL_QUEUE  "REAL_QID"
#define PROPERTY_FIRST_POP   "1ST_POP_TIME"
#define PROPERTY_POP_PLACE   "POP_ORDER_PLACE" /* in the batch of an orderly pop */
#define PROPERTY_FAILURE     "FAILURE_REASON"  /* on a retry or a dead letter: its last failure */
#define PROPERTY_REPLY_TO    "REPLY_TO_CLIENT"
#define PROPERTY_CORRELATION "CORRELATION_ID"
#define PROPERTY_TTL         "TTL"

/* Of a transaction. */
#define PROPERTY_TRANSACTION    "TRAN_MSG"
#define PROPERTY_PRODUCER_GROUP "PGROUP"
#define PROPERTY_FIRST_CHECK    "CHECK_IMMUNITY_TIME_IN_SECONDS"
#define PROPERTY_CHECK_TIMES    "TRANSACTION_CHECK_TIMES" /* on a check-back, counted from 1 */

/* The ways to ask for a delay. The first present wins, in this order. */
#define PROPERTY_DELAY_LEVEL   "DELAY"
#define PROPERTY_DELAY_SEC     "TIMER_DELAY_SEC"
#define PROPERTY_DELAY_MS      "TIMER_DELAY_MS"
#define PROPERTY_START_DELIVER "__STARTDELIVERTIME"
#define PROPERTY_DELIVER_MS    "TIMER_DELIVER_MS" /* on a delivered message: when it was due */
#define PROPERTY_TIMER_OUT     "TIMER_OUT_MS"
#define PROPERTY_TIMER_DELETE  "TIMER_DEL_UNIQKEY"

/* The level by which a message was delayed. It is stored in place of DELAY, so that nothing stored
 * can delay the message again. A remoting consumer gets DELAY back, and this as LEVEL@DUE_MS. If
 * the message is sent again, that shows which of its times are left over from the delivery. */
#define PROPERTY_FIRED_LEVEL "TIMER_FIRED_LEVEL"

/* DueMQ's own, described in docs/guide/scheduling.md. */
#define PROPERTY_DUE_KEY        "DUE_KEY"
#define PROPERTY_DUE_IF_PENDING "DUE_IF_PENDING"
#define PROPERTY_DUE_ID         "DUE_ID"
#define PROPERTY_DUE_ID_LASTS   "DUE_ID_LASTS"
#define PROPERTY_DUE_CANCEL     "DUE_CANCEL"
#define PROPERTY_DUE_EVERY      "DUE_EVERY"
#define PROPERTY_DUE_CRON       "DUE_CRON"
#define PROPERTY_DUE_ZONE       "DUE_ZONE"
#define PROPERTY_DUE_TIMES      "DUE_TIMES"
#define PROPERTY_DUE_START      "DUE_START"
#define PROPERTY_DUE_UNTIL      "DUE_UNTIL"
#define PROPERTY_DUE_MISSED     "DUE_MISSED"
#define PROPERTY_DUE_EXPIRE     "DUE_EXPIRE"
#define PROPERTY_DUE_JITTER     "DUE_JITTER"
#define PROPERTY_DUE_JITTERED   "DUE_JITTERED"  /* the time that is given includes the jitter */
#define PROPERTY_DUE_FIRED_KEY  "DUE_FIRED_KEY" /* on a delivered message: its DUE_KEY */

/* Only on a timer that is listed or shown. They ask for nothing on input. */
#define PROPERTY_NEXT_MS    "TIMER_NEXT_MS" /* a repeat's next times, joined by commas */
#define PROPERTY_IS_HELD    "TIMER_IS_HELD" /* it is due, and waits for its topic's pause or rate */
#define PROPERTY_IS_DAMAGED "TIMER_IS_DAMAGED" /* only its time and its key could be read */

struct property {
    struct bytes name;
    struct bytes value;
};

/* Takes the next property from `rest`. As in Java, one with no name or no value is skipped. */
bool properties_next(struct bytes *rest, struct property *property);

/* The same, skipping nothing. */
struct property properties_take(struct bytes *rest);

/* The value of the last property of that name, as in Java; empty if there is none. */
struct bytes properties_find(struct bytes properties, struct bytes name);

/* Whether `text` is free of the two separators, and so can be a name or a value. */
bool properties_can_hold(struct bytes text);

/* Appends all of `properties` but those of that name. */
void properties_copy_without(struct buffer *out, struct bytes properties, struct bytes name);

void properties_append(struct buffer *out, struct bytes name, struct bytes value);
void properties_append_i64(struct buffer *out, struct bytes name, int64_t value);
