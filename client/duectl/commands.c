#include "client/duectl/commands.h"

const struct command commands[] = {
    {"send", "TOPIC [BODY]", 1, 2, "Send a message, for now or for later",
     "  duectl send orders 'close order 17' --in 2h --key order-17\n"
     "  duectl send reports daily --key daily --cron '0 9 * * *' --zone Asia/Tokyo\n"
     "  duectl send orders --at '2027-01-01 09:00' --tag new-year < greeting.json",
     send_options, run_send},
    {"consume", "TOPIC", 1, 1, "Print messages as they arrive",
     "  duectl consume orders --from last\n"
     "  duectl consume orders --group billing --count 10 --timeout 1m --json",
     consume_options, run_consume},
    {"status", NULL, 0, 0, "Show the broker, and how many timers are pending",
     "  duectl status --json | jq .timers.pending", NULL, run_status},
    {"top", NULL, 0, 0, "Watch rates, lateness and lag, live",
     "  duectl top\n"
     "  duectl top --interval 10s --count 6 --json",
     top_options, run_top},
    {"health", NULL, 0, 0, "Check every node, as a monitoring plug-in",
     "  duectl health -n '10.0.0.1:9876;10.0.0.2:9876'\n\n"
     "It exits with 0 (OK), 1 (WARNING), 2 (CRITICAL) or 3 (unknown).",
     NULL, run_health},
    {"timer count", "[TOPIC]", 0, 1, "Count pending timers, by topic and by time to come",
     "  duectl timer\n"
     "  duectl timer count reminders --prefix spring-sale:",
     timer_count_options, run_timer_count},
    {"timer list", "TOPIC", 1, 1, "List a topic's pending timers, in firing order",
     "  duectl timer list orders --until 1h", timer_list_options, run_timer_list},
    {"timer show", "[TOPIC]", 0, 1, "Show one timer, with its body",
     "  duectl timer show orders --key order-17", timer_show_options, run_timer_show},
    {"timer history", "TOPIC", 1, 1, "Show what became of a key",
     "  duectl timer history orders --key order-17", timer_history_options, run_timer_history},
    {"timer cancel", "[TOPIC]", 0, 1, "Cancel one timer, or all in a range",
     "  duectl timer cancel orders --key order-17\n"
     "  duectl timer cancel reminders --prefix spring-sale:\n"
     "  duectl timer cancel orders --from 2027-01-01 --until 2027-02-01 --dry-run",
     timer_range_options, run_timer_cancel},
    {"timer move", "[TOPIC]", 0, 1, "Give a timer a new time",
     "  duectl timer move orders --key order-17 --in 30m", timer_move_options, run_timer_move},
    {"timer fire", "[TOPIC]", 0, 1, "Deliver one timer's message now, or all in a range",
     "  duectl timer fire orders --key order-17\n"
     "  duectl timer fire orders --until 7d",
     timer_range_options, run_timer_fire},
    {"timer set", "[TOPIC]", 0, 1, "Change a repeat's rule, and keep its message",
     "  duectl timer set reports --key daily --cron '30 8 * * *'\n"
     "  duectl timer set reports --key daily --until none",
     timer_set_options, run_timer_set},
    {"timer skip", "[TOPIC]", 0, 1, "Leave out a repeat's next occurrence",
     "  duectl timer skip reports --key daily", timer_show_options, run_timer_skip},
    {"timer preview", NULL, 0, 0, "Show when a rule would fire, without scheduling it",
     "  duectl timer preview --cron '0 9 * * MON-FRI' --zone Europe/Berlin", timer_preview_options,
     run_timer_preview},
    {"timer export", "[TOPIC]", 0, 1, "Write pending timers as JSON Lines",
     "  duectl timer export > timers.jsonl", timer_export_options, run_timer_export},
    {"timer import", "[FILE]", 0, 1, "Check CSV or JSON Lines, then schedule them",
     "  duectl timer import timers.jsonl\n"
     "  duectl timer import --topic reminders --zone Europe/Berlin reminders.csv\n"
     "  echo '{\"body\":\"hi\",\"due\":\"2027-01-01T09:00Z\"}' | duectl timer import -t t",
     timer_import_options, run_timer_import},
    {"topic list", NULL, 0, 0, "List topics, with their pending timers", "  duectl topic", NULL,
     run_topic_list},
    {"topic show", "TOPIC", 1, 1, "Show a topic's timers and queues", "  duectl topic show orders",
     NULL, run_topic_show},
    {"topic create", "TOPIC", 1, 1, "Create a topic, or give it more queues",
     "  duectl topic create orders --queues 16", topic_create_options, run_topic_create},
    {"topic pause", "TOPIC", 1, 1, "Hold a topic's timers when they fall due",
     "  duectl topic pause reminders", NULL, run_topic_pause},
    {"topic resume", "TOPIC", 1, 1, "Let them fire again", "  duectl topic resume reminders", NULL,
     run_topic_resume},
    {"topic set", "TOPIC", 1, 1, "Set the rate at which they fire, or when they expire",
     "  duectl topic set reminders --rate 200/s --expire 1h\n"
     "  duectl topic set reminders --rate none",
     topic_set_options, run_topic_set},
    {"topic delete", "TOPIC", 1, 1, "Delete a topic and its messages",
     "  duectl topic delete orders --force", topic_delete_options, run_topic_delete},
    {"group list", NULL, 0, 0, "List consumer groups, with their lag", "  duectl group", NULL,
     run_group_list},
    {"group show", "GROUP", 1, 1, "Show a group's members, and its lag in each queue",
     "  duectl group show billing", NULL, run_group_show},
    {"group pause", "GROUP", 1, 1, "Stop giving messages to a group's consumers",
     "  duectl group pause billing", NULL, run_group_pause},
    {"group resume", "GROUP", 1, 1, "Give them messages again", "  duectl group resume billing",
     NULL, run_group_resume},
    {"group set", "GROUP", 1, 1, "Set a group's retry limit and back-off",
     "  duectl group set billing --retries 5 --backoff 30s --backoff-max 10m", group_set_options,
     run_group_set},
    {"group reset", "GROUP", 1, 1, "Replay a group's messages from a time, or skip them",
     "  duectl group reset billing --to 2h\n"
     "  duectl group reset billing --to end --topic orders",
     group_reset_options, run_group_reset},
    {"group delete", "GROUP", 1, 1, "Delete a group and its offsets",
     "  duectl group delete billing", NULL, run_group_delete},
    {"dead list", "GROUP", 1, 1, "List the messages that a group has given up on",
     "  duectl dead list billing --limit 10", dead_list_options, run_dead_list},
    {"dead resend", "GROUP", 1, 1, "Give them to that group again",
     "  duectl dead resend billing\n"
     "  duectl dead resend billing --key order-4711",
     dead_settle_options, run_dead_resend},
    {"dead discard", "GROUP", 1, 1, "Give them up for good",
     "  duectl dead discard billing --limit 1", dead_settle_options, run_dead_discard},
    {"callback list", NULL, 0, 0, "List callbacks, which post messages to URLs",
     "  duectl callback", NULL, run_callback_list},
    {"callback show", "NAME", 1, 1, "Show a callback's settings and last failure",
     "  duectl callback show billing", NULL, run_callback_show},
    {"callback create", "NAME", 1, 1, "Make a callback, or replace its settings",
     "  duectl callback create billing --topic orders --url https://billing.test/due",
     callback_create_options, run_callback_create},
    {"callback set", "NAME", 1, 1, "Change some of its settings",
     "  duectl callback set billing --rate 200/s --header 'X-Tenant: acme'", callback_set_options,
     run_callback_set},
    {"callback pause", "NAME", 1, 1, "Stop its posts, and keep its messages",
     "  duectl callback pause billing", NULL, run_callback_pause},
    {"callback resume", "NAME", 1, 1, "Let it post again", "  duectl callback resume billing", NULL,
     run_callback_resume},
    {"callback rotate", "NAME", 1, 1, "Give it a new secret",
     "  duectl callback rotate billing --overlap 2h", callback_rotate_options, run_callback_rotate},
    {"callback delete", "NAME", 1, 1, "Delete it with its consumer group",
     "  duectl callback delete billing", NULL, run_callback_delete},
    {"cluster status", NULL, 0, 0, "Show every node's role, epoch and lag", "  duectl cluster",
     NULL, run_cluster_status},
    {"cluster promote", NULL, 0, 0, "Make the slave in -n the master",
     "  duectl cluster promote -n 10.0.0.2:9876 --secret-file secret", cluster_promote_options,
     run_cluster_promote},
    {"cluster detach", "NODE", 1, 1, "Let the master go on without a slave",
     "  duectl cluster detach 10.0.0.2:9876", cluster_detach_options, run_cluster_detach},
    {"cluster switchover", "[NODE]", 0, 1, "Hand over to a slave, losing nothing",
     "  duectl cluster switchover\n"
     "  duectl cluster switchover 10.0.0.2:9876 --broker broker-b",
     cluster_master_options, run_cluster_switchover},
    {"cluster rebalance", NULL, 0, 0, "Spread every topic's keys over all broker groups",
     "  duectl cluster rebalance", cluster_rebalance_options, run_cluster_move},
    {"cluster drain", "NAME", 1, 1, "Empty a broker group, and take it out of the cluster",
     "  duectl cluster drain broker-a", cluster_drain_options, run_cluster_move},
    {"clock status", NULL, 0, 0, "Show which nodes doubt their clocks", "  duectl clock", NULL,
     run_clock_status},
    {"clock accept", "[NODE]", 0, 1, "Believe a step of a node's clock",
     "  duectl clock accept\n"
     "  duectl clock accept 10.0.0.2:9876",
     NULL, run_clock_accept},
    {"backup", "FILE", 1, 1, "Copy a running broker into a file",
     "  duectl backup monday.duemq\n"
     "  duectl backup - --broker broker-b | zstd > monday.duemq.zst",
     backup_options, run_backup},
    {"restore", "FILE", 1, 1, "Make a data folder from a backup",
     "  duectl restore monday.duemq --data /var/lib/duemq", restore_options, run_restore},
    {"store verify", "DIR", 1, 1, "Check a stopped broker's data folder",
     "  duectl store verify /var/lib/duemq", NULL, run_store_verify},
    {"store dump", "DIR log|timers|checkpoint", 2, 2, "Print what such a folder holds",
     "  duectl store dump /var/lib/duemq timers --json > timers.jsonl", NULL, run_store_dump},
    {"store salvage", "DIR", 1, 1, "Copy what is left of a damaged one",
     "  duectl store salvage /var/lib/duemq --into /var/lib/duemq.new", store_salvage_options,
     run_store_salvage},
    {"completion", "bash|zsh|fish", 1, 1, "Print a script for the shell's Tab key",
     "  source <(duectl completion bash)", NULL, run_completion},
    {0},
};

const struct argp_option common_options[] = {
    {"namesrv", 'n', "HOST:PORT", 0,
     "The broker, or several joined by ';' (default: $NAMESRV_ADDR, or " NAME_SERVERS_DEFAULT ")",
     0},
    {"json", OPTION_JSON, NULL, 0, "Print JSON, one value a line", 0},
    {0},
};

const struct command *command_find(const char *noun, const char *verb)
{
    for (const struct command *command = commands; command->name; command++) {
        struct bytes rest = bytes_of_text(command->name);
        if (bytes_equal(bytes_split(&rest, ' '), bytes_of_text(noun)) &&
            (!verb || bytes_equal(rest, bytes_of_text(verb))))
            return command;
    }
    return NULL;
}
