/* commands.h: the table of duectl's commands, and the options that all of them take. */
#pragma once

#include "client/duectl/command.h"

#define NAME_SERVERS_DEFAULT "127.0.0.1:9876"

enum {
    OPTION_JSON = 0x100
};

/* The table ends with a zeroed row. Commands that share a noun are adjacent, and the noun alone
 * runs the first of them if that needs no arguments. */
extern const struct command commands[];
extern const struct argp_option common_options[];

/* With `verb` NULL, the first command that starts with `noun`. NULL if there is none. */
const struct command *command_find(const char *noun, const char *verb);

/* ---- The commands' options and functions, in the order of the table ---- */

extern const struct argp_option send_options[];
extern const struct argp_option consume_options[];
extern const struct argp_option top_options[];
extern const struct argp_option timer_list_options[];
extern const struct argp_option timer_show_options[];
extern const struct argp_option timer_range_options[];
extern const struct argp_option timer_count_options[];
extern const struct argp_option timer_history_options[];
extern const struct argp_option timer_move_options[];
extern const struct argp_option timer_set_options[];
extern const struct argp_option timer_preview_options[];
extern const struct argp_option timer_export_options[];
extern const struct argp_option timer_import_options[];
extern const struct argp_option topic_create_options[];
extern const struct argp_option topic_set_options[];
extern const struct argp_option topic_delete_options[];
extern const struct argp_option group_set_options[];
extern const struct argp_option group_reset_options[];
extern const struct argp_option dead_list_options[];
extern const struct argp_option dead_settle_options[];
extern const struct argp_option callback_create_options[];
extern const struct argp_option callback_set_options[];
extern const struct argp_option callback_rotate_options[];
extern const struct argp_option cluster_promote_options[];
extern const struct argp_option cluster_detach_options[];
extern const struct argp_option cluster_master_options[];
extern const struct argp_option cluster_rebalance_options[];
extern const struct argp_option cluster_drain_options[];
extern const struct argp_option backup_options[];
extern const struct argp_option restore_options[];
extern const struct argp_option store_salvage_options[];

enum due_status run_send(struct invocation *invocation, struct due_error *error);
enum due_status run_consume(struct invocation *invocation, struct due_error *error);
enum due_status run_status(struct invocation *invocation, struct due_error *error);
enum due_status run_top(struct invocation *invocation, struct due_error *error);
enum due_status run_health(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_count(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_list(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_show(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_history(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_cancel(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_move(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_fire(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_set(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_skip(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_preview(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_export(struct invocation *invocation, struct due_error *error);
enum due_status run_timer_import(struct invocation *invocation, struct due_error *error);
enum due_status run_topic_list(struct invocation *invocation, struct due_error *error);
enum due_status run_topic_show(struct invocation *invocation, struct due_error *error);
enum due_status run_topic_create(struct invocation *invocation, struct due_error *error);
enum due_status run_topic_pause(struct invocation *invocation, struct due_error *error);
enum due_status run_topic_resume(struct invocation *invocation, struct due_error *error);
enum due_status run_topic_set(struct invocation *invocation, struct due_error *error);
enum due_status run_topic_delete(struct invocation *invocation, struct due_error *error);
enum due_status run_group_list(struct invocation *invocation, struct due_error *error);
enum due_status run_group_show(struct invocation *invocation, struct due_error *error);
enum due_status run_group_delete(struct invocation *invocation, struct due_error *error);
enum due_status run_group_pause(struct invocation *invocation, struct due_error *error);
enum due_status run_group_resume(struct invocation *invocation, struct due_error *error);
enum due_status run_group_set(struct invocation *invocation, struct due_error *error);
enum due_status run_group_reset(struct invocation *invocation, struct due_error *error);
enum due_status run_dead_list(struct invocation *invocation, struct due_error *error);
enum due_status run_dead_resend(struct invocation *invocation, struct due_error *error);
enum due_status run_dead_discard(struct invocation *invocation, struct due_error *error);
enum due_status run_callback_list(struct invocation *invocation, struct due_error *error);
enum due_status run_callback_show(struct invocation *invocation, struct due_error *error);
enum due_status run_callback_create(struct invocation *invocation, struct due_error *error);
enum due_status run_callback_set(struct invocation *invocation, struct due_error *error);
enum due_status run_callback_pause(struct invocation *invocation, struct due_error *error);
enum due_status run_callback_resume(struct invocation *invocation, struct due_error *error);
enum due_status run_callback_rotate(struct invocation *invocation, struct due_error *error);
enum due_status run_callback_delete(struct invocation *invocation, struct due_error *error);
enum due_status run_cluster_status(struct invocation *invocation, struct due_error *error);
enum due_status run_cluster_promote(struct invocation *invocation, struct due_error *error);
enum due_status run_cluster_detach(struct invocation *invocation, struct due_error *error);
enum due_status run_cluster_move(struct invocation *invocation, struct due_error *error);
enum due_status run_cluster_switchover(struct invocation *invocation, struct due_error *error);
enum due_status run_clock_status(struct invocation *invocation, struct due_error *error);
enum due_status run_clock_accept(struct invocation *invocation, struct due_error *error);
enum due_status run_backup(struct invocation *invocation, struct due_error *error);
enum due_status run_restore(struct invocation *invocation, struct due_error *error);
enum due_status run_store_verify(struct invocation *invocation, struct due_error *error);
enum due_status run_store_dump(struct invocation *invocation, struct due_error *error);
enum due_status run_store_salvage(struct invocation *invocation, struct due_error *error);
enum due_status run_completion(struct invocation *invocation, struct due_error *error);
