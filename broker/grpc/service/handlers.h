/* handlers.h: the functions that the methods' rows name, and what they share. */
#pragma once

#include "broker/grpc/refusal.h"
#include "broker/grpc/service/methods.h"
#include "broker/ops/consume/pop.h"
#include "broker/ops/pushes.h"
#include "broker/ops/routes.h"

/* names.c */
/* Each gives a valid name, or fails. `resource` may be NULL. */
enum status read_topic(struct rpc *rpc, const Pb__Resource *resource, struct bytes *name,
                       struct error *error);
enum status read_group(struct rpc *rpc, const Pb__Resource *resource, struct bytes *name,
                       struct error *error);
/* `filter` may be NULL, for all messages. */
struct filter read_filter(const Pb__Filter *filter);

/* routes.c */
method_handler grpc_query_route, grpc_query_assignment;
/* The topic's route, or the one that it will have once it is created by its first use. */
enum status find_route(struct rpc *rpc, struct bytes topic, struct topic_route *route,
                       struct error *error);

/* send.c */
method_handler grpc_send, grpc_recall;

/* split_send.c */
/* Whether the converted batch has keys of several broker groups. If so, sets `progress`. */
bool split_send_plan(struct rpc *rpc, struct bytes topic, struct bytes batch);
/* Forwards the next share, or answers. */
enum status split_send_proceed(struct rpc *rpc);

/* transactions.c */
method_handler grpc_end_transaction;
ProtobufCBinaryData show_transaction_id(const struct rpc *rpc, struct pb_arena *arena,
                                        uint64_t position, uint64_t offset);
void push_recover_transaction(struct op_session *session, const struct half *half,
                              uint64_t wait_position);

/* receive.c */
method_handler grpc_receive;

/* receipts.c */
method_handler grpc_ack, grpc_change_invisible, grpc_dead_letter;
ProtobufCBinaryData show_receipt(struct pb_arena *arena, struct receipt_handle receipt);
/* `duration` may be NULL, which is refused. */
enum status read_invisible_ms(struct rpc *rpc, enum op_id op, const Pb__Time *duration,
                              int64_t *invisible_ms, struct error *error);

/* clients.c */
method_handler grpc_heartbeat, grpc_terminate;
/* Makes the Telemetry call a member of the groups that its settings name. */
enum status clients_register(struct rpc *telemetry, const Pb__ClientSettings *settings,
                             struct error *error);
/* Lets the call's client be asked about the topic's transactions, if it has a Telemetry stream. */
enum status clients_register_producer(struct rpc *rpc, struct bytes topic, struct error *error);

/* telemetry.c */
method_handler grpc_telemetry;
extern const struct op_pushes telemetry_pushes;
/* When the call's `repeat` is due. */
void telemetry_repeat_settings(struct rpc *rpc);
/* The Telemetry call that the same client has open on the same channel; NULL if there is none. */
struct rpc *telemetry_of(const struct rpc *rpc);
